//! The way in: from an exported symbol to its handler.

#[cfg(test)]
mod coverage_tests;
mod dispatch;
mod export;
#[cfg(test)]
mod header_tests;
mod loading;
mod lookup;
mod marks;
mod table;
mod trampoline;
