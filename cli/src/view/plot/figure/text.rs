//! Styles and measures text, and makes any label fit.

use super::palette::{Colour, INK, MUTED};
use plotters::style::text_anchor::HPos;
use plotters::style::{FontDesc, FontFamily, FontStyle, register_font};
use std::sync::Once;

/// No label has room for more, and measuring a huge one would take long.
const MOST_CHARACTERS: usize = 200;

#[derive(Clone, Copy)]
pub struct Text {
    /// The height of a line, in pixels.
    pub size: f64,
    pub colour: Colour,
    pub bold: bool,
    pub anchor: HPos,
    /// Reads from the bottom up.
    pub upright: bool,
}

impl Text {
    pub const LABEL: Self = Self { size: 16.0, colour: INK, bold: false, anchor: HPos::Left, upright: false };
    pub const TITLE: Self = Self { size: 21.0, bold: true, ..Self::LABEL };
    pub const NOTE: Self = Self { size: 15.0, colour: MUTED, ..Self::LABEL };

    pub const fn centred(self) -> Self {
        Self { anchor: HPos::Center, ..self }
    }

    pub const fn ending(self) -> Self {
        Self { anchor: HPos::Right, ..self }
    }

    pub const fn upright(self) -> Self {
        Self { upright: true, ..self }
    }

    pub(super) fn font(self, scale: f64) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            for (style, font) in [(FontStyle::Normal, dejavu::sans::regular()), (FontStyle::Bold, dejavu::sans::bold())]
            {
                assert!(register_font(FontFamily::SansSerif.as_str(), style, font).is_ok(), "the font is built in");
            }
        });
        let style = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FontFamily::SansSerif, self.size * scale, style)
    }

    /// In DejaVu Sans, which is as wide as any font that a browser may choose in its place.
    pub fn width(self, text: &str) -> f64 {
        let (width, _) = self.font(1.0).box_size(&printable(text)).expect("the font is registered");
        f64::from(width)
    }

    pub fn widest<'a>(self, texts: impl IntoIterator<Item = &'a str>) -> f64 {
        texts.into_iter().map(|text| self.width(text)).fold(0.0, f64::max)
    }

    /// Cuts out the middle, since labels tend to differ at their ends.
    pub fn fit(self, text: &str, room: f64) -> String {
        let characters: Vec<char> = printable(text).chars().collect();
        if self.width(text) <= room {
            return characters.into_iter().collect();
        }
        let lengths: Vec<usize> = (0..characters.len()).collect();
        let fitting = lengths.partition_point(|&length| self.width(&shortened(&characters, length)) <= room);
        shortened(&characters, fitting.saturating_sub(1))
    }

    /// Breaks at spaces into at most `most_lines` lines, each made to fit.
    pub fn wrap(self, text: &str, room: f64, most_lines: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in printable(text).split_whitespace() {
            let is_last = lines.len() == most_lines;
            match lines.last_mut() {
                Some(line) if is_last || self.width(&format!("{line} {word}")) <= room => *line += &format!(" {word}"),
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| self.fit(line, room)).collect()
    }
}

/// Replaces what XML forbids and what would reorder the text around it.
pub(super) fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\t' | '\n' | '\r' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    shortened(&text.chars().map(replace).collect::<Vec<_>>(), MOST_CHARACTERS)
}

fn shortened(characters: &[char], length: usize) -> String {
    if characters.len() <= length {
        return characters.iter().collect();
    }
    let kept = length.saturating_sub(1);
    let (head, tail) = (&characters[..kept / 2], &characters[characters.len() - kept.div_ceil(2)..]);
    head.iter().chain(&['…']).chain(tail).collect()
}
