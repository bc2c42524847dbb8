use crate::Error;
use crate::compare::kernel::{Kernel, Label};
use crate::compare::slices::SliceNote;
use crate::compare::slices::{Pick, SliceClock, SliceRule, Slices, Slicing};
use crate::detect::AnalyzedRun;
use crate::graph::{EventGraph, VertexKind};
use crate::pipeline::{Analysis, Options, analyze};
use crate::store::find_runs;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{CollectiveKind, CommId, Mark, Rank, ThreadId};
use std::collections::BTreeSet;
use tempfile::TempDir;

/// On three ranks. `program` takes the number of the run, from 0, and the rank.
fn record(runs: u32, program: impl Fn(u32, u32, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for run in 0..runs {
        write_run(&folder.path().join(format!("run{run}")), 3, |rank, script| program(run, rank, script));
    }
    folder
}

fn try_analysis(folder: &TempDir, slicing: Slicing) -> Result<Analysis, Error> {
    analyze(&[folder.path()], &Options { slicing: Some(slicing), ..Options::default() }, &|_, _| {})
}

fn slices(folder: &TempDir, cut: &str) -> Slices {
    try_analysis(folder, Slicing::by(cut.parse().unwrap())).unwrap().settings.remove(0).slices
}

/// For each slice, between the first two runs: `0` for zero, `+` for more, `?` for none.
fn shape(slices: &Slices) -> String {
    let sign = |distance: Option<f64>| distance.map_or('?', |raw| if raw == 0.0 { '0' } else { '+' });
    slices.list.iter().map(|slice| sign(slice.distance(0, 1).map(|distance| distance.raw))).collect()
}

fn names(slices: &Slices) -> Vec<&str> {
    slices.list.iter().map(|slice| slice.name.as_str()).collect()
}

fn gather(is_swapped: bool, rank: u32, script: &mut Script) {
    match rank {
        0 => (if is_swapped { [2, 1] } else { [1, 2] }).into_iter().for_each(|from| script.at(10).recv_any(from, 0)),
        _ => script.at(11).send(0, 0),
    }
}

/// Four steps, each a gather between collectives. Run 1 is slower, and takes another order in step 2.
fn stepping(run: u32, rank: u32, script: &mut Script) {
    let [halo, sum] = ["halo", "sum"].map(|name| script.name(name));
    script.duration.0 = 1000 * u64::from(1 + run);
    for step in 0..4 {
        script.mark(Mark::Step(10 + step));
        script.mark(Mark::Begin(halo));
        gather(run == 1 && step == 2, rank, script);
        script.mark(Mark::End);
        script.mark(Mark::Begin(sum));
        script.at(12).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
        script.mark(Mark::End);
        script.at(13).barrier();
    }
}

#[test]
fn each_cut_shows_a_difference_only_where_it_is() {
    let folder = record(2, stepping);
    let expected = [
        ("barriers", "00+00", "barrier 2 to barrier 3"),
        ("collectives", "0000+0000", "collective 4 to collective 5"),
        ("steps", "000+0", "step 12"),
        ("region:halo", "00+0", "halo, visit 3"),
        ("regions", "+0", "halo"),
        ("logical:5", "0++0", "logical time 10 to 15"),
        ("count:2", "++", "part 2 of 2"),
    ];
    for (cut, shown, name) in expected {
        let slices = slices(&folder, cut);
        assert_eq!(shape(&slices), shown, "{cut}");
        assert_eq!(names(&slices)[shown.rfind('+').unwrap()], name, "{cut}");
    }
}

#[test]
fn a_slower_run_is_at_distance_zero_in_every_window_of_wall_time() {
    let folder = record(2, |run, rank, script| {
        script.duration.0 = 1000 * u64::from(1 + 2 * run);
        (0..10).for_each(|_| gather(false, rank, script));
    });
    let slices = slices(&folder, "wall:0.000005");
    assert_eq!((shape(&slices).as_str(), names(&slices)[1]), ("00000", "0.000005 s to 0.00001 s"));
    assert!(slices.list.iter().all(|slice| !slice.stands_out()));
}

#[test]
fn a_barrier_of_some_ranks_cuts_nothing() {
    let folder = record(2, |_, rank, script| {
        if rank > 0 {
            script.join(CommId(1), [1, 2]);
            script.barrier();
        }
    });
    let slices = slices(&folder, "barriers");
    assert_eq!(names(&slices), ["start to end"]);
    assert_eq!(slices.notes, [SliceNote::NoBarrier]);
}

#[test]
fn a_barrier_cuts_the_other_threads_of_its_rank_too() {
    let folder = record(2, |run, rank, script| {
        for step in 0..3 {
            script.thread = ThreadId(1);
            gather(run == 1 && step == 1, rank, script);
            script.thread = ThreadId(0);
            script.barrier();
        }
    });
    assert_eq!(shape(&slices(&folder, "barriers")), "0+00");
}

#[test]
fn a_run_with_fewer_slices_differs_in_those_that_it_lacks() {
    let folder = record(2, |run, _, script| (0..2 + 2 * run).for_each(|_| script.barrier()));
    let slices = slices(&folder, "barriers");
    assert_eq!(shape(&slices), "00+++");
    assert_eq!(slices.notes[0], SliceNote::Uneven { least: 3, most: 5 });
}

#[test]
fn being_cut_short_is_no_difference_and_leaves_later_slices_without_a_distance() {
    let program = |swapped_step| {
        move |run: u32, rank: u32, script: &mut Script| {
            for step in 0..4 {
                if run == 1 && step == 2 && rank == 0 {
                    return script.cut();
                }
                gather(run == 1 && step == swapped_step, rank, script);
                if run == 1 && step == 2 {
                    return script.cut();
                }
                script.barrier();
            }
        }
    };
    assert_eq!(shape(&slices(&record(2, program(9)), "barriers")), "000??");
    assert_eq!(shape(&slices(&record(2, program(0)), "barriers")), "+00??");
    assert_eq!(shape(&slices(&record(2, program(9)), "count:3")), "00?");
}

#[test]
fn regions_are_compared_by_name_in_whatever_order_runs_enter_them() {
    let folder = record(2, |run, rank, script| {
        let [log, halo] = ["log", "halo"].map(|name| script.name(name));
        let marks = [Mark::Begin(log), Mark::End, Mark::Begin(halo), Mark::Begin(halo), Mark::End];
        marks[2 * (1 - run as usize)..].iter().for_each(|&mark| script.mark(mark));
        gather(false, rank, script);
    });
    let by_name = slices(&folder, "regions");
    assert_eq!((names(&by_name), shape(&by_name)), (vec!["halo", "log"], "00".to_owned()));
    assert_eq!(names(&slices(&folder, "region:halo")), ["halo, visit 1"]);
    let notes = slices(&folder, "region:hallo").notes;
    assert!(
        matches!(&notes[..], [SliceNote::NoSuchRegion { wanted, others }] if wanted == "hallo" && others[0] == "halo")
    );
    assert_eq!(slices(&folder, "steps").notes, [SliceNote::NoSteps]);
}

#[test]
fn the_post_of_a_wildcard_is_marked_as_the_source_and_the_busier_calls_are_not() {
    let folder = record(2, |run, rank, script| {
        script.at(1).barrier();
        for from in if run == 0 { [1, 2] } else { [2, 1] } {
            if rank == 0 {
                let request = script.at(20).irecv(None, Some(0));
                let message = script.message(from, 0);
                script.at(21).wait(request, message);
            } else if rank == from {
                script.at(22).send(0, 0);
            }
        }
        script.at(1).barrier();
    });
    let stacks = slices(&folder, "barriers").stacks;
    let found: Vec<_> = stacks.iter().map(|it| (it.path.own().line.unwrap(), it.events, it.source)).collect();
    assert_eq!(found, [(1, 12, None), (21, 4, None), (22, 4, None), (20, 2, Some(0))]);
}

#[test]
fn a_policy_may_choose_ranks_and_stretches_before_barriers() {
    let folder = record(2, stepping);
    let shape_of = |slicing| shape(&try_analysis(&folder, slicing).unwrap().settings[0].slices);
    let senders = Slicing { ranks: Some(vec![Rank(1), Rank(2)]), ..Slicing::by(SliceRule::Barriers) };
    assert_eq!(shape_of(Slicing { with_neighbours: false, ..senders }), "00000");
    let before = |length| Slicing::by(SliceRule::BeforeBarriers { clock: SliceClock::Logical, length });
    assert_eq!([shape_of(before(1)), shape_of(before(3))], ["0000", "00+0"]);
}

#[test]
fn too_many_slices_are_refused_before_they_are_made() {
    let folder = record(2, |_, _, script| script.clock.0 = 1 << 50);
    for cut in ["wall:1e-9", "count:4000000000"] {
        let result = try_analysis(&folder, Slicing::by(cut.parse().unwrap()));
        assert!(matches!(result, Err(Error::TooManySlices { .. })), "{cut}");
    }
}

#[test]
fn a_misspelt_cut_or_pick_is_refused() {
    for cut in
        ["barrier", "barriers:2", "logical", "logical:0", "logical:1.5", "wall:-1", "wall:nan", "count:0", "region:"]
    {
        assert!(cut.parse::<SliceRule>().is_err(), "{cut}");
    }
    for pick in ["max", "threshold", "threshold:x", "ks:2", "rising-median:-1"] {
        assert!(pick.parse::<Pick>().is_err(), "{pick}");
    }
    assert_eq!("region:app::solve".parse(), Ok(SliceRule::Region("app::solve".to_owned())));
}

/// By the definition, a vertex at a time.
fn obvious_slice(graph: &EventGraph, cut: &SliceRule, slice: usize) -> BTreeSet<usize> {
    let (mut vertices, times) = (BTreeSet::new(), graph.logical_times());
    for lane in &graph.lanes {
        for vertex in lane.vertices.clone() {
            let barriers = |end| {
                graph.vertices[lane.vertices.start..end].iter().filter(|it| it.kind == VertexKind::Barrier).count()
            };
            let is_inside = match *cut {
                SliceRule::Windows { length, stride, .. } => {
                    (slice as u64 * stride..slice as u64 * stride + length).contains(&times[vertex].into())
                }
                _ => slice == barriers(vertex) || slice == barriers(vertex + 1),
            };
            let partner = graph.vertices[vertex].partner.filter(|&other| graph.lane_of(other).rank != lane.rank);
            vertices.extend([Some(vertex), partner.map(|it| it.index())].into_iter().flatten().filter(|_| is_inside));
        }
    }
    vertices
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..ProptestConfig::default() })]

    /// Each message is received some steps after it is sent, so that many cross a boundary.
    #[test]
    fn slices_are_the_subgraphs_that_the_definition_gives(
        runs in prop::collection::vec(prop::collection::vec((0..4_u32, 0..3_u32, 0..6_usize), 0..30), 2),
        window in prop::option::of((1..5_u64, 0..4_u64)),
    ) {
        let folder = record(2, |run, rank, script| {
            let steps = &runs[run as usize];
            for now in 0..steps.len() + 6 {
                match steps.get(now) {
                    Some((3, ..)) => script.barrier(),
                    Some(&(from, to, _)) if from == rank => script.send(to, now as u32),
                    _ => {}
                }
                let due = steps.iter().zip(0..).filter(|&(&(from, to, delay), sent)| from < 3 && to == rank && sent + delay == now);
                due.for_each(|(&(from, ..), sent)| script.recv(from, sent as u32));
            }
        });
        let cut = window.map_or(SliceRule::Barriers, |(stride, more)| SliceRule::Windows { clock: SliceClock::Logical, length: stride + more, stride });
        let found = try_analysis(&folder, Slicing::by(cut.clone())).unwrap().settings.remove(0).slices.list;
        let graphs: Vec<EventGraph> = find_runs(folder.path()).unwrap().iter().map(|run| AnalyzedRun::of(run).unwrap().graph).collect();
        // A run's last window is the first that reaches its end.
        let has_ended = |graph: &EventGraph, number: usize| match cut {
            SliceRule::Windows { length, stride, .. } if number > 0 => graph.logical_times().iter().all(|&time| u64::from(time) < (number as u64 - 1) * stride + length),
            _ => false,
        };
        for (number, slice) in found.iter().enumerate() {
            let [a, b] = [&graphs[0], &graphs[1]].map(|graph| {
                let vertices = obvious_slice(graph, &cut, number).into_iter().filter(|_| !has_ended(graph, number));
                graph.labelled(Label::Message).induced(&vertices.map(|it| it..it + 1).collect::<Vec<_>>()).with_marked_starts()
            });
            prop_assert_eq!(slice.distance(0, 1), Some(Kernel::default().distances(&[&a, &b])[0][1]));
        }
        prop_assert!(graphs.iter().all(|graph| has_ended(graph, found.len()) || obvious_slice(graph, &cut, found.len()).is_empty()));
    }
}
