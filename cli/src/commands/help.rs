//! The examples at the end of each command's `--help`. Each is a comment and a line of shell.

pub const OVERVIEW: &str = "\
Examples:
  # Do ten runs differ, and at which line?
  racetrace run --out runs -- mpirun -np 4 ./app
  # Why do their results differ?
  racetrace explain runs
  # Do the races matter?
  racetrace confirm runs
  # Make one of the runs happen again
  racetrace replay runs/run003
  # See a command's options and more examples
  racetrace help run";

pub const RUN: &str = "\
Examples:
  # Ten runs, into racetrace-runs; compile with -g to get lines
  racetrace run -- mpirun -np 4 ./app
  # Provoke rare message orders, and compare the data too
  racetrace run --noise --payloads --out runs -- mpirun -np 4 ./app
  # Five runs for each number of ranks
  racetrace run --runs 5 --parameter np 2,4,8 -- mpirun -np {np} ./app
  # In CI: fail on errors, and on results that differ
  racetrace run --fail-on harm --sarif racetrace.sarif -- mpirun -np 4 ./app";

pub const RECORD: &str = "\
Examples:
  # Twenty runs of at most ten minutes each
  racetrace record --runs 20 --timeout 600 --out runs -- srun ./app
  # Start each run from the same files
  racetrace record --prepare 'rm -f restart.dat' -- mpirun -np 4 ./app
  # Record all four combinations of p and k
  racetrace record --parameter p 4,8 --parameter k 1,2 -- srun -n {p} ./app {k}
  # A pipe or a redirection needs a shell
  racetrace record -- sh -c 'mpirun -np 4 ./app | sort'";

pub const EXEC: &str = "\
Examples:
  # Record one run; the next needs another folder
  srun racetrace exec --out runs/run1 -- ./app
  # Under record, which names the folders and keeps the output
  racetrace record -- sh -c 'srun racetrace exec -o \"$RACETRACE_RUN\" -- ./app'";

pub const GATHER: &str = "\
Examples:
  # Once on each node, after `racetrace exec --out /tmp/runs/run1`
  srun -n $SLURM_NNODES --ntasks-per-node 1 racetrace gather /tmp/runs runs";

pub const MAN: &str = "\
Examples:
  # Then `man racetrace-run` works
  racetrace man ~/.local/share/man/man1";

pub const ANALYZE: &str = "\
Examples:
  # The verdict, the distances and the lines to blame
  racetrace analyze runs
  # Where does a run that confirm forced first differ from the original?
  racetrace analyze runs/run001 runs/witnesses/run001
  # Between which barriers do the runs differ?
  racetrace analyze runs --slice barriers
  # The distance between each pair of runs, for a spreadsheet
  racetrace analyze runs --csv distances > distances.csv
  # In CI: exit with status 1 if the runs differ
  racetrace analyze runs --fail-on differences";

pub const DIFF: &str = "\
Examples:
  # What did this commit change? Record each build into a folder first
  racetrace diff before after
  # The same as a page that opens offline
  racetrace diff before after --html diff.html
  # In CI: fail on any change from a stored baseline, but for one function
  racetrace diff baseline runs --fail-on differences --allow checkpoint";

pub const TIMING: &str = "\
Examples:
  # The findings, and the time of each rank
  racetrace timing runs
  # Which code makes others wait, and which decides when the run ends?
  racetrace timing runs --show blame,critical-path
  # Each region on each rank, for a spreadsheet
  racetrace timing runs --csv rank-regions > regions.csv";

pub const STATUS: &str = "\
Examples:
  # While `racetrace record --out runs` is at work in another terminal
  racetrace status runs
  # Look again every ten seconds
  watch -n 10 racetrace status runs";

