//! `HFE.SET`, `HFE.DELEX`, `HFE.GET`, `HFE.NEXT` and `HFE.INCREX`.
//!
//! `differential` checks what they share with `SET` and `INCREX`.

use crate::harness::{Client, Protocol, Server};
use crate::native_hosts::native_host;
use crate::support::{make_stale, outlive, promoted_keys, unswept_server};

const FAR: i64 = 4_000_000_000_000;
const NO_ROOM: &str = "(error) ERR MAXLEN cannot be met without removing fields that have no TTL";

/// `@1`, `@2` and so on stand for far deadlines, in that order.
fn dated(text: &str) -> String {
    text.replace('@', &(FAR / 10).to_string())
}

/// Runs a test where we keep the TTLs, and where the host does. Neither sweeps.
fn in_both_modes(test: impl Fn(&mut Client)) {
    test(&mut unswept_server().client());
    if let Some(builder) = native_host() {
        let server = builder.start();
        let mut client = server.client_in(Protocol::Resp3);
        client.run("DEBUG SET-ACTIVE-EXPIRE 0");
        println!("with the host's own TTLs");
        test(&mut client);
        assert_eq!(promoted_keys(&mut client), [""; 0]);
    }
}

fn session(lines: &str) {
    in_both_modes(|client| client.session(dated(lines)));
}

/// Gives `k` the fields `f0`, `f1` and so on, whose deadlines are in that order, in a shuffled order of arrival.
fn fill(client: &mut Client, count: i64) {
    let mut numbers: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    client.pipeline(numbers.iter().map(|n| format!("HFE.SET k f{n} v{n} PXAT {}", FAR + n * n)));
}

/// What `HFE.NEXT` says of those fields.
fn listing(numbers: impl Iterator<Item = i64>) -> String {
    let entries: Vec<_> = numbers.map(|n| format!("['f{n}', 'v{n}', {}]", FAR + n * n)).collect();
    format!("[{}]", entries.join(", "))
}

#[test]
fn maxlen_removes_the_soonest_deadlines_first_and_never_the_field_it_sets() {
    session(
        "HFE.SET k c 3 PXAT @5 MAXLEN 3     -> OK
         HFE.SET k a 1 PXAT @3 MAXLEN 3     -> OK
         HFE.SET k b 2 PXAT @4 MAXLEN 3     -> OK
         HFE.SET k b 2 KEEPTTL MAXLEN 3     -> OK
         HLEN k                             -> 3
         HFE.SET k d 4 PXAT @1 MAXLEN 3     -> OK
         HFE.NEXT k COUNT 9                 -> [['d', '4', @1], ['b', '2', @4], ['c', '3', @5]]
         HFE.SET k d 5 KEEPTTL GET MAXLEN 2 -> '4'
         HFE.NEXT k COUNT 9                 -> [['d', '5', @1], ['c', '3', @5]]
         HFE.SET k e 6 MAXLEN 1             -> OK
         HKEYS k                            -> ['e']",
    );
}

#[test]
fn maxlen_counts_fields_without_a_ttl_and_spares_them() {
    session(&format!(
        "HSET k p 1 q 2
         HFE.SET k a 1 PXAT @1 MAXLEN 3 -> OK
         HFE.SET k b 2 PXAT @2 MAXLEN 3 -> OK
         HMGET k p q a b                -> ['1', '2', nil, '2']
         HFE.SET k c 3 PXAT @3 MAXLEN 2 -> {NO_ROOM}
         HFE.SET k p 9 MAXLEN 2         -> OK
         HMGET k p q b c                -> ['9', '2', nil, nil]"
    ));
}

#[test]
fn maxlen_caps_a_plain_hash_by_refusing() {
    in_both_modes(|client| {
        client.session(dated(&format!(
            "HFE.SET k a 1 MAXLEN 2         -> OK
             HFE.SET k b 2 MAXLEN 2         -> OK
             HFE.SET k c 3 MAXLEN 2         -> {NO_ROOM}
             HFE.SET k c 3 PXAT @1 MAXLEN 2 -> {NO_ROOM}
             HFE.SET k b 4 MAXLEN 2         -> OK
             HFE.SET k b 5 MAXLEN 1         -> {NO_ROOM}
             HMGET k a b c                  -> ['1', '4', nil]
             SCAN 0 TYPE timedhash          -> ['0', []]"
        )));
    });
}

