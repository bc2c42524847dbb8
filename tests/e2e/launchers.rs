//! Every way of starting ranks brings the recorder to each of them.

use crate::support::{Mpi, PROGRAMS, RACETRACE, Scratch, assert_complete, mpi_turn, run};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

#[test]
fn a_program_needs_no_launcher() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.record(&[], &[&mpi.program("chatter.c"), "3"]).success();
        assert_complete(&scratch.analysis(), &[3]);
        let library = if mpi == Mpi::OpenMpi { "Open MPI" } else { "MPICH" };
        assert!(scratch.manifest("run001")["mpi_library"].as_str().unwrap().contains(library));
    }
}

#[test]
fn two_programs_in_one_job_are_one_run() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let program = mpi.program("chatter.c");
        fs::copy(&program, scratch.path("other")).unwrap();
        scratch
            .record(&[], &[&mpi.tool("mpiexec"), "-n", "1", &program, "4", ":", "-n", "2", "./other", "4"])
            .success();
        assert_complete(&scratch.analysis(), &[8]);
    }
}

#[test]
fn a_script_may_change_directory_and_start_jobs_in_turn_and_at_once() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let job = |count| mpi.shell_launch(2, "chatter.c", count);
        // Open MPI's launchers race to make their session folder if they share one.
        let script = format!("mkdir a b; cd a\n{}\nTMPDIR=$PWD {} &\n{}\nwait", job("1"), job("10"), job("100"));
        scratch.write("jobs.sh", &script);
        scratch.record(&[], &["sh", "jobs.sh"]).success();
        assert_complete(&scratch.analysis(), &[111]);
        let messages = scratch.messages("run001");
        let jobs: BTreeSet<_> = messages.iter().map(|row| &row["job"]).collect();
        let sizes: BTreeSet<_> =
            jobs.iter().map(|&job| messages.iter().filter(|row| &row["job"] == job).count()).collect();
        assert_eq!(sizes, [1, 10, 100].into());
    }
}

/// Jobs that start at once may come in any order. Here the name of the run's folder decides it.
#[test]
fn jobs_are_paired_by_their_arguments_in_whichever_order_they_start() {
    let scratch = Scratch::new();
    let program = Mpi::Mpich.program("chatter.c");
    let jobs = |run: &str, exec: &str, seed: &str| {
        format!(
            "case {run} in *1) set 1 2 3;; *) set 3 1 2;; esac; for count; do mpiexec.mpich -n 2 {exec} {program} {seed} $count; done"
        )
    };
    let script = jobs("$RACETRACE_RUN", "", "$$");
    scratch.record(&["--runs", "2"], &["sh", "-c", &script]).success();
    scratch.record(&[], &["sh", "-c", &script]).success();
    let _turn = mpi_turn();
    let replayed = scratch.racetrace(&["replay", "runs/run002"]).success();
    assert_eq!(replayed.stdout, "racetrace-replays/run001 repeats runs/run002\n");
    let exec = jobs("$run", &format!("{} exec --out alone/$run --", *RACETRACE), "");
    run(scratch.command("sh").args(["-c", &format!("for run in 1 2; do {exec}; done")])).success();
    for folder in ["runs", "alone"] {
        let analysis = scratch.racetrace(&["analyze", folder, "--json"]).json();
        assert_eq!(analysis["verdict"], "deterministic", "{analysis}");
    }
}

#[test]
fn the_id_of_a_batch_job_is_no_result() {
    let scratch = Scratch::new();
    let job = Mpi::Mpich.shell_launch(2, "chatter.c", "1");
    let script = format!("id=4711${{RACETRACE_RUN##*run}}; PBS_JOBID=$id.server {job}; echo job $id | tee log.$id.7");
    scratch.record(&["--runs", "2"], &["sh", "-c", &script]).success();
    assert_eq!(scratch.analysis()["verdict"], "deterministic");
}

#[test]
fn jobs_whose_ranks_cannot_be_told_apart_are_no_difference() {
    let scratch = Scratch::new();
    let (held, other) =
        (Mpi::Mpich.shell_launch(2, "long_job.c", "1 wait"), Mpi::Mpich.shell_launch(2, "chatter.c", "1"));
    // The first job lasts until the second is over, and both seem to have one launcher.
    let wait = r#"until [ "$(ls "$RACETRACE_RUN" | grep -c trace)" = 2 ]; do sleep 0.05; done"#;
    let script = format!("export I_MPI_HYDRA_UUID=same; rm -f go; {held} & {wait}; {other}; touch go; wait");
    scratch.record(&["--runs", "2", "--no-controls"], &["sh", "-c", &script]).success();
    assert_eq!(scratch.analysis()["verdict"], "inconclusive");
    let summary = scratch.racetrace(&["analyze", "runs"]).success().stdout;
    assert!(
        summary.split_whitespace().collect::<Vec<_>>().join(" ").contains("has jobs that ran at once"),
        "{summary}"
    );
}

#[test]
fn a_command_that_waits_for_no_scheduler_times_out_without_a_rank() {
    let scratch = Scratch::new();
    scratch.record(&["--timeout", "0.3"], &["sleep", "100"]).refused(&["timed out", "before MPI started"]);
}

