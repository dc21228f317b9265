//! What outlives the log: clusters, incidents with their notes and captures, and the registry.
//!
//! Every store keeps these under the same keys, in a [`Tree`] of its own. Besides those of
//! [`captures`], [`incidents`] and [`registry`], `c` and a name is a cluster.

pub(crate) mod captures;
mod incidents;
mod registry;
mod tree;

use fleetdiag_model::{Cluster, ClusterName, Incident, Note};
use jiff::Timestamp;

pub(crate) use self::incidents::Incidents;
pub(crate) use self::registry::Kind;
pub(crate) use self::tree::{Changes, Pair, Tree};
use crate::{Options, Result, RetentionReport};

/// A store's catalog. Whoever reads in order to write must see to it that nobody else does.
pub(crate) trait Desk: Sized {
    fn read<T>(&self, read: impl FnOnce(&dyn Tree) -> Result<T>) -> Result<T>;

    fn write(&self, changes: Changes) -> Result<()>;

    /// Attachments are large, and kept apart from the tree.
    fn put_attachment(&self, name: &str, frame: &[u8]) -> Result<()>;

    fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>>;

    /// Says what that has freed.
    fn delete_attachment(&self, name: &str) -> Result<u64>;

    fn attachment_bytes(&self) -> Result<u64>;

    fn put_cluster(&self, cluster: &Cluster) -> Result<()> {
        let mut changes = Changes::default();
        changes.put(&cluster_key(&cluster.name), cluster)?;
        self.write(changes)
    }

    fn remove_cluster(&self, cluster: &ClusterName) -> Result<()> {
        let mut changes = Changes::default();
        changes.remove(&cluster_key(cluster));
        self.write(changes)
    }

    fn clusters(&self) -> Result<Vec<Cluster>> {
        self.read(|tree| tree.values(b"c").collect())
    }

    fn register(&self, kind: &str, name: &str, value: &[u8]) -> Result<()> {
        self.write(self.read(|tree| Kind::new(tree, kind)?.put(name, value))?)
    }

    fn unregister(&self, kind: &str, name: &str) -> Result<bool> {
        let changes = self.read(|tree| Kind::new(tree, kind)?.remove(name))?;
        changes.map_or(Ok(false), |changes| self.write(changes).map(|()| true))
    }

    fn add_incidents(
        &self,
        cluster: &ClusterName,
        incidents: Vec<Incident>,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        let new = self.read(|tree| Incidents(tree).unknown(cluster, incidents))?;
        let ids = new.iter().map(|incident| incident.id.clone()).collect();
        self.write(self.read(|tree| Incidents(tree).revise(cluster, new, now))?)?;
        Ok(ids)
    }

    fn add_note(&self, cluster: &ClusterName, id: &str, note: Note) -> Result<Option<String>> {
        let added = self.read(|tree| Incidents(tree).add_note(cluster, id, note))?;
        added.map(|(changes, id)| self.write(changes).map(|()| id)).transpose()
    }

    /// Adds a round of retention for incidents to `report`.
    fn prune(
        &self,
        now: Timestamp,
        options: &Options,
        mut report: RetentionReport,
    ) -> Result<RetentionReport> {
        let changes = self.read(|tree| Incidents(tree).prune(now, options, &mut report))?;
        if changes.0.is_empty() { Ok(report) } else { self.write(changes).map(|()| report) }
    }
}

fn cluster_key(cluster: &ClusterName) -> Vec<u8> {
    format!("c{cluster}").into_bytes()
}
