//! `hfe.expiry-streams`: each expired field is appended to a stream, once.

use crate::harness::{Client, Reply, Server, wait_until};
use crate::support::{figure, make_stale, numbered_fields, outlive, sweep, wait_for_figure};

/// Keys that start with `k` have the stream `gone`. The sweep is off.
fn streaming() -> Server {
    Server::with("hfe.active-expire no\nhfe.expiry-streams \"k* gone\"")
}

/// Each entry as `key field value`.
fn entries(client: &mut Client, stream: &str) -> Vec<String> {
    let describe = |entry: &Reply| {
        let parts = ["key", "field", "value"].map(|name| entry.items()[1].get(name).unwrap());
        parts.map(|part| part.text()).join(" ")
    };
    client.run(["XRANGE", stream, "-", "+"]).items().iter().map(describe).collect()
}

#[test]
fn an_entry_has_the_key_the_field_its_value_and_its_deadline_in_any_bytes() {
    let server = streaming();
    let mut client = server.client();
    client.run("MULTI");
    client.run([&b"HSETEX"[..], b"k\xff", b"PX", b"5", b"FIELDS", b"1", b"", b"\0\r\n"]);
    client.run([&b"HPEXPIRETIME"[..], b"k\xff", b"FIELDS", b"1", b""]);
    let deadline = client.run("EXEC").items()[1].items()[0].int();
    outlive(5);
    sweep(&mut client);
    assert_eq!(
        client.run("XRANGE gone - +").items()[0].items()[1].to_string(),
        format!(r"['key', 'k\xff', 'field', '', 'value', '\x00\r\n', 'deadline', '{deadline}']")
    );
    assert_eq!(figure(&mut client, "hfe_stream_entries"), 1);
}

#[test]
fn an_expiry_is_appended_once_whichever_command_finds_it() {
    for finder in [
        "HGET k a",
        "HGETALL k",
        "HTTL k FIELDS 1 a",
        "HSET k a new",
        "HDEL k a",
        "HINCRBY k a 1",
        "HEXPIRE k 100 FIELDS 1 a",
        "HFE.SET k a new NX",
        "EVAL_RO \"redis.call('HGET', 'k', 'a') redis.call('HGET', 'k', 'a')\" 1 k",
    ] {
        let server = streaming();
        let mut client = server.client();
        make_stale(&mut client);
        client.run(finder);
        client.wait_for("XLEN gone", "1");
        sweep(&mut client);
        assert_eq!(entries(&mut client, "gone"), ["k a 1"], "{finder}");
    }
}

#[test]
fn a_user_without_rights_to_the_stream_still_causes_an_entry() {
    let server = streaming();
    let mut client = server.client();
    make_stale(&mut client);
    client.session(
        "ACL SETUSER narrow on nopass ~k +hset +hdel +hfe
         AUTH narrow any
         HSET k a new -> 1",
    );
    assert_eq!(entries(&mut server.client(), "gone"), ["k a 1"]);
}

#[test]
fn deletions_are_no_expiries() {
    let server = streaming();
    let mut client = server.client();
    client.session(
        "HSETEX k EX 1000 FIELDS 5 a 1 b 2 c 3 d 4 e 5
         HDEL k a
         HGETDEL k FIELDS 1 b
         HEXPIRE k 0 FIELDS 1 c -> [2]
         HSET k d 6
         DEL k
         EXISTS gone -> 0",
    );
}

#[test]
fn an_entry_is_replicated_with_its_id_in_one_transaction_with_its_hdel() {
    for finder in ["CONFIG SET hfe.active-expire yes", "HGET k a", "HEXPIRE k 100 FIELDS 1 a"] {
        let server = streaming();
        let mut client = server.client();
        make_stale(&mut client);
        let mut stream = server.replication_stream();
        client.run(finder);
        client.wait_for("XLEN gone", "1");
        let id = client.run("XRANGE gone - +").items()[0].items()[0].text();
        let mut lines = stream.take_all();
        lines.retain(|line| !line.starts_with("SELECT"));
        let [multi, hdel, xadd, exec] = &lines[..] else {
            panic!("{finder}: {lines:?}");
        };
        assert_eq!([multi, hdel, exec], ["MULTI", "HDEL k a", "EXEC"]);
        assert!(xadd.starts_with(&format!("XADD gone {id} key k ")), "{xadd}");
    }
}

#[test]
fn a_blocked_consumer_wakes() {
    for finder in ["CONFIG SET hfe.active-expire yes", "HGET k a", "HSET k a new"] {
        let server = streaming();
        let (mut client, mut consumer) = (server.client(), server.client());
        make_stale(&mut client);
        client.run("XGROUP CREATE gone workers $ MKSTREAM");
        consumer.send("XREADGROUP GROUP workers me BLOCK 0 STREAMS gone >");
        wait_until("the consumer blocks", || client.info("clients").int("blocked_clients") == 1);
        // No command follows, so none can wake the consumer in the module's stead.
        client.run(finder);
        let delivery = consumer.read().to_string();
        assert!(delivery.contains("'key', 'k', 'field', 'a', 'value', '1'"), "{finder}: {delivery}");
    }
}

