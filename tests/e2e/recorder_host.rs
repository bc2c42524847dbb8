//! The recorder as a guest in the program's process: faults, forks, other tools, and its names for jobs and builds.

use crate::recorder_calls::{function, functions, traces};
use crate::support::{Mpi, PROGRAMS, Scratch, assert_complete, run};
use racetrace_recorder::{FAULT_PREFIX, RUN_VARIABLE};
use racetrace_trace::{Death, Ending, Outcome, Status};
use std::path::{Path, PathBuf};

fn source(file: &str) -> PathBuf {
    Path::new(PROGRAMS).join(file)
}

fn hard_host(how: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(&[], &[Mpi::Mpich.program("hard_host.c").as_str(), how]);
    assert!(scratch.read("runs/run001/stdout").ends_with("finished\n"));
    scratch
}

#[test]
fn a_forked_child_leaves_its_parents_trace_alone() {
    assert_complete(&hard_host("fork").analysis(), &[20]);
}

#[test]
fn a_trace_tells_how_its_process_ended_and_the_exit_status_is_as_it_is_alone() {
    let (segv, abrt) = (Some(Death::Signal(11)), Some(Death::Signal(6)));
    let deaths = [
        ("fault", segv),
        ("default", segv),
        ("overflow", segv),
        ("late-fault", segv),
        ("handler-exits", segv),
        ("abort", abrt),
        ("handled-abort", abrt),
        ("sent", Some(Death::Killed(11))),
        ("pipe", Some(Death::Signal(libc::SIGPIPE))),
        ("alarm", Some(Death::Signal(libc::SIGALRM))),
        ("warned", Some(Death::Killed(libc::SIGUSR1))),
        ("warned-and-leaves", Some(Death::Killed(libc::SIGUSR1))),
        ("warned-and-raises", Some(Death::Killed(libc::SIGXCPU))),
        ("return", Some(Death::Exit(3))),
        ("_exit", Some(Death::Exit(4))),
        ("terminated", None),
        ("survives", None),
    ];
    for mpi in Mpi::all() {
        for (how, death) in deaths {
            let scratch = Scratch::new();
            let job = format!("OMPI_MCA_ess_singleton_isolated=1 '{}' {how}", mpi.program("deaths.c"));
            let script = format!("{job} 2>recorded; echo $?; unset LD_PRELOAD; {job} 2>alone; echo $?");
            scratch.record(&[], &["sh", "-c", &script]);
            assert_eq!(traces(&scratch, "run001")[0].death, death, "{mpi:?} {how}");
            let statuses = scratch.read("runs/run001/stdout");
            let statuses: Vec<u8> = statuses.lines().filter_map(|line| line.parse().ok()).collect();
            assert!(matches!(statuses[..], [recorded, alone] if recorded == alone), "{mpi:?} {how}: {statuses:?}");
            let reports = |file| scratch.read(file).to_lowercase().matches("signal").count();
            assert_eq!(reports("recorded"), reports("alone"), "{mpi:?} {how}: {}", scratch.read("recorded"));
        }
    }
}

#[test]
fn when_the_trace_cannot_grow_the_program_runs_on_and_is_warned_once() {
    let scratch = hard_host("limit");
    let warnings = scratch.read("runs/run001/stderr");
    assert!(warnings.starts_with(FAULT_PREFIX) && warnings.lines().count() == 1, "{warnings}");
    let trace = &traces(&scratch, "run001")[0];
    assert!(trace.ending == Ending::Open && trace.events.len() > 30);
    assert_eq!(scratch.analysis()["runs"][0]["complete"], false);
}

