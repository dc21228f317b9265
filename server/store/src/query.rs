//! Questions to a store, and the pages that answer them.

use fleetdiag_model::{Body, ClusterName, Record};
use jiff::Timestamp;

use crate::entry::Span;
use crate::tally::is_tallied;
use crate::{Entry, Needle, Position, Tally};

/// The size of a page. It ends with the entry that reaches either bound, so it always advances.
/// Sealed history comes in stretches of up to 32 MiB, and a page's bytes do not cut one short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// How many entries.
    pub entries: usize,
    /// How many bytes, as encoded and before compression.
    pub bytes: usize,
}

impl Limit {
    /// At most so many entries, within the default bytes.
    pub fn entries(entries: usize) -> Self {
        Self { entries, ..Self::default() }
    }

    /// About so many bytes, in any number of entries.
    pub fn bytes(bytes: usize) -> Self {
        Self { entries: usize::MAX, bytes }
    }
}

impl Default for Limit {
    /// 4 MiB.
    fn default() -> Self {
        Self::bytes(4 << 20)
    }
}

/// A stretch of a cluster's log.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Page {
    /// Entries in commit order. There are none only at the end of the log.
    pub entries: Vec<Entry>,
    /// Where to read on from.
    pub next: Position,
    /// Entries may be missing from this stretch, because damaged history was set aside.
    pub hole: bool,
}

/// What a scan is for. The less that is, the less a store has to read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Content {
    /// Records of every kind.
    #[default]
    Records,
    /// Samples alone.
    Samples,
    /// Lines and events.
    Text,
    /// The lines and events that match.
    Matches(Needle),
    /// No records, but [`ScanPage::tallies`] of them.
    Tallies,
    /// The same, for each file and program apart. This reads all the text.
    TalliesByFile,
}

/// A search of a cluster's history by corrected time.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Scan {
    /// The cluster.
    pub cluster: ClusterName,
    /// Only records about this node, whoever reported them.
    pub node: Option<String>,
    /// Only records at or after this time.
    pub since: Option<Timestamp>,
    /// Only records at or before this time.
    pub until: Option<Timestamp>,
    /// Only these records.
    pub content: Content,
    /// The [`ScanPage::next`] of the page before.
    pub before: Option<Position>,
    /// The size of the page.
    pub limit: Limit,
}

impl Scan {
    /// The first page of all that is known of `cluster`.
    pub fn new(cluster: ClusterName) -> Self {
        Self {
            cluster,
            node: None,
            since: None,
            until: None,
            content: Content::Records,
            before: None,
            limit: Limit::default(),
        }
    }

    /// Only the records of this time. An end that is not given is open.
    pub fn between(self, since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        Self { since, until, ..self }
    }

    /// Only the records about a node, if one is given.
    pub fn about(self, node: Option<String>) -> Self {
        Self { node, ..self }
    }

    /// Only these records.
    pub fn only(self, content: Content) -> Self {
        Self { content, ..self }
    }

    /// The page that follows the one with this [`ScanPage::next`].
    pub fn before(self, before: Option<Position>) -> Self {
        Self { before, ..self }
    }

    /// In pages of this size.
    pub fn limit(self, limit: Limit) -> Self {
        Self { limit, ..self }
    }

    pub(crate) fn span(&self) -> Span {
        Span::between(self.since, self.until)
    }

    /// Whether the page before left `position` to this one.
    pub(crate) fn has_left(&self, position: Position) -> bool {
        self.before.is_none_or(|before| position < before)
    }

    pub(crate) fn is_of(&self, node: Option<&str>) -> bool {
        self.node.is_none() || self.node.as_deref() == node
    }

    /// Whether it asks for one of an entry's records.
    pub(crate) fn selects(&self, entry: &Entry, record: &Record) -> bool {
        let is_content = || match (&self.content, &record.body) {
            (Content::Records, _)
            | (Content::Samples, Body::Sample(_))
            | (Content::Text, Body::Line(_) | Body::Event(_)) => true,
            (Content::Matches(needle), Body::Line(line)) => needle.is_in(&line.text),
            (Content::Matches(needle), Body::Event(event)) => needle.is_in(&event.text()),
            (Content::Tallies | Content::TalliesByFile, body) => is_tallied(body),
            _ => false,
        };
        self.is_of(entry.node_of(record))
            && entry.span_of(record).overlaps(self.span())
            && is_content()
    }
}

/// One page of a [`Scan`].
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ScanPage {
    /// Entries, the last committed first, each with only the records that were asked for.
    pub entries: Vec<Entry>,
    /// In their place, if the scan is for tallies. Those of several pages add up.
    pub tallies: Vec<Tally>,
    /// Some of the entries are from [thinned](crate::Store::compact) history.
    pub is_thinned: bool,
    /// Set if there may be more, even where the page is not full: pass it as [`Scan::before`].
    pub next: Option<Position>,
    /// Entries may be missing from this page, because damaged history was set aside.
    pub hole: bool,
}

/// Which incidents to list. The default is the open ones of every cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IncidentFilter {
    /// Only those of these clusters.
    pub clusters: Option<Vec<ClusterName>>,
    /// Leave out the resolved ones.
    pub open_only: bool,
    /// Only those that had not ended before this time.
    pub since: Option<Timestamp>,
    /// Only those that had started by this time.
    pub until: Option<Timestamp>,
    /// As they were known at this time: with the revisions, states and merges of then.
    pub known_at: Option<Timestamp>,
    /// At most so many.
    pub limit: usize,
}

impl IncidentFilter {
    /// The open ones of every cluster.
    pub fn open() -> Self {
        Self::default()
    }

    /// The resolved ones too.
    pub fn all() -> Self {
        Self { open_only: false, ..Self::default() }
    }

    /// Only those of these clusters.
    pub fn of(self, clusters: impl IntoIterator<Item = ClusterName>) -> Self {
        Self { clusters: Some(clusters.into_iter().collect()), ..self }
    }

    /// Only those that lasted into this time. An end that is not given is open.
    pub fn between(self, since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        Self { since, until, ..self }
    }

    /// As they were known at a time, if one is given.
    pub fn known_at(self, known_at: Option<Timestamp>) -> Self {
        Self { known_at, ..self }
    }

    /// At most so many.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }
}

impl Default for IncidentFilter {
    fn default() -> Self {
        Self {
            clusters: None,
            open_only: true,
            since: None,
            until: None,
            known_at: None,
            limit: 10_000,
        }
    }
}
