//! A run's matched messages as CSV.

use anyhow::Result;
use racetrace_analyzer::matching::{Message, Process, ReceiveKind, Run};
use racetrace_trace::JobId;
use std::io::Write;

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

pub fn write(run: &Run, out: impl Write) -> Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(COLUMNS)?;
    for (number, job) in JobId::all().zip(&run.jobs) {
        let ordinals: Vec<Vec<u32>> = job.processes.iter().map(receive_ordinals).collect();
        for Message { sender, send, receiver, receive } in job.messages() {
            let (outgoing, end) = (sender.outgoing(send), receiver[receive].span.end);
            table.serialize((
                number,
                sender.rank().0,
                receiver.rank().0,
                format!("{:#x}", outgoing.comm.0),
                outgoing.tag.0,
                outgoing.bytes,
                end.map(|_| receiver[receive].bytes),
                send.index(),
                ordinals[receiver.rank().index()][receive.index()],
                sender[sender[send].span.post].entry.seconds(),
                end.map(|end| receiver[end].exit.seconds()),
            ))?;
        }
    }
    Ok(table.flush()?)
}

/// How many receives were posted before each, leaving out the probes that take nothing.
fn receive_ordinals(process: &Process) -> Vec<u32> {
    let counts =
        process.receives.iter().map(|it| u32::from(!matches!(it.kind, ReceiveKind::Probe | ReceiveKind::Miss)));
    counts.scan(0, |before, count| Some(std::mem::replace(before, *before + count))).collect()
}
