//! Commands encoded ahead of time, each with the reply that it must get.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::harness::{Client, Reply};

pub type Args = Vec<Vec<u8>>;

/// A command from strings, bytes and numbers; a list among them stands for its items.
macro_rules! args {
    ($($argument:expr),* $(,)?) => {{
        let mut args = Vec::with_capacity(8);
        $($crate::batch::Argument::append_to(&$argument, &mut args);)*
        args
    }};
}

pub trait Argument {
    fn append_to(&self, args: &mut Args);
}

macro_rules! arguments {
    ($($type:ty),* => |$value:ident| $bytes:expr) => {$(
        impl Argument for $type {
            fn append_to(&self, args: &mut Args) {
                let $value = self;
                args.push($bytes.into());
            }
        }
    )*};
}
arguments!(&str, String => |text| text.as_bytes());
arguments!(Vec<u8> => |bytes| bytes.as_slice());
arguments!(i64, usize => |number| itoa::Buffer::new().format(*number));

impl Argument for Args {
    fn append_to(&self, args: &mut Args) {
        args.extend_from_slice(self);
    }
}

/// What a reply must be. No error satisfies any of them.
#[derive(Clone, Debug)]
pub enum Expect {
    Is(Reply),
    Between(i64, i64),
    Each(Vec<Expect>),
    /// Groups of `width` strings, in any order.
    Unordered {
        width: usize,
        digest: u64,
    },
    /// Anything but nil and the empty array, where servers differ or choose at random.
    Something,
}

impl Expect {
    pub const NIL: Self = Self::Is(Reply::NilBulk);

    pub fn int(number: i64) -> Self {
        Self::Is(Reply::Int(number))
    }

    pub fn bulk(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Is(Reply::Bulk(bytes.into()))
    }

    pub fn status(text: &str) -> Self {
        Self::Is(Reply::Status(text.into()))
    }

    /// An array of this, `count` times.
    pub fn times(self, count: usize) -> Self {
        Self::Each(vec![self; count])
    }

    pub fn unordered(width: usize, strings: impl Iterator<Item = Vec<u8>>) -> Self {
        let strings: Vec<_> = strings.map(Reply::Bulk).collect();
        Self::Unordered { width, digest: digest(&strings, width) }
    }

    fn admits(&self, reply: &Reply) -> bool {
        match (self, reply) {
            (Self::Is(expected), _) => expected == reply,
            (Self::Between(least, most), Reply::Int(number)) => (least..=most).contains(&number),
            (Self::Each(expected), Reply::Array(items)) => {
                expected.len() == items.len() && expected.iter().zip(items).all(|(one, item)| one.admits(item))
            }
            (Self::Unordered { width, digest: expected }, Reply::Array(items)) => digest(items, *width) == *expected,
            (Self::Something, Reply::Array(items)) => !items.is_empty() && items.iter().all(|item| self.admits(item)),
            (Self::Something, _) => !reply.is_nil() && reply.error().is_none(),
            _ => false,
        }
    }
}

fn digest(items: &[Reply], width: usize) -> u64 {
    let of_group = |group: &[Reply]| {
        let mut hasher = DefaultHasher::new();
        group.hash(&mut hasher);
        hasher.finish()
    };
    items.chunks(width).map(of_group).fold(0, u64::wrapping_add)
}

/// A command and its reply.
pub type Exchange = (Args, Expect);

/// Deep enough that system calls are a small part of a command's cost.
pub const PIPELINE: usize = 1000;

#[derive(Default)]
pub struct Batch {
    wire: Vec<u8>,
    /// Where each command starts on the wire, and its reply.
    commands: Vec<(usize, Expect)>,
}

impl Batch {
    /// The harness's encoder allocates for every argument, which is too slow for millions of commands.
    pub fn push(&mut self, (args, reply): Exchange) {
        self.commands.push((self.wire.len(), reply));
        self.push_header(b'*', args.len());
        for argument in args {
            self.push_header(b'$', argument.len());
            self.wire.extend_from_slice(&argument);
            self.wire.extend_from_slice(b"\r\n");
        }
    }

    fn push_header(&mut self, kind: u8, length: usize) {
        self.wire.push(kind);
        self.wire.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.wire.extend_from_slice(b"\r\n");
    }

    /// Adds the commands as one transaction.
    pub fn push_transaction(&mut self, exchanges: impl IntoIterator<Item = Exchange>) {
        self.push((args!["MULTI"], Expect::status("OK")));
        let mut replies = Vec::new();
        for (args, reply) in exchanges {
            self.push((args, Expect::status("QUEUED")));
            replies.push(reply);
        }
        self.push((args!["EXEC"], Expect::Each(replies)));
    }

    /// The commands, `depth` at a time.
    pub fn windows(&self, depth: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let count = self.commands.len();
        (0..count).step_by(depth).map(move |start| start..count.min(start + depth))
    }

    pub fn send(&self, client: &mut Client, window: Range<usize>) {
        client.send_raw(self.wire_of(window));
    }

    /// Reads the replies, and ends the benchmark at the first wrong one.
    pub fn check(&self, client: &mut Client, window: Range<usize>) {
        for index in window {
            let (reply, expected) = (client.read(), &self.commands[index].1);
            assert!(
                expected.admits(&reply),
                "{:.500}\n     got: {:.500}\nexpected: {:.500}",
                String::from_utf8_lossy(self.wire_of(index..index + 1)).replace("\r\n", " "),
                reply.to_string(),
                format!("{expected:?}"),
            );
        }
    }

    pub fn exchange(&self, client: &mut Client, window: Range<usize>) {
        self.send(client, window.clone());
        self.check(client, window);
    }

    pub fn run_at_depth(&self, client: &mut Client, depth: usize) {
        self.windows(depth).for_each(|window| self.exchange(client, window));
    }

    pub fn run(&self, client: &mut Client) {
        self.run_at_depth(client, PIPELINE);
    }

    fn wire_of(&self, window: Range<usize>) -> &[u8] {
        let start_of = |index: usize| self.commands.get(index).map_or(self.wire.len(), |command| command.0);
        &self.wire[start_of(window.start)..start_of(window.end)]
    }
}

impl FromIterator<Exchange> for Batch {
    fn from_iter<I: IntoIterator<Item = Exchange>>(exchanges: I) -> Self {
        let mut batch = Self::default();
        exchanges.into_iter().for_each(|exchange| batch.push(exchange));
        batch
    }
}

/// Cuts a series too long to hold at once into batches.
pub fn batches(exchanges: impl Iterator<Item = Exchange>) -> impl Iterator<Item = Batch> {
    let mut exchanges = exchanges.peekable();
    std::iter::from_fn(move || exchanges.peek().is_some().then(|| exchanges.by_ref().take(20_000).collect()))
}
