//! Numbers, lists and tables as people read them, and users' text made harmless.

use itertools::Itertools;
use racetrace_analyzer::store::{Exit, Manifest, Standstill};
use racetrace_analyzer::timing::Time;
use racetrace_trace::Rank;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

pub fn percent(share: f64) -> String {
    let value = 100.0 * share;
    if (0.05..9.95).contains(&value) { format!("{value:.1}%") } else { format!("{value:.0}%") }
}

pub fn bytes(count: u64) -> String {
    let power = count.checked_ilog2().unwrap_or(0) / 10;
    let value = count as f64 / (1_u64 << (10 * power)) as f64;
    let decimals = usize::from(power > 0 && value < 9.95);
    format!("{value:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize])
}

/// 12345 as "12,345".
pub fn grouped(number: u64) -> String {
    number.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// "1 run", "1,200 runs".
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// To three significant digits, but with every digit before the point.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.clamp(0.0, 9.0) as usize)
}

/// "1.25 s", "30.1 ms", "412 µs".
pub fn duration(seconds: f64) -> String {
    Time::from_seconds(seconds).to_string()
}

/// Sorted ranks as "rank 3" or "ranks 0-7, 12", cut short if the list is ragged and long.
pub fn ranks(ranks: &[Rank]) -> String {
    const STRETCHES: usize = 6;
    let stretch = |ranks: &[Rank]| match ranks {
        [first, .., last] => format!("{first}-{last}"),
        _ => ranks[0].to_string(),
    };
    let stretches: Vec<&[Rank]> = ranks.chunk_by(|a, b| a.0 + 1 == b.0).collect();
    let shown: Vec<String> = stretches.iter().copied().take(STRETCHES).map(stretch).collect();
    let more: usize = stretches.iter().skip(STRETCHES).map(|rest| rest.len()).sum();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, shown.join(", "))
}

/// "nd=0.5 np=8".
pub fn parameters(parameters: &BTreeMap<String, String>) -> String {
    parameters.iter().map(|(name, value)| format!("{name}={value}")).join(" ")
}

/// Columns as wide as their widest cell: the first flush left, the others flush right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column == 0 { format!("{cell:width$}") } else { format!("  {cell:>width$}") }
        };
        format!("  {}\n", row.iter().zip(&widths).enumerate().map(cell).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Without the control characters by which a path or a line of source could command a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}")
}

/// Makes what it passes on [`printable`] if that goes to a terminal. A file or pipe gets the bytes as they are.
pub struct Guarded<W> {
    out: W,
    is_terminal: bool,
    /// The start of a character that the last write left unfinished.
    pending: Vec<u8>,
}

impl<W: Write> Guarded<W> {
    pub fn new(out: W, is_terminal: bool) -> Self {
        Self { out, is_terminal, pending: Vec::new() }
    }

    /// For a writer that leads to standard output.
    pub fn stdout(out: W) -> Self {
        Self::new(out, io::stdout().is_terminal())
    }
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes);
        }
        self.pending.extend(bytes);
        let unfinished = self.pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<u8> = self.pending.drain(..self.pending.len() - unfinished).collect();
        self.out.write_all(printable(&String::from_utf8_lossy(&whole)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// "SIGSEGV".
pub fn signal(number: i32) -> String {
    signal_hook::low_level::signal_name(number).map_or_else(|| format!("signal {number}"), str::to_owned)
}

pub fn ended_by(number: i32) -> String {
    format!("was ended by {}", signal(number))
}

pub fn ending(manifest: &Manifest) -> String {
    match manifest.exit {
        Exit::Code(code) => format!("failed with exit status {code}"),
        Exit::Signal(signal) => ended_by(signal),
        Exit::TimedOut if manifest.standstill == Some(Standstill::Deadlock) => "deadlocked, and was ended".to_owned(),
        Exit::TimedOut if manifest.standstill.is_some() => "made no progress within --stall, and was ended".to_owned(),
        Exit::TimedOut => format!("timed out after {} s", manifest.timeout.unwrap_or(manifest.seconds)),
        Exit::Interrupted | Exit::Unfinished | Exit::Unobserved => "did not finish".to_owned(),
    }
}

/// One line on standard error.
pub fn warn(message: impl Display) {
    eprintln!("racetrace: {}", printable(&message.to_string()).replace('\n', " "));
}

/// ", saying …", if there is a line.
pub fn saying(line: Option<&str>) -> String {
    line.map(|line| format!(", saying {line:?}")).unwrap_or_default()
}

/// A CSV cell that a spreadsheet shows as text and never evaluates.
pub fn spreadsheet_cell(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text.into() }
}

/// A reader such as `head` may leave before the output ends.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = if let Some(error) = cause.downcast_ref::<serde_json::Error>() {
            error.io_error_kind()
        } else if let Some(csv::ErrorKind::Io(error)) = cause.downcast_ref().map(csv::Error::kind) {
            Some(error.kind())
        } else {
            cause.downcast_ref().map(io::Error::kind)
        };
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!([counted(1, "run"), counted(1_234_567, "run")], ["1 run", "1,234,567 runs"]);
        assert_eq!([0.0, 0.012_345, 12.345, 12_345.6].map(figure), ["0", "0.0123", "12.3", "12346"]);
        assert_eq!([1.254, 0.9996, 0.030_12, 0.000_412].map(duration), ["1.25 s", "1.00 s", "30.1 ms", "412 µs"]);
    }

    #[test]
    fn ranks_are_listed_as_stretches() {
        assert_eq!(ranks(&[Rank(3)]), "rank 3");
        assert_eq!(ranks(&[0, 1, 2, 5].map(Rank)), "ranks 0-2, 5");
        assert_eq!(ranks(&[0, 2, 4, 6, 8, 10, 12, 13].map(Rank)), "ranks 0, 2, 4, 6, 8, 10 and 2 more");
    }

    #[test]
    fn only_a_terminal_has_its_control_characters_replaced_however_the_writes_are_cut() {
        let text = "µ\x1b[2J\u{9b}\n";
        for (is_terminal, expected) in [(true, "µ\u{fffd}[2J\u{fffd}\n"), (false, text)] {
            let mut guarded = Guarded::new(Vec::new(), is_terminal);
            text.bytes().for_each(|byte| guarded.write_all(&[byte]).unwrap());
            assert_eq!(guarded.out, expected.as_bytes());
        }
    }

    #[test]
    fn users_text_commands_neither_a_terminal_nor_a_spreadsheet() {
        assert_eq!(printable("a\x1b[2Jb\n"), "a\u{fffd}[2Jb\n");
        assert_eq!([spreadsheet_cell("=1+1"), spreadsheet_cell("solve")], ["'=1+1", "solve"]);
    }
}
