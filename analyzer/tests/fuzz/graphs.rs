use crate::{analyze_and_check, options, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use racetrace_analyzer::Error;
use racetrace_analyzer::pipeline::Verdict;
use std::fs;
use tempfile::TempDir;

const GRAPH: &str = include_str!("../anacin/collectives/run001/event_graph.graphml");

const VALUES: &[&str] = &[
    "",
    "0",
    "1",
    "3",
    "-1",
    "7.5",
    "1e9",
    "1e400",
    "NaN",
    "4294967293",
    "send",
    "recv",
    "barrier",
    "finalize",
    "n0",
    "n3",
    "n28",
    "&amp;",
    "&x;",
    "<a>",
    "process_id",
    "job",
    "thread",
    "certain",
    "call_number",
];

#[derive(Clone, Debug)]
enum Edit {
    DropLine,
    CopyLineIntoValue,
    Byte(u8),
    Truncate,
    AddEdge(usize, usize),
    Value(&'static str),
}

fn edits() -> impl Strategy<Value = Edit> {
    prop_oneof![
        4 => Just(Edit::DropLine),
        4 => Just(Edit::CopyLineIntoValue),
        4 => any::<u8>().prop_map(Edit::Byte),
        1 => Just(Edit::Truncate),
        12 => (0..76_usize, 0..76_usize).prop_map(|(source, target)| Edit::AddEdge(source, target)),
        23 => select(VALUES).prop_map(Edit::Value),
    ]
}

fn mangle(file: &mut Vec<u8>, at: Index, edit: Edit) {
    let at = at.index(file.len() + 1);
    let next =
        |from: usize, wanted: &[u8]| (from..file.len()).find(|&it| wanted.contains(&file[it])).unwrap_or(file.len());
    let after = |from: usize, wanted: &[u8]| (next(from, wanted) + 1).min(file.len());
    let (line, value) = (after(at, b"\n"), after(at, b">\""));
    let (line, value) = (line..after(line, b"\n"), value..next(value, b"<\""));
    let (range, new) = match edit {
        Edit::DropLine => (line, Vec::new()),
        Edit::CopyLineIntoValue => (value.start..value.start, file[line].to_vec()),
        Edit::Byte(byte) => (at..(at + 1).min(file.len()), vec![byte]),
        Edit::Truncate => (at..file.len(), Vec::new()),
        Edit::AddEdge(source, target) => {
            let edge = format!(r#"<edge source="n{source}" target="n{target}"/>"#);
            let end = file.len().saturating_sub("</graph>\n</graphml>\n".len());
            (end..end, edge.into_bytes())
        }
        Edit::Value(new) => (value, new.as_bytes().to_vec()),
    };
    file.splice(range, new);
}

#[test]
fn a_mangled_graph_is_analysed_or_refused_in_one_line_that_names_it() {
    proptest!(seeded(40), |(edits in vec((any::<Index>(), edits()), 1..4), options in options())| {
        let (scratch, mut file) = (TempDir::new().unwrap(), GRAPH.as_bytes().to_vec());
        let folder = scratch.path();
        edits.into_iter().for_each(|(at, edit)| mangle(&mut file, at, edit));
        for (run, contents) in [("sound", GRAPH.as_bytes()), ("mangled", &file)] {
            fs::create_dir(folder.join(run)).unwrap();
            fs::write(folder.join(run).join("event_graph.graphml"), contents).unwrap();
        }
        match analyze_and_check(folder, &options) {
            Ok(it) => assert!(matches!(it.verdict, Verdict::Inconclusive | Verdict::NonDeterministic)),
            Err(Error::TooManySlices { .. }) => {}
            Err(error) => {
                let message = error.to_string();
                assert!(message.contains("mangled/event_graph.graphml") && !message.contains('\n'), "{message}");
            }
        }
    });
}
