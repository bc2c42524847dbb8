//! `racetrace export`, on constructed runs.

use crate::support::{RACETRACE, Scratch, run};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{Script, write_manifest, write_run};
use racetrace_trace::{Form, Header, Mark, Operation, Outcome, Rank};
use serde_json::{Value, json};
use std::fs;

const AWKWARD: &str = "=a\"b\\N<&>\n";

/// Rank 1 sends to rank 0, and each makes a call with an awkward name.
fn one_message() -> Scratch {
    let scratch = Scratch::new();
    write_run(&scratch.path("runs/run1"), 2, |rank, script| {
        script.duration.0 = 1000;
        if rank == 0 {
            return script.at(7).recv(1, 3);
        }
        let send = script.outgoing(0, 3, racetrace_trace::SendMode::Standard);
        script.at(8).call(AWKWARD, Operation::Send { send, form: Form::Blocking }, Outcome::Done);
    });
    scratch
}

fn export(scratch: &Scratch, run: &str, format: &str) -> String {
    scratch.racetrace(&["export", &format!("runs/{run}"), "--format", format]).success().stdout
}

/// Each event of the timeline whose phase is one of `phases`: that phase, its process and its time.
fn timeline(scratch: &Scratch, phases: &str) -> (Vec<Value>, Vec<(String, u64, f64)>) {
    let file: Value = serde_json::from_str(&export(scratch, "run1", "perfetto")).unwrap();
    let mut events = file["traceEvents"].as_array().unwrap().clone();
    events.retain(|event| phases.contains(event["ph"].as_str().unwrap()));
    let brief =
        |it: &Value| (it["ph"].as_str().unwrap().to_owned(), it["pid"].as_u64().unwrap(), it["ts"].as_f64().unwrap());
    let briefs = events.iter().map(brief).collect();
    (events, briefs)
}

#[test]
fn events_are_a_row_each_with_their_partners_and_lines() {
    let table = export(&one_message(), "run1", "events");
    let rows: Vec<Vec<String>> = csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 6);
    assert_eq!(rows[1].join(" "), "1 0 0 0 recv 2 1e-6 4 1 MPI_Recv main app.c 7");
    assert_eq!(rows[4][9], format!("'{AWKWARD}"));
}

