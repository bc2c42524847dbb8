//! The names that users' scripts rely on. `promised-names.txt` may gain lines, and must never lose one.

use crate::support::Scratch;
use serde_json::Value;
use std::collections::BTreeSet;

const RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../analyzer/tests/format-1");
const TIMING_TABLES: &str = "ranks threads regions steps sites callers tree rank-regions rank-sites waits blame critical-path \
    matrix barriers blocks noise io clocks spread scaling";

/// A line for each object, with its path and the fields that it has.
fn objects(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| objects(&format!("{path}[]"), item, found)),
        // These hold values and not names; and every spread has the fields of the one that is listed.
        _ if [".parameters", ".fixed", ".exit"].iter().any(|name| path.ends_with(name)) => {}
        _ if value.get("median").is_some() && !path.ends_with(".elapsed") => {}
        Value::Object(fields) => {
            found.insert(format!("{path}: {}", fields.keys().cloned().collect::<Vec<_>>().join(" ")));
            fields.iter().for_each(|(name, field)| objects(&format!("{path}.{name}"), field, found));
        }
        _ => {}
    }
}

#[test]
fn commands_options_fields_and_columns_keep_their_names() {
    let (scratch, mut found) = (Scratch::new(), BTreeSet::new());
    let output = |words: &[&str]| scratch.racetrace(words).success().stdout;
    for command in
        "run record exec analyze timing plot report export replay confirm explain diff status gather completions man"
            .split(' ')
    {
        let help = output(&[command, "-h"]);
        let options = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let names = options.flat_map(|line| {
            line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'))
        });
        found.insert(format!("{command}: {}", Vec::from_iter(BTreeSet::from_iter(names)).join(" ")));
    }
    objects(
        "analyze --json",
        &scratch.racetrace(&["analyze", RUNS, "--json", "--slice", "count:2"]).json(),
        &mut found,
    );
    objects("timing --json", &scratch.racetrace(&["timing", RUNS, "--json"]).json(), &mut found);
    let mut add_columns = |words: &[&str]| {
        let header = output(words).lines().next().unwrap().to_owned();
        found.insert(format!("{} {} {}: {header}", words[0], words[2], words[3]));
    };
    for table in ["distances", "slices", "sources"] {
        add_columns(&["analyze", RUNS, "--csv", table, "--slice", "count:2"]);
    }
    TIMING_TABLES.split(' ').for_each(|table| add_columns(&["timing", RUNS, "--csv", table]));
    for format in ["messages", "events"] {
        add_columns(&["export", &format!("{RUNS}/run001"), "--format", format]);
    }
    let found: String = found.into_iter().map(|line| line + "\n").collect();
    assert!(found == include_str!("promised-names.txt"), "the names are now:\n{found}");
}
