//! Small records that belong to a cluster: read from memory, and written through to the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetdiag_model::Cluster;
use fleetdiag_store::{Error, Result, Store};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The name of a record that is about its cluster as a whole.
pub(super) const WHOLE: &str = "";

/// Records of one kind, stored as JSON under `CLUSTER/NAME`.
pub(super) struct Table<T> {
    store: Arc<dyn Store>,
    kind: &'static str,
    rows: BTreeMap<String, Row<T>>,
}

#[derive(Serialize, Deserialize)]
struct Row<T> {
    /// Tells the cluster from others that have had its name. Removing a cluster thus voids its
    /// records in one step, however long they lie here.
    cluster_added: Timestamp,
    value: T,
}

impl<T> Row<T> {
    fn of(&self, cluster: &Cluster) -> Option<&T> {
        (self.cluster_added == cluster.added).then_some(&self.value)
    }
}

fn key(cluster: &Cluster, name: &str) -> String {
    format!("{}/{name}", cluster.name)
}

impl<T: Serialize + DeserializeOwned> Table<T> {
    pub(super) async fn load(store: &Arc<dyn Store>, kind: &'static str) -> Result<Self> {
        let mut table = Self { store: Arc::clone(store), kind, rows: BTreeMap::new() };
        for (key, bytes) in store.registered(kind).await? {
            table.take_in(key, Some(bytes))?;
        }
        Ok(table)
    }

    /// Notes what the store has under a key, if anything. One that cannot be read is not skipped,
    /// since it may be a revocation.
    pub(super) fn take_in(&mut self, key: String, bytes: Option<Vec<u8>>) -> Result<()> {
        let unreadable = |cause: serde_json::Error| Error::Damaged {
            path: format!("the record {key} of {}", self.kind).into(),
            cause: cause.to_string(),
        };
        match bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(unreadable)? {
            Some(row) => self.rows.insert(key, row),
            None => self.rows.remove(&key),
        };
        Ok(())
    }

    pub(super) fn get(&self, cluster: &Cluster, name: &str) -> Option<&T> {
        self.rows.get(&key(cluster, name))?.of(cluster)
    }

    /// The cluster's records whose names start with `prefix`, by name.
    pub(super) fn starting_with<'a>(
        &'a self,
        cluster: &'a Cluster,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        let start = key(cluster, prefix);
        (self.rows.range(start.clone()..))
            .take_while(move |(key, _)| key.starts_with(&start))
            .filter_map(|(key, row)| Some((key.split_once('/')?.1, row.of(cluster)?)))
    }

    pub(super) async fn put(&mut self, cluster: &Cluster, name: &str, value: T) -> Result<()> {
        let (key, row) = (key(cluster, name), Row { cluster_added: cluster.added, value });
        let bytes = serde_json::to_vec(&row).map_err(|error| Error::Invalid(error.to_string()))?;
        self.store.register(self.kind, &key, bytes).await?;
        self.rows.insert(key, row);
        Ok(())
    }

    pub(super) async fn remove(&mut self, cluster: &Cluster, name: &str) -> Result<()> {
        self.remove_key(&key(cluster, name)).await
    }

    /// Removes what is not wanted, and what is of no present cluster. `added` says when the cluster
    /// of a name was added.
    pub(super) async fn sweep(
        &mut self,
        added: impl Fn(&str) -> Option<Timestamp>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<()> {
        let mut stale = Vec::new();
        for (key, row) in &self.rows {
            let present = key.split_once('/').and_then(|(cluster, _)| added(cluster));
            if present != Some(row.cluster_added) || !is_wanted(&row.value) {
                stale.push(key.clone());
            }
        }
        for key in stale {
            self.remove_key(&key).await?;
        }
        Ok(())
    }

    async fn remove_key(&mut self, key: &str) -> Result<()> {
        self.store.unregister(self.kind, key).await?;
        self.rows.remove(key);
        Ok(())
    }
}
