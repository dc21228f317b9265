//! What every [`Store`] does with captures, and how the embedded one bounds them.

use fleetdiag_model::{Capture, CaptureRole, CaptureState, KeptSample, Recording, SnapshotPart};
use fleetdiag_store::{Attachment, CAPTURES_AN_INCIDENT_MAX, Error, Options, SledStore, Store};

use crate::support::*;

fn capture(incident: &str, node: &str, second: i64) -> Capture {
    Capture::new(lab(), incident, node.parse().unwrap(), CaptureRole::Root, at(second))
}

/// Stores a capture with a recording of `bytes` that hardly compress.
async fn take(store: &dyn Store, mut capture: Capture, bytes: usize) -> (Capture, Recording) {
    let (mut recording, mut part) = (Recording::new(capture.requested), SnapshotPart::default());
    part.text = text(1, bytes);
    recording.snapshot.push(part);
    (capture.state, capture.settled) = (CaptureState::Taken, true);
    let attachment = Attachment::Recording(recording.clone());
    store.put_capture(capture.clone(), Some(attachment)).await.unwrap();
    (capture, recording)
}

pub(crate) async fn captures_follow_merges_and_go_with_their_incident(store: &dyn Store) {
    revise(store, vec![incident("old", 0, None), incident("new", 5, None)], 10).await;
    let (waiting, asked) = (capture("new", "b", 10), capture("old", "a", 10));
    let samples = vec![KeptSample::new(at(1), [("load".to_owned(), 0.5)].into())];
    store.put_capture(asked.clone(), Some(Attachment::Samples(samples.clone()))).await.unwrap();
    store.put_capture(waiting.clone(), None).await.unwrap();
    let (taken, recording) = take(store, asked, 100).await;
    assert_eq!(store.unsettled_captures().await, Ok(vec![waiting.clone()]));
    assert_eq!(store.recording(&waiting).await, Ok(None));
    assert_eq!(store.captures(&"other".parse().unwrap(), "old").await, Ok(Vec::new()));

    let mut merged = incident("new", 0, Some(DAY));
    merged.aliases = vec!["old".into()];
    revise(store, vec![merged], DAY).await;
    store.enforce_retention(at(366 * DAY - 1)).await.unwrap();
    for id in ["old", "new"] {
        assert_eq!(store.captures(&lab(), id).await, Ok(vec![waiting.clone(), taken.clone()]));
    }
    assert_eq!(store.recording(&taken).await, Ok(Some(recording)));
    assert_eq!(store.kept_samples(&taken).await, Ok(samples));

    store.enforce_retention(at(366 * DAY + 1)).await.unwrap();
    assert_eq!(store.recording(&taken).await, Ok(None));
    assert_eq!(store.kept_samples(&taken).await, Ok(Vec::new()));
    assert_eq!(store.unsettled_captures().await, Ok(Vec::new()));
}

pub(crate) async fn a_capture_needs_an_incident_with_room(store: &dyn Store) {
    let put = |node: usize| store.put_capture(capture("one", &format!("n{node}"), 0), None);
    assert!(matches!(put(0).await, Err(Error::Invalid(_))));
    revise(store, vec![incident("one", 0, None)], 0).await;
    for node in (0..CAPTURES_AN_INCIDENT_MAX).chain([0]) {
        put(node).await.unwrap();
    }
    assert!(matches!(put(CAPTURES_AN_INCIDENT_MAX).await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn captures_count_in_the_size_and_the_oldest_yield_to_a_quarter_of_it() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options::default().with_retention_bytes(64 << 20);
    let store = SledStore::open(&dir, options).unwrap();
    revise(&store, vec![incident("one", 0, Some(9))], 9).await;
    let empty = store.usage().await.unwrap().bytes;
    for (node, second) in [("b", 2), ("a", 1), ("c", 3)] {
        take(&store, capture("one", node, second), 7 << 20).await;
    }
    assert!(store.usage().await.unwrap().bytes > empty + (18 << 20));

    assert_eq!(store.enforce_retention(at(10)).await.unwrap().captures_evicted, 1);
    take(&store, capture("one", "a", 1), 100).await;
    let captures = store.captures(&lab(), "one").await.unwrap();
    let states: Vec<_> = captures.iter().map(|capture| capture.state.as_str()).collect();
    assert_eq!(states, ["taken", "evicted", "taken"]);
    assert_eq!(children(dir.path().join("captures")).len(), 2);

    store.enforce_retention(at(400 * DAY)).await.unwrap();
    assert!(children(dir.path().join("captures")).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_names_a_recording_that_is_missing() {
    let (dir, store) = fresh();
    revise(&store, vec![incident("one", 0, None)], 9).await;
    take(&store, capture("one", "a", 1), 100).await;
    store.close().await.unwrap();
    let check = || tokio::task::block_in_place(|| SledStore::check(&dir).unwrap().findings());
    assert!(check().is_empty());
    let recording = children(dir.path().join("captures")).remove(0);
    std::fs::remove_file(&recording).unwrap();
    assert_eq!(check(), [format!("{} is damaged: it is missing", recording.display())]);
}
