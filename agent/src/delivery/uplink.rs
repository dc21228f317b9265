//! Sends the spool's batches to the server, for as long as it takes.
//!
//! ```text
//! Connecting ──welcome──► Streaming ──all delivered after the stop──► Done
//!    ▲   └───problem──┐      │ problem                                 ▲
//!    └──── delay ─── Waiting ◄┘        (a problem after the stop) ─────┘
//! ```
//!
//! A renewed certificate takes `Streaming` to a new stream, with no wait.
//!
//! Replaying a backlog and streaming are one state: both send the spool's next batch whenever the
//! window has room. Only an acknowledgement, or a refusal that can mean no other batch, removes one.

use std::sync::Arc;
use std::time::Duration;

use fleetdiag_proto::{describe_status, encode, v1};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::Delivery;
use super::meters::Meters;
use super::orders::Orders;
use super::pacing::Pacing;
use super::session::{Reply, Session, WINDOW};
use crate::clock::Clock;
use crate::enrol::Badge;
use crate::spool::{SpoolError, SpoolThread};

/// The problems of one outage that are remembered, so as to log each once. More are not logged.
const PROBLEMS_MAX: usize = 16;

/// Where to report, and as whom.
pub(super) struct Route {
    pub(super) delivery: Delivery,
    pub(super) badge: Badge,
    pub(super) clock: Clock,
    pub(super) meters: Arc<Meters>,
}

enum State {
    Connecting,
    Streaming(Box<Session>),
    Waiting(Duration),
    Done,
}

/// Why a step failed.
enum Setback {
    /// Worth another try. The text is for the log.
    Problem(String),
    Fatal(SpoolError),
}

impl From<SpoolError> for Setback {
    fn from(error: SpoolError) -> Self {
        Self::Fatal(error)
    }
}

fn problem(text: impl ToString) -> Setback {
    Setback::Problem(text.to_string())
}

pub(super) struct Uplink<'a> {
    route: Route,
    spool: &'a SpoolThread,
    orders: Orders<'a>,
    appended: &'a Notify,
    /// Nothing more will be appended.
    finishing: &'a CancellationToken,
    pacing: Pacing,
    /// The server refused a batch up to this one, without saying which. These go one at a time.
    suspect_until: u64,
    problems: Vec<String>,
}

impl<'a> Uplink<'a> {
    pub(super) fn new(
        route: Route,
        spool: &'a SpoolThread,
        orders: Orders<'a>,
        appended: &'a Notify,
        finishing: &'a CancellationToken,
    ) -> Self {
        let (pacing, problems) = (Pacing::new(), Vec::new());
        Self { route, spool, orders, appended, finishing, pacing, suspect_until: 0, problems }
    }

    pub(super) async fn run(mut self) -> Result<(), SpoolError> {
        tracing::info!("reporting to {}", self.route.delivery.server);
        let mut state = State::Connecting;
        loop {
            let is_connected = matches!(state, State::Streaming(_));
            self.route.meters.update(|readings| readings.is_connected = is_connected);
            let step = match state {
                State::Connecting => self.connect().await,
                State::Streaming(session) => self.stream(session).await,
                State::Waiting(delay) => {
                    let wait = timeout(delay, self.route.badge.renewed());
                    self.finishing.run_until_cancelled(wait).await;
                    Ok(State::Connecting)
                }
                State::Done => return Ok(()),
            };
            state = match step {
                Ok(next) => next,
                Err(Setback::Fatal(error)) => return Err(error),
                Err(Setback::Problem(_)) if self.finishing.is_cancelled() => State::Done,
                Err(Setback::Problem(problem)) => {
                    self.orders.recorder.lost_server();
                    self.log_once(problem);
                    State::Waiting(self.pacing.delay(Instant::now()))
                }
            };
        }
    }

    async fn connect(&mut self) -> Result<State, Setback> {
        let Route { delivery, badge, clock, meters } = &mut self.route;
        let credentials = badge.credentials().await.map_err(problem)?;
        meters.update(|readings| readings.certificate_expires = Some(credentials.expires()));
        let channel = badge.connect_with(&delivery.server, &credentials).await.map_err(problem)?;
        let hello = v1::Hello {
            spool_id: self.spool.call(|spool| spool.id().0).await?,
            now: encode(clock.read()),
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            standing_by: self.orders.is_standing_by(),
            takes_captures: self.orders.recorder.is_on(),
        };
        let opened = timeout(self.pacing.patience(), Session::open(channel, hello)).await;
        let opened = opened.map_err(|_| self.stalled())?;
        let (session, welcome) = opened.map_err(|status| self.failed(&status))?;

        self.route.meters.update(|readings| readings.limits_reached = 0);
        self.orders.set_literals(welcome.literals).await?;
        if !self.spool.call(move |spool| spool.resume_from(welcome.acknowledged)).await? {
            return Err(problem(
                "the server has batches that this spool never sent, as happens when a state folder \
                 is copied or restored: starting a new series",
            ));
        }
        Ok(State::Streaming(Box::new(session)))
    }

