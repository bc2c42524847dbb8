//! A run's matched messages as CSV.

use super::table::write_rows;
use anyhow::Result;
use racetrace_analyzer::matching::{Message, Process, ReceiveKind, Run};
use racetrace_analyzer::store::Sections;
use racetrace_trace::JobId;

const COLUMNS: [&str; 11] = [
    "job",
    "sender",
    "receiver",
    "communicator",
    "tag",
    "sent_bytes",
    "received_bytes",
    "send_ordinal",
    "receive_ordinal",
    "send_seconds",
    "receive_seconds",
];

/// By rank, how many sends and receives it has posted in earlier segments.
#[derive(Default)]
pub struct Ordinals(Vec<(u64, u64)>);

pub fn write(run: &Run, Ordinals(before): &mut Ordinals, out: &mut Sections<'_>) -> Result<()> {
    write_rows(out.at(0, 0), (!run.is_resumed()).then_some(COLUMNS).into_iter())?;
    for (number, job) in JobId::all().zip(&run.jobs) {
        before.retain(|_| run.is_resumed());
        before.resize(job.processes.len(), (0, 0));
        let ordinals = Vec::from_iter(
            job.processes.iter().zip(&mut *before).map(|(it, before)| receive_ordinals(it, &mut before.1)),
        );
        for (process, (sends, _)) in job.processes.iter().zip(&mut *before) {
            let row = |Message { sender, send, receiver, receive }| {
                let (outgoing, end) = (sender.outgoing(send), receiver[receive].span.end);
                (
                    number,
                    sender.rank().0,
                    receiver.rank().0,
                    format!("{:#x}", outgoing.comm.0),
                    outgoing.tag.0,
                    outgoing.bytes,
                    end.map(|_| receiver[receive].bytes),
                    *sends + send.index() as u64,
                    ordinals[receiver.rank().index()][receive.index()],
                    sender[sender[send].span.post].entry.seconds(),
                    end.map(|end| receiver[end].exit.seconds()),
                )
            };
            write_rows(out.at(1 + number.index(), process.rank().index()), job.messages_of(process).map(row))?;
            *sends += process.sends.len() as u64;
        }
    }
    Ok(())
}

/// How many receives were posted before each, leaving out the probes that take nothing.
fn receive_ordinals(process: &Process, before: &mut u64) -> Vec<u64> {
    let counts =
        process.receives.iter().map(|it| u64::from(!matches!(it.kind, ReceiveKind::Probe | ReceiveKind::Miss)));
    counts.map(|count| std::mem::replace(before, *before + count)).collect()
}
