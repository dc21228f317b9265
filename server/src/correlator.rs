//! Feeds one cluster's log to its engine, and commits the incidents that come out.
//!
//! The engine reads nothing but the store's log, and its checkpoint, its position and the revisions
//! are committed together. So after a crash it replays exactly what the last commit lacks, and
//! incidents keep their ids. Now and then a checkpoint is also kept, as a keyframe for `past`.

mod feed;
mod homecoming;
mod keeper;
mod keyframes;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fleetdiag_engine::{CheckpointError, Engine};
use fleetdiag_model::{ClusterName, Incident, IncidentState};
use fleetdiag_store::{IncidentFilter, Keyframe, Lease, Limit, Position, Progress, Store};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::feed::{advance, live_records, observe};
use self::homecoming::Homecoming;
pub(crate) use self::keeper::Keeper;
use self::keyframes::Schedule;
use crate::Error;
use crate::fleet::{Fleet, Member};
use crate::rules::RuleSet;

/// Findings begin and end with time alone, so the engine is stepped at least this often.
const STEP_INTERVAL_MAX: Duration = Duration::from_secs(1);
/// Batches that arrive within this time are diagnosed together.
const STEP_INTERVAL_MIN: Duration = Duration::from_millis(200);
/// Or within so much for each cluster, so that a large fleet takes no more steps than it must.
const STEP_SPACING: Duration = Duration::from_millis(20);
/// How much of the log a crash makes the engine read again.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// A long backlog is diagnosed in pieces of so many pages.
const PAGES_A_STEP_MAX: usize = 64;

pub(crate) struct Correlator {
    member: Member,
    /// On a replica.
    lease: Option<Lease>,
    /// Those that its engine goes by.
    rules: Arc<RuleSet>,
    keyframes: Schedule,
    homecoming: Homecoming,
    position: Position,
    committed: (Position, Instant),
    /// The latest revision of each incident that the store does not have yet.
    unsaved: Vec<Incident>,
    /// Incidents that were open when the checkpoint was lost, and have not been found again.
    orphans: Vec<Incident>,
    /// The engine has changed in a way that neither the log nor the last commit holds.
    is_amended: bool,
    /// The last disturbance among replicas that the engine was told of.
    excused: Option<Timestamp>,
    is_in_trouble: bool,
}

impl Correlator {
    /// Goes on from the cluster's last commit, or from the start of its log if that is damaged.
    pub(crate) async fn resume(
        fleet: &Fleet,
        member: &Member,
        lease: Option<Lease>,
    ) -> Result<Self, Error> {
        let (name, rules) = (&member.cluster.name, fleet.rules.in_force());
        let (engine, position, orphans) = match restore(fleet, name, &rules).await {
            Ok((engine, position)) => (engine, position, Vec::new()),
            Err(
                damage @ (Error::Checkpoint { cause: CheckpointError::Damaged(_), .. }
                | Error::Store(fleetdiag_store::Error::Damaged { .. })),
            ) => {
                tracing::warn!(cluster = %name, ?damage, "diagnosing the cluster's history again");
                let open = IncidentFilter::open().of([name.clone()]);
                let engine = Engine::new(name.as_str(), Arc::clone(&rules.catalogue));
                (engine, fleet.log_start(name).await?, fleet.store.incidents(open).await?)
            }
            Err(error) => return Err(error),
        };
        let member = member.own();
        member.with_engine(|own| *own = engine).await?;
        Ok(Self {
            member,
            lease,
            rules,
            keyframes: Schedule::new(fleet.retention),
            homecoming: Homecoming::new(fleet.clock.now(), fleet.meters.streams_open()),
            position,
            committed: (position, Instant::now()),
            unsaved: Vec::new(),
            orphans,
            is_amended: false,
            excused: None,
            is_in_trouble: false,
        })
    }

    fn name(&self) -> &ClusterName {
        &self.member.cluster.name
    }

    /// For its writes, which fail once its lease has ended.
    fn store<'a>(&'a self, fleet: &'a Fleet) -> &'a dyn Store {
        &**self.lease.as_ref().map_or(&fleet.store, |lease| &lease.store)
    }

