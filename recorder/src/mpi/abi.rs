//! The constants and layouts in which the three families of MPI libraries differ.

/// An argument as it is passed: an integer in its low bits, or a pointer.
pub type Word = usize;
/// What an MPI function returns.
pub type Code = i32;

/// A communicator, datatype, group, request or message, as the library names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub Word);

// The same in every library.
pub const SUCCESS: Code = 0;
pub const ERR_COUNT: Code = 2;
pub const UNDEFINED: i32 = -32766;

#[rustfmt::skip]
pub const OPERATORS: [&str; 14] = [
    "MPI_MAX", "MPI_MIN", "MPI_SUM", "MPI_PROD", "MPI_LAND", "MPI_BAND", "MPI_LOR", "MPI_BOR", "MPI_LXOR", "MPI_BXOR",
    "MPI_MAXLOC", "MPI_MINLOC", "MPI_REPLACE", "MPI_NO_OP",
];

/// The constructors of datatypes whose arguments the recorder can follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combiner {
    Dup,
    Resized,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
}

/// Each with its name in `mpi.h`, less `MPI_COMBINER_`.
#[rustfmt::skip]
pub const COMBINERS: [(Combiner, &str); 11] = [
    (Combiner::Dup, "DUP"), (Combiner::Resized, "RESIZED"), (Combiner::Contiguous, "CONTIGUOUS"),
    (Combiner::Vector, "VECTOR"), (Combiner::Hvector, "HVECTOR"), (Combiner::Indexed, "INDEXED"),
    (Combiner::Hindexed, "HINDEXED"), (Combiner::IndexedBlock, "INDEXED_BLOCK"),
    (Combiner::HindexedBlock, "HINDEXED_BLOCK"), (Combiner::Struct, "STRUCT"), (Combiner::Subarray, "SUBARRAY"),
];

/// The predefined handles that the recorder needs.
#[derive(Clone, Copy)]
pub struct Predefined {
    pub world: Word,
    pub own: Word,
    pub comm_null: Word,
    pub request_null: Word,
    pub group_null: Word,
    pub byte: Word,
    pub datatype_null: Word,
    pub info_null: Word,
    pub errors_return: Word,
}

#[derive(Clone, Copy)]
pub struct Abi {
    pub handle_bytes: usize,
    pub status_bytes: usize,
    /// Where `MPI_SOURCE` lies in a status. `MPI_TAG` and `MPI_ERROR` follow it.
    pub status_source: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub root: i32,
    pub proc_null: i32,
    pub thread_multiple: i32,
    pub status_ignore: Word,
    pub in_place: Word,
    pub err_truncate: Code,
    pub err_in_status: Code,
    pub err_pending: Code,
    pub err_unsupported: Code,
    pub cartesian: i32,
    pub graph: i32,
    pub distributed_graph: i32,
    pub lock_exclusive: i32,
    pub lock_shared: i32,
    pub mode_no_check: i32,
    pub mode_no_precede: i32,
    pub order_c: i32,
    /// The numbers of [`COMBINERS`].
    pub combiners: [i32; COMBINERS.len()],
    /// Whether the status of a nonblocking Sendrecv describes its message. MPICH's holds rubbish,
    /// in 4.0.2 and 5.0.2, and MPICH may stand behind the standard ABI.
    pub exchange_has_status: bool,
    /// No handle below this is a datatype.
    pub lowest_datatype: Word,
    /// Whether `predefined` holds Fortran handles, because the C ones are addresses.
    pub via_fortran: bool,
    pub predefined: Predefined,
    /// The handles of [`OPERATORS`], of the same sort as `predefined`.
    pub operators: [Word; OPERATORS.len()],
}

pub const OPEN_MPI: Abi = Abi {
    handle_bytes: 8,
    status_bytes: 24,
    status_source: 0,
    any_source: -1,
    any_tag: -1,
    root: -4,
    proc_null: -2,
    thread_multiple: 3,
    operators: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14],
    status_ignore: 0,
    in_place: 1,
    err_truncate: 15,
    err_in_status: 18,
    err_pending: 19,
    err_unsupported: 52,
    cartesian: 1,
    graph: 2,
    distributed_graph: 3,
    lock_exclusive: 1,
    lock_shared: 2,
    mode_no_check: 1,
    mode_no_precede: 2,
    order_c: 0,
    combiners: [1, 17, 2, 3, 5, 6, 8, 9, 18, 11, 12],
    exchange_has_status: true,
    lowest_datatype: 0x1000,
    via_fortran: true,
    predefined: Predefined {
        world: 0,
        own: 1,
        comm_null: 2,
        request_null: 0,
        group_null: 0,
        byte: 1,
        datatype_null: 0,
        info_null: 0,
        errors_return: 2,
    },
};

