//! Gives incidents their captures.
//!
//! A capture is stored as pending before its node is asked, and the stored list is what says that a
//! node has been chosen. So a restart neither repeats a capture nor forgets one. This one task makes
//! every change to them; the asking and the reading of history go on beside it, a few at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetdiag_model::{
    Capture, CaptureState, ClusterName, Incident, IncidentState, NodeName, Recording, Severity,
};
use fleetdiag_proto::{encode, v1};
use fleetdiag_store::{Attachment, IncidentFilter};
use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

use super::choose;
use super::samples::{self, Look};
use crate::Error;
use crate::access::Reach;
use crate::fleet::{Charge, Fleet};
use crate::ingest::NoRecording;

const TICK: Duration = Duration::from_secs(1);
/// Nodes that are being asked at once. After a burst of as many, one more is asked each [`TICK`].
const PULLS_MAX: usize = 8;
/// Captures that are not settled. Further ones are stored as missed.
const JOBS_MAX: usize = 8192;
const JOBS_A_CLUSTER_MAX: usize = 1024;
/// How often a node that is connected may fail to answer.
const ATTEMPTS_MAX: u32 = 8;
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// How long a node is waited for.
const WAIT_MAX: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A sweep also finds the incidents that have ended within this time.
const SWEEP_REACH: SignedDuration = SignedDuration::from_hours(1);

type Key = (ClusterName, String, NodeName);

fn key(capture: &Capture) -> Key {
    (capture.cluster.clone(), capture.incident.clone(), capture.node.clone())
}

/// A capture that is not settled.
struct Job {
    capture: Capture,
    /// Unset while the node is being asked.
    ask_after: Option<Instant>,
    attempts: u32,
    next_look: Timestamp,
}

struct Curator {
    fleet: Arc<Fleet>,
    charge: Charge,
    jobs: BTreeMap<Key, Job>,
    pulls: JoinSet<(Key, Result<Recording, NoRecording>)>,
    /// One at a time.
    looks: JoinSet<(Key, Result<Look, fleetdiag_store::Error>)>,
    /// How many more nodes may be asked right now.
    allowance: usize,
}

/// Works until `stop`. After any trouble it begins again from what is stored.
pub(crate) async fn run(fleet: Arc<Fleet>, stop: CancellationToken) -> Result<(), Error> {
    let work = async {
        let mut last_trouble = String::new();
        loop {
            let (jobs, pulls, looks) = Default::default();
            let (fleet, charge) = (Arc::clone(&fleet), fleet.charge.borrow().clone());
            let curator = Curator { fleet, charge, jobs, pulls, looks, allowance: PULLS_MAX };
            let Err(error) = curator.work().await else { continue };
            if std::mem::replace(&mut last_trouble, error.to_string()) != last_trouble {
                tracing::warn!(%error, "captures are held up");
            }
            sleep(RETRY_PAUSE).await;
        }
    };
    stop.run_until_cancelled(work).await.unwrap_or(Ok(()))
}

