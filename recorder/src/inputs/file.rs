//! This process's file of inputs, and in a replay the plan that has the same name.
//!
//! The name is a digest of the command line and the launcher's rank, and a count of the processes that had those
//! before. So it is known before `MPI_Init`, and is the same in every run.

use super::given::Given;
use super::thinning::{Allowance, Thinner};
use crate::host::report_fault;
use crate::state::LauncherClaim;
use crate::{PLAN_VARIABLE, RUN_VARIABLE};
use racetrace_trace::plan::{self, InputPlan, Plan};
use racetrace_trace::{INPUTS_FOLDER, InputKind, InputWriter, Module, ModuleId, Site, SiteId, TraceName};
use rustc_hash::FxHashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A script may run one tool for ever. Later processes of the same name are not recorded.
const MOST_NAMESAKES: u32 = 500;
/// Of one process.
const MOST_RANDOM_BYTES: usize = 16 << 20;
const MOST_PATHS: usize = 1 << 12;

#[derive(Default)]
pub struct InputFile {
    /// `None` before the first site, after a fault, and after the end.
    writer: Option<InputWriter>,
    was_opened: bool,
    rank: Option<(TraceName, u64)>,
    /// By site.
    thinners: Vec<Thinner>,
    allowance: Allowance,
    random_bytes: usize,
    paths: FxHashSet<u64>,
    pub given: Option<Given>,
}

impl InputFile {
    pub fn is_of_a_rank(&self) -> bool {
        self.rank.is_some()
    }

    /// `None` if nothing can be written.
    pub fn open(&mut self, lineage: u64) -> Option<()> {
        if !std::mem::replace(&mut self.was_opened, true) {
            let folder = PathBuf::from(env::var_os(RUN_VARIABLE)?).join(INPUTS_FOLDER);
            let name;
            (self.writer, name) = match create(&folder, lineage) {
                Ok(created) => created.unzip(),
                // The trace has the same trouble, and reports it.
                Err(_) => return None,
            };
            self.given = name.and_then(|name| read_plan(&name)).map(Given::new);
            if let Some((trace, build)) = self.rank.take() {
                self.become_rank(trace, build);
            }
        }
        self.writer.as_ref().map(drop)
    }

    pub fn become_rank(&mut self, trace: TraceName, build: u64) {
        self.write(|writer| writer.rank(trace.to_string(), build));
        if self.writer.is_some() {
            let by_rank = || {
                let pointer = Plan::inputs_path(Path::new(&env::var_os(PLAN_VARIABLE)?), &trace);
                read_plan(&fs::read_to_string(pointer).ok()?).map(Given::new)
            };
            self.given = self.given.take().or_else(by_rank);
            self.given.iter_mut().for_each(|given| given.adapt_to(build));
        }
        self.rank = Some((trace, build));
    }

    pub fn define_module(&mut self, module: Module) -> ModuleId {
        self.write(|writer| writer.define_module(module)).unwrap_or_default()
    }

    pub fn define_site(&mut self, kind: InputKind, site: Site) -> Option<SiteId> {
        let id = self.write(|writer| writer.define_site(kind, site.clone()))?;
        self.given.iter_mut().for_each(|given| given.note_site(id, kind, &site));
        self.thinners.push(Thinner::default());
        Some(id)
    }

    /// `values` are a time and its details.
    #[inline]
    pub fn time(&mut self, site: SiteId, values: &[i64]) {
        let Some((thinner, writer)) = self.thinners.get_mut(site.index()).zip(self.writer.as_mut()) else { return };
        let result = thinner.offer(values, &mut self.allowance, |skipped, values| writer.time(site, skipped, values));
        self.write(|_| result);
    }

    pub fn random(&mut self, site: SiteId, bytes: &[u8]) {
        let kept = &bytes[..bytes.len().min(MOST_RANDOM_BYTES - self.random_bytes)];
        self.random_bytes += kept.len();
        if !kept.is_empty() {
            self.write(|writer| writer.bytes(site, kept));
        }
    }

    /// Only the first site that names a file is noted.
    pub fn path(&mut self, site: SiteId, path: &[u8]) {
        if self.paths.len() < MOST_PATHS && self.paths.insert(xxh3_64(path)) {
            self.write(|writer| writer.bytes(site, &[path, &[0]].concat()));
        }
    }

    pub fn finish(&mut self) {
        for (site, mut thinner) in SiteId::all().zip(std::mem::take(&mut self.thinners)) {
            self.write(|writer| thinner.flush(|skipped, values| writer.time(site, skipped, values)));
        }
        // An unfinished file is only longer.
        self.writer.take().map(InputWriter::finish);
    }

    #[inline]
    fn write<T>(&mut self, record: impl FnOnce(&mut InputWriter) -> io::Result<T>) -> Option<T> {
        let failed = |cause: &io::Error| report_fault(format_args!("cannot write the readings of clocks: {cause}"));
        let result = record(self.writer.as_mut()?).inspect_err(failed).ok();
        self.writer.take_if(|_| result.is_none());
        result
    }
}

fn create(folder: &Path, lineage: u64) -> io::Result<Option<(InputWriter, String)>> {
    let LauncherClaim { ranks, rank } = LauncherClaim::from_environment();
    let key = xxh3_64_with_seed(&fs::read("/proc/self/cmdline")?, lineage ^ u64::from(ranks));
    // It may exist. If it cannot be made, neither can the file.
    fs::create_dir(folder).ok();
    for name in (0..MOST_NAMESAKES).map(|earlier| format!("{key:016x}-{rank}-{earlier}")) {
        match InputWriter::create(&folder.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|writer| Some((writer, name))),
        }
    }
    Ok(None)
}

fn read_plan(name: &str) -> Option<InputPlan> {
    plan::read(&Path::new(&env::var_os(PLAN_VARIABLE)?).join(INPUTS_FOLDER).join(name)).ok()
}
