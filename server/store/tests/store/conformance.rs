//! What every implementation of [`Store`] must do, given an empty store with default retention.

use fleetdiag_model::{Cluster, Note, Reporter, SignedDuration, SpoolId};
use fleetdiag_store::{
    Appended, Error, IncidentFilter, Keyframe, Limit, NOTES_MAX, Position, Progress,
    REGISTERED_NAME_BYTES_MAX, REGISTERED_VALUE_BYTES_MAX, Scan, Store,
};

use crate::captures::*;
use crate::sealing::{
    a_scan_goes_on_while_its_partitions_are_replaced, sealed_history_gives_the_same_answers,
    thinning_keeps_extremes_totals_text_and_all_around_an_incident,
};
use crate::support::*;

/// Declares the behaviours, and runs each against each implementation.
macro_rules! suite {
    ($($behaviour:ident,)+) => {
        mod sled {
            $(#[tokio::test]
            async fn $behaviour() {
                let (_dir, store) = crate::support::fresh();
                super::$behaviour(&store).await;
            })+
        }

        mod replicas {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL and SeaweedFS: run tests/replicas"]
            async fn $behaviour() {
                let site = crate::replicas::Site::new();
                let store = site.open().await;
                super::$behaviour(&store).await;
                fleetdiag_store::Store::close(&store).await.unwrap();
            })+
        }
    };
}

suite! {
    the_log_has_the_order_of_the_calls_whatever_the_page_size,
    a_batch_sent_twice_is_stored_once,
    clusters_have_separate_logs_and_marks,
    a_page_is_bounded_in_bytes,
    a_scan_goes_by_corrected_time_and_pages_backwards,
    a_scan_of_a_node_has_what_anyone_said_of_it_and_no_more,
    sealed_history_gives_the_same_answers,
    a_scan_goes_on_while_its_partitions_are_replaced,
    thinning_keeps_extremes_totals_text_and_all_around_an_incident,
    a_commit_is_all_or_nothing,
    keyframes_are_counted_and_go_with_retention,
    incidents_are_told_as_they_were_known,
    an_incident_is_added_once_and_replaces_none,
    revisions_are_kept_with_the_time_they_were_known,
    an_incident_keeps_revisions_from_all_of_its_life,
    merged_incidents_are_followed_and_not_listed,
    notes_follow_merges_and_go_with_their_incident,
    notes_are_bounded,
    captures_follow_merges_and_go_with_their_incident,
    a_capture_needs_an_incident_with_room,
    incidents_are_filtered_and_limited,
    only_long_resolved_incidents_are_forgotten,
    marks_and_positions_outlive_the_entries,
    marks_are_bounded,
    a_cluster_is_replaced_by_name,
    a_removed_cluster_leaves_its_history,
    an_id_is_looked_up_among_the_given_clusters_alone,
    the_registry_keeps_kinds_apart_and_replaces_by_name,
    the_registry_refuses_what_is_out_of_bounds,
    a_closed_store_refuses_everything,
}

async fn the_log_has_the_order_of_the_calls_whatever_the_page_size(store: &dyn Store) {
    let entries: Vec<_> = (1..=60).map(|n| entry(["a", "b", "c"][n % 3], n as u64, 0)).collect();
    let receipts: Vec<_> = entries.iter().map(|entry| store.append(entry.clone())).collect();
    for receipt in receipts.into_iter().rev() {
        assert_eq!(receipt.await, Ok(Appended::Stored));
    }
    for limit in [Limit::entries(0), Limit::entries(7), Limit::default()] {
        assert_eq!(read_all(store, limit).await, entries);
    }
}

async fn a_batch_sent_twice_is_stored_once(store: &dyn Store) {
    let (first, again) = (store.append(entry("a", 5, 0)), store.append(entry("a", 5, 0)));
    assert_eq!((first.await, again.await), (Ok(Appended::Stored), Ok(Appended::Duplicate)));
    assert_eq!(store.append(entry("a", 4, 0)).await, Ok(Appended::Duplicate));
    append_all(store, [edited(entry("a", 1, 0), |it| it.spool = SpoolId(2))]).await;

    assert_eq!(sequences(&read_all(store, Limit::default()).await), [5, 1]);
    assert_eq!(mark(store, "a", 1).await, 5);
    assert_eq!(mark(store, "a", 2).await, 1);
    assert_eq!(mark(store, "b", 1).await, 0);
}

async fn clusters_have_separate_logs_and_marks(store: &dyn Store) {
    let other = edited(entry("a", 9, 0), |it| it.cluster = "lab2".parse().unwrap());
    append_all(store, [other.clone(), entry("a", 1, 0)]).await;
    assert_eq!(read_all(store, Limit::default()).await, [entry("a", 1, 0)]);
    assert_eq!(store.scan(Scan::new(other.cluster.clone())).await.unwrap().entries, [other]);
}

