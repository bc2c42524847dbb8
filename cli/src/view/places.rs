//! Places and call stacks in words, and what to do where they have no lines.

use itertools::Itertools;
use racetrace_analyzer::symbols::{CallPath, Place};
use std::collections::BTreeSet;

/// How many frames of a chain are shown, unless all are asked for.
const FRAMES: usize = 3;
const MOST_MODULES: usize = 3;
const SYSTEM_FOLDERS: [&str; 6] = ["/usr/lib/", "/usr/lib64/", "/usr/bin/", "/usr/libexec/", "/lib/", "/lib64/"];

/// "solver.c:88 in gather".
pub fn place(place: &Place) -> String {
    match (&place.function, place.line) {
        (Some(function), Some(_)) => format!("{place} in {function}"),
        _ => place.to_string(),
    }
}

/// For where room is short: the line, or else the function without its template arguments and address.
pub fn brief(place: &Place) -> String {
    place.plain_function().filter(|_| place.line.is_none()).unwrap_or_else(|| place.to_string())
}

/// "step.c:12 in step < main.c:40 in main". A recursion is given once.
pub fn chain(places: &[Place], all: bool) -> String {
    let link = |(count, it): (usize, &Place)| {
        let words = if all { place(it) } else { place(&Place { function: it.plain_function(), ..it.clone() }) };
        if count > 1 { format!("{words} ({count} times)") } else { words }
    };
    let mut links = places.iter().dedup_with_count().map(link);
    let shown = links.by_ref().take(if all { usize::MAX } else { FRAMES }).join(" < ");
    if links.next().is_some() { shown + " < ..." } else { shown }
}

/// "Through ..." for the frames inside `line`, and "Called from ..." for those outside it.
pub fn around(path: &CallPath, line: &Place, all: bool) -> Vec<String> {
    let own = path.beneath().len();
    let at = own + path.all()[own..].iter().position(|it| it == line).unwrap_or(0);
    let wrappers = path.all().len() - path.without_wrappers().len();
    let inner = &path.all()[if all || wrappers == at { 0 } else { wrappers }..at];
    let lines = [("Through", inner), ("Called from", &path.all()[at + 1..])];
    let mut lines =
        Vec::from_iter(lines.iter().filter(|it| !it.1.is_empty()).map(|it| format!("{} {}", it.0, chain(it.1, all))));
    lines.extend(path.is_cut.then(|| "The stack is too deep, and its outermost callers were not recorded.".to_owned()));
    lines
}

/// The same in a few words, to follow a sentence: " (through pull; from step.c:12 < main.c:40)".
pub fn aside(path: &CallPath) -> String {
    let inner = path.without_wrappers().get(..path.beneath().len() + path.without_wrappers().len() - path.all().len());
    let parts = [("through", inner.unwrap_or_default()), ("from", path.callers())];
    let part = |(word, places): (&str, &[Place])| {
        format!("{word} {}", places.iter().dedup().take(FRAMES).map(brief).join(" < "))
    };
    let words = parts.into_iter().filter(|it| !it.1.is_empty()).map(part).join("; ");
    if words.is_empty() { words } else { format!(" ({words})") }
}

/// How to get lines for those of `paths` that have none.
pub fn advice<'a>(paths: impl Iterator<Item = &'a CallPath>) -> Vec<String> {
    let modules = BTreeSet::from_iter(paths.filter_map(|path| path.bare_module.as_deref()));
    let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let is_python =
        |path: &&str| path.contains("/mpi4py/MPI.") || name(path).trim_start_matches("lib").starts_with("python3");
    let (python, native): (Vec<&str>, Vec<&str>) = modules.into_iter().partition(is_python);
    let (packaged, own): (Vec<&str>, Vec<&str>) =
        native.into_iter().partition(|it| SYSTEM_FOLDERS.iter().any(|folder| it.starts_with(folder)));
    let (installed, own): (Vec<&str>, Vec<&str>) = own.into_iter().partition(|it| it.contains("-packages/"));
    let names = |paths: &[&str]| {
        paths
            .iter()
            .take(MOST_MODULES)
            .map(|it| name(it))
            .chain((paths.len() > MOST_MODULES).then(|| "others".to_owned()))
            .join(", ")
    };
    let sentences = [
        own.first().map(|_| format!("To see files and lines, compile {} with -g.", names(&own))),
        packaged.first().map(|first| {
            format!(
                "To see files and lines in {}, install the debug package (-dbgsym or -debuginfo), or set \
                 DEBUGINFOD_URLS and run `debuginfod-find debuginfo {}`. The runs need not be recorded again.",
                names(&packaged),
                shlex::try_quote(first).unwrap_or_default()
            )
        }),
        installed.first().map(|_| {
            format!("The Python package that holds {} was built without debug information.", names(&installed))
        }),
        python
            .first()
            .map(|_| "Some calls have no Python line: the interpreter made them as it started or ended.".to_owned()),
    ];
    sentences.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice_for(module: &str) -> String {
        let mut path = CallPath::from(Place::default());
        path.bare_module = Some(module.to_owned());
        advice([&path].into_iter()).concat()
    }

    #[test]
    fn only_those_who_built_a_module_are_told_to_compile_it() {
        assert_eq!(advice_for("/home/a/app"), "To see files and lines, compile app with -g.");
        assert!(advice_for("/usr/lib/liblammps.so.0").contains("debuginfod-find debuginfo /usr/lib/liblammps.so.0"));
        for module in ["/usr/lib/liblammps.so.0", "/usr/bin/python3.11", "/a/mpi4py/MPI.so", "/a/site-packages/b/c.so"]
        {
            assert!(!advice_for(module).is_empty() && !advice_for(module).contains("with -g"), "{module}");
        }
    }

    #[test]
    fn a_long_name_keeps_its_function() {
        let function = Some("Foam::GeometricField<Foam::Vector<double>, Foam::fvPatchField>::operator<<".to_owned());
        let place = Place { function, module: Some("libfv.so".to_owned()), offset: Some(1), ..Place::default() };
        assert_eq!(brief(&place), "Foam::GeometricField::operator<<");
    }
}
