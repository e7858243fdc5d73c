//! `SORT` over timedhashes must give what the same host gives over plain hashes.

use super::agreement::FieldOrder;
use super::generator::{Args, FAR, Generator, number};
use super::pair::{Context, Pair};
use super::{STEPS, episodes, random_commands};
use crate::harness::{Command, Server};

const SOURCES: &str = "
    RPUSH list 3 1 10 2 5 4
    SADD set 3 1 10 2 5 4
    ZADD zset 1 3 2 1 3 10 4 2 5 5 6 4
    RPUSH words 2 x 1
    SET string 1";

fn sort(g: &mut Generator) -> Vec<Args> {
    let get = |g: &mut Generator| {
        let patterns = "# h*->name h*->weight h*->none s* s*->name h* h*-> h1->name *->name";
        g.maybe(|g| vec![g.keyword("GET"), g.one_of(patterns)])
    };
    let bound = |g: &mut Generator| number(g.rng.i8(-2..8));
    let options = vec![
        g.maybe(|g| {
            let patterns = "h*->weight h*->weight h*->name s* nosort h1->weight";
            vec![g.keyword("BY"), g.one_of(patterns)]
        }),
        g.maybe(|g| vec![g.keyword("LIMIT"), bound(g), bound(g)]),
        g.maybe(|g| vec![g.keyword("STORE"), g.one_of("k")]),
        g.flag("ASC DESC"),
        g.flag("ALPHA"),
        get(g),
        get(g),
    ];
    let source = g.one_of("list list set set zset zset words string missing");
    vec![g.keyword("SORT SORT SORT_RO"), source, g.any_order(options)]
}

/// Damage can put a pattern that finds nothing after `BY`. With `ALPHA`, two stock servers then disagree on the order.
fn has_ties(command: &Args) -> bool {
    let finds_nothing = |pattern: &[u8]| {
        pattern.contains(&b'*') && !["h*->weight", "h*->name", "s*"].iter().any(|good| good.as_bytes() == pattern)
    };
    command.iter().any(|word| word.eq_ignore_ascii_case(b"alpha"))
        && command.windows(2).any(|words| words[0].eq_ignore_ascii_case(b"by") && finds_nothing(&words[1]))
}

#[test]
fn sort_reads_timedhashes_as_the_host_reads_plain_ones() {
    let plain = Server::builder().without_module().start();
    let servers = [&Server::start(), &plain];
    episodes(servers, |g, protocol| {
        // `ALPHA` leaves ties in any order, so weights differ and only element 5 has none.
        let mut weights = ["-3", "0.5", "2", "1e1", "11"];
        g.rng.shuffle(&mut weights);
        let mut clients = servers.map(Server::client);
        clients.iter_mut().for_each(|client| client.session(SOURCES));
        for (element, weight) in [1, 2, 3, 4, 10].into_iter().zip(weights) {
            for client in &mut clients {
                client.run(format!("HSET h{element} weight {weight} name n{weight}"));
                client.run(format!("SET s{element} {weight}"));
            }
            if !g.one_in(4) {
                clients[0].check(format!("HPEXPIREAT h{element} {FAR} FIELDS 1 weight"), "[1]");
            }
        }
        let mut pair = Pair::new(servers, protocol, FieldOrder::Same);
        for _ in 0..STEPS {
            let context = g.pick(&Context::ALL);
            let commands = random_commands(g, context, &[sort]);
            if commands.iter().any(has_ties) {
                continue;
            }
            pair.step(context, &commands);
            pair.step(Context::Bare, &["LRANGE k 0 -1".args()]);
        }
    });
}
