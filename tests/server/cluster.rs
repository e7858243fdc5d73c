//! Checked traffic on a Redis Cluster, while slots move and a primary dies.

use std::collections::{BTreeSet, HashMap};
use std::process::{self, Stdio};
use std::{fs, thread};

use fastrand::Rng;

use crate::harness::{Client, Host, Info, Reply, Server, wait_until};
use crate::support::outlive;
use crate::traffic::{Link, STREAMED, Traffic, is_refusal};

const TAGS: usize = 8;
const SLOTS: i64 = 16384;

#[test]
fn resharding_and_a_failover_lose_nothing() {
    let (mut cluster, mut traffic) = Cluster::start(1);
    for (from, to) in [(0, 1), (1, 0), (0, 1), (1, 0), (0, 2)] {
        traffic.run(400);
        under_load(&mut traffic, || cluster.reshard(from, to));
    }
    cluster.check(&mut traffic);
    cluster.check_transactions();

    traffic.run(400);
    cluster.fail_over(0);
    cluster.check(&mut traffic);
    traffic.run(400);
    cluster.check(&mut traffic);
}

#[test]
fn fields_expire_once_while_a_hash_and_its_stream_are_on_different_nodes() {
    let (cluster, mut traffic) = Cluster::start(2);
    for streams_first in [true, false] {
        traffic.run(800);
        let (from, to) = if streams_first { (0, 1) } else { (1, 0) };
        under_load(&mut traffic, || cluster.migrate_slowly(from, to, streams_first));
        cluster.check(&mut traffic);
    }
    cluster.check_transactions();
}

#[test]
fn atomic_slot_migration_loses_nothing() {
    let under_test = Host::under_test();
    let atomic = under_test.at_least_redis(8, 4) || under_test.at_least_valkey(9, 0);
    let Some(host) = atomic.then(|| under_test.clone()).or_else(|| Host::peer("valkey-9.1")) else {
        return;
    };
    let (cluster, mut traffic) = Cluster::start_on(&host, 3);
    for (from, to) in [(0, 1), (1, 2)] {
        traffic.run(800);
        under_load(&mut traffic, || cluster.migrate_atomically(from, to));
        cluster.check(&mut traffic);
    }
    cluster.check_transactions();
}

fn under_load(traffic: &mut Traffic<Router>, work: impl FnOnce() + Send) {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        traffic.run_until("the slots have moved", || worker.is_finished());
    });
}

/// Three primaries with a replica each. The first two start with only the slots that the traffic
/// uses, so that every slot that is moved from them is a busy one.
struct Cluster {
    primaries: Vec<Server>,
    /// `None` once it has replaced its primary.
    replicas: Vec<Option<Server>>,
    /// The slot of each hash tag.
    slots: Vec<i64>,
}

impl Cluster {
    fn start(seed: u64) -> (Cluster, Traffic<Router>) {
        Cluster::start_on(Host::under_test(), seed)
    }

    fn start_on(host: &Host, seed: u64) -> (Cluster, Traffic<Router>) {
        let builder = Server::builder().host(host).cluster().config(format!(
            "appendonly yes
             appendfsync no
             cluster-allow-replica-migration no
             cluster-replica-no-failover yes
             hfe.expiry-streams \"{STREAMED}* expired:{{tag}}\""
        ));
        let primaries: Vec<_> = (0..3).map(|_| builder.start()).collect();
        let replicas = (0..3).map(|_| Some(builder.start())).collect();
        let slots = primaries[0].client().pipeline((0..TAGS).map(|tag| format!("CLUSTER KEYSLOT {tag}")));
        let slots = slots.iter().map(Reply::int).collect();
        let cluster = Cluster { primaries, replicas, slots };
        cluster.form();
        // The last primary never dies, so it can always be asked for the way.
        let router = Router::new(cluster.primaries[2].port());
        (cluster, Traffic::new(router, TAGS, Rng::with_seed(seed)))
    }

    fn form(&self) {
        let idle: Vec<_> = (0..SLOTS).filter(|slot| !self.slots.contains(slot)).collect();
        let shares = self.slots.chunks(TAGS * 3 / 4).chain([&idle[..]]);
        for (index, (primary, share)) in self.primaries.iter().zip(shares).enumerate() {
            let share: Vec<_> = share.iter().map(i64::to_string).collect();
            primary.client().session(format!(
                "CLUSTER ADDSLOTS {}
                 CLUSTER SET-CONFIG-EPOCH {}",
                share.join(" "),
                index + 1
            ));
        }
        for (index, node) in self.nodes().enumerate() {
            let meet = |other: &Server| format!("CLUSTER MEET 127.0.0.1 {} {}", other.port(), other.bus_port());
            node.client().pipeline(self.nodes().take(index).map(meet));
        }
        for (primary, replica) in self.pairs() {
            replica.client().wait_for(format!("CLUSTER REPLICATE {}", id(primary)), "OK");
        }
        self.catch_up();
        self.wait_for_agreement();
    }

