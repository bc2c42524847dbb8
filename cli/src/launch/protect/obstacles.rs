//! Finds, before a command runs, the parts of it that the recorder would not reach.
//!
//! Only the command's own words are read. If a script starts such a program, the recorder refuses it then.

use crate::launch::record::Launch;
use racetrace_recorder::files::{find_on_path, why_unprotected};
use std::path::Path;

/// These have a program started by another process or machine, which does not get this one's environment.
const REMOTE_STARTERS: [&str; 9] =
    ["ssh", "rsh", "pdsh", "docker", "podman", "singularity", "apptainer", "shifter", "systemd-run"];
/// These run the command that follows them.
const PREFIXES: [&str; 8] = ["exec", "env", "nohup", "time", "command", "then", "else", "do"];

/// In words that follow "cannot protect your files from".
pub fn find(launch: &Launch, scripts: &[&str]) -> Option<String> {
    // As in `sh -c SCRIPT` and `bash -lc SCRIPT`.
    let inline = launch.command.windows(2).filter(|pair| pair[0].starts_with('-') && pair[0].ends_with('c'));
    let scripts = inline.map(|pair| pair[1].as_str()).chain(launch.prepare.as_deref()).chain(scripts.iter().copied());
    let statements =
        scripts.flat_map(|script| script.split([';', '&', '|', '\n', '(', ')', '`'])).filter_map(shlex::split);
    [launch.command.clone()]
        .into_iter()
        .chain(statements)
        .find_map(|words| in_statement(&words, &launch.working_directory))
}

fn in_statement(words: &[String], directory: &Path) -> Option<String> {
    let start = words.iter().position(|word| !PREFIXES.contains(&word.as_str()) && !word.contains('='))?;
    let (program, arguments) = words[start..].split_first()?;
    let name = base_name(program);
    // The arguments of other programs, such as `cp`, may be files that are never run.
    let starts_ranks = ["mpirun", "mpiexec", "srun", "prun", "aprun", "jsrun", "orterun", "prterun"];
    let is_launcher = starts_ranks.iter().any(|launcher| name.starts_with(launcher));
    let launched =
        arguments.iter().filter(|word| is_launcher && (word.contains('/') || directory.join(word).is_file()));
    let unloaded = [program].into_iter().chain(launched).find_map(|word| {
        let path = find_on_path(word.as_ref(), directory).unwrap_or_else(|| directory.join(word));
        Some(format!("{word}, which {}", why_unprotected(&path)?))
    });
    if unloaded.is_some() || arguments.windows(2).any(|pair| base_name(&pair[0]) == "racetrace" && pair[1] == "exec") {
        return unloaded;
    }
    let dropping = if REMOTE_STARTERS.contains(&name) { Some(program) } else { None };
    let dropping = dropping.or_else(|| arguments.iter().find(|word| is_launcher && drops_environment(word)))?;
    Some(format!("programs started with `{dropping}`, which does not pass the recorder on"))
}

fn drops_environment(option: &str) -> bool {
    match option.strip_prefix("--export=") {
        Some(names) => !names.split(',').any(|name| name.eq_ignore_ascii_case("all") || name.starts_with("LD_PRELOAD")),
        None => ["-genvnone", "-envnone"].contains(&option),
    }
}

fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(line: &str) -> bool {
        find(&Launch { command: shlex::split(line).unwrap(), ..Launch::default() }, &[]).is_some()
    }

    #[test]
    fn a_starter_that_drops_the_environment_is_found_unless_exec_brings_it_back() {
        for line in ["ssh node ./app", "srun --export=NONE ./app", "sh -c 'cd a && A=1 docker run app'"] {
            assert!(is_found(line), "{line}");
        }
        for line in [
            "mpiexec -launcher ssh ./app",
            "srun --export=ALL,A=1 ./app",
            "srun --export=NONE /bin/racetrace exec --out run -- ./app",
            "sh -c 'echo docker'",
        ] {
            assert!(!is_found(line), "{line}");
        }
    }
}
