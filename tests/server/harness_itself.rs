//! The harness reports what happened, so that the other tests can fail.

use crate::harness::{Builder, Protocol, Reply, Server};

fn stock() -> Builder {
    Server::builder().without_module()
}

#[test]
fn replies_keep_their_types_and_bytes() {
    let server = stock().start();
    let mut resp2 = server.client();
    resp2.run([&b"HSET"[..], b"k", b"#", b"\xff\r\n"]);
    resp2.session(
        r"HGETALL k      -> ['#', '\xff\r\n']
          HEXISTS k #    -> 1
          ECHO 'a b'     -> 'a b'
          GET k          -> (error) WRONGTYPE ...",
    );
    let mut resp3 = server.client_in(Protocol::Resp3);
    resp3.check("HGETALL k", r"{'#': '\xff\r\n'}");
    assert_eq!(resp2.call("GET none"), Reply::NilBulk);
    assert_eq!(resp3.call("GET none"), Reply::Null);
}

#[test]
#[should_panic(expected = "expected: 1")]
fn a_string_does_not_pass_for_an_integer() {
    stock().start().client().session("ECHO 1 -> 1");
}

#[test]
#[should_panic(expected = "the server crashed")]
fn a_crash_fails_a_test_that_did_not_notice_it() {
    let server = stock().start();
    let _ = server.client().try_call("DEBUG ASSERT");
}

#[test]
fn events_and_replicated_writes_are_recorded_in_order() {
    let server = stock().start();
    let (mut events, mut stream) = (server.events(), server.replication_stream());
    (server.client()).pipeline(["SET a 1", "GET a", "SELECT 3", "HSET b f ''"]);
    assert_eq!(events.take(), ["set a", "hset b @3"]);
    assert_eq!(stream.take(), ["SET a 1", "HSET b f ''"]);
    assert!(events.take().is_empty() && stream.take().is_empty());
}

mod binary_only {
    use super::stock;

    #[test]
    fn a_server_comes_back_on_its_port_with_its_files() {
        let mut primary = stock().config("appendonly yes").start();
        let replica = primary.start_replica();
        primary.client().run("SET a 1");
        primary.rewrite_aof();
        primary.kill();
        primary.restart();
        primary.client().check("INCR a", "2");
        replica.catch_up_with(&primary);
        replica.client().check("GET a", "'2'");
    }

    #[test]
    fn a_refusal_to_start_comes_with_the_log() {
        let log = stock().config("no-such-setting 1").try_start().err();
        assert!(log.unwrap().contains("no-such-setting"));
    }
}
