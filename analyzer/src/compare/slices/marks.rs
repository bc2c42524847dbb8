//! Cuts at the steps and regions that the program marks.

use super::SliceNote;
use super::cuts::{Cuts, by_job};
use crate::detect::AnalyzedRun;
use crate::graph::Lane;
use crate::names::Names;
use racetrace_trace::{Mark, NameId, Trace};
use std::collections::BTreeSet;
use std::ops::Range;

/// A step lasts until the next begins, on all threads of its rank.
pub(super) fn steps(analyzed: &AnalyzedRun, lanes: &[&Lane]) -> Cuts {
    let mut cuts = Cuts::default();
    for job in by_job(lanes) {
        let first = cuts.count;
        for rank in job {
            let marks = trace_of(analyzed, rank[0]).marks.iter();
            let steps: Vec<(usize, u64)> = marks
                .filter_map(
                    |it| if let Mark::Step(step) = it.mark { Some((it.events_before as usize, step)) } else { None },
                )
                .collect();
            let Some(&(_, first_step)) = steps.first() else { continue };
            let names = steps.iter().map(|(_, step)| format!("step {step}"));
            let names = std::iter::once(format!("before step {first_step}")).chain(names);
            cuts.names.extend(names.skip(cuts.count - first));
            cuts.count = cuts.names.len();
            for lane in rank {
                cuts.deal(lane.vertices.clone(), |vertex| {
                    let event = analyzed.graph.vertices[vertex].event.index();
                    let slice = first + steps.partition_point(|&(events_before, _)| events_before <= event);
                    slice..slice + 1
                });
            }
        }
    }
    if cuts.count == 0 { Cuts::none(SliceNote::NoSteps) } else { cuts }
}

pub(super) fn regions(analyzed: &AnalyzedRun, lanes: &[&Lane]) -> Cuts {
    let (mut cuts, mut names) = (Cuts::default(), Names::default());
    for lane in lanes {
        visits_of(analyzed, lane)
            .into_iter()
            .for_each(|(name, vertices)| cuts.add(names.number(name) as usize, vertices));
    }
    cuts.names = names.to_vec();
    if cuts.count == 0 { Cuts::none(SliceNote::NoRegions) } else { cuts }
}

pub(super) fn visits(analyzed: &AnalyzedRun, lanes: &[&Lane], wanted: &str) -> Cuts {
    const NAMES_SHOWN: usize = 10;
    let (mut cuts, mut others) = (Cuts::default(), BTreeSet::new());
    for job in by_job(lanes) {
        let first = cuts.count;
        for lane in job.flatten() {
            let (own, rest): (Vec<_>, Vec<_>) = visits_of(analyzed, lane).into_iter().partition(|it| it.0 == wanted);
            own.into_iter().zip(first..).for_each(|((_, vertices), slice)| cuts.add(slice, vertices));
            others.extend(rest.into_iter().map(|(name, _)| name));
        }
    }
    match others.into_iter().take(NAMES_SHOWN).map(str::to_owned).collect::<Vec<_>>() {
        _ if cuts.count > 0 => cuts,
        others if others.is_empty() => Cuts::none(SliceNote::NoRegions),
        others => Cuts::none(SliceNote::NoSuchRegion { wanted: wanted.to_owned(), others }),
    }
}

fn trace_of<'a>(analyzed: &'a AnalyzedRun, lane: &Lane) -> &'a Trace {
    &analyzed.process(lane.job, lane.rank).trace
}

/// The regions that a lane's thread entered, in order, each with its vertices. A region that is
/// never ended lasts to the end of the lane, and one entered from within itself is no new visit.
fn visits_of<'a>(analyzed: &'a AnalyzedRun, lane: &Lane) -> Vec<(&'a str, Range<usize>)> {
    let (trace, vertices) = (trace_of(analyzed, lane), &analyzed.graph.vertices[lane.vertices.clone()]);
    let mut visits: Vec<(&str, Range<usize>)> = Vec::new();
    // Each open region with its visit, if it began one.
    let mut open: Vec<(usize, Option<usize>)> = Vec::new();
    let mut is_open = vec![false; trace.names.len()];
    for mark in trace.marks.iter().filter(|mark| mark.thread == lane.thread) {
        let at = lane.vertices.start + vertices.partition_point(|it| it.event.index() < mark.events_before as usize);
        match mark.mark {
            Mark::Begin(NameId(name)) if is_open[name as usize] => open.push((name as usize, None)),
            Mark::Begin(NameId(name)) => {
                is_open[name as usize] = true;
                open.push((name as usize, Some(visits.len())));
                visits.push((&trace.names[name as usize], at..lane.vertices.end));
            }
            Mark::End => {
                if let Some((name, Some(visit))) = open.pop() {
                    (is_open[name], visits[visit].1.end) = (false, at);
                }
            }
            Mark::Step(_) => {}
        }
    }
    visits
}
