//! Rerouting and `HFE` give no user a right, and take none from a user who has `+hfe`.

use crate::harness::{Client, Host, Reply, Server};

/// Each succeeds on the hash of [`reset`], so an error is a denial.
const ORDINARY: [&str; 18] = [
    "HSET k a 5",
    "HSETNX k new 5",
    "HMSET k a 5",
    "HGET k a",
    "HMGET k a",
    "HDEL k a",
    "HLEN k",
    "HSTRLEN k a",
    "HEXISTS k a",
    "HKEYS k",
    "HVALS k",
    "HGETALL k",
    "HINCRBY k a 1",
    "HINCRBYFLOAT k a 1",
    "HRANDFIELD k",
    "HSCAN k 0",
    "HSCAN k 0 NOVALUES",
    "TYPE k",
];

const FIELD_TTLS: [&str; 12] = [
    "HEXPIRE k 0 FIELDS 1 a",
    "HPEXPIRE k 1000000 FIELDS 1 a",
    "HEXPIREAT k 1 FIELDS 1 a",
    "HPEXPIREAT k 1 FIELDS 1 a",
    "HTTL k FIELDS 1 a",
    "HPTTL k FIELDS 1 a",
    "HEXPIRETIME k FIELDS 1 a",
    "HPEXPIRETIME k FIELDS 1 a",
    "HPERSIST k FIELDS 1 a",
    "HSETEX k FIELDS 1 a 5",
    "HGETEX k EX 0 FIELDS 1 a",
    "HGETDEL k FIELDS 1 a",
];

const EVAL: &str = "EVAL 'return redis.call(unpack(ARGV))' 0";

/// Logs in as a user with these rules, who may also start transactions and scripts.
fn log_in(server: &Server, rules: &str) -> Client {
    let mut client = server.client();
    client.session(format!("ACL SETUSER u reset on nopass {rules} +multi +exec +eval\n AUTH u any"));
    client
}

fn reset(admin: &mut Client, promoted: bool) {
    admin.session("DEL k\n HSET k a 1 b 2\n ACL LOG RESET");
    if promoted {
        admin.run("HPEXPIREAT k 4000000000000 FIELDS 1 a");
    }
}

fn contents(admin: &mut Client) -> Vec<Reply> {
    admin.pipeline(["HLEN k", "HMGET k a b", "HPEXPIRETIME k FIELDS 2 a b"])
}

/// The ways to send a command: lines of which the last has its outcome.
fn ways(command: &str) -> Vec<Vec<String>> {
    let spellings = [command.to_owned(), format!("HFE {command}")];
    let contexts = |line: String| {
        let transaction = vec!["MULTI".into(), line.clone(), "EXEC".into()];
        [vec![format!("{EVAL} {line}")], transaction, vec![line]]
    };
    spellings.into_iter().flat_map(contexts).collect()
}

fn is_allowed(user: &mut Client, lines: &[String]) -> bool {
    match user.pipeline(lines).pop().unwrap() {
        Reply::Array(items) => items.iter().all(|item| item.error().is_none()),
        reply => reply.error().is_none(),
    }
}

/// Tries every command in every way under each set of rules, with Redis 8.8 as the judge.
fn compare_rights(rule_sets: &[&str]) {
    let Some(judge) = Server::peer("redis-8.8") else {
        return;
    };
    let server = Server::start();
    let mut admin = server.client();
    for rules in rule_sets {
        let mut user = log_in(&server, rules);
        log_in(&judge, &rules.replace("+hfe", ""));
        let mut judge = judge.client();
        for command in ORDINARY.iter().chain(&FIELD_TTLS) {
            let has_right = judge.run(format!("ACL DRYRUN u {command}")) == "OK";
            // Without categories for module commands, 7.0 also asks for `HDEL` or `HGET`.
            let may_be_stricter =
                FIELD_TTLS.contains(command) && !server.host().at_least_redis(7, 2) && !rules.contains('%');
            for (lines, promoted) in ways(command).iter().flat_map(|w| [(w, false), (w, true)]) {
                let case = format!("{lines:?} under {rules:?}, promoted: {promoted}");
                reset(&mut admin, promoted);
                let before = contents(&mut admin);
                if is_allowed(&mut user, lines) {
                    assert!(has_right, "allowed: {case}");
                } else {
                    assert!(!has_right || may_be_stricter, "denied: {case}");
                    assert_eq!(contents(&mut admin), before, "{case}");
                    assert_ne!(admin.run("ACL LOG"), "[]", "not logged: {case}");
                }
            }
        }
    }
}

