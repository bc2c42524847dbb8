//! The error with which the MPI library ended a rank. The call never returns, so no trace has it.

use racetrace_trace::Rank;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// The library's message is among the last things that a job writes.
const SEARCHED_BYTES: u64 = 1 << 20;

/// The classes by number, from 1. Later ones concern windows and files, whose errors are seldom fatal.
const OPEN_MPI_CLASSES: &str =
    "BUFFER COUNT TYPE TAG COMM RANK REQUEST ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER INTERN IN_STATUS";
const MPICH_CLASSES: &str = "BUFFER COUNT TYPE TAG COMM RANK ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER \
    INTERN IN_STATUS PENDING REQUEST ACCESS AMODE BAD_FILE CONVERSION DUP_DATAREP FILE_EXISTS FILE_IN_USE FILE INFO \
    INFO_KEY INFO_VALUE INFO_NOKEY IO NAME NO_MEM NOT_SAME NO_SPACE NO_SUCH_FILE PORT QUOTA READ_ONLY SERVICE SPAWN \
    UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION WIN BASE LOCKTYPE KEYVAL RMA_CONFLICT RMA_SYNC SIZE DISP ASSERT";
/// MPICH keeps an error's class in these bits of its code.
const MPICH_CLASS_BITS: i64 = 0x7f;

#[derive(Debug, PartialEq)]
pub(super) struct FatalError {
    pub rank: Rank,
    pub class: String,
}

impl FatalError {
    /// The first that the library reports in the standard error of the run in `folder`.
    pub fn reported_in(folder: &Path) -> Option<Self> {
        let (mut file, mut tail) = (File::open(folder.join(crate::store::STDERR)).ok()?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(SEARCHED_BYTES))).ok()?;
        file.read_to_end(&mut tail).ok()?;
        Self::parse(&String::from_utf8_lossy(&tail))
    }

    fn parse(text: &str) -> Option<Self> {
        Self::of_open_mpi(text).or_else(|| text.lines().find_map(Self::of_mpich))
    }

    /// "*** reported by process [1130692609,1]", and two lines later "*** MPI_ERR_TRUNCATE: message truncated".
    fn of_open_mpi(text: &str) -> Option<Self> {
        let (process, rest) = text.split_once("*** reported by process [")?.1.split_once(']')?;
        let class =
            rest.split_once("*** MPI_ERR_")?.1.split(|it: char| !it.is_ascii_uppercase() && it != '_').next()?;
        Some(Self { rank: Rank(process.split_once(',')?.1.parse().ok()?), class: format!("MPI_ERR_{class}") })
    }

    /// "Abort(268574734) on node 1 (rank 1 in comm 0): Fatal error in internal_Recv: Message truncated".
    fn of_mpich(line: &str) -> Option<Self> {
        let (code, rest) = line.split_once("Abort(")?.1.split_once(") on node ")?;
        let rank = rest.split([' ', ':']).next().filter(|_| rest.contains("Fatal error in"))?;
        let class = class(MPICH_CLASSES, code.parse::<i64>().ok()? & MPICH_CLASS_BITS)?;
        Some(Self { rank: Rank(rank.parse().ok()?), class })
    }
}

/// For a rank that exited inside an MPI call, in case the message was lost or sent elsewhere.
pub(super) fn class_of_status(library: &str, status: i32) -> Option<String> {
    match status {
        // A rank that loses its launcher exits with this one too.
        1 => None,
        _ if library.contains("Open MPI") => class(OPEN_MPI_CLASSES, status.into()),
        _ => class(MPICH_CLASSES, i64::from(status) & MPICH_CLASS_BITS),
    }
}

fn class(classes: &str, number: i64) -> Option<String> {
    classes.split_whitespace().nth(usize::try_from(number - 1).ok()?).map(|name| format!("MPI_ERR_{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_libraries_messages_give_the_rank_and_the_class_and_an_abort_gives_none() {
        let truncated = Some(FatalError { rank: Rank(12), class: "MPI_ERR_TRUNCATE".to_owned() });
        let open_mpi = "[n1:7] *** An error occurred in MPI_Recv\n[n1:7] *** reported by process [1130692609,12]\n\
            [n1:7] *** on communicator MPI_COMM_WORLD\n[n1:7] *** MPI_ERR_TRUNCATE: message truncated\n";
        let mpich = "step 3\nAbort(268574734) on node 12 (rank 2 in comm 0): Fatal error in internal_Recv: Message \
            truncated, error stack:\n";
        assert_eq!(FatalError::parse(open_mpi), truncated);
        assert_eq!(FatalError::parse(mpich), truncated);
        let abort = "Abort(14) on node 1 (rank 1 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 14)";
        assert_eq!(FatalError::parse(abort), None);
    }

    #[test]
    fn an_exit_status_names_its_class_by_the_librarys_own_numbers() {
        assert_eq!(class_of_status("Open MPI v4.1.4", 15).unwrap(), "MPI_ERR_TRUNCATE");
        assert_eq!(class_of_status("MPICH Version: 4.0.2", 15).unwrap(), "MPI_ERR_OTHER");
        assert_eq!([0, 1, 200].map(|status| class_of_status("Open MPI v4.1.4", status)), [None, None, None]);
    }
}
