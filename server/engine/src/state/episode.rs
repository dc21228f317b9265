//! Cuts a track into episodes: runs of sightings with no recovery and no long quiet between them.

use fleetdiag_model::{SignedDuration, Timestamp};

use super::marks::Mark;
use super::track::{Nature, Span, Track};
use super::{Interval, Inventory};
use crate::catalogue::Rule;

/// An excerpt shows that a fault is over only by going on for this long without it.
const EXCERPT_QUIET: SignedDuration = SignedDuration::from_mins(30);
/// An archive's files are collected over minutes, so a log may end this long before its "now".
const COLLECTION_TIME: SignedDuration = SignedDuration::from_mins(3);
/// A state that an archive does not date has lasted long enough for a rule that asks no more.
const UNDATED_STATE_AGE: SignedDuration = SignedDuration::from_mins(1);

/// The fewest lines that show something to last.
const GOING_ON_MIN: u64 = 3;

#[derive(Debug)]
pub(crate) struct Episode<'a> {
    pub(crate) spans: Vec<&'a Span>,
    /// From the first sighting to the last, or to now while a state holds.
    pub(crate) when: Option<Interval>,
    /// The last time that a record showed it.
    pub(crate) last_sighted: Option<Timestamp>,
    pub(crate) is_open: bool,
    /// When a live engine stopped taking it to go on, which may be long after its last sighting.
    pub(crate) closed: Option<Timestamp>,
    /// Something showed that it ended; it did not just go quiet.
    pub(crate) is_cleared: bool,
    /// It may have begun before anybody was looking.
    pub(crate) may_be_older: bool,
    /// A state in it still holds.
    pub(super) is_held: bool,
}

impl Episode<'_> {
    /// Whether it has gone on for long and often enough.
    pub(crate) fn satisfies(&self, rule: &Rule, inventory: &Inventory) -> bool {
        let count =
            self.spans.iter().fold(0u64, |sum, span| sum.saturating_add(span.evidence.count));
        let length = self.when.map_or(SignedDuration::ZERO, Interval::length);
        let is_dated_state = self.is_held && length.is_positive();
        if inventory.is_excerpt() && !self.is_cleared && !(is_dated_state && rule.is_direct()) {
            return count >= rule.excerpt.at_least && length >= rule.excerpt.lasts;
        }
        let is_undated = inventory.snapshot().is_some()
            && (self.when.is_none() || (self.is_held && !is_dated_state));
        let is_standing =
            inventory.snapshot().is_some() && self.is_held && length >= UNDATED_STATE_AGE;
        // Two stray lines some minutes apart are not a fault that goes on.
        let is_said = self.spans.iter().all(|span| span.nature == Nature::Occurrences);
        let least = if is_said && rule.lasts.is_positive() { GOING_ON_MIN } else { 0 };
        let is_repeated = count >= rule.at_least.max(least) || is_standing;
        is_repeated && rule.lasts <= if is_undated { UNDATED_STATE_AGE } else { length }
    }
}

/// What is needed to tell when a span ends.
pub(super) struct Cutter<'a> {
    pub(super) quiet: SignedDuration,
    /// Where something was logged that means recovery, in order.
    pub(super) recoveries: Vec<Mark>,
    pub(super) inventory: &'a Inventory,
    pub(super) now: Timestamp,
}

