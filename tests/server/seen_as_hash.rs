//! The rest of the server treats a `timedhash` as the hash that it stands for.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::{Client, Protocol, Reply, Server};
use crate::support::{outlive, wait_for_figure};

const DEADLINE: &str = "4000000000000";

/// A client of a server where `k` is a `timedhash` of `a`, with a deadline, and `b`, without.
fn with_timedhash(server: &Server) -> Client {
    let mut client = server.client();
    client.session(format!("HSET k a 1 b 2\n HPEXPIREAT k {DEADLINE} FIELDS 1 a -> [1]"));
    client
}

#[track_caller]
fn check_intact(client: &mut Client, key: &str) {
    client.session(format!("HMGET {key} a b -> ['1', '2']\n HPEXPIRETIME {key} FIELDS 2 a b -> [{DEADLINE}, -1]"));
}

/// Sets the fields named `prefix` and a number, with a TTL.
fn fill(client: &mut Client, prefix: &str, numbers: std::ops::Range<usize>) {
    let set = |n| format!("HSETEX k EX 100000 FIELDS 1 {prefix}{n} {n}");
    assert!(client.pipeline(numbers.map(set)).iter().all(|r| *r == "1"));
}

/// Follows the cursor, at the `?` in `command`, to its end. `between` runs between calls.
fn scan(client: &mut Client, command: &str, mut between: impl FnMut(&mut Client)) -> BTreeSet<String> {
    let (mut cursor, mut found) = ("0".to_owned(), BTreeSet::new());
    loop {
        let reply = client.run(command.replace('?', &cursor));
        found.extend(reply.items()[1].items().iter().map(Reply::text));
        cursor = reply.items()[0].text();
        if cursor == "0" {
            return found;
        }
        between(client);
    }
}

#[test]
fn type_and_scan_call_it_a_hash() {
    let server = Server::start();
    let mut client = with_timedhash(&server);
    client.session("HSET plain a 1\n SET string 1\n TYPE k -> hash");
    client.pipeline((0..100).map(|n| format!("SET filler{n} 1")));
    for (options, keys) in [
        ("TYPE hash", "k plain"),
        ("type HASH COUNT 3", "k plain"),
        ("MATCH k* TYPE hash", "k"),
        ("TYPE string TYPE hash", "k plain"),
        ("TYPE hash TYPE string MATCH [kps]*", "string"),
        ("TYPE timedhash", "k"),
    ] {
        let found = scan(&mut client, &format!("SCAN ? {options}"), |_| {});
        assert_eq!(Vec::from_iter(found).join(" "), keys, "{options}");
    }
}

#[test]
fn the_encoding_and_a_single_hscan_follow_the_listpack_limit() {
    let server = Server::with("hash-max-listpack-entries 100");
    let mut client = server.client();
    fill(&mut client, "f", 0..100);
    client.check("OBJECT ENCODING k", "'listpackex'");
    let reply = client.run("HSCAN k 0 COUNT 1 NOVALUES");
    assert_eq!(reply.items()[0], "'0'");
    assert_eq!(reply.items()[1].items().len(), 100);
    fill(&mut client, "f", 100..101);
    client.check("OBJECT ENCODING k", "'hashtable'");
}

#[test]
fn sort_takes_an_expired_field_for_a_missing_one() {
    let server = Server::with("hfe.active-expire no");
    let mut client = server.client();
    client.session(
        "RPUSH list 1 2
        HSET h1 weight 5 other 0
        HSET h2 weight 9 other 0
        HPEXPIRE h2 1 FIELDS 1 weight",
    );
    outlive(1);
    client.check("SORT list BY h*->weight GET # GET h*->weight", "['2', nil, '1', '5']");
}

#[test]
fn deleting_commands_remove_it() {
    let server = Server::start();
    for removal in ["DEL k", "UNLINK k", "FLUSHDB", "FLUSHALL ASYNC", "EXPIRE k 0"] {
        with_timedhash(&server).session(format!("{removal}\n EXISTS k -> 0\n HLEN k -> 0"));
        wait_for_figure(&mut server.client(), "hfe_hashes", 0);
    }
}

#[test]
fn it_keeps_its_deadlines_and_goes_on_expiring_wherever_it_is_put() {
    let server = Server::start();
    for (journey, key) in [
        ("RENAME k new", "new"),
        ("RENAMENX k new", "new"),
        ("COPY k new\n DEL k", "new"),
        ("COPY k k DB 1\n HDEL k a\n SELECT 1", "k"),
        ("MOVE k 1\n SELECT 1", "k"),
        ("SWAPDB 0 1\n SELECT 1", "k"),
    ] {
        let mut client = with_timedhash(&server);
        client.session(journey);
        check_intact(&mut client, key);
        client.check(format!("HPEXPIRE {key} 1 FIELDS 2 a b"), "[1, 1]");
        client.wait_for("DBSIZE", "0");
        client.run("FLUSHALL");
    }
}

