//! The executable and the shared libraries that are loaded.

use super::contained;
use libc::{PF_W, PT_DYNAMIC, PT_LOAD, PT_NOTE, dl_phdr_info};
use racetrace_trace::Module;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{env, fs, io, slice};
use xxhash_rust::xxh3::Xxh3;

const NT_GNU_BUILD_ID: u32 = 3;
// Tags of the dynamic section.
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_STRSZ: usize = 10;
const DT_JMPREL: usize = 23;

/// Counts the loads that followed an unload, and so may have reused its addresses.
static GENERATION: AtomicUsize = AtomicUsize::new(0);
static HAS_UNLOADED: AtomicBool = AtomicBool::new(false);

pub struct Loaded {
    pub module: Module,
    /// The loader's, which does not depend on the working directory.
    name: CString,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub addresses: Range<usize>,
}

impl Loaded {
    pub fn file_name(&self) -> &str {
        self.module.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_still_loaded(&self) -> bool {
        let is_same = |object: Object<'_>| {
            (object.addresses(), object.name(), object.build_id())
                == (self.addresses.clone(), &self.name, &self.module.build_id)
        };
        inspect_at(self.addresses.start, is_same) == Some(true)
    }
}

pub fn note_unload() {
    HAS_UNLOADED.store(true, Ordering::Relaxed);
}

pub fn note_load() {
    GENERATION.fetch_add(HAS_UNLOADED.load(Ordering::Relaxed).into(), Ordering::Relaxed);
}

/// While it stays the same, no module has taken the place of another.
#[inline(always)]
pub fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

pub fn containing(address: usize) -> Option<Loaded> {
    inspect_at(address, |object| Loaded {
        module: Module { path: object.path(), build_id: object.build_id().to_vec() },
        name: object.name().to_owned(),
        bias: object.0.dlpi_addr as usize,
        addresses: object.addresses(),
    })
}

/// The path of the program that this process runs.
pub fn executable() -> String {
    let mut path = String::new();
    // The loader shows it first.
    visit_while(|object| {
        path = object.path();
        false
    });
    path
}

pub fn is_in_recorder(address: usize) -> bool {
    inspect_at(address, |object| object.is_recorder()) == Some(true)
}

/// Whether the module that holds `address` has the loader find `symbol` for it.
pub fn imports(address: usize, symbol: &str) -> bool {
    inspect_at(address, |object| Some(object.imports()?.any(|it| it.name == symbol.as_bytes()))).flatten() == Some(true)
}

/// A module's place for the address of a symbol that the loader finds for it.
pub struct Binding {
    pub name: String,
    pub slot: usize,
    /// An address in the module itself, if the loader binds lazily and the function was never called.
    pub target: usize,
}

/// Those of all modules whose names are `wanted`.
pub fn bindings(wanted: impl Fn(&[u8]) -> bool) -> Vec<Binding> {
    let mut found = Vec::new();
    visit_while(|object| {
        let binding = |Import { name, slot }| {
            let target = usize::from_ne_bytes(*object.memory(slot..slot + size_of::<usize>()).first_chunk()?);
            Some(Binding { name: String::from_utf8_lossy(name).into_owned(), slot, target })
        };
        found.extend(object.imports().into_iter().flatten().filter(|it| wanted(it.name)).filter_map(binding));
        true
    });
    found
}

/// The loader's names for the shared libraries, less this one.
pub fn libraries() -> Vec<CString> {
    let mut names = Vec::new();
    visit_while(|object| {
        if !object.name().is_empty() && !object.is_recorder() {
            names.push(object.name().to_owned());
        }
        true
    });
    names
}

/// Changes when the executable or one of its libraries is rebuilt. Preloaded tools and the
/// kernel's code are no part of the program, and the order of loading does not count.
pub fn digest() -> u64 {
    let preloaded = env::var("LD_PRELOAD").unwrap_or_default();
    let is_preloaded = |name: &Path| preloaded.split([':', ' ']).any(|tool| !tool.is_empty() && name.ends_with(tool));
    // SAFETY: it reads a value that the kernel gave the process.
    let kernel = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    let mut sum = 0_u64;
    visit_while(|object| {
        if !object.is_recorder() && !object.contains(kernel) && !is_preloaded(object.name_as_path()) {
            sum = sum.wrapping_add(object.digest());
        }
        true
    });
    sum
}

/// Valid while the loader is showing it.
#[derive(Clone, Copy)]
struct Object<'a>(&'a dl_phdr_info);

struct Import<'a> {
    name: &'a [u8],
    slot: usize,
}

/// Looks at the object that holds `address`.
fn inspect_at<T>(address: usize, inspect: impl Fn(Object<'_>) -> T) -> Option<T> {
    let mut found = None;
    visit_while(|object| {
        found = object.contains(address).then(|| inspect(object));
        found.is_none()
    });
    found
}

fn visit_while<F: FnMut(Object<'_>) -> bool>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(Object<'_>) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer given below.
        (contained(|| unsafe { (*visit.cast::<F>())(Object(&*info)) }) != Some(true)).into()
    }
    // SAFETY: `visit` outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

