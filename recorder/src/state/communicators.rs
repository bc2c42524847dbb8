//! Communicators: their members as world ranks, and ids on which all members agree.

use super::Log;
use crate::host::lock_anyway;
use crate::mpi::{Handle, Neighbors};
use racetrace_trace::{CommId, Communicator, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};
use xxhash_rust::xxh3::Xxh3;

/// Borrowed for `MPI_COMM_WORLD`, which saves most calls the reference count.
pub type CommRef = Cow<'static, Arc<Comm>>;

/// How many communicators were made so far, by the digest of lineage and members.
type Ordinals = FxHashMap<u64, u64>;

pub struct Comm {
    pub id: CommId,
    pub local: Vec<Rank>,
    /// Empty unless it is an intercommunicator.
    pub remote: Vec<Rank>,
    /// This process's place in `local`.
    pub own: usize,
    pub neighbors: OnceLock<Neighbors>,
    children: Mutex<Ordinals>,
}

/// What tells a communicator from others of the same parent and members, apart from their order.
#[derive(Clone, Copy)]
pub enum Lineage<'a> {
    /// `MPI_COMM_SELF`.
    Own,
    Collective,
    /// The tag that lets threads make communicators at the same time.
    Tagged(&'a str),
    Window,
}

impl Comm {
    pub fn world(rank: Rank, size: usize) -> Self {
        Self::new(CommId::WORLD, rank, (0..size as u32).map(Rank).collect(), Vec::new())
    }

    fn new(id: CommId, rank: Rank, local: Vec<Rank>, remote: Vec<Rank>) -> Self {
        let own = local.iter().position(|&member| member == rank).unwrap_or(0);
        Self { id, local, remote, own, neighbors: OnceLock::new(), children: Mutex::default() }
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        !self.remote.is_empty()
    }

    /// The group that a call's rank arguments refer to.
    #[inline]
    pub fn peers(&self) -> &[Rank] {
        if self.is_inter() { &self.remote } else { &self.local }
    }

    /// `None` for `MPI_PROC_NULL` and anything else that is no rank.
    #[inline]
    pub fn peer(&self, rank: i32) -> Option<Rank> {
        self.peers().get(rank as usize).copied()
    }
}

#[derive(Default)]
pub struct Communicators {
    by_handle: FxHashMap<Handle, Arc<Comm>>,
    /// Those that exist, but that the trace does not describe.
    unmodelled: FxHashSet<Handle>,
    orphans: Ordinals,
}

impl Communicators {
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<Arc<Comm>> {
        self.by_handle.get(&handle).cloned()
    }

    pub fn bind(&mut self, handle: Handle, comm: Arc<Comm>) {
        self.by_handle.insert(handle, comm);
    }

    pub fn unbind(&mut self, handle: Handle) -> Option<Arc<Comm>> {
        self.unmodelled.remove(&handle);
        self.by_handle.remove(&handle)
    }

    pub fn note_unmodelled(&mut self, handle: Handle) {
        // The handle may once have been that of a communicator that a callback freed.
        self.by_handle.remove(&handle);
        self.unmodelled.insert(handle);
    }

    pub fn is_unmodelled(&self, handle: Handle) -> bool {
        self.unmodelled.contains(&handle)
    }

    /// Defines a communicator in the trace. MPI makes all members call the constructors of one
    /// parent in one order, even with threads, so all count alike. Without a `parent` in common, the
    /// count is among all such communicators of these members.
    pub fn create(
        &mut self,
        log: &mut Log,
        parent: Option<&Comm>,
        lineage: Lineage<'_>,
        rank: Rank,
        local: Vec<Rank>,
        remote: Vec<Rank>,
    ) -> Arc<Comm> {
        let mut digest = Xxh3::new();
        let (kind, tag) = match lineage {
            Lineage::Own => (0, ""),
            Lineage::Collective => (1, ""),
            Lineage::Tagged(tag) => (2, tag),
            Lineage::Window => (3, ""),
        };
        digest.update(&[kind, parent.is_some().into()]);
        digest.update(&parent.map_or(0, |parent| parent.id.0).to_le_bytes());
        // The two sides of an intercommunicator must list the groups in the same order.
        for group in [(&local).min(&remote), (&local).max(&remote)] {
            digest.update(&(group.len() as u32).to_le_bytes());
            group.iter().for_each(|member| digest.update(&member.0.to_le_bytes()));
        }
        digest.update(tag.as_bytes());
        let mut children = parent.map(|parent| lock_anyway(&parent.children));
        let ordinal = children.as_deref_mut().unwrap_or(&mut self.orphans).entry(digest.digest()).or_default();
        digest.update(&ordinal.to_le_bytes());
        *ordinal += 1;
        let id = CommId(digest.digest());
        let listed = |group: &[Rank]| group.iter().copied().collect();
        log.define_communicator(Communicator { id, local: listed(&local), remote: listed(&remote) });
        Arc::new(Comm::new(id, rank, local, remote))
    }
}