#[test]
fn memory_usage_follows_its_contents() {
    let server = Server::start();
    let mut client = with_timedhash(&server);
    let before = client.run("MEMORY USAGE k").int();
    client.run(["HSET", "k", "big", &"v".repeat(100_000)]);
    assert!(client.run("MEMORY USAGE k").int() >= before + 100_000);
}

#[test]
fn its_digest_depends_on_values_and_deadlines_and_not_on_history() {
    let server = Server::start();
    let mut client = with_timedhash(&server);
    let digest = client.run("DEBUG DIGEST");
    client.session(format!("DEL k\n HSETEX k PXAT {DEADLINE} FIELDS 2 b 2 a 1"));
    assert_ne!(client.run("DEBUG DIGEST"), digest);
    client.run("HPERSIST k FIELDS 1 b");
    assert_eq!(client.run("DEBUG DIGEST"), digest);
    client.run("HINCRBY k a 1");
    assert_ne!(client.run("DEBUG DIGEST"), digest);
}

#[test]
fn the_key_has_a_ttl_of_its_own_which_promotion_keeps() {
    let server = Server::start();
    let mut client = server.client();
    client.session(format!(
        "HSET k a 1 b 2
        PEXPIREAT k 5000000000123
        HPEXPIREAT k {DEADLINE} FIELDS 1 a -> [1]
        PEXPIRETIME k -> 5000000000123
        PERSIST k -> 1
        TTL k -> -1"
    ));
    check_intact(&mut client, "k");
    client.run("PEXPIRE k 1");
    client.wait_for("DBSIZE", "0");
}

/// Makes `k` a plain hash with `RESTORE`'s `IDLETIME` or `FREQ`.
fn restore_plain_hash(client: &mut Client, option: &str, value: &str) {
    client.run("HSET template a 1 b 2");
    let dump = client.run("DUMP template");
    let [option, value] = [option, value].map(str::as_bytes);
    client.run([b"RESTORE", &b"k"[..], b"0", dump.bytes(), option, value]);
}

#[test]
fn promotion_keeps_the_access_frequency() {
    let server = Server::with("maxmemory-policy allkeys-lfu\n lfu-decay-time 0");
    let mut client = server.client();
    restore_plain_hash(&mut client, "FREQ", "100");
    client.check("HEXPIRE k 1000 FIELDS 1 a", "[1]");
    let frequency = client.run("OBJECT FREQ k").int();
    assert!((100..105).contains(&frequency), "{frequency}");
}

#[test]
fn promotion_leaves_the_idle_time_as_any_other_write_would() {
    let server = Server::start();
    let mut client = server.client();
    restore_plain_hash(&mut client, "IDLETIME", "100000");
    // A write is an access, unless the client opts out, as it can from 7.2 on.
    let untouched = client.call("CLIENT NO-TOUCH on") == "OK";
    client.check("HEXPIRE k 1000 FIELDS 1 a", "[1]");
    assert_eq!(client.run("OBJECT IDLETIME k").int() > 90_000, untouched);
}

#[test]
fn a_read_counts_as_an_access_and_a_look_at_the_key_does_not() {
    let server = Server::start();
    let mut client = with_timedhash(&server);
    let dump = client.run("DUMP k");
    let idle = [&b"REPLACE"[..], b"IDLETIME", b"100000"];
    client.run([&[b"RESTORE", &b"k"[..], b"0", dump.bytes()][..], &idle].concat());
    client.session("TYPE k\n OBJECT ENCODING k\n SCAN 0 TYPE hash");
    assert!(client.run("OBJECT IDLETIME k").int() > 90_000);
    client.run("HGET k a");
    assert!(client.run("OBJECT IDLETIME k").int() < 10_000);
}

/// Whether `action` breaks a `WATCH` of `k`, which must go with invalidating a cached `k`.
fn is_noticed(server: &Server, action: impl FnOnce()) -> bool {
    let mut watcher = server.client_in(Protocol::Resp3);
    watcher.session("CLIENT TRACKING on\n HGET k b\n WATCH k");
    action();
    watcher.run("MULTI");
    let broken = watcher.run("EXEC").is_nil();
    let invalidations = if broken { "[>['invalidate', ['k']]]" } else { "[]" };
    assert_eq!(format!("{:?}", watcher.pushes()), invalidations);
    broken
}

#[test]
fn every_change_breaks_watch_and_invalidates_caches() {
    let server = Server::start();
    for change in [
        "HSET k c 3",
        "HDEL k a",
        "HINCRBY k a 1",
        "HEXPIRE k 1000 FIELDS 1 b",
        "HPERSIST k FIELDS 1 a",
        "HGETEX k PERSIST FIELDS 1 a",
        "HGETDEL k FIELDS 2 a b",
    ] {
        let mut client = with_timedhash(&server);
        assert!(is_noticed(&server, || client.session(change)), "{change}");
    }
}

