//! Puts this library and the journal back into an environment from which a program has dropped them.

use super::{JOURNAL_VARIABLE, Journal};
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{mem, ptr};

/// A list of `NAME=value` that ends in null.
pub type Variables = *const *const c_char;

/// `None` if nothing is missing. The new list is never freed, since the program that it is for replaces this one.
///
/// # Safety
/// `variables` is null or a valid list.
pub unsafe fn completed(variables: Variables, journal: &Journal) -> Option<Variables> {
    // SAFETY: the list is read up to its null, and each item before it is a string.
    let item_at = |index| unsafe { variables.as_ref().map(|_| *variables.add(index)).filter(|text| !text.is_null()) };
    // SAFETY: as above.
    let mut list: Vec<&CStr> = (0..).map_while(item_at).map(|text| unsafe { CStr::from_ptr(text) }).collect();
    let needed = [
        (JOURNAL_VARIABLE, journal.folder().as_os_str().as_bytes()),
        ("LD_PRELOAD", own_path()?.to_bytes()),
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        ("ASAN_OPTIONS", b"verify_asan_link_order=0"),
    ];
    let mut is_changed = false;
    for (name, item) in needed {
        let value_of = |text: &CStr| Some(text.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.to_vec());
        let value = list.iter().find_map(|text| value_of(text)).unwrap_or_default();
        // Another journal is that of a `racetrace` which the command itself has started.
        let is_kept = name == JOURNAL_VARIABLE && !value.is_empty();
        if !is_kept && !value.windows(item.len().max(1)).any(|part| part == item) {
            let separator: &[u8] = if value.is_empty() { b"" } else { b":" };
            let text = CString::new([name.as_bytes(), b"=", item, separator, &value].concat()).ok()?;
            list.retain(|text| value_of(text).is_none());
            list.push(Box::leak(text.into_boxed_c_str()));
            is_changed = true;
        }
    }
    is_changed.then(|| list.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect::<Vec<_>>().leak().as_ptr())
}

fn own_path() -> Option<&'static CStr> {
    // SAFETY: zeros are a valid `Dl_info`. The name that the loader gives lasts as long as this library.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(own_path as *const _, &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))
    }
}
