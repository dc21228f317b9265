//! The sightings of one rule on one subject.
//!
//! Sightings are kept as spans of time, and adding one is a union, so neither their order nor a
//! repeated delivery changes the result.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fleetdiag_model::{Entity, Evidence, Reporter, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::marks::Mark;
use super::sizes::bytes_of;
use super::{Inventory, Presence};

/// Sightings from one source that are this close are one span.
const JOIN: SignedDuration = SignedDuration::from_secs(20);
const SPANS_MAX: usize = 24;
/// What a track may have however short memory is.
const SPANS_MIN: usize = 4;
const CLEARS_MAX: usize = 16;
const PODS_MAX: usize = 16;
/// How many of the latest sightings are recognised if they come again.
const FINGERPRINTS_MAX: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub(crate) first: Timestamp,
    pub(crate) last: Timestamp,
}

impl Interval {
    pub(crate) fn at(time: Timestamp) -> Self {
        Self { first: time, last: time }
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// The time between the two: negative if they overlap.
    pub(crate) fn gap(self, other: Self) -> SignedDuration {
        self.first.max(other.first).duration_since(self.last.min(other.last))
    }

    pub(crate) fn length(self) -> SignedDuration {
        self.last.duration_since(self.first)
    }
}

/// How a span's sightings combine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Nature {
    /// Lines and rises: their counts add up.
    Occurrences,
    /// Reports of one event: the greatest count is the total.
    RunningTotal,
    /// A state that still holds.
    Held,
    /// A state that has been seen to end.
    Released,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Span {
    /// Tells apart logs, events and holders of states.
    pub(super) origin: u64,
    pub(super) nature: Nature,
    /// Nobody, for what the engine has concluded itself.
    pub(super) witness: Option<Reporter>,
    /// Unknown for text that came with no time.
    pub(super) when: Option<Interval>,
    /// Where its last sighting is.
    pub(super) end: Mark,
    /// When it went quiet for good. Its witness's later absences blur the record of that time, and
    /// would bring it back.
    pub(super) faded: Option<Timestamp>,
    /// The first sighting, with the count of all.
    pub(crate) evidence: Evidence,
    pub(crate) pods: BTreeSet<Entity>,
    pub(crate) values: BTreeMap<String, String>,
}

impl Span {
    pub(crate) fn is_relayed(&self) -> bool {
        self.witness.as_ref().is_some_and(crate::hosted::is_relayed)
    }

    /// When its witness had looked for it in vain for `quiet`, if that is known yet.
    pub(super) fn fades_at(
        &self,
        quiet: SignedDuration,
        inventory: &Inventory,
    ) -> Option<Timestamp> {
        let last = self.when.filter(|_| self.nature != Nature::Held)?.last;
        self.faded.or_else(|| match self.presence(inventory) {
            Some(presence) => presence.had_looked_for(quiet, last),
            None => last.checked_add(quiet).ok(),
        })
    }

