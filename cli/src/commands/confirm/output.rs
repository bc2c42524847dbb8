//! Compares what runs wrote, leaving out what varies between runs that were answered alike.

use super::lines::{Line, is_coarse};
use crate::launch::record::{STDERR, STDOUT};
use racetrace_analyzer::matching::Run;
use racetrace_trace::plan::Plan;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;
use xxhash_rust::xxh64::xxh64;

/// The most characters of a line that are quoted.
const QUOTED: usize = 120;

/// What one run wrote, by the name of the stream or file.
#[derive(Clone, Default, PartialEq)]
pub struct Output(BTreeMap<String, String>);

/// The files of `--result` and their dates, to tell what a run wrote from what an earlier one left.
pub struct ResultFiles<'a> {
    folder: &'a Path,
    files: &'a [PathBuf],
    dates: Vec<Option<(i64, i64)>>,
}

/// A line's shape, and those of its numbers that do not vary.
type Key<'a> = (String, Vec<Option<&'a str>>);
/// The lines of one stream in one run, each with its text.
type Lines<'a> = Vec<(Key<'a>, &'a str)>;

impl Output {
    /// The launcher's streams, and each rank's own if the run kept them apart.
    pub fn of_run(run: &Run) -> Self {
        let (folder, mut streams) = (&run.folder, BTreeMap::new());
        for stream in [STDOUT, STDERR] {
            streams.extend(read(&folder.path.join(stream)).map(|text| (stream.to_owned(), text)));
            for trace in &folder.traces {
                if let Some(text) = read(&Plan::output_path(&folder.path, trace, stream)) {
                    streams.entry(format!("rank {}'s {stream}", trace.rank)).or_default().push_str(&text);
                }
            }
        }
        Self(streams)
    }

    pub fn has_file(&self, file: &Path) -> bool {
        self.0.contains_key(&file.display().to_string())
    }
}

impl<'a> ResultFiles<'a> {
    pub fn before_a_run(folder: &'a Path, files: &'a [PathBuf]) -> Self {
        let dates: Vec<_> = files.iter().map(|file| date(&folder.join(file))).collect();
        // Some file systems keep whole seconds, and a quick run would write within the same one.
        if dates.iter().flatten().any(|&(_, nanoseconds)| nanoseconds == 0) {
            thread::sleep(Duration::from_secs(1));
        }
        Self { folder, files, dates }
    }

    /// Those that have been written since.
    pub fn written(&self) -> Output {
        let read_if_new = |(file, &before): (&PathBuf, _)| {
            let path = self.folder.join(file);
            Some((file.display().to_string(), read(&path).filter(|_| date(&path) != before)?))
        };
        Output(self.files.iter().zip(&self.dates).filter_map(read_if_new).collect())
    }
}

/// When the file last changed, in seconds and nanoseconds. A copy cannot keep this date.
fn date(path: &Path) -> Option<(i64, i64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.ctime(), metadata.ctime_nsec()))
}

/// Binary contents count as one number.
fn read(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    Some(match str::from_utf8(&bytes) {
        _ if bytes.contains(&0) => format!("binary data with the digest {:#018x}", xxh64(&bytes, 0)),
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    })
}

pub fn varies(outputs: &[Output]) -> bool {
    outputs.windows(2).any(|pair| pair[0] != pair[1])
}

/// Whether `forced` is unlike each of the `usual`, be it only in the order of its lines.
pub fn is_unusual(usual: &[Output], forced: &Output) -> bool {
    let sides = [usual, std::slice::from_ref(forced)];
    names(sides).into_iter().any(|name| {
        let [usual, forced] = masked(sides, name);
        !usual.iter().any(|lines| keys(lines).eq(keys(&forced[0])))
    })
}

/// What all the `usual` agree on and all the `forced` agree against, in words that follow "the run".
/// Neither may be empty.
pub fn difference(usual: &[Output], forced: &[Output]) -> Option<String> {
    names([usual, forced]).into_iter().find_map(|name| {
        let sides = steady(masked([usual, forced], name));
        let firsts = [&sides[0][0], &sides[1][0]];
        let keeps_order = |side: &Vec<Lines<'_>>| side.iter().all(|lines| keys(lines).eq(keys(&side[0])));
        let [usual, forced] = if sides.iter().all(keeps_order) {
            let same = keys(firsts[0]).zip(keys(firsts[1])).take_while(|(a, b)| a == b).count();
            firsts.map(|lines| lines.get(same))
        } else {
            let counts = firsts.map(count);
            [0, 1].map(|side| firsts[side].iter().find(|(key, _)| counts[side].get(key) > counts[1 - side].get(key)))
        };
        let quote = |line: Option<&(Key<'_>, &str)>| match line {
            Some((_, text)) => format!("{:?}", text.trim().chars().take(QUOTED).collect::<String>()),
            None => "nothing".to_owned(),
        };
        usual.or(forced).map(|_| format!("wrote {} in place of {} to {name}", quote(forced), quote(usual)))
    })
}

fn names(sides: [&[Output]; 2]) -> BTreeSet<&str> {
    sides.into_iter().flatten().flat_map(|output| output.0.keys().map(String::as_str)).collect()
}

fn keys<'a, 'b>(lines: &'b Lines<'a>) -> impl Iterator<Item = &'b Key<'a>> {
    lines.iter().map(|(key, _)| key)
}

