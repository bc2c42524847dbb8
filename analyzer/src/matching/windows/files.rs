//! The order in which ranks moved each shared file pointer.

use super::clock::JobClock;
use crate::AccessId;
use crate::matching::{Op, Process};
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;

/// Each use of a pointer with the next, unless a collective call sets the pointer between them. Calls that only ask
/// for it have no order among themselves.
pub fn successions(processes: &[Process], clock: &JobClock) -> Vec<[(Rank, AccessId); 2]> {
    let mut stretches = crate::ids::FxIndexMap::<_, Vec<(&Process, AccessId)>>::default();
    for process in processes {
        let mut resets = FxHashMap::<_, u32>::default();
        for span in &process.transfers {
            let io = process.io(span);
            let Some(comm) = io.shared_pointer else { continue };
            let file = (comm, &process.trace.names[io.path.index()]);
            let count = resets.entry(file).or_default();
            *count += u32::from(io.collective.is_some());
            if let Some(Op::Access(access)) = process.posted(span.post).next() {
                stretches.entry((file, *count)).or_default().push((process, access));
            }
        }
    }
    let mut pairs = Vec::new();
    let time = |&(process, id): &(&Process, AccessId)| clock.exit(process, process[id].span.post);
    let name = |&(process, id): &(&Process, AccessId)| (process.rank(), id);
    for uses in stretches.into_values() {
        let (mut moves, queries): (Vec<_>, Vec<_>) =
            uses.into_iter().partition(|&(process, id)| process.io(&process[id].span).bytes > 0);
        let has_offsets = moves.iter().all(|&(process, id)| process[id].value.is_some());
        moves.sort_by_key(|it| (it.0[it.1].value.filter(|_| has_offsets), time(it)));
        pairs.extend(moves.windows(2).map(|pair| [name(&pair[0]), name(&pair[1])]));
        for query in &queries {
            let (before, after) = moves.split_at(moves.partition_point(|it| time(it) < time(query)));
            pairs.extend(before.last().map(|it| [name(it), name(query)]));
            pairs.extend(after.first().map(|it| [name(query), name(it)]));
        }
    }
    pairs
}