    /// Fills the window, and waits for one thing to happen.
    async fn stream(&mut self, mut session: Box<Session>) -> Result<State, Setback> {
        // Read before the spool is, so that a last batch cannot slip in between.
        let is_finishing = self.finishing.is_cancelled();
        self.fill(&mut session).await?;
        let deadline = session.deadline(self.pacing.patience());
        if is_finishing && deadline.is_none() {
            return Ok(State::Done);
        }
        tokio::select! {
            biased;
            reply = session.reply() => match reply {
                Ok(Reply::Acknowledged { sequence, wait }) => self.acknowledged(sequence, wait).await?,
                Ok(Reply::ProbePlan(plan)) => self.orders.set_probe_plan(plan).await?,
                Ok(Reply::ControlPlanes(names)) => self.orders.set_control_planes(names).await?,
                Ok(Reply::Capture(order)) => self.orders.recorder.tell(order),
                Ok(Reply::Literals(literals)) => self.orders.set_literals(literals).await?,
                Ok(Reply::Renewal) => self.route.badge.renew_now(),
                Ok(Reply::Refusals(refusals)) => self.refused(&refusals),
                Ok(Reply::Duty(duty)) => {
                    self.orders.set_duty(duty).await?;
                    // A standby may have no batch whose acknowledgement would end an outage.
                    if duty.stand_by && deadline.is_none() {
                        self.recovered(Duration::ZERO);
                    }
                }
                Err(status) => return self.ended(&session, &status).await,
            },
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                return Err(self.stalled());
            }
            // The server would end this connection with the certificate that it was made with. It
            // stays until the next is up, or a standby watcher would take over at each renewal.
            () = self.route.badge.renewed(), if deadline.is_none() => return self.connect().await,
            () = self.appended.notified() => {}
            () = self.finishing.cancelled(), if !is_finishing => {}
        }
        Ok(State::Streaming(session))
    }

    async fn fill(&self, session: &mut Session) -> Result<(), Setback> {
        loop {
            let last = session.last_sent();
            if session.in_flight() >= if last <= self.suspect_until { 1 } else { WINDOW } {
                return Ok(());
            }
            let Some(batch) = self.spool.call(move |spool| spool.next_after(last)).await? else {
                return Ok(());
            };
            session.send(batch).map_err(|status| self.failed(&status))?;
        }
    }

    async fn acknowledged(&mut self, sequence: u64, wait: Duration) -> Result<(), SpoolError> {
        self.recovered(wait);
        let level = self.spool.change(move |spool| spool.acknowledge(sequence)).await?;
        self.route.meters.update(|readings| readings.spool = level);
        Ok(())
    }

    fn recovered(&mut self, wait: Duration) {
        self.pacing.delivered(wait);
        self.orders.recorder.heard_server();
        if !std::mem::take(&mut self.problems).is_empty() {
            tracing::info!("delivering to {} again", self.route.delivery.server);
        }
    }

    fn refused(&self, refusals: &[v1::Refusal]) {
        self.route.meters.update(|readings| readings.limits_reached = refusals.len());
        if refusals.is_empty() {
            tracing::info!("this agent is within the server's limits again");
        }
        for v1::Refusal { limit, reason } in refusals.iter().take(PROBLEMS_MAX) {
            tracing::warn!(limit, reason, "the server refuses some of what this agent tells of");
        }
    }

    async fn ended(&mut self, session: &Session, status: &Status) -> Result<State, Setback> {
        // gRPC libraries answer a message that is too large with `OutOfRange`.
        let is_refusal = matches!(status.code(), Code::InvalidArgument | Code::OutOfRange);
        let last = session.last_sent();
        match session.in_flight() {
            1 if is_refusal => self.spool.call(move |spool| spool.refuse(last)).await?,
            2.. if is_refusal => self.suspect_until = last,
            _ => {}
        }
        Err(self.failed(status))
    }

    fn failed(&self, status: &Status) -> Setback {
        self.route.badge.note(status);
        problem(describe_status(&self.route.delivery.server, status))
    }

    fn stalled(&mut self) -> Setback {
        self.pacing.stalled();
        problem(format!("{} has stopped answering", self.route.delivery.server))
    }

    fn log_once(&mut self, problem: String) {
        if self.problems.len() < PROBLEMS_MAX && !self.problems.contains(&problem) {
            tracing::warn!("{problem} (records wait in the spool)");
            self.problems.push(problem);
        }
    }
}
