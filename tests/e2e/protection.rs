//! `replay` and `confirm` leave the user's files as they were, and run no stranger's command unasked.

use crate::support::{Mpi, PROGRAMS, RACETRACE, Ran, Scratch, mpi_turn, run};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};
use std::{ptr, thread};
use tempfile::TempDir;

const REPLAY: [&str; 2] = ["replay", "runs/run001"];

/// All that a user could notice of each file beneath `folder`.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut paths) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(path) = paths.pop() {
        let it = fs::symlink_metadata(&path).unwrap();
        if it.is_dir() {
            paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        let contents =
            it.is_file().then(|| (String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned(), it.nlink()));
        let state =
            format!("{:o} {:?} {contents:?} {:?}", it.mode(), it.modified().unwrap(), fs::read_link(&path).ok());
        found.insert(path, state);
    }
    found
}

fn in_turn(scratch: &Scratch, arguments: &[&str]) -> Ran {
    let _turn = mpi_turn();
    scratch.racetrace(arguments)
}

fn shell(scratch: &Scratch, script: &str) {
    run(scratch.command("sh").args(["-ec", script])).success();
}

/// A job of one rank that needs no launcher.
fn job() -> String {
    format!("'{}' 1", Mpi::Mpich.program("chatter.c"))
}

/// A run of a job, which in a replay is followed by `script`. The file `result` is the user's.
fn recorded(options: &[&str], script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("script", "");
    scratch.record(options, &["sh", "-c", &format!("{}; . ./script", job())]).success();
    scratch.write("script", script);
    scratch.write("result", "precious");
    scratch
}

/// Starts a replay in a process group of its own, and waits until it has made the file `ready`.
fn start_replay(scratch: &Scratch) -> Child {
    // The tests may have been started with SIGHUP ignored.
    let mut command = scratch.command("env");
    command.args(["--default-signal=HUP", *RACETRACE]).args(REPLAY);
    let mut child = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
    while !scratch.path("ready").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    child
}

