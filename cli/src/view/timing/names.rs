//! What the parts of the time and the stretches of code are called.

use racetrace_analyzer::timing::{Boundary, Category, CodeSection};

pub fn of_category(category: Category) -> &'static str {
    match category {
        Category::Compute => "compute",
        Category::Transfer => "transfer",
        Category::LateSender => "late sender",
        Category::LateReceiver => "late receiver",
        Category::CollectiveWait => "collective wait",
        Category::Io => "I/O",
    }
}

/// A noun phrase, such as "the code from MPI_Recv at a.c:3 to MPI_Send at a.c:9".
pub fn of_code(code: &CodeSection) -> String {
    let within = code.region.as_ref().map_or(String::new(), |path| format!(" in “{path}”"));
    match (&code.from, &code.to, &code.region) {
        (Boundary::Call(site), ..) if code.in_mpi => format!("{site}{within}"),
        (Boundary::Begin(_), Boundary::End(_), Some(path)) => format!("“{path}”"),
        (from, to, _) => format!("the code from {} to {}{within}", of_boundary(from, "start"), of_boundary(to, "end")),
    }
}

fn of_boundary(boundary: &Boundary, edge: &str) -> String {
    match boundary {
        Boundary::Call(site) => site.to_string(),
        Boundary::Begin(region) => format!("the start of “{region}”"),
        Boundary::End(region) => format!("the end of “{region}”"),
        Boundary::Step => "the start of a step".to_owned(),
        Boundary::Edge => format!("the {edge} of the thread"),
    }
}
