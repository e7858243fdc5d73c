//! Fields go at their deadline and not before, whether a command or the sweep finds them.

use crate::harness::{Server, now_ms};
use crate::support::{
    at_once, figure, make_stale, numbered_fields, outlive, sweep, unswept_server, wait_for_figure,
    wait_until_long_overdue,
};

#[test]
fn every_read_hides_an_expired_field() {
    let server = unswept_server();
    let mut client = server.client();
    for read in [
        "HGET k a                     -> nil",
        "HMGET k a b                  -> [nil, '2']",
        "HEXISTS k a                  -> 0",
        "HSTRLEN k a                  -> 0",
        "HLEN k                       -> 1",
        "HKEYS k                      -> ['b']",
        "HVALS k                      -> ['2']",
        "HGETALL k                    -> ['b', '2']",
        "HRANDFIELD k 2               -> ['b']",
        "HRANDFIELD k -6              -> ['b', 'b', 'b', 'b', 'b', 'b']",
        "HSCAN k 0                    -> ['0', ['b', '2']]",
        "HTTL k FIELDS 1 a            -> [-2]",
        "HPEXPIRETIME k FIELDS 1 a    -> [-2]",
        "HGETEX k FIELDS 1 a          -> [nil]",
    ] {
        make_stale(&mut client);
        client.session(read);
    }
}

#[test]
fn a_read_has_the_expired_field_that_it_meets_deleted_and_no_other() {
    let server = unswept_server();
    let mut client = server.client();
    client.run("HSETEX other PX 20 FIELDS 1 a 1");
    make_stale(&mut client);
    let (mut events, mut stream) = (server.events(), server.replication_stream());

    client.check("HGET k a", "nil");
    assert_eq!(events.wait(), "hexpired k");
    assert_eq!(stream.take(), ["HDEL k a"]);
    assert_eq!(figure(&mut client, "hfe_expired_fields_lazy"), 1);
    assert_eq!(figure(&mut client, "hfe_expired_fields_active"), 0);
    client.check("EXISTS other", "1");
}

#[test]
fn a_write_to_a_hash_whose_fields_all_expired_acts_on_a_new_key() {
    let server = unswept_server();
    let mut client = server.client();
    for write in ["HSET k a 5", "HSET k c 5", "HSETNX k a 5", "HINCRBY k c 5", "HSETEX k FNX EX 1000 FIELDS 1 c 5"] {
        client.session(
            "DEL k
             HSETEX k PX 20 FIELDS 2 a 1 b 2
             EXPIRE k 1000 -> 1",
        );
        outlive(20);
        client.session(format!(
            "TYPE k   -> none
             {write}
             TTL k    -> -1
             HVALS k  -> ['5']"
        ));
    }
}

#[test]
fn the_sweep_takes_no_field_early() {
    let server = Server::start();
    let (mut client, mut events) = (server.client(), server.events());
    let mut random = fastrand::Rng::with_seed(1);
    let start = now_ms();
    let deadlines: Vec<_> = (0..300).map(|_| start + random.i64(1..700)).collect();
    let writes = deadlines.iter().enumerate();
    client.pipeline(writes.map(|(key, at)| format!("HSETEX {key} PXAT {at} FIELDS 1 a 1")));

    let mut gone = 0;
    while gone < deadlines.len() {
        if let Some(key) = events.wait().strip_prefix("del ") {
            assert!(now_ms() >= deadlines[key.parse::<usize>().unwrap()]);
            gone += 1;
        }
    }
    client.check("DBSIZE", "0");
}

#[test]
fn the_sweep_follows_a_deadline_that_moved() {
    let server = Server::start();
    let mut client = server.client();
    at_once(
        &mut client,
        "HSETEX sooner EX 1000 FIELDS 1 a 1
         HPEXPIRE sooner 30 FIELDS 1 a
         HSETEX later PX 10 FIELDS 1 a 1
         HPEXPIRE later 100 FIELDS 1 a
         HSETEX never PX 10 FIELDS 1 a 1
         HEXPIRE never 1000 FIELDS 1 a",
        "[1, [1], 1, [1], 1, [1]]",
    );
    client.wait_for("KEYS *", "['never']");
    client.check("HGET never a", "'1'");
}

