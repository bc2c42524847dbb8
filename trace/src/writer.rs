//! Writes one rank's trace. Each method has committed its record to the file when it returns.

use crate::blocks::BlockFile;
use crate::format::{ENCODING, FIRST_SYMBOL, Record};
use crate::symbols::Symbols;
use crate::{
    Call, Communicator, Definition, Header, Mark, Module, ModuleId, NameId, Nanos, Outcome, Payload, Repeats, Site,
    SiteId, ThreadId,
};
use bincode::Encode;
use std::path::Path;
use std::{io, mem};

type Borrowed<'a> = Record<&'a Call, &'a Outcome>;

#[derive(Default)]
struct Thread {
    /// The time of the thread's last record, from which the next delay counts.
    clock: Nanos,
    /// Numbers the thread's current streak of failed polls; zero outside one.
    streak: u64,
    repeats: Repeats,
    /// The encoded entry of the poll in progress.
    poll: Vec<u8>,
    /// When that poll was entered, if it repeats a failed one and so is not written yet.
    withheld_since: Option<Nanos>,
}

/// A thread's entries and exits must alternate. After an error, drop the writer: what it
/// committed before stays readable.
pub struct Writer {
    file: BlockFile,
    symbols: Symbols,
    threads: Vec<Thread>,
    current: ThreadId,
    streaks: u64,
    modules: u32,
    sites: u32,
    names: u32,
    record: Vec<u8>,
    items: Vec<u8>,
}

impl Writer {
    /// Fails with [`io::ErrorKind::AlreadyExists`] rather than overwrite a trace.
    pub fn create(path: &Path, header: Header) -> io::Result<Self> {
        let mut writer = Self {
            file: BlockFile::create(path)?,
            symbols: Symbols::default(),
            threads: Vec::new(),
            current: ThreadId(0),
            streaks: 0,
            modules: 0,
            sites: 0,
            names: 0,
            record: Vec::new(),
            items: Vec::new(),
        };
        writer.write(Record::Header(header))?;
        Ok(writer)
    }

    pub fn define_module(&mut self, module: Module) -> io::Result<ModuleId> {
        self.write(Record::Define(Definition::Module(module)))?;
        Ok(ModuleId(next(&mut self.modules)))
    }

    pub fn define_site(&mut self, site: Site) -> io::Result<SiteId> {
        self.write(Record::Define(Definition::Site(site)))?;
        Ok(SiteId(next(&mut self.sites)))
    }

    pub fn define_name(&mut self, name: String) -> io::Result<NameId> {
        self.write(Record::Define(Definition::Name(name)))?;
        Ok(NameId(next(&mut self.names)))
    }

    pub fn define_communicator(&mut self, communicator: Communicator) -> io::Result<()> {
        self.write(Record::Define(Definition::Communicator(communicator)))
    }

    pub fn enter(&mut self, thread: ThreadId, call: &Call, time: Nanos) -> io::Result<()> {
        self.record.clear();
        encode(&mut self.record, Borrowed::Enter(call))?;
        let state = state_of(&mut self.threads, thread);
        if !call.operation.is_poll() {
            state.streak = 0;
        } else {
            state.poll.clone_from(&self.record);
            let symbol = self.symbols.find(&self.record);
            if state.streak != 0 && symbol.is_some_and(|symbol| *self.symbols.failed_in(symbol) == state.streak) {
                state.withheld_since = Some(time);
                return Ok(());
            }
        }
        self.push_record(thread, time)?;
        self.commit()
    }

    pub fn exit(&mut self, thread: ThreadId, outcome: &Outcome, time: Nanos) -> io::Result<()> {
        let state = state_of(&mut self.threads, thread);
        let failed = matches!(outcome, Outcome::NotYet);
        match (state.withheld_since.take(), failed) {
            (Some(entry), true) => {
                state.count_repeat(entry, time);
                self.file.show_repeats(thread.0 as usize, &state.repeats);
                return Ok(());
            }
            (Some(entry), false) => {
                state.streak = 0;
                mem::swap(&mut self.record, &mut state.poll);
                self.push_record(thread, entry)?;
            }
            (None, true) => {
                if state.streak == 0 {
                    self.streaks += 1;
                    state.streak = self.streaks;
                }
                if let Some(symbol) = self.symbols.find(&state.poll) {
                    *self.symbols.failed_in(symbol) = state.streak;
                }
            }
            (None, false) => state.streak = 0,
        }
        self.record.clear();
        encode(&mut self.record, Borrowed::Exit(outcome))?;
        self.push_record(thread, time)?;
        self.commit()
    }