#[test]
fn each_key_goes_to_the_stream_of_its_pattern_in_its_own_db() {
    let server = Server::with("hfe.active-expire no\nhfe.expiry-streams \"job:* jobs user:? users\"");
    let mut client = server.client();
    client.run("SELECT 2");
    for key in ["job:1", "user:2", "user:33"] {
        client.run(format!("HSETEX {key} PX 1 FIELDS 1 a 1"));
    }
    outlive(1);
    sweep(&mut client);
    assert_eq!(entries(&mut client, "jobs"), ["job:1 a 1"]);
    assert_eq!(entries(&mut client, "users"), ["user:2 a 1"]);
    client.session(
        "DBSIZE -> 2
         SELECT 0
         DBSIZE -> 0",
    );
}

#[test]
fn another_type_at_the_streams_key_is_left_alone_and_each_loss_is_reported() {
    let server = streaming();
    let mut client = server.client();
    client.session(
        "SET gone precious
         HSETEX k PX 1 FIELDS 2 a 1 b 2",
    );
    outlive(1);
    sweep(&mut client);
    client.session(
        "EXISTS k -> 0
         GET gone -> 'precious'",
    );
    assert_eq!(figure(&mut client, "hfe_stream_errors"), 2);
    assert_eq!(figure(&mut client, "hfe_stream_entries"), 0);
    server.wait_for_log("gone");

    client.session("DEL gone\nHSETEX k PX 1 FIELDS 1 c 3");
    wait_for_figure(&mut client, "hfe_stream_entries", 1);
}

#[test]
fn a_hash_that_is_named_as_its_own_stream_expires_all_the_same() {
    let server = Server::with("hfe.expiry-streams \"* k\"");
    let mut client = server.client();
    client.session("HSET k b 2\nHSETEX k PX 1 FIELDS 1 a 1");
    wait_for_figure(&mut client, "hfe_stream_errors", 1);
    client.check("HGETALL k", "['b', '2']");
}

#[test]
fn the_stream_is_capped_only_when_asked() {
    for (maxlen, lengths) in [(0, 3000..=3000), (500, 500..=600)] {
        let server = streaming();
        let mut client = server.client();
        client.run(format!("CONFIG SET hfe.expiry-stream-maxlen {maxlen} stream-node-max-entries 100"));
        for key in ["k1", "k2", "k3"] {
            client.run(format!("HSETEX {key} PX 1 {}", numbered_fields(1000)));
        }
        outlive(1);
        sweep(&mut client);
        let length = client.run("XLEN gone").int();
        assert!(lengths.contains(&length), "{length} entries under a cap of {maxlen}");
    }
}

#[test]
fn a_change_of_the_setting_applies_at_once_and_a_wrong_one_not_at_all() {
    let server = streaming();
    let mut client = server.client();
    for (setting, reply, expected) in [
        ("hfe.expiry-streams 'k* other'", "OK", [0, 1]),
        ("hfe.expiry-streams 'k* gone odd'", "(error) ERR ...", [0, 2]),
        ("hfe.expiry-stream-maxlen -1", "(error) ERR ...", [0, 3]),
        ("hfe.expiry-streams ''", "OK", [0, 3]),
    ] {
        client.check(format!("CONFIG SET {setting}"), reply);
        make_stale(&mut client);
        sweep(&mut client);
        let lengths = ["gone", "other"].map(|stream| client.run(["XLEN", stream]).int());
        assert_eq!(lengths, expected, "{setting}");
    }
}

mod binary_only {
    use super::*;

    #[test]
    fn in_a_cluster_a_stream_needs_the_tag_and_takes_the_slot_of_the_key() {
        let untagged = Server::builder().cluster().config("hfe.expiry-streams \"* gone\"");
        let log = untagged.try_start().err().unwrap();
        assert!(log.contains("{tag}"), "{log}");

        let server = Server::builder().cluster().start();
        let mut client = server.client();
        let refusal = client.call("CONFIG SET hfe.expiry-streams '* gone'");
        assert!(refusal.error().unwrap().contains("{tag}"), "{refusal}");
        client.session(
            "CONFIG SET hfe.expiry-streams '* gone:{tag}'
             CLUSTER ADDSLOTSRANGE 0 16383",
        );
        for (key, stream) in [("a{user}b", "gone:{user}"), ("untagged", "gone:{untagged}")] {
            client.wait_for(format!("HSETEX {key} PX 1 FIELDS 1 a 1"), "1");
            client.wait_for(["XLEN", stream], "1");
        }

        // These names cannot stand between braces, yet their fields must go.
        for key in ["odd}name", "{}"] {
            client.run(format!("HSETEX {key} PX 1 FIELDS 1 a 1"));
            client.wait_for(["EXISTS", key], "0");
        }
        let reported = ["hfe_stream_entries", "hfe_stream_errors"].map(|name| figure(&mut client, name));
        assert_eq!(reported.iter().sum::<i64>(), 4);
    }
}
