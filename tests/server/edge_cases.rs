//! Inputs on which other implementations of field TTLs lose, revive or misreport a field.
//!
//! The sweep is off until a test turns it on.

use crate::harness::{Client, Server, now_ms, wait_past};
use crate::support::{at_once, figure, make_stale, numbered_fields, outlive, sweep, unswept_server, wait_for_figure};

fn long_value() -> String {
    "x".repeat(200)
}

fn unswept() -> (Server, Client) {
    let server = unswept_server();
    let client = server.client();
    (server, client)
}

#[test]
fn a_deadline_in_the_past_is_a_delete() {
    let (server, mut client) = unswept();
    client.run("HSET k a 1 b 2");
    let (mut events, mut stream) = (server.events(), server.replication_stream());
    client.check("HPEXPIREAT k 5 FIELDS 2 a zz", "[2, -2]");
    assert_eq!(events.take(), ["hdel k"]);
    assert_eq!(stream.take(), ["HDEL k a"]);
}

#[test]
fn a_write_with_no_time_to_live_is_a_write_and_a_delete() {
    let (server, mut client) = unswept();
    client.run("HSET k a 1 b 2");
    let (mut events, mut stream) = (server.events(), server.replication_stream());
    client.check("HSETEX k EX 0 FIELDS 1 a 5", "1");
    assert_eq!(events.take(), ["hset k", "hdel k"]);
    assert_eq!(stream.take(), ["HDEL k a"]);
    client.check("HSETEX k EX 0 FIELDS 1 b 5", "1");
    assert_eq!(events.take(), ["hset k", "hdel k", "del k"]);
    client.check("EXISTS k", "0");
}

#[test]
fn a_new_ttl_does_not_revive_an_expired_field() {
    let (_server, mut client) = unswept();
    make_stale(&mut client);
    client.session(
        "HEXPIRE k 1000 FIELDS 1 a  -> [-2]
         HGET k a                   -> nil",
    );
}

#[test]
fn counting_fields_leaves_out_expired_ones_and_deletes_none() {
    let (_server, mut client) = unswept();
    make_stale(&mut client);
    client.check("HLEN k", "1");
    assert_eq!(figure(&mut client, "hfe_fields"), 2);
}

#[test]
fn incrementing_an_expired_field_starts_a_new_one() {
    for (increment, value) in [("HINCRBY k a 5 -> 5", "'5'"), ("HINCRBYFLOAT k a 0.5 -> '0.5'", "'0.5'")] {
        let (_server, mut client) = unswept();
        make_stale(&mut client);
        client.session(increment);
        sweep(&mut client);
        client.check("HGET k a", value);
        client.check("HTTL k FIELDS 1 a", "[-1]");
    }
}

#[test]
fn a_moved_hash_keeps_its_key_ttl_and_is_swept_in_its_new_db() {
    let (server, mut client) = unswept();
    client.session(
        "HSET k b 2
         HSETEX k PX 100 FIELDS 1 a 1
         EXPIREAT k 4000000000
         MOVE k 3      -> 1
         SELECT 3
         EXPIRETIME k  -> 4000000000",
    );
    let mut events = server.events();
    outlive(100);
    sweep(&mut client);
    assert_eq!(events.take(), ["hexpired k @3"]);
    client.check("HKEYS k", "['b']");
}

#[test]
fn a_renamed_hash_is_swept_under_its_new_name_only() {
    let (_server, mut client) = unswept();
    client.session(
        "HSETEX k PX 100 FIELDS 1 a 1
         RENAME k k2
         HSET k a 7",
    );
    outlive(100);
    sweep(&mut client);
    client.session(
        "KEYS *    -> ['k']
         HGET k a  -> '7'",
    );
}

#[test]
fn a_hash_whose_fields_all_expired_can_be_renamed() {
    let (_server, mut client) = unswept();
    client.run("HSETEX k PX 20 FIELDS 1 a 1");
    outlive(20);
    client.session(
        "RENAME k k2  -> OK
         HGETALL k2   -> []",
    );
    sweep(&mut client);
    client.check("DBSIZE", "0");
}

