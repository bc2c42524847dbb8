//! Makes one job of the ranks' parts, whose edges need not agree.
//!
//! A message or collective that crosses an edge is left out. So is all that happens before another rank's part begins,
//! or after it ends: the calls that order it are missing, and without them it would seem to race.

use super::parts::Part;
use super::{Channel, Op, Process};
use crate::{EventId, PartId, ReceiveId, SendId};
use racetrace_trace::{Checkpoint, CommId, Rank, Route, SendMode};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The two ends of a channel, without the operations whose counterparts came before the other's part.
struct Link<'a> {
    sender: usize,
    receiver: usize,
    sends: &'a [SendId],
    receives: &'a [ReceiveId],
    /// The last of the sends that were received before the receiver's part, and how many receives were left out.
    early_send: Option<SendId>,
    early_receives: u32,
    /// The last of those, if their sends may have been synchronous.
    synchronised: Option<ReceiveId>,
    is_exact: bool,
}

/// Each member of a communicator with its collectives there, and how many it had made before.
type Members<'a> = Vec<(usize, u64, &'a [PartId])>;

struct Cut<'a> {
    processes: &'a [Process],
    reaches_end: Vec<bool>,
    /// By rank, the positions of the calls that stay.
    kept: Vec<Range<usize>>,
}

pub(super) fn join(parts: Vec<Part>) -> Vec<Process> {
    let reaches_end = parts.iter().map(|part| part.reaches_end).collect();
    let (mut processes, earlier): (Vec<_>, Vec<_>) =
        parts.into_par_iter().map(|it| (Process::new(it.trace), it.earlier)).unzip();
    let series = super::series::join(&mut processes);
    let members = |(comm, series): (CommId, &super::series::Series)| -> Members<'_> {
        let known = series.group.members.iter().zip(&series.own).filter(|(rank, _)| rank.index() < processes.len());
        let member = |(rank, own): (&Rank, &Option<u32>)| {
            let parts = own.map_or(&[][..], |own| &processes[rank.index()].series[own as usize].parts);
            (rank.index(), earlier[rank.index()].collectives.iter().find(|it| it.0 == comm).map_or(0, |it| it.1), parts)
        };
        known.map(member).collect()
    };
    let numbers = processes.iter().flat_map(|it| &it.series).filter(|it| it.persistent == 0);
    let comms: FxHashMap<u32, CommId> = numbers.filter_map(|own| Some((own.group_rank?.0, own.comm))).collect();
    let groups = Vec::from_iter(comms.into_iter().map(|(number, comm)| members((comm, &series[number as usize]))));
    let links = links(&processes, &earlier);
    let mut cut =
        Cut { processes: &processes, reaches_end, kept: processes.iter().map(|it| 0..it.events().len()).collect() };
    // A wildcard that is pending at the edge may have taken a message, and then later ones are not where they seem.
    for (rank, process) in processes.iter().enumerate() {
        process
            .uncertain_from
            .filter(|_| !cut.reaches_end[rank])
            .into_iter()
            .for_each(|call| cut.drop_from(rank, call));
    }
    loop {
        let before = cut.kept.clone();
        links.iter().for_each(|link| cut.narrow_by_link(link));
        groups.iter().for_each(|members| cut.narrow_by_group(members));
        (0..processes.len()).for_each(|rank| cut.narrow_by_probes(rank));
        if cut.kept == before {
            break;
        }
    }
    let (staying, Cut { reaches_end, kept, .. }) = (cut.staying(&links, &groups), cut);
    let is_whole_end = reaches_end.iter().all(|&it| it);
    let rebuild = |((first, staying), kept): ((Process, FxHashSet<Op>), Range<usize>)| {
        let mut process = Process::with_only(first.trace, &staying);
        process.left_active.retain(|_| is_whole_end);
        Process { judged: Some(kept), ..process }
    };
    processes.into_par_iter().zip(staying).zip(kept).map(rebuild).collect()
}

