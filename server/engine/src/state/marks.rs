//! Where in the logs something said that a fault is over.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{Entity, Record, Timestamp};
use serde::{Deserialize, Serialize};

use super::excess::Limit;
use crate::detect::Subject;
use crate::hash::stable_hash;

const MARKS_A_PLACE_MAX: usize = 16;

/// A place in a log. Lines order what has the same time, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(super) time: Option<Timestamp>,
    line: u64,
    source: u64,
}

impl Mark {
    pub(super) fn new(time: Option<Timestamp>, record: &Record) -> Self {
        let source = stable_hash(&[record.source.as_bytes()]);
        Self { time, line: record.line.unwrap_or_default(), source }
    }

    pub(super) fn is_after(self, other: Self) -> bool {
        match (self.time, other.time) {
            (Some(own), Some(other)) if own != other => own > other,
            _ => self.source == other.source && self.line > other.line,
        }
    }
}

/// What a recovery was said of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Recovered {
    Pod(Entity),
    Node(String),
    Unsaid,
}

/// By rule, then by place.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Recoveries(BTreeMap<String, BTreeMap<Recovered, BTreeSet<Mark>>>);

impl Recoveries {
    pub(super) fn add(&mut self, rule: &str, place: Recovered, mark: Mark) -> Result<(), Limit> {
        let places = self.0.entry(rule.to_owned()).or_default();
        if !places.contains_key(&place) {
            Limit::Recoveries.admit(places.len())?;
        }
        let marks = places.entry(place).or_default();
        marks.insert(mark);
        if marks.len() > MARKS_A_PLACE_MAX {
            marks.pop_first();
        }
        Ok(())
    }

    /// Those that can be about `subject`, in order. If it names no node, any node's can.
    pub(super) fn of(&self, subject: &Subject) -> Vec<Mark> {
        let Some(places) = self.0.get(&subject.rule) else { return Vec::new() };
        let nodes: Vec<_> = match &subject.node {
            Some(node) => places.get(&Recovered::Node(node.clone())).into_iter().collect(),
            None => places
                .iter()
                .filter(|(p, _)| matches!(p, Recovered::Node(_)))
                .map(|(_, m)| m)
                .collect(),
        };
        let others =
            subject.entity.clone().map(Recovered::Pod).into_iter().chain([Recovered::Unsaid]);
        let all = others.filter_map(|place| places.get(&place)).chain(nodes).flatten();
        let mut marks: Vec<Mark> = all.copied().collect();
        marks.sort();
        marks
    }

    /// Keeps those that are recent, and those of the rules that still have tracks.
    pub(super) fn retain(
        &mut self,
        is_recent: impl Fn(&Timestamp) -> bool,
        tracked: &BTreeSet<(&str, Recovered)>,
    ) {
        for (rule, places) in &mut self.0 {
            places.retain(|place, marks| {
                marks.last().and_then(|mark| mark.time.as_ref()).is_some_and(&is_recent)
                    || tracked.contains(&(rule.as_str(), place.clone()))
            });
        }
    }
}