#[test]
fn maxlen_makes_no_room_for_a_field_that_is_not_stored() {
    session(
        "HFE.SET k a 1 PXAT @1
         HFE.SET k b 2 PXAT @2
         HFE.SET k c 3 XX MAXLEN 1     -> nil
         HFE.SET k a 3 IFEQ 9 MAXLEN 1 -> nil
         HFE.SET k c 3 PXAT 1 MAXLEN 2 -> OK
         HFE.NEXT k COUNT 9            -> [['a', '1', @1], ['b', '2', @2]]
         HFE.SET k c 3 PXAT 1 MAXLEN 1 -> OK
         HKEYS k                       -> ['b']",
    );
}

#[test]
fn maxlen_does_not_count_expired_fields() {
    in_both_modes(|client| {
        client.session(dated("HSET k p 1\n HFE.SET k a 1 PXAT @1\n HFE.SET k x 1 PX 20\n HFE.SET k y 1 PX 20"));
        outlive(20);
        client.session(dated(
            "HFE.SET k b 2 PXAT @2 MAXLEN 3     -> OK
             HFE.NEXT k COUNT 9                 -> [['a', '1', @1], ['b', '2', @2]]
             HFE.SET k x 3 PXAT @3 GET MAXLEN 3 -> nil
             HFE.NEXT k COUNT 9                 -> [['b', '2', @2], ['x', '3', @3]]
             HGET k p                           -> '1'",
        ));
    });
}

#[test]
fn maxlen_cuts_a_large_hash_down_to_its_latest_deadlines() {
    in_both_modes(|client| {
        fill(client, 5000);
        for cap in [5000, 4999, 3000, 10] {
            client.check(format!("HFE.SET k kept 1 MAXLEN {cap}"), "OK");
            client.check("HLEN k", cap.to_string());
            client.check("HFE.NEXT k COUNT 5000", listing(5001 - cap..5000));
        }
    });
}

#[test]
fn delex_deletes_a_field_only_if_its_value_meets_the_condition() {
    for setup in ["HSET k a 1 b 2 c 3", "HSET k a 1 b 2 c 3\n HPEXPIREAT k @1 FIELDS 2 a b"] {
        session(&format!(
            "HFE.DELEX k a         -> 0
             {setup}
             HFE.DELEX k a IFEQ 01 -> 0
             HFE.DELEX k a IFNE 1  -> 0
             HFE.DELEX k z IFNE 1  -> 0
             HFE.DELEX k z IFEQ '' -> 0
             HLEN k                -> 3
             HFE.DELEX k a ifeq 1  -> 1
             HFE.DELEX k b IFNE 1  -> 1
             HKEYS k               -> ['c']
             HFE.DELEX k c         -> 1
             EXISTS k              -> 0"
        ));
    }
}

#[test]
fn get_gives_each_value_with_its_deadline() {
    session(
        "HFE.GET k FIELDS 2 a b     -> [nil, nil]
         HSET k a 1 b ''
         HFE.GET k FIELDS 2 a z     -> [['1', -1], nil]
         HPEXPIREAT k @1 FIELDS 1 a
         HFE.GET k fields 4 a b z a -> [['1', @1], ['', -1], nil, ['1', @1]]",
    );
}

#[test]
fn next_follows_each_change_of_a_deadline() {
    session(
        "HFE.NEXT k                 -> []
         HSET k a 1 b 2 c 3
         HFE.NEXT k                 -> []
         HPEXPIREAT k @2 FIELDS 1 a
         HPEXPIREAT k @1 FIELDS 1 b
         HFE.NEXT k                 -> [['b', '2', @1]]
         HPEXPIREAT k @3 FIELDS 1 b
         HFE.NEXT k count 3         -> [['a', '1', @2], ['b', '2', @3]]
         HPERSIST k FIELDS 1 a
         HFE.NEXT k                 -> [['b', '2', @3]]
         HSET k b 4
         HFE.NEXT k                 -> []",
    );
}

#[test]
fn next_lists_a_large_hash_in_order_without_its_untimed_and_expired_fields() {
    in_both_modes(|client| {
        fill(client, 6000);
        client.check("HFE.NEXT k COUNT 100", listing(0..100));
        client.pipeline((0..6000).step_by(3).map(|n| format!("HPERSIST k FIELDS 1 f{n}")));
        client.pipeline((1..6000).step_by(3).map(|n| format!("HPEXPIRE k 20 FIELDS 1 f{n}")));
        outlive(20);
        client.check("HFE.NEXT k", listing(2..3));
        client.check("HFE.NEXT k COUNT 6000", listing((2..6000).step_by(3)));
    });
}

