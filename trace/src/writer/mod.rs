//! Writes one rank's trace. Each method has committed its record to the file when it returns,
//! but for the entry of a poll that repeats a failed one.

mod blocks;
mod inputs;
mod partial;
mod shifts;
mod storage;
mod symbols;

pub use blocks::DeathRecord;
pub use inputs::InputWriter;
pub use partial::PartialWriter;

use crate::format::{ENCODING, FIRST_SYMBOL, MAX_THREADS, RecordKind, short_number};
use crate::{
    Call, Communicator, Datatype, DatatypeId, Definition, Header, Layout, LayoutId, Mark, Module, ModuleId, NameId,
    Nanos, Note, Outcome, Payload, Repeats, RequestId, Site, SiteId, Switch, ThreadId,
};
use bincode::Encode;
use blocks::BlockFile;
use rustc_hash::FxHashSet;
use shifts::Shifts;
use std::path::Path;
use std::{io, mem};
use symbols::{SymbolTable, TableIndex};

#[derive(Default)]
struct WrittenThread {
    /// The time of the thread's last record, from which the next delay counts.
    clock: Nanos,
    /// Whether the thread's last call was a failed poll.
    polling: bool,
    /// The polls that have failed since the thread did anything else.
    failed: FxHashSet<TableIndex>,
    repeats: Repeats,
    /// The call in progress, unless the symbols were forgotten since.
    call: Option<TableIndex>,
    /// Of the tags of that call.
    shift: u32,
    /// When that call was entered, if it repeats a failed poll and so is not written yet.
    withheld_since: Option<Nanos>,
    /// The withheld call, if the symbols were forgotten since.
    forgotten: Option<Box<Call>>,
}

/// A thread's entries and exits must alternate. After an error, drop the writer: what it
/// committed before stays readable.
pub struct Writer {
    file: BlockFile,
    symbols: SymbolTable,
    shifts: Shifts,
    /// The thread that called last, and its state. Its index in `threads` holds nothing meanwhile.
    caller: ThreadId,
    state: WrittenThread,
    threads: Vec<WrittenThread>,
    /// The thread to which the file's last records belong.
    current: ThreadId,
    modules: u32,
    sites: u32,
    names: u32,
    datatypes: u32,
    layouts: u32,
    /// All of them, encoded, if a later file is to repeat them.
    definitions: Option<Vec<u8>>,
    /// Encoded and not yet committed.
    items: Vec<u8>,
}

impl Writer {
    /// Fails with [`io::ErrorKind::AlreadyExists`] rather than overwrite a trace.
    pub fn create(path: &Path, header: Header) -> io::Result<Self> {
        let mut writer = Self {
            file: BlockFile::create(path)?,
            symbols: SymbolTable::new(),
            shifts: Shifts::default(),
            threads: vec![WrittenThread::default()],
            caller: ThreadId(0),
            state: WrittenThread::default(),
            current: ThreadId(0),
            modules: 0,
            sites: 0,
            names: 0,
            datatypes: 0,
            layouts: 0,
            definitions: None,
            items: Vec::new(),
        };
        writer.write((RecordKind::Header, header))?;
        Ok(writer)
    }

    pub fn death_record(&self) -> io::Result<DeathRecord> {
        self.file.death_record()
    }

    /// Moves the record of an earlier file into this one.
    pub fn adopt(&self, record: &DeathRecord) -> io::Result<()> {
        record.move_to(&self.file)
    }

    pub fn define_module(&mut self, module: Module) -> io::Result<ModuleId> {
        self.define(Definition::Module(module))?;
        Ok(ModuleId(next(&mut self.modules)))
    }

    pub fn define_site(&mut self, site: Site) -> io::Result<SiteId> {
        self.define(Definition::Site(site))?;
        Ok(SiteId(next(&mut self.sites)))
    }

    pub fn define_name(&mut self, name: String) -> io::Result<NameId> {
        self.define(Definition::Name(name))?;
        Ok(NameId(next(&mut self.names)))
    }

