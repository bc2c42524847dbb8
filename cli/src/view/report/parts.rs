//! What the sections are made of: figures, tables and commands.

use crate::view::plot::figure::Figure;
use crate::view::text::counted;
use askama::Template;
use std::path::Path;

/// Of a command or the name of a setting.
const MOST_CHARACTERS: usize = 600;

#[derive(Template)]
#[template(path = "figure.html")]
pub struct Plate {
    /// That of the file that it is saved as, without `.svg`.
    name: &'static str,
    reading: &'static str,
    svg: String,
}

impl Plate {
    pub fn new(name: &'static str, figure: &Figure, reading: &'static str) -> Self {
        Self { name, reading, svg: figure.svg() }
    }
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct HtmlTable {
    pub title: String,
    heading: Vec<String>,
    rows: Vec<Vec<String>>,
    left_out: Option<String>,
}

impl HtmlTable {
    /// The first of `rows` is the heading. `all` counts the others and those that the caller left out.
    pub fn new(title: &str, rows: Vec<Vec<String>>, all: usize) -> Self {
        let mut rows = rows.into_iter().map(|row| row.iter().map(|cell| shortened(cell)).collect());
        let (heading, rows): (_, Vec<_>) = (rows.next().unwrap_or_default(), rows.collect());
        Self { title: title.to_owned(), heading, left_out: left_out(all, rows.len(), "row"), rows }
    }

    /// Figures are set flush right.
    fn class_of(&self, column: &usize) -> &'static str {
        let is_figure = |row: &Vec<String>| row[*column].starts_with(|it: char| it.is_ascii_digit() || it == '-');
        if self.rows.iter().all(is_figure) { "figures" } else { "words" }
    }
}

pub fn left_out(all: usize, shown: usize, noun: &str) -> Option<String> {
    (all > shown)
        .then(|| format!("Left out: {} of {}.", counted(all - shown, noun), crate::view::text::grouped(all as u64)))
}

pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// As a shell would read them.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only NUL is ever refused")
}

pub fn shell_path(path: &Path) -> String {
    shell_words([&*path.to_string_lossy()])
}
