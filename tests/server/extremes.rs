//! Input at and past the limits. What is too heavy for every run is left to `make extremes`.

use std::{env, io, ptr};

use crate::bulk::{FAR, fill};
use crate::harness::{Client, Server};
use crate::support::{figure, wait_for_figure};

const MB: usize = 1 << 20;

/// A server that dies if it takes more memory or CPU time than this, however busy the machine is.
pub fn capped(config: &str, megabytes: usize, cpu_seconds: usize) -> Server {
    let server = Server::with(config);
    // A memory checker needs many times more of both.
    if env::var_os("HFE_WRAPPER").is_some() {
        return server;
    }
    for (resource, most) in [(libc::RLIMIT_DATA, megabytes * MB), (libc::RLIMIT_CPU, cpu_seconds)] {
        let limit = libc::rlimit { rlim_cur: most as u64, rlim_max: most as u64 };
        // SAFETY: `limit` outlives the call, and the old limit is not asked for.
        let status = unsafe { libc::prlimit(server.pid() as i32, resource, &limit, ptr::null_mut()) };
        assert_eq!(status, 0, "{}", io::Error::last_os_error());
    }
    server
}

#[test]
fn the_latest_deadline_is_kept_exactly_beside_a_near_one_and_a_later_one_is_refused() {
    let latest = (1_i64 << 46) - 1;
    let server = capped("", 256, 5);
    let mut client = server.client();
    client.session(format!(
        "HSETEX k PXAT {latest} FIELDS 1 a 1  -> 1
         HSETEX k PX 1 FIELDS 1 b 2           -> 1
         HPEXPIREAT k {0} FIELDS 1 a          -> (error) ERR invalid expire time ...
         HFE.SET k a 2 PXAT {0}               -> (error) ERR invalid expire time ...
         HFE.INCREX k a PXAT {0}              -> (error) ERR invalid expire time ...",
        latest + 1
    ));
    wait_for_figure(&mut client, "hfe_fields", 1);
    client.run("DEBUG RELOAD");
    client.check("HFE.GET k FIELDS 1 a", format!("[['1', {latest}]]"));
}

#[test]
fn a_huge_count_costs_no_more_than_the_hash() {
    let (server, most) = (capped("", 256, 5), i64::MAX);
    server.client().session(format!(
        "HSETEX k PXAT {FAR} FIELDS 1 a 1
         HRANDFIELD k -10000001             -> (error) ERR ...
         HRANDFIELD k -10000001 WITHVALUES  -> (error) ERR ...
         HRANDFIELD k -{most}               -> (error) ERR ...
         HRANDFIELD k {most}                -> ['a']
         HSCAN k 0 COUNT {most}             -> ['0', ['a', '1']]
         HFE.NEXT k COUNT {most}            -> [['a', '1', {FAR}]]
         HFE.SET k a 1 MAXLEN {most}        -> OK
         HFE.GET k FIELDS {most} a          -> (error) ERR ..."
    ));
}

#[test]
fn a_pattern_made_to_backtrack_is_matched_at_once() {
    let server = capped("", 256, 5);
    let (mut client, name) = (server.client(), "a".repeat(20_000));
    client.run(["HSETEX", "k", "EX", "1000", "FIELDS", "1", &name, "1"]);
    for piece in ["a*", "*?", "*[a-c]", "**"] {
        for (end, matches) in [("b", 0), ("a", 1)] {
            let pattern = piece.repeat(500) + end;
            let page = client.run(["HSCAN", "k", "0", "MATCH", &pattern, "NOVALUES"]);
            assert_eq!(page.items()[1].items().len(), matches, "{piece}…{end}");
        }
    }
}

#[test]
#[ignore = "heavy: make extremes"]
fn hrandfield_gives_ten_million_fields() {
    let server = capped("", 1024, 30);
    let mut client = server.client();
    client.run("HSETEX k EX 1000 FIELDS 2 a 1 b 2");
    assert_eq!(client.run("HRANDFIELD k -10000000").items().len(), 10_000_000);
}

