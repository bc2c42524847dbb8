//! Keeps passwords and keys on a recorded command line out of the report, which people pass around.

use std::collections::BTreeMap;

const HIDDEN: &str = "[hidden]";
/// A name suggests a secret if it holds one of these, in any case.
const TELLING: [&str; 11] =
    ["KEY", "TOKEN", "SECRET", "PASS", "_PWD", "CRED", "AUTH", "COOKIE", "PRIVATE", "SIGNATURE", "LICENSE"];
/// These are too short to look for inside words.
const TELLING_PARTS: [&str; 4] = ["PAT", "PW", "DSN", "JWT"];
/// Options that take a variable's name and its value as two words.
const NAMING_OPTIONS: [&str; 5] = ["-env", "-genv", "--env", "--genv", "--setenv"];

/// The values that were hidden so far.
#[derive(Default)]
pub struct Secrets {
    values: Vec<String>,
    parameters: Vec<String>,
}

impl Secrets {
    pub fn hide(&mut self, command: &mut [String], parameters: &mut BTreeMap<String, String>) {
        self.hide_in_command(command);
        parameters.iter_mut().for_each(|(name, value)| self.hide_parameter(name, value));
    }

    fn hide_in_command(&mut self, words: &mut [String]) {
        // From the end, so that each word is judged by what stood before it.
        for place in (0..words.len()).rev() {
            let before = |steps: usize| place.checked_sub(steps).map_or("", |it| words[it].as_str());
            let is_named = NAMING_OPTIONS.contains(&before(2)) || before(1).starts_with("--");
            let is_value = is_named && !before(1).contains('=') && suggests_secret(before(1));
            let is_script = before(1).starts_with('-') && before(1).ends_with('c');
            match is_value {
                true => self.values.push(std::mem::replace(&mut words[place], HIDDEN.to_owned())),
                false => self.hide_in_word(&mut words[place], is_script),
            }
        }
    }

    /// A sweep may fill a secret in. Its values are numbered, so that settings can still be told apart.
    fn hide_parameter(&mut self, name: &str, value: &mut String) {
        if !value.is_empty() && (suggests_secret(name) || self.values.iter().any(|secret| secret == value)) {
            let known = self.parameters.iter().position(|it| it == value);
            self.parameters.extend(known.is_none().then(|| value.clone()));
            *value = format!("[hidden {}]", known.map_or(self.parameters.len(), |position| position + 1));
        }
    }

    fn hide_in_word(&mut self, word: &mut String, is_script: bool) {
        let start = secret_start(word);
        let has_words = word[..start.filter(|_| !is_script).unwrap_or(word.len())].contains(char::is_whitespace);
        if let Some(mut inner) = shlex::split(word).filter(|inner| has_words && inner[..] != [word.as_str()]) {
            let known = self.values.len();
            self.hide_in_command(&mut inner);
            if self.values.len() > known || start.is_some() {
                *word = inner.join(" ");
            }
        } else if let Some(start) = start {
            // In a list such as Slurm's `--export`, nothing says for sure where a value ends.
            self.values.extend(word[start..].split([',', ';']).chain([&word[start..]]).map(str::to_owned));
            word.replace_range(start.., HIDDEN);
        }
    }
}

/// Where the value of the first secret `NAME=value` begins. A URL with a password is secret under any name.
fn secret_start(word: &str) -> Option<usize> {
    let is_secret = |&equals: &usize| {
        let name = word[..equals].rsplit(|it: char| !it.is_alphanumeric() && it != '_' && it != '-').next();
        let host = word[equals..].split_once("://").and_then(|(_, rest)| rest.split(['/', ' ']).next());
        name.is_some_and(suggests_secret) || host.is_some_and(|host| host.contains('@'))
    };
    word.match_indices('=').map(|(equals, _)| equals).find(is_secret).map(|equals| equals + 1)
}

fn suggests_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    TELLING.iter().any(|telling| name.contains(telling)) || name.split(['_', '-']).any(|it| TELLING_PARTS.contains(&it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(command: &str) -> String {
        let mut words = shlex::split(command).unwrap();
        Secrets::default().hide_in_command(&mut words);
        words.join(" ")
    }

    #[test]
    fn secret_values_are_hidden_however_they_are_passed() {
        for (command, expected) in [
            ("mpirun -x API_KEY=hunter2 -x N=4 ./app", "mpirun -x API_KEY=[hidden] -x N=4 ./app"),
            ("srun --export=ALL,N=4,db_password=a,b ./app", "srun --export=ALL,N=4,db_password=[hidden]"),
            ("env 'GH_PAT=two words' PATH=/bin ./app", "env GH_PAT=[hidden] PATH=/bin ./app"),
            ("mpiexec -genv HF_TOKEN hunter2 -genv N 4", "mpiexec -genv HF_TOKEN [hidden] -genv N 4"),
            ("sh -c 'TOKEN=\"a b\" mpirun -env AUTH c'", "sh -c TOKEN=[hidden] mpirun -env AUTH [hidden]"),
            ("ssh n1 \"cd w && mpirun -x 'SECRET=a b' app\"", "ssh n1 cd w && mpirun -x SECRET=[hidden] app"),
            ("sh -c \"KEY=hunter2 echo it's\"", "sh -c KEY=[hidden]"),
            ("env DB=postgres://me:hunter2@db/x ./app", "env DB=[hidden] ./app"),
            ("mpirun -x API_KEY ./app 'a b'", "mpirun -x API_KEY ./app a b"),
        ] {
            assert_eq!(shown(command).trim_end_matches(" ./app"), expected.trim_end_matches(" ./app"), "{command}");
        }
    }

    #[test]
    fn a_parameter_that_fills_a_secret_in_is_numbered() {
        let mut secrets = Secrets::default();
        let values = ["a", "b", "a", "4"].map(|value| {
            secrets.hide_in_command(&mut [format!("{}={value}", if value == "4" { "N" } else { "TOKEN" })]);
            let mut value = value.to_owned();
            secrets.hide_parameter("who", &mut value);
            value
        });
        assert_eq!(values, ["[hidden 1]", "[hidden 2]", "[hidden 1]", "4"]);
    }
}
