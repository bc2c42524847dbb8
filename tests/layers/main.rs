//! Keeps the source in layers: each folder uses only those before it in its crate's list, and the
//! files and folders within a folder form no circle. It reads the source text, and needs no MPI.

mod modules;
mod rules;
mod source;

use modules::Modules;
use rules::{circles, layer_breaches};
use std::path::Path;

fn assert_layered(package: &str, layers: &str, counts_parents: bool) {
    let modules = Modules::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(package).join("src"));
    let layers: Vec<_> = layers.split_whitespace().collect();
    let breaches = [layer_breaches(&modules, &layers), circles(&modules, counts_parents)].concat();
    assert!(breaches.is_empty(), "in {package}/src:\n{}", breaches.join("\n"));
}

#[test]
fn the_trace_is_layered() {
    assert_layered("trace", "model format reader writer plan", true);
}

#[test]
fn the_recorder_is_layered() {
    let layers = "host death files mpi call state stack session threading payloads replay noise inputs handlers entry";
    assert_layered("recorder", layers, true);
}

#[test]
fn the_analyzer_is_layered() {
    let layers = "digest error ids median names workers \
        store import symbols matching causality graph detect compare timing experiment pipeline";
    assert_layered("analyzer", layers, false);
}

#[test]
fn the_command_is_layered() {
    assert_layered("cli", "memory view launch commands", false);
}

#[test]
fn a_circle_is_found_however_its_path_is_spelled() {
    let spellings = [
        "use super::a::A;",
        "use super::A;",
        "use super::{self as folder, Renamed as Other};",
        "use crate::A;",
        "use crate::{folder::a::{A}};",
        "use super::*; fn f(_: A) {}",
        "use super::a; fn f(_: a::A) {}",
        "fn f() { println!(\"{:?}\", crate::folder::A) }",
        "pub use super::A;",
    ];
    for spelling in spellings {
        let circles = circles(&folder_where_b_has(spelling), false);
        assert!(
            matches!(&circles[..], [only] if only.contains("folder/a uses super::b::B")),
            "{spelling}: {circles:?}"
        );
    }
}

#[test]
fn comments_strings_and_tests_make_no_circle() {
    let texts =
        ["/// See [`super::A`].\nfn f() {}", "const S: &str = \"super::A\";", "#[cfg(test)] mod t { use crate::A; }"];
    for text in texts {
        assert_eq!(circles(&folder_where_b_has(text), true), [""; 0], "{text}");
    }
}

/// `a` uses `b`.
fn folder_where_b_has(text: &str) -> Modules {
    Modules::of([
        ("lib.rs", "mod folder; pub use folder::*;"),
        ("folder/mod.rs", "pub mod a; mod b; pub use a::{A, A as Renamed};"),
        ("folder/a.rs", "pub struct A(super::b::B);"),
        ("folder/b.rs", &format!("pub struct B; {text}")),
    ])
}

#[test]
fn a_circle_may_pass_through_folders_and_more_than_two_siblings() {
    let modules = Modules::of([
        ("lib.rs", "mod a; mod b; mod c;"),
        ("a.rs", "pub fn f() { crate::b::inner::f() }"),
        ("b/mod.rs", "pub mod inner; mod other;"),
        ("b/inner.rs", "pub fn f() {}"),
        ("b/other.rs", "fn f() { crate::c::f() }"),
        ("c.rs", "pub fn f() { super::a::f() }"),
    ]);
    let circle = "a uses crate::b::inner::f of b/inner, and b/other uses crate::c::f of c, and c uses super::a::f of a";
    assert_eq!(circles(&modules, false), [circle]);
}

#[test]
fn a_circle_with_the_parent_counts_where_that_is_asked_for() {
    let modules =
        Modules::of([("lib.rs", "mod a; pub use a::A; struct Root(A);"), ("a.rs", "pub struct A(crate::Root);")]);
    assert_eq!([false, true].map(|counts_parents| circles(&modules, counts_parents).len()), [0, 1]);
}

#[test]
fn an_upward_use_and_a_wrong_list_of_layers_are_found() {
    let modules = Modules::of([
        ("lib.rs", "mod high; mod low; mod new; pub use high::High;"),
        ("high.rs", "pub struct High;"),
        ("low.rs", "use crate::High;"),
        ("new.rs", ""),
    ]);
    let breaches =
        ["new is in no layer", "the layer old does not exist", "low uses crate::High of the higher layer high"];
    assert_eq!(layer_breaches(&modules, &["low", "high", "old"]), breaches);
    assert_eq!(layer_breaches(&modules, &["high", "low", "new"]), [""; 0]);
}
