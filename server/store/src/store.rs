//! The contract that every store keeps.

use std::collections::BTreeMap;
use std::io::Write;
use std::pin::Pin;

use async_trait::async_trait;
use fleetdiag_model::{Capture, KeptSample, Recording};
use fleetdiag_model::{Cluster, ClusterName, Incident, Note, Reporter, SpoolId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Appended, Attachment, Condition, Entry, IncidentFilter, IncidentStamp, Inspection, Keyframe,
    Limit, OwnFile, Page, Position, Result, RetentionReport, Scan, ScanPage, Usage,
};

/// The outcome of an append that has already taken its place in line.
pub type Receipt = Pin<Box<dyn Future<Output = Result<Appended>> + Send>>;

/// How far the engine has come in a cluster's log.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    /// The last position that the checkpoint accounts for.
    pub position: Position,
    /// The engine's state, which the store does not look into.
    pub checkpoint: Vec<u8>,
}

/// An incident as it was understood at one time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revision {
    /// When this became known.
    pub known: Timestamp,
    /// The incident then.
    pub incident: Incident,
}

/// No other crate can name it.
pub trait Sealed {}

impl Sealed for crate::SledStore {}
impl Sealed for crate::PostgresStore {}

/// Durable history. A write that returns `Ok` survives a power cut, and no read sees it earlier.
///
/// Only this crate implements it, so that it can gain methods.
#[async_trait]
pub trait Store: Sealed + Send + Sync + 'static {
    /// Adds an entry to its cluster's log, unless its spool has already reached its sequence number.
    ///
    /// The call itself fixes the order, so receipts may be awaited in any order, or dropped. Once a
    /// batch is refused, so are the later ones of its spool, until it is offered again or
    /// [`acknowledged`](Self::acknowledged) is asked: else its retry would pass for a duplicate.
    fn append(&self, entry: Entry) -> Receipt;

    /// The highest sequence number stored from a spool, or 0, counting every earlier append.
    /// Ask it whenever a reporter connects.
    async fn acknowledged(
        &self,
        cluster: &ClusterName,
        reporter: &Reporter,
        spool: SpoolId,
    ) -> Result<u64>;

    /// The entries of a cluster's log that follow `after`.
    async fn read(&self, cluster: &ClusterName, after: Position, limit: Limit) -> Result<Page>;

    /// The entries with records in a range of time, the last committed first.
    async fn scan(&self, scan: Scan) -> Result<ScanPage>;

    /// Replaces a cluster's progress and appends revisions of its incidents, all or nothing.
    async fn commit(
        &self,
        cluster: &ClusterName,
        progress: Progress,
        revisions: Vec<Incident>,
        now: Timestamp,
    ) -> Result<()>;

    /// What was last committed for a cluster.
    async fn progress(&self, cluster: &ClusterName) -> Result<Option<Progress>>;

    /// Keeps a keyframe, in place of one of the same time. It counts towards the store's size, and
    /// retention takes it once the log after it may no longer be whole.
    async fn keep_keyframe(&self, cluster: &ClusterName, keyframe: Keyframe) -> Result<()>;

    /// The times of a cluster's keyframes, in order.
    async fn keyframe_times(&self, cluster: &ClusterName) -> Result<Vec<Timestamp>>;

    /// The keyframe of exactly this time.
    async fn keyframe(&self, cluster: &ClusterName, time: Timestamp) -> Result<Option<Keyframe>>;

    /// Adds the incidents whose ids the cluster does not have, and returns those ids. Its progress
    /// stays as it is.
    async fn add_incidents(
        &self,
        cluster: &ClusterName,
        incidents: Vec<Incident>,
        now: Timestamp,
    ) -> Result<Vec<String>>;

    /// What [`incident_among`](Self::incident_among) would have answered at `time`.
    async fn incident_at(
        &self,
        id: &str,
        clusters: Vec<ClusterName>,
        time: Timestamp,
    ) -> Result<Option<Incident>>;

    /// The latest revision of an incident, or of the one that it was merged into.
    async fn incident(&self, id: &str) -> Result<Option<Incident>>;

    /// The same, as if there were no clusters but these. Two clusters may have the same id.
    async fn incident_among(
        &self,
        id: &str,
        clusters: Vec<ClusterName>,
    ) -> Result<Option<Incident>>;

    /// The last `limit` revisions that are kept of those under an id, the latest first.
    async fn revisions(&self, id: &str, limit: usize) -> Result<Vec<Revision>>;

    /// The latest revisions of incidents that were not merged: open ones first, then the latest
    /// to start.
    async fn incidents(&self, filter: IncidentFilter) -> Result<Vec<Incident>>;

    /// The same list, without reading the incidents: enough to tell which have changed.
    async fn incident_stamps(&self, filter: IncidentFilter) -> Result<Vec<IncidentStamp>>;

    /// Adds a note to an incident, or to the one that it was merged into, and returns that one's id;
    /// nothing if there is none. A merge moves notes to the survivor, and they are forgotten with it.
    async fn add_note(&self, cluster: &ClusterName, id: &str, note: Note)
    -> Result<Option<String>>;

    /// For each of these incidents, by cluster and present id, its notes, the oldest first.
    async fn notes(&self, incidents: Vec<(ClusterName, String)>) -> Result<Vec<Vec<Note>>>;

    /// Adds a capture to its incident, or replaces the one of its node there, unless that has been
    /// evicted. An attachment replaces the capture's last of its kind. All go when the incident does.
    async fn put_capture(&self, capture: Capture, attachment: Option<Attachment>) -> Result<()>;

    /// The captures of an incident and of all that it has been merged with, the survivor's first.
    async fn captures(&self, cluster: &ClusterName, id: &str) -> Result<Vec<Capture>>;

    /// The captures of every cluster that are not settled.
    async fn unsettled_captures(&self) -> Result<Vec<Capture>>;

    /// The recording that is attached to a capture.
    async fn recording(&self, capture: &Capture) -> Result<Option<Recording>>;

    /// The samples that are attached to a capture.
    async fn kept_samples(&self, capture: &Capture) -> Result<Vec<KeptSample>>;

    /// Adds a cluster, or replaces the one of that name.
    async fn put_cluster(&self, cluster: Cluster) -> Result<()>;

    /// Removes a cluster from the list, if it is there. Its log, progress and incidents stay.
    async fn remove_cluster(&self, cluster: &ClusterName) -> Result<()>;

    /// Every cluster, in name order.
    async fn clusters(&self) -> Result<Vec<Cluster>>;

    /// Keeps a small value, which the store does not look into, under a kind and a name, in place
    /// of any before it. Retention never takes it. The `REGISTERED_*` constants bound it.
    async fn register(&self, kind: &str, name: &str, value: Vec<u8>) -> Result<()>;

    /// Removes what is registered under a kind and a name, and says whether anything was.
    async fn unregister(&self, kind: &str, name: &str) -> Result<bool>;

    /// All that is registered under a kind, by name.
    async fn registered(&self, kind: &str) -> Result<BTreeMap<String, Vec<u8>>>;

    /// Lets go of what is too old or too much. Call it about once a minute.
    async fn enforce_retention(&self, now: Timestamp) -> Result<RetentionReport>;

    /// Seals a part of the log that takes no more appends, which makes it small and quick to search,
    /// and says whether there was one. Call it about once a second.
    async fn seal(&self) -> Result<bool>;

    /// Joins some sealed parts, and says whether any were due. This may take minutes, while all
    /// other calls go on. Once they are two days old it thins their samples and probes: away from
    /// incidents, a series keeps its extremes, and the values between those are interpolated.
    async fn compact(&self, now: Timestamp) -> Result<bool>;

    /// How much is held.
    async fn usage(&self) -> Result<Usage>;

    /// What is wrong now. It is cheap enough to ask every second.
    async fn condition(&self) -> Result<Condition>;

    /// Writes all that was durable at the call to `out`, with the caller's `own` files, while other
    /// calls go on. What is damaged is left out. `out` may block; one backup runs at a time.
    async fn back_up(&self, out: Box<dyn Write + Send>, own: Vec<OwnFile>) -> Result<Inspection>;

    /// Finishes what was begun and releases the storage. Later calls fail.
    async fn close(&self) -> Result<()>;
}
