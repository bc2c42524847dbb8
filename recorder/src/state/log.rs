//! The trace being written. After a fault it swallows what it is given.

use super::{MonotonicClock, PlanCursor, job};
use crate::death;
use crate::host::report_fault;
use racetrace_trace::{
    Call, Communicator, Datatype, DatatypeId, Header, Layout, LayoutId, Mark, Module, ModuleId, NameId, Nanos, Note,
    Operation, Outcome, PartialWriter, Payload, RequestId, SELECTION_VARIABLE, SIZE_VARIABLE, Selection, Site, SiteId,
    ThreadId, Writer,
};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::{env, io};

/// Past this many names the table starts afresh, which keeps memory flat.
const MOST_NAMES: usize = 1 << 14;

pub struct Log {
    /// At most one of the two is set.
    writer: Option<Writer>,
    partial: Option<Box<PartialWriter>>,
    pub path: PathBuf,
    clock: MonotonicClock,
    names: FxHashMap<String, NameId>,
    /// In a replay, the plan that each entry is held against.
    pub plan: Option<Box<PlanCursor>>,
}

impl Log {
    pub fn create(run: &Path, header: Header, clock: MonotonicClock) -> io::Result<Self> {
        let (writer, path) = job::create_trace(run, &header)?;
        super::named_files::write_list(run).ok();
        death::watch(writer.death_record()?);
        let selection = env::var(SELECTION_VARIABLE).ok().and_then(|text| Selection::parse(&text));
        let share = env::var(SIZE_VARIABLE)
            .ok()
            .and_then(|text| text.parse::<u64>().ok()?.checked_div(header.world_size.into()));
        let (writer, partial) = match (selection, share) {
            (None, None) => (Some(writer), None),
            (selection, share) => (None, Some(Box::new(PartialWriter::new(writer, &path, header, selection, share)))),
        };
        Ok(Self { writer, partial, path, clock, names: FxHashMap::default(), plan: None })
    }

    pub fn is_open(&self) -> bool {
        self.writer.is_some() || self.partial.is_some()
    }

    #[inline(always)]
    pub fn enter(&mut self, thread: ThreadId, call: &Call) {
        if let Some(plan) = &mut self.plan {
            plan.note_entry(thread, call);
        }
        let time = self.clock.now();
        self.enter_at(thread, call, time);
    }

    #[inline(always)]
    pub fn enter_at(&mut self, thread: ThreadId, call: &Call, time: Nanos) {
        let result = match &mut self.writer {
            Some(writer) => Some(writer.enter(thread, call, time)),
            None => self.enter_partial(thread, call, time),
        };
        self.check(result);
    }

    #[inline(always)]
    pub fn exit(&mut self, thread: ThreadId, outcome: &Outcome) {
        let time = self.clock.now();
        let result = match &mut self.writer {
            Some(writer) => Some(writer.exit(thread, outcome, time)),
            None => self.partial.as_mut().map(|partial| partial.exit(thread, outcome, time)),
        };
        self.check(result);
    }

    #[inline(never)]
    fn enter_partial(&mut self, thread: ThreadId, call: &Call, time: Nanos) -> Option<io::Result<()>> {
        let partial = self.partial.as_mut()?;
        Some(
            partial
                .enter(thread, call, time)
                .and_then(|is_new| if is_new { death::follow(&partial.writer) } else { Ok(()) }),
        )
    }

    /// The program has called `MPI_Pcontrol`.
    pub fn control(&mut self, level: i32) {
        let time = self.clock.now();
        let result = self.partial.as_mut().map(|partial| partial.control(level, time));
        self.check(result);
    }

    /// Counts a Test as failed if it repeats the thread's last call and the plan would fail it too.
    pub fn repeat_miss(&mut self, thread: ThreadId, site: SiteId, handles: &[u8]) -> bool {
        let misses = self.plan.as_mut().and_then(|plan| plan.misses_left(thread, site, handles));
        let Some((misses, writer)) = misses.zip(self.writer.as_mut()) else { return false };
        let is_counted = writer.repeat_failed_poll(thread, self.clock.now());
        *misses -= u64::from(is_counted);
        is_counted
    }

