//! The open incidents of the live clusters in this server's charge, kept up to date for the couriers.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetdiag_model::{Incident, IncidentState};
use fleetdiag_store::IncidentFilter;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::access::Reach;
use crate::fleet::{Charge, Fleet, Member};

const OPEN_MAX: usize = 50_000;

/// An incident's cluster and id.
pub(super) type Key = (String, String);
pub(super) type OpenIncidents = BTreeMap<Key, Open>;

#[derive(Clone)]
pub(super) struct Open {
    pub(super) incident: Arc<Incident>,
    /// When it was first known to be open, in this run of the server.
    pub(super) noticed: Timestamp,
    /// Cancelled with its cluster, whose name may then go to another. No revision tells of that.
    pub(super) removed: CancellationToken,
}

pub(super) fn key_of(incident: &Incident) -> Key {
    (incident.cluster.clone(), incident.id.clone())
}

pub(super) struct Feed {
    fleet: Arc<Fleet>,
    charge: Charge,
    revisions: mpsc::Receiver<Arc<Incident>>,
    open: watch::Sender<OpenIncidents>,
}

impl Feed {
    pub(super) async fn open(
        fleet: Arc<Fleet>,
        charge: Charge,
        open: watch::Sender<OpenIncidents>,
    ) -> Result<Self, Error> {
        let revisions = fleet.followers.add(Reach::everything());
        let feed = Self { fleet, charge, revisions, open };
        feed.list().await?;
        Ok(feed)
    }

    pub(super) async fn run(mut self, stop: CancellationToken) -> Result<(), Error> {
        while let Some(revision) = stop.run_until_cancelled(self.revisions.recv()).await {
            match revision {
                Some(incident) if self.charge.has(&incident.cluster) => self.take(incident).await?,
                Some(_) => {}
                // It has fallen behind, in a storm.
                None => {
                    self.revisions = self.fleet.followers.add(Reach::everything());
                    self.list().await?;
                }
            }
        }
        Ok(())
    }

    async fn list(&self) -> Result<(), Error> {
        let filter = IncidentFilter::open().limit(OPEN_MAX);
        let mut listed = self.fleet.store.incidents(filter).await?;
        listed.retain(|incident| self.charge.has(&incident.cluster));
        let listed: BTreeMap<_, _> = listed.into_iter().map(|it| (key_of(&it), it)).collect();
        self.open.send_modify(|open| open.retain(|key, _| listed.contains_key(key)));
        for incident in listed.into_values() {
            self.take(Arc::new(incident)).await?;
        }
        Ok(())
    }

    async fn take(&self, incident: Arc<Incident>) -> Result<(), Error> {
        let member = self.fleet.member_named(&incident.cluster);
        let is_alarm = match &member {
            Some(member) if incident.state == IncidentState::Open => {
                is_live(member, &incident).await?
            }
            _ => false,
        };
        let removed = member.map(|member| member.removed).unwrap_or_default();
        let (key, now) = (key_of(&incident), self.fleet.clock.now());
        self.open.send_modify(|open| {
            let ids = incident.aliases.iter().chain([&incident.id]);
            let earlier = ids.filter_map(|id| open.remove(&(key.0.clone(), id.clone())));
            let noticed = earlier.map(|earlier| earlier.noticed).min().unwrap_or(now);
            if is_alarm && open.len() >= OPEN_MAX {
                open.retain(|_, open| !open.removed.is_cancelled());
            }
            match is_alarm {
                true if open.len() < OPEN_MAX => {
                    drop(open.insert(key, Open { incident, noticed, removed }))
                }
                true => tracing::warn!(id = key.1, "too many incidents are open to alert on this"),
                false => {}
            }
        });
        Ok(())
    }
}

/// An archive that somebody has imported is nothing to wake anyone for.
async fn is_live(member: &Member, incident: &Incident) -> Result<bool, Error> {
    let id = incident.id.clone();
    Ok(member.with_engine(move |engine| !engine.is_adopted(&id)).await?)
}
