//! Compiles the small programs, and turns the stack that one prints into a run's folder.

use object::Object;
use racetrace_analyzer::symbols::{Stack, Symbols};
use racetrace_trace::{Frame, Header, Module, Site, Writer};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

pub struct Workshop(TempDir);

pub struct Run {
    pub folder: PathBuf,
    pub stack: Stack,
}

impl Workshop {
    pub fn new() -> Self {
        let workshop = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/symbols/programs")).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), workshop.0.path().join(entry.file_name())).unwrap();
        }
        workshop.shell("gcc -g -shared -fPIC library.c -o libmpi.so -Wl,-soname,\"$PWD/libmpi.so\"");
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Makes a file plainly newer than all that came before, whatever the grain of the clock.
    pub fn postdate(&self, name: &str) {
        File::open(self.path(name)).unwrap().set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    }

    /// Builds `app` with `script`, and records it.
    pub fn build_and_run(&self, script: &str) -> Run {
        self.shell(script);
        self.run("app")
    }

    pub fn run(&self, program: &str) -> Run {
        let printed = self.shell(&format!("\"$PWD/{program}\""));
        let code = fs::read(self.path(program)).unwrap();
        let build = crc32fast::hash(&code).into();
        self.record(build, |writer| {
            let frame = |line: &str| {
                let (offset, path) = line.split_once(' ').unwrap();
                let bytes = fs::read(path).unwrap();
                let build_id = object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap_or_default().to_vec();
                let module = writer.define_module(Module { path: path.to_owned(), build_id }).unwrap();
                Frame::Native { module, return_offset: offset.parse().unwrap() }
            };
            printed.lines().map(frame).collect()
        })
    }

    pub fn record(&self, build: u64, frames: impl FnOnce(&mut Writer) -> Vec<Frame>) -> Run {
        let folder = TempDir::new_in(self.0.path()).unwrap().keep();
        let path = folder.join("job-1-rank-0.trace");
        let realtime_origin = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let header = Header { world_size: 1, build, realtime_origin, ..Header::default() };
        let mut writer = Writer::create(&path, header).unwrap();
        let frames = frames(&mut writer);
        writer.define_site(Site { function: "MPI_Recv".to_owned(), frames: frames.into() }).unwrap();
        writer.finish().unwrap();
        Run { folder, stack: Stack::all_of(&racetrace_trace::read(&path).unwrap()).remove(0) }
    }
}

impl Run {
    /// What a later analysis knows.
    pub fn symbols(&self) -> Symbols {
        let symbols = Symbols::new();
        symbols.load_stored(&self.folder);
        symbols
    }

    /// Each place as "FUNCTION LINE", with `?` for what is unknown.
    pub fn described(&self) -> Vec<String> {
        let places = self.symbols().path(&self.stack).all().to_vec().into_iter();
        let described = places.map(|place| {
            let line = if place.line.is_some() { place.to_string() } else { "?".to_owned() };
            format!("{} {line}", place.function.as_deref().unwrap_or("?"))
        });
        described.collect()
    }

    /// The text of the user's line.
    pub fn source_line(&self) -> Option<String> {
        let symbols = self.symbols();
        let place = symbols.place(&self.stack);
        let excerpt = symbols.excerpt(&place)?;
        Some(excerpt.lines[(place.line? - excerpt.first_line) as usize].trim().to_owned())
    }
}
