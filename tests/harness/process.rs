//! What a server needs from the operating system: a port and a process.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use socket2::{Domain, Socket, Type};

use super::wait_until;

/// A loopback port that nobody else is given, even while its server is down.
///
/// Linux hands out no port that is bound, yet lets a server listen on it as long as this socket
/// does not, and both set `SO_REUSEADDR`.
pub struct Port(Socket);

impl Port {
    pub fn reserve() -> Port {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        socket.bind(&any_port.into()).unwrap();
        Port(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().as_socket().unwrap().port()
    }
}

/// A child process that is killed when dropped.
pub(super) struct Process(Child);

impl Process {
    /// Appends all that the process prints to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Process {
        let log = File::options().create(true).append(true).open(log).unwrap();
        command.stdin(Stdio::null());
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let child = command.spawn();
        Process(child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(self.id() as i32, signal) };
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }

    /// Asks the process to exit, and waits until it has.
    pub fn terminate(&mut self) -> ExitStatus {
        if self.exit_status().is_none() {
            self.signal(libc::SIGCONT);
            self.signal(libc::SIGTERM);
        }
        wait_until("the server exits", || self.exit_status().is_some());
        self.exit_status().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
