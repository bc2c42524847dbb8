//! Follows one rank's windows through its calls, to tell each access's epoch and the calls that complete it.

use super::operations::{Access, Act, Epoch, EpochKind, Op, Phase, Span};
use super::process::Process;
use crate::{AccessId, EpochId, EventId, PartId};
use racetrace_trace::{CommId, Note, Operation, Outcome, Rank, Synchronisation, ThreadId, Trace};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub(super) struct WindowTracker<'a> {
    trace: &'a Trace,
    windows: FxHashMap<CommId, OpenWindow>,
    /// By the number that the recorder gave it.
    numbered: Vec<Option<AccessId>>,
    /// By thread, its last access.
    latest: FxHashMap<ThreadId, AccessId>,
}

#[derive(Default)]
struct OpenWindow {
    fence: Option<PartId>,
    start: Option<EpochId>,
    exposure: Option<EpochId>,
    locks: FxHashMap<Option<Rank>, EpochId>,
    pending: BTreeMap<(Rank, ThreadId), Pending>,
}

/// One thread's accesses to one target that it has not completed there.
#[derive(Default)]
struct Pending {
    accesses: Vec<AccessId>,
    /// So many of them it has completed at their origin.
    locally_done: usize,
    /// So many another thread has flushed: at their origin, and at their target.
    flushed: [usize; 2],
}

/// How far a call completes accesses.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Origin,
    Target,
    /// At their target, whichever thread made them.
    Epoch,
}

