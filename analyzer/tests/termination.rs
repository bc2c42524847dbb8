//! How constructed runs ended, and what their endings and their consistency do to the verdict.

use racetrace_analyzer::detect::termination::{Cut, FailureKind, Termination};
use racetrace_analyzer::matching::Unpaired;
use racetrace_analyzer::pipeline::{Analysis, Aspect, Doubt, Options, Verdict, analyze};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{Script, write_manifest, write_run};
use racetrace_trace::{Death, Form, Nanos, Operation, SendMode};
use tempfile::TempDir;

const SECOND: u64 = 1_000_000_000;

/// Each run lasts ten seconds. `program` takes the number of the run, from 0, and the rank.
fn analysis(exits: &[Exit], ranks: u32, program: impl Fn(usize, u32, &mut Script)) -> Analysis {
    let folder = TempDir::new().unwrap();
    for (run, &exit) in exits.iter().enumerate() {
        let path = folder.path().join(format!("run{run}"));
        write_run(&path, ranks, |rank, script| program(run, rank, script));
        write_manifest(&path, &Manifest { exit, started: Some(0), seconds: 10.0, ..Manifest::default() });
    }
    analyze(&[folder.path()], &Options::default(), &|_, _| {}).unwrap()
}

/// Two runs end well. The third ends with `exit`, after its ranks have done what `ending` says.
fn beside_good_runs(exit: Exit, ending: impl Fn(u32, &mut Script)) -> (Verdict, Termination) {
    let result = analysis(&[Exit::Code(0), Exit::Code(0), exit], 3, |run, rank, script| {
        script.barrier();
        if run == 2 {
            ending(rank, script);
        }
    });
    (result.verdict, result.runs[2].termination.clone())
}

fn wait_for(script: &mut Script, from: Option<u32>) {
    script.hang("MPI_Recv", Operation::Receive { pattern: script.pattern(from, Some(0)), form: Form::Blocking });
}

fn is_deadlock((verdict, termination): (Verdict, Termination)) -> bool {
    let is_deadlock = termination.failure().is_some_and(|failure| failure.kind == FailureKind::Deadlock);
    assert_eq!(is_deadlock, verdict == Verdict::NonDeterministic, "{termination:?}");
    is_deadlock
}

#[test]
fn an_error_status_beside_a_success_or_another_status_is_a_difference_in_ending() {
    for (statuses, verdict) in
        [([0, 3], Verdict::NonDeterministic), ([2, 3], Verdict::NonDeterministic), ([3, 3], Verdict::Inconclusive)]
    {
        let result = analysis(&statuses.map(Exit::Code), 2, |_, _, script| script.barrier());
        assert_eq!(result.verdict, verdict, "{statuses:?}");
        assert_eq!(result.settings[0].differs_in == [Aspect::Ending], verdict == Verdict::NonDeterministic);
    }
}

/// As launchers, scripts and schedulers report an end from outside.
fn outside_endings() -> impl Iterator<Item = Exit> {
    let statuses = [137, 143, 138, 140, 152, 124, 110, 9, 15, 1].map(Exit::Code);
    statuses.into_iter().chain([Exit::Signal(9), Exit::Signal(10), Exit::Interrupted, Exit::TimedOut])
}

fn die(script: &mut Script, death: Death) {
    script.writer().death_record().unwrap().set(Some(death));
    script.cut();
}

#[test]
fn a_kill_during_progress_is_no_difference_however_the_launcher_reports_it() {
    for exit in outside_endings().chain([Exit::Unobserved]) {
        let (verdict, termination) = beside_good_runs(exit, |rank, script| {
            script.clock = Nanos(9 * SECOND);
            if rank == 0 { script.cut() } else { wait_for(script, Some(0)) }
        });
        assert!(verdict == Verdict::Deterministic && matches!(termination, Termination::CutShort(_)), "{exit:?}");
    }
}

#[test]
fn a_run_that_had_stalled_has_stalled_whoever_ended_it() {
    for exit in outside_endings() {
        let ending = |rank, script: &mut Script| if rank == 0 { script.cut() } else { wait_for(script, Some(0)) };
        let (verdict, termination) = beside_good_runs(exit, ending);
        assert!(verdict == Verdict::Inconclusive && matches!(termination, Termination::Stalled), "{exit:?}");
    }
}

#[test]
fn a_ranks_death_is_a_failure_unless_it_answers_an_end_from_outside() {
    use Death::{Exit as Exited, Killed, Signal};
    use libc::{SIGALRM, SIGPIPE, SIGUSR1};
    let cases = [
        (Exit::Code(0), [Some(Signal(SIGPIPE)), None], Some(FailureKind::Signal(SIGPIPE))),
        (Exit::Code(0), [Some(Signal(SIGALRM)), None], Some(FailureKind::Signal(SIGALRM))),
        (Exit::Code(138), [Some(Signal(SIGUSR1)), None], Some(FailureKind::Signal(SIGUSR1))),
        (Exit::Code(110), [Some(Exited(110)), None], Some(FailureKind::Exit(110))),
        (Exit::Code(110), [Some(Exited(1)), None], None),
        (Exit::Code(3), [Some(Killed(SIGUSR1)), Some(Exited(3))], None),
        (Exit::Signal(9), [Some(Signal(SIGPIPE)), None], None),
    ];
    for (exit, deaths, expected) in cases {
        let (_, termination) = beside_good_runs(exit, |rank, script| match deaths.get(rank as usize) {
            Some(&Some(death)) => die(script, death),
            _ => script.cut(),
        });
        assert_eq!(termination.failure().map(|it| it.kind.clone()), expected, "{exit:?} {deaths:?}");
    }
}