#[test]
fn memory_stays_flat_even_when_no_call_repeats() {
    let growth: u64 = hard_host("memory").read("runs/run001/stdout").lines().next().unwrap().parse().unwrap();
    assert!(growth < 2000, "{growth} kB more for 1.8 million calls");
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_the_program_runs_on() {
    let scratch = Scratch::new();
    let program = Mpi::Mpich.program("hard_host.c");
    let script = format!("{RUN_VARIABLE}=$PWD/missing '{program}' >output 2>warnings");
    scratch.record(&[], &["sh", "-c", &script]);
    assert_eq!(scratch.read("output"), "finished\n");
    let warnings = scratch.read("warnings");
    assert!(warnings.starts_with(FAULT_PREFIX) && warnings.contains("/missing: No such file"), "{warnings}");
}

#[test]
fn an_unknown_library_is_named_and_gets_its_calls_untouched() {
    let scratch = Scratch::new();
    for flags in ["-shared -fPIC -o libother.so", "-DPROGRAM -o program ./libother.so"] {
        run(scratch.command("cc").arg(source("other_library.c")).args(flags.split(' '))).success();
    }
    let recorded = scratch.record(&[], &["sh", "-c", "./program >output"]);
    assert_eq!(scratch.read("output"), "78\n");
    assert!(recorded.stderr.contains("Homemade MPI 0.1"), "{}", recorded.stderr);
}

#[test]
fn a_users_own_profiler_keeps_working_and_each_call_is_recorded_once() {
    let mpi = Mpi::Mpich;
    let preloaded = r#"LD_PRELOAD="$LD_PRELOAD $PWD/tool.so" ./program"#;
    let profilers = ["own_profiler.c", "handle_profiler.c"].map(source);
    for (profiler, command) in profilers.iter().flat_map(|profiler| [(profiler, preloaded), (profiler, "./program")]) {
        let scratch = Scratch::new();
        let linked = if command == preloaded { &[][..] } else { &[profiler.to_str().unwrap()] };
        mpi.compile(profiler, &scratch.path("tool.so"), &["-shared", "-fPIC"]);
        mpi.compile(&source("hard_host.c"), &scratch.path("program"), linked);
        scratch.record(&[], &["sh", "-c", command]).success();
        assert_eq!(scratch.read("runs/run001/stdout"), "profiled\n".repeat(20) + "finished\n");
        assert_complete(&scratch.analysis(), &[20]);
        assert_eq!(traces(&scratch, "run001")[0].events.len(), 62);
    }
}

#[test]
fn a_panic_of_the_recorder_ends_the_recording_and_the_call_is_made_once() {
    let scratch = Scratch::new();
    Mpi::Mpich.compile(&source("refused_barrier.c"), &scratch.path("program"), &["-rdynamic"]);
    scratch.record(&[], &["./program"]);
    assert_eq!(scratch.read("runs/run001/stdout"), "42 and 0 more\n");
    let warnings = scratch.read("runs/run001/stderr");
    assert!(warnings.starts_with(FAULT_PREFIX) && warnings.lines().count() == 1, "{warnings}");
    let trace = &traces(&scratch, "run001")[0];
    assert_eq!((&trace.ending, trace.death), (&Ending::Open, Some(Death::Exit(0))));
}

#[test]
fn a_program_that_ignores_statuses_sees_what_it_sees_alone() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let [handled, fatal] = ["", "fatal"].map(|how| mpi.shell_launch(1, "ignored_statuses.c", how));
        let jobs = |file| format!("{handled} >{file}; {fatal} >/dev/null 2>&1; echo $? >>{file}");
        scratch.record(&[], &["sh", "-c", &format!("{}; unset LD_PRELOAD; {}", jobs("recorded"), jobs("alone"))]);
        assert_eq!(scratch.read("recorded"), scratch.read("alone"), "{mpi:?}");
        assert_eq!(scratch.read("alone").lines().count(), 33);
        let trace = &traces(&scratch, "run001")[0];
        let completions = trace.events.iter().flat_map(|event| match trace.outcome(event) {
            Some(Outcome::Completed(completions)) => &completions[..],
            _ => &[],
        });
        let sound = completions
            .filter(|it| matches!(it.status, Status::Message(message) if (message.tag.0, message.bytes) == (1, 4)));
        assert_eq!(sound.count(), 32, "{mpi:?}");
    }
}

