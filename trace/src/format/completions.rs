//! The outcomes of format 2. A completion leaves out what follows from the one before it.

use super::layout::*;
use crate::{Completion, Envelope, Outcome, RequestId, Status, Tag};

/// The bits of a completion's first byte: the kind of its status, and the fields that are written.
const KIND: u8 = 3;
const HAS_INDEX: u8 = 1 << 2;
const HAS_REQUEST: u8 = 1 << 3;
const HAS_TAG: u8 = 1 << 4;
const HAS_BYTES: u8 = 1 << 5;

/// What the next completion has unless it says otherwise.
#[derive(Default)]
struct Expected {
    index: u32,
    request: u32,
    tag: u32,
    bytes: u64,
}

impl Encode for Outcome {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        match self {
            Self::Done => 0_u8.encode(encoder),
            Self::NotYet => 1_u8.encode(encoder),
            Self::Message(envelope) => (2_u8, envelope).encode(encoder),
            Self::Completed(completions) => {
                (3_u8, completions.len()).encode(encoder)?;
                let mut expected = Expected::default();
                completions.iter().try_for_each(|completion| expected.write(completion, encoder))
            }
            Self::Error => 4_u8.encode(encoder),
        }
    }
}

impl Decode<Format2> for Outcome {
    fn decode<D: Decoder<Context = Format2>>(decoder: &mut D) -> Result<Self, DecodeError> {
        Ok(match u8::decode(decoder)? {
            0 => Self::Done,
            1 => Self::NotYet,
            2 => Self::Message(Envelope::decode(decoder)?),
            3 => {
                let (count, mut expected) = (usize::decode(decoder)?, Expected::default());
                decoder.claim_container_read::<Completion>(count)?;
                let mut completions = Vec::with_capacity(count);
                for _ in 0..count {
                    decoder.unclaim_bytes_read(size_of::<Completion>());
                    completions.push(expected.read(decoder)?);
                }
                Self::Completed(completions)
            }
            4 => Self::Error,
            _ => return Err(DecodeError::Other("the format has no such outcome")),
        })
    }
}

impl Expected {
    fn write<E: Encoder>(&mut self, completion: &Completion, encoder: &mut E) -> Result<(), EncodeError> {
        let (kind, message) = match completion.status {
            Status::Done => (0, None),
            Status::Message(envelope) => (1, Some(envelope)),
            Status::Cancelled => (2, None),
            Status::Error => (3, None),
        };
        let (tag, bytes) = message.map_or((self.tag, self.bytes), |it| (it.tag.0, it.bytes));
        let fields = [
            (HAS_INDEX, u64::from(completion.index), u64::from(self.index)),
            (HAS_REQUEST, completion.request.0.into(), self.request.into()),
            (HAS_TAG, tag.into(), self.tag.into()),
            (HAS_BYTES, bytes, self.bytes),
        ];
        let mut written = fields.into_iter().filter(|(_, value, expected)| value != expected);
        written.clone().fold(kind, |flags, (flag, ..)| flags | flag).encode(encoder)?;
        written.try_for_each(|(_, value, _)| value.encode(encoder))?;
        *self =
            Self { index: completion.index.wrapping_add(1), request: completion.request.0.wrapping_add(1), tag, bytes };
        message.map_or(Ok(()), |it| it.from.encode(encoder))
    }

    fn read<D: Decoder>(&mut self, decoder: &mut D) -> Result<Completion, DecodeError> {
        let flags = u8::decode(decoder)?;
        let mut field = |flag, expected| if flags & flag == 0 { Ok(expected) } else { u32::decode(decoder) };
        let (index, request, tag) =
            (field(HAS_INDEX, self.index)?, field(HAS_REQUEST, self.request)?, field(HAS_TAG, self.tag)?);
        let bytes = if flags & HAS_BYTES == 0 { self.bytes } else { u64::decode(decoder)? };
        *self = Self { index: index.wrapping_add(1), request: request.wrapping_add(1), tag, bytes };
        let status = match flags & KIND {
            0 => Status::Done,
            1 => Status::Message(Envelope { from: Decode::decode(decoder)?, tag: Tag(tag), bytes }),
            2 => Status::Cancelled,
            _ => Status::Error,
        };
        Ok(Completion { index, request: RequestId(request), status })
    }
}
