//! The way in: from an exported symbol to its handler.

#[cfg(test)]
mod coverage_tests;
mod dispatch;
mod export;
#[cfg(not(test))]
mod files;
#[cfg(test)]
mod header_tests;
#[cfg(not(test))]
mod inputs;
mod loading;
mod lookup;
mod marks;
mod table;
#[cfg(not(test))]
mod threads;
mod trampoline;
