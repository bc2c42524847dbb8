//! `--parameter`: the grid of values, and the `{NAME}` placeholders that they fill.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// A value for each parameter.
pub type GridPoint = BTreeMap<String, String>;

/// The most points in a grid, which is held in memory.
const MAX_POINTS: usize = 100_000;

pub struct Sweep {
    parameters: Vec<(String, Vec<String>)>,
}

impl Sweep {
    /// `words` alternates between a name and its comma-separated values.
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut parameters: Vec<(String, Vec<String>)> = Vec::new();
        let mut points = 1usize;
        for [name, list] in words.as_chunks().0 {
            ensure!(is_name(name), "--parameter {name}: a name is a letter followed by letters, digits, `_` or `-`");
            ensure!(parameters.iter().all(|(known, _)| known != name), "--parameter {name} is given twice");
            ensure!(
                !list.is_empty() && list != "--",
                "--parameter {name} has no values; write them as in `--parameter {name} 2,4,8`"
            );
            let values = split_values(list);
            points = points.saturating_mul(values.len());
            ensure!(points <= MAX_POINTS, "the parameters make a grid of more than {MAX_POINTS} settings");
            parameters.push((name.clone(), values));
        }
        Ok(Self { parameters })
    }

    /// Every placeholder needs a parameter. A parameter with one value may be only a label.
    pub fn check_use<'a>(&self, templates: impl Iterator<Item = &'a String>) -> Result<()> {
        let mut used = BTreeSet::new();
        for piece in templates.flat_map(|template| pieces(template)) {
            if let WordPart::Placeholder(name) = piece {
                ensure!(
                    self.parameters.iter().any(|(known, _)| known == name),
                    "{{{name}}} has no parameter; add `--parameter {name} V1,V2`, or write {{{{{name}}}}} to keep the braces"
                );
                used.insert(name);
            }
        }
        match self.parameters.iter().find(|(name, values)| values.len() > 1 && !used.contains(name.as_str())) {
            Some((name, _)) => bail!("--parameter {name} would change nothing: the command has no {{{name}}}"),
            None => Ok(()),
        }
    }

    /// The last parameter varies fastest. With no parameters there is one empty point.
    pub fn points(&self) -> Vec<GridPoint> {
        let grid = self.parameters.iter().map(|(_, values)| values.iter().cloned()).multi_cartesian_product();
        grid.map(|values| self.parameters.iter().map(|(name, _)| name.clone()).zip(values).collect()).collect()
    }
}

/// `template` must have passed [`Sweep::check_use`]. A value is not searched for placeholders.
pub fn fill(template: &str, point: &GridPoint) -> String {
    let text = |piece| match piece {
        WordPart::Text(text) => text,
        WordPart::Placeholder(name) => point[name].as_str(),
    };
    pieces(template).into_iter().map(text).collect()
}

/// `\,` is a comma within a value.
fn split_values(list: &str) -> Vec<String> {
    // An argument cannot hold a NUL, so it can stand in for the escaped commas.
    list.replace("\\,", "\0").split(',').map(|value| value.replace('\0', ",")).collect()
}

enum WordPart<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// `{NAME}` is a placeholder and `{{NAME}}` is the text `{NAME}`. All other braces are text, the
/// shell's `${NAME}` among them.
fn pieces(template: &str) -> Vec<WordPart<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (open, _) in template.match_indices('{') {
        let Some((name, after)) = template[open + 1..].split_once('}') else { break };
        let before = &template[..open];
        if !is_name(name) || before.ends_with('$') {
            continue;
        }
        let end = template.len() - after.len();
        if before.ends_with('{') && after.starts_with('}') {
            pieces.extend([WordPart::Text(&template[done..open - 1]), WordPart::Text(&template[open..end])]);
            done = end + 1;
        } else {
            pieces.extend([WordPart::Text(&template[done..open]), WordPart::Placeholder(name)]);
            done = end;
        }
    }
    pieces.push(WordPart::Text(&template[done..]));
    pieces
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep(words: &[&str]) -> Result<Sweep> {
        Sweep::parse(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>())
    }

    fn filled(words: &[&str], template: &str) -> Vec<String> {
        let sweep = sweep(words).unwrap();
        sweep.check_use([template.to_owned()].iter()).unwrap();
        sweep.points().iter().map(|point| fill(template, point)).collect()
    }

    #[test]
    fn several_parameters_make_a_grid_with_the_last_varying_fastest() {
        assert_eq!(filled(&["n", "2,4", "a", "x,y"], "{n}{a}-{n}"), ["2x-2", "2y-2", "4x-4", "4y-4"]);
    }

    #[test]
    fn a_value_may_hold_an_escaped_comma_or_braces_or_be_empty() {
        assert_eq!(filled(&["n", r"1\,2,{n},"], "<{n}>"), ["<1,2>", "<{n}>", "<>"]);
    }

    #[test]
    fn braces_of_other_languages_stay_as_they_are() {
        let template = r#"${HOME} ${n} {} {1..3} {a,b} {print $1} {"a":{"b":1}} é{ {"#;
        assert_eq!(filled(&["n", "1"], template), [template]);
        assert_eq!(filled(&["n", "1"], r#"awk {{print}} {"n":{n}}"#), [r#"awk {print} {"n":1}"#]);
    }

    #[test]
    fn parameters_that_are_malformed_repeated_or_endless_are_refused() {
        let many = vec!["1"; 400].join(",");
        for words in [&["2,4", "n"][..], &["n", ""], &["n", "--"], &["n", "1", "n", "2"], &["a", &many, "b", &many]] {
            assert!(sweep(words).is_err(), "{words:?}");
        }
    }
}
