use super::names::of_code;
use racetrace_analyzer::symbols::Place;
use racetrace_analyzer::timing::Boundary::{Begin, Call, Edge, End, Step};
use racetrace_analyzer::timing::{CodeSection, Site};

#[test]
fn code_is_named_by_its_ends_and_its_region() {
    let place = Place { file: Some("a.c".into()), line: Some(3), ..Place::default() };
    let send = || Call(Site { call: "MPI_Send".into(), place: place.clone() });
    for (from, to, region, in_mpi, name) in [
        (send(), send(), Some("a / b"), true, "MPI_Send at a.c:3 in “a / b”"),
        (Begin("b".into()), End("b".into()), Some("a / b"), false, "“a / b”"),
        (End("b".into()), Step, Some("a"), false, "the code from the end of “b” to the start of a step in “a”"),
        (send(), Edge, None, false, "the code from MPI_Send at a.c:3 to the end of the thread"),
    ] {
        let code = CodeSection { region: region.map(String::from), from, to, in_mpi };
        assert_eq!(of_code(&code), name);
        assert_eq!(serde_json::json!(code)["to"].is_null(), !in_mpi);
    }
}
