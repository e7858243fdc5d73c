//! Each command does what its page says, in both protocols.

use crate::harness::{Client, Protocol, Reply, Server, now_ms};
use crate::support::{at_once, promoted_keys};

/// Runs `test` in each protocol, where `k` has `a` 1 with a deadline, and `b` 2 without.
fn on_a_timed_hash(test: impl Fn(&mut Client)) {
    let server = Server::start();
    for protocol in Protocol::BOTH {
        let mut client = server.client_in(protocol);
        client.session(
            "FLUSHALL
             HSET k a 1 b 2
             HPEXPIREAT k 4000000000000 FIELDS 1 a -> [1]",
        );
        assert_eq!(promoted_keys(&mut client), ["k"]);
        test(&mut client);
    }
}

fn check_session(lines: &str) {
    on_a_timed_hash(|client| client.session(lines));
}

#[test]
fn a_field_goes_when_its_ttl_runs_out_and_replicas_are_told() {
    let server = Server::start();
    let mut client = server.client();
    let (mut events, mut stream) = (server.events(), server.replication_stream());
    let start = now_ms();
    let replies = client.pipeline([
        "HSET session a 1 b 2",
        "HEXPIRE session 5 FIELDS 1 a",
        "HTTL session FIELDS 2 a b",
        "HGET session a",
        "TYPE session",
    ]);
    assert_eq!(Reply::Array(replies), "[2, [1], [5, -1], '1', hash]");

    for event in ["hset session", "hexpire session", "hexpired session"] {
        assert_eq!(events.wait(), event);
    }
    assert!(now_ms() >= start + 5000);
    assert_eq!(stream.take()[2..], ["HDEL session a"]);
    client.check("HGETALL session", "['b', '2']");
}

#[test]
fn a_deadline_is_set_and_read_in_seconds_or_milliseconds() {
    check_session(
        "HEXPIREAT k 4100000000 FIELDS 2 a zz    -> [1, -2]
         HPEXPIRETIME k FIELDS 3 a b zz          -> [4100000000000, -1, -2]
         HPEXPIREAT k 4200000000001 FIELDS 1 a   -> [1]
         HEXPIRETIME k FIELDS 3 a b zz           -> [4200000001, -1, -2]",
    );
}

#[test]
fn a_ttl_is_set_and_read_in_seconds_or_milliseconds() {
    on_a_timed_hash(|client| {
        at_once(
            client,
            "HEXPIRE k 100 FIELDS 1 a
             HPTTL k FIELDS 3 a b zz
             HPEXPIRE k 100001 FIELDS 1 a
             HTTL k FIELDS 3 a b zz",
            "[[1], [100000, -1, -2], [1], [101, -1, -2]]",
        );
    });
}

#[test]
fn conditions_take_a_field_without_a_ttl_to_live_for_ever() {
    for (condition, deadline, replies, deadlines) in [
        ("NX", 5, "[0, 1]", "[4000000000, 5000000000]"),
        ("XX", 5, "[1, 0]", "[5000000000, -1]"),
        ("GT", 5, "[1, 0]", "[5000000000, -1]"),
        ("GT", 4, "[0, 0]", "[4000000000, -1]"),
        ("LT", 4, "[0, 1]", "[4000000000, 4000000000]"),
        ("LT", 3, "[1, 1]", "[3000000000, 3000000000]"),
    ] {
        check_session(&format!(
            "HEXPIREAT k {deadline}000000000 {condition} FIELDS 2 a b  -> {replies}
             HEXPIRETIME k FIELDS 2 a b                                -> {deadlines}"
        ));
    }
}

#[test]
fn a_missing_key_has_only_missing_fields() {
    check_session(
        "HEXPIRE none 100 FIELDS 2 a b    -> [-2, -2]
         HTTL none FIELDS 1 a             -> [-2]
         HPERSIST none FIELDS 1 a         -> [-2]
         HGETEX none EX 100 FIELDS 1 a    -> [nil]
         HGETDEL none FIELDS 1 a          -> [nil]
         HSETEX none FXX FIELDS 1 a 1     -> 0
         EXISTS none                      -> 0",
    );
}

#[test]
fn hpersist_drops_a_ttl_and_keeps_the_value() {
    check_session(
        "HPERSIST k FIELDS 3 a b zz  -> [1, -1, -2]
         HTTL k FIELDS 1 a           -> [-1]
         HGET k a                    -> '1'",
    );
}

#[test]
fn hsetex_sets_keeps_or_drops_the_ttl_with_the_value() {
    check_session(
        "HSETEX k KEEPTTL FIELDS 2 a 3 c 4           -> 1
         HEXPIRETIME k FIELDS 2 a c                  -> [4000000000, -1]
         HSETEX k EXAT 5000000000 FIELDS 2 b 5 d 6   -> 1
         HSETEX k FIELDS 1 a 7                       -> 1
         HEXPIRETIME k FIELDS 3 a b d                -> [-1, 5000000000, 5000000000]
         HMGET k a b c d                             -> ['7', '5', '4', '6']",
    );
}

#[test]
fn hsetex_writes_all_fields_or_none() {
    check_session(
        "HSETEX k FNX EX 1000 FIELDS 2 c 3 a 3   -> 0
         HSETEX k FXX EX 1000 FIELDS 2 a 3 c 3   -> 0
         HMGET k a c                             -> ['1', nil]
         HSETEX k FNX EX 1000 FIELDS 2 c 3 d 4   -> 1
         HSETEX k FXX EX 1000 FIELDS 2 a 5 c 6   -> 1
         HMGET k a c d                           -> ['5', '6', '4']",
    );
}

