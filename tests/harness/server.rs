//! One server, from its configuration to the check that it did not crash.

use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use tempfile::TempDir;

use super::container::Container;
use super::process::{Port, Process};
use super::{Client, Events, Host, Info, Protocol, ReplicationStream, module_path, wait_until};

const CONFIG_FILE: &str = "redis.conf";
const LOG_FILE: &str = "server.log";

/// Each can be overridden by [`Builder::config`].
const DEFAULTS: [&str; 6] = [
    "save \"\"",
    "enable-debug-command yes",
    "enable-module-command yes",
    "repl-diskless-sync-delay 0",
    "shutdown-timeout 0",
    "crash-memcheck-enabled no",
];

/// What the log holds after a crash of the server or of a child that it forked.
const CRASH_MARKS: [&str; 3] = ["BUG REPORT START", "panicked at", "AddressSanitizer"];

#[derive(Clone)]
pub struct Builder {
    host: Host,
    module: bool,
    takeover: bool,
    cluster: bool,
    config: Vec<String>,
    args: Vec<String>,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Builder {
    /// Runs on another host than the one under test.
    pub fn host(mut self, host: &Host) -> Builder {
        self.host = host.clone();
        self
    }

    pub fn without_module(mut self) -> Builder {
        self.module = false;
        self
    }

    /// Leaves out the `hfe.takeover yes` that a host with its own field TTLs otherwise gets.
    pub fn without_takeover(mut self) -> Builder {
        self.takeover = false;
        self
    }

    /// A cluster node, with its bus on [`Server::bus_port`].
    pub fn cluster(mut self) -> Builder {
        self.cluster = true;
        self
    }

    /// Adds lines to the configuration file.
    pub fn config(mut self, lines: impl AsRef<str>) -> Builder {
        let lines = lines.as_ref().lines().map(|line| line.trim().to_owned());
        self.config.extend(lines.filter(|line| !line.is_empty()));
        self
    }

    /// Adds arguments to the command line.
    pub fn args(mut self, args: &[&str]) -> Builder {
        self.args.extend(args.iter().map(|&arg| arg.to_owned()));
        self
    }

    /// Puts a file in the server's directory before it starts.
    pub fn file(mut self, name: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Builder {
        self.files.push((name.into(), content.into()));
        self
    }

    #[track_caller]
    pub fn start(&self) -> Server {
        (self.try_start()).unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// The error is the log of a server that exited instead.
    pub fn try_start(&self) -> Result<Server, String> {
        let mut server = Server {
            builder: self.clone(),
            process: None,
            container: None,
            port: Port::reserve(),
            bus_port: Port::reserve(),
            dir: TempDir::with_prefix("hfe-").unwrap(),
        };
        match &self.host.image {
            Some(image) => server.launch_container(image)?,
            None => {
                server.write_files();
                server.try_launch(&[])?;
            }
        }
        Ok(server)
    }

    fn config_lines(&self) -> Vec<String> {
        let mut lines = DEFAULTS.map(String::from).to_vec();
        if self.module && self.takeover && self.host.has_field_ttls() {
            lines.push("hfe.takeover yes".into());
        }
        lines.extend_from_slice(&self.config);
        lines
    }

    fn wrapper(&self) -> Vec<String> {
        let line = env::var("HFE_WRAPPER").ok().filter(|_| self.module);
        shlex::split(&line.unwrap_or_default()).expect("unbalanced quotes in HFE_WRAPPER")
    }
}

/// A server that is ended when dropped, which fails the test if it had crashed.
pub struct Server {
    builder: Builder,
    process: Option<Process>,
    container: Option<Container>,
    port: Port,
    bus_port: Port,
    dir: TempDir,
}

impl Server {
    /// The host under test, with the module.
    pub fn builder() -> Builder {
        Builder {
            host: Host::under_test().clone(),
            module: true,
            takeover: true,
            cluster: false,
            config: Vec::new(),
            args: Vec::new(),
            files: Vec::new(),
        }
    }

    #[track_caller]
    pub fn start() -> Server {
        Server::builder().start()
    }

    /// With these lines in its configuration file.
    #[track_caller]
    pub fn with(config: impl AsRef<str>) -> Server {
        Server::builder().config(config).start()
    }

    /// [`Host::peer`], without the module.
    pub fn peer(name: &str) -> Option<Server> {
        let host = Host::peer(name)?;
        Some(Server::builder().host(&host).without_module().start())
    }

    pub fn host(&self) -> &Host {
        &self.builder.host
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn bus_port(&self) -> u16 {
        self.bus_port.number()
    }

    pub fn pid(&self) -> u32 {
        self.running().id()
    }

    pub fn dir(&self) -> &Path {
        self.host().require_binary();
        self.dir.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir().join(CONFIG_FILE)
    }

    /// All that the server has printed, in this run and earlier ones.
    pub fn log(&self) -> String {
        let log = match &self.container {
            Some(container) => container.log(),
            None => fs::read(self.dir.path().join(LOG_FILE)).unwrap_or_default(),
        };
        String::from_utf8_lossy_owned(log)
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let what = format!("the log says {text:?}");
        wait_until(&what, || self.log().contains(text));
    }

    /// A new RESP2 connection.
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::try_connect(self.port()).expect("cannot connect")
    }

    #[track_caller]
    pub fn client_in(&self, protocol: Protocol) -> Client {
        let mut client = self.client();
        if protocol == Protocol::Resp3 {
            client.run("HELLO 3");
        }
        client
    }

    #[track_caller]
    pub fn info(&self, section: &str) -> Info {
        self.client().info(section)
    }

    /// Turns keyspace events on, and records them from now.
    pub fn events(&self) -> Events {
        Events::subscribe(self.client())
    }

    /// Records what replicas are sent from now.
    pub fn replication_stream(&self) -> ReplicationStream {
        ReplicationStream::attach(self)
    }

    /// Starts a server configured like this one, as its replica, and waits for the sync.
    #[track_caller]
    pub fn start_replica(&self) -> Server {
        let replica = self.builder.start();
        replica.follow(self);
        replica
    }

    /// Becomes a replica of `primary`, and waits for the sync.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        self.host().require_binary();
        primary.host().require_binary();
        (self.client()).run(format!("REPLICAOF 127.0.0.1 {}", primary.port()));
        self.catch_up_with(primary);
    }

    /// Waits until this replica has applied all that `primary` has written so far.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Server) {
        let target = primary.info("replication").int("master_repl_offset");
        let (mut ours, mut theirs) = (self.client(), primary.client());
        wait_until("the replica has caught up", || {
            let (info, upstream) = (ours.info("replication"), theirs.info("replication"));
            info.get("master_link_status") == Some("up")
                && info.text("master_replid") == upstream.text("master_replid")
                && info.int("slave_repl_offset") >= target
        });
    }

    /// Rewrites the AOF, and waits until that has succeeded.
    #[track_caller]
    pub fn rewrite_aof(&self) {
        let mut client = self.client();
        let wait_until_idle = |client: &mut Client| {
            wait_until("no AOF rewrite is under way", || {
                let info = client.info("persistence");
                info.int("aof_rewrite_in_progress") + info.int("aof_rewrite_scheduled") == 0
            });
        };
        wait_until_idle(&mut client);
        client.run("BGREWRITEAOF");
        wait_until_idle(&mut client);
        let info = client.info("persistence");
        assert_eq!(info.text("aof_last_bgrewrite_status"), "ok");
    }

    /// `SIGSTOP`.
    pub fn freeze(&self) {
        self.running().signal(libc::SIGSTOP);
    }

    /// `SIGCONT`.
    pub fn thaw(&self) {
        self.running().signal(libc::SIGCONT);
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        self.host().require_binary();
        let status = self.process.take().and_then(|mut p| p.exit_status());
        assert!(status.is_none_or(|s| s.success()), "it died: {status:?}");
    }

    /// Shuts down in good order, which flushes the AOF and by default saves no RDB file.
    #[track_caller]
    pub fn stop(&mut self) {
        self.host().require_binary();
        if let Some(mut process) = self.process.take() {
            let status = process.terminate();
            assert!(status.success(), "the server ended with {status}");
        }
    }

    /// [`Server::stop`], if it still runs, and [`Server::launch`].
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.launch(&[]);
    }

