//! Figures across runs and settings.

use super::attribution::held_up;
use super::*;
use crate::store::{Exit, Manifest};
use crate::timing::{Category, Spread, Topic};
use racetrace_synthetic::write_manifest;
use racetrace_trace::Rank;

#[test]
fn spreads_cover_the_complete_runs_and_the_median_run_stands_for_them() {
    let folder = TempDir::new().unwrap();
    for (name, length) in [("a", 30), ("b", 10), ("c", 20), ("d", 1)] {
        write_run(&folder.path().join(name), 2, |rank, script| {
            script.during(length * u64::from(rank), length).barrier();
            if name == "d" {
                script.cut();
            }
        });
    }
    let setting = timing_of(folder.path()).settings.remove(0);
    assert_eq!((setting.runs.len(), &setting.compared_runs[..], setting.typical_run), (4, &[0, 1, 2][..], 2));
    assert_eq!(setting.elapsed, Spread { min: 0.01, median: 0.02, max: 0.03 });
    assert_eq!(setting.ranks[0].times.collective_wait, setting.elapsed);
    assert_eq!(setting.times.compute, Spread { min: 0.005, median: 0.01, max: 0.015 });
}

#[test]
fn a_hold_up_that_comes_back_in_every_run_is_no_noise() {
    let folder = TempDir::new().unwrap();
    for (name, slow) in [("a", &[0][..]), ("b", &[0, 3]), ("c", &[0])] {
        write_run(&folder.path().join(name), 6, |rank, script| held_up(slow, rank, script));
    }
    let ranks = |run: &RunTiming| run.noise.iter().map(|it| it.rank).collect::<Vec<_>>();
    assert_eq!(timing_of(folder.path()).runs.iter().map(ranks).collect::<Vec<_>>(), [vec![], vec![Rank(3)], vec![]]);
}

#[test]
fn scaling_gives_speed_up_efficiency_and_the_part_that_grows() {
    let folder = TempDir::new().unwrap();
    for (ranks, elapsed) in [(10, 25), (1, 100), (2, 50)] {
        let path = folder.path().join(format!("np{ranks}"));
        write_run(&path, ranks, |_, script| script.during(100 / u64::from(ranks), elapsed).barrier());
        let parameters = [("np".to_owned(), ranks.to_string())].into();
        write_manifest(&path, &Manifest { parameters, exit: Exit::Code(0), ..Manifest::default() });
    }
    let [series] = &timing_of(folder.path()).scaling[..] else { panic!("one parameter varies") };
    let points: Vec<_> = series.points.iter().map(|it| (it.ranks, it.speedup, it.efficiency, it.grows)).collect();
    assert_eq!(
        points,
        [(1, 1.0, Some(1.0), None), (2, 2.0, Some(1.0), None), (10, 4.0, Some(0.4), Some(Category::Transfer))]
    );
    assert_eq!([0, 2].map(|point| series.points[point].total.transfer), [ms(0), ms(150)]);
}

#[test]
fn the_total_of_noise_covers_the_hold_ups_that_are_not_listed() {
    let timing = timing(1, |_, script| {
        (1..=3000).for_each(|pass| script.until(pass + 10 * ((pass + 10) / 20)).barrier());
    });
    let (run, findings) = (&timing.runs[0], &timing.settings[0].findings);
    assert_eq!((run.noise.len(), run.noise_total.count, run.noise_total.seconds), (100, 150, ms(1500)));
    assert!(findings.iter().any(|it| it.seconds == ms(1500) && it.topic == Topic::Noise), "{findings:?}");
}

#[test]
fn a_rank_stands_out_only_in_the_runs_in_which_it_leads() {
    let folder = TempDir::new().unwrap();
    for leader in 0..3 {
        write_run(&folder.path().join(format!("run{leader}")), 3, |rank, script| {
            let mut start = 0;
            for late in 0..3 {
                let end = start + if late == leader { 30 } else { 20 };
                script.at(1).until(start).barrier();
                script.at(2).during(if rank == late { end } else { start }, end).barrier();
                start = end;
            }
        });
    }
    let timing = timing_of(folder.path());
    let setting = &timing.settings[0];
    let Topic::Blame { row, agreeing_runs, .. } = setting.findings[1].topic else { panic!("{:?}", setting.findings) };
    assert_eq!((timing.typical(setting).blame[row].ranks[0].rank, agreeing_runs), (Rank(1), 1));
}