#[test]
fn hgetex_returns_values_and_then_changes_their_ttls() {
    check_session(
        "HGETEX k FIELDS 2 a zz                   -> ['1', nil]
         HGETEX k EXAT 5000000000 FIELDS 1 b      -> ['2']
         HEXPIRETIME k FIELDS 2 a b               -> [4000000000, 5000000000]
         HGETEX k PERSIST FIELDS 1 a              -> ['1']
         HGETEX k PXAT 1 FIELDS 1 b               -> ['2']
         HEXPIRETIME k FIELDS 2 a b               -> [-1, -2]",
    );
}

#[test]
fn removing_the_last_field_removes_the_key() {
    for removal in [
        "HGETDEL k FIELDS 3 a zz b  -> ['1', nil, '2']",
        "HDEL k a zz b              -> 2",
        "HEXPIRE k 0 FIELDS 2 a b   -> [2, 2]",
    ] {
        check_session(&format!("{removal}\nEXISTS k -> 0"));
    }
}

#[test]
fn overwriting_a_value_drops_its_ttl() {
    for write in ["HSET k a 5 c 3 -> 1", "HMSET k a 5 -> OK"] {
        check_session(&format!(
            "{write}
             HGET k a           -> '5'
             HTTL k FIELDS 1 a  -> [-1]"
        ));
    }
}

#[test]
fn incrementing_a_value_keeps_its_ttl() {
    check_session(
        "HINCRBY k a 9               -> 10
         HINCRBYFLOAT k a 0.1        -> '10.1'
         HINCRBY k c -3              -> -3
         HSETNX k a 0                -> 0
         HSETNX k d 0                -> 1
         HEXPIRETIME k FIELDS 3 a c d -> [4000000000, -1, -1]",
    );
}

#[test]
fn ordinary_reads_see_fields_with_and_without_ttls() {
    on_a_timed_hash(|client| {
        client.session(
            "HLEN k          -> 2
             HMGET k b zz a  -> ['2', nil, '1']
             HSTRLEN k a     -> 1
             HSTRLEN k zz    -> 0
             HEXISTS k a     -> 1
             HEXISTS k zz    -> 0",
        );
        assert_eq!(client.run("HKEYS k").sorted(), "['a', 'b']");
        assert_eq!(client.run("HVALS k").sorted(), "['1', '2']");
        assert_eq!(client.run("HRANDFIELD k 5").sorted(), "['a', 'b']");
        assert_eq!(client.run("HGETALL k").sorted_map(), "{'a': '1', 'b': '2'}");
        client.session(
            "HSCAN k 0 MATCH a            -> ['0', ['a', '1']]
             HSCAN k 0 MATCH b NOVALUES   -> ['0', ['b']]",
        );
    });
}

#[test]
fn replies_take_the_shape_of_the_protocol() {
    let server = Server::start();
    server.client().run("HSETEX k EX 1000 FIELDS 1 a 1");
    for (protocol, nil, all, random) in [
        (Protocol::Resp2, Reply::NilBulk, "['a', '1']", "['a', '1']"),
        (Protocol::Resp3, Reply::Null, "{'a': '1'}", "[['a', '1']]"),
    ] {
        let mut client = server.client_in(protocol);
        client.check("HGETALL k", all);
        client.check("HRANDFIELD k 1 WITHVALUES", random);
        assert_eq!(client.call("HGET k zz"), nil);
        assert_eq!(client.call("HGETEX k FIELDS 1 zz"), Reply::Array(vec![nil]));
    }
}

#[test]
fn names_and_values_may_hold_any_bytes() {
    on_a_timed_hash(|client| {
        let (key, name) = (&b"\xff\0"[..], &b"\0\r\n\xfe"[..]);
        client.run([b"HSET", key, name, b"", b"", name]);
        client.check([b"HEXPIRE", key, b"1000", b"FIELDS", b"1", name], "[1]");
        client.check([b"HMGET", key, name, b""], r"['', '\x00\r\n\xfe']");
    });
}

#[test]
fn each_write_raises_its_events() {
    let server = Server::start();
    let (mut client, mut events) = (server.client(), server.events());
    for (command, expected) in [
        ("HSETEX k EX 1000 FIELDS 3 a 1 b 2 c 3", "hset k, hexpire k"),
        ("HEXPIRE k 2000 FIELDS 2 a b", "hexpire k"),
        ("HEXPIRE k 2000 NX FIELDS 1 a", ""),
        ("HPERSIST k FIELDS 1 a", "hpersist k"),
        ("HPERSIST k FIELDS 1 a", ""),
        ("HGETEX k EX 1000 FIELDS 1 a", "hexpire k"),
        ("HGETEX k PERSIST FIELDS 1 a", "hpersist k"),
        ("HSET k a 5", "hset k"),
        ("HINCRBY k a 1", "hincrby k"),
        ("HINCRBYFLOAT k a 0.5", "hincrbyfloat k"),
        ("HGETDEL k FIELDS 1 a", "hdel k"),
        ("HDEL k b c", "hdel k, del k"),
    ] {
        client.run(command);
        assert_eq!(events.take().join(", "), expected, "{command}");
    }
}
