//! The recorder's own questions to the library. All that recording asks are local: none sends a message.
//!
//! Handles come from the program's calls or from the library. Every other pointer is to a local
//! variable, zeroed and at least as large as what MPI writes there; the targets are little-endian.
//! Each `SAFETY` note below relies on that.

use super::{Callee, Code, Handle, Library, SUCCESS, Word, out, sessions};
use racetrace_trace::Rank;

const WORLD: &std::ffi::CStr = c"mpi://WORLD";

/// A rank's place in a communicator's topology.
#[derive(Default)]
pub struct Neighbors {
    /// Local ranks or `MPI_PROC_NULL`, in the order of a neighbourhood collective's receive blocks.
    pub sources: Vec<i32>,
    /// The same for its send blocks.
    pub destinations: Vec<i32>,
    /// Those of the sources and of the destinations, if it is a distributed graph that has any.
    pub weights: Option<[Vec<i32>; 2]>,
}

/// Calls a function that takes one value and writes one result.
#[inline]
pub(super) fn ask<T: Default>(query: Callee, subject: Word) -> T {
    let mut answer = T::default();
    // SAFETY: see the module's comment.
    unsafe { query.invoke([subject, out(&mut answer)]) };
    answer
}

fn ask_count(query: Callee, subject: Handle) -> usize {
    ask::<i32>(query, subject.0).max(0) as usize
}

impl Library {
    pub fn rank(&self, comm: Handle) -> usize {
        ask_count(self.queries.comm_rank, comm)
    }

    pub fn size(&self, comm: Handle) -> usize {
        ask_count(self.queries.comm_size, comm)
    }

    /// This process's rank, and the size of its job.
    pub fn place_in_world(&self) -> (Rank, u32) {
        let ask = |query, world| ask_count(query, world) as u32;
        self.with_world(|world| (Rank(ask(self.queries.group_rank, world)), ask(self.queries.group_size, world)))
    }

    /// A new communicator of the same members, sorted by their keys. All must ask. Unlike `MPI_Comm_dup`, it runs none of
    /// the program's callbacks.
    pub fn rearranged(&self, comm: Handle, key: i32) -> Option<Handle> {
        let mut copy: Word = 0;
        // SAFETY: see the module's comment.
        let code = unsafe { self.queries.comm_split.invoke([comm.0, 0, key as Word, out(&mut copy)]) };
        (code as Code == SUCCESS).then_some(Handle(copy))
    }

    /// A new communicator of the whole job. All must ask.
    pub fn copy_of_world(&self) -> Option<Handle> {
        sessions::communicator(WORLD, [self.info_null, self.errors_return]).or_else(|| self.rearranged(self.world, 0))
    }

    /// Whether valid hints let messages overtake each other.
    pub fn allows_overtaking(&self, info: Handle) -> bool {
        self.hint(info, c"mpi_assert_allow_overtaking").is_some_and(|value| value.starts_with(b"true"))
    }

    /// Whether they let one rank's accumulates change places.
    pub fn frees_accumulates(&self, info: Handle) -> bool {
        let lacks = |value: &[u8], order: &[u8; 3]| !value.windows(3).any(|it| it == order);
        self.hint(info, c"accumulate_ordering")
            .is_some_and(|value| [b"raw", b"war", b"waw"].iter().any(|it| lacks(&value, it)))
    }

    fn hint(&self, info: Handle, key: &std::ffi::CStr) -> Option<[u8; 32]> {
        let (mut value, mut is_set) = ([0_u8; 32], 0_i32);
        let arguments = [info.0, key.as_ptr() as Word, value.len() - 1, out(&mut value), out(&mut is_set)];
        if info != self.info_null {
            // SAFETY: see the module's comment.
            unsafe { self.queries.info_get.invoke(arguments) };
        }
        (is_set != 0).then_some(value)
    }

    /// `None` unless `comm` is an intercommunicator.
    pub fn remote_size(&self, comm: Handle) -> Option<usize> {
        (ask_count(self.queries.comm_test_inter, comm) != 0).then(|| ask_count(self.queries.comm_remote_size, comm))
    }

    /// The world ranks of the local and the remote group; `None` if some are of another job.
    pub fn members(&self, comm: Handle) -> Option<(Vec<Rank>, Vec<Rank>)> {
        let members = |query| self.with_group(query, comm, |group| self.group_members(group));
        let remote =
            if self.remote_size(comm).is_some() { members(self.queries.comm_remote_group)? } else { Vec::new() };
        let mut local = members(self.queries.comm_group)?;
        // MPICH 5.0.2 gives a topology that leaves ranks out the whole group of its parent.
        local.truncate(self.size(comm));
        Some((local, remote))
    }

    /// `None` if some are of another job.
    pub fn group_members(&self, group: Handle) -> Option<Vec<Rank>> {
        let local: Vec<i32> = (0..ask(self.queries.group_size, group.0)).collect();
        let mut translated = vec![-1_i32; local.len()];
        self.with_world(|world| {
            let arguments = [group.0, local.len(), local.as_ptr() as Word, world.0, translated.as_mut_ptr() as Word];
            // SAFETY: both arrays have the stated length.
            unsafe { self.queries.group_translate_ranks.invoke(arguments) };
        });
        translated.into_iter().map(|rank| rank.try_into().ok().map(Rank)).collect()
    }

