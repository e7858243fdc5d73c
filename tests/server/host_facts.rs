//! The module holds up where the host behaves in ways that its module API does not document.

use crate::harness::{Server, wait_until};
use crate::support::{
    at_once, figure, make_stale, numbered_fields, outlive, promoted_keys, sweep, unswept_server, wait_for_figure,
};

/// On Valkey 9.1.0, a module that hears generic events can leave the client in the target db.
#[test]
fn move_and_copy_leave_the_client_in_its_db() {
    let server = Server::start();
    let mut client = server.client();
    for create in ["HSETEX k EX 1000 FIELDS 1 a 1", "SET k 1"] {
        client.run("FLUSHALL");
        client.run(create);
        for command in ["COPY k k DB 2", "MOVE k 3"] {
            client.check(command, "1");
            let info = client.run("CLIENT INFO").text();
            assert!(info.contains(" db=0 "), "{command}: {info}");
        }
    }
}

/// The host tells the type nothing about the keys of a db that is swapped or flushed.
#[test]
fn the_sweep_follows_swapped_dbs_and_forgets_flushed_ones() {
    let server = unswept_server();
    let mut client = server.client();
    for db in ["2", "0"] {
        client.run(["SELECT", db]);
        make_stale(&mut client);
    }
    client.session(
        "SWAPDB 0 1
         SELECT 2
         FLUSHDB ASYNC
         HSET k a 7",
    );
    let mut events = server.events();
    sweep(&mut client);
    assert_eq!(events.take(), ["hexpired k @1"]);
    assert_eq!(figure(&mut client, "hfe_hashes"), 1);
    client.check("HGET k a", "'7'");
}

/// A large value is freed on another thread, when its name may long be in use again.
#[test]
fn the_sweep_spares_whatever_took_the_name_of_a_hash() {
    let server = Server::with("lazyfree-lazy-server-del yes\nhfe.active-expire no");
    let mut client = server.client();
    for key in ["string", "plain", "timed"] {
        client.run(format!("HSETEX {key} PX 20 {}", numbered_fields(5000)));
    }
    client.session(
        "SET string 1
         UNLINK plain timed
         HSET plain f0 1
         HSETEX timed EX 1000 FIELDS 1 f0 1",
    );
    outlive(20);
    sweep(&mut client);
    client.session(
        "GET string     -> '1'
         HGETALL plain  -> ['f0', '1']
         HGETALL timed  -> ['f0', '1']",
    );
    wait_for_figure(&mut client, "hfe_fields", 1);
}

/// Any lookup may free the value of a key that is due, and on 7.0 the clock runs inside a timer.
#[test]
fn keys_may_expire_just_as_their_fields_are_swept() {
    let server = Server::start();
    let mut client = server.client();
    client.run("DEBUG SET-ACTIVE-EXPIRE 0");
    let mut random = fastrand::Rng::with_seed(1);
    client.pipeline((0..3000).flat_map(|key| {
        let ttl = random.u32(2..200);
        [
            format!("HSETEX {key} PX {ttl} FIELDS 2 a 1 b 2"),
            format!("HPEXPIRE {key} {} FIELDS 1 b", ttl + 1),
            format!("PEXPIRE {key} {}", ttl + random.u32(..3) - 1),
        ]
    }));
    client.wait_for("DBSIZE", "0");
    for name in ["hfe_hashes", "hfe_fields", "hfe_index_entries"] {
        wait_for_figure(&mut client, name, 0);
    }
}

#[test]
fn the_sweep_does_not_count_as_a_use_of_the_key() {
    let server = Server::with(
        "maxmemory-policy allkeys-lfu
         lfu-log-factor 0
         lfu-decay-time 0
         hfe.active-expire no",
    );
    let mut client = server.client();
    make_stale(&mut client);
    let uses = client.run("OBJECT FREQ k");
    sweep(&mut client);
    assert_eq!(figure(&mut client, "hfe_expired_fields_active"), 1);
    assert_eq!(client.run("OBJECT FREQ k"), uses);
}

