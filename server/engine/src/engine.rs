//! The engine of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetdiag_model::{
    ClusterStatus, Entity, Evidence, Incident, IncidentState, Kind, NetworkReport, NodeDetail,
    NodeReport, Object, Record, Reporter, Sample, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::health::Overview;
use crate::memory::Memory;
use crate::probe_plan::Planner;
use crate::state::admit_names;
use crate::{Attributes, Catalogue, ProbePlans, Refusal, Snapshot};

/// The first byte of a checkpoint. The rest is MessagePack with field names.
const CHECKPOINT_FORMAT: u8 = 1;

/// Diagnoses one cluster: give it records with [`observe`](Self::observe), and the time with
/// [`advance`](Self::advance).
#[derive(Debug)]
pub struct Engine {
    cluster: String,
    catalogue: Arc<Catalogue>,
    saved: Saved,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Saved {
    own: Memory,
    /// The latest snapshot that was adopted.
    adopted: Option<Memory>,
    /// Revisions from adopting, which the next step returns.
    unreported: Vec<Incident>,
    #[serde(skip)]
    planner: Planner,
}

/// Why a checkpoint cannot be written or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// A later version wrote it.
    #[error("the checkpoint has format {0}, and this version reads {CHECKPOINT_FORMAT}")]
    Format(u8),
    /// It does not hold what its format says.
    #[error("the checkpoint is damaged: {0}")]
    Damaged(String),
}

impl Engine {
    /// An engine for records as they happen.
    pub fn new(cluster: impl Into<String>, catalogue: Arc<Catalogue>) -> Self {
        Self { cluster: cluster.into(), catalogue, saved: Saved::default() }
    }

    /// An engine for the records of an archive or a paste. Give it all of them, then advance it
    /// once, to the time of collection.
    pub fn for_snapshot(
        cluster: impl Into<String>,
        catalogue: Arc<Catalogue>,
        snapshot: Snapshot,
    ) -> Self {
        let saved = Saved { own: Memory::for_snapshot(snapshot), ..Saved::default() };
        Self { cluster: cluster.into(), catalogue, saved }
    }

    /// An engine that goes on from a [`checkpoint`](Self::checkpoint), under any catalogue.
    pub fn restore(
        cluster: impl Into<String>,
        catalogue: Arc<Catalogue>,
        checkpoint: &[u8],
    ) -> Result<Self, CheckpointError> {
        let saved = match checkpoint {
            [CHECKPOINT_FORMAT, saved @ ..] => rmp_serde::from_slice(saved)
                .map_err(|error| CheckpointError::Damaged(error.to_string()))?,
            [format, ..] => return Err(CheckpointError::Format(*format)),
            [] => return Err(CheckpointError::Damaged("it is empty".to_owned())),
        };
        Ok(Self { cluster: cluster.into(), catalogue, saved })
    }

    /// All that the engine remembers.
    pub fn checkpoint(&self) -> Result<Vec<u8>, CheckpointError> {
        let mut bytes = vec![CHECKPOINT_FORMAT];
        rmp_serde::encode::write_named(&mut bytes, &self.saved)
            .map_err(|error| CheckpointError::Damaged(error.to_string()))?;
        Ok(bytes)
    }

    /// Goes by another catalogue from the next record on. Open incidents keep their ids, but what
    /// only a rule that is gone had found lapses at the next step.
    pub fn set_catalogue(&mut self, catalogue: Arc<Catalogue>) {
        let earlier = std::mem::replace(&mut self.catalogue, catalogue);
        self.saved.own.reconsider(&self.catalogue, |rule| !earlier.has(rule));
    }

    /// Whether a rule has matched, or ceased to, since the last step. If not, only time changes
    /// the diagnosis.
    pub fn has_news(&self) -> bool {
        self.saved.own.has_news()
    }

    /// Whether another step at the same time would get further. After an absence, the rounds of
    /// probes that were missed are judged a few minutes at a step.
    pub fn is_catching_up(&self) -> bool {
        self.saved.own.judge.is_behind()
    }

