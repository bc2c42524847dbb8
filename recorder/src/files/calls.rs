//! What each function of the C library is about to do to files, read from its arguments.

use super::environment::{self, Variables};
use super::location::Location;
use super::save::{FileChange, Refused, Saver};
use super::{Writing, find_on_path, why_unprotected};
use crate::host::Registers;
use libc::{AT_FDCWD, O_ACCMODE, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY};
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, mem, process, slice};

/// Where a function has the name of a file. The numbers are positions of arguments.
#[derive(Clone, Copy)]
pub enum Operand {
    /// A path, in which a last symbolic link is followed.
    Target(usize),
    /// A path, in which it is not.
    Name(usize),
    /// A descriptor, and after it a path like those above.
    TargetAt(usize),
    NameAt(usize),
    /// A descriptor and a path at 0 and 1, and flags that may hold `AT_SYMLINK_NOFOLLOW`.
    FlaggedAt(usize),
    Descriptor(usize),
}

/// Where a function that starts a program has its name.
#[derive(Clone, Copy)]
pub enum Program {
    File(Operand),
    OnPath(usize),
    Shell,
}

#[derive(Clone, Copy)]
pub enum FileCall {
    Changes(FileChange, Operand),
    /// With the position of the flags.
    Open(Operand, usize),
    Creat,
    /// `fopen`, or `freopen`, which may have no path.
    OpenStream,
    Fcntl,
    Link(Operand, Operand),
    LinkAt,
    Rename(Operand, Operand),
    RenameAt2,
    /// `mkstemp` and its kin, which fill in a pattern.
    MakeTemporary,
    Bind,
    /// With the position of the environment, unless the program gets this process's.
    Execute(Program, Option<usize>),
}

unsafe extern "C" {
    static mut environ: Variables;
}

/// How a call uses the contents of a file.
pub struct FileAccess<'a> {
    pub location: Location<'a>,
    pub writing: Option<Writing>,
    /// Whether what the file holds, or that it exists, may bear on the program.
    pub reads: bool,
}

impl FileCall {
    /// # Safety
    /// As for [`Self::prepare`].
    pub unsafe fn access<'a>(self, arguments: &Registers) -> Option<FileAccess<'a>> {
        // SAFETY: the table names only operands that the function has.
        let at = |operand: Operand| unsafe { operand.location(arguments) };
        let (operand, flags) = match self {
            Self::Open(operand, flags) => (operand, arguments[flags] as c_int),
            Self::OpenStream if arguments[0] != 0 => {
                (Operand::Target(0), stream_flags(at(Operand::Name(1)).path.as_bytes()))
            }
            Self::Creat => (Operand::Target(0), O_WRONLY | O_TRUNC),
            Self::Changes(FileChange::Overwrite, operand) => (operand, O_WRONLY | O_CREAT),
            Self::Rename(_, new) | Self::Link(_, new) => (new, O_WRONLY | O_TRUNC),
            Self::RenameAt2 | Self::LinkAt => (Operand::NameAt(2), O_WRONLY | O_TRUNC),
            Self::OpenStream
            | Self::Changes(..)
            | Self::Fcntl
            | Self::MakeTemporary
            | Self::Bind
            | Self::Execute(..) => return None,
        };
        let has = |wanted| flags & wanted == wanted;
        let writing = match flags & O_ACCMODE {
            _ if has(O_PATH) || has(libc::O_DIRECTORY) => return None,
            _ if has(O_TRUNC) => Some(Writing::Replace),
            O_RDONLY if !has(O_CREAT) => None,
            _ if has(O_APPEND) => Some(Writing::Append),
            _ => Some(Writing::Update),
        };
        let reads = !has(O_TRUNC) && (flags & O_ACCMODE != O_WRONLY || !has(O_CREAT) || has(O_EXCL));
        Some(FileAccess { location: at(operand), writing, reads })
    }

