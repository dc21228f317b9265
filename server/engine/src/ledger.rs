//! Gives incidents ids that last, and says which have changed.
//!
//! Every diagnosis starts afresh, so the ledger knows an incident again by its facts: it is the
//! draft that now holds its old root, wherever in the tree that has come to be.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fleetdiag_model::{Entity, Evidence, Incident, IncidentState, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::detect::Subject;
use crate::diagnose::{Draft, Member};
use crate::hash::stable_hash;

/// How long a resolved incident can still be revised, and reopened.
const LATENESS: SignedDuration = SignedDuration::from_mins(15);
/// How long an open incident goes on listing an effect that has ended.
const ENDED_EFFECT_LIFE: SignedDuration = SignedDuration::from_hours(6);
/// How stale the counts of an incident may get when nothing else in it changes.
const RECOUNT: SignedDuration = SignedDuration::from_mins(5);
/// An incident's first revisions come at once. After them, one that changes only its details waits
/// this much longer than the last did, up to [`RECOUNT`]: else pods that come and go would fill a disk.
const SLOWING: SignedDuration = SignedDuration::from_secs(2);
const PROMPT_REVISIONS: i32 = 20;
const ALIASES_MAX: usize = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The oldest first.
    entries: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// As last published.
    pub(crate) incident: Incident,
    pub(crate) members: Vec<Member>,
    revised: Timestamp,
    #[serde(default)]
    revisions: i32,
}

impl Ledger {
    /// Takes in a new diagnosis, and returns the incidents that it changes.
    pub(crate) fn reconcile(&mut self, drafts: Vec<Draft>, now: Timestamp) -> Vec<Incident> {
        let heirs = self.heirs(&drafts);
        let mut taken: BTreeSet<String> =
            self.entries.iter().flat_map(|e| ids(&e.incident)).collect();
        let mut drafts: Vec<Option<Draft>> = drafts.into_iter().map(Some).collect();
        let mut merged = BTreeMap::<usize, Vec<String>>::new();
        let mut successions = Vec::new();
        for (entry, heir) in std::mem::take(&mut self.entries).into_iter().zip(heirs) {
            match heir.map(|index| (index, drafts[index].take())) {
                Some((index, None)) => {
                    merged.entry(index).or_default().extend(ids(&entry.incident))
                }
                Some((index, Some(draft))) => successions.push((entry, Some((index, draft)))),
                None => successions.push((entry, None)),
            }
        }

        let mut revisions = Vec::new();
        for (mut entry, heir) in successions {
            let revision = match heir {
                Some((index, draft)) => entry.continue_as(draft, merged.remove(&index), now),
                None => entry.lapse(now),
            };
            revisions.extend(revision);
            self.entries.push(entry);
        }
        for Draft { mut incident, members, .. } in
            drafts.into_iter().flatten().filter(|draft| !draft.is_premature)
        {
            incident.id = new_id(&incident, &mut taken);
            revisions.push(incident.clone());
            self.entries.push(Entry { incident, members, revised: now, revisions: 1 });
        }
        revisions
    }

    /// For each entry, the draft that holds the first of its facts that is still there.
    fn heirs(&self, drafts: &[Draft]) -> Vec<Option<usize>> {
        let mut homes = HashMap::<(&str, &Entity), Vec<(usize, &Member)>>::new();
        // A fact may also have become further evidence for one about another entity.
        let mut hosts = BTreeMap::<&Subject, Vec<(usize, &Member)>>::new();
        for (index, draft) in drafts.iter().enumerate() {
            for member in &draft.members {
                homes.entry((&member.cause, &member.entity)).or_default().push((index, member));
                for subject in &member.subjects {
                    hosts.entry(subject).or_default().push((index, member));
                }
            }
        }
        let home_of = |old: &Member| {
            let alike = homes.get(&(old.cause.as_str(), &old.entity)).into_iter();
            let alike = alike.chain(old.subjects.iter().filter_map(|subject| hosts.get(subject)));
            let overlaps =
                |new: &Member| old.when.zip(new.when).is_none_or(|(a, b)| !a.gap(b).is_positive());
            alike.flatten().find(|(_, new)| overlaps(new)).map(|(index, _)| *index)
        };
        self.entries.iter().map(|entry| entry.members.iter().find_map(home_of)).collect()
    }

    /// Closes the books on incidents that were resolved long ago, and returns their facts.
    pub(crate) fn retire(&mut self, now: Timestamp) -> Vec<Member> {
        let is_final =
            |entry: &mut Entry| !entry.is_open() && now.duration_since(entry.revised) > LATENESS;
        self.entries.extract_if(.., is_final).flat_map(|entry| entry.members).collect()
    }

    /// The tracks without which an incident would be told differently.
    pub(crate) fn needed(&self, now: Timestamp) -> BTreeSet<&Subject> {
        let is_needed = |member: &&Member| {
            member.is_root
                || member.explains_others
                || member.when.is_none_or(|when| now.duration_since(when.last) < ENDED_EFFECT_LIFE)
        };
        let members = self.entries.iter().flat_map(|entry| {
            entry.members.iter().filter(move |member| !entry.is_open() || is_needed(member))
        });
        members.flat_map(|member| &member.subjects).collect()
    }

    pub(crate) fn forget_rules(&mut self, rules: &BTreeSet<String>) {
        for member in self.entries.iter_mut().flat_map(|entry| &mut entry.members) {
            member.rules.retain(|rule| !rules.contains(rule));
        }
    }

