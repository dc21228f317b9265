//! Passes what a management cluster sees of a hosted control plane to the hosted cluster's log.
//!
//! - A hosted cluster's share of a batch keeps the batch's spool and sequence number, so the store
//!   knows it again if the batch is sent twice.
//! - The share is durable before the batch itself is appended. So a batch that counts as
//!   acknowledged has been relayed, wherever a crash falls.
//! - Lines, and events that are not about pods, speak of the hosted cluster, and are moved. Pods and
//!   their events concern the management cluster's nodes too, and are copied.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetdiag_model::{Batch, Body, ClusterName, Hosting, Kind, Record, Reporter};
use fleetdiag_proto::v1;
use fleetdiag_store::Entry;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use tokio::sync::watch;
use tonic::Status;

use crate::error::{broke, store_status};
use crate::fleet::{Fleet, Guest, Guests, Member};

/// The fields of a pod that tell of the management cluster, or would draw the hosted one's probes.
const PRIVATE_FIELDS: [&str; 2] = ["ip", "probe"];

/// Records by the namespace of their control plane.
type Shares = BTreeMap<String, Vec<Record>>;

/// The relay of one agent's stream.
pub(super) struct Relay {
    fleet: Arc<Fleet>,
    member: Member,
    guests: watch::Receiver<Arc<Guests>>,
    /// Those that this stream has dealt with.
    greeted: Arc<Guests>,
}

impl Relay {
    pub(super) fn new(fleet: Arc<Fleet>, member: Member) -> Self {
        let guests = fleet.ties.guests_of(&member.cluster.name);
        Self { fleet, member, guests, greeted: Arc::default() }
    }

    /// What a node's agent is to follow: now, and at each change.
    pub(super) fn orders(
        &self,
        reporter: &Reporter,
    ) -> impl Stream<Item = v1::HostedControlPlanes> + use<> {
        let mut guests = self.guests.clone();
        guests.mark_changed();
        let orders = stream::unfold(guests, |mut guests| async {
            guests.changed().await.ok()?;
            let namespaces = guests.borrow_and_update().keys().cloned().collect();
            Some((v1::HostedControlPlanes { namespaces }, guests))
        });
        stream::iter(matches!(reporter, Reporter::Node(_)).then_some(orders)).flatten()
    }

    /// Each entry, once the hosted clusters have their shares of it. It ends with the first failure:
    /// nothing after a refused batch may be stored, or that would be acknowledged by implication.
    pub(super) fn pass_on(
        self,
        entries: impl Stream<Item = Result<Entry, Status>> + Send + 'static,
    ) -> impl Stream<Item = Result<Entry, Status>> {
        stream::try_unfold((self, entries.boxed()), |(mut relay, mut entries)| async move {
            let Some(mut entry) = entries.try_next().await? else { return Ok(None) };
            relay.share(&mut entry).await?;
            Ok(Some((entry, (relay, entries))))
        })
    }

    async fn share(&mut self, entry: &mut Entry) -> Result<(), Status> {
        let guests = Arc::clone(&self.guests.borrow());
        if guests.is_empty() {
            return Ok(());
        }
        let reporter = stand_in(&entry.cluster, &entry.reporter);
        let mut shares = self.greet(&guests, entry, &reporter).await?;
        divide(&mut entry.batch.records, &guests, &mut shares);

        let receipts = shares.into_iter().filter_map(|(namespace, records)| {
            let guest = guests.get(&namespace)?;
            let records = records.into_iter().map(|it| as_relayed(it, &entry.cluster)).collect();
            let batch = Batch::new(entry.batch.sequence, entry.batch.closed.clone(), records);
            let share = Entry::new(
                guest.cluster.clone(),
                reporter.clone(),
                entry.spool,
                batch,
                entry.received,
            );
            let receipt = self.fleet.store.append(share.corrected_by(entry.correction));
            Some(async move { receipt.await.map(|_| guest.bell.notify_one()) })
        });
        let receipts: Vec<_> = receipts.collect();
        future::try_join_all(receipts).await.map(drop).map_err(store_status)
    }

    /// Readies the logs of the guests that are new to this stream. A watcher sends only the pods that
    /// change, so its first share holds those that were there already.
    async fn greet(
        &mut self,
        guests: &Arc<Guests>,
        entry: &Entry,
        reporter: &Reporter,
    ) -> Result<Shares, Status> {
        let greeted = std::mem::replace(&mut self.greeted, Arc::clone(guests));
        let is_new = |(namespace, guest): &(&String, &Arc<Guest>)| {
            greeted.get(*namespace).is_none_or(|known| !Arc::ptr_eq(known, guest))
        };
        let new: Guests =
            guests.iter().filter(is_new).map(|(n, g)| (n.clone(), Arc::clone(g))).collect();
        for guest in new.values() {
            // This lifts a refusal that an earlier stream met.
            let asked = self.fleet.store.acknowledged(&guest.cluster, reporter, entry.spool);
            asked.await.map_err(store_status)?;
        }
        if new.is_empty() || entry.reporter != Reporter::Watcher {
            return Ok(Shares::new());
        }
        self.member.caught_up().await;
        let uncorrected = -entry.correction;
        let pods = self.member.with_engine(move |engine| {
            let mut shares = Shares::new();
            for (pod, seen) in engine.objects(Kind::POD) {
                if let Some(namespace) = pod.entity.namespace().filter(|it| new.contains_key(*it)) {
                    let mut record = Record::new("api", pod.clone());
                    record.time = seen;
                    record.shift(uncorrected);
                    shares.entry(namespace.to_owned()).or_default().push(record);
                }
            }
            shares
        });
        pods.await.map_err(broke)
    }
}

/// Moves or copies to `shares` the records that concern `guests`.
fn divide(records: &mut Vec<Record>, guests: &Guests, shares: &mut Shares) {
    let mut give = |namespace: &str, record: &Record| {
        shares.entry(namespace.to_owned()).or_default().push(record.clone());
    };
    records.retain(|record| {
        let (namespace, stays) = match &record.body {
            Body::Line(line) => (line.pod.as_ref().and_then(|pod| pod.namespace()), false),
            Body::Gap(_) => (namespace_of_log(&record.source), false),
            Body::Event(event) => (event.about.namespace(), *event.about.kind() == Kind::POD),
            Body::Object(pod) if *pod.entity.kind() == Kind::POD => (pod.entity.namespace(), true),
            Body::Listing(listing) if listing.kind == Kind::POD => {
                guests.keys().for_each(|namespace| give(namespace, record));
                (None, true)
            }
            _ => (None, true),
        };
        let namespace = namespace.filter(|namespace| guests.contains_key(*namespace));
        namespace.inspect(|namespace| give(namespace, record)).is_none() || stays
    });
}

fn namespace_of_log(path: &str) -> Option<&str> {
    Some(path.strip_prefix("/var/log/pods/")?.split_once('_')?.0)
}

/// `record` as the hosted cluster sees it: from the management cluster, and on none of its nodes.
fn as_relayed(mut record: Record, management: &ClusterName) -> Record {
    record.node = None;
    record.source = Hosting::source(management, &record.source);
    if let Body::Object(pod) = &mut record.body {
        pod.fields.retain(|name, _| !PRIVATE_FIELDS.contains(&name.as_str()));
    }
    record
}

/// The store counts each reporter's spools apart, so the same agent must always get the same number,
/// in every version. This is FNV-1a.
fn stand_in(management: &ClusterName, reporter: &Reporter) -> Reporter {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    Reporter::Management(
        format!("{management}/{reporter}").bytes().fold(0xcbf2_9ce4_8422_2325, mix),
    )
}
