//! The fleet as one user may see it. The services for users hold no other way to it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fleetdiag_engine::Catalogue;
use fleetdiag_model::{
    Batch, ClusterName, Incident, IncidentState, Reporter, RouteStatus, SpoolId,
};
use fleetdiag_store::{Appended, Entry, IncidentFilter, Scan, ScanPage, Turn};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;
use tonic::{Request, Status};

use super::gate::Grant;
use super::{Audited, Reach};
use crate::alerts::Alerts;
use crate::error::store_status;
use crate::fleet::{Amendment, Fleet, Member};
use crate::past::{History, Past};
use crate::query::long::Turns;
use crate::replica::Question;
use crate::rules::{RuleSet, Rulebook};

/// How far ahead of its receipt a record may be dated, and still be in a scan of the past.
const AHEAD_MAX: SignedDuration = SignedDuration::from_mins(1);

/// What is out of the user's reach is answered for as if it did not exist.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) fleet: Arc<Fleet>,
    pub(super) grant: Grant,
    pub(super) subject: Arc<OnceLock<String>>,
    pub(super) patience: Option<Duration>,
    pub(super) rules: Arc<RuleSet>,
    /// Set if it is a view of an earlier time: its clock, engines, incidents and scans are of then.
    pub(super) past: Option<Arc<Past>>,
}

impl View {
    /// The caller's view and their message, which goes into the audit log.
    pub(crate) fn of<T: Audited>(request: Request<T>) -> Result<(Self, T), Status> {
        let (view, message) = Self::of_stream(request)?;
        view.audit(&message);
        Ok((view, message))
    }

    /// The same for a stream of messages, one of which is then to be [`audit`](Self::audit)ed.
    pub(crate) fn of_stream<T>(mut request: Request<T>) -> Result<(Self, T), Status> {
        let view = request.extensions_mut().remove();
        let view = view.ok_or_else(|| Status::permission_denied("this call is for users"))?;
        Ok((view, request.into_inner()))
    }

    pub(crate) fn audit(&self, message: &impl Audited) {
        self.subject.get_or_init(|| match self.past_time() {
            Some(time) => format!("at={time} {}", message.subject()),
            None => message.subject(),
        });
    }

    pub(crate) fn user_name(&self) -> &str {
        &self.grant.name
    }

    pub(crate) fn reach(&self) -> &Reach {
        &self.grant.reach
    }

    /// Fails if the user has been revoked or changed since the call was let in.
    pub(crate) fn check_current(&self) -> Result<(), Status> {
        self.grant.lapse().map_or(Ok(()), Err)
    }

    /// [`Fleet::turn`], for a user who is still what they were.
    pub(crate) async fn turn(&self) -> Result<Option<Turn>, Status> {
        let turn = self.fleet.turn().await.map_err(store_status)?;
        self.check_current().map(|()| turn)
    }

    /// Fails while the server cannot tell what is so.
    pub(crate) fn check_in_touch(&self) -> Result<(), Status> {
        self.fleet.check_in_touch().map_err(store_status)
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.past_time().unwrap_or_else(|| self.fleet.clock.now())
    }

    pub(super) fn past_time(&self) -> Option<Timestamp> {
        self.past.as_ref().map(|past| past.time)
    }

    /// Retention deletes what arrived before this. How full the store is would tell of other clusters.
    pub(crate) fn horizon(&self) -> Timestamp {
        self.now().checked_sub(self.fleet.retention).unwrap_or(Timestamp::MIN)
    }

    /// What is wrong with the server now.
    pub(crate) fn warnings(&self) -> Vec<String> {
        if self.past.is_some() { Vec::new() } else { self.fleet.storage.warnings() }
    }

    /// How long the caller will wait, if they say.
    pub(crate) fn patience(&self) -> Option<Duration> {
        self.patience
    }

    pub(crate) fn turns(&self) -> &Turns {
        &self.fleet.turns
    }

    pub(crate) fn catalogue(&self) -> &Arc<Catalogue> {
        &self.rules.catalogue
    }

    /// As they were when the call began.
    pub(crate) fn rules(&self) -> &Arc<RuleSet> {
        &self.rules
    }

    /// The way to change the rules, which hold for every cluster.
    pub(crate) fn rulebook(&self) -> Result<&Rulebook, Status> {
        self.check_current()?;
        match self.reach().covers(&Reach::everything()) {
            true => Ok(&self.fleet.rules),
            false => Err(Status::permission_denied(
                "rules hold for every cluster, so only an admin of all clusters may change them",
            )),
        }
    }

    /// They serve every cluster, so what is shown of them is the caller's to narrow.
    pub(crate) fn alerts(&self) -> &Alerts {
        &self.fleet.alerts
    }