impl Curator {
    /// Ends when the charge changes, or it has fallen so far behind that revisions were missed.
    async fn work(mut self) -> Result<(), Error> {
        let mut revisions = self.fleet.followers.add(Reach::everything());
        let mut unsettled = self.fleet.store.unsettled_captures().await?;
        unsettled.retain(|capture| self.charge.has(capture.cluster.as_str()));
        unsettled.into_iter().for_each(|capture| self.take_on(capture));
        let since = self.fleet.clock.now().checked_sub(SWEEP_REACH).ok();
        let recent = IncidentFilter::all().between(since, None);
        for incident in self.fleet.store.incidents(recent).await? {
            self.plan(&incident).await?;
        }
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                () = self.charge.changed.cancelled() => return Ok(()),
                revision = revisions.recv() => match revision {
                    Some(incident) => self.plan(&incident).await?,
                    None => return Ok(()),
                },
                Some(pulled) = self.pulls.join_next() => {
                    let (key, outcome) = pulled.map_err(Error::internal)?;
                    self.pulled(&key, outcome).await?;
                }
                Some(looked) = self.looks.join_next() => {
                    let (key, look) = looked.map_err(Error::internal)?;
                    self.looked(&key, look).await?;
                    self.look();
                }
                _ = ticks.tick() => {
                    self.pull().await?;
                    self.look();
                }
            }
        }
    }

    fn take_on(&mut self, capture: Capture) {
        let (ask_after, next_look) = (Some(Instant::now()), Timestamp::MIN);
        self.jobs.insert(key(&capture), Job { capture, ask_after, attempts: 0, next_look });
    }

    fn has_room(&self, cluster: &ClusterName) -> bool {
        let theirs = || self.jobs.keys().filter(|(of, ..)| of == cluster).count();
        self.jobs.len() < JOBS_MAX && theirs() < JOBS_A_CLUSTER_MAX
    }

    /// Adds the captures that an incident lacks.
    async fn plan(&mut self, incident: &Incident) -> Result<(), Error> {
        let now = self.fleet.clock.now();
        let is_history = incident.ended.is_some_and(|ended| now.duration_since(ended) > WAIT_MAX);
        let member = self
            .fleet
            .member_named(&incident.cluster)
            .filter(|_| self.charge.has(&incident.cluster));
        let Some(member) = member.filter(|_| incident.severity > Severity::Info && !is_history)
        else {
            return Ok(());
        };
        let cluster = &member.cluster.name;
        let has = self.fleet.store.captures(cluster, &incident.id).await?;
        // Its samples go on if it has opened again.
        let is_open = incident.state == IncidentState::Open;
        for mut capture in has.clone() {
            if is_open && capture.settled && capture.samples > 0 && self.has_room(cluster) {
                capture.settled = false;
                self.save(capture.clone(), None).await?;
                self.take_on(capture);
            }
        }
        for (node, role) in choose::lacking(&member, incident.clone(), has, now).await? {
            let mut capture = Capture::new(cluster.clone(), &incident.id, node, role, now);
            if self.has_room(cluster) {
                self.take_on(capture.clone());
            } else {
                (capture.state, capture.settled) = (CaptureState::Missed, true);
                capture.reason = "too many captures were under way".to_owned();
            }
            self.save(capture, None).await?;
        }
        Ok(())
    }

    /// Asks the nodes whose turn it is: those of roots first, and then those that have waited longest.
    async fn pull(&mut self) -> Result<(), Error> {
        self.allowance = (self.allowance + 1).min(PULLS_MAX);
        let (now, mut due, mut hopeless) = (self.fleet.clock.now(), Vec::new(), Vec::new());
        for (key, Job { capture, ask_after, .. }) in &self.jobs {
            if capture.state != CaptureState::Pending
                || ask_after.is_none_or(|at| at > Instant::now())
            {
                continue;
            }
            match self.fleet.member(&capture.cluster) {
                None => hopeless.push((key.clone(), "its cluster was removed")),
                Some(_) if now.duration_since(capture.requested) > WAIT_MAX => {
                    hopeless.push((key.clone(), "its agent gave none within 7 days"));
                }
                Some(member) => due.push(((capture.role, capture.requested), key.clone(), member)),
            }
        }
        for (key, reason) in hopeless {
            self.give_up(&key, CaptureState::Missed, reason.to_owned()).await?;
        }
        let nodes = due.iter().map(|(_, (cluster, _, node), _)| (cluster.clone(), node.clone()));
        let connected = self.fleet.connected(nodes.collect()).await;
        let is_connected =
            |(cluster, _, node): &Key| connected.contains(&(cluster.clone(), node.clone()));
        let (mut ready, away): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|(_, key, _)| is_connected(key));
        // Asking the other replicas is not free.
        for (_, key, _) in away.into_iter().filter(|_| self.fleet.replica.is_some()) {
            self.jobs
                .entry(key)
                .and_modify(|job| job.ask_after = Some(Instant::now() + RETRY_PAUSE));
        }
        ready.sort_by_key(|(rank, ..)| *rank);
        ready.truncate(self.allowance.min(PULLS_MAX - self.pulls.len()));
        for ((_, requested), key, member) in ready {
            let incident = self.fleet.store.incident_among(&key.1, vec![key.0.clone()]).await?;
            let began = incident.and_then(|incident| incident.started).unwrap_or(requested);
            let ago =
                |time| encode(now.duration_since(time).max(SignedDuration::ZERO).unsigned_abs());
            let order =
                v1::CaptureOrder { id: 0, began_ago: ago(began), wanted_ago: ago(requested) };
            self.jobs.entry(key.clone()).and_modify(|job| job.ask_after = None);
            self.allowance -= 1;
            let fleet = Arc::clone(&self.fleet);
            self.pulls.spawn(async move {
                let outcome = fleet.record(&member, &key.2, order).await;
                (key, outcome)
            });
        }
        Ok(())
    }

    async fn pulled(
        &mut self,
        key: &Key,
        outcome: Result<Recording, NoRecording>,
    ) -> Result<(), Error> {
        let Some(job) = self.jobs.get_mut(key) else { return Ok(()) };
        let pause = match outcome {
            Ok(recording) => {
                let capture = &mut job.capture;
                (capture.state, capture.lines) = (CaptureState::Taken, recording.lines());
                capture.received = Some(self.fleet.clock.now());
                // A node that was away has brought its samples too.
                job.next_look = Timestamp::MIN;
                let capture = capture.clone();
                return self.save(capture, Some(Attachment::Recording(recording))).await;
            }
            Err(why @ (NoRecording::Unwilling | NoRecording::Refused(_))) => {
                return self.give_up(key, CaptureState::Refused, why.to_string()).await;
            }
            Err(NoRecording::Busy(time)) => time.clamp(RETRY_PAUSE, RETRY_PAUSE * 60),
            Err(why) => {
                job.attempts += 1;
                if job.attempts >= ATTEMPTS_MAX {
                    return self.give_up(key, CaptureState::Missed, why.to_string()).await;
                }
                RETRY_PAUSE * job.attempts
            }
        };
        job.ask_after = Some(Instant::now() + pause);
        Ok(())
    }

    async fn give_up(
        &mut self,
        key: &Key,
        state: CaptureState,
        reason: String,
    ) -> Result<(), Error> {
        let Some(Job { capture, .. }) = self.jobs.get_mut(key) else { return Ok(()) };
        (capture.state, capture.reason) = (state, reason);
        let capture = capture.clone();
        self.save(capture, None).await
    }

    /// Starts on the samples that have been due the longest.
    fn look(&mut self) {
        let now = self.fleet.clock.now();
        let due = self.jobs.values_mut().filter(|job| job.next_look <= now);
        let Some(job) = due.min_by_key(|job| job.next_look).filter(|_| self.looks.is_empty())
        else {
            return;
        };
        job.next_look = samples::next_look(&job.capture, now);
        let (store, capture) = (Arc::clone(&self.fleet.store), job.capture.clone());
        self.looks.spawn(async move {
            let look = async {
                let clusters = vec![capture.cluster.clone()];
                match store.incident_among(&capture.incident, clusters).await? {
                    Some(incident) => samples::look(&*store, &capture, &incident, now).await,
                    None => Ok(Look { samples: None, is_last: true }),
                }
            };
            (key(&capture), look.await)
        });
    }

    async fn looked(
        &mut self,
        key: &Key,
        look: Result<Look, fleetdiag_store::Error>,
    ) -> Result<(), Error> {
        let Some(Job { capture, .. }) = self.jobs.get_mut(key) else { return Ok(()) };
        let Look { samples, is_last } = match look {
            Ok(Look { samples: None, is_last: false }) => return Ok(()),
            Ok(look) => look,
            Err(error) => {
                tracing::warn!(incident = capture.incident, %error, "cannot keep a node's samples");
                return Ok(());
            }
        };
        capture.samples = samples.as_ref().map_or(capture.samples, |kept| kept.len() as u64);
        capture.settled = is_last;
        let capture = capture.clone();
        if is_last {
            self.jobs.remove(key);
        }
        self.save(capture, samples.map(Attachment::Samples)).await
    }

    async fn save(
        &mut self,
        capture: Capture,
        attachment: Option<Attachment>,
    ) -> Result<(), Error> {
        let key = key(&capture);
        let store = self.charge.store_of(key.0.as_str()).ok_or(fleetdiag_store::Error::Fenced)?;
        match store.put_capture(capture, attachment).await {
            // Its incident has been forgotten, or has no room for it.
            Err(fleetdiag_store::Error::Invalid(_)) => drop(self.jobs.remove(&key)),
            saved => saved?,
        }
        Ok(())
    }
}
