//! Running counts along each thread, to tell at once what lies between two of its calls.

use crate::EventId;
use crate::matching::{Op, Phase, Process};
use racetrace_trace::Mark;

#[derive(Clone, Copy, Default)]
struct Counts {
    sends: u32,
    /// The sends that do not go back to where the last message came from.
    initiatives: u32,
    steps: u32,
    /// Those that have ended.
    collectives: u32,
}

pub(super) struct Activities {
    pub send: bool,
    /// A send that is no reply.
    pub initiative: bool,
    pub step: bool,
    pub collective: bool,
}

pub(super) struct Progress<'a> {
    process: &'a Process,
    /// By event, the counts on its thread before it.
    before: Vec<Counts>,
    /// By thread.
    totals: Vec<Counts>,
}

impl<'a> Progress<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut totals = vec![Counts::default(); process.threads as usize];
        let mut steps = process.trace.marks.iter().filter(|mark| matches!(mark.mark, Mark::Step(_))).peekable();
        let mut last_senders = vec![None; process.threads as usize];
        let mut count = |event: EventId| {
            while let Some(step) = steps.next_if(|step| step.events_before as usize <= event.index()) {
                totals.get_mut(step.thread.index()).into_iter().for_each(|counts| counts.steps += 1);
            }
            let thread = process.thread(event).index();
            let (counts, last_sender) = (&mut totals[thread], &mut last_senders[thread]);
            let before = *counts;
            for act in process.acts(event) {
                match (act.op(), act.phase) {
                    (Op::Send(send), Phase::Post) => {
                        counts.sends += 1;
                        counts.initiatives +=
                            u32::from(*last_sender != Some(process.outlets[process[send].channel].peer));
                    }
                    (Op::Receive(receive), Phase::End) => {
                        *last_sender = process[receive].channel.map(|it| process.inlets[it].peer).or(*last_sender);
                    }
                    (Op::Part(_), Phase::End) => counts.collectives += 1,
                    (Op::Send(_) | Op::Receive(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_), _) => {}
                }
            }
            before
        };
        Self { process, before: process.events().map(&mut count).collect(), totals }
    }

    /// What the thread of `first` did from that call on, and before `last`.
    #[inline]
    pub fn between(&self, first: EventId, last: EventId) -> Activities {
        let (start, end) = (self.before[first.index()], self.at(first, last));
        Activities {
            send: end.sends > start.sends,
            initiative: end.initiatives > start.initiatives,
            step: end.steps > start.steps,
            collective: end.collectives > start.collectives,
        }
    }

    /// The counts on the thread of `first` before `last`, or at its end if `last` is on another.
    #[inline]
    fn at(&self, first: EventId, last: EventId) -> Counts {
        let thread = self.process.thread(first);
        if self.process.thread(last) == thread { self.before[last.index()] } else { self.totals[thread.index()] }
    }
}