fn signal(id: i32, signal: i32) {
    // SAFETY: no memory is involved, and `id` names a child of this test or its group.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

#[test]
fn every_kind_of_change_is_undone_and_what_was_written_is_kept() {
    for mpi in Mpi::all() {
        let (scratch, tools) = (Scratch::new(), format!("sh '{PROGRAMS}/changes-files.sh'"));
        let (ranks, fortran) = (mpi.shell_launch(3, "changes_files.cpp", ""), mpi.program("changes_files.f90"));
        shell(&scratch, &format!("{tools} make"));
        scratch.record(&[], &["sh", "-ec", &format!("{ranks}; '{fortran}'; {tools} change")]).success();
        shell(&scratch, &format!("chmod 700 data/locked; {tools} make"));
        let before = snapshot(&scratch.path("data"));

        let replayed = in_turn(&scratch, &[&REPLAY[..], &["--runs", "2"]].concat()).success();
        assert_eq!(replayed.stdout.matches("repeats runs/run001\n").count(), 2, "{replayed:?}");
        assert_eq!(snapshot(&scratch.path("data")), before);
        let kept = |name| scratch.read(&format!("racetrace-replays/run002/files/data/{name}"));
        assert_eq!(
            ["parallel", "mapped", "fortran", "log", "new/deep/leaf", "edited"].map(kept),
            ["###lier parallel\n", "###lier mapped\n", "fortran\n", "appended\n", "new\n", "later edited\n"]
        );
        let kept = snapshot(&scratch.path("racetrace-replays/run002/files"));
        assert!(kept.keys().all(|path| !path.is_symlink()));
    }
}

#[test]
fn files_outside_the_directory_and_those_of_the_preparation_come_back_too() {
    let outside = TempDir::new().unwrap();
    let far = outside.path().canonicalize().unwrap().join("far");
    let scratch = recorded(&["--prepare", "rm -f result; touch prepared"], &format!("echo new > {}", far.display()));
    fs::remove_file(scratch.path("prepared")).unwrap();
    fs::write(&far, "far").unwrap();
    let before = snapshot(outside.path());
    let shown = in_turn(&scratch, &REPLAY).success().stderr;
    assert_eq!((scratch.read("result"), snapshot(outside.path())), ("precious".into(), before));
    assert!(!scratch.path("prepared").exists());
    assert_eq!(scratch.read(&format!("racetrace-replays/run001/files-elsewhere{}", far.display())), "new\n");
    for part in ["Command:     sh -c ", "Preparation: rm -f result; touch prepared\n", "Directory:   /"] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn a_journal_on_another_file_system_serves_as_well() {
    let (scratch, out) =
        (recorded(&[], "mv result moved; rm script; mv data other"), TempDir::new_in("/dev/shm").unwrap());
    shell(&scratch, "mkdir data cache; echo leaf > data/leaf");
    let state =
        || (snapshot(&scratch.path("data")), snapshot(&scratch.path("result")), snapshot(&scratch.path("script")));
    let before = state();
    in_turn(&scratch, &[&REPLAY[..], &["--out", out.path().to_str().unwrap()]].concat()).success();
    assert_eq!(state(), before);
}

#[test]
fn appending_to_a_log_does_not_copy_it() {
    let scratch = recorded(&[], "echo more >> log; find \"$RACETRACE_JOURNAL\" -size +100k");
    File::create(scratch.path("log")).unwrap().set_len(1 << 30).unwrap();
    in_turn(&scratch, &REPLAY).success();
    assert_eq!(scratch.read("racetrace-replays/run001/stdout"), scratch.read("runs/run001/stdout"));
    assert_eq!(scratch.path("log").metadata().unwrap().len(), 1 << 30);
}

#[test]
fn each_trial_of_confirm_starts_from_the_same_files_and_its_witness_keeps_what_it_wrote() {
    let scratch = Scratch::new();
    scratch.write("recording", "");
    scratch.record(&[], &Mpi::OpenMpi.launch(3, "writes_result.c")).success();
    shell(&scratch, "rm recording once; echo precious > result.dat");
    let check = "grep -q 2 result.dat && rm result.dat";
    let found = in_turn(&scratch, &["confirm", "runs", "--json", "--result", "result.dat", "--check", check]).json();
    assert_eq!(found["sources"][0]["effect"], "fails");
    assert_eq!(scratch.read("runs/witnesses/run001/files/result.dat"), "2\n");

    let _turn = mpi_turn();
    let mut from_elsewhere = scratch.command(*RACETRACE);
    run(from_elsewhere.current_dir(scratch.path("runs")).args(["replay", "witnesses/run001"])).success();
    run(scratch.command(*RACETRACE).current_dir(scratch.path("runs")).args(["replay", "racetrace-replays/run001"]))
        .success();
    assert_eq!(scratch.read("result.dat"), "precious\n");
    assert!(!scratch.path("once").exists());
}

#[test]
fn a_signal_puts_the_files_back_also_during_the_preparation() {
    let script = "echo new > result; touch ready; sleep 100";
    let (job, preparation) = (recorded(&[], script), recorded(&["--prepare", ". ./script"], script));
    let _turn = mpi_turn();
    for (scratch, sent) in [(&job, libc::SIGINT), (&job, libc::SIGHUP), (&preparation, libc::SIGTERM)] {
        let mut replay = start_replay(scratch);
        signal(replay.id() as i32, sent);
        assert_eq!(replay.wait().unwrap().code(), Some(128 + sent));
        assert_eq!(scratch.read("result"), "precious");
        assert!(!scratch.path("ready").exists());
    }
}

#[test]
fn after_sigkill_the_next_command_puts_the_files_back_but_for_those_edited_since() {
    let scratch = recorded(&[], "echo new | tee result notes; touch ready; sleep 100");
    scratch.write("notes", "earlier");
    let _turn = mpi_turn();
    let mut replay = start_replay(&scratch);
    scratch.racetrace(&["analyze", "runs"]).success();
    scratch.racetrace(&["record", "--", "true"]).refused(&["another racetrace is replaying"]);
    assert_eq!(scratch.read("result"), "new\n");

    signal(-(replay.id() as i32), libc::SIGKILL);
    replay.wait().unwrap();
    let killed = SystemTime::now();
    while scratch.path("notes").metadata().unwrap().modified().unwrap() < killed + Duration::from_secs(1) {
        thread::sleep(Duration::from_millis(100));
        scratch.write("notes", "edited");
    }
    // A copy of the journal must not act on the original's files.
    shell(&scratch, "mkdir copy; cp -a runs racetrace-replays copy");
    let mut in_copy = scratch.command(*RACETRACE);
    run(in_copy
        .current_dir(scratch.path("copy"))
        .env("XDG_CACHE_HOME", scratch.path("copy"))
        .args(["analyze", "runs"]))
    .success();
    assert_eq!(scratch.read("result"), "new\n");

    let told =
        run(scratch.command(*RACETRACE).current_dir("/").arg("analyze").arg(scratch.path("runs"))).success().stderr;
    assert!(told.contains("now put back") && told.contains("notes has changed since"), "{told}");
    let files = ["result", "notes", "racetrace-replays/run001/earlier/notes", "racetrace-replays/run001/files/result"];
    assert_eq!(files.map(|file| scratch.read(file)), ["precious", "edited", "earlier", "new\n"]);
    assert_eq!(scratch.racetrace(&["analyze", "runs"]).success().stderr, "");
}

#[test]
fn the_loss_of_a_killed_replays_journal_is_told_once() {
    let scratch = recorded(&[], "echo new > result; touch ready; exec sleep 100");
    let _turn = mpi_turn();
    let mut replay = start_replay(&scratch);
    signal(-(replay.id() as i32), libc::SIGKILL);
    replay.wait().unwrap();
    fs::rename(scratch.path("racetrace-replays"), scratch.path("trash")).unwrap();
    let [first, second] = [(); 2].map(|()| scratch.racetrace(&["analyze", "runs"]).success().stderr);
    assert!(first.contains("may be half-written") && second.is_empty(), "{first}{second}");
}

#[test]
fn a_version_that_the_user_saves_during_a_replay_is_kept_and_named() {
    let scratch = recorded(&[], "echo new > result; touch ready; until [ -e saved ]; do sleep 0.01; done");
    let _turn = mpi_turn();
    let replay = scratch.command(*RACETRACE).args(REPLAY).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    shell(&scratch, "timeout 120 sh -c 'until [ -e ready ]; do sleep 0.01; done'");
    shell(&scratch, "printf edited > draft; mv draft result; touch saved");
    let told = String::from_utf8(replay.wait_with_output().unwrap().stderr).unwrap();
    let place = told.split_once("that version is in ").expect(&told).1.lines().next().unwrap();
    assert_eq!([scratch.read("result"), scratch.read(place)], ["precious", "edited"]);
    assert!(told.contains("is in racetrace-replays/run001/files\n"), "{told}");
}

#[test]
fn a_file_that_is_changed_after_losing_its_name_comes_back() {
    for change in ["python3 -c 'import os; os.ftruncate(3, 0)'", "echo new > /proc/self/fd/3"] {
        let scratch = recorded(&[], &format!("exec 3>> result; rm result; {change}"));
        in_turn(&scratch, &REPLAY).success();
        assert_eq!(scratch.read("result"), "precious", "{change}");
    }
}

#[test]
fn a_users_files_in_shared_memory_come_back() {
    let (file, folder) = (tempfile::NamedTempFile::new_in("/dev/shm").unwrap(), TempDir::new_in("/dev/shm").unwrap());
    let [one, many] = [file.path(), folder.path()].map(Path::display);
    let scratch = recorded(&[], &format!("rm {one}; echo new | tee {one} {many}/old {many}/new"));
    shell(&scratch, &format!("echo precious | tee {one} {many}/old"));
    let before = [file.path(), folder.path()].map(snapshot);
    in_turn(&scratch, &REPLAY).success();
    assert_eq!([file.path(), folder.path()].map(snapshot), before);
}

#[test]
fn the_files_are_not_put_back_before_a_job_that_outlives_racetrace_has_ended() {
    let scratch = recorded(&[], "trap '' TERM; exec 3> result; touch ready; sleep 2; echo late >&3; touch late");
    let _turn = mpi_turn();
    let mut replay = start_replay(&scratch);
    replay.kill().and_then(|()| replay.wait()).unwrap();
    fs::remove_dir_all(scratch.path("cache")).unwrap();
    while scratch.racetrace(&["analyze", "runs"]).success().stderr.contains("still runs") {}
    assert_eq!([scratch.read("result"), scratch.read("racetrace-replays/run001/files/result")], ["precious", "late\n"]);
    assert!(!scratch.path("late").exists());
}

#[test]
fn a_static_program_is_stopped_before_it_runs_unless_protection_is_turned_off() {
    let scratch = recorded(&[], "./static");
    scratch.write("static.c", "#include <stdio.h>\nint main(void) { return !fopen(\"result\", \"w\"); }");
    shell(&scratch, "cc -static static.c -o static");
    let phrases = ["./static, which is statically linked", "--unprotected"];
    in_turn(&scratch, &[&REPLAY[..], &["--", "mpiexec.mpich", "./static"]].concat()).refused(&phrases);
    assert!(!scratch.path("racetrace-replays/run001").exists());
    in_turn(&scratch, &REPLAY).refused(&phrases);
    assert_eq!(scratch.read("result"), "precious");
    in_turn(&scratch, &[&REPLAY[..], &["--unprotected"]].concat()).success();
    assert_eq!(scratch.read("result"), "");
}

#[test]
fn a_file_that_cannot_be_saved_is_not_changed() {
    // With this limit the copy fails as on a full disk.
    let scratch = recorded(&[], "trap '' XFSZ; ulimit -f 64; echo new > result");
    let contents = "precious".repeat(100_000);
    scratch.write("result", &contents);
    in_turn(&scratch, &REPLAY).refused(&["cannot protect", "result: File too large"]);
    assert!(scratch.read("result") == contents);

    scratch.write("script", "rm result; rm -r racetrace-replays");
    in_turn(&scratch, &REPLAY).refused(&["removes the folder in which"]);
    assert!(scratch.read("result") == contents);

    shell(&scratch, "mkdir blocked; touch blocked/.racetrace");
    in_turn(&scratch, &[&REPLAY[..], &["--out", "blocked"]].concat()).refused(&["cannot protect", "cannot write in"]);
}

#[test]
fn a_folder_that_has_moved_needs_a_yes_except_in_its_own_directory() {
    let scratch = recorded(&[], "");
    shell(&scratch, "mkdir other; cp -r runs copy");
    let _turn = mpi_turn();
    let replay = |arguments: &[&str]| {
        let mut command = scratch.command(*RACETRACE);
        command.current_dir(scratch.path("other")).arg("replay").args(arguments);
        command
    };
    run(&mut replay(&["../copy/run001"])).refused(&["has been moved or copied", "--yes"]);
    assert!(!scratch.path("other/racetrace-replays/run001").exists());
    for (answer, code) in [("\n", 2), ("y\n", 0)] {
        let (mut keyboard, terminal) = terminal();
        keyboard.write_all(answer.as_bytes()).unwrap();
        let ran = run(replay(&["../copy/run001"]).stdin(terminal.try_clone().unwrap()).stderr(terminal));
        assert_eq!(ran.code, Some(code));
    }
    run(&mut replay(&["../copy/run001", "--yes"])).success();
    run(&mut replay(&["../runs/run001"])).success();
    scratch.racetrace(&["replay", "copy/run001"]).success();

    // Format 1 does not say where a run was made.
    let mut manifest = scratch.manifest("run001");
    manifest.as_object_mut().unwrap().remove("run_folder").unwrap();
    manifest["format"] = 1.into();
    scratch.write("runs/run001/manifest.json", &manifest.to_string());
    run(&mut replay(&["../runs/run001"])).success();
    let far = TempDir::new().unwrap();
    shell(&scratch, &format!("cp -r runs/run001 {}", far.path().display()));
    run(&mut replay(&[far.path().join("run001").to_str().unwrap()])).refused(&["may have been moved", "--yes"]);
}

/// The two ends of a new terminal.
fn terminal() -> (File, OwnedFd) {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: the two places are valid, the others may be null, and nothing else owns the new descriptors.
    unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        (File::from_raw_fd(keyboard), OwnedFd::from_raw_fd(terminal))
    }
}
