//! The processes of one job: all that descend from its command, in any process group or session.

use itertools::Itertools;
use rustix::process::{self, Pid, Signal, WaitOptions, getpid};
use std::collections::HashMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

/// While this exists, a process whose parent dies becomes a child of this one and stays in sight.
pub struct Processes {
    command: Option<Pid>,
    /// Children from before the job, such as the `tee` of `racetrace record 2> >(tee log)`.
    strangers: Vec<Pid>,
    /// It collects every child of this process, so only one may exist at a time.
    _turn: MutexGuard<'static, ()>,
}

impl Processes {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let strangers = children_by_parent().remove(&getpid()).unwrap_or_default();
        let mut processes = Self { command: None, strangers, _turn };
        process::set_child_subreaper(Some(getpid()))?;
        // If racetrace is killed outright, the launcher is told to end.
        // SAFETY: the closure makes one system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)) };
        processes.command = Some(Pid::from_child(&command.spawn()?));
        Ok(processes)
    }

    /// Collects the children that have ended. Returns the command's status if it is among them.
    pub fn reap(&mut self) -> Option<ExitStatus> {
        let mut command_status = None;
        while let Ok(Some((id, status))) = process::wait(WaitOptions::NOHANG) {
            self.strangers.retain(|&stranger| stranger != id);
            if Some(id) == self.command {
                command_status = Some(ExitStatus::from_raw(status.as_raw()));
            }
        }
        command_status
    }

    pub fn command_id(&self) -> u32 {
        Pid::as_raw(self.command).unsigned_abs()
    }

    pub fn any_left(&self) -> bool {
        !self.ids().is_empty()
    }

    /// Those of their programs, cut to 15 bytes.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let name = |id: Pid| fs::read_to_string(format!("/proc/{}/comm", id.as_raw_nonzero())).ok();
        self.ids().into_iter().filter_map(name).map(|name| name.trim_end().to_owned())
    }

    pub fn signal(&self, signal: Signal) {
        for id in self.ids() {
            process::kill_process(id, signal).ok();
        }
    }

    fn ids(&self) -> Vec<Pid> {
        let mut children = children_by_parent();
        let mut ids = children.remove(&getpid()).unwrap_or_default();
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
        process::set_child_subreaper(None).ok();
    }
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let with_parent = |id| {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        Pid::from_raw(parent(&stat)?).zip(Pid::from_raw(id))
    };
    ids.filter_map(with_parent).into_group_map()
}

/// `stat` reads `ID (NAME) STATE PARENT ...`, and the name may hold any byte.
fn parent(stat: &[u8]) -> Option<i32> {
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
