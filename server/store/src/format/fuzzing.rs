use super::group::Group;
pub use super::sealed::fuzzing::{seal, sealed_block, segment, segment_of};
use super::{frame, sealed};
use crate::Position;

/// Reads `bytes` as a frame. As a payload they come back whole, and any change is noticed.
pub fn value_frame(bytes: &[u8]) -> bool {
    let mut written = frame::wrap(bytes);
    assert_eq!(frame::payload(&written).expect("a frame as it was written"), bytes);
    let at = crc32fast::hash(bytes) as usize % written.len();
    written[at] ^= 1;
    assert!(frame::payload(&written).is_err());
    frame::payload(bytes).is_ok()
}

/// The entries in a group's `payload` account for all of it, and come back the same from a group
/// and from a sealed block.
pub fn block(payload: &[u8]) -> bool {
    let Ok(entries) = Group::decode(&frame::wrap(payload)) else { return false };
    assert_eq!(entries.iter().map(|(_, bytes)| bytes).sum::<usize>(), payload.len());
    let serialize = |entry| Group::serialize(entry).expect("an entry that was read");
    let mut group = Group::default();
    for (position, (entry, _)) in (1..).zip(&entries) {
        group.push(Position(position), entry.clone(), &serialize(entry));
    }
    let again = Group::decode(&group.encode()).expect("a group as it was written");
    assert!(again.iter().map(|(it, _)| it).eq(entries.iter().map(|(it, _)| it)));
    sealed::fuzzing::round_trip(group.entries);
    true
}
