//! What changed lately, whether a reporter saw it happen or it can be told afterwards.

use std::collections::{BTreeMap, HashMap};

use fleetdiag_model::{Body, Change, Incident, PrecedingChange, Record, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, Serializer};

use super::excess::Limit;
use super::sizes::clip;

/// How far back a change is worth a mention.
pub(crate) const LOOK_BACK: SignedDuration = SignedDuration::from_hours(24);
/// A change is noticed at the next collection, which can be after its effect is logged.
pub(crate) const NOTICE_DELAY: SignedDuration = SignedDuration::from_secs(15);
pub(crate) const REBOOT: &str = "reboot";
const MIRROR_POLICY: &str = "mirror-policy";
/// An incident can be found well after it began.
const AGE_MAX: SignedDuration = SignedDuration::from_hours(48);
const SWEEP_INTERVAL: SignedDuration = SignedDuration::from_mins(10);
/// The agent, the watcher and the boot time tell of one reboot up to this far apart.
const RETELLING: SignedDuration = SignedDuration::from_mins(5);
const OF_A_NODE_MAX: usize = 32;
const OF_THE_CLUSTER_MAX: usize = 1024;

/// Each node has room of its own, so that an upgrade of thousands pushes nothing out.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<PrecedingChange>")]
pub(crate) struct Changes {
    /// The oldest first, as are the cluster's.
    nodes: BTreeMap<String, Vec<PrecedingChange>>,
    cluster: Vec<PrecedingChange>,
    swept: Option<Timestamp>,
}

impl Changes {
    /// Takes in the change that `record` may hold.
    pub(super) fn note(&mut self, record: &Record) -> Result<(), Limit> {
        change_in(record).map_or(Ok(()), |(time, mut change)| {
            change.before.iter_mut().chain(&mut change.after).for_each(clip);
            self.add(PrecedingChange::new(Some(time), record.node.clone(), change))
        })
    }

    fn add(&mut self, mut new: PrecedingChange) -> Result<(), Limit> {
        if new.node.as_ref().is_some_and(|node| !self.nodes.contains_key(node)) {
            Limit::Nodes.admit(self.nodes.len())?;
        }
        let (known, most) = match &new.node {
            None => (&mut self.cluster, OF_THE_CLUSTER_MAX),
            Some(node) => (self.nodes.entry(node.clone()).or_default(), OF_A_NODE_MAX),
        };
        if let Some(index) = known.iter().position(|known| is_retold(known, &new)) {
            let mut later = known.remove(index);
            if later.time <= new.time {
                std::mem::swap(&mut later, &mut new);
            }
            // The boot time tells of a reboot soonest, but not of the boot before it.
            if new.change.kind == REBOOT {
                new.change.before = new.change.before.or(later.change.before);
            }
        }
        known.insert(known.partition_point(|known| known.time <= new.time), new);
        if known.len() > most {
            known.remove(soonest_overtaken(known));
        }
        Ok(())
    }

    /// Of a node, or else of the cluster; the oldest first.
    pub(super) fn of(&self, node: Option<&str>) -> &[PrecedingChange] {
        node.map_or(Some(&self.cluster), |node| self.nodes.get(node)).map_or(&[], Vec::as_slice)
    }

    /// Lets go of old changes, but for those that led up to one of `incidents`.
    pub(crate) fn forget<'a>(
        &mut self,
        now: Timestamp,
        incidents: impl Iterator<Item = &'a Incident>,
    ) {
        if self.swept.is_some_and(|swept| now.duration_since(swept).abs() < SWEEP_INTERVAL) {
            return;
        }
        self.swept = Some(now);
        let incidents: Vec<_> = incidents.collect();
        let is_needed = |change: &PrecedingChange| {
            let Some(time) = change.time else { return false };
            let is_near = |start: Timestamp| start.duration_since(time).abs() <= LOOK_BACK;
            let led_up_to = |incident: &&Incident| {
                let is_its_own = |node| incident.nodes.binary_search(node).is_ok();
                incident.root.started.is_some_and(is_near)
                    && change.node.as_ref().is_none_or(is_its_own)
            };
            now.duration_since(time) <= AGE_MAX || incidents.iter().any(led_up_to)
        };
        self.cluster.retain(is_needed);
        self.nodes.values_mut().for_each(|changes| changes.retain(is_needed));
        self.nodes.retain(|_, changes| !changes.is_empty());
    }
}

impl From<Vec<PrecedingChange>> for Changes {
    fn from(saved: Vec<PrecedingChange>) -> Self {
        let mut changes = Self::default();
        // They had room when they were saved.
        saved.into_iter().try_for_each(|change| changes.add(change)).unwrap_or_default();
        changes
    }
}

impl Serialize for Changes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(self.cluster.iter().chain(self.nodes.values().flatten()))
            .serialize(serializer)
    }
}

/// The change that stood for the shortest time, or else the oldest. So a file that is rewritten all
/// day pushes out only its own rewritings.
fn soonest_overtaken(changes: &[PrecedingChange]) -> usize {
    let mut next = HashMap::new();
    let stood = changes.iter().enumerate().rev().filter_map(|(index, known)| {
        let overtaken = next.insert((&known.change.kind, &known.change.what), known.time?)?;
        Some((overtaken.duration_since(known.time?), index))
    });
    stood.min().map_or(0, |(_, index)| index)
}

fn change_in(record: &Record) -> Option<(Timestamp, Change)> {
    match &record.body {
        Body::Change(change) => Some((record.time?, change.clone())),
        Body::Host(host) => {
            let booted = host.attributes.get("booted")?.parse().ok()?;
            let boot_id = host.attributes.get("boot_id").cloned();
            Some((booted, Change::new(REBOOT, "boot id", None, boot_id)))
        }
        Body::Object(object) => {
            let mirrors = Some(object.field("mirrors")?.to_owned());
            let what = object.entity.to_string();
            Some((object.created?, Change::new(MIRROR_POLICY, what, None, mirrors)))
        }
        _ => None,
    }
}

fn is_retold(one: &PrecedingChange, other: &PrecedingChange) -> bool {
    let is_near =
        one.time.zip(other.time).is_some_and(|(a, b)| a.duration_since(b).abs() <= RETELLING);
    is_near && one.change.is_same_as(&other.change)
}
