//! Makes the event graph of a recorded run.

use super::{EventGraph, Lane, Vertex, VertexKind};
use crate::digest::Digest;
use crate::matching::{Channel, Job, Op, Phase, Process, Run};
use crate::{AccessId, EventId, PartId, VertexId};
use racetrace_trace::{AccessKind, CollectiveKind, JobId, Operation, ThreadId};
use rustc_hash::FxHashSet;

/// The vertices of one rank's sends and of its receives.
type Ends = (Vec<Option<VertexId>>, Vec<Option<VertexId>>);

impl EventGraph {
    pub fn of(run: &Run) -> Self {
        Self::with_joined_lanes(run, |_, _| false)
    }

    /// With one lane for each rank that is `joined`, whichever threads made its calls.
    pub fn with_joined_lanes(run: &Run, joined: impl Fn(JobId, &Process) -> bool) -> Self {
        let mut graph = Self { stacks: run.stacks.clone(), ..Self::default() };
        graph.vertices.reserve(run.processes().map(|it| it.sends.len() + it.receives.len() + it.parts.len() + 2).sum());
        for (job, number) in run.jobs.iter().zip(JobId::all()) {
            let ends: Vec<Ends> = job
                .processes
                .iter()
                .map(|process| graph.add_rank(job, number, process, joined(number, process)))
                .collect();
            for (receiver, (_, receives)) in job.processes.iter().zip(&ends) {
                for (receive, &to) in receiver.receive_ids().zip(receives) {
                    let from = job
                        .matched_send(receiver, receive)
                        .and_then(|(sender, send)| ends[sender.rank().index()].0[send.index()]);
                    if let (Some(send), Some(receive)) = (from, to) {
                        graph.vertices[send.index()].partner = to;
                        graph.vertices[receive.index()].partner = from;
                    }
                }
            }
        }
        graph
    }

    fn add_rank(&mut self, job: &Job, job_number: JobId, process: &Process, has_one_lane: bool) -> Ends {
        let mut ends = (vec![None; process.sends.len()], vec![None; process.receives.len()]);
        let (first_lane, first_vertex) = (self.lanes.len(), self.vertices.len());
        let events = if has_one_lane { process.events().collect() } else { process.events_by_thread() };
        for events in events.chunk_by(|&a, &b| has_one_lane || process.thread(a) == process.thread(b)) {
            let start = self.vertices.len();
            for &event in events {
                self.add_call(job, process, event, &mut ends);
            }
            self.close_lane(job_number, process, process[events[0]].thread, start);
        }
        // Two threads that use one channel or number alike differ in nothing else when they change places.
        let has_rivals = process.threads_share_a_channel() || process.accesses.iter().any(|access| access.seen != 0);
        if has_rivals && process.threads > 1 && process.knows_thread_order() && !has_one_lane {
            let lineage = |thread: ThreadId| process.trace.lineages.get(thread.index()).copied();
            let seeing = process.accesses.iter().filter(|access| access.seen != 0).map(|access| access.span.post);
            let shared = process.shared_uses.iter().flatten().map(|&op| process.span(op));
            let calls: FxHashSet<_> =
                shared.flat_map(|span| span.end.into_iter().chain([span.post])).chain(seeing).collect();
            for vertex in self.vertices[first_vertex..].iter_mut().filter(|vertex| calls.contains(&vertex.event)) {
                vertex.identity = Digest(vertex.identity).with(lineage(process.thread(vertex.event)).unwrap_or(0)).0;
            }
            self.lanes[first_lane..].iter_mut().for_each(|lane| lane.lineage = lineage(lane.thread));
        }
        ends
    }

