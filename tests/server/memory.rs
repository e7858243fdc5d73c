//! Our memory in the host's hands: counted, limited, evicted, freed and defragmented.

use fastrand::Rng;

use crate::bulk::{FAR, fill, names};
use crate::harness::{Client, Reply, Server, now_ms, skip, wait_until};
use crate::support::{figure, outlive, wait_for_figure};
use crate::traffic::Traffic;

/// Latency histograms would be allocated at each command's first use.
const STEADY: &str = "latency-tracking no\nslowlog-log-slower-than -1";

/// Without the buffers of clients, which come and go.
fn used(client: &mut Client) -> i64 {
    client.run("SCRIPT FLUSH SYNC");
    let info = client.info("memory");
    info.int("used_memory") - info.int("mem_clients_normal")
}

#[test]
fn memory_usage_is_within_a_tenth_of_what_the_host_has_allocated() {
    for (keys, fields, size) in [(1, 200_000, 8), (2000, 100, 8), (20, 1000, 300), (1, 100, 50_000)] {
        let server = Server::with(STEADY);
        let (mut client, keys) = (server.client(), names("k", keys));
        let before = used(&mut client);
        fill(&mut client, &keys, 0..fields, size, FAR);
        let usages = client.pipeline(keys.iter().map(|key| format!("MEMORY USAGE {key}")));
        let reported: i64 = usages.iter().map(Reply::int).sum();
        let actual = used(&mut client) - before;
        let shape = format!("{} × {fields} × {size} bytes: {reported} of {actual}", keys.len());
        assert!(actual as usize > keys.len() * fields * size, "not all is counted: {shape}");
        assert!((reported - actual).abs() < actual / 10, "{shape}");
    }
}

/// Three groups of equal hashes: `cold` ones are idle and have the nearest key TTLs, `hot` ones
/// are in use, and `lasting` ones are in use and have no key TTL.
fn three_groups(client: &mut Client, policy: &str, each: usize) {
    fill(client, &["model"], 0..50, 200, FAR);
    let dump = client.run("DUMP model");
    client.run("DEL model");
    let (usage, cold, hot) = if policy.ends_with("lfu") { ("FREQ", "0", "200") } else { ("IDLETIME", "100000", "0") };
    for (group, ttl, level) in [("cold", "1000000", cold), ("hot", "9000000", hot), ("lasting", "0", hot)] {
        for key in names(group, each) {
            client.run([b"RESTORE", key.as_bytes(), ttl.as_bytes(), dump.bytes(), usage.as_bytes(), level.as_bytes()]);
        }
    }
}

#[test]
fn each_policy_evicts_the_keys_that_it_would_among_plain_hashes() {
    const EACH: usize = 200;
    for (policy, losers) in [
        ("noeviction", &[][..]),
        ("allkeys-lru", &["cold"]),
        ("allkeys-lfu", &["cold"]),
        ("allkeys-random", &["cold", "hot", "lasting"]),
        ("volatile-lru", &["cold"]),
        ("volatile-lfu", &["cold"]),
        ("volatile-ttl", &["cold"]),
        ("volatile-random", &["cold", "hot"]),
    ] {
        let server = Server::with(format!(
            "maxmemory-policy {policy}
             maxmemory-samples 64
             maxmemory-eviction-tenacity 100
             lazyfree-lazy-eviction no"
        ));
        let mut client = server.client();
        three_groups(&mut client, policy, EACH);
        let limit = client.info("memory").int("used_memory") - client.run("MEMORY USAGE cold0").int() * EACH as i64 / 2;
        client.run(format!("CONFIG SET maxmemory {limit}"));
        client.run("CONFIG SET maxmemory 0");

        for group in ["cold", "hot", "lasting"] {
            let left = client.run(format!("KEYS {group}*")).items().len();
            assert_eq!(left < EACH, losers.contains(&group), "{policy} left {left} {group} keys");
        }
        let (keys, info) = (client.run("DBSIZE").int(), client.info("hfe"));
        assert_eq!(info.int("hfe_hashes"), keys, "{policy}");
        assert_eq!(info.int("hfe_fields_with_ttl"), keys * 50, "{policy}");
    }
}

#[test]
fn index_entries_go_with_evicted_keys() {
    let server = Server::with("maxmemory-policy allkeys-random");
    let mut client = server.client();
    fill(&mut client, &names("k", 20_000), 0..1, 8, FAR);
    assert_eq!(figure(&mut client, "hfe_index_entries"), 20_000);
    client.run("CONFIG SET maxmemory 1");
    client.wait_for("DBSIZE", "0");
    wait_for_figure(&mut client, "hfe_index_entries", 0);
}

#[test]
fn a_full_server_refuses_writes_that_may_grow_and_serves_the_rest() {
    let server = Server::start();
    let mut client = server.client();
    client.run(format!("HSETEX k PXAT {FAR} FIELDS 5 a 1 b 2 c 3 d 4 e 5"));
    client.run("CONFIG SET maxmemory 1");
    for write in [
        "HSET k new 1",
        "HMSET k new 1",
        "HSETNX k new 1",
        "HINCRBY k a 1",
        "HINCRBYFLOAT k a 1",
        "HSETEX k EX 10 FIELDS 1 new 1",
        "HSETEX other EX 10 FIELDS 1 new 1",
        "HFE HSET k new 1",
        "HFE.SET k new 1",
        "HFE.INCREX k a",
    ] {
        client.check(write, "(error) OOM ...");
    }
    client.session(format!(
        "HLEN k                     -> 5
         HGET k a                   -> '1'
         HPEXPIRETIME k FIELDS 1 a  -> [{FAR}]
         HFE.GET k FIELDS 1 a       -> [['1', {FAR}]]
         HPERSIST k FIELDS 1 a      -> [1]
         HDEL k b                   -> 1
         HGETDEL k FIELDS 1 c       -> ['3']
         HFE.DELEX k d IFEQ 4       -> 1
         DEL k                      -> 1"
    ));
}