    fn nodes(&self) -> impl Iterator<Item = &Server> {
        self.primaries.iter().chain(self.replicas.iter().flatten())
    }

    fn pairs(&self) -> impl Iterator<Item = (&Server, &Server)> {
        let pairs = self.primaries.iter().zip(&self.replicas);
        pairs.filter_map(|(primary, replica)| Some((primary, replica.as_ref()?)))
    }

    fn catch_up(&self) {
        self.pairs().for_each(|(primary, replica)| replica.catch_up_with(primary));
    }

    /// Until all nodes have the same epoch, and name the same live owner for each busy slot.
    fn wait_for_agreement(&self) {
        wait_until("the nodes agree", || {
            let view = |node: &Server| {
                let info = Info::parse(&node.client().run("CLUSTER INFO").text());
                let up = info.text("cluster_state") == "ok";
                (up, info.int("cluster_current_epoch"), owners(node))
            };
            let views = Vec::from_iter(self.nodes().map(view).collect::<BTreeSet<_>>());
            let is_primary = |port: &u16| self.primaries.iter().any(|node| node.port() == *port);
            matches!(&views[..], [(true, _, owners)] if owners.iter().all(is_primary))
        });
    }

    fn busy_slots_of(&self, node: &Server) -> Vec<i64> {
        let owned = self.slots.iter().zip(owners(node));
        owned.filter(|(_, port)| *port == node.port()).map(|(slot, _)| *slot).collect()
    }

    fn reshard(&self, from: usize, to: usize) {
        let (from, to) = (&self.primaries[from], &self.primaries[to]);
        let cli = |action: &str, options: &str| {
            let mut cli = process::Command::new(from.host().tool("cli"));
            cli.args(["--cluster", action, &format!("127.0.0.1:{}", from.port())]);
            cli.args(options.split_whitespace()).stdin(Stdio::null()).output().unwrap()
        };
        wait_until("redis-cli finds the cluster sound", || cli("check", "").status.success());
        let left = self.busy_slots_of(from).len() - 4;
        let (source, target) = (id(from), id(to));
        let output = cli(
            "reshard",
            &format!(
                "--cluster-from {source} --cluster-to {target} --cluster-slots 4 --cluster-pipeline 1 --cluster-yes"
            ),
        );
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        self.wait_for_agreement();
        assert_eq!(self.busy_slots_of(from).len(), left);
    }

