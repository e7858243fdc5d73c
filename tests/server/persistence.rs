//! Fields, values and deadlines come back from every form in which they are saved or copied.

use std::collections::BTreeMap;

use crate::harness::{Client, Reply, Server};
use crate::support::{figure, make_stale, outlive, promoted_keys, sweep, unswept_server};

const DBS: [&str; 2] = ["9", "0"];

/// Hashes of many shapes in [`DBS`], shaped by every kind of write.
fn populate(client: &mut Client, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for db in DBS {
        client.run(["SELECT", db]);
        client.session(
            "HSET plain a 1
             HSETEX small EX 1000 FIELDS 5 a 1 b 2.5 c 3 d 4 e 5
             HINCRBY small a 4
             HINCRBYFLOAT small b 0.1
             HGETEX small PXAT 70368744177663 FIELDS 1 c
             HGETDEL small FIELDS 1 d
             HDEL small e
             HSETNX small '' ''
             HSETEX small KEEPTTL FIELDS 1 a 7
             EXPIREAT small 4000000000
             HSETEX persisted EX 1000 FIELDS 1 a 1
             HPERSIST persisted FIELDS 1 a",
        );
        let writes: Vec<_> = (0..1500).map(|_| random_write(&mut random)).collect();
        assert!(client.pipeline(writes).iter().all(|reply| *reply == "1"));
    }
}

fn random_write(random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let mut words = vec![b"HSETEX".to_vec(), b"large".to_vec()];
    if random.u8(..4) > 0 {
        let deadline = 4_000_000_000_000 + (random.u64(..1 << 40) >> random.u8(..40));
        words.extend([b"PXAT".to_vec(), deadline.to_string().into()]);
    }
    words.extend([b"FIELDS".to_vec(), b"1".to_vec()]);
    let longest_value = if random.u8(..100) == 0 { 70_000 } else { 300 };
    for longest in [40, longest_value] {
        let mut bytes = vec![0; random.usize(..longest)];
        random.fill(&mut bytes);
        words.push(bytes);
    }
    words
}

/// Each field's value and deadline.
fn fields(client: &mut Client, key: &str) -> BTreeMap<Reply, (Reply, Reply)> {
    let pairs = client.run(["HGETALL", key]).pairs();
    let deadline_of = |name| [b"HPEXPIRETIME", key.as_bytes(), b"FIELDS", b"1", name];
    let deadlines = client.pipeline(pairs.iter().map(|(name, _)| deadline_of(name.bytes())));
    let entries = pairs.iter().cloned().zip(deadlines);
    (entries.map(|((name, value), deadline)| (name, (value, deadline)))).collect()
}

/// Asserts that `change` leaves all that clients can see of the data as it was.
fn preserved(server: &mut Server, change: impl FnOnce(&mut Server)) {
    let observe = |server: &Server| {
        let mut client = server.client();
        let dbs = DBS.map(|db| {
            client.run(["SELECT", db]);
            assert_eq!(promoted_keys(&mut client), ["large", "persisted", "small"]);
            ["plain", "large", "persisted", "small"]
                .map(|key| (fields(&mut client, key), client.run(["PEXPIRETIME", key])))
        });
        let counts = ["hfe_hashes", "hfe_fields", "hfe_fields_with_ttl"];
        let counts = counts.map(|name| figure(&mut client, name));
        (dbs, (counts, client.run("DEBUG DIGEST")))
    };
    let before = observe(server);
    change(server);
    let after = observe(server);
    assert!(after.0 == before.0, "a field, value or deadline changed");
    assert_eq!(after.1, before.1);
}

fn populated(config: &str) -> Server {
    let server = Server::with(config);
    populate(&mut server.client(), 1);
    server
}

#[test]
fn a_reload_keeps_everything() {
    for config in ["rdbcompression yes", "rdbcompression no"] {
        preserved(&mut populated(config), |server| {
            server.client().run("DEBUG RELOAD");
        });
    }
}

#[test]
fn a_dump_restores_everything() {
    preserved(&mut populated(""), |server| {
        let mut client = server.client();
        for key in ["large", "persisted"] {
            let dump = client.run(["DUMP", key]);
            client.run([b"RESTORE", key.as_bytes(), b"0", dump.bytes(), b"REPLACE"]);
        }
    });
}

#[test]
fn a_copy_has_everything_and_outlives_the_original() {
    preserved(&mut populated(""), |server| {
        for key in ["large", "persisted", "small"] {
            server.client().session(format!(
                "COPY {key} copy  -> 1
                 DEL {key}
                 RENAME copy {key}"
            ));
        }
    });
}

