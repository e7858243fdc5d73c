//! A Redis module that gives hash fields their own TTLs. `docs/architecture.md` describes the layers that this wires up.

#![deny(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod commands;
mod expiry;
#[allow(unsafe_code)]
mod host;
mod keyspace;
mod persist;
mod routing;
mod settings;
mod store;

use host::events::{self, Event, Info};
use host::{Ctx, LoadResult, clock, facts, log_notice};
use persist::aof_guard;

/// What the fuzz targets call.
#[cfg(fuzzing)]
pub mod fuzz {
    pub use crate::commands::parse_as_every_command;
    pub use crate::persist::codec::{Decoder, encode};
    pub use crate::store::{UnixMs, glob_matches};
}

entry_point!(load);

fn load(ctx: &Ctx) -> LoadResult {
    register(ctx).inspect_err(|_| settings::release())
}

fn register(ctx: &Ctx) -> LoadResult {
    settings::register(ctx)?;
    commands::register(ctx)?;
    routing::start(ctx)?;
    events::subscribe(ctx, on_event)?;
    Info::register(ctx, commands::info::report);
    ctx.register_type::<persist::TimedHash>()?;
    let mode = commands::info::mode().to_string_lossy();
    log_notice(&format!("hfe {} on {}, mode: {mode}", env!("CARGO_PKG_VERSION"), facts()));
    Ok(())
}

fn on_event(ctx: &Ctx, event: Event) {
    keyspace::lifecycle::on_event(ctx, event);
    match event {
        Event::BeforeSleep => {
            clock::thaw();
            expiry::before_sleep(ctx);
        }
        Event::Cron { hz } => {
            routing::on_cron(ctx);
            expiry::on_cron(ctx, hz);
        }
        Event::ConfigChanged => settings::follow_host(ctx),
        Event::Disconnected { client } => routing::transactions::end(Some(client)),
        Event::LoadStarted { aof: true } => aof_guard::replay_started(ctx),
        Event::LoadEnded => aof_guard::load_ended(ctx),
        _ => {}
    }
}