#[test]
fn dot_has_every_edge_and_keeps_names_as_text() {
    let graph = export(&one_message(), "run1", "dot");
    assert_eq!((graph.matches("[weight").count(), graph.matches("n4 -> n1 [color").count()), (4, 1));
    assert!(graph.contains(r#"n4 [label="=a\"b\\N<&amp;>�\napp.c:8"];"#), "{graph}");
}

#[test]
fn an_exported_graph_is_analysed_as_its_run_was() {
    let scratch = one_message();
    fs::create_dir_all(scratch.path("graphs/run1")).unwrap();
    scratch.write("graphs/run1/event_graph.graphml", &export(&scratch, "run1", "graphml"));
    let imported = scratch.racetrace(&["analyze", "graphs", "--json"]).json();
    for field in ["fingerprint", "ranks", "messages", "complete"] {
        assert_eq!(imported["runs"][0][field], scratch.analysis()["runs"][0][field], "{field}");
    }
    for command in ["timing", "confirm"] {
        scratch.racetrace(&[command, "graphs"]).refused(&["graphs/run1", "no traces"]);
    }
    scratch.racetrace(&["report", "graphs"]).success();
}

#[test]
fn the_timeline_closes_every_region_and_shows_a_hang_to_the_end() {
    let scratch = Scratch::new();
    write_run(&scratch.path("runs/run1"), 2, |rank, script| {
        let name = script.name(AWKWARD);
        script.clock.0 = 2000;
        [Mark::End, Mark::Step(4), Mark::Begin(name)].into_iter().for_each(|mark| script.mark(mark));
        if rank == 0 {
            let pattern = script.pattern(Some(1), None);
            return script.hang("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking });
        }
        script.clock.0 = 5000;
        script.mark(Mark::End);
        script.clock.0 = 9000;
    });
    let (events, briefs) = timeline(&scratch, "BE");
    let expected = [("B", 1, 2.0), ("E", 1, 9.0), ("B", 2, 2.0), ("E", 2, 5.0)];
    assert_eq!(briefs, expected.map(|(phase, process, time)| (phase.to_owned(), process, time)));
    assert_eq!((&events[0]["name"], &timeline(&scratch, "i").0[0]["name"]), (&json!(AWKWARD), &json!("step 4")));
    let hung = &timeline(&scratch, "X").0[1];
    assert_eq!((&hung["dur"], &hung["args"]["returned"]), (&json!(7.0), &json!(false)));
}

#[test]
fn no_arrow_points_back_in_time_when_the_hosts_clocks_disagree() {
    let scratch = Scratch::new();
    let folder = scratch.path("runs/run1");
    fs::create_dir_all(&folder).unwrap();
    for rank in 0..2 {
        let header = Header { rank: Rank(rank), world_size: 2, host: format!("node{rank}"), ..Header::default() };
        let mut script = Script::create(&folder, "1", header);
        // By the ranks' own clocks, the message arrives 4 ms before it is sent.
        (script.clock.0, script.duration.0) = (1_000_000 + 4_000_000 * u64::from(rank), 1000);
        if rank == 0 {
            script.recv(1, 0)
        } else {
            script.send(0, 0)
        }
        script.finish();
    }
    write_manifest(&folder, &Manifest { exit: Exit::Code(0), ..Manifest::default() });
    let (ends, briefs) = timeline(&scratch, "sf");
    assert_eq!((briefs.len(), briefs[0].1, briefs[1].1, &ends[0]["id"]), (2, 2, 1, &ends[1]["id"]));
    assert!(briefs[0].2 <= briefs[1].2, "{briefs:?}");
}

#[test]
fn standard_output_can_be_named_as_the_file() {
    let scratch = one_message();
    let named = scratch.racetrace(&["export", "runs/run1", "--format", "dot", "--out", "/dev/stdout"]);
    assert_eq!(named.success().stdout, export(&scratch, "run1", "dot"));
    let page = scratch.racetrace(&["report", "runs", "--out", "/dev/stdout"]).success().stdout;
    assert!(page.trim_end().ends_with("</html>"));
}

#[test]
fn a_write_that_fails_keeps_the_old_file() {
    let scratch = one_message();
    fs::create_dir(scratch.path("out")).unwrap();
    for words in ["export runs/run1 --format perfetto", "report runs", "plot runs --kind timing"] {
        scratch.write("out/old.png", "kept");
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {words} --out out/old.png");
        run(scratch.command("sh").args(["-c", &script, *RACETRACE])).refused(&["cannot write out/old.png"]);
        assert_eq!((&scratch.read("out/old.png")[..], fs::read_dir(scratch.path("out")).unwrap().count()), ("kept", 1));
    }
}

#[test]
fn a_terminal_gets_no_escape_codes_and_a_pipe_gets_the_names_as_they_are() {
    let scratch = Scratch::new();
    write_run(&scratch.path("runs/run1"), 1, |_, script| {
        script.collective("clear\x1b[2J", racetrace_trace::CollectiveKind::Barrier, None);
    });
    let events = "export runs/run1 --format events";
    for words in [events, &format!("{events} --out /dev/stdout"), "timing runs --csv sites"] {
        let on_terminal = ["--quiet", "--return", "--command", &format!("'{}' {words}", *RACETRACE), "/dev/null"];
        let shown = run(scratch.command("script").args(on_terminal)).success().stdout;
        assert!(shown.contains("clear\u{fffd}[2J"), "{shown:?}");
    }
    assert!(export(&scratch, "run1", "events").contains("clear\x1b[2J"));
}
