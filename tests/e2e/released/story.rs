//! Five days of a small fleet, which leave some of everything that is stored, and what a server must
//! then say of them. Fixtures hold this story as earlier versions wrote it, so only add to it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use fleetdiag_model::{
    Capture, CaptureRole, CaptureState, Check, CheckState, Record, Recording, Sample, SnapshotPart,
};
use fleetdiag_proto::v1::PutSigningKeysRequest;
use fleetdiag_proto::v1::admission_service_client::AdmissionServiceClient;
use fleetdiag_proto::{Credentials, connect};
use fleetdiag_store::{Attachment, Options, SledStore, Store};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::{
    Inbox, STALL, STALL_CAUSE, Sandbox, Staged, column, eventually, heartbeats_after, items, line,
};

const DAY: i64 = 24 * 3600;
const ROUNDS: u64 = 70;
const OPEN_CAUSE: &str = "net.forwarding-disabled";
const OWN_RULE: &str = "rules:
  - {id: hamster, cause: kernel.soft-lockup, text: [hamster stopped], examples: [hamster stopped]}
";

fn start() -> Timestamp {
    "2026-12-01T00:00:00Z".parse().unwrap()
}

pub(super) fn end() -> Timestamp {
    start() + SignedDuration::from_secs(5 * DAY + 1840)
}

fn id_of(staged: &Staged, cause: &str) -> String {
    let answer = staged.ask_until(&format!("incidents --all --cause {cause}"), |it| {
        it["incidents"][0].is_object()
    });
    answer["incidents"][0]["id"].as_str().unwrap().to_owned()
}

/// Ten minutes of samples, and a line.
async fn work(staged: &Staged, day: &str) {
    let sample = |round: u64| {
        let load = if round == 30 { 99.0 } else { 1.0 + (round * 7 % 10) as f64 / 10.0 };
        let time = staged.now() - SignedDuration::from_secs(10 * (ROUNDS - round) as i64);
        Record::new("node", Sample::from_iter([("load.1m", load)])).at(time)
    };
    let said = line(&format!("failed to rest on the {day} day"), staged.now());
    staged.report("b", (0..ROUNDS).map(sample).chain([said]).collect()).await;
}

/// Starts again after so long, and waits until the log is in these sealed files.
async fn resume_after(staged: &mut Staged, days: i64, extensions: &[&str]) {
    staged.pass(days * DAY);
    staged.serve().await;
    let listed = || {
        let files = std::fs::read_dir(staged.sandbox.path("data/partitions")).unwrap().flatten();
        let mut found = Vec::from_iter(
            files.map(|it| it.path().extension().unwrap_or_default().display().to_string()),
        );
        found.sort();
        found
    };
    eventually(listed, |found| found == extensions);
}

/// Leaves a running server, with a thinned, a sealed and a hot partition.
pub(super) async fn tell() -> Staged {
    let mut staged = Staged::start(start(), &["a", "b"]).await;
    staged.sandbox.write("own.yaml", OWN_RULE);
    for change in [
        "cluster add lab --label env=prod",
        "cluster add lab --node gone --out gone",
        "cluster forget lab --node gone",
        "user add oncall --role viewer",
        "rules apply own.yaml",
    ] {
        staged.ask(change);
    }
    put_signing_keys(&staged).await;
    staged.report("a", vec![line(STALL, staged.now())]).await;
    let past = id_of(&staged, STALL_CAUSE);
    staged.ask(&format!("note {past} firmware"));
    staged.ask("silence --cause image.* --for 30d --reason registry");
    staged.pass(1800);
    staged.report("a", heartbeats_after(start())).await;
    staged.ask_until("incidents", |open| items(&open["incidents"]).is_empty());
    work(&staged, "first").await;
    staged.stop().await;
    attach_recording(&staged, &past).await;

    resume_after(&mut staged, 3, &["1"]).await;
    work(&staged, "fourth").await;
    staged.stop().await;
    let pager = route_alerts(&staged.sandbox, "0s");
    resume_after(&mut staged, 2, &["0", "1"]).await;
    work(&staged, "last").await;
    let failing = Check::new("net.forwarding", CheckState::Failing, "ip_forward is 0");
    for _ in 0..2 {
        staged.report("a", vec![Record::new("net", failing.clone()).at(staged.now())]).await;
        staged.pass(20);
    }
    id_of(&staged, OPEN_CAUSE);
    pager.await_posts(1);
    staged
}