pub const MPICH: Abi = Abi {
    handle_bytes: 4,
    status_bytes: 20,
    status_source: 8,
    any_source: -2,
    any_tag: -1,
    root: -3,
    proc_null: -1,
    thread_multiple: 3,
    #[rustfmt::skip]
    operators: [
        0x5800_0001, 0x5800_0002, 0x5800_0003, 0x5800_0004, 0x5800_0005, 0x5800_0006, 0x5800_0007, 0x5800_0008,
        0x5800_0009, 0x5800_000a, 0x5800_000c, 0x5800_000b, 0x5800_000d, 0x5800_000e,
    ],
    status_ignore: 1,
    in_place: Word::MAX,
    err_truncate: 14,
    err_in_status: 17,
    err_pending: 18,
    err_unsupported: 44,
    cartesian: 2,
    graph: 1,
    distributed_graph: 3,
    lock_exclusive: 234,
    lock_shared: 235,
    mode_no_check: 1024,
    mode_no_precede: 8192,
    order_c: 56,
    combiners: [2, 18, 3, 4, 6, 7, 9, 10, 19, 12, 13],
    exchange_has_status: false,
    lowest_datatype: 0x4c00_0000,
    via_fortran: false,
    predefined: Predefined {
        world: 0x4400_0000,
        own: 0x4400_0001,
        comm_null: 0x0400_0000,
        request_null: 0x2c00_0000,
        group_null: 0x0800_0000,
        byte: 0x4c00_010d,
        datatype_null: 0x0c00_0000,
        info_null: 0x1c00_0000,
        errors_return: 0x5400_0001,
    },
};

/// The application binary interface of MPI 5.
pub const STANDARD: Abi = Abi {
    handle_bytes: 8,
    status_bytes: 32,
    status_source: 0,
    any_source: -1,
    any_tag: -2,
    root: -4,
    proc_null: -3,
    thread_multiple: 4096,
    operators: [0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x39, 0x38, 0x3c, 0x3d],
    status_ignore: 0,
    in_place: 1,
    err_truncate: 15,
    err_in_status: 19,
    err_pending: 18,
    err_unsupported: 55,
    cartesian: 211,
    graph: 212,
    distributed_graph: 213,
    lock_exclusive: 301,
    lock_shared: 302,
    mode_no_check: 1024,
    mode_no_precede: 2048,
    order_c: 12,
    combiners: [102, 116, 103, 104, 105, 106, 107, 108, 109, 110, 111],
    exchange_has_status: false,
    lowest_datatype: 0x201,
    via_fortran: false,
    predefined: Predefined {
        world: 0x101,
        own: 0x102,
        comm_null: 0x100,
        request_null: 0x180,
        group_null: 0x108,
        byte: 0x247,
        datatype_null: 0x200,
        info_null: 0x130,
        errors_return: 0x143,
    },
};

/// What `MPI_Waitall` does otherwise when it is given statuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusEffect {
    None,
    /// Open MPI only stores the error of a persistent request, and raises nothing.
    HidesError,
    /// MPICH 5, MVAPICH 4 and Intel MPI stop at the first error, and leave the later requests pending.
    StopsEarly,
}

impl StatusEffect {
    /// `version` is the library's, such as `MPICH Version: 5.0.2`.
    pub(super) fn of(version: &str) -> Self {
        let major = |name| version.strip_prefix(name).and_then(|number| number.split('.').next()?.parse().ok());
        match [major("MPICH Version: "), major("MVAPICH Version: ")] {
            [Some(5_u32..), _] | [_, Some(4..)] => Self::StopsEarly,
            _ if version.starts_with("Intel(R) MPI") => Self::StopsEarly,
            _ if version.starts_with("Open MPI") => Self::HidesError,
            _ => Self::None,
        }
    }
}