    /// Gives an engine that has replayed the log, and will only be asked questions, the incidents
    /// that were `open` live. An id depends on the very moments of the steps, which no log holds.
    pub fn agree_with(&mut self, open: &[Incident]) {
        let own: Vec<_> = open.iter().filter(|incident| !self.is_adopted(&incident.id)).collect();
        self.saved.own.ledger.agree_with(&own);
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.saved.own
    }

    pub(crate) fn memory_mut(&mut self) -> &mut Memory {
        &mut self.saved.own
    }

    /// Takes in one record. Incidents do not change until [`advance`](Self::advance).
    pub fn observe(&mut self, reporter: &Reporter, record: &Record) {
        // An archive has budgets of its own.
        if *reporter != Reporter::Import
            && let Err(limit) = admit_names(record)
        {
            return self.saved.own.inventory.excess.note(Some(reporter), Err(limit));
        }
        self.saved.planner.notice(&self.saved.own.inventory, reporter, record);
        self.saved.own.observe(&self.catalogue, reporter, record);
    }

    /// What each node is to probe, at the first call and whenever that may have changed since the
    /// last. Otherwise this costs nothing.
    pub fn replan_probes(&mut self) -> Option<ProbePlans> {
        self.saved.planner.replan(&self.saved.own.inventory)
    }

    /// Who has told of more distinct things than there is room for, within the last hour.
    pub fn refusals(&self) -> BTreeMap<Reporter, Vec<Refusal>> {
        self.saved.own.inventory.excess.refusals()
    }

