//! A line of output as its words and its numbers, so that a timing can be set aside and the result beside it kept.

/// Stands for a number in a line's shape.
const NUMBER: char = '\0';
const TIME_UNITS: [&str; 12] =
    ["s", "sec", "secs", "second", "seconds", "ms", "msec", "us", "usec", "µs", "ns", "minutes"];
/// So much per second is a speed of the machine. Metres per second are a result.
const WORK_UNITS: [&str; 8] = ["B", "bit", "byte", "bytes", "flop", "flops", "step", "steps"];
const TIME_WORDS: [&str; 8] = ["elapsed", "took", "time", "timing", "walltime", "wtime", "runtime", "seconds"];

pub struct OutputLine<'a> {
    pub text: &'a str,
    /// The text without its numbers and spaces.
    pub shape: String,
    /// `None` for a number that its surroundings show to be a time.
    pub numbers: Vec<Option<&'a str>>,
}

impl<'a> OutputLine<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut shape, mut numbers, mut start, mut label_start) = (String::new(), Vec::new(), 0, 0);
        while let Some(character) = text[start..].chars().next() {
            let (before, rest) = text.split_at(start);
            let length = clock_length(rest).unwrap_or_else(|| number_length(before, rest));
            if length == 0 {
                shape.extend((!character.is_whitespace()).then_some(character));
                start += character.len_utf8();
                continue;
            }
            let (number, after) = rest.split_at(length);
            numbers.push((!is_time(&before[label_start..], number, after)).then_some(number));
            shape.push(NUMBER);
            (start, label_start) = (start + length, start + length);
        }
        Self { text, shape, numbers }
    }
}

/// Whether a number has so few digits that two timings often agree in them.
pub fn is_coarse(number: &str) -> bool {
    number.contains('.') && number.trim_start_matches(['-', '0', '.']).chars().filter(char::is_ascii_digit).count() <= 2
}

/// Where the bytes that fit end, from `start` on.
fn run(text: &str, start: usize, fits: fn(&u8) -> bool) -> usize {
    start + text.bytes().skip(start).take_while(fits).count()
}

/// Of the hours, minutes and seconds that `rest` starts with.
fn clock_length(rest: &str) -> Option<usize> {
    let field = |start: usize| {
        (rest[start..].starts_with(':') && run(rest, start + 1, u8::is_ascii_digit) == start + 3).then_some(start + 3)
    };
    field(field(Some(run(rest, 0, u8::is_ascii_digit)).filter(|hours| (1..=2).contains(hours))?)?)
}

/// Of the number that `rest` starts with, or zero.
fn number_length(before: &str, rest: &str) -> usize {
    if rest.starts_with("0x") {
        return run(rest, 2, u8::is_ascii_hexdigit);
    }
    let sign = usize::from(rest.starts_with('-') && !before.ends_with(char::is_alphanumeric));
    let mut end = run(rest, sign, u8::is_ascii_digit);
    if end == sign {
        return 0;
    }
    for markers in [&["."][..], &["e+", "e-", "E+", "E-", "D+", "D-", "e", "E"]] {
        if let Some(marker) = markers.iter().find(|marker| rest[end..].starts_with(**marker)) {
            let digits = run(rest, end + marker.len(), u8::is_ascii_digit);
            end = if digits > end + marker.len() { digits } else { end };
        }
    }
    end
}

/// A forced order can change how long a run takes, so replays alone would not show such a number to be a timing.
fn is_time(label: &str, number: &str, after: &str) -> bool {
    let after = after.trim_start();
    let unit = after.split(|it: char| !it.is_alphabetic() && it != '/').next().unwrap_or_default();
    let is_work = |unit: &str| WORK_UNITS.iter().any(|it| unit.ends_with(it) || unit.to_lowercase().ends_with(it));
    let has_unit = (TIME_UNITS.contains(&unit) || unit.strip_suffix("/s").is_some_and(is_work))
        && !after[unit.len()..].trim_start().starts_with(['=', ':']);
    let label = label.rsplit([',', ';']).next().unwrap_or_default();
    let mut words = label.rsplit(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty()).take(2);
    has_unit
        || number.contains(':')
        || number.contains('.') && words.any(|word| TIME_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word)))
}