    pub fn define_datatype(&mut self, datatype: Datatype) -> io::Result<DatatypeId> {
        self.define(Definition::Datatype(datatype))?;
        Ok(DatatypeId(next(&mut self.datatypes)))
    }

    pub fn define_layout(&mut self, layout: Layout) -> io::Result<LayoutId> {
        self.define(Definition::Layout(layout))?;
        Ok(LayoutId(next(&mut self.layouts)))
    }

    pub fn live_threads(&mut self, count: u32) -> io::Result<()> {
        self.write((RecordKind::LiveThreads, count))
    }

    pub fn define_communicator(&mut self, communicator: Communicator) -> io::Result<()> {
        self.define(Definition::Communicator(communicator))
    }

    #[inline(always)]
    pub fn enter(&mut self, thread: ThreadId, call: &Call, time: Nanos) -> io::Result<()> {
        if self.is_in_stride(thread)
            && let Some((index, symbol)) = self.symbols.guess_call(call)
        {
            self.state.call = Some(index);
            return self.append_symbol(symbol, time);
        }
        self.enter_in_full(thread, call, time)
    }

    #[inline(always)]
    pub fn exit(&mut self, thread: ThreadId, outcome: &Outcome, time: Nanos) -> io::Result<()> {
        if self.is_in_stride(thread)
            && self.state.shift == 0
            && !matches!(outcome, Outcome::NotYet)
            && let Some(call) = self.state.call
            && let Some(symbol) = self.symbols.guess_outcome(outcome, call)
        {
            return self.append_symbol(symbol, time);
        }
        self.exit_in_full(thread, outcome, time)
    }

    /// Counts the failed poll that the thread made last once more, as taking no time. `false` if
    /// anything has come since, and then the poll is yet to be written.
    pub fn repeat_failed_poll(&mut self, thread: ThreadId, time: Nanos) -> bool {
        let is_repeat = self.caller == thread && self.state.polling;
        if is_repeat {
            self.state.count_repeat(time, time);
            self.file.show_repeats(thread.0 as usize, &self.state.repeats);
        }
        is_repeat
    }

    /// Call it between a thread's calls only.
    pub fn mark(&mut self, thread: ThreadId, mark: Mark, time: Nanos) -> io::Result<()> {
        self.switch_to(thread)?;
        self.state.stop_polling();
        self.resume()?;
        encode(&mut self.items, (RecordKind::Mark, mark))?;
        self.commit_at(time)
    }

    pub fn payload(&mut self, thread: ThreadId, payload: Payload) -> io::Result<()> {
        self.switch_to(thread)?;
        self.resume()?;
        self.write((RecordKind::Payload, payload))
    }

    pub fn overwrite(&mut self, thread: ThreadId, request: RequestId) -> io::Result<()> {
        self.switch_to(thread)?;
        self.resume()?;
        self.write((RecordKind::Overwrite, request))
    }

    pub fn guess(&mut self, thread: ThreadId) -> io::Result<()> {
        self.switch_to(thread)?;
        self.resume()?;
        self.write(RecordKind::Guess)
    }

    pub fn note(&mut self, thread: ThreadId, note: Note) -> io::Result<()> {
        self.switch_to(thread)?;
        self.resume()?;
        self.write((RecordKind::Note, note))
    }

    /// A thread's calls fall into strands, which are counted from 0. Its next calls come after all calls of those
    /// that it `follows`. Its first strand gives its lineage.
    pub fn strand(&mut self, thread: ThreadId, lineage: Option<u64>, follows: &[(ThreadId, u32)]) -> io::Result<()> {
        self.switch_to(thread)?;
        self.resume()?;
        self.write((RecordKind::Strand, lineage, follows))
    }

    pub fn finish(mut self) -> io::Result<()> {
        for thread in 0..self.threads.len() {
            self.switch_to(ThreadId(thread as u32))?;
            if self.state.repeats.count > 0 {
                self.resume()?;
            }
        }
        self.write(RecordKind::End)?;
        self.file.close()
    }