#[test]
fn a_deleted_field_leaves_no_ttl_to_the_next_of_its_name() {
    let (server, mut client) = unswept();
    at_once(
        &mut client,
        "HSET k b 2
         HSETEX k PX 20 FIELDS 1 a 1
         HDEL k a",
        "[1, 1, 1]",
    );
    assert_eq!(figure(&mut client, "hfe_fields_with_ttl"), 0);
    client.run("HSET k a 7");
    let mut events = server.events();
    outlive(20);
    sweep(&mut client);
    client.session(
        "HGET k a           -> '7'
         HTTL k FIELDS 1 a  -> [-1]",
    );
    assert_eq!(events.take(), [""; 0]);
}

#[test]
fn a_hash_that_the_sweep_emptied_starts_afresh() {
    let server = Server::start();
    let mut client = server.client();
    for i in 0..200 {
        client.run(format!("HSETEX k PX 20 FIELDS 1 n{i} v"));
    }
    client.wait_for("DBSIZE", "0");
    client.session(
        "HGET k n0                       -> nil
         HSETEX k EX 1000 FIELDS 1 n0 w  -> 1
         HLEN k                          -> 1",
    );
}

#[test]
fn dropping_and_setting_a_ttl_again_takes_no_more_memory() {
    let (_server, mut client) = unswept();
    let usages = [(); 11].map(|()| {
        client.run("HSET k a 1");
        client.check("HEXPIRE k 1000 FIELDS 1 a", "[1]");
        client.run("MEMORY USAGE k").int()
    });
    assert_eq!(usages, [usages[0]; 11]);
}

#[test]
fn restored_and_reloaded_hashes_keep_their_deadlines_and_are_swept() {
    let (_server, mut client) = unswept();
    let long = long_value();
    client.session(format!(
        "HSETEX k PX 100 FIELDS 1 a 1
         HSETEX k PXAT 4000000000000 FIELDS 1 b 2
         HSETEX k PXAT 5000000000000 FIELDS 1 c {long}"
    ));
    let dump = client.run("DUMP k");
    client.run([b"RESTORE", &b"k2"[..], b"0", dump.bytes()]);
    client.session(
        "DEBUG RELOAD
         HPEXPIRETIME k FIELDS 2 b c   -> [4000000000000, 5000000000000]
         HPEXPIRETIME k2 FIELDS 2 b c  -> [4000000000000, 5000000000000]
         HDEL k2 b                     -> 1
         HPEXPIRE k 100 FIELDS 1 b     -> [1]",
    );
    outlive(100);
    sweep(&mut client);
    wait_for_figure(&mut client, "hfe_fields", 2);
    for key in ["k", "k2"] {
        client.check(["HGETALL", key], format!("['c', '{long}']"));
    }
}

#[test]
fn a_read_that_meets_the_last_field_expired_raises_hexpired_and_del() {
    let (server, mut client) = unswept();
    let mut events = server.events();
    for read in ["HGET", "HEXISTS", "HSTRLEN", "HMGET"] {
        client.run("HSETEX k PX 20 FIELDS 1 a 1");
        outlive(20);
        events.take();
        client.run([read, "k", "a"]);
        assert_eq!(events.take(), ["hexpired k", "del k"], "{read}");
    }
}

#[test]
fn a_write_that_its_condition_stops_still_expires_the_fields_that_it_names() {
    let (server, mut client) = unswept();
    let mut events = server.events();
    for write in ["HSETEX k FXX EX 60 FIELDS 1 a 5", "HSETEX k FNX EX 60 FIELDS 2 a 5 b 6"] {
        make_stale(&mut client);
        events.take();
        client.check(write, "0");
        assert_eq!(events.take(), ["hexpired k"], "{write}");
        client.check("HGETALL k", "['b', '2']");
    }
}

