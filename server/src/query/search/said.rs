//! A line or an event, in the terms that they share.

use std::borrow::Cow;

use fleetdiag_model::{Body, Entity, Hosting, Record};
use fleetdiag_proto::encode;
use fleetdiag_proto::v1::SearchMatch;
use fleetdiag_proto::v1::search_match::{Neighbor, Span};
use jiff::Timestamp;
use regex::Regex;

use super::places::Place;

const SPANS_MAX: usize = 16;

pub(super) struct Said<'a> {
    record: &'a Record,
    kind: &'static str,
    pub(super) text: Cow<'a, str>,
    pub(super) count: u64,
    /// The first and the last of what `count` counts.
    pub(super) first: Option<Timestamp>,
    pub(super) last: Option<Timestamp>,
    program: Option<&'a str>,
    entity: Option<&'a Entity>,
}

impl<'a> Said<'a> {
    pub(super) fn of(record: &'a Record) -> Option<Self> {
        match &record.body {
            Body::Line(line) => Some(Self {
                record,
                kind: "line",
                text: line.text.as_str().into(),
                count: line.count,
                first: record.time,
                last: line.until.max(record.time),
                program: line.program.as_deref(),
                entity: line.pod.as_ref(),
            }),
            Body::Event(event) => Some(Self {
                record,
                kind: "event",
                text: event.text().into(),
                count: event.count,
                first: event.first.into_iter().chain(record.time).min(),
                last: record.time,
                program: event.program.as_deref(),
                entity: Some(&event.about),
            }),
            _ => None,
        }
    }

    pub(super) fn source_names(&self) -> impl Iterator<Item = &'a str> {
        source_names(&self.record.source, self.program, self.kind == "event")
    }

    pub(super) fn to_match(&self, place: &Place, regex: &Regex) -> SearchMatch {
        let found = regex.find_iter(&self.text).take(SPANS_MAX).filter(|found| !found.is_empty());
        SearchMatch {
            time: encode(self.record.time),
            cluster: place.cluster.name.to_string(),
            node: self.record.node.clone(),
            source: self.record.source.clone(),
            count: self.count,
            text: self.text.to_string(),
            kind: self.kind.to_owned(),
            first: encode(self.first),
            last: encode(self.last),
            program: self.program.map(str::to_owned),
            entity: self.entity.map(Entity::to_string),
            line: self.record.line,
            spans: found
                .map(|it| Span { start: it.start() as u32, end: it.end() as u32 })
                .collect(),
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    pub(super) fn to_neighbor(&self) -> Neighbor {
        Neighbor { time: encode(self.record.time), count: self.count, text: self.text.to_string() }
    }
}

/// The names by which a filter may ask for a source.
pub(super) fn source_names<'a>(
    source: &'a str,
    program: Option<&'a str>,
    is_event: bool,
) -> impl Iterator<Item = &'a str> + Clone {
    let events = is_event.then_some("events");
    let on_its_host = Hosting::split_source(source).map(|(_, own)| own);
    [Some(source), on_its_host, source.rsplit('/').next(), program, events].into_iter().flatten()
}
