//! `hfe.evict-fields`: staying under `maxmemory` by losing fields rather than keys.

use crate::bulk::{FAR, fill, names};
use crate::harness::{Client, Server, wait_until};
use crate::support::{figure, wait_for_figure};

fn evicted(client: &mut Client) -> i64 {
    figure(client, "hfe_evicted_fields")
}

/// Sets the limit to what is in use, which leaves no headroom.
fn squeeze(client: &mut Client) {
    let used = client.info("memory").int("used_memory");
    client.run(format!("CONFIG SET maxmemory {used}"));
}

#[test]
fn a_cache_under_steady_writes_loses_its_nearest_deadlines_and_no_key() {
    const BATCH: usize = 10;
    const WRITTEN: usize = 10_000;
    for policy in ["noeviction", "allkeys-lru"] {
        let server = Server::with(format!("hfe.evict-fields yes\nmaxmemory 8mb\nmaxmemory-policy {policy}"));
        let (mut client, keys) = (server.client(), names("cache", 3));
        for key in &keys {
            client.run(format!("HSET {key} lasting 1"));
            client.run(format!("HSETEX {key} PXAT {} FIELDS 1 oldest-but-latest 2", 2 * FAR));
        }
        for start in (0..WRITTEN).step_by(BATCH) {
            fill(&mut client, &keys, start..start + BATCH, 500, FAR + 1000 * start as i64);
        }
        assert!(client.info("memory").int("used_memory") <= 8 << 20);
        client.run("CONFIG SET maxmemory 0");

        assert_eq!(client.info("stats").int("evicted_keys"), 0, "{policy}");
        let count = |client: &mut Client, key: &str, fields: std::ops::Range<usize>| {
            let replies = client.pipeline(fields.map(|n| format!("HEXISTS {key} f{n}")));
            replies.iter().filter(|reply| reply.int() == 1).count()
        };
        let mut left = 0;
        for key in &keys {
            client.check(format!("HMGET {key} lasting oldest-but-latest"), "['1', '2']");
            assert_eq!(count(&mut client, key, 0..WRITTEN / 4), 0, "{policy} {key}");
            assert_eq!(count(&mut client, key, WRITTEN - 1000..WRITTEN), 1000, "{policy} {key}");
            left += count(&mut client, key, 0..WRITTEN);
        }
        assert_eq!(evicted(&mut client) as usize, keys.len() * WRITTEN - left);
    }
}

#[test]
fn fields_without_a_ttl_are_never_evicted() {
    let server = Server::with("hfe.evict-fields yes");
    let mut client = server.client();
    client.run("HSET k lasting 1");
    fill(&mut client, &["k", "emptied"], 0..1000, 100, FAR);
    client.run("CONFIG SET maxmemory 1");
    wait_until("all that may go has gone", || evicted(&mut client) == 2000);
    client.session(
        "HGETALL k       -> ['lasting', '1']
         EXISTS emptied  -> 0
         HSET k more 1   -> (error) OOM ...",
    );
}

#[test]
fn nothing_is_evicted_until_the_setting_is_on() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, &["k"], 0..10_000, 100, FAR);
    client.run("HPEXPIRE k 100 FIELDS 1 f0");
    squeeze(&mut client);
    wait_for_figure(&mut client, "hfe_expired_fields", 1);
    client.check("HLEN k", "9999");
    client.run("CONFIG SET hfe.evict-fields yes");
    wait_until("fields are evicted", || evicted(&mut client) > 0);
}

#[test]
fn an_eviction_is_replicated_as_hdel_and_is_no_expiry() {
    let server = Server::with("hfe.evict-fields yes\nhfe.expiry-streams \"k expired\"");
    let mut client = server.client();
    fill(&mut client, &["k"], 0..10_000, 500, FAR);
    let (mut stream, mut events) = (server.replication_stream(), server.events());
    squeeze(&mut client);
    wait_until("fields are evicted", || evicted(&mut client) > 0);
    client.run("CONFIG SET maxmemory 0");

    let writes = stream.take();
    let fields = writes.iter().map(|line| line.strip_prefix("HDEL k ").expect(line).split(' ').count());
    assert_eq!(fields.sum::<usize>() as i64, evicted(&mut client));
    assert_eq!(client.run("HLEN k").int(), 10_000 - evicted(&mut client));
    assert!(!events.take().contains(&"hexpired k".into()));
    assert_eq!(figure(&mut client, "hfe_expired_fields"), 0);
    client.check("EXISTS expired", "0");
}

mod binary_only {
    use super::*;

    #[test]
    fn a_full_replica_leaves_eviction_to_its_primary() {
        let primary = Server::with("hfe.evict-fields yes");
        let replica = primary.start_replica();
        replica.client().run("CONFIG SET maxmemory 1");
        let mut client = primary.client();
        fill(&mut client, &["k"], 0..10_000, 500, FAR);
        replica.catch_up_with(&primary);
        squeeze(&mut client);
        wait_until("fields are evicted", || evicted(&mut client) > 0);
        client.run("CONFIG SET maxmemory 0");
        replica.catch_up_with(&primary);
        assert_eq!(replica.client().run("DEBUG DIGEST"), client.run("DEBUG DIGEST"));
        assert_eq!(evicted(&mut replica.client()), 0);
    }
}
