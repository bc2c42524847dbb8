//! What is on disk: run folders, their manifests, the settings that they form, and stored findings.

pub mod files;
mod folder;
mod footprint;
mod inputs;
mod job_order;
mod manifest;
mod poll_findings;
mod provenance;
mod results;
mod sections;
pub mod settings;

pub(crate) use folder::{GRAPH_FILE, align_jobs, batch_length, find_runs_in_all};
pub use folder::{OnProgress, RunFolder, STDERR, STDIN, STDOUT, find_runs};
pub use footprint::Footprint;
pub(crate) use footprint::digest_of_end;
pub use inputs::RunInputs;
pub use manifest::{Allocation, Exit, Manifest, Standstill};
pub use poll_findings::{PollFindings, Reaction};
pub use provenance::Provenance;
pub use results::{ResultFile, Results, digest_of};
pub use sections::{Sections, Spool};
