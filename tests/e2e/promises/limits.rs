//! An agent that is noisy, hostile or wrong about the time.

use std::time::{Duration, Instant};

use fleetdiag_model::{Batch, ClockReading, Line, Record};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Response;
use fleetdiag_proto::{Credentials, connect, encode, v1};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::task::block_in_place;
use tokio_stream::StreamExt;
use tonic::codec::CompressionEncoding::Zstd;
use tonic::transport::Channel;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::{
    Fleet, Metrics, STALL, STALL_CAUSE, Sandbox, Staged, await_reply, column, complaints,
    eventually, items, line, open_report, report,
};

fn clock() -> ClockReading {
    ClockReading::new(Timestamp::now(), "boot", Duration::ZERO)
}

fn batch(sequence: u64, lines: usize, bytes: usize) -> v1::Batch {
    let record = Record::new("kmsg", Line::new("x".repeat(bytes)));
    Batch::new(sequence, clock(), vec![record; lines]).into()
}

/// A name of a series that no sample uses is not stored, so this mebibyte is quick.
fn padded(sequence: u64) -> v1::Batch {
    v1::Batch { series: vec!["x".repeat(1 << 20)], ..batch(sequence, 1, 9) }
}

/// How many of the batches were acknowledged, and what ended the stream.
async fn send(
    mut client: IngestServiceClient<Channel>,
    batches: impl IntoIterator<Item = v1::Batch, IntoIter: Send + 'static>,
) -> (usize, Status) {
    let hello =
        v1::Hello { spool_id: fastrand::u64(..), now: encode(clock()), ..Default::default() };
    let messages =
        [Request::Hello(hello)].into_iter().chain(batches.into_iter().map(Request::Batch));
    let requests = messages.map(|message| v1::ReportRequest { message: Some(message) });
    let mut replies = match client.report(tokio_stream::iter(requests)).await {
        Ok(replies) => replies.into_inner(),
        Err(refusal) => return (0, refusal),
    };
    let mut acknowledged = 0;
    while let Some(reply) = replies.next().await {
        match reply {
            Ok(reply) => {
                acknowledged += usize::from(matches!(reply.message, Some(Response::Ack(_))))
            }
            Err(refusal) => return (acknowledged, refusal),
        }
    }
    (acknowledged, Status::ok(""))
}