#[test]
fn next_lists_fields_with_equal_deadlines_once_each() {
    in_both_modes(|client| {
        client.pipeline((0..2000).map(|n| format!("HFE.SET k f{n} v PXAT {}", FAR + n % 2)));
        let reply = client.run("HFE.NEXT k COUNT 5000");
        let mut listed: Vec<_> = reply.items().iter().map(|e| (e.items()[2].int(), e.items()[0].text())).collect();
        assert!(listed.is_sorted_by_key(|entry| entry.0));
        let mut expected: Vec<_> = (0..2000).map(|n| (FAR + n % 2, format!("f{n}"))).collect();
        expected.sort();
        listed.sort();
        assert_eq!(listed, expected);
    });
}

#[test]
fn an_expired_field_is_absent_for_each_of_them() {
    in_both_modes(|client| {
        for lines in [
            "HFE.SET k a 5 XX -> nil",
            "HFE.SET k a 5 IFEQ 1 GET -> nil\n HGET k a -> nil",
            "HFE.SET k a 5 NX KEEPTTL -> OK\n HFE.GET k FIELDS 1 a -> [['5', -1]]",
            "HFE.DELEX k a IFEQ 1 -> 0",
            "HFE.GET k FIELDS 2 a b -> [nil, ['2', -1]]",
            "HFE.NEXT k -> []",
            "HFE.INCREX k a -> [1, 1]\n HFE.GET k FIELDS 1 a -> [['1', -1]]",
            "HFE.INCREX k a UBOUND 1 PXAT @1 ENX -> [1, 1]\n HFE.NEXT k -> [['a', '1', @1]]",
        ] {
            make_stale(client);
            client.session(dated(lines));
        }
    });
}

#[test]
fn each_write_raises_its_events_and_replicates_its_outcome() {
    let server = Server::start();
    let (mut client, mut events, mut stream) = (server.client(), server.events(), server.replication_stream());
    // Where the host's hashes have TTLs, its own `HSET` writes to them and raises the event.
    let plain_increment = if server.host().has_field_ttls() { "hset" } else { "hincrby" };
    for (command, raised, replicated) in [
        ("HFE.SET k a 1 NX", "hset", "HSET k a 1"),
        ("HFE.SET k a 2 IFEQ 1 PXAT @1 GET", "hset hexpire", "HFE HSETEX k PXAT @1 FIELDS 1 a 2"),
        ("HFE.SET k a 3 KEEPTTL", "hset", "HFE HSETEX k KEEPTTL FIELDS 1 a 3"),
        (
            "HFE.SET k n 1 PXAT @2 MAXLEN 1",
            "hset hexpire hdel",
            "MULTI; HFE HSETEX k PXAT @2 FIELDS 1 n 1; HDEL k a; EXEC",
        ),
        ("HFE.INCREX k n PXAT @3 ENX", "hincrby", "HFE HSETEX k KEEPTTL FIELDS 1 n 2"),
        ("HFE.INCREX k n BYINT 9 UBOUND 5 SATURATE PXAT @3", "hincrby hexpire", "HFE HSETEX k PXAT @3 FIELDS 1 n 5"),
        (
            "HFE.INCREX k n BYFLOAT 0.5 PERSIST",
            "hincrbyfloat hpersist",
            "MULTI; HFE HSETEX k KEEPTTL FIELDS 1 n 5.5; HFE HPERSIST k FIELDS 1 n; EXEC",
        ),
        ("HFE.SET k b 1", "hset", "HFE HSET k b 1"),
        ("HFE.SET k b 2 PXAT 1", "hset hdel", "HDEL k b"),
        ("HFE.DELEX k n IFEQ 5.5", "hdel del", "HDEL k n"),
        ("HFE.INCREX k n", plain_increment, "HSET k n 1"),
        ("HFE.DELEX k n", "hdel del", "HDEL k n"),
    ] {
        client.run(dated(command));
        assert_eq!(events.take().join(" ").replace(" k", ""), raised, "{command}");
        let mut sent = stream.take_all();
        sent.retain(|line| !line.starts_with("SELECT"));
        assert_eq!(sent.join("; "), dated(replicated), "{command}");
    }
}

