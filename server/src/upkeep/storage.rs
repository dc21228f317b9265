//! Keeps the store small and within its limits, and tells when it is in trouble.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use fleetdiag_store::Condition;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::fleet::Fleet;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const JOIN_INTERVAL: Duration = Duration::from_secs(10);
const RETENTION_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

/// The store's condition, as of a moment ago.
#[derive(Default)]
pub(crate) struct Storage(RwLock<Condition>);

impl Storage {
    pub(crate) fn is_full(&self) -> bool {
        matches!(self.condition().refusal, Some(fleetdiag_store::Error::LowDisk { .. }))
    }

    pub(crate) fn lacks_object_store(&self) -> bool {
        self.condition().outage.is_some()
    }

    /// For any user, so they name no path and no cluster.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let outage = self.lacks_object_store().then(|| {
            "the object store cannot be reached, so older history is missing for now; see the \
             server's log"
                .to_owned()
        });
        let full = self.is_full().then(|| {
            "the server's disk is full, so nothing new is stored or diagnosed, and agents spool: \
             free space on it, or lower its --retention-size"
                .to_owned()
        });
        let damaged =
            self.condition().set_aside.iter().map(|it| it.first_receipt).min().map(|first| {
                format!(
                    "some history from {first:.0} on is damaged, and left out; see the server's log"
                )
            });
        full.into_iter().chain(outage).chain(damaged).collect()
    }

    /// Looks at the store until `stop`.
    pub(crate) async fn watch(fleet: Arc<Fleet>, stop: CancellationToken) -> Result<(), Error> {
        loop {
            let condition = fleet.store.condition().await?;
            let earlier = fleet.storage.condition().clone();
            match (&condition.refusal, earlier.refusal) {
                (Some(refusal), None) => tracing::error!("storing nothing more: {refusal}"),
                (None, Some(_)) => tracing::info!("storing again"),
                _ => {}
            }
            match (&condition.outage, earlier.outage) {
                (Some(outage), None) => tracing::error!("{outage}"),
                (None, Some(_)) => tracing::info!("the object store answers again"),
                _ => {}
            }
            *fleet.storage.0.write().unwrap_or_else(PoisonError::into_inner) = condition;
            if stop.run_until_cancelled(sleep(LOOK_INTERVAL)).await.is_none() {
                return Ok(());
            }
        }
    }

    fn condition(&self) -> RwLockReadGuard<'_, Condition> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Deletes, seals, joins and thins history, until `stop`.
pub(crate) async fn keep_tidy(fleet: Arc<Fleet>, stop: CancellationToken) -> Result<(), Error> {
    let tidying = async {
        // First alone, since retention passes over a partition that is being opened for sealing.
        let pause = attempt("deleting", RETENTION_INTERVAL, retain(&fleet)).await?;
        let deleting = async {
            sleep(pause).await;
            repeat("deleting", RETENTION_INTERVAL, || retain(&fleet)).await
        };
        let sealing = repeat("sealing", LOOK_INTERVAL, || fleet.store.seal());
        let joining = repeat("joining", JOIN_INTERVAL, || fleet.store.compact(fleet.clock.now()));
        futures::future::try_join3(deleting, sealing, joining).await
    };
    stop.run_until_cancelled(tidying).await.map_or(Ok(()), |outcome| outcome.map(drop))
}

/// Does `work` for as long as there is some, and then looks again after each `interval`.
async fn repeat<F: Future<Output = fleetdiag_store::Result<bool>>>(
    what: &str,
    interval: Duration,
    work: impl Fn() -> F,
) -> Result<(), Error> {
    loop {
        sleep(attempt(what, interval, work()).await?).await;
    }
}

/// Does `work` once, and says how long to wait before the next.
async fn attempt(
    what: &str,
    interval: Duration,
    work: impl Future<Output = fleetdiag_store::Result<bool>>,
) -> Result<Duration, Error> {
    match work.await {
        Ok(true) => Ok(Duration::ZERO),
        Ok(false) => Ok(interval),
        Err(error) if error.is_retryable() => {
            tracing::warn!(%error, "{what} history is held up");
            Ok(interval.max(RETRY_INTERVAL))
        }
        Err(error) => Err(error.into()),
    }
}

/// One round does all that is due.
async fn retain(fleet: &Fleet) -> fleetdiag_store::Result<bool> {
    let report = fleet.store.enforce_retention(fleet.clock.now()).await?;
    if report.partitions_evicted > 0 {
        tracing::warn!(
            bytes = report.bytes_freed,
            "deleted history before its time; raise --retention-size to keep it"
        );
    }
    if report.incidents_evicted > 0 {
        tracing::warn!(
            incidents = report.incidents_evicted,
            "abridged or forgot incidents before their time; raise --retention-size to keep them"
        );
    }
    if report.captures_evicted > 0 {
        tracing::warn!(
            captures = report.captures_evicted,
            "deleted captures before their time; raise --retention-size to keep them"
        );
    }
    Ok(false)
}