#[tokio::test]
async fn a_message_that_is_too_much_is_refused_with_its_limit_and_nothing_follows_it() {
    let fleet = Fleet::start();
    let agent = fleet.enrol("lab", "a");
    let empty =
        |records| v1::Batch { records: vec![Default::default(); records], ..batch(2, 0, 0) };
    for (is_compressed, hostile, words) in [
        (false, batch(2, 50, 100_000), "the limit is: 4194304 bytes"),
        (
            true,
            batch(2, 500, 100_000),
            "size limit, of 4194304 bytes, exceeded while decompressing",
        ),
        (true, empty(300_000), "more than 262144 parts"),
        (true, empty(20_000), "16384"),
        (true, batch(2, 1, 200_000), "131072 bytes at most"),
    ] {
        let client = IngestServiceClient::new(connect(&fleet.address, &agent).await.unwrap());
        let client = if is_compressed { client.send_compressed(Zstd) } else { client };
        let (acknowledged, refusal) = send(client, [batch(1, 1, 9), hostile, batch(3, 1, 9)]).await;
        assert!(acknowledged == 1 && refusal.message().contains(words), "{acknowledged} {refusal}");
    }
    assert_eq!(fleet.ask("search x{9}")["coverage"]["matched"], 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_over_its_rate_is_refused_until_time_has_passed_and_no_other_is() {
    let staged = Staged::start(Timestamp::now(), &["loud", "quiet"]).await;
    let channel = connect(&staged.address, staged.agent("loud")).await.unwrap();
    let client = IngestServiceClient::new(channel).send_compressed(Zstd);
    let (acknowledged, refusal) = send(client.clone(), (1..=100).map(padded)).await;
    assert_eq!((acknowledged, refusal.code()), (64, Code::ResourceExhausted), "{refusal}");
    assert!(refusal.message().contains("128 KiB a second"), "{refusal}");
    assert_eq!(send(client.clone(), [batch(1, 1, 9)]).await.0, 0);

    staged.report("quiet", vec![line(STALL, staged.now())]).await;
    staged.ask_until("incidents", |open| open["incidents"][0]["root"]["cause"] == STALL_CAUSE);
    staged.pass(10);
    assert_eq!(send(client, [batch(1, 1, 9)]).await.0, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_real_agent_that_is_over_its_rate_says_so_and_loses_nothing() {
    let staged = Staged::start(Timestamp::now(), &["a"]).await;
    let channel = connect(&staged.address, staged.agent("a")).await.unwrap();
    let client = IngestServiceClient::new(channel).send_compressed(Zstd);
    assert_eq!(send(client, (1..=100).map(padded)).await.1.code(), Code::ResourceExhausted);

    staged.sandbox.write("host/var/log/kubelet.log", "failed to wait its turn\n");
    let agent = staged.sandbox.launch_node(&staged.address, "a", "");
    block_in_place(|| eventually(|| agent.stderr(), |log| log.contains("128 KiB a second")));
    staged.pass(60);
    staged.ask_until("search turn", |found| found["coverage"]["matched"] == 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_has_sixteen_connections_and_sixteen_calls() {
    let fleet = Fleet::start();
    let [greedy, other] = ["a", "b"].map(|node| fleet.enrol("lab", node));
    let dial = async |agent: &Credentials| {
        HealthClient::new(connect(&fleet.address, agent).await.unwrap())
    };
    let (mut connections, mut calls) = (Vec::new(), Vec::new());
    for _ in 0..16 {
        let mut client = dial(&greedy).await;
        calls.push(client.watch(HealthCheckRequest::default()).await.unwrap());
        connections.push(client);
    }
    for (mut client, words) in
        [(dial(&greedy).await, "16 connections"), (connections[0].clone(), "16 calls")]
    {
        let refusal = client.check(HealthCheckRequest::default()).await.unwrap_err();
        assert!(
            refusal.code() == Code::ResourceExhausted && refusal.message().contains(words),
            "{refusal}"
        );
    }
    dial(&other).await.check(HealthCheckRequest::default()).await.unwrap();

    drop((connections, calls));
    let deadline = Instant::now() + Duration::from_secs(30);
    while dial(&greedy).await.check(HealthCheckRequest::default()).await.is_err() {
        assert!(Instant::now() < deadline, "its places were not given back");
    }
}

#[tokio::test]
async fn a_handshake_that_never_ends_is_dropped_and_holds_up_nobody() {
    let fleet = Fleet::start();
    let (mut mute, began) =
        (TcpStream::connect(fleet.address.to_string()).await.unwrap(), Instant::now());
    fleet.ask("status");
    let end = tokio::time::timeout(Duration::from_secs(30), mute.read_u8()).await.unwrap();
    assert!(end.is_err() && began.elapsed() > Duration::from_secs(9), "{end:?}");
}

#[tokio::test]
async fn a_clock_that_is_far_off_is_corrected_and_reported() {
    let fleet = Fleet::start();
    for (node, hours) in [("ahead", 24 * 400), ("behind", -7)] {
        let (agent, began) = (fleet.enrol("lab", node), Timestamp::now());
        let wrong = began + SignedDuration::from_hours(hours);
        report(&fleet.address, &agent, wrong, vec![line("failed to tell", wrong)]).await.unwrap();
        let found = fleet.ask(&format!("search tell --node {node} --since 10m"));
        let time: Timestamp = found["matches"][0]["time"].as_str().unwrap().parse().unwrap();
        assert!((began..Timestamp::now()).contains(&time), "{time}");
        fleet.ask_until(&format!("node {node}"), |it| {
            column(&it["checks"], "name") == ["host.clock"]
        });
    }
    let open =
        fleet.ask_until("incidents", |open| open.to_string().contains("behind the server's"));
    assert!(items(&open["incidents"]).iter().all(|it| it["root"]["cause"] == "node.clock-skew"));

    let (agent, now) = (fleet.enrol("lab", "behind"), Timestamp::now());
    report(&fleet.address, &agent, now, Vec::new()).await.unwrap();
    fleet.ask_until("node behind", |node| items(&node["checks"]).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_names_things_without_end_is_refused_them_and_loses_nothing_else() {
    let fleet = Fleet::start_in(Sandbox::new(), Metrics::FLAGS);
    let ([noisy, other], now) = (["a", "b"].map(|node| fleet.enrol("lab", node)), Timestamp::now());
    let mut stream = open_report(&fleet.address, &noisy).await;
    report(&fleet.address, &noisy, now, complaints(5100, now)).await.unwrap();
    await_reply(&mut stream, |reply| {
        matches!(reply, Response::Refusals(all) if all.refusals[0].limit == "agent_troubles")
    })
    .await;

    // One that connects later is told too, and what it says of its node is still diagnosed.
    fleet.write("host/var/log/kubelet.log", "");
    let agent = fleet.launch_node(&fleet.address, "a", Metrics::FLAGS);
    eventually(|| agent.stderr(), |log| log.contains("limit of 5000 things in trouble"));
    Metrics::named_in(|| agent.stderr()).await_lines(&["agent_limits_reached 1"]);
    fleet.append("host/var/log/kubelet.log", STALL);
    report(&fleet.address, &other, now, vec![line(STALL, now)]).await.unwrap();
    for node in ["a", "b"] {
        let is_found = |it: &Value| items(&it["causes"]).contains(&STALL_CAUSE.into());
        let shown = fleet.ask_until(&format!("node {node}"), is_found);
        let blind_spots = shown["blind_spots"].to_string();
        assert_eq!(blind_spots.contains("100 records are stored but not"), node == "a", "{shown}");
    }

    Metrics::named_in(|| fleet.server_log())
        .await_lines(&[r#"agents_at_limit{cluster="lab",limit="agent_troubles"} 1"#]);
    let blind_spots = fleet.ask("status")["clusters"][0]["blind_spots"].to_string();
    assert!(blind_spots.contains("100 records from node/a"), "{blind_spots}");
    assert_eq!(fleet.ask("search boom --group-by node")["groups"][0]["count"], 5100);
}