#[test]
fn a_relative_ttl_is_replicated_as_its_deadline() {
    let server = Server::start();
    let (mut client, mut stream) = (server.client(), server.replication_stream());
    for (field, command) in [("a", "HFE.SET k a 1 EX 1000"), ("n", "HFE.INCREX k n PX 2000000")] {
        client.run(command);
        let deadline = client.run(format!("HPEXPIRETIME k FIELDS 1 {field}")).items()[0].int();
        assert_eq!(stream.take(), [format!("HFE HSETEX k PXAT {deadline} FIELDS 1 {field} 1")]);
    }
}

#[test]
fn a_refusal_changes_nothing_and_tells_nobody() {
    for builder in [Some(Server::builder()), native_host()].into_iter().flatten() {
        let server = builder.start();
        let mut client = server.client();
        client
            .session(dated("SET s 1\n HSET k p x q 2\n HFE.SET k a 1 PXAT @1\n HSET plain p x\n WATCH s k plain new"));
        let (mut events, mut stream) = (server.events(), server.replication_stream());
        let before = client.run("DEBUG DIGEST");
        client.session(format!(
            "HFE.SET k b 1 EX 100 GET MAXLEN 2      -> {NO_ROOM}
             HFE.SET k a 2 MAXLEN 2                 -> {NO_ROOM}
             HFE.SET plain b 1 EX 100 MAXLEN 1      -> {NO_ROOM}
             HFE.SET k b 1 MAXLEN 0                 -> (error) ERR MAXLEN must be a positive integer
             HFE.SET k b 1 MAXLEN -1                -> (error) ERR MAXLEN must be a positive integer
             HFE.SET k b 1 MAXLEN                   -> (error) ERR syntax error
             HFE.SET plain p 1 NX EX 100            -> nil
             HFE.SET new a 1 XX EX 100              -> nil
             HFE.INCREX k a UBOUND 1 EX 100         -> [1, 0]
             HFE.INCREX new a UBOUND 0 EX 100       -> [0, 0]
             HFE.INCREX plain p EX 100              -> (error) ERR value is not an integer or out of range
             HFE.DELEX k a IFEQ 2                   -> 0
             HFE.DELEX k a IFEQ                     -> (error) ERR syntax error
             HFE.DELEX k a IFGT 0                   -> (error) ERR syntax error
             HFE.DELEX k a IFEQ 1 IFNE 2            -> (error) ERR syntax error
             HFE.GET k FIELDS 2 a                   -> (error) ERR The `numfields` parameter must match...
             HFE.GET k a p q                        -> (error) ERR Mandatory argument FIELDS is missing...
             HFE.NEXT k COUNT 0                     -> (error) ERR COUNT must be a positive integer
             HFE.NEXT k 2                           -> (error) ERR syntax error
             HFE.SET s a 1                          -> (error) WRONGTYPE...
             HFE.INCREX s a                         -> (error) WRONGTYPE...
             HFE.DELEX s a                          -> (error) WRONGTYPE...
             HFE.GET s FIELDS 1 a                   -> (error) WRONGTYPE...
             HFE.NEXT s                             -> (error) WRONGTYPE...
             MULTI
             EXEC                                   -> []"
        ));
        assert_eq!(client.run("DEBUG DIGEST"), before);
        assert_eq!([events.take(), stream.take()].concat(), [""; 0]);
    }
}

mod binary_only {
    use super::*;

    #[test]
    fn on_native_hashes_they_reach_a_replica_that_has_no_module() {
        let Some(builder) = native_host() else {
            return;
        };
        let (primary, replica) = (builder.start(), builder.without_module().start());
        replica.follow(&primary);
        primary.client().session(dated(
            "HFE.SET k a 1 PXAT @1
             HFE.SET k b 2 PXAT @2
             HFE.SET k c 3 PXAT @3 MAXLEN 2
             HFE.INCREX k b BYFLOAT 0.5
             HFE.INCREX k c PERSIST
             HFE.INCREX k d PXAT @4
             HFE.DELEX k d IFEQ 1",
        ));
        replica.catch_up_with(&primary);
        replica.client().session(dated(
            "HMGET k a b c d             -> [nil, '2.5', '4', nil]
             HPEXPIRETIME k FIELDS 2 b c -> [@2, -1]",
        ));
    }
}