#[test]
fn an_expiry_breaks_watch_and_invalidates_caches() {
    let server = Server::start();
    for finder in ["HGET k a", "CONFIG SET hfe.active-expire yes"] {
        let mut client = with_timedhash(&server);
        client.session("CONFIG SET hfe.active-expire no\n HPEXPIRE k 1 FIELDS 1 a");
        outlive(1);
        let mut events = server.events();
        let expire = || {
            client.run(finder);
            assert_eq!(events.wait(), "hexpired k");
        };
        assert!(is_noticed(&server, expire), "{finder}");
    }
}

#[test]
fn a_command_that_changes_nothing_leaves_watch_and_caches_alone() {
    let server = Server::start();
    let mut client = with_timedhash(&server);
    for command in [
        "HGETALL k",
        "HDEL k none",
        "HSETNX k a 5",
        "HINCRBY k a 9223372036854775807",
        "HEXPIRE k 1000 NX FIELDS 2 a none",
        "HEXPIRE k -1 FIELDS 1 a",
        "HPERSIST k FIELDS 1 b",
        "HGETEX k FIELDS 1 a",
        "HGETDEL k FIELDS 1 none",
        "HSETEX k FNX FIELDS 1 a 5",
    ] {
        assert!(!is_noticed(&server, || drop(client.call(command))), "{command}");
    }
}

#[test]
fn hscan_returns_every_field_that_stays_while_the_hash_grows_and_shrinks() {
    const STAYING: usize = 300;
    const BATCH: usize = 500;
    let server = Server::with("hash-max-listpack-entries 16");
    let mut client = server.client();
    fill(&mut client, "stays", 0..STAYING);
    // The number of batches of other fields after each call, over and over.
    let tides: [&[usize]; 3] = [&[1, 2, 3, 4, 4, 4], &[4, 3, 2, 1, 0, 0, 0, 0], &[0, 0, 3]];
    let mut level = 0;
    for tide in tides {
        let (mut levels, mut calls) = (tide.iter().map(|batches| batches * BATCH).cycle(), 0);
        let found = scan(&mut client, "HSCAN k ? COUNT 50 NOVALUES", |client| {
            let next = levels.next().unwrap();
            fill(client, "other", level..next);
            client.pipeline((next..level).map(|n| format!("HDEL k other{n}")));
            (level, calls) = (next, calls + 1);
        });
        assert!(calls >= 3, "the scan ended before the hash changed");
        let stayed = found.iter().filter(|name| name.starts_with("stays"));
        assert_eq!(stayed.count(), STAYING, "{tide:?}");
    }
}

#[test]
fn hrandfield_is_uniform() {
    const FIELDS: usize = 300;
    const DRAWS: usize = FIELDS * 100;
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, "f", 0..FIELDS);
    for count in [-1000_i32, 3, 100, 250] {
        let per_call = count.unsigned_abs() as usize;
        let mut seen = BTreeMap::new();
        for reply in client.pipeline(vec![format!("HRANDFIELD k {count}"); DRAWS / per_call]) {
            let distinct = BTreeSet::from_iter(reply.items()).len();
            assert!(count < 0 || distinct == per_call, "repeats in {reply}");
            for name in reply.items() {
                *seen.entry(name.text()).or_insert(0.0) += 1.0;
            }
        }
        let deviation = |n| seen.get(&format!("f{n}")).unwrap_or(&0.0) - 100.0_f64;
        let chi_squared: f64 = (0..FIELDS).map(|n| deviation(n).powi(2) / 100.0).sum();
        // A fair draw averages 299, and passes 520 less than once in 10^12 runs.
        assert!(chi_squared < 520.0, "{chi_squared} with count {count}");
    }
}

mod binary_only {
    use super::*;

    #[test]
    fn sort_refuses_patterns_in_a_cluster_as_the_host_does() {
        let builder = Server::builder().cluster();
        let servers = [builder.start(), builder.without_module().start()];
        let mut clients = servers.each_ref().map(Server::client);
        for client in &mut clients {
            client.run("CLUSTER ADDSLOTSRANGE 0 16383");
        }
        for client in &mut clients {
            client.wait_for("RPUSH {t}list 1", "1");
            client.run("HSET {t}h1 f 7");
        }
        clients[0].check("HEXPIRE {t}h1 1000 FIELDS 1 f", "[1]");
        for options in ["BY h*->f", "GET h*->f", "BY {t}h*->f", "GET {t}h*->f"] {
            let command = format!("SORT {{t}}list {options}");
            let [ours, theirs] = clients.each_mut().map(|client| client.call(&command));
            assert_eq!(ours, theirs, "{command}");
        }
    }

    #[test]
    fn dump_restore_and_migrate_carry_its_deadlines() {
        let (server, target) = (Server::start(), Server::start());
        let mut client = with_timedhash(&server);
        let dump = client.run("DUMP k");
        client.run([b"RESTORE", &b"new"[..], b"0", dump.bytes()]);
        check_intact(&mut client, "new");
        client.check(format!("MIGRATE 127.0.0.1 {} k 0 60000", target.port()), "OK");
        client.check("EXISTS k", "0");
        check_intact(&mut target.client(), "k");
    }
}
