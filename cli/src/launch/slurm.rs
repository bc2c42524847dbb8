//! What a launch needs to know of Slurm: its allocation, which variables `srun` passes on, and what its daemons do.

use itertools::Itertools;
use racetrace_analyzer::store::Allocation;
use racetrace_recorder::{BATCH_JOB_PREFIX, JOBS_FOLDER};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `sbatch --export` sets the first in its job, and `srun` takes both as its own `--export`.
const EXPORT_VARIABLES: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];

/// Its components. There are none outside a job.
pub fn allocation() -> Vec<Allocation> {
    let component = |suffix: &str| {
        let number = |name: &str| env::var(format!("{name}{suffix}")).ok()?.parse().ok();
        Some(Allocation {
            nodes: number("SLURM_JOB_NUM_NODES")?,
            tasks: number("SLURM_NTASKS"),
            tasks_per_node: number("SLURM_NTASKS_PER_NODE"),
            cpus_per_task: number("SLURM_CPUS_PER_TASK"),
        })
    };
    let several = Vec::from_iter((0..).map_while(|group| component(&format!("_HET_GROUP_{group}"))));
    if several.is_empty() { Vec::from_iter(component("")) } else { several }
}

/// How to run this very command in an allocation like `recorded`, if there was one, unless it is in one.
pub fn advice(recorded: &[Allocation]) -> Option<String> {
    let size = |it: &Allocation| it.tasks.ok_or((it.nodes, it.tasks_per_node));
    if recorded.is_empty() || allocation().iter().map(size).eq(recorded.iter().map(size)) {
        return None;
    }
    let options = |&Allocation { nodes, tasks, tasks_per_node, cpus_per_task }: &Allocation| {
        let options = [
            ("nodes", Some(nodes)),
            ("ntasks", tasks),
            ("ntasks-per-node", tasks_per_node),
            ("cpus-per-task", cpus_per_task),
        ];
        options.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?))).join(" ")
    };
    let options = recorded.iter().map(options).join(" : ");
    let words = Vec::from_iter(env::args_os().map(|word| word.to_string_lossy().into_owned()));
    let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
    Some(format!("it was recorded in a Slurm allocation, and needs one of that shape: salloc {options} {command}"))
}

/// Whether the command is a launcher that is not told how many ranks to start.
pub fn takes_size_from_allocation(command: &[String]) -> bool {
    let name = command[0].rsplit('/').next().unwrap_or_default();
    let gives_size = |word: &String| {
        let is_short = word.strip_prefix("-n").is_some_and(|rest| rest.bytes().all(|it| it.is_ascii_digit()));
        is_short || ["-np", "--np", "--n", "--ntasks"].contains(&word.split('=').next().unwrap_or_default())
    };
    ["srun", "mpirun", "mpiexec"].iter().any(|launcher| name.starts_with(launcher)) && !command.iter().any(gives_size)
}

/// Has each `srun` within `command` pass on these variables too, where it would not pass on all.
pub fn export<'a>(command: &mut Command, names: impl Iterator<Item = &'a str> + Clone) {
    for (variable, list) in EXPORT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))) {
        if let Some(extended) = extended(&list, names.clone()) {
            command.env(variable, extended);
        }
    }
}

fn extended<'a>(list: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let is_word = |item: &str, word: &str| item.eq_ignore_ascii_case(word);
    let own = Some(list).filter(|list| !is_word(list, "none") && !is_word(list, "nil"));
    (!list.split(',').any(|item| is_word(item, "all")))
        .then(|| own.map(str::to_owned).into_iter().chain(names.map(str::to_owned)).join(","))
}

/// The files that Slurm may have made of a name with fields such as `%t`.
pub fn files_named(pattern: &str) -> Vec<PathBuf> {
    let escaped = glob::Pattern::escape(pattern);
    let mut parts = escaped.split('%');
    let start = parts.next().unwrap_or_default().to_owned();
    // The tasks of an array may write beside each other.
    let own = |field| match field {
        'j' => env::var("SLURM_JOB_ID").ok(),
        'A' => env::var("SLURM_ARRAY_JOB_ID").ok(),
        'a' => env::var("SLURM_ARRAY_TASK_ID").ok(),
        _ => None,
    };
    let filled = parts.fold(start, |so_far, part| {
        let mut rest = part.trim_start_matches(|it: char| it.is_ascii_digit()).chars();
        rest.next();
        so_far + &part.chars().next().and_then(own).unwrap_or("?*".to_owned()) + rest.as_str()
    });
    glob::glob(&filled).into_iter().flatten().flatten().collect()
}

/// Cancels the batch jobs that the command of this run has submitted, and tells whether there were any.
pub fn cancel_batch_jobs(run: &Path) -> bool {
    let names = run.join(JOBS_FOLDER).read_dir().into_iter().flatten().flatten();
    let ids = names.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(BATCH_JOB_PREFIX)?.parse::<u64>().ok());
    let ids = Vec::from_iter(ids.map(|id| id.to_string()).filter(|id| env::var("SLURM_JOB_ID").as_ref() != Ok(id)));
    !ids.is_empty() && Command::new("scancel").arg("--quiet").args(ids).status().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launcher_without_a_count_needs_the_allocation() {
        let needs = |line| takes_size_from_allocation(&shlex::split(line).unwrap());
        assert!(
            ["srun ./app", "/usr/bin/srun -N 2 --ntasks-per-node=4 ./app", "mpirun ./app -nx 5"].map(needs)
                == [true; 3]
        );
        assert!(
            ["srun -n4 ./app", "srun --ntasks=4 ./app", "mpiexec -np 4 ./app", "./job.sh"].map(needs) == [false; 4]
        );
    }

    #[test]
    fn the_fields_of_a_name_match_any_text_and_its_other_signs_only_themselves() {
        let folder = tempfile::TempDir::new().unwrap();
        let paths = ["o[1]-n1.007", "o[1]-n2.010", "o1-n1.007", "o[1]-"].map(|name| folder.path().join(name));
        paths.iter().for_each(|path| std::fs::write(path, "").unwrap());
        assert_eq!(files_named(&format!("{}/o[1]-%N.%3t", folder.path().display())), paths[..2]);
    }

    #[test]
    fn a_list_of_exports_gains_our_names_unless_it_has_all() {
        let lists = ["NONE", "A=1,B", "ALL,A=1"].map(|list| extended(list, ["X", "Y"].into_iter()));
        assert_eq!(lists, [Some("X,Y".to_owned()), Some("A=1,B,X,Y".to_owned()), None]);
    }
}
