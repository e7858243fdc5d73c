//! A reply with its exact RESP type: reading one, and the notation that tests compare it in.

use std::fmt;
use std::io::{self, BufRead, Read};

/// `==` between replies compares exact types. Against a string it compares this notation:
///
/// | type | notation |
/// | --- | --- |
/// | status, error | `OK`, `(error) ERR syntax error` |
/// | integer, double, boolean | `1`, `(double) 1.5`, `(true)` |
/// | bulk string | `'a\x00'` |
/// | any of the three nulls | `nil` |
/// | array, set, push, map | `[1, 2]`, `~[1, 2]`, `>[1, 2]`, `{'a': 1}` |
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reply {
    Status(String),
    Error(String),
    Int(i64),
    Bulk(Vec<u8>),
    Array(Vec<Reply>),
    /// RESP2's `$-1`.
    NilBulk,
    /// RESP2's `*-1`.
    NilArray,
    /// RESP3's `_`.
    Null,
    Double(String),
    BigNumber(String),
    Bool(bool),
    /// Without its format prefix.
    Verbatim(Vec<u8>),
    Map(Vec<(Reply, Reply)>),
    Set(Vec<Reply>),
    Push(Vec<Reply>),
}

impl Reply {
    pub fn read(from: &mut impl BufRead) -> io::Result<Reply> {
        let line = read_line(from)?;
        let (kind, rest) = line.split_at_checked(1).ok_or_else(|| not_resp(&line))?;
        let length = || rest.parse::<usize>().map_err(|_| not_resp(&line));
        Ok(match (kind, rest) {
            ("+", _) => Reply::Status(rest.into()),
            ("-", _) => Reply::Error(rest.into()),
            (":", _) => Reply::Int(rest.parse().map_err(|_| not_resp(&line))?),
            (",", _) => Reply::Double(rest.into()),
            ("(", _) => Reply::BigNumber(rest.into()),
            ("#", _) => Reply::Bool(rest == "t"),
            ("_", _) => Reply::Null,
            ("$", "-1") => Reply::NilBulk,
            ("*", "-1") => Reply::NilArray,
            ("$", _) => Reply::Bulk(read_blob(from, length()?)?),
            ("=", _) => Reply::Verbatim(read_blob(from, length()?)?.split_off("txt:".len())),
            ("*", _) => Reply::Array(read_many(from, length()?)?),
            ("~", _) => Reply::Set(read_many(from, length()?)?),
            (">", _) => Reply::Push(read_many(from, length()?)?),
            ("%", _) => Reply::Map(
                (0..length()?).map(|_| Ok((Reply::read(from)?, Reply::read(from)?))).collect::<io::Result<_>>()?,
            ),
            _ => return Err(not_resp(&line)),
        })
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Reply::NilBulk | Reply::NilArray | Reply::Null)
    }

    /// The text of an error reply.
    pub fn error(&self) -> Option<&str> {
        match self {
            Reply::Error(text) => Some(text),
            _ => None,
        }
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        match self {
            Reply::Int(n) => *n,
            _ => panic!("expected an integer, got {self}"),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Reply::Bulk(bytes) | Reply::Verbatim(bytes) => bytes,
            Reply::Status(text) | Reply::Double(text) => text.as_bytes(),
            _ => panic!("expected a string, got {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn items(&self) -> &[Reply] {
        match self {
            Reply::Array(items) | Reply::Set(items) | Reply::Push(items) => items,
            _ => panic!("expected an array, got {self}"),
        }
    }

    /// The entries of a map, or of the flat array that stands for one in RESP2.
    #[track_caller]
    pub fn pairs(&self) -> Vec<(Reply, Reply)> {
        match self {
            Reply::Map(pairs) => pairs.clone(),
            _ => (self.items().chunks(2)).map(|pair| (pair[0].clone(), pair[1].clone())).collect(),
        }
    }

    /// The value under `name` among [`Reply::pairs`].
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<Reply> {
        let mut pairs = self.pairs().into_iter();
        let found = pairs.find(|(key, _)| key.bytes() == name.as_bytes());
        found.map(|(_, value)| value)
    }

    /// For replies whose order is unspecified. A flat array of pairs needs [`Reply::sorted_map`].
    pub fn sorted(mut self) -> Reply {
        match &mut self {
            Reply::Array(items) | Reply::Set(items) => items.sort(),
            Reply::Map(pairs) => pairs.sort(),
            _ => {}
        }
        self
    }

    /// [`Reply::pairs`] as a sorted map, whichever protocol they came in.
    #[track_caller]
    pub fn sorted_map(&self) -> Reply {
        Reply::Map(self.pairs()).sorted()
    }
}

fn not_resp(line: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("not RESP: {line:?}"))
}

/// The next line that is not blank: a primary sends bare newlines while it prepares a sync.
pub(super) fn read_line(from: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        from.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let line = line.strip_suffix(b"\r\n").unwrap_or(&line);
    Ok(String::from_utf8_lossy(line).into_owned())
}

fn read_blob(from: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut blob = vec![0; length + "\r\n".len()];
    from.read_exact(&mut blob)?;
    blob.truncate(length);
    Ok(blob)
}

fn read_many(from: &mut impl BufRead, count: usize) -> io::Result<Vec<Reply>> {
    (0..count).map(|_| Reply::read(from)).collect()
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reply::Status(text) => f.write_str(text),
            Reply::Error(text) => write!(f, "(error) {text}"),
            Reply::Int(n) => write!(f, "{n}"),
            Reply::Bulk(bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            Reply::NilBulk | Reply::NilArray | Reply::Null => f.write_str("nil"),
            Reply::Double(text) => write!(f, "(double) {text}"),
            Reply::BigNumber(text) => write!(f, "(big number) {text}"),
            Reply::Bool(value) => write!(f, "({value})"),
            Reply::Verbatim(bytes) => write!(f, "(verbatim) '{}'", bytes.escape_ascii()),
            Reply::Array(items) => write!(f, "{items:?}"),
            Reply::Set(items) => write!(f, "~{items:?}"),
            Reply::Push(items) => write!(f, ">{items:?}"),
            Reply::Map(pairs) => (f.debug_map()).entries(pairs.iter().map(|(key, value)| (key, value))).finish(),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl PartialEq<&str> for Reply {
    fn eq(&self, notation: &&str) -> bool {
        self.to_string().as_str() == *notation
    }
}
