//! The arguments of a call in progress, found by role.

use super::frame::{ANSWER, place_of};
use super::{Function, Param, Symbol};
use crate::mpi::{self, Code, Handle, Library, Word};
use std::ffi::CStr;
use std::{ptr, slice};

/// Only the dispatcher makes one, from a call that the program is making. That is what makes
/// reading through its pointers sound: each is null or leads to as many elements as MPI asks of it.
pub struct Arguments {
    pub symbol: &'static Symbol,
    pub function: &'static Function,
    /// The trampoline's frame. Like any callee, it owns the stack arguments too.
    pub(super) frame: *mut Word,
    pub(super) blocks: Blocks,
}

/// The lengths of a collective's arrays of counts, offsets and datatypes.
#[derive(Clone, Copy, Default)]
pub struct Blocks {
    pub sent: u32,
    pub received: u32,
}

/// What an element of an argument's array can be read as.
pub trait Integer: Copy + Default {}
impl Integer for i32 {}
impl Integer for u32 {}
impl Integer for i64 {}
impl Integer for isize {}
impl Integer for usize {}

impl Arguments {
    /// # Safety
    /// `frame` is the frame of a call to `symbol`, and outlives the result.
    #[inline]
    pub unsafe fn new(symbol: &'static Symbol, frame: *mut Word) -> Self {
        Self { symbol, function: symbol.function, frame, blocks: Blocks::default() }
    }

    /// Until this is called, a collective's arrays count as empty.
    ///
    /// # Safety
    /// These are the lengths that MPI asks of the arrays, on the ranks where it reads them.
    #[inline]
    pub unsafe fn set_blocks(&mut self, blocks: Blocks) {
        self.blocks = blocks;
    }

    /// `callee` must take the same arguments as the function that the program called.
    #[inline(always)]
    pub fn call(&self, callee: mpi::Callee) -> Code {
        // SAFETY: `callee` is the function that the program called with these arguments. The frame
        // holds them all, and all six that may come in registers.
        self.note_answer(unsafe { callee.call(self.function.arity, |position| *self.frame.add(place_of(position))) })
    }

    /// The arguments as they now stand, in their order.
    pub fn words(&self) -> Vec<Word> {
        // SAFETY: the frame holds them all.
        (0..self.function.arity).map(|position| unsafe { *self.frame.add(place_of(position)) }).collect()
    }

    /// From here on, a panic makes the call return `code` instead of going to the library again.
    #[inline(always)]
    pub fn note_answer(&self, code: Code) -> Code {
        // SAFETY: the place is in the frame.
        unsafe { *self.frame.add(ANSWER) = code as u32 as Word };
        code
    }

    #[inline]
    pub fn has(&self, param: Param) -> bool {
        self.function.has(param)
    }

    /// `param` if the function has it, and else `otherwise`.
    #[inline]
    pub fn either(&self, param: Param, otherwise: Param) -> Param {
        if self.has(param) { param } else { otherwise }
    }

    /// Zero if the function has no such argument.
    #[inline]
    pub fn word(&self, param: Param) -> Word {
        // SAFETY: every place is in the frame.
        unsafe { *self.frame.add(self.function.place(param)) }
    }

    /// Replaces an argument, if the function has it. A pointer must outlive the forwarded call.
    #[inline]
    pub fn set(&mut self, param: Param, word: Word) {
        if self.has(param) {
            // SAFETY: every place is in the frame.
            unsafe { *self.frame.add(self.function.place(param)) = word };
        }
    }

    #[inline]
    pub fn int(&self, param: Param) -> i32 {
        self.word(param) as i32
    }

    #[inline]
    pub fn count(&self, param: Param) -> i64 {
        // The counts of partitioned calls are always large.
        if self.symbol.large || self.has(Param::Partitions) { self.word(param) as i64 } else { self.int(param).into() }
    }

    /// One, unless the call is a partitioned one.
    #[inline]
    pub fn partitions(&self) -> usize {
        if self.has(Param::Partitions) { self.int(Param::Partitions).max(0) as usize } else { 1 }
    }