impl Cutter<'_> {
    pub(super) fn episodes<'t>(&self, track: &'t Track) -> Vec<Episode<'t>> {
        let mut runs: Vec<Vec<&Span>> = Vec::new();
        for span in track.spans() {
            let reaches_it = |earlier: &&Span| match (earlier.when, span.when) {
                (Some(_), Some(when)) => self.lives_at(track, earlier, when.first),
                (earlier, this) => earlier == this,
            };
            match runs.last_mut() {
                Some(run) if run.iter().any(reaches_it) => run.push(span),
                _ => runs.push(vec![span]),
            }
        }
        runs.into_iter().map(|spans| self.episode(track, spans)).collect()
    }

    fn episode<'t>(&self, track: &Track, spans: Vec<&'t Span>) -> Episode<'t> {
        // A clock that is a little ahead must not keep open what has ended.
        let last_sighted = spans.iter().filter_map(|span| Some(span.when?.last)).max();
        let now = last_sighted.map_or(self.now, |last| last.max(self.now));
        let live = || spans.iter().filter(|span| self.lives_at(track, span, now));
        let is_older = |span: &&Span| {
            let presence = span.presence(self.inventory).zip(span.when);
            span.when.is_none() || presence.is_some_and(|(p, when)| p.had_just_come(when.first))
        };
        let has_ended = |span: &&Span| {
            span.nature == Nature::Released || self.cleared_at(track, span).is_some()
        };
        let is_open = live().next().is_some();
        let has_closed = !is_open && self.inventory.snapshot().is_none();
        let closings = spans.iter().filter_map(|span| self.closed_at(track, span));
        Episode {
            when: spans.iter().filter_map(|span| self.extent(track, span)).reduce(Interval::hull),
            last_sighted,
            is_open,
            closed: has_closed.then(|| closings.max()).flatten(),
            is_cleared: spans.iter().all(has_ended),
            is_held: live().any(|span| span.nature == Nature::Held),
            may_be_older: spans.first().is_some_and(is_older),
            spans,
        }
    }

    /// The first sign of recovery after the span.
    fn cleared_at(&self, track: &Track, span: &Span) -> Option<Timestamp> {
        let after = span.when.map_or(Timestamp::MIN, |when| when.last);
        // A message in an object is as late as the object, which no line in a snapshot is.
        let is_final_word = span.nature == Nature::Held && self.inventory.snapshot().is_some();
        let logged = self.recoveries.iter().find(|mark| !is_final_word && mark.is_after(span.end));
        let logged = logged.map(|mark| mark.time.unwrap_or(after));
        logged.into_iter().chain(track.clears().range(after..).next().copied()).min()
    }

    /// Whichever came first, a sign of recovery or the end of its quiet time.
    fn closed_at(&self, track: &Track, span: &Span) -> Option<Timestamp> {
        let faded = span.fades_at(self.quiet, self.inventory);
        self.cleared_at(track, span).into_iter().chain(faded).min()
    }

    /// Whether the span's fault is taken to go on at `time`.
    fn lives_at(&self, track: &Track, span: &Span, time: Timestamp) -> bool {
        let cleared = self.cleared_at(track, span);
        let Some(when) = span.when else {
            // A whole log goes back to start-up, so where objects tell the present, its undated lines do not.
            let may_be_old = !self.inventory.is_excerpt() && self.inventory.has_objects();
            return cleared.is_none()
                && (span.nature == Nature::Held
                    || (span.nature != Nature::Released && !may_be_old));
        };
        match span.nature {
            _ if cleared.is_some_and(|cleared| cleared <= time) => false,
            Nature::Held => true,
            Nature::Released if self.quiet.is_zero() => time < when.last,
            _ => !self.has_faded(span, when.last, time),
        }
    }

    /// Whether it has been looked for in vain, from `last` to `time`, for long enough.
    fn has_faded(&self, span: &Span, last: Timestamp, time: Timestamp) -> bool {
        let elapsed = time.duration_since(last);
        match self.inventory.snapshot() {
            Some(snapshot) if snapshot.is_excerpt => {
                let end = self.inventory.end_of(&span.evidence.source).unwrap_or(last);
                elapsed.min(end.duration_since(last)) > self.quiet.max(EXCERPT_QUIET)
            }
            Some(snapshot) if time >= snapshot.collected => {
                elapsed.saturating_sub(COLLECTION_TIME) > self.quiet
            }
            _ => span.fades_at(self.quiet, self.inventory).is_some_and(|faded| faded < time),
        }
    }

    /// The span's time, which for a state that holds runs as far as its witness can vouch.
    fn extent(&self, track: &Track, span: &Span) -> Option<Interval> {
        let when = span.when?;
        if span.nature != Nature::Held {
            return Some(when);
        }
        let vouched = span.presence(self.inventory).map_or(self.now, |p| p.reach(self.now));
        Some(
            when.hull(Interval::at(
                self.cleared_at(track, span).unwrap_or(vouched).max(when.first),
            )),
        )
    }
}
