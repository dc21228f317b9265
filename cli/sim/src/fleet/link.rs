//! One reporter's stream to the server, under a certificate of its own.

use std::fmt::Display;
use std::time::Duration;

use fleetdiag_model::{Batch, ClockReading, Record, Timestamp};
use fleetdiag_proto::v1::admin_service_client::AdminServiceClient;
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::issue_certificate_request::Reporter;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Reply;
use fleetdiag_proto::{ServerAddress, SigningRequest, connect, encode, v1};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use tonic::transport::Channel;

use crate::Error;

/// Keeps a batch well within the largest request.
const BATCH_RECORDS_MAX: usize = 1000;
const QUEUED_MAX: usize = 16;
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn failed(cause: impl Display) -> Error {
    Error::Server(cause.to_string())
}

pub(super) struct Link {
    requests: mpsc::Sender<v1::ReportRequest>,
    replies: Streaming<v1::ReportResponse>,
    opened: Timestamp,
    sent: u64,
    acknowledged: u64,
    /// The text that makes a line worth sending, and the namespaces to follow, as the server said.
    pub(super) literals: Vec<String>,
    pub(super) control_planes: Vec<String>,
}

impl Link {
    pub(super) async fn open(
        server: &ServerAddress,
        admin: &Channel,
        cluster: &str,
        reporter: Reporter,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let key = SigningRequest::generate().map_err(failed)?;
        let request = v1::IssueCertificateRequest {
            cluster: cluster.to_owned(),
            reporter: Some(reporter),
            csr_pem: key.csr_pem().to_owned(),
        };
        let issued = AdminServiceClient::new(admin.clone()).issue_certificate(request).await;
        let issued = issued.map_err(failed)?.into_inner();
        let credentials = key.complete(&issued.ca_pem, &issued.certificate_pem).map_err(failed)?;
        let mut client =
            IngestServiceClient::new(connect(server, &credentials).await.map_err(failed)?);

        let (requests, queue) = mpsc::channel(QUEUED_MAX);
        let replies = client.report(ReceiverStream::new(queue)).await.map_err(failed)?.into_inner();
        let (literals, control_planes) = Default::default();
        let mut link = Self {
            requests,
            replies,
            opened: now,
            sent: 0,
            acknowledged: 0,
            literals,
            control_planes,
        };
        // A fleet that is taken up again begins new series of batches.
        let spool_id = now.as_microsecond().unsigned_abs();
        let hello = v1::Hello { spool_id, now: encode(link.clocks(now)), ..Default::default() };
        link.request(Request::Hello(hello)).await?;
        link.take_reply().await?;
        Ok(link)
    }

    pub(super) async fn send(
        &mut self,
        mut records: Vec<Record>,
        now: Timestamp,
    ) -> Result<(), Error> {
        while !records.is_empty() {
            let rest = records.split_off(records.len().min(BATCH_RECORDS_MAX));
            self.sent += 1;
            self.request(Request::Batch(Batch::new(self.sent, self.clocks(now), records).into()))
                .await?;
            records = rest;
        }
        Ok(())
    }

    /// Waits until all that was sent is durable.
    pub(super) async fn drain(&mut self) -> Result<(), Error> {
        while self.acknowledged < self.sent {
            self.take_reply().await?;
        }
        Ok(())
    }

    async fn request(&self, message: Request) -> Result<(), Error> {
        let sent = self.requests.send(v1::ReportRequest { message: Some(message) }).await;
        sent.map_err(|_| failed("it has ended a stream"))
    }

    async fn take_reply(&mut self) -> Result<(), Error> {
        let reply = tokio::time::timeout(PATIENCE, self.replies.message()).await;
        let reply = reply.map_err(|_| failed("it does not answer"))?.map_err(failed)?;
        match reply.ok_or_else(|| failed("it has ended a stream"))?.message {
            Some(Reply::Welcome(welcome)) => self.literals = welcome.literals,
            Some(Reply::Ack(ack)) => self.acknowledged = ack.sequence,
            Some(Reply::HostedControlPlanes(hosted)) => self.control_planes = hosted.namespaces,
            _ => {}
        }
        Ok(())
    }

    fn clocks(&self, now: Timestamp) -> ClockReading {
        let since_boot = now.duration_since(self.opened).unsigned_abs();
        ClockReading::new(now, "simulated", since_boot)
    }
}
