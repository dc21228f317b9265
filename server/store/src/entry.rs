//! What a cluster's log is made of.

use fleetdiag_model::{Batch, Body, ClusterName, Record, Reporter, SpoolId};
use jiff::fmt::serde::timestamp::nanosecond::required as nanoseconds;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A batch as the server received it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The cluster whose log it belongs to.
    pub cluster: ClusterName,
    /// Who sent it.
    pub reporter: Reporter,
    /// The spool that its sequence number counts in.
    pub spool: SpoolId,
    /// The batch, with the reporter's own times.
    pub batch: Batch,
    /// When the server received it. Retention counts from here.
    pub received: Timestamp,
    /// What to add to the reporter's times to get the server's.
    pub correction: SignedDuration,
}

impl Entry {
    /// One whose times need no correction.
    pub fn new(
        cluster: ClusterName,
        reporter: Reporter,
        spool: SpoolId,
        batch: Batch,
        received: Timestamp,
    ) -> Self {
        Self { cluster, reporter, spool, batch, received, correction: SignedDuration::ZERO }
    }

    /// The same, from a reporter whose clock is behind the server's by so much.
    pub fn corrected_by(self, correction: SignedDuration) -> Self {
        Self { correction, ..self }
    }

    /// The records, with corrected times.
    pub fn corrected_records(&self) -> impl Iterator<Item = Record> {
        self.batch.records.iter().map(|record| corrected(record.clone(), self.correction))
    }

    /// The records, with corrected times and without a copy.
    pub fn into_corrected_records(self) -> impl Iterator<Item = Record> {
        self.batch.records.into_iter().map(move |record| corrected(record, self.correction))
    }

    /// The same batch, had it held only these `records`.
    pub(crate) fn with_records(&self, records: Vec<Record>) -> Self {
        Self {
            cluster: self.cluster.clone(),
            reporter: self.reporter.clone(),
            batch: Batch::new(self.batch.sequence, self.batch.closed.clone(), records),
            ..*self
        }
    }

    /// The corrected times that its records cover.
    pub(crate) fn span(&self) -> Span {
        let spans = self.batch.records.iter().map(|record| self.span_of(record));
        spans.reduce(Span::union).unwrap_or(Span::at(self.received))
    }

    /// The node that one of its records is about.
    pub(crate) fn node_of<'a>(&'a self, record: &'a Record) -> Option<&'a str> {
        match (&record.node, &self.reporter) {
            (Some(node), _) => Some(node),
            (None, Reporter::Node(node)) => Some(node.as_str()),
            (None, _) => None,
        }
    }

    /// The corrected times that one of its records covers. One with no time counts as of receipt.
    pub(crate) fn span_of(&self, record: &Record) -> Span {
        let Some(time) = record.time else { return Span::at(self.received) };
        let until = match &record.body {
            Body::Event(_) => return Span::at(time),
            Body::Line(line) => line.until,
            Body::Gap(gap) => gap.until,
            _ => None,
        };
        let at = |time: Timestamp| Span::at(time.checked_add(self.correction).unwrap_or(time));
        at(time).union(at(until.unwrap_or(time)))
    }
}

fn corrected(mut record: Record, correction: SignedDuration) -> Record {
    record.shift(correction);
    record
}

/// What became of an appended entry. Either way it is durable and may be acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    /// It is now in the log.
    Stored,
    /// Its spool has already reached that sequence number.
    Duplicate,
}

/// A place in a cluster's log. Positions only rise, and they skip.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position(pub u64);

impl Position {
    /// Before every entry.
    pub const START: Self = Self(0);
}

/// An entry in its log.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Placed {
    pub(crate) position: Position,
    pub(crate) entry: Entry,
    /// As encoded, before compression.
    pub(crate) bytes: usize,
}

/// A stretch of time, with both ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    #[serde(with = "nanoseconds")]
    pub(crate) from: Timestamp,
    #[serde(with = "nanoseconds")]
    pub(crate) to: Timestamp,
}

impl Span {
    pub(crate) fn at(time: Timestamp) -> Self {
        Self { from: time, to: time }
    }

    /// An end that is not given is open.
    pub(crate) fn between(from: Option<Timestamp>, to: Option<Timestamp>) -> Self {
        Self { from: from.unwrap_or(Timestamp::MIN), to: to.unwrap_or(Timestamp::MAX) }
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.from <= other.to && other.from <= self.to
    }
}

/// What a part of one cluster's log holds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) last: Position,
    pub(crate) records: Span,
    pub(crate) receipts: Span,
}

impl Extent {
    pub(crate) fn of(Placed { position, entry, .. }: &Placed) -> Self {
        Self { last: *position, records: entry.span(), receipts: Span::at(entry.received) }
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            last: self.last.max(other.last),
            records: self.records.union(other.records),
            receipts: self.receipts.union(other.receipts),
        }
    }
}
