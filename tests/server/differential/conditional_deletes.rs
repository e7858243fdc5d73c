//! `DELEX`, `DIGEST`, `XDELEX` and `XACKDEL` must do what Redis 8.8's own do.

use super::agreement::FieldOrder;
use super::generator::{Args, FAR, Family, Generator, number};
use super::pair::{Context, Pair};
use super::{STEPS, episodes, on_every_key, random_step};
use crate::conditional_deletes::server_that_lacks_them;
use crate::harness::{Command, Server};

/// Few, so that conditions are often met.
const VALUES: &str = "a A '' 7 07 -1.5";
/// Those of `a`, in both letter cases, and of the empty string, and some that are malformed.
const DIGESTS: &str = "e6c632b61e964e1f E6C632B61E964E1F 2d06800538d394c2 0000000000000000 zzzzzzzzzzzzzzzz
    e6c632b61e964e1 0e6c632b61e964e1f";
const GROUPS: &str = "g G ''";
const ODD_IDS: &str = "0 0-0 - + * 1-* 1- -1 1--1 1-1-1 01-00 +1-+0 ' 1' '1- 0' '(1' $ > 18446744073709551616
    18446744073709551615-18446744073709551615";

const STRINGS: &[Family] = &[
    |g| vec![g.keyword("DIGEST DIGEST DELEX"), g.key()],
    |g| vec![g.keyword("DELEX"), g.key(), g.keyword("IFEQ IFNE"), g.one_of(VALUES)],
    |g| vec![g.keyword("DELEX"), g.key(), g.keyword("IFDEQ IFDNE"), g.one_of(DIGESTS)],
];

const STREAMS: &[Family] = &[
    |g| vec![g.keyword("XDELEX"), g.key(), stream_options(g)],
    |g| vec![g.keyword("XACKDEL"), g.key(), g.one_of(GROUPS), stream_options(g)],
];

fn id(g: &mut Generator) -> Args {
    match g.rng.u8(..30) {
        0 => g.one_of(ODD_IDS),
        1..5 => number(g.rng.u8(1..6)),
        _ => format!("{}-{}", g.rng.u8(1..6), g.rng.u8(..2)).args(),
    }
}

fn stream_options(g: &mut Generator) -> Args {
    let ids: Args = (0..g.rng.u8(1..5)).flat_map(|_| id(g)).collect();
    let parts =
        vec![g.flag("KEEPREF DELREF DELREF ACKED ACKED ACKED"), [g.keyword("IDS"), number(ids.len()), ids].concat()];
    g.any_order(parts)
}

/// Mostly a string, and at times a hash of either kind.
fn make_string(g: &mut Generator) -> Vec<Args> {
    let key = g.key();
    let command = match g.rng.u8(..10) {
        0 => ["HSET".args(), key, "a 1".args()],
        1 => ["HSETEX".args(), key, format!("PXAT {FAR} FIELDS 1 a 1").args()],
        2..5 => ["SET".args(), key, g.value()],
        _ => ["SET".args(), key, g.one_of(VALUES)],
    };
    vec![command.concat()]
}

/// Makes a stream anew, with groups that have read some of it, or changes one as other clients would.
fn make_stream(g: &mut Generator) -> Vec<Args> {
    let key = g.key();
    let on_key = |name: &str, rest: Args| [name.args(), key.clone(), rest].concat();
    let read = |g: &mut Generator| {
        let reader = ["XREADGROUP GROUP".args(), g.one_of(GROUPS), g.one_of("c d"), "COUNT".args()];
        [reader.concat(), number(g.rng.u8(1..12)), "STREAMS".args(), key.clone(), ">".args()].concat()
    };
    match g.rng.u8(..12) {
        0 => vec![on_key("DEL", Args::new())],
        1 => vec![on_key("SET", number(1))],
        2 => vec![on_key("XDEL", id(g))],
        3 => vec![on_key("XTRIM", ["MAXLEN".args(), number(g.rng.u8(..8))].concat())],
        4 => vec![on_key("XACK", [g.one_of(GROUPS), id(g)].concat())],
        5 => vec![on_key("XGROUP SETID", [g.one_of(GROUPS), g.one_of("0 2 3-1 $")].concat())],
        6 => vec![on_key("XGROUP DESTROY", g.one_of(GROUPS))],
        7 => vec![read(g)],
        _ => {
            let mut commands = vec![on_key("DEL", Args::new())];
            commands.extend((2..10).map(|n| on_key("XADD", format!("{}-{} f v", n / 2, n % 2).args())));
            for _ in 0..g.rng.u8(..6) {
                commands.push(on_key("XGROUP CREATE", [g.one_of(GROUPS), g.one_of("0 0 0 2 $ 9")].concat()));
                commands.push(read(g));
            }
            commands
        }
    }
}

/// `state` is what to compare after each step.
fn compare(make_key: fn(&mut Generator) -> Vec<Args>, families: &[Family], state: &[Args]) {
    let (Some(ours), Some(reference)) = (server_that_lacks_them(), Server::peer("redis-8.8")) else {
        return;
    };
    episodes([&ours, &reference], |g, protocol| {
        let mut pair = Pair::new([&ours, &reference], protocol, FieldOrder::Same);
        for _ in 0..STEPS {
            pair.prepare(&make_key(g));
            let context = g.pick(&Context::ALL);
            random_step(&mut pair, g, context, families);
            pair.step(Context::Bare, state);
        }
    });
}

#[test]
fn delex_and_digest_match_redis_8_8() {
    compare(make_string, STRINGS, &on_every_key("EXISTS", &[]));
}

#[test]
fn xdelex_and_xackdel_match_redis_8_8() {
    let pending = |group| on_every_key("XPENDING", &[vec![group], "- + 100".args()].concat());
    let mut state = Vec::from(on_every_key("XRANGE", &"- +".args()));
    state.extend(GROUPS.args().into_iter().flat_map(pending));
    compare(make_stream, STREAMS, &state);
}
