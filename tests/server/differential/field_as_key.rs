//! `HFE.SET` and `HFE.INCREX` must do to a field what Redis 8.8's `SET` and `INCREX` do to a key.

use super::agreement::FieldOrder;
use super::generator::{Args, Family, Generator, KEYS, MAX_DEADLINE};
use super::pair::{Context, Pair};
use super::{STEPS, episodes, on_every_key, pin_every_key};
use crate::harness::{Builder, Command, Server};

/// Few, so that conditions are often met.
const VALUES: &str = "0 5 5 -3 1.5 x '' 007 inf 1e4932 -1e4932 9223372036854775807 -9223372036854775808";
const INTEGERS: &str = "0 1 2 5 10 -1 -7 300 9223372036854775807 -9223372036854775808";
const FLOATS: &str = "0 -0 1 5 0.1 -2.5 3.0e-5 1e17 1e-30 0x10 1e4932 -1e4932 inf -inf nan";

const COMMANDS: &[Family] = &[set, |g| increx(g, "BYINT", INTEGERS), |g| increx(g, "BYFLOAT", FLOATS)];

fn set(g: &mut Generator) -> Vec<Args> {
    let condition = |g: &mut Generator| match g.rng.u8(..6) {
        0 => g.keyword("NX XX"),
        1 | 2 => [g.keyword("IFEQ IFNE"), g.one_of(VALUES)].concat(),
        _ => Args::new(),
    };
    let options = vec![condition(g), condition(g), g.flag("GET"), g.expiry_or("KEEPTTL")];
    vec![g.keyword("SET"), g.key(), g.one_of(VALUES), g.any_order(options)]
}

fn increx(g: &mut Generator, by: &str, numbers: &str) -> Vec<Args> {
    let mut options =
        Vec::from([by, "LBOUND", "UBOUND"].map(|word| g.maybe(|g| vec![g.keyword(word), g.one_of(numbers)])));
    options.extend([g.flag("SATURATE"), g.expiry_or("PERSIST"), g.maybe(|g| vec![g.flag("ENX")])]);
    vec![g.keyword("INCREX"), g.key(), g.any_order(options)]
}

/// Whether a deadline may be too late for a field, though not for a key.
fn passes_our_limit(command: &Args) -> bool {
    command.windows(2).any(|words| {
        let unit = if words[0].to_ascii_uppercase().starts_with(b"EX") { 1000 } else { 1 };
        let is_expiry = "EX PX EXAT PXAT".args().contains(&words[0].to_ascii_uppercase());
        let time = String::from_utf8_lossy(&words[1]).parse::<i64>();
        is_expiry && time.is_ok_and(|time| time > MAX_DEADLINE / unit)
    })
}

/// The field `f` of a hash stands for the key of that hash's name.
fn on_field(command: &Args) -> Args {
    [&[[b"HFE.", &command[0][..]].concat(), command[1].clone(), "f".into()], &command[2..]].concat()
}

fn compare(builder: Builder) {
    let Some(reference) = Server::peer("redis-8.8") else {
        return;
    };
    let ours = builder.start();
    let our_state = [on_every_key("HGET", &"f".args()), on_every_key("HPEXPIRETIME", &"FIELDS 1 f".args())].concat();
    let deadline =
        |key: &[u8]| ["EVAL \"return {redis.call('PEXPIRETIME', KEYS[1])}\" 1".args(), [key].args()].concat();
    let their_state = [on_every_key("GET", &[]), KEYS.map(deadline)].concat();
    episodes([&ours, &reference], |g, protocol| {
        if g.one_in(3) {
            ours.client().pipeline(pin_every_key());
        }
        let mut pair = Pair::new([&ours, &reference], protocol, FieldOrder::Same);
        for _ in 0..STEPS {
            let mut commands: Vec<_> = (0..g.rng.u8(1..4)).map(|_| g.command(COMMANDS)).collect();
            commands.retain(|command| !passes_our_limit(command));
            let on_fields: Vec<_> = commands.iter().map(on_field).collect();
            pair.step_in_two_spellings(g.pick(&Context::ALL), [&on_fields, &commands]);
            pair.step_in_two_spellings(Context::Bare, [&our_state, &their_state]);
        }
    });
}

#[test]
fn set_and_increx_treat_a_field_as_redis_8_8_treats_a_key() {
    compare(Server::builder());
}

#[test]
fn set_and_increx_do_so_on_a_hash_with_native_ttls_too() {
    if let Some(builder) = crate::native_hosts::native_host() {
        compare(builder);
    }
}