pub const PLOT: &str = "\
Examples:
  # The distances in each setting, into runs/distances.svg
  racetrace plot runs
  # Distances from 0 to 1, against the recorded parameter np
  racetrace plot runs --kind box --against np --normalised --out np.png
  # Where two runs first differ
  racetrace plot runs --kind events --pair run002,run007
  # The distances along the run, in 50 slices
  racetrace plot runs --kind slices --slice count:50";

pub const REPORT: &str = "\
Examples:
  # Write runs/report.html
  racetrace report runs
  # Choose the slices and the file
  racetrace report runs --slice barriers --out solver.html";

pub const EXPORT: &str = "\
Examples:
  # A row for each message
  racetrace export runs/run001 --format messages > messages.csv
  # Draw a small run with Graphviz
  racetrace export runs/run001 --format dot | dot -Tsvg > events.svg
  # A timeline to open in Perfetto
  racetrace export runs/run001 --format perfetto --out timeline.json";

pub const REPLAY: &str = "\
Examples:
  # Repeat a run; its output goes to racetrace-replays/run001/stdout
  racetrace replay runs/run003
  # Repeat it with a debug build
  racetrace replay runs/run003 -- mpirun -np 4 ./app-debug
  # Force only one line: does the result stop varying?
  racetrace replay runs/run003 --runs 5 --only solver.c:88 --out one-line
  # Repeat a colleague's run, after reading the command that it prints
  racetrace replay their-runs/run003 --yes";

pub const EXPLAIN: &str = "\
Examples:
  # Name each cause, and the line to change
  racetrace explain runs
  # Stop after ten minutes, and keep what was found by then
  racetrace explain runs --budget 600";

pub const CONFIRM: &str = "\
Examples:
  # Try up to eight alternatives for each racing line
  racetrace confirm runs
  # Try for five minutes
  racetrace confirm runs --budget 300
  # Count a run as failed unless it prints this word
  racetrace confirm runs --check 'grep -q CONVERGED'";

pub const COMPLETIONS: &str = "\
Examples:
  # For this bash session only
  source <( racetrace completions bash )
  # For all future fish sessions
  racetrace completions fish > ~/.config/fish/completions/racetrace.fish";

#[cfg(test)]
mod tests {
    use crate::commands::Command;
    use clap::error::ErrorKind;
    use clap::{CommandFactory, Parser};

    /// The examples as an 80-column terminal shows them: clap breaks long lines, and at `{n}`.
    fn examples(command: &clap::Command) -> Vec<String> {
        let help = command.clone().term_width(80).render_help().to_string();
        help.lines()
            .skip_while(|line| *line != "Examples:")
            .skip(1)
            .filter(|line| !line.trim().starts_with('#'))
            .map(str::to_owned)
            .collect()
    }

    /// The words of each `racetrace` command in a line of shell, those in a quoted script included.
    fn invocations(line: &str) -> Vec<Vec<String>> {
        let words = shlex::split(line).unwrap_or_else(|| panic!("bad quotes in {line}"));
        let from_name = words.iter().skip_while(|word| *word != "racetrace");
        let own = from_name.take_while(|word| !["|", ">", ")"].contains(&word.as_str())).cloned().collect();
        let quoted = words.iter().filter(|word| word.contains("racetrace ")).flat_map(|script| invocations(script));
        [own].into_iter().chain(quoted).collect()
    }

    #[test]
    fn every_example_parses() {
        let overview = Command::command();
        for line in overview.get_subcommands().chain([&overview]).flat_map(examples) {
            for words in invocations(&line) {
                if let Err(error) = Command::try_parse_from(words) {
                    assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{line}\n{error}");
                }
            }
        }
    }

    #[test]
    fn every_command_has_examples_of_itself() {
        for command in Command::command().get_subcommands() {
            let (name, examples) = (command.get_name(), examples(command));
            assert!(!examples.is_empty(), "{name} has no examples");
            for line in examples {
                assert!(invocations(&line).iter().any(|words| words[1] == name), "{line} is no example of {name}");
            }
        }
    }
}