#[test]
fn a_copy_changes_and_expires_on_its_own() {
    let server = unswept_server();
    let mut client = server.client();
    make_stale(&mut client);
    client.session(
        "COPY k k2      -> 1
         COPY k k DB 2  -> 1
         HSET k2 b 7
         HGET k b       -> '2'",
    );
    let mut events = server.events();
    sweep(&mut client);
    let mut raised = events.take();
    raised.sort();
    assert_eq!(raised, ["hexpired k", "hexpired k @2", "hexpired k2"]);
}

#[test]
fn the_digest_depends_on_names_values_and_deadlines_but_not_on_their_order() {
    let server = Server::start();
    let mut client = server.client();
    let mut digest = |writes: &str| {
        client.run("DEL k");
        for write in writes.split(", ") {
            client.run(format!("HSETEX k {write}"));
        }
        client.run("DEBUG DIGEST-VALUE k")
    };
    let base = digest("PXAT 4000000000000 FIELDS 1 a 1, FIELDS 1 b 2");
    assert_eq!(digest("FIELDS 1 b 2, PXAT 4000000000000 FIELDS 1 a 1"), base);
    for other in [
        "PXAT 4000000000001 FIELDS 1 a 1, FIELDS 1 b 2",
        "PXAT 4000000000000 FIELDS 1 a 2, FIELDS 1 b 1",
        "PXAT 4000000000000 FIELDS 1 c 1, FIELDS 1 b 2",
        "PXAT 4000000000000 FIELDS 1 b 2, FIELDS 1 a 1",
    ] {
        assert_ne!(digest(other), base, "{other}");
    }
}

mod binary_only {
    use super::*;

    const AOF_FORMS: [&str; 2] =
        ["appendonly yes\naof-use-rdb-preamble yes", "appendonly yes\naof-use-rdb-preamble no"];

    fn crash_and_restart(server: &mut Server) {
        server.kill();
        server.restart();
        // The host logs a command of the AOF that failed, and goes on.
        assert!(!server.log().contains("CRITICAL"));
    }

    #[test]
    fn a_restart_from_an_rdb_file_keeps_everything() {
        preserved(&mut populated(""), |server| {
            server.client().run("BGSAVE");
            server.wait_for_log("Background saving terminated with success");
            crash_and_restart(server);
        });
    }

    #[test]
    fn a_restart_from_the_aof_keeps_everything_before_and_after_a_rewrite() {
        for config in AOF_FORMS {
            let mut server = populated(config);
            preserved(&mut server, crash_and_restart);
            server.rewrite_aof();
            preserved(&mut server, crash_and_restart);
            populate(&mut server.client(), 2);
            preserved(&mut server, crash_and_restart);
        }
    }

    #[test]
    fn an_expired_field_is_saved_and_loaded_so_that_its_expiry_is_reported_once() {
        for config in AOF_FORMS {
            let mut server = Server::with(format!("{config}\nhfe.active-expire no"));
            make_stale(&mut server.client());
            server.rewrite_aof();
            for expected in [&["hexpired k"][..], &[]] {
                crash_and_restart(&mut server);
                let (mut client, mut events) = (server.client(), server.events());
                sweep(&mut client);
                assert_eq!(events.take(), expected);
                client.check("HGETALL k", "['b', '2']");
            }
        }
    }

    #[test]
    fn the_sweep_resumes_after_a_restart_without_any_command() {
        let mut server = unswept_server();
        server.client().session(
            "SELECT 4
             HSETEX k PX 100 FIELDS 1 a 1
             SAVE",
        );
        server.kill();
        server.launch(&["--hfe.active-expire", "yes"]);
        let mut client = server.client();
        assert_eq!(client.info("persistence").int("rdb_last_load_keys_loaded"), 1);
        client.run("SELECT 4");
        client.wait_for("DBSIZE", "0");
    }

    #[test]
    fn a_key_ttl_that_a_write_dropped_stays_dropped_in_the_aof() {
        let mut server = Server::with("appendonly yes\nhfe.active-expire no");
        let mut client = server.client();
        client.session(
            "HSETEX k PX 20 FIELDS 1 a 1
             EXPIRE k 1000",
        );
        outlive(20);
        client.run("HSET k b 2");
        crash_and_restart(&mut server);
        server.client().session(
            "TTL k      -> -1
             HGETALL k  -> ['b', '2']",
        );
    }
}
