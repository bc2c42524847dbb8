//! Gives each clock the least offset and drift that its messages demand, and tells how sure they are.

use super::bounds::{Bounds, Flight};
use crate::timing::timeline::Line;
use petgraph::algo::dijkstra;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Reversed;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Twice the rate at which Linux lets NTP slew a clock.
const MOST_DRIFT: f64 = 1e-3;
/// A drift is as unlikely as the offset that it builds up in this time: ranks leave MPI_Init some
/// 3 ms apart, and crystals differ by some 50 parts per million.
const DRIFT_HORIZON: f64 = 60e9;
/// Makes a message that arrives too early outweigh any correction that would mend it.
const VIOLATION_WEIGHT: f64 = 1e6;
/// How often a clock may be pushed on average before the offsets are taken to have no solution.
const PUSHES_PER_CLOCK: usize = 64;

pub fn lines(bounds: &Bounds, reference: usize) -> Vec<Line> {
    let mut receivers = vec![Vec::new(); bounds.len()];
    for (receiver, senders) in bounds.iter().enumerate() {
        senders.keys().for_each(|&sender| receivers[sender].push(receiver));
    }
    let mut lines = along_tree(bounds, &receivers, reference);
    if let Some(pushes) = pushes(bounds, &receivers, &lines) {
        lines.iter_mut().zip(&pushes).for_each(|(line, push)| line.offset += push - pushes[reference]);
    }
    add_uncertainty(bounds, &mut lines, reference);
    lines
}

fn flights(bounds: &Bounds, sender: usize, receiver: usize) -> &[Flight] {
    bounds[receiver].get(&sender).map_or(&[], Vec::as_slice)
}

/// Fits each clock to one neighbour, over the links with the shortest round trips (Prim's algorithm).
fn along_tree(bounds: &Bounds, receivers: &[Vec<usize>], reference: usize) -> Vec<Line> {
    let least_delay = |from, to| flights(bounds, from, to).iter().map(Flight::delay).fold(f64::INFINITY, f64::min);
    let mut lines: Vec<Option<Line>> = vec![None; bounds.len()];
    let mut links = BinaryHeap::new();
    for root in [reference].into_iter().chain(0..bounds.len()) {
        links.push(Reverse((0, root, root)));
        while let Some(Reverse((_, clock, parent))) = links.pop() {
            if lines[clock].is_some() {
                continue;
            }
            let fit = |line| fit_to(&line, flights(bounds, parent, clock), flights(bounds, clock, parent));
            lines[clock] = Some(lines[parent].map(fit).unwrap_or_default());
            for &next in bounds[clock].keys().chain(&receivers[clock]).filter(|&&next| lines[next].is_none()) {
                links.push(Reverse(((least_delay(clock, next) + least_delay(next, clock)) as i64, next, clock)));
            }
        }
    }
    lines.into_iter().flatten().collect()
}

fn fit_to(parent: &Line, incoming: &[Flight], outgoing: &[Flight]) -> Line {
    let offset_and_cost = |slope: f64| {
        let line = Line { slope, ..Line::default() };
        let least = incoming.iter().map(|flight| parent.apply(flight.sent) - line.apply(flight.received));
        let most = outgoing.iter().map(|flight| parent.apply(flight.received) - line.apply(flight.sent));
        let (least, most) = (least.fold(f64::NEG_INFINITY, f64::max), most.fold(f64::INFINITY, f64::min));
        let offset = if least <= most { 0_f64.clamp(least, most) } else { least.midpoint(most) };
        (offset, VIOLATION_WEIGHT * (least - most).max(0.0) + offset.abs() + DRIFT_HORIZON * slope.abs())
    };
    // The cost is convex in the slope, so a ternary search finds its minimum.
    let cost = |slope| offset_and_cost(slope).1;
    let (mut low, mut high) = (-MOST_DRIFT, MOST_DRIFT);
    while high - low > 1e-15 {
        let third = (high - low) / 3.0;
        if cost(low + third) < cost(high - third) { high -= third } else { low += third }
    }
    let slope = if low.abs() < 1e-12 || cost(0.0) <= cost(low) { 0.0 } else { low };
    Line { offset: offset_and_cost(slope).0, slope, uncertainty: None }
}

fn slack(lines: &[Line], sender: usize, receiver: usize, flight: &Flight) -> f64 {
    lines[receiver].apply(flight.received) - lines[sender].apply(flight.sent)
}

/// What to add to the offsets so that the links outside the tree hold too (Bellman and Ford).
fn pushes(bounds: &Bounds, receivers: &[Vec<usize>], lines: &[Line]) -> Option<Vec<f64>> {
    let (mut pushes, mut is_queued) = (vec![0.0; lines.len()], vec![true; lines.len()]);
    let mut queue: VecDeque<usize> = (0..lines.len()).collect();
    for _ in 0..PUSHES_PER_CLOCK * lines.len() {
        let Some(sender) = queue.pop_front() else { return Some(pushes) };
        is_queued[sender] = false;
        for &receiver in &receivers[sender] {
            let slacks = flights(bounds, sender, receiver).iter().map(|flight| slack(lines, sender, receiver, flight));
            let needed = pushes[sender] - slacks.fold(f64::INFINITY, f64::min);
            if needed > pushes[receiver] + 0.25 {
                pushes[receiver] = needed;
                if !std::mem::replace(&mut is_queued[receiver], true) {
                    queue.push_back(receiver);
                }
            }
        }
    }
    None
}

/// A clock can move until the slack on some chain of messages to or from the reference is used up.
fn add_uncertainty(bounds: &Bounds, lines: &mut [Line], reference: usize) {
    let mut graph = DiGraph::<(), f64>::new();
    let nodes: Vec<NodeIndex> = lines.iter().map(|_| graph.add_node(())).collect();
    for (receiver, senders) in bounds.iter().enumerate() {
        for (&sender, hull) in senders {
            // The least drift that fits leaves no slack at the ends of a hull, however long the latency.
            let middle = hull[0].sent.midpoint(hull[hull.len() - 1].sent);
            let after = hull.partition_point(|flight| flight.sent < middle);
            let [a, b] = [&hull[after.saturating_sub(1)], &hull[after]];
            let weight = (middle - a.sent) / (b.sent - a.sent).max(1.0);
            let slack = (1.0 - weight) * slack(lines, sender, receiver, a) + weight * slack(lines, sender, receiver, b);
            graph.add_edge(nodes[sender], nodes[receiver], slack.abs());
        }
    }
    let from = dijkstra(&graph, nodes[reference], None, |edge| *edge.weight());
    let to = dijkstra(Reversed(&graph), nodes[reference], None, |edge| *petgraph::visit::EdgeRef::weight(&edge));
    for (line, node) in lines.iter_mut().zip(&nodes) {
        line.uncertainty = from.get(node).zip(to.get(node)).map(|(from, to)| from.max(*to));
    }
}
