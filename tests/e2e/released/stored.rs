//! Each folder of `tests/fixtures` holds what one version stored, and this version must open it whole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleetdiag_engine::{Catalogue, Engine};
use fleetdiag_store::{Options, SledStore, Store};
use jiff::Timestamp;

use super::story;
use crate::harness::{
    Database, Fleet, Running, Sandbox, Staged, column, eventually, line, services,
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const SPOOLED: [&str; 2] = ["failed to leave the spool", "failed to wait any longer"];
const READ: &str = "gave up with an error, once";
const FRESH: &str = "failed to be sealed";

fn versions() -> Vec<PathBuf> {
    let all = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let versions = Vec::from_iter(all.filter(|path| path.is_dir()));
    assert!(!versions.is_empty());
    versions
}

fn unpack(archive: &Path, sandbox: &Sandbox) {
    tar::Archive::new(zstd::Decoder::new(File::open(archive).unwrap()).unwrap())
        .unpack(sandbox.path(""))
        .unwrap();
}

fn pack(sandbox: &Sandbox, folder: &str, archive: &Path) {
    let mut tar = tar::Builder::new(
        zstd::Encoder::new(File::create(archive).unwrap(), 19).unwrap().auto_finish(),
    );
    tar.append_dir_all(folder, sandbox.path(folder)).unwrap();
    tar.finish().unwrap();
}

async fn serve(sandbox: Sandbox, database: Option<&Database>) -> Staged {
    // The clock stands still, so only an alert that was stored can be firing.
    story::route_alerts(&sandbox, "1h");
    let mut staged = Staged::idle(sandbox, story::end());
    staged.shared = database.map(Database::store).unwrap_or_default();
    staged.serve().await;
    staged
}

fn start_agent(sandbox: &Sandbox, server: &impl std::fmt::Display) -> Running {
    let flags = "--credentials lab/nodes/a --state-dir agent/state --host-root agent/host --files-only --interval 1s";
    sandbox.launch(&format!("fleetdiag-agent node --server {server} {flags}"))
}

/// The one node of the cluster `rack`, which enrols by a token.
fn start_host(staged: &Staged) -> Running {
    let flags = "--token-file agent/token --node-name c --state-dir agent/enrolled --host-root agent/rack --files-only";
    staged.sandbox.launch(&format!("fleetdiag-agent node --server {} {flags}", staged.address))
}

#[tokio::test(flavor = "multi_thread")]
async fn every_data_folder_and_backup_opens_whole() {
    for version in versions() {
        let (folder, backup) = (Sandbox::new(), Sandbox::new());
        unpack(&version.join("data.tar.zst"), &folder);
        fs::copy(version.join("backup.tar.zst"), backup.path("backup")).unwrap();
        backup.run("fleetdiag-server restore backup --data-dir data").succeeded();
        for sandbox in [folder, backup] {
            sandbox.run("fleetdiag-server check --data-dir data").succeeded();
            look_inside(&sandbox).await;
            story::check(&serve(sandbox, None).await);
        }
    }
}

/// What a server's answers would not show: it makes up for a checkpoint that it cannot read, and
/// refuses to start only on such records of enrolment as are there.
async fn look_inside(sandbox: &Sandbox) {
    let store = SledStore::open(sandbox.path("data"), Options::default()).unwrap();
    let progress = store.progress(&"lab".parse().unwrap()).await.unwrap().unwrap();
    let catalogue = Arc::new(Catalogue::built_in().unwrap());
    let engine = Engine::restore("lab", catalogue, &progress.checkpoint).unwrap();
    assert_eq!(engine.open_incidents().count(), 1);
    for kind in ["tokens", "issuers", "keys", "revocations"] {
        assert!(
            !store.registered(&format!("enrolment.{kind}")).await.unwrap().is_empty(),
            "{kind}"
        );
    }
    store.close().await.unwrap();
}

#[test]
fn every_spool_is_delivered_whole() {
    for version in versions() {
        let fleet = Fleet::start_in(Sandbox::new(), "--retention 36500d");
        unpack(&version.join("spool.tar.zst"), &fleet);
        fleet.write("agent/host/proc/sys/kernel/random/boot_id", "a-later-boot");
        fleet.enrol("lab", "a");
        let frozen = fs::read_dir(fleet.path("agent/state/frozen")).unwrap().next();
        let agent = start_agent(&fleet, &fleet.address);
        fleet.ask_until(r"search failed\sto", |found| column(&found["matches"], "text") == SPOOLED);
        fleet.append("agent/host/var/log/crio.log", "gave up with an error later");
        let found =
            fleet.ask_until(r"search gave\sup", |it| it.to_string().contains("error later"));
        assert_eq!(found["coverage"]["matched"], 2, "its place in a log was lost: {found}");
        agent.stop();
        assert!(frozen.unwrap().unwrap().path().exists(), "its frozen recording was thrown away");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_enrolled_agent_carries_on_without_its_token() {
    for version in versions() {
        let sandbox = Sandbox::new();
        unpack(&version.join("data.tar.zst"), &sandbox);
        unpack(&version.join("spool.tar.zst"), &sandbox);
        let staged = serve(sandbox, None).await;
        staged.ask("cluster add rack --rotate");
        staged.sandbox.append("agent/rack/var/log/kubelet.log", "failed to be forgotten");
        let _host = start_host(&staged);
        staged.ask_until(r"search be\sforgotten", |found| found["coverage"]["matched"] == 1);
    }
}

mod replicas {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "run tests/replicas"]
    async fn every_database_opens_whole() {
        for version in versions() {
            let (sandbox, database) = (Sandbox::new(), Database::new());
            unpack(&version.join("database.tar.zst"), &sandbox);
            database.psql(&["-f", sandbox.path("database/dump.sql").to_str().unwrap()]);
            for (object, file) in objects(&sandbox, &database) {
                services(&format!("object PUT {object} -T {}", file.display()));
            }
            let staged = serve(sandbox, Some(&database)).await;
            story::check(&staged);
            assert_eq!(story::found(&staged, r"be\ssealed"), [FRESH]);
        }
    }
}

/// Each object's key, and its file in a fixture.
fn objects(sandbox: &Sandbox, database: &Database) -> Vec<(String, PathBuf)> {
    let place = |name: &str| {
        (format!("{}/{name}", database.prefix), sandbox.path("database/objects").join(name))
    };
    database.sql("SELECT object FROM partitions").lines().map(place).collect()
}

/// When a format changes: `FLEETDIAG_RELEASE=format-N tests/replicas write_fixtures`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "adds a folder to tests/fixtures"]
async fn write_fixtures() {
    let version =
        Path::new(FIXTURES).join(std::env::var("FLEETDIAG_RELEASE").expect("name the folder"));
    fs::create_dir(&version).expect("a fixture is never written again");
    let mut staged = story::tell().await;
    let added = staged.ask("cluster add rack");
    staged.sandbox.write("agent/token", added["tokens"]["host"].as_str().unwrap());
    staged.sandbox.write("agent/rack/var/log/kubelet.log", "");
    let host = start_host(&staged);
    staged.ask_until("nodes --cluster rack", |it| it["nodes"][0]["last_seen"].is_string());
    host.stop();
    story::check(&staged);
    staged.ask("backup backup.tar.zst");
    staged.stop().await;
    let sandbox = &staged.sandbox;
    fs::copy(sandbox.path("backup.tar.zst"), version.join("backup.tar.zst")).unwrap();
    fs::remove_file(sandbox.path("data/reserve")).unwrap();
    pack(sandbox, "data", &version.join("data.tar.zst"));

    // One log is then emptied, so that only the spool has its lines. The other has been read.
    sandbox.write("agent/host/proc/sys/kernel/random/boot_id", "the-first-boot");
    sandbox.write("agent/host/var/log/kubelet.log", SPOOLED.join("\n") + "\n");
    sandbox.write("agent/host/var/log/crio.log", format!("{READ}\n"));
    let agent = start_agent(sandbox, &staged.address);
    std::thread::sleep(std::time::Duration::from_secs(5));
    agent.stop();
    sandbox.write("agent/host/var/log/kubelet.log", "");
    pack(sandbox, "agent", &version.join("spool.tar.zst"));

    let database = Database::new();
    sandbox
        .run(&format!("{} fleetdiag-server migrate --data-dir data", database.variables()))
        .succeeded();
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    staged.shared = database.store();
    staged.serve().await;
    let now: Timestamp = staged.now();
    staged.report("a", vec![line(FRESH, now)]).await;
    eventually(|| database.sql("SELECT count(*) FROM blocks"), |fresh| fresh == "1");
    story::check(&staged);
    staged.stop().await;
    staged.sandbox.write("database/dump.sql", database.dump());
    for (object, file) in objects(&staged.sandbox, &database) {
        services(&format!("object GET {object} --create-dirs -o {}", file.display()));
    }
    pack(&staged.sandbox, "database", &version.join("database.tar.zst"));
}
