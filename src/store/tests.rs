//! Property tests of the store against plain models.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, UnixMs)>;

#[derive(Clone, Debug)]
enum Step {
    Set(Vec<u8>, Vec<u8>, Option<UnixMs>),
    Retime(Vec<u8>, UnixMs),
    Remove(Vec<u8>),
    Sweep(UnixMs),
    Copy,
}

fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn name() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        20 => (0..90u8).prop_map(|n| vec![b'f', n]),
        1 => (0..4usize).prop_map(|n| vec![b'x'; n * 79]),
    ]
}

fn value() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![8 => vec(any::<u8>(), 4), 2 => vec(any::<u8>(), 0..9), 1 => vec(any::<u8>(), 150..170)]
}

fn moment() -> impl Strategy<Value = UnixMs> {
    prop_oneof![4 => 1..4u64, 8 => 1..70_000u64, 1 => 1..=UnixMs::MAX.0, 1 => Just(UnixMs::MAX.0)].prop_map(UnixMs)
}

fn deadline() -> impl Strategy<Value = UnixMs> {
    prop_oneof![4 => moment(), 1 => Just(UnixMs::NEVER)]
}

fn step(sets: u32) -> impl Strategy<Value = Step> {
    prop_oneof![
        sets => (name(), value(), proptest::option::of(deadline())).prop_map(|(n, v, d)| Step::Set(n, v, d)),
        10 => (name(), deadline()).prop_map(|(name, deadline)| Step::Retime(name, deadline)),
        15 => name().prop_map(Step::Remove),
        3 => moment().prop_map(Step::Sweep),
        1 => Just(Step::Copy),
    ]
}

/// Growth, then shrinkage, then growth again.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    (vec(step(120), 0..150), vec(step(1), 0..250), vec(step(40), 0..50)).prop_map(|(a, b, c)| [a, b, c].concat())
}

fn apply(hash: &mut Hash, model: &mut Model, step: Step) {
    match step {
        Step::Set(name, value, deadline) => {
            let kept = model.get(&name).map_or(UnixMs::NEVER, |old| old.1);
            let added = hash.set(&name, &value, deadline);
            assert_eq!(added, model.insert(name, (value, deadline.unwrap_or(kept))).is_none());
        }
        Step::Retime(name, deadline) => {
            if let Some(entry) = model.get_mut(&name) {
                entry.1 = deadline;
                hash.set_deadline(hash.find(&name).unwrap().0, deadline);
            }
        }
        Step::Remove(name) => match model.remove(&name) {
            Some(_) => hash.remove(hash.find(&name).unwrap().0),
            None => assert_eq!(hash.find(&name), None),
        },
        Step::Sweep(now) => {
            let earliest = hash.earliest();
            let mut soonest = UnixMs::NEVER;
            hash.sweep_page(now, |field| {
                assert!(field.deadline <= now);
                soonest = soonest.min(field.deadline);
                assert_eq!(model.remove(field.name), Some((field.value.to_vec(), field.deadline)));
            });
            assert_eq!(soonest, if earliest <= now { earliest } else { UnixMs::NEVER });
        }
        Step::Copy => *hash = hash.clone(),
    }
}

