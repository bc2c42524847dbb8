//! A run as a timeline in the Trace Event format, which Perfetto opens: a process for each rank,
//! its calls inside its regions, and an arrow for each message.

use anyhow::Result;
use racetrace_analyzer::EventId;
use racetrace_analyzer::matching::{Message, Process, Run};
use racetrace_analyzer::store::Sections;
use racetrace_analyzer::symbols::Place;
use racetrace_analyzer::timing::{Timeline, timelines};
use racetrace_trace::{JobId, Mark, Nanos, Prelude, ThreadId, TimedMark};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

#[derive(Default)]
pub struct Progress {
    has_events: bool,
    messages: u64,
    /// By process and thread, how many regions are open.
    depths: BTreeMap<usize, BTreeMap<ThreadId, usize>>,
}

/// `places` has the user's line for each of the run's stacks.
pub fn write(run: &Run, places: &[Place], progress: &mut Progress, out: &mut Sections<'_>) -> Result<()> {
    if !run.is_resumed() {
        out.at(0, 0).write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    }
    let mut layout = Layout { processes: run.processes().count(), start: 0, first_process: 1 };
    for ((number, job), times) in JobId::all().zip(&run.jobs).zip(&timelines(run)) {
        let prefix = if run.jobs.len() > 1 { format!("job {number}, ") } else { String::new() };
        let (end, section) = (times.end(job), 1 + 2 * number.index());
        for (rank, process) in job.processes.iter().enumerate() {
            let mut depths = progress.depths.remove(&(layout.first_process + rank)).unwrap_or_default();
            let mut events = EventWriter { out: out.at(section, rank), layout, progress };
            if !run.is_resumed() {
                events.name(process, &format!("{prefix}rank {rank}"))?;
            }
            events.calls_and_marks(process, times, places, end, &mut depths, run.is_resumed())?;
            for (&thread, &depth) in depths.iter().filter(|_| !run.goes_on) {
                (0..depth).try_for_each(|_| events.add(process, thread, end, json!({"ph": "E"})))?;
            }
            progress.depths.insert(layout.first_process + rank, depths);
        }
        for (rank, process) in job.processes.iter().enumerate() {
            let mut events = EventWriter { out: out.at(section + 1, rank), layout, progress };
            job.messages_of(process).try_for_each(|message| events.arrow(message, times))?;
        }
        // Each job's clock starts at zero, so they are laid end to end.
        layout.start = layout.start.saturating_add(end.0);
        layout.first_process += job.processes.len();
    }
    if run.goes_on { Ok(()) } else { Ok(out.at(usize::MAX, 0).write_all(b"\n]}\n")?) }
}

#[derive(Clone, Copy)]
struct Layout {
    /// In all jobs.
    processes: usize,
    /// Where the job in hand starts, and its rank 0's number. Perfetto keeps 0 for the idle process.
    start: u64,
    first_process: usize,
}

struct EventWriter<'a> {
    out: &'a mut dyn Write,
    layout: Layout,
    progress: &'a mut Progress,
}

