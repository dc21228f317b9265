//! What is done on one replica holds on the others.

use std::time::Duration;

use fleetdiag_model::ClockReading;
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_response::Message;
use fleetdiag_proto::{Credentials, connect, encode, v1};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;

use super::Replicas;
use crate::harness::{
    Inbox, STALL, STALL_CAUSE, Sandbox, await_reply, column, complaints, ending, eventually, items,
    open_report, open_watch, report,
};

const OWN_RULE: &str = "rules:
  - {id: hamster, cause: kernel.soft-lockup, text: [hamster stopped], examples: [hamster stopped]}
";

/// The leader of a cluster first.
fn roles(replicas: &Replicas, cluster: &str) -> [usize; 3] {
    let leader = replicas.leader(cluster);
    [0, 1, 2].map(|place| (leader + place) % 3)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn rules_captures_imports_and_alerts_cross_from_one_replica_to_another() {
    let (inbox, sandbox) = (Inbox::open(None), Sandbox::new());
    sandbox.write(
        "fleet.yaml",
        format!(
            "alerts: [{{name: hook, type: webhook, wait: 0s, url: 'http://{}'}}]",
            inbox.address
        ),
    );
    let replicas = Replicas::start(sandbox, "--config fleet.yaml");
    replicas.write("token", replicas.ask("cluster add lab")["tokens"]["host"].as_str().unwrap());
    let [leader, host, other] = roles(&replicas, "lab");
    let _agent = replicas.start_agent(&replicas.addresses[host], "ill");
    let mut watch = open_watch(replicas.dial(&format!("r{other}/admin.yaml")).await, "").await;

    // The agent sends this line only once it has the rule's words.
    replicas.write("own.yaml", OWN_RULE);
    replicas.ask_at(other, "rules apply own.yaml");
    let log_and_ask = || {
        replicas.log("ill", "the hamster stopped");
        replicas.ask_at(other, "incidents")["incidents"].get(0).cloned().unwrap_or_default()
    };
    let id = eventually(log_and_ask, Value::is_object)["id"].as_str().unwrap().to_owned();
    assert_eq!(watch.message().await.unwrap().unwrap().incident.unwrap().id, id);
    replicas
        .ask_until(&format!("incident {id}"), |it| column(&it["captures"], "state") == ["taken"]);
    assert!(replicas.ask_at(other, "capture ill").to_string().contains("the hamster stopped"));
    assert_eq!(inbox.await_posts(1)[0].body["incident"]["id"], id);
    for index in 0..3 {
        assert_eq!(replicas.ask_at(index, "nodes")["nodes"][0]["incidents"], json!([id]));
        assert_eq!(replicas.ask_at(index, "alerts")["routes"][0]["firing"], 1);
        assert!(replicas.ask_at(index, &format!("status --at {}", Timestamp::now())).is_object());
    }

    replicas.ask_at(host, &format!("silence {id} --for 1h --reason known"));
    assert!(replicas.ask_at(leader, &format!("incident {id}"))["silenced_until"].is_string());
    replicas.ask("cluster add old");
    let [_, importer, reader] = roles(&replicas, "old");
    replicas.write("old.log", format!("{STALL}\n"));
    replicas.ask_at(importer, "import old.log --cluster old");
    assert_eq!(
        replicas.ask_at(reader, "incidents --cluster old")["incidents"][0]["root"]["cause"],
        STALL_CAUSE
    );
    assert_eq!(replicas.ask_at(reader, "status --cluster old")["clusters"][0]["incidents_open"], 1);
    assert!(replicas.run("fleetdiag backup all.tar.zst").is_refusal(2, "pg_dump"));

    // Whoever takes over knows what the receiver has been told.
    let mut replicas = replicas;
    replicas.servers[leader].take().unwrap().stop();
    replicas.ask_at(other, "cluster remove lab");
    let posts = inbox.await_posts(2);
    assert_eq!(Vec::from_iter(posts.iter().map(|it| &it.body["status"])), ["firing", "resolved"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn identities_and_their_revocations_hold_on_every_replica() {
    let mut replicas = Replicas::start(Sandbox::new(), "");
    let (agent, addresses) = (replicas.enrol("lab", "a"), replicas.addresses.clone());
    replicas.ask_at(0, "user add oncall --role viewer");
    let as_oncall = |replicas: &Replicas| {
        replicas.run(&format!("fleetdiag --context oncall.yaml --server {} status", addresses[1]))
    };
    as_oncall(&replicas).succeeded();
    replicas.ask_at(2, "user revoke oncall");
    assert!(as_oncall(&replicas).is_refusal(3, "revoked"));

    let stream = open_report(&addresses[1], &agent).await;
    replicas.ask_at(2, "cluster forget lab --node a");
    assert!(ending(stream).await.message().contains("revoked"));

    // One use of a token is one use, however many replicas are shown it at once.
    replicas.write(
        "token",
        replicas.ask("cluster add lab --host-token-uses 1")["tokens"]["host"].as_str().unwrap(),
    );
    let apply = |index: usize| {
        let flags = format!(
            "--token-file token --node-name n{index} --state-dir s{index} --host-root home --files-only"
        );
        replicas.launch(&format!("fleetdiag-agent node --server {} {flags}", addresses[index]))
    };
    let applicants = [0, 1, 2].map(apply);
    eventually(
        || applicants.iter().filter(|it| it.stderr().contains("used up")).count(),
        |count| *count == 2,
    );
    let winner = applicants.iter().position(|it| !it.stderr().contains("used up")).unwrap();
    replicas.ask_until(&format!("node n{winner}"), |node| node["last_seen"].is_string());

    let old = replicas.enrol("other", "b");
    let stream = open_report(&addresses[1], &old).await;
    let rotated = replicas.ask_at(0, "authority rotate");
    replicas.ask_until("authority", |it| it["holdouts"] == json!(["node other/b"]));
    replicas.restart(2);
    assert_eq!(replicas.ask_at(2, "authority")["former"], rotated["former"]);
    replicas.ask_at(2, "authority retire --force");
    ending(stream).await;
    assert!(connect(&addresses[0], &old).await.is_err());
    replicas.write("before.yaml", replicas.read("r0/admin.yaml"));
    replicas.run("fleetdiag-server admin-context --data-dir r1 --rotate").succeeded();
    eventually(
        || replicas.run("fleetdiag --context before.yaml status"),
        |it| it.is_refusal(3, "revoked"),
    );
    for address in addresses {
        let authority =
            replicas.ask(&format!("--context r1/admin.yaml --server {address} authority"));
        assert_eq!(
            (&authority["fingerprint"], &authority["former"]),
            (&rotated["fingerprint"], &Value::Null)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn an_import_that_a_dead_replica_was_asked_to_diagnose_goes_to_its_successor() {
    let mut replicas = Replicas::start(Sandbox::new(), "");
    replicas.ask("cluster add old");
    let [leader, importer, reader] = roles(&replicas, "old");
    replicas.write("old.log", format!("{STALL}\n"));
    drop(replicas.servers[leader].take());
    replicas.ask_at(importer, "import old.log --cluster old");
    let incidents = replicas.ask_at(reader, "incidents --cluster old")["incidents"].take();
    assert_eq!(items(&incidents).len(), 1);
    assert_eq!(incidents[0]["root"]["cause"], STALL_CAUSE);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn an_agent_past_a_limit_is_told_by_a_replica_that_does_not_diagnose_it() {
    let replicas = Replicas::start(Sandbox::new(), "");
    let (agent, now) = (replicas.enrol("lab", "a"), Timestamp::now());
    let [_, host, other] = roles(&replicas, "lab");
    let mut stream = open_report(&replicas.addresses[host], &agent).await;
    await_reply(&mut stream, |reply| matches!(reply, Message::ProbePlan(_))).await;
    report(&replicas.addresses[host], &agent, now, complaints(5001, now)).await.unwrap();

    await_reply(&mut stream, |it| matches!(it, Message::Refusals(all) if all.refusals.len() == 1))
        .await;
    let node = replicas.ask_at(other, "node a");
    assert_eq!(column(&node["blind_spots"], "source"), ["engine"]);
}

/// A watcher's stream, and the last duty that it was given.
struct Watcher(JoinHandle<()>, tokio::sync::watch::Receiver<bool>);

impl Watcher {
    async fn join(replicas: &Replicas, index: usize) -> Self {
        let credentials = Credentials::load(&replicas.path("lab/watcher")).unwrap();
        let now = encode(ClockReading::new(Timestamp::now(), "boot", Duration::ZERO));
        let hello = v1::report_request::Message::Hello(v1::Hello {
            spool_id: index as u64,
            now,
            ..Default::default()
        });
        let requests = tokio_stream::once(v1::ReportRequest { message: Some(hello) })
            .chain(tokio_stream::pending());
        let mut client = IngestServiceClient::new(
            connect(&replicas.addresses[index], &credentials).await.unwrap(),
        );
        let (mut replies, (duty, is_active)) = (
            client.report(requests).await.unwrap().into_inner(),
            tokio::sync::watch::channel(false),
        );
        let follow = async move {
            while let Ok(Some(reply)) = replies.message().await {
                if let Some(Message::Duty(given)) = reply.message {
                    duty.send_replace(!given.stand_by);
                }
            }
        };
        Self(tokio::spawn(follow), is_active)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn one_watcher_is_active_and_nodes_get_their_orders_wherever_they_are_connected() {
    let replicas = Replicas::start(Sandbox::new(), "");
    let agent = replicas.enrol("lab", "a");
    let [leader, host, other] = roles(&replicas, "lab");
    let mut stream = open_report(&replicas.addresses[host], &agent).await;
    await_reply(&mut stream, |it| matches!(it, Message::ProbePlan(_))).await;
    replicas.ask_at(
        other,
        "cluster add guest --hosted-by lab --control-plane-namespace clusters-guest",
    );
    await_reply(
        &mut stream,
        |it| matches!(it, Message::HostedControlPlanes(it) if it.namespaces == ["clusters-guest"]),
    )
    .await;
    assert_eq!(replicas.leader("guest"), leader);

    let first = Watcher::join(&replicas, host).await;
    eventually(|| *first.1.borrow(), |is_active| *is_active);
    let second = Watcher::join(&replicas, other).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert!(*first.1.borrow() && !*second.1.borrow());
    first.0.abort();
    eventually(|| *second.1.borrow(), |is_active| *is_active);

    replicas.ask_at(other, "cluster remove lab");
    assert!(ending(stream).await.message().contains("removed"));
    assert_eq!(items(&replicas.ask_at(leader, "cluster list")["clusters"]).len(), 1);
}
