//! What the kernel is told about each vertex.

use super::Labelled;
use crate::graph::EventGraph;
use crate::symbols::Stack;
use strum::{Display, EnumString, VariantArray, VariantNames};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Label {
    /// Rank, kind, channel, size and ordinal on that channel. It tells any two patterns apart.
    #[default]
    Message,
    LogicalTime,
    EventType,
    Rank,
    CallSite,
}

impl EventGraph {
    pub fn labelled(&self, label: Label) -> Labelled {
        let vertices = self.vertices.iter();
        let labels = match label {
            Label::Message => vertices.map(|vertex| vertex.identity).collect(),
            Label::LogicalTime => self.logical_times().into_iter().map(u64::from).collect(),
            Label::EventType => match &self.annex {
                Some(annex) => annex.event_types.clone(),
                None => vertices.map(|vertex| vertex.kind.code()).collect(),
            },
            Label::Rank => {
                self.lanes.iter().flat_map(|lane| lane.vertices.clone().map(|_| u64::from(lane.rank.0))).collect()
            }
            Label::CallSite => {
                let digests: Vec<u64> = self.stacks.iter().map(Stack::digest).collect();
                vertices.map(|vertex| digests[vertex.stack.index()]).collect()
            }
        };
        let links = self.lanes.iter().flat_map(|lane| {
            lane.vertices.clone().map(|index| {
                // A message to oneself may run beside an edge of the lane; the two count as one.
                let is_beside = |other: usize| other.abs_diff(index) == 1 && lane.vertices.contains(&other);
                (
                    index > lane.vertices.start,
                    self.vertices[index].partner.filter(|partner| !is_beside(partner.index())),
                )
            })
        });
        Labelled::new(labels, links).with_edges(self.annex.as_ref().map_or(&[], |annex| &annex.other_edges))
    }
}
