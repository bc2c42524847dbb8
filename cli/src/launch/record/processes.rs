//! The processes of one job: all that descend from its command, in any process group or session.

use libc::{c_int, c_ulong, pid_t};
use std::collections::HashMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

/// While this exists, a process whose parent dies becomes a child of this one and stays in sight.
pub struct Processes {
    command: pid_t,
    /// Children from before the job, such as the `tee` of `racetrace record 2> >(tee log)`.
    strangers: Vec<pid_t>,
    /// It collects every child of this process, so only one may exist at a time.
    _turn: MutexGuard<'static, ()>,
}

impl Processes {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let strangers = children_by_parent().remove(&own_id()).unwrap_or_default();
        let mut processes = Self { command: 0, strangers, _turn };
        set(libc::PR_SET_CHILD_SUBREAPER, 1)?;
        // If racetrace is killed outright, the launcher is told to end.
        // SAFETY: the closure makes one system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| set(libc::PR_SET_PDEATHSIG, libc::SIGTERM as c_ulong)) };
        processes.command = command.spawn()?.id() as pid_t;
        Ok(processes)
    }

    /// Collects the children that have ended. Returns the command's status if it is among them.
    pub fn reap(&mut self) -> Option<ExitStatus> {
        let mut command_status = None;
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write.
            let id = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
            if id <= 0 {
                return command_status;
            }
            self.strangers.retain(|&stranger| stranger != id);
            if id == self.command {
                command_status = Some(ExitStatus::from_raw(status));
            }
        }
    }

    pub fn any_left(&self) -> bool {
        !self.ids().is_empty()
    }

    pub fn signal(&self, signal: c_int) {
        for id in self.ids() {
            // SAFETY: no memory is involved, and `id` is positive, so it names one process.
            unsafe { libc::kill(id, signal) };
        }
    }

    fn ids(&self) -> Vec<pid_t> {
        let mut children = children_by_parent();
        let mut ids = children.remove(&own_id()).unwrap_or_default();
        ids.retain(|id| !self.strangers.contains(id));
        let mut next = 0;
        while let Some(id) = ids.get(next) {
            ids.extend(children.remove(id).unwrap_or_default());
            next += 1;
        }
        ids
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        set(libc::PR_SET_CHILD_SUBREAPER, 0).ok();
    }
}

fn own_id() -> pid_t {
    process::id() as pid_t
}

fn set(option: c_int, value: c_ulong) -> io::Result<()> {
    // SAFETY: the options used here take a number, not an address.
    if unsafe { libc::prctl(option, value) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn children_by_parent() -> HashMap<pid_t, Vec<pid_t>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for id in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if let Some(parent) = fs::read(format!("/proc/{id}/stat")).ok().and_then(|stat| parent(&stat)) {
            children.entry(parent).or_default().push(id);
        }
    }
    children
}

/// `stat` reads `ID (NAME) STATE PARENT ...`, and the name may hold any byte.
fn parent(stat: &[u8]) -> Option<pid_t> {
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_with_spaces_and_brackets_does_not_hide_the_parent() {
        assert_eq!(super::parent(b"71 (a) S 1 (\xff) R 42 71 71 0"), Some(42));
    }
}
