//! Bad input gets Redis 8.8's error, changes nothing and promotes nothing.

use crate::harness::Server;
use crate::support::promoted_keys;

/// Runs the session after each setup, and asserts that it leaves no trace.
fn leaves_no_trace(setups: &[&str], session: &str) {
    let server = Server::start();
    let mut client = server.client();
    let (mut events, mut stream) = (server.events(), server.replication_stream());
    for setup in setups {
        client.run(setup);
        let before = (client.run("DEBUG DIGEST"), promoted_keys(&mut client));
        events.take();
        stream.take();

        client.session(session);
        let after = (client.run("DEBUG DIGEST"), promoted_keys(&mut client));
        assert_eq!(after, before, "after {setup}");
        assert_eq!([events.take(), stream.take()].concat(), [""; 0]);
    }
}

/// On a plain hash, and then on a promoted one.
fn refused(session: &str) {
    let setups = ["HSET k a 1 b 2 t text", "HEXPIRE k 1000 FIELDS 1 b"];
    leaves_no_trace(&setups, session);
}

#[test]
fn a_key_of_another_type_is_refused() {
    let error = "(error) WRONGTYPE Operation against a key holding the wrong kind of value";
    let session = [
        "HEXPIRE k 60 FIELDS 1 a",
        "HPEXPIREAT k 1 FIELDS 1 a",
        "HTTL k FIELDS 1 a",
        "HPERSIST k FIELDS 1 a",
        "HSETEX k EX 60 FIELDS 1 a 1",
        "HGETEX k EX 60 FIELDS 1 a",
        "HGETDEL k FIELDS 1 a",
        "HFE HSET k a 1",
        "HFE HGETALL k",
    ]
    .map(|command| format!("{command} -> {error}\n"));
    leaves_no_trace(&["RPUSH k a", "SET k a"], &session.concat());
}

#[test]
fn a_refused_write_creates_no_key() {
    leaves_no_trace(
        &["SET other 1"],
        "HSETEX k EX -1 FIELDS 1 a 1 -> (error) ERR invalid expire time, must be >= 0
         HSETEX k EX 60 FIELDS 2 a 1 -> (error) ERR wrong number of arguments
         HFE HINCRBYFLOAT k a inf -> (error) ERR value is NaN or Infinity",
    );
}

#[test]
fn a_bad_number_is_refused() {
    refused(
        "HEXPIRE k x FIELDS 1 a -> (error) ERR value is not an integer or out of range
         HPEXPIRE k 1.5 FIELDS 1 a -> (error) ERR value is not an integer or out of range
         HSETEX k EX x FIELDS 1 a 5 -> (error) ERR value is not an integer or out of range
         HGETEX k PX x FIELDS 1 a -> (error) ERR value is not an integer or out of range
         HINCRBY k a x -> (error) ERR value is not an integer or out of range
         HINCRBYFLOAT k a x -> (error) ERR value is not a valid float
         HRANDFIELD k x -> (error) ERR value is not an integer or out of range
         HSCAN k x -> (error) ERR invalid cursor",
    );
}

#[test]
fn an_increment_without_a_valid_result_is_refused() {
    refused(
        "HINCRBY k a 9223372036854775807 -> (error) ERR increment or decrement would overflow
         HINCRBY k t 1 -> (error) ERR hash value is not an integer
         HINCRBYFLOAT k t 1 -> (error) ERR hash value is not a float
         HINCRBYFLOAT k a inf -> (error) ERR value is NaN or Infinity",
    );
}

#[test]
fn a_deadline_out_of_range_is_refused() {
    refused(
        "HEXPIRE k -1 FIELDS 1 a -> (error) ERR invalid expire time, must be >= 0
         HEXPIRE k 9223372036854775807 FIELDS 1 a -> (error) ERR invalid expire time in 'hexpire' command
         HEXPIREAT k 70368744178 FIELDS 1 a -> (error) ERR invalid expire time in 'hexpireat' command
         HPEXPIRE k 70368744177663 FIELDS 1 a -> (error) ERR invalid expire time in 'hpexpire' command
         HPEXPIREAT k 70368744177664 FIELDS 1 a -> (error) ERR invalid expire time in 'hpexpireat' command
         HPEXPIREAT k 9223372036854775807 FIELDS 1 a -> (error) ERR invalid expire time in 'hpexpireat' command
         HSETEX k EX -1 FIELDS 1 a 5 -> (error) ERR invalid expire time, must be >= 0
         HSETEX k PXAT 70368744177664 FIELDS 1 a 5 -> (error) ERR invalid expire time in 'hsetex' command
         HGETEX k PXAT 70368744177664 FIELDS 1 a -> (error) ERR invalid expire time in 'hgetex' command",
    );
}

