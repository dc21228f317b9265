use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::block::{self, BlockWriter};
use super::slice::{self, Slice, Stream};
use super::{Contents, Layout, Listed, Place, Segment, Source};
use crate::entry::{Extent, Placed, Span};
use crate::format::frame;
use crate::tally::Tallier;
use crate::{Content, Entry, Needle, Position, Result, Scan};

/// A block's `payload` is refused, or gives entries that can be sealed again.
pub fn sealed_block(payload: &[u8]) -> bool {
    let mut slices = Vec::new();
    let is_taken = block::decode(payload, None, &mut slices).is_some();
    if is_taken {
        let numbered = (1..)
            .zip(slices)
            .map(|(number, Slice { placed, .. })| Placed { position: Position(number), ..placed });
        round_trip(numbered.collect());
    }
    is_taken
}

/// The payloads of the blocks that `entries` make.
pub fn seal(entries: Vec<Entry>) -> Vec<Vec<u8>> {
    blocks(entries).map(BlockWriter::encode).into()
}

fn blocks(entries: Vec<Entry>) -> [BlockWriter; 4] {
    let place = |(number, entry)| Placed { position: Position(number), entry, bytes: 0 };
    blocks_of((1..).zip(entries).map(place).collect())
}

fn blocks_of(entries: Vec<Placed>) -> [BlockWriter; 4] {
    let mut streams = Default::default();
    entries.into_iter().for_each(|placed| slice::split(placed, &mut streams));
    streams.map(|slices| {
        let mut block = BlockWriter::default();
        slices.into_iter().for_each(|slice| block.push(slice, None).expect("a slice to be stored"));
        block
    })
}

pub(crate) fn round_trip(entries: Vec<Placed>) {
    let mut slices = Vec::new();
    for block in blocks_of(entries.clone()) {
        block::decode(&block.encode(), None, &mut slices).expect("a block as it was written");
    }
    let whole = |placed: Placed| (placed.position, placed.entry);
    assert!(slice::join(slices).into_iter().map(whole).eq(entries.into_iter().map(whole)));
}

/// A file in which whatever is read as a frame has a right checksum, which no mutation would hit upon.
struct Forged(Vec<u8>);

impl Source for Forged {
    fn fill(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        if let Some(([_codec, payload @ ..], _checksum)) = bytes.split_last_chunk::<4>() {
            bytes.copy_from_slice(&frame::wrap_plain(payload));
        }
        Ok(())
    }
}

/// Reads `bytes` as a layout and then its segment, in every way. Nothing is read past the file's
/// end, and nothing is given that was not asked for.
pub fn segment(mut bytes: &[u8]) -> bool {
    let Ok(mut layout) = rmp_serde::from_read::<_, Layout>(&mut bytes) else { return false };
    layout.bytes = bytes.len() as u64;
    let layout = Arc::new(layout);
    let segment = Segment::of(Forged(bytes.to_vec()), Path::new("forged"), Arc::clone(&layout));
    let always = Span::between(None, None);
    let extent = Extent { last: Position(u64::MAX), records: always, receipts: always };
    let needle = Needle::new(|text| text.contains("failed"), &[vec!["failed".to_owned()]]);
    for cluster in layout.parts.keys() {
        let (range, part) = layout.part(cluster).expect("a part that is listed");
        assert!(range.start <= range.end && range.end == part.bytes);
        let after = Position(1);
        for stretch in segment.forwards(cluster, after).into_iter().flatten().flatten() {
            assert!(stretch.entries.is_sorted_by(|a, b| a.position < b.position));
            assert!(stretch.entries.iter().all(|placed| placed.position > after));
        }
        for content in [Content::Samples, Content::Matches(needle.clone()), Content::Tallies] {
            let scan = Scan { content, ..Scan::new(cluster.clone()) };
            let stretches = segment.backwards(&scan, extent).into_iter().flatten().flatten();
            for Placed { entry, .. } in stretches.flat_map(|stretch| stretch.entries) {
                assert!(entry.batch.records.iter().all(|record| scan.selects(&entry, record)));
            }
        }
    }
    segment.check().is_ok()
}

/// What [`segment`] takes. No frame is compressed, so that a mutation reaches what it holds.
pub fn segment_of(entries: Vec<Entry>) -> Vec<u8> {
    fn packed(value: &impl serde::Serialize) -> Vec<u8> {
        frame::serialize(value).expect("a value to be stored")
    }
    let mut file = Vec::new();
    let mut put = |payload: &[u8]| {
        let frame = frame::wrap_plain(payload);
        file.extend((frame.len() as u32).to_be_bytes().iter().chain(&frame));
        Place((file.len() - frame.len()) as u64, frame.len() as u32)
    };
    let (cluster, mut tallier) = (entries[0].cluster.clone(), Tallier::default());
    entries.iter().for_each(|entry| tallier.add(entry));
    let (stretch, mut lists) = ((Position(1), Position(entries.len() as u64)), BTreeMap::new());
    for (stream, block) in Stream::ALL.into_iter().zip(blocks(entries)) {
        let Some(span) = block.span else { continue };
        let filter = block.filter().map(|filter| (put(&filter.0[0]), 1));
        let listed = Listed { stretch, place: put(&block.encode()), span, nodes: None, filter };
        lists.insert(stream, put(&packed(&[listed])));
    }
    let contents = Contents { lists, tallies: Some(put(&packed(&tallier.tallies))) };
    let parts = BTreeMap::from([(cluster, put(&packed(&contents)))]);
    [packed(&Layout { bytes: 0, parts }), file].concat()
}
