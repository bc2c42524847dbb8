//! What the recorder writes for each kind of call. The programs say what they expect.

use crate::support::{Mpi, PROGRAMS, Scratch, assert_complete, run};
use racetrace_trace::{CollectiveKind, Ending, Envelope, Event, Frame, Operation, Outcome, Requests, Status, Trace};
use std::env;
use std::path::Path;

pub fn traces(scratch: &Scratch, run: &str) -> Vec<Trace> {
    scratch.traces(run).iter().map(|path| racetrace_trace::read(path).unwrap()).collect()
}

pub fn function<'a>(trace: &'a Trace, event: &Event) -> &'a str {
    &trace.sites[trace.call(event).site.0 as usize].function
}

pub fn functions(trace: &Trace) -> Vec<&str> {
    trace.events.iter().map(|event| function(trace, event)).collect()
}

/// Holds the events that `describe` has words for against the program's own lines. A `*` ends the comparison of a line.
#[track_caller]
fn assert_as_expected(scratch: &Scratch, describe: impl Fn(&Trace, &Event) -> Option<String>) {
    let traces = traces(scratch, "run001");
    assert_eq!(traces.len(), traces[0].header.world_size as usize);
    for trace in traces {
        assert_eq!(trace.ending, Ending::Closed);
        let line = |event| Some(format!("{} {}", function(&trace, event), describe(&trace, event)?));
        let mut found = trace.events.iter().filter_map(line);
        for expected in scratch.read(&format!("expected.{}", trace.header.rank)).lines() {
            let found = found.next().unwrap_or_default();
            let fits = expected.strip_suffix('*').map_or(found == expected, |start| found.starts_with(start));
            assert!(fits, "rank {} of {}: expected {expected}, found {found}", trace.header.rank, trace.header.library);
        }
        assert_eq!(found.next(), None);
    }
}

fn collective(trace: &Trace, event: &Event) -> Option<String> {
    let Operation::Collective { collective, .. } = &trace.call(event).operation else { return None };
    let listed =
        |ranks: &racetrace_trace::Ranks| ranks.iter().map(|rank| rank.to_string()).collect::<Vec<_>>().join(",");
    let hears = collective.hears_only.as_ref().map_or("all".to_owned(), listed);
    let root = collective.root.map_or(-1, |root| i64::from(root.0));
    (!matches!(collective.kind, CollectiveKind::CreateCommunicator | CollectiveKind::SplitCommunicator))
        .then(|| format!("root={root} bytes={} hears={hears}", collective.bytes))
}

fn answer(trace: &Trace, event: &Event) -> Option<String> {
    let message = |Envelope { from, tag, bytes }| format!("{from}/{tag}/{bytes}");
    let status = |status| match status {
        Status::Message(envelope) => message(envelope),
        other => format!("{other:?}").to_lowercase(),
    };
    match trace.outcome(event)? {
        Outcome::Message(envelope) => Some(message(*envelope)),
        Outcome::Completed(completions) if !completions.is_empty() => {
            let words: Vec<_> =
                completions.iter().map(|done| format!("{}:{}", done.index, status(done.status))).collect();
            Some(words.join(" "))
        }
        Outcome::Error => Some("error".to_owned()),
        _ => None,
    }
}

#[test]
fn every_collective_has_its_root_its_size_and_the_ranks_that_it_hears() {
    for mpi in Mpi::all() {
        let scratch = Scratch::with_runs(mpi, 3, "every_collective.c", 1);
        assert_as_expected(&scratch, collective);
        assert_complete(&scratch.analysis(), &[0]);
    }
}

