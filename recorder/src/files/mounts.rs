//! The file systems that a process sees, to tell whether two processes mean the same file by one path.

use bincode::{Decode, Encode};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The starts of the names of file systems that several nodes mount.
const SHARED: [&str; 14] =
    ["nfs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs", "cifs", "smb", "afs", "dvs", "pvfs", "fuse.", "9p"];

/// Tells a regular file from all others, alike on every node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, Decode)]
pub struct FileId {
    pub(super) file_system: u64,
    pub(super) inode: u64,
}

#[derive(Encode, Decode)]
pub struct Mounts {
    /// Differs between machines. Device numbers can be compared only where it is the same.
    boot: String,
    mounts: Vec<Mount>,
}

#[derive(PartialEq, Encode, Decode)]
struct Mount {
    device: Vec<u8>,
    root: Vec<u8>,
    point: Vec<u8>,
    kind: Vec<u8>,
}

impl Mounts {
    pub fn here() -> io::Result<Self> {
        Ok(Self::parse(fs::read_to_string("/proc/sys/kernel/random/boot_id")?, &fs::read("/proc/self/mountinfo")?))
    }

    /// A line reads `ID PARENT DEVICE ROOT POINT OPTIONS... - KIND ...`.
    fn parse(boot: String, table: &[u8]) -> Self {
        let mount = |line: &[u8]| {
            let mut fields = line.split(|&byte| byte == b' ').skip(2);
            let mut next = || fields.next().map(unescape);
            let (device, root, point) = (next()?, next()?, next()?);
            Some(Mount { device, root, point, kind: fields.skip_while(|&field| field != b"-").nth(1)?.to_vec() })
        };
        Self { boot, mounts: table.split(|&byte| byte == b'\n').filter_map(mount).collect() }
    }

    /// Whether `path` leads to the same place here as in `other`, given that the path `common` does.
    pub fn shares(&self, path: &Path, other: &Self, common: &Path) -> bool {
        let mount = self.holding(path);
        let is_shared = |mount: &Mount| SHARED.iter().any(|kind| mount.kind.starts_with(kind.as_bytes()));
        (self.boot == other.boot && mount == other.holding(path))
            || mount.is_some_and(is_shared)
            || (mount == self.holding(common) && other.holding(path) == other.holding(common))
    }

    /// Nodes number a shared file system differently, so all use the mounts of the journal's origin.
    pub fn identify(&self, path: &Path, found: &Metadata) -> FileId {
        let file_system = self.holding(path).map_or(0, |mount| {
            // Each subvolume numbers its files from the start.
            let subvolume = if mount.kind == b"btrfs" { found.dev() } else { 0 };
            xxh3_64_with_seed(&mount.device, subvolume)
        });
        FileId { file_system, inode: found.ino() }
    }

    /// Of mounts at one point, the last hides the others.
    fn holding(&self, path: &Path) -> Option<&Mount> {
        let above = self.mounts.iter().filter(|mount| path.starts_with(OsStr::from_bytes(&mount.point)));
        above.max_by_key(|mount| mount.point.len())
    }
}

/// The kernel writes a space as `\040`.
fn unescape(field: &[u8]) -> Vec<u8> {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        bytes.extend(rest);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
        2 1 0:40 / /my\\040home rw - nfs4 server:/home rw\n\
        3 1 0:41 / /site rw - unheard-of site rw\n";

    fn shared(boot: &str, table: &str) -> [bool; 3] {
        let (origin, node) =
            (Mounts::parse("a".into(), TABLE.as_bytes()), Mounts::parse(boot.into(), table.as_bytes()));
        ["/tmp/x", "/my home/x", "/site/x"].map(|path| node.shares(path.as_ref(), &origin, "/site/runs".as_ref()))
    }

    #[test]
    fn another_node_shares_network_file_systems_and_the_journals_but_not_its_own_disk() {
        assert_eq!(shared("a", TABLE), [true, true, true]);
        assert_eq!(shared("b", &TABLE.replace("0:4", "0:5")), [false, true, true]);
    }

    #[test]
    fn a_container_does_not_share_what_it_mounts_for_itself() {
        assert_eq!(shared("a", &format!("{TABLE}4 1 0:50 / /tmp rw - tmpfs none rw\n")), [false, true, true]);
    }
}
