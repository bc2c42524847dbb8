//! Gives a topology the planned order of ranks and of neighbours.
//!
//! Both take collective calls, so every rank makes them in every replay, whether it has a pin or not.

use super::shared::Replay;
use crate::call::Param::{Comm, Info, NewComm, Reorder, Weights};
use crate::host::replays_format_1;
use crate::mpi::{Code, Handle, SUCCESS, Word, out};
use crate::session::Invocation;
use racetrace_trace::plan::Pin;
use racetrace_trace::{Rank, Ranks};

pub fn construct(replay: &Replay, call: &Invocation, pin: &Pin) -> Code {
    let (key, neighbours) =
        if let Pin::Topology { key, neighbours } = pin { (*key, neighbours.as_deref()) } else { (None, None) };
    let Some(parent) = call.communicator().filter(|_| !replays_format_1()) else { return call.call_library() };
    if call.has(Weights) {
        let code = call.call_library();
        return if code == SUCCESS { reorder_neighbours(replay, call, neighbours) } else { code };
    }
    // The constructors of distributed graphs have hints. Their edges name ranks, which would have to move too.
    if call.int(Reorder) == 0 || call.has(Info) {
        return call.call_library();
    }
    let key = key.map_or(parent.own as i32, |key| key.try_into().unwrap_or(i32::MAX));
    let Some(sorted) = call.mpi.rearranged(call.handle(Comm), key) else { return call.call_library() };
    let code = call.call_library_with([(Comm, sorted.0), (Reorder, 0)]);
    free(replay, sorted);
    code
}

/// Replaces the graph that the call has made by one with the same edges, which keeps the order that it is given.
fn reorder_neighbours(replay: &Replay, call: &Invocation, wanted: Option<&[Ranks; 2]>) -> Code {
    let graph = call.handle_at(NewComm, 0);
    let (neighbors, members) = (call.mpi.neighbors(graph), call.mpi.members(graph).unwrap_or_default().0);
    let lists = [(0, &neighbors.sources), (1, &neighbors.destinations)].map(|(side, ranks)| {
        let weights = neighbors.weights.as_ref().map_or_else(|| vec![0; ranks.len()], |weights| weights[side].clone());
        in_order(ranks.iter().copied().zip(weights).collect(), wanted.map(|lists| &lists[side]), &members)
    });
    let [[inward, sources, source_weights], [outward, destinations, destination_weights]] =
        lists.each_ref().map(|(ranks, weights)| {
            // If there are none, the program has passed the value that says so.
            let weights = if neighbors.weights.is_some() { weights.as_ptr() as Word } else { call.word(Weights) };
            [ranks.len(), ranks.as_ptr() as Word, weights]
        });
    let (info, place) = (call.word(Info), call.word(NewComm));
    let arguments =
        [graph.0, inward, sources, source_weights, outward, destinations, destination_weights, info, 0, place];
    // SAFETY: the arrays have the stated lengths, and the result goes where the program wants it.
    let code = unsafe { replay.library.adjacent_graph.call_with(&arguments) };
    free(replay, graph);
    code
}

/// Local ranks and their weights. Those that `wanted` does not name come last.
fn in_order(mut edges: Vec<(i32, i32)>, wanted: Option<&Ranks>, members: &[Rank]) -> (Vec<i32>, Vec<i32>) {
    let mut take = |rank| Some(edges.remove(edges.iter().position(|it| members.get(it.0 as usize) == Some(&rank))?));
    let named = Vec::from_iter(wanted.into_iter().flat_map(Ranks::iter).filter_map(&mut take));
    named.into_iter().chain(edges).unzip()
}

fn free(replay: &Replay, mut comm: Handle) {
    // SAFETY: the program has never seen the communicator.
    unsafe { replay.library.comm_free.invoke([out(&mut comm)]) };
}
