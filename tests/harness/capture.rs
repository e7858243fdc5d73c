//! Records what a server tells others: keyspace events, and the replication stream.

use std::io::{self, Read};

use super::reply::read_line;
use super::{Client, Command, Reply, Server, encode};

/// A subscriber to every keyspace event of the classes in `A`.
pub struct Events(Client);

impl Events {
    pub(super) fn subscribe(mut client: Client) -> Events {
        client.run("CONFIG SET notify-keyspace-events EA");
        client.run("PSUBSCRIBE __keyevent@*");
        Events(client)
    }

    /// The events so far and not yet taken, as `hset k`, or outside db 0 as `hset k @3`.
    #[track_caller]
    pub fn take(&mut self) -> Vec<String> {
        self.0.send("PING");
        std::iter::from_fn(|| Self::describe(&self.0.read())).collect()
    }

    /// Waits for one event.
    #[track_caller]
    pub fn wait(&mut self) -> String {
        Self::describe(&self.0.read()).expect("not an event")
    }

    fn describe(message: &Reply) -> Option<String> {
        let [_, _, channel, key] = message.items() else {
            return None;
        };
        let (channel, key) = (channel.text(), key.bytes().escape_ascii());
        let (db, event) = channel.strip_prefix("__keyevent@")?.split_once("__:")?;
        Some(match db {
            "0" => format!("{event} {key}"),
            _ => format!("{event} {key} @{db}"),
        })
    }
}

/// A connection that the server takes for a replica.
pub struct ReplicationStream {
    link: Client,
    control: Client,
    offset: i64,
}

impl ReplicationStream {
    pub(super) fn attach(server: &Server) -> ReplicationStream {
        let mut link = server.client();
        let resync = link.run("PSYNC ? -1").text();
        let offset = resync.rsplit(' ').next().unwrap().parse().unwrap();
        let snapshot_length = read_line(&mut link.stream).unwrap()[1..].parse().unwrap();
        let mut snapshot = link.stream.by_ref().take(snapshot_length);
        io::copy(&mut snapshot, &mut io::sink()).unwrap();
        ReplicationStream { link, control: server.client(), offset }
    }

    /// The commands so far and not yet taken, but for `PING` and `REPLCONF`.
    pub fn take_args(&mut self) -> Vec<Vec<Vec<u8>>> {
        let end = self.control.info("replication").int("master_repl_offset");
        let mut commands = Vec::new();
        while self.offset < end {
            let command = self.link.read();
            let args: Vec<_> = command.items().iter().map(|a| a.bytes().to_vec()).collect();
            self.offset += encode(&args).len() as i64;
            if !is_any_of(&args, &["PING", "REPLCONF"]) {
                commands.push(args);
            }
        }
        self.link.send(format!("REPLCONF ACK {}", self.offset));
        commands
    }

    /// [`Self::take_args`] as lines.
    pub fn take_all(&mut self) -> Vec<String> {
        self.take_args().iter().map(Command::line).collect()
    }

    /// The writes alone, as lines: no `SELECT`, `MULTI` or `EXEC` either.
    pub fn take(&mut self) -> Vec<String> {
        let mut commands = self.take_args();
        commands.retain(|args| !is_any_of(args, &["SELECT", "MULTI", "EXEC"]));
        commands.iter().map(Command::line).collect()
    }
}

fn is_any_of(args: &[Vec<u8>], names: &[&str]) -> bool {
    (names.iter()).any(|name| args[0].eq_ignore_ascii_case(name.as_bytes()))
}
