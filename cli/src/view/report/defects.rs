//! The errors and warnings.

use super::parts::left_out;
use crate::view::analysis::defects::DefectText;
use askama::Template;
use itertools::Itertools;
use racetrace_analyzer::pipeline::Analysis;

const MOST: usize = 24;

#[derive(Template)]
#[template(path = "defects.html")]
pub struct DefectSection {
    defects: Vec<DefectText>,
    left_out: Option<String>,
}

impl DefectSection {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let groups = analysis.defects.iter().sorted_by_key(|group| !group.is_error()).take(MOST);
        let defects = groups.map(|group| DefectText::of(analysis, group, false)).collect_vec();
        let left_out = left_out(analysis.defects.len(), defects.len(), "finding");
        (!defects.is_empty()).then_some(Self { defects, left_out })
    }
}
