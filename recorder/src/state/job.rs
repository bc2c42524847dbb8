//! Names the job alike on all its ranks, without a message between them.
//!
//! The launcher's environment gives a key. The first rank to arrive leaves the job's number under
//! that key in the run's folder, and the others read it. Launchers use keys again
//! and some give none, so a rank that finds its trace already there goes on to the key's next use.
//! If that trace is still being written, two jobs have one key at once, and their ranks cannot be told apart.

use super::LauncherClaim;
use crate::host::on_load;
use crate::{JOBS_FOLDER, RUN_VARIABLE};
use racetrace_trace::{CONTESTED_FILE, Header, TraceName, Writer, read_beginning};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs, process};
use xxhash_rust::xxh3::xxh3_64;

/// Sets of variables that name a job, with the innermost launcher's first.
const VARIABLES: [&[&str]; 7] = [
    &["PMIX_NAMESPACE"],
    &["OMPI_MCA_ess_base_jobid"],
    &["PMI_KVSNAME"],
    &["PALS_APID"],
    &["FLUX_JOB_ID"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    &["PMI_JOBID"],
];

on_load!(env::var_os(RUN_VARIABLE).map(|run| {
    let launch = LauncherClaim::from_environment();
    (launch.ranks > 0 && launch.rank == 0)
        .then(|| crate::host::keeping_errno(|| fs::create_dir(Path::new(&run).join(JOBS_FOLDER))))
}));

pub fn create_trace(run: &Path, header: &Header) -> io::Result<(Writer, PathBuf)> {
    let register = run.join(JOBS_FOLDER);
    // Over sshfs, a folder that is there already gives another error than `AlreadyExists`.
    fs::create_dir(&register).or_else(|error| fs::read_dir(&register).map(drop).map_err(|_| error))?;
    let key = match header.world_size {
        1 => format!("{} {}", header.host, header.process_id),
        size => format!(
            "{size} {}",
            env::var("I_MPI_HYDRA_UUID").ok().or_else(hydra_key).or_else(environment_key).unwrap_or_default()
        ),
    };
    let mut uses = 0;
    loop {
        let digest = format!("{:012x}", xxh3_64(format!("{key} {uses}").as_bytes()) >> 16);
        let job = format!("{}-{digest}", number(&register, &digest, header)?);
        let path = run.join(TraceName { job, rank: header.rank }.to_string());
        match Writer::create(&path, header.clone()) {
            Ok(writer) => return Ok((writer, path)),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(_) if header.world_size > 1 && !has_ended(&path, header) => fs::write(run.join(CONTESTED_FILE), "")?,
            Err(_) => {}
        }
        uses += 1;
    }
}

/// Whether the process that wrote this trace is known to be gone.
fn has_ended(trace: &Path, own: &Header) -> bool {
    read_beginning(trace).is_ok_and(|it| {
        it.death.is_some()
            || it.header.host == own.host && !Path::new(&format!("/proc/{}", it.header.process_id)).exists()
    })
}

/// Counts from 1 in the order that jobs start. The number is the name of the one file in the key's
/// folder. Renaming onto a folder that is not empty fails, atomically and on NFS too, so no rank waits.
fn number(register: &Path, digest: &str, header: &Header) -> io::Result<String> {
    let folder = register.join(digest);
    let read = || {
        let entry = fs::read_dir(&folder)?.next().ok_or(ErrorKind::NotFound)??;
        Ok(entry.file_name().to_string_lossy().into_owned())
    };
    read().or_else(|_: io::Error| {
        let is_job = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let next = format!("{:04}", fs::read_dir(register)?.flatten().filter(is_job).count() + 1);
        let draft = register.join(format!(".{digest}-{}-{}-{}", header.rank, header.host, header.process_id));
        fs::create_dir_all(&draft)?;
        fs::write(draft.join(next), "")?;
        // Over NFS a rename that was made may still be reported as failed, so only the reading counts.
        if fs::rename(&draft, &folder).is_err() {
            drop(fs::remove_dir_all(&draft));
        }
        read()
    })
}

fn environment_key() -> Option<String> {
    let values = |names: &&[&str]| names.iter().map(|name| env::var(name).ok()).collect::<Option<Vec<_>>>();
    VARIABLES.iter().find_map(values).map(|values| values.join(" "))
}

/// Unlike Intel's, MPICH's launcher puts no name in the environment. But on every node, the proxy that started
/// the rank has the launcher's address and the job's number on its command line.
fn hydra_key() -> Option<String> {
    env::var_os("MPI_LOCALNRANKS")?;
    let mut ancestor = process::id();
    loop {
        let status = fs::read_to_string(format!("/proc/{ancestor}/status")).ok()?;
        ancestor = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        let command = fs::read(format!("/proc/{ancestor}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&command);
        let value = |option: &str| command.split('\0').skip_while(|&word| word != option).nth(1);
        if let Some((address, group)) = value("--control-port").zip(value("--pgid")) {
            return Some(format!("{address} {group}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use racetrace_trace::Rank;
    use std::thread;

    #[test]
    fn a_second_claim_to_a_rank_is_contested_only_while_the_first_process_lives() {
        for is_over in [true, false] {
            let run = tempfile::TempDir::new().unwrap();
            let header = Header { world_size: 2, process_id: process::id(), ..Header::default() };
            let (first, first_path) = create_trace(run.path(), &header).unwrap();
            first.death_record().unwrap().set(is_over.then_some(racetrace_trace::Death::Exit(0)));
            assert_ne!(create_trace(run.path(), &header).unwrap().1, first_path);
            assert_eq!(run.path().join(CONTESTED_FILE).exists(), !is_over);
        }
    }

    #[test]
    fn ranks_that_arrive_at_once_agree_on_a_number_and_leave_one_plain_folder() {
        let register = tempfile::TempDir::new().unwrap();
        for (digest, expected) in [("first", "0001"), ("second", "0002")] {
            thread::scope(|scope| {
                for rank in 0..16 {
                    let (register, header) = (register.path(), Header { rank: Rank(rank), ..Header::default() });
                    scope.spawn(move || assert_eq!(number(register, digest, &header).unwrap(), expected));
                }
            });
        }
        let kinds = fs::read_dir(&register).unwrap().map(|entry| entry.unwrap().file_type().unwrap().is_dir());
        assert_eq!(kinds.collect::<Vec<_>>(), [true, true]);
    }
}