    /// Starts again on the same port and files, with more arguments for this run.
    #[track_caller]
    pub fn launch(&mut self, args: &[&str]) {
        assert!(self.try_launch(args).is_ok(), "the server did not start");
    }

    /// The error is the log of this run, if the server exited instead.
    pub fn try_launch(&mut self, args: &[&str]) -> Result<(), String> {
        assert!(self.process.is_none(), "the server is still running");
        let earlier_log = self.log().len();
        let mut process = Process::spawn(self.command().args(args), &self.dir().join(LOG_FILE));
        self.wait_until_ready(earlier_log, || process.exit_status().is_none())?;
        self.process = Some(process);
        Ok(())
    }

    fn launch_container(&mut self, image: &str) -> Result<(), String> {
        let builder = &self.builder;
        if builder.cluster || !builder.files.is_empty() {
            builder.host.require_binary();
        }
        let lines = builder.config_lines().into_iter();
        let settings = lines.flat_map(|line| shlex::split(&format!("--{line}")).unwrap());
        let args = settings.chain(builder.args.clone()).collect();
        let module = builder.module.then(module_path);
        self.container = Some(Container::start(image, self.port(), module.as_deref(), args));
        let is_running = || self.container.as_ref().is_some_and(Container::is_running);
        let outcome = self.wait_until_ready(0, is_running);
        outcome.inspect_err(|_| self.container = None)
    }