    /// Until `stop`, or the end of its cluster or its lease. It calls `is_live` after each step that
    /// has read the whole log.
    async fn run(
        mut self,
        fleet: &Fleet,
        stop: &CancellationToken,
        is_live: impl Fn(),
    ) -> Result<(), Error> {
        while self.lease.as_ref().is_none_or(|it| fleet.charge.borrow().holds(self.name(), it)) {
            let is_last = stop.is_cancelled() || self.member.removed.is_cancelled();
            match self.step(fleet, is_last).await {
                Ok(is_caught_up) => {
                    self.is_in_trouble = false;
                    is_caught_up.then(&is_live);
                }
                Err(Error::Store(fleetdiag_store::Error::Fenced)) => break,
                Err(Error::Store(error)) if error.is_retryable() => {
                    if !std::mem::replace(&mut self.is_in_trouble, true) {
                        tracing::warn!(cluster = %self.name(), %error, "diagnosis is held up");
                    }
                }
                Err(error) => return Err(error),
            }
            if is_last {
                break;
            }
            let pause = async {
                let least =
                    (STEP_SPACING * fleet.size()).clamp(STEP_INTERVAL_MIN, STEP_INTERVAL_MAX);
                sleep(least).await;
                timeout(STEP_INTERVAL_MAX - least, self.member.bell.notified()).await
            };
            stop.run_until_cancelled(pause).await;
        }
        Ok(())
    }

    /// Says whether it has read the whole log.
    async fn step(&mut self, fleet: &Fleet, is_last: bool) -> Result<bool, Error> {
        if self.member.is_amended.swap(false, Ordering::Relaxed) {
            self.is_amended = true;
            self.keyframes.owe();
        }
        let is_caught_up = self.read_on(fleet).await?;
        let now = fleet.clock.now();
        fleet.uptime.note_awake(now);
        while self.diagnose(fleet, now, is_caught_up).await? {}
        if is_caught_up {
            for mut orphan in self.orphans.drain(..) {
                (orphan.state, orphan.ended) = (IncidentState::Resolved, Some(now));
                self.unsaved.push(orphan);
            }
        }
        let (position, time) = self.committed;
        let is_due =
            position != self.position && (is_last || time.elapsed() >= CHECKPOINT_INTERVAL);
        if is_due || self.is_amended || !self.unsaved.is_empty() {
            self.commit(fleet).await?;
        }
        if is_caught_up && self.keyframes.is_due(now) {
            self.keep_keyframe(fleet, now).await?;
        }
        self.member.steps.send_modify(|steps| *steps += 1);
        Ok(is_caught_up)
    }

    /// Steps the engine, and says whether it has more of an absence to judge. Queries get their
    /// turns between two steps.
    async fn diagnose(
        &mut self,
        fleet: &Fleet,
        now: Timestamp,
        has_read_all: bool,
    ) -> Result<bool, Error> {
        let may_be_away = fleet.clusters_come_and_go;
        let is_crowded = self.homecoming.goes_on(now, fleet.meters.streams_open());
        let disturbance = fleet.last_disturbance(now);
        let is_disturbed = std::mem::replace(&mut self.excused, disturbance) < disturbance;
        let is_deaf = !has_read_all || is_crowded || is_disturbed || fleet.storage.is_full();
        let board = Arc::clone(&self.member.plans);
        let step = move |engine: &mut Engine| {
            if has_read_all && let Some(plans) = engine.replan_probes() {
                board.post(plans);
                board.has_news.store(true, Ordering::Relaxed);
            }
            if is_deaf {
                engine.excuse_silence(now);
            }
            (advance(engine, now, may_be_away), engine.refusals(), engine.is_catching_up())
        };
        let (revisions, refusals, has_more) =
            self.member.with_engine(step).await.map_err(Error::internal)?;
        if self.member.refusals.post(refusals) {
            self.member.plans.has_news.store(true, Ordering::Relaxed);
        }
        for revision in revisions {
            self.unsaved.retain(|earlier| earlier.id != revision.id);
            self.orphans.retain(|orphan| orphan.id != revision.id);
            self.unsaved.push(revision);
        }
        Ok(has_more)
    }

