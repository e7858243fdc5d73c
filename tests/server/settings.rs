//! Each setting works wherever the host takes one, and a wrong one is explained.

use crate::harness::{Builder, Client, Server};

/// Name, default, another value, and a wrong one.
const SETTINGS: [(&str, &str, &str, &str); 6] = [
    ("hfe.active-expire", "yes", "no", "maybe"),
    ("hfe.takeover", "no", "yes", "1"),
    ("hfe.notify-subkey-events", "", "S", "X"),
    ("hfe.expiry-streams", "", "job:* done", "job:*"),
    ("hfe.expiry-stream-maxlen", "0", "1000", "-1"),
    ("hfe.evict-fields", "no", "yes", "often"),
];

fn unconfigured() -> Builder {
    Server::builder().without_takeover()
}

fn value(client: &mut Client, name: &str) -> String {
    let reply = client.run(["CONFIG", "GET", name]);
    reply.get(name).expect(name).text()
}

#[track_caller]
fn assert_defaults(server: &Server) {
    let mut client = server.client();
    assert_eq!(client.run("CONFIG GET hfe.*").pairs().len(), SETTINGS.len());
    for (name, default, ..) in SETTINGS {
        assert_eq!(value(&mut client, name), default, "{name}");
    }
}

#[track_caller]
fn assert_changed(server: &Server) {
    for (name, _, other, _) in SETTINGS {
        assert_eq!(value(&mut server.client(), name), other, "{name}");
    }
}

fn change_all(server: &Server) {
    for (name, _, other, _) in SETTINGS {
        server.client().run(["CONFIG", "SET", name, other]);
    }
}

fn changing_lines() -> String {
    (SETTINGS.map(|(name, _, other, _)| format!("{name} {other:?}\n"))).concat()
}

#[test]
fn settings_start_at_their_defaults_and_change_with_config_set() {
    let server = unconfigured().start();
    assert_defaults(&server);
    change_all(&server);
    assert_changed(&server);
}

#[test]
fn settings_work_as_configuration_lines() {
    assert_changed(&unconfigured().config(changing_lines()).start());
}

#[test]
fn settings_work_as_server_arguments() {
    let mut builder = unconfigured();
    for (name, _, other, _) in SETTINGS {
        builder = builder.args(&[&format!("--{name}"), other]);
    }
    assert_changed(&builder.start());
}

#[test]
fn config_set_refuses_a_wrong_value_by_name_and_changes_nothing() {
    let server = unconfigured().start();
    for (name, .., wrong) in SETTINGS {
        let reply = server.client().call(["CONFIG", "SET", name, wrong]);
        assert!(reply.error().is_some_and(|e| e.contains(name)), "{reply}");
    }
    assert_defaults(&server);
}

#[test]
fn a_wrong_value_is_answered_with_the_choices() {
    let server = Server::start();
    for (setting, choices) in [
        ("hfe.active-expire maybe", &["yes", "no"][..]),
        ("hfe.notify-subkey-events X", &["S", "T", "I", "V"]),
        ("hfe.expiry-streams job:*", &["pattern", "stream"]),
    ] {
        let error = (server.client().call(format!("CONFIG SET {setting}"))).to_string();
        let (_, reason) = error.split_once(" - ").expect(&error);
        assert!(choices.iter().all(|c| reason.contains(c)), "{error}");
    }
}

#[test]
fn a_wrong_value_stops_the_start_and_the_log_names_the_setting() {
    for (name, .., wrong) in SETTINGS {
        let start = unconfigured().config(format!("{name} {wrong}")).try_start();
        let log = start.err().expect(name);
        assert!(log.contains(name), "{log}");
    }
}

#[test]
fn one_log_line_gives_the_version_the_host_and_the_mode() {
    for builder in [Server::builder(), unconfigured()] {
        let server = builder.start();
        let (host, log) = (server.host(), server.log());
        let takeover = value(&mut server.client(), "hfe.takeover") == "yes";
        let mode = match (host.has_field_ttls(), takeover) {
            (false, _) => "module",
            (true, false) => "native",
            (true, true) => "takeover",
        };
        assert_eq!(server.info("hfe").text("hfe_mode"), mode);

        let (major, minor) = host.version;
        let host = format!("{:?} {major}.{minor}", host.kind);
        let parts = ["<hfe>", env!("CARGO_PKG_VERSION"), &host, mode];
        let is_banner = |line: &&str| parts.iter().all(|part| line.contains(part));
        assert_eq!(log.lines().filter(is_banner).count(), 1, "{log}");
    }
}

mod binary_only {
    use super::*;
    use crate::harness::module_path;

    fn module_conf() -> String {
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/module.conf")).unwrap()
    }

    fn including(content: String) -> Builder {
        (unconfigured().file("module.conf", content)).config("include module.conf")
    }

    #[test]
    fn module_conf_shows_every_default_and_changes_none() {
        let shipped = module_conf();
        for (name, default, ..) in SETTINGS {
            let line = format!("# {name} {}", if default.is_empty() { "\"\"" } else { default });
            assert!(shipped.lines().any(|l| l == line), "no line {line}");
        }
        assert_defaults(&including(shipped).start());
    }

    #[test]
    fn settings_work_in_an_included_file() {
        assert_changed(&including(module_conf() + &changing_lines()).start());
    }

    #[test]
    fn config_rewrite_keeps_changes_and_their_reversal_across_restarts() {
        let mut server = including(module_conf()).start();
        change_all(&server);
        server.client().run("CONFIG REWRITE");
        server.restart();
        assert_changed(&server);

        for (name, default, ..) in SETTINGS {
            server.client().run(["CONFIG", "SET", name, default]);
        }
        server.client().run("CONFIG REWRITE");
        server.restart();
        assert_defaults(&server);
    }

    #[test]
    fn loadmodule_arguments_are_refused_with_the_place_for_settings() {
        let line = format!("loadmodule {:?} active-expire no", module_path());
        let start = Server::builder().without_module().config(line).try_start();
        let log = start.err().expect("the server started");
        let says_where = |line: &str| line.contains("<hfe>") && line.contains(".conf");
        assert!(log.lines().any(says_where), "{log}");
    }

    #[test]
    fn a_refused_load_keeps_none_of_its_settings() {
        let server = Server::builder().without_module().start();
        let mut client = server.client();
        let (path, long) = (module_path().display().to_string(), "s".repeat(10_000));
        let mut memory_after = |loads| {
            // The host applies settings in the order in which they were registered, so the wrong one must come last.
            for _ in 0..loads {
                let settings = format!("CONFIG hfe.notify-subkey-events {long} CONFIG hfe.expiry-streams odd");
                let reply = client.call([vec!["MODULE", "LOADEX", &path], settings.split(' ').collect()].concat());
                assert!(reply.error().is_some_and(|text| text.contains("Error loading")), "{reply}");
            }
            client.info("memory").int("used_memory")
        };
        let (before, after) = (memory_after(5), memory_after(50));
        assert!(after < before + 100_000, "{before} grew to {after}");
    }
}
