//! What only a store that is shared does. These need the services of `tests/replicas`.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use fleetdiag_model::{Cluster, ClusterName, Hosting};
use fleetdiag_store::{
    Appended, Entry, Error, IncidentFilter, LEASE_TIME, Limit, Location, News, Options, Position,
    PostgresStore, Progress, Scan, Store,
};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::sealing::{answers, compact_all, history, scan_all, seal_all, seal_in_parts};
use crate::support::*;

/// An empty database, and a prefix of the bucket.
pub(crate) struct Site {
    database: String,
    prefix: String,
    folders: TempDir,
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn services(words: &[&str]) -> String {
    output(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/services")).args(words))
}

impl Site {
    pub(crate) fn new() -> Self {
        let prefix = format!("store/{}", fastrand::u64(..));
        Self { database: services(&["database"]), prefix, folders: TempDir::new().unwrap() }
    }

    fn location(&self) -> Location {
        let folder = self.folders.path().join(fastrand::u64(..).to_string());
        Location::new(&self.database, format!("s3://fleetdiag/{}", self.prefix), folder)
    }

    pub(crate) async fn open(&self) -> PostgresStore {
        PostgresStore::open(self.location(), Options::default()).await.unwrap()
    }

    async fn refusal(&self, change: impl FnOnce(&mut Location)) -> String {
        let mut location = self.location();
        change(&mut location);
        PostgresStore::open(location, Options::default()).await.unwrap_err().to_string()
    }

    fn sql(&self, statement: &str) -> String {
        output(Command::new("psql").args([
            "-qAt",
            &self.database,
            "-c",
            "SET search_path = fleetdiag",
            "-c",
            statement,
        ]))
    }

    fn stored_objects(&self) -> usize {
        services(&[
            "object",
            "GET",
            &format!("?list-type=2&prefix={}", self.prefix.replace('/', "%2F")),
        ])
        .matches("<Key>")
        .count()
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn replicas_that_start_together_make_the_tables_once_and_store_each_batch_once() {
    let site = Site::new();
    let opening = (0..4).map(|_| PostgresStore::open(site.location(), Options::default()));
    let stores = Vec::from_iter(
        JoinSet::from_iter(opening).join_all().await.into_iter().map(Result::unwrap),
    );
    assert_eq!(site.sql("SELECT version FROM versions"), "1");

    let send = |store: PostgresStore| async move {
        let mut stored = 0;
        for sequence in 1..=60 {
            stored += usize::from(
                store.append(entry("a", sequence, 0)).await.unwrap() == Appended::Stored,
            );
        }
        stored
    };
    let stored = JoinSet::from_iter(stores.iter().cloned().map(send)).join_all().await;
    assert_eq!(stored.iter().sum::<usize>(), 60);
    assert_eq!(sequences(&read_all(&stores[0], Limit::default()).await), Vec::from_iter(1..=60));
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn what_cannot_work_is_refused_by_its_cause() {
    let site = Site::new();
    let first = site.open().await;
    first.renew().await.unwrap();
    let elsewhere = |it: &mut Location| it.objects.push_str("/other");
    assert!(site.refusal(elsewhere).await.contains("stop every replica"));
    first.close().await.unwrap();
    seal_in_parts(&site.open().await, &history()[..10]).await;
    let set = |name: &'static str, value: &'static str| {
        move |it: &mut Location| drop(it.variables.insert(name.into(), value.into()))
    };
    let sled = fresh().0;
    for (said, words) in [
        (site.refusal(set("PGPASSWORD", "wrong")).await, "password authentication failed"),
        (site.refusal(set("PGSSLROOTCERT", "system")).await, "not trusted"),
        (
            site.refusal(|it| it.database = it.database.replace("localhost", "127.0.0.1")).await,
            "not valid for name",
        ),
        (
            site.refusal(|it| it.database = it.database.replace("localhost", "localhost:1")).await,
            "refused",
        ),
        (site.refusal(elsewhere).await, "this database's history is in"),
        (site.refusal(|it| it.folder = sled.path().into()).await, "fleetdiag-server migrate"),
    ] {
        assert!(said.contains(words), "{said}");
    }
    site.sql("INSERT INTO versions VALUES (99)");
    assert!(site.refusal(|_| ()).await.contains("newer version"));
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn a_replica_that_stops_renewing_loses_its_leases_and_can_write_no_more() {
    let site = Site::new();
    let (paused, other) = (site.open().await, site.open().await);
    for number in 0..24 {
        let mut cluster = Cluster::new(format!("c{number}").parse().unwrap(), at(0));
        cluster.hosted_by =
            (number > 20).then(|| Hosting::new("c0".parse().unwrap(), format!("hosted-{number}")));
        paused.put_cluster(cluster).await.unwrap();
    }
    let mut held = BTreeMap::new();
    for store in [&paused, &other, &paused, &other] {
        held.insert(store.name(), store.renew().await.unwrap().leases);
    }
    let (began, stale) = (Instant::now(), &held[paused.name()]);
    assert!(
        held.values().all(|leases| !leases.is_empty())
            && held.values().map(BTreeMap::len).sum::<usize>() == 24
    );
    let is_stale = |name: &str| stale.contains_key(&name.parse::<ClusterName>().unwrap());
    assert_eq!(["c21", "c22", "c23"].map(is_stale), [is_stale("c0"); 3]);

    let (cluster, lease) = stale.first_key_value().unwrap();
    let commit = async |store: &dyn Store, id| {
        store.commit(cluster, Progress::default(), vec![incident(id, 0, None)], at(0)).await
    };
    assert_eq!(commit(&*lease.store, "before").await, Ok(()));
    while other.renew().await.unwrap().leases.len() < 24 {
        assert!(began.elapsed() < 2 * LEASE_TIME);
        sleep(Duration::from_millis(250)).await;
    }
    assert!(began.elapsed() > LEASE_TIME - Duration::from_secs(2));
    assert_eq!(commit(&*lease.store, "after").await, Err(Error::Fenced));
    assert_eq!(lease.store.register("alert", "x", Vec::new()).await, Err(Error::Fenced));

    // Not even once the same replica has the cluster again.
    other.close().await.unwrap();
    let again = paused.renew().await.unwrap().leases;
    assert_eq!(commit(&*lease.store, "after").await, Err(Error::Fenced));
    assert_eq!(ids(&paused, IncidentFilter::all()).await, ["before"]);
    paused.remove_cluster(cluster).await.unwrap();
    assert_eq!(commit(&*again[cluster].store, "removed").await, Err(Error::Fenced));
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn the_turn_is_one_replica_s_and_one_that_was_taken_away_writes_nothing() {
    let site = Site::new();
    let (one, other) = (site.open().await, site.open().await);
    let turn = one.turn().await.unwrap();
    let mut waiting = std::pin::pin!(other.turn());
    assert!(timeout(Duration::from_millis(500), &mut waiting).await.is_err());
    site.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    );
    let taken = waiting.await.unwrap();
    assert_eq!(one.register("user", "a", vec![1]).await, Err(Error::Fenced));
    drop((turn, taken));
    let _turn = one.turn().await.unwrap();
    assert_eq!(one.register("user", "a", vec![1]).await, Ok(()));
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn a_write_whose_caller_has_gone_keeps_the_turn_until_it_ends() {
    let site = Site::new();
    let store = site.open().await;
    site.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NEW; END';
         CREATE TRIGGER slow BEFORE INSERT ON catalog FOR EACH ROW EXECUTE FUNCTION slow()",
    );
    let turn = store.turn().await.unwrap();
    assert!(
        timeout(Duration::from_millis(500), store.register("user", "a", vec![1])).await.is_err()
    );
    drop(turn);
    tokio::time::sleep(Duration::from_millis(300)).await;
    let locked_or_written =
        "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
        OR EXISTS (SELECT FROM news)";
    assert_eq!(site.sql(locked_or_written), "t");
    let _turn = store.turn().await.unwrap();
    assert_eq!(store.registered_as("user", "a").await, Ok(Some(vec![1])));
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn news_comes_in_order_to_whom_it_is_for_and_a_gap_is_told() {
    let site = Site::new();
    let (one, other, third) = (site.open().await, site.open().await, site.open().await);
    one.register("user", "a", vec![1]).await.unwrap();
    revise(&one, vec![incident("x", 0, None)], 0).await;
    one.post(Some(other.name().into()), vec![7]).await.unwrap();
    let expected = [
        News::Registered { kind: "user".into(), name: "a".into() },
        News::Incident { cluster: lab(), id: "x".into() },
        News::Message { from: one.name().into(), body: vec![7] },
    ];
    for (store, count) in [(&one, 1), (&other, 3), (&other, 0), (&third, 2)] {
        assert_eq!(store.news().await.unwrap().news, expected[..count]);
    }
    one.post(None, Vec::new()).await.unwrap();
    site.sql("UPDATE news SET posted = posted - interval '1 hour'");
    one.enforce_retention(at(0)).await.unwrap();
    assert!(other.news().await.unwrap().has_gap && !other.news().await.unwrap().has_gap);
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn the_oldest_objects_yield_to_the_size_limit_and_none_is_left_behind() {
    let site = Site::new();
    let options = Options::default().with_retention_bytes(64 << 20);
    let store = PostgresStore::open(site.location(), options).await.unwrap();
    store.renew().await.unwrap();
    // The first is large enough to be uploaded in parts. One entry of that size would take an
    // unoptimised build longer than the database lets a transaction wait.
    for partition in [1..=5, 6..=8, 9..=10] {
        for sequence in partition {
            append_all(&store, [bulky(sequence, sequence as i64, 8_000_000)]).await;
            store.renew().await.unwrap();
        }
        seal_all(&store).await;
    }
    assert_eq!(site.sql("SELECT count(*) FROM partitions WHERE bytes > 32 << 20"), "1");
    assert_eq!(sequences(&read_all(&store, Limit::default()).await), Vec::from_iter(1..=10));
    assert_eq!(store.enforce_retention(at(20)).await.unwrap().partitions_evicted, 1);
    assert_eq!(sequences(&read_all(&store, Limit::default()).await), Vec::from_iter(6..=10));
    let end = store.read(&lab(), Position::START, Limit::entries(1)).await.unwrap().next;

    assert_eq!(store.enforce_retention(at(365 * DAY)).await.unwrap().partitions_expired, 2);
    assert_eq!((site.stored_objects(), &*site.sql("SELECT count(*) FROM logs")), (3, "0"));
    site.sql("UPDATE garbage SET due = now()");
    store.enforce_retention(at(365 * DAY)).await.unwrap();
    assert_eq!(site.stored_objects(), 0);
    append_all(&store, [entry("a", 11, 365 * DAY)]).await;
    assert_eq!(sequences(&store.read(&lab(), end, Limit::default()).await.unwrap().entries), [11]);
}

#[tokio::test]
#[ignore = "run tests/replicas"]
async fn a_lost_object_or_a_damaged_block_is_a_hole_and_the_rest_is_served() {
    let (site, entries) = (Site::new(), history());
    let store = site.open().await;
    seal_in_parts(&store, &entries[..1200]).await;
    let second = site.sql("SELECT object FROM partitions ORDER BY last OFFSET 1 LIMIT 1");
    services(&["object", "DELETE", &format!("{}/{second}", site.prefix)]);
    append_all(&store, [entries[1200].clone()]).await;
    site.sql("UPDATE blocks SET frame = 'spoilt'");
    seal_in_parts(&store, &entries[1201..]).await;
    compact_all(&store, DAY).await;

    assert!(scan_all(&store, Scan::new(lab())).await.hole);
    assert_eq!(store.condition().await.unwrap().set_aside.len(), 2);
    assert!(
        read_all(&store, Limit::default()).await
            == [&entries[..400], &entries[800..1200], &entries[1201..]].concat()
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn a_migration_brings_every_kind_of_partition_and_goes_on_after_a_failure() {
    let (site, entries, (dir, source)) = (Site::new(), history(), fresh());
    let other = |it: &Entry| edited(it.clone(), |it| it.cluster = "before-lab".parse().unwrap());
    let mixed = Vec::from_iter(entries.iter().flat_map(|it| [other(it), it.clone()]));
    seal_in_parts(&source, &mixed[..1000]).await;
    compact_all(&source, 4 * DAY).await;
    seal_in_parts(&source, &mixed[1000..2000]).await;
    append_all(&source, mixed[2000..].to_vec()).await;
    revise(&source, vec![incident("one", 0, None)], 0).await;
    let expected = answers(&source).await;
    source.close().await.unwrap();

    let migrate = |location| PostgresStore::migrate(dir.path().into(), location, Vec::new());
    let mut nowhere = site.location();
    nowhere.variables.insert("AWS_SECRET_ACCESS_KEY".into(), "wrong".into());
    assert!(matches!(migrate(nowhere).await, Err(Error::ObjectStore { .. })));
    assert!(site.refusal(|_| ()).await.contains("has not finished"));
    let first = migrate(site.location()).await.unwrap();
    assert_eq!((first.batches, first.objects_found), (mixed.len() as u64, 0));
    assert!(migrate(site.location()).await.unwrap_err().to_string().contains("into an empty one"));

    // As if that had been cut short, and a server had then joined the folder's partitions.
    site.sql("UPDATE store SET state = 'migrating'");
    let source = open(&dir);
    compact_all(&source, DAY).await;
    source.close().await.unwrap();
    let second = migrate(site.location()).await.unwrap();
    assert!(second.objects_found > 0 && second.objects_uploaded > 0, "{second:?}");

    let store = site.open().await;
    assert!(answers(&store).await == expected);
    assert_eq!(ids(&store, IncidentFilter::all()).await, ["one"]);
    assert_eq!(store.append(entries[0].clone()).await, Ok(Appended::Duplicate));
    append_all(&store, [entry("a", 9999, 0)]).await;
    assert_eq!(sequences(&read_all(&store, Limit::default()).await).last(), Some(&9999));
}
