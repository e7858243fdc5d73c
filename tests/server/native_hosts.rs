//! On a host with field TTLs of its own, the module keeps to its keys unless told to take over.

use crate::harness::{Builder, Client, Host, Server};

const DEADLINE: &str = "4000000000000";

/// The host under test if it has field TTLs, and otherwise Redis 8.8.
pub fn native_host() -> Option<Builder> {
    let own = Some(Host::under_test().clone()).filter(Host::has_field_ttls);
    let host = own.or_else(|| Host::peer("redis-8.8"))?;
    Some(Server::builder().host(&host).without_takeover())
}

fn on_native_host(test: impl FnOnce(&Server, &mut Client)) {
    if let Some(builder) = native_host() {
        let server = builder.start();
        test(&server, &mut server.client());
    }
}

/// Leaves `k` as a `timedhash` on a server in native mode, as an upgrade of the host would.
fn inherit_timedhash(client: &mut Client) {
    client.session(format!(
        "CONFIG SET hfe.takeover yes
        HSET k a 1 b 2
        HPEXPIREAT k {DEADLINE} FIELDS 1 a -> [1]
        CONFIG SET hfe.takeover no
        SCAN 0 TYPE timedhash -> ['0', ['k']]"
    ));
}

#[test]
fn the_mode_follows_the_host_and_the_setting() {
    let server = Server::builder().without_takeover().start();
    let modes = match server.host().has_field_ttls() {
        true => ["native", "takeover"],
        false => ["module", "module"],
    };
    assert_eq!(server.info("hfe").text("hfe_mode"), modes[0]);
    server.client().run("CONFIG SET hfe.takeover yes");
    assert_eq!(server.info("hfe").text("hfe_mode"), modes[1]);
}

#[test]
fn native_hashes_stay_native_however_they_get_a_ttl() {
    on_native_host(|_, client| {
        for command in [
            "HPEXPIREAT k @ FIELDS 1 a",
            "HFE HPEXPIREAT k @ FIELDS 1 a",
            "MULTI\n HPEXPIREAT k @ FIELDS 1 a\n EXEC",
            "EVAL 'return redis.call(unpack(ARGV))' 0 HPEXPIREAT k @ FIELDS 1 a",
            "HSETEX k PXAT @ FIELDS 1 a 1",
            "HGETEX k PXAT @ FIELDS 1 a",
            "DEL k\n HFE HSETEX k PXAT @ FIELDS 1 a 1",
            "HFE.SET k a 1 PXAT @",
            "HFE.INCREX k a PXAT @",
        ] {
            client.session("DEL k\n HSET k a 1");
            client.session(command.replace('@', DEADLINE));
            client.check("HPEXPIRETIME k FIELDS 1 a", format!("[{DEADLINE}]"));
            let promoted = client.run("SCAN 0 TYPE timedhash");
            assert_eq!(promoted, "['0', []]", "{command}");
        }
    });
}

#[test]
fn an_existing_timedhash_answers_to_the_usual_names_and_expires() {
    on_native_host(|_, client| {
        inherit_timedhash(client);
        client.session(format!(
            "TYPE k -> hash
            HGET k a -> '1'
            HPEXPIRETIME k FIELDS 2 a b -> [{DEADLINE}, -1]
            HSETEX k EX 1000 FIELDS 1 c 3 -> 1
            HGETEX k PERSIST FIELDS 1 c -> ['3']
            HGETDEL k FIELDS 1 c -> ['3']
            HPERSIST k FIELDS 1 a -> [1]
            HSCAN k 0 MATCH a NOVALUES -> ['0', ['a']]
            HPEXPIRE k 1 FIELDS 2 a b -> [1, 1]"
        ));
        client.wait_for("DBSIZE", "0");
    });
}

#[test]
fn a_native_hash_keeps_its_ttls_when_its_name_is_rerouted() {
    on_native_host(|_, client| {
        inherit_timedhash(client);
        client.session(format!(
            "SELECT 1
            HSET k a 1 b 2
            HPEXPIREAT k {DEADLINE} FIELDS 2 a b -> [1, 1]
            HINCRBY k a 1 -> 2
            HINCRBYFLOAT k a 0.5 -> '2.5'
            HSET k b 3 -> 0
            HPEXPIRETIME k FIELDS 2 a b -> [{DEADLINE}, -1]
            SCAN 0 TYPE timedhash -> ['0', []]"
        ));
    });
}

#[test]
fn takeover_reads_native_ttls_and_promotion_carries_them_over() {
    on_native_host(|_, client| {
        client.session(format!(
            "HSET k a 1 b 2 c 3
            HPEXPIREAT k {DEADLINE} FIELDS 1 a
            CONFIG SET hfe.takeover yes
            HPEXPIRETIME k FIELDS 2 a b -> [{DEADLINE}, -1]
            HEXPIRE k 1000 NX FIELDS 1 a -> [0]
            HPEXPIREAT k 5000000000000 FIELDS 1 b -> [1]
            SCAN 0 TYPE timedhash -> ['0', ['k']]
            HPEXPIRETIME k FIELDS 3 a b c -> [{DEADLINE}, 5000000000000, -1]"
        ));
    });
}

#[test]
fn a_field_ttl_command_that_was_disabled_stays_disabled() {
    let Some(builder) = native_host() else {
        return;
    };
    let server = builder.config("rename-command HPERSIST \"\"").start();
    let mut client = server.client();
    inherit_timedhash(&mut client);
    client.check("HPERSIST k FIELDS 1 a", "(error) ERR unknown command...");
}

mod binary_only {
    use super::*;

    #[test]
    fn a_replica_in_native_mode_promotes_what_its_primary_promotes() {
        on_native_host(|primary, client| {
            let replica = primary.start_replica();
            inherit_timedhash(client);
            client.session("HSET native a 1\n HFE HEXPIRE native 1000 FIELDS 1 a");
            replica.catch_up_with(primary);
            let mut reader = replica.client();
            reader.check("SCAN 0 TYPE timedhash", "['0', ['k']]");
            for command in ["HPEXPIRETIME native FIELDS 1 a", "DEBUG DIGEST"] {
                assert_eq!(reader.run(command), client.run(command), "{command}");
            }
        });
    }

    #[test]
    fn an_aof_replayed_in_native_mode_brings_back_the_timedhash() {
        let Some(builder) = native_host() else {
            return;
        };
        let mut server = builder.config("appendonly yes").start();
        inherit_timedhash(&mut server.client());
        server.restart();
        server.client().session(format!(
            "SCAN 0 TYPE timedhash -> ['0', ['k']]
            HPEXPIRETIME k FIELDS 2 a b -> [{DEADLINE}, -1]"
        ));
    }
}
