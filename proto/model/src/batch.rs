//! Records on their way from a reporter into history.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{NodeName, Record};

/// Who in a cluster is speaking. On the server this comes from the certificate alone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reporter {
    /// The cluster watcher, which may speak of the whole cluster.
    Watcher,
    /// A node agent, which may speak only of its node.
    Node(NodeName),
    /// Somebody who loaded an archive or a paste.
    Import,
    /// An agent of the management cluster, speaking of this cluster's control plane. The number
    /// tells such agents apart without naming them.
    Management(u64),
}

impl fmt::Display for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Watcher => f.write_str("watcher"),
            Self::Import => f.write_str("import"),
            Self::Management(_) => f.write_str("management cluster"),
            Self::Node(name) => write!(f, "node/{name}"),
        }
    }
}

/// A random number that names one spool. A reporter that loses its spool starts a new series of
/// batches under a new id, so its sequence numbers cannot be taken for old ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SpoolId(pub u64);

impl fmt::Display for SpoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A reporter's two clocks at one instant. The monotonic one lets the server correct a wall clock
/// that was wrong, even one that has been set since.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClockReading {
    /// The wall clock.
    pub wall: Timestamp,
    /// Monotonic times can be compared only within one boot.
    pub boot_id: String,
    /// The monotonic clock.
    pub since_boot: Duration,
}

impl ClockReading {
    /// The two clocks, in the boot of this id.
    pub fn new(wall: Timestamp, boot_id: impl Into<String>, since_boot: Duration) -> Self {
        Self { wall, boot_id: boot_id.into(), since_boot }
    }
}

/// Records that are spooled, sent, stored and acknowledged as one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Batch {
    /// Its place in its spool, counted from 1. Numbers rise, and may skip what a full spool dropped.
    pub sequence: u64,
    /// The reporter's clocks when it closed the batch.
    pub closed: ClockReading,
    /// The records, with the reporter's own times.
    pub records: Vec<Record>,
}

impl Batch {
    /// A batch of `records`.
    pub fn new(sequence: u64, closed: ClockReading, records: Vec<Record>) -> Self {
        Self { sequence, closed, records }
    }
}