/// The host discards what a nested call replicates, and a read-only script may write nothing.
#[test]
fn an_expiry_that_a_nested_read_finds_is_replicated_once() {
    for read in
        ["SORT list BY nosort GET *->a -> [nil]", r#"EVAL_RO "return redis.call('HGET', KEYS[1], 'a')" 1 k -> nil"#]
    {
        let server = unswept_server();
        let mut client = server.client();
        client.run("RPUSH list k");
        make_stale(&mut client);
        let mut stream = server.replication_stream();
        client.session(read);
        sweep(&mut client);
        assert_eq!(stream.take(), ["HDEL k a"], "{read}");
    }
}

/// The host replicates nothing under a name that it does not have.
#[test]
fn expiries_are_replicated_where_hdel_is_disabled() {
    let server = Server::with("rename-command HDEL \"\"\nhfe.active-expire no");
    let mut client = server.client();
    make_stale(&mut client);
    let mut stream = server.replication_stream();
    sweep(&mut client);
    assert_eq!(stream.take(), ["HFE HDEL k a"]);
}

/// Most of the host's settings can be read only through that command.
#[test]
fn the_module_works_where_config_is_disabled() {
    let server = Server::with("rename-command CONFIG \"\"");
    let mut client = server.client();
    let commands = "HSETEX k PX 20 FIELDS 1 a 1
                    OBJECT ENCODING k";
    at_once(&mut client, commands, "[1, 'listpackex']");
    client.wait_for("DBSIZE", "0");
}

/// The `redis-module` crate's getter for string settings leaks its result.
#[test]
fn reading_settings_leaks_no_memory() {
    let server = Server::start();
    let mut client = server.client();
    let streams = format!("{} done", "x".repeat(1000));
    client.run(["CONFIG", "SET", "hfe.expiry-streams", &streams]);
    let before = client.info("memory").int("used_memory");
    for _ in 0..1000 {
        client.run("CONFIG GET hfe.*");
    }
    wait_until("memory is back where it was", || client.info("memory").int("used_memory") < before + 500_000);
}

mod binary_only {
    use super::*;

    /// No command filter runs while an AOF loads, and a replica logs what its primary sent.
    #[test]
    fn the_aofs_of_a_primary_and_its_replica_replay_deletes() {
        let primary = Server::with("appendonly yes\nhfe.active-expire no");
        let replica = primary.start_replica();
        replica.rewrite_aof();
        let mut client = primary.client();
        make_stale(&mut client);
        client.session(
            "HSET k c 3
             HDEL k c",
        );
        sweep(&mut client);
        replica.catch_up_with(&primary);
        for mut server in [replica, primary] {
            server.restart();
            assert_eq!(server.info("hfe").int("hfe_fields"), 1);
            server.client().check("HGETALL k", "['b', '2']");
        }
    }

    /// A module that saves data of its own beside the keys makes every file depend on it.
    #[test]
    fn an_rdb_file_without_a_timedhash_opens_without_the_module() {
        let server = Server::start();
        let mut client = server.client();
        client.session(
            "HSET plain a 1
             HSETEX k EX 1000 FIELDS 1 a 1",
        );
        assert_eq!(promoted_keys(&mut client), ["k"]);
        client.session(
            "DEL k
             SAVE",
        );
        let rdb = std::fs::read(server.dir().join("dump.rdb")).unwrap();
        let stock = Server::builder().without_module().file("dump.rdb", rdb);
        stock.start().client().check("HGET plain a", "'1'");
    }
}

/// Inside a transaction, Valkey 9 gives an event the db in which the transaction ends.
#[test]
fn a_key_is_served_and_swept_in_the_db_where_a_transaction_leaves_it() {
    let server = unswept_server();
    let mut client = server.client();
    make_stale(&mut client);
    client.session(
        "MULTI
         MOVE k 1
         HSETEX here EX 1000 FIELDS 1 a 1
         SELECT 2
         HSETEX there EX 1000 FIELDS 1 a 1
         RENAME there renamed
         SELECT 3
         EXEC -> [1, 1, OK, 1, OK, OK]
         SELECT 2
         HLEN renamed -> 1
         SELECT 0
         HLEN here -> 1
         SELECT 1
         HLEN k -> 1",
    );
    sweep(&mut client);
    wait_for_figure(&mut client, "hfe_fields", 3);
}
