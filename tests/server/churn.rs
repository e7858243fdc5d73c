//! Traffic on a primary, a replica and a chained replica, while faults strike.
//!
//! After each fault all three must agree with the model and with each other, and the expiry stream
//! must hold each expiry once. A round has every fault once, in random order, and ends with a
//! restart from every node's AOF and RDB file. Rounds go on for `HFE_CHURN_SECONDS` (one round by
//! default), and `HFE_SEED` chooses the traffic and the order.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, fs};

use fastrand::Rng;

use crate::harness::{Client, Reply, Server, wait_until};
use crate::support::outlive;
use crate::traffic::{Model, STREAMED, Traffic};

/// Not 0, which is where a timer or a load that forgot its db would happen to be right.
const DB: u8 = 3;
const BACKLOG: &str = "8mb";

/// Enough commands for short TTLs to pass meanwhile.
const SPELL: usize = 500;

type Fault = (&'static str, fn(&mut Chain));

const FAULTS: [Fault; 14] = [
    ("replica stopped and resumed", Chain::stall_replica),
    ("partial resync", Chain::resync_partly),
    ("full resync from disk", |chain| chain.resync_fully("no", "disabled")),
    ("full resync, diskless", |chain| chain.resync_fully("yes", "disabled")),
    ("full resync, swapdb", |chain| chain.resync_fully("yes", "swapdb")),
    ("full resync abandoned half-way", Chain::abandon_resync),
    ("AOF rewrite with the RDB preamble", |chain| chain.rewrite_aofs("yes")),
    ("AOF rewrite as commands", |chain| chain.rewrite_aofs("no")),
    ("clients paused", Chain::pause),
    ("FAILOVER", Chain::hand_over),
    ("REPLICAOF NO ONE, losing writes", Chain::split),
    ("failover by Sentinel", Chain::fail_over_by_sentinel),
    ("kill -9 of the primary", Chain::crash_primary),
    ("kill -9 of a replica", Chain::crash_replica),
];

#[test]
fn every_node_and_every_restart_holds_the_model_through_all_faults() {
    let number = |name| env::var(name).map(|text| text.parse::<u64>().expect(name));
    let duration = Duration::from_secs(number("HFE_CHURN_SECONDS").unwrap_or(0));
    let seed = number("HFE_SEED").unwrap_or(1);
    let (start, mut chain) = (Instant::now(), Chain::start(Rng::with_seed(seed)));
    let mut struck = BTreeMap::<_, usize>::new();
    for round in 1.. {
        let mut faults = FAULTS;
        chain.rng.shuffle(&mut faults);
        for (name, strike) in faults {
            println!("seed {seed}, round {round}, {:.1?}: {name}", start.elapsed());
            chain.traffic.run(SPELL);
            strike(&mut chain);
            chain.check(Restarts::None);
            *struck.entry(name).or_default() += 1;
        }
        chain.check(Restarts::FromEveryFile);
        if start.elapsed() >= duration {
            break;
        }
    }
    println!("\nNothing lost in {:.0?} with seed {seed}:\n{}", start.elapsed(), chain.traffic);
    for (name, count) in struck {
        println!("{count:>9} × {name}");
    }
    assert!(chain.traffic.audited() > 0);
}

struct Chain {
    /// Each follows the one before it.
    nodes: [Server; 3],
    traffic: Traffic<Client>,
    rng: Rng,
}

impl Chain {
    fn start(mut rng: Rng) -> Chain {
        // With `appendfsync no` the AOF is written before the reply, whatever the disk is doing.
        let primary = Server::with(format!(
            "appendonly yes
             appendfsync no
             auto-aof-rewrite-percentage 0
             repl-backlog-size {BACKLOG}
             rdbcompression no
             loading-process-events-interval-bytes 1024
             hz 50
             hfe.expiry-streams \"{STREAMED}* expired\""
        ));
        let replica = primary.start_replica();
        let chained = replica.start_replica();
        let traffic = Traffic::new(connect(&primary), 4, rng.fork());
        let chain = Chain { nodes: [primary, replica, chained], traffic, rng };
        chain.settle();
        chain
    }

    fn stall_replica(&mut self) {
        let replica = &self.nodes[self.rng.usize(1..3)];
        replica.freeze();
        self.traffic.run(2 * SPELL);
        replica.thaw();
    }

    fn resync_partly(&mut self) {
        let before = self.primary_stat("sync_partial_ok");
        self.cut_off_replica();
        self.traffic.run(SPELL);
        self.reconnect_replica("sync_partial_ok", before);
    }

    fn resync_fully(&mut self, diskless_sync: &str, diskless_load: &str) {
        self.choose_transfer(diskless_sync, diskless_load);
        let before = self.primary_stat("sync_full");
        self.cut_off_replica();
        self.traffic.run(SPELL);
        self.overrun_backlog();
        // Only a replica that knows the primary's history serves its old data during the load.
        if self.rng.bool() {
            self.nodes[0].client().run("DEBUG CHANGE-REPL-ID");
        }
        self.reconnect_replica("sync_full", before);
    }

    /// The primary goes away while the replica loads, which then takes over with the data it had.
    fn abandon_resync(&mut self) {
        self.choose_transfer("yes", "swapdb");
        let kept = self.replicated_model();
        self.cut_off_replica();
        self.traffic.run(SPELL);
        self.overrun_backlog();
        // Keys in a later db, which draw the transfer out long after ours have arrived.
        self.nodes[0].client().session(
            "SELECT 9
             DEBUG POPULATE 10000 ballast 1000
             CONFIG SET rdb-key-save-delay 5000",
        );
        self.nodes[1].thaw();
        wait_until("the replica has loaded a part", || {
            let info = self.nodes[1].info("persistence");
            info.int("async_loading") == 1 && info.int("loading_loaded_bytes") > 100_000
        });
        // The password keeps the replica from trying again.
        self.nodes[0].client().session(
            "CONFIG SET requirepass locked
             CLIENT KILL TYPE replica",
        );
        self.nodes[0].stop();
        self.nodes[1].client().wait_for("REPLICAOF NO ONE", "OK");
        let keyspace = self.nodes[1].info("keyspace");
        assert_eq!(keyspace.get("db9"), None, "the load was not abandoned");
        self.traffic.model = kept;
        self.replace_dead_primary();
    }

    fn rewrite_aofs(&mut self, preamble: &str) {
        for node in &self.nodes {
            node.client().session(format!(
                "CONFIG SET aof-use-rdb-preamble {preamble}
                 BGREWRITEAOF"
            ));
        }
        (self.traffic).run_until("the AOFs are rewritten", || self.nodes.iter().all(aof_is_whole));
    }

    fn pause(&mut self) {
        for mode in ["WRITE", "ALL"] {
            self.nodes[0].client().run(format!("CLIENT PAUSE 150 {mode}"));
            self.traffic.run(SPELL / 2);
        }
    }

    fn hand_over(&mut self) {
        let line = format!("FAILOVER TO 127.0.0.1 {}", self.nodes[1].port());
        self.nodes[0].client().wait_for(line, "OK");
        wait_until("the failover is over", || {
            let info = self.nodes[0].info("replication");
            info.text("master_failover_state") == "no-failover" && info.text("role") == "slave"
        });
        self.rotate();
        self.nodes[2].follow(&self.nodes[1]);
    }

    /// Both sides sweep for a while, and what the old primary did alone is thrown away.
    fn split(&mut self) {
        let kept = self.replicated_model();
        self.nodes[1].client().run("REPLICAOF NO ONE");
        self.traffic.run(SPELL);
        self.traffic.model = kept;
        self.rotate();
        self.nodes[2].follow(&self.nodes[1]);
    }

    fn fail_over_by_sentinel(&mut self) {
        self.settle();
        let config = format!(
            "sentinel monitor chain 127.0.0.1 {} 1
             sentinel down-after-milliseconds chain 500
             sentinel failover-timeout chain 10000",
            self.nodes[0].port()
        );
        let sentinel = Server::builder().without_module().config(config);
        let sentinel = sentinel.args(&["--sentinel"]).start();
        let mut client = sentinel.client();
        let promoted = format!("['127.0.0.1', '{}']", self.nodes[1].port());
        wait_until("Sentinel knows the replica", || {
            let replicas = client.run("SENTINEL REPLICAS chain");
            let linked = |replica: &Reply| replica.get("master-link-status").unwrap() == "'ok'";
            // On a busy machine Sentinel may lose patience with the primary unaided.
            replicas.items().iter().any(linked) || sentinel.log().contains("+promoted-slave")
        });
        self.nodes[0].kill();
        client.wait_for("SENTINEL GET-MASTER-ADDR-BY-NAME chain", &promoted);
        drop(sentinel);
        self.replace_dead_primary();
    }

    fn crash_primary(&mut self) {
        self.nodes[0].kill();
        // The replay then meets deadlines that have passed since they were written.
        outlive(100);
        // Sentinel may have written a role into the configuration file.
        self.nodes[0].launch(&["--replicaof", "no", "one"]);
        self.traffic.link = connect(&self.nodes[0]);
    }

    fn crash_replica(&mut self) {
        let index = self.rng.usize(1..3);
        self.nodes[index].kill();
        self.traffic.run(SPELL);
        self.relaunch_replica(index);
    }

    fn primary_stat(&self, name: &str) -> i64 {
        self.nodes[0].info("stats").int(name)
    }

    fn choose_transfer(&self, diskless_sync: &str, diskless_load: &str) {
        for node in &self.nodes {
            node.client()
                .run(format!("CONFIG SET repl-diskless-sync {diskless_sync} repl-diskless-load {diskless_load}"));
        }
    }

    /// Leaves the replica frozen, or it would connect again at once.
    fn cut_off_replica(&self) {
        self.nodes[1].freeze();
        self.nodes[0].client().check("CLIENT KILL TYPE replica", "1");
    }

    /// Thaws the replica, and waits for the kind of resync that `stat` counts.
    fn reconnect_replica(&mut self, stat: &str, before: i64) {
        let [primary, replica, _] = &self.nodes;
        replica.thaw();
        self.traffic.run_until(&format!("{stat} has grown and the link is up"), || {
            primary.info("stats").int(stat) > before && replica.info("replication").text("master_link_status") == "up"
        });
    }

    fn overrun_backlog(&self) {
        let mut primary = self.nodes[0].client();
        let needed = primary.info("replication").int("master_repl_offset") + 1;
        primary.run("CONFIG SET repl-backlog-size 16kb");
        wait_until("the backlog has lost the replica's place", || {
            primary.run(["PUBLISH", "filler", &"x".repeat(50_000)]);
            primary.info("replication").int("repl_backlog_first_byte_offset") > needed
        });
        primary.run(format!("CONFIG SET repl-backlog-size {BACKLOG}"));
    }

    /// The model, once the replicas have all its writes. The sweep goes on, so they may yet miss
    /// some expiries, which they must then repeat.
    fn replicated_model(&self) -> Model {
        self.settle();
        self.traffic.model.clone()
    }

    /// The replica has become the primary, and the old primary goes to the end.
    fn rotate(&mut self) {
        self.nodes.rotate_left(1);
        self.traffic.link = connect(&self.nodes[0]);
    }

    fn replace_dead_primary(&mut self) {
        self.rotate();
        self.relaunch_replica(2);
    }

    fn relaunch_replica(&mut self, index: usize) {
        let port = self.nodes[index - 1].port().to_string();
        self.nodes[index].launch(&["--replicaof", "127.0.0.1", &port]);
    }

    fn settle(&self) {
        for pair in self.nodes.windows(2) {
            pair[1].catch_up_with(&pair[0]);
        }
        wait_until("the AOFs are whole", || self.nodes.iter().all(aof_is_whole));
    }

    fn check(&mut self, restarts: Restarts) {
        let swept = self.traffic.sweep_and_hold(&mut [connect(&self.nodes[0])]);
        self.settle();
        let copies: Vec<_> = match restarts {
            Restarts::None => Vec::new(),
            Restarts::FromEveryFile => self.nodes.iter().flat_map(start_from_files).collect(),
        };
        let mut clients: Vec<_> = self.nodes.iter().chain(&copies).map(connect).collect();
        let [stream, digest] = ["XRANGE expired - +", "DEBUG DIGEST"].map(|line| {
            let replies: Vec<_> = clients.iter_mut().map(|client| client.run(line)).collect();
            replies
        });
        self.traffic.audit(stream[0].items(), swept);
        clients[0].run("XTRIM expired MAXLEN 0");
        for (index, client) in clients.iter_mut().enumerate() {
            let place = PLACES[index];
            self.traffic.verify(client, place);
            assert!(stream[index] == stream[0], "the stream differs on {place}");
            assert_eq!(digest[index], digest[0], "the digest differs on {place}");
            assert_eq!(client.info("stats").int("unexpected_error_replies"), 0, "on {place}");
        }
        clients[0].run("CONFIG SET hfe.active-expire yes");
    }
}

enum Restarts {
    None,
    FromEveryFile,
}

const PLACES: [&str; 9] = [
    "the primary",
    "the replica",
    "the chained replica",
    "the primary's AOF",
    "the primary's RDB file",
    "the replica's AOF",
    "the replica's RDB file",
    "the chained replica's AOF",
    "the chained replica's RDB file",
];

fn connect(node: &Server) -> Client {
    let mut client = node.client();
    client.run(format!("SELECT {DB}"));
    client
}

/// After a full resync a node has no usable AOF until it has rewritten it.
fn aof_is_whole(node: &Server) -> bool {
    let info = node.info("persistence");
    assert_eq!(info.text("aof_last_bgrewrite_status"), "ok");
    info.int("aof_enabled") == 1 && info.int("aof_rewrite_in_progress") + info.int("aof_rewrite_scheduled") == 0
}

/// New servers, one on a copy of the node's AOF and one on a copy of its RDB file.
fn start_from_files(node: &Server) -> [Server; 2] {
    let still = Server::builder().config("hfe.active-expire no");
    let mut from_aof = still.clone().config("appendonly yes");
    for file in fs::read_dir(node.dir().join("appendonlydir")).unwrap() {
        let path = file.unwrap().path();
        // The host removes the files of earlier rewrites in the background.
        if let Ok(content) = fs::read(&path) {
            from_aof = from_aof.file(path.strip_prefix(node.dir()).unwrap(), content);
        }
    }
    node.client().wait_for("SAVE", "OK");
    let rdb = fs::read(node.dir().join("dump.rdb")).unwrap();
    [from_aof.start(), still.file("dump.rdb", rdb).start()]
}
