//! Where it matters which thread of a rank made a call.

use super::channels::Channel;
use super::operations::Op;
use super::process::Process;
use crate::{ChannelId, ReceiveId};
use racetrace_trace::{CommId, Note, Operation, Pattern, Rank, Requests, Sender, ThreadId, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

/// Gives all calls to the first thread if the threads' own synchronisation puts them in one order.
pub(super) fn merge_if_ordered(trace: &mut Trace) {
    let is_ordered = |(later, pair): (u32, &[racetrace_trace::Event])| {
        let operation = &trace.call(&pair[1]).operation;
        // Such an array is told by its difference from the last of the same thread.
        let is_edited = matches!(super::Operands::of(operation).array, Some((_, Requests::Edited(_))));
        let follows = || {
            later == 1
                || *operation == Operation::Finalize
                || trace.handovers.binary_search(&(later, later - 1)).is_ok()
        };
        !(is_edited && pair[1].thread != ThreadId(0)) && (pair[0].thread == pair[1].thread || follows())
    };
    if trace.lineages.len() > 1 && (1..).zip(trace.events.windows(2)).all(is_ordered) {
        trace.events.iter_mut().for_each(|event| event.thread = ThreadId(0));
        trace.handovers.clear();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    Outlet(ChannelId),
    Series(u32),
    Inlet(ChannelId),
    /// The wildcards with this pattern, and the receives whose messages fit it.
    Wildcards(Pattern),
    Fitting(Pattern),
}

impl Process {
    /// Whether its trace tells how its threads order each other.
    pub fn knows_thread_order(&self) -> bool {
        !self.trace.lineages.is_empty()
    }

    pub fn threads_share_a_channel(&self) -> bool {
        !self.shared_uses.is_empty()
    }

    /// Whether no two of its calls were ever in progress at once.
    pub fn is_serial(&self) -> bool {
        self.trace.events.windows(2).all(|pair| pair[0].thread == pair[1].thread || pair[0].exit <= pair[1].entry)
    }

    /// Whether the receive could have had a message with another tag from the same sender, as far as their order goes.
    pub fn chooses_tag(&self, receive: ReceiveId) -> bool {
        let (pattern, channel) = (self.pattern(receive), self[receive].channel.map(|it| self.inlets[it]));
        let is_unordered =
            |it: Channel| [None, Some(it.peer)].iter().any(|&from| self.unordered_senders.contains(&(it.comm, from)));
        !self.unordered_senders.is_empty() && pattern.tag.is_none() && channel.is_some_and(is_unordered)
    }

    pub(super) fn find_shared_uses(&mut self) {
        if self.threads < 2 {
            return;
        }
        let is_wildcard = |pattern: &&Pattern| pattern.from == Sender::Any || pattern.tag.is_none();
        let wildcards: FxHashSet<&Pattern> =
            self.receive_ids().map(|it| self.pattern(it)).filter(is_wildcard).collect();
        // For each queue, its last operation, and the last of another thread than that one's.
        let (mut latest, mut pairs) = (FxHashMap::<Queue, [Option<Op>; 2]>::default(), Vec::new());
        let thread = |op: Op| self[self.span(op).post].thread;
        for op in self.events().flat_map(|event| self.posted(event)) {
            // Each queue that it joins, with the one whose operations it competes with.
            let mut queues = Vec::new();
            match op {
                Op::Send(send) => queues.push([Queue::Outlet(self[send].channel); 2]),
                Op::Part(part) => queues.push([Queue::Series(self[part].series); 2]),
                Op::Receive(receive) => {
                    let Some(channel) = self[receive].channel else { continue };
                    let fitted = self.inlets[channel].patterns().into_iter().filter(|it| wildcards.contains(it));
                    queues.push([Queue::Inlet(channel); 2]);
                    queues.extend(fitted.map(|it| [Queue::Fitting(it), Queue::Wildcards(it)]));
                    let own = Some(self.pattern(receive)).filter(is_wildcard);
                    queues.extend(own.map(|&it| [Queue::Wildcards(it), Queue::Fitting(it)]));
                }
                Op::Io(_) | Op::Access(_) | Op::Epoch(_) => {}
            }
            let rival = |[_, queue]: &[Queue; 2]| {
                latest.get(queue)?.iter().flatten().copied().find(|&it| thread(it) != thread(op))
            };
            let start = pairs.len();
            for earlier in queues.iter().filter_map(rival) {
                pairs.extend((!pairs[start..].contains(&[earlier, op])).then_some([earlier, op]));
            }
            for [queue, _] in queues {
                let [last, other] = latest.entry(queue).or_default();
                *other = last.replace(op).filter(|&it| thread(it) != thread(op)).or(*other);
            }
        }
        self.shared_uses = pairs;
    }
}

pub(super) fn find_unordered_senders(processes: &mut [Process]) {
    let mut found: Vec<(Rank, CommId, Option<Rank>)> = Vec::new();
    for process in processes.iter() {
        let overtaking = process
            .trace
            .notes
            .iter()
            .filter_map(|it| if let Note::Overtaking(comm) = it.1 { Some(comm) } else { None });
        found.extend(overtaking.map(|comm| (process.rank(), comm, None)));
        let mut threads = FxHashMap::default();
        for send in process.sends.iter().take_while(|_| process.threads > 1 && process.knows_thread_order()) {
            let (Channel { comm, peer, .. }, thread) = (process.outlets[send.channel], process[send.span.post].thread);
            let first = threads.entry((comm, peer)).or_insert(Some(thread));
            found.extend(first.take_if(|first| *first != thread).map(|_| (peer, comm, Some(process.rank()))));
        }
    }
    for (receiver, comm, sender) in found {
        let Some(process) = processes.get_mut(receiver.index()) else { continue };
        let mut patterns = process.trace.calls.iter().filter_map(|call| super::pattern_of(&call.operation));
        if sender.is_none() || patterns.any(|pattern| pattern.comm == comm && pattern.tag.is_none()) {
            process.unordered_senders.insert((comm, sender));
        }
    }
}
