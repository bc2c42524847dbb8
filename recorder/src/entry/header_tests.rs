//! Holds the recorder's constants and its table of functions against each library's own `mpi.h`.

use super::table::ROWS;
use crate::call::Param;
use crate::mpi::abi::{self, Abi};
use crate::mpi::{ERR_COUNT, SUCCESS, StatusSpace, UNDEFINED};
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

pub const LIBRARIES: [&str; 2] = ["openmpi", "mpich"];

fn output(folder: &Path, command: &str) -> String {
    let script = format!("set -a; . '{}/../scripts/local-mpi.env'; {command}", env!("CARGO_MANIFEST_DIR"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each as a C expression, with our value for it.
fn constants(abi: &Abi) -> Vec<(String, i64)> {
    let handle = |kind, name: &str| if abi.via_fortran { format!("MPI_{kind}_c2f({name})") } else { name.to_owned() };
    let (source, predefined) = (abi.status_source as i64, abi.predefined);
    let plain = [
        ("sizeof(MPI_Comm)", abi.handle_bytes as i64),
        ("sizeof(MPI_Request)", abi.handle_bytes as i64),
        ("sizeof(MPI_Message)", abi.handle_bytes as i64),
        ("sizeof(MPI_Datatype)", abi.handle_bytes as i64),
        ("sizeof(MPI_File)", 8),
        ("sizeof(MPI_Count)", 8),
        ("sizeof(MPI_Offset)", 8),
        ("sizeof(MPI_Status)", abi.status_bytes as i64),
        ("offsetof(MPI_Status, MPI_SOURCE)", source),
        ("offsetof(MPI_Status, MPI_TAG)", source + 4),
        ("offsetof(MPI_Status, MPI_ERROR)", source + 8),
        ("MPI_ANY_SOURCE", abi.any_source.into()),
        ("MPI_ANY_TAG", abi.any_tag.into()),
        ("MPI_PROC_NULL", abi.proc_null.into()),
        ("MPI_THREAD_MULTIPLE", abi.thread_multiple.into()),
        ("MPI_ROOT", abi.root.into()),
        ("MPI_STATUS_IGNORE", abi.status_ignore as i64),
        ("MPI_STATUSES_IGNORE", abi.status_ignore as i64),
        ("MPI_IN_PLACE", abi.in_place as i64),
        ("MPI_UNDEFINED", UNDEFINED.into()),
        ("MPI_SUCCESS", SUCCESS.into()),
        ("MPI_ERR_COUNT", ERR_COUNT.into()),
        ("MPI_ERR_TRUNCATE", abi.err_truncate.into()),
        ("MPI_ERR_IN_STATUS", abi.err_in_status.into()),
        ("MPI_ERR_PENDING", abi.err_pending.into()),
        ("MPI_ERR_UNSUPPORTED_OPERATION", abi.err_unsupported.into()),
        ("MPI_CART", abi.cartesian.into()),
        ("MPI_GRAPH", abi.graph.into()),
        ("MPI_DIST_GRAPH", abi.distributed_graph.into()),
        ("sizeof(MPI_Win)", abi.handle_bytes as i64),
        ("MPI_LOCK_EXCLUSIVE", abi.lock_exclusive.into()),
        ("MPI_LOCK_SHARED", abi.lock_shared.into()),
        ("MPI_MODE_NOCHECK", abi.mode_no_check.into()),
        ("MPI_MODE_NOPRECEDE", abi.mode_no_precede.into()),
        ("MPI_ORDER_C", abi.order_c.into()),
    ];
    let handles = [
        (handle("Comm", "MPI_COMM_WORLD"), predefined.world),
        (handle("Comm", "MPI_COMM_SELF"), predefined.own),
        (handle("Comm", "MPI_COMM_NULL"), predefined.comm_null),
        (handle("Request", "MPI_REQUEST_NULL"), predefined.request_null),
        (handle("Group", "MPI_GROUP_NULL"), predefined.group_null),
        (handle("Type", "MPI_BYTE"), predefined.byte),
        (handle("Type", "MPI_DATATYPE_NULL"), predefined.datatype_null),
        (handle("Info", "MPI_INFO_NULL"), predefined.info_null),
        (handle("Errhandler", "MPI_ERRORS_RETURN"), predefined.errors_return),
    ];
    let plain = plain.map(|(expression, value)| (expression.to_owned(), value));
    let operators = abi::OPERATORS.into_iter().map(|name| handle("Op", name)).zip(abi.operators);
    let combiners =
        abi::COMBINERS.iter().zip(abi.combiners).map(|(it, value)| (format!("MPI_COMBINER_{}", it.1), value.into()));
    plain
        .into_iter()
        .chain(combiners)
        .chain(handles.into_iter().chain(operators).map(|(expression, value)| (expression, value as i64)))
        .collect()
}

#[test]
fn each_constant_is_that_of_the_header() {
    for library in LIBRARIES {
        let folder = TempDir::new().unwrap();
        let macros = output(folder.path(), &format!("echo '#include <mpi.h>' | mpicc.{library} -E -dM -x c -"));
        let families = [("MPI_ABI_VERSION 1", abi::STANDARD), ("OPEN_MPI ", abi::OPEN_MPI), ("MPICH ", abi::MPICH)];
        let (_, abi) = families.iter().find(|(name, _)| macros.contains(&format!("#define {name}"))).unwrap();
        assert!(abi.status_bytes <= size_of::<StatusSpace>());
        let constants = constants(abi);
        let prints = constants.iter().map(|(expression, _)| format!(r#"printf("%ld\n", (long)({expression}));"#));
        let main = format!("int main(void) {{ MPI_Init(0, 0); {} MPI_Finalize(); }}", prints.collect::<String>());
        let includes = "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n";
        fs::write(folder.path().join("main.c"), format!("{includes}{main}")).unwrap();
        let printed =
            output(folder.path(), &format!("mpicc.{library} main.c && timeout 120 mpiexec.{library} -n 1 ./a.out"));
        let theirs =
            constants.iter().zip(printed.lines()).map(|((name, _), value)| (name.clone(), value.parse().unwrap()));
        assert_eq!(theirs.collect::<Vec<_>>(), constants, "{library}");
    }
}

/// The C type of an argument that the recorder reads, with `*` for a pointer or an array.
fn c_type(param: Param, large: bool) -> Option<&'static str> {
    use Param::*;
    Some(match param {
        Other => return None,
        SendBuffer | ReceiveBuffer | Buffer | CompareBuffer | Base | BasePlace => "void*",
        SendCount | ReceiveCount | Count | TargetCount | Unit if large => "MPI_Count",
        SendCounts | ReceiveCounts | SendOffsets | ReceiveOffsets | SizePlace if large => "MPI_Count*",
        SendCount | ReceiveCount | Count | TargetCount | Unit | Partitions | Length | ErrorCode | Level => "int",
        Destination | SendTag | Source | ReceiveTag | Root | GroupTag | Target | Assertion | LockType | Reorder => {
            "int"
        }
        Displacement | WindowSize => "MPI_Count",
        Window => "MPI_Win",
        WindowPlace => "MPI_Win*",
        SessionPlace => "MPI_Session*",
        SendCounts | ReceiveCounts | SendOffsets | ReceiveOffsets | Flag | Index | Outcount | Indices => "int*",
        SizePlace | Weights => "int*",
        Operator => "MPI_Op",
        SendAddresses | ReceiveAddresses => "MPI_Count*",
        SendType | ReceiveType | Type | TargetType | ElementType | FileType => "MPI_Datatype",
        SendTypes | ReceiveTypes => "MPI_Datatype*",
        CollectiveInfo | Info => "MPI_Info",
        Comm => "MPI_Comm",
        OldComm | NewComm => "MPI_Comm*",
        Group => "MPI_Group",
        GroupName | Path => "char*",
        NewRequest | NewPersistent | NewPartitioned | Requests => "MPI_Request*",
        Request => "MPI_Request",
        Message => "MPI_Message*",
        Statuses => "MPI_Status*",
        File => "MPI_File",
        FilePlace => "MPI_File*",
        Offset => "MPI_Offset",
    })
}

/// The argument types of each function that the header declares.
pub fn prototypes(library: &str) -> HashMap<String, Vec<String>> {
    let includes = r"#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n";
    let header = output(Path::new("."), &format!("printf '{includes}' | mpicc.{library} -E -P -x c -"));
    let c_type = |argument: &str| {
        let base =
            argument.split([' ', '*', '\n', '\t']).find(|word| !["", "const"].contains(word)).unwrap_or_default();
        // The recorder reads an address and a count alike.
        format!("{}{}", base.replace("MPI_Aint", "MPI_Count"), if argument.contains(['*', '[']) { "*" } else { "" })
    };
    let prototype = |text: &str| {
        let (name, rest) = text.split_once('(')?;
        let arguments = rest.split_once(')')?.0.split(',').map(c_type).filter(|name| name != "void");
        let name = name.trim();
        (name.starts_with(['_', 'X']) && name.chars().all(|it| it.is_alphanumeric() || it == '_'))
            .then(|| (format!("MPI{name}"), arguments.collect()))
    };
    header.split("int MPI").skip(1).filter_map(prototype).collect()
}

#[test]
fn each_row_of_the_table_has_the_arguments_of_its_prototype() {
    let headers = LIBRARIES.map(prototypes);
    for &(name, width, shared, own) in ROWS {
        let params = [shared, own].concat();
        if headers[1].contains_key(name) {
            assert_eq!(headers[1].contains_key(&format!("{name}_c")), width == "large", "{name}_c");
        }
        for (header, suffix) in headers.iter().flat_map(|header| [(header, ""), (header, "_c")]) {
            let Some(theirs) = header.get(&format!("{name}{suffix}")) else { continue };
            let large = !suffix.is_empty() || params.contains(&Param::Partitions);
            assert!(theirs.len() == params.len() || theirs.last().is_some_and(|it| it == "..."), "{name}{suffix}");
            for (&param, theirs) in params.iter().zip(theirs) {
                assert!(
                    c_type(param, large).is_none_or(|ours| ours == theirs),
                    "{name}{suffix}: {param:?} is {theirs}"
                );
            }
        }
    }
}