    /// Saves what the call would destroy. It may give a new program another environment.
    ///
    /// # Safety
    /// `arguments` are those of a function that `self` describes.
    pub unsafe fn prepare(self, saver: &Saver, arguments: &mut Registers) -> Result<(), Refused> {
        let words = *arguments;
        let number = |position: usize| words[position] as c_int;
        // SAFETY: the table names only operands that the function has.
        let at = |operand: Operand| unsafe { operand.location(&words) };
        match self {
            Self::Changes(change, operand) => saver.before(change, at(operand)),
            Self::Open(operand, flags) => open(saver, at(operand), number(flags)),
            Self::Creat => open(saver, at(Operand::Target(0)), O_WRONLY | O_CREAT | O_TRUNC),
            Self::OpenStream => {
                let mut location = at(Operand::Target(0));
                if words[0] == 0 && words[2] != 0 {
                    // SAFETY: only `freopen` takes a null path, and its third argument is a stream.
                    location.descriptor = unsafe { libc::fileno(words[2] as *mut libc::FILE) };
                }
                open(saver, location, stream_flags(at(Operand::Name(1)).path.as_bytes()))
            }
            Self::Fcntl if number(1) == libc::F_SETFL && number(2) & O_APPEND == 0 => {
                // SAFETY: it only reads the flags of a descriptor.
                let was_appending = unsafe { libc::fcntl(number(0), libc::F_GETFL) }.max(0) & O_APPEND != 0;
                if was_appending { saver.before(FileChange::Overwrite, at(Operand::Descriptor(0))) } else { Ok(()) }
            }
            Self::Fcntl => Ok(()),
            Self::Link(old, new) => link(saver, at(old), at(new)),
            Self::LinkAt => {
                let follows = number(4) & libc::AT_SYMLINK_FOLLOW != 0;
                link(saver, Location { follows, ..at(Operand::NameAt(0)) }, at(Operand::NameAt(2)))
            }
            Self::Rename(from, to) => saver.before_rename(at(from), at(to)),
            Self::RenameAt2 => {
                let (from, to, flags) = (at(Operand::NameAt(0)), at(Operand::NameAt(2)), words[4] as u32);
                // `mv` tries this first, and then moves the file into the folder that it finds.
                if flags & libc::RENAME_NOREPLACE != 0 && fs::symlink_metadata(to.spelled()).is_ok() {
                    return Ok(());
                }
                saver.before_rename(from, to)?;
                if flags & libc::RENAME_EXCHANGE != 0 { saver.before_rename(to, from) } else { Ok(()) }
            }
            Self::MakeTemporary => saver.before_unnamed(at(Operand::Name(0))),
            Self::Bind => {
                let length =
                    if words[1] == 0 { 0 } else { (words[2] as u32 as usize).min(size_of::<libc::sockaddr_un>()) };
                // SAFETY: the address has the length that follows it.
                let address = unsafe { slice::from_raw_parts(words[1].max(1) as *const u8, length) };
                let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes());
                match path.and_then(|path| path.split(|&byte| byte == 0).next()) {
                    None | Some([]) => Ok(()),
                    Some(path) => saver.before(FileChange::Create, named(OsStr::from_bytes(path))),
                }
            }
            Self::Execute(program, variables) => {
                let path = match program {
                    Program::File(operand) => Some(at(operand).spelled()),
                    Program::OnPath(name) => find_on_path(at(Operand::Name(name)).path.as_ref(), Path::new("")),
                    Program::Shell => None,
                };
                if let Some((reason, path)) = path.and_then(|path| Some((why_unprotected(&path)?, path))) {
                    saver.refuse(format_args!("your files from {}, which {reason}", path.display()))?;
                }
                let list = match variables.and_then(|position| arguments.get_mut(position)) {
                    Some(argument) => (argument as *mut usize).cast::<Variables>(),
                    None => &raw mut environ,
                };
                // SAFETY: either place holds a list of variables. The C library accepts a new `environ`.
                unsafe { environment::completed(*list, saver.journal()).map(|completed| *list = completed) };
                Ok(())
            }
        }
    }
}

