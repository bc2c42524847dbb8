//! Writes what one process asked of the world. Each record is committed when its method returns.

use super::blocks::BlockFile;
use crate::format::ENCODING;
use crate::{InputKind, InputRecord, Module, ModuleId, Site, SiteId};
use std::io;
use std::path::Path;

pub struct InputWriter {
    file: BlockFile,
    modules: u32,
    /// By site, its latest time and details.
    latest: Vec<Vec<i64>>,
    item: Vec<u8>,
}

impl InputWriter {
    /// Fails with [`io::ErrorKind::AlreadyExists`] rather than overwrite a file.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: BlockFile::create(path)?, modules: 0, latest: Vec::new(), item: Vec::new() })
    }

    pub fn define_module(&mut self, module: Module) -> io::Result<ModuleId> {
        self.write(InputRecord::Module(module))?;
        self.modules += 1;
        Ok(ModuleId(self.modules - 1))
    }

    pub fn define_site(&mut self, kind: InputKind, site: Site) -> io::Result<SiteId> {
        self.write(InputRecord::Site { kind, site })?;
        self.latest.push(Vec::new());
        Ok(SiteId(self.latest.len() as u32 - 1))
    }

    /// `values` are the time and its details. `skipped` readings of the site came before, and are only counted.
    pub fn time(&mut self, site: SiteId, skipped: u64, values: &[i64]) -> io::Result<()> {
        let latest = self.latest.get_mut(site.index()).ok_or(io::ErrorKind::InvalidInput)?;
        latest.resize(values.len(), 0);
        let changes = values.iter().zip(&*latest).map(|(value, before)| value.wrapping_sub(*before)).collect();
        latest.copy_from_slice(values);
        self.write(InputRecord::Time { site, skipped, changes })
    }

    pub fn bytes(&mut self, site: SiteId, bytes: &[u8]) -> io::Result<()> {
        self.write(InputRecord::Bytes { site, bytes: bytes.to_vec() })
    }

    /// The process has called `MPI_Init`, and writes the trace of this name.
    pub fn rank(&mut self, trace: String, build: u64) -> io::Result<()> {
        self.write(InputRecord::Rank { trace, build })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.keep_end_readable()?;
        self.file.close()
    }

    fn write(&mut self, record: InputRecord) -> io::Result<()> {
        self.item.clear();
        bincode::encode_into_std_write(record, &mut self.item, ENCODING).map_err(io::Error::other)?;
        self.file.append(&self.item)
    }
}
