//! A blocking RESP2 and RESP3 client that keeps reply types and error texts as they came.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};

use super::{Reply, patience, wait_until};

/// A line to split as a shell would (`"HSET k 'a b' 1"`), or a list of binary arguments.
pub trait Command {
    fn args(&self) -> Vec<Vec<u8>>;

    /// The command as a line, with other bytes than printable ASCII escaped.
    fn line(&self) -> String {
        let word = |arg: &Vec<u8>| match arg.escape_ascii().to_string() {
            text if text.is_empty() || text.contains(' ') => format!("'{text}'"),
            text => text,
        };
        self.args().iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

impl Command for str {
    fn args(&self) -> Vec<Vec<u8>> {
        // A word that starts with `#` is an argument to redis-cli, and a comment to a shell.
        let words = shlex::split(&self.replace('#', "\0"));
        let words = words.unwrap_or_else(|| panic!("unbalanced quotes in {self}"));
        (words.iter().map(|word| word.replace('\0', "#").into())).collect()
    }
}

impl Command for String {
    fn args(&self) -> Vec<Vec<u8>> {
        self.as_str().args()
    }
}

impl<A: AsRef<[u8]>> Command for [A] {
    fn args(&self) -> Vec<Vec<u8>> {
        self.iter().map(|arg| arg.as_ref().to_vec()).collect()
    }
}

impl<A: AsRef<[u8]>, const N: usize> Command for [A; N] {
    fn args(&self) -> Vec<Vec<u8>> {
        self[..].args()
    }
}

impl<A: AsRef<[u8]>> Command for Vec<A> {
    fn args(&self) -> Vec<Vec<u8>> {
        self[..].args()
    }
}

impl<C: Command + ?Sized> Command for &C {
    fn args(&self) -> Vec<Vec<u8>> {
        (**self).args()
    }
}

/// A command as it goes over the wire.
pub fn encode(command: impl Command) -> Vec<u8> {
    let args = command.args();
    let mut wire = format!("*{}\r\n", args.len()).into_bytes();
    for arg in args {
        wire.extend(format!("${}\r\n", arg.len()).bytes());
        wire.extend(arg);
        wire.extend(b"\r\n");
    }
    wire
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

impl Protocol {
    pub const BOTH: [Protocol; 2] = [Protocol::Resp2, Protocol::Resp3];
}

/// One connection. Its methods panic when that breaks, except those named `try_`.
pub struct Client {
    pub(super) stream: BufReader<TcpStream>,
    pushes: VecDeque<Reply>,
}

impl Client {
    pub fn try_connect(port: u16) -> io::Result<Client> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience()))?;
        stream.set_write_timeout(Some(patience()))?;
        Ok(Client { stream: BufReader::with_capacity(1 << 16, stream), pushes: VecDeque::new() })
    }

    pub fn try_call(&mut self, command: impl Command) -> io::Result<Reply> {
        self.stream.get_mut().write_all(&encode(command))?;
        self.try_read()
    }

    /// The next reply. RESP3 pushes that come before it are kept for [`Client::pushes`].
    pub fn try_read(&mut self) -> io::Result<Reply> {
        loop {
            match Reply::read(&mut self.stream)? {
                push @ Reply::Push(_) => self.pushes.push_back(push),
                reply => return Ok(reply),
            }
        }
    }

    /// Sends a command and leaves its reply for [`Client::read`].
    #[track_caller]
    pub fn send(&mut self, command: impl Command) {
        self.send_raw(&encode(command));
    }

    #[track_caller]
    pub fn send_raw(&mut self, wire: &[u8]) {
        self.stream.get_mut().write_all(wire).expect("cannot send");
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("no reply")
    }

    /// The reply, which may be an error.
    #[track_caller]
    pub fn call(&mut self, command: impl Command) -> Reply {
        match self.try_call(&command) {
            Ok(reply) => reply,
            Err(error) => panic!("no reply to {:.300}: {error}", command.line()),
        }
    }

    /// The reply, which must not be an error.
    #[track_caller]
    pub fn run(&mut self, command: impl Command) -> Reply {
        let reply = self.call(&command);
        assert!(reply.error().is_none(), "{:.300}: {reply}", command.line());
        reply
    }

    /// Asserts the reply, in the notation of [`Reply`]. A final `...` stands for any rest.
    #[track_caller]
    pub fn check(&mut self, command: impl Command, expected: impl AsRef<str>) {
        let (got, expected) = (self.call(&command).to_string(), expected.as_ref());
        let matches = match expected.strip_suffix("...") {
            Some(start) => got.starts_with(start),
            None => got == expected,
        };
        assert!(matches, "{:.300}\n     got: {got}\nexpected: {expected}", command.line());
    }

    /// Each line is `command -> reply` to [`Client::check`], or a command to [`Client::run`].
    #[track_caller]
    pub fn session(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().lines().filter(|l| !l.trim().is_empty()) {
            match line.split_once(" -> ") {
                Some((command, expected)) => self.check(command, expected.trim()),
                None => drop(self.run(line)),
            }
        }
    }

    /// Sends all the commands at once, then reads all their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: Command>) -> Vec<Reply> {
        let wires: Vec<_> = commands.into_iter().map(encode).collect();
        self.send_raw(&wires.concat());
        wires.iter().map(|_| self.read()).collect()
    }

    /// Repeats a command until this is its reply.
    #[track_caller]
    pub fn wait_for(&mut self, command: impl Command, expected: &str) {
        let what = format!("{} -> {expected}", command.line());
        wait_until(&what, || self.call(&command) == expected);
    }

    /// The RESP3 pushes that the server has sent since the last call.
    #[track_caller]
    pub fn pushes(&mut self) -> Vec<Reply> {
        self.run("PING");
        self.pushes.drain(..).collect()
    }

    /// Waits for one RESP3 push.
    #[track_caller]
    pub fn next_push(&mut self) -> Reply {
        let kept = self.pushes.pop_front();
        kept.unwrap_or_else(|| Reply::read(&mut self.stream).expect("no push"))
    }

    #[track_caller]
    pub fn info(&mut self, section: &str) -> Info {
        Info::parse(&self.run(["INFO", section]).text())
    }
}

/// The `name:value` lines of `INFO` or `CLUSTER INFO`.
#[derive(Debug)]
pub struct Info(pub BTreeMap<String, String>);

impl Info {
    pub fn parse(text: &str) -> Info {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Info(fields.map(|(k, v)| (k.into(), v.into())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        (self.get(name)).unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }

    #[track_caller]
    pub fn int(&self, name: &str) -> i64 {
        self.text(name).parse().expect(name)
    }
}
