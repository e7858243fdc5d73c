//! Dumps and RDB files that are cut short or altered. Each has a right checksum, so that the damage
//! reaches our decoder.

use std::fs;

use crc::{CRC_64_REDIS, Crc};
use fastrand::Rng;

use crate::bulk::{FAR, fill};
use crate::extremes::capped;
use crate::harness::{Client, Reply, Server};
use crate::support::figure;

/// The host's part of a value: the type byte, and the module's id, which ends with the version.
const HEADER: usize = 10;
const CHECKSUM: usize = 8;
const RDB_VERSION: usize = 2;

/// Damage to compressed bytes seldom gets past the host.
const UNCOMPRESSED: &str = "rdbcompression no";

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = Crc::<u64>::new(&CRC_64_REDIS).checksum(&bytes);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

fn position(haystack: &[u8], needle: &[u8]) -> usize {
    memchr::memmem::find(haystack, needle).unwrap()
}

/// A server that holds nothing, and the parts of a dump to damage and restore on it.
struct Bench {
    client: Client,
    value: Vec<u8>,
    version: Vec<u8>,
    server: Server,
}

impl Bench {
    /// The hash has fields of each kind, and so many more.
    fn new(more: usize) -> Bench {
        let server = capped(UNCOMPRESSED, 256, 30);
        let mut client = server.client();
        write_sample(&mut client, more);
        let mut value = client.run("DUMP k").bytes().to_vec();
        value.truncate(value.len() - CHECKSUM);
        let version = value.split_off(value.len() - RDB_VERSION);
        let mut bench = Bench { client, value, version, server };
        bench.client.run("DEL k");
        assert!(bench.accepts(&bench.value.clone()), "undamaged, it must load");
        bench
    }

    /// Some damage gives another valid hash, which must then work. Either way nothing is left.
    fn accepts(&mut self, value: &[u8]) -> bool {
        let payload = sealed([value, &self.version].concat());
        let reply = self.client.call([&b"RESTORE"[..], b"k", b"0", &payload]);
        match reply.error() {
            Some(text) => assert_eq!(text, "ERR Bad data format"),
            None => exercise_and_delete(&mut self.client),
        }
        self.client.check("DBSIZE", "0");
        assert_eq!(figure(&mut self.client, "hfe_fields"), 0);
        reply.error().is_none()
    }
}

fn write_sample(client: &mut Client, more: usize) {
    client.session(format!(
        "HSET k '' '' long {}
         HSETEX k PXAT {FAR} FIELDS 2 twin-a 1 twin-b 2
         HSETEX k PXAT {} FIELDS 1 latest 3",
        "x".repeat(300),
        (1_i64 << 46) - 1
    ));
    fill(client, &["k"], 0..more, 20, FAR + 1);
}

/// Every field that the hash lists can be found, has a deadline in range, and can be deleted.
fn exercise_and_delete(client: &mut Client) {
    let fields = client.run("HKEYS k").items().to_vec();
    let count = fields.len().to_string();
    let with_fields = |start: &[&str]| {
        let start = start.iter().map(|word| word.as_bytes());
        start.chain(fields.iter().map(Reply::bytes)).map(<[u8]>::to_vec).collect::<Vec<_>>()
    };
    if !fields.is_empty() {
        let times = client.run(with_fields(&["HPEXPIRETIME", "k", "FIELDS", &count]));
        assert!(times.items().iter().all(|time| (-1..1 << 46).contains(&time.int())), "{times}");
        client.check(with_fields(&["HDEL", "k"]), &count);
    }
    // Altered deadlines may have passed.
    client.wait_for("EXISTS k", "0");
}

#[test]
fn a_dump_that_is_cut_anywhere_is_refused() {
    for (more, step) in [(0, 1), (5000, 997)] {
        let mut bench = Bench::new(more);
        let value = bench.value.clone();
        // The host reads on into the dump's trailer, where a zero can pass for the end marker.
        for length in (1..value.len() - 1).step_by(step) {
            assert!(!bench.accepts(&value[..length]), "cut to {length} of {}", value.len());
        }
    }
}

#[test]
fn a_dump_with_any_byte_altered_is_refused_or_is_a_sound_hash() {
    let mut bench = Bench::new(0);
    let mut refused = 0;
    for index in HEADER..bench.value.len() {
        let old = bench.value[index];
        for new in [0, 0x80, 0xff, old ^ 1].into_iter().filter(|_| old != b'x') {
            let mut value = bench.value.clone();
            value[index] = new;
            refused += usize::from(!bench.accepts(&value));
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_huge_length_or_count_anywhere_allocates_nothing() {
    let mut bench = Bench::new(0);
    for index in HEADER..bench.value.len() {
        // As variable-length integers: a gigabyte, 2^63 − 1, and more than fits 64 bits.
        for (continued, last) in [(4, 0x03), (8, 0x7f), (11, 0x7f)] {
            let mut value = bench.value.clone();
            let huge = std::iter::repeat_n(0xff, continued).chain([last]);
            value[index..].iter_mut().zip(huge).for_each(|(byte, new)| *byte = new);
            bench.accepts(&value);
        }
    }
}

#[test]
fn a_large_dump_with_random_damage_is_refused_or_is_a_sound_hash() {
    let (mut bench, mut rng) = (Bench::new(200), Rng::with_seed(1));
    let refused = (0..300).filter(|_| {
        let mut value = bench.value.clone();
        for _ in 0..rng.usize(1..4) {
            let index = rng.usize(HEADER..value.len());
            value[index] = rng.u8(..);
        }
        !bench.accepts(&value)
    });
    assert!(refused.count() > 0);
}

#[test]
fn a_dump_with_a_field_twice_is_refused() {
    let mut bench = Bench::new(0);
    let mut value = bench.value.clone();
    value[position(&bench.value, b"twin-b") + "twin-".len()] = b'a';
    assert!(!bench.accepts(&value));
}

#[test]
fn a_dump_of_an_unknown_version_is_refused_by_its_number() {
    let mut bench = Bench::new(0);
    let mut value = bench.value.clone();
    value[HEADER - 1] = 99;
    assert!(!bench.accepts(&value));
    bench.server.wait_for_log("version 99");
}

#[test]
fn a_damaged_rdb_file_stops_the_start_or_holds_a_sound_hash() {
    let server = Server::with(UNCOMPRESSED);
    let mut client = server.client();
    write_sample(&mut client, 0);
    let dump = client.run("DUMP k");
    client.run("SAVE");
    let mut file = fs::read(server.dir().join("dump.rdb")).unwrap();
    file.truncate(file.len() - CHECKSUM);
    let start = position(&file, &dump.bytes()[1..HEADER]) + HEADER - 1;

    let loads = |bytes: &[u8]| {
        let builder = Server::builder().file("dump.rdb", sealed(bytes.to_vec()));
        // A crash during the start fails the test too.
        let started = builder.try_start();
        started.map(|server| exercise_and_delete(&mut server.client())).is_ok()
    };
    assert!(loads(&file));
    for length in (start + 10..file.len() - 20).step_by(60) {
        assert!(!loads(&file[..length]), "cut to {length} of {}", file.len());
    }
    // Past the host's own framing of the first block.
    let altered = (start + 3..start + 15).map(|index| {
        let mut file = file.clone();
        file[index] = 0xff;
        file
    });
    assert!(altered.filter(|file| !loads(file)).count() > 0);
}