    pub(super) fn presence<'a>(&self, inventory: &'a Inventory) -> Option<&'a Presence> {
        inventory.presence(self.witness.as_ref()?)
    }

    /// Kubernetes counts a later, separate occurrence on the same event. One that comes less often
    /// than `quiet` has not gone on since its first time, so only its last is taken.
    pub(super) fn narrow_if_sparse(&mut self, quiet: SignedDuration) {
        let pauses = i32::try_from(self.evidence.count.saturating_sub(1)).unwrap_or(i32::MAX);
        let is_sparse = |when: &Interval| when.length() > quiet.saturating_mul(pauses.max(1));
        if let Some(when) =
            self.when.filter(is_sparse).filter(|_| self.nature == Nature::RunningTotal)
        {
            self.nature = Nature::Occurrences;
            self.when = Some(Interval::at(when.last));
            (self.evidence.time, self.evidence.count) = (Some(when.last), 1);
        }
    }

    fn joins(&self, other: &Self) -> bool {
        let is_near = match (self.when, other.when) {
            (Some(one), Some(other)) => one.gap(other) <= JOIN,
            (one, other) => one == other,
        };
        self.origin == other.origin
            && self.nature == other.nature
            && (is_near || matches!(self.nature, Nature::RunningTotal | Nature::Held))
    }

    fn absorb(&mut self, mut other: Self) {
        let count = match self.nature {
            Nature::Occurrences => self.evidence.count.saturating_add(other.evidence.count),
            _ => self.evidence.count.max(other.evidence.count),
        };
        let order = |span: &Self| (span.evidence.time, span.evidence.line);
        if (order(&other), &other.evidence.text) < (order(self), &self.evidence.text) {
            std::mem::swap(&mut self.evidence, &mut other.evidence);
            std::mem::swap(&mut self.values, &mut other.values);
        }
        self.evidence.count = count;
        self.end = self.end.max(other.end);
        let ending = |span: &Self| (span.when.map(|when| when.last), span.faded);
        self.faded = ending(self).max(ending(&other)).1;
        self.when = self.when.into_iter().chain(other.when).reduce(Interval::hull);
        self.pods.append(&mut other.pods);
        while self.pods.len() > PODS_MAX {
            self.pods.pop_last();
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Track {
    /// In order of time.
    spans: Vec<Span>,
    /// When the cluster's state showed the fault to be over.
    clears: BTreeSet<Timestamp>,
    fingerprints: VecDeque<u64>,
    /// The engine's time when it last changed or was open; unset until the engine next advances.
    pub(super) live_at: Option<Timestamp>,
}

impl Track {
    /// About what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        let of = |Span { evidence, pods, values, .. }: &Span| {
            let pods: usize = pods.iter().map(|pod| size_of::<Entity>() + bytes_of(pod)).sum();
            let values: usize = values.values().map(String::len).sum();
            size_of::<Span>() + evidence.source.len() + evidence.text.len() + pods + values
        };
        self.spans.iter().map(of).sum()
    }

    pub(super) fn first_witness(&self) -> Option<&Reporter> {
        self.spans.first()?.witness.as_ref()
    }

    /// One that may not grow still follows its fault, but keeps no more spans or pods than it has.
    pub(super) fn add(
        &mut self,
        mut span: Span,
        fingerprint: u64,
        quiet: SignedDuration,
        may_grow: bool,
    ) {
        if span.nature == Nature::Occurrences {
            if self.fingerprints.contains(&fingerprint) {
                return;
            }
            self.fingerprints.truncate(FINGERPRINTS_MAX - 1);
            self.fingerprints.push_front(fingerprint);
        }
        let mut spans_max = SPANS_MAX;
        if !may_grow && !self.spans.is_empty() {
            spans_max = self.spans.len().max(SPANS_MIN);
            span.pods.retain(|pod| self.spans.iter().any(|known| known.pods.contains(pod)));
        }
        while let Some(index) = self.spans.iter().position(|known| known.joins(&span)) {
            span.absorb(self.spans.remove(index));
        }
        self.spans.push(span);
        self.spans.sort_by_key(|span| (span.when, span.origin));
        if self.spans.len() > spans_max {
            self.make_room(quiet);
        }
        self.live_at = None;
    }

    /// Joins the two closest spans of one episode, or else lets the oldest go. Spans of one origin go
    /// first, since joining others credits one log with the count of another.
    fn make_room(&mut self, quiet: SignedDuration) {
        let indices = 0..self.spans.len();
        let pairs =
            indices.clone().flat_map(|one| (one + 1..indices.end).map(move |next| (one, next)));
        let rank = |(index, later): (usize, usize)| {
            let (one, next) = (&self.spans[index], &self.spans[later]);
            let gap = one.when.zip(next.when).map_or(SignedDuration::ZERO, |(a, b)| a.gap(b));
            let is_foreign = (one.origin, one.nature) != (next.origin, next.nature);
            let neither_held = one.nature != Nature::Held && next.nature != Nature::Held;
            (neither_held && gap <= quiet).then_some((is_foreign, gap, index, later))
        };
        match pairs.filter_map(rank).min() {
            Some((_, _, index, later)) => {
                let next = self.spans.remove(later);
                self.spans[index].absorb(next);
            }
            None => {
                let oldest = self.spans.iter().position(|span| span.nature != Nature::Held);
                self.spans.remove(oldest.unwrap_or(0));
            }
        }
    }

    /// Ends the state that `origin` held.
    pub(super) fn release(&mut self, origin: u64, time: Option<Timestamp>) {
        for span in &mut self.spans {
            if span.origin == origin && span.nature == Nature::Held {
                span.nature = Nature::Released;
                // A message that was contradicted earlier held until then, and no longer.
                if let (Some(when), Some(time)) = (&mut span.when, time) {
                    let cleared = self.clears.range(when.last..).next();
                    when.last = when.last.max(cleared.map_or(time, |cleared| time.min(*cleared)));
                }
            }
        }
        self.live_at = None;
    }

    pub(super) fn note_fading(
        &mut self,
        quiet: SignedDuration,
        inventory: &Inventory,
        now: Timestamp,
    ) {
        for span in self.spans.iter_mut().filter(|span| span.faded.is_none()) {
            span.faded = span.fades_at(quiet, inventory).filter(|time| *time < now);
        }
    }

    pub(super) fn clear(&mut self, time: Timestamp) {
        self.clears.insert(time);
        if self.clears.len() > CLEARS_MAX {
            self.clears.pop_first();
        }
    }

    /// Lets go of what was over by `time`, and says whether anything is left.
    pub(super) fn forget_until(&mut self, time: Timestamp) -> bool {
        self.spans.retain(|span| span.when.is_some_and(|when| when.last > time));
        !self.spans.is_empty()
    }

    pub(super) fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub(super) fn clears(&self) -> &BTreeSet<Timestamp> {
        &self.clears
    }
}
