//! Rotation, retention and disk space.

use fleetdiag_model::SignedDuration;
use fleetdiag_store::{IncidentFilter, Limit, Options, Position, Progress, SledStore, Store};
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn age_counts_from_receipt() {
    let (dir, store) = fresh();
    for day in [0, 10, 20] {
        let years_old = entry("a", day as u64 + 1, -1000 * DAY);
        append_all(&store, [edited(years_old, |it| it.received = at(day * DAY))]).await;
    }
    let report = store.enforce_retention(at(30 * DAY)).await.unwrap();
    assert_eq!((report.rotated, report.partitions_expired), (true, 0));
    assert_eq!(store.enforce_retention(at(31 * DAY)).await.unwrap().partitions_expired, 1);

    let usage = store.usage().await.unwrap();
    assert_eq!((usage.partitions, usage.oldest_receipt), (2, Some(at(10 * DAY))));
    assert_eq!(partitions(&dir).len(), 2);
    assert_eq!(sequences(&read_all(&store, Limit::default()).await), [11, 21]);
}

#[tokio::test]
async fn the_smallest_size_limit_is_kept_by_dropping_the_oldest() {
    let dir = TempDir::new().unwrap();
    let retention_bytes = 64 << 20;
    let store =
        SledStore::open(&dir, Options::default().with_retention_bytes(retention_bytes)).unwrap();
    for n in 1..=40 {
        append_all(&store, [bulky(n, 0, 2 << 20)]).await;
        store.enforce_retention(at(0)).await.unwrap();
        assert!(store.usage().await.unwrap().bytes <= retention_bytes);
    }
    let kept = sequences(&read_all(&store, Limit::default()).await);
    assert!((5..40).contains(&kept.len()), "{kept:?}");
    assert_eq!(kept, (kept[0]..=40).collect::<Vec<_>>());
}

#[test]
fn limits_that_cannot_work_are_refused_with_the_minimum() {
    let dir = TempDir::new().unwrap();
    let refusal = |options| SledStore::open(&dir, options).unwrap_err().to_string();
    assert!(refusal(Options::default().with_retention_bytes(1)).ends_with("64 MiB"));
    let retention_age = SignedDuration::ZERO;
    assert!(refusal(Options::default().with_retention_age(retention_age)).ends_with("1m"));
}

#[tokio::test]
async fn marks_and_positions_survive_a_restart_with_no_partition_left() {
    let (dir, store) = fresh();
    append_all(&store, [entry("a", 1, 0)]).await;
    let cursor = store.read(&lab(), Position::START, Limit::default()).await.unwrap().next;
    store.enforce_retention(at(31 * DAY)).await.unwrap();
    store.close().await.unwrap();
    assert!(partitions(&dir).is_empty());

    let store = open(&dir);
    assert_eq!(mark(&store, "a", 1).await, 1);
    append_all(&store, [entry("a", 2, 31 * DAY)]).await;
    assert_eq!(store.read(&lab(), cursor, Limit::default()).await.unwrap().entries.len(), 1);
}

#[tokio::test]
async fn rewriting_a_checkpoint_does_not_grow_the_folder() {
    let (_dir, store) = fresh();
    let mut sizes = Vec::new();
    for n in 0..50 {
        let progress = Progress { position: Position(n), checkpoint: noise(n, 1 << 20) };
        store.commit(&lab(), progress, Vec::new(), at(0)).await.unwrap();
        sizes.push(store.usage().await.unwrap().bytes);
    }
    assert!(sizes[49] < sizes[0] + (64 << 10), "{sizes:?}");
}

#[tokio::test]
async fn incidents_yield_to_an_eighth_of_the_size_in_the_cluster_that_has_most() {
    let dir = TempDir::new().unwrap();
    let store = SledStore::open(&dir, Options::default().with_retention_bytes(64 << 20)).unwrap();
    let (quiet, oldest) = ("quiet".parse().unwrap(), vec![incident("other", 0, Some(1))]);
    store.commit(&quiet, Progress::default(), oldest, at(1)).await.unwrap();
    let large = |id: &str, ended| edited(incident(id, 0, ended), |it| it.title = text(1, 1 << 20));
    revise(&store, vec![incident("alias", 0, None)], 1).await;
    for second in 2..6 {
        let open = edited(large("open", None), |it| it.aliases = vec!["alias".into()]);
        revise(&store, vec![open], second).await;
    }
    for second in 10..20 {
        revise(&store, vec![large(&second.to_string(), Some(second))], second).await;
    }
    let evicted = async || store.enforce_retention(at(30)).await.unwrap().incidents_evicted;
    assert_eq!((evicted().await, evicted().await), (4, 0));

    assert_eq!(store.revisions("open", 9).await.unwrap().len(), 2);
    assert_eq!(store.incident("alias").await.unwrap().unwrap().id, "open");
    let mut left = ids(&store, IncidentFilter::all()).await;
    left.sort();
    assert_eq!(left, ["13", "14", "15", "16", "17", "18", "19", "open", "other"]);
}
