//! Writes only some of a rank's calls: those of a selection, or the latest that fit a size.

use super::Writer;
use crate::format::{LARGEST_WINDOW, earlier_file};
use crate::{Call, Header, Ledger, Mark, Nanos, Operation, Outcome, Selection, Switch, ThreadId};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::{fs, io, mem};

/// A program that gives each step a tag of its own must not fill the memory.
const MOST_ROUTES: usize = 4096;
/// What a file holds at least before the next is begun.
const LEAST_BYTES: u64 = 64 << 10;

pub struct PartialWriter {
    /// Definitions go straight to it.
    pub writer: Writer,
    path: PathBuf,
    header: Header,
    ledger: Ledger,
    selection: Option<Selection>,
    /// What both files of the rank may take together, and the size at which this one gives way to the next.
    most_bytes: Option<u64>,
    full_at: u64,
    is_on: bool,
    /// By thread, its last call and whether that was written.
    calls: FxHashMap<ThreadId, (Call, bool)>,
}

impl PartialWriter {
    /// `writer` is new.
    pub fn new(
        mut writer: Writer,
        path: &Path,
        header: Header,
        selection: Option<Selection>,
        most_bytes: Option<u64>,
    ) -> Self {
        writer.definitions = most_bytes.map(|_| Vec::new());
        most_bytes.inspect(|_| writer.file.reserve_little());
        let (path, ledger, calls) = (path.to_owned(), Ledger::new(header.rank, MOST_ROUTES), FxHashMap::default());
        let full_at = full_at(most_bytes, &writer);
        Self { writer, path, header, ledger, selection, most_bytes, full_at, is_on: true, calls }
    }

    /// Tells whether a new file has been begun.
    pub fn enter(&mut self, thread: ThreadId, call: &Call, time: Nanos) -> io::Result<bool> {
        let is_edge = matches!(call.operation, Operation::Init | Operation::Finalize);
        if let Some(Selection::Time(range)) = self.selection.as_ref().filter(|_| !is_edge) {
            self.switch(range.contains(&time), time)?;
        }
        let is_full = self.is_on && !is_edge && self.writer.file.bytes() >= self.full_at;
        if is_full {
            self.begin_file(time)?;
        }
        let is_written = self.is_on || is_edge;
        self.calls.insert(thread, (call.clone(), is_written));
        if is_written {
            self.writer.enter(thread, call, time)?;
        }
        Ok(is_full)
    }

    pub fn exit(&mut self, thread: ThreadId, outcome: &Outcome, time: Nanos) -> io::Result<()> {
        let Some((call, is_written)) = self.calls.get(&thread) else { return Ok(()) };
        self.ledger.call(thread, call, outcome);
        if *is_written {
            self.writer.exit(thread, outcome, time)?;
        }
        if call.operation == Operation::Init && self.selection.is_some() { self.switch(false, time) } else { Ok(()) }
    }

    /// For what belongs to the thread's last call. `None` if that was left out.
    pub fn of_call(&mut self, thread: ThreadId) -> Option<&mut Writer> {
        self.calls.get(&thread).is_some_and(|&(_, is_written)| is_written).then_some(&mut self.writer)
    }

    /// For other records than calls and definitions.
    pub fn if_on(&mut self) -> Option<&mut Writer> {
        self.is_on.then_some(&mut self.writer)
    }

    pub fn mark(&mut self, thread: ThreadId, mark: Mark, time: Nanos) -> io::Result<()> {
        if let (Some(Selection::Steps(range)), Mark::Step(step)) = (&self.selection, mark) {
            self.switch(range.contains(&step), time)?;
        }
        self.ledger.mark(thread, mark);
        self.if_on().map_or(Ok(()), |writer| writer.mark(thread, mark, time))
    }

    /// The program has called `MPI_Pcontrol`.
    pub fn control(&mut self, level: i32, time: Nanos) -> io::Result<()> {
        if self.selection == Some(Selection::Switched) && matches!(level, 0 | 1) {
            self.switch(level == 1, time)
        } else {
            Ok(())
        }
    }

    fn switch(&mut self, is_on: bool, time: Nanos) -> io::Result<()> {
        match (mem::replace(&mut self.is_on, is_on), is_on) {
            (true, false) => self.writer.switch(&Switch::Off, time),
            (false, true) => {
                self.writer.switch(&self.opening(matches!(self.selection, Some(Selection::Time(_)))), time)
            }
            _ => Ok(()),
        }
    }

    fn opening(&self, is_timed: bool) -> Switch {
        Switch::On { checkpoint: Box::new(self.ledger.checkpoint()), is_timed }
    }

    /// The file in hand takes the place of the one before it.
    #[cold]
    fn begin_file(&mut self, time: Nanos) -> io::Result<()> {
        let draft = self.path.with_extension("next");
        let mut next = Writer::create(&draft, self.header.clone())?;
        next.file.reserve_little();
        next.take_definitions(&mut self.writer)?;
        next.switch(&self.opening(true), time)?;
        mem::replace(&mut self.writer, next).finish()?;
        self.full_at = full_at(self.most_bytes, &self.writer);
        fs::rename(&self.path, earlier_file(&self.path))?;
        fs::rename(draft, &self.path)
    }
}

/// A file reserves a window beyond its end.
fn full_at(most_bytes: Option<u64>, writer: &Writer) -> u64 {
    let half = |bytes: u64| bytes.saturating_sub(LARGEST_WINDOW as u64 + LEAST_BYTES) / 2;
    most_bytes.map_or(u64::MAX, |bytes| half(bytes).max(writer.file.bytes() + LEAST_BYTES))
}