#[test]
fn a_full_server_still_sweeps_and_writes_its_expiry_stream() {
    let server = Server::with("hfe.active-expire no\nhfe.expiry-streams \"k expired\"");
    let mut client = server.client();
    client.session(
        "HSETEX k PX 1 FIELDS 2 a 1 b 2
         CONFIG SET maxmemory 1 hfe.active-expire yes",
    );
    client.wait_for("EXISTS k", "0");
    client.check("XLEN expired", "2");
}

#[test]
fn a_million_fields_are_freed_off_the_main_thread_when_asked() {
    let server = Server::with("lazyfree-lazy-user-del no\nlazyfree-lazy-server-del no");
    let mut client = server.client();
    fill(&mut client, &["model"], 0..1_000_000, 1, FAR);
    let freed = |client: &mut Client| {
        wait_until("nothing waits to be freed", || client.info("memory").int("lazyfree_pending_objects") == 0);
        client.info("memory").int("lazyfreed_objects")
    };
    client.session("COPY model k\nDEL k");
    assert_eq!(freed(&mut client), 0);

    for lines in [
        "UNLINK k",
        "CONFIG SET lazyfree-lazy-user-del yes\nDEL k",
        "CONFIG SET lazyfree-lazy-server-del yes\nSET k string",
        "CONFIG SET lazyfree-lazy-expire yes\nPEXPIRE k 1",
        "EXPIRE k 1000\nCONFIG SET lazyfree-lazy-eviction yes maxmemory-policy volatile-ttl maxmemory 1",
        "FLUSHALL ASYNC",
    ] {
        client.session("CONFIG SET maxmemory 0\nCOPY model k REPLACE");
        let before = freed(&mut client);
        client.session(lines);
        wait_until(&format!("{lines:?} has freed in the background"), || freed(&mut client) > before);
    }
    assert_eq!(figure(&mut client, "hfe_fields"), 0);
}

/// Takes `count` keys down each road that a key's life can take, and flushes what is left.
fn live_and_flush(client: &mut Client, prefix: &str, count: usize, flush: &str) {
    let keys = names(prefix, count);
    fill(client, &keys, 0..3, 8, FAR);
    fill(client, &[prefix], 0..count * 5, 300, now_ms() + 100);
    let fates = [
        "DEL @",
        "UNLINK @",
        "RENAME @ @:renamed",
        "COPY @ @:copy DB 1",
        "MOVE @ 2",
        "SET @ string",
        "PEXPIRE @ 1",
        "HDEL @ f0 f1 f2",
        "HPERSIST @ FIELDS 3 f0 f1 f2",
        "HPEXPIRE @ 1 FIELDS 3 f0 f1 f2",
        "HFE.EXPORT @ DROPTTL",
    ];
    let lines = keys.iter().zip(fates.iter().cycle()).map(|(key, fate)| fate.replace('@', key));
    assert!(client.pipeline(lines).iter().all(|reply| reply.error().is_none()));
    outlive(100);
    client.session(format!("SWAPDB 0 1\nDEBUG RELOAD\n{flush}"));
}

#[test]
fn memory_is_back_where_it_began_after_churn_and_a_flush() {
    let server = Server::with(STEADY);
    let mut client = server.client();
    let mut churn = |seed, keys, flush| {
        Traffic::new(server.client(), 4, Rng::with_seed(seed)).run(keys / 20);
        live_and_flush(&mut server.client(), &format!("k{seed}:"), keys, flush);
        wait_until("the other clients are gone", || client.info("clients").int("connected_clients") == 1);
        used(&mut client)
    };
    // The host allocates some things at their first use, and keeps them.
    let start = churn(0, 500, "FLUSHALL SYNC");
    for (seed, flush) in [(1, "FLUSHALL SYNC"), (2, "FLUSHALL ASYNC")] {
        churn(seed, 20_000, flush);
        let mut client = server.client();
        wait_until(&format!("{flush} has given all back"), || used(&mut client) < start + 64 * 1024);
    }
}

mod binary_only {
    use super::*;

    #[test]
    fn active_defrag_moves_pages_and_changes_no_data() {
        // The host hands over a small value at once, and a large one in steps.
        for most_at_once in [1, 100_000_000] {
            let server = Server::with(format!(
                "hz 100
                 active-defrag-ignore-bytes 1
                 active-defrag-threshold-lower 1
                 active-defrag-cycle-min 50
                 active-defrag-cycle-max 75
                 active-defrag-max-scan-fields {most_at_once}"
            ));
            let mut client = server.client();
            for start in (0..100_000).step_by(200) {
                fill(&mut client, &["kept", "a", "b", "c"], start..start + 200, 20, FAR);
            }
            client.run("DEL a b c");
            let digest = client.run("DEBUG DIGEST");
            if client.call("CONFIG SET activedefrag yes").error().is_some() {
                return skip("this server was built without active defrag");
            }
            // With a single key, the host has next to nothing of its own to move.
            wait_until("pages have moved", || client.info("stats").int("active_defrag_hits") > 500);
            assert_eq!(client.run("DEBUG DIGEST"), digest);
            client.run("HPEXPIRE kept 1 FIELDS 1 f7");
            wait_for_figure(&mut client, "hfe_fields", 99_999);
        }
    }
}