    /// Has the trace count a call at `site` as not modelled.
    pub fn unmodelled(&mut self, thread: ThreadId, site: SiteId) {
        self.enter(thread, &Call::new(site, Operation::Unmodelled));
        self.exit(thread, &Outcome::Done);
    }

    pub fn mark(&mut self, thread: ThreadId, mark: Mark) {
        let time = self.clock.now();
        match self.partial.as_mut().map(|partial| partial.mark(thread, mark, time)) {
            None => self.write(|writer| writer.mark(thread, mark, time)),
            result => self.check(result),
        }
    }

    pub fn payload(&mut self, thread: ThreadId, payload: Payload) {
        self.add_to_call(thread, |writer| writer.payload(thread, payload));
    }

    pub fn overwrite(&mut self, thread: ThreadId, request: RequestId) {
        self.add_to_call(thread, |writer| writer.overwrite(thread, request));
    }

    pub fn guess(&mut self, thread: ThreadId) {
        self.add_to_call(thread, |writer| writer.guess(thread));
    }

    pub fn note(&mut self, thread: ThreadId, note: Note) {
        self.add_to_call(thread, |writer| writer.note(thread, note));
    }

    pub fn strand(&mut self, thread: ThreadId, lineage: Option<u64>, follows: &[(ThreadId, u32)]) {
        self.plan.iter_mut().zip(lineage).for_each(|(plan, lineage)| plan.note_lineage(thread, lineage));
        let writer = self.writer.as_mut().or_else(|| self.partial.as_mut()?.if_on());
        let result = writer.map(|writer| writer.strand(thread, lineage, follows));
        self.check(result);
    }

    pub fn define_layout(&mut self, layout: Layout) -> LayoutId {
        self.write(|writer| writer.define_layout(layout))
    }

    pub fn note_threads(&mut self, count: u32) {
        self.write(|writer| writer.live_threads(count));
    }

    pub fn define_datatype(&mut self, datatype: Datatype) -> DatatypeId {
        self.write(|writer| writer.define_datatype(datatype))
    }

    pub fn define_module(&mut self, module: Module) -> ModuleId {
        self.write(|writer| writer.define_module(module))
    }

    pub fn define_site(&mut self, site: Site) -> SiteId {
        self.plan.iter_mut().for_each(|plan| plan.note_site(&site));
        self.write(|writer| writer.define_site(site))
    }

    pub fn define_communicator(&mut self, communicator: Communicator) {
        self.write(|writer| writer.define_communicator(communicator));
    }

    /// Defines `name` on its first use.
    pub fn name(&mut self, name: &str) -> NameId {
        if let Some(&id) = self.names.get(name) {
            return id;
        }
        if self.names.len() == MOST_NAMES {
            self.names.clear();
        }
        let id = self.write(|writer| writer.define_name(name.to_owned()));
        self.names.insert(name.to_owned(), id);
        id
    }

    pub fn finish(&mut self) {
        if let Some(Err(cause)) = self.writer.take().or_else(|| Some(self.partial.take()?.writer)).map(Writer::finish) {
            self.fail(cause);
        }
    }

    fn write<T: Default>(&mut self, record: impl FnOnce(&mut Writer) -> io::Result<T>) -> T {
        let result = self.writer.as_mut().or_else(|| Some(&mut self.partial.as_mut()?.writer)).map(record);
        self.check(result)
    }

    fn add_to_call(&mut self, thread: ThreadId, record: impl FnOnce(&mut Writer) -> io::Result<()>) {
        let result = self.writer.as_mut().or_else(|| self.partial.as_mut()?.of_call(thread)).map(record);
        self.check(result);
    }

    #[inline(always)]
    fn check<T: Default>(&mut self, result: Option<io::Result<T>>) -> T {
        match result {
            Some(Ok(result)) => return result,
            Some(Err(cause)) => self.fail(cause),
            None => {}
        }
        T::default()
    }

    #[cold]
    fn fail(&mut self, cause: io::Error) {
        (self.writer, self.partial) = (None, None);
        report_fault(format_args!("cannot write {}: {cause}", self.path.display()));
    }
}