#[test]
fn a_ttl_in_seconds_counts_from_the_millisecond_of_the_call() {
    let (_server, mut client) = unswept();
    client.run("HSET k a 1");
    wait_past(now_ms() / 1000 * 1000 + 900);
    let before = now_ms();
    let replies = client.pipeline(["MULTI", "HEXPIRE k 1 FIELDS 1 a", "HPEXPIRETIME k FIELDS 1 a", "EXEC"]);
    let deadline = replies[3].items()[1].items()[0].int();
    assert!((before..=now_ms()).contains(&(deadline - 1000)));

    outlive(400);
    assert!(client.run("HGET k a") == "'1'" || now_ms() >= deadline);
}

#[test]
fn the_latest_deadline_is_accepted() {
    let (_server, mut client) = unswept();
    client.session(
        "HSET k a 1
         HPEXPIREAT k 70368744177663 FIELDS 1 a  -> [1]
         HPEXPIRETIME k FIELDS 1 a               -> [70368744177663]",
    );
}

#[test]
fn a_user_who_may_only_read_keys_changes_no_ttl() {
    let (_server, mut client) = unswept();
    client.session(
        "HSET k a 1 b 2
         ACL SETUSER reader on nopass %R~* +@all
         AUTH reader any
         HGETEX k EX 0 FIELDS 1 a      -> (error) NOPERM ...
         HGETEX k FIELDS 1 b           -> (error) NOPERM ...
         HGETDEL k FIELDS 1 a          -> (error) NOPERM ...
         HEXPIRE k 0 FIELDS 1 a        -> (error) NOPERM ...
         HPERSIST k FIELDS 1 a         -> (error) NOPERM ...
         HSETEX k EX 0 FIELDS 1 a 5    -> (error) NOPERM ...
         HTTL k FIELDS 1 a             -> [-1]
         HGET k a                      -> '1'",
    );
}

#[test]
fn a_user_who_may_only_write_keys_reads_no_value_or_ttl() {
    let (_server, mut client) = unswept();
    client.session(
        "HSET k a 1 b 2
         ACL SETUSER writer on nopass %W~* +@all
         AUTH writer any
         HGETEX k EX 60 FIELDS 1 b      -> (error) NOPERM ...
         HGETDEL k FIELDS 1 b           -> (error) NOPERM ...
         HTTL k FIELDS 1 b              -> (error) NOPERM ...
         HEXPIRE k 1000 FIELDS 1 b      -> [1]
         HPERSIST k FIELDS 1 b          -> [1]
         HSETEX k EX 1000 FIELDS 1 b 5  -> 1",
    );
}

mod binary_only {
    use super::*;

    struct Pair {
        primary: Server,
        replica: Server,
        client: Client,
    }

    impl Pair {
        fn start() -> Pair {
            let (primary, client) = unswept();
            Pair { replica: primary.start_replica(), primary, client }
        }

        fn stale() -> Pair {
            let mut pair = Pair::start();
            make_stale(&mut pair.client);
            pair
        }

        /// Has the replica apply what `writes` does only after TTLs of 20 ms have run out.
        fn delivered_late(&mut self, writes: impl FnOnce(&mut Client)) {
            self.replica.freeze();
            writes(&mut self.client);
            outlive(20);
            self.replica.thaw();
        }

        /// The replica is asked first, since a read on the primary may send it a delete.
        #[track_caller]
        fn both(&mut self, session: &str) {
            self.replica.catch_up_with(&self.primary);
            let mut replica = self.replica.client();
            assert_eq!(replica.run("DEBUG DIGEST"), self.client.run("DEBUG DIGEST"));
            replica.session(session);
            self.client.session(session);
        }
    }

    #[test]
    fn a_float_increment_keeps_its_deadline_on_the_replica() {
        let mut pair = Pair::start();
        pair.client.session(
            "HSET k a 1.5
             HPEXPIREAT k 4000000000000 FIELDS 1 a
             HINCRBYFLOAT k a 0.25",
        );
        pair.both(
            "HGET k a                   -> '1.75'
             HPEXPIRETIME k FIELDS 1 a  -> [4000000000000]",
        );
    }

