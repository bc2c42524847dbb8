//! The options that pick a part of a job.

use anyhow::{Context, Result, ensure};
use racetrace_trace::{Nanos, SELECTION_VARIABLE, SIZE_VARIABLE, Selection};
use std::collections::BTreeMap;
use std::time::Duration;

const LEAST_SIZE: u64 = 1_000_000;

#[derive(clap::Args)]
#[group(id = "selection", multiple = false)]
pub struct SelectionArgs {
    /// Only these of the steps that the program marks, as in 100..120; either end may be left out
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_steps)]
    steps: Option<Selection>,
    /// Only this time since MPI_Init, as in 60..90; either end may be left out
    #[arg(long, value_name = "START..END", value_parser = parse_times)]
    seconds: Option<Selection>,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct PartArgs {
    /// Record only while the program has switched recording on with MPI_Pcontrol(1), until MPI_Pcontrol(0)
    #[arg(long, conflicts_with = "selection")]
    pcontrol: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Keep the traces of each job within this size, as in 500MB, by dropping the oldest calls
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Option<&Selection> {
        self.steps.as_ref().or(self.seconds.as_ref())
    }
}

impl PartArgs {
    pub fn recorder_settings(&self) -> BTreeMap<String, String> {
        let selection = self.pcontrol.then_some(&Selection::Switched).or(self.selection.selection());
        let settings = [
            (SELECTION_VARIABLE, selection.map(Selection::to_string)),
            (SIZE_VARIABLE, self.max_size.map(|it| it.to_string())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

fn parse_steps(text: &str) -> Result<Selection> {
    let [first, last] = ends(text, |it| it.parse::<u64>().ok())?;
    Ok(Selection::Steps(first.unwrap_or(0)..last.map_or(u64::MAX, |last| last.saturating_add(1))))
}

fn parse_times(text: &str) -> Result<Selection> {
    let [start, end] =
        ends(text, |it| u64::try_from(Duration::try_from_secs_f64(it.parse().ok()?).ok()?.as_nanos()).ok())?;
    Ok(Selection::Time(Nanos(start.unwrap_or(0))..Nanos(end.unwrap_or(u64::MAX))))
}

fn ends(text: &str, parse: impl Fn(&str) -> Option<u64>) -> Result<[Option<u64>; 2]> {
    let (start, end) = text.split_once("..").context("expected two numbers with .. between them")?;
    let one = |it: &str| {
        Some(it.trim())
            .filter(|it| !it.is_empty())
            .map(|it| parse(it).with_context(|| format!("{it} is no such number")))
            .transpose()
    };
    let (start, end) = (one(start)?, one(end)?);
    ensure!(start.zip(end).is_none_or(|(start, end)| start <= end), "it ends before it starts");
    Ok([start, end])
}

fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::parse_size(text).context("expected a size such as 500MB or 2GiB")?;
    ensure!(size >= LEAST_SIZE, "the least is 1MB");
    Ok(size)
}
