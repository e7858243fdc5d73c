//! `DELEX`, `XDELEX` and `XACKDEL` reach replicas as the host's own commands. `differential` checks their replies.

use crate::harness::{Host, Server};

/// The host under test if the conditional deletes are ours there, and otherwise Redis 7.2.
pub fn server_that_lacks_them() -> Option<Server> {
    let own = Some(Host::under_test().clone()).filter(|host| !host.at_least_redis(8, 2));
    Some(Server::builder().host(&own.or_else(|| Host::peer("redis-7.2"))?).start())
}

/// The groups `g` and `h` have both read the first two of three entries.
const KEYS: &str = "
    FLUSHALL
    SET k a
    XADD s 1-0 f v
    XADD s 2-0 f v
    XADD s 3-0 f v
    XGROUP CREATE s g 0
    XGROUP CREATE s h 0
    XREADGROUP GROUP g c COUNT 2 STREAMS s >
    XREADGROUP GROUP h c COUNT 2 STREAMS s >";

#[test]
fn they_replicate_as_native_commands_in_one_transaction() {
    let Some(server) = server_that_lacks_them() else {
        return;
    };
    let (mut client, mut stream) = (server.client(), server.replication_stream());
    for (line, replicated) in [
        ("DIGEST k -> 'e6c632b61e964e1f'", ""),
        ("DELEX k -> 1", "DEL k"),
        ("DELEX k IFEQ a -> 1", "DEL k"),
        ("DELEX k IFDEQ e6c632b61e964e1f -> 1", "DEL k"),
        ("DELEX k IFNE a -> 0", ""),
        ("DELEX missing -> 0", ""),
        ("XDELEX s IDS 3 1 3 9 -> [1, 1, -1]", "XDEL s 1-0 3-0"),
        ("XDELEX s ACKED IDS 2 1 3 -> [2, 2]", ""),
        ("XDELEX s IDS 2 1 x -> (error) ERR Invalid stream ID...", ""),
        ("XDELEX s DELREF IDS 1 1 -> [1]", "MULTI; XACK s g 1-0; XACK s h 1-0; XDEL s 1-0; EXEC"),
        ("XACKDEL s g IDS 2 1 3 -> [1, -1]", "MULTI; XACK s g 1-0; XDEL s 1-0; EXEC"),
        ("XACKDEL s g ACKED IDS 1 1 -> [2]", "XACK s g 1-0"),
        ("XACKDEL s nobody IDS 1 1 -> [-1]", ""),
    ] {
        client.session(KEYS);
        stream.take();
        client.session(line);
        assert_eq!(stream.take_all().join("; "), replicated, "{line}");
    }
}

mod binary_only {
    use super::*;

    #[test]
    fn a_replica_needs_no_module_for_them() {
        let Some(primary) = server_that_lacks_them() else {
            return;
        };
        let replica = Server::builder().host(primary.host()).without_module().start();
        replica.follow(&primary);
        primary.client().session(format!("{KEYS}\n DELEX k IFEQ a\n XDELEX s DELREF IDS 1 1\n XACKDEL s g IDS 1 2"));
        replica.catch_up_with(&primary);
        replica.client().session(
            "EXISTS k       -> 0
             XRANGE s - +   -> [['3-0', ['f', 'v']]]
             XPENDING s g   -> [0, nil, nil, nil]
             XPENDING s h   -> [1, '2-0', '2-0', [['c', '1']]]",
        );
    }
}
