//! One cluster, as the server's services share it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use fleetdiag_engine::Engine;
use fleetdiag_model::Cluster;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::access::Allowances;
use crate::error::Breakdown;
use crate::ingest::{PlanBoard, RefusalBoard, Switchboard, Watchers};
use crate::past::Past;
use crate::replica::Shadow;

/// A cluster, and its live diagnosis.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) cluster: Arc<Cluster>,
    engine: Arc<Mutex<Engine>>,
    /// Set in a view of an earlier time, whose engine then stands in for the live one.
    past: Option<Arc<Past>>,
    /// Set on a replica. It stands in for the live engine while another has the cluster in its charge.
    pub(crate) shadow: Option<Arc<Shadow>>,
    /// Set when its engine has changed by other means than its log.
    pub(crate) is_amended: Arc<AtomicBool>,
    /// Rung when its log has grown.
    pub(crate) bell: Arc<Notify>,
    /// Counts the steps of its correlator that have left nothing unsaved.
    pub(crate) steps: watch::Sender<u64>,
    /// Cancelled when the cluster is removed.
    pub(crate) removed: CancellationToken,
    /// Cancelled once its correlator has ended.
    pub(crate) ended: CancellationToken,
    pub(crate) allowances: Arc<Allowances>,
    pub(crate) plans: Arc<PlanBoard>,
    pub(crate) refusals: Arc<RefusalBoard>,
    pub(crate) switchboard: Arc<Switchboard>,
    pub(crate) watchers: Arc<Watchers>,
}

impl Member {
    pub(crate) fn new(cluster: Cluster, engine: Engine, shadow: Option<Shadow>) -> Self {
        let watchers =
            if shadow.is_some() { Watchers::of_a_replica() } else { Watchers::default() };
        Self {
            cluster: Arc::new(cluster),
            engine: Arc::new(Mutex::new(engine)),
            past: None,
            shadow: shadow.map(Arc::new),
            is_amended: Arc::default(),
            bell: Arc::default(),
            steps: watch::Sender::new(0),
            removed: CancellationToken::new(),
            ended: CancellationToken::new(),
            allowances: Arc::default(),
            plans: Arc::default(),
            refusals: Arc::default(),
            switchboard: Arc::default(),
            watchers: Arc::new(watchers),
        }
    }

    pub(super) fn described_by(self, cluster: Cluster) -> Self {
        Self { cluster: Arc::new(cluster), ..self }
    }

    pub(crate) fn seen_in(self, past: Option<Arc<Past>>) -> Self {
        Self { past, ..self }
    }

    /// The same, with this server's own engine whether or not that is live.
    pub(crate) fn own(&self) -> Self {
        Self { shadow: None, past: None, ..self.clone() }
    }

    /// While this server's engine is the live one: what is cancelled when it ceases to be.
    pub(crate) fn term(&self) -> Option<CancellationToken> {
        self.shadow.as_ref().map_or_else(|| Some(CancellationToken::new()), |shadow| shadow.term())
    }

    /// Waits for the cluster's removal, and words it for the calls that this ends.
    pub(crate) async fn removal(&self) -> Status {
        self.removed.cancelled().await;
        Status::permission_denied(format!("cluster {} has been removed", self.cluster.name))
    }

    /// Waits until the engine has read all that has been acknowledged.
    pub(crate) async fn caught_up(&self) {
        match self.term() {
            Some(term) => term.run_until_cancelled(self.saved()).await.unwrap_or_default(),
            None => tokio::time::sleep(Shadow::STALENESS_MAX).await,
        }
    }

    /// Waits until what this server's engine has to report now is durable.
    pub(super) async fn saved(&self) {
        let mut steps = self.steps.subscribe();
        // The step that is under way may have begun too early.
        let awaited = *steps.borrow() + 2;
        steps.wait_for(|steps| *steps >= awaited).await.ok();
    }

    /// Uses the engine, off the async threads.
    pub(crate) async fn with_engine<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Breakdown> {
        let engine = match (&self.past, self.shadow.as_ref().filter(|it| it.term().is_none())) {
            (Some(past), _) => Box::pin(past.engine(&self.cluster.name)).await?,
            (None, Some(shadow)) => Box::pin(shadow.engine(&self.cluster.name)).await?,
            (None, None) => Arc::clone(&self.engine),
        };
        let work = move || work(&mut engine.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(spawn_blocking(work).await?)
    }
}