    /// Gives the engine what is new in the log, and says whether that was all.
    async fn read_on(&mut self, fleet: &Fleet) -> Result<bool, Error> {
        for _ in 0..PAGES_A_STEP_MAX {
            let page = fleet.store.read(self.name(), self.position, Limit::default()).await?;
            if page.hole {
                tracing::warn!(cluster = %self.name(), "damaged history was not diagnosed");
            }
            // After the read, so that rules which were applied before a batch came are used on it.
            self.follow_rules(fleet).await?;
            self.position = page.next;
            self.keyframes.note_records(page.entries.iter().map(|it| it.batch.records.len()).sum());
            if page.entries.is_empty() {
                return Ok(true);
            }
            let feed =
                |engine: &mut Engine| page.entries.into_iter().for_each(|e| observe(engine, e));
            self.member.with_engine(feed).await.map_err(Error::internal)?;
        }
        Ok(false)
    }

    async fn follow_rules(&mut self, fleet: &Fleet) -> Result<(), Error> {
        let rules = fleet.rules.in_force();
        if !Arc::ptr_eq(&rules, &self.rules) {
            let catalogue = Arc::clone(&rules.catalogue);
            let change = self.member.with_engine(|engine| engine.set_catalogue(catalogue));
            change.await.map_err(Error::internal)?;
            self.rules = rules;
            self.keyframes.owe();
        }
        Ok(())
    }

    async fn progress(&self) -> Result<Progress, Error> {
        let checkpoint = self.member.with_engine(|engine| engine.checkpoint()).await;
        let checkpoint = checkpoint
            .map_err(Error::internal)?
            .map_err(|cause| Error::Checkpoint { cluster: self.name().clone(), cause })?;
        Ok(Progress { position: self.position, checkpoint })
    }

    /// Diagnosis goes on without one that cannot be kept.
    async fn keep_keyframe(&mut self, fleet: &Fleet, time: Timestamp) -> Result<(), Error> {
        let (progress, rules) = (self.progress().await?, self.rules.written.clone());
        let bytes = progress.checkpoint.len() + rules.len();
        let mut keyframe = Keyframe::new(time, progress, rules);
        keyframe.is_spare = self.keyframes.is_spare(time);
        let kept = self.store(fleet).keep_keyframe(self.name(), keyframe).await;
        if let Err(error) = &kept {
            tracing::warn!(cluster = %self.name(), %error, "a keyframe was not kept");
        }
        self.keyframes.note_taken(time, kept.ok().map(|()| bytes));
        Ok(())
    }

    async fn commit(&mut self, fleet: &Fleet) -> Result<(), Error> {
        let progress = self.progress().await?;
        self.store(fleet)
            .commit(self.name(), progress, self.unsaved.clone(), fleet.clock.now())
            .await?;
        (self.committed, self.is_amended) = ((self.position, Instant::now()), false);
        for incident in self.unsaved.drain(..) {
            let Incident { id, cluster, state, title, .. } = &incident;
            tracing::info!(id, cluster, %state, title, "incident");
            if !self.member.removed.is_cancelled() {
                fleet.followers.tell(incident);
            }
        }
        Ok(())
    }
}

async fn restore(
    fleet: &Fleet,
    cluster: &ClusterName,
    rules: &RuleSet,
) -> Result<(Engine, Position), Error> {
    let (name, catalogue) = (cluster.to_string(), Arc::clone(&rules.catalogue));
    let Some(Progress { position, checkpoint }) = fleet.store.progress(cluster).await? else {
        return Ok((Engine::new(name, catalogue), Position::START));
    };
    let restored =
        tokio::task::spawn_blocking(move || Engine::restore(name, catalogue, &checkpoint));
    match restored.await.map_err(Error::internal)? {
        Ok(engine) => Ok((engine, position)),
        Err(cause) => Err(Error::Checkpoint { cluster: cluster.clone(), cause }),
    }
}
