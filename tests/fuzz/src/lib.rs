//! A harness for each parser, in the groups that are fuzzed together. See `README.md`.

mod binary;
mod credentials;
mod host;
mod imports;
mod logs;
mod rules;
mod samples;
mod scratch;
mod stored;
mod wire;
mod words;

use std::borrow::Cow;
use std::fs;
use std::path::Path;

pub use binary::BINARY;
pub use host::HOST;
pub use imports::IMPORTS;
pub use logs::LOGS;
pub use rules::RULES;
pub use stored::STORED;
pub use wire::WIRE;
pub use words::WORDS;

/// A parser's harness, and inputs to start from.
pub struct Parser {
    /// What it reads.
    pub name: &'static str,
    /// Panics if a property is broken, and says whether the parser took the input.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that it takes. They are the same in every run.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Parsers that share a cargo-fuzz target. An input's first byte chooses among them.
pub struct Target {
    /// The name of its program and of its corpus.
    pub name: &'static str,
    /// Those that it chooses among.
    pub parsers: &'static [Parser],
}

impl Target {
    /// Gives the rest of `input` to the parser that its first byte chooses.
    pub fn run(&self, input: &[u8]) {
        if let Some((choice, rest)) = input.split_first() {
            (self.parsers[usize::from(*choice) % self.parsers.len()].check)(rest);
        }
    }

    /// Adds the seeds to the folder in which cargo-fuzz keeps this target's corpus.
    pub fn write_seeds(&self) {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(self.name);
        fs::create_dir_all(&corpus).expect("a folder for the corpus");
        for (choice, parser) in (0u8..).zip(self.parsers) {
            for (index, seed) in (parser.seeds)().into_iter().enumerate() {
                let path = corpus.join(format!("{}-{index}", parser.name));
                fs::write(path, [vec![choice], seed].concat()).expect("a seed's file");
            }
        }
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// The first line of `bytes` and the rest, for a parser of two texts.
fn two_texts(bytes: &[u8]) -> (String, String) {
    let text = text(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    (first.to_owned(), rest.to_owned())
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).expect("bytes to compress")
}

fn each(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// The seeds in a file of `seeds/`, where a line of `~~~~` parts one from the next.
macro_rules! seeds {
    ($file:literal) => {
        || include_str!(concat!("../seeds/", $file)).split("~~~~\n").map(Vec::from).collect()
    };
}
use seeds;