    fn define(&mut self, definition: Definition) -> io::Result<()> {
        self.definitions.as_mut().map_or(Ok(()), |all| encode(all, (RecordKind::Define, &definition)))?;
        self.write((RecordKind::Define, definition))
    }

    fn take_definitions(&mut self, earlier: &mut Self) -> io::Result<()> {
        let Self { modules, sites, names, datatypes, layouts, .. } = *earlier;
        (self.modules, self.sites, self.names, self.datatypes, self.layouts) =
            (modules, sites, names, datatypes, layouts);
        self.definitions = earlier.definitions.take();
        self.file.append(self.definitions.as_deref().unwrap_or_default())
    }

    fn switch(&mut self, switch: &Switch, time: Nanos) -> io::Result<()> {
        self.resume()?;
        self.threads.iter_mut().chain([&mut self.state]).for_each(WrittenThread::stop_polling);
        self.write((RecordKind::Switch, switch, time))
    }

    /// Whether the thread's next item needs nothing written before it. Only a polling thread has repeats.
    #[inline(always)]
    fn is_in_stride(&self, thread: ThreadId) -> bool {
        self.caller == thread && self.current == thread && !self.state.polling
    }

    #[inline(never)]
    fn enter_in_full(&mut self, thread: ThreadId, call: &Call, time: Nanos) -> io::Result<()> {
        self.switch_to(thread)?;
        let (shift, growth) = self.shifts.of(call, &self.symbols);
        if growth != 0 {
            self.write((RecordKind::Shift, call.site, growth))?;
        }
        let unshifted = (shift != 0).then(|| call.shifted(shift.wrapping_neg()));
        self.state.shift = shift;
        self.state.call = match &unshifted {
            Some(call) => self.symbols.find_shifted_call(call),
            None => self.symbols.find_call(call),
        };
        if !call.operation.is_poll() {
            self.state.stop_polling();
        }
        let Some(index) = self.state.call else {
            let length = self.introduce((RecordKind::Enter, call))?;
            self.state.call = Some(self.symbols.add_call(unshifted.as_ref().unwrap_or(call), length));
            return self.commit_at(time);
        };
        if self.state.failed.contains(&index) {
            self.state.withheld_since = Some(time);
            return Ok(());
        }
        self.write_symbol(self.symbols.call_symbol(index), time)
    }

    #[inline(never)]
    fn exit_in_full(&mut self, thread: ThreadId, outcome: &Outcome, time: Nanos) -> io::Result<()> {
        self.switch_to(thread)?;
        match (self.state.withheld_since.take(), matches!(outcome, Outcome::NotYet)) {
            (Some(entry), true) => {
                self.state.count_repeat(entry, time);
                self.file.show_repeats(thread.0 as usize, &self.state.repeats);
                return Ok(());
            }
            (Some(entry), false) => self.write_withheld(entry)?,
            (None, true) => {
                self.state.polling = true;
                self.state.failed.extend(self.state.call);
            }
            (None, false) => self.state.stop_polling(),
        }
        let unshifted = outcome.shifted(mem::take(&mut self.state.shift).wrapping_neg());
        let unshifted = unshifted.as_ref().unwrap_or(outcome);
        if let Some(symbol) = self.symbols.find_outcome(unshifted, self.state.call) {
            return self.write_symbol(symbol, time);
        }
        let length = self.introduce((RecordKind::Exit, outcome))?;
        self.symbols.add_outcome(unshifted, length);
        self.commit_at(time)
    }

    fn write_withheld(&mut self, entry: Nanos) -> io::Result<()> {
        self.state.stop_polling();
        match (self.state.call.map(|index| self.symbols.call_symbol(index)), self.state.forgotten.take()) {
            (Some(symbol), _) => self.write_symbol(symbol, entry),
            (None, Some(call)) => self.enter_in_full(self.caller, &call, entry),
            (None, None) => Ok(()),
        }
    }

