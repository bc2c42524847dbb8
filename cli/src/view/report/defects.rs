//! The errors and warnings.

use super::parts::left_out;
use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::defects::DefectText;
use askama::Template;
use itertools::Itertools;
use racetrace_analyzer::pipeline::Analysis;

const MOST: usize = 24;

#[derive(Template)]
#[template(path = "defects.html")]
pub struct DefectSection {
    /// Each with whether it is allowed.
    defects: Vec<(DefectText, bool)>,
    left_out: Option<String>,
}

impl DefectSection {
    pub fn of(analysis: &Analysis, allowed: &Allowances) -> Option<Self> {
        let groups =
            analysis.defects.iter().sorted_by_key(|group| (!group.is_error(), allowed.defect(group))).take(MOST);
        let defects = groups.map(|group| (DefectText::of(analysis, group, false), allowed.defect(group))).collect_vec();
        let left_out = left_out(analysis.defects.len(), defects.len(), "finding");
        (!defects.is_empty()).then_some(Self { defects, left_out })
    }
}