/// Gives the next server one route.
pub(super) fn route_alerts(sandbox: &Sandbox, wait: &str) -> Inbox {
    let pager = Inbox::open(None);
    let route = format!(
        "name: pager, clusters: [lab], type: webhook, url: 'http://{}', wait: {wait}",
        pager.address
    );
    sandbox.write("fleet.yaml", format!("alerts: [{{{route}}}]"));
    pager
}

async fn put_signing_keys(staged: &Staged) {
    let point = BASE64_URL_SAFE_NO_PAD.encode([7; 32]);
    let jwks = json!({"keys": [{"kty": "EC", "crv": "P-256", "x": point, "y": point}]}).to_string();
    let [issuer, namespace, service_account] =
        ["https://issuer.example", "diag", "node"].map(String::from);
    let watcher = Credentials::load(&staged.sandbox.path("lab/watcher")).unwrap();
    let mut client = AdmissionServiceClient::new(connect(&staged.address, &watcher).await.unwrap());
    let keys = PutSigningKeysRequest { issuer, jwks, namespace, service_account };
    client.put_signing_keys(keys).await.unwrap();
}

async fn attach_recording(staged: &Staged, incident: &str) {
    let store = SledStore::open(staged.sandbox.path("data"), Options::default()).unwrap();
    let mut capture = Capture::new(
        "lab".parse().unwrap(),
        incident,
        "a".parse().unwrap(),
        CaptureRole::Root,
        start(),
    );
    (capture.state, capture.settled) = (CaptureState::Taken, true);
    let (mut recording, mut part) = (Recording::new(start()), SnapshotPart::default());
    (part.name, part.text) = ("routes".into(), "0.0.0.0/0 via 10.0.0.1".into());
    recording.snapshot.push(part);
    store.put_capture(capture, Some(Attachment::Recording(recording))).await.unwrap();
    store.close().await.unwrap();
}

pub(super) fn found(staged: &Staged, pattern: &str) -> Vec<String> {
    column(&staged.ask(&format!("search {pattern}"))["matches"], "text")
}

pub(super) fn check(staged: &Staged) {
    let says = |question: &str, words: &str| {
        let answer = staged.ask(question).to_string();
        assert!(answer.contains(words), "{question} lacks {words}: {answer}");
    };
    let (past, open) = (id_of(staged, STALL_CAUSE), id_of(staged, OPEN_CAUSE));
    let status = staged.ask("status");
    assert_eq!(
        (&status["warnings"], &status["clusters"][0]["nodes"]),
        (&Value::Array(Vec::new()), &2.into())
    );
    assert_eq!(column(&staged.ask("incidents --cluster lab")["incidents"], "id"), [open.as_str()]);
    staged.ask_until("alerts", |answer| answer["routes"][0]["firing"] == 1);
    says("nodes", &open);
    says("cluster list", "prod");
    says("user list", "oncall");
    says("rules files", "hamster");
    says("silence list", "registry");
    says(&format!("incident {past}"), "firmware");
    says(&format!("capture --incident {past}"), "via 10.0.0.1");
    says(&format!("nodes --at {}", start() + SignedDuration::from_secs(10)), &past);
    assert_eq!(
        found(staged, r"to\srest"),
        ["first", "fourth", "last"].map(|day| format!("failed to rest on the {day} day"))
    );
    let history = staged.ask(&format!("node b --since {}", start()));
    assert_eq!(
        (&history["history"]["samples"], &history["trends"]["thinned"]),
        (&(3 * (ROUNDS + 1)).into(), &true.into())
    );
    assert!(history["history"]["truncated"] == false);
}
