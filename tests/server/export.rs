//! The way out: `HFE.EXPORT`, `HFE.EXPORTALL`, and an upgrade to a host with its own field TTLs.

use std::fs;

use fastrand::Rng;

use crate::bulk::{FAR, fill, names};
use crate::harness::{Client, Host, Reply, Server, wait_until};
use crate::support::{figure, make_stale, promoted_keys, unswept_server, wait_for_figure};
use crate::traffic::Traffic;

const DBS: [u8; 2] = [0, 7];
const SMALL_KEYS: usize = 1000;

/// Small hashes and one of many pages in two dbs, with and without field TTLs and key TTLs.
fn populate(server: &Server) {
    let mut client = server.client();
    for db in DBS {
        client.run(format!("SELECT {db}"));
        fill(&mut client, &names("k", SMALL_KEYS), 0..3, 5, FAR + i64::from(db));
        fill(&mut client, &["large"], 0..3000, 5, FAR);
        fill(&mut client, &["large", "k1"], 3..5, 5000, FAR + 1000);
        client.session(format!(
            "HSET large lasting 1
             HSET plain a 1
             HPERSIST k2 FIELDS 3 f0 f1 f2
             PEXPIREAT k3 {FAR}
             PEXPIREAT large {FAR}"
        ));
    }
}

