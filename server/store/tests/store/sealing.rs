//! Sealed, joined and thinned history, against the entries that went in.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use fastrand::Rng;
use fleetdiag_model::{
    Body, Check, CheckState, Entity, Event, Gap, Line, Network, PathProbe, Probes, Record,
    Reporter, Sample, SignedDuration, Timestamp,
};
use fleetdiag_store::{Content, Entry, Limit, Needle, Scan, ScanPage, SledStore, Store, Tallied};
use tempfile::{NamedTempFile, TempDir};

use crate::support::*;

const NODES: [&str; 3] = ["a", "b", "c"];
const ROUNDS: i64 = 500;

fn numbers(rng: &mut Rng, round: i64) -> Sample {
    let used = if round == 77 { 0.99 } else { 0.2 + rng.f64() / 10.0 };
    let sent = round * 1000 + rng.i64(0..900) + if round > 300 { 50_000 } else { 0 };
    Sample::from_iter([("memory.used", used), ("sent_total", sent as f64), ("limit", 4096.0)])
}

fn record(rng: &mut Rng, time: Timestamp) -> Record {
    let mut line = Line::new(format!("é\nfailed to stop {:x}", rng.u32(..)));
    (line.count, line.pod) = (rng.u64(1..4), rng.bool().then(|| Entity::pod("dns", "dns-1")));
    line.until = rng.bool().then_some(time + SignedDuration::from_secs(4));
    let mut path = PathProbe::default();
    (path.sent, path.round_trip) = (5, rng.bool().then(|| Duration::from_micros(rng.u64(..9999))));
    let bodies: [Body; 6] = [
        line.into(),
        Line::new("").into(),
        Event::new(Entity::node("a"), "Evicted", format!("stop {}", rng.u8(..))).into(),
        Probes::new(Network::Pod, vec![path]).into(),
        Check::new("logs.pods", *rng.choice(&[CheckState::Ok, CheckState::Blind]).unwrap(), "")
            .into(),
        Gap::new("too fast", Some(2)).into(),
    ];
    let mut record =
        Record::new(*rng.choice(&["kmsg", "x.log"]).unwrap(), rng.choice(bodies).unwrap());
    (record.time, record.line) =
        ((rng.u8(..9) > 0).then_some(time), rng.bool().then(|| rng.u64(..)));
    record
}

/// Every ten seconds a sample of each node, among records of every sort. Node `c` misses a while.
pub(crate) fn history() -> Vec<Entry> {
    let mut rng = Rng::with_seed(1);
    let rounds = (0..ROUNDS).flat_map(|round| NODES.map(|node| (round, node)));
    let heard = rounds.filter(|(round, node)| *node != "c" || !(100..130).contains(round));
    let make = |(round, node): (i64, &str)| {
        let mut entry = entry(node, round as u64 + 1, round * 10);
        entry.received += SignedDuration::from_nanos(rng.i64(0..999_999_999));
        let time = entry.received - SignedDuration::from_micros(rng.i64(0..9));
        let records = &mut entry.batch.records;
        *records = (0..rng.usize(..3)).map(|_| record(&mut rng, time)).collect();
        let sample = Record::new("node", numbers(&mut rng, round)).at(time);
        records.insert(rng.usize(..=records.len()), sample);
        entry
    };
    let mut entries: Vec<_> = heard.map(make).collect();
    let mut odd = edited(entry("b", 1, ROUNDS * 10), |it| it.reporter = Reporter::Watcher);
    (odd.batch.closed.wall, odd.batch.closed.since_boot) = (Timestamp::MIN, Duration::MAX);
    entries.push(odd.clone());
    (odd.batch.sequence, odd.batch.records, odd.correction) =
        (u64::MAX, vec![], SignedDuration::MIN);
    entries.push(odd);
    entries
}

/// A store that holds `entries` in many small partitions, none of them sealed.
async fn holding(entries: &[Entry]) -> (TempDir, SledStore) {
    let (dir, store) = fresh();
    for some in entries.chunks(400) {
        append_to_be_sealed(&store, some).await;
    }
    (dir, store)
}

async fn append_to_be_sealed(store: &dyn Store, entries: &[Entry]) {
    append_all(store, entries.to_vec()).await;
    assert!(store.enforce_retention(at(2 * DAY)).await.unwrap().rotated);
}

/// Leaves `entries` in several sealed partitions.
pub(crate) async fn seal_in_parts(store: &dyn Store, entries: &[Entry]) {
    for some in entries.chunks(400) {
        append_to_be_sealed(store, some).await;
        seal_all(store).await;
    }
}