/// Bytes that do not compress to nothing, and differ from one end to the other.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
#[ignore = "heavy: make extremes"]
fn a_field_and_a_value_of_100_mb_are_replicated_saved_and_expired() {
    let config = "appendonly yes
                  aof-use-rdb-preamble no
                  client-output-buffer-limit replica 0 0 0
                  hfe.expiry-streams \"k gone\"";
    let primary = capped(config, 3072, 60);
    let (replica, big) = (primary.start_replica(), noise(100 * MB));
    let mut client = primary.client();
    client.run([&b"HSETEX"[..], b"k", b"EX", b"1000", b"FIELDS", b"2", b"a", &big, &big, b"b"]);
    let holds_both = |client: &mut Client| {
        let values = client.run([&b"HMGET"[..], b"k", b"a", &big]);
        values.items()[0].bytes() == big && values.items()[1] == "'b'"
    };
    replica.catch_up_with(&primary);
    assert!(holds_both(&mut replica.client()));
    primary.rewrite_aof();
    for reload in ["DEBUG LOADAOF", "DEBUG RELOAD"] {
        client.run(reload);
        assert!(holds_both(&mut client), "after {reload}");
    }
    client.run([&b"HPEXPIRE"[..], b"k", b"1", b"FIELDS", b"2", b"a", &big]);
    client.wait_for("XLEN gone", "2");
    replica.client().wait_for("EXISTS k", "0");
}

#[test]
#[ignore = "heavy: make extremes"]
fn a_value_may_be_as_long_as_the_host_accepts() {
    let server = capped("", 4096, 60);
    let (mut client, big) = (server.client(), vec![b'v'; 512 * MB]);
    client.run([&b"HSETEX"[..], b"k", b"EX", b"1000", b"FIELDS", b"1", b"a", &big]);
    client.run("DEBUG RELOAD");
    client.check("HSTRLEN k a", big.len().to_string());
}

#[test]
#[ignore = "heavy: make extremes"]
fn one_command_takes_a_million_fields() {
    const COUNT: usize = 1_000_000;
    let primary = capped("", 2048, 60);
    let (replica, mut client) = (primary.start_replica(), primary.client());
    let command = |start: &str, value: &str| {
        let fields: String = (0..COUNT).map(|n| format!(" f{n}{value}")).collect();
        let line = format!("{start} FIELDS {COUNT}{fields}");
        line.split(' ').map(String::from).collect::<Vec<_>>()
    };
    client.check(command("HSETEX k EX 1000", " v"), "1");
    for (start, each) in [
        (format!("HPEXPIREAT k {FAR}"), "1".into()),
        ("HPEXPIRETIME k".into(), FAR.to_string()),
        ("HPERSIST k".into(), "1".into()),
        ("HGETEX k EX 1000".into(), "'v'".into()),
        ("HGETDEL k".into(), "'v'".to_string()),
    ] {
        let reply = client.run(command(&start, ""));
        let right = reply.items().iter().filter(|item| **item == each.as_str());
        assert_eq!(right.count(), COUNT, "{start}");
        replica.catch_up_with(&primary);
        assert_eq!(replica.client().run("DEBUG DIGEST"), client.run("DEBUG DIGEST"));
    }
    client.check("EXISTS k", "0");
}

#[test]
#[ignore = "heavy: make extremes"]
fn one_hash_takes_ten_million_fields_and_sweeps_them() {
    const COUNT: usize = 10_000_000;
    let server = capped("hfe.active-expire no\nactive-expire-effort 10", 1024, 120);
    let mut client = server.client();
    for start in (0..COUNT).step_by(100_000) {
        fill(&mut client, &["k"], start..start + 100_000, 1, FAR + start as i64);
    }
    client.session(format!(
        "DEBUG RELOAD
         HLEN k                       -> {COUNT}
         HFE.GET k FIELDS 1 f9999999  -> [['v', {}]]",
        FAR + 9_900_000
    ));
    const SHORTEN: &str = "
        for start = ARGV[1], ARGV[1] + 99999, 1000 do
            local fields = {}
            for n = start, start + 999 do fields[#fields + 1] = 'f' .. n end
            redis.call('HPEXPIRE', KEYS[1], 1000, 'FIELDS', #fields, unpack(fields))
        end";
    for start in (0..COUNT).step_by(100_000) {
        client.run(["EVAL", SHORTEN, "1", "k", &start.to_string()]);
    }
    client.run("CONFIG SET hfe.active-expire yes");
    client.wait_for("EXISTS k", "0");
    assert_eq!(figure(&mut client, "hfe_expired_fields") as usize, COUNT);
}
