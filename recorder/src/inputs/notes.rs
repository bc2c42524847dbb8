//! Notes where the program asks for what a replay cannot give back: its process id, its host, and files.

use super::process::Request;
use racetrace_trace::InputKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::sync::atomic::{AtomicBool, Ordering};

/// No run leaves files here for the next, and interpreters look at thousands.
const SYSTEM_FOLDERS: [&str; 8] = ["/usr", "/lib", "/lib64", "/etc", "/proc", "/sys", "/bin", "/sbin"];
const CODE_EXTENSIONS: [&str; 3] = ["py", "pyc", "so"];

pub fn note(request: &Request, kind: InputKind) {
    request.at_site(kind, |_, _| ());
}

/// The program reads the file at `path`, or asks whether there is one.
pub fn note_file(request: &Request, path: &Path) {
    let is_code = path.extension().is_some_and(|extension| CODE_EXTENSIONS.iter().any(|it| extension == *it));
    if !is_code && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        request.at_site(InputKind::File, |file, site| {
            path::absolute(path).map(|path| file.path(site, path.as_os_str().as_bytes())).ok()
        });
    }
}

/// Only the threads that the program starts are counted, so only those that it joins may be.
pub fn note_join(request: &Request, thread: libc::pthread_t) {
    if request.at_site(InputKind::OtherThread, |_, _| ()).is_some() {
        super::threads::count_threads(-1);
        crate::threading::posix::join_thread(thread);
    }
}

/// Its end is never seen.
pub fn note_hidden_thread(request: &Request) {
    static IS_COUNTED: AtomicBool = AtomicBool::new(false);
    if request.at_site(InputKind::OtherThread, |_, _| ()).is_some() && !IS_COUNTED.swap(true, Ordering::Relaxed) {
        super::threads::count_threads(super::threads::UNKNOWN);
    }
}
