//! What the hashes of `record --payloads` show.

use super::parts::{left_out, shortened};
use crate::view::analysis::payloads;
use askama::Template;
use racetrace_analyzer::pipeline::Analysis;

const MOST_PARAGRAPHS: usize = 30;

#[derive(Template)]
#[template(path = "data.html")]
pub struct PayloadSection {
    /// Each is a line and its details.
    paragraphs: Vec<Vec<String>>,
    left_out: Option<String>,
}

impl PayloadSection {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let all = payloads::paragraphs(analysis);
        let shorten = |lines: &Vec<String>| lines.iter().map(|line| shortened(line)).collect();
        let paragraphs: Vec<_> = all.iter().take(MOST_PARAGRAPHS).map(shorten).collect();
        (!all.is_empty()).then(|| Self { left_out: left_out(all.len(), paragraphs.len(), "finding"), paragraphs })
    }
}
