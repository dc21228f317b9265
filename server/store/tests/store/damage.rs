//! Files that are not as they were written.

use std::fs;
use std::path::Path;

use fleetdiag_store::{Error, Limit, Options, Position, Progress, Scan, SledStore, Store};
use tempfile::TempDir;

use crate::support::*;

/// A closed store with entries 1, 2 and 3 in a partition each, of which the last is hot.
async fn three_partitions() -> (TempDir, Position) {
    let (dir, store) = fresh();
    for n in 1..=3 {
        append_all(&store, [bulky(n, n as i64 * DAY, 20_000)]).await;
    }
    let end = store.read(&lab(), Position::START, Limit::default()).await.unwrap().next;
    store.close().await.unwrap();
    (dir, end)
}

fn flip_a_bit(file: &Path, offset: usize) {
    let mut bytes = fs::read(file).unwrap();
    bytes[offset] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn a_damaged_partition_is_set_aside_and_the_rest_is_served() {
    let harms: [fn(&Path); 4] = [
        |partition| flip_a_bit(&partition.join("db"), 10_000),
        |partition| fs::write(partition.join("db"), "").unwrap(),
        |partition| fs::write(partition.join("db"), noise(1, 100_000)).unwrap(),
        |partition| fs::remove_dir_all(partition).unwrap(),
    ];
    for harm in harms {
        let (dir, _) = three_partitions().await;
        harm(&partitions(&dir)[1]);
        let store = open(&dir);

        // Neither opening the store nor a scan of other days looks into it.
        let recent = store.scan(Scan::new(lab()).between(Some(at(3 * DAY)), None)).await.unwrap();
        assert_eq!((sequences(&recent.entries), recent.hole), (vec![3], false));
        assert!(store.usage().await.unwrap().set_aside.is_empty());

        let read = store.read(&lab(), Position::START, Limit::default()).await.unwrap();
        assert_eq!((sequences(&read.entries), read.hole), (vec![1, 3], true));
        // A page ends before it would open another partition.
        let newer = store.scan(Scan::new(lab())).await.unwrap();
        assert_eq!((sequences(&newer.entries), newer.hole), (vec![3], false));
        let older = store.scan(Scan::new(lab()).before(newer.next)).await.unwrap();
        assert_eq!((sequences(&older.entries), older.hole), (vec![1], true));

        store.close().await.unwrap();
        let store = open(&dir);
        assert_eq!(store.usage().await.unwrap().set_aside[0].first_receipt, at(2 * DAY));
        store.enforce_retention(at(40 * DAY)).await.unwrap();
        assert!(store.usage().await.unwrap().set_aside.is_empty());
    }
}

#[tokio::test]
async fn the_log_goes_on_past_a_damaged_hot_partition() {
    let (dir, cursor) = three_partitions().await;
    flip_a_bit(&partitions(&dir)[2].join("db"), 10_000);
    let store = open(&dir);
    assert_eq!(store.usage().await.unwrap().set_aside.len(), 1);
    assert_eq!(mark(&store, "a", 1).await, 3);

    append_all(&store, [entry("a", 4, 4 * DAY), entry("a", 5, 5 * DAY)]).await;
    let page = store.read(&lab(), cursor, Limit::default()).await.unwrap();
    assert_eq!(sequences(&page.entries), [4, 5]);
    let since = |day| Scan::new(lab()).between(Some(at(day * DAY)), None);
    let before = store.scan(since(3)).await.unwrap().next;
    assert!(before.is_some() && store.scan(since(3).before(before)).await.unwrap().hole);
    assert!(!store.scan(since(5)).await.unwrap().hole);
}

#[tokio::test]
async fn a_damaged_checkpoint_is_reported_and_can_be_replaced() {
    let (dir, store) = fresh();
    let progress = Progress { position: Position(1), checkpoint: noise(1, 100) };
    store.commit(&lab(), progress.clone(), Vec::new(), at(0)).await.unwrap();
    flip_a_bit(&children(dir.path().join("checkpoints"))[0], 50);
    assert!(matches!(store.progress(&lab()).await, Err(Error::Damaged { .. })));

    store.commit(&lab(), progress.clone(), Vec::new(), at(0)).await.unwrap();
    assert_eq!(store.progress(&lab()).await, Ok(Some(progress)));
}

#[tokio::test]
async fn without_a_sound_manifest_nothing_is_opened_or_deleted() {
    let harms: [fn(&Path); 2] = [|file| flip_a_bit(file, 9), |file| fs::remove_file(file).unwrap()];
    for harm in harms {
        let (dir, _) = three_partitions().await;
        harm(&dir.path().join("manifest"));
        assert!(matches!(SledStore::open(&dir, Options::default()), Err(Error::Damaged { .. })));
        assert_eq!(partitions(&dir).len(), 3);
    }
}

#[tokio::test]
async fn a_catalog_that_has_lost_its_last_change_opens_only_when_that_is_accepted() {
    let (dir, store) = fresh();
    store.register("user", "eve", b"admin".into()).await.unwrap();
    store.register("user", "eve", b"revoked".into()).await.unwrap();
    store.close().await.unwrap();
    let log = dir.path().join("catalog/db");
    let last = fs::read(&log).unwrap().windows(7).rposition(|bytes| bytes == b"revoked");
    flip_a_bit(&log, last.unwrap());

    let refusal = SledStore::open(&dir, Options::default()).unwrap_err();
    assert!(refusal.to_string().contains("lacks its last changes (1)"), "{refusal}");
    let folder = dir.path().to_owned();
    let inspection = tokio::task::spawn_blocking(|| SledStore::check(folder)).await.unwrap();
    assert_eq!(inspection.unwrap().damage, [refusal]);

    fs::remove_file(dir.path().join("catalog.count")).unwrap();
    assert_eq!(open(&dir).registered("user").await.unwrap()["eve"], b"admin");
}