#[test]
fn every_constructor_gives_ids_that_agree_between_ranks_and_between_libraries() {
    let ids = [Mpi::OpenMpi, Mpi::Mpich].map(|mpi| {
        let scratch = Scratch::with_runs(mpi, 3, "every_constructor.c", 1);
        assert_as_expected(&scratch, |trace, event| {
            answer(trace, event).filter(|_| function(trace, event) == "MPI_Wait")
        });
        assert_complete(&scratch.analysis(), &[50]);
        assert!(scratch.messages("run001").iter().all(|row| row["sent_bytes"] == row["received_bytes"]));
        traces(&scratch, "run001").into_iter().map(|trace| trace.communicators).collect::<Vec<_>>()
    });
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn errors_and_the_rarer_completions_are_recorded_as_mpi_answered() {
    for mpi in Mpi::all() {
        let scratch = Scratch::with_runs(mpi, 2, "rare_requests.c", 1);
        assert_as_expected(&scratch, answer);
        let run = &scratch.analysis()["runs"][0];
        assert!(run["unmatched_sends"] == 0 && run["unmatched_receives"] == 0, "{run}");
        let edited = |call: &&racetrace_trace::Call| matches!(&call.operation, Operation::Complete { requests: Requests::Edited(edits), .. } if edits.len() == 1);
        assert_eq!(traces(&scratch, "run001")[0].calls.iter().filter(edited).count(), 15);
    }
}

#[test]
fn a_large_count_call_works_even_where_the_library_lacks_it() {
    for mpi in Mpi::all() {
        assert_as_expected(&Scratch::with_runs(mpi, 2, "weak_large_count.c", 1), collective);
    }
}

#[test]
fn file_operations_have_their_size_and_contiguity_and_no_messages() {
    let describe = |trace: &Trace, event: &Event| match &trace.call(event).operation {
        Operation::Io { io, .. } => {
            let who = if io.collective.is_some() { "together" } else { "alone" };
            let shape = if io.contiguous { "contiguous" } else { "scattered" };
            Some(format!("{} {:?} {who} {} {shape}", trace.names[io.path.0 as usize], io.kind, io.bytes))
        }
        Operation::Init | Operation::Finalize => None,
        _ => Some(answer(trace, event).unwrap_or_default()),
    };
    for mpi in Mpi::all() {
        assert_as_expected(&Scratch::with_runs(mpi, 2, "file_access.c", 1), describe);
    }
}

fn out_of_sight(mpi: Mpi, how: &str, runs: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(&["--runs", runs], &[mpi.launch(2, "out_of_sight.c"), vec![how.to_owned()]].concat()).success();
    scratch
}

#[test]
fn what_is_not_modelled_works_and_is_named_instead_of_a_verdict() {
    for (mpi, how, name) in
        [(Mpi::OpenMpi, "request", "MPI_Grequest_start"), (Mpi::Mpich, "free", "MPI_Sendrecv_replace")]
    {
        let scratch = out_of_sight(mpi, how, "2");
        assert_eq!(scratch.analysis()["verdict"], "inconclusive");
        let summary = scratch.racetrace(&["analyze", "runs"]).success().stdout;
        assert!(summary.contains(name), "{summary}");
    }
}

#[test]
fn messages_from_a_callback_of_finalize_are_recorded_before_it() {
    for mpi in Mpi::all() {
        let scratch = out_of_sight(mpi, "finalize", "1");
        assert_eq!(functions(&traces(&scratch, "run001")[0]), ["MPI_Init", "MPI_Sendrecv_replace", "MPI_Finalize"]);
        assert_complete(&scratch.analysis(), &[2]);
    }
}

#[test]
fn a_tail_call_from_a_callback_is_recorded_or_counted_like_any_other() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        mpi.compile(&Path::new(PROGRAMS).join("tail_calls.c"), &scratch.path("program"), &["-O2"]);
        let operations = |how, run| {
            scratch.record(&[], &[&mpi.tool("mpiexec"), "-n", "1", "./program", how]).success();
            let trace = &traces(&scratch, run)[0];
            trace.events.iter().map(|event| trace.call(event).operation.clone()).collect::<Vec<_>>()
        };
        let tag = |operation| if let Operation::Send { send, .. } = operation { Some(send.tag.0) } else { None };
        assert_eq!(
            operations("plain", "run001").into_iter().filter_map(tag).collect::<Vec<_>>(),
            [1, 2, 3, 4],
            "{mpi:?}"
        );
        assert_eq!(operations("nested", "run002")[2], Operation::Unmodelled, "{mpi:?}");
    }
}

/// The path of the library that programs are linked with.
fn library_path(scratch: &Scratch, mpi: Mpi) -> String {
    let libraries = run(scratch.command("ldd").arg(mpi.program("two_callers.c"))).success().stdout;
    libraries.split_whitespace().find(|word| word.contains("/libmpi")).unwrap().to_owned()
}

#[test]
fn calls_through_the_handle_of_a_locally_loaded_library_are_recorded() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        run(scratch.command(mpi.tool("mpicc")).args(["-c", &format!("{PROGRAMS}/library_handle.c")])).success();
        run(scratch.command("cc").args(["library_handle.o", "-ldl"])).success();
        scratch.record(&[], &[&mpi.tool("mpiexec"), "-n", "2", "./a.out", &library_path(&scratch, mpi)]).success();
        assert_eq!(functions(&traces(&scratch, "run001")[1]), ["MPI_Init", "MPI_Recv", "MPI_Finalize"]);
        assert_complete(&scratch.analysis(), &[1]);
    }
}