impl EventWriter<'_> {
    fn name(&mut self, process: &Process, name: &str) -> Result<()> {
        let header = &process.trace.header;
        let name = if header.host.is_empty() { name.to_owned() } else { format!("{name} on {}", header.host) };
        self.add(process, ThreadId(0), Nanos(0), json!({"ph": "M", "name": "process_name", "args": {"name": name}}))?;
        let order = json!({"sort_index": self.layout.first_process + process.rank().index()});
        self.add(process, ThreadId(0), Nanos(0), json!({"ph": "M", "name": "process_sort_index", "args": order}))
    }

    /// In the order in which they happened, since a viewer nests what starts at one time by that order.
    fn calls_and_marks(
        &mut self,
        process: &Process,
        times: &Timeline,
        places: &[Place],
        end: Nanos,
        depths: &mut BTreeMap<ThreadId, usize>,
        is_resumed: bool,
    ) -> Result<()> {
        let repeated = if is_resumed { process.trace.prelude } else { Prelude::default() };
        let mut marks = process.trace.marks.iter().skip(repeated.marks).peekable();
        for event in process.events().skip(repeated.events).map(Some).chain([None]) {
            while let Some(mark) = marks.next_if(|it| event.is_none_or(|at| it.events_before as usize <= at.index())) {
                self.mark(process, mark, times.mark(process, mark), depths.entry(mark.thread).or_default())?;
            }
            let Some(event) = event else { break };
            let exit = process.outcome(event).map_or(end, |_| times.exit(process, event));
            self.call(process, event, &places[process.stack(event).index()], times.entry(process, event)..exit)?;
        }
        Ok(())
    }

    /// `depth` counts the open regions of the mark's thread.
    fn mark(&mut self, process: &Process, mark: &TimedMark, time: Nanos, depth: &mut usize) -> Result<()> {
        let event = match mark.mark {
            Mark::Begin(name) => {
                *depth += 1;
                json!({"ph": "B", "cat": "region", "name": process.trace.names[name.0 as usize]})
            }
            Mark::End if *depth == 0 => return Ok(()),
            Mark::End => {
                *depth -= 1;
                json!({"ph": "E"})
            }
            Mark::Step(step) => json!({"ph": "i", "s": "t", "cat": "step", "name": format!("step {step}")}),
        };
        self.add(process, mark.thread, time, event)
    }

    fn call(&mut self, process: &Process, event: EventId, place: &Place, time: Range<Nanos>) -> Result<()> {
        let mut about = json!({"at": place.to_string(), "function": place.function});
        if process.outcome(event).is_none() {
            about["returned"] = false.into();
        }
        if let Some(repeats) = process.trace.repeats_after(event.index() as u32) {
            about["further_polls"] = repeats.count.into();
        }
        let length = microseconds(time.end.since(time.start).0);
        let call = json!({"ph": "X", "cat": "mpi", "name": process.function(event), "dur": length, "args": about});
        self.add(process, process[event].thread, time.start, call)
    }

    /// Each end is bound to the call that holds its time, so that time lies just inside the call.
    fn arrow(&mut self, Message { sender, send, receiver, receive }: Message<'_>, times: &Timeline) -> Result<()> {
        let Some(completion) = receiver[receive].span.end else { return Ok(()) };
        let (post, outgoing) = (sender[send].span.post, sender.outgoing(send));
        let (sent, entry, exit) =
            (times.entry(sender, post), times.entry(receiver, completion), times.exit(receiver, completion));
        self.progress.messages += 1;
        let (id, about) = (self.progress.messages, json!({"tag": outgoing.tag.0, "bytes": outgoing.bytes}));
        let end = |phase| json!({"ph": phase, "cat": "message", "name": "message", "id": id, "bp": "e", "args": about});
        self.add(sender, sender[post].thread, sent, end("s"))?;
        let arrival = exit.since(Nanos(1)).max(entry).max(sent.min(exit));
        self.add(receiver, receiver[completion].thread, arrival, end("f"))
    }

    fn add(&mut self, process: &Process, thread: ThreadId, time: Nanos, mut event: Value) -> Result<()> {
        // As on Linux, no two threads share a number, and a main thread has that of its process.
        let number = self.layout.first_process + process.rank().index();
        (event["pid"], event["tid"]) = (number.into(), (number + self.layout.processes * thread.index()).into());
        event["ts"] = microseconds(self.layout.start.saturating_add(time.0)).into();
        self.out.write_all(if std::mem::replace(&mut self.progress.has_events, true) { b",\n" } else { b"\n" })?;
        Ok(serde_json::to_writer(&mut self.out, &event)?)
    }
}

fn microseconds(nanos: u64) -> f64 {
    nanos as f64 / 1e3
}