impl Operand {
    /// # Safety
    /// A path among the arguments is null or a string that outlives the result.
    pub unsafe fn location<'a>(self, arguments: &Registers) -> Location<'a> {
        let path = |position: usize| match arguments[position] {
            0 => OsStr::new(""),
            // SAFETY: the caller vouches for it.
            text => OsStr::from_bytes(unsafe { CStr::from_ptr(text as *const c_char) }.to_bytes()),
        };
        let relative =
            |at: usize, follows| Location { descriptor: arguments[at] as c_int, path: path(at + 1), follows };
        match self {
            Self::Target(position) => Location { follows: true, ..named(path(position)) },
            Self::Name(position) => named(path(position)),
            Self::TargetAt(position) => relative(position, true),
            Self::NameAt(position) => relative(position, false),
            Self::FlaggedAt(flags) => relative(0, arguments[flags] as c_int & libc::AT_SYMLINK_NOFOLLOW == 0),
            Self::Descriptor(position) => {
                Location { descriptor: arguments[position] as c_int, ..named(OsStr::new("")) }
            }
        }
    }
}

/// The kernel writes the dump of a process that crashes, in place of any earlier one.
pub fn before_core_dump(saver: &Saver) -> Result<(), Refused> {
    // SAFETY: zeros are a valid limit, which the call fills in.
    let may_dump = unsafe {
        let mut limit: libc::rlimit = mem::zeroed();
        libc::getrlimit(libc::RLIMIT_CORE, &mut limit) == 0 && limit.rlim_cur > 0
    };
    let setting = |name| fs::read_to_string(Path::new("/proc/sys/kernel").join(name)).unwrap_or_default();
    if !may_dump || setting("core_pattern").trim() != "core" {
        return Ok(());
    }
    let name = if setting("core_uses_pid").trim() == "0" { "core".into() } else { format!("core.{}", process::id()) };
    // A folder of that name stays.
    if !Path::new(&name).is_dir() {
        saver.before(FileChange::Remove, named(name.as_ref()))?;
    }
    saver.before(FileChange::Create, named(name.as_ref()))
}

fn named(path: &OsStr) -> Location<'_> {
    Location { descriptor: AT_FDCWD, path, follows: false }
}

fn open(saver: &Saver, location: Location<'_>, flags: c_int) -> Result<(), Refused> {
    let has = |wanted| flags & wanted == wanted;
    let location = Location { follows: !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL), ..location };
    if has(O_PATH) {
        return Ok(());
    }
    if has(O_CREAT) {
        saver.before(FileChange::Create, location)?;
    }
    match flags & O_ACCMODE {
        _ if has(O_CREAT | O_EXCL) => Ok(()),
        _ if has(O_TRUNC) => saver.before(FileChange::Overwrite, location),
        O_RDONLY => Ok(()),
        // A descriptor that can also read can be mapped, and then written anywhere.
        O_WRONLY if has(O_APPEND) => saver.before(FileChange::Append, location),
        _ => saver.before(FileChange::Overwrite, location),
    }
}

fn stream_flags(mode: &[u8]) -> c_int {
    let letters = mode.split(|&letter| letter == b',').next().unwrap_or_default();
    let (access, making) = match letters.first() {
        Some(b'w') => (O_WRONLY, O_CREAT | O_TRUNC),
        Some(b'a') => (O_WRONLY, O_CREAT | O_APPEND),
        _ => (O_RDONLY, 0),
    };
    making | if letters.contains(&b'+') { O_RDWR } else { access }
}

fn link(saver: &Saver, old: Location<'_>, new: Location<'_>) -> Result<(), Refused> {
    saver.before(FileChange::Attributes, old)?;
    saver.before(FileChange::Create, new)
}
