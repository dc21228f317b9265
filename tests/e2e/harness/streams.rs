//! Calls that stay open until the server ends them.

use std::time::Duration;

use fleetdiag_model::ClockReading;
use fleetdiag_proto::v1::import_service_client::ImportServiceClient;
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::query_service_client::QueryServiceClient;
use fleetdiag_proto::v1::{self, import_request, report_request, report_response};
use fleetdiag_proto::{Context, Credentials, ServerAddress, connect, encode};
use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tonic::transport::Channel;
use tonic::{Status, Streaming};

use super::{PATIENCE, Sandbox};

impl Sandbox {
    /// A connection as the holder of a context file.
    pub(crate) async fn dial(&self, file: &str) -> Channel {
        let context = Context::load(&self.path(file)).unwrap();
        connect(&context.server, &context.credentials).await.unwrap()
    }
}

pub(crate) async fn open_watch(
    channel: Channel,
    clusters: &str,
) -> Streaming<v1::WatchIncidentsResponse> {
    let request = v1::WatchIncidentsRequest { cluster_glob: clusters.to_owned() };
    QueryServiceClient::new(channel).watch_incidents(request).await.unwrap().into_inner()
}

/// A report whose welcome has come.
pub(crate) async fn open_report(
    server: &ServerAddress,
    agent: &Credentials,
) -> Streaming<v1::ReportResponse> {
    let (wall, boot_id) = (Timestamp::now(), "boot".to_owned());
    let now = encode(ClockReading::new(wall, boot_id, Duration::ZERO));
    let hello =
        report_request::Message::Hello(v1::Hello { spool_id: 1, now, ..Default::default() });
    let requests = tokio_stream::once(v1::ReportRequest { message: Some(hello) });
    let mut client = IngestServiceClient::new(connect(server, agent).await.unwrap());
    let replies = client.report(requests.chain(tokio_stream::pending())).await;
    let mut replies = replies.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();
    replies
}

pub(crate) async fn await_reply(
    stream: &mut Streaming<v1::ReportResponse>,
    is_wanted: impl Fn(&report_response::Message) -> bool,
) {
    let mut wanted =
        stream.filter(|reply| reply.as_ref().unwrap().message.as_ref().is_some_and(&is_wanted));
    tokio::time::timeout(PATIENCE, wanted.next()).await.unwrap().unwrap().unwrap();
}

pub(crate) fn import_start(cluster: &str) -> v1::ImportRequest {
    let (cluster, collected) = (cluster.to_owned(), encode(Timestamp::UNIX_EPOCH));
    let start = import_request::Start { cluster, collected, ..Default::default() };
    v1::ImportRequest { message: Some(import_request::Message::Start(start)) }
}

/// An import that never sends its end, and the status that it gets.
pub(crate) fn open_import(channel: Channel, cluster: &str) -> JoinHandle<Status> {
    let requests = tokio_stream::once(import_start(cluster)).chain(tokio_stream::pending());
    let import = async { ImportServiceClient::new(channel).import(requests).await.unwrap_err() };
    tokio::spawn(async { tokio::time::timeout(PATIENCE, import).await.unwrap() })
}

/// The status that a stream ends with.
pub(crate) async fn ending<T>(stream: Streaming<T>) -> Status {
    let mut failures = stream.filter_map(Result::err);
    tokio::time::timeout(PATIENCE, failures.next()).await.unwrap().unwrap()
}