fn contents<'a>(fields: impl Iterator<Item = Field<'a>>) -> Model {
    fields.map(|field| (field.name.to_vec(), (field.value.to_vec(), field.deadline))).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_hash_follows_its_model(steps in steps(), now in moment()) {
        let (mut hash, mut model) = (Hash::default(), Model::new());
        hash.set_filed(now);
        for step in steps {
            apply(&mut hash, &mut model, step);
            hash.validate();
            assert_eq!(contents(hash.fields()), model);
            assert_eq!(hash.filed(), now);

            let mut live: Vec<_> = model.values().map(|entry| entry.1).filter(|&at| at > now).collect();
            assert_eq!(hash.live_len(now), live.len());
            assert_eq!(hash.all_expired(now), live.is_empty() && !model.is_empty());
            assert_eq!(contents(hash.sample_distinct(now, 3)).len(), live.len().min(3));
            assert!(hash.sample_repeating(now, 2).all(|field| field.deadline > now));

            live.retain(|at| at.is_set());
            live.sort();
            assert_eq!(hash.soonest(now).map(|field| field.deadline).collect::<Vec<_>>(), live);
            assert_eq!(contents(hash.soonest(now)).len(), live.len());
        }
    }

    #[test]
    fn a_scan_meets_every_field_that_stays(steps in steps(), pace in 1..30usize) {
        let (mut hash, mut model) = (Hash::default(), Model::new());
        let (mut cursor, mut unmet) = (0, BTreeSet::new());
        for steps in steps.chunks(pace) {
            if cursor == 0 {
                assert_eq!(unmet, BTreeSet::new());
                unmet = model.keys().cloned().collect();
            }
            for step in steps {
                apply(&mut hash, &mut model, step.clone());
                unmet.retain(|name| model.contains_key(name));
            }
            let (fields, next) = hash.scan(cursor);
            fields.for_each(|field| _ = unmet.remove(field.name));
            cursor = next;
        }
    }

    #[test]
    fn ebuckets_follow_their_model(steps in vec((0..10u8, moment(), name(), any::<usize>()), 0..300)) {
        let (mut index, mut model) = (Ebuckets::default(), Vec::new());
        for (kind, time, name, pick) in steps {
            match kind {
                0..6 => {
                    index.insert(time, &name);
                    model.push((time, name));
                }
                6..8 if !model.is_empty() => {
                    let (time, name) = model.swap_remove(pick % model.len());
                    index.remove(time, &name);
                }
                _ => {
                    let time = index.earliest();
                    if let Some(name) = index.pop(<[u8]>::to_vec) {
                        model.swap_remove(model.iter().position(|entry| *entry == (time, name.clone())).unwrap());
                    }
                }
            }
            index.validate();
            assert_eq!(index.len(), model.len());
            assert_eq!(index.earliest(), model.iter().map(|entry| entry.0).min().unwrap_or(UnixMs::NEVER));
        }
    }
}

fn numbered(fields: u32) -> Hash {
    let mut hash = Hash::default();
    for n in 0..fields {
        hash.set(&n.to_le_bytes(), b"value", Some(UnixMs(u64::from(n) + 1)));
    }
    hash
}

#[test]
fn sampling_is_uniform_over_uneven_pages() {
    fastrand::seed(1);
    let hash = numbered(100);
    let mut hits = BTreeMap::new();
    for _ in 0..40_000 {
        hash.sample_distinct(UnixMs(20), 1).for_each(|field| *hits.entry(field.name).or_insert(0) += 1);
    }
    assert_eq!(hits.len(), 80);
    assert!(hits.values().all(|hits| (400..600).contains(hits)), "{hits:?}");
}

#[test]
fn memory_comes_back_when_fields_go() {
    let mut hash = numbered(5000);
    let full = hash.footprint();
    while hash.earliest() <= UnixMs(4500) {
        hash.sweep_page(UnixMs(4500), |_| ());
    }
    assert!(hash.footprint() < full / 3, "{} of {full}", hash.footprint());
}

#[test]
fn a_name_set_counts_repeats() {
    let (mut set, name) = (NameSet::default(), NameHash::of(b"k"));
    set.insert(name);
    set.insert(name);
    set.remove(name);
    assert!(set.may_contain(name));
    set.remove(name);
    assert!(!set.may_contain(name));
}

#[test]
fn the_name_set_holds_just_its_names_while_it_grows_and_shrinks() {
    let (mut set, mut held, mut rng) = (NameSet::default(), Vec::new(), fastrand::Rng::with_seed(1));
    // One shard, and few enough fingerprints that they repeat.
    let names: Vec<_> = (0..300).map(|_| NameHash(rng.u32(1..).into())).collect();
    for step in 0..4000 {
        if held.is_empty() || rng.u8(..10) < if step % 1000 < 450 { 8 } else { 1 } {
            held.push(names[rng.usize(..names.len())]);
            set.insert(held[held.len() - 1]);
        } else {
            set.remove(held.swap_remove(rng.usize(..held.len())));
        }
        assert!(names.iter().all(|name| set.may_contain(*name) == held.contains(name)), "step {step}");
    }
}

#[test]
fn globs_match_as_the_hosts_do() {
    let hard = "*a".repeat(500) + "b";
    for (pattern, text, matches) in [
        ("h?llo", "hello", true),
        ("h*o", "ho", true),
        ("*a*b", "xaxbxb", true),
        ("*a*b", "xaxbx", false),
        ("[^a-c]", "b", false),
        ("[c-a]x", "bx", true),
        ("[\\]]", "]", true),
        ("[ab", "b", true),
        ("[]a", "a", false),
        ("a\\*", "a*", true),
        ("a\\", "a\\", true),
        ("*", "", true),
        ("**", "", false),
        (&hard, &"a".repeat(2000), false),
    ] {
        assert_eq!(glob_matches(pattern.as_bytes(), text.as_bytes()), matches, "{pattern} on {text}");
    }
}