pub(crate) async fn sealed_history_gives_the_same_answers(store: &dyn Store) {
    let entries = history();
    let (_dir, unsealed) = holding(&entries).await;
    let expected = answers(&unsealed).await;
    seal_in_parts(store, &entries[..1200]).await;
    append_all(store, entries[1200..].to_vec()).await;
    assert!(answers(store).await == expected);

    let partitions = store.usage().await.unwrap().partitions;
    compact_all(store, DAY).await;
    assert!(store.usage().await.unwrap().partitions < partitions);
    assert!(answers(store).await == expected);
    assert!(read_all(store, Limit::entries(333)).await == entries);
}

pub(crate) async fn seal_all(store: &dyn Store) {
    while store.seal().await.unwrap() {}
}

pub(crate) async fn compact_all(store: &dyn Store, second: i64) {
    seal_all(store).await;
    while store.compact(at(second)).await.unwrap() {}
}

pub(crate) async fn scan_all(store: &dyn Store, mut scan: Scan) -> ScanPage {
    let mut whole = ScanPage::default();
    loop {
        let page = store.scan(scan.clone()).await.unwrap();
        whole.entries.extend(page.entries);
        whole.tallies.extend(page.tallies);
        (whole.hole, whole.is_thinned) =
            (whole.hole | page.hole, whole.is_thinned | page.is_thinned);
        scan.before = page.next;
        if scan.before.is_none() {
            return whole;
        }
    }
}

/// The entries, and what the tallies come to, of scans of every kind.
pub(crate) async fn answers(store: &dyn Store) -> Vec<(Vec<Entry>, BTreeMap<String, u64>)> {
    let needle = |text: &'static str| {
        Content::Matches(Needle::new(move |it| it.contains(text), &[vec![text.into()]]))
    };
    let contents = [Content::Records, Content::Samples, Content::Text, Content::Tallies];
    let more = [Content::TalliesByFile, needle("failed to stop a"), needle("Evicted: stop 1")];
    let mut answers = Vec::new();
    for content in contents.into_iter().chain(more) {
        for (node, since, until, limit) in [
            (None, None, None, Limit::default()),
            (Some("c".to_owned()), None, None, Limit::entries(150)),
            (None, Some(at(900)), Some(at(3599)), Limit::bytes(50_000)),
        ] {
            let content = content.clone();
            let page = scan_all(
                store,
                Scan::new(lab()).about(node).between(since, until).only(content).limit(limit),
            );
            let ScanPage { entries, tallies, .. } = page.await;
            let mut sums = BTreeMap::new();
            for tally in tallies {
                let key = format!("{} {:?} {:?}", tally.reporter, tally.node, tally.kind);
                if tally.kind == Tallied::Samples {
                    let minutes = tally.first.as_second() / 60..=tally.last.as_second() / 60;
                    sums.extend(minutes.map(|minute| (format!("{key} {minute}"), 1)));
                } else {
                    *sums.entry(key).or_default() +=
                        (tally.records << 32) + tally.count.unwrap_or(0);
                }
            }
            assert!(!entries.is_empty() || !sums.is_empty());
            answers.push((entries, sums));
        }
    }
    answers
}

#[tokio::test]
async fn sealing_and_joining_change_no_answer() {
    let entries = history();
    let (dir, store) = holding(&entries).await;
    let (unsealed, bytes) = (answers(&store).await, store.usage().await.unwrap().bytes);

    seal_all(&store).await;
    assert_eq!(partitions(&dir).iter().filter(|path| path.is_file()).count(), 4);
    assert!(store.usage().await.unwrap().bytes < bytes);
    assert!(answers(&store).await == unsealed);

    compact_all(&store, DAY).await;
    store.close().await.unwrap();
    let store = open(&dir);
    assert_eq!(partitions(&dir).len(), 2);
    assert!(answers(&store).await == unsealed);
    for limit in [Limit::entries(333), Limit::bytes(1)] {
        assert!(read_all(&store, limit).await == entries);
    }
    assert_eq!(mark(&store, "a", 1).await, ROUNDS as u64);
}

pub(crate) async fn a_scan_goes_on_while_its_partitions_are_replaced(store: &dyn Store) {
    let entries = history();
    seal_in_parts(store, &entries).await;
    let expected = scan_all(store, Scan::new(lab())).await.entries;
    let scan = Scan::new(lab()).limit(Limit::entries(50));
    let first = store.scan(scan.clone()).await.unwrap();
    let (rest, ()) =
        tokio::join!(scan_all(store, scan.before(first.next)), compact_all(store, DAY));
    assert!([first.entries, rest.entries].concat() == expected);
}

