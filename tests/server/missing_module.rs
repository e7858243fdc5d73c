//! Set-ups in which the module's writes cannot be applied. None may pass in silence.

use std::process::Command;

use tempfile::TempDir;

use crate::bulk::FAR;
use crate::harness::{Port, Server, patience, wait_until};
use crate::support::outlive;

/// Runs a replica without the module until it exits, and returns its log.
fn doomed_replica(primary: &Server, settings: &str) -> String {
    let (port, dir) = (Port::reserve(), TempDir::new().unwrap());
    let (ours, theirs) = (port.number(), primary.port());
    let args = format!("--bind 127.0.0.1 --port {ours} --replicaof 127.0.0.1 {theirs} {settings}");
    let mut replica = Command::new("timeout");
    replica.arg(patience().as_secs().to_string()).arg(&primary.host().binary);
    let output = replica.args(args.split_whitespace()).current_dir(&dir).output().unwrap();
    let log = String::from_utf8_lossy_owned(output.stdout);
    const TIMED_OUT: i32 = 124;
    assert!(output.status.code() != Some(TIMED_OUT), "it lived on:\n{log}");
    log
}

#[test]
fn a_replica_without_the_module_exits_at_a_full_sync_and_names_the_type() {
    let primary = Server::start();
    primary.client().run("HSETEX k EX 1000 FIELDS 1 a 1");
    let log = doomed_replica(&primary, "");
    assert!(log.contains("no matching module type 'timedhash'"), "{log}");
}

#[test]
fn a_replica_without_the_module_logs_and_counts_the_writes_that_it_drops() {
    let primary = Server::start();
    let replica = Server::builder().without_module().start();
    replica.follow(&primary);
    let errors = || replica.info("stats").int("unexpected_error_replies");

    primary.client().run("HSET k a 1");
    replica.client().wait_for("HGET k a", "'1'");
    assert_eq!(errors(), 0, "plain hashes need no module");

    primary.client().run("HEXPIRE k 1000 FIELDS 1 a");
    wait_until("the replica has counted an error", || errors() > 0);
    let log = replica.log().to_lowercase();
    assert!(log.contains("== critical ==") && log.contains("unknown command 'hfe'"), "{log}");
}

#[test]
fn a_replica_without_the_module_can_be_set_to_stop_at_the_first_such_write() {
    let primary = Server::start();
    let settings = "--propagation-error-behavior panic-on-replicas --crash-log-enabled no";
    let log = std::thread::scope(|scope| {
        let replica = scope.spawn(|| doomed_replica(&primary, settings));
        let mut client = primary.client();
        client.run("SET any write");
        client.wait_for("WAIT 1 100", "1");
        client.run("HSETEX k EX 1000 FIELDS 1 a 1");
        replica.join().unwrap()
    });
    assert!(log.contains("panicked sending an error"), "{log}");
}

#[test]
fn an_aof_with_our_writes_does_not_load_without_the_module() {
    let mut server = Server::with("appendonly yes");
    server.client().run("HSETEX k EX 1000 FIELDS 1 a 1");
    server.stop();
    let aof = std::fs::read(server.dir().join("appendonlydir/appendonly.aof.1.incr.aof"));
    let bare = Server::builder().without_module().config("appendonly yes");
    let log = bare.file("appendonly.aof", aof.unwrap()).try_start().err().unwrap();
    assert!(log.to_lowercase().contains("unknown command 'hfe'"), "{log}");
}

const ADMIN: &str = "user admin on >secret ~* &* +@all";

/// A stopped server whose AOF has transactions that only the module asked for.
fn with_transactions_in_aof() -> Server {
    let mut server = Server::with(format!("appendonly yes\nhfe.active-expire no\n{ADMIN}"));
    let mut client = server.client();
    client.run(format!("HSETEX k PXAT {FAR} FIELDS 1 kept 1"));
    client.run("HSETEX k PX 1 FIELDS 1 renewed 1");
    outlive(1);
    client.check("HINCRBY k renewed 5", "5");
    server.stop();
    server
}

fn assert_whole(server: &Server) {
    server.client().session(format!(
        "AUTH admin secret
         HMGET k kept renewed                  -> ['1', '5']
         HPEXPIRETIME k FIELDS 2 kept renewed  -> [{FAR}, -1]"
    ));
}

#[test]
fn an_aof_is_replayed_whole_or_not_at_all_when_the_default_user_is_off() {
    let mut server = with_transactions_in_aof();
    for rules in ["off", "off ~* +@read", "off ~other:* +@all"] {
        let args: Vec<_> = ["--user", "default"].into_iter().chain(rules.split(' ')).collect();
        match server.try_launch(&args) {
            Ok(()) => assert_whole(&server),
            Err(log) => assert!(log.contains("~* +@all"), "no cure is named:\n{log}"),
        }
        server.stop();
    }
}

#[test]
fn the_named_cure_replays_the_aof_with_the_default_user_still_off() {
    let mut server = with_transactions_in_aof();
    server.launch(&["--user", "default", "off", "~*", "+@all"]);
    server.client().check("HLEN k", "(error) NOAUTH...");
    assert_whole(&server);
}

#[test]
fn the_default_user_may_be_off_where_there_is_no_aof() {
    let server = Server::with(format!("user default off\n{ADMIN}"));
    server.client().session(
        "AUTH admin secret
         HSETEX k EX 1000 FIELDS 1 a 1 -> 1",
    );
}
