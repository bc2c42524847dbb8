use super::*;
use crate::pipeline::{Options, analyze};
use racetrace_synthetic::{Script, racing_gather, write_run};
use racetrace_trace::{Form, Operation};
use tempfile::TempDir;

type Program<'a> = &'a dyn Fn(u32, &mut Script);

fn folder_of(ranks: u32, programs: &[Program<'_>]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, program) in programs.iter().enumerate() {
        write_run(&folder.path().join(format!("run{number}")), ranks, program);
    }
    folder
}

fn pair(ranks: u32, programs: [Program<'_>; 2]) -> Window {
    let folder = folder_of(ranks, &programs);
    let runs = crate::store::find_runs(folder.path()).unwrap();
    Window::of_pair([&runs[0], &runs[1]], &Symbols::new()).unwrap()
}

/// The rank that sent what each run received at the focus, found by following the message.
fn senders_at_focus(window: &Window) -> [u32; 2] {
    [0, 1].map(|side| {
        let message = window.cuts[side].event(window.cuts[1].focus.spot).unwrap().message.as_ref().unwrap();
        let OtherEnd::At(send) = message.other_end else { panic!("its send is not shown") };
        assert!(message.races && window.cuts[side].event(send).unwrap().message.as_ref().unwrap().races);
        window.rows[send.row].rank.0
    })
}

#[test]
fn small_runs_are_shown_whole_and_opened_where_they_part() {
    let window = pair(4, [&racing_gather(4, 3, 0, 1), &racing_gather(4, 3, 1, 3)]);
    assert!(window.cuts.iter().all(|cut| cut.events().count() == cut.all_events));
    assert_eq!(window.cuts[1].focus, Focus { spot: Spot { row: 0, index: 5 }, reason: Reason::Divergence });
    assert_eq!(senders_at_focus(&window), [1, 3]);
    let differences: Vec<_> = (0..4).map(|row| window.cuts[0].first_difference(&window.cuts[1], row)).collect();
    assert_eq!(differences, [Some(5), None, None, None]);
    assert_eq!(window.cuts[0].event(window.cuts[1].focus.spot).unwrap().call.place.line, Some(10));
}

#[test]
fn a_window_on_long_runs_has_the_same_size_however_long_they_are() {
    let shown = [800, 3000].map(|rounds| {
        let window = pair(3, [&racing_gather(3, rounds, 0, 1), &racing_gather(3, rounds, 400, 2)]);
        assert_eq!(senders_at_focus(&window), [1, 2]);
        assert_eq!(window.rows[0].positions.start + window.cuts[1].focus.spot.index, 1 + 400 * 3);
        window.cuts[0].events().count()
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
    let steps = |row: usize| window.cuts[0].stretches[row].events.iter().map(|it| it.step).collect::<Vec<_>>();
    assert_eq!((steps(0), steps(2)), (vec![0, 2, 3, 4, 6, 7, 8, 9], vec![0, 1, 4, 5, 8, 9]));
    assert_eq!(window.cuts[1].focus, Focus { spot: Spot { row: 0, index: 1 }, reason: Reason::Race });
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
    let hung = &window.cuts[1];
    assert_eq!(hung.focus, Focus { spot: Spot { row: 1, index: 1 }, reason: Reason::Stop });
    assert_eq!(hung.stretches[1].blocked.as_ref().unwrap().place.line, Some(5));
    assert_eq!(hung.stretches[0].events[1].message.as_ref().unwrap().other_end, OtherEnd::Unmatched);
    assert_eq!(hung.first_difference(&window.cuts[0], 1), None);
}

#[test]
fn runs_that_part_nearby_share_a_window_and_the_budget_ends_the_reading() {
    let programs =
        [(0, 1), (0, 1), (10, 2), (12, 2), (900, 2)].map(|(turn, early)| racing_gather(3, 1000, turn, early));
    let folder = folder_of(3, &programs.each_ref().map(|it| it as Program<'_>));
    let analysis = analyze(&[folder.path()], &Options::default(), &|_, _| ()).unwrap();
    let names = |budget| -> Vec<String> {
        let windows = around_findings(&analysis, budget).unwrap().remove(0).1;
        windows.iter().map(|it| it.cuts.iter().map(|cut| &*cut.name).collect::<Vec<_>>().join(" ")).collect()
    };
    assert_eq!(names(Budget { shown: usize::MAX, read: usize::MAX }), ["run0 run2 run3 run1", "run0 run4"]);
    assert_eq!(names(Budget { shown: usize::MAX, read: 1 }), ["run0 run2"]);
    assert_eq!(names(Budget { shown: 1, read: usize::MAX }), ["run0 run2"]);
}
