//! Keeps what is remembered of one record small, so that the limits on counts bound memory too.

use fleetdiag_model::{Body, Entity, Record};

use super::excess::Limit;

/// Of a check's detail, and of each side of a change.
const TEXT_BYTES_MAX: usize = 4096;

/// Refuses a record with a name that no real thing has. Cut short, it could pass for another's.
pub(crate) fn admit_names(record: &Record) -> Result<(), Limit> {
    let optional = |name: &Option<String>| name.as_ref().map_or(0, String::len);
    let own = match &record.body {
        Body::Line(line) => line.pod.as_ref().map_or(0, bytes_of),
        Body::Event(event) => bytes_of(&event.about),
        Body::Object(object) => bytes_of(&object.entity),
        Body::Listing(listing) => listing.kind.as_str().len(),
        Body::Sample(sample) => sample.iter().map(|(series, _)| series.len()).max().unwrap_or(0),
        Body::Check(check) => check.name.len() + optional(&check.instance) + check.reason.len(),
        Body::Change(change) => change.kind.len() + change.what.len(),
        Body::Probes(probes) => probes.paths.iter().map(|path| path.peer.len()).max().unwrap_or(0),
        _ => 0,
    };
    let longest = own.max(record.source.len()).max(optional(&record.node));
    Limit::NameLength.admit(longest.saturating_sub(1))
}

pub(super) fn bytes_of(entity: &Entity) -> usize {
    entity.kind().as_str().len() + entity.namespace().map_or(0, str::len) + entity.name().len()
}

pub(super) fn clip(text: &mut String) {
    if text.len() > TEXT_BYTES_MAX {
        *text = text[..text.floor_char_boundary(TEXT_BYTES_MAX)].to_owned();
    }
}