impl<'a> WindowTracker<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, windows: FxHashMap::default(), numbered: Vec::new(), latest: FxHashMap::default() }
    }

    /// `access` is `None` if MPI refused it.
    pub fn post(&mut self, process: &mut Process, span: Span, access: Option<&racetrace_trace::Access>) -> Option<Op> {
        self.numbered.push(None);
        let (access, target) = access.and_then(|access| Some((access, access.target?)))?;
        let thread = self.trace.events[span.post.index()].thread;
        let is_repeat = self.latest.get(&thread).is_some_and(|&last| self.repeats(process[last].span.post, span.post));
        let window = self.windows.entry(access.window).or_default();
        let epoch = window.locks.get(&Some(target)).or(window.locks.get(&None)).copied().or(window.start);
        epoch.into_iter().for_each(|epoch| process.epochs[epoch.index()].has_accesses = true);
        let id = add_access(
            process,
            Access { epoch, fence: window.fence.filter(|_| epoch.is_none()), is_repeat, ..new_access(span) },
        );
        window.pending.entry((target, thread)).or_default().accesses.push(id);
        self.latest.insert(thread, id);
        *self.numbered.last_mut()? = Some(id);
        Some(Op::Access(id))
    }

    /// The pointer moves during the call, even if the data do not.
    pub fn use_file_pointer(&self, process: &mut Process, span: Span) -> AccessId {
        let offset = |note: &Note| if let &Note::FileOffset(offset) = note { Some(offset) } else { None };
        let (value, end) = (self.trace.notes_on(span.post.index()).find_map(offset), Some(span.post));
        add_access(process, Access { value, local_end: end, remote_end: end, ..new_access(Span { end, ..span }) })
    }

    /// The call, a fence or Win_free, has returned.
    pub fn fence(&mut self, process: &mut Process, call: EventId, window: CommId, part: PartId) {
        self.complete(process, call, window, None, Reach::Epoch);
        self.windows.entry(window).or_default().fence = Some(part);
    }

    pub fn synchronise(&mut self, process: &mut Process, span: Span, id: CommId, how: &Synchronisation) {
        let (call, window) = (span.post, self.windows.entry(id).or_default());
        let has_returned = self.trace.outcome(&self.trace.events[call.index()]) == Some(&Outcome::Done);
        let open = match *how {
            Synchronisation::Post(_) => {
                return window.exposure = Some(add_epoch(process, span, id, EpochKind::Exposure));
            }
            Synchronisation::Start(_) => {
                let epoch = *window.start.insert(add_epoch(process, span, id, EpochKind::Start));
                return process.acts.extend(has_returned.then(|| Act::new(Phase::Notice, Op::Epoch(epoch))));
            }
            Synchronisation::Lock { target, is_exclusive } => {
                let request = add_epoch(process, span, id, EpochKind::LockRequest);
                let lock = add_epoch(process, span, id, EpochKind::Lock { target, is_exclusive });
                window.locks.insert(target, lock);
                if has_returned {
                    end_epoch(process, request, call);
                    // A rank may use its own memory as soon as it has locked it.
                    (target == Some(self.trace.header.rank)).then(|| hold(process, lock, call));
                }
                return;
            }
            Synchronisation::Wait { .. } => window.exposure,
            Synchronisation::Complete => window.start,
            Synchronisation::Unlock(target) => window.locks.get(&target).copied(),
            Synchronisation::Flush { target, .. } => window.locks.get(&target).or(window.locks.get(&None)).copied(),
            Synchronisation::Memory => return,
        };
        let closes = !matches!(how, Synchronisation::Flush { .. });
        open.filter(|_| closes).into_iter().for_each(|epoch| process.epochs[epoch.index()].closed_by = Some(call));
        if !has_returned {
            return process.unanswered.extend(open.map(|epoch| (call, epoch)));
        }
        match *how {
            Synchronisation::Complete => {
                window.start = None;
                self.complete(process, call, id, None, Reach::Epoch);
            }
            Synchronisation::Unlock(target) => {
                window.locks.remove(&target);
                self.complete(process, call, id, target, Reach::Epoch);
            }
            Synchronisation::Flush { target, is_local } => {
                self.complete(process, call, id, target, if is_local { Reach::Origin } else { Reach::Target });
            }
            _ => window.exposure = None,
        }
        open.filter(|_| closes).into_iter().for_each(|epoch| end_epoch(process, epoch, call));
    }

    /// The call has completed the access's request.
    pub fn end_request(&self, process: &mut Process, access: AccessId, call: EventId) {
        if process[access].local_end.is_none() {
            process.accesses[access.index()].local_end = Some(call);
            self.prove_lock(process, access, call, Reach::Origin);
        }
    }

    pub fn finish(self, process: &mut Process) {
        let id = |number: u32| self.numbered.get(number as usize).copied().flatten();
        for (call, note) in &self.trace.notes {
            if let Note::Fetched { access, bits } = *note {
                id(access).into_iter().for_each(|id| process.accesses[id.index()].value = Some(bits));
            } else if let Note::Overtaking(window) = *note {
                process.unordered_windows.extend(self.windows.contains_key(&window).then_some(window));
            } else if let Note::ChangedOrigin { access } = *note {
                process.changed_origins.extend(id(access).map(|id| (id, EventId::new(*call as usize))));
            }
        }
    }

    /// Whether a thread makes the same access at `later` as at `earlier`, and only synchronises between them.
    fn repeats(&self, earlier: EventId, later: EventId) -> bool {
        const LONGEST_LOOP: usize = 64;
        let (trace, thread) = (self.trace, self.trace.events[later.index()].thread);
        let target = |call: EventId| {
            let call = trace.call(&trace.events[call.index()]);
            super::Operands::of(&call.operation)
                .access
                .map(|it| (call.site, it.window, it.target, it.displacement, it.remote))
        };
        let between = &trace.events[earlier.index() + 1..later.index()];
        let only_waits = |event: &racetrace_trace::Event| {
            let operation = &trace.call(event).operation;
            event.thread != thread
                || trace.outcome(event) == Some(&Outcome::NotYet)
                || matches!(operation, Operation::Synchronise { .. } | Operation::Complete { .. } | Operation::Local)
        };
        target(earlier) == target(later) && between.iter().rev().take(LONGEST_LOOP).all(only_waits)
    }

    /// Another thread's flush counts until the access's own thread makes one, since that may not know of the other.
    fn complete(&mut self, process: &mut Process, call: EventId, window: CommId, target: Option<Rank>, reach: Reach) {
        let (thread, mut all) =
            (self.trace.events[call.index()].thread, self.windows.remove(&window).unwrap_or_default());
        let keys = (target.unwrap_or(Rank(0)), ThreadId(0))..=(target.unwrap_or(Rank(u32::MAX)), ThreadId(u32::MAX));
        let mut done = Vec::new();
        for (&key, pending) in all.pending.range_mut(keys) {
            let (is_own, is_remote) = (key.1 == thread, reach != Reach::Origin);
            let is_final = is_own || reach == Reach::Epoch;
            let first = match is_final {
                true if is_remote => 0,
                true => pending.locally_done,
                false => pending.flushed[usize::from(is_remote)],
            };
            for (place, &id) in pending.accesses.iter().enumerate().skip(first) {
                let (access, has_request) = (process[id], self.has_request(&process[id]));
                let is_open = place >= pending.locally_done && !(has_request && access.span.end.is_some());
                let end =
                    |known: Option<EventId>, overrides: bool| if overrides { Some(call) } else { known.or(Some(call)) };
                let local_end = end(access.local_end, is_own && is_open);
                let remote_end = if is_remote { end(access.remote_end, is_own) } else { access.remote_end };
                let span = Span { end: if has_request { access.span.end } else { local_end }, ..access.span };
                process.accesses[id.index()] = Access { span, local_end, remote_end, ..access };
                if local_end == Some(call) {
                    process.acts.push(Act::new(if has_request { Phase::Notice } else { Phase::End }, Op::Access(id)));
                }
                self.prove_lock(process, id, call, reach);
            }
            match is_final {
                true if is_remote => done.push(key),
                true => pending.locally_done = pending.accesses.len(),
                false => pending.flushed[usize::from(is_remote)] = pending.accesses.len(),
            }
        }
        done.iter().for_each(|key| drop(all.pending.remove(key)));
        self.windows.insert(window, all);
    }

    /// An access that has reached its target shows that its lock is held.
    fn prove_lock(&self, process: &mut Process, access: AccessId, call: EventId, reach: Reach) {
        let fetches = self.operands(&process[access]).access.is_some_and(|it| it.result.bytes > 0);
        let is_lock = |&epoch: &EpochId| matches!(process[epoch].kind, EpochKind::Lock { .. });
        if let Some(lock) = process[access].epoch.filter(is_lock).filter(|_| fetches || reach != Reach::Origin) {
            hold(process, lock, call);
        }
    }

    fn has_request(&self, access: &Access) -> bool {
        self.operands(access).request.is_some()
    }

    fn operands(&self, access: &Access) -> super::Operands<'a> {
        super::Operands::of(&self.trace.calls[access.span.call as usize].operation)
    }
}