    /// Of all replicas together.
    pub(crate) async fn route_statuses(&self) -> Vec<RouteStatus> {
        let elsewhere = self.fleet.gather(Question::Routes).await;
        self.fleet.alerts.statuses_with(elsewhere.answers)
    }

    /// Silences that have ended are not kept, so none is told of the past.
    pub(crate) fn mark_silenced(&self, incidents: &mut [Incident]) {
        let silences = self.fleet.alerts.silences.in_force(self.now());
        for incident in incidents.iter_mut().filter(|it| it.state == IncidentState::Open) {
            let muting = silences.iter().filter(|it| self.past.is_none() && it.mutes(incident));
            incident.silenced_until = muting.map(|it| it.silence.until).max();
        }
    }

    pub(crate) fn history(&self, name: &ClusterName) -> Option<History> {
        Some(History::new(Arc::clone(&self.fleet), self.member(name)?.cluster))
    }

    pub(crate) fn member(&self, name: &ClusterName) -> Option<Member> {
        self.shown(self.fleet.member(name)?)
    }

    fn shown(&self, member: Member) -> Option<Member> {
        let existed = self.past_time().is_none_or(|time| member.cluster.added <= time);
        (existed && self.reach().has(member.cluster.name.as_str()))
            .then(|| member.seen_in(self.past.clone()))
    }

    /// In name order.
    pub(crate) fn members(&self) -> Vec<Member> {
        self.fleet.members().into_iter().filter_map(|member| self.shown(member)).collect()
    }

    /// The store applies the limit after the clusters, so hidden incidents cannot fill a page.
    pub(crate) async fn incidents(&self, filter: IncidentFilter) -> Result<Vec<Incident>, Status> {
        let clusters = match &filter.clusters {
            Some(asked) => {
                asked.iter().filter(|name| self.member(name).is_some()).cloned().collect()
            }
            None => self.names(),
        };
        let known_at = self.past_time().or(filter.known_at);
        let filter = filter.of(clusters).known_at(known_at);
        self.fleet.store.incidents(filter).await.map_err(store_status)
    }

    pub(crate) async fn incident(&self, id: &str) -> Result<Option<Incident>, Status> {
        let incident = match self.past_time() {
            Some(time) => self.fleet.store.incident_at(id, self.names(), time),
            None => self.fleet.store.incident_among(id, self.names()),
        };
        incident.await.map_err(store_status)
    }

    pub(crate) async fn scan(&self, mut scan: Scan) -> Result<ScanPage, Status> {
        if self.member(&scan.cluster).is_none() {
            return Ok(ScanPage::default());
        }
        let end = self.past_time();
        let latest = end.and_then(|end| end.checked_add(AHEAD_MAX).ok());
        scan.until = scan.until.into_iter().chain(latest).min();
        let mut page = self.fleet.store.scan(scan).await.map_err(store_status)?;
        page.entries.retain(|entry| end.is_none_or(|end| entry.received <= end));
        Ok(page)
    }

    /// Revisions of incidents from now on. They end if the receiver falls behind.
    pub(crate) fn follow(&self) -> mpsc::Receiver<Arc<Incident>> {
        self.fleet.followers.add(self.reach().clone())
    }

    /// The way into the log of a cluster, if the user may see it.
    pub(crate) fn log(&self, name: &ClusterName) -> Option<ClusterLog> {
        Some(ClusterLog { member: self.member(name)?, fleet: Arc::clone(&self.fleet) })
    }

    pub(super) fn names(&self) -> Vec<ClusterName> {
        self.members().iter().map(|member| member.cluster.name.clone()).collect()
    }
}

/// Takes imports into one cluster's log.
pub(crate) struct ClusterLog {
    pub(crate) member: Member,
    fleet: Arc<Fleet>,
}

impl ClusterLog {
    /// Lets an import that the store refused before begin again.
    pub(crate) async fn begin(&self, spool: SpoolId) -> Result<(), Status> {
        let asked =
            self.fleet.store.acknowledged(&self.member.cluster.name, &Reporter::Import, spool);
        asked.await.map(drop).map_err(store_status)
    }

    /// Has the cluster's engine take over the diagnosis in an import's checkpoint.
    pub(crate) async fn adopt(&self, checkpoint: Vec<u8>) -> Result<(), Status> {
        self.fleet.amend(&self.member, Amendment::Adopt(checkpoint)).await
    }

    pub(crate) async fn append(
        &self,
        spool: SpoolId,
        batch: Batch,
        received: Timestamp,
    ) -> Result<Appended, Status> {
        let cluster = self.member.cluster.name.clone();
        let entry = Entry::new(cluster, Reporter::Import, spool, batch, received);
        self.fleet.store.append(entry).await.map_err(store_status)
    }
}
