//! Distinct texts, numbered in the order in which they were met.

use indexmap::IndexSet;

#[derive(Default)]
pub(crate) struct Names(IndexSet<String>);

impl Names {
    pub fn number(&mut self, name: &str) -> u32 {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.to_owned()).0) as u32
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn by_number(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }
}
