//! Runs every harness on its seeds, on mutations of them, and on noise.

use fleetdiag_fuzz::{BINARY, HOST, IMPORTS, LOGS, RULES, STORED, Target, WIRE, WORDS};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// What parsers tend to trip over.
#[rustfmt::skip]
const AWKWARD: [&str; 24] = [
    "\n", "\r", "\0", "\t", " ", "\"", "'", "\\", "(", "[", "{", ":", "=", "/", ".", "-", "0", "é",
    "\u{a0}", "\u{feff}", "İ", "NaN", "1e999", "18446744073709551615",
];

#[derive(Debug, Clone)]
enum Edit {
    Set(u8),
    Insert(&'static str),
    Remove(usize),
    Repeat(usize),
    End,
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        3 => any::<u8>().prop_map(Edit::Set),
        4 => select(&AWKWARD[..]).prop_map(Edit::Insert),
        2 => (1..24usize).prop_map(Edit::Remove),
        2 => (1..200usize).prop_map(Edit::Repeat),
        1 => Just(Edit::End),
    ]
}

fn edited(mut bytes: Vec<u8>, edits: Vec<(Index, Edit)>) -> Vec<u8> {
    for (place, edit) in edits {
        let rest = bytes.split_off(place.index(bytes.len() + 1));
        let split = |length: usize| rest.split_at(length.min(rest.len()));
        bytes.extend(match edit {
            Edit::Set(byte) => [&[byte], split(1).1].concat(),
            Edit::Insert(text) => [text.as_bytes(), &rest].concat(),
            Edit::Remove(length) => split(length).1.to_vec(),
            Edit::Repeat(length) => [split(length).0, &rest].concat(),
            Edit::End => Vec::new(),
        });
    }
    bytes
}

/// The cases are the same in every run, so that none fails by chance.
fn check(target: &Target, cases: u32) {
    for parser in target.parsers {
        let seeds = (parser.seeds)();
        for (index, seed) in seeds.iter().enumerate() {
            assert!((parser.check)(seed), "{} does not take its seed {index}", parser.name);
        }
        let edits = prop::collection::vec((any::<Index>(), edit()), 1..5);
        let inputs = prop_oneof![
            1 => prop::collection::vec(any::<u8>(), 0..64),
            9 => (select(seeds), edits).prop_map(|(seed, edits)| edited(seed, edits)),
        ];
        let config = Config { cases, failure_persistence: None, ..Config::default() };
        let chance = TestRng::deterministic_rng(RngAlgorithm::default());
        let outcome = TestRunner::new_with_rng(config, chance).run(&inputs, |input| {
            (parser.check)(&input);
            Ok(())
        });
        assert!(outcome.is_ok(), "{}: {outcome:?}", parser.name);
    }
}

#[test]
fn logs_and_objects_keep_their_properties() {
    check(&LOGS, 256);
}

#[test]
fn imports_keep_their_properties() {
    check(&IMPORTS, 64);
}

#[test]
fn host_files_keep_their_properties() {
    check(&HOST, 128);
}

#[test]
fn binary_formats_keep_their_properties() {
    check(&BINARY, 256);
}

#[test]
fn stored_formats_keep_their_properties() {
    check(&STORED, 256);
}

#[test]
fn rules_and_expressions_keep_their_properties() {
    check(&RULES, 128);
}

#[test]
fn words_and_credentials_keep_their_properties() {
    check(&WORDS, 256);
}

#[test]
fn messages_and_checkpoints_keep_their_properties() {
    check(&WIRE, 128);
}
