//! The store that lives in one local folder. `docs/storage.md` describes its files.

pub(crate) mod backup;
mod catalog;
pub(crate) mod db;
mod export;
mod history;
mod keyframes;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use fleetdiag_model::{Capture, KeptSample, Recording};
use fleetdiag_model::{Cluster, ClusterName, Incident, Note, Reporter, SpoolId};
use jiff::Timestamp;

use self::catalog::Catalog;
pub(crate) use self::export::Export;
use self::history::{Compactor, Shelf, Writer};
pub(crate) use self::history::{Part, PartContent};
use self::keyframes::Keyframes;
use crate::catalog::{Desk, Incidents, Kind, Tree, captures};
use crate::folder::Folder;
use crate::format::marks::Series;
use crate::lanes::{Lane, Lanes, off_thread};
use crate::options::THINNING_AGE;
use crate::{
    Attachment, Condition, Entry, Error, IncidentFilter, IncidentStamp, Inspection, Keyframe,
    Limit, Options, OwnFile, Page, Position, Progress, Receipt, Result, RetentionReport, Revision,
    Scan, ScanPage, Store, Usage,
};

const BATCH_BYTES_USUAL: u64 = 1 << 20;

/// A [`Store`] in a local folder, which one process has open at a time.
pub struct SledStore {
    parts: Arc<Parts>,
    lanes: Lanes,
}

struct Parts {
    writer: Writer,
    shelf: Arc<Shelf>,
    catalog: Catalog,
    keyframes: Keyframes,
    options: Options,
    folder: Arc<Folder>,
    is_closing: AtomicBool,
}

impl Parts {
    fn open(folder: Folder, options: Options) -> Result<Self> {
        let folder = Arc::new(folder);
        let catalog = Catalog::open(&folder, &options)?;
        let keyframes = Keyframes::open(&folder, options.free_bytes_min)?;
        let (writer, shelf) = Writer::start(&folder, options.clone())?;
        Ok(Self { writer, shelf, catalog, keyframes, options, folder, is_closing: false.into() })
    }

    fn compactor(&self) -> Compactor<'_> {
        let Self { writer, shelf, catalog, options, is_closing, .. } = self;
        Compactor { writer, shelf, catalog, options, is_closing }
    }

    fn close(&self) -> Result<()> {
        let stopped = self.writer.stop();
        self.catalog.close();
        self.folder.keep_reserve(self.options.free_bytes_min);
        stopped.and(self.folder.release())
    }

    /// Of all but the log.
    fn other_bytes(&self) -> u64 {
        self.catalog.disk_bytes() + self.keyframes.disk_bytes()
    }
}

impl SledStore {
    /// Opens the store in `dir`, or makes one if `dir` is missing or empty. This blocks.
    ///
    /// Afterwards the caller may keep files of its own in `dir`.
    pub fn open(dir: impl AsRef<Path>, options: Options) -> Result<Self> {
        options.check()?;
        let parts = Arc::new(Parts::open(Folder::claim(dir.as_ref())?, options)?);
        parts.folder.keep_reserve(parts.options.free_bytes_min);
        Ok(Self { parts, lanes: Lanes::new() })
    }

    pub(crate) fn open_existing(dir: &Path) -> Result<Self> {
        let parts = Parts::open(Folder::claim_existing(dir)?, Options::default())?;
        Ok(Self { parts: Arc::new(parts), lanes: Lanes::new() })
    }

    /// Makes a data folder in `dir`, which must be missing or empty, of what [`Store::back_up`]
    /// wrote. If that fails, `dir` is left empty. This blocks.
    pub fn restore(dir: impl AsRef<Path>, backup: impl Read) -> Result<()> {
        backup::restore(dir.as_ref(), backup)
    }

    /// Reads all of the store in `dir`, which no process may have open. Like any reader, it sets a
    /// damaged partition aside. This blocks, and must not be called on an async thread.
    pub fn check(dir: impl AsRef<Path>) -> Result<Inspection> {
        let (folder, mut unopened) = (Folder::claim_existing(dir.as_ref())?, Inspection::default());
        let Some(parts) = unopened.sound(Parts::open(folder, Options::default()))? else {
            return Ok(unopened);
        };
        let inspection = parts.check();
        parts.close().and(inspection)
    }

    async fn run<T: Send + 'static>(
        &self,
        lane: &Lane,
        work: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let parts = Arc::clone(&self.parts);
        lane.run(move || parts.folder.check_sound().and_then(|()| work(&parts))).await
    }

    async fn look_up<T: Send + 'static>(
        &self,
        look: impl FnOnce(&dyn Tree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.lanes.lookups, |parts| parts.catalog.read(look)).await
    }

    async fn edit<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&Catalog) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.lanes.commits, |parts| parts.catalog.edit(edit)).await
    }
}

