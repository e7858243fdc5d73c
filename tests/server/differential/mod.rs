//! Random traffic must look the same on the module as on a server without it.
//!
//! A run is a series of episodes, each from an empty server and its own seed. `HFE_SEED` is the
//! first seed and `HFE_EPISODES` their number; a failure prints the seed that repeats it.

mod agreement;
mod conditional_deletes;
mod families;
mod field_as_key;
mod generator;
mod pair;
mod sort;

use std::env;

use crate::harness::{Command, Protocol, Server};
use agreement::FieldOrder;
use families::{FIELD_TTLS, HOST_SPECIFIC, ORDINARY, WHOLE_KEYS};
use generator::{Args, FAR, Family, Generator, KEYS, every_field, number};
use pair::{Context, Pair};

const STEPS: usize = 100;

/// Runs each episode in turn, on servers that are empty and send every ordinary event.
fn episodes(servers: [&Server; 2], mut episode: impl FnMut(&mut Generator, Protocol)) {
    let setting = |name, default| env::var(name).map_or(default, |n| n.parse().expect(name));
    let first: u64 = setting("HFE_SEED", 0);
    for seed in first..first + setting("HFE_EPISODES", 16) {
        println!("HFE_SEED={seed}");
        for server in servers {
            (server.client()).session("FLUSHALL\n CONFIG SET notify-keyspace-events KEA hz 500");
        }
        episode(&mut Generator::new(seed), Protocol::BOTH[seed as usize % 2]);
    }
}

fn random_step(pair: &mut Pair, g: &mut Generator, context: Context, families: &[Family]) {
    pair.step(context, &random_commands(g, context, families));
}

fn random_commands(g: &mut Generator, context: Context, families: &[Family]) -> Vec<Args> {
    let most = if context == Context::Multi { 4 } else { 1 };
    (0..g.rng.usize(1..=most)).map(|_| g.command(families)).collect()
}

/// Random steps and real expiries, then a look at all that they have left.
fn mixed_traffic(pair: &mut Pair, g: &mut Generator, contexts: &[Context], families: &[Family]) {
    for _ in 0..STEPS {
        let context = g.pick(contexts);
        random_step(pair, g, context, families);
        if g.one_in(25) {
            pair.let_expire(g.key(), g.field());
        }
    }
    let fields = every_field();
    let block = ["FIELDS".args(), number(fields.len()), fields].concat();
    pair.step(Context::Bare, &on_every_key("HGETALL", &[]));
    pair.step(Context::Bare, &on_every_key("HPEXPIRETIME", &block));
    pair.step(Context::Bare, &on_every_key("PEXPIRETIME", &[]));
}

fn on_every_key(name: &str, rest: &[Vec<u8>]) -> [Args; KEYS.len()] {
    KEYS.map(|key| [&[name.into(), key.into()], rest].concat())
}

/// Makes each key a `timedhash`, and keeps it one, by a field that traffic never names.
fn pin_every_key() -> [Args; KEYS.len()] {
    on_every_key("HSETEX", &format!("PXAT {FAR} FIELDS 1 pin 1").args())
}

fn compare_with_redis_8_8(context: Context) {
    let Some(reference) = Server::peer("redis-8.8") else {
        return;
    };
    let servers = [&Server::start(), &reference];
    let families = [ORDINARY, FIELD_TTLS, WHOLE_KEYS].concat();
    episodes(servers, |g, protocol| {
        let mut pair = Pair::new(servers, protocol, FieldOrder::Any);
        mixed_traffic(&mut pair, g, &[context], &families);
    });
}

#[test]
fn bare_commands_match_redis_8_8() {
    compare_with_redis_8_8(Context::Bare);
}

#[test]
fn transactions_match_redis_8_8() {
    compare_with_redis_8_8(Context::Multi);
}

#[test]
fn scripts_match_redis_8_8() {
    compare_with_redis_8_8(Context::Lua);
}

#[test]
fn timedhashes_and_their_subkey_events_match_redis_8_8() {
    let Some(reference) = Server::peer("redis-8.8") else {
        return;
    };
    let ours = Server::start();
    let families = [ORDINARY, FIELD_TTLS, HOST_SPECIFIC].concat();
    episodes([&ours, &reference], |g, protocol| {
        for server in [&ours, &reference] {
            server.client().pipeline(pin_every_key());
        }
        let channels = g.pick(&["STIV", "STIV", "S", "T", "I", "V", "SV"]);
        let classes = g.pick(&["KEA", "Kh"]);
        (ours.client())
            .session(format!("CONFIG SET notify-keyspace-events {classes} hfe.notify-subkey-events {channels}"));
        (reference.client()).run(format!("CONFIG SET notify-keyspace-events {classes}{channels}"));
        let mut pair = Pair::new([&ours, &reference], protocol, FieldOrder::Any);
        mixed_traffic(&mut pair, g, &Context::ALL, &families);
        let remaining = [every_field(), "pin".args()].concat();
        pair.step(Context::Bare, &on_every_key("HDEL", &remaining));
    });
}

#[test]
fn plain_hashes_get_the_same_replies_as_without_the_module() {
    // The host keeps a listpack in the order of insertion, which is the same on both servers.
    let listpacks = "hash-max-listpack-entries 10000\n hash-max-listpack-value 10000";
    let builder = Server::builder().config(listpacks);
    let servers = [&builder.start(), &builder.clone().without_module().start()];
    let families = [ORDINARY, HOST_SPECIFIC, WHOLE_KEYS].concat();
    episodes(servers, |g, protocol| {
        // A `timedhash` of the same name in another db has bare commands rerouted as well.
        if g.rng.bool() {
            let mut elsewhere = servers[0].client();
            elsewhere.run("SELECT 1");
            elsewhere.pipeline(pin_every_key());
        }
        let mut pair = Pair::new(servers, protocol, FieldOrder::Same);
        for _ in 0..STEPS {
            let context = g.pick(&Context::ALL);
            random_step(&mut pair, g, context, &families);
        }
        pair.step(Context::Bare, &on_every_key("HGETALL", &[]));
    });
}
