//! Turns the table's rows into exported symbols, each a stub that jumps to the trampoline.

use crate::call::Symbol;

/// What `dlsym` on a library's handle gives for an exported name. It has a symbol of its own,
/// because the call must go on to that library and not to the next tool.
pub struct HandleEntry {
    pub symbol: &'static Symbol,
    pub stub: extern "C" fn(),
}

/// `PREFIX WIDTH (leading parameters) { Name (further parameters) => family; ... }`, where `WIDTH`
/// is `large` if the functions also have a `_c` form, and else `plain`.
macro_rules! functions {
    ($($prefix:ident $width:ident $shared:tt { $($name:ident $own:tt => $family:expr;)+ })+) => {
        /// By row and by form.
        pub static HANDLE_ENTRIES: &[&[&[HandleEntry]]] =
            &[$($(functions!(@row $prefix $width $name $shared $own $family),)+)+];
        /// Each row's name, width, and leading and further parameters.
        #[cfg(test)]
        pub const ROWS: &[(&str, &str, &[Param], &[Param])] = &[$($((
            concat!(stringify!($prefix), "_", stringify!($name)),
            stringify!($width),
            functions!(@params $shared),
            functions!(@params $own),
        ),)+)+];
    };
    (@params ($($param:ident)*)) => {
        &[$(Param::$param),*]
    };
    (@row $prefix:ident $width:ident $name:ident ($($shared:ident)*) ($($own:ident)*) $family:expr) => {{
        static FUNCTION: Function = Function::new(
            concat!(stringify!($prefix), "_", stringify!($name)), $family, &[$(Param::$shared),*], &[$(Param::$own),*],
        );
        &[functions!(@form $prefix $name "" false), functions!(@$width $prefix $name), $(functions!(@extension $own $name),)*]
    }};
    (@plain $prefix:ident $name:ident) => { &[] };
    (@large $prefix:ident $name:ident) => { functions!(@form $prefix $name "_c" true) };
    // Open MPI 4 has the persistent collectives as an extension.
    (@extension CollectiveInfo $name:ident) => { functions!(@form MPIX $name "" false) };
    (@extension $other:ident $name:ident) => { &[] };
    (@form $prefix:ident $name:ident $suffix:literal $large:literal) => {
        &[
            functions!(@symbol concat!(stringify!($prefix), "_", stringify!($name), $suffix), $large, Linkage::Name),
            functions!(@symbol concat!("P", stringify!($prefix), "_", stringify!($name), $suffix), $large, Linkage::ProfilingName),
        ]
    };
    (@symbol $name:expr, $large:literal, $linkage:expr) => {{
        static BY_NAME: Symbol = Symbol::new(&FUNCTION, $name, $large, $linkage);
        #[unsafe(naked)]
        #[unsafe(export_name = $name)]
        extern "C" fn by_name() {
            std::arch::naked_asm!(stub!(), symbol = sym BY_NAME, trampoline = sym trampoline)
        }
        static BY_HANDLE: Symbol = Symbol::new(&FUNCTION, $name, $large, Linkage::Handle);
        #[unsafe(naked)]
        extern "C" fn by_handle() {
            std::arch::naked_asm!(stub!(), symbol = sym BY_HANDLE, trampoline = sym trampoline)
        }
        HandleEntry { symbol: &BY_HANDLE, stub: by_handle }
    }};
}

pub(super) use functions;