    fn write_symbol(&mut self, symbol: u32, time: Nanos) -> io::Result<()> {
        self.resume()?;
        if self.items.is_empty() { self.append_symbol(symbol, time) } else { self.encode_symbol(symbol, time) }
    }

    /// Most of a trace is such items.
    #[inline(always)]
    fn append_symbol(&mut self, symbol: u32, time: Nanos) -> io::Result<()> {
        let (code, delay) = (u64::from(FIRST_SYMBOL + symbol), time.since(self.state.clock).0);
        match (short_number::packed(code), short_number::packed(delay)) {
            (Some((code, 1)), Some((delay, 1))) => self.file.append_word(code | delay << 8, 2)?,
            (Some((code, first)), Some((delay, second))) => {
                self.file.append_word(code | delay << (8 * first), first + second)?
            }
            _ => return self.encode_symbol(symbol, time),
        }
        self.state.clock.0 += delay;
        Ok(())
    }

    #[inline(never)]
    fn encode_symbol(&mut self, symbol: u32, time: Nanos) -> io::Result<()> {
        short_number::push(&mut self.items, (FIRST_SYMBOL + symbol).into());
        self.commit_at(time)
    }

    /// Queues a record that is to become the next symbol, and gives its length.
    fn introduce(&mut self, record: impl Encode) -> io::Result<usize> {
        self.resume()?;
        if self.symbols.is_full() {
            for state in self.threads.iter_mut().chain([&mut self.state]) {
                state.failed.clear();
                if let Some(index) = state.call.take().filter(|_| state.withheld_since.is_some()) {
                    state.forgotten = self.symbols.call(index).cloned().map(Box::new);
                }
            }
            self.symbols.clear();
            encode(&mut self.items, RecordKind::ForgetSymbols)?;
        }
        let before = self.items.len();
        encode(&mut self.items, record)?;
        Ok(self.items.len() - before)
    }

    #[inline]
    fn switch_to(&mut self, thread: ThreadId) -> io::Result<()> {
        if self.caller == thread {
            return Ok(());
        }
        if thread.0 >= MAX_THREADS {
            return Err(io::Error::other(format!("more than {MAX_THREADS} threads have called MPI")));
        }
        self.threads.resize_with(self.threads.len().max(thread.0 as usize + 1), WrittenThread::default);
        let state = mem::take(&mut self.threads[thread.0 as usize]);
        self.threads[self.caller.0 as usize] = mem::replace(&mut self.state, state);
        self.caller = thread;
        Ok(())
    }

    /// Makes the caller the file's current thread, and brings its records up to date.
    #[inline]
    fn resume(&mut self) -> io::Result<()> {
        if self.current != self.caller {
            self.current = self.caller;
            encode(&mut self.items, (RecordKind::Thread, self.caller))?;
        }
        if self.state.repeats.count > 0 {
            self.state.clock = self.state.repeats.end;
            encode(&mut self.items, (RecordKind::Repeats, mem::take(&mut self.state.repeats)))?;
        }
        Ok(())
    }

    /// Ends the queued item with its delay.
    fn commit_at(&mut self, time: Nanos) -> io::Result<()> {
        let delay = time.since(self.state.clock);
        self.state.clock.0 += delay.0;
        short_number::push(&mut self.items, delay.0);
        self.write(())
    }

    fn write(&mut self, last: impl Encode) -> io::Result<()> {
        encode(&mut self.items, last)?;
        let result = self.file.append(&self.items);
        self.items.clear();
        result
    }
}

impl WrittenThread {
    fn stop_polling(&mut self) {
        self.polling = false;
        self.failed.clear();
    }

    #[inline]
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

fn next(count: &mut u32) -> u32 {
    mem::replace(count, *count + 1)
}

#[inline]
fn encode(buffer: &mut Vec<u8>, value: impl Encode) -> io::Result<()> {
    bincode::encode_into_std_write(value, buffer, ENCODING).map(drop).map_err(io::Error::other)
}
