//! `COMMAND` describes our commands as Redis 8.8 does, for `redis-cli` hints and cluster clients.

use crate::harness::{Client, Host, Reply, Server};

const NAMES: [&str; 12] = [
    "hexpire",
    "hpexpire",
    "hexpireat",
    "hpexpireat",
    "httl",
    "hpttl",
    "hexpiretime",
    "hpexpiretime",
    "hpersist",
    "hsetex",
    "hgetex",
    "hgetdel",
];

/// Compares a description of each command with Redis 8.8's: as a subcommand of `HFE`, and under
/// its usual name where the host has left that to us. `describe` is given the key's position.
fn compare_descriptions(describe: impl Fn(&mut Client, &str, i64) -> String) {
    let Some(reference) = Server::peer("redis-8.8") else {
        return;
    };
    let server = Server::start();
    let (mut ours, mut theirs) = (server.client(), reference.client());
    for name in NAMES {
        let expected = describe(&mut theirs, name, 1);
        let subcommand = format!("hfe|{name}");
        assert_eq!(describe(&mut ours, &subcommand, 2), expected, "{subcommand}");
        if !server.host().has_field_ttls() {
            assert_eq!(describe(&mut ours, name, 1), expected, "{name}");
        }
    }
}

fn info(client: &mut Client, name: &str) -> Vec<Reply> {
    client.run(["COMMAND", "INFO", name]).items()[0].items().to_vec()
}

fn sorted_words(list: &Reply) -> Vec<String> {
    let list = list.clone().sorted();
    list.items().iter().map(Reply::text).collect()
}

#[test]
fn arity_flags_and_key_specs_are_those_of_redis_8_8() {
    compare_descriptions(|client, name, key_at| {
        let info = info(client, name);
        let arity = info[1].int() + key_at;
        let mut flags = sorted_words(&info[2]);
        flags.retain(|flag| flag != "module");
        let range = [info[3].int() - key_at, info[4].int() - key_at, info[5].int()];
        let access = info[8].items().iter().map(|spec| spec.get("flags").unwrap());
        let access: Vec<_> = access.map(|flags| sorted_words(&flags)).collect();
        format!("{arity} {flags:?} {range:?} {access:?}")
    });
}

#[test]
fn categories_are_those_of_redis_8_8_where_the_host_gives_modules_any() {
    if Host::under_test().at_least_redis(7, 2) {
        compare_descriptions(|client, name, _| sorted_words(&info(client, name)[6]).join(" "));
    } else {
        assert_eq!(info(&mut Server::start().client(), "hexpire")[6], "[]");
    }
}

/// The tokens, types and flags that a hint is drawn from.
fn syntax(parent: &Reply) -> String {
    let arguments = parent.get("arguments").unwrap_or(Reply::Array(Vec::new()));
    let describe = |argument: &Reply| {
        let parts = ["token", "type", "flags"].map(|part| argument.get(part));
        format!("{parts:?}({})", syntax(argument))
    };
    arguments.items().iter().map(describe).collect()
}

#[test]
fn docs_give_a_summary_and_the_syntax_of_redis_8_8() {
    compare_descriptions(|client, name, _| {
        let docs = client.run(["COMMAND", "DOCS", name]).get(name).unwrap();
        assert!(docs.get("summary").is_some(), "{name} has no summary");
        syntax(&docs)
    });
}

#[test]
fn getkeys_finds_the_key_under_either_name() {
    let server = Server::start();
    let mut client = server.client();
    for command in NAMES.map(|name| format!("{name} k 1 FIELDS 1 a")) {
        client.check(format!("COMMAND GETKEYS {command}"), "['k']");
        client.check(format!("COMMAND GETKEYS HFE {command}"), "['k']");
    }
    client.session(
        "COMMAND GETKEYS HFE HGET k a -> ['k']
        COMMAND GETKEYS HFE.INCREX k a -> ['k']
        COMMAND GETKEYS HFE.SET k a 1 -> ['k']
        COMMAND GETKEYS HFE.DELEX k a -> ['k']
        COMMAND GETKEYS HFE.GET k FIELDS 1 a -> ['k']
        COMMAND GETKEYS HFE.NEXT k -> ['k']
        COMMAND GETKEYS HFE.EXPORT k -> ['k']",
    );
}
