//! What a launch needs to know of Slurm: the allocation that it runs in, and which variables `srun` passes on.

use itertools::Itertools;
use racetrace_analyzer::store::Allocation;
use std::env;
use std::process::Command;

/// `sbatch --export` sets the first in its job, and `srun` takes both as its own `--export`.
const EXPORT_VARIABLES: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];

pub fn allocation() -> Option<Allocation> {
    let number = |name: &str| env::var(name).ok()?.parse().ok();
    Some(Allocation {
        nodes: number("SLURM_JOB_NUM_NODES")?,
        tasks: number("SLURM_NTASKS"),
        tasks_per_node: number("SLURM_NTASKS_PER_NODE"),
        cpus_per_task: number("SLURM_CPUS_PER_TASK"),
    })
}

/// How to run this very command in an allocation like `recorded`, unless it is in one.
pub fn advice(recorded: Allocation) -> Option<String> {
    let size = |it: Allocation| it.tasks.ok_or((it.nodes, it.tasks_per_node));
    if allocation().map(size) == Some(size(recorded)) {
        return None;
    }
    let Allocation { nodes, tasks, tasks_per_node, cpus_per_task } = recorded;
    let options = [
        ("nodes", Some(nodes)),
        ("ntasks", tasks),
        ("ntasks-per-node", tasks_per_node),
        ("cpus-per-task", cpus_per_task),
    ];
    let options: String =
        options.into_iter().filter_map(|(name, value)| Some(format!(" --{name} {}", value?))).collect();
    let words = Vec::from_iter(env::args_os().map(|word| word.to_string_lossy().into_owned()));
    let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
    Some(format!("it was recorded in a Slurm allocation, and needs one of that shape: salloc{options} {command}"))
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
    fn a_list_of_exports_gains_our_names_unless_it_has_all() {
        let lists = ["NONE", "A=1,B", "ALL,A=1"].map(|list| extended(list, ["X", "Y"].into_iter()));
        assert_eq!(lists, [Some("X,Y".to_owned()), Some("A=1,B,X,Y".to_owned()), None]);
    }
}
