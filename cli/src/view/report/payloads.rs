//! What the hashes of `record --payloads` show.

use super::parts::{Plate, left_out, shortened};
use crate::view::analysis::payloads;
use crate::view::plot::growth;
use askama::Template;
use racetrace_analyzer::pipeline::Analysis;

const MOST_PARAGRAPHS: usize = 30;
const GROWTH: &str = "Each colour is a run, from its start on the left. The height is the size of the difference in its \
    floating-point data, as a share of their own size. Round-off is near 1e-16 for doubles and 1e-7 for floats. \
    A line that climbs from there shows that the program amplifies round-off.";

#[derive(Template)]
#[template(path = "data.html")]
pub struct PayloadSection {
    /// Each is a line and its details.
    paragraphs: Vec<Vec<String>>,
    left_out: Option<String>,
    growth: Option<Plate>,
}

impl PayloadSection {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let all = payloads::paragraphs(analysis, true);
        let shorten = |lines: &Vec<String>| lines.iter().map(|line| shortened(line)).collect();
        let paragraphs: Vec<_> = all.iter().take(MOST_PARAGRAPHS).map(shorten).collect();
        let growth = growth::choose(analysis, None).ok().map(|chart| Plate::new("growth", &chart.figure(), GROWTH));
        (!all.is_empty()).then(|| Self {
            left_out: left_out(all.len(), paragraphs.len(), "finding"),
            paragraphs,
            growth,
        })
    }
}