fn links<'a>(processes: &'a [Process], earlier: &[Checkpoint]) -> Vec<Link<'a>> {
    let counts = |side: fn(&Checkpoint) -> &[(Route, u64)]| {
        Vec::from_iter(earlier.iter().map(|it| FxHashMap::from_iter(side(it).iter().copied())))
    };
    let (sent, received) = (counts(|it| &it.sent), counts(|it| &it.received));
    let outlets = processes.iter().flat_map(|it| it.outlets.all().iter().map(|&channel| (it.rank(), channel)));
    let inlets = processes
        .iter()
        .flat_map(|it| it.inlets.all().iter().map(|channel| (channel.peer, channel.seen_from_peer(it.rank()))));
    let link = |(from, outlet): (Rank, Channel)| {
        let (sender, receiver, inlet) =
            (processes.get(from.index())?, processes.get(outlet.peer.index())?, outlet.seen_from_peer(from));
        let count = |all: &[FxHashMap<Route, u64>], rank: Rank, Channel { comm, peer, tag, .. }| {
            all[rank.index()]
                .get(&Route { comm, peer, tag })
                .copied()
                .or((!earlier[rank.index()].lacks_routes).then_some(0))
        };
        let known = count(&sent, from, outlet).zip(count(&received, outlet.peer, inlet));
        let (sends, receives, (sent, received)) =
            (sender.outlets.on(&outlet), receiver.inlets.on(&inlet), known.unwrap_or_default());
        let (early_sends, sends) = sends.split_at(sends.len().min(received.saturating_sub(sent) as usize));
        let early_receives = sent.saturating_sub(received).min(u32::MAX.into()) as u32;
        Some(Link {
            sender: from.index(),
            receiver: outlet.peer.index(),
            sends,
            receives: receives.get(early_receives as usize..).unwrap_or_default(),
            early_send: early_sends.last().copied(),
            early_receives,
            synchronised: receives
                .iter()
                .take(early_receives as usize)
                .next_back()
                .copied()
                .filter(|_| earlier[from.index()].has_synchronous_sends),
            is_exact: known.is_some() && sender.threads <= 1 && receiver.threads <= 1,
        })
    };
    FxHashSet::from_iter(outlets.chain(inlets)).into_iter().filter_map(link).collect()
}