async fn a_page_is_bounded_in_bytes(store: &dyn Store) {
    append_all(store, (1..=10).map(|n| bulky(n, 0, 10_000))).await;
    let limit = Limit::bytes(25_000);
    let read = store.read(&lab(), Position::START, limit).await.unwrap();
    assert_eq!(sequences(&read.entries), [1, 2, 3]);
    let scanned = store.scan(Scan::new(lab()).limit(limit)).await.unwrap();
    assert_eq!(sequences(&scanned.entries), [10, 9, 8]);
}

async fn a_scan_goes_by_corrected_time_and_pages_backwards(store: &dyn Store) {
    let a_year_slow = |n: i64| {
        let sent = entry("a", n as u64, n * DAY / 10 - 365 * DAY);
        edited(sent, |it| it.received = at(n * DAY / 10))
            .corrected_by(SignedDuration::from_secs(365 * DAY))
    };
    for day in 0..4 {
        append_all(store, (day * 10 + 1..=day * 10 + 10).map(a_year_slow)).await;
    }
    let (since, until) = (Some(at(DAY / 2)), Some(at(3 * DAY)));
    let mut scan = Scan::new(lab()).between(since, until).limit(Limit::entries(4));
    let mut found = Vec::new();
    loop {
        let page = store.scan(scan.clone()).await.unwrap();
        found.extend(page.entries);
        let Some(next) = page.next else { break };
        scan.before = Some(next);
    }
    assert_eq!(found, (5..=30).rev().map(a_year_slow).collect::<Vec<_>>());
    assert_eq!(found[0].corrected_records().next().unwrap().time, until);
}

async fn a_scan_of_a_node_has_what_anyone_said_of_it_and_no_more(store: &dyn Store) {
    let mut unnamed = entry("a", 1, 0);
    unnamed.batch.records[0].node = None;
    let of_a = edited(entry("a", 3, 0), |it| it.reporter = Reporter::Watcher);
    let mut of_both = of_a.clone();
    of_both.batch.records.extend(entry("b", 0, 0).batch.records);
    append_all(store, [unnamed.clone(), entry("b", 2, 0), of_both]).await;

    let page = store.scan(Scan::new(lab()).about(Some("a".into()))).await.unwrap();
    assert_eq!(page.entries, [of_a, unnamed]);
}

async fn a_commit_is_all_or_nothing(store: &dyn Store) {
    let progress = |n| Progress { position: Position(n), checkpoint: noise(n, 100_000) };
    assert_eq!(store.progress(&lab()).await, Ok(None));
    for n in 1..=3 {
        store.commit(&lab(), progress(n), vec![incident("one", 0, None)], at(0)).await.unwrap();
    }
    let revisions = vec![incident("two", 0, None), incident("", 0, None)];
    let refused = store.commit(&lab(), progress(4), revisions, at(0)).await;
    assert!(matches!(refused, Err(Error::Invalid(_))));
    assert_eq!(store.progress(&lab()).await, Ok(Some(progress(3))));
    assert_eq!(ids(store, IncidentFilter::all()).await, ["one"]);
}

async fn revisions_are_kept_with_the_time_they_were_known(store: &dyn Store) {
    let (opened, resolved) = (incident("one", 0, None), incident("one", 0, Some(50)));
    revise(store, vec![opened.clone()], 10).await;
    revise(store, vec![resolved.clone()], 60).await;

    assert_eq!(store.incident("one").await, Ok(Some(resolved.clone())));
    assert_eq!(store.incident("on").await, Ok(None));
    let revisions = store.revisions("one", 10).await.unwrap().into_iter();
    let history: Vec<_> = revisions.map(|revision| (revision.known, revision.incident)).collect();
    assert_eq!(history, [(at(60), resolved), (at(10), opened)]);
    assert!(ids(store, IncidentFilter::default()).await.is_empty());
}

