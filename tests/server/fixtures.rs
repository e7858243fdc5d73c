//! What format version 1 wrote must always open. The files in `tests/fixtures/v1` came from the
//! module on Redis 7.0, whose files every later host reads. Never write them again.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{Client, Server};
use crate::support::{figure, promoted_keys, sweep};

const FAR: i64 = 9_000_000_000_000;
const LATEST: i64 = (1 << 46) - 1;
const NO_TTL: i64 = -1;

/// The field that has expired stays until a test sweeps it into the stream `gone`.
const CONFIG: &str = "hfe.active-expire no\nhfe.expiry-streams \"mixed gone\"";

/// Each live field's value and deadline.
type Fields = BTreeMap<Vec<u8>, (Vec<u8>, i64)>;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/fixtures/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn fields(list: &[(&str, &str, i64)]) -> Fields {
    list.iter().map(|&(name, value, deadline)| (name.into(), (value.into(), deadline))).collect()
}

#[track_caller]
fn assert_hash(client: &mut Client, key: &str, expected: &Fields, key_deadline: i64) {
    client.check(["HLEN", key], expected.len().to_string());
    for (name, (value, deadline)) in expected {
        client.check([b"HGET", key.as_bytes(), name], format!("'{}'", value.escape_ascii()));
        client.check([b"HPEXPIRETIME", key.as_bytes(), b"FIELDS", b"1", name], format!("[{deadline}]"));
    }
    client.check(["PEXPIRETIME", key], key_deadline.to_string());
}

/// `mixed` takes three blocks, and has each kind of field.
fn assert_mixed(client: &mut Client) {
    let mut expected = fields(&[
        ("", "no name", FAR),
        ("no value", "", NO_TTL),
        ("latest", "12345", LATEST),
        ("long value", &"v".repeat(17_000), FAR),
        ("long value too", &"w".repeat(17_000), NO_TTL),
        (&"n".repeat(300), "long name", FAR - 1),
    ]);
    expected.insert(b"\0\xff\r\n".into(), ((0..=255).collect(), FAR + 1));
    for n in 0..150 {
        let deadline = if n % 3 == 0 { NO_TTL } else { FAR + n * n * n };
        expected.extend(fields(&[(&format!("f{n}"), &format!("v{n}"), deadline)]));
    }

    // Only its expiry shows the value and the deadline of a field that has expired.
    assert!(figure(client, "hfe_oldest_overdue_ms") > 0);
    sweep(client);
    client.check("XLEN gone", "1");
    let entry = &client.run("XRANGE gone - +").items()[0].items()[1].clone();
    assert_eq!(*entry, "['key', 'mixed', 'field', 'past', 'value', 'overdue', 'deadline', '1000000000000']");
    assert_hash(client, "mixed", &expected, FAR + 7);
}

#[test]
fn the_dump_restores() {
    let server = Server::with(CONFIG);
    let mut client = server.client();
    client.run([&b"RESTORE"[..], b"mixed", (FAR + 7).to_string().as_bytes(), &fixture("mixed.dump"), b"ABSTTL"]);
    assert_eq!(promoted_keys(&mut client), ["mixed"]);
    assert_mixed(&mut client);
}

mod binary_only {
    use super::*;

    const AOF: [&str; 3] = [
        "appendonlydir/appendonly.aof.manifest",
        "appendonlydir/appendonly.aof.2.base.aof",
        "appendonlydir/appendonly.aof.2.incr.aof",
    ];

    fn open(config: &str, files: &[&str]) -> Server {
        let builder = Server::builder().config(CONFIG).config(config);
        files.iter().fold(builder, |builder, name| builder.file(name, fixture(name))).start()
    }

    /// The RDB file and the AOF hold the same. Db 0 is from the AOF's base, and its increment shapes the others.
    fn assert_everything(server: &Server) {
        // The host logs a command of the AOF that failed, and goes on.
        assert!(!server.log().contains("CRITICAL"));
        let client = &mut server.client();
        client.check("DBSIZE", "3");
        assert_eq!(promoted_keys(client), ["mixed", "untimed"]);
        assert_mixed(client);
        assert_hash(client, "untimed", &fields(&[("a", "1", NO_TTL)]), NO_TTL);
        assert_hash(client, "plain", &fields(&[("a", "1", NO_TTL)]), NO_TTL);

        client.run("SELECT 3");
        client.check("DBSIZE", "9");
        assert_eq!(promoted_keys(client), ["created", "edited", "promoted"]);
        let edited = [
            ("set", "new", NO_TTL),
            ("kept", "1.5", FAR),
            ("timed", "new", FAR + 1),
            ("retimed", "1", FAR + 2),
            ("persisted", "1", NO_TTL),
        ];
        assert_hash(client, "edited", &fields(&edited), NO_TTL);
        assert_hash(client, "created", &fields(&[("a", "1", FAR)]), NO_TTL);
        assert_hash(client, "promoted", &fields(&[("a", "1", FAR), ("b", "2", NO_TTL)]), FAR + 3);
        assert_hash(client, "leased", &fields(&[("a", "new", NO_TTL)]), NO_TTL);
        assert_hash(client, "plain", &fields(&[("c", "3", NO_TTL)]), NO_TTL);
        for key in ["exported", "exported-renamed"] {
            assert_hash(client, key, &fields(&[("a", "1", NO_TTL)]), FAR + 4);
        }
        client.session(
            "LRANGE sorted 0 -1  -> ['new', '1.5']
             XLEN expiries       -> 1",
        );
        let entry = &client.run("XRANGE expiries - +").items()[0].items()[1].clone();
        assert_eq!(*entry, "['key', 'leased', 'field', 'a', 'value', 'old', 'deadline', '1000000000000']");

        client.run("SELECT 5");
        assert_eq!(promoted_keys(client), ["created"]);
        assert_hash(client, "created", &fields(&[("a", "1", FAR)]), NO_TTL);
    }

    #[test]
    fn the_rdb_file_loads() {
        assert_everything(&open("", &["dump.rdb"]));
    }

    #[test]
    fn the_aof_replays() {
        assert_everything(&open("appendonly yes", &AOF));
    }
}
