//! Client libraries, as they are published, call their own field-TTL methods.

use std::collections::BTreeMap;
use std::process::Command;

use redis::{Commands, ExpireOption, Expiry, FieldExistenceCheck, HashFieldExpirationOptions};
use redis::{RedisResult, SetExpiry};

use crate::harness::{Server, skip};

/// In Unix seconds.
const DEADLINE: i64 = 4_000_000_000;

fn run_redis_py(topology: &str, server: &Server) {
    let root = env!("CARGO_MANIFEST_DIR");
    let installer = Command::new(format!("{root}/scripts/redis-py")).output();
    let installer = installer.unwrap();
    if !installer.status.success() {
        let complaint = String::from_utf8_lossy(&installer.stderr);
        return skip(&format!("no redis-py: {}", complaint.replace('\n', " ")));
    }
    let mut python = Command::new(str::from_utf8(&installer.stdout).unwrap().trim());
    python.arg(format!("{root}/tests/clients/redis_py.py"));
    let run = python.args([topology, &server.port().to_string()]).output();
    let run = run.unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
}

#[test]
fn redis_py_works_directly_and_in_pipelines() {
    run_redis_py("standalone", &Server::start());
}

#[test]
fn redis_rs_works_directly_and_in_transactions() -> RedisResult<()> {
    let server = Server::start();
    for protocol in ["resp2", "resp3"] {
        let url = format!("redis://127.0.0.1:{}/?protocol={protocol}", server.port());
        let mut connection = redis::Client::open(url)?.get_connection()?;
        let c = &mut connection;

        let () = c.hset_multiple("k", &[("a", 1), ("b", 2), ("c", 3)])?;
        assert_eq!(c.hexpire("k", 1000, ExpireOption::NX, &["a", "none"]), Ok([1, -2]));
        assert_eq!(c.hpexpire("k", 1, ExpireOption::GT, &["a", "b"]), Ok([0, 0]));
        assert_eq!(c.hexpire_at("k", DEADLINE, ExpireOption::NONE, &["a", "b"]), Ok([1, 1]));
        assert_eq!(c.hexpire_time("k", &["a", "c"]), Ok([DEADLINE, -1]));
        assert_eq!(c.hpersist("k", &["b", "c"]), Ok([1, -1]));
        assert_eq!(c.httl("k", &["b", "none"]), Ok([-1, -2]));
        assert_eq!(c.hget_ex("k", "a", Expiry::PERSIST), Ok([1]));
        assert_eq!(c.hget_del("k", &["b", "none"]), Ok([Some(2), None]));
        assert_eq!(c.hgetall("k"), Ok(BTreeMap::from([('a', 1), ('c', 3)].map(|(f, v)| (f.to_string(), v)))));

        let options = HashFieldExpirationOptions::default()
            .set_existence_check(FieldExistenceCheck::FNX)
            .set_expiration(SetExpiry::EXAT(DEADLINE as u64));
        let mut transaction = redis::pipe();
        transaction.atomic().del("k").ignore();
        transaction.hset_ex("k", &options, &[("d", 4)]).hincr("k", "d", 1);
        transaction.hpexpire_time("k", "d").del("k").ignore();
        assert_eq!(transaction.query(c), Ok((1, 5, [DEADLINE * 1000])));
    }
    Ok(())
}

mod binary_only {
    use super::run_redis_py;
    use crate::harness::{Info, Server, wait_until};

    #[test]
    fn the_cluster_client_of_redis_py_finds_each_key_its_node() {
        let nodes = ["0 5460", "5461 10922", "10923 16383"].map(|slots| {
            let node = Server::builder().cluster().start();
            node.client().run(format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node
        });
        for (node, next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
            let address = format!("127.0.0.1 {} {}", next.port(), next.bus_port());
            node.client().run(format!("CLUSTER MEET {address}"));
        }
        for mut client in nodes.each_ref().map(Server::client) {
            wait_until("the cluster is up", || {
                Info::parse(&client.run("CLUSTER INFO").text()).text("cluster_state") == "ok"
            });
        }
        run_redis_py("cluster", &nodes[0]);
        for node in &nodes {
            assert_eq!(node.info("errorstats").get("errorstat_MOVED"), None);
        }
    }
}
