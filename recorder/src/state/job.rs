//! Names the job alike on all its ranks, without a message between them.
//!
//! The launcher's environment gives a key. The first rank to arrive leaves the job's number under
//! that key in the run's folder, and the others read it. Launchers use keys again
//! and some give none, so a rank that finds its trace already there goes on to the key's next use.
//! If that trace is still being written, two jobs have one key at once, and their ranks cannot be told apart.
//!
//! Jobs that start at once do so in any order. So a job takes the number that it had in another run, if that is known.

use super::LauncherClaim;
use crate::host::on_load;
use crate::{JOBS_FOLDER, RUN_VARIABLE};
use racetrace_trace::{CONTESTED_FILE, Header, JOB_ORDER_FILE, JobOrder, TraceName, Writer, read_beginning};
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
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
        let job = format!("{}-{digest}", number(run, &digest, header)?);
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

/// Counts from 1, in the order in which jobs start unless [`JOB_ORDER_FILE`] gives another.
fn number(run: &Path, digest: &str, header: &Header) -> io::Result<String> {
    let register = &run.join(JOBS_FOLDER);
    // Listed first, or it might hold this very job and count it.
    let names = HashSet::<OsString>::from_iter(fs::read_dir(register)?.flatten().map(|entry| entry.file_name()));
    if let Ok(number) = entry(register, digest) {
        return Ok(number);
    }
    let next = names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")).count() + 1;
    let order = JobOrder::parse(&fs::read_to_string(run.join(JOB_ORDER_FILE)).unwrap_or_default());
    let (expected, claim) = (order.numbers_for(&header.command), |number: usize| format!(".number-{number}"));
    // Another rank of this very job may have made the last claim.
    let first = expected.iter().rposition(|&number| names.contains(OsStr::new(&claim(number)))).unwrap_or(0);
    for number in expected[first..].iter().copied().chain(next..) {
        if enter(register, &claim(number), digest, header)? == digest {
            return enter(register, digest, &format!("{number:04}"), header);
        }
    }
    Err(ErrorKind::NotFound.into())
}

/// The value of a key is the name of the one file in the key's folder.
fn entry(register: &Path, key: &str) -> io::Result<String> {
    let entry = fs::read_dir(register.join(key))?.next().ok_or(ErrorKind::NotFound)??;
    Ok(entry.file_name().to_string_lossy().into_owned())
}

/// Gives the key this value unless it has one, and tells which it has. Renaming onto a folder that is not empty fails,
/// atomically and on NFS too, so no rank waits.
fn enter(register: &Path, key: &str, value: &str, header: &Header) -> io::Result<String> {
    entry(register, key).or_else(|_| {
        let draft = register.join(format!(".draft-{key}-{}-{}-{}", header.rank, header.host, header.process_id));
        fs::create_dir_all(&draft)?;
        fs::write(draft.join(value), "")?;
        // Over NFS a rename that was made may still be reported as failed, so only the reading counts.
        if fs::rename(&draft, register.join(key)).is_err() {
            drop(fs::remove_dir_all(&draft));
        }
        entry(register, key)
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
    use racetrace_trace::{Rank, RankCommand};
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

    fn assert_all_ranks_get(run: &Path, digest: &str, words: &[u32], expected: &str) {
        fs::create_dir_all(run.join(JOBS_FOLDER)).unwrap();
        thread::scope(|scope| {
            for rank in 0..16 {
                let header =
                    Header { rank: Rank(rank), command: RankCommand { words: words.into() }, ..Header::default() };
                scope.spawn(move || assert_eq!(number(run, digest, &header).unwrap(), expected));
            }
        });
    }

    #[test]
    fn ranks_that_arrive_at_once_agree_on_a_number_and_leave_only_plain_folders() {
        let run = tempfile::TempDir::new().unwrap();
        assert_all_ranks_get(run.path(), "first", &[], "0001");
        assert_all_ranks_get(run.path(), "second", &[], "0002");
        let entries = fs::read_dir(run.path().join(JOBS_FOLDER)).unwrap();
        assert_eq!(Vec::from_iter(entries.map(|entry| entry.unwrap().file_type().unwrap().is_dir())), [true; 4]);
    }

    #[test]
    fn a_job_takes_the_number_of_the_likest_command_and_one_of_a_new_size_the_next() {
        let run = tempfile::TempDir::new().unwrap();
        fs::write(run.path().join(JOB_ORDER_FILE), "1 16 7 1\n2 16 7 1\n3 16 8 2\n").unwrap();
        let jobs =
            [("a", [16, 8, 9], "0003"), ("b", [16, 7, 1], "0001"), ("c", [16, 7, 1], "0002"), ("d", [4, 7, 1], "0004")];
        jobs.iter().for_each(|(digest, words, expected)| assert_all_ranks_get(run.path(), digest, words, expected));
    }
}