    /// Diagnoses the cluster as of `now`, and returns the incidents that are new or have changed.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Incident> {
        let mut revisions = std::mem::take(&mut self.saved.unreported);
        revisions.extend(self.saved.own.advance(&self.cluster, &self.catalogue, now));
        revisions
    }

    /// Says that records sent by `now` may not have come in, because of the server. For the next
    /// minute, no agent is blamed for being silent. A pause between two steps says so too.
    pub fn excuse_silence(&mut self, now: Timestamp) {
        self.saved.own.judge.note_deafness(now);
    }

    /// Stops expecting reports from a plain host. A Kubernetes node goes with its Node object.
    pub fn retire_host(&mut self, name: &str) {
        self.saved.own.inventory.retire(name);
    }

    /// Takes over the diagnosis of an engine for a snapshot of this cluster, which has advanced.
    /// Only the latest snapshot can have open incidents; the next step reports what changes.
    pub fn adopt(&mut self, other: Self) {
        let new = other.saved.own;
        let (latest, superseded) = match self.saved.adopted.take() {
            Some(known) if known.collected() > new.collected() => (known, Some(new)),
            known => {
                let is_known = |incident: &&Incident| {
                    known.iter().flat_map(Memory::incidents).any(|k| k == *incident)
                };
                self.saved.unreported.extend(new.incidents().filter(|i| !is_known(i)).cloned());
                (new, known)
            }
        };
        for memory in superseded.iter() {
            for incident in
                memory.incidents().filter(|old| latest.incidents().all(|new| new.id != old.id))
            {
                let mut incident = incident.clone();
                incident.state = IncidentState::Resolved;
                incident.ended = incident.ended.or(memory.collected());
                self.saved.unreported.push(incident);
            }
        }
        self.saved.adopted = Some(latest);
    }

    /// The gravest of the latest complaints that no rule knows.
    pub fn unexplained(&self, now: Timestamp) -> Vec<Evidence> {
        self.saved.own.scene(&self.cluster, &self.catalogue, now).unexplained()
    }

    /// The cluster's row of `fleetdiag status`, less its labels, which the engine does not know.
    pub fn status(&self, now: Timestamp) -> ClusterStatus {
        let mut status = self.overview(now).status();
        status.incidents_open = self.open_incidents().count() as u64;
        status.last_seen = status.last_seen.or(self.shown().collected());
        status
    }

    /// When an agent or a watcher was last heard. A snapshot is neither.
    pub fn last_heard(&self) -> Option<Timestamp> {
        let inventory = &self.saved.own.inventory;
        let agents = inventory.nodes().filter_map(|(_, node)| node.presence.last_heard());
        agents.chain(inventory.watcher().presence.last_heard()).max()
    }

    /// The incidents that were open at the last step.
    pub fn open_incidents(&self) -> impl Iterator<Item = &Incident> {
        let all = self.saved.adopted.iter().chain([&self.saved.own]).flat_map(Memory::incidents);
        all.filter(|incident| incident.state == IncidentState::Open)
    }

    /// Whether the incident of this id is from a snapshot that was [adopted](Self::adopt).
    pub fn is_adopted(&self, id: &str) -> bool {
        self.saved.adopted.iter().flat_map(Memory::incidents).any(|incident| incident.id == id)
    }

    /// Every node, in name order.
    pub fn nodes(&self, now: Timestamp) -> Vec<NodeReport> {
        self.overview(now).nodes()
    }

    /// The present state of one node. Its history is the store's to tell.
    pub fn node(&self, name: &str, now: Timestamp) -> Option<NodeDetail> {
        self.overview(now).node(name)
    }

    /// What the cluster is: its name, its version, and how its network is set up.
    pub fn cluster_attributes(&self) -> Attributes {
        Attributes::of_cluster(&self.cluster, &self.shown().inventory)
    }

    /// What one node is, with its cluster's attributes.
    pub fn attributes(&self, node: &str) -> Option<Attributes> {
        let inventory = &self.shown().inventory;
        inventory.node(node).map(|_| self.cluster_attributes().with_node(node, inventory))
    }

    /// The same of every node, also of those that left lately. It is cheaper than asking for each.
    pub fn attributes_by_node(&self) -> BTreeMap<String, Attributes> {
        let (cluster, inventory) = (self.cluster_attributes(), &self.shown().inventory);
        let of = |name: &str| (name.to_owned(), cluster.clone().with_node(name, inventory));
        inventory.nodes().map(|(name, _)| of(name)).collect()
    }

    /// The cluster's attributes, with those that most of its nodes have. Of a large cluster, a few
    /// dozen nodes are asked, so this is cheap.
    pub fn typical_attributes(&self) -> Attributes {
        self.cluster_attributes().with_typical_node(&self.shown().inventory)
    }

    /// A node's latest numbers, however old they are.
    pub fn latest_sample(&self, node: &str) -> Option<&Sample> {
        self.shown().inventory.node(node)?.sample.as_ref().map(|(_, sample)| sample)
    }

    /// Which nodes reach which.
    pub fn network(&self, now: Timestamp) -> NetworkReport {
        let Memory { judge, inventory, .. } = &self.saved.own;
        let mut report = judge.report(inventory, now);
        report.cluster.clone_from(&self.cluster);
        report
    }

    /// Whether the cluster has `entity`.
    pub fn knows(&self, entity: &Entity) -> bool {
        let inventory = &self.shown().inventory;
        inventory.object(entity).is_some_and(|object| !object.deleted)
            || (*entity.kind() == Kind::NODE && inventory.node(entity.name()).is_some())
    }

    /// The objects of one kind that the cluster's own watcher last reported, and when it did.
    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = (&Object, Option<Timestamp>)> {
        let all = self.saved.own.inventory.of_kind(kind);
        let own = all.filter(|known| !known.is_relayed && !known.object.deleted);
        own.map(|known| (&known.object, known.seen))
    }

    /// The node that `entity` is, or is on.
    pub fn node_of<'a>(&'a self, entity: &'a Entity) -> Option<&'a str> {
        match *entity.kind() == Kind::NODE {
            true => Some(entity.name()),
            false => self.shown().inventory.known(entity)?.node.as_deref(),
        }
    }

    /// A cluster from which nothing reports is shown as its latest snapshot has it.
    fn shown(&self) -> &Memory {
        let Saved { own, adopted, .. } = &self.saved;
        adopted.as_ref().filter(|_| own.inventory.nodes().next().is_none()).unwrap_or(own)
    }

    fn overview(&self, now: Timestamp) -> Overview<'_> {
        Overview::new(&self.cluster, &self.shown().inventory, &self.shown().ledger, now)
    }
}
