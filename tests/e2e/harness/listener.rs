//! Holds a stream open as an agent does, to hear what the server tells it.

use std::hash::{BuildHasher, RandomState};

use fleetdiag_model::{Batch, ClockReading, ProbePlan, Record};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Response;
use fleetdiag_proto::{Credentials, ServerAddress, connect, encode, v1};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use super::PATIENCE;

pub(crate) struct Listener {
    requests: mpsc::Sender<v1::ReportRequest>,
    replies: Streaming<v1::ReportResponse>,
    booted: Instant,
    sequence: u64,
}

impl Listener {
    pub(crate) async fn connect(server: &ServerAddress, credentials: &Credentials) -> Self {
        let (requests, queued) = mpsc::channel(8);
        let mut client = IngestServiceClient::new(connect(server, credentials).await.unwrap());
        let replies = client.report(ReceiverStream::new(queued)).await.unwrap().into_inner();
        let listener = Self { requests, replies, booted: Instant::now(), sequence: 0 };
        let (spool_id, now) = (RandomState::new().hash_one(()), encode(listener.clock()));
        listener.send(Request::Hello(v1::Hello { spool_id, now, ..Default::default() })).await;
        listener
    }

    pub(crate) async fn say(&mut self, records: Vec<Record>) {
        self.sequence += 1;
        self.send(Request::Batch(Batch::new(self.sequence, self.clock(), records).into())).await;
    }

    pub(crate) async fn acknowledgement(&mut self) {
        self.next(|reply| matches!(reply, Response::Ack(_)).then_some(())).await;
    }

    pub(crate) async fn plan(&mut self) -> ProbePlan {
        let pick = |reply| if let Response::ProbePlan(plan) = reply { Some(plan) } else { None };
        self.next(pick).await.try_into().unwrap()
    }

    pub(crate) async fn duty(&mut self) -> v1::Duty {
        self.next(|reply| if let Response::Duty(duty) = reply { Some(duty) } else { None }).await
    }

    async fn next<T>(&mut self, pick: impl Fn(Response) -> Option<T>) -> T {
        loop {
            let reply = timeout(PATIENCE, self.replies.message()).await.unwrap();
            if let Some(wanted) = reply.unwrap().unwrap().message.and_then(&pick) {
                return wanted;
            }
        }
    }

    fn clock(&self) -> ClockReading {
        let since_boot = self.booted.elapsed();
        ClockReading::new(Timestamp::now(), "boot", since_boot)
    }

    async fn send(&self, message: Request) {
        self.requests.send(v1::ReportRequest { message: Some(message) }).await.unwrap();
    }
}
