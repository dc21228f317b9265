//! Incidents and their revisions.
//!
//! | Key | Value |
//! |---|---|
//! | `h` id 0 cluster | the incident's head |
//! | `o` id 0 cluster | the same, while the incident is open and not merged |
//! | `r` id 0 cluster 0 number | a revision |
//! | `w` id 0 cluster | its notes, if it has any and is not merged |

mod notes;
mod past;
mod pruning;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fleetdiag_model::{ClusterName, Incident, IncidentState};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::pruning::Kept;
use super::{Changes, Tree};
use crate::entry::Span;
use crate::format::frame;
use crate::{Error, IncidentFilter, IncidentStamp, Result, Revision};

const MERGES_FOLLOWED_MAX: usize = 256;
const ID_BYTES_MAX: usize = 64;

/// What listing needs to know of an incident, without reading a revision.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Head {
    id: String,
    cluster: ClusterName,
    /// How many it has had.
    revisions: u32,
    /// Those that are still there, the oldest first.
    kept: Vec<Kept>,
    known: Timestamp,
    open: bool,
    span: Span,
    merged_into: Option<String>,
    #[serde(default)]
    has_notes: bool,
    /// Each change of `merged_into`, and when it became known.
    #[serde(default)]
    merges: Vec<(Timestamp, Option<String>)>,
}

impl Head {
    fn key(&self, table: char) -> Vec<u8> {
        key(table, &self.id, &self.cluster)
    }

    fn revision_key(&self, number: u32) -> Vec<u8> {
        [&self.key('r')[..], &[0], &number.to_be_bytes()].concat()
    }

    fn save(&self, changes: &mut Changes) -> Result<()> {
        changes.put(&self.key('h'), self)?;
        if self.open && self.merged_into.is_none() {
            return changes.put(&self.key('o'), self);
        }
        changes.remove(&self.key('o'));
        Ok(())
    }

    fn rank(&self) -> impl Ord + use<> {
        Reverse((self.open, self.span.from))
    }

    fn matches(&self, filter: &IncidentFilter) -> bool {
        self.merged_into.is_none()
            && (self.open || !filter.open_only)
            && self.span.overlaps(Span::between(filter.since, filter.until))
    }
}

fn key(table: char, id: &str, cluster: &ClusterName) -> Vec<u8> {
    format!("{table}{id}\0{cluster}").into_bytes()
}

fn span_of(incident: &Incident, known: Timestamp) -> Span {
    let ended = (incident.state != IncidentState::Open).then(|| incident.ended.unwrap_or(known));
    Span::between(incident.started, ended)
}

pub(crate) struct Incidents<'a>(pub(crate) &'a dyn Tree);

