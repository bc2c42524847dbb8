//! Which wildcards a search may give another message, with the program going on as recorded.

use crate::detect::AnalyzedRun;
use crate::matching::{Channel, Job, Op, Process, ReceiveKind};
use crate::{EventId, ReceiveId, StackId};
use racetrace_trace::{JobId, Operation, Pattern, Sender};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many calls after a wildcard are searched for one that names a rank.
const SEARCHED_CALLS: usize = 8;

pub(super) struct Wildcards {
    /// By stack, whether the program is seen to steer by the sender there, as when it replies to it.
    steering: Vec<bool>,
    /// By stack, whether a message that fits there was taken at another.
    robbing: Vec<bool>,
}

/// What followed the wildcards of one stack.
#[derive(Default)]
struct Sequels {
    replies: u32,
    further_receives: u32,
    others: u32,
}

impl Wildcards {
    /// Every wildcard but a poll counts as one whose answer the program ignores.
    pub fn of(analyzed: &AnalyzedRun, job: JobId) -> Self {
        let stacks = analyzed.run.stacks.len();
        let mut wildcards = Self { steering: vec![false; stacks], robbing: vec![false; stacks] };
        for process in analyzed.run[job].processes.iter().filter(|it| it.repertoire.any_source) {
            // By pattern, the stacks that use it.
            let (mut users, mut kinds) = (FxHashMap::<Pattern, Vec<StackId>>::default(), [false; 4]);
            // By channel, the one stack that takes its messages, or `None` if several do.
            let mut takers: Vec<Option<Option<StackId>>> = vec![None; process.inlets.all().len()];
            let mut known = FxHashSet::default();
            for receive in process.receive_ids().filter(|&it| process[it].takes()) {
                let Some(channel) = process[receive].channel else { continue };
                let chooser = chooser(process, receive);
                let stack = process.origin_stack(&process[chooser].span);
                takers[channel.index()].get_or_insert(Some(stack)).take_if(|known| *known != stack);
                let pattern = process.pattern(chooser);
                if pattern.from == Sender::Any {
                    if known.insert((pattern, stack)) {
                        users.entry(*pattern).or_default().push(stack);
                        kinds[Channel::kind_of(pattern)] = true;
                    }
                    wildcards.steering[stack.index()] |= process.origin(&process[receive].span).operation.is_poll();
                }
            }
            for (channel, taker) in process.inlets.all().iter().zip(takers) {
                for &stack in channel.patterns_among(kinds).filter_map(|pattern| users.get(&pattern)).flatten() {
                    wildcards.robbing[stack.index()] |= taker.is_some_and(|taker| taker != Some(stack));
                }
            }
        }
        wildcards
    }

    /// Leaves out those by whose senders the program is seen to steer.
    pub fn without_steering(mut self, job: &Job) -> Self {
        let mut sequels: FxHashMap<StackId, Sequels> = FxHashMap::default();
        for process in job.processes.iter().filter(|it| it.repertoire.any_source) {
            let is_wildcard = |&it: &ReceiveId| process[it].takes() && pattern_of(process, it).from == Sender::Any;
            for receive in process.receive_ids().filter(is_wildcard) {
                sequels.entry(stack_of(process, receive)).or_default().note(process, receive);
            }
        }
        for (stack, Sequels { replies, further_receives, others }) in sequels {
            // One receive that names the same sender may be chance, and the very one that starves.
            let follows = replies + further_receives;
            self.steering[stack.index()] |= (replies > 0 || follows > 1) && follows >= 3 * others;
        }
        self
    }

    pub fn any_may_rob(&self) -> bool {
        self.robbing.contains(&true)
    }

    pub fn is_free(&self, process: &Process, receive: ReceiveId) -> bool {
        pattern_of(process, receive).from == Sender::Any
            && process[receive].takes()
            && !self.steering[stack_of(process, receive).index()]
    }

    pub fn may_rob(&self, process: &Process, receive: ReceiveId) -> bool {
        self.robbing[stack_of(process, receive).index()]
    }
}

impl Sequels {
    fn note(&mut self, process: &Process, receive: ReceiveId) {
        let Some((answered, channel)) = process[receive].answered().zip(process[receive].channel) else { return };
        let later = (answered.index() + 1..process.trace.events.len()).take(SEARCHED_CALLS).map(EventId::new);
        for op in later.flat_map(|call| process.posted(call)) {
            let (peer, count) = match op {
                Op::Send(send) => (process.outlets[process[send].channel].peer, &mut self.replies),
                Op::Receive(next) => match process.pattern(next).from {
                    Sender::Rank(peer) => (peer, &mut self.further_receives),
                    // The program may post its next wildcard before it deals with this message.
                    _ if process[next].kind == ReceiveKind::Miss
                        || process[next].answered() != Some(process[next].span.post) =>
                    {
                        continue;
                    }
                    _ => return,
                },
                Op::Part(_) => return,
                Op::Io(_) | Op::Access(_) | Op::Epoch(_) => continue,
            };
            return if peer == process.inlets[channel].peer { *count += 1 } else { self.others += 1 };
        }
    }
}

pub(super) fn stack_of(process: &Process, receive: ReceiveId) -> StackId {
    process.origin_stack(&process[chooser(process, receive)].span)
}

/// The blocking wildcard probe whose message a receive goes on to take, or else the receive itself. The two choose as one.
#[inline]
pub(super) fn chooser(process: &Process, receive: ReceiveId) -> ReceiveId {
    let is_its_probe = |&probe: &ReceiveId| {
        let (found, own) = (&process[probe], &process[receive]);
        found.kind == ReceiveKind::Probe
            && (found.channel, found.ordinal, found.span.post.index() + 1)
                == (own.channel, own.ordinal, own.span.post.index())
            && matches!(process.origin(&found.span).operation, Operation::Probe { blocking: true, pattern, .. } if pattern.from == Sender::Any)
            && own.takes()
            && process.pattern(receive).from != Sender::Any
    };
    receive.index().checked_sub(1).map(ReceiveId::new).filter(is_its_probe).unwrap_or(receive)
}

/// The receive that a probe is the [`chooser`] of.
pub(super) fn chosen_by(process: &Process, probe: ReceiveId) -> Option<ReceiveId> {
    Some(ReceiveId::new(probe.index() + 1))
        .filter(|&next| next.index() < process.receives.len() && chooser(process, next) == probe)
}

#[inline]
pub(super) fn pattern_of(process: &Process, receive: ReceiveId) -> &Pattern {
    process.pattern(chooser(process, receive))
}
