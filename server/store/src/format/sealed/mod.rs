//! Sealed history: a file that never changes, made to be small and to be read in part.
//!
//! A segment has a part for each cluster. A part is cut into stretches of its log, and a stretch
//! into blocks, each with one [`Stream`] of a few reporters. The file is a row of frames, each after
//! its length as four big-endian bytes:
//!
//! | Frame | Holds |
//! |---|---|
//! | [`block`] | Records as shapes and columns |
//! | [`filter`] | A page of the marks that a block's text has |
//! | List | The [`Listed`] blocks of one stream of a part |
//! | Tallies | Those of a part's records |
//! | [`Contents`] | Where a part's lists and tallies are |
//!
//! Where each part's contents are, the [`Layout`], is kept apart from the file.

mod block;
mod cells;
mod column;
mod filter;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod segment;
mod slice;
mod table;
mod thinning;
mod varint;
mod writer;

use std::collections::BTreeMap;
use std::ops::Range;

use fleetdiag_model::ClusterName;
use serde::{Deserialize, Serialize};

pub(crate) use self::segment::{Segment, Source, Stretch};
use self::slice::Stream;
pub(crate) use self::thinning::Thinning;
pub(crate) use self::writer::SegmentWriter;
use crate::Position;
use crate::entry::Span;

/// The bytes before each frame.
const LENGTH_BYTES: u64 = 4;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) bytes: u64,
    parts: BTreeMap<ClusterName, Place>,
}

impl Layout {
    /// The bytes of one cluster's part, and the layout of that alone. Its offsets stay as they are.
    pub(crate) fn part(&self, cluster: &ClusterName) -> Option<(Range<u64>, Self)> {
        let end = |Place(offset, length): &Place| offset.saturating_add(u64::from(*length));
        let own = self.parts.get(cluster)?;
        // A part ends with its contents.
        let start = self.parts.values().map(end).filter(|other| *other < end(own)).max();
        let parts = BTreeMap::from([(cluster.clone(), *own)]);
        Some((start.unwrap_or(0)..end(own), Self { bytes: end(own), parts }))
    }
}

/// A frame's offset and length.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Place(u64, u32);

#[derive(Serialize, Deserialize)]
struct Contents {
    lists: BTreeMap<Stream, Place>,
    /// None if they would take too much.
    tallies: Option<Place>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    /// The first and the last position of its stretch.
    stretch: (Position, Position),
    place: Place,
    span: Span,
    /// Hashes of the nodes that it is about, unless they are many.
    nodes: Option<Vec<u32>>,
    /// The first page of its filter, and how many there are.
    filter: Option<(Place, u32)>,
}

fn node_hash(name: &str) -> u32 {
    crc32fast::hash(name.as_bytes())
}
