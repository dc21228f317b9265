//! Keeps one receiver told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetdiag_model::{IncidentState, RouteStatus};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::feed::{Key, OpenIncidents};
use super::ledger::{Alert, Ending, Ledger, Sighting, State};
use super::message;
use super::post::Undelivered;
use super::route::{Kind, Route};
use crate::Error;
use crate::fleet::{Charge, Fleet};

/// A name is `ROUTE/CLUSTER/ID`, and its value a [`Saved`] in JSON.
const KIND: &str = "alert";
/// Waits and silences end with time alone.
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
/// Alertmanager forgets alerts when it restarts, and counts on being told again.
const RESEND_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_MIN: Duration = Duration::from_secs(1);
const RETRY_MAX: Duration = Duration::from_secs(30);
const RETRY_AFTER_MAX: Duration = Duration::from_secs(300);
/// How long a post that is under way gets when the server stops. One that is cut off is sent again.
const STOP_GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Saved<A> {
    /// The fingerprint of the receiver that it is for.
    receiver: String,
    alert: A,
}

pub(super) struct Courier {
    fleet: Arc<Fleet>,
    charge: Charge,
    route: Route,
    ledger: Ledger,
    status: RouteStatus,
    /// The firing alerts that Alertmanager is yet to hear of again, and when they are all due next.
    resends: (Vec<Key>, Instant),
    next_post: Instant,
    retry: Duration,
}

