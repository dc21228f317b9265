//! The engine's limits on distinct things, and who has lately told of more.

use std::collections::BTreeMap;
use std::fmt;

use fleetdiag_model::{BlindSpot, Reporter, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A refusal stands this long after its last record, so it does not flap as room comes and goes.
const REFUSAL_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// At one limit. Further ones are counted without their names.
const REPORTERS_MAX: usize = 20_000;

/// What there was no more room for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Limit {
    AgentTroubles,
    WatcherTroubles,
    ClusterTroubles,
    Recoveries,
    Objects,
    Nodes,
    Checks,
    Peers,
    AgentEvidence,
    WatcherEvidence,
    ObjectSize,
    NameLength,
}

impl Limit {
    pub(super) const fn most(self) -> usize {
        match self {
            Self::AgentTroubles => 5000,
            Self::WatcherTroubles => 30_000,
            Self::ClusterTroubles => 50_000,
            Self::Recoveries | Self::Nodes => 20_000,
            Self::Objects => 400_000,
            Self::Checks => 256,
            Self::Peers | Self::AgentEvidence => 64,
            Self::WatcherEvidence => 256,
            Self::ObjectSize => 512,
            Self::NameLength => 1024,
        }
    }

    /// Refuses one more, where there are `held` already.
    pub(super) fn admit(self, held: usize) -> Result<(), Self> {
        if held < self.most() { Ok(()) } else { Err(self) }
    }

    /// The same for a limit in MiB.
    pub(super) fn admit_bytes(self, held: usize) -> Result<(), Self> {
        self.admit(held >> 20)
    }

    /// For programs, and for people.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::AgentTroubles => ("agent_troubles", "things in trouble for one agent"),
            Self::WatcherTroubles => ("watcher_troubles", "things in trouble for a watcher"),
            Self::ClusterTroubles => ("cluster_troubles", "things in trouble in a cluster"),
            Self::Recoveries => ("recoveries", "things that have recovered from one fault"),
            Self::Objects => ("objects", "objects in a cluster"),
            Self::Nodes => ("nodes", "nodes in a cluster"),
            Self::Checks => ("checks", "checks for one agent"),
            Self::Peers => ("peers", "probed peers for one agent"),
            Self::AgentEvidence => ("agent_evidence", "MiB of evidence for one agent"),
            Self::WatcherEvidence => ("watcher_evidence", "MiB of evidence for a watcher"),
            Self::ObjectSize => ("object_size", "MiB of objects in a cluster"),
            Self::NameLength => ("name_length", "bytes in a name"),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {} {}", self.most(), self.names().1)
    }
}

/// Says that a reporter has told of more distinct things of one kind than an engine takes. What it
/// tells of the others is diagnosed as before.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// A name that lasts, such as `agent_troubles`.
    pub limit: &'static str,
    /// A sentence that states the limit.
    pub reason: String,
}

impl Refusal {
    fn at(limit: Limit) -> Self {
        let reason = format!("{limit} is reached, and what is past it is not diagnosed");
        Self { limit: limit.names().0, reason }
    }
}

/// The engine's own rulings have no reporter.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Excess(BTreeMap<Limit, BTreeMap<Option<Reporter>, Tally>>);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Tally {
    records: u64,
    /// Unset from a refused record until the next step, since a record's own time may be any.
    last: Option<Timestamp>,
}

impl Excess {
    /// Counts a record that was not taken whole.
    pub(crate) fn note(&mut self, reporter: Option<&Reporter>, taken: Result<(), Limit>) {
        let Err(limit) = taken else { return };
        let (tallies, reporter) = (self.0.entry(limit).or_default(), reporter.cloned());
        let has_room = tallies.len() < REPORTERS_MAX || tallies.contains_key(&reporter);
        let tally = tallies.entry(reporter.filter(|_| has_room)).or_default();
        *tally = Tally { records: tally.records + 1, last: None };
    }

    pub(super) fn forget(&mut self, now: Timestamp) {
        self.0.retain(|_, tallies| {
            tallies.retain(|_, it| now.duration_since(*it.last.get_or_insert(now)) <= REFUSAL_LIFE);
            !tallies.is_empty()
        });
    }

    pub(crate) fn refusals(&self) -> BTreeMap<Reporter, Vec<Refusal>> {
        let mut refusals = BTreeMap::<_, Vec<_>>::new();
        for (limit, tallies) in &self.0 {
            for reporter in tallies.keys().flatten() {
                refusals.entry(reporter.clone()).or_default().push(Refusal::at(*limit));
            }
        }
        refusals
    }

    /// One for each limit, which names who is furthest past it.
    pub(crate) fn blind_spots(&self) -> impl Iterator<Item = BlindSpot> {
        self.0.iter().map(|(limit, tallies)| {
            let records = tallies.values().map(|tally| tally.records).sum();
            let named = tallies.iter().filter_map(|(who, it)| Some((it.records, who.as_ref()?)));
            let origin = match named.max() {
                Some((most, who)) if most == records => format!(" from {who}"),
                Some((most, who)) => format!(", {most} of them from {who},"),
                None => String::new(),
            };
            blind_spot(*limit, records, &origin)
        })
    }

    pub(crate) fn blind_spots_of(&self, node: &str) -> impl Iterator<Item = BlindSpot> {
        self.0.iter().filter_map(|(limit, tallies)| {
            let tally = tallies.get(&Some(Reporter::Node(node.parse().ok()?)))?;
            Some(blind_spot(*limit, tally.records, ""))
        })
    }
}

fn blind_spot(limit: Limit, records: u64, origin: &str) -> BlindSpot {
    let (noun, verb) = if records == 1 { ("record", "is") } else { ("records", "are") };
    let reason = format!("{records} {noun}{origin} {verb} stored but not diagnosed, past {limit}");
    BlindSpot::new("engine", reason)
}
