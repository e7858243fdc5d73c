//! A plain hash becomes a `timedhash` when a field first gets a TTL, and only then.

use crate::harness::Server;
use crate::support::promoted_keys;

#[test]
fn every_way_to_set_a_ttl_promotes_and_keeps_the_rest() {
    let server = Server::start();
    let mut client = server.client();
    for command in [
        "HEXPIRE k 1000 FIELDS 1 a",
        "HPEXPIRE k 1000000 NX FIELDS 1 a",
        "HEXPIREAT k 4000000000 LT FIELDS 1 a",
        "HPEXPIREAT k 4000000000000 FIELDS 1 a",
        "HGETEX k EX 1000 FIELDS 1 a",
        "HSETEX k EX 1000 FIELDS 1 a 1",
    ] {
        client.session(
            "DEL k
             HSET k a 1 b 2
             EXPIREAT k 5000000000",
        );
        client.run(command);
        assert_eq!(promoted_keys(&mut client), ["k"], "{command}");
        client.session(
            "HMGET k a b        -> ['1', '2']
             HTTL k FIELDS 1 b  -> [-1]
             EXPIRETIME k       -> 5000000000",
        );
    }
}

#[test]
fn a_command_that_sets_no_ttl_leaves_a_hash_plain() {
    let server = Server::start();
    let mut client = server.client();
    client.session(
        "HSET k a 1 b 2 c 3 d 4
         HTTL k FIELDS 1 a               -> [-1]
         HPERSIST k FIELDS 1 a           -> [-1]
         HEXPIRE k 1000 FIELDS 1 zz      -> [-2]
         HEXPIRE k 1000 XX FIELDS 1 a    -> [0]
         HEXPIRE k 1000 GT FIELDS 1 a    -> [0]
         HEXPIRE k 0 FIELDS 1 c          -> [2]
         HGETEX k FIELDS 1 a             -> ['1']
         HGETEX k PERSIST FIELDS 1 a     -> ['1']
         HGETEX k EX 1000 FIELDS 1 zz    -> [nil]
         HGETDEL k FIELDS 1 d            -> ['4']
         HSETEX k FIELDS 1 a 5           -> 1
         HSETEX k KEEPTTL FIELDS 1 b 6   -> 1
         HSETEX k FNX EX 9 FIELDS 1 a 7  -> 0
         HSETEX new FIELDS 1 a 1         -> 1
         HMGET k a b c d                 -> ['5', '6', nil, nil]",
    );
    assert!(promoted_keys(&mut client).is_empty());
}

#[test]
fn promotion_carries_every_field_of_each_native_encoding() {
    let server = Server::start();
    let mut client = server.client();
    for (count, encoding) in [(50, "'listpack'"), (5000, "'hashtable'")] {
        // A listpack stores integers apart from strings.
        client.pipeline((0..count).map(|i| format!("HSET {count} {i} -{i} f{i} 0{i}")));
        client.check(format!("OBJECT ENCODING {count}"), encoding);
        let before = client.run(format!("HGETALL {count}")).sorted_map();
        client.check(format!("HEXPIRE {count} 1000 FIELDS 1 7"), "[1]");
        assert_eq!(client.run(format!("HGETALL {count}")).sorted_map(), before);
    }
    assert_eq!(promoted_keys(&mut client), ["50", "5000"]);
}

#[test]
fn a_hash_stays_promoted_until_its_key_is_removed() {
    let server = Server::start();
    let mut client = server.client();
    client.session(
        "HSETEX k EX 1000 FIELDS 1 a 1
         HPERSIST k FIELDS 1 a -> [1]",
    );
    assert_eq!(promoted_keys(&mut client), ["k"]);
    client.session(
        "HDEL k a    -> 1
         HSET k a 1  -> 1",
    );
    assert!(promoted_keys(&mut client).is_empty());
}
