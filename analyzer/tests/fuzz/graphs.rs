use crate::{Dice, analyze_anyhow, for_seeds};
use racetrace_analyzer::Error;
use racetrace_analyzer::pipeline::Verdict;
use std::fs;

const GRAPH: &str = include_str!("../anacin/collectives/run001/event_graph.graphml");

/// Changes a value, a line, a byte or the length.
fn mangle(dice: &mut Dice, file: &mut Vec<u8>) {
    let values = [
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
    let at = dice.below(file.len() + 1);
    let next =
        |from: usize, wanted: &[u8]| (from..file.len()).find(|&it| wanted.contains(&file[it])).unwrap_or(file.len());
    let after = |from: usize, wanted: &[u8]| (next(from, wanted) + 1).min(file.len());
    let (line, value) = (after(at, b"\n"), after(at, b">\""));
    let (line, value) = (line..after(line, b"\n"), value..next(value, b"<\""));
    let (range, new) = match dice.below(12) {
        0 => (line, Vec::new()),
        1 => (value.start..value.start, file[line].to_vec()),
        2 => (at..(at + 1).min(file.len()), vec![dice.below(256) as u8]),
        3 if dice.one_in(4) => (at..file.len(), Vec::new()),
        4..=6 => {
            let edge = format!(r#"<edge source="n{}" target="n{}"/>"#, dice.below(76), dice.below(76));
            let end = file.len().saturating_sub("</graph>\n</graphml>\n".len());
            (end..end, edge.into_bytes())
        }
        _ => (value, dice.pick(&values).as_bytes().to_vec()),
    };
    file.splice(range, new);
}

#[test]
fn a_mangled_graph_is_analysed_or_refused_in_one_line_that_names_it() {
    for_seeds(40, |dice, folder| {
        let mut file = GRAPH.as_bytes().to_vec();
        (0..=dice.below(3)).for_each(|_| mangle(dice, &mut file));
        for (run, contents) in [("sound", GRAPH.as_bytes()), ("mangled", &file)] {
            fs::create_dir(folder.join(run)).unwrap();
            fs::write(folder.join(run).join("event_graph.graphml"), contents).unwrap();
        }
        match analyze_anyhow(dice, folder) {
            Ok(it) => assert!(matches!(it.verdict, Verdict::Inconclusive | Verdict::NonDeterministic)),
            Err(Error::TooManySlices { .. }) => {}
            Err(error) => {
                let message = error.to_string();
                assert!(message.contains("mangled/event_graph.graphml") && !message.contains('\n'), "{message}");
            }
        }
    });
}
