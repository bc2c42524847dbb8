//! Tells from debug information and source text when two call stacks are one polling loop.
//!
//! A compiler that peels or unrolls a loop makes several copies of one line. A programmer may write the first
//! try out: `poll(&flag); while (!flag) poll(&flag);`. In neither can the program tell which of them succeeded.

use crate::StackId;
use crate::matching::Run;
use crate::store::Reaction;
use crate::symbols::{Excerpt, Place, Stack, Symbols};
use std::sync::OnceLock;

/// Finds what became of each poll of the run.
pub(crate) fn follow_polls(run: &mut Run) {
    let Run { jobs, stacks, folder, poll_findings, .. } = run;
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
    let goes_on = |stack: &StackId| poll_findings.reaction(stacks[stack.index()].digest()) == Some(Reaction::GoesOn);
    let known: Vec<StackId> = (0..stacks.len()).map(StackId::new).filter(goes_on).collect();
    jobs.iter_mut().for_each(|job| job.follow_polls(&is_one, &known));
}

fn is_one_loop(symbols: &Symbols, first: &Stack, second: &Stack) -> bool {
    let paths = [first, second].map(|stack| symbols.path(stack));
    let [own, theirs] = paths.each_ref().map(|path| path.all());
    let mut callee = Some(&first.call);
    own.len() == theirs.len()
        && own.iter().zip(theirs).enumerate().all(|(depth, places @ (own, theirs))| {
            let callee = std::mem::replace(&mut callee, own.function.as_ref());
            let Some((text, lines)) = Text::around(symbols, places) else { return own == theirs };
            let call = callee.map(|name| format!("{}(", name.to_lowercase()));
            let calls =
                |line| text.code(line, line).zip(call.as_ref()).map_or(0, |(it, call)| it.matches(call).count());
            let is_primed = |first, last| text.code(first, last).is_some_and(|code| is_primed_loop(&code));
            // gfortran gives a call to the `mpi` modules the line that opens its block.
            if depth == 0 && is_fortran(text.file) && calls(lines[1]) == 0 {
                let opens_loop = text.code(lines[1], lines[1]).is_some_and(|code| code.starts_with("do"));
                let before = lines[1].saturating_sub(1);
                let follows_first_try =
                    calls(before) == 1 && (2..4).any(|more| is_primed(before, before.saturating_add(more)));
                return opens_loop && (own == theirs || follows_first_try);
            }
            own == theirs && calls(lines[0]) < 2 || is_primed(lines[0], lines[1])
        })
}

/// The source around two places in one function.
struct Text<'a> {
    file: &'a str,
    excerpts: [Excerpt; 2],
}

impl<'a> Text<'a> {
    /// With the places' lines.
    fn around(symbols: &Symbols, (first, last): (&'a Place, &Place)) -> Option<(Self, [u32; 2])> {
        let file = first.file.as_ref().filter(|_| (&first.file, &first.function) == (&last.file, &last.function))?;
        Some((Self { file, excerpts: [symbols.excerpt(first)?, symbols.excerpt(last)?] }, [first.line?, last.line?]))
    }

    /// The [`code`] of these lines and those between. `None` if one is not known.
    fn code(&self, first: u32, last: u32) -> Option<String> {
        let line = |number: u32| {
            self.excerpts
                .iter()
                .find_map(|it| Some(it.lines.get(number.checked_sub(it.first_line)? as usize)?.as_str()))
        };
        Some(code(self.file, &(first..=last).map(line).collect::<Option<Vec<_>>>()?))
    }
}

fn is_fortran(file: &str) -> bool {
    file.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(['f', 'F']))
}

/// The lines in lower case, without comments, spaces and braces.
pub(super) fn code(file: &str, lines: &[&str]) -> String {
    let comment = match () {
        () if file.ends_with(".py") => "#",
        () if is_fortran(file) => "!",
        () => "//",
    };
    let mut text: String = lines.iter().map(|line| line.split_once(comment).map_or(*line, |(code, _)| code)).collect();
    while let Some((start, length)) = text.find("/*").and_then(|start| Some((start, text[start..].find("*/")? + 2))) {
        text.replace_range(start..start + length, "");
    }
    text.retain(|it| !it.is_whitespace() && !"{}".contains(it));
    text.to_lowercase()
}

/// Whether the code is a statement, then at once a loop on one of its variables, and in that the same statement.
/// The second overwrites the answer of the first, and nothing between them has kept it.
fn is_primed_loop(code: &str) -> bool {
    let parts = match code.strip_prefix("for(") {
        Some(clauses) => clauses.split_once(';'),
        None => ["dowhile", "while", "for("].iter().find_map(|keyword| code.split_once(keyword)),
    };
    let Some((first, rest)) = parts else { return false };
    // Only the first may declare the variable.
    let declarations = ["", "int", "bool", "auto", "letmut"].iter();
    declarations.filter_map(|declaration| first.trim_end_matches(';').strip_prefix(declaration)).any(|statement| {
        names(statement).any(|(end, variable)| {
            let is_tested = |(_, name): (_, &str)| name == variable || name.strip_prefix("not") == Some(variable);
            let header = rest.rfind(through_answer(statement, end)).map(|retry| &rest[..retry]);
            header.is_some_and(|header| names(header).take(2).any(is_tested))
        })
    })
}

/// Each with the position of its end.
pub(super) fn names(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    code.split_inclusive(is_punctuation).filter_map(move |piece| {
        let (name, at) = (piece.trim_end_matches(is_punctuation), start);
        start += piece.len();
        (!name.is_empty()).then_some((at + name.len(), name))
    })
}

fn is_punctuation(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// Of a statement that is one call, leaves out the status and what follows it. The variable that the loop tests
/// ends at `end`. The trace tells whether two tries ask for the same thing.
fn through_answer(statement: &str, end: usize) -> &str {
    let Some(open) = statement.find('(') else { return statement };
    let mut depth = 0;
    let close = statement[open..].find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    });
    let is_one_call = close.is_some_and(|close| open + close + 1 == statement.len());
    // A loop may test the request, which comes before the flag. Fortran has an error code after the status.
    let ends_in_status =
        end <= open || statement[end..].matches(',').count() <= 1 + usize::from(statement.starts_with("call"));
    statement.get(..=end.max(open)).filter(|_| is_one_call && ends_in_status).unwrap_or(statement)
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
            ("a.c", "for (MPI_Test(&r, &flag, s); !flag;\n     MPI_Test(&r, &flag, s)) ;"),
            ("a.c", "for (int done = poll(&r); !done;)\n  done = poll(&r);"),
            ("a.c", "MPI_Test(&r, &flag, MPI_STATUS_IGNORE);\nwhile (flag == 0) {\n  MPI_Test(&r, &flag, &s[i]);"),
            ("a.py", "done = r.Test()\nwhile not done:\n    done = r.Test(status)"),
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
            "for (; !flag;) MPI_Test(&r, &flag, s);",
            "for (MPI_Test(&r, &flag, s), early = flag; !flag;\n     MPI_Test(&r, &flag, s)) ;",
            "MPI_Test(&r, &flag, s);\nnote(flag);\nwhile (!flag) MPI_Test(&r, &flag, s);",
            "MPI_Test(&r, &flag, s);\nwhile (!flag && !flag2) MPI_Test(&r, &flag2, s);",
            "MPI_Test(&r, &early, s);\nwhile (r && !early) MPI_Test(&r, &done, s);",
        ] {
            assert!(!is_primed("a.c", text), "{text}");
        }
    }
}