    /// Takes `published` for all that is open. Each is known again by its id, or else by its root.
    pub(crate) fn agree_with(&mut self, published: &[&Incident]) {
        let mut unclaimed = published.to_vec();
        self.entries.retain(Entry::is_open);
        unclaimed.retain(|incident| self.entries.iter().all(|it| it.incident.id != incident.id));
        self.entries.retain_mut(|entry| {
            let Incident { id, root, .. } = &entry.incident;
            let has_its_root = |other: &&Incident| {
                other.root.cause == root.cause && other.root.entity == root.entity
            };
            let same = published.iter().find(|other| other.id == *id).copied().or_else(|| {
                let index = unclaimed.iter().position(has_its_root)?;
                Some(unclaimed.remove(index))
            });
            same.map(|incident| entry.incident.clone_from(incident)).is_some()
        });
        self.entries.extend(unclaimed.into_iter().map(Entry::from_its_findings));
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }
}

impl Entry {
    /// For an incident whose facts are not at hand, so that its nodes do not pass for healthy.
    fn from_its_findings(incident: &Incident) -> Self {
        let open = incident.findings().filter(|finding| finding.ended.is_none());
        let members = open.flat_map(|finding| {
            finding.nodes.iter().map(|node| Member {
                cause: finding.cause.clone(),
                entity: finding.entity.clone(),
                node: Some(node.clone()),
                when: None,
                subjects: Vec::new(),
                rules: BTreeSet::new(),
                is_open: true,
                is_root: finding.because.is_none(),
                explains_others: false,
                fails_node: false,
            })
        });
        Self {
            incident: incident.clone(),
            members: members.collect(),
            revised: Timestamp::MIN,
            revisions: 1,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.incident.state == IncidentState::Open
    }

    fn continue_as(
        &mut self,
        draft: Draft,
        merged: Option<Vec<String>>,
        now: Timestamp,
    ) -> Option<Incident> {
        let Draft { mut incident, members, .. } = draft;
        self.members = members;
        incident.id.clone_from(&self.incident.id);
        // The store remembers every alias; this list need only hold the latest.
        incident.aliases = [self.incident.aliases.clone(), merged.unwrap_or_default()].concat();
        incident.aliases.drain(..incident.aliases.len().saturating_sub(ALIASES_MAX));

        (incident != self.incident && self.is_due(&incident, now))
            .then(|| self.publish(incident, now))
    }

    /// The more that has changed, the sooner.
    fn is_due(&self, changed: &Incident, now: Timestamp) -> bool {
        let waited = now.duration_since(self.revised);
        let has_new_details = || gist(changed) != gist(&self.incident);
        waited >= RECOUNT
            || outline(changed) != outline(&self.incident)
            || sightings(changed) / 2 > sightings(&self.incident)
            || (waited >= SLOWING * self.revisions.saturating_sub(PROMPT_REVISIONS)
                && (changed.state == IncidentState::Resolved || has_new_details()))
    }

    /// Resolves an incident whose facts are no longer believed.
    fn lapse(&mut self, now: Timestamp) -> Option<Incident> {
        self.is_open().then(|| {
            let mut incident = self.incident.clone();
            incident.state = IncidentState::Resolved;
            incident.ended = Some(now);
            for finding in incident.effects.iter_mut().chain([&mut incident.root]) {
                finding.ended.get_or_insert(now);
            }
            self.publish(incident, now)
        })
    }

    fn publish(&mut self, incident: Incident, now: Timestamp) -> Incident {
        (self.revised, self.revisions) = (now, self.revisions.saturating_add(1));
        self.incident = incident;
        self.incident.clone()
    }
}

fn ids(incident: &Incident) -> Vec<String> {
    incident.aliases.iter().chain([&incident.id]).cloned().collect()
}

fn sightings(incident: &Incident) -> u64 {
    let evidence = incident.findings().flat_map(|finding| &finding.evidence);
    evidence.fold(0, |sum, evidence| sum.saturating_add(evidence.count))
}

/// What somebody on call must know at once.
fn outline(incident: &Incident) -> impl PartialEq {
    let Incident { state, severity, confidence, root, nodes, aliases, effects, .. } = incident;
    let effects: BTreeSet<_> = effects.iter().map(|effect| &effect.cause).collect();
    (state, severity, confidence, &root.cause, &root.nodes, nodes, aliases, effects)
}

/// An incident less its counts, which change all the time.
fn gist(incident: &Incident) -> Incident {
    let mut gist = incident.clone();
    let findings = gist.effects.iter_mut().chain([&mut gist.root]);
    let evidence = findings.flat_map(|finding| &mut finding.evidence).chain(&mut gist.suspects);
    evidence.for_each(|evidence: &mut Evidence| evidence.count = 0);
    gist
}

/// An id that follows from the incident, so that a replay of the same records gives the same one.
fn new_id(incident: &Incident, taken: &mut BTreeSet<String>) -> String {
    // No letter that can be misread as a digit, and no `u`, which spares most rude words.
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    const LENGTH: usize = 8;
    let root = &incident.root;
    let seed = format!("{} {} {} {:?}", incident.cluster, root.cause, root.entity, root.started);
    let mut attempt = 0u32;
    loop {
        let hash = stable_hash(&[seed.as_bytes(), &attempt.to_le_bytes()]);
        let id: String =
            (0..LENGTH).map(|i| char::from(ALPHABET[(hash >> (5 * i)) as usize % 32])).collect();
        if taken.insert(id.clone()) {
            return id;
        }
        attempt += 1;
    }
}
