//! Call stacks, freed from the numbering of the trace that holds them.

use crate::digest::Digest;
use bincode::{Decode, Encode};
use racetrace_trace::{Frame, SiteId, Trace};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A call stack that is the same in every run and rank of one build.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Stack {
    /// The MPI function, such as `MPI_Recv`.
    pub call: String,
    /// Innermost first.
    pub frames: Vec<RawFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub enum RawFrame {
    Native { module: Arc<Module>, return_offset: u64 },
    Interpreted { function: String, file: String, line: u32 },
}

/// One build of an executable or library. Copies at different paths are equal.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Module {
    pub(super) path: String,
    pub(super) build_id: Vec<u8>,
    /// The build id in hexadecimal, or else the file name and the digest of the program's code.
    pub(super) identity: String,
}

impl Stack {
    pub fn of(trace: &Trace, site: SiteId) -> Stack {
        let site = &trace.sites[site.0 as usize];
        let frames = site.frames.iter().map(|frame| match frame.clone() {
            Frame::Native { module, return_offset } => {
                let module = Module::new(&trace.modules[module.0 as usize], trace.header.build);
                RawFrame::Native { module: Arc::new(module), return_offset }
            }
            Frame::Interpreted { function, file, line } => RawFrame::Interpreted { function, file, line },
        });
        Stack { call: site.function.clone(), frames: frames.collect() }
    }

    /// The same on every machine, wherever the program lies.
    pub fn digest(&self) -> u64 {
        let mut digest = Digest::default();
        let mut add = |text: &str, number: u64| {
            digest = text.bytes().fold(digest.with(text.len() as u64), Digest::with).with(number);
        };
        add(&self.call, 0);
        for frame in &self.frames {
            match frame {
                RawFrame::Native { module, return_offset } => add(&module.identity, *return_offset),
                RawFrame::Interpreted { function, file, line } => {
                    add(function, 0);
                    add(file_name(file), u64::from(*line));
                }
            }
        }
        digest.0
    }
}

/// As it was recorded, without symbols.
impl fmt::Display for RawFrame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native { module, return_offset } => write!(formatter, "{}+{return_offset:#x}", module.name()),
            Self::Interpreted { function, file, line } => write!(formatter, "{function} ({}:{line})", file_name(file)),
        }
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

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Module {}

impl Ord for Module {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity.cmp(&other.identity)
    }
}

impl PartialOrd for Module {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Module {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity.hash(hasher);
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
