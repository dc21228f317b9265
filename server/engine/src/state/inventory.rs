//! The cluster as it was last seen: its objects, its nodes, and what changed lately.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{
    Body, Entity, Kind, Listing, Object, PrecedingChange, Record, Reporter, SignedDuration,
    Timestamp, is_platform_namespace,
};
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::excess::{Excess, Limit};
use super::oddities::{Oddities, Oddity};
use super::{NodeState, Presence};
use crate::Snapshot;
use crate::hosted::{is_relayed, namespace_of};

const SOURCES_MAX: usize = 10_000;
const KINDS_MAX: usize = 256;
/// How long a deleted object is remembered, so that late records about it are understood.
const TOMBSTONE_LIFE: SignedDuration = SignedDuration::from_mins(30);
/// How long a silent host that no Node object stands for is listed.
const SILENT_HOST_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inventory {
    snapshot: Option<Snapshot>,
    objects: BTreeMap<Entity, Known>,
    /// What they take together.
    #[serde(default)]
    object_bytes: usize,
    /// The namespaces in which there is a pod of each name.
    pod_namespaces: BTreeMap<String, BTreeSet<String>>,
    deleted: BTreeSet<Entity>,
    /// When each kind was last listed in full.
    listed: BTreeMap<Kind, Timestamp>,
    nodes: BTreeMap<String, NodeState>,
    /// The watcher's own presence, numbers and checks.
    watcher: NodeState,
    pub(crate) changes: Changes,
    oddities: Oddities,
    /// The time of the last line or event in each file of an excerpt.
    source_ends: BTreeMap<String, Timestamp>,
    /// The namespace of its control plane in a management cluster.
    #[serde(default)]
    control_plane: Option<String>,
    #[serde(default)]
    pub(crate) excess: Excess,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Known {
    pub(crate) object: Object,
    pub(crate) node: Option<String>,
    pub(crate) seen: Option<Timestamp>,
    /// It is in the management cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_relayed: bool,
    /// Of the object, encoded.
    #[serde(default)]
    bytes: usize,
}

impl Inventory {
    pub(crate) fn for_snapshot(snapshot: Snapshot) -> Self {
        Self { snapshot: Some(snapshot), ..Self::default() }
    }

    pub(crate) fn snapshot(&self) -> Option<Snapshot> {
        self.snapshot
    }

    pub(crate) fn is_excerpt(&self) -> bool {
        self.snapshot.is_some_and(|snapshot| snapshot.is_excerpt)
    }

    /// Takes in a record, and returns the objects that it shows to be gone.
    pub(crate) fn note(&mut self, reporter: &Reporter, record: &Record) -> Vec<Entity> {
        let changed = self.changes.note(record);
        if self.snapshot.is_some() {
            self.note_origin(record);
        }
        let (time, is_relayed) = (record.time, is_relayed(reporter));
        if is_relayed && let Some(namespace) = namespace_of(record) {
            self.control_plane = Some(namespace.to_owned());
        }
        let taken = match &record.body {
            Body::Listing(listing) => return self.note_listing(listing, is_relayed),
            Body::Object(object) => self.note_object(record, object, is_relayed),
            Body::Check(check) => self.place_of(record).and_then(|it| it.note_check(check, time)),
            Body::Host(host) => self.place_of(record).map(|it| it.host = Some(host.clone())),
            Body::Sample(sample) => {
                // An archive has numbers of nodes on which no agent ever ran.
                let is_own = matches!(
                    (reporter, &record.node),
                    (Reporter::Node(_), _) | (Reporter::Watcher, None)
                );
                self.place_of(record).map(|node| {
                    if let Some(time) = time.filter(|_| is_own) {
                        node.presence.hear(time);
                    }
                    node.sample = Some((time, sample.clone()));
                })
            }
            Body::Probes(probes) => self.place_of(record).and_then(|node| {
                let Some(time) = time else { return Ok(()) };
                node.presence.hear(time);
                node.paths.note(probes, time)
            }),
            _ => Ok(()),
        };
        self.excess.note(Some(reporter), taken.and(changed));
        Vec::new()
    }

    /// Files have no list of their nodes, and no heartbeat to show how far they go.
    fn note_origin(&mut self, record: &Record) {
        if let Some(node) = &record.node {
            self.note_name(node);
        }
        let last = match &record.body {
            Body::Line(line) => line.until.or(record.time),
            Body::Event(_) => record.time,
            _ => None,
        };
        if let Some(last) =
            last.filter(|_| self.is_excerpt() && self.source_ends.len() < SOURCES_MAX)
        {
            let end = self.source_ends.entry(record.source.clone()).or_insert(last);
            *end = last.max(*end);
        }
    }

    pub(crate) fn end_of(&self, source: &str) -> Option<Timestamp> {
        self.source_ends.get(source).copied()
    }

    /// Takes in a record that no rule matched.
    pub(crate) fn note_oddity(&mut self, record: &Record) {
        self.oddities.note(record);
    }

    pub(crate) fn oddities(&self) -> impl Iterator<Item = &Oddity> {
        self.oddities.iter()
    }

    /// Whether `record` is a state of which a later one is known. Each state has one reporter, whose
    /// batches come in order, so this is a repeat.
    pub(crate) fn is_outdated(&self, record: &Record) -> bool {
        let place = || record.node.as_deref().map_or(Some(&self.watcher), |name| self.node(name));
        let latest = match &record.body {
            Body::Object(object) => {
                // A new tie brings back the pods that undoing the last one took away.
                let stays = |known: &&Known| !(known.is_relayed && known.object.deleted);
                self.known(&object.entity).filter(stays).and_then(|known| known.seen)
            }
            Body::Check(check) => place().and_then(|node| node.checks.get(&check.key())?.seen),
            Body::Sample(_) => place().and_then(|node| node.sample.as_ref()?.0),
            _ => None,
        };
        latest > record.time
    }

    /// The record's node, or else the watcher.
    fn place_of(&mut self, record: &Record) -> Result<&mut NodeState, Limit> {
        match &record.node {
            Some(name) => self.node_mut(name),
            None => Ok(&mut self.watcher),
        }
    }

    fn node_mut(&mut self, name: &str) -> Result<&mut NodeState, Limit> {
        if !self.nodes.contains_key(name) && self.nodes.len() < Limit::Nodes.most() {
            self.nodes.insert(name.to_owned(), NodeState::default());
        }
        self.nodes.get_mut(name).ok_or(Limit::Nodes)
    }

    fn note_object(
        &mut self,
        record: &Record,
        object: &Object,
        is_relayed: bool,
    ) -> Result<(), Limit> {
        let entity = &object.entity;
        let bytes = rmp_serde::to_vec(object).map_or(0, |encoded| encoded.len());
        let replaced = self.known(entity).map(|known| known.bytes);
        match replaced {
            None => Limit::Objects
                .admit(self.objects.len())
                .and(Limit::ObjectSize.admit_bytes(self.object_bytes))?,
            // Those that are known have as much again to change in.
            Some(old) if old < bytes => Limit::ObjectSize.admit_bytes(self.object_bytes / 2)?,
            Some(_) => {}
        }
        if *entity.kind() == Kind::NODE && !entity.is_unnamed() {
            self.node_mut(entity.name())?.note_object(object, record.time);
        }
        if *entity.kind() == Kind::POD
            && let Some(namespace) = entity.namespace()
        {
            let namespaces = self.pod_namespaces.entry(entity.name().to_owned()).or_default();
            namespaces.insert(namespace.to_owned());
        }
        match object.deleted {
            true => self.deleted.insert(entity.clone()),
            false => self.deleted.remove(entity),
        };
        let known = Known {
            object: object.clone(),
            node: record.node.clone(),
            seen: record.time,
            is_relayed,
            bytes,
        };
        self.object_bytes = (self.object_bytes + bytes).saturating_sub(replaced.unwrap_or(0));
        self.objects.insert(entity.clone(), known);
        Ok(())
    }

    /// A list says nothing of the objects of the other cluster.
    fn note_listing(&mut self, listing: &Listing, is_relayed: bool) -> Vec<Entity> {
        let has_room = self.listed.len() < KINDS_MAX || self.listed.contains_key(&listing.kind);
        if has_room && !is_relayed {
            self.listed.insert(listing.kind.clone(), listing.since);
        }
        let mut gone = Vec::new();
        for (entity, known) in &mut self.objects {
            if *entity.kind() == listing.kind
                && known.is_relayed == is_relayed
                && !known.object.deleted
                && known.seen < Some(listing.since)
            {
                known.object.deleted = true;
                known.seen = Some(listing.since);
                gone.push(entity.clone());
            }
        }
        self.deleted.extend(gone.iter().cloned());
        gone
    }

    /// Forgets what has been gone for long, unless it is `needed`.
    pub(crate) fn forget(&mut self, now: Timestamp, needed: impl Fn(&Entity) -> bool) {
        let is_older =
            |time: Option<Timestamp>, life| time.is_none_or(|t| now.duration_since(t) > life);
        self.excess.forget(now);
        let Self { objects, nodes, .. } = self;
        let expired = |entity: &Entity| {
            // An agent that outlives its Node must not come to pass for a plain host's.
            let agent = nodes.get(entity.name()).filter(|_| *entity.kind() == Kind::NODE);
            !needed(entity)
                && objects.get(entity).is_none_or(|known| is_older(known.seen, TOMBSTONE_LIFE))
                && agent.is_none_or(|node| is_older(node.presence.last_heard(), TOMBSTONE_LIFE))
        };
        for entity in self.deleted.extract_if(.., expired).collect::<Vec<_>>() {
            let freed = objects.remove(&entity).map_or(0, |known| known.bytes);
            self.object_bytes = self.object_bytes.saturating_sub(freed);
            if *entity.kind() == Kind::NODE {
                nodes.remove(entity.name());
            }
            if *entity.kind() == Kind::POD
                && let Some(namespaces) = self.pod_namespaces.get_mut(entity.name())
            {
                namespaces.remove(entity.namespace().unwrap_or_default());
                if namespaces.is_empty() {
                    self.pod_namespaces.remove(entity.name());
                }
            }
        }
        nodes.retain(|name, node| {
            let last_heard = node.presence.last_heard().or(Some(now));
            !is_older(last_heard, SILENT_HOST_LIFE) || objects.contains_key(&Entity::node(name))
        });
    }

    /// Forgets a host that no Node object stands for, until it reports again.
    pub(crate) fn retire(&mut self, host: &str) {
        if self.object(&Entity::node(host)).is_none() {
            self.nodes.remove(host);
        }
    }

    /// Whether a namespace holds the platform, of which a hosted control plane is a part.
    pub(crate) fn is_platform(&self, namespace: &str) -> bool {
        is_platform_namespace(namespace) || self.control_plane.as_deref() == Some(namespace)
    }

    pub(crate) fn has_objects(&self) -> bool {
        !self.objects.is_empty()
    }

    /// A snapshot's node under the longest name that it goes by: logs often have the short one.
    pub(crate) fn full_name<'a>(&'a self, node: &'a str) -> &'a str {
        let stem = format!("{node}.");
        let longer = self.nodes.range(stem.clone()..).next().map(|(name, _)| name.as_str());
        let is_own =
            |name: &&str| name.starts_with(&stem) && self.object(&Entity::node(node)).is_none();
        longer.filter(|_| self.snapshot.is_some()).filter(is_own).unwrap_or(node)
    }

    /// Takes in a node that a snapshot's text names.
    pub(crate) fn note_name(&mut self, node: &str) {
        if self.snapshot.is_some() {
            let taken = self.node_mut(node).map(drop);
            self.excess.note(Some(&Reporter::Import), taken);
        }
    }

    pub(crate) fn known(&self, entity: &Entity) -> Option<&Known> {
        self.objects.get(entity)
    }

    pub(crate) fn all_known(&self) -> impl Iterator<Item = &Known> {
        self.objects.values()
    }

    pub(crate) fn object(&self, entity: &Entity) -> Option<&Object> {
        self.known(entity).map(|known| &known.object)
    }

    /// The objects of one kind, with those that were deleted lately.
    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Known> {
        let from_first = self.objects.range(Entity::new(kind.clone(), None, "\0")..);
        from_first.take_while(move |(entity, _)| *entity.kind() == kind).map(|(_, known)| known)
    }

    /// When `entity` was found to be gone: it was deleted, or is missing from a full list.
    pub(crate) fn gone_at(&self, entity: &Entity, last_sighted: Timestamp) -> Option<Timestamp> {
        match self.known(entity) {
            Some(known) => known.seen.filter(|_| known.object.deleted),
            // A plain host is in no list of nodes, and a pod without a namespace under no name.
            None if *entity.kind() == Kind::NODE || entity.namespace().is_none() => None,
            None if self.snapshot.is_some() => {
                self.has_listed_beside(entity).then_some(last_sighted)
            }
            None => self.listed.get(entity.kind()).copied().filter(|listed| *listed > last_sighted),
        }
    }

    /// An archive holds all the objects of a kind in a namespace, or none.
    fn has_listed_beside(&self, entity: &Entity) -> bool {
        let before = self.objects.range(..entity).next_back();
        let mut neighbours = before.into_iter().chain(self.objects.range(entity..).next());
        !self.is_excerpt()
            && neighbours.any(|(other, _)| {
                (other.kind(), other.namespace()) == (entity.kind(), entity.namespace())
            })
    }

    /// A pod with its namespace, if it lacked one and only one pod has that name.
    pub(crate) fn complete(&self, entity: &Entity) -> Entity {
        let is_bare_pod = *entity.kind() == Kind::POD && entity.namespace().is_none();
        let namespaces = self.pod_namespaces.get(entity.name()).filter(|all| all.len() == 1);
        match namespaces.and_then(BTreeSet::first) {
            Some(namespace) if is_bare_pod => Entity::pod(namespace, entity.name()),
            _ => entity.clone(),
        }
    }

    pub(crate) fn node(&self, name: &str) -> Option<&NodeState> {
        self.nodes.get(name)
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = (&str, &NodeState)> {
        self.nodes.iter().map(|(name, node)| (name.as_str(), node))
    }

    pub(crate) fn watcher(&self) -> &NodeState {
        &self.watcher
    }

    pub(crate) fn presence(&self, reporter: &Reporter) -> Option<&Presence> {
        match reporter {
            Reporter::Node(name) => self.node(name.as_str()).map(|node| &node.presence),
            Reporter::Watcher => Some(&self.watcher.presence),
            _ => None,
        }
    }

    /// What changed on a node, less the boot with which it joined, or else in the cluster.
    pub(crate) fn changes(&self, node: Option<&str>) -> impl Iterator<Item = &PrecedingChange> {
        let joined = node.and_then(|node| self.object(&Entity::node(node))?.created);
        self.changes.of(node).iter().filter(move |change| joined <= change.time)
    }
}
