//! Many agents in one process, each on a mutual TLS connection of its own.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fleetdiag_model::{Batch, ClockReading, Line, Record};
use fleetdiag_proto::v1::ingest_service_client::IngestServiceClient;
use fleetdiag_proto::v1::report_request::Message as Request;
use fleetdiag_proto::v1::report_response::Message as Response;
use fleetdiag_proto::{Authority, Credentials, Identity, ServerAddress, connect, encode, v1};
use jiff::{SignedDuration, Timestamp};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{Instant, interval_at};
use tokio_stream::wrappers::ReceiverStream;

use super::{Host, ROUND};
use crate::lab::{Lab, wait_for};

const DIALLING_MAX: usize = 32;
/// As an agent's.
const WINDOW: usize = 16;
const WAITS_MAX: usize = 4 << 20;

/// They run until this is dropped.
pub(crate) struct Agents {
    shared: Arc<Shared>,
    /// What the nodes of the first cluster log.
    fault: watch::Sender<&'static str>,
    _runtime: Runtime,
}

struct Shared {
    only_samples: bool,
    dialling: Semaphore,
    connected: AtomicUsize,
    is_timing: AtomicBool,
    /// The milliseconds that each batch has waited for its acknowledgement.
    waits: Mutex<Vec<f64>>,
    failure: Mutex<Option<anyhow::Error>>,
}

impl Agents {
    /// Adds the clusters `c0`, `c1` and so on with so many nodes, and returns once all are connected.
    /// They take the `servers` in turn.
    pub(crate) fn start(
        lab: &Lab,
        servers: &[ServerAddress],
        sizes: &[usize],
        only_samples: bool,
    ) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let (connected, is_timing, waits, failure) = Default::default();
        let dialling = Semaphore::new(DIALLING_MAX);
        let shared = Shared { only_samples, dialling, connected, is_timing, waits, failure };
        let (shared, fault) = (Arc::new(shared), watch::Sender::new(""));
        let (authority, mut total) = (Authority::load(&lab.path("data/pki"))?, 0);
        for (index, &nodes) in sizes.iter().enumerate() {
            lab.ask(&format!("cluster add c{index}"))?;
            for number in 0..nodes {
                let host = Host::new(total + number, number, nodes);
                let (cluster, node) = (format!("c{index}").parse()?, host.name.parse()?);
                let (identity, day) =
                    (Identity::Node { cluster, node }, SignedDuration::from_hours(24));
                let credentials = authority.issue(&identity, day, Timestamp::now())?;
                let (shared, fault) =
                    (Arc::clone(&shared), (index == 0).then(|| fault.subscribe()));
                let server = servers[(total + number) % servers.len()].clone();
                runtime.spawn(async move {
                    let failure = report(&shared, &server, credentials, host, fault).await.err();
                    *shared.failure.lock().unwrap_or_else(PoisonError::into_inner) = failure;
                });
            }
            total += nodes;
        }
        let agents = Self { shared, fault, _runtime: runtime };
        wait_for("all agents", || {
            agents.check().map(|()| agents.shared.connected.load(Relaxed) == total)
        })?;
        Ok(agents)
    }

    fn check(&self) -> Result<()> {
        let failure = self.shared.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        failure.map_or(Ok(()), |failure| Err(failure.context("an agent's stream has ended")))
    }

    /// The milliseconds that each acknowledgement took, of those that came during `work`.
    pub(crate) fn waits_during(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
        self.shared.is_timing.store(true, Relaxed);
        work()?;
        self.shared.is_timing.store(false, Relaxed);
        self.check()?;
        Ok(std::mem::take(&mut self.shared.waits.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Has every node of the first cluster log `line`, now.
    pub(crate) fn log(&self, line: &'static str) {
        self.fault.send_replace(line);
    }
}

async fn report(
    shared: &Shared,
    server: &ServerAddress,
    credentials: Credentials,
    mut host: Host,
    mut fault: Option<watch::Receiver<&'static str>>,
) -> Result<()> {
    let booted = Instant::now();
    let clock = || ClockReading::new(Timestamp::now(), "boot", booted.elapsed());
    let (requests, queued) = mpsc::channel(WINDOW);
    let send = |message| {
        let sent = requests.try_send(v1::ReportRequest { message: Some(message) }.packed());
        sent.ok().context("the server has stopped reading")
    };

    let turn = shared.dialling.acquire().await?;
    let mut client = IngestServiceClient::new(connect(server, &credentials).await?);
    send(Request::Hello(v1::Hello { spool_id: 1, now: encode(clock()), ..Default::default() }))?;
    let mut replies = client.report(ReceiverStream::new(queued)).await?.into_inner();
    replies.message().await?.context("there was no welcome")?;
    drop(turn);
    shared.connected.fetch_add(1, Relaxed);

    let period = if shared.only_samples { ROUND } else { ROUND / 3 };
    let mut ticks = interval_at(Instant::now() + period.mul_f64(fastrand::f64()), period);
    let (mut due, mut sent, mut sequence) = (VecDeque::new(), VecDeque::new(), 0);
    loop {
        let struck = async {
            fault.as_mut()?.changed().await.ok().and(fault.as_ref().map(|it| *it.borrow()))
        };
        let records = tokio::select! {
            _ = ticks.tick() => {
                match shared.only_samples {
                    true => due.push_back(vec![Record::new("node", host.sample())]),
                    false if due.is_empty() => due.extend(host.batches()),
                    false => {}
                }
                due.pop_front().unwrap_or_default()
            }
            Some(line) = struck => vec![Record::new("kmsg", Line::new(line))],
            reply = replies.message() => {
                let Some(reply) = reply? else { bail!("the server ended it") };
                if let Some(Response::Ack(_)) = reply.message {
                    shared.note_wait(sent.pop_front().map(|sent: Instant| sent.elapsed()));
                }
                continue;
            }
        };
        let closed = clock();
        let records = records.into_iter().map(|record| record.at(closed.wall)).collect();
        sequence += 1;
        sent.push_back(Instant::now());
        send(Request::Batch(Batch::new(sequence, closed, records).into()))?;
    }
}

impl Shared {
    fn note_wait(&self, wait: Option<Duration>) {
        let mut waits = self.waits.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_timing.load(Relaxed) && waits.len() < WAITS_MAX {
            waits.extend(wait.map(|wait| wait.as_secs_f64() * 1e3));
        }
    }
}