fn count<'a, 'b>(lines: &'b Lines<'a>) -> HashMap<&'b Key<'a>, usize> {
    let mut counts = HashMap::new();
    keys(lines).for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

/// Without the lines that come and go within a side.
fn steady(mut sides: [Vec<Lines<'_>>; 2]) -> [Vec<Lines<'_>>; 2] {
    let fickle: HashSet<Key<'_>> =
        sides.iter().flat_map(|side| disputed(side.iter().map(count).collect())).cloned().collect();
    sides.iter_mut().flatten().for_each(|lines| lines.retain(|(key, _)| !fickle.contains(key)));
    sides
}

/// The keys on which the tables do not all agree.
fn disputed<K: Copy + Eq + std::hash::Hash, V: PartialEq>(tables: Vec<HashMap<K, V>>) -> Vec<K> {
    let keys = tables.iter().flat_map(HashMap::keys);
    keys.filter(|key| tables.iter().any(|table| table.get(key) != tables[0].get(key))).copied().collect()
}

/// The lines of one stream in each run. A number is left out if, in lines of its shape, its column varies within a side.
fn masked<'a>(sides: [&'a [Output]; 2], name: &str) -> [Vec<Lines<'a>>; 2] {
    let parse =
        |output: &'a Output| output.0.get(name).into_iter().flat_map(|text| text.lines()).map(Line::parse).collect();
    let sides: [Vec<Vec<Line<'a>>>; 2] = sides.map(|side| side.iter().map(parse).collect());
    let varying: HashSet<(&str, usize)> =
        sides.iter().flat_map(|side| disputed(side.iter().map(|lines| columns(lines)).collect())).collect();
    let mask = |line: &Line<'a>| {
        let numbers = line.numbers.iter().enumerate();
        let steady: Vec<_> =
            numbers.map(|(column, it)| it.filter(|_| !varying.contains(&(line.shape.as_str(), column)))).collect();
        // In a table of timings, a share or a spread may agree by chance in any number of runs.
        let is_table = 2 * steady.iter().flatten().count() < steady.len();
        let kept = steady.into_iter().map(|number| number.filter(|number| !(is_table && is_coarse(number))));
        ((line.shape.clone(), kept.collect()), line.text)
    };
    sides.each_ref().map(|side| side.iter().map(|lines| lines.iter().map(mask).collect()).collect())
}

/// By shape and column, the numbers there, sorted.
fn columns<'a>(lines: &'a [Line<'a>]) -> HashMap<(&'a str, usize), Vec<Option<&'a str>>> {
    let mut columns: HashMap<_, Vec<_>> = HashMap::new();
    for line in lines {
        for (column, &number) in line.numbers.iter().enumerate() {
            columns.entry((line.shape.as_str(), column)).or_default().push(number);
        }
    }
    columns.values_mut().for_each(|numbers| numbers.sort_unstable());
    columns
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(usual: &[&str], forced: &[&str]) -> Option<String> {
        let outputs = |texts: &[&str]| -> Vec<Output> {
            texts.iter().map(|&text| Output([("out".to_owned(), text.to_owned())].into())).collect()
        };
        difference(&outputs(usual), &outputs(forced))
    }

    #[test]
    fn a_result_is_found_beside_a_number_that_varies_anyway() {
        let usual = ["sum 7 clock 1001", "sum 7 clock 998"];
        assert_eq!(compare(&usual, &["sum 7 clock 5", "sum 7 clock 5"]), None);
        let found = compare(&usual, &["sum 8 clock 5", "sum 8 clock 6"]).unwrap();
        assert_eq!(found, r#"wrote "sum 8 clock 5" in place of "sum 7 clock 1001" to out"#);
    }

    #[test]
    fn a_result_that_an_earlier_run_left_is_not_this_runs() {
        let (folder, files) = (tempfile::tempdir().unwrap(), ["old", "new"].map(PathBuf::from));
        fs::write(folder.path().join("old"), "1").unwrap();
        let results = ResultFiles::before_a_run(folder.path(), &files);
        fs::write(folder.path().join("new"), "2").unwrap();
        assert_eq!(files.each_ref().map(|file| results.written().has_file(file)), [false, true]);
    }

    #[test]
    fn a_line_that_comes_and_goes_is_no_difference() {
        assert_eq!(compare(&["in /tmp/abc\nok", "in /tmp/xyz\nok"], &["in /tmp/def\nok", "in /tmp/uvw\nok"]), None);
        assert_eq!(
            compare(&["ok", "ok"], &["ok\nbad", "ok\nbad"]).unwrap(),
            r#"wrote "bad" in place of nothing to out"#
        );
    }

    #[test]
    fn order_counts_only_where_each_side_keeps_its_own() {
        assert!(compare(&["a\nb", "a\nb"], &["b\na", "b\na"]).is_some());
        assert_eq!(compare(&["a\nb", "b\na"], &["b\na", "b\na"]), None);
        assert!(compare(&["a\nb", "b\na"], &["c\na", "a\nc"]).unwrap().contains(r#""c" in place of "b""#));
    }

    #[test]
    fn a_coarse_figure_in_a_table_of_timings_is_no_result() {
        let usual = ["Pair | 0.113 | 0.127 | 0.0", "Pair | 0.119 | 0.131 | 0.0"];
        assert_eq!(compare(&usual, &["Pair | 0.111 | 0.135 | 0.1", "Pair | 0.112 | 0.139 | 0.1"]), None);
    }
}
