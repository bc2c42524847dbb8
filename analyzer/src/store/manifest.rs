//! `manifest.json`: how a run was started and how it ended.

use crate::Error;
use crate::store::files::{self, Versioned};
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u32,
    /// The command as it ran, with its parameters filled in.
    pub command: Vec<String>,
    pub working_directory: PathBuf,
    /// The run's own folder when it was made, by which a copied or moved run is known. Format 1 lacks it.
    pub run_folder: Option<String>,
    pub parameters: BTreeMap<String, String>,
    /// The shell command that ran before it, with its parameters filled in.
    pub prepare: Option<String>,
    /// Environment variables that set the recorder's behaviour in every rank.
    pub recorder_settings: BTreeMap<String, String>,
    /// A digest of the scripts that the command names and of its `--input`. Compiled code is
    /// identified by the traces, which see through launchers.
    pub scripts: String,
    /// By name, the digest of each script and data file that the command or its ranks name, and of its `--input`.
    pub inputs: BTreeMap<String, String>,
    /// The named files that the run made, changed or removed.
    pub written: BTreeSet<String>,
    /// The version line of the MPI library, if a rank got far enough to tell.
    pub mpi_library: Option<String>,
    pub exit: Exit,
    /// When the command started, in nanoseconds since 1970. Format 1 lacks it.
    pub started: Option<u64>,
    /// That of the command's first process. Format 1 lacks it.
    pub process_id: Option<u32>,
    pub seconds: f64,
    /// How many of those passed in a scheduler's queue.
    pub queued_seconds: f64,
    /// Whether a job of the command was cancelled while it waited there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ended_in_queue: bool,
    /// That which `record` itself ran in. A heterogeneous one has several components.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allocation: Vec<Allocation>,
    /// Why it timed out before any `--timeout` had passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standstill: Option<Standstill>,
    /// The limit that `--timeout` set on `seconds`.
    pub timeout: Option<f64>,
    /// What the recorder reported, such as a full disk. Any entry makes the run incomplete.
    pub recorder_faults: Vec<String>,
}

/// The shape of a Slurm allocation, from which a launcher takes its number of ranks unless it is given one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub nodes: u32,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub cpus_per_task: Option<u32>,
}

impl Manifest {
    /// The name under which [`Self::inputs`] lists `--input`.
    pub const STANDARD_INPUT: &str = "--input";
    pub const FILE_NAME: &str = "manifest.json";
    pub const FORMAT: u32 = 2;

    pub fn read(run_folder: &Path) -> Result<Self, Error> {
        files::read_json(&run_folder.join(Self::FILE_NAME))
    }

    /// Names the part of the job that was recorded, unless that is all.
    pub fn selection(&self) -> Option<&String> {
        self.recorder_settings.get(racetrace_trace::SELECTION_VARIABLE)
    }

    /// Whether both ran the same command.
    pub fn has_launch_of(&self, other: &Self) -> bool {
        (&self.parameters, &self.command, &self.prepare) == (&other.parameters, &other.command, &other.prepare)
    }

    /// In format 1, only [`Self::scripts`] tells of them.
    pub(crate) fn lists_inputs(&self) -> bool {
        self.format >= 2
    }

    /// Whether the run noted its readings of clocks, and the files that it wrote.
    pub fn records_inputs(&self) -> bool {
        self.format >= 2
    }

    /// Whether a rank that ended itself says so in its trace.
    pub(crate) fn records_deaths(&self) -> bool {
        self.format >= 2
    }
}

impl Versioned for Manifest {
    const FORMAT: u32 = Self::FORMAT;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    /// The command is still running, or `racetrace record` was killed.
    #[default]
    Unfinished,
    Code(i32),
    Signal(i32),
    TimedOut,
    Interrupted,
    /// The run was made by `racetrace exec`, which does not see the launcher end.
    Unobserved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standstill {
    /// The traces proved that no rank could go on.
    Deadlock,
    /// No rank had made a new call for as long as `--stall` allows.
    Stall,
}

impl Exit {
    /// By racetrace's limit, by that of the `timeout` command, or by that of Open MPI's launcher.
    pub fn is_timeout(self) -> bool {
        matches!(self, Self::TimedOut | Self::Code(124 | 110))
    }

    /// Whether the whole command was told to end, by a limit or by Ctrl-C.
    pub fn is_stop(self) -> bool {
        self.is_timeout() || self == Self::Interrupted
    }
}
