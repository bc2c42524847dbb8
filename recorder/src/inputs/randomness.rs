//! Records the random bytes that the program gets from the system, and in a replay puts the planned ones in their place.

use super::process::Request;
use crate::host::{Registers, keeping_errno};
use libc::c_int;
use racetrace_trace::InputKind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{mem, slice};

const DEVICES: [&[u8]; 2] = [b"/dev/urandom", b"/dev/random"];
const DEVICE_NUMBERS: [libc::dev_t; 2] = [libc::makedev(1, 9), libc::makedev(1, 8)];

/// Bit N is set if a random device was opened as a descriptor that is N modulo 64. It may have been closed since.
static DESCRIPTORS: AtomicU64 = AtomicU64::new(0);

/// Where a function leaves its random bytes. The numbers are positions of arguments.
#[derive(Clone, Copy)]
pub enum RandomCall {
    /// A buffer, and the result is how many bytes it got.
    Counted(usize),
    /// A buffer and its length. `getentropy` may fail, and `arc4random_buf` cannot.
    Filled { may_fail: bool },
    /// The result is 32 random bits.
    Word,
    /// `read`, from any file.
    Read,
    /// `fread`, from any stream, with the positions of the size of an item and of the stream.
    ReadStream(usize, usize),
}

pub fn is_random_device(path: &[u8]) -> bool {
    DEVICES.contains(&path)
}

pub fn note_random_device(descriptor: c_int) {
    DESCRIPTORS.fetch_or(bit(descriptor), Ordering::Relaxed);
}

impl RandomCall {
    /// # Safety
    /// `arguments` are those of a function that `self` describes.
    #[inline]
    pub unsafe fn is_random(self, arguments: &Registers) -> bool {
        let opened = DESCRIPTORS.load(Ordering::Relaxed);
        let descriptor = match self {
            Self::Counted(_) | Self::Filled { .. } | Self::Word => return true,
            _ if opened == 0 => return false,
            Self::Read => arguments[0] as c_int,
            // SAFETY: the argument is a stream.
            Self::ReadStream(_, stream) => keeping_errno(|| unsafe { libc::fileno(arguments[stream] as *mut _) }),
        };
        opened & bit(descriptor) != 0 && keeping_errno(|| is_still_a_device(descriptor))
    }

    /// The real function has returned `result`. Gives the result that the program is to see.
    ///
    /// # Safety
    /// As for [`Self::is_random`].
    pub unsafe fn observe(self, request: &Request, arguments: &Registers, result: usize) -> usize {
        let mut word = (result as u32).to_ne_bytes();
        let count = if result as isize > 0 { result } else { 0 };
        let (start, length) = match self {
            Self::Counted(buffer) => (arguments[buffer], count),
            Self::Filled { may_fail } => {
                (arguments[0], if may_fail && result as c_int != 0 { 0 } else { arguments[1] })
            }
            Self::Word => (word.as_mut_ptr().expose_provenance(), word.len()),
            Self::Read => (arguments[1], count),
            Self::ReadStream(size, _) => (arguments[0], count * arguments[size]),
        };
        if length > 0 {
            // SAFETY: the call has just written these bytes.
            let bytes = unsafe { slice::from_raw_parts_mut(start as *mut u8, length) };
            request.at_site(InputKind::Random, |file, site| {
                file.given.iter_mut().for_each(|given| given.random(site, bytes));
                file.random(site, bytes);
            });
        }
        if matches!(self, Self::Word) { u32::from_ne_bytes(word) as usize } else { result }
    }
}

fn bit(descriptor: c_int) -> u64 {
    1 << (descriptor as u32 % 64)
}

fn is_still_a_device(descriptor: c_int) -> bool {
    // SAFETY: zeros are a valid description, which the call fills in.
    let found = unsafe {
        let mut found: libc::stat = mem::zeroed();
        libc::fstat(descriptor, &mut found);
        found
    };
    let is_device = found.st_mode & libc::S_IFMT == libc::S_IFCHR && DEVICE_NUMBERS.contains(&found.st_rdev);
    // Above 63, the bit may be that of another descriptor.
    if !is_device && (0..64).contains(&descriptor) {
        DESCRIPTORS.fetch_and(!bit(descriptor), Ordering::Relaxed);
    }
    is_device
}
