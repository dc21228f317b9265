//! What a store holds, and what it let go.

use jiff::Timestamp;

use crate::Error;

/// What one round of retention did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetentionReport {
    /// The partition that took appends was ended.
    pub rotated: bool,
    /// How many partitions were deleted for their age.
    pub partitions_expired: usize,
    /// How many were deleted before their time, to stay within the size limit.
    pub partitions_evicted: usize,
    /// The disk space that they took.
    pub bytes_freed: u64,
    /// How many long-resolved incidents were forgotten.
    pub incidents_forgotten: usize,
    /// How many were abridged or forgotten before their time, to stay within their share of the size.
    pub incidents_evicted: usize,
    /// How many captures were deleted before their incidents, to stay within their share of the size.
    pub captures_evicted: usize,
}

/// How much a store holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Disk space, with incidents and checkpoints.
    pub bytes: u64,
    /// How many partitions can be read.
    pub partitions: usize,
    /// When the oldest entry that can be read was received.
    pub oldest_receipt: Option<Timestamp>,
    /// The partitions that cannot be read.
    pub set_aside: Vec<SetAside>,
}

/// What is wrong with a store that still runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition {
    /// Why every write is refused, while that is so.
    pub refusal: Option<Error>,
    /// Why sealed history can be neither read nor added to, while that is so.
    pub outage: Option<Error>,
    /// The partitions that cannot be read.
    pub set_aside: Vec<SetAside>,
}

/// A damaged partition. It is kept for inspection until retention deletes it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetAside {
    /// Where it is.
    pub location: String,
    /// What is wrong with it.
    pub cause: String,
    /// When its first entry was received.
    pub first_receipt: Timestamp,
}
