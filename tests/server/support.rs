//! Steps that tests of several risks take.

use crate::harness::{Client, Server, now_ms, wait_past, wait_until};

/// A server on which expired fields stay until a command meets them, or until [`sweep`].
pub fn unswept_server() -> Server {
    Server::with("hfe.active-expire no")
}

/// Returns once every TTL of up to `ms` that has been set so far has run out.
pub fn outlive(ms: i64) {
    wait_past(now_ms() + ms);
}

/// Leaves the hash `k` with `b` live and `a` expired.
pub fn make_stale(client: &mut Client) {
    client.session(
        "HSET k b 2
         HSETEX k PX 20 FIELDS 1 a 1",
    );
    outlive(20);
}

/// Turns the sweep on, and waits until it has nothing left to do.
#[track_caller]
pub fn sweep(client: &mut Client) {
    client.run("CONFIG SET hfe.active-expire yes");
    wait_for_figure(client, "hfe_oldest_overdue_ms", 0);
}

#[track_caller]
pub fn figure(client: &mut Client, name: &str) -> i64 {
    client.info("hfe").int(name)
}

#[track_caller]
pub fn wait_for_figure(client: &mut Client, name: &str, value: i64) {
    let what = format!("{name} is {value}");
    wait_until(&what, || figure(client, name) == value);
}

/// Waits until a field has been overdue for several ticks, so that a sweep would have taken it.
#[track_caller]
pub fn wait_until_long_overdue(client: &mut Client) {
    wait_until("a field is long overdue", || figure(client, "hfe_oldest_overdue_ms") > 300);
}

/// Runs the lines in one transaction, so that no TTL runs out between them however slow the
/// machine is, and asserts the reply of `EXEC`.
#[track_caller]
pub fn at_once(client: &mut Client, lines: &str, replies: &str) {
    client.run("MULTI");
    client.session(lines);
    client.check("EXEC", replies);
}

/// The `timedhash` keys of a small db, sorted.
#[track_caller]
pub fn promoted_keys(client: &mut Client) -> Vec<String> {
    let page = client.run("SCAN 0 COUNT 10000 TYPE timedhash");
    let keys = page.items()[1].clone().sorted();
    keys.items().iter().map(|key| key.text()).collect()
}

/// `FIELDS count f0 v0 f1 v1 …`, as `HSETEX` takes them.
pub fn numbered_fields(count: usize) -> String {
    let pairs: String = (0..count).map(|i| format!(" f{i} v{i}")).collect();
    format!("FIELDS {count}{pairs}")
}
