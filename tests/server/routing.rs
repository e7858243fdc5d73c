//! The usual command names reach a `timedhash` however and whenever the key became one.

use crate::harness::{Client, Command, Server, module_path, wait_until};

const PROMOTE: &str = "HSETEX k EX 1000 FIELDS 1 a 1";

/// Queues a read and a write of `k`, lets `meanwhile` run, and expects both to find `a`.
fn transact_around(client: &mut Client, meanwhile: impl FnOnce()) {
    client.session("HGET k a -> QUEUED\n HINCRBY k a 1 -> QUEUED\n TYPE k -> QUEUED");
    meanwhile();
    client.check("EXEC", "['1', 2, hash]");
}

/// Whether `HGET` on a key that is no `timedhash` runs as the host's own command.
fn hget_is_native(client: &mut Client) -> bool {
    client.session("CONFIG RESETSTAT\n HGET plain a");
    client.info("commandstats").get("cmdstat_hget").is_some()
}

#[test]
fn a_key_that_becomes_a_timedhash_between_queueing_and_exec_is_served() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    for arrival in [
        "HSET k a 1\n HEXPIRE k 1000 FIELDS 1 a",
        PROMOTE,
        "HSETEX from EX 1000 FIELDS 1 a 1\n RENAME from k",
        "HSETEX from EX 1000 FIELDS 1 a 1\n COPY from k",
        &format!("SELECT 1\n {PROMOTE}\n MOVE k 0"),
        &format!("SELECT 1\n {PROMOTE}\n SWAPDB 0 1"),
    ] {
        other.session("FLUSHALL\n SELECT 0");
        client.run("MULTI");
        transact_around(&mut client, || other.session(arrival));
    }
}

#[test]
fn a_key_restored_between_queueing_and_exec_is_served() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    other.run(PROMOTE);
    let dump = other.run("DUMP k");
    client.session("DEL k\n MULTI");
    transact_around(&mut client, || {
        other.run([b"RESTORE", &b"k"[..], b"0", dump.bytes()]);
    });
}

#[test]
fn a_transaction_sees_the_key_that_it_promotes_and_renames() {
    Server::start().client().session(
        "MULTI
        HSET k a 1
        HEXPIRE k 1000 FIELDS 1 a
        HGET k a
        RENAME k new
        HGETALL new
        OBJECT ENCODING new
        SCAN 0 TYPE hash
        EXEC -> [1, [1], '1', OK, ['a', '1'], 'listpackex', ['0', ['new']]]",
    );
}

#[test]
fn what_other_clients_do_ends_no_open_transaction() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    client.run("MULTI");
    other.session(
        "EXEC -> (error) ERR ...
        DISCARD -> (error) ERR ...
        RESET
        MULTI
        DISCARD
        EXEC -> (error) ERR ...
        EVAL \"return redis.pcall('EXEC')\" 0 -> (error) ERR ...",
    );
    drop(server.client());
    transact_around(&mut client, || other.session(PROMOTE));
}

#[test]
fn plain_hashes_are_native_again_once_nothing_calls_for_rerouting() {
    let server = Server::builder().without_takeover().start();
    let mut client = server.client();
    client.session(format!("HSET plain a 1\n HFE {PROMOTE}"));
    for ending in ["EXEC", "DISCARD", "RESET", "QUIT"] {
        let mut other = server.client();
        other.session(format!("MULTI\n HGET plain a\n {ending}"));
        wait_until("HGET is native", || hget_is_native(&mut client));
    }
}

#[test]
fn a_command_postponed_by_a_pause_meets_the_key_promoted_before_it() {
    let server = Server::start();
    let mut admin = server.client();
    admin.session("HSET k a 1\n CLIENT PAUSE 600000 WRITE");
    let postponed = [("HEXPIRE k 1000 FIELDS 1 a", "[1]"), ("HINCRBY k a 1", "2"), ("HFE HINCRBY k a 1", "3")];
    let mut clients = Vec::new();
    for (command, _) in postponed {
        let mut client = server.client();
        client.send(command);
        clients.push(client);
        wait_until("the command is postponed", || admin.info("clients").int("blocked_clients") == clients.len() as i64);
    }
    admin.run("CLIENT UNPAUSE");
    for (client, (_, reply)) in clients.iter_mut().zip(postponed) {
        assert_eq!(client.read(), reply);
    }
}

#[test]
fn scripts_and_functions_reach_the_key_that_they_promote() {
    let server = Server::start();
    let mut client = server.client();
    let body = "redis.call('HSET', KEYS[1], 'a', '1')
        redis.call('HEXPIRE', KEYS[1], 1000, 'FIELDS', 1, 'a')
        return {redis.call('HGET', KEYS[1], 'a'), redis.call('TYPE', KEYS[1])}";
    let library = format!("#!lua name=l\nredis.register_function('f', function(KEYS) {body} end)");
    client.run(["FUNCTION", "LOAD", &library]);
    client.check(["EVAL", body, "1", "k"], "['1', hash]");
    client.check("FCALL f 1 other", "['1', hash]");
}

