//! Reads ANACIN-X's event graphs, which are GraphML. `docs/anacin-x.md` describes them.

mod attributes;
mod read;

pub(crate) use attributes::Attribute;
pub(crate) use read::{Document, FileNode, quoted, read};