    /// Call it between a thread's calls only.
    pub fn mark(&mut self, thread: ThreadId, mark: Mark, time: Nanos) -> io::Result<()> {
        state_of(&mut self.threads, thread).streak = 0;
        self.resume(thread)?;
        encode(&mut self.items, Borrowed::Mark(mark))?;
        self.push_delay(thread, time)?;
        self.commit()
    }

    pub fn payload(&mut self, thread: ThreadId, payload: Payload) -> io::Result<()> {
        self.resume(thread)?;
        self.write(Record::Payload(payload))
    }

    pub fn finish(mut self) -> io::Result<()> {
        for thread in 0..self.threads.len() {
            if self.threads[thread].repeats.count > 0 {
                self.resume(ThreadId(thread as u32))?;
            }
        }
        self.write(Record::End)?;
        self.file.close()
    }

    /// Makes `thread` the current one and brings its records up to date.
    #[inline]
    fn resume(&mut self, thread: ThreadId) -> io::Result<()> {
        if self.current != thread {
            self.current = thread;
            encode(&mut self.items, Borrowed::Thread(thread))?;
        }
        let state = state_of(&mut self.threads, thread);
        if state.repeats.count > 0 {
            state.clock = state.repeats.end;
            encode(&mut self.items, Borrowed::Repeats(mem::take(&mut state.repeats)))?;
        }
        Ok(())
    }

    /// Queues the entry or exit in `self.record`, as a symbol if it has one.
    #[inline]
    fn push_record(&mut self, thread: ThreadId, time: Nanos) -> io::Result<()> {
        self.resume(thread)?;
        if let Some(symbol) = self.symbols.find(&self.record) {
            encode(&mut self.items, FIRST_SYMBOL + symbol)?;
        } else {
            if self.symbols.is_full() {
                self.symbols.clear();
                encode(&mut self.items, Borrowed::ForgetSymbols)?;
            }
            self.symbols.add(&self.record);
            self.items.extend_from_slice(&self.record);
        }
        self.push_delay(thread, time)
    }

    #[inline]
    fn push_delay(&mut self, thread: ThreadId, time: Nanos) -> io::Result<()> {
        let clock = &mut state_of(&mut self.threads, thread).clock;
        let delay = time.since(*clock);
        clock.0 += delay.0;
        encode(&mut self.items, delay)
    }

    fn write(&mut self, record: Borrowed<'_>) -> io::Result<()> {
        encode(&mut self.items, record)?;
        self.commit()
    }

    #[inline]
    fn commit(&mut self) -> io::Result<()> {
        let result = self.file.append(&self.items);
        self.items.clear();
        result
    }
}

impl Thread {
    fn count_repeat(&mut self, entry: Nanos, exit: Nanos) {
        let previous = self.clock.max(self.repeats.end);
        let entry = entry.max(previous);
        let gap = entry.since(previous);
        self.repeats.count += 1;
        self.repeats.inside.0 += exit.since(entry).0;
        self.repeats.spinning.0 += if gap < Repeats::SPIN_GAP { gap.0 } else { 0 };
        self.repeats.end = exit.max(entry);
    }
}

#[inline]
fn state_of(threads: &mut Vec<Thread>, thread: ThreadId) -> &mut Thread {
    let index = thread.0 as usize;
    if index >= threads.len() {
        threads.resize_with(index + 1, Thread::default);
    }
    &mut threads[index]
}

fn next(count: &mut u32) -> u32 {
    mem::replace(count, *count + 1)
}

#[inline]
fn encode(buffer: &mut Vec<u8>, value: impl Encode) -> io::Result<()> {
    bincode::encode_into_std_write(value, buffer, ENCODING).map(drop).map_err(io::Error::other)
}
