//! Incidents as they were known at an earlier time.

use fleetdiag_model::{ClusterName, Incident, IncidentState};
use jiff::Timestamp;

use super::{Head, Incidents, MERGES_FOLLOWED_MAX, key, span_of};
use crate::Result;

/// How many changes of what an incident is merged into are remembered.
const MERGES_KEPT_MAX: usize = 64;

impl Head {
    /// Notes where it is merged, if that has changed.
    pub(super) fn note_merge(&mut self) {
        if self.merges.last().and_then(|(_, into)| into.as_ref()) != self.merged_into.as_ref() {
            self.merges.push((self.known, self.merged_into.clone()));
            self.merges.drain(..self.merges.len().saturating_sub(MERGES_KEPT_MAX));
        }
    }
}

impl Incidents<'_> {
    /// The head as it was at `time`, if there was one.
    pub(super) fn head_at(&self, mut head: Head, time: Timestamp) -> Result<Option<Head>> {
        if head.known <= time {
            return Ok(Some(head));
        }
        let merge = head.merges.iter().rev().find(|(known, _)| *known <= time);
        head.merged_into = merge.and_then(|(_, into)| into.clone());

        let number = head.kept.iter().rfind(|kept| kept.known <= time).map(|kept| kept.number);
        if let Some(number) = number {
            let revision = self.revision(&head, number)?;
            head.open = revision.incident.state == IncidentState::Open;
            head.span = span_of(&revision.incident, revision.known);
        }
        head.revisions = number.map_or(0, |number| number + 1);
        Ok((number.is_some() || head.merged_into.is_some()).then_some(head))
    }

    pub(crate) fn get_at(
        &self,
        id: &str,
        among: &[ClusterName],
        time: Timestamp,
    ) -> Result<Option<Incident>> {
        let mut heads = Vec::new();
        for head in self.0.values::<Head>(format!("h{id}\0").as_bytes()) {
            let head = head?;
            if among.contains(&head.cluster) {
                heads.extend(self.head_at(head, time)?);
            }
        }
        let mut next = heads.into_iter().min_by_key(Head::rank);
        for _ in 0..MERGES_FOLLOWED_MAX {
            let Some(head) = next else { break };
            let Some(into) = &head.merged_into else { return self.latest(&head).map(Some) };
            let survivor = self.0.get(&key('h', into, &head.cluster))?;
            next = survivor.map(|head| self.head_at(head, time)).transpose()?.flatten();
        }
        Ok(None)
    }
}
