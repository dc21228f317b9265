//! The signatures of stored incidents, so that looking for the like of one reads no other.
//!
//! This is only a cache. Each use asks the store for its stamps and reads what has been revised, so
//! it needs no word from whoever merged or forgot an incident.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fleetdiag_engine::{Library, Signature};
use fleetdiag_model::{ClusterName, Incident};
use fleetdiag_store::{Error, IncidentFilter, IncidentStamp};
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use tonic::Status;

use super::Fleet;
use crate::error::{broke, store_status};

/// The open incidents and the latest others, up to so many, are compared.
pub(crate) const INCIDENTS_MAX: usize = 20_000;
/// Users who see different clusters have different libraries.
const LIBRARIES_MAX: usize = 4;
const READ_AT_ONCE: usize = 128;

#[derive(Default)]
pub(crate) struct PrecedentCache {
    digests: Mutex<HashMap<ClusterName, HashMap<String, Digest>>>,
    /// With what each was made of, the latest first.
    libraries: Mutex<VecDeque<(Signatures, Arc<Library>)>>,
}

type Signatures = Vec<Arc<Signature>>;

#[derive(Clone)]
pub(crate) struct Digest {
    revisions: u32,
    pub(crate) started: Option<Timestamp>,
    pub(crate) ended: Option<Timestamp>,
    signature: Arc<Signature>,
}

/// The incidents of some clusters.
pub(crate) struct Precedents {
    pub(crate) library: Arc<Library>,
    /// By their places in the library.
    pub(crate) incidents: Vec<(IncidentStamp, Digest)>,
}

impl Digest {
    fn of(incident: &Incident, revisions: u32) -> Self {
        let (started, ended) = (incident.started, incident.ended);
        Self { revisions, started, ended, signature: Signature::of(incident).into() }
    }
}

impl Precedents {
    /// Of incidents that are not as the store has them now, and so are not cached. This blocks.
    pub(crate) fn of(incidents: &[Incident]) -> Self {
        let stamped = incidents.iter().filter_map(|incident| {
            let mut stamp = IncidentStamp::new(incident.cluster.parse().ok()?, &incident.id);
            stamp.has_notes = !incident.notes.is_empty();
            Some((stamp, Digest::of(incident, 1)))
        });
        let mut incidents: Vec<_> = stamped.collect();
        incidents.sort_by(|(one, _), (other, _)| by_id(one, other));
        let signatures = incidents.iter().map(|(_, digest)| Arc::clone(&digest.signature));
        Self { library: Arc::new(Library::new(signatures)), incidents }
    }
}

fn by_id(one: &IncidentStamp, other: &IncidentStamp) -> Ordering {
    (&one.id, &one.cluster).cmp(&(&other.id, &other.cluster))
}

impl Fleet {
    pub(crate) async fn precedents(
        self: &Arc<Self>,
        clusters: Vec<ClusterName>,
    ) -> Result<Precedents, Status> {
        let filter = IncidentFilter::all().of(clusters).limit(INCIDENTS_MAX);
        let stamps = self.store.incident_stamps(filter).await.map_err(store_status)?;
        let fleet = Arc::clone(self);
        let sort_out = move || (fleet.precedent_cache.outdated(&stamps), stamps);
        let (outdated, stamps) = spawn_blocking(sort_out).await.map_err(broke)?;
        for some in outdated.chunks(READ_AT_ONCE) {
            let mut read = Vec::new();
            for stamp in some {
                match self.store.incident_among(&stamp.id, vec![stamp.cluster.clone()]).await {
                    Ok(incident) => read.extend(incident.map(|incident| (stamp.clone(), incident))),
                    // One old incident must not keep today's from being listed.
                    Err(error @ Error::Damaged { .. }) => {
                        tracing::warn!(id = stamp.id, %error, "an incident cannot be compared");
                    }
                    Err(error) => return Err(store_status(error)),
                }
            }
            let fleet = Arc::clone(self);
            spawn_blocking(move || fleet.precedent_cache.learn(read)).await.map_err(broke)?;
        }
        let fleet = Arc::clone(self);
        let assemble = move || {
            lock(&fleet.precedent_cache.digests).retain(|name, _| fleet.member(name).is_some());
            fleet.precedent_cache.assemble(stamps)
        };
        spawn_blocking(assemble).await.map_err(broke)
    }
}

impl PrecedentCache {
    /// Those of `stamps` that are to be read. Other incidents of their clusters are let go.
    fn outdated(&self, stamps: &[IncidentStamp]) -> Vec<IncidentStamp> {
        let mut digests = lock(&self.digests);
        let (mut kept, mut outdated) = (HashMap::<_, HashMap<_, _>>::new(), Vec::new());
        for stamp in stamps {
            let known = digests.get_mut(&stamp.cluster).and_then(|all| all.remove_entry(&stamp.id));
            if known.as_ref().is_none_or(|(_, digest)| digest.revisions != stamp.revisions) {
                outdated.push(stamp.clone());
            }
            kept.entry(&stamp.cluster).or_default().extend(known);
        }
        digests.extend(kept.into_iter().map(|(cluster, all)| (cluster.clone(), all)));
        outdated
    }

    fn learn(&self, read: Vec<(IncidentStamp, Incident)>) {
        for (IncidentStamp { cluster, id, revisions, .. }, incident) in read {
            let digest = Digest::of(&incident, revisions);
            lock(&self.digests).entry(cluster).or_default().insert(id, digest);
        }
    }

    fn assemble(&self, mut stamps: Vec<IncidentStamp>) -> Precedents {
        // Most revisions change no signature, and in this order they change no library either.
        stamps.sort_by(by_id);
        let digests = lock(&self.digests);
        let with_digest = |stamp: IncidentStamp| {
            let digest = digests.get(&stamp.cluster)?.get(&stamp.id)?.clone();
            Some((stamp, digest))
        };
        let incidents: Vec<_> = stamps.into_iter().filter_map(with_digest).collect();
        drop(digests);
        let signatures = incidents.iter().map(|(_, digest)| Arc::clone(&digest.signature));
        Precedents { library: self.library_of(signatures.collect()), incidents }
    }

    fn library_of(&self, signatures: Signatures) -> Arc<Library> {
        if let Some((_, library)) = lock(&self.libraries).iter().find(|(of, _)| *of == signatures) {
            return Arc::clone(library);
        }
        let library = Arc::new(Library::new(signatures.iter().cloned()));
        let mut libraries = lock(&self.libraries);
        libraries.push_front((signatures, Arc::clone(&library)));
        libraries.truncate(LIBRARIES_MAX);
        library
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
