//! Many programs give each step tags of its own. Each site has a shift that is added to the tags of its symbols, so
//! that those serve again in the next step.

use crate::{Call, Envelope, Operation, Outcome, Tag};

/// Later sites have no shift, which keeps the tables small.
pub(crate) const SHIFTED_SITES: usize = 1 << 16;

impl Call {
    /// The first of its tags, if shifts apply to it. They leave polls alone, since a repeated one is written late.
    #[inline]
    pub(crate) fn shiftable_tag(&self) -> Option<Tag> {
        match self.operation {
            Operation::Send { send, .. } | Operation::SendReceive { send, .. } => Some(send.tag),
            Operation::Receive { pattern, .. } | Operation::Probe { pattern, blocking: true, .. } => pattern.tag,
            _ => None,
        }
    }

    pub(crate) fn shifted(&self, shift: u32) -> Self {
        let mut call = self.clone();
        let tags = match &mut call.operation {
            Operation::Send { send, .. } => [Some(&mut send.tag), None],
            Operation::SendReceive { send, pattern, .. } => [Some(&mut send.tag), pattern.tag.as_mut()],
            Operation::Receive { pattern, .. } | Operation::Probe { pattern, .. } => [pattern.tag.as_mut(), None],
            _ => [None, None],
        };
        tags.into_iter().flatten().for_each(|tag| tag.0 = tag.0.wrapping_add(shift));
        call
    }
}

impl Outcome {
    /// `None` if shifts do not apply to it.
    pub(crate) fn shifted(&self, shift: u32) -> Option<Self> {
        let &Self::Message(envelope) = self else { return None };
        Some(Self::Message(Envelope { tag: Tag(envelope.tag.0.wrapping_add(shift)), ..envelope }))
    }
}