fn series(entries: &[Entry], node: &str, name: &str) -> Vec<f64> {
    let own = entries.iter().filter(|entry| entry.reporter.to_string() == format!("node/{node}"));
    let value = |record: &Record| match &record.body {
        Body::Sample(sample) => sample.get(name),
        _ => None,
    };
    own.flat_map(|entry| &entry.batch.records).filter_map(value).collect()
}

pub(crate) async fn thinning_keeps_extremes_totals_text_and_all_around_an_incident(
    store: &dyn Store,
) {
    let entries = history();
    seal_in_parts(store, &entries).await;
    let mut incident = incident("one", -2600, Some(-2600));
    incident.nodes = vec!["b".into()];
    revise(store, vec![incident], 0).await;
    let text = || scan_all(store, Scan::new(lab()).only(Content::Text));
    compact_all(store, 2 * DAY).await;
    let before = text().await;
    assert!(!before.is_thinned && read_all(store, Limit::default()).await == entries);

    compact_all(store, 4 * DAY).await;
    let (after, thinned) = (text().await, read_all(store, Limit::default()).await);
    assert!(after.is_thinned && after.entries == before.entries);
    assert_eq!(sequences(&thinned), sequences(&entries));
    let range = |values: &[f64]| {
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap())
    };
    let steps = |values: &[f64]| Vec::from_iter(values.windows(2).map(|it| it[1] - it[0]));
    for name in ["memory.used", "sent_total"] {
        let [old, new] = [&entries, &thinned].map(|entries| series(entries, "a", name));
        assert_eq!((range(&new), range(&steps(&new))), (range(&old), range(&steps(&old))));
        assert_eq!((new.len(), new.last()), (old.len(), old.last()));
        assert!(old.iter().zip(&new).filter(|(old, new)| old == new).count() < old.len() / 3);

        let [old, new] = [&entries, &thinned].map(|entries| series(entries, "b", name));
        assert!(old[..100] == new[..100] && old[100..] != new[100..]);
    }
    // A spike does not spread.
    assert_eq!(series(&thinned, "a", "memory.used").iter().filter(|it| **it > 0.3).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_has_sealed_history_and_a_start_removes_what_a_crash_left() {
    let entries = history();
    let (_dir, store) = holding(&entries).await;
    let file = NamedTempFile::new().unwrap();
    seal_all(&store).await;
    let backing_up = store.back_up(Box::new(file.reopen().unwrap()), Vec::new());
    tokio::join!(backing_up, compact_all(&store, DAY)).0.unwrap();

    let dir = TempDir::new().unwrap();
    SledStore::restore(&dir, file.reopen().unwrap()).unwrap();
    let listed = partitions(&dir);
    for extension in ["7", "7.new"] {
        fs::copy(&listed[0], listed[0].with_extension(extension)).unwrap();
    }
    assert!(read_all(&open(&dir), Limit::default()).await == entries);
    assert_eq!(partitions(&dir), listed);
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_to_a_sealed_partition_is_a_hole_and_is_never_joined_away() {
    let entries = history();
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [Harm; 3] = [
        |mut bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            Some(bytes)
        },
        |bytes| Some(bytes[..bytes.len() - 1].to_vec()),
        |_| None,
    ];
    for harm in harms {
        let (dir, store) = holding(&entries).await;
        seal_all(&store).await;
        let second = partitions(&dir).remove(1);
        match harm(fs::read(&second).unwrap()) {
            Some(bytes) => fs::write(second, bytes).unwrap(),
            None => fs::remove_file(second).unwrap(),
        }
        compact_all(&store, DAY).await;
        assert_eq!(store.condition().await.unwrap().set_aside.len(), 1);
        assert!(scan_all(&store, Scan::new(lab())).await.hole);
        let rest = [&entries[..400], &entries[800..]].concat();
        assert!(read_all(&store, Limit::default()).await == rest);
    }
}

#[tokio::test]
async fn tallies_that_are_too_large_to_store_are_counted_when_asked_for() {
    let long_winded = |number: u64| {
        let mut entry = entry("a", number, 0);
        entry.batch.records[0].source = format!("{number}{}", "/".repeat(100_000));
        entry
    };
    let (_dir, store) = holding(&Vec::from_iter((1..=200).map(long_winded))).await;
    seal_all(&store).await;
    let scan = Scan::new(lab()).only(Content::Tallies).limit(Limit::entries(10));
    assert_eq!(store.scan(scan.clone()).await.unwrap().tallies.len(), 10);
    assert_eq!(scan_all(&store, scan).await.tallies.len(), 200);
}