async fn an_incident_keeps_revisions_from_all_of_its_life(store: &dyn Store) {
    let titled = |id, title: String| edited(incident(id, 0, None), |it| it.title = title);
    // Every fiftieth stands for an hour.
    let known = |number: i64| number + (number + 49) / 50 * 3600;
    for number in 0..300 {
        revise(store, vec![titled("busy", number.to_string())], known(number)).await;
    }
    assert_eq!(store.revisions("busy", 999).await.unwrap().len(), 128);
    for number in [0, 50, 250, 299] {
        let then = IncidentFilter::open().known_at(Some(at(known(number) + 1000)));
        assert_eq!(store.incidents(then).await.unwrap()[0].title, number.to_string());
    }
    let kept = store.revisions("busy", 999).await.unwrap();
    let numbers = Vec::from_iter(kept.iter().map(|it| it.incident.title.parse::<i64>().unwrap()));
    assert!(numbers.windows(2).all(|pair| pair[0] - pair[1] <= 4), "{numbers:?}");

    for seed in 0..9 {
        revise(store, vec![titled("large", text(seed, 1 << 20))], DAY + seed as i64).await;
    }
    assert_eq!(store.revisions("large", 999).await.unwrap().len(), 4);
}

async fn merged_incidents_are_followed_and_not_listed(store: &dyn Store) {
    let absorbing = |id, alias: &str| {
        let mut incident = incident(id, 0, None);
        incident.aliases = vec![alias.into()];
        incident
    };
    revise(store, vec![incident("one", 0, None)], 0).await;
    revise(store, vec![absorbing("two", "one"), incident("one", 0, None)], 1).await;
    revise(store, vec![absorbing("three", "two")], 2).await;

    assert_eq!(store.incident("one").await, Ok(Some(absorbing("three", "two"))));
    assert_eq!(ids(store, IncidentFilter::default()).await, ["three"]);
    assert_eq!(ids(store, IncidentFilter::all()).await, ["three"]);
}

async fn notes_follow_merges_and_go_with_their_incident(store: &dyn Store) {
    let [a, mut b, mut c] = ["a", "b", "c"].map(|id| incident(id, 0, Some(5)));
    revise(store, vec![a, b.clone(), c.clone()], 5).await;
    let note = |second| Note::new("kim", at(second), "seen");
    let add = async |id, second| store.add_note(&lab(), id, note(second)).await.unwrap();
    let notes = async || store.notes(vec![(lab(), "c".to_owned())]).await.unwrap().remove(0);
    let stamps = async || {
        let stamps = store.incident_stamps(IncidentFilter::all()).await.unwrap().into_iter();
        Vec::from_iter(stamps.map(|stamp| (stamp.id, stamp.revisions, stamp.has_notes)))
    };
    assert_eq!([add("b", 7).await, add("a", 6).await], [Some("b".into()), Some("a".into())]);
    assert_eq!(add("d", 6).await, None);
    assert_eq!(store.add_note(&"other".parse().unwrap(), "a", note(6)).await, Ok(None));
    assert!(stamps().await.contains(&("c".into(), 1, false)));

    (b.aliases, c.aliases) = (vec!["a".into()], vec!["b".into()]);
    revise(store, vec![b, c.clone()], 8).await;
    assert_eq!(stamps().await, [("c".into(), 2, true)]);
    assert_eq!(add("a", 9).await, Some("c".into()));
    revise(store, vec![c], 10).await;
    assert_eq!(notes().await, [6, 7, 9].map(note));

    store.enforce_retention(at(364 * DAY)).await.unwrap();
    assert_eq!(notes().await.len(), 3);
    store.enforce_retention(at(366 * DAY)).await.unwrap();
    assert_eq!(notes().await, []);
}

async fn notes_are_bounded(store: &dyn Store) {
    revise(store, vec![incident("a", 0, None)], 0).await;
    let add = async || store.add_note(&lab(), "a", Note::new("kim", at(1), "again")).await;
    for _ in 0..NOTES_MAX {
        add().await.unwrap();
    }
    assert!(matches!(add().await, Err(Error::Invalid(_))));
}

async fn incidents_are_filtered_and_limited(store: &dyn Store) {
    let old = incident("old", 0, Some(10));
    revise(store, vec![old, incident("open", 5, None), incident("new", 20, Some(30))], 40).await;

    assert_eq!(ids(store, IncidentFilter::all()).await, ["open", "new", "old"]);
    assert_eq!(ids(store, IncidentFilter::all().limit(2)).await, ["open", "new"]);
    assert_eq!(ids(store, IncidentFilter::all().between(Some(at(31)), None)).await, ["open"]);
    assert_eq!(ids(store, IncidentFilter::all().between(None, Some(at(4)))).await, ["old"]);
    let clusters = Some(vec!["prod".parse().unwrap()]);
    assert!(
        ids(store, edited(IncidentFilter::all(), |it| it.clusters = clusters)).await.is_empty()
    );
}

