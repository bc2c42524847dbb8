//! Recognises data that are nothing but the sender's process id or host name.

use super::hashes::Hashed;
use crate::matching::{Op, Process};
use xxhash_rust::xxh3::xxh3_64;

/// The longest buffer that is taken for a host name with its padding.
const MOST_BYTES: u64 = 4096;

pub(super) fn is_own_name(process: &Process, hashed: &Hashed) -> bool {
    let bytes = match hashed.op {
        _ if hashed.received => return false,
        Op::Send(send) => process.outgoing(send).bytes,
        Op::Part(part) => process.collective(part).bytes,
        Op::Receive(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => return false,
    };
    let header = &process.trace.header;
    let (id, host) = (header.process_id.to_le_bytes(), header.host.as_str());
    let short_host = host.split_once('.').map_or(host, |(first, _)| first);
    // C pads text with zeros and Fortran with blanks. Zeros also widen the id to 64 bits.
    let spellings = [host, short_host].into_iter().flat_map(|name| [(name.as_bytes(), 0), (name.as_bytes(), b' ')]);
    let fits = |&(start, _): &(&[u8], u8)| !start.is_empty() && (start.len() as u64..=MOST_BYTES).contains(&bytes);
    spellings.chain([(&id[..], 0)]).filter(fits).any(|(start, padding)| {
        let mut data = start.to_vec();
        data.resize(bytes as usize, padding);
        xxh3_64(&data) == hashed.hash
    })
}
