//! States that a server is seldom in: commands renamed away, a slot half moved, scripts held by a pause.

use crate::harness::{Server, wait_until};
use crate::native_hosts::native_host;
use crate::support::{make_stale, outlive, unswept_server};

#[test]
fn a_user_who_may_not_write_gains_nothing_when_the_hosts_own_writes_are_renamed() {
    let server = Server::with("rename-command FLUSHALL \"\"\n rename-command HDEL remove");
    server.client().session(
        "HSETEX k EX 1000 FIELDS 1 a 1
         ACL SETUSER reader on nopass ~* +@all -@write
         AUTH reader any
         HEXPIRE k 0 FIELDS 1 a -> (error) NOPERM...
         HFE.EXPORTALL DROPTTL -> (error) NOPERM...
         HGET k a -> '1'",
    );
}

#[test]
fn what_cannot_be_replicated_is_refused() {
    let server = Server::with("rename-command PEXPIREAT \"\"\n rename-command RPUSH \"\"");
    server.client().session(
        "HSETEX k EX 1000 FIELDS 1 a 1
         LPUSH list k
         HFE.EXPORT k DROPTTL -> (error) ERR 'hfe.export' needs a command...
         SORT list ALPHA GET *->a STORE out -> (error) ERR 'sort' needs a command...
         EXISTS out -> 0
         SCAN 0 TYPE timedhash -> ['0', ['k']]",
    );
}

#[test]
fn a_script_that_a_pause_held_back_has_its_own_time() {
    let server = Server::start();
    let mut admin = server.client();
    admin.session("HSETEX k EX 1000 FIELDS 1 a 1\n CLIENT PAUSE 600000 WRITE");
    let scripts = [
        "redis.call('HGET', 'k', 'a') local sum = 0 for i = 1, 3e6 do sum = sum + i end",
        "redis.call('SET', 's', 1, 'PX', 900000) redis.call('HPEXPIRE', 'k', 900000, 'FIELDS', 1, 'a')",
    ];
    let mut clients = Vec::new();
    for script in scripts {
        clients.push(server.client());
        clients.last_mut().unwrap().send(["EVAL", script, "0"]);
        wait_until("it is postponed", || admin.info("clients").int("blocked_clients") == clients.len() as i64);
    }
    admin.run("CLIENT UNPAUSE");
    clients.iter_mut().for_each(|client| assert_eq!(client.read().error(), None));
    // Where the host's clock runs on inside a script, it is read first.
    assert!(admin.run("HPEXPIRETIME k FIELDS 1 a").items()[0].int() >= admin.run("PEXPIRETIME s").int());
}

#[test]
fn a_script_that_reads_an_expired_field_without_end_takes_little_memory() {
    let server = unswept_server();
    let mut client = server.client();
    make_stale(&mut client);
    let before = client.info("memory").int("used_memory_peak");
    client.run("MULTI");
    client.run(["EVAL", "for i = 1, 100000 do redis.call('HGET', 'k', 'a') end", "0"]);
    client.session("INFO memory\n EXEC");
    assert!(client.info("memory").int("used_memory_peak") < before + 3_000_000);
}

#[test]
fn a_native_hash_whose_fields_have_all_expired_is_promoted_without_its_key_ttl() {
    let Some(builder) = native_host() else { return };
    let server = builder.start();
    let mut client = server.client();
    client.session("DEBUG SET-ACTIVE-EXPIRE 0\n HSET k a 1\n EXPIRE k 1000\n HPEXPIRE k 20 FIELDS 1 a");
    outlive(25);
    client.session("CONFIG SET hfe.takeover yes\n HSETEX k EX 1000 FIELDS 1 b 2\n TTL k -> -1");
}

#[test]
fn slips_in_the_list_of_streams_are_named() {
    let server = Server::start();
    for rules in ["a:* one, b:* two", "a:* one # sessions", "“a:* one”"] {
        let reply = server.client().call(["CONFIG", "SET", "hfe.expiry-streams", rules]);
        assert!(reply.error().is_some_and(|text| text.contains("looks like a slip")), "{rules}: {reply}");
    }
}

mod binary_only {
    use std::thread;

    use super::*;
    use crate::harness::Client;
    use crate::support::figure;