impl Incidents<'_> {
    /// The changes that append `revisions` and merge their aliases.
    pub(crate) fn revise(
        &self,
        cluster: &ClusterName,
        revisions: Vec<Incident>,
        known: Timestamp,
    ) -> Result<Changes> {
        let mut changes = Changes::default();
        let mut heads = BTreeMap::new();
        let mut merges = Vec::new();
        for incident in revisions {
            let head = self.edit(&mut heads, cluster, &incident.id, known)?;
            head.open = incident.state == IncidentState::Open;
            head.span = span_of(&incident, known);
            head.merged_into = None;
            merges.extend(incident.aliases.iter().map(|alias| (alias.clone(), head.id.clone())));
            head.append(frame::encode(&Revision { known, incident })?, &mut changes);
        }
        // Merges come last, so that a parting revision in the same commit does not undo one.
        for (alias, into) in merges {
            let closes_a_loop = alias == into || heads[&into].merged_into.as_ref() == Some(&alias);
            if !closes_a_loop {
                self.edit(&mut heads, cluster, &alias, known)?.merged_into = Some(into);
            }
        }
        self.hand_notes_on(&mut heads, &mut changes)?;
        for head in heads.values_mut() {
            head.note_merge();
            head.save(&mut changes)?;
        }
        Ok(changes)
    }

    /// Those of `incidents` whose ids the cluster does not have.
    pub(crate) fn unknown(
        &self,
        cluster: &ClusterName,
        incidents: Vec<Incident>,
    ) -> Result<Vec<Incident>> {
        let mut unknown = Vec::new();
        for incident in incidents {
            if self.0.get_frame(&key('h', &incident.id, cluster))?.is_none() {
                unknown.push(incident);
            }
        }
        Ok(unknown)
    }

    /// The head of `id` as this commit has it so far.
    fn edit<'h>(
        &self,
        heads: &'h mut BTreeMap<String, Head>,
        cluster: &ClusterName,
        id: &str,
        known: Timestamp,
    ) -> Result<&'h mut Head> {
        if id.is_empty() || id.len() > ID_BYTES_MAX || id.contains('\0') {
            let rule = format!("an incident id must be 1 to {ID_BYTES_MAX} bytes of text");
            return Err(Error::Invalid(rule));
        }
        let stored = self.0.get(&key('h', id, cluster))?.unwrap_or_else(|| Head {
            id: id.to_owned(),
            cluster: cluster.clone(),
            revisions: 0,
            kept: Vec::new(),
            known,
            open: false,
            span: Span::at(known),
            merged_into: None,
            has_notes: false,
            merges: Vec::new(),
        });
        Ok(heads.entry(id.to_owned()).or_insert(Head { known, ..stored }))
    }

    pub(crate) fn get(&self, id: &str, among: Option<&[ClusterName]>) -> Result<Option<Incident>> {
        let Some(head) = self.head(id, among)? else { return Ok(None) };
        self.survivor(head)?.map(|head| self.latest(&head)).transpose()
    }

    /// Whether an incident, or an alias of one, has not been forgotten.
    pub(crate) fn has(&self, cluster: &ClusterName, id: &str) -> Result<bool> {
        Ok(self.0.get_frame(&key('h', id, cluster))?.is_some())
    }

    /// The same of several.
    pub(crate) fn have<'i>(
        &self,
        incidents: impl Iterator<Item = (&'i ClusterName, &'i str)>,
    ) -> Result<Vec<bool>> {
        let keys = Vec::from_iter(incidents.map(|(cluster, id)| key('h', id, cluster)));
        Ok(self.0.get_frames(&keys)?.iter().map(Option::is_some).collect())
    }

    pub(crate) fn revisions(&self, id: &str, limit: usize) -> Result<Vec<Revision>> {
        let Some(head) = self.head(id, None)? else { return Ok(Vec::new()) };
        head.kept.iter().rev().take(limit).map(|kept| self.revision(&head, kept.number)).collect()
    }

    pub(crate) fn list(&self, filter: &IncidentFilter) -> Result<Vec<Incident>> {
        let latest = |head: Head| head.revision_key(head.revisions.saturating_sub(1));
        let revisions = self.0.get_each(&Vec::from_iter(self.heads(filter)?.map(latest)))?;
        revisions.into_iter().map(|revision| Ok(self.present(revision)?.incident)).collect()
    }

    pub(crate) fn stamps(&self, filter: &IncidentFilter) -> Result<Vec<IncidentStamp>> {
        let stamp = |Head { cluster, id, revisions, has_notes, .. }| IncidentStamp {
            cluster,
            id,
            revisions,
            has_notes,
        };
        Ok(self.heads(filter)?.map(stamp).collect())
    }

    fn heads(&self, filter: &IncidentFilter) -> Result<impl Iterator<Item = Head>> {
        let mut best = BTreeMap::new();
        let table = if filter.open_only && filter.known_at.is_none() { b"o" } else { b"h" };
        for head in self.0.values::<Head>(table) {
            let head = head?;
            if filter.clusters.as_ref().is_some_and(|clusters| !clusters.contains(&head.cluster)) {
                continue;
            }
            let head = self.head_at(head, filter.known_at.unwrap_or(Timestamp::MAX))?;
            if let Some(head) = head.filter(|head| head.matches(filter)) {
                best.insert((head.rank(), head.key('h')), head);
            }
            if best.len() > filter.limit {
                best.pop_last();
            }
        }
        Ok(best.into_values())
    }

    /// Should two clusters have the same id, this is the one that is listed first.
    fn head(&self, id: &str, among: Option<&[ClusterName]>) -> Result<Option<Head>> {
        let heads: Vec<Head> =
            self.0.values(format!("h{id}\0").as_bytes()).collect::<Result<_>>()?;
        let is_among = |head: &Head| among.is_none_or(|clusters| clusters.contains(&head.cluster));
        Ok(heads.into_iter().filter(is_among).min_by_key(Head::rank))
    }

    /// Follows merges to their end.
    fn survivor(&self, mut head: Head) -> Result<Option<Head>> {
        for _ in 0..MERGES_FOLLOWED_MAX {
            let Some(into) = &head.merged_into else { return Ok(Some(head)) };
            let Some(next) = self.0.get(&key('h', into, &head.cluster))? else { break };
            head = next;
        }
        Ok(None)
    }

    fn latest(&self, head: &Head) -> Result<Incident> {
        Ok(self.revision(head, head.revisions.saturating_sub(1))?.incident)
    }

    fn revision(&self, head: &Head, number: u32) -> Result<Revision> {
        self.present(self.0.get(&head.revision_key(number))?)
    }

    fn present(&self, revision: Option<Revision>) -> Result<Revision> {
        revision.ok_or_else(|| self.0.damaged(&"an incident's revision is missing"))
    }
}