#[test]
fn a_program_built_with_a_sanitizer_is_recorded() {
    let scratch = Scratch::new();
    Mpi::Mpich.compile(&source("hard_host.c"), &scratch.path("program"), &["-fsanitize=address", "-static-libasan"]);
    scratch.record(&[], &["env", "ASAN_OPTIONS=detect_leaks=0", "./program"]).success();
    assert_complete(&scratch.analysis(), &[20]);
}

#[test]
fn an_exception_passes_through_and_finalize_is_recorded_from_a_destructor() {
    let scratch = Scratch::with_runs(Mpi::OpenMpi, 1, "throwing_handler.cpp", 1);
    let trace = &traces(&scratch, "run001")[0];
    assert_eq!(functions(trace)[3..], ["MPI_Waitany", "MPI_Send", "MPI_Wait", "MPI_Finalize"]);
    assert!(matches!(trace.outcome(&trace.events[5]), Some(Outcome::Completed(completed)) if completed.len() == 1));
    assert_eq!((trace.outcome(&trace.events[1]), &trace.ending), (Some(&Outcome::Error), &Ending::Closed));
}

#[test]
fn jobs_that_overlap_stay_apart_and_later_jobs_sort_later() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let job = |file, argument| mpi.shell_launch(2, file, argument);
        // Separate temporary folders: Open MPI's launchers race to create a shared one.
        let script = format!(
            "mkdir a b; TMPDIR=$PWD/a {} & TMPDIR=$PWD/b {}; wait; {}",
            job("out_of_sight.c", "finalize"),
            job("weak_large_count.c", ""),
            job("out_of_sight.c", "request")
        );
        scratch.record(&[], &["sh", "-c", &script]).success();
        let traces = traces(&scratch, "run001");
        let mut first_calls: Vec<_> = traces.iter().map(|trace| function(trace, &trace.events[1])).collect();
        first_calls.dedup();
        first_calls[..2].sort_unstable();
        assert_eq!(
            (traces.len(), first_calls),
            (6, vec!["MPI_Iallgatherv", "MPI_Sendrecv_replace", "MPI_Grequest_start"])
        );
    }
}

#[test]
fn the_build_changes_with_the_code_even_without_a_build_id_and_not_with_the_run() {
    for linker in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        for optimisation in ["-O0", "-O0", "-O1"] {
            Mpi::Mpich.compile(&source("two_callers.c"), &scratch.path("program"), &[linker, optimisation, "-g0"]);
            scratch.record(&[], &["./program"]).success();
        }
        let builds = ["run001", "run002", "run003"].map(|run| traces(&scratch, run)[0].header.build);
        assert!(builds[0] == builds[1] && builds[1] != builds[2], "{linker}: {builds:?}");
    }
}

#[test]
fn a_plug_in_whose_calls_go_past_the_recorder_is_a_named_gap() {
    // Under Open MPI such a plug-in gets another `MPI_COMM_WORLD` than its host.
    let mpi = Mpi::Mpich;
    for (arguments, is_gap) in [
        ("exchange deep keep", true),
        ("exchange deep close", true),
        ("exchange plain close", false),
        ("greet deep keep", false),
    ] {
        let scratch = Scratch::new();
        let flags = ["-shared", "-fPIC", "-Wl,-z,lazy"];
        mpi.compile(&Path::new(PROGRAMS).join("plug_in.c"), &scratch.path("plug_in.so"), &flags);
        scratch.record(&["--runs", "2"], &["sh", "-c", &mpi.shell_launch(2, "plug_in_host.c", arguments)]).success();
        let analysis = scratch.analysis();
        assert_eq!(analysis["verdict"], if is_gap { "inconclusive" } else { "deterministic" }, "{arguments}");
        assert_eq!(analysis["settings"][0]["notes"].to_string().contains("RTLD_DEEPBIND"), is_gap, "{analysis}");
    }
}