    /// A node that has every slot, and the id of another.
    fn cluster() -> ([Server; 2], String) {
        let nodes = [(); 2].map(|()| Server::builder().cluster().without_takeover().start());
        let (mut client, id) = (nodes[0].client(), nodes[1].client().run("CLUSTER MYID").text());
        client.run("CLUSTER ADDSLOTSRANGE 0 16383");
        client.run(format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[1].port(), nodes[1].bus_port()));
        wait_until("the cluster is up", || {
            client.run("CLUSTER INFO").text().contains("cluster_state:ok")
                && client.run("CLUSTER NODES").text().contains(&id)
        });
        (nodes, id)
    }

    #[test]
    fn a_transaction_can_replace_a_hash_whose_slot_is_migrating() {
        let (nodes, other) = cluster();
        nodes[0].client().session(format!(
            "HSET k a 1
             CLUSTER SETSLOT 7629 MIGRATING {other}
             MULTI
             DEL k
             HINCRBY k b 2
             DEL k
             HFE.SET k c 3 PXAT 4000000000000
             HPEXPIRETIME k FIELDS 1 c
             EXEC -> [1, 2, 1, OK, [4000000000000]]"
        ));
    }

    #[test]
    fn a_scan_for_hashes_sees_every_slot_from_inside_a_transaction() {
        let (nodes, _) = cluster();
        let mut client = nodes[0].client();
        client.session("HSET plain a 1\n CONFIG SET hfe.takeover yes\n HFE.SET timed a 1 EX 1000");
        client.session("SET text 1\n MULTI\n GET x\n SCAN 0 COUNT 100000 TYPE string\n SCAN 0 COUNT 100000 TYPE hash");
        let replies = client.run("EXEC");
        // Redis 7.4's own scan for a type finds nothing there.
        let host_can = replies.items()[1] == "['0', ['text']]";
        assert_eq!(replies.items()[2], if host_can { "['0', ['plain', 'timed']]" } else { "['0', []]" });
    }

    #[test]
    fn eviction_while_a_slot_moves_does_not_put_off_an_expiry() {
        let (nodes, other) = cluster();
        let mut client = nodes[0].client();
        client.session(format!(
            "CONFIG SET hfe.takeover yes hfe.expiry-streams 'k gone:{{tag}}'
             HSET k lasting 1
             CLUSTER SETSLOT 7629 MIGRATING {other}
             HSETEX k PX 20 FIELDS 1 a 1"
        ));
        outlive(20);
        client.run("CONFIG SET maxmemory 1 hfe.evict-fields yes");
        outlive(500);
        client.session("CONFIG SET maxmemory 0\n CLUSTER SETSLOT 7629 STABLE");
        client.wait_for("XLEN gone:{k}", "1");
    }

    #[test]
    fn an_aof_that_would_lose_any_of_our_transactions_does_not_load() {
        let mut server = Server::builder().config("appendonly yes").start();
        server.client().session("HSETEX k EX 1000 FIELDS 1 a 1\n HFE.EXPORT k DROPTTL -> 1");
        server.stop();
        match server.try_launch(&["--user", "default", "on", "nopass", "~*", "+@all", "-unlink"]) {
            Ok(()) => server.client().check("SCAN 0 TYPE timedhash", "['0', []]"),
            Err(log) => assert!(log.contains("~* +@all"), "{log}"),
        }
    }

    #[test]
    fn a_client_that_is_denied_during_the_replay_does_not_stop_the_server() {
        let mut server = Server::with("appendonly yes\n user guest on nopass");
        let mut client = server.client();
        // The host serves clients once in 1,024 replayed commands.
        client.pipeline((0..50_000).map(|key| format!("HSETEX {key} EX 1000 FIELDS 1 a 1")));
        server.stop();
        let port = server.port();
        thread::scope(|scope| {
            scope.spawn(|| {
                wait_until("the server listens", || Client::try_connect(port).is_ok());
                let [mut admin, mut guest] = [(); 2].map(|()| Client::try_connect(port).unwrap());
                guest.session("AUTH guest any\n GET k -> (error) NOPERM...");
                assert_eq!(admin.info("persistence").int("loading"), 1);
                admin.run("CONFIG SET key-load-delay 0");
            });
            server.launch(&["--key-load-delay", "1000"]);
        });
        server.client().check("DBSIZE", "50000");
    }

    #[test]
    fn a_hash_restored_during_a_side_load_stays_when_the_load_is_abandoned() {
        let mut primary = Server::with("repl-diskless-sync yes");
        let replica = Server::with(
            "repl-diskless-load swapdb\n replica-read-only no\n loading-process-events-interval-bytes 1024",
        );
        replica.follow(&primary);
        let (mut upstream, mut client) = (primary.client(), replica.client());
        client.run("HSETEX original EX 1000 FIELDS 1 a 1");
        let dump = client.run("DUMP original");

        // The replica misses more than the backlog holds, and the transfer is drawn out.
        replica.freeze();
        upstream.session(
            "CONFIG SET repl-backlog-size 1 rdb-key-save-delay 5000 rdbcompression no
             CLIENT KILL TYPE replica
             DEBUG POPULATE 20000 ballast 1000",
        );
        upstream.pipeline((0..200).map(|_| format!("SET filler {}", "x".repeat(10_000))));
        replica.thaw();
        wait_until("the side load runs", || client.info("persistence").int("async_loading") == 1);
        client.run([&b"RESTORE"[..], b"copy", b"0", dump.bytes()]);
        client.check("HGET copy a", "'1'");

        primary.kill();
        client.wait_for("REPLICAOF NO ONE", "OK");
        client.session("EXISTS ballast:0 -> 0\n HGET copy a -> '1'");
        assert_eq!(figure(&mut client, "hfe_hashes"), 2);
    }
}
