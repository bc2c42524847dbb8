//! A place in the user's program.

use super::stack::{Module, file_name};
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Has either `file` and `line`, or `module` and `offset`. So the copies of one line that a
/// compiler makes by inlining or unrolling are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode)]
pub struct Place {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The file name of the executable or library.
    pub module: Option<String>,
    /// An address within the call instruction, as `addr2line` takes it.
    pub offset: Option<u64>,
}

impl Place {
    pub(super) fn in_source(function: Option<String>, file: String, line: u32) -> Self {
        Self { function, file: Some(file), line: Some(line), ..Self::default() }
    }

    pub(super) fn in_module(function: Option<String>, module: &Module, offset: u64) -> Self {
        Self { function, module: Some(module.name().to_owned()), offset: Some(offset), ..Self::default() }
    }

    /// Without the template arguments that make a C++ name long.
    pub fn plain_function(&self) -> Option<String> {
        let (mut plain, mut depth) = (String::new(), 0);
        for character in self.function.as_ref()?.chars() {
            let follows_a_name = plain.ends_with(|it: char| it.is_alphanumeric() || it == '_');
            match character {
                '<' if depth > 0 || follows_a_name && !plain.ends_with("operator") => depth += 1,
                '>' if depth > 0 => depth -= 1,
                _ if depth == 0 => plain.push(character),
                _ => {}
            }
        }
        Some(plain)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            return write!(formatter, "{}:{line}", file_name(file));
        }
        match (&self.function, self.module.as_ref().zip(self.offset)) {
            (Some(function), Some((module, offset))) => write!(formatter, "{function} ({module}+{offset:#x})"),
            (None, Some((module, offset))) => write!(formatter, "{module}+{offset:#x}"),
            (Some(function), None) => formatter.write_str(function),
            (None, None) => formatter.write_str("an unknown place"),
        }
    }
}
