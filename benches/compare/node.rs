//! One server under measurement, pinned to the servers' core.

use crate::figure::Who;
use crate::harness::{Client, Host, Server, wait_until};
use crate::machine;
use crate::perf::Perf;
use crate::replica::Replica;
use crate::run::OPTIONS;

pub struct Node {
    pub who: Who,
    // Before `server`, so that it ends first.
    perf: Option<Perf>,
    pub client: Client,
    pub server: Server,
}

pub fn host(who: Who) -> Host {
    let peer = |name| Host::peer(name).unwrap_or_else(|| panic!("the benchmark needs {name}"));
    match who {
        Who::Module | Who::Floor | Who::Bare => peer("redis-7.2"),
        Who::Redis => peer("redis-8.8"),
        Who::Valkey => peer("valkey-9.1"),
    }
}

impl Node {
    pub fn start(who: Who) -> Self {
        let builder = Server::builder().host(&host(who));
        let server = match who {
            Who::Module => builder.start(),
            Who::Floor => {
                let floor = concat!(env!("CARGO_MANIFEST_DIR"), "/target/compare/examples/libfloor.so");
                builder.without_module().config(format!("loadmodule {floor:?}")).start()
            }
            _ => builder.without_module().start(),
        };
        machine::pin_server(server.pid());
        Self { who, perf: None, client: server.client(), server }
    }

    pub fn start_with_backlog(who: Who) -> Self {
        let node = Self::start(who);
        node.start_backlog();
        node
    }

    pub fn start_backlog(&self) {
        drop(Replica::attach(&self.server));
        assert_eq!(self.server.info("replication").int("repl_backlog_active"), 1);
    }

    /// Does `work`, under `perf` if that was asked for.
    pub fn profiled<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (Who::Module, Some(arguments)) = (self.who, &OPTIONS.perf) else {
            return work(self);
        };
        let mut perf = self.perf.take().unwrap_or_else(|| Perf::attach(arguments, self.server.pid()));
        perf.count(true);
        let result = work(self);
        perf.count(false);
        self.perf = Some(perf);
        result
    }

    /// The CPU time that the server spends while `work` runs.
    pub fn cpu_ns_during(&mut self, work: impl FnOnce(&mut Self)) -> f64 {
        self.profiled(|node| {
            let before = node.cpu_ns();
            work(node);
            node.cpu_ns() - before
        })
    }

    /// All the CPU time so far, which is exact only while the server sleeps.
    fn cpu_ns(&self) -> f64 {
        self.wait_until_asleep();
        machine::process_cpu_ns(self.server.pid())
    }

    pub fn wait_until_asleep(&self) {
        wait_until("the server sleeps", || machine::is_asleep(self.server.pid()));
    }

    /// `used_memory`, less the replication backlog.
    pub fn memory(&mut self) -> f64 {
        let info = self.client.info("memory");
        (info.int("used_memory") - info.int("mem_total_replication_buffers")) as f64
    }

    pub fn replicated_bytes(&mut self) -> i64 {
        self.client.info("replication").int("master_repl_offset")
    }

    pub fn expired_fields(&mut self) -> usize {
        let (section, name) = match self.who {
            Who::Redis => ("stats", "expired_subkeys"),
            Who::Valkey => ("stats", "expired_fields"),
            _ => ("hfe", "hfe_expired_fields"),
        };
        self.client.info(section).int(name) as usize
    }

    /// Starts or stops the module's sweep.
    pub fn sweep(&mut self, on: bool) {
        self.client.run(["CONFIG", "SET", "hfe.active-expire", if on { "yes" } else { "no" }]);
    }
}
