//! Speaks as an agent with a spool does, and shows a test what has been acknowledged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fleetdiag_model::{Batch, ClockReading, Record, Sample};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Response;
use fleetdiag_proto::{Credentials, ServerAddress, connect, encode, v1};
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;

const WINDOW: usize = 16;
const PATIENCE: Duration = Duration::from_secs(15);

/// Batches are numbered from 1.
#[derive(Default)]
pub(crate) struct Count {
    written: AtomicU64,
    acknowledged: AtomicU64,
}

impl Count {
    pub(crate) fn written(&self) -> u64 {
        self.written.load(Ordering::SeqCst)
    }

    pub(crate) fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Ordering::SeqCst)
    }
}

pub(crate) struct Scribe {
    pub(crate) server: ServerAddress,
    pub(crate) credentials: Credentials,
    pub(crate) period: Duration,
    /// The records of the batch of a number, besides its sample.
    pub(crate) compose: fn(u64) -> Vec<Record>,
    /// It connects only while this is true, and at once when it becomes so.
    pub(crate) may_dial: watch::Receiver<bool>,
}

impl Scribe {
    /// It runs for as long as the runtime does.
    pub(crate) fn start(self) -> Arc<Count> {
        let (count, booted) = (Arc::<Count>::default(), Instant::now());
        let spool = watch::Sender::new(VecDeque::new());
        let writing = write(self.period, self.compose, booted, spool.clone(), Arc::clone(&count));
        let delivering = self.deliver(booted, spool, Arc::clone(&count));
        tokio::spawn(async { tokio::join!(writing, delivering) });
        count
    }

    async fn deliver(mut self, booted: Instant, spool: Spool, count: Arc<Count>) {
        let mut failures = 0;
        while self.may_dial.wait_for(|may| *may).await.is_ok() {
            let before = count.acknowledged();
            self.stream(booted, &spool, &count).await;
            failures = if count.acknowledged() > before { 1 } else { failures + 1 };
            sleep(
                (self.period / 10 * failures).min(self.period * 2).mul_f64(1.0 + fastrand::f64()),
            )
            .await;
        }
    }

    /// Sends all that it has seen no acknowledgement of, whatever the welcome says.
    async fn stream(&self, booted: Instant, spool: &Spool, count: &Count) -> Option<()> {
        let channel = connect(&self.server, &self.credentials).await.ok()?;
        let (requests, queued) = mpsc::channel(WINDOW + 1);
        let send = |message| requests.try_send(v1::ReportRequest { message: Some(message) }).ok();
        let now = encode(clock(booted));
        send(Request::Hello(v1::Hello { spool_id: 1, now, ..Default::default() }))?;
        let mut client = IngestServiceClient::new(channel);
        let replies = timeout(PATIENCE, client.report(ReceiverStream::new(queued))).await;
        let (mut replies, mut changes) = (replies.ok()?.ok()?.into_inner(), spool.subscribe());
        let mut last_sent = 0;
        loop {
            for batch in changes.borrow_and_update().iter().take(WINDOW) {
                if batch.sequence > last_sent {
                    last_sent = batch.sequence;
                    send(Request::Batch(batch.clone()))?;
                }
            }
            tokio::select! {
                reply = replies.message() => if let Some(Response::Ack(ack)) = reply.ok()??.message {
                    count.acknowledged.fetch_max(ack.sequence, Ordering::SeqCst);
                    spool.send_modify(|spool| spool.retain(|batch| batch.sequence > ack.sequence));
                },
                _ = changes.changed() => {}
            }
        }
    }
}

type Spool = watch::Sender<VecDeque<v1::Batch>>;

async fn write(
    period: Duration,
    compose: fn(u64) -> Vec<Record>,
    booted: Instant,
    spool: Spool,
    count: Arc<Count>,
) {
    let mut rounds = interval_at(booted + period.mul_f64(fastrand::f64()), period);
    loop {
        rounds.tick().await;
        let (sequence, closed) = (count.written.fetch_add(1, Ordering::SeqCst) + 1, clock(booted));
        let records = compose(sequence).into_iter().chain([Record::new("host", Sample::default())]);
        let records = records.map(|record| record.at(closed.wall)).collect();
        spool.send_modify(|spool| spool.push_back(Batch::new(sequence, closed, records).into()));
    }
}

fn clock(booted: Instant) -> ClockReading {
    ClockReading::new(Timestamp::now(), "boot", booted.elapsed())
}