impl fmt::Debug for SledStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SledStore").field("folder", &self.parts.folder).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SledStore {
    fn append(&self, entry: Entry) -> Receipt {
        self.parts.writer.queue.append(entry)
    }

    async fn acknowledged(
        &self,
        cluster: &ClusterName,
        reporter: &Reporter,
        spool: SpoolId,
    ) -> Result<u64> {
        let series = Series { cluster: cluster.clone(), reporter: reporter.clone(), spool };
        self.parts.writer.queue.acknowledged(series).await
    }

    async fn read(&self, cluster: &ClusterName, after: Position, limit: Limit) -> Result<Page> {
        self.parts.folder.check_sound()?;
        if !self.lanes.reads.is_closed() && !self.parts.shelf.has_more(cluster, after) {
            return Ok(Page { next: after, ..Page::default() });
        }
        let cluster = cluster.clone();
        self.run(&self.lanes.reads, move |parts| parts.shelf.read(&cluster, after, limit)).await
    }

    async fn scan(&self, scan: Scan) -> Result<ScanPage> {
        self.run(&self.lanes.scans, move |parts| parts.shelf.scan(&scan)).await
    }

    async fn commit(
        &self,
        cluster: &ClusterName,
        progress: Progress,
        revisions: Vec<Incident>,
        now: Timestamp,
    ) -> Result<()> {
        let cluster = cluster.clone();
        let commit = move |parts: &Parts| parts.catalog.commit(&cluster, &progress, revisions, now);
        self.run(&self.lanes.commits, commit).await
    }

    async fn progress(&self, cluster: &ClusterName) -> Result<Option<Progress>> {
        let cluster = cluster.clone();
        self.run(&self.lanes.commits, move |parts| parts.catalog.progress(&cluster)).await
    }

    async fn keep_keyframe(&self, cluster: &ClusterName, keyframe: Keyframe) -> Result<()> {
        let cluster = cluster.clone();
        self.run(&self.lanes.commits, move |parts| parts.keyframes.keep(&cluster, keyframe)).await
    }

    async fn keyframe_times(&self, cluster: &ClusterName) -> Result<Vec<Timestamp>> {
        let cluster = cluster.clone();
        self.run(&self.lanes.lookups, move |parts| Ok(parts.keyframes.times(&cluster))).await
    }

    async fn keyframe(&self, cluster: &ClusterName, time: Timestamp) -> Result<Option<Keyframe>> {
        let cluster = cluster.clone();
        self.run(&self.lanes.scans, move |parts| parts.keyframes.get(&cluster, time)).await
    }

    async fn add_incidents(
        &self,
        cluster: &ClusterName,
        incidents: Vec<Incident>,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        let cluster = cluster.clone();
        self.edit(move |desk| desk.add_incidents(&cluster, incidents, now)).await
    }

    async fn incident_at(
        &self,
        id: &str,
        clusters: Vec<ClusterName>,
        time: Timestamp,
    ) -> Result<Option<Incident>> {
        let id = id.to_owned();
        self.look_up(move |tree| Incidents(tree).get_at(&id, &clusters, time)).await
    }

    async fn incident(&self, id: &str) -> Result<Option<Incident>> {
        let id = id.to_owned();
        self.look_up(move |tree| Incidents(tree).get(&id, None)).await
    }

    async fn incident_among(
        &self,
        id: &str,
        clusters: Vec<ClusterName>,
    ) -> Result<Option<Incident>> {
        let id = id.to_owned();
        self.look_up(move |tree| Incidents(tree).get(&id, Some(&clusters))).await
    }

    async fn revisions(&self, id: &str, limit: usize) -> Result<Vec<Revision>> {
        let id = id.to_owned();
        self.look_up(move |tree| Incidents(tree).revisions(&id, limit)).await
    }

    async fn incidents(&self, filter: IncidentFilter) -> Result<Vec<Incident>> {
        self.look_up(move |tree| Incidents(tree).list(&filter)).await
    }

    async fn incident_stamps(&self, filter: IncidentFilter) -> Result<Vec<IncidentStamp>> {
        self.look_up(move |tree| Incidents(tree).stamps(&filter)).await
    }

    async fn add_note(
        &self,
        cluster: &ClusterName,
        id: &str,
        note: Note,
    ) -> Result<Option<String>> {
        let (cluster, id) = (cluster.clone(), id.to_owned());
        self.edit(move |desk| desk.add_note(&cluster, &id, note)).await
    }

    async fn notes(&self, incidents: Vec<(ClusterName, String)>) -> Result<Vec<Vec<Note>>> {
        self.look_up(move |tree| Incidents(tree).notes_of(&incidents)).await
    }

    async fn put_capture(&self, capture: Capture, attachment: Option<Attachment>) -> Result<()> {
        self.edit(move |desk| captures::put(desk, capture, attachment)).await
    }

    async fn captures(&self, cluster: &ClusterName, id: &str) -> Result<Vec<Capture>> {
        let (cluster, id) = (cluster.clone(), id.to_owned());
        self.look_up(move |tree| captures::of_incident(tree, &cluster, &id)).await
    }

    async fn unsettled_captures(&self) -> Result<Vec<Capture>> {
        self.look_up(captures::unsettled).await
    }

    async fn recording(&self, capture: &Capture) -> Result<Option<Recording>> {
        let capture = capture.clone();
        self.run(&self.lanes.scans, move |parts| captures::recording(&parts.catalog, &capture))
            .await
    }

    async fn kept_samples(&self, capture: &Capture) -> Result<Vec<KeptSample>> {
        let capture = capture.clone();
        self.run(&self.lanes.scans, move |parts| captures::kept_samples(&parts.catalog, &capture))
            .await
    }

    async fn put_cluster(&self, cluster: Cluster) -> Result<()> {
        self.edit(move |desk| desk.put_cluster(&cluster)).await
    }

    async fn remove_cluster(&self, cluster: &ClusterName) -> Result<()> {
        let cluster = cluster.clone();
        self.edit(move |desk| desk.remove_cluster(&cluster)).await
    }

    async fn clusters(&self) -> Result<Vec<Cluster>> {
        self.run(&self.lanes.lookups, |parts| parts.catalog.clusters()).await
    }

    async fn register(&self, kind: &str, name: &str, value: Vec<u8>) -> Result<()> {
        let (kind, name) = (kind.to_owned(), name.to_owned());
        self.edit(move |desk| desk.register(&kind, &name, &value)).await
    }

    async fn unregister(&self, kind: &str, name: &str) -> Result<bool> {
        let (kind, name) = (kind.to_owned(), name.to_owned());
        self.edit(move |desk| desk.unregister(&kind, &name)).await
    }

    async fn registered(&self, kind: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let kind = kind.to_owned();
        self.look_up(move |tree| Kind::new(tree, &kind)?.list()).await
    }

    async fn enforce_retention(&self, now: Timestamp) -> Result<RetentionReport> {
        let other_bytes = self.run(&self.lanes.lookups, |parts| Ok(parts.other_bytes())).await?;
        let report = self.parts.writer.retain(now, other_bytes).await?;
        let has_evicted = report.partitions_evicted > 0;
        let forget = move |parts: &Parts| {
            let by_age = now.checked_sub(parts.options.retention_age).unwrap_or(Timestamp::MIN);
            let by_size = has_evicted.then(|| parts.shelf.usage().oldest_receipt.unwrap_or(now));
            let thinned = now.checked_sub(THINNING_AGE).unwrap_or(Timestamp::MIN);
            parts.keyframes.forget(by_size.map_or(by_age, |it| it.max(by_age)), thinned)?;
            parts.folder.keep_reserve(parts.options.free_bytes_min);
            // These are writes, so they wait for room.
            let prune = |desk: &Catalog| {
                let report = desk.prune(now, &parts.options, report.clone())?;
                Ok(RetentionReport {
                    captures_evicted: captures::prune(desk, &parts.options)?,
                    ..report
                })
            };
            match parts.catalog.edit(prune) {
                Err(Error::LowDisk { .. }) => Ok(report),
                other => other,
            }
        };
        self.run(&self.lanes.commits, forget).await
    }

    async fn seal(&self) -> Result<bool> {
        self.run(&self.lanes.seals, |parts| parts.compactor().seal()).await
    }

    async fn compact(&self, now: Timestamp) -> Result<bool> {
        self.run(&self.lanes.compactions, move |parts| parts.compactor().compact(now)).await
    }

    async fn usage(&self) -> Result<Usage> {
        self.run(&self.lanes.lookups, |parts| {
            let history = parts.shelf.usage();
            Ok(Usage { bytes: history.bytes + parts.other_bytes(), ..history })
        })
        .await
    }

    async fn condition(&self) -> Result<Condition> {
        self.run(&self.lanes.lookups, |parts| {
            // Within this of the floor, some batches fit and others do not.
            let needed = parts.options.free_bytes_min.saturating_add(BATCH_BYTES_USUAL);
            let refusal = parts.folder.require_free(needed).err();
            Ok(Condition { refusal, set_aside: parts.shelf.set_aside(), ..Condition::default() })
        })
        .await
    }

    async fn back_up(&self, out: Box<dyn Write + Send>, own: Vec<OwnFile>) -> Result<Inspection> {
        self.run(&self.lanes.backups, move |parts| parts.back_up(out, &own)).await
    }

    async fn close(&self) -> Result<()> {
        // A call that is stuck in a failed database would never give its permit back.
        self.parts.folder.check_sound()?;
        self.parts.is_closing.store(true, Ordering::Relaxed);
        self.lanes.close().await;
        let parts = Arc::clone(&self.parts);
        off_thread(move || parts.close()).await
    }
}