impl<'a> Object<'a> {
    /// Empty for the executable.
    fn name(self) -> &'a CStr {
        // SAFETY: the loader's names end in a zero.
        if self.0.dlpi_name.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0.dlpi_name) } }
    }

    fn name_as_path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.name().to_bytes()))
    }

    fn path(self) -> String {
        let name = self.name_as_path();
        let path = match name {
            _ if name.as_os_str().is_empty() => self.executable(),
            _ if name.is_relative() => fs::canonicalize(name),
            _ => Ok(name.to_owned()),
        };
        path.as_deref().unwrap_or(name).to_string_lossy().into_owned()
    }

    /// For a program that was started as `ld.so PROGRAM`, the kernel takes the loader for the executable.
    fn executable(self) -> io::Result<PathBuf> {
        // SAFETY: it only reads a value.
        if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
            return env::current_exe();
        }
        let (maps, start) = (fs::read_to_string("/proc/self/maps")?, self.addresses().start);
        let file = |line: &str| {
            let (from, to) = line.split(' ').next()?.split_once('-')?;
            let range = usize::from_str_radix(from, 16).ok()?..usize::from_str_radix(to, 16).ok()?;
            range.contains(&start).then_some(line[line.find('/')?..].into())
        };
        maps.lines().find_map(file).map_or_else(env::current_exe, Ok)
    }

    /// The address range and the flags of each segment of one kind.
    fn segments(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> + 'a {
        // SAFETY: the loader states where the program headers are, and how many.
        let headers = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind).map(move |header| {
            let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    fn addresses(self) -> Range<usize> {
        let spans = self.segments(PT_LOAD).map(|(range, _)| range);
        spans.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0..0)
    }

    fn contains(self, address: usize) -> bool {
        self.segments(PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    fn is_recorder(self) -> bool {
        self.contains(digest as *const () as usize)
    }

    /// Empty unless `range` is mapped and readable.
    fn memory(self, range: Range<usize>) -> &'a [u8] {
        let holds = |(loaded, flags): (Range<usize>, u32)| {
            flags & libc::PF_R != 0 && loaded.start <= range.start && range.end <= loaded.end
        };
        if self.segments(PT_LOAD).any(holds) {
            // SAFETY: the range lies in a readable segment.
            unsafe { slice::from_raw_parts(range.start as _, range.len()) }
        } else {
            &[]
        }
    }

    /// `None` if the dynamic section lacks a table.
    fn imports(self) -> Option<impl Iterator<Item = Import<'a>>> {
        let word = |bytes: &[u8], place: usize| usize::from_ne_bytes(bytes.as_chunks().0[place]);
        let dynamic = self.memory(self.segments(PT_DYNAMIC).next()?.0);
        let value = |tag| dynamic.chunks_exact(16).find(|entry| word(entry, 0) == tag).map(|entry| word(entry, 1));
        // The loader adds the bias only where the section is writable.
        let address = |tag| value(tag).map(|at| if self.contains(at) { at } else { at + self.0.dlpi_addr as usize });
        let bytes = move |start: usize, length: usize| self.memory(start..start + length);
        let (symbols, names) = (address(DT_SYMTAB)?, bytes(address(DT_STRTAB)?, value(DT_STRSZ)?));
        let tables = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)];
        let tables = tables.map(|(start, length)| Some(bytes(address(start)?, value(length)?)));
        // A relocation is three words: the slot's place, and then the symbol's number in the upper half of the second.
        let import = move |relocation: &[u8]| {
            let number = Some(word(relocation, 1) >> 32).filter(|&number| number != 0)?;
            let start = u32::from_ne_bytes(*bytes(symbols + number * size_of::<libc::Elf64_Sym>(), 4).first_chunk()?);
            let name = CStr::from_bytes_until_nul(names.get(start as usize..)?).ok()?.to_bytes();
            Some(Import { name, slot: word(relocation, 0).wrapping_add(self.0.dlpi_addr as usize) })
        };
        Some(tables.into_iter().flatten().flat_map(|table| table.chunks_exact(24)).filter_map(import))
    }

    fn build_id(self) -> &'a [u8] {
        self.segments(PT_NOTE).find_map(|(range, _)| build_id_in(self.memory(range))).unwrap_or_default()
    }

    /// Of the build id, or else of the code and constants themselves.
    fn digest(self) -> u64 {
        let mut digest = Xxh3::new();
        match self.build_id() {
            [] => self
                .segments(PT_LOAD)
                .filter(|(_, flags)| flags & PF_W == 0)
                .for_each(|(range, _)| digest.update(self.memory(range))),
            build_id => digest.update(build_id),
        }
        digest.digest()
    }
}

fn build_id_in(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let field = |place: usize| u32::from_ne_bytes(header.as_chunks().0[place]);
        let (name, rest) = rest.split_at_checked((field(0) as usize).next_multiple_of(4))?;
        if field(2) == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return rest.get(..field(1) as usize);
        }
        notes = rest.get((field(1) as usize).next_multiple_of(4)..)?;
    }
}