    fn with_group<T>(&self, query: Callee, comm: Handle, work: impl FnOnce(Handle) -> T) -> T {
        self.using_up(ask(query, comm.0), work)
    }

    fn with_world<T>(&self, work: impl FnOnce(Handle) -> T) -> T {
        self.using_up(sessions::group(WORLD).unwrap_or_else(|| ask(self.queries.comm_group, self.world.0)), work)
    }

    fn using_up<T>(&self, mut group: Word, work: impl FnOnce(Handle) -> T) -> T {
        let result = work(Handle(group));
        // SAFETY: see the module's comment.
        unsafe { self.queries.group_free.invoke([out(&mut group)]) };
        result
    }

    pub fn neighbors(&self, comm: Handle) -> Neighbors {
        let (queries, topology) = (&self.queries, ask::<i32>(self.queries.topo_test, comm.0));
        let mut sources = Vec::new();
        if topology == self.abi.cartesian {
            for dimension in 0..ask_count(queries.cartdim_get, comm) {
                let (mut below, mut above) = (0_i32, 0_i32);
                // SAFETY: see the module's comment.
                unsafe { queries.cart_shift.invoke([comm.0, dimension, 1, out(&mut below), out(&mut above)]) };
                sources.extend([below, above]);
            }
        } else if topology == self.abi.graph {
            let (rank, mut count) = (self.rank(comm), 0_i32);
            // SAFETY: see the module's comment; the array has the stated length.
            unsafe {
                queries.graph_neighbors_count.invoke([comm.0, rank, out(&mut count)]);
                sources.resize(count.max(0) as usize, 0);
                queries.graph_neighbors.invoke([comm.0, rank, sources.len(), sources.as_mut_ptr() as Word]);
            }
        } else if topology == self.abi.distributed_graph {
            return self.distributed_neighbors(comm);
        }
        Neighbors { destinations: sources.clone(), sources, weights: None }
    }

    fn distributed_neighbors(&self, comm: Handle) -> Neighbors {
        let (mut inward, mut outward, mut weighted) = (0_i32, 0_i32, 0_i32);
        let arguments = [comm.0, out(&mut inward), out(&mut outward), out(&mut weighted)];
        // SAFETY: see the module's comment.
        unsafe { self.queries.dist_graph_neighbors_count.invoke(arguments) };
        let (inward, outward) = (inward.max(0) as usize, outward.max(0) as usize);
        let mut lists = [inward, inward, outward, outward].map(|length| vec![0_i32; length]);
        let [from, from_weights, to, to_weights] = lists.each_mut().map(|list| list.as_mut_ptr() as Word);
        let arguments = [comm.0, inward, from, from_weights, outward, to, to_weights];
        // SAFETY: each array has at least the stated length.
        unsafe { self.queries.dist_graph_neighbors.call_with(&arguments) };
        let [sources, source_weights, destinations, destination_weights] = lists;
        Neighbors { sources, destinations, weights: (weighted != 0).then_some([source_weights, destination_weights]) }
    }

    /// The size of `count` items. A bad datatype is left for the program's own call to report.
    #[inline]
    pub fn bytes(&self, count: i64, datatype: Handle) -> u64 {
        if count <= 0 || datatype == self.datatype_null || datatype.0 < self.abi.lowest_datatype {
            return 0;
        }
        (ask::<i64>(self.queries.type_size, datatype.0).max(0) as u64).saturating_mul(count as u64)
    }

    /// Whether items of a valid `datatype`, laid end to end, leave no holes.
    pub fn is_dense(&self, datatype: Handle) -> bool {
        [self.queries.type_get_extent, self.queries.type_get_true_extent].into_iter().all(|query| {
            let (mut lower_bound, mut extent) = (0_i64, 0_i64);
            // SAFETY: see the module's comment.
            unsafe { query.invoke([datatype.0, out(&mut lower_bound), out(&mut extent)]) };
            extent as u64 == self.bytes(1, datatype)
        })
    }

    #[inline]
    pub fn error_class(&self, code: Code) -> Code {
        if code == SUCCESS { SUCCESS } else { ask(self.queries.error_class, code as Word) }
    }

    /// The individual file pointer, in elementary types.
    pub fn file_position(&self, file: Word) -> i64 {
        ask(self.queries.file_get_position, file)
    }

    /// Where in the file the view's elementary type number `position` lies.
    pub fn file_byte_offset(&self, file: Word, position: i64) -> i64 {
        let mut offset = 0_i64;
        // SAFETY: see the module's comment.
        unsafe { self.queries.file_get_byte_offset.invoke([file, position as Word, out(&mut offset)]) };
        offset
    }

    /// Has `MPI_Finalize` call `callback` after the program's own callbacks: it starts by deleting
    /// the attributes of `MPI_COMM_SELF`, the oldest last.
    pub fn at_finalize(&self, callback: extern "C" fn() -> Code) {
        extern "C" fn never_copy(
            _comm: Word,
            _key: Word,
            _state: Word,
            _old: Word,
            _new: Word,
            copy: &mut i32,
        ) -> Code {
            *copy = 0;
            SUCCESS
        }
        let mut key = 0_i32;
        // SAFETY: both callbacks ignore arguments or take them as MPI passes them.
        unsafe {
            self.queries.comm_create_keyval.invoke([
                never_copy as *const () as Word,
                callback as Word,
                out(&mut key),
                0,
            ]);
            self.queries.comm_set_attr.invoke([self.own.0, key as Word, 0]);
        }
    }
}