fn new_access(span: Span) -> Access {
    let (local_end, remote_end, epoch, fence, value) = Default::default();
    Access { span, local_end, remote_end, epoch, fence, value, is_repeat: false, is_retried: false, seen: 0 }
}

fn add_access(process: &mut Process, access: Access) -> AccessId {
    let id = AccessId::new(process.accesses.len());
    process.accesses.push(access);
    process.acts.push(Act::new(Phase::Post, Op::Access(id)));
    id
}

fn add_epoch(process: &mut Process, span: Span, window: CommId, kind: EpochKind) -> EpochId {
    let (id, (closed_by, held_from)) = (EpochId::new(process.epochs.len()), Default::default());
    process.epochs.push(Epoch {
        span,
        window,
        kind,
        closed_by,
        held_from,
        has_accesses: false,
        is_retried: false,
        seen: 0,
    });
    process.acts.push(Act::new(Phase::Post, Op::Epoch(id)));
    id
}

fn hold(process: &mut Process, lock: EpochId, call: EventId) {
    if process[lock].held_from.is_none() {
        process.epochs[lock.index()].held_from = Some(call);
        process.acts.push(Act::new(Phase::Notice, Op::Epoch(lock)));
    }
}

fn end_epoch(process: &mut Process, epoch: EpochId, call: EventId) {
    process.epochs[epoch.index()].span.end = Some(call);
    process.acts.push(Act::new(Phase::End, Op::Epoch(epoch)));
}