/// A line for each field, with its db, key and key TTL, its value and, if wanted, its deadline.
fn contents(server: &Server, deadlines: bool) -> Vec<Reply> {
    const LIST: &str = "
        local lines = {}
        for _, key in ipairs(redis.call('KEYS', '*')) do
            local start = ARGV[1] .. ' ' .. key .. ' ' .. redis.call('PEXPIRETIME', key)
            local all = redis.call('HGETALL', key)
            for i = 1, #all, 2 do
                local time = ARGV[2] == 'true' and redis.call('HPEXPIRETIME', key, 'FIELDS', 1, all[i])
                lines[#lines + 1] = table.concat({start, all[i], all[i + 1], time and time[1] or ''}, ' ')
            end
        end
        return lines";
    let mut client = server.client();
    let mut list = |db: u8| {
        client.run(format!("SELECT {db}"));
        let lines = client.run(["EVAL", LIST, "0", &db.to_string(), &deadlines.to_string()]);
        lines.sorted().items().to_vec()
    };
    DBS.into_iter().flat_map(&mut list).collect()
}

#[track_caller]
fn assert_holds(server: &Server, expected: &[Reply]) {
    let found = contents(server, server.host().has_field_ttls());
    assert_eq!(found.iter().zip(expected).find(|(a, b)| a != b), None);
    assert_eq!(found.len(), expected.len());
}

/// Keeps TTLs where the host can.
fn start_export(server: &Server) {
    let option = if server.host().has_field_ttls() { "" } else { "DROPTTL" };
    server.client().check(format!("HFE.EXPORTALL {option}"), "OK");
}

fn finish_export(server: &Server) {
    let mut client = server.client();
    wait_for_figure(&mut client, "hfe_export_running", 0);
    assert_eq!(figure(&mut client, "hfe_hashes"), 0);
}

#[test]
fn dropttl_leaves_a_plain_hash_with_its_key_ttl_and_no_expired_field() {
    let server = unswept_server();
    let mut client = server.client();
    make_stale(&mut client);
    client.session(format!(
        "HSETEX k EX 1000 FIELDS 1 c 3
         PEXPIREAT k {FAR}
         HFE.EXPORT k DROPTTL  -> 1
         HMGET k a b c         -> [nil, '2', '3']
         HTTL k FIELDS 1 c     -> [-1]
         PEXPIRETIME k         -> {FAR}"
    ));
    assert!(promoted_keys(&mut client).is_empty());
    assert_eq!(figure(&mut client, "hfe_expired_fields"), 1);
}

#[test]
fn ttls_become_native_where_the_host_has_them_and_are_an_error_elsewhere() {
    let server = Server::start();
    let mut client = server.client();
    client.run(format!("HSETEX k PXAT {FAR} FIELDS 1 a 1"));
    let reply = client.call("HFE.EXPORT k");
    if server.host().has_field_ttls() {
        assert_eq!(reply, "1");
        assert!(promoted_keys(&mut client).is_empty());
    } else {
        assert!(reply.error().unwrap().contains("DROPTTL"), "{reply}");
        assert_eq!(promoted_keys(&mut client), ["k"]);
    }
    client.check("HPEXPIRETIME k FIELDS 1 a", format!("[{FAR}]"));
}

#[test]
fn only_a_timedhash_is_exported() {
    Server::start().client().session(
        "HSET k a 1
         SET string 1
         HFE.EXPORT missing    -> 0
         HFE.EXPORT k          -> 0
         HFE.EXPORT string     -> (error) WRONGTYPE ...
         HEXPIRE k 1000 FIELDS 1 a
         HPERSIST k FIELDS 1 a
         HFE.EXPORT k NOW      -> (error) ERR ...
         HFE.EXPORTALL NOW     -> (error) ERR ...
         HFE.EXPORT k          -> 1
         HFE.EXPORT k          -> 0",
    );
}

#[test]
fn a_hash_whose_fields_have_all_expired_leaves_no_key() {
    let server = unswept_server();
    let mut client = server.client();
    make_stale(&mut client);
    client.session(
        "HDEL k b
         HFE.EXPORT k DROPTTL
         EXISTS k -> 0",
    );
}

#[test]
fn exportall_drops_no_ttl_unless_told_to() {
    let server = Server::start();
    populate(&server);
    let before = contents(&server, true);
    server.client().call("HFE.EXPORTALL");
    wait_for_figure(&mut server.client(), "hfe_export_running", 0);
    assert!(contents(&server, true) == before);
}

#[test]
fn exportall_keeps_the_writes_that_arrive_meanwhile() {
    let [server, undisturbed] = [(); 2].map(|()| Server::start());
    let write = |client: &mut Client| {
        for key in names("k", SMALL_KEYS).iter().rev() {
            client.pipeline([
                format!("HINCRBY {key} count 1"),
                format!("HDEL {key} f0"),
                format!("HSET large {key} 1"),
            ]);
        }
    };
    populate(&undisturbed);
    write(&mut undisturbed.client());
    populate(&server);
    start_export(&server);
    write(&mut server.client());
    finish_export(&server);
    assert_holds(&server, &contents(&undisturbed, server.host().has_field_ttls()));
    let exported = figure(&mut server.client(), "hfe_exported_hashes");
    assert_eq!(exported as usize, DBS.len() * (SMALL_KEYS + 1));
}

mod binary_only {
    use super::*;

    /// A server without the module, on the RDB file that `server` saves now.
    fn reopen_without_module(server: &Server) -> Server {
        let bare = Server::builder().host(server.host()).without_module();
        bare.file("dump.rdb", saved_rdb(server)).start()
    }

    fn saved_rdb(server: &Server) -> Vec<u8> {
        server.client().wait_for("SAVE", "OK");
        fs::read(server.dir().join("dump.rdb")).unwrap()
    }

    /// From a host without field TTLs to one with them. One of the two is the host under test.
    fn upgrades() -> Vec<(Host, Host)> {
        let host = Host::under_test();
        if host.has_field_ttls() {
            return Vec::from_iter(Host::peer("redis-7.2").map(|old| (old, host.clone())));
        }
        let newer = ["redis-8.8", "valkey-9.1"].into_iter().filter_map(Host::peer);
        newer.map(|new| (host.clone(), new)).collect()
    }

    #[test]
    fn an_export_is_replicated_and_can_be_run_again_after_a_crash() {
        let mut primary = Server::with("appendonly yes\nappendfsync no");
        let replica = primary.start_replica();
        populate(&primary);
        let expected = contents(&primary, primary.host().has_field_ttls());
        start_export(&primary);
        let mut client = primary.client();
        wait_until("the export has begun", || figure(&mut client, "hfe_exported_hashes") > 0);
        primary.kill();
        primary.launch(&[]);
        assert_holds(&primary, &expected);

        replica.catch_up_with(&primary);
        // The first export may have finished, and the replica must see one.
        populate(&primary);
        start_export(&primary);
        finish_export(&primary);
        replica.catch_up_with(&primary);
        for node in [&primary, &replica] {
            assert_holds(&reopen_without_module(node), &expected);
        }
    }

    #[test]
    fn an_old_rdb_file_opens_on_a_new_host_and_after_the_export_needs_no_module() {
        for (old, new) in upgrades() {
            let old = Server::builder().host(&old).start();
            populate(&old);
            let expected = contents(&old, true);
            let upgraded = Server::builder().host(&new).without_takeover();
            let mut upgraded = upgraded.file("dump.rdb", saved_rdb(&old)).start();
            assert_holds(&upgraded, &expected);

            start_export(&upgraded);
            finish_export(&upgraded);
            assert_holds(&reopen_without_module(&upgraded), &expected);

            upgraded.client().run("CONFIG SET aof-use-rdb-preamble no appendonly yes");
            upgraded.rewrite_aof();
            upgraded.stop();
            let aofs = upgraded.dir().display().to_string();
            let bare = Server::builder().host(&new).without_module();
            assert_holds(&bare.args(&["--appendonly", "yes", "--dir", &aofs]).start(), &expected);
        }
    }

    #[test]
    fn a_rolling_upgrade_ends_with_native_ttls_on_every_node() {
        for (old, new) in upgrades() {
            let mut old = Server::builder().host(&old).start();
            let mut traffic = Traffic::new(old.client(), 4, Rng::with_seed(1));
            traffic.run(500);
            let primary = Server::builder().host(&new).without_takeover().start();
            primary.follow(&old);
            traffic.run(500);
            primary.catch_up_with(&old);
            old.kill();
            primary.client().run("REPLICAOF NO ONE");
            let replica = primary.start_replica();

            start_export(&primary);
            finish_export(&primary);
            replica.catch_up_with(&primary);
            for (node, place) in [(&primary, "the new primary"), (&replica, "its replica")] {
                let bare = reopen_without_module(node);
                // A native field lives through the millisecond of its deadline.
                traffic.verify_within(&mut bare.client(), place, 1);
            }
        }
    }
}