async fn only_long_resolved_incidents_are_forgotten(store: &dyn Store) {
    let (mut open, mut old) = (incident("open", 0, None), incident("old", 0, Some(1)));
    open.aliases = vec!["in-open".into()];
    old.aliases = vec!["in-old".into()];
    revise(store, vec![open.clone(), old], 1).await;
    revise(store, vec![incident("recent", 0, Some(2 * DAY))], 2 * DAY).await;

    assert_eq!(store.enforce_retention(at(366 * DAY)).await.unwrap().incidents_forgotten, 2);
    assert_eq!(ids(store, IncidentFilter::all()).await, ["open", "recent"]);
    assert_eq!(store.incident("in-open").await, Ok(Some(open)));
    assert_eq!(store.incident("in-old").await, Ok(None));
}

async fn marks_and_positions_outlive_the_entries(store: &dyn Store) {
    append_all(store, [entry("a", 1, 0)]).await;
    let cursor = store.read(&lab(), Position::START, Limit::default()).await.unwrap().next;
    store.enforce_retention(at(31 * DAY)).await.unwrap();
    assert!(read_all(store, Limit::default()).await.is_empty());
    assert_eq!(store.read(&lab(), cursor, Limit::default()).await.unwrap().next, cursor);

    assert_eq!(store.append(entry("a", 1, 31 * DAY)).await, Ok(Appended::Duplicate));
    append_all(store, [entry("a", 2, 31 * DAY)]).await;
    let page = store.read(&lab(), cursor, Limit::default()).await.unwrap();
    assert_eq!(sequences(&page.entries), [2]);
}

async fn marks_are_bounded(store: &dyn Store) {
    append_all(store, (1..=20).map(|n| edited(entry("a", 7, 0), |it| it.spool = SpoolId(n)))).await;
    assert_eq!((mark(store, "a", 1).await, mark(store, "a", 20).await), (0, 7));
    store.enforce_retention(at(365 * DAY)).await.unwrap();
    assert_eq!(mark(store, "a", 20).await, 0);
}

async fn a_cluster_is_replaced_by_name(store: &dyn Store) {
    let cluster = |name: &str, added| Cluster::new(name.parse().unwrap(), at(added));
    for cluster in [cluster("prod", 0), cluster("lab", 1), cluster("prod", 2)] {
        store.put_cluster(cluster).await.unwrap();
    }
    assert_eq!(store.clusters().await, Ok(vec![cluster("lab", 1), cluster("prod", 2)]));
}

async fn a_removed_cluster_leaves_its_history(store: &dyn Store) {
    store.put_cluster(Cluster::new(lab(), at(0))).await.unwrap();
    append_all(store, [entry("a", 1, 0)]).await;
    for _ in 0..2 {
        assert_eq!(store.remove_cluster(&lab()).await, Ok(()));
    }
    assert_eq!(store.clusters().await, Ok(Vec::new()));
    assert_eq!(read_all(store, Limit::default()).await, [entry("a", 1, 0)]);
}

async fn an_id_is_looked_up_among_the_given_clusters_alone(store: &dyn Store) {
    let (resolved, open) = (incident("one", 0, Some(1)), incident("one", 5, None));
    revise(store, vec![resolved.clone()], 1).await;
    let prod = "prod".parse().unwrap();
    store.commit(&prod, Progress::default(), vec![open.clone()], at(5)).await.unwrap();

    assert_eq!(store.incident_among("one", vec![lab(), prod]).await, Ok(Some(open)));
    assert_eq!(store.incident_among("one", vec![lab()]).await, Ok(Some(resolved)));
    assert_eq!(store.incident_among("one", Vec::new()).await, Ok(None));
}

async fn the_registry_keeps_kinds_apart_and_replaces_by_name(store: &dyn Store) {
    let largest = noise(1, REGISTERED_VALUE_BYTES_MAX);
    store.register("user", "b", largest.clone()).await.unwrap();
    store.register("user", "b", Vec::new()).await.unwrap();
    store.register("user", "ä/x", largest.clone()).await.unwrap();
    store.register("user", "gone", vec![1]).await.unwrap();
    store.register("users", "b", vec![2]).await.unwrap();
    assert_eq!(store.unregister("user", "gone").await, Ok(true));
    assert_eq!(store.unregister("user", "gone").await, Ok(false));
    store.enforce_retention(at(3650 * DAY)).await.unwrap();

    let users = [("b".into(), Vec::new()), ("ä/x".into(), largest)];
    assert_eq!(store.registered("user").await, Ok(users.into()));
    assert_eq!(store.registered("use").await, Ok([].into()));
}

