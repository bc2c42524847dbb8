//! Tells from debug information and source text when two call stacks are one polling loop.
//!
//! A compiler that peels or unrolls a loop makes several copies of one line. A programmer may write the first
//! try out: `poll(&flag); while (!flag) poll(&flag);`. In neither can the program tell which of them succeeded.

use crate::{Place, Run, Stack, StackId, Symbols};
use std::sync::OnceLock;

/// Finds what became of each poll of the run.
pub(crate) fn follow_polls(run: &mut Run) {
    let Run { jobs, stacks, folder, .. } = run;
    // Few runs need symbols for this.
    let symbols = OnceLock::new();
    let load = || {
        let symbols = Symbols::new();
        symbols.load_stored(&folder.path);
        symbols
    };
    let is_one = |first: StackId, second: StackId| {
        let (first, second) = (&stacks[first.index()], &stacks[second.index()]);
        first.call == second.call && is_one_loop(symbols.get_or_init(load), first, second)
    };
    jobs.iter_mut().for_each(|job| job.follow_polls(&is_one));
}

fn is_one_loop(symbols: &Symbols, first: &Stack, second: &Stack) -> bool {
    let (own, theirs) = (symbols.places(first), symbols.places(second));
    let is_primed = |first, second| text_between(symbols, first, second).is_some_and(|text| is_primed_loop(&text));
    let callees = [Some(&first.call)].into_iter().chain(own.iter().map(|place| place.function.as_ref()));
    let is_same_call = |((own, theirs), callee): ((_, _), Option<&String>)| {
        let has_two_calls = || {
            let line_and_callee = text_between(symbols, own, own).zip(callee);
            line_and_callee
                .is_some_and(|(line, callee)| line.matches(&format!("{}(", callee.to_lowercase())).count() > 1)
        };
        own == theirs && !has_two_calls() || is_primed(own, theirs)
    };
    own.len() == theirs.len() && own.iter().zip(&theirs).zip(callees).all(is_same_call)
}

/// The [`code`] from one place's line to the other's, both included. `None` unless they are close together.
fn text_between(symbols: &Symbols, first: &Place, last: &Place) -> Option<String> {
    if (&first.file, &first.function) != (&last.file, &last.function) {
        return None;
    }
    let excerpts = [symbols.excerpt(first)?, symbols.excerpt(last)?];
    let line = |number: u32| {
        excerpts.iter().find_map(|it| it.lines.get(number.checked_sub(it.first_line)? as usize).map(String::as_str))
    };
    let lines: Vec<&str> = (first.line?..=last.line?).map(line).collect::<Option<_>>()?;
    Some(code(first.file.as_ref()?, &lines))
}

/// The lines in lower case, without comments, spaces, braces and semicolons.
fn code(file: &str, lines: &[&str]) -> String {
    let comment = match file.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "py" => "#",
        extension if extension.starts_with(['f', 'F']) => "!",
        _ => "//",
    };
    let mut text: String = lines.iter().map(|line| line.split_once(comment).map_or(*line, |(code, _)| code)).collect();
    while let Some((start, length)) = text.find("/*").and_then(|start| Some((start, text[start..].find("*/")? + 2))) {
        text.replace_range(start..start + length, "");
    }
    text.retain(|it| !it.is_whitespace() && !"{};".contains(it));
    text.to_lowercase()
}

/// Whether the code is a statement, then at once a loop on one of its variables, and in that the same statement.
/// The second overwrites the answer of the first, and nothing between them has kept it.
fn is_primed_loop(code: &str) -> bool {
    fn names(code: &str) -> impl Iterator<Item = &str> {
        code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|name| !name.is_empty())
    }
    let Some((first, rest)) = ["dowhile", "while", "for("].iter().find_map(|keyword| code.split_once(keyword)) else {
        return false;
    };
    // Only the first may declare the variable.
    let declarations = ["", "int", "bool", "auto", "letmut"].iter();
    declarations.filter_map(|declaration| first.strip_prefix(declaration)).any(|statement| {
        rest.strip_suffix(statement).is_some_and(|header| {
            let is_own = |name: &str| names(statement).any(|own| own == name || Some(own) == name.strip_prefix("not"));
            names(header).take(2).any(is_own)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_primed(file: &str, text: &str) -> bool {
        is_primed_loop(&code(file, &text.lines().collect::<Vec<_>>()))
    }

    #[test]
    fn a_first_try_that_is_written_out_belongs_to_its_loop() {
        for (file, text) in [
            ("a.c", "MPI_Test(&r, &flag, s); // first\nwhile (!flag)\n  MPI_Test(&r, &flag, s);"),
            ("a.c", "MPI_Test(&r, &flag, s); /* first */ while (flag == 0) { MPI_Test(&r, &flag, s); }"),
            ("a.c", "int done = poll(&r);\nwhile (!done) {\n  usleep(10);\n  done = poll(&r);"),
            ("a.py", "done = r.Test()  # first\nwhile not done:\n    done = r.Test()"),
            ("a.f90", "call MPI_Test(r, flag, s, e) ! first\ndo while (.not. flag)\n  CALL MPI_TEST(r, flag, s, e)"),
        ] {
            assert!(is_primed(file, text), "{text}");
        }
    }

    #[test]
    fn a_first_try_whose_answer_can_be_kept_does_not() {
        for text in [
            "MPI_Test(&r, &early, s);\nwhile (!early && !done)\n  MPI_Test(&r, &done, s);",
            "MPI_Test(&r, &flag, s);\nearly = flag;\nwhile (!flag) MPI_Test(&r, &flag, s);",
            "MPI_Test(&r, &flag, s);\nif (!flag) late = 1;\nwhile (!flag) MPI_Test(&r, &flag, s);",
            "MPI_Test(&r, &flag, s);\nwhile (i < n) i++;\nMPI_Test(&r, &flag, s);",
            "MPI_Test(&r, &flag, s);\nif (!flag) MPI_Test(&r, &flag, s);",
            "while (!flag) MPI_Test(&r, &flag, s);",
        ] {
            assert!(!is_primed("a.c", text), "{text}");
        }
    }
}
