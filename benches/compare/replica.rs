//! A connection that the server takes for a replica.
//!
//! A real replica would spend the load's core on applying the stream, and so delay the clients that are timed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread;

use crate::harness::{Reply, Server, patience};

pub struct Replica {
    link: BufReader<TcpStream>,
    skipped: u64,
}

impl Replica {
    /// From here on the server keeps a backlog, also once this is dropped.
    pub fn attach(server: &Server) -> Self {
        Self::sync(server.port()).expect("the server accepts a replica")
    }

    fn sync(port: u16) -> io::Result<Self> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(patience()))?;
        // Unlike after PSYNC, the server expects no acknowledgements.
        stream.write_all(b"SYNC\r\n")?;
        let mut link = BufReader::with_capacity(1 << 16, stream);
        let mut header = String::new();
        while header.trim().is_empty() && link.read_line(&mut header)? > 0 {}
        let length = header.trim().trim_start_matches('$').parse().map_err(|_| io::Error::other(header))?;
        io::copy(&mut link.by_ref().take(length), &mut io::sink())?;
        Ok(Self { link, skipped: 0 })
    }

    /// Reads and forgets the stream of a server that had no replica before, up to this offset.
    pub fn skip_to(&mut self, offset: i64) {
        let mut rest = self.link.by_ref().take(offset as u64 - self.skipped);
        self.skipped += io::copy(&mut rest, &mut io::sink()).expect("the stream goes on");
    }

    /// Reads and forgets the stream, until the server ends.
    pub fn discard(mut self) {
        thread::spawn(move || io::copy(&mut self.link, &mut io::sink()));
    }

    pub fn next_command(&mut self) -> Reply {
        Reply::read(&mut self.link).expect("the stream goes on")
    }
}
