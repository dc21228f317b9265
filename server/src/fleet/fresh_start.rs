//! Draws a line under a removed cluster, so that a new one of its name inherits no diagnosis.

use fleetdiag_engine::Engine;
use fleetdiag_model::{ClusterName, IncidentState};
use fleetdiag_store::{IncidentFilter, Limit, Position, Progress};

use super::Fleet;
use crate::Error;

const KIND: &str = "log-start";

impl Fleet {
    /// Resolves the name's open incidents, and leaves an empty engine at the end of its log. No
    /// correlator may be running for it.
    pub(super) async fn start_afresh(&self, name: &ClusterName) -> Result<(), Error> {
        let progress = match self.store.progress(name).await {
            Err(fleetdiag_store::Error::Damaged { .. }) => Some(Progress::default()),
            other => other?,
        };
        let read = progress.as_ref().map_or(Position::START, |progress| progress.position);
        let position = self.log_end(name, read).await?;
        if progress.is_none() && position == Position::START {
            return Ok(());
        }
        let now = self.clock.now();
        let open = IncidentFilter::open().of([name.clone()]).limit(usize::MAX);
        let mut incidents = self.store.incidents(open).await?;
        for incident in &mut incidents {
            (incident.state, incident.ended) = (IncidentState::Resolved, Some(now));
        }
        let checkpoint = Engine::new(name.as_str(), self.catalogue())
            .checkpoint()
            .map_err(|cause| Error::Checkpoint { cluster: name.clone(), cause })?;
        self.store.register(KIND, name.as_str(), position.0.to_be_bytes().into()).await?;
        Ok(self.store.commit(name, Progress { position, checkpoint }, incidents, now).await?)
    }

    /// Where the records of the present cluster of this name begin.
    pub(crate) async fn log_start(&self, name: &ClusterName) -> Result<Position, Error> {
        let start = self.store.registered(KIND).await?.remove(name.as_str());
        let start = start.and_then(|bytes| bytes.try_into().ok()).map(u64::from_be_bytes);
        Ok(start.map_or(Position::START, Position))
    }

    async fn log_end(&self, name: &ClusterName, mut position: Position) -> Result<Position, Error> {
        loop {
            let page = self.store.read(name, position, Limit::default()).await?;
            if page.entries.is_empty() {
                return Ok(position);
            }
            position = page.next;
        }
    }
}
