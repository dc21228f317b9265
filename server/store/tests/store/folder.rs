//! Opening a folder, and opening it again.

use std::fs;

use fleetdiag_model::Cluster;
use fleetdiag_store::{Appended, Error, Limit, Options, Position, Progress, SledStore, Store};
use tempfile::TempDir;

use crate::support::*;

fn refusal(dir: impl AsRef<std::path::Path>) -> Error {
    SledStore::open(dir, Options::default()).unwrap_err()
}

#[tokio::test]
async fn everything_is_there_straight_after_a_restart() {
    let (dir, mut store) = fresh();
    fs::write(dir.path().join("admin.yaml"), "the server's own").unwrap();
    store.put_cluster(Cluster::new(lab(), at(0))).await.unwrap();
    store.register("user", "a", vec![7]).await.unwrap();
    let mut position = Position::START;
    for n in 1..=4 {
        append_all(&store, [entry("a", n, n as i64 * DAY / 2)]).await;
        let page = store.read(&lab(), position, Limit::default()).await.unwrap();
        assert_eq!(sequences(&page.entries), [n]);
        position = page.next;
        let progress = Progress { position, checkpoint: noise(n, 10) };
        store
            .commit(&lab(), progress.clone(), vec![incident("one", 0, None)], at(0))
            .await
            .unwrap();

        store.close().await.unwrap();
        store = open(&dir);
        assert_eq!(store.progress(&lab()).await, Ok(Some(progress)));
        assert_eq!(store.append(entry("a", n, 0)).await, Ok(Appended::Duplicate));
    }
    assert_eq!(sequences(&read_all(&store, Limit::entries(1)).await), [1, 2, 3, 4]);
    assert_eq!(store.revisions("one", 10).await.unwrap().len(), 4);
    assert_eq!(store.clusters().await.unwrap().len(), 1);
    assert_eq!(store.registered("user").await, Ok([("a".into(), vec![7])].into()));
}

#[test]
fn a_folder_in_use_is_refused() {
    let (dir, _store) = fresh();
    assert!(matches!(refusal(&dir), Error::Locked { .. }));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("FORMAT"), "\u{feff}fleetdiag-store 2 \r\n").unwrap();
    assert!(matches!(refusal(&dir), Error::NewerFormat { found: 2, supported: 1, .. }));
    assert_eq!(children(&dir).len(), 1);
}

#[test]
fn only_an_empty_folder_is_taken_over() {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("lost+found")).unwrap();
    fs::write(dir.path().join("thesis.tex"), "").unwrap();
    assert!(matches!(refusal(&dir), Error::Foreign { found, .. } if found == "thesis.tex"));
    assert!(matches!(refusal(dir.path().join("thesis.tex")), Error::NotWritable { .. }));
    assert!(matches!(refusal(dir.path().join("thesis.tex/data")), Error::NotWritable { .. }));

    fs::remove_file(dir.path().join("thesis.tex")).unwrap();
    open(&dir);
    assert_eq!(fs::read_to_string(dir.path().join("FORMAT")).unwrap(), "fleetdiag-store 1\n");
}

#[tokio::test]
async fn below_the_floor_writes_are_refused_and_the_rest_works() {
    let (dir, store) = fresh();
    append_all(&store, [entry("a", 1, 0)]).await;
    store.close().await.unwrap();

    let options = edited(Options::default(), |it| it.free_bytes_min = u64::MAX);
    let store = SledStore::open(&dir, options).unwrap();
    let refused = store.append(entry("a", 2, 0)).await.unwrap_err();
    assert!(matches!(refused, Error::LowDisk { .. }) && refused.is_retryable());
    let refused = store.commit(&lab(), Progress::default(), Vec::new(), at(0)).await;
    assert!(matches!(refused, Err(Error::LowDisk { .. })));

    assert_eq!(mark(&store, "a", 1).await, 1);
    // A rotated partition cannot be sealed, nor opened again on a full disk, so it stays open.
    assert!(store.enforce_retention(at(2 * DAY)).await.unwrap().rotated);
    assert!(matches!(store.seal().await, Err(Error::LowDisk { .. })));
    fs::remove_file(partitions(&dir)[0].join("db")).unwrap();
    assert_eq!(sequences(&read_all(&store, Limit::default()).await), [1]);
    assert_eq!(store.enforce_retention(at(31 * DAY)).await.unwrap().partitions_expired, 1);
}

#[tokio::test]
async fn large_values_come_back_whole_and_make_no_blob_files() {
    let (dir, store) = fresh();
    let entries = [bulky(1, 0, 5 << 20), bulky(2, 0, 3 << 20)];
    append_all(&store, entries.clone()).await;
    let mut large = incident("large", 0, None);
    large.explanation = format!("{:?}", noise(1, 3 << 19));
    large.next_steps = vec![format!("{:?}", noise(2, 1 << 19))];
    let progress = Progress { position: Position(1), checkpoint: noise(3, 20 << 20) };
    store.commit(&lab(), progress.clone(), vec![large.clone()], at(0)).await.unwrap();
    store.close().await.unwrap();

    let store = open(&dir);
    assert!(read_all(&store, Limit::default()).await == entries);
    assert!(store.incident("large").await == Ok(Some(large)));
    assert!(store.progress(&lab()).await == Ok(Some(progress)));
    for db in partitions(&dir).into_iter().chain([dir.path().join("catalog")]) {
        assert!(children(db.join("blobs")).is_empty());
    }
}