impl Courier {
    /// One for each route, with its ledger as the store has it. Those of other routes are deleted.
    pub(super) async fn hire(
        fleet: &Arc<Fleet>,
        charge: &Charge,
        routes: Vec<Route>,
    ) -> Result<Vec<Self>, Error> {
        let hire = |route: Route| {
            (route.name.clone(), Self::new(Arc::clone(fleet), charge.clone(), route))
        };
        let mut couriers: BTreeMap<_, _> = routes.into_iter().map(hire).collect();
        for (name, value) in fleet.store.registered(KIND).await? {
            let Some(store) = charge.store_of(name.split('/').nth(1).unwrap_or_default()) else {
                continue;
            };
            let mut restore = || {
                let [route, cluster, id] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
                    return None;
                };
                let Saved::<Alert> { receiver, mut alert } = serde_json::from_slice(&value).ok()?;
                let courier = couriers.get_mut(route)?;
                // A route that now leads elsewhere has told that receiver nothing.
                alert.told.take_if(|_| receiver != courier.route.fingerprint());
                let is_news = alert.told.is_some() || courier.route.keeps(&alert);
                is_news
                    .then(|| drop(courier.ledger.alerts.insert((cluster.into(), id.into()), alert)))
            };
            if restore().is_none() {
                // On a full disk this is left to the next start.
                store.unregister(KIND, &name).await.ok();
            }
        }
        Ok(couriers.into_values().collect())
    }

    fn new(fleet: Arc<Fleet>, charge: Charge, route: Route) -> Self {
        let (now, status, ledger) = (Instant::now(), route.status(), Ledger::default());
        let resends = (Vec::new(), now);
        Self { fleet, charge, route, ledger, status, resends, next_post: now, retry: RETRY_MIN }
    }

    pub(super) async fn run(
        mut self,
        open: watch::Receiver<OpenIncidents>,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        let mut has_its_files = false;
        while !stop.is_cancelled() {
            has_its_files = has_its_files || self.check_files().await;
            self.review(&open).await?;
            self.save().await?;
            let deadline = Instant::now() + ROUND_INTERVAL;
            while Instant::now() < deadline && self.deliver(&open, &stop).await {
                self.save().await?;
            }
            self.publish();
            stop.run_until_cancelled(sleep(deadline - Instant::now().min(deadline))).await;
        }
        self.save().await
    }

    /// A missing secret is better heard of now than at the first incident.
    async fn check_files(&mut self) -> bool {
        let failure = self.route.receiver.find().await.err();
        match &failure {
            Some(failure) => self.note_problem(failure),
            None => self.status.problem = None,
        }
        failure.is_none()
    }

    /// Holds the ledger against the open incidents.
    async fn review(&mut self, open: &watch::Receiver<OpenIncidents>) -> Result<(), Error> {
        let (fleet, now) = (&self.fleet, self.fleet.clock.now());
        let gone: Vec<Key> = {
            let (open, silences) = (open.borrow(), fleet.alerts.silences.in_force(now));
            for open in open.values().filter(|open| !open.removed.is_cancelled()) {
                let Some(member) = fleet.member_named(&open.incident.cluster) else { continue };
                let is_silenced = silences.iter().any(|silence| silence.mutes(&open.incident));
                let sighting = Sighting { open, labels: &member.cluster.labels, is_silenced };
                self.ledger.see(&self.route, sighting, now);
            }
            let is_gone =
                |key: &&Key| open.get(*key).is_none_or(|open| open.removed.is_cancelled());
            self.ledger.standing().filter(is_gone).cloned().collect()
        };
        for key in gone {
            let last = match fleet.member_named(&key.0) {
                Some(member) => {
                    let clusters = vec![member.cluster.name.clone()];
                    match fleet.store.incident_among(&key.1, clusters).await {
                        Err(error) if error.is_retryable() => continue,
                        // What became of it cannot be read, and the alert must still end.
                        Err(fleetdiag_store::Error::Damaged { .. }) => None,
                        found => found?,
                    }
                }
                None => None,
            };
            match last {
                None => self.ledger.end(&key, Ending::ClusterRemoved, now),
                Some(last) if last.state != IncidentState::Open => {
                    self.ledger.revise(&key, &last);
                    self.ledger.end(&key, Ending::Resolved, now);
                }
                Some(last) if last.id != key.1 => {
                    self.ledger.end(&key, Ending::Merged(last.id), now)
                }
                // It has opened again, as the feed is about to say.
                Some(_) => {}
            }
        }
        let dropped = self.ledger.trim(now);
        self.count("dropped", dropped);
        Ok(())
    }

    /// A full disk keeps no alert from being sent; it may only be sent again after a restart.
    async fn save(&mut self) -> Result<(), Error> {
        while let Some(key) = self.ledger.unsaved.first() {
            let store = self.charge.store_of(&key.0).ok_or(fleetdiag_store::Error::Fenced)?;
            let name = format!("{}/{}/{}", self.route.name, key.0, key.1);
            let encode =
                |alert| serde_json::to_vec(&Saved { receiver: self.route.fingerprint(), alert });
            let saved = match self.ledger.alerts.get(key).map(encode) {
                Some(alert) => store.register(KIND, &name, alert.map_err(Error::internal)?).await,
                None => store.unregister(KIND, &name).await.map(drop),
            };
            match saved {
                Err(error) if error.is_retryable() => break,
                Err(error @ fleetdiag_store::Error::Invalid(_)) => {
                    tracing::warn!(alert = name, %error, "an alert is kept only in memory");
                }
                saved => saved?,
            }
            self.ledger.unsaved.pop_first();
        }
        Ok(())
    }

    /// Makes one post, if one is due, and says whether it did.
    async fn deliver(
        &mut self,
        open: &watch::Receiver<OpenIncidents>,
        stop: &CancellationToken,
    ) -> bool {
        // A replica that is out of touch may have lost its clusters, and would tell of what has ended.
        if Instant::now() < self.next_post
            || self.fleet.check_in_touch().is_err()
            || stop.is_cancelled()
        {
            return false;
        }
        let keys = self.next_batch();
        for (key, open) in
            keys.iter().filter_map(|key| Some((key, open.borrow().get(key)?.clone())))
        {
            self.ledger.revise(key, &open.incident);
        }
        let alerts: Vec<&Alert> =
            keys.iter().filter_map(|key| self.ledger.alerts.get(key)).collect();
        let Some(body) = message::of(&self.route, &alerts) else { return false };
        let mut post = Box::pin(message::send(&self.route, body));
        let outcome = match stop.run_until_cancelled(&mut post).await {
            Some(outcome) => Some(outcome),
            None => timeout(STOP_GRACE, &mut post).await.ok(),
        };
        drop(post);
        outcome.map(|outcome| self.conclude(&keys, outcome)).is_some()
    }

    fn next_batch(&mut self) -> Vec<Key> {
        let Self { route: Route { kind, .. }, ledger, resends: (resends, due), .. } = self;
        let is_firing =
            |key: &Key| ledger.alerts.get(key).is_some_and(|it| it.state == State::Firing);
        if *kind == Kind::Alertmanager && resends.is_empty() && Instant::now() >= *due {
            (*resends, *due) =
                (ledger.standing().cloned().collect(), Instant::now() + RESEND_INTERVAL);
        }
        let mut keys = ledger.pending(*kind);
        resends.retain(|key| is_firing(key) && !ledger.alerts[key].is_pending(*kind));
        keys.extend(resends.iter().take(kind.batch_size()).cloned());
        keys.truncate(kind.batch_size());
        keys
    }

    fn conclude(&mut self, keys: &[Key], outcome: Result<(), Undelivered>) {
        self.next_post = Instant::now() + self.route.kind.pause();
        match &outcome {
            Ok(()) => {
                if self.status.problem.take().is_some() {
                    tracing::info!(route = self.route.name, "alerts are delivered again");
                }
                (self.status.last_delivery, self.retry) = (Some(self.fleet.clock.now()), RETRY_MIN);
                self.count("delivered", keys.len());
            }
            Err(failure @ Undelivered::Refused { .. }) => {
                self.note_problem(failure);
                self.count("dropped", keys.len());
            }
            Err(failure @ Undelivered::Failed { retry_after, .. }) => {
                self.note_problem(failure);
                self.next_post +=
                    retry_after.unwrap_or_default().clamp(self.retry, RETRY_AFTER_MAX);
                self.retry = (self.retry * 2).min(RETRY_MAX);
                return self.count("failed", keys.len());
            }
        }
        keys.iter().for_each(|key| self.ledger.settle(key));
        self.resends.0.retain(|key| !keys.contains(key));
    }

    fn note_problem(&mut self, failure: &Undelivered) {
        let problem = failure.problem();
        if self.status.problem.replace(problem.to_owned()).as_deref() != Some(problem) {
            tracing::warn!(route = self.route.name, problem, "alerts cannot be delivered");
        }
    }

    fn count(&self, outcome: &str, alerts: usize) {
        let deliveries = &self.fleet.meters.deliveries;
        deliveries.with_label_values(&[&self.route.name, outcome]).inc_by(alerts as u64);
    }

    fn publish(&mut self) {
        let count = |is_counted: &dyn Fn(&Alert) -> bool| {
            self.ledger.alerts.values().filter(|alert| is_counted(alert)).count() as u64
        };
        let firing = count(&|alert| alert.state == State::Firing);
        let pending = count(&|alert| alert.is_pending(self.route.kind));
        (self.status.firing, self.status.pending) = (firing, pending);
        // A counter that appears only with its first failure shows no rise.
        ["delivered", "failed", "dropped"].into_iter().for_each(|outcome| self.count(outcome, 0));
        self.fleet.alerts.lock_statuses().insert(self.route.name.clone(), self.status.clone());
    }
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::{Entity, Finding, Incident};
    use serde_json::json;

    use super::*;

    /// One that could not be read would page again.
    #[test]
    fn an_alert_is_read_as_format_1_has_it() {
        let incident = Incident::new("one", "lab", Finding::new("f1", "link", Entity::node("a")));
        let ended = |ending| json!({"ended": {"at": "2027-01-01T01:00:00Z", "ending": ending}});
        let endings = [
            json!("resolved"),
            json!({"merged": "two"}),
            json!("cluster-removed"),
            json!("withdrawn"),
        ];
        for state in [json!("firing"), json!("silenced")].into_iter().chain(endings.map(ended)) {
            let alert = json!({
                "id": "one", "labels": {"env": "prod"}, "namespace": "shop",
                "fired": "2027-01-01T00:00:00Z", "severity": "critical", "state": state,
                "told": "warning", "incident": incident, "node_count": 3,
            });
            let saved: Saved<Alert> =
                serde_json::from_value(json!({"receiver": "x", "alert": alert})).unwrap();
            assert!(saved.alert.told.is_some() && saved.alert.namespace.is_some());
        }
    }
}