#[test]
fn the_sweep_visits_every_db() {
    let server = Server::with("databases 40\nhfe.active-expire no");
    let mut client = server.client();
    for db in 0..40 {
        client.run(format!("SELECT {db}"));
        client.run(format!("HSETEX k PX 20 FIELDS 1 f{db} 1"));
    }
    outlive(20);
    let mut stream = server.replication_stream();
    sweep(&mut client);

    let sent = stream.take_all();
    let mut db = "";
    let mut deletes = 0;
    for line in &sent {
        db = line.strip_prefix("SELECT ").unwrap_or(db);
        if line.starts_with("HDEL") {
            assert_eq!(*line, format!("HDEL k f{db}"));
            deletes += 1;
        }
    }
    assert_eq!(deletes, 40);
    assert!(client.info("keyspace").0.is_empty());
}

#[test]
fn a_huge_backlog_goes_in_pieces_and_starves_no_other_hash_or_db() {
    const BACKLOG: usize = 100_000;
    let server = unswept_server();
    let mut client = server.client();
    client.run("HSET huge kept 1");
    client.run(format!("HSETEX huge PX 1 {}", numbered_fields(BACKLOG)));
    outlive(1);
    client.session(
        "HSETEX neighbour PX 20 FIELDS 1 a 1
         SELECT 5
         HSETEX distant PX 20 FIELDS 1 a 1",
    );
    outlive(20);
    let mut stream = server.replication_stream();
    sweep(&mut client);

    let mut deletes = stream.take_args();
    deletes.retain(|args| args[0] == b"HDEL");
    let fields: usize = deletes.iter().map(|args| args.len() - 2).sum();
    assert_eq!(fields, BACKLOG + 2);
    assert!(deletes.iter().all(|args| args.len() < BACKLOG / 10));
    let first_half = &deletes[..deletes.len() / 2];
    for key in ["neighbour", "distant"] {
        let served = first_half.iter().any(|args| args[1] == key.as_bytes());
        assert!(served, "{key} had to wait");
    }
}

#[test]
fn the_sweep_can_be_stopped_and_started_while_the_server_runs() {
    let server = Server::start();
    let mut client = server.client();
    at_once(
        &mut client,
        "HSETEX k PX 20 FIELDS 1 a 1
         CONFIG SET hfe.active-expire no",
        "[1, OK]",
    );
    wait_until_long_overdue(&mut client);
    client.check("EXISTS k", "1");
    sweep(&mut client);
    client.check("EXISTS k", "0");
}

#[test]
fn info_counts_hashes_fields_and_expiries() {
    let server = unswept_server();
    let mut client = server.client();
    client.session(
        "HSET plain a 1
         HSET k a 1 b 2 c 3 d 4
         HEXPIRE k 1000 FIELDS 1 a
         HPEXPIRE k 20 FIELDS 2 b c
         HSETEX short PX 20 FIELDS 2 a 1 b 2",
    );
    let figures = |names: [&str; 3]| names.map(|name| server.info("hfe").int(name));
    let held = ["hfe_hashes", "hfe_fields", "hfe_fields_with_ttl"];
    let expired = ["hfe_expired_fields", "hfe_expired_fields_active", "hfe_expired_fields_lazy"];
    assert_eq!((figures(held), figures(expired)), ([2, 6, 5], [0, 0, 0]));

    outlive(20);
    client.check("HDEL k b", "0");
    sweep(&mut client);
    assert_eq!((figures(held), figures(expired)), ([1, 2, 1], [4, 3, 1]));
    assert!(figure(&mut client, "hfe_sweep_cpu_us") > 0);

    client.run("FLUSHALL");
    assert_eq!(figures(held), [0, 0, 0]);
    wait_for_figure(&mut client, "hfe_index_entries", 0);
}

