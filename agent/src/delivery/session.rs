//! One `Report` stream.

use std::collections::VecDeque;
use std::time::Duration;

use fleetdiag_proto::limits::{REQUEST_BYTES_MAX, RESPONSE_BYTES_MAX};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Response;
use fleetdiag_proto::v1::{
    Batch, Duty, Hello, ProbePlan, Refusal, ReportRequest, ReportResponse, Welcome,
};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;
use tonic::{Status, Streaming};

use crate::capture::Event;

/// The most batches that are sent and not yet acknowledged.
pub(super) const WINDOW: usize = 16;

/// What the server says after its welcome.
pub(super) enum Reply {
    /// The batches up to `sequence` are durable, after a wait of so long.
    Acknowledged {
        sequence: u64,
        wait: Duration,
    },
    ProbePlan(ProbePlan),
    Duty(Duty),
    ControlPlanes(Vec<String>),
    Capture(Event),
    Literals(Vec<String>),
    Renewal,
    Refusals(Vec<Refusal>),
}

pub(super) struct Session {
    requests: mpsc::Sender<ReportRequest>,
    /// Apart from the batches, so that a capture takes no place in their window.
    captures: mpsc::Sender<ReportRequest>,
    responses: Streaming<ReportResponse>,
    /// The sequence numbers that await an acknowledgement.
    in_flight: VecDeque<u64>,
    last_sent: u64,
    /// Since when an acknowledgement has been due.
    waiting_since: Instant,
}

impl Session {
    /// Says hello, and waits for the welcome.
    pub(super) async fn open(channel: Channel, hello: Hello) -> Result<(Self, Welcome), Status> {
        let (requests, queued) = mpsc::channel(WINDOW);
        let hello = tokio_stream::once(ReportRequest { message: Some(Request::Hello(hello)) });
        let mut client = IngestServiceClient::new(channel)
            .max_encoding_message_size(REQUEST_BYTES_MAX)
            .max_decoding_message_size(RESPONSE_BYTES_MAX);
        let (captures, captured) = mpsc::channel(1);
        let queued =
            futures::stream::select(ReceiverStream::new(queued), ReceiverStream::new(captured));
        let outgoing = tokio_stream::StreamExt::chain(hello, queued);
        let mut session = Self {
            requests,
            captures,
            responses: client.report(outgoing).await?.into_inner(),
            in_flight: VecDeque::new(),
            last_sent: 0,
            waiting_since: Instant::now(),
        };
        loop {
            if let Some(Response::Welcome(welcome)) = session.receive().await? {
                return Ok((session, welcome));
            }
        }
    }

    pub(super) fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub(super) fn last_sent(&self) -> u64 {
        self.last_sent
    }

    /// When to give up on an acknowledgement, if one is due.
    pub(super) fn deadline(&self, patience: Duration) -> Option<Instant> {
        (!self.in_flight.is_empty()).then(|| self.waiting_since + patience)
    }

    /// Queues a batch. The caller keeps to the [`WINDOW`].
    pub(super) fn send(&mut self, batch: Batch) -> Result<(), Status> {
        if self.in_flight.is_empty() {
            self.waiting_since = Instant::now();
        }
        self.last_sent = batch.sequence;
        self.in_flight.push_back(batch.sequence);
        let request = ReportRequest { message: Some(Request::Batch(batch)) };
        match self.requests.try_send(request.packed()) {
            // If the stream has ended, the other direction is about to say why.
            Ok(()) | Err(mpsc::error::TrySendError::Closed(_)) => Ok(()),
            Err(mpsc::error::TrySendError::Full(_)) => {
                Err(Status::internal("the server acknowledged batches that it had not read"))
            }
        }
    }

    /// The next reply that is news. Cancelling this loses nothing.
    pub(super) async fn reply(&mut self) -> Result<Reply, Status> {
        loop {
            let ack = match self.receive().await? {
                Some(Response::Ack(ack)) => ack,
                Some(Response::ProbePlan(plan)) => return Ok(Reply::ProbePlan(plan)),
                Some(Response::Duty(duty)) => return Ok(Reply::Duty(duty)),
                Some(Response::HostedControlPlanes(hosted)) => {
                    return Ok(Reply::ControlPlanes(hosted.namespaces));
                }
                Some(Response::Capture(order)) => {
                    return Ok(Reply::Capture(Event::Order(order, self.captures.downgrade())));
                }
                Some(Response::Literals(new)) => return Ok(Reply::Literals(new.literals)),
                Some(Response::Renewal(_)) => return Ok(Reply::Renewal),
                Some(Response::Refusals(all)) => return Ok(Reply::Refusals(all.refusals)),
                Some(Response::Welcome(_)) | None => continue,
            };
            let covered = self.in_flight.partition_point(|sequence| *sequence <= ack.sequence);
            if let Some(sequence) = self.in_flight.drain(..covered).next_back() {
                let since = std::mem::replace(&mut self.waiting_since, Instant::now());
                return Ok(Reply::Acknowledged { sequence, wait: since.elapsed() });
            }
        }
    }

    /// The next message, or nothing for one that this version does not know.
    async fn receive(&mut self) -> Result<Option<Response>, Status> {
        let response = self.responses.message().await?;
        Ok(response.ok_or_else(|| Status::unavailable("the server ended the stream"))?.message)
    }
}
