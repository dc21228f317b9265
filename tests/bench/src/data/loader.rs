//! Fills a data folder with the past, through the store's own interface.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fleetdiag_engine::{Catalogue, Engine};
use fleetdiag_model::{Batch, ClockReading, Cluster, ClusterName, Record, Reporter, SpoolId};
use fleetdiag_store::{Entry, Limit, Options, Progress, Receipt, Scan, SledStore, Store};
use jiff::{SignedDuration, Timestamp};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::lab::Lab;

const IN_FLIGHT_MAX: usize = 4096;

pub(crate) struct Loader {
    store: Arc<SledStore>,
    began: Timestamp,
    clusters: Vec<ClusterName>,
    receipts: VecDeque<Receipt>,
    sealing: Option<JoinHandle<fleetdiag_store::Result<bool>>>,
    sequence: u64,
    rng: fastrand::Rng,
    runtime: Runtime,
}

impl Loader {
    /// With the clusters `c0`, `c1` and so on, which were added when history `began`.
    pub(crate) fn new(lab: &Lab, clusters: usize, began: Timestamp) -> Result<Self> {
        let (runtime, options) = (Runtime::new()?, Options::default());
        let store = Arc::new(SledStore::open(lab.path("data"), options)?);
        let clusters: Vec<ClusterName> =
            (0..clusters).map(|index| format!("c{index}").parse()).collect::<Result<_, _>>()?;
        for name in &clusters {
            runtime.block_on(store.put_cluster(Cluster::new(name.clone(), began)))?;
        }
        let (receipts, rng) = (VecDeque::new(), fastrand::Rng::with_seed(1));
        Ok(Self { store, began, clusters, receipts, sealing: None, sequence: 0, rng, runtime })
    }

    /// Appends a batch that was due at `time`. Each clock that it passes adds its own jitter.
    pub(crate) fn append(
        &mut self,
        cluster: usize,
        node: &str,
        time: Timestamp,
        mut records: Vec<Record>,
    ) -> Result<()> {
        let mut jitter = |most| SignedDuration::from_nanos(self.rng.i64(0..most));
        let seen = time + jitter(2_000_000);
        let wall = seen + SignedDuration::from_millis(250) + jitter(2_000_000);
        let since_boot = Duration::try_from(wall.duration_since(self.began) + jitter(300))?;
        let received = wall + jitter(4_000_000);
        for record in &mut records {
            (record.node, record.time) = (Some(node.to_owned()), record.time.or(Some(seen)));
        }
        self.sequence += 1;
        let closed = ClockReading::new(wall, format!("boot-of-{node}"), since_boot);
        let (reporter, batch) =
            (Reporter::Node(node.parse()?), Batch::new(self.sequence, closed, records));
        let entry =
            Entry::new(self.clusters[cluster].clone(), reporter, SpoolId(1), batch, received);
        self.receipts.push_back(self.store.append(entry));
        if self.receipts.len() >= IN_FLIGHT_MAX {
            self.await_receipts(IN_FLIGHT_MAX / 2)?;
            self.keep_sealing()?;
        }
        Ok(())
    }

    fn await_receipts(&mut self, count: usize) -> Result<()> {
        self.receipts.drain(..count).try_for_each(|it| Ok(self.runtime.block_on(it).map(drop)?))
    }

    /// One partition at a time, beside the appends, which wait if it falls behind.
    fn keep_sealing(&mut self) -> Result<()> {
        self.finish_sealing()?;
        let store = Arc::clone(&self.store);
        self.sealing = Some(self.runtime.spawn(async move { store.seal().await }));
        Ok(())
    }

    fn finish_sealing(&mut self) -> Result<()> {
        self.sealing.take().map_or(Ok(()), |task| Ok(self.runtime.block_on(task)?.map(drop)?))
    }

    /// Does all the upkeep that a server would have done by `now`.
    pub(crate) fn settle(&mut self, now: Timestamp) -> Result<()> {
        self.await_receipts(self.receipts.len())?;
        self.finish_sealing()?;
        self.runtime.block_on(async {
            self.store.enforce_retention(now).await?;
            while self.store.seal().await? || self.store.compact(now).await? {}
            Ok(())
        })
    }

    /// Leaves each cluster's engine at the end of its log, as a server that had run would.
    pub(crate) fn close(self, now: Timestamp) -> Result<()> {
        let catalogue = Arc::new(Catalogue::built_in()?);
        self.runtime.block_on(async {
            for name in &self.clusters {
                let last = Scan::new(name.clone()).limit(Limit::entries(1));
                let position = self.store.scan(last).await?.next.context("a log is empty")?;
                let checkpoint = Engine::new(name.as_str(), Arc::clone(&catalogue)).checkpoint()?;
                self.store.commit(name, Progress { position, checkpoint }, Vec::new(), now).await?;
            }
            Ok(self.store.close().await?)
        })
    }
}
