//! `perf`, attached to a server and counting only while something is being timed.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

pub struct Perf {
    process: Child,
    control: ChildStdin,
    acknowledgements: BufReader<ChildStdout>,
}

impl Perf {
    /// `perf record` leaves its file in `target/`.
    pub fn attach(arguments: &str, pid: u32) -> Self {
        let mut process = Command::new("perf")
            .args(arguments.split_whitespace())
            // Or it would write the profile to the pipe.
            .args(arguments.starts_with("record").then_some("--output=perf.data"))
            .args(["--delay=-1", "--control=fd:0,1", &format!("--pid={pid}")])
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("target"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("perf is installed");
        let control = process.stdin.take().expect("piped");
        let acknowledgements = BufReader::new(process.stdout.take().expect("piped"));
        Self { process, control, acknowledgements }
    }

    pub fn count(&mut self, on: bool) {
        self.control.write_all(if on { b"enable\n" } else { b"disable\n" }).expect("perf runs");
        let mut line = String::new();
        self.acknowledgements.read_line(&mut line).expect("perf answers");
        assert!(line.contains("ack"), "perf has stopped");
    }
}

impl Drop for Perf {
    fn drop(&mut self) {
        // SAFETY: `kill` touches no memory. An interrupt is what makes perf write its results.
        unsafe { libc::kill(self.process.id() as i32, libc::SIGINT) };
        let _ = self.process.wait();
    }
}