    #[inline]
    fn add_call(&mut self, job: &Job, process: &Process, event: EventId, ends: &mut Ends) {
        let vertex = |kind: VertexKind, time, what: Digest| Vertex {
            kind,
            is_global: false,
            event,
            stack: process.stack(event),
            partner: None,
            time,
            identity: what.with(u64::from(process.rank().0) << 8 | kind.code()).0,
        };
        let acts = process.acts(event);
        match acts.is_empty().then(|| process.operation(event)) {
            Some(Operation::Init) if process.earlier.is_none() => {
                self.vertices.push(vertex(VertexKind::Init, process[event].exit, Digest::default()))
            }
            Some(Operation::Finalize) => {
                self.vertices.push(vertex(VertexKind::Finalize, process[event].entry, Digest::default()))
            }
            _ => {}
        }
        for &act in acts {
            let Some(kind) = act.vertex else { continue };
            let time = if act.phase == Phase::Post { process[event].entry } else { process[event].exit };
            let id = Some(VertexId::new(self.vertices.len()));
            self.vertices.push(match act.op() {
                Op::Send(send) => {
                    ends.0[send.index()] = id;
                    let channel = &process.outlets[process[send].channel];
                    vertex(
                        kind,
                        time,
                        of_message(channel, process.ordinal(Op::Send(send)), process.outgoing(send).bytes),
                    )
                }
                Op::Receive(receive) => {
                    ends.1[receive.index()] = id;
                    let receive = &process[receive];
                    let Some(channel) = receive.channel else { continue };
                    vertex(kind, time, of_message(&process.inlets[channel], process.ordinal(act.op()), receive.bytes))
                }
                Op::Part(part) => {
                    let size = job.instance(process, part).map(|instance| instance.group().members.len());
                    Vertex {
                        is_global: size == Some(job.processes.len()),
                        ..vertex(kind, time, of_part(process, part))
                    }
                }
                Op::Access(access) => vertex(kind, time, of_access(job, process, access)),
                Op::Io(_) | Op::Epoch(_) => continue,
            });
        }
    }

    fn close_lane(&mut self, job: JobId, process: &Process, thread: ThreadId, start: usize) {
        let vertices = &mut self.vertices[start..];
        let Some(first) = vertices.first_mut() else { return };
        // The kernel's graph is undirected; this mark keeps a lane from passing for its mirror image.
        if process.earlier.is_none() {
            first.identity = Digest(first.identity).with(0_u64).0;
        }
        let certain = vertices.partition_point(|vertex| process.uncertain_from.is_none_or(|from| vertex.event < from));
        self.lanes.push(Lane {
            job,
            rank: process.rank(),
            thread,
            vertices: start..self.vertices.len(),
            certain,
            lineage: None,
        });
    }
}

#[inline]
fn of_message(channel: &Channel, ordinal: u32, bytes: u64) -> Digest {
    Digest(channel.comm.0).with(pair(channel.peer.0, channel.tag.0)).with(pair(channel.partition, ordinal)).with(bytes)
}

fn of_part(process: &Process, part: PartId) -> Digest {
    let collective = process.collective(part);
    let digest = Digest(collective.comm.0)
        .with(pair(code_of(collective.kind), collective.root.map_or(u32::MAX, |root| root.0)))
        .with(pair(process.persistent_number(part), process.ordinal(Op::Part(part))))
        .with(collective.bytes);
    let topology = collective.kind.is_constructor().then(|| process.topology(process[part].span.post)).flatten();
    topology.map_or(digest, |topology| digest.with(topology))
}

fn of_access(job: &Job, process: &Process, id: AccessId) -> Digest {
    let digest = Digest::default().with(process[id].seen);
    let Some(access) = process.one_sided(id) else { return digest.with(process.io(&process[id].span).bytes) };
    let kind = match access.kind {
        AccessKind::Put => 0,
        AccessKind::Get => 1,
        AccessKind::Atomic(atomic) => 2 + u32::from(atomic.fetches),
    };
    // In a dynamic window it is an address, which is another in every run.
    let is_dynamic = job.windows.memories.get(&(access.window, process.rank())).is_some_and(|it| it.0.is_dynamic);
    let place = if is_dynamic { 0 } else { access.displacement as u64 };
    digest
        .with(access.window.0)
        .with(pair(access.target.map_or(0, |it| it.0), kind))
        .with(place)
        .with(access.remote.bytes)
}

/// Stored fingerprints rest on these numbers, so they never change.
fn code_of(kind: CollectiveKind) -> u32 {
    match kind {
        CollectiveKind::Barrier => 0,
        CollectiveKind::Broadcast => 1,
        CollectiveKind::Scatter => 2,
        CollectiveKind::Gather => 3,
        CollectiveKind::Reduce => 4,
        CollectiveKind::Allgather => 5,
        CollectiveKind::Allreduce => 6,
        CollectiveKind::Alltoall => 7,
        CollectiveKind::ReduceScatter => 8,
        CollectiveKind::Scan => 9,
        CollectiveKind::Exscan => 10,
        CollectiveKind::NeighborAllgather => 11,
        CollectiveKind::NeighborAlltoall => 12,
        CollectiveKind::SplitCommunicator => 13,
        CollectiveKind::CreateCommunicator => 14,
        CollectiveKind::CreateWindow => 15,
        CollectiveKind::FreeWindow => 16,
        CollectiveKind::Fence => 17,
        CollectiveKind::OpeningFence => 18,
    }
}

#[inline]
fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
