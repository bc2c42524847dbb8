//! Turns the items of sound blocks into a [`Trace`].

use super::strands::Strands;
use super::symbols::{Symbol, Symbols};
use crate::DamageCause::{self, Inconsistent, OverLimit, Undecodable};
use crate::format::shifts::SHIFTED_SITES;
use crate::format::{
    ENCODING, FIRST_SYMBOL, FORMAT_1_FIRST_SYMBOL, Format1, Format2, MAX_RANKS, MAX_THREADS, RecordKind, short_number,
};
use crate::model::piece::{Renumbering, entries};
use crate::{
    AccessKind, Atomic, Call, Death, Definition, Ending, Event, Frame, Header, Layout, Mark, Nanos, Note, Operation,
    Place, Region, Repeats, Site, SiteId, Switch, Synchronisation, ThreadId, TimedMark, TimedSwitch, Trace, Update,
};
use bincode::Decode;
use rustc_hash::FxHashSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// Positions are 32 bits wide, and a call may have several operations.
const MOST_EVENTS: usize = 1 << 30;

#[derive(Clone, Default)]
struct DecodedThread {
    clock: Nanos,
    last_event: Option<u32>,
    in_call: bool,
    /// Of the tags of that call.
    shift: u32,
    has_new_strand: bool,
}

#[derive(Default)]
pub(crate) struct Decoder {
    version: u32,
    trace: Trace,
    symbols: Symbols,
    threads: Vec<DecodedThread>,
    current: usize,
    /// `None` once calls have been left out.
    strands: Option<Strands>,
    closed: bool,
    has_header: bool,
    /// Whether the file in hand goes on from another, and has yet to give the checkpoint that only repeats that one.
    is_joining: bool,
    /// Whether a thread's last call may lie before what is in hand.
    lacks_calls: bool,
}

impl Decoder {
    /// With room for the calls of a file of this length, so that they are seldom moved.
    pub fn new(version: u32, bytes: usize) -> Self {
        const USUAL_BYTES_PER_CALL: usize = 5;
        let mut decoder = Self { version, strands: Some(Strands::default()), ..Self::default() };
        // The length of a damaged file may promise more than there is room for.
        _ = decoder.trace.events.try_reserve(bytes / USUAL_BYTES_PER_CALL);
        decoder
    }

