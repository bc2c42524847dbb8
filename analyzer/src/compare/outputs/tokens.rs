//! A line as its numbers, words and signs. Spaces only part them, since they vary with the width of a number.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token<'a> {
    pub text: &'a str,
    pub is_number: bool,
}

impl Token<'_> {
    /// Fortran may write an exponent with a D.
    pub fn value(self) -> Option<f64> {
        self.is_number.then(|| self.text.replace(['d', 'D'], "e").parse().ok()).flatten()
    }

    /// The worth of its last digit.
    pub fn last_place(self) -> f64 {
        let (digits, exponent) = self.text.split_once(['e', 'E', 'd', 'D']).unwrap_or((self.text, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        10_f64.powf(exponent.parse().unwrap_or(0.0) - decimals as f64)
    }

    pub fn is_word(self) -> bool {
        self.text.starts_with(char::is_alphabetic)
    }
}

pub fn tokens(line: &str) -> Vec<Token<'_>> {
    let (mut all, mut start) = (Vec::new(), 0);
    while let Some(first) = line[start..].chars().next() {
        let (before, rest) = line.split_at(start);
        let number = number_length(rest, before.ends_with(char::is_alphanumeric));
        let length = match number {
            0 if first.is_alphabetic() => rest.find(|it: char| !it.is_alphabetic()).unwrap_or(rest.len()),
            0 => first.len_utf8(),
            length => length,
        };
        all.extend((!first.is_whitespace()).then_some(Token { text: &rest[..length], is_number: number > 0 }));
        start += length;
    }
    all
}

/// The same for lines that differ only in their numbers.
pub fn skeleton(tokens: &[Token<'_>]) -> u64 {
    digest(tokens.iter().map(|token| if token.is_number { "0" } else { token.text }))
}

pub fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> u64 {
    texts.into_iter().fold(0, |sum, text| xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), sum))
}

/// Of the number that `text` starts with, or zero. Straight after a word or a number, a minus or a point only parts.
fn number_length(text: &str, is_joined: bool) -> usize {
    let bytes = text.as_bytes();
    let run = |start: usize, fits: fn(&u8) -> bool| start + bytes.iter().skip(start).take_while(|it| fits(it)).count();
    if bytes.starts_with(b"0x") && !is_joined {
        return run(2, u8::is_ascii_hexdigit);
    }
    let sign = usize::from(bytes[0] == b'-' && !is_joined);
    let mut end = run(sign, u8::is_ascii_digit);
    if bytes.get(end) == Some(&b'.') && (end > 0 || !is_joined) && run(end + 1, u8::is_ascii_digit) > end + 1 {
        end = run(end + 1, u8::is_ascii_digit);
    }
    if end == sign {
        return 0;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E' | b'd' | b'D')) {
        let digits = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        end = Some(run(digits, u8::is_ascii_digit)).filter(|&last| last > digits).unwrap_or(end);
    }
    end
}