#[test]
fn ranks_that_wait_only_for_each_other_are_deadlocked_whatever_ends_the_job() {
    for exit in [Exit::TimedOut, Exit::Interrupted, Exit::Code(124), Exit::Unobserved] {
        let pair = |rank, script: &mut Script| if rank == 2 { script.cut() } else { wait_for(script, Some(1 - rank)) };
        assert!(is_deadlock(beside_good_runs(exit, pair)), "{exit:?}");
    }
    assert!(is_deadlock(beside_good_runs(Exit::TimedOut, |_, script| wait_for(script, None))));
    let for_one_that_left = |rank, script: &mut Script| (rank..1).for_each(|_| wait_for(script, Some(1)));
    assert!(is_deadlock(beside_good_runs(Exit::TimedOut, for_one_that_left)));
}

#[test]
fn a_wait_that_could_still_end_is_no_deadlock() {
    let computing = |rank, script: &mut Script| if rank == 2 { script.cut() } else { wait_for(script, None) };
    let (verdict, termination) = beside_good_runs(Exit::TimedOut, computing);
    assert!(verdict == Verdict::Inconclusive && matches!(termination, Termination::Stalled));

    let in_flight = analysis(&[Exit::Unobserved], 2, |_, rank, script| {
        (0..rank).for_each(|_| script.send(0, 0));
        wait_for(script, None);
    });
    assert!(matches!(in_flight.runs[0].termination, Termination::CutShort(_)));
}

#[test]
fn a_timeout_during_progress_is_no_difference_even_if_it_catches_the_ranks_in_a_cycle() {
    let result = analysis(&[Exit::Code(0), Exit::Code(0), Exit::TimedOut], 2, |run, rank, script| {
        script.clock = Nanos(10 * SECOND - 1000);
        if run < 2 {
            script.send(1 - rank, 0);
            return script.recv(1 - rank, 0);
        }
        let send = script.outgoing(1 - rank, 0, SendMode::Standard);
        script.hang("MPI_Send", Operation::Send { send, form: Form::Blocking });
    });
    assert!(matches!(result.runs[2].termination, Termination::CutShort(Cut::Timeout)));
    assert!(result.settings[0].differs_in.is_empty() && result.runs[2].hangs[0].unreceived.is_empty());
}

/// Polls in vain a hundred times, `gap` nanoseconds apart.
fn poll_for(script: &mut Script, from: u32, gap: u64) {
    for _ in 0..100 {
        script.clock.0 += gap;
        script.iprobe(Some(from), Some(0), None);
    }
}

#[test]
fn polling_is_a_deadlock_if_it_goes_on_to_the_end_whether_the_ranks_spin_or_sleep() {
    let tenth = SECOND / 10;
    for (gap, duration, expected) in [(0, tenth, true), (tenth, 0, true), (0, tenth / 5, false)] {
        for exit in [Exit::TimedOut, Exit::Code(124)] {
            let poll = |rank: u32, script: &mut Script| {
                script.duration = Nanos(duration);
                poll_for(script, (rank + 1) % 3, gap);
                script.cut();
            };
            assert_eq!(is_deadlock(beside_good_runs(exit, poll)), expected, "{gap} {duration} {exit:?}");
        }
    }
}

#[test]
fn a_loop_that_gives_up_in_another_run_is_no_deadlock() {
    for line_in_good_runs in [5, 6] {
        let result =
            analysis(&[Exit::Code(0), Exit::Code(0), Exit::TimedOut], 2, |run, rank, script| match (run, rank) {
                (2, 0) => {
                    poll_for(script.at(5), 1, SECOND / 10);
                    script.cut();
                }
                (2, _) => wait_for(script, Some(0)),
                (_, 0) => {
                    poll_for(script.at(line_in_good_runs), 1, 1_000);
                    script.send(1, 0);
                }
                _ => script.recv(0, 0),
            });
        let has_stalled = matches!(result.runs[2].termination, Termination::Stalled);
        let differs = result.settings[0].differs_in.contains(&Aspect::Ending);
        assert_eq!((has_stalled, differs), (line_in_good_runs == 5, line_in_good_runs != 5));
    }
}

#[test]
fn a_call_without_its_counterpart_is_a_gap_if_no_program_could_have_made_it_and_else_an_error() {
    type Calls = fn(&mut Script);
    let calls: [(Unpaired, Calls); 4] = [
        (Unpaired::Receive, |script| script.recv_any(1, 0)),
        (Unpaired::SynchronousSend, |script| script.ssend(1, 0)),
        (Unpaired::Send, |script| script.send(1, 0)),
        (Unpaired::Collective, Script::barrier),
    ];
    for (expected, call) in calls {
        let result = analysis(&[Exit::Code(0); 2], 2, |_, rank, script| (rank..1).for_each(|_| call(script.at(5))));
        let doubts = &result.settings[0].doubts;
        if !expected.is_impossible() {
            let lines = Vec::from_iter(result.errors().map(|error| error.calls()[0].stack.own().line));
            assert_eq!((result.verdict, lines, doubts.len()), (Verdict::Latent, vec![Some(5)], 0));
            continue;
        }
        assert!(matches!(&doubts[..], [Doubt::Unpaired(kind, _, at)] if (*kind, at.line) == (expected, Some(5))));
        assert_eq!(result.verdict, Verdict::Inconclusive);
    }
}