    /// Element `index` of the array that `param` points to; zero if the pointer is null.
    ///
    /// # Panics
    /// If the array has no such element.
    #[inline(always)]
    pub fn element<T: Integer>(&self, param: Param, index: usize) -> T {
        let array = self.word(param) as *const T;
        if array.is_null() {
            return T::default();
        }
        let (length, widest) = self.extent(param);
        assert!(index < length && size_of::<T>() <= widest, "an argument was read out of bounds");
        // SAFETY: see the type's comment; the element is within the array, and any bits are an integer.
        unsafe { array.add(index).read_unaligned() }
    }

    /// The length of the call's request array.
    #[inline(always)]
    pub fn request_count(&self) -> usize {
        if self.has(Param::Length) { self.int(Param::Length).max(0) as usize } else { 1 }
    }

    /// Each of the call's request handles, and its address. One that is passed by value has none.
    #[inline(always)]
    pub fn requests(&self, mpi: &Library) -> impl Iterator<Item = (Handle, Word)> + use<> {
        let (array, width, by_value) =
            (self.word(Param::Requests), mpi.abi.handle_bytes, self.handle(mpi, Param::Request));
        (0..self.request_count()).map(move |index| {
            let address = array + index * width;
            // SAFETY: see the type's comment; the element is within the array.
            let handle = unsafe {
                match (array, width) {
                    (0, _) => by_value,
                    (_, 4) => Handle((address as *const u32).read_unaligned() as Word),
                    _ => Handle((address as *const Word).read_unaligned()),
                }
            };
            (handle, address)
        })
    }

    /// The bytes of the call's request array.
    pub fn request_bytes(&self, mpi: &Library) -> &[u8] {
        let array: *const u8 = ptr::with_exposed_provenance(self.word(Param::Requests));
        if array.is_null() {
            return &[];
        }
        // SAFETY: MPI would read as many handles, and nothing writes to them while the call is made.
        unsafe { slice::from_raw_parts(array, self.request_count() * mpi.abi.handle_bytes) }
    }

    /// Stores one of the call's results, as MPI would.
    pub fn write_result<T>(&self, param: Param, index: usize, value: T) {
        let array: *mut T = ptr::with_exposed_provenance_mut(self.word(param));
        if self.has(param) && !array.is_null() {
            // SAFETY: the program passed this place for MPI to write to.
            unsafe { array.add(index).write_unaligned(value) };
        }
    }

    /// How many elements `param` points to, and their size. That of a handle is the largest in any library.
    #[inline(always)]
    fn extent(&self, param: Param) -> (usize, usize) {
        use Param::*;
        let (sent, received) = (self.blocks.sent as usize, self.blocks.received as usize);
        let (int, word) = (size_of::<i32>(), size_of::<Word>());
        let count = if self.symbol.large { word } else { int };
        match param {
            Flag | Index | Outcount => (1, int),
            OldComm | NewComm | NewRequest | NewPersistent | NewPartitioned | Message | FilePlace => (1, word),
            WindowPlace | BasePlace | SessionPlace => (1, word),
            Requests => (self.request_count(), word),
            Indices => (self.request_count(), int),
            SendCounts | SendOffsets => (sent, count),
            ReceiveCounts | ReceiveOffsets => (received, count),
            SendAddresses | SendTypes => (sent, word),
            ReceiveAddresses | ReceiveTypes => (received, word),
            _ => (0, 0),
        }
    }

    pub fn count_at(&self, param: Param, index: usize) -> i64 {
        if self.symbol.large { self.element(param, index) } else { self.element::<i32>(param, index).into() }
    }

    #[inline]
    pub fn handle(&self, mpi: &Library, param: Param) -> Handle {
        mpi.handle(self.word(param))
    }

    #[inline(always)]
    pub fn handle_at(&self, mpi: &Library, param: Param, index: usize) -> Handle {
        Handle(if mpi.abi.handle_bytes == 4 {
            self.element::<u32>(param, index) as Word
        } else {
            self.element(param, index)
        })
    }

    pub fn text(&self, param: Param) -> String {
        assert!(matches!(param, Param::GroupName | Param::Path), "an argument that is no text was read as one");
        let text = self.word(param) as *const libc::c_char;
        // SAFETY: see the type's comment; MPI's strings end in a zero.
        if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
    }
}