    /// Tells whether the items end the file.
    pub fn decode(&mut self, mut items: &[u8]) -> Result<bool, DamageCause> {
        require(self.trace.events.len() < MOST_EVENTS, OverLimit)?;
        if !self.has_header {
            require(self.take_number(&mut items)? == RecordKind::Header as u64, Inconsistent)?;
            self.start(self.take(&mut items)?)?;
        }
        let first_symbol = if self.version == 1 { FORMAT_1_FIRST_SYMBOL } else { FIRST_SYMBOL };
        while let Some(&code) = items.first() {
            if u32::from(code) >= first_symbol {
                let number = self.take_number(&mut items)?.checked_sub(first_symbol.into()).ok_or(Undecodable)?;
                let symbol = self.symbols.get(number as usize, self.threads[self.current].shift, &mut self.trace);
                self.apply(symbol.ok_or(Inconsistent)?, &mut items)?;
            } else {
                self.record(self.take(&mut items)?, &mut items)?;
            }
        }
        Ok(self.closed)
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// The next file defines everything again, under the same ids.
    pub fn go_on_in_next_file(&mut self) {
        let Trace { modules, sites, names, communicators, datatypes, layouts, .. } = &mut self.trace;
        (*modules, *sites, *names, *communicators, *datatypes, *layouts) = Default::default();
        self.symbols = Symbols::default();
        self.threads.iter_mut().for_each(|thread| (thread.clock, thread.shift) = (Nanos(0), 0));
        (self.current, self.closed, self.has_header, self.is_joining, self.lacks_calls) = (0, false, false, true, true);
    }

    pub fn discard(&mut self, before: Place) {
        let (trace, moved) = (&mut self.trace, |event: u32| event.checked_sub(before.events as u32));
        trace.events.drain(..before.events);
        trace.marks.drain(..before.marks);
        trace.marks.iter_mut().for_each(|mark| mark.events_before = moved(mark.events_before).unwrap_or(0));
        (trace.repeats, trace.payloads) = (entries(&trace.repeats, moved), entries(&trace.payloads, moved));
        (trace.overwrites, trace.notes) = (entries(&trace.overwrites, moved), entries(&trace.notes, moved));
        trace.guesses = trace.guesses.iter().copied().filter_map(moved).collect();
        trace.switches.drain(..trace.switches.len().saturating_sub(1));
        self.threads.iter_mut().for_each(|thread| thread.last_event = thread.last_event.and_then(moved));
        let (old_calls, old_outcomes) = (std::mem::take(&mut trace.calls), std::mem::take(&mut trace.outcomes));
        let (mut calls, mut outcomes) = (Renumbering::of(&old_calls), Renumbering::of(&old_outcomes));
        for event in &mut trace.events {
            (event.call, event.outcome) =
                (calls.place(event.call, &mut trace.calls), outcomes.place(event.outcome, &mut trace.outcomes));
        }
        self.symbols.renumber(&mut calls, &mut outcomes, trace);
        (self.strands, self.lacks_calls) = (None, true);
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Takes a counter from the preamble, unless a record has since replaced it.
    pub fn add_uncommitted(&mut self, thread: usize, repeats: Repeats) {
        if let Some(&DecodedThread { clock, last_event: Some(event), in_call: false, .. }) = self.threads.get(thread)
            && repeats.end > clock
        {
            self.trace.repeats.push((event, repeats));
        }
    }

    /// `None` if not even the header was read.
    pub fn end(&mut self, ending: Ending, death: Option<Death>) -> Option<()> {
        (self.trace.ending, self.trace.death) = (ending, death);
        (self.has_header && !self.is_joining).then_some(())
    }

    pub fn into_trace(mut self) -> Trace {
        self.trace.repeats.sort_by_key(|&(event, _)| event);
        self.trace.payloads.sort_by_key(|&(event, _)| event);
        self.trace.notes.sort_by_key(|&(event, _)| event);
        self.trace.guesses.sort_unstable();
        if let Some(mut strands) = self.strands {
            strands.handovers.sort_unstable();
            (self.trace.handovers, self.trace.lineages) = (strands.handovers, strands.lineages);
        }
        self.trace.events.shrink_to_fit();
        self.trace.calls.shrink_to_fit();
        self.trace.outcomes.shrink_to_fit();
        self.trace
    }

    fn start(&mut self, header: Header) -> Result<(), DamageCause> {
        require(header.world_size <= MAX_RANKS, OverLimit)?;
        require(header.rank.0 < header.world_size, Inconsistent)?;
        self.trace.header = header;
        self.threads.resize(self.threads.len().max(1), DecodedThread::default());
        self.has_header = true;
        Ok(())
    }

    fn record(&mut self, kind: RecordKind, items: &mut &[u8]) -> Result<(), DamageCause> {
        match kind {
            RecordKind::Header => return Err(Inconsistent),
            RecordKind::Define => self.define(self.take(items)?)?,
            RecordKind::Thread => {
                let thread: ThreadId = self.take(items)?;
                require(thread.0 < MAX_THREADS, OverLimit)?;
                self.current = thread.0 as usize;
                self.threads.resize(self.threads.len().max(self.current + 1), DecodedThread::default());
            }
            RecordKind::Enter => {
                let call = self.take(items)?;
                require(self.is_defined(&call), Inconsistent)?;
                let symbol = self.symbols.add_call(call, &mut self.trace);
                self.apply(symbol, items)?;
            }
            RecordKind::Exit => {
                let (outcome, shift) = (self.take(items)?, self.threads[self.current].shift);
                let symbol = self.symbols.add_outcome(outcome, shift, &mut self.trace);
                self.apply(symbol, items)?;
            }
            RecordKind::ForgetSymbols => self.symbols.forget(),
            RecordKind::Shift => {
                let (site, by): (SiteId, u32) = self.take(items)?;
                require(site.index() < self.trace.sites.len().min(SHIFTED_SITES), Inconsistent)?;
                self.symbols.shift(site, by);
            }
            RecordKind::Repeats => {
                let repeats = self.take::<Repeats>(items)?;
                self.trace.repeats.extend(self.last_event()?.map(|event| (event, repeats)));
                self.threads[self.current].clock = self.threads[self.current].clock.max(repeats.end);
            }
            RecordKind::Mark => {
                let mark = self.take(items)?;
                require(!matches!(mark, Mark::Begin(name) if name.0 as usize >= self.trace.names.len()), Inconsistent)?;
                let (time, events_before) = (self.advance(items)?, self.trace.events.len() as u32);
                self.trace.marks.push(TimedMark { mark, thread: ThreadId(self.current as u32), time, events_before });
            }
            RecordKind::Payload => self.trace.payloads.extend(self.last_event()?.zip(Some(self.take(items)?))),
            RecordKind::End => self.closed = true,
            RecordKind::Note => {
                let (event, note) = (self.last_event()?, self.take(items)?);
                require(
                    match &note {
                        Note::Buffer { region, .. } => self.has_layout(region),
                        Note::Neighbours { sources, destinations } => {
                            sources.len().max(destinations.len()) <= MAX_RANKS as usize
                        }
                        _ => true,
                    },
                    Inconsistent,
                )?;
                self.trace.notes.extend(event.zip(Some(note)));
            }
            RecordKind::Strand => {
                let (lineage, follows): (_, Vec<_>) = self.take(items)?;
                let last_call = |thread: ThreadId| self.threads.get(thread.index())?.last_event;
                if let Some(strands) = &mut self.strands {
                    strands.begin(ThreadId(self.current as u32), lineage, &follows, last_call).ok_or(Inconsistent)?;
                }
                self.threads[self.current].has_new_strand = true;
            }
            RecordKind::Overwrite => self.trace.overwrites.extend(self.last_event()?.zip(Some(self.take(items)?))),
            RecordKind::Guess => self.trace.guesses.extend(self.last_event()?),
            RecordKind::Switch => self.switch(take_as(Format2, items)?)?,
            RecordKind::LiveThreads => self.trace.live_threads = Some(self.take(items)?),
        }
        Ok(())
    }

    fn last_event(&self) -> Result<Option<u32>, DamageCause> {
        let event = self.threads[self.current].last_event;
        require(event.is_some() || self.lacks_calls, Inconsistent).map(|()| event)
    }

    fn switch(&mut self, (switch, time): (Switch, Nanos)) -> Result<(), DamageCause> {
        if let Switch::On { checkpoint, .. } = &switch {
            let is_named = |mark: &Mark| !matches!(mark, Mark::Begin(name) if name.index() >= self.trace.names.len());
            require(
                checkpoint.live.iter().all(|call| self.is_defined(call)) && checkpoint.marks.iter().all(is_named),
                Inconsistent,
            )?;
        }
        if !std::mem::take(&mut self.is_joining) {
            self.trace.switches.push(TimedSwitch { switch, time, place: self.trace.end() });
            (self.strands, self.lacks_calls) = (None, true);
        }
        Ok(())
    }

    fn define(&mut self, definition: Definition) -> Result<(), DamageCause> {
        let trace = &mut self.trace;
        match definition {
            Definition::Module(module) => trace.modules.push(module),
            Definition::Site(site) => {
                let dangles = |frame: &Frame| matches!(frame, Frame::Native { module, .. } if module.0 as usize >= trace.modules.len());
                require(!site.frames.iter().any(dangles), Inconsistent)?;
                trace.sites.push(Site { frames: shared(site.frames), ..site });
            }
            Definition::Name(name) => trace.names.push(name),
            Definition::Communicator(communicator) => {
                let members = communicator.local.len() + communicator.remote.len();
                require(members <= trace.header.world_size as usize, Inconsistent)?;
                trace.communicators.push(communicator);
            }
            Definition::Datatype(datatype) => {
                require(!datatype.runs.is_empty() && datatype.runs.iter().all(|run| run.1 > 0), Inconsistent)?;
                trace.datatypes.push(datatype);
            }
            Definition::Layout(layout) => {
                let blocks = layout.rows.iter().map(|row| row.count).fold(0, u64::saturating_add);
                require(blocks <= Layout::MOST_BLOCKS, OverLimit)?;
                trace.layouts.push(layout);
            }
        }
        Ok(())
    }

    fn is_defined(&self, call: &Call) -> bool {
        let (trace, data) = (&self.trace, &call.data);
        (call.site.0 as usize) < trace.sites.len()
            && data.sent_type.into_iter().chain(data.received_type).all(|id| id.index() < trace.datatypes.len())
            && data.collective.as_ref().and_then(|it| it.operator).is_none_or(|id| id.index() < trace.names.len())
            && match &call.operation {
                Operation::Io { io, .. } => (io.path.0 as usize) < trace.names.len(),
                Operation::Collective { collective, .. } => {
                    collective.hears_only.as_ref().is_none_or(|ranks| ranks.len() <= MAX_RANKS as usize)
                }
                Operation::Access { access, .. } => {
                    let names = match access.kind {
                        AccessKind::Atomic(Atomic { update: Update::Exact(name), element, .. }) => {
                            Some(name.max(element))
                        }
                        AccessKind::Atomic(atomic) => Some(atomic.element),
                        AccessKind::Put | AccessKind::Get => None,
                    };
                    names.is_none_or(|name| name.index() < trace.names.len())
                        && [&access.remote, &access.origin, &access.result].into_iter().all(|it| self.has_layout(it))
                }
                Operation::Synchronise {
                    how: Synchronisation::Post(ranks) | Synchronisation::Start(ranks), ..
                } => ranks.len() <= trace.header.world_size as usize,
                _ => true,
            }
    }

    fn has_layout(&self, region: &Region) -> bool {
        region.layout.is_none_or(|id| id.index() < self.trace.layouts.len())
    }

    #[inline(always)]
    fn apply(&mut self, symbol: Symbol, items: &mut &[u8]) -> Result<(), DamageCause> {
        let time = self.advance(items)?;
        let (state, events) = (&mut self.threads[self.current], &mut self.trace.events);
        match (symbol.is_exit, state.in_call, state.last_event) {
            (false, false, _) => {
                (state.last_event, state.shift) = (Some(events.len() as u32), symbol.shift);
                if std::mem::take(&mut state.has_new_strand)
                    && let Some(strands) = &mut self.strands
                {
                    strands.enter(self.current, events.len() as u32);
                }
                let thread = ThreadId(self.current as u32);
                events.push(Event { call: symbol.index, outcome: Event::IN_PROGRESS, thread, entry: time, exit: time });
            }
            (true, true, Some(event)) => {
                let event = &mut events[event as usize];
                (event.outcome, event.exit) = (symbol.index, time);
            }
            (true, ..) if self.lacks_calls => state.in_call = true,
            _ => return Err(Inconsistent),
        }
        state.in_call = !state.in_call;
        Ok(())
    }

    fn take<T: Decode<Format1> + Decode<Format2>>(&self, items: &mut &[u8]) -> Result<T, DamageCause> {
        if self.version == 1 { take_as(Format1, items) } else { take_as(Format2, items) }
    }

    /// Reads a delay and gives the current thread's time after it.
    #[inline(always)]
    fn advance(&mut self, items: &mut &[u8]) -> Result<Nanos, DamageCause> {
        let delay = self.take_number(items)?;
        let clock = &mut self.threads[self.current].clock;
        clock.0 = clock.0.checked_add(delay).ok_or(Inconsistent)?;
        Ok(*clock)
    }

    /// A code or a delay.
    #[inline(always)]
    fn take_number(&self, items: &mut &[u8]) -> Result<u64, DamageCause> {
        if self.version == 1 { take_as((), items) } else { short_number::take(items).ok_or(Undecodable) }
    }
}

/// Ranks and runs mostly have the same call stacks, so the process keeps one copy of each.
fn shared(frames: Arc<[Frame]>) -> Arc<[Frame]> {
    static KNOWN: LazyLock<Mutex<FxHashSet<Arc<[Frame]>>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(&frames).cloned().unwrap_or_else(|| {
        known.insert(frames.clone());
        frames
    })
}

fn require(holds: bool, otherwise: DamageCause) -> Result<(), DamageCause> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn take_as<F, T: Decode<F>>(format: F, items: &mut &[u8]) -> Result<T, DamageCause> {
    let (value, length) = bincode::decode_from_slice_with_context(items, ENCODING, format).map_err(|_| Undecodable)?;
    *items = &items[length..];
    Ok(value)
}
