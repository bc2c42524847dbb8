use super::*;
use racetrace_analyzer::pipeline::{Options, analyze_some};
use racetrace_analyzer::workers::Alone;
use racetrace_synthetic::{Script, racing_gather, write_run};
use racetrace_trace::{Form, Operation};
use tempfile::TempDir;

type RankProgram<'a> = &'a dyn Fn(u32, &mut Script);

fn folder_of(ranks: u32, programs: &[RankProgram<'_>]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, program) in programs.iter().enumerate() {
        write_run(&folder.path().join(format!("run{number}")), ranks, program);
    }
    folder
}

fn pair(ranks: u32, programs: [RankProgram<'_>; 2]) -> Window {
    let folder = folder_of(ranks, &programs);
    let runs = racetrace_analyzer::store::find_runs(folder.path()).unwrap();
    of_pair([&runs[0], &runs[1]], &[]).unwrap()
}

/// The rank that sent what each run received at the focus, found by following the message.
fn senders_at_focus(window: &Window) -> [u32; 2] {
    [0, 1].map(|side| {
        let message = window.panels[side].marker(window.panels[1].focus.spot).unwrap().message.as_ref().unwrap();
        let OtherEnd::At(send) = message.other_end else { panic!("its send is not shown") };
        assert!(message.races && window.panels[side].marker(send).unwrap().message.as_ref().unwrap().races);
        window.rows[send.row].rank.0
    })
}

#[test]
fn small_runs_are_shown_whole_and_opened_where_they_part() {
    let window = pair(4, [&racing_gather(4, 3, 0, 1), &racing_gather(4, 3, 1, 3)]);
    assert!(window.panels.iter().all(|panel| panel.events() == panel.all_events));
    assert_eq!(window.panels[1].focus, Focus { spot: Spot { row: 0, index: 5 }, reason: Reason::Divergence });
    assert_eq!(senders_at_focus(&window), [1, 3]);
    let overlay = Overlay::of(&window, [0, 1]);
    assert_eq!(overlay.forks, [Some(5), None, None, None]);
    let senders =
        overlay.highlights.map(|arrows| arrows.iter().map(|&(send, pen)| (send.row, pen)).collect::<Vec<_>>());
    assert_eq!(senders, [[(3, Pen::Rival), (1, Pen::Taken)], [(1, Pen::Rival), (3, Pen::Taken)]]);
    assert_eq!(window.panels[0].marker(window.panels[1].focus.spot).unwrap().call.place.line, Some(10));
}

#[test]
fn a_window_on_long_runs_has_the_same_size_however_long_they_are() {
    let shown = [800, 3000].map(|rounds| {
        let window = pair(3, [&racing_gather(3, rounds, 0, 1), &racing_gather(3, rounds, 400, 2)]);
        assert_eq!(senders_at_focus(&window), [1, 2]);
        assert_eq!(window.rows[0].positions.start + window.panels[1].focus.spot.index, 1 + 400 * 3);
        window.panels[0].events()
    });
    assert!(shown[0] == shown[1] && shown[0] <= 1600, "{shown:?}");
}

#[test]
fn of_many_ranks_those_that_sent_the_racing_messages_are_shown() {
    let window = pair(100, [&racing_gather(100, 2, 0, 1), &racing_gather(100, 2, 1, 93)]);
    assert_eq!((window.rows.len(), senders_at_focus(&window)), (16, [1, 93]));
}

#[test]
fn steps_follow_messages_and_line_up_barriers() {
    let window = pair(3, [&racing_gather(3, 2, 0, 1), &racing_gather(3, 2, 0, 1)]);
    let steps = |row: usize| window.panels[0].tracks[row].markers.iter().map(|it| it.step).collect::<Vec<_>>();
    assert_eq!((steps(0), steps(2)), (vec![0, 2, 3, 4, 6, 7, 8, 9], vec![0, 1, 4, 5, 8, 9]));
    assert_eq!(window.panels[1].focus, Focus { spot: Spot { row: 0, index: 1 }, reason: Reason::Race });
}

#[test]
fn a_rank_that_leaves_a_collective_early_is_not_lined_up_with_the_others() {
    let program = |rank: u32, script: &mut Script| {
        (rank == 1).then(|| script.recv(0, 0));
        script.barrier();
        (rank == 0).then(|| script.send(1, 0));
    };
    let window = pair(3, [&program, &program]);
    let steps = |row: usize| window.panels[0].tracks[row].markers.iter().map(|it| it.step).collect::<Vec<_>>();
    assert_eq!([0, 1, 2].map(steps), [vec![0, 1, 2, 3], vec![0, 3, 4, 5], vec![0, 4, 5]]);
}

#[test]
fn a_run_that_hangs_is_opened_where_it_stopped_and_does_not_differ_there() {
    let program = |hangs: bool| {
        move |rank: u32, script: &mut Script| match (rank, hangs) {
            (0, _) => script.send(1, 0),
            (_, false) => script.recv(0, 0),
            (_, true) => {
                let pattern = script.pattern(Some(0), Some(7));
                script.at(5).hang("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking });
            }
        }
    };
    let window = pair(2, [&program(false), &program(true)]);
    let hung = &window.panels[1];
    assert_eq!(hung.focus, Focus { spot: Spot { row: 1, index: 1 }, reason: Reason::Stop });
    let blocked = &hung.tracks[1].markers[1];
    assert_eq!((blocked.glyph, blocked.call.place.line), (Glyph::Blocked, Some(5)));
    assert_eq!(hung.tracks[0].markers[1].message.as_ref().unwrap().other_end, OtherEnd::Unmatched);
    assert_eq!(Overlay::of(&window, [0, 1]).forks, [None, None]);
}

/// The windows of runs in which rank `early` comes first in one round.
fn windows(rounds: u32, runs: &[(u32, u32)], room: usize) -> Vec<Window> {
    let programs: Vec<_> = runs.iter().map(|&(round, early)| racing_gather(3, rounds, round, early)).collect();
    let folder = folder_of(3, &programs.iter().map(|it| it as RankProgram<'_>).collect::<Vec<_>>());
    let (runs, mut stage) =
        (racetrace_analyzer::store::find_runs(folder.path()).unwrap(), WindowStage::with_room(room));
    let analysis = analyze_some(&Alone, folder.path(), &runs, &Options::default(), &mut [&mut stage], &|_, _| ())
        .unwrap()
        .unwrap();
    stage.finish(&analysis).into_iter().map(|(_, window)| window).collect()
}

fn names(windows: &[Window]) -> Vec<String> {
    windows.iter().map(|it| it.panels.iter().map(|panel| &*panel.name).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn runs_that_differ_nearby_share_a_window_and_new_patterns_come_before_repeats() {
    let all = windows(1000, &[(0, 1), (10, 2), (0, 1), (12, 2), (900, 2)], usize::MAX);
    assert_eq!(names(&all), ["run0 run1 run3 run2", "run0 run4"]);
    let between_others = Overlay::of(&all[0], [1, 2]).focus;
    assert_eq!(between_others, Focus { reason: Reason::Difference, ..all[0].panels[1].focus });
}

#[test]
fn without_room_the_most_telling_pair_is_kept_although_it_comes_late() {
    assert_eq!(names(&windows(1000, &[(0, 1), (0, 1), (0, 1), (900, 2), (10, 2)], 0)), ["run0 run3"]);
}

#[test]
fn each_of_many_runs_shares_a_window_with_the_reference() {
    let all = windows(1, &[(0, 1); 60], usize::MAX);
    let shown: Vec<_> = all.iter().map(|window| (&*window.panels[0].name, window.panels.len() - 1)).collect();
    assert_eq!(shown, [("run0", 47), ("run0", 12)]);
}

#[test]
fn of_runs_in_segments_the_one_in_which_they_first_differ_is_shown() {
    let programs = [(0, 1), (700, 2)].map(|(round, early)| racing_gather(3, 1000, round, early));
    let folder = folder_of(3, &[&programs[0], &programs[1]]);
    let (mut runs, mut stage) =
        (racetrace_analyzer::store::find_runs(folder.path()).unwrap(), WindowStage::with_room(usize::MAX));
    runs.iter_mut().for_each(|run| run.segment_calls = Some(200));
    let analysis = analyze_some(&Alone, folder.path(), &runs, &Options::default(), &mut [&mut stage], &|_, _| ())
        .unwrap()
        .unwrap();
    let windows = Vec::from_iter(stage.finish(&analysis).into_iter().map(|(_, window)| window));
    assert_eq!(
        (names(&windows), windows[0].panels[1].focus.reason),
        (vec!["run0 run1".to_owned()], Reason::Divergence)
    );
}
