use crate::Error;
use crate::compare::kernel::{Distance, Kernel, Label};
use crate::compare::slices::{SliceRule, Slicing};
use crate::graph::{Numbering, write_graphml};
use crate::import::read;
use crate::matching::Run;
use crate::pipeline::{Analysis, Doubt, Options, Verdict, analyze};
use crate::store::{GRAPH_FILE, RunFolder, find_runs};
use racetrace_synthetic::write_run;
use racetrace_trace::{CollectiveKind, CommId, ThreadId};
use serde_json::Value;
use std::fs;
use std::io::{self, BufReader, Read};
use std::path::Path;
use strum::VariantArray;
use tempfile::TempDir;

/// Five runs that ANACIN-X made graphs of, with the distances that GraKeL gives.
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/anacin/collectives");

fn sample() -> String {
    fs::read_to_string(format!("{SAMPLE}/run001/{GRAPH_FILE}")).unwrap()
}

fn folder_of(files: &[impl AsRef<[u8]>]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, contents) in files.iter().enumerate() {
        fs::create_dir(folder.path().join(format!("run{number}"))).unwrap();
        fs::write(folder.path().join(format!("run{number}/{GRAPH_FILE}")), contents).unwrap();
    }
    folder
}

fn analysis(folder: impl AsRef<Path>, label: Label, rounds: u32) -> Result<Analysis, Error> {
    let (kernel, slicing) = (Kernel::WeisfeilerLehman { rounds }, Some(Slicing::by(SliceRule::Barriers)));
    analyze(&[folder.as_ref()], &Options { label, kernel, slicing, ..Options::default() }, &|_, _| {})
}

#[track_caller]
fn assert_matrix(expected: &Value, found: impl Fn(usize, usize) -> Option<Distance>) {
    for (a, b) in (0..5).flat_map(|a| (0..5).map(move |b| (a, b))) {
        assert!((found(a, b).unwrap().raw - expected[a][b].as_f64().unwrap()).abs() < 1e-9, "{a}, {b}");
    }
}

#[test]
fn anacins_graphs_get_grakels_distances_whole_and_between_barriers() {
    let expected: Value = serde_json::from_slice(&fs::read(format!("{SAMPLE}/expected.json")).unwrap()).unwrap();
    for entry in expected["whole_graph"].as_array().unwrap() {
        let (label, rounds) = (entry["label"].as_str().unwrap().parse().unwrap(), entry["rounds"].as_u64().unwrap());
        let found = analysis(SAMPLE, label, rounds as u32).unwrap();
        assert_matrix(&entry["distances"], |a, b| found.distance(a, b));
    }
    let slices = analysis(SAMPLE, Label::LogicalTime, 5).unwrap().settings.remove(0).slices.list;
    assert_eq!(slices.len(), 4);
    for (slice, expected) in slices[1..].iter().zip(expected["between_barriers"].as_array().unwrap()) {
        assert_matrix(expected, |a, b| slice.distance(a, b));
    }
}

#[test]
fn graphs_that_differ_are_non_deterministic_and_have_no_sources() {
    let found = analysis(SAMPLE, Label::Message, 5).unwrap();
    assert_eq!((found.verdict, found.sources.len()), (Verdict::NonDeterministic, 0));
    let run = &found.runs[0];
    assert_eq!((run.complete, run.ranks, run.messages, run.unmatched_sends), (true, 4, 12, 0));
}

