//! Turns a table of fields into `bincode`'s traits, with the format as the decoder's context.
//!
//! A struct is `Name { field: Type, ... }`, and an enum is `Name [NUMBER Variant FIELDS, ...]`. Each field is
//! read as the type that the table states, and then converted to the model's. After a semicolon comes a
//! value for the fields that the format lacks.

pub struct Format1;
pub struct Format2;

/// `reads!([AnyFormat] AnyFormat, ...)` is for every format, and `reads!([] Format1, ...)` for one.
macro_rules! reads {
    ([$($generic:ident)?] $format:ty, $name:ident { $($field:ident: $type:ty),+ $(; $rest:expr)? }) => {
        impl<$($generic)?> Decode<$format> for $name where $($type: Decode<$format>),+ {
            fn decode<D: Decoder<Context = $format>>(decoder: &mut D) -> Result<Self, DecodeError> {
                Ok(Self { $($field: <$type>::decode(decoder)?.into(),)+ $(..$rest)? })
            }
        }
    };
    ([$($generic:ident)?] $format:ty, $name:ident [
        $($number:literal $variant:ident $(($value:ident: $inner:ty))? $({ $($field:ident: $type:ty),+ })?),+
    ]) => {
        impl<$($generic)?> Decode<$format> for $name where $($($inner: Decode<$format>,)? $($($type: Decode<$format>,)+)?)+ {
            fn decode<D: Decoder<Context = $format>>(decoder: &mut D) -> Result<Self, DecodeError> {
                match u32::decode(decoder)? {
                    $($number => Ok(Self::$variant
                        $((<$inner>::decode(decoder)?.into()))? $({ $($field: <$type>::decode(decoder)?.into()),+ })?
                    ),)+
                    _ => Err(DecodeError::Other("the format has no such variant")),
                }
            }
        }
    };
}

macro_rules! writes {
    ($name:ident { $($field:ident: $type:ty),+ }) => {
        impl Encode for $name {
            fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
                let Self { $($field),+ } = self;
                ($($field as &$type,)+).encode(encoder)
            }
        }
    };
    ($name:ident [$($number:literal $variant:ident $(($value:ident: $inner:ty))? $({ $($field:ident: $type:ty),+ })?),+]) => {
        impl Encode for $name {
            fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
                match self {
                    $(Self::$variant $(($value))? $({ $($field),+ })? => {
                        ($number as u32, $($value as &$inner,)? $($($field as &$type,)+)?).encode(encoder)
                    })+
                }
            }
        }
    };
}

macro_rules! reads_and_writes {
    ($generics:tt $format:ty, $($name:ident $layout:tt)+) => {
        $(reads!($generics $format, $name $layout); writes!($name $layout);)+
    };
}

pub(crate) use bincode::de::{Decode, Decoder};
pub(crate) use bincode::enc::{Encode, Encoder};
pub(crate) use bincode::error::{DecodeError, EncodeError};
pub(crate) use {reads, reads_and_writes, writes};