#[test]
fn command_rules_apply_however_a_command_is_sent() {
    compare_rights(&[
        "~* +hfe",
        "~* +hget +hset +httl +hgetex +hfe",
        "~* +@all -hdel -hgetall -type -hscan -hexpire -hpttl",
    ]);
}

#[test]
fn categories_apply_however_a_command_is_sent() {
    compare_rights(&["~* +@all -@write +hfe", "~* +@all -@read +hfe", "~* +@all -@hash +hfe", "~* +@fast +hfe"]);
}

#[test]
fn key_patterns_apply_however_a_command_is_sent() {
    compare_rights(&["%RW~k +@all", "~other +@all", "%R~k +@all", "%W~k +@all"]);
}

#[test]
fn selectors_lend_each_other_no_rights() {
    compare_rights(&[
        "~other +@all '(~k +hget +httl +hfe)'",
        "~k +hfe '(~other +@all)'",
        "%R~k +@all '(%W~k +hset +hfe)'",
    ]);
}

#[test]
fn users_allowed_by_category_need_no_new_rule_from_7_2_on() {
    let server = Server::start();
    reset(&mut server.client(), true);
    let mut user = log_in(&server, "~* +@read");
    if Host::under_test().at_least_redis(7, 2) {
        user.session("HGET k a -> '1'\n HTTL k FIELDS 1 b -> [-1]");
    } else {
        user.check("HGET k a", "(error) NOPERM...");
    }
    user.check("HDEL k a", "(error) NOPERM...");
}

#[test]
fn a_denial_is_worded_and_logged_as_the_hosts_own() {
    let servers = [Server::start(), Server::builder().without_module().start()];
    reset(&mut servers[0].client(), true);
    for rules in ["~* +@all -hdel", "%R~k +@all"] {
        let [ours, theirs] = servers.each_ref().map(|server| {
            let mut admin = server.client();
            admin.run("ACL LOG RESET");
            let denial = log_in(server, rules).call("HDEL k a");
            let log = admin.run("ACL LOG");
            let details = ["count", "reason", "object", "username"];
            (denial, details.map(|name| log.items()[0].get(name)))
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_right_withdrawn_after_queueing_is_gone_at_exec() {
    let server = Server::start();
    let mut admin = server.client();
    reset(&mut admin, true);
    let mut user = log_in(&server, "~* +@all");
    user.session("MULTI\n HDEL k a");
    admin.run("ACL SETUSER u -hdel");
    user.check("EXEC", "[(error) NOPERM...");
    admin.check("HGET k a", "'1'");
}

#[test]
fn commands_that_look_into_other_keys_keep_their_rules() {
    let server = Server::start();
    let mut admin = server.client();
    admin.session("HSETEX h1 EX 1000 FIELDS 1 f 7\n RPUSH list 1");
    for (rules, command) in [
        ("~list +@all", "SORT list GET h*->f"),
        ("~list +@all", "SORT_RO list BY h*->f"),
        ("~list ~h1 +@all", "SORT list GET h*->f"),
        ("%R~* +@all", "SORT list GET h*->f STORE out"),
        ("~* +@all -sort", "SORT list GET h*->f"),
        ("~* +@all -sort_ro", "SORT_RO list GET h*->f"),
        ("~* +@all -@dangerous +hfe", "SORT list GET h*->f"),
        ("~* +@all -scan", "SCAN 0 TYPE hash"),
        ("~* +@all -object|encoding", "OBJECT ENCODING h1"),
        ("~list +@all", "OBJECT ENCODING h1"),
    ] {
        for lines in ways(command) {
            let allowed = is_allowed(&mut log_in(&server, rules), &lines);
            assert!(!allowed, "{lines:?} under {rules:?}");
        }
        assert!(is_allowed(&mut log_in(&server, "~* +@all"), &[command.into()]));
    }
}

#[test]
fn a_client_that_has_not_logged_in_can_do_nothing() {
    let server = Server::with("requirepass secret");
    let mut admin = server.client();
    admin.run("AUTH secret");
    reset(&mut admin, true);
    server.client().session(
        "HGET k a -> (error) NOAUTH...
        HFE HGET k a -> (error) NOAUTH...
        HEXPIRE k 0 FIELDS 1 a -> (error) NOAUTH...",
    );
}
