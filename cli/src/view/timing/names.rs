//! What the parts of the time and the stretches of code are called.

use crate::view::places;
use racetrace_analyzer::timing::{Boundary, Category, CodeSection, SiteTiming};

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
        (Boundary::Call(from), Boundary::Call(to), _) if from == to => format!("the loop around {from}{within}"),
        (from, to, _) => format!("the code from {} to {}{within}", of_boundary(from, "start"), of_boundary(to, "end")),
    }
}

/// With the caller that has most of its time, if it has several.
pub fn of_site(SiteTiming { site, callers, .. }: &SiteTiming) -> String {
    let path = &callers[0].stack;
    let through = path.library_place().map(|it| format!(", through {}", places::brief(it)));
    let caller = Some(&callers[0].place).filter(|&it| path.callers().contains(it));
    let caller = caller.map(|it| format!(", most of all from {}", places::brief(it)));
    format!("{site}{}", through.into_iter().chain(caller).collect::<String>())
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
