//! When a reporter was looking. Silence from one that was away proves no recovery.

use std::collections::VecDeque;

use fleetdiag_model::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Interval;

/// Reporters send a sample this often.
const HEARTBEAT: SignedDuration = SignedDuration::from_secs(10);
/// A reporter that has sent none for this long is away.
const SILENCE: SignedDuration = SignedDuration::from_secs(60);
const ABSENCES_MAX: usize = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Presence {
    heard: Option<Interval>,
    absences: VecDeque<Interval>,
}

impl Presence {
    pub(crate) fn hear(&mut self, time: Timestamp) {
        let heard = self.heard.get_or_insert(Interval::at(time));
        if time.duration_since(heard.last) > SILENCE {
            // To make room, the time between the two oldest is no longer vouched for.
            if self.absences.len() == ABSENCES_MAX
                && let Some(oldest) = self.absences.pop_front()
            {
                self.absences[0].first = oldest.first;
            }
            self.absences.push_back(Interval { first: heard.last, last: time });
        }
        *heard = heard.hull(Interval::at(time));
    }

    pub(crate) fn last_heard(&self) -> Option<Timestamp> {
        self.heard.map(|heard| heard.last)
    }

    pub(crate) fn is_silent(&self, now: Timestamp) -> bool {
        self.last_heard().is_some_and(|last| now.duration_since(last) > SILENCE)
    }

    /// The latest time, up to `now`, for which the reporter can vouch.
    pub(crate) fn reach(&self, now: Timestamp) -> Timestamp {
        self.last_heard()
            .and_then(|last| last.checked_add(HEARTBEAT).ok())
            .map_or(now, |t| t.min(now))
    }

    /// When it had been looking for `length` since `first`, if it can vouch for more than that.
    pub(crate) fn had_looked_for(
        &self,
        length: SignedDuration,
        first: Timestamp,
    ) -> Option<Timestamp> {
        let mut end = first.checked_add(length).ok()?;
        for away in self.absences.iter().filter(|away| away.last > first) {
            if away.first <= end {
                end = end.checked_add(away.last.duration_since(away.first.max(first))).ok()?;
            }
        }
        (end < self.reach(Timestamp::MAX)).then_some(end)
    }

    /// Whether it had only just begun to look at `time`, so that what it saw may be older.
    pub(crate) fn had_just_come(&self, time: Timestamp) -> bool {
        let returns = self.absences.iter().map(|away| away.last);
        let mut arrivals = self.heard.iter().map(|heard| heard.first).chain(returns);
        arrivals.any(|arrival| time.duration_since(arrival).abs() <= HEARTBEAT)
    }
}
