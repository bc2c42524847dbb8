//! From a linker's symbol to the name that the programmer wrote.

use cpp_demangle::DemangleOptions;

/// What a Fortran main program is called when only its symbol is known.
pub(super) const FORTRAN_MAIN: &str = "main program";

/// `may_be_fortran` is false where debug information names another language.
pub(super) fn demangle(symbol: &str, may_be_fortran: bool) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        // Rust's older scheme is a subset of C++'s, set apart by a hash that the alternate form omits.
        let short = format!("{name:#}");
        if !symbol.starts_with("_Z") || short != name.to_string() {
            // A closure has no name of its own, and its line tells where in the function it is.
            let is_closure =
                |part: &&str| *part == "{{closure}}" || part.starts_with("{closure#") && part.ends_with('}');
            return short.split("::").filter(|part| !is_closure(part)).collect::<Vec<_>>().join("::");
        }
    }
    // Compilers name their clones `solve.constprop.0`, `solve.cold` or `solve._omp_fn.1`.
    let symbol = symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol);
    cpp(symbol).or_else(|| fortran(symbol).filter(|_| may_be_fortran)).unwrap_or_else(|| symbol.to_owned())
}

fn cpp(symbol: &str) -> Option<String> {
    // The demangler also takes bare types, and would turn a C function `f` into `float`.
    symbol.strip_prefix("_Z")?;
    let options = DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// The schemes of gfortran, Flang and Intel's compilers, in that order.
fn fortran(symbol: &str) -> Option<String> {
    let in_module = |(module, procedure)| format!("{module}::{procedure}");
    if matches!(symbol, "MAIN__" | "MAIN_" | "_QQmain") {
        Some(FORTRAN_MAIN.to_owned())
    } else if let Some(rest) = symbol.strip_prefix("__") {
        rest.split_once("_MOD_").map(in_module)
    } else if let Some(rest) = symbol.strip_prefix("_Q") {
        let scopes: Vec<_> = rest.split(char::is_uppercase).filter(|scope| !scope.is_empty()).collect();
        (!scopes.is_empty()).then(|| scopes.join("::"))
    } else {
        let name = symbol.strip_suffix('_').filter(|name| name.starts_with(char::is_alphabetic))?;
        (!name.contains(char::is_uppercase)).then(|| name.split_once("_mp_").map_or(name.to_owned(), in_module))
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_of_each_language_read_as_they_were_written() {
        for (symbol, name) in [
            ("f", "f"),
            ("solve.constprop.0", "solve"),
            ("_ZN9LAMMPS_NS9Irregular11create_atomEiPiS1_", "LAMMPS_NS::Irregular::create_atom"),
            ("_ZN4Grid4haloEv.cold", "Grid::halo"),
            ("_Z8exchangeIdEvPT_", "exchange<double>"),
            ("_ZN3app6gather17h0123456789abcdefE", "app::gather"),
            ("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "app::main"),
            ("_RNvCs1234_3app6gather", "app::gather"),
            ("__halo_MOD_swap", "halo::swap"),
            ("_QMhaloPswap", "halo::swap"),
            ("halo_mp_swap_", "halo::swap"),
            ("dmumps_fac_driver_", "dmumps_fac_driver"),
            ("MAIN__", "main program"),
            ("__libc_start_main", "__libc_start_main"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(symbol, true), name);
        }
    }

    #[test]
    fn a_c_function_keeps_its_last_underscore() {
        assert_eq!(demangle("helper_", false), "helper_");
    }
}