    fn wait_until_ready(&self, earlier_log: usize, mut is_running: impl FnMut() -> bool) -> Result<(), String> {
        let mut running = true;
        wait_until("the server is ready", || {
            running = is_running();
            !running || self.is_ready(earlier_log)
        });
        running.ok_or_else(|| self.log().split_off(earlier_log))
    }

    fn is_ready(&self, earlier_log: usize) -> bool {
        let reply = Client::try_connect(self.port()).and_then(|mut c| c.try_call("PING"));
        // An error may be `LOADING`, or one that will stay, such as `NOAUTH`.
        reply.is_ok_and(|r| r == "PONG" || self.log()[earlier_log..].contains("Ready to accept"))
    }

    fn running(&self) -> &Process {
        self.host().require_binary();
        self.process.as_ref().expect("the server is not running")
    }

    fn command(&self) -> process::Command {
        let mut words = self.builder.wrapper();
        words.push(self.host().binary.display().to_string());
        let mut command = process::Command::new(&words[0]);
        command.args(&words[1..]).arg(self.config_file());
        command.args(&self.builder.args).current_dir(self.dir());
        command
    }

    fn write_files(&self) {
        let mut lines = vec!["bind 127.0.0.1".into(), format!("port {}", self.port())];
        if self.builder.cluster {
            lines.push("cluster-enabled yes".into());
            lines.push(format!("cluster-port {}", self.bus_port()));
        }
        if self.builder.module {
            lines.push(format!("loadmodule {:?}", module_path()));
        }
        lines.extend(self.builder.config_lines());
        fs::write(self.config_file(), lines.join("\n") + "\n").unwrap();
        for (name, content) in &self.builder.files {
            let path = self.dir().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let wrapped = !self.builder.wrapper().is_empty();
        let status = self.process.take().and_then(|mut process| {
            // A wrapper gives its verdict only when the server exits in good order.
            if wrapped && !thread::panicking() { Some(process.terminate()) } else { process.exit_status() }
        });
        let log = self.log();
        let crashed =
            status.is_some_and(|status| !status.success()) || CRASH_MARKS.iter().any(|mark| log.contains(mark));
        if crashed || thread::panicking() {
            eprintln!("--- server on port {}\n{}", self.port(), excerpt(&log));
        }
        assert!(!crashed || thread::panicking(), "the server crashed");
    }
}

/// The lines around the first crash, or else the last ones.
fn excerpt(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    let is_crash = |line: &&str| CRASH_MARKS.iter().any(|mark| line.contains(mark));
    let focus = lines.iter().position(is_crash).unwrap_or(lines.len());
    lines[focus.saturating_sub(25)..lines.len().min(focus + 60)].join("\n")
}