/// 127.0.0.2 is loopback, yet both launchers take it for another node.
fn assert_ranks_on_another_node_are_recorded(mpi: Mpi, options: &[&str]) {
    let scratch = Scratch::new();
    let agent = format!("{PROGRAMS}/launch-agent");
    let remote = match mpi {
        Mpi::OpenMpi => vec!["--mca", "plm_rsh_agent", &agent, "--host", "127.0.0.2:2"],
        Mpi::Mpich => {
            vec!["-launcher", "ssh", "-launcher-exec", &agent, "-localhost", "127.0.0.1", "-hosts", "127.0.0.2"]
        }
    };
    let rank = ["-n", "2", "sh", "-c", "echo $THROUGH_AGENT $OWN; exec \"$0\" 5", &mpi.program("chatter.c")];
    let launcher = mpi.tool("mpiexec");
    let command = [&[launcher.as_str()][..], &remote, options, &rank].concat();
    let out = "it's $HOME; \"here\"";
    let _turn = mpi_turn();
    run(scratch.record_command(&["--out", out], &command).env("OWN", "own")).success();
    assert_eq!(scratch.read(&format!("{out}/run001/stdout")), "yes own\nyes own\n");
    assert_complete(&scratch.racetrace(&["analyze", out, "--json"]).json(), &[5]);
}

#[test]
fn ranks_on_other_nodes_are_recorded_and_keep_the_variables_that_the_user_forwards() {
    assert_ranks_on_another_node_are_recorded(Mpi::OpenMpi, &["-x", "OWN"]);
    assert_ranks_on_another_node_are_recorded(Mpi::OpenMpi, &["--mca", "mca_base_env_list", "OWN"]);
    assert_ranks_on_another_node_are_recorded(Mpi::Mpich, &[]);
}

#[test]
fn exec_records_from_inside_the_launcher() {
    for mpi in Mpi::all() {
        let (scratch, program) = (Scratch::new(), mpi.program("chatter.c"));
        for out in ["runs/first", "runs/second"] {
            let _turn = mpi_turn();
            let launcher =
                ["120", &mpi.tool("mpiexec"), "-n", "3", *RACETRACE, "exec", "--out", out, "--", &program, "2"];
            run(scratch.command("timeout").args(launcher)).success();
        }
        let analysis = scratch.analysis();
        assert_complete(&analysis, &[4, 4]);
        assert_eq!(analysis["verdict"], "deterministic");
        assert_eq!(scratch.manifest("first")["exit"], "unobserved");
    }
}

#[test]
fn exec_under_record_restores_a_scrubbed_environment() {
    let scratch = Scratch::new();
    let script = r#"mpiexec.mpich -n 2 env -u LD_PRELOAD -u RACETRACE_RUN "$0" exec --out "$RACETRACE_RUN" -- "$1" 6"#;
    scratch.record(&[], &["sh", "-c", script, *RACETRACE, &Mpi::Mpich.program("chatter.c")]).success();
    assert_complete(&scratch.analysis(), &[6]);
    assert_eq!(scratch.manifest("run001")["command"][0], "sh");
}

#[test]
fn exec_warns_once_and_runs_the_program_when_it_cannot_record() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    let launcher = ["120", "mpiexec.mpich", "-n", "2", *RACETRACE, "exec", "--out", "file/run", "--", "echo", "ran"];
    let ran = run(scratch.command("timeout").args(launcher)).success();
    assert_eq!(ran.stdout, "ran\nran\n");
    assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains("cannot record into file/run"), "{ran:?}");
}

#[test]
fn the_users_own_preload_stays() {
    let scratch = Scratch::new();
    // The program reads its count of messages with `atoi`, and MPI reads its own numbers so too.
    scratch.write("own.c", "#include <stdlib.h>\nint atoi(const char *s) { return *s == '?' ? 7 : strtol(s, 0, 10); }");
    Mpi::Mpich.compile(&scratch.path("own.c"), &scratch.path("own.so"), &["-shared", "-fPIC"]);
    let mut record = scratch.record_command(&[], &[&Mpi::Mpich.program("chatter.c"), "?"]);
    let _turn = mpi_turn();
    run(record.env("LD_PRELOAD", scratch.path("own.so"))).success();
    assert_complete(&scratch.analysis(), &[7]);
}

#[test]
fn a_program_built_with_address_sanitizer_still_starts() {
    let scratch = Scratch::new();
    Mpi::Mpich.compile(&Path::new(PROGRAMS).join("chatter.c"), &scratch.path("app"), &["-fsanitize=address"]);
    let mut record = scratch.record_command(&[], &["./app", "2"]);
    let _turn = mpi_turn();
    run(record.env("ASAN_OPTIONS", "detect_leaks=0")).success();
    assert_complete(&scratch.analysis(), &[2]);
}

#[test]
fn spaces_and_colons_may_stand_in_every_path() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("my: work")).unwrap();
    fs::copy(Mpi::OpenMpi.program("chatter.c"), scratch.path("my: work/my app")).unwrap();
    let command = ["mpiexec.openmpi", "-n", "2", "./my app", "3"];
    let mut record = scratch.record_command(&["--out", "my runs"], &command);
    record.current_dir(scratch.path("my: work")).env("XDG_CACHE_HOME", scratch.path("my cache"));
    let _turn = mpi_turn();
    run(&mut record).success();
    assert_complete(&scratch.racetrace(&["analyze", "my: work/my runs", "--json"]).json(), &[3]);
}

#[test]
fn a_damaged_copy_of_the_recorder_is_replaced() {
    let (scratch, command) = (Scratch::new(), [Mpi::Mpich.program("chatter.c"), "1".to_owned()]);
    scratch.record(&[], &command).success();
    for file in fs::read_dir(scratch.path("runs/.racetrace")).unwrap() {
        fs::write(file.unwrap().path(), "cut short").unwrap();
    }
    scratch.record(&[], &command).success();
    assert_complete(&scratch.analysis(), &[1, 1]);
}
