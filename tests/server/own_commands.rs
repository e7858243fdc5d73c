//! Who may run the commands that we add, and how the server describes them.

use crate::conditional_deletes::server_that_lacks_them;
use crate::harness::{Reply, Server};

const KEYS: &str = "FLUSHALL\n ACL LOG RESET\n HSETEX k EX 1000 FIELDS 1 a 1\n SET ks 1\n XADD kx 1 f v
    XGROUP CREATE kx g 0\n XREADGROUP GROUP g c STREAMS kx >";

/// Each succeeds on [`KEYS`]. With it are its categories, and the rights to its key that it needs.
const COMMANDS: [(&str, &str, &str); 9] = [
    ("HFE.SET k b 2 MAXLEN 1", "write hash", "RW"),
    ("HFE.INCREX k a", "write hash", "RW"),
    ("HFE.DELEX k a IFEQ 1", "write hash", "RW"),
    ("HFE.GET k FIELDS 1 a", "read hash", "R"),
    ("HFE.NEXT k", "read hash", "R"),
    ("DELEX ks IFEQ 1", "write string", "W"),
    ("DIGEST ks", "read string", "R"),
    ("XDELEX kx DELREF IDS 1 1", "write stream", "W"),
    ("XACKDEL kx g IDS 1 1", "write stream", "W"),
];

/// Tries a command bare, in a transaction and in a script. A denial must be logged, and change nothing.
#[track_caller]
fn check_right(server: &Server, rules: &str, command: &str, allowed: bool) {
    let (mut admin, mut user) = (server.client(), server.client());
    user.session(format!("ACL SETUSER u reset on nopass {rules} +multi +exec +eval\n AUTH u any"));
    let script = format!("EVAL 'return redis.call(unpack(ARGV))' 0 {command}");
    for lines in [&[command][..], &["MULTI", command, "EXEC"], &[&script]] {
        admin.session(KEYS);
        let state = ["DEBUG DIGEST", "XPENDING kx g"];
        let before = admin.pipeline(state);
        let reply = user.pipeline(lines).pop().unwrap();
        let case = format!("{lines:?} under {rules:?}: {reply}");
        assert_eq!(!reply.to_string().contains("(error)"), allowed, "{case}");
        assert_eq!(admin.run("ACL LOG") == "[]", allowed, "the log after {case}");
        assert!(allowed || admin.pipeline(state) == before, "changed by {case}");
    }
}

fn for_each_command(test: impl Fn(&Server, &str, &str, &str)) {
    if let Some(server) = server_that_lacks_them() {
        COMMANDS.into_iter().for_each(|(command, categories, needs)| test(&server, command, categories, needs));
    }
}

#[test]
fn each_needs_the_right_to_its_own_name() {
    for_each_command(|server, command, _, _| {
        let name = command.split(' ').next().unwrap();
        check_right(server, &format!("~* +@all -{name}"), command, false);
        check_right(server, "~* +hfe +hget +hdel +get +del +xdel", command, false);
        // Redis 7.0 also asks for the nearest of its own commands.
        check_right(server, &format!("~* +{name}"), command, server.host().at_least_redis(7, 2));
        check_right(server, &format!("~* +{name} +hget +hdel +get +del +xdel"), command, true);
    });
}

#[test]
fn categories_deny_them_and_from_7_2_on_allow_them() {
    for_each_command(|server, command, categories, _| {
        let has_categories = server.host().at_least_redis(7, 2);
        for category in ["read", "write", "hash", "string", "stream"] {
            let belongs = categories.contains(category);
            // Redis 7.0 goes by the categories of the nearest command, and `DEL` is no string command.
            let denied = belongs && (has_categories || category != "string" || !command.starts_with("DELEX"));
            check_right(server, &format!("~* +@all -@{category}"), command, !denied);
            check_right(server, &format!("~* +@{category}"), command, belongs && has_categories);
        }
    });
}

#[test]
fn key_patterns_apply_to_them() {
    for_each_command(|server, command, _, needs| {
        for given in ["R", "W", "RW"] {
            check_right(server, &format!("%{given}~k* +@all"), command, given.contains(needs));
        }
        check_right(server, "~other +@all", command, false);
    });
}

