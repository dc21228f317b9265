//! The fleet as it was: each cluster's engine at an earlier time.
//!
//! A correlator keeps a keyframe now and then. An engine is restored from the last one before the
//! time, under the rules of then, and given what the log received until that time.

mod history;
mod pauses;
mod replay;
mod uptime;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fleetdiag_engine::{Catalogue, Engine};
use fleetdiag_model::ClusterName;
use fleetdiag_store::IncidentFilter;
use jiff::Timestamp;
use tonic::Status;

pub(crate) use self::history::{Cursor, History};
pub(crate) use self::replay::{Replay, Witness};
pub(crate) use self::uptime::Uptime;
use crate::access::View;
use crate::query::long::LongQuery;
use crate::rules::RuleSet;

/// The time that one call asks of, and the engines that it has needed so far.
pub(crate) struct Past {
    pub(crate) time: Timestamp,
    present: View,
    replayed: tokio::sync::Mutex<Replayed>,
}

#[derive(Default)]
struct Replayed {
    /// Held until the call ends, since so long its engines take memory.
    query: Option<Arc<LongQuery>>,
    engines: BTreeMap<ClusterName, Arc<Mutex<Engine>>>,
    /// The last earlier rules that were compiled. Most clusters have the same.
    rules: Option<(String, Arc<Catalogue>)>,
}

impl Past {
    pub(crate) fn new(present: View, time: Timestamp) -> Self {
        Self { time, present, replayed: tokio::sync::Mutex::default() }
    }

    pub(crate) async fn engine(&self, cluster: &ClusterName) -> Result<Arc<Mutex<Engine>>, Status> {
        let mut replayed = self.replayed.lock().await;
        if let Some(engine) = replayed.engines.get(cluster) {
            return Ok(Arc::clone(engine));
        }
        let query = match replayed.query.take() {
            Some(query) => query,
            None => Arc::new(LongQuery::begin(&self.present).await?),
        };
        replayed.query = Some(Arc::clone(&query));
        let engine = Arc::new(Mutex::new(self.replay(&query, cluster, &mut replayed).await?));
        replayed.engines.insert(cluster.clone(), Arc::clone(&engine));
        Ok(engine)
    }

    async fn replay(
        &self,
        query: &LongQuery,
        cluster: &ClusterName,
        replayed: &mut Replayed,
    ) -> Result<Engine, Status> {
        let removed = || Status::not_found(format!("cluster {cluster} has just been removed"));
        let history = self.present.history(cluster).ok_or_else(removed)?;
        let times = history.keyframe_times(query).await?;
        let Some(start) = times.iter().copied().rfind(|time| *time <= self.time) else {
            return Err(too_early(cluster, times.first()));
        };
        let keyframe = history.keyframe(query, start).await?;
        let catalogue = self.catalogue(query, &keyframe.rules, replayed).await?;
        let mut replay = Replay::resume(query, history, keyframe, catalogue, ()).await?;
        replay = replay.stop_at(query, self.time).await?;
        if replay.has_hole() {
            return Err(Status::data_loss(format!(
                "the history of cluster {cluster} is damaged at that time; choose another, or \
                 other clusters with --cluster"
            )));
        }
        let open = IncidentFilter::open().of([cluster.clone()]).known_at(Some(self.time));
        let open = query.in_time(self.present.incidents(open)).await?;
        let (mut engine, ()) = replay.into_parts();
        query
            .compute(move || {
                engine.agree_with(&open);
                engine
            })
            .await
    }

    async fn catalogue(
        &self,
        query: &LongQuery,
        written: &str,
        replayed: &mut Replayed,
    ) -> Result<Arc<Catalogue>, Status> {
        let present = self.present.rules();
        match &replayed.rules {
            _ if written == present.written => Ok(Arc::clone(&present.catalogue)),
            Some((known, catalogue)) if written == known => Ok(Arc::clone(catalogue)),
            _ => {
                let text = written.to_owned();
                let compiled = query.compute(move || RuleSet::recall(&text)).await?;
                // A later version may have taken one of their ids for a rule of its own.
                let catalogue = compiled.map_or_else(|| Arc::clone(&present.catalogue), Arc::new);
                replayed.rules = Some((written.to_owned(), Arc::clone(&catalogue)));
                Ok(catalogue)
            }
        }
    }
}

fn too_early(cluster: &ClusterName, first: Option<&Timestamp>) -> Status {
    Status::invalid_argument(match first {
        Some(first) => format!(
            "the history of cluster {cluster} goes back only to {}; ask of a later time, or \
             only of incidents, which are kept longer",
            second_after(*first)
        ),
        None => format!("no history of cluster {cluster} is kept yet; ask again later"),
    })
}

/// A time for a message, which is no earlier than `time` when it is typed back in.
fn second_after(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() + i64::from(time.subsec_nanosecond() > 0))
        .unwrap_or(time)
}
