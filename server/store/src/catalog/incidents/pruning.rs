//! Keeps each incident small, and all of them within their age and their share of the disk.

use std::collections::BTreeMap;

use fleetdiag_model::ClusterName;
use jiff::fmt::serde::timestamp::nanosecond::required as nanoseconds;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Head, Incidents};
use crate::catalog::Changes;
use crate::{Options, Result, RetentionReport};

/// Of one incident. Its first and its last stay in any case.
const REVISIONS_MAX: usize = 128;
const REVISION_BYTES_MAX: u64 = 4 << 20;
const RESOLVED_AGE_MAX: SignedDuration = SignedDuration::from_hours(365 * 24);
/// Incidents take at most one part in so many of the size limit.
const SIZE_PARTS: u64 = 8;
/// About what a head takes, with its keys.
const HEAD_BYTES: u64 = 512;
/// The rest wait for the next round, since commits wait for this.
const PRUNED_AT_ONCE_MAX: usize = 1000;

/// A revision that is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) number: u32,
    #[serde(with = "nanoseconds")]
    pub(super) known: Timestamp,
    bytes: u64,
}

impl Head {
    /// Adds a revision. Those that leave the shortest gap make room, so the rest are spread over its life.
    pub(super) fn append(&mut self, revision: Vec<u8>, changes: &mut Changes) {
        let (number, bytes) = (self.revisions, revision.len() as u64);
        changes.put_frame(&self.revision_key(number), revision);
        self.kept.push(Kept { number, known: self.known, bytes });
        self.revisions += 1;

        while self.kept.len() > REVISIONS_MAX || self.bytes() > REVISION_BYTES_MAX {
            let gap = |at: &usize| self.kept[at + 1].known.duration_since(self.kept[at - 1].known);
            let Some(spare) = (1..self.kept.len() - 1).min_by_key(gap) else { break };
            let dropped = self.kept.remove(spare);
            changes.remove(&self.revision_key(dropped.number));
        }
    }

    fn bytes(&self) -> u64 {
        HEAD_BYTES + self.kept.iter().map(|kept| kept.bytes).sum::<u64>()
    }

    /// Drops the revisions between its first and its last, and says what that frees.
    fn abridge(&mut self, changes: &mut Changes) -> Result<u64> {
        let between = Vec::from_iter(self.kept.drain(1..self.kept.len() - 1));
        between.iter().for_each(|kept| changes.remove(&self.revision_key(kept.number)));
        self.save(changes).map(|()| between.iter().map(|kept| kept.bytes).sum())
    }

    fn forget(&self, changes: &mut Changes) -> u64 {
        let revisions = self.kept.iter().map(|kept| self.revision_key(kept.number));
        revisions.chain([self.key('h'), self.key('w')]).for_each(|key| changes.remove(&key));
        self.bytes()
    }
}

impl Incidents<'_> {
    /// The changes that forget long-resolved incidents and their aliases, and cut the others down to
    /// their share. `report` gets their numbers.
    pub(crate) fn prune(
        &self,
        now: Timestamp,
        options: &Options,
        report: &mut RetentionReport,
    ) -> Result<Changes> {
        let is_stale = |head: &Head| now.duration_since(head.known) > RESOLVED_AGE_MAX;
        let (mut changes, mut sizes) = (Changes::default(), BTreeMap::<ClusterName, u64>::new());
        for head in self.0.values::<Head>(b"h") {
            let head = head?;
            if !is_stale(&head)
                || self.survivor(head.clone())?.is_some_and(|last| last.open || !is_stale(&last))
            {
                *sizes.entry(head.cluster.clone()).or_default() += head.bytes();
            } else if report.incidents_forgotten < PRUNED_AT_ONCE_MAX {
                head.forget(&mut changes);
                report.incidents_forgotten += 1;
            }
        }
        let excess =
            sizes.values().sum::<u64>().saturating_sub(options.retention_bytes / SIZE_PARTS);
        // The cluster that takes the most gives way, though not all at once: another may soon be it.
        if let Some((cluster, bytes)) = sizes.iter().max_by_key(|(_, bytes)| **bytes)
            && excess > 0
            && changes.0.is_empty()
        {
            report.incidents_evicted = self.evict(cluster, excess.min(bytes / 2), &mut changes)?;
        }
        Ok(changes)
    }

    /// Abridges incidents before it forgets any, and forgets those with notes last, and open ones never.
    fn evict(
        &self,
        cluster: &ClusterName,
        mut excess: u64,
        changes: &mut Changes,
    ) -> Result<usize> {
        let mut spare = BTreeMap::new();
        for head in self.0.values::<Head>(b"h") {
            let head = head?;
            if head.cluster != *cluster {
                continue;
            }
            let is_abridged = head.kept.len() <= 2;
            // An alias holds captures of the incident that it has become.
            let (is_open, has_notes) =
                self.survivor(head.clone())?.map_or((false, false), |it| (it.open, it.has_notes));
            if !(is_abridged && is_open) {
                spare.insert((is_abridged, has_notes, head.known, head.id.clone()), head);
            }
            if spare.len() > PRUNED_AT_ONCE_MAX {
                spare.pop_last();
            }
        }
        let mut evicted = 0;
        for ((is_abridged, ..), mut head) in spare {
            let freed = if is_abridged { head.forget(changes) } else { head.abridge(changes)? };
            (excess, evicted) = (excess.saturating_sub(freed), evicted + 1);
            if excess == 0 {
                break;
            }
        }
        Ok(evicted)
    }
}
