//! `racetrace.toml`.

use crate::support::{RACETRACE, Scratch, run};
use racetrace_synthetic::{racing_gather, write_run};
use std::fs;

const ACCEPTING: &str = "[[allow]]\nplace = \"app.c:10\"\nreason = \"Summed in rank order\"\n";
const GATE: [&str; 4] = ["analyze", "runs", "--fail-on", "races"];

fn racy() -> Scratch {
    let scratch = Scratch::new();
    write_run(&scratch.path("runs/run001"), 3, racing_gather(3, 2, 0, 1));
    scratch
}

#[test]
fn an_allowed_place_passes_the_gate_and_its_reason_is_shown_however_the_file_was_saved() {
    let scratch = racy();
    assert_eq!(scratch.racetrace(&GATE).code, Some(1));
    let windows = format!("\u{feff}{}", ACCEPTING.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [ACCEPTING.into(), windows.into_bytes(), wide] {
        fs::write::<_, Vec<u8>>(scratch.path("racetrace.toml"), bytes).unwrap();
        let ran = scratch.racetrace(&[&GATE[..], &["--sarif", "found.sarif"]].concat()).success();
        assert!(ran.stdout.contains("Allowed: Summed in rank order") && !ran.stderr.contains("names no"), "{ran:?}");
    }
    scratch.racetrace(&["report", "runs"]).success();
    assert!(["found.sarif", "runs/report.html"].iter().all(|it| scratch.read(it).contains("Summed in rank order")));
    assert_eq!(scratch.racetrace(&[&GATE[..], &["--config", "/dev/null"]].concat()).code, Some(1));
}

#[test]
fn a_file_above_counts_only_within_a_repository() {
    let scratch = racy();
    scratch.write("racetrace.toml", ACCEPTING);
    let from_below = || {
        run(scratch.command(*RACETRACE).current_dir(scratch.path("runs")).args(["analyze", ".", "--fail-on", "races"]))
            .code
    };
    assert_eq!(from_below(), Some(1));
    fs::create_dir(scratch.path(".git")).unwrap();
    assert_eq!(from_below(), Some(0));
}

#[test]
fn an_entry_that_matches_nothing_is_reported_with_its_line() {
    let scratch = racy();
    scratch.write("racetrace.toml", &format!("through = ['app.c',\n'gone.c']\n{}", ACCEPTING.replace(":10", ":11")));
    let said = scratch.racetrace(&["analyze", "runs", "--allow", "solve", "--through", "libgone"]).success().stderr;
    let unused =
        ["racetrace.toml:2: through gone.c", "--through libgone", "racetrace.toml:4: allow app.c:11", "--allow solve"];
    assert!(said.lines().count() == 4 && said.lines().zip(unused).all(|(line, it)| line.contains(it)), "{said}");
    assert!(scratch.racetrace(&["timing", "runs"]).success().stderr.contains(unused[0]));
}

#[test]
fn a_faulty_file_is_refused_with_its_line_and_the_cause() {
    let scratch = racy();
    for (text, phrases) in [
        ("\n[[allow]]\nplace = 'app.c:10'", ["racetrace.toml:2", "reason"]),
        ("[[allow]]\nplace = 'app.c:10'\nreason = ' '", ["racetrace.toml:3", "the reason is empty"]),
        ("allow = ['app.c:10']", ["racetrace.toml:1", "[[allow]]"]),
        ("trough = []", ["racetrace.toml:1", "trough"]),
        (&format!("{ACCEPTING}through = ['a.c']"), ["racetrace.toml:4", "through"]),
    ] {
        scratch.write("racetrace.toml", text);
        scratch.racetrace(&GATE).refused(&phrases);
    }
    scratch.racetrace(&["analyze", "runs", "--config", "absent.toml"]).refused(&["absent.toml"]);
}
