//! Compares what runs wrote, leaving out what varies between runs that were answered alike.

mod lines;
#[cfg(test)]
mod tests;

use crate::matching::Run;
use crate::store::{STDERR, STDOUT};
use itertools::Itertools;
use lines::{OutputLine, is_coarse};
use racetrace_trace::plan::Plan;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;
use xxhash_rust::xxh64::xxh64;

/// What one run wrote, by the name of the stream or file.
#[derive(Clone, Default, PartialEq)]
pub struct RunOutput(BTreeMap<String, String>);

/// The first line that differs, as the usual runs have it and as the forced ones do. `None` where they have no such line.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputDifference {
    pub stream: String,
    pub lines: [Option<String>; 2],
}

/// The files of `--result` and their dates, to tell what a run wrote from what an earlier one left.
pub struct ResultFiles<'a> {
    folder: &'a Path,
    files: &'a [PathBuf],
    dates: Vec<Option<(i64, i64)>>,
}

/// A line's shape, and those of its numbers that do not vary.
type LineKey<'a> = (String, Vec<Option<&'a str>>);
/// The lines of one stream in one run, each with its text.
type KeyedLines<'a> = Vec<(LineKey<'a>, &'a str)>;

impl RunOutput {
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
    pub fn written(&self) -> RunOutput {
        let read_if_new = |(file, &before): (&PathBuf, _)| {
            let path = self.folder.join(file);
            Some((file.display().to_string(), read(&path).filter(|_| date(&path) != before)?))
        };
        RunOutput(self.files.iter().zip(&self.dates).filter_map(read_if_new).collect())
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

pub fn varies(outputs: &[RunOutput]) -> bool {
    !outputs.iter().all_equal()
}

/// Whether `forced` is unlike each of the `usual`, be it only in the order of its lines.
pub fn is_unusual(usual: &[RunOutput], forced: &RunOutput) -> bool {
    let sides = [usual, std::slice::from_ref(forced)];
    names(sides).into_iter().any(|name| {
        let [usual, forced] = masked(sides, name);
        !usual.iter().any(|lines| keys(lines).eq(keys(&forced[0])))
    })
}

/// What all the `usual` agree on and all the `forced` agree against. Neither may be empty.
pub fn difference(usual: &[RunOutput], forced: &[RunOutput]) -> Option<OutputDifference> {
    names([usual, forced]).into_iter().find_map(|name| {
        let sides = steady(masked([usual, forced], name));
        let firsts = [&sides[0][0], &sides[1][0]];
        let keeps_order = |side: &Vec<KeyedLines<'_>>| side.iter().all(|lines| keys(lines).eq(keys(&side[0])));
        let [usual, forced] = if sides.iter().all(keeps_order) {
            let same = keys(firsts[0]).zip(keys(firsts[1])).take_while(|(a, b)| a == b).count();
            firsts.map(|lines| lines.get(same))
        } else {
            let counts = firsts.map(|lines| keys(lines).counts());
            [0, 1].map(|side| firsts[side].iter().find(|(key, _)| counts[side].get(key) > counts[1 - side].get(key)))
        };
        let lines = [usual, forced].map(|line| line.map(|&(_, text)| text.to_owned()));
        usual.or(forced).map(|_| OutputDifference { stream: name.to_owned(), lines })
    })
}

fn names(sides: [&[RunOutput]; 2]) -> BTreeSet<&str> {
    sides.into_iter().flatten().flat_map(|output| output.0.keys().map(String::as_str)).collect()
}

fn keys<'a, 'b>(lines: &'b KeyedLines<'a>) -> impl Iterator<Item = &'b LineKey<'a>> {
    lines.iter().map(|(key, _)| key)
}

/// Without the lines that come and go within a side.
fn steady(mut sides: [Vec<KeyedLines<'_>>; 2]) -> [Vec<KeyedLines<'_>>; 2] {
    let fickle: HashSet<LineKey<'_>> = sides
        .iter()
        .flat_map(|side| disputed(side.iter().map(|lines| keys(lines).counts()).collect()))
        .cloned()
        .collect();
    sides.iter_mut().flatten().for_each(|lines| lines.retain(|(key, _)| !fickle.contains(key)));
    sides
}

/// The keys on which the tables do not all agree.
fn disputed<K: Copy + Eq + std::hash::Hash, V: PartialEq>(tables: Vec<HashMap<K, V>>) -> Vec<K> {
    let keys = tables.iter().flat_map(HashMap::keys);
    keys.filter(|key| tables.iter().any(|table| table.get(key) != tables[0].get(key))).copied().collect()
}

/// The lines of one stream in each run. A number is left out if, in lines of its shape, its column varies within a side.
fn masked<'a>(sides: [&'a [RunOutput]; 2], name: &str) -> [Vec<KeyedLines<'a>>; 2] {
    let parse = |output: &'a RunOutput| {
        output.0.get(name).into_iter().flat_map(|text| text.lines()).map(OutputLine::parse).collect()
    };
    let sides: [Vec<Vec<OutputLine<'a>>>; 2] = sides.map(|side| side.iter().map(parse).collect());
    let varying: HashSet<(&str, usize)> =
        sides.iter().flat_map(|side| disputed(side.iter().map(|lines| columns(lines)).collect())).collect();
    let mask = |line: &OutputLine<'a>| {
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
fn columns<'a>(lines: &'a [OutputLine<'a>]) -> HashMap<(&'a str, usize), Vec<Option<&'a str>>> {
    let mut columns: HashMap<_, Vec<_>> = HashMap::new();
    for line in lines {
        for (column, &number) in line.numbers.iter().enumerate() {
            columns.entry((line.shape.as_str(), column)).or_default().push(number);
        }
    }
    columns.values_mut().for_each(|numbers| numbers.sort_unstable());
    columns
}
