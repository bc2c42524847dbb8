//! A table whose cells keep their values, so that it can be shown to people or given to a spreadsheet.

use crate::view::text::{bytes, percent};
use crate::view::{places, text};
use racetrace_analyzer::symbols::Place;
use racetrace_analyzer::timing::{Site, Time, Times};
use racetrace_trace::Rank;
use std::fmt;

pub struct Table {
    pub title: &'static str,
    /// As in CSV: with `_` between words.
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// A call, or one of its callers.
    Place(Option<String>, Place),
    /// The name of a function, indented by its depth in the call tree.
    Function(usize, String),
    /// A rank or step.
    Number(u64),
    Count(u64),
    Bytes(u64),
    Time(Time),
    /// Signed seconds.
    Offset(f64),
    Share(f64),
    Ratio(f64),
    Unknown,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn site(site: &Site) -> Self {
        Self::Place(Some(site.call.clone()), site.place.clone())
    }

    pub fn rank(rank: Rank) -> Self {
        Self::Number(rank.0.into())
    }

    pub fn for_spreadsheet(&self) -> String {
        match self {
            Self::Text(words) | Self::Function(_, words) => text::spreadsheet_cell(words).into_owned(),
            Self::Place(call, place) => text::spreadsheet_cell(&located(call.as_deref(), place)).into_owned(),
            Self::Number(number) | Self::Count(number) | Self::Bytes(number) => number.to_string(),
            Self::Time(time) => time.seconds().to_string(),
            Self::Offset(value) | Self::Share(value) | Self::Ratio(value) => value.to_string(),
            Self::Unknown => String::new(),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Text(words) => words.replace(['\n', '\t'], " "),
            Self::Place(call, place) => {
                let plain = Place { function: place.plain_function(), ..place.clone() };
                located(call.as_deref(), &plain).replace(['\n', '\t'], " ")
            }
            Self::Function(depth, name) => "· ".repeat(*depth) + &name.replace(['\n', '\t'], " "),
            Self::Number(number) => number.to_string(),
            Self::Count(count) => text::grouped(*count),
            Self::Bytes(count) => bytes(*count),
            Self::Time(time) => time.to_string(),
            Self::Offset(seconds) => {
                format!("{}{}", if *seconds < 0.0 { "-" } else { "" }, Time::from_seconds(seconds.abs()))
            }
            Self::Share(share) => percent(*share),
            Self::Ratio(ratio) => format!("{ratio:.2}"),
            Self::Unknown => "-".to_owned(),
        })
    }
}

fn located(call: Option<&str>, place: &Place) -> String {
    call.map_or_else(|| places::place(place), |call| format!("{call} at {place}"))
}

impl Table {
    /// `columns` are separated by spaces, and `*` stands for the eight [`Times`].
    pub(super) fn new(title: &'static str, columns: &'static str, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let expand = |column| if column == "*" { Times::<Time>::NAMES.to_vec() } else { vec![column] };
        Self { title, columns: columns.split(' ').flat_map(expand).collect(), rows: rows.into_iter().collect() }
    }

    /// The header and at most `most` rows, without the columns whose times are all zero.
    pub fn for_people(&self, most: usize) -> Vec<Vec<String>> {
        let is_zero = |column: usize| self.rows.iter().take(most).all(|row| matches!(row[column], Cell::Time(Time(0))));
        let shown: Vec<usize> = (0..self.columns.len())
            .filter(|&column| column == 0 || !is_zero(column) && self.columns[column] != "depth")
            .collect();
        let heading = |&column: &usize| match self.columns[column] {
            "io" => "I/O".to_owned(),
            "seconds" => "time".to_owned(),
            "line_seconds" => "whole line".to_owned(),
            name => name.trim_end_matches("_barrier").replace('_', " "),
        };
        let rows = self.rows.iter().take(most).map(|row| shown.iter().map(|&column| row[column].to_string()).collect());
        [shown.iter().map(heading).collect()].into_iter().chain(rows).collect()
    }
}
