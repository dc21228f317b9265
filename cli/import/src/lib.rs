//! Turns archives, folders and pastes into fleetdiag records.
//!
//! [`read`] streams its inputs on all cores, in bounded memory, and writes nothing to disk:
//!
//! 1. `walk` opens folders and archives, and hands their files to threads.
//! 2. `layout` says what a file's path tells, and `content` what its bytes are.
//! 3. `logs`, `objects` and `text` read it into the `harvest`.
//! 4. `assemble` settles what no one file can: the time of collection, years, nodes and duplicates.
//!
//! The result depends on the files' paths and contents alone, not on their order or on timing.

mod assemble;
mod content;
mod coverage;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod harvest;
mod layout;
mod limits;
mod logs;
mod moment;
mod objects;
mod shortlist;
#[cfg(test)]
mod tests;
mod text;
mod walk;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use fleetdiag_model::{Record, Timestamp};

pub use coverage::{Coverage, FormatRead, Missing, Skipped, Warning, WarningKind};
pub use error::Error;
use harvest::Context;
use limits::Limits;

/// Something to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// A file, an archive or a folder.
    Path(PathBuf),
    /// Standard input.
    Stdin,
}

/// How far reading has come, in bytes of the inputs as they are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that are dealt with.
    pub done: u64,
    /// All the bytes, unless an input is a stream.
    pub total: Option<u64>,
}

/// Is told of progress: often, and from any thread.
pub type OnProgress = Box<dyn Fn(Progress) + Send + Sync>;

/// How to read.
#[non_exhaustive]
pub struct Options {
    /// Lines that hold one of these, in either ASCII case, are kept whatever their level.
    pub literals: Vec<String>,
    /// The wall clock. It is used only where the input does not give its year, or no time at all.
    pub now: Timestamp,
    /// Who is told of progress.
    pub progress: Option<OnProgress>,
    /// How many threads read files.
    pub threads: NonZeroUsize,
    limits: Limits,
}

impl Options {
    /// Options that use every core and report no progress.
    pub fn new(literals: Vec<String>, now: Timestamp) -> Self {
        let threads = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { literals, now, progress: None, threads, limits: Limits::default() }
    }
}

/// What the inputs held.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Import {
    /// Objects first, once each and timed `collected`; then the rest in time order; then what has
    /// no time. Secrets are redacted.
    pub records: Vec<Record>,
    /// When the input was collected: the time that it states, or else the newest that it shows.
    pub collected: Option<Timestamp>,
    /// The input shows no clock time at all, so its ages and objects are timed from [`Options::now`].
    pub times_are_relative: bool,
    /// The cluster's name, if the input gives it.
    pub cluster_name: Option<String>,
    /// A hash of the files that were read, the same however they were packed, named or ordered.
    pub digest: u64,
    /// What was read, what was not, and what was missing.
    pub coverage: Coverage,
}

/// Reads `inputs` as one collection from one cluster.
///
/// # Errors
///
/// If an input cannot be opened or is past a limit. Damage within one is only a [`Warning`].
pub fn read(inputs: &[Input], options: Options) -> Result<Import, Error> {
    let context = Context::new(&options)?;
    walk::walk(inputs, &options, &context)?;
    Ok(assemble::assemble(&context, options.now))
}
