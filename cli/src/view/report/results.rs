//! Where output and result files differ.

use super::parts::left_out;
use crate::view::analysis::next_step;
use crate::view::analysis::outputs::{self, DifferenceText};
use askama::Template;
use racetrace_analyzer::pipeline::Analysis;

const MOST_DIFFERENCES: usize = 12;

#[derive(Template)]
#[template(path = "results.html")]
pub struct ResultSection {
    differences: Vec<DifferenceText>,
    left_out: Option<String>,
    agreement: Option<String>,
    next_step: Option<(&'static str, String)>,
}

impl ResultSection {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let mut differences = outputs::differences(analysis);
        let left_out = left_out(differences.len(), differences.len().min(MOST_DIFFERENCES), "difference");
        differences.truncate(MOST_DIFFERENCES);
        let agreement = outputs::agreement(analysis);
        let is_empty = differences.is_empty() && agreement.is_none();
        (!is_empty).then(|| Self { differences, left_out, agreement, next_step: next_step::for_results(analysis) })
    }
}