#[test]
fn a_field_count_that_does_not_match_is_refused() {
    refused(
        "HEXPIRE k 60 FIELDS 2 a -> (error) ERR wrong number of arguments
         HEXPIRE k 60 FIELDS 2147483647 a -> (error) ERR wrong number of arguments
         HEXPIRE k 60 FIELDS 1 a b -> (error) ERR unknown argument: b
         HSETEX k EX 60 FIELDS 2 a 5 -> (error) ERR wrong number of arguments
         HSETEX k EX 60 FIELDS 1 a 5 b -> (error) ERR unknown argument: b
         HGETEX k EX 60 FIELDS 2 a -> (error) ERR wrong number of arguments
         HGETDEL k FIELDS 2 a -> (error) ERR The `numfields` parameter must match the number of arguments
         HPERSIST k FIELDS 2 a -> (error) ERR The `numfields` parameter must match the number of arguments
         HTTL k FIELDS 2 a -> (error) ERR The `numfields` parameter must match the number of arguments",
    );
}

#[test]
fn a_field_count_that_is_no_positive_number_is_refused() {
    refused(
        "HEXPIRE k 60 FIELDS 0 a -> (error) ERR Parameter `numFields` should be greater than 0
         HEXPIRE k 60 FIELDS -1 a -> (error) ERR Parameter `numFields` should be greater than 0
         HEXPIRE k 60 FIELDS 9223372036854775807 a -> (error) ERR Parameter `numFields` should be greater than 0
         HEXPIRE k 60 FIELDS x a -> (error) ERR Parameter `numFields` should be greater than 0
         HSETEX k EX 60 FIELDS 0 a 5 -> (error) ERR invalid number of fields
         HGETDEL k FIELDS 0 a -> (error) ERR Number of fields must be a positive integer
         HTTL k FIELDS 0 a -> (error) ERR Number of fields must be a positive integer",
    );
}

#[test]
fn a_second_list_of_fields_is_refused() {
    refused(
        "HSETEX k FIELDS 1 a 5 FIELDS 1 b 6 -> (error) ERR FIELDS keyword specified multiple times
         HGETEX k FIELDS 1 a FIELDS 1 a -> (error) ERR FIELDS keyword specified multiple times
         HEXPIRE k 60 FIELDS 1 a FIELDS 1 a -> (error) ERR FIELDS keyword specified multiple times",
    );
}

#[test]
fn unknown_or_conflicting_options_are_refused() {
    refused(
        "HEXPIRE k 60 NX XX FIELDS 1 a -> (error) ERR Multiple condition flags specified
         HEXPIRE k 60 FIELD 1 a -> (error) ERR unknown argument: FIELD
         HSETEX k EX 5 PX 5 FIELDS 1 a 5 -> (error) ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified
         HSETEX k FNX FXX EX 5 FIELDS 1 a 5 -> (error) ERR Only one of FXX or FNX arguments can be specified
         HGETEX k EX 5 PERSIST FIELDS 1 a -> (error) ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified
         HTTL k FIELD 1 a -> (error) ERR Mandatory argument FIELDS is missing or not at the right position
         HRANDFIELD k 1 VALUES -> (error) ERR syntax error
         HSCAN k 0 COUNT 0 -> (error) ERR syntax error",
    );
}

#[test]
fn too_few_arguments_are_refused() {
    refused(
        "HEXPIRE k 60 -> (error) ERR wrong number of arguments for 'hexpire' command
         HGETEX k EX 60 FIELDS -> (error) ERR wrong number of arguments for 'hgetex' command
         HSETEX k EX 60 FNX FIELDS -> (error) ERR wrong number of arguments for 'hsetex' command
         HSET k a 5 b -> (error) ERR wrong number of arguments for 'hset' command
         HMSET k a 5 b -> (error) ERR wrong number of arguments for 'hmset' command
         HGET k -> (error) ERR wrong number of arguments for 'hget' command",
    );
}
