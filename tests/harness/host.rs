//! Which server programs there are, and what each of them is.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Redis,
    Valkey,
}

#[derive(Clone, Debug)]
pub struct Host {
    pub kind: Kind,
    /// Major and minor, in that kind's own numbering.
    pub version: (u32, u32),
    /// The server, or for an image the Docker client.
    pub binary: PathBuf,
    pub image: Option<String>,
}

impl Host {
    pub fn under_test() -> &'static Host {
        static HOST: LazyLock<Host> = LazyLock::new(|| {
            if let Ok(image) = env::var("HFE_IMAGE") {
                return Host::ask("docker".into(), Some(image));
            }
            let named = env::var_os("HFE_SERVER").map(PathBuf::from);
            let binary = named.or_else(|| cached("redis-7.2"));
            Host::from_binary(binary.unwrap_or_else(|| "redis-server".into()))
        });
        &HOST
    }

    /// A cached server, such as `redis-8.8` or `valkey-9.1`. `None` has been reported as a skip.
    pub fn peer(name: &str) -> Option<Host> {
        let binary = cached(name);
        if binary.is_none() {
            skip(&format!("{name} is not installed"));
        }
        binary.map(Host::from_binary)
    }

    pub fn from_binary(binary: PathBuf) -> Host {
        // A server starts in a directory of its own, where a relative path would not lead to it.
        let is_path = binary.components().count() > 1;
        let absolute = std::path::absolute(&binary).ok().filter(|_| is_path);
        Host::ask(absolute.unwrap_or(binary), None)
    }

    fn ask(binary: PathBuf, image: Option<String>) -> Host {
        let mut command = Command::new(&binary);
        if let Some(image) = &image {
            command.args(["run", "--rm", "--network=none", image]);
        }
        let output = command.arg("--version").output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {binary:?}: {error}"));
        let banner = String::from_utf8_lossy(&output.stdout);
        let (kind, version) = identify(&banner).unwrap_or_else(|| panic!("{command:?} is no server: {output:?}"));
        Host { kind, version, binary, image }
    }

    /// Whether the host has what this Redis version brought. Valkey forked from 7.2.
    pub fn at_least_redis(&self, major: u32, minor: u32) -> bool {
        match self.kind {
            Kind::Redis => self.version >= (major, minor),
            Kind::Valkey => (7, 2) >= (major, minor),
        }
    }

    pub fn at_least_valkey(&self, major: u32, minor: u32) -> bool {
        self.kind == Kind::Valkey && self.version >= (major, minor)
    }

    pub fn has_field_ttls(&self) -> bool {
        self.at_least_redis(7, 4) || self.at_least_valkey(9, 0)
    }

    /// The program that came with the server, for `cli`, `benchmark` or `check-rdb`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.require_binary();
        let server = self.binary.file_name().unwrap().to_string_lossy();
        self.binary.with_file_name(server.replace("server", name))
    }

    #[track_caller]
    pub(super) fn require_binary(&self) {
        let advice = "this test cannot run in a container: put it in a `binary_only` module";
        assert!(self.image.is_none(), "{advice}");
    }
}

/// Reads the output of `--version`. Valkey 7.2 calls itself only "Server".
fn identify(banner: &str) -> Option<(Kind, (u32, u32))> {
    let (name, version) = banner.split_once(" v=")?;
    let kind = match name {
        "Redis server" => Kind::Redis,
        _ => Kind::Valkey,
    };
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((kind, (numbers.next()??, numbers.next()??)))
}

fn cached(name: &str) -> Option<PathBuf> {
    let cache = env::var_os("HFE_CACHE").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache/hfe")))?;
    let (kind, _) = name.split_once('-')?;
    Some(cache.join(format!("servers/{name}/bin/{kind}-server"))).filter(|path| path.exists())
}

pub fn module_path() -> PathBuf {
    let built = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/release/libhfe.so");
    let path = env::var_os("HFE_MODULE").map_or_else(built, PathBuf::from);
    (path.canonicalize()).unwrap_or_else(|_| panic!("no {path:?}: run `cargo build --release`"))
}

/// Reports that the current test cannot run here. The caller then returns.
#[track_caller]
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("{}: {reason}\n", thread.name().unwrap_or("a test"));
    let in_ci = env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "nothing may be skipped in CI: {line}");
    // Not `eprint!`, whose output the test runner hides when the test passes.
    let notice = format!("SKIPPED {line}");
    io::stderr().write_all(notice.as_bytes()).unwrap();
    if let Some(list) = env::var_os("HFE_SKIPS") {
        let list = File::options().create(true).append(true).open(list);
        list.unwrap().write_all(line.as_bytes()).unwrap();
    }
}
