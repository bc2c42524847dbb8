//! The `racetrace` command. `docs/architecture.md` is the map.

mod commands;
mod launch;
mod memory;
mod view;

use clap::Parser;
use commands::{Command, record, replay};
use launch::protect;
use launch::record::Interrupted;
use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use view::text::{self, is_closed_pipe};

fn main() -> ExitCode {
    memory::keep_freed_pages();
    let command = Command::parse();
    let result = recover_files(&command).and_then(|()| command.run());
    match result {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            text::warn(format_args!("{error:#}"));
            ExitCode::from(error.downcast_ref().map_or(2, Interrupted::exit_status))
        }
    }
}

/// Puts back the files of any replay that was killed, before this command reads or changes them.
fn recover_files(command: &Command) -> anyhow::Result<()> {
    if matches!(
        command,
        Command::Exec(_) | Command::Gather(_) | Command::Status(_) | Command::Completions(_) | Command::Man(_)
    ) {
        return Ok(());
    }
    let named = env::args_os().skip(2).map(PathBuf::from).filter(|argument| argument.is_dir());
    let mut recovery =
        protect::recover(named.chain([record::DEFAULT_FOLDER, replay::DEFAULT_FOLDER].map(PathBuf::from)));
    recovery.notes.iter().for_each(text::warn);
    match (command, env::current_dir()) {
        (Command::Run(_) | Command::Record(_), Ok(directory)) => recovery.require_idle(&directory)?,
        // Each of their runs sees to its own directory.
        (Command::Replay(_) | Command::Confirm(_), _) => return Ok(()),
        _ => {}
    }
    recovery.warnings().for_each(text::warn);
    Ok(())
}