#[test]
fn read_only_scripts_and_functions_read_a_timedhash_and_cannot_write_it() {
    let server = Server::start();
    let mut client = server.client();
    client.run(PROMOTE);
    let library = "#!lua name=l
        redis.register_function{function_name = 'f', flags = {'no-writes'},
            callback = function(_, args) return redis.call(unpack(args)) end}";
    client.run(["FUNCTION", "LOAD", library]);
    for call in ["EVAL_RO 'return redis.call(unpack(ARGV))' 0", "FCALL_RO f 0"] {
        client.session(format!(
            "{call} HGET k a -> '1'
            {call} HTTL k FIELDS 1 none -> [-2]
            {call} HDEL k a -> (error) ERR Write commands are not allowed...
            {call} HFE HDEL k a -> (error) ERR Write commands are not allowed...
            {call} HGETEX k EX 0 FIELDS 1 a -> (error) ERR Write commands are not allowed..."
        ));
    }
}

#[test]
fn a_disabled_or_renamed_command_does_not_come_back_under_its_name() {
    let server = Server::with("rename-command HGETALL \"\"\n rename-command HVALS values");
    server.client().session(format!(
        "{PROMOTE}
        HSET plain a 2
        HGETALL k -> (error) ERR unknown command...
        HVALS k -> (error) ERR unknown command...
        VALUES plain -> ['2']
        HKEYS k -> ['a']
        MULTI
        HGETALL plain -> (error) ERR unknown command..."
    ));
}

#[test]
fn fields_are_promoted_and_expire_without_the_commands_that_operators_disable() {
    let disabled = ["CONFIG", "HDEL", "HGETALL", "KEYS", "CLIENT", "FLUSHALL"];
    let lines = disabled.map(|name| format!("rename-command {name} \"\""));
    let server = Server::with(lines.join("\n"));
    let mut client = server.client();
    client.session("HSET k a 1 b 2\n HPEXPIRE k 1 FIELDS 2 a b -> [1, 1]");
    client.wait_for("DBSIZE", "0");
}

#[test]
fn a_name_stays_routed_while_any_db_has_a_timedhash_under_it() {
    let server = Server::start();
    for removal in [
        "DEL k",
        "UNLINK k",
        "HDEL k a",
        "FLUSHDB",
        "FLUSHDB ASYNC",
        "RENAME k new",
        "SET k string",
        "MOVE k 2\n SELECT 2\n DEL k",
        "SWAPDB 1 2\n SELECT 2\n FLUSHDB",
    ] {
        server.client().session(format!(
            "FLUSHALL\n {PROMOTE}\n SELECT 1\n {PROMOTE}\n {removal}
            SELECT 3
            HSET k a plain -> 1
            HGET k a -> 'plain'
            SELECT 0
            HGET k a -> '1'"
        ));
    }
}

#[test]
fn a_wrong_number_of_arguments_gets_the_hosts_own_error() {
    Server::start().client().session(format!(
        "{PROMOTE}
        HGET k -> (error) ERR wrong number of arguments for 'hget' command
        HGET -> (error) ERR wrong number of arguments for 'hget' command
        HSET k a 1 b -> (error) ERR wrong number of arguments for 'hset' command
        HTTL k FIELDS 1 -> (error) ERR wrong number of arguments for 'httl' command
        TYPE k k -> (error) ERR wrong number of arguments for 'type' command"
    ));
}

#[test]
fn unloading_is_refused_and_the_module_goes_on() {
    Server::start().client().session(format!(
        "MODULE UNLOAD hfe -> (error) ERR Error unloading module...
        {PROMOTE}
        MODULE UNLOAD hfe -> (error) ERR Error unloading module...
        HGET k a -> '1'"
    ));
}

mod binary_only {
    use super::*;

    #[test]
    fn keys_that_arrive_by_loading_are_routed() {
        let mut server = Server::start();
        (server.client()).session(format!("{PROMOTE}\n DEBUG RELOAD\n HGET k a -> '1'\n SAVE"));
        server.restart();
        server.client().check("HGET k a", "'1'");
        server.start_replica().client().check("HGET k a", "'1'");
    }

    #[test]
    fn the_module_loads_into_a_server_with_data_and_an_open_transaction() {
        let server = Server::builder().without_module().start();
        let (mut client, mut admin) = (server.client(), server.client());
        client.session("HSET k a 1\n MULTI");
        let path = module_path().display().to_string();
        admin.run(["MODULE LOAD".args(), vec![path.into()]].concat());
        admin.run("CONFIG SET hfe.takeover yes");
        transact_around(&mut client, || {
            admin.check("HEXPIRE k 1000 FIELDS 1 a", "[1]");
        });
        admin.session("SCAN 0 TYPE timedhash -> ['0', ['k']]\n HPEXPIRE k 1 FIELDS 1 a -> [1]");
        admin.wait_for("DBSIZE", "0");
    }
}
