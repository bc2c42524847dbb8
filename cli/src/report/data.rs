//! What the hashes of `record --payloads` show.

use super::parts::{left_out, shortened};
use crate::analyze::data;
use askama::Template;
use racetrace_analyzer::Analysis;

const MOST_LINES: usize = 90;

#[derive(Template)]
#[template(path = "data.html")]
pub struct Data {
    /// An indented one is a detail of the one before.
    lines: Vec<String>,
    left_out: Option<String>,
}

impl Data {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let all = data::lines(analysis);
        let lines: Vec<String> = all.iter().take(MOST_LINES).map(|line| shortened(line)).collect();
        (!all.is_empty()).then(|| Self { left_out: left_out(all.len(), lines.len(), "line"), lines })
    }
}
