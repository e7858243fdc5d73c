//! Starts real servers and talks to them, for the integration tests and the benchmarks.
//!
//! ```ignore
//! let server = Server::start();
//! server.client().session("
//!     HSET k a 1 b 2          -> 2
//!     HEXPIRE k 5 FIELDS 1 a  -> [1]
//!     HMGET k a zz            -> ['1', nil]
//! ");
//! ```
//!
//! [`Reply`] describes the notation on the right.
//!
//! | variable | meaning | default |
//! | --- | --- | --- |
//! | `HFE_SERVER` | the server binary under test | the cached Redis 7.2, or else `redis-server` |
//! | `HFE_IMAGE` | an image to test instead | none |
//! | `HFE_MODULE` | the module | `target/release/libhfe.so` |
//! | `HFE_WRAPPER` | a command that servers with the module run under, such as `valgrind` | none |
//! | `HFE_CACHE` | holds `servers/<name>/bin` | `~/.cache/hfe` |
//! | `HFE_SKIPS` | a file that lists what was skipped | none |
//! | `CI` | `true` makes a skip a failure | unset |

// Each binary that includes the harness uses a different part of it.
#![allow(dead_code, unused_imports)]

mod capture;
mod client;
mod container;
mod host;
mod process;
mod reply;
mod server;
mod wait;

pub use capture::{Events, ReplicationStream};
pub use client::{Client, Command, Info, Protocol, encode};
pub use host::{Host, Kind, module_path, skip};
pub use process::Port;
pub use reply::Reply;
pub use server::{Builder, Server};
pub use wait::{now_ms, patience, wait_past, wait_until};