    #[test]
    fn only_the_fields_that_changed_are_replicated() {
        let mut pair = Pair::start();
        pair.client.session(
            "HSET k a 1 b 2
             HPEXPIREAT k 4000000000000 FIELDS 1 a",
        );
        let mut stream = pair.primary.replication_stream();
        pair.client.session(
            "HPEXPIREAT k 5000000000000 NX FIELDS 3 a b zz  -> [0, 1, -2]
             HPEXPIREAT k 6000000000000 NX FIELDS 3 a b zz  -> [0, 0, -2]",
        );
        assert_eq!(stream.take(), ["HFE HPEXPIREAT k 5000000000000 FIELDS 1 b"]);
        pair.both("HPEXPIRETIME k FIELDS 2 a b -> [4000000000000, 5000000000000]");
    }

    #[test]
    fn a_late_replica_gets_the_same_deadlines_to_the_millisecond() {
        let mut pair = Pair::start();
        pair.client.run("HSET k a 1 b 2");
        pair.delivered_late(|client| {
            client.session(
                "HEXPIRE k 1000 FIELDS 1 a
                 HGETEX k EX 1000 FIELDS 1 b
                 HSETEX k EX 1000 FIELDS 1 c 3",
            );
        });
        let deadlines = pair.client.run("HPEXPIRETIME k FIELDS 3 a b c");
        assert!(deadlines.items().iter().all(|at| at.int() > now_ms()));
        pair.both(&format!("HPEXPIRETIME k FIELDS 3 a b c -> {deadlines}"));
    }

    #[test]
    fn a_late_replica_keeps_a_ttl_that_has_run_out_meanwhile() {
        let mut pair = Pair::start();
        pair.client.run("HSET k b 2");
        pair.delivered_late(|client| {
            let writes = "HSETEX k PX 20 FIELDS 1 a 1
                          HSETEX k KEEPTTL FIELDS 1 a 5";
            at_once(client, writes, "[1, 1]");
        });
        pair.replica.catch_up_with(&pair.primary);
        pair.replica.client().session(
            "HGET k a           -> nil
             HTTL k FIELDS 1 a  -> [-2]",
        );
        sweep(&mut pair.client);
        pair.both("HKEYS k -> ['b']");
        assert_eq!(pair.replica.info("hfe").int("hfe_fields"), 1);
    }

    const SAVED_IN_TIME: &str = "HGET k a           -> '1'
                                 HTTL k FIELDS 1 a  -> [-1]";

    #[test]
    fn a_late_replica_keeps_a_field_whose_ttl_was_dropped_in_time() {
        let mut pair = Pair::start();
        pair.client.run("HSET k a 1");
        pair.delivered_late(|client| {
            let writes = "HPEXPIRE k 20 FIELDS 1 a
                          HPERSIST k FIELDS 1 a";
            at_once(client, writes, "[[1], [1]]");
        });
        pair.both(SAVED_IN_TIME);
    }

    #[test]
    fn a_late_aof_replay_keeps_a_field_whose_ttl_was_dropped_in_time() {
        for (persist, reply) in [("HPERSIST k", "1"), ("HGETEX k PERSIST", "'1'")] {
            let mut server = Server::with("appendonly yes");
            let writes = format!(
                "HSET k a 1
                 HPEXPIRE k 20 FIELDS 1 a
                 {persist} FIELDS 1 a"
            );
            at_once(&mut server.client(), &writes, &format!("[1, [1], [{reply}]]"));
            server.kill();
            outlive(20);
            server.restart();
            server.client().session(SAVED_IN_TIME);
        }
    }

