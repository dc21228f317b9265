//! Speaks to a server as an agent does, for records that a real one would not send on demand.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fleetdiag_model::{Batch, ClockReading, Line, Record, Sample};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::{self, report_request, report_response};
use fleetdiag_proto::{Credentials, ServerAddress, connect, encode};
use jiff::Timestamp;
use tokio_stream::StreamExt;
use tonic::Status;

pub(crate) fn line(text: &str, time: Timestamp) -> Record {
    Record::new("/var/log/kubelet.log", Line::new(text)).at(time)
}

/// Sends one batch from a new spool, whose clock shows `now`, and waits for its acknowledgement.
pub(crate) async fn report(
    server: &ServerAddress,
    credentials: &Credentials,
    now: Timestamp,
    records: Vec<Record>,
) -> Result<(), Status> {
    report_from(RandomState::new().hash_one(now), server, credentials, now, records).await
}

/// The same, as the first batch of a given spool.
pub(crate) async fn report_from(
    spool_id: u64,
    server: &ServerAddress,
    credentials: &Credentials,
    now: Timestamp,
    mut records: Vec<Record>,
) -> Result<(), Status> {
    // A sample is how the server knows that a reporter is alive.
    records.push(Record::new("speaker", Sample::default()).at(now));
    let clock = ClockReading::new(now, "boot", Duration::ZERO);
    let hello = v1::Hello { spool_id, now: encode(clock.clone()), ..Default::default() };
    let batch = Batch::new(1, clock, records).into();
    let requests = [report_request::Message::Hello(hello), report_request::Message::Batch(batch)];
    let requests = requests.map(|message| v1::ReportRequest { message: Some(message) });

    let mut client = IngestServiceClient::new(connect(server, credentials).await.unwrap());
    let mut replies = client.report(tokio_stream::iter(requests)).await?.into_inner();
    while let Some(reply) = replies.next().await {
        if let Some(report_response::Message::Ack(_)) = reply?.message {
            return Ok(());
        }
    }
    panic!("the server ended the stream without an answer");
}

/// What an agent that goes on running sends in the half hour after `time`. Only time in which it was
/// looking shows that a fault has ended.
pub(crate) fn heartbeats_after(time: Timestamp) -> Vec<Record> {
    let times = (0..30).map(|minute| time + jiff::SignedDuration::from_secs(minute * 60 + 30));
    times.map(|time| Record::new("host", Sample::default()).at(time)).collect()
}

/// A line about each of so many pods, which puts it in trouble.
pub(crate) fn complaints(pods: usize, time: Timestamp) -> Vec<Record> {
    let text =
        |pod| format!(r#""Failed to create sandbox for pod" err="boom" pod="shop/web-{pod}""#);
    (0..pods).map(|pod| line(&text(pod), time)).collect()
}