impl Cut<'_> {
    fn drop_through(&mut self, rank: usize, call: EventId) {
        self.kept[rank].start = self.kept[rank].start.max(call.index() + 1);
    }

    fn drop_from(&mut self, rank: usize, call: EventId) {
        self.kept[rank].end = self.kept[rank].end.min(call.index());
    }

    /// Whether no call of the rank is missing after those that stay.
    fn has_end(&self, rank: usize) -> bool {
        self.reaches_end[rank] && self.kept[rank].end == self.processes[rank].events().len()
    }

    fn narrow_by_link(&mut self, link: &Link<'_>) {
        let (sender, receiver) = (&self.processes[link.sender], &self.processes[link.receiver]);
        let is_early =
            |&it: &ReceiveId| receiver[it].answered().is_some_and(|call| call.index() < self.kept[link.receiver].start);
        let early = link.receives.iter().take_while(|it| is_early(it)).count().min(link.sends.len());
        if let Some(send) = link.sends[..early].last().copied().or(link.early_send) {
            self.drop_through(link.sender, sender[send].span.post);
        }
        let sent = link.sends.partition_point(|&it| sender[it].span.post.index() < self.kept[link.sender].end);
        let late = link.receives.get(sent).and_then(|&it| receiver[it].answered());
        if let Some(call) = late.filter(|_| link.is_exact && !self.has_end(link.sender)) {
            self.drop_from(link.receiver, call);
        }
        // The end of a synchronous send follows its receive too.
        if let Some(receive) = link.synchronised {
            self.drop_through(link.receiver, receiver[receive].span.post);
        }
        for (place, &send) in
            link.sends.iter().enumerate().filter(|it| sender.outgoing(*it.1).mode == SendMode::Synchronous)
        {
            let (span, receive) = (sender[send].span, link.receives.get(place).map(|&it| receiver[it]));
            let Some(end) = span.end.filter(|end| end.index() < self.kept[link.sender].end) else { continue };
            let is_late =
                receive.and_then(|it| it.answered()).is_none_or(|call| call.index() >= self.kept[link.receiver].end);
            if is_late && !self.has_end(link.receiver) {
                self.drop_from(link.sender, end);
            } else if let Some(receive) = receive.filter(|_| span.post.index() < self.kept[link.sender].start) {
                self.drop_through(link.receiver, receive.span.post);
            }
        }
    }

    /// A probe whose message is received only after the edge goes with it, and it had shown that earlier receives matched.
    fn narrow_by_probes(&mut self, rank: usize) {
        let (process, end) = (&self.processes[rank], self.kept[rank].end);
        let is_left = |probe: &&super::Receive| {
            let Some(channel) = probe.channel.filter(|_| !probe.takes()) else { return false };
            let taker = process.inlets.members(channel).get(probe.ordinal as usize);
            taker.and_then(|&it| process[it].answered()).is_none_or(|call| call.index() >= end)
        };
        if let Some(probe) = process.receives.iter().find(is_left).filter(|_| !self.has_end(rank)) {
            self.drop_from(rank, probe.span.post);
        }
    }

    /// The numbers of the collectives that stay on all members.
    fn common(&self, members: &Members<'_>) -> Range<u64> {
        let count = |&(rank, earlier, parts): &(usize, u64, &[PartId]), end: usize| {
            earlier.saturating_add(parts.partition_point(|&it| self.processes[rank][it].span.post.index() < end) as u64)
        };
        let ends = members.iter().filter(|it| !self.has_end(it.0)).map(|it| count(it, self.kept[it.0].end));
        members.iter().map(|it| count(it, self.kept[it.0].start)).max().unwrap_or(0)..ends.min().unwrap_or(u64::MAX)
    }

    fn narrow_by_group(&mut self, members: &Members<'_>) {
        let common = self.common(members);
        for &(rank, earlier, parts) in members {
            let (process, place) =
                (&self.processes[rank], |number: u64| parts.len().min(number.saturating_sub(earlier) as usize));
            parts[..place(common.start)]
                .last()
                .into_iter()
                .for_each(|&it| self.drop_through(rank, process[it].span.post));
            parts.get(place(common.end)).into_iter().for_each(|&it| self.drop_from(rank, process[it].span.post));
        }
    }

    /// By rank, its sends, receives and parts that stay.
    fn staying(&self, links: &[Link<'_>], groups: &[Members<'_>]) -> Vec<FxHashSet<Op>> {
        let mut staying = vec![FxHashSet::default(); self.processes.len()];
        let holds = |rank: usize, call: EventId| self.kept[rank].contains(&call.index());
        // One that never got its answer stays only where the rank really waits for it.
        let keeps = |rank: usize, receive: ReceiveId| {
            self.processes[rank][receive].answered().map_or(self.has_end(rank), |call| holds(rank, call))
        };
        let mut found = FxHashSet::default();
        for link @ &Link { sender, receiver, .. } in links {
            for place in 0..link.sends.len().max(link.receives.len()) {
                let (send, receive) = (link.sends.get(place).copied(), link.receives.get(place).copied());
                let has_send = send.map_or(link.is_exact && self.has_end(sender), |it| {
                    holds(sender, self.processes[sender][it].span.post)
                });
                if has_send && receive.map_or(link.is_exact && self.has_end(receiver), |it| keeps(receiver, it)) {
                    staying[sender].extend(send.map(Op::Send));
                    staying[receiver].extend(receive.map(Op::Receive));
                    let channel = receive.and_then(|it| self.processes[receiver][it].channel);
                    found.insert((receiver, channel, link.early_receives.saturating_add(place as u32)));
                }
            }
        }
        for (rank, (process, staying)) in self.processes.iter().zip(&mut staying).enumerate() {
            let is_alone = |&id: &ReceiveId| match process[id].channel {
                None => keeps(rank, id),
                channel => {
                    !process[id].takes() && keeps(rank, id) && found.contains(&(rank, channel, process[id].ordinal))
                }
            };
            staying.extend(process.receive_ids().filter(is_alone).map(Op::Receive));
            staying.extend(
                process.send_ids().filter(|&it| process[it].void && holds(rank, process[it].span.post)).map(Op::Send),
            );
        }
        for members in groups {
            let common = self.common(members);
            for &(rank, earlier, parts) in members {
                staying[rank].extend(
                    (0..)
                        .zip(parts)
                        .filter(|it| common.contains(&earlier.saturating_add(it.0)))
                        .map(|it| Op::Part(*it.1)),
                );
            }
        }
        staying
    }
}
