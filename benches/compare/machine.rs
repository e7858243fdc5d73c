//! The machine: which core runs what, a process's CPU time, and a description for the manual.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::figure::Who;
use crate::node;

/// The core of the servers and the core of the load: the last and the first that this process may use.
static CORES: LazyLock<(String, String)> = LazyLock::new(|| {
    let allowed = property("/proc/self/status", "Cpus_allowed_list");
    let mut cores = allowed.split([',', '-']).map(str::to_owned);
    let load = cores.next().unwrap_or_default();
    (cores.next_back().expect("the benchmark needs two cores"), load)
});

pub fn pin_load() {
    pin(std::process::id(), &CORES.1);
}

pub fn pin_server(pid: u32) {
    pin(pid, &CORES.0);
}

fn pin(pid: u32, core: &str) {
    output(Command::new("taskset").args(["--all-tasks", "--pid", "--cpu-list", core, &pid.to_string()]));
}

/// The CPU time of all of a process's threads.
pub fn process_cpu_ns(pid: u32) -> f64 {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).expect("the server runs");
    tasks.flatten().map(|task| thread_cpu_ns(&task.path())).sum()
}

/// The kernel brings this up to date when the thread stops running, and otherwise once a tick.
pub fn thread_cpu_ns(task: &Path) -> f64 {
    let schedstat = fs::read_to_string(task.join("schedstat")).expect("the kernel keeps scheduler statistics");
    schedstat.split(' ').next().and_then(|ns| ns.parse().ok()).expect("schedstat starts with a number")
}

pub fn main_thread(pid: u32) -> PathBuf {
    format!("/proc/{pid}/task/{pid}").into()
}

pub fn is_asleep(pid: u32) -> bool {
    property(main_thread(pid).join("status"), "State").starts_with('S')
}

/// A Markdown list of the hardware and the servers' builds.
pub fn describe() -> String {
    let cpu = property("/proc/cpuinfo", "model name");
    let cores = output(Command::new("nproc").arg("--all"));
    let kernel = output(Command::new("uname").arg("-sm"));
    let mut text = format!("- {cpu}, {cores} cores, {kernel}\n");
    for who in [Who::Bare, Who::Redis, Who::Valkey] {
        let banner = output(Command::new(node::host(who).binary).arg("--version"));
        let word = |prefix| banner.split(' ').find_map(|word| word.strip_prefix(prefix)).unwrap_or("unknown");
        text += &format!("- {}: version {}, with {}\n", who.name(), word("v="), word("malloc="));
    }
    text
}

/// The value in a file of `name: value` lines.
fn property(file: impl AsRef<Path>, name: &str) -> String {
    let text = fs::read_to_string(file).expect("/proc is readable");
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    found.map_or("unknown", |(_, value)| value.trim()).to_owned()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
