//! Which clusters have their control planes in which others.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fleetdiag_model::{
    Batch, ClockReading, Cluster, ClusterName, Hosting, Kind, Listing, Record, Reporter, SpoolId,
};
use fleetdiag_store::Entry;
use tokio::sync::{Notify, watch};

use super::{Fleet, Member};
use crate::Error;

/// A hosted cluster, for as long as one tie lasts.
pub(crate) struct Guest {
    pub(crate) cluster: ClusterName,
    pub(crate) bell: Arc<Notify>,
}

/// One management cluster's, by the namespaces of their control planes.
pub(crate) type Guests = BTreeMap<String, Arc<Guest>>;

/// An index of the clusters' `hosted_by`, by management cluster.
#[derive(Default)]
pub(crate) struct Ties(Mutex<BTreeMap<ClusterName, watch::Sender<Arc<Guests>>>>);

impl Ties {
    pub(crate) fn guests_of(&self, management: &ClusterName) -> watch::Receiver<Arc<Guests>> {
        self.lock().entry(management.clone()).or_default().subscribe()
    }

    /// Takes in the member's tie, if it has one and that is news.
    pub(super) fn note(&self, member: &Member) {
        let Some(Hosting { cluster, namespace, .. }) = &member.cluster.hosted_by else { return };
        let guest = Guest { cluster: member.cluster.name.clone(), bell: Arc::clone(&member.bell) };
        self.lock().entry(cluster.clone()).or_default().send_if_modified(|guests| {
            let is_news = guests.get(namespace).is_none_or(|known| known.cluster != guest.cluster);
            if is_news {
                Arc::make_mut(guests).insert(namespace.clone(), Arc::new(guest));
            }
            is_news
        });
    }

    /// Forgets the tie of a cluster that is now `present`, unless it still has that.
    pub(super) fn forget_unless_kept(&self, earlier: &Cluster, present: Option<&Cluster>) {
        let is_kept = present.is_some_and(|present| present.hosted_by == earlier.hosted_by);
        earlier.hosted_by.iter().filter(|_| !is_kept).for_each(|hosting| self.forget(hosting));
        if present.is_none() {
            self.lock().remove(&earlier.name);
        }
    }

    fn forget(&self, hosting: &Hosting) {
        if let Some(guests) = self.lock().get(&hosting.cluster) {
            guests.send_modify(|guests| drop(Arc::make_mut(guests).remove(&hosting.namespace)));
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<ClusterName, watch::Sender<Arc<Guests>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Fleet {
    /// The cluster that is tied to this namespace.
    pub(crate) fn guest_at(&self, hosting: &Hosting) -> Option<ClusterName> {
        let guests = self.ties.guests_of(&hosting.cluster);
        guests.borrow().get(&hosting.namespace).map(|guest| guest.cluster.clone())
    }

    /// One change at a time.
    pub(crate) async fn untie(&self, name: &ClusterName) -> Result<(), Error> {
        let Some(member) = self.member(name) else { return Ok(()) };
        let mut cluster = Arc::unwrap_or_clone(member.cluster);
        cluster.hosted_by = None;
        self.put(cluster).await
    }

    /// Undoes every tie to and from a cluster, so that a later one of its name inherits none.
    pub(super) async fn untie_all(&self, name: &ClusterName) -> Result<(), Error> {
        let guests = Arc::clone(&self.ties.guests_of(name).borrow());
        for cluster in guests.values().map(|guest| &guest.cluster).chain([name]) {
            self.untie(cluster).await?;
        }
        self.ties.lock().remove(name);
        Ok(())
    }

    /// Ends the tie that `cluster` has had, unless it keeps it. Nobody will say what becomes of that
    /// control plane's pods, so the log is told that they are gone.
    pub(super) async fn end_former_tie(&self, cluster: &Cluster) {
        let former = self.member(&cluster.name).and_then(|it| it.cluster.hosted_by.clone());
        let Some(former) = former.filter(|it| Some(it) != cluster.hosted_by.as_ref()) else {
            return;
        };
        self.ties.forget(&former);
        let now = self.clock.now();
        let source = Hosting::source(&former.cluster, "api");
        let none_left = Record::new(source, Listing::new(Kind::POD, now)).at(now);
        let closed = ClockReading::new(now, "", Default::default());
        let (spool, batch) =
            (SpoolId(now.as_nanosecond() as u64), Batch::new(1, closed, vec![none_left]));
        let entry = Entry::new(cluster.name.clone(), Reporter::Management(0), spool, batch, now);
        if let Err(error) = self.store.append(entry).await {
            tracing::warn!(cluster = %cluster.name, %error, "a former control plane's pods stay listed");
        }
    }
}
