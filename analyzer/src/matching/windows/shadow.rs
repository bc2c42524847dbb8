//! Goes through the touches of some memory in turn, and tells each of the latest earlier ones that it conflicts with.
//!
//! A write stands for all that came before it, and of like reads only the last is kept. So n touches of one byte
//! give about n conflicts, and not n².

use super::clusters::Piece;
use super::touches::{Mode, Side, Touch};
use crate::matching::{Process, RankCall};
use racetrace_trace::{Rank, SiteId, ThreadId};
use std::collections::BTreeMap;
use std::ops::Range;

/// Two touches of the same bytes, not both reads, the earlier first.
pub struct Conflict<'a> {
    pub touches: [&'a Touch; 2],
    /// Of their two blocks.
    pub starts: [u64; 2],
    pub bytes: Range<u64>,
}

/// What has been done to some bytes since their last plain write, that included.
#[derive(Clone, Default)]
struct History {
    write: Option<Piece>,
    reads: Vec<Remembered>,
    /// The last atomic update whose order with the one before it matters, and the later ones, which all commute.
    update: Option<Piece>,
    commuting: Vec<Remembered>,
    atomic_reads: Vec<Remembered>,
}

/// A piece with what it is compared by, which lies far off in the tables of its rank.
#[derive(Clone, Copy)]
struct Remembered {
    piece: Piece,
    kind: (Rank, ThreadId, SiteId, Side),
    lateness: (bool, Option<RankCall>, i64),
}

struct Sweep<'a, F> {
    touches: &'a [Touch],
    processes: &'a [Process],
    visit: F,
}

/// `cluster` is sorted by turn.
pub fn sweep<'a>(cluster: &[Piece], touches: &'a [Touch], processes: &'a [Process], visit: impl FnMut(Conflict<'a>)) {
    let mut sweep = Sweep { touches, processes, visit };
    if cluster.iter().all(|piece| (piece.start, piece.end) == (cluster[0].start, cluster[0].end)) {
        let mut history = History::default();
        return cluster.iter().for_each(|&piece| sweep.add(&mut history, piece));
    }
    // Each history holds from its key up to the next.
    let mut histories = BTreeMap::from([(0, History::default())]);
    for &piece in cluster {
        for cut in [piece.start, piece.end] {
            let before = histories.range(..=cut).next_back().filter(|(start, _)| **start < cut).map(|it| it.1.clone());
            histories.extend(before.map(|history| (cut, history)));
        }
        histories.range_mut(piece.start..piece.end).for_each(|(_, history)| sweep.add(history, piece));
        if touches[piece.touch as usize].mode == Mode::Write {
            let inner = Vec::from_iter(histories.range(piece.start + 1..piece.end).map(|(&start, _)| start));
            inner.iter().for_each(|start| drop(histories.remove(start)));
        }
    }
}

impl<'a, F: FnMut(Conflict<'a>)> Sweep<'a, F> {
    fn add(&mut self, history: &mut History, piece: Piece) {
        let (touch, processes) = (self.touch(piece), self.processes);
        let last = history.commuting.last().map_or(touch, |last| self.touch(last.piece));
        let joins = touch.mode == Mode::AtomicUpdate && touch.commutes_with(last, processes);
        let commuting = if joins { &[] } else { history.commuting.as_slice() };
        let reads = if touch.is_read() { [&[][..]; 2] } else { [&history.atomic_reads[..], &history.reads] };
        let remembered = reads.into_iter().flatten().chain(commuting.iter().rev()).map(|it| it.piece);
        for earlier in remembered.chain(history.update).chain(history.write) {
            let other = self.touch(earlier);
            if (other.rank, other.op) != (touch.rank, touch.op) {
                let bytes = earlier.start.max(piece.start)..earlier.end.min(piece.end);
                (self.visit)(Conflict { touches: [other, touch], starts: [earlier.start, piece.start], bytes });
            }
        }
        match touch.mode {
            Mode::Read => self.remember(&mut history.reads, piece),
            Mode::AtomicRead => self.remember(&mut history.atomic_reads, piece),
            Mode::AtomicUpdate if joins => self.remember(&mut history.commuting, piece),
            Mode::AtomicUpdate => {
                history.update = Some(piece);
                history.commuting.clear();
                history.atomic_reads.clear();
            }
            Mode::Write => *history = History { write: Some(piece), ..History::default() },
        }
    }

    /// Of the touches of one thread at one site, the one that is completed last stands for all.
    fn remember(&self, pieces: &mut Vec<Remembered>, piece: Piece) {
        const SEARCHED: usize = 16;
        let touch = self.touch(piece);
        let process = &self.processes[touch.rank.index()];
        let post = &process[touch.post(self.processes)];
        let kind = (touch.rank, post.thread, process.trace.call(post).site, touch.side);
        let own = Remembered { piece, kind, lateness: (touch.end.is_none(), touch.end, touch.turn) };
        if let Some(like) = pieces.iter_mut().rev().take(SEARCHED).find(|other| other.kind == kind) {
            return *like = std::cmp::max_by_key(*like, own, |it| it.lateness);
        }
        if pieces.len() == pieces.capacity() && pieces.len() > SEARCHED {
            pieces.sort_by_key(|it| (it.kind, std::cmp::Reverse(it.lateness)));
            pieces.dedup_by_key(|it| it.kind);
            pieces.reserve(pieces.len());
        }
        pieces.push(own);
    }

    fn touch(&self, piece: Piece) -> &'a Touch {
        &self.touches[piece.touch as usize]
    }
}