async fn keyframes_are_counted_and_go_with_retention(store: &dyn Store) {
    let keyframe = |second: i64, seed| {
        let progress = Progress { position: Position(seed), checkpoint: noise(seed, 1 << 20) };
        edited(Keyframe::new(at(second), progress, format!("rules {seed}")), |it| {
            it.is_spare = seed == 1
        })
    };
    let empty = store.usage().await.unwrap().bytes;
    for (second, seed) in [(DAY, 1), (0, 2), (DAY, 3)] {
        store.keep_keyframe(&lab(), keyframe(second, seed)).await.unwrap();
    }
    assert_eq!(store.keyframe_times(&lab()).await, Ok(vec![at(0), at(DAY)]));
    assert_eq!(store.keyframe_times(&"other".parse().unwrap()).await, Ok(Vec::new()));
    assert!(store.keyframe(&lab(), at(DAY)).await == Ok(Some(keyframe(DAY, 3))));
    assert!(store.usage().await.unwrap().bytes >= empty + (2 << 20));

    store.keep_keyframe(&lab(), keyframe(2 * DAY, 1)).await.unwrap();
    store.enforce_retention(at(4 * DAY)).await.unwrap();
    assert!(store.keyframe(&lab(), at(2 * DAY)).await == Ok(Some(keyframe(2 * DAY, 1))));
    store.enforce_retention(at(30 * DAY + 1)).await.unwrap();
    assert_eq!(store.keyframe_times(&lab()).await, Ok(vec![at(DAY)]));
    assert_eq!(store.keyframe(&lab(), at(0)).await, Ok(None));
}

async fn incidents_are_told_as_they_were_known(store: &dyn Store) {
    let merger = |ended| {
        let mut merger = incident("a", 0, ended);
        merger.aliases = vec!["b".into()];
        merger
    };
    let story = [
        vec![],
        vec![incident("a", 0, None)],
        vec![incident("b", 5, None)],
        vec![merger(None)],
        vec![merger(Some(35)), incident("c", 30, None)],
        vec![incident("b", 45, None), incident("c", 30, Some(45))],
        vec![incident("a", 0, None)],
    ];
    let mut seen = Vec::new();
    for (second, revisions) in (0..).step_by(10).zip(story) {
        revise(store, revisions, second).await;
        let open = store.incidents(IncidentFilter::default()).await;
        seen.push((
            second,
            open,
            store.incidents(IncidentFilter::all()).await,
            store.incident("b").await,
        ));
    }
    for (second, open, every, b) in seen {
        for time in [at(second), at(second + 9)] {
            let then = |filter: IncidentFilter| store.incidents(filter.known_at(Some(time)));
            assert_eq!(then(IncidentFilter::default()).await, open, "{second}");
            assert_eq!(then(IncidentFilter::all()).await, every, "{second}");
            assert_eq!(store.incident_at("b", vec![lab()], time).await, b, "{second}");
            assert_eq!(store.incident_at("b", Vec::new(), time).await, Ok(None));
        }
    }
}

async fn an_incident_is_added_once_and_replaces_none(store: &dyn Store) {
    revise(store, vec![incident("a", 0, None)], 0).await;
    let found = || vec![incident("a", 0, Some(1)), incident("b", 0, Some(1))];
    assert_eq!(store.add_incidents(&lab(), found(), at(2)).await, Ok(vec!["b".into()]));
    assert_eq!(store.add_incidents(&lab(), found(), at(3)).await, Ok(Vec::new()));
    assert_eq!(ids(store, IncidentFilter::default()).await, ["a"]);
    assert_eq!(store.revisions("b", 9).await.unwrap().len(), 1);
}

async fn the_registry_refuses_what_is_out_of_bounds(store: &dyn Store) {
    let long = "n".repeat(REGISTERED_NAME_BYTES_MAX + 1);
    for (kind, name, bytes) in [
        ("", "a", 0),
        ("user", "", 0),
        ("user\0a", "b", 0),
        ("user", &long, 0),
        ("user", "a", REGISTERED_VALUE_BYTES_MAX + 1),
    ] {
        let refused = store.register(kind, name, vec![0; bytes]).await;
        assert!(matches!(refused, Err(Error::Invalid(_))), "{kind:?} {name:?}");
    }
    assert_eq!(store.registered("user").await, Ok([].into()));
}

async fn a_closed_store_refuses_everything(store: &dyn Store) {
    let begun = store.append(entry("a", 1, 0));
    store.close().await.unwrap();
    assert_eq!(begun.await, Ok(Appended::Stored));
    assert_eq!(store.append(entry("a", 2, 0)).await, Err(Error::Closed));
    assert_eq!(store.read(&lab(), Position(u64::MAX), Limit::default()).await, Err(Error::Closed));
    assert_eq!(store.clusters().await, Err(Error::Closed));
    assert_eq!(store.close().await, Ok(()));
}