    #[test]
    fn naming_an_expired_field_beside_a_live_one_revives_it_nowhere() {
        for writes in [
            "HEXPIRE k 1000 FIELDS 1 b
             HPERSIST k FIELDS 2 a b      -> [-2, 1]",
            "HEXPIRE k 1000 FIELDS 2 a b  -> [-2, 1]",
        ] {
            let mut pair = Pair::stale();
            pair.client.session(writes);
            pair.both("HGET k a -> nil");
        }
    }

    #[test]
    fn deleting_the_last_live_field_with_an_expired_one_removes_the_key_everywhere() {
        for delete in ["HDEL k a b -> 1", "HGETDEL k FIELDS 2 a b -> [nil, '2']"] {
            let mut pair = Pair::stale();
            pair.client.session(delete);
            pair.both("EXISTS k -> 0");
        }
    }

    #[test]
    fn a_growing_hash_drops_no_expired_field_silently() {
        for more in [0, 600] {
            let mut pair = Pair::stale();
            let mut events = pair.primary.events();
            let mut stream = pair.primary.replication_stream();
            if more > 0 {
                (pair.client).run(format!("HSETEX k {}", numbered_fields(more)));
            }
            pair.client.run(["HSET", "k", "c", &long_value()]);
            sweep(&mut pair.client);

            let (mut raised, mut sent) = (events.take(), stream.take());
            raised.retain(|event| event != "hset k");
            sent.retain(|line| line.contains("HDEL"));
            assert_eq!(raised, ["hexpired k"]);
            assert_eq!(sent, ["HDEL k a"]);
            pair.both(&format!("HLEN k -> {}", more + 2));
        }
    }

    #[test]
    fn a_ttl_that_has_run_out_is_not_kept() {
        let mut pair = Pair::stale();
        pair.client.check("HSETEX k KEEPTTL FIELDS 1 a 5", "1");
        pair.both(
            "HGET k a           -> '5'
             HTTL k FIELDS 1 a  -> [-1]",
        );
    }

    #[test]
    fn a_field_that_expires_while_the_server_is_down_is_gone() {
        let (mut server, mut client) = unswept();
        client.session(
            "HSET k b 2
             HSETEX k PXAT 4000000000000 FIELDS 1 c 3
             HSETEX k PX 100 FIELDS 1 a 1
             SAVE",
        );
        server.kill();
        outlive(100);
        server.restart();
        (server.client()).check("HPEXPIRETIME k FIELDS 3 a b c", "[-2, -1, 4000000000000]");
    }

    #[test]
    fn a_key_that_expires_while_the_server_is_down_leaves_nothing_behind() {
        let (mut server, mut client) = unswept();
        client.session(
            "DEBUG SET-ACTIVE-EXPIRE 0
             HSETEX k EX 1000 FIELDS 1 a 1
             PEXPIRE k 100
             SET other 1
             SAVE",
        );
        server.kill();
        outlive(100);
        server.restart();
        let mut client = server.client();
        client.check("DBSIZE", "1");
        for name in ["hfe_hashes", "hfe_fields_with_ttl", "hfe_index_entries"] {
            assert_eq!(figure(&mut client, name), 0, "{name}");
        }
    }

    #[test]
    fn a_full_sync_carries_deadlines() {
        let (primary, mut client) = unswept();
        client.session(
            "HSET k b 2
             HSETEX k PXAT 4000000000000 FIELDS 1 c 3",
        );
        let replica = primary.start_replica();
        (replica.client()).check("HPEXPIRETIME k FIELDS 2 b c", "[-1, 4000000000000]");
    }

    #[test]
    fn an_aof_rewritten_as_commands_carries_deadlines() {
        let mut server = Server::with("appendonly yes\naof-use-rdb-preamble no");
        server.client().session(
            "HSET k b 2
             HSETEX k PXAT 4000000000000 FIELDS 2 a 1 c 3",
        );
        server.rewrite_aof();
        server.kill();
        server.restart();
        server.client().session(
            "HMGET k a b c                  -> ['1', '2', '3']
             HPEXPIRETIME k FIELDS 3 a b c  -> [4000000000000, -1, 4000000000000]",
        );
    }
}