    /// Moves slots as redis-cli does, but leaves them half moved for long enough that many fields
    /// expire, with either the streams or the hashes gone ahead.
    fn migrate_slowly(&self, from: usize, to: usize, streams_first: bool) {
        let (from, to) = (&self.primaries[from], &self.primaries[to]);
        let (mut source, mut target) = (from.client(), to.client());
        let slots = &self.busy_slots_of(from)[1..];
        for slot in slots {
            target.run(format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
            source.run(format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
        }
        let mut migrate = |wanted: &dyn Fn(&str) -> bool| {
            let listings = source.pipeline(slots.iter().map(|slot| format!("CLUSTER GETKEYSINSLOT {slot} 100")));
            let keys = listings.iter().flat_map(Reply::items).map(Reply::text);
            let keys: Vec<_> = keys.filter(|key| wanted(key)).collect();
            for key in &keys {
                source.run(format!("MIGRATE 127.0.0.1 {} {key} 0 60000", to.port()));
            }
            keys.is_empty()
        };
        migrate(&|key| key.starts_with("expired:") == streams_first);
        outlive(500);
        wait_until("no key is left behind", || migrate(&|_| true));
        for slot in slots {
            for node in [&mut target, &mut source] {
                node.run(format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
            }
        }
        self.wait_for_agreement();
    }

    fn migrate_atomically(&self, from: usize, to: usize) {
        let (from, to) = (&self.primaries[from], &self.primaries[to]);
        let mut slots = self.busy_slots_of(from).split_off(1);
        slots.sort_unstable();
        let ranges: String = slots.iter().map(|slot| format!(" {slot} {slot}")).collect();
        // Fields must fall due on the target before the slots are its own.
        from.client().run("CONFIG SET rdb-key-save-delay 20000");
        if from.host().at_least_valkey(9, 0) {
            from.client().run(format!("CLUSTER MIGRATESLOTS SLOTSRANGE{ranges} NODE {}", id(to)));
        } else {
            to.client().run(format!("CLUSTER MIGRATION IMPORT{ranges}"));
        }
        wait_until("the source has given up the slots", || self.busy_slots_of(from).len() == 1);
        self.wait_for_agreement();
    }

    fn fail_over(&mut self, index: usize) {
        self.catch_up();
        self.primaries[index].kill();
        self.primaries[index] = self.replicas[index].take().unwrap();
        self.primaries[index].client().run("CLUSTER FAILOVER TAKEOVER");
        self.wait_for_agreement();
    }

    fn check(&self, traffic: &mut Traffic<Router>) {
        let mut primaries: Vec<_> = self.primaries.iter().map(Server::client).collect();
        let swept = traffic.sweep_and_hold(&mut primaries);
        for (primary, replica) in self.pairs() {
            // After an atomic migration each node drops the keys in its own time.
            wait_until("the replica has its primary's digest", || {
                primary.client().run("DEBUG DIGEST") == replica.client().run("DEBUG DIGEST")
            });
            assert_eq!(replica.info("stats").int("unexpected_error_replies"), 0);
        }
        traffic.link = Router::new(traffic.link.home);
        let mut entries = Vec::new();
        for stream in (0..TAGS).map(|tag| format!("expired:{{{tag}}}")) {
            let mut run = |line| traffic.link.exchange(&stream, &[line]);
            entries.extend_from_slice(run(format!("XRANGE {stream} - +")).items());
            run(format!("XTRIM {stream} MAXLEN 0")).int();
        }
        traffic.audit(&entries, swept);
        assert!(traffic.audited() > 0);
        traffic.verify(&mut Router::new(traffic.link.home), "the cluster");
        for primary in &mut primaries {
            primary.run("CONFIG SET hfe.active-expire yes");
        }
    }

    /// The AOF has the transactions that replicas were sent.
    fn check_transactions(&self) {
        let transactions: Vec<_> = self.nodes().flat_map(transactions_in_aof).collect();
        let ours = |words: &&Vec<String>| words.iter().any(|word| word.eq_ignore_ascii_case("HFE"));
        assert!(transactions.iter().any(|words| ours(&words)));
        for words in transactions.iter().filter(ours) {
            let tags = words.iter().filter_map(|word| word.split(['{', '}']).nth(1));
            assert_eq!(tags.collect::<BTreeSet<_>>().len(), 1, "crosses slots: {words:?}");
        }
    }
}

fn id(node: &Server) -> String {
    node.client().run("CLUSTER MYID").text()
}

/// The port that `node` takes for the owner of each hash tag, or 0.
fn owners(node: &Server) -> Vec<u16> {
    let replies = node.client().pipeline((0..TAGS).map(|tag| format!("EXISTS {tag}")));
    let owner = |reply: &Reply| match reply {
        Reply::Int(_) => node.port(),
        _ => redirect(reply, "MOVED").unwrap_or(0),
    };
    replies.iter().map(owner).collect()
}

fn redirect(reply: &Reply, kind: &str) -> Option<u16> {
    reply.error()?.strip_prefix(kind)?.rsplit(':').next()?.parse().ok()
}

/// The words of each transaction.
fn transactions_in_aof(node: &Server) -> Vec<Vec<String>> {
    let files = fs::read_dir(node.dir().join("appendonlydir")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let increments = paths.filter(|path| path.to_string_lossy().ends_with(".incr.aof"));
    let aof: Vec<u8> = increments.flat_map(fs::read).flatten().collect();
    let (mut rest, mut transactions, mut words) = (&aof[..], Vec::new(), Vec::new());
    while let Ok(command) = Reply::read(&mut rest) {
        match command.items()[0].text().to_uppercase().as_str() {
            "MULTI" => words.clear(),
            "EXEC" => transactions.push(words.clone()),
            _ => words.extend(command.items().iter().map(Reply::text)),
        }
    }
    transactions
}

/// A cluster client: it remembers where each key was, and follows redirects.
struct Router {
    home: u16,
    places: HashMap<String, u16>,
    clients: HashMap<u16, Client>,
}

impl Router {
    fn new(home: u16) -> Router {
        Router { home, places: HashMap::new(), clients: HashMap::new() }
    }
}

impl Link for Router {
    fn exchange(&mut self, key: &str, commands: &[String]) -> Reply {
        let place = self.places.entry(key.into()).or_insert(self.home);
        let (mut asked, mut outcome) = (None, None);
        wait_until("a node serves the key", || {
            let port = asked.unwrap_or(*place);
            let client = self.clients.entry(port).or_insert_with(|| Client::try_connect(port).unwrap());
            let asking = asked.map(|_| "ASKING");
            let mut replies = client.pipeline(asking.into_iter().chain(commands.iter().map(String::as_str)));
            let find = |kind| replies.iter().find_map(|reply| redirect(reply, kind));
            asked = find("ASK");
            if let Some(owner) = find("MOVED") {
                *place = owner;
            } else if asked.is_none() {
                outcome = replies.iter().find(|reply| is_refusal(reply)).cloned().or(replies.pop());
            }
            outcome.is_some()
        });
        outcome.unwrap()
    }
}