#[test]
fn a_graph_saved_in_another_way_is_the_same_graph_but_proves_no_determinism() {
    let plain = sample();
    let (head, rest) = plain.split_at(plain.find("<node").unwrap());
    let (nodes, rest) = rest.split_at(rest.find("<edge").unwrap());
    let (edges, tail) = rest.split_at(rest.find("</graph>").unwrap());
    let backwards: String = nodes.trim().split_inclusive("</node>").collect::<Vec<_>>().into_iter().rev().collect();
    let variants = [
        plain.clone(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', " ").replace("\">", "\" >\n\t").replace("</data", "\n</data"),
        plain.replace('"', "'").replace("key='", "key='v_").replace("<key id='", "<key id='v_"),
        plain.replace(">send<", "><![CDATA[se]]><!-- -->&#110;d<").replace(">1<", ">1.0e+00<"),
        plain.replace(r#"<data key="process_id">0</data>"#, "").replace(
            r#""process_id" attr.type="double"/>"#,
            r#""process_id" attr.type="double"><default>0</default></key>"#,
        ),
        format!("{head}{edges}{backwards}{tail}"),
    ];
    let found = analysis(folder_of(&variants), Label::LogicalTime, 5).unwrap();
    assert_eq!((found.verdict, &found.settings[0].doubts[..]), (Verdict::Inconclusive, &[Doubt::Imported][..]));
    assert!(found.runs.iter().all(|run| run.complete));
    assert!(found.settings[0].pair_distances().all(|distance| distance.raw == 0.0));
}

#[test]
fn a_malformed_graph_is_refused_by_name_and_cause() {
    let plain = sample();
    let edited = |old: &str, new: &str| plain.replacen(old, new, 1).into_bytes();
    let laughs = r#"<!DOCTYPE g [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><graphml>&b;</graphml>"#;
    let cases: [(Vec<u8>, &str); 15] = [
        (Vec::new(), "it holds no graph"),
        (b"{\"nodes\": []}".into(), "text outside <graphml>"),
        (b"<html></html>".into(), "not with <graphml>"),
        (b"<graphml><graph/></graphml>".into(), "has no nodes"),
        (b"\xff\xfe<\0g\0".into(), "UTF-16"),
        (laughs.into(), r#"the entity "b""#),
        (plain[..plain.find("<edge").unwrap()].into(), "cut short"),
        (edited("</node>", "</edge>"), "</node>"),
        (edited(r#"id="n1""#, r#"id="n0""#), r#"two nodes have the id "n0""#),
        (edited(r#"target="n1""#, r#"target="n999""#), r#""n999", which is not a node"#),
        (edited(r#"target="n1""#, r#"target="n2""#), r#"no edge joins "n0" and "n1""#),
        (edited(r#"<data key="process_id">0</data>"#, ""), r#"the node "n0" has no process_id"#),
        (edited(r#"process_id">0<"#, r#"process_id">-1<"#), r#"in line 17, the process_id "-1" is not a rank"#),
        (edited(r#"logical_time">0<"#, r#"logical_time">NaN<"#), r#"the logical_time "NaN""#),
        (edited(r#"key="wall_time""#, r#"key="colour""#), r#"the key "colour" is not declared"#),
    ];
    for (contents, cause) in cases {
        let message = analysis(folder_of(&[contents]), Label::Message, 1).err().expect(cause).to_string();
        assert!(message.contains("run0/event_graph.graphml") && message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn endless_text_and_deep_nesting_are_refused_at_the_limits() {
    let cause = |source: &mut dyn Read| read(BufReader::new(source)).err().unwrap();
    assert!(cause(&mut b"<graphml><!--".chain(io::repeat(b'x'))).contains("longer than"));
    assert!(cause(&mut io::repeat(b' ')).contains("longer than"));
    assert!(cause(&mut format!("<graphml>{}", "<a>".repeat(1000)).as_bytes()).contains("nested"));
}

#[test]
fn a_graph_without_a_finalize_is_incomplete_and_commands_that_need_traces_refuse_any_graph() {
    let folder = folder_of(&[sample().replacen(">finalize<", "><", 1)]);
    let run = analysis(&folder, Label::Message, 1).unwrap().runs.remove(0);
    assert!(!run.complete && run.faults[0].ends_with("rank 0 does not end with finalize"));
    assert!(matches!(Run::load(&RunFolder::open(&run.path).unwrap()), Err(Error::OnlyAGraph { .. })));
}

#[test]
fn a_round_trip_keeps_fingerprints_and_distances_under_every_label() {
    let recorded = TempDir::new().unwrap();
    for run in 0..4 {
        write_run(&recorded.path().join(format!("run{run}")), 3, |rank, script| {
            script.barrier();
            script.send(rank, 5);
            script.recv(rank, 5);
            (script.thread, script.bytes) = (ThreadId(1), 8 + u64::from(run == 2));
            match rank {
                0 => [1 + run % 2, 2 - run % 2].into_iter().for_each(|from| script.at(from).recv_any(from, 0)),
                _ => script.send(0, 0),
            }
            script.thread = ThreadId(0);
            if run == 3 {
                return script.cut();
            }
            script.collective("MPI_<Bcast> & \"more\"\u{1}", CollectiveKind::Broadcast, Some(0));
            script.barrier();
            script.join(CommId(1 + u64::from(rank)), [rank]);
            script.barrier();
        });
    }
    let export = |folder: &RunFolder| {
        let (run, mut file) = (Run::load(folder).unwrap(), Vec::new());
        write_graphml(&Numbering::default().next(&run), &mut crate::store::Sections::Direct(&mut file)).unwrap();
        file
    };
    let exported = folder_of(&find_runs(recorded.path()).unwrap().iter().map(export).collect::<Vec<_>>());
    for &label in Label::VARIANTS {
        let [before, after] = [&recorded, &exported].map(|folder| {
            let Analysis { runs, mut settings, .. } = analysis(folder, label, 3).unwrap();
            let runs: Vec<_> = runs.iter().map(|run| (run.fingerprint, run.complete, run.messages)).collect();
            let setting = settings.remove(0);
            (runs, setting.distances, format!("{:?}", setting.slices.list))
        });
        assert_eq!(before, after, "{label:?}");
    }
}

#[test]
fn imported_runs_are_never_compared_with_recorded_ones() {
    let folder = folder_of(&[sample()]);
    write_run(&folder.path().join("run1"), 2, |_, script| script.barrier());
    let found = analyze(&[folder.path()], &Options { pool: true, ..Options::default() }, &|_, _| {}).unwrap();
    assert_eq!((found.settings.len(), found.distance(0, 1)), (2, None));
}
