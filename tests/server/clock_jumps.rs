//! A wall clock that jumps. `make extremes` runs the server under libfaketime, which takes the
//! offset from the file `clock` in the server's directory.

use std::fs;

use crate::harness::{Client, Server, now_ms};
use crate::support::{figure, wait_for_figure};

const HOUR: i64 = 3600;

fn start() -> (Server, Client) {
    let server = Server::builder().file("clock", "+0").start();
    let client = server.client();
    (server, client)
}

/// Sets the server's clock so many seconds from the true time.
fn jump(server: &Server, offset: i64) {
    let next = server.dir().join("next-clock");
    fs::write(&next, format!("{offset:+}")).unwrap();
    fs::rename(next, server.dir().join("clock")).unwrap();
    let time: i64 = server.client().run("TIME").items()[0].text().parse().unwrap();
    assert!((time - now_ms() / 1000 - offset).abs() < HOUR / 10, "the clock did not jump");
}

#[test]
#[ignore = "needs libfaketime: make extremes"]
fn after_a_jump_ahead_the_sweep_takes_just_what_has_become_due() {
    let (server, mut client) = start();
    client.session(format!(
        "HSETEX k EX {HOUR} FIELDS 1 soon 1
         HSETEX k EX {} FIELDS 1 late 2",
        3 * HOUR
    ));
    jump(&server, 2 * HOUR);
    wait_for_figure(&mut client, "hfe_expired_fields_active", 1);
    client.check("HGETALL k", "['late', '2']");
    jump(&server, 10 * 365 * 24 * HOUR);
    client.wait_for("EXISTS k", "0");
}

#[test]
#[ignore = "needs libfaketime: make extremes"]
fn after_a_jump_back_deadlines_stand_and_the_sweep_goes_on() {
    let (server, mut client) = start();
    let deadline = now_ms() + 1000 * HOUR;
    client.session(format!(
        "HSETEX k PXAT {deadline} FIELDS 1 kept 1
         HSETEX k PX 1 FIELDS 1 gone 2"
    ));
    wait_for_figure(&mut client, "hfe_expired_fields_active", 1);

    jump(&server, -24 * HOUR);
    client.run("HSETEX k PX 50 FIELDS 1 brief 3");
    wait_for_figure(&mut client, "hfe_expired_fields_active", 2);
    assert!(client.run("HTTL k FIELDS 1 kept").items()[0].int() > 24 * HOUR);
    assert_eq!(figure(&mut client, "hfe_oldest_overdue_ms"), 0);

    jump(&server, 0);
    client.check("HFE.GET k FIELDS 3 kept gone brief", format!("[['1', {deadline}], nil, nil]"));
    jump(&server, 2 * HOUR);
    client.wait_for("EXISTS k", "0");
}

#[test]
#[ignore = "needs libfaketime: make extremes"]
fn a_replica_whose_clock_ran_ahead_has_lost_nothing() {
    let (primary, mut client) = start();
    let replica = primary.start_replica();
    jump(&replica, 2 * HOUR);
    client.session(format!(
        "HSETEX k EX {HOUR} FIELDS 2 a 1 b 2
         HINCRBY k a 1
         HPERSIST k FIELDS 1 b"
    ));
    replica.catch_up_with(&primary);
    replica.client().check("HMGET k a b", "[nil, '2']");
    jump(&replica, 0);
    replica.client().check("HMGET k a b", "['2', '2']");
}