#[test]
fn calls_through_ctypes_carry_their_python_lines() {
    let (scratch, mpi) = (Scratch::new(), Mpi::OpenMpi);
    scratch.record(&[], &[mpi.launch(2, "python_ctypes.py"), vec![library_path(&scratch, mpi)]].concat()).success();
    let trace = &traces(&scratch, "run001")[0];
    let line = |event: &Event| match trace.sites[trace.call(event).site.0 as usize].frames[0] {
        Frame::Interpreted { line, .. } => line,
        Frame::Native { .. } => 0,
    };
    assert_eq!(trace.events.iter().map(line).collect::<Vec<_>>(), [8, 9, 10, 11]);
}

#[test]
fn a_call_that_mpi_refuses_is_still_modelled() {
    for mpi in Mpi::all() {
        let analysis = Scratch::with_runs(mpi, 2, "refused_calls.c", 2).analysis();
        assert_complete(&analysis, &[2, 2]);
        assert_eq!(analysis["verdict"], "deterministic", "{mpi:?}: {analysis}");
    }
}

#[test]
fn two_callers_of_one_helper_are_told_apart() {
    let scratch = Scratch::new();
    Mpi::Mpich.compile(
        &Path::new(PROGRAMS).join("two_callers.c"),
        &scratch.path("program"),
        &["-O2", "-Wl,--build-id"],
    );
    scratch.record(&[], &["./program"]).success();
    let trace = &traces(&scratch, "run001")[0];
    let sites: Vec<_> = trace.events[1..10].iter().map(|event| trace.call(event).site.0 as usize).collect();
    assert_eq!(sites, [sites[0], sites[1], sites[1]].repeat(3));
    let (first, second) = (&trace.sites[sites[0]].frames, &trace.sites[sites[1]].frames);
    assert!(first[0] == second[0] && first[1] != second[1] && first[2..] == second[2..]);
    let Frame::Native { module, .. } = first[0] else { panic!("{first:?}") };
    let module = &trace.modules[module.0 as usize];
    assert!(module.path.ends_with("/program") && module.build_id.len() >= 8, "{module:?}");
}

#[test]
fn fortran_programs_are_recorded_once_through_each_binding() {
    for mpi in Mpi::all() {
        for file in ["fortran_mpifh.f90", "fortran_usempi.f90", "fortran_f08.f90"] {
            let scratch = Scratch::with_runs(mpi, 2, file, 1);
            let sender = &traces(&scratch, "run001")[1];
            let expected = [&["MPI_Init"][..], &["MPI_Send", "MPI_Barrier"].repeat(5), &["MPI_Finalize"]].concat();
            assert_eq!(functions(sender), expected, "{file}");
            assert_complete(&scratch.analysis(), &[5]);
        }
    }
}

#[test]
fn python_calls_carry_their_python_lines() {
    let scratch = Scratch::new();
    // `make test-libraries` names an interpreter of its own.
    let python = env::var("MPI4PY_PYTHON").unwrap_or("/usr/bin/python3".to_owned());
    let script = format!("{PROGRAMS}/python_lines.py");
    scratch.record(&[], &[&Mpi::OpenMpi.tool("mpiexec"), "-n", "2", &python, &script]).success();
    assert_complete(&scratch.analysis(), &[4]);
    let trace = &traces(&scratch, "run001")[0];
    let own_line = |frame: &Frame| match frame {
        Frame::Interpreted { function, file, line } if *file == script => Some(format!("{function}:{line}")),
        _ => None,
    };
    let stack =
        |event: &Event| trace.sites[trace.call(event).site.0 as usize].frames.iter().map_while(own_line).collect();
    let stacks: Vec<Vec<_>> = trace.events.iter().map(stack).filter(|stack: &Vec<_>| !stack.is_empty()).collect();
    assert_eq!(stacks, [&["swap:12", "<module>:15"][..], &["swap:12", "<lambda>:16"], &["<module>:20"]]);
}

#[test]
fn threads_that_call_at_once_keep_their_own_requests() {
    for mpi in Mpi::all() {
        let scratch = Scratch::with_runs(mpi, 2, "threads.c", 1);
        assert_complete(&scratch.analysis(), &[800]);
        assert!(scratch.messages("run001").iter().all(|row| row["sent_bytes"] == row["received_bytes"]));
    }
}