#[test]
fn the_log_names_once_each_user_who_lacks_hfe() {
    let server = Server::with("user early on nopass ~app:* +hget");
    let warnings = |user: &str| server.log().matches(&format!("`ACL SETUSER {user} +hfe`")).count();
    server.wait_for_log("The ACL user 'early'");
    let mut client = server.client();
    client.session(
        "ACL SETUSER cured on nopass ~* +hget +hset +hfe
         ACL SETUSER narrow on nopass ~app:* +hget +hset +hfe
         ACL SETUSER strings on nopass ~* +get +set
         ACL SETUSER reader on nopass ~* +@read",
    );
    // By the second of these warnings, a whole round has seen the users above.
    for user in ["late", "later"] {
        client.run(format!("ACL SETUSER {user} on nopass ~* +hset"));
        server.wait_for_log(&format!("The ACL user '{user}'"));
    }
    assert_eq!(["early", "late"].map(warnings), [1; 2]);
    assert_eq!(["default", "cured", "narrow", "strings"].map(warnings), [0; 4]);
    assert_eq!(warnings("reader"), usize::from(!server.host().at_least_redis(7, 2)));
}

const EXPIRY: &str = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds";

fn usages() -> [String; 9] {
    [
        format!(
            "HFE.INCREX key field [BYINT integer | BYFLOAT float] [LBOUND lowerbound] [UBOUND upperbound] [SATURATE] \
             [{EXPIRY} | PERSIST] [ENX]"
        ),
        format!(
            "HFE.SET key field value [NX | XX | IFEQ ifeq-value | IFNE ifne-value] [GET] [{EXPIRY} | KEEPTTL] \
             [MAXLEN count]"
        ),
        "HFE.DELEX key field [IFEQ ifeq-value | IFNE ifne-value]".into(),
        "HFE.GET key FIELDS numfields field [field ...]".into(),
        "HFE.NEXT key [COUNT count]".into(),
        "DELEX key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]".into(),
        "DIGEST key".into(),
        "XDELEX key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]".into(),
        "XACKDEL key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]".into(),
    ]
}

/// The keywords among the arguments in `COMMAND DOCS`, in order.
fn tokens(docs: &Reply) -> Vec<String> {
    let arguments = docs.get("arguments").unwrap_or(Reply::Array(Vec::new()));
    let nested = arguments.items().iter().flat_map(tokens);
    docs.get("token").map(|token| token.text()).into_iter().chain(nested).collect()
}

#[test]
fn help_and_docs_give_the_syntax_and_one_summary() {
    let Some(server) = server_that_lacks_them() else {
        return;
    };
    let mut client = server.client();
    let help: Vec<_> = client.run("HFE HELP").items().iter().map(Reply::text).collect();
    for usage in usages() {
        let at = help.iter().position(|line| *line == format!("{usage} *")).expect(&usage);
        let mut keywords = usage.split([' ', '[', ']']).filter(|word| word.starts_with(char::is_uppercase));
        let name = keywords.next().unwrap().to_lowercase();
        let docs = client.run(["COMMAND", "DOCS", &name]).get(&name).unwrap();
        assert_eq!(tokens(&docs), keywords.collect::<Vec<_>>());
        assert_eq!(docs.get("summary").unwrap().text(), help[at + 1].trim());
    }
}

#[test]
fn help_lists_exactly_what_the_module_has_added_to_this_host() {
    let server = Server::start();
    let mut client = server.client();
    let help = client.run("HFE HELP");
    let usages = help.items()[2..].iter().step_by(2).map(Reply::text);
    let mut listed: Vec<_> = usages
        .map(|usage| {
            let name = usage.split(' ').next().unwrap().to_lowercase();
            if usage.ends_with('*') { name } else { format!("hfe|{name}") }
        })
        .collect();
    let mut added: Vec<_> = client.run("COMMAND LIST FILTERBY MODULE hfe").items().iter().map(Reply::text).collect();
    // The container itself, and the usual names of its subcommands.
    added.retain(|name| name != "hfe" && !listed.contains(&format!("hfe|{name}")));
    listed.sort();
    added.sort();
    assert_eq!(listed, added);
}

#[test]
fn the_conditional_deletes_are_described_as_redis_8_8_describes_them() {
    let (Some(ours), Some(theirs)) = (server_that_lacks_them(), Server::peer("redis-8.8")) else {
        return;
    };
    for (command, ..) in COMMANDS.iter().filter(|(command, ..)| !command.starts_with("HFE.")) {
        let [ours, theirs] = [&ours, &theirs].map(|server| {
            let mut client = server.client();
            let info = client.run(["COMMAND", "INFO", command.split(' ').next().unwrap()]).items()[0].clone();
            let flags = info.items()[2].clone().sorted();
            let flags: Vec<_> = flags.items().iter().map(Reply::text).filter(|flag| flag != "module").collect();
            let keys = client.run(format!("COMMAND GETKEYSANDFLAGS {command}")).to_string();
            // A module may give a key only one of these flags.
            (info.items()[1].int(), flags, keys.replace("update, delete", "delete"))
        });
        assert_eq!(ours, theirs, "{command}");
    }
}