#[test]
fn nothing_is_deleted_while_writes_are_paused() {
    let server = Server::start();
    let (mut client, mut stream) = (server.client(), server.replication_stream());
    at_once(
        &mut client,
        "HSETEX k PX 20 FIELDS 1 a 1
         CLIENT PAUSE 1000000 WRITE",
        "[1, OK]",
    );
    stream.take();
    outlive(20);
    client.check("HGET k a", "nil");
    wait_until_long_overdue(&mut client);
    assert_eq!(stream.take(), [""; 0]);

    client.run("CLIENT UNPAUSE");
    client.wait_for("EXISTS k", "0");
    assert_eq!(stream.take(), ["HDEL k a"]);
}

#[test]
fn time_stands_still_in_a_transaction() {
    let server = Server::start();
    let mut client = server.client();
    at_once(
        &mut client,
        "HSETEX k PX 10 FIELDS 1 a 1
         DEBUG SLEEP 0.03
         HGET k a
         HPTTL k FIELDS 1 a",
        "[1, OK, '1', [10]]",
    );
    client.check("HGET k a", "nil");
}

#[test]
fn time_stands_still_in_a_script() {
    // A script cannot sleep, and no machine counts this far in a millisecond.
    let script = "redis.call('HSETEX', KEYS[1], 'PX', 1, 'FIELDS', 1, 'a', 1)
                  for i = 1, 5e6 do end
                  return redis.call('HPTTL', KEYS[1], 'FIELDS', 1, 'a')";
    let server = Server::start();
    let mut client = server.client();
    client.check(["EVAL", script, "1", "k"], "[1]");
    client.check("HGET k a", "nil");
}

mod binary_only {
    use super::*;
    use crate::harness::Port;

    /// A replica whose own sweep is on, with `a` expired in `k`, and a primary that keeps `a`.
    fn stale_pair(replica_config: &str) -> (Server, Server) {
        let (primary, replica) = (unswept_server(), Server::with(replica_config));
        replica.follow(&primary);
        make_stale(&mut primary.client());
        replica.catch_up_with(&primary);
        (primary, replica)
    }

    #[test]
    fn a_replica_hides_an_expired_field_and_deletes_it_only_when_told() {
        let (primary, replica) = stale_pair("");
        let (mut client, mut stream) = (replica.client(), primary.replication_stream());
        client.session(
            "HGET k a   -> nil
             HGETALL k  -> ['b', '2']
             HLEN k     -> 1",
        );
        wait_until_long_overdue(&mut primary.client());
        assert_eq!(figure(&mut client, "hfe_fields"), 2);

        sweep(&mut primary.client());
        assert_eq!(stream.take(), ["HDEL k a"]);
        replica.catch_up_with(&primary);
        assert_eq!(figure(&mut client, "hfe_fields"), 1);
    }

    #[test]
    fn a_replica_sweeps_once_it_is_a_primary() {
        let (_primary, replica) = stale_pair("");
        let mut events = replica.events();
        replica.client().run("REPLICAOF NO ONE");
        assert_eq!(events.wait(), "hexpired k");
    }

    #[test]
    fn a_primary_stops_sweeping_once_it_is_a_replica() {
        // With no primary to sync from, it keeps the data that it had.
        let (server, nobody) = (unswept_server(), Port::reserve());
        let mut client = server.client();
        make_stale(&mut client);
        client.run(format!("REPLICAOF 127.0.0.1 {}", nobody.number()));
        client.run("CONFIG SET hfe.active-expire yes");
        client.check("HGET k a", "nil");
        outlive(300);
        assert_eq!(figure(&mut client, "hfe_fields"), 2);
    }

    #[test]
    fn a_writable_replica_expires_its_own_fields_as_the_host_does_its_own_keys() {
        let (_primary, replica) = stale_pair("replica-read-only no");
        let mut client = replica.client();
        client.session(
            "SET string 1 PX 20
             HSETEX own PX 20 FIELDS 1 a 1
             HSETEX counter PX 20 FIELDS 1 a 1",
        );
        outlive(20);
        client.check("HINCRBY counter a 5", "5");
        client.wait_for("DBSIZE", "2");
        client.check("HGET counter a", "'5'");
        assert_eq!(figure(&mut client, "hfe_fields"), 2, "k keeps a and b");
    }
}
