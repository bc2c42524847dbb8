//! Shows what is about to run, and asks first if the run's folder may not be the user's own.

use super::Protection;
use crate::launch::record::Launch;
use anyhow::{Result, ensure};
use racetrace_analyzer::store::{Manifest, RunFolder};
use rustix::process::geteuid;
use std::env;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Default, clap::Args)]
#[group(id = "protection")]
pub struct ProtectionArgs {
    /// Run the recorded command without asking, even if its folder has moved or is someone else's
    #[arg(long)]
    yes: bool,
    /// Let the command change your files, and do not put them back
    #[arg(long)]
    unprotected: bool,
}

impl ProtectionArgs {
    pub fn protection(&self, runs: &Path) -> Protection {
        if self.unprotected { Protection { journals: None } } else { Protection::new(runs) }
    }

    /// Prints `launch`. Fails if it comes from a `stored` run that needs a yes, and gets none.
    pub fn approve(&self, launch: &Launch, stored: Option<&RunFolder>) -> Result<()> {
        let command = Vec::from_iter(launch.command.iter().map(|word| quoted(word))).join(" ");
        let directory = launch.working_directory.to_string_lossy();
        let lines = [
            ("Command:", Some(&*command)),
            ("Preparation:", launch.prepare.as_deref()),
            ("Directory:", Some(&directory)),
        ];
        for (label, text) in lines {
            // A closed standard error is no reason to stop.
            text.map(|text| writeln!(io::stderr(), "{label:12} {}", visible(text)));
        }
        let Some(doubt) = stored.filter(|_| !self.yes).and_then(doubt) else { return Ok(()) };
        ensure!(
            io::stdin().is_terminal() && io::stderr().is_terminal(),
            "{doubt}, so nothing was run; if the command above is safe to run there, give --yes"
        );
        write!(io::stderr(), "{}. Run this command? [y/N] ", visible(&doubt))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was run");
        Ok(())
    }

    /// Whether [`Self::approve`] would ask about this run.
    pub fn asks_about(&self, run: &RunFolder) -> bool {
        !self.yes && doubt(run).is_some()
    }
}

/// Why the command of `run` should not run unasked.
fn doubt(run: &RunFolder) -> Option<String> {
    let (name, manifest) = (run.path.display(), run.manifest.as_ref().ok()?);
    let is_own = |path: &Path| path.metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
    if !is_own(&run.path) || !is_own(&run.path.join(Manifest::FILE_NAME)) {
        return Some(format!("{name} belongs to someone else"));
    }
    let (folder, directory) =
        (run.path.canonicalize().unwrap_or_default(), manifest.working_directory.canonicalize().ok());
    if directory.is_some() && directory == env::current_dir().ok() {
        return None;
    }
    match &manifest.run_folder {
        Some(made) if *made == folder.to_string_lossy() => None,
        Some(made) => Some(format!("{name} has been moved or copied from {made}")),
        // Format 1 does not say where a run was made. One that lies in its command's directory has not gone far.
        None if directory.is_some_and(|directory| directory.parent().is_some() && folder.starts_with(directory)) => {
            None
        }
        None => Some(format!("{name} is outside the directory of its command, and may have been moved or copied")),
    }
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./=:,+@%".contains(it));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// On one line, with whatever could hide or reorder a part of it spelled out.
fn visible(text: &str) -> String {
    let spelled = |it: char| if "\\'\"".contains(it) { it.to_string() } else { it.escape_debug().to_string() };
    text.chars().map(spelled).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_character_can_hide_a_part_of_a_command() {
        assert_eq!(super::visible("rm 'é'\r\x1b[2K\n\u{202e}ls"), r"rm 'é'\r\u{1b}[2K\n\u{202e}ls");
    }
}
