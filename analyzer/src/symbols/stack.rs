//! Call stacks, freed from the numbering of the trace that holds them.

use crate::digest::Digest;
use bincode::{Decode, Encode};
use derive_where::derive_where;
use racetrace_trace::StackLimits;
use std::sync::Arc;

/// A call stack that is the same in every run and rank of one build.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Stack {
    /// The MPI function, such as `MPI_Recv`.
    pub call: String,
    /// Innermost first.
    pub frames: Arc<[RawFrame]>,
    digest: u64,
}

/// As it was recorded, without symbols.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, derive_more::Display)]
pub enum RawFrame {
    #[display("{}+{return_offset:#x}", module.name())]
    Native { module: Arc<Module>, return_offset: u64 },
    #[display("{function} ({}:{line})", file_name(file))]
    Interpreted { function: String, file: String, line: u32 },
}

/// One build of an executable or library. Copies at different paths are equal.
#[derive_where(PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Clone, Debug, Encode, Decode)]
pub struct Module {
    #[derive_where(skip)]
    pub(super) path: String,
    #[derive_where(skip)]
    pub(super) build_id: Vec<u8>,
    /// The build id in hexadecimal, or else the file name and the digest of the program's code.
    pub(super) identity: String,
}

impl Stack {
    pub fn new(call: String, frames: Arc<[RawFrame]>) -> Self {
        let mut digest = Digest::default();
        let mut add = |text: &str, number: u64| {
            digest = text.bytes().fold(digest.with(text.len() as u64), Digest::with).with(number);
        };
        add(&call, 0);
        for frame in frames.iter() {
            match frame {
                RawFrame::Native { module, return_offset } => add(&module.identity, *return_offset),
                RawFrame::Interpreted { function, file, line } => {
                    add(function, 0);
                    add(file_name(file), u64::from(*line));
                }
            }
        }
        Self { call, frames, digest: digest.0 }
    }

    /// Whether it ends at a limit of the recorder, and not where its thread began.
    pub(super) fn is_cut(&self) -> bool {
        let native = self.frames.iter().filter(|frame| frame.module().is_some()).count();
        let begins_a_thread = self.frames.iter().rev().take(2).any(|frame| match frame {
            RawFrame::Native { .. } => frame.is_in_c_library(),
            RawFrame::Interpreted { function, .. } => function == "<module>" || function == "_bootstrap",
        });
        let is_at = |limits: &StackLimits| native == limits.native || self.frames.len() - native == limits.interpreted;
        !begins_a_thread && [StackLimits::CURRENT, StackLimits::FORMAT_1].iter().any(is_at)
    }

    /// The same on every machine, wherever the program lies.
    #[inline]
    pub fn digest(&self) -> u64 {
        self.digest
    }
}

impl RawFrame {
    pub fn module(&self) -> Option<&Arc<Module>> {
        match self {
            Self::Native { module, .. } => Some(module),
            Self::Interpreted { .. } => None,
        }
    }

    pub(super) fn is_in_c_library(&self) -> bool {
        self.module().is_some_and(|module| module.name().starts_with("libc.so"))
    }
}

impl Module {
    pub(super) fn new(module: &racetrace_trace::Module, program_build: u64) -> Self {
        let identity = if module.build_id.is_empty() {
            format!("{}@{program_build:016x}", file_name(&module.path))
        } else {
            hexadecimal(&module.build_id)
        };
        Self { path: module.path.clone(), build_id: module.build_id.clone(), identity }
    }

    pub(super) fn is_build_id(identity: &str) -> bool {
        !identity.contains('@')
    }

    pub(super) fn name(&self) -> &str {
        file_name(&self.path)
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
