//! Entries, incidents and stores for tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleetdiag_model::{
    Batch, ClockReading, ClusterName, Entity, Finding, Incident, IncidentState, Line, Record,
    Reporter, SpoolId, Timestamp,
};
use fleetdiag_store::{
    Appended, Entry, IncidentFilter, Limit, Options, Position, Progress, SledStore, Store,
};
use tempfile::TempDir;

pub(crate) const DAY: i64 = 24 * 60 * 60;

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub(crate) fn lab() -> ClusterName {
    "lab".parse().unwrap()
}

pub(crate) fn open(dir: &TempDir) -> SledStore {
    SledStore::open(dir, Options::default()).unwrap()
}

pub(crate) fn fresh() -> (TempDir, SledStore) {
    let dir = TempDir::new().unwrap();
    let store = open(&dir);
    (dir, store)
}

/// One line from `node` in the lab, written and received at `second`.
pub(crate) fn entry(node: &str, sequence: u64, second: i64) -> Entry {
    let closed = ClockReading::new(at(second), "b", Duration::ZERO);
    let record = Record::new("kmsg", Line::new("link down")).at(at(second)).on(node);
    let (reporter, batch) =
        (Reporter::Node(node.parse().unwrap()), Batch::new(sequence, closed, vec![record]));
    Entry::new(lab(), reporter, SpoolId(1), batch, at(second))
}

pub(crate) fn edited<T>(mut value: T, edit: impl FnOnce(&mut T)) -> T {
    edit(&mut value);
    value
}

/// An entry of node `a` with a line of `bytes` that hardly compress.
pub(crate) fn bulky(sequence: u64, second: i64, bytes: usize) -> Entry {
    let mut entry = entry("a", sequence, second);
    entry.batch.records[0].body = Line::new(text(sequence, bytes)).into();
    entry
}

/// It hardly compresses.
pub(crate) fn text(seed: u64, bytes: usize) -> String {
    noise(seed, bytes).into_iter().map(|byte| char::from(byte & 0x7f)).collect()
}

pub(crate) fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

/// Appends all at once, so that they share commits.
pub(crate) async fn append_all(store: &dyn Store, entries: impl IntoIterator<Item = Entry>) {
    let receipts: Vec<_> = entries.into_iter().map(|entry| store.append(entry)).collect();
    for receipt in receipts {
        assert_eq!(receipt.await, Ok(Appended::Stored));
    }
}

pub(crate) async fn read_all(store: &dyn Store, limit: Limit) -> Vec<Entry> {
    let (mut entries, mut after) = (Vec::new(), Position::START);
    loop {
        let page = store.read(&lab(), after, limit).await.unwrap();
        if page.entries.is_empty() {
            return entries;
        }
        entries.extend(page.entries);
        after = page.next;
    }
}

pub(crate) fn sequences(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.batch.sequence).collect()
}

pub(crate) async fn mark(store: &dyn Store, node: &str, spool: u64) -> u64 {
    let reporter = Reporter::Node(node.parse().unwrap());
    store.acknowledged(&lab(), &reporter, SpoolId(spool)).await.unwrap()
}

pub(crate) fn incident(id: &str, started: i64, ended: Option<i64>) -> Incident {
    let mut incident = Incident::new(id, "lab", Finding::new("f1", "link", Entity::node("a")));
    incident.started = Some(at(started));
    incident.ended = ended.map(at);
    incident.state = if ended.is_some() { IncidentState::Resolved } else { IncidentState::Open };
    incident
}

pub(crate) async fn revise(store: &dyn Store, revisions: Vec<Incident>, second: i64) {
    store.commit(&lab(), Progress::default(), revisions, at(second)).await.unwrap();
}

pub(crate) async fn ids(store: &dyn Store, filter: IncidentFilter) -> Vec<String> {
    store.incidents(filter).await.unwrap().into_iter().map(|incident| incident.id).collect()
}

pub(crate) fn children(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub(crate) fn partitions(dir: &TempDir) -> Vec<PathBuf> {
    children(dir.path().join("partitions"))
}
