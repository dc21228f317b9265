//! Takes agents' batches into the store, and acknowledges each once it is durable. On the same
//! stream it tells each node what to probe, each watcher whether to watch, and both of the limits
//! that they are past.

mod captures;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod plans;
mod refusals;
mod relay;
mod roster;
mod skew;
mod vetting;
mod watchers;

use std::sync::Arc;
use std::time::Duration;

use fleetdiag_model::{NodeName, Reporter, SpoolId};
use fleetdiag_proto::v1::ingest_service_server::IngestService;
use fleetdiag_proto::v1::report_response::Message as Reply;
use fleetdiag_proto::v1::{self, report_request};
use fleetdiag_proto::{Identity, decode, encode};
use fleetdiag_store::Entry;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::access::Allowance;
use crate::error::{invalid_status, store_status};
use crate::fleet::{Fleet, Member};
use crate::listener::Peer;
use crate::metrics::Tally;
use crate::pki::Generation;
pub(crate) use captures::{NoRecording, Switchboard};
pub(crate) use plans::PlanBoard;
pub(crate) use refusals::RefusalBoard;
use relay::Relay;
use skew::Skew;
use vetting::{vet, weight};
pub(crate) use watchers::Watchers;

const HELLO_TIME_MAX: Duration = Duration::from_secs(30);
/// Batches of one stream that may wait for the disk. Past this, the stream is not read.
const IN_FLIGHT_MAX: usize = 8;
/// What opening a stream counts as. It pays for a message that ends it before it can be measured.
const STREAM_COST_BYTES: usize = 64 << 10;
/// On average, so that agents behind one address keep within the rate of enrolments.
const RENEWAL_SPACING: Duration = Duration::from_millis(25);

pub(crate) struct Ingest {
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) stop: CancellationToken,
}

#[tonic::async_trait]
impl IngestService for Ingest {
    type ReportStream = BoxStream<'static, Result<v1::ReportResponse, Status>>;

    async fn report(
        &self,
        request: Request<Streaming<v1::ReportRequest>>,
    ) -> Result<Response<Self::ReportStream>, Status> {
        let (fleet, speaker) = (Arc::clone(&self.fleet), self.speaker(&request)?);
        spend(&fleet, &speaker.allowance, STREAM_COST_BYTES)?;
        // The response begins at once, since a client may wait for that before it says hello.
        let conversation = stream::once(converse(fleet, speaker, request.into_inner()));
        let replies = conversation.try_flatten().take_until(self.stop.clone().cancelled_owned());
        let replies = replies.map_ok(|message| v1::ReportResponse { message: Some(message) });
        Ok(Response::new(replies.boxed()))
    }
}

/// The agent at the other end of a stream.
struct Speaker {
    member: Member,
    reporter: Reporter,
    allowance: Arc<Allowance>,
    /// Of the CA that signed its certificate.
    generation: Arc<Generation>,
}

impl Ingest {
    fn speaker<T>(&self, request: &Request<T>) -> Result<Speaker, Status> {
        let no_agent = || Status::permission_denied("this call needs an agent's certificate");
        let peer = request.extensions().get::<Peer>().ok_or_else(no_agent)?;
        let (cluster, reporter) =
            peer.identity().and_then(Identity::reporter).ok_or_else(no_agent)?;
        let allowance = request.extensions().get().cloned().ok_or_else(no_agent)?;
        let member = self.fleet.member(cluster).ok_or_else(|| {
            Status::permission_denied(format!(
                "there is no cluster {cluster}: run `fleetdiag cluster add {cluster}`"
            ))
        })?;
        Ok(Speaker { member, reporter, allowance, generation: Arc::clone(&peer.generation) })
    }
}

/// The replies to one stream: a welcome, then an acknowledgement for each batch, in order, and
/// among those what the agent is to do.
async fn converse(
    fleet: Arc<Fleet>,
    Speaker { member, reporter, allowance, generation }: Speaker,
    mut requests: Streaming<v1::ReportRequest>,
) -> Result<BoxStream<'static, Result<Reply, Status>>, Status> {
    let hello = hello(&mut requests).await?;
    let now = fleet.clock.now();
    let mut skew = Skew::new(&decode("now", hello.now).map_err(invalid_status)?, now);
    let (cluster, spool) = (member.cluster.name.clone(), SpoolId(hello.spool_id));
    let acknowledged =
        fleet.store.acknowledged(&cluster, &reporter, spool).await.map_err(store_status)?;
    tracing::debug!(%cluster, %reporter, %spool, acknowledged, "an agent has connected");
    let (literals, new_literals) = fleet.rules.literals();
    let welcome = v1::Welcome { acknowledged, literals, now: encode(now) };

    let seat = match reporter {
        Reporter::Watcher => {
            Some(Arc::new(Arc::clone(&member.watchers).join(spool, hello.standing_by)?))
        }
        _ => None,
    };
    let duties = stream::iter(seat.clone()).flat_map(watchers::Seat::duties);
    let plans = Arc::clone(&member.plans).follow(reporter.clone());
    let relay = Relay::new(Arc::clone(&fleet), member.clone());
    let plug = |node: &NodeName| {
        Arc::clone(&member.switchboard).plug(node.clone(), hello.takes_captures, skew.clone())
    };
    let (mut jack, captures) =
        if let Reporter::Node(node) = &reporter { Some(plug(node)) } else { None }.unzip();
    // This polls only those that were woken, and most wakings are for a batch.
    let orders = stream::select_all([
        duties.map_ok(Reply::Duty).boxed(),
        plans.map(|plan| Ok(Reply::ProbePlan(plan.into()))).boxed(),
        new_literals.map(|literals| Ok(Reply::Literals(v1::Literals { literals }))).boxed(),
        relay.orders(&reporter).map(Reply::HostedControlPlanes).map(Ok).boxed(),
        stream::iter(captures).flatten().map(Reply::Capture).map(Ok).boxed(),
        member.refusals.follow(reporter.clone()).map(Reply::Refusals).map(Ok).boxed(),
        stream::once(renewal(Arc::clone(&fleet), generation)).map(Ok).boxed(),
    ]);

    let (clock, meter) = (fleet.clock.clone(), Arc::clone(&fleet));
    let requests = requests.and_then(move |request| {
        future::ready(spend(&meter, &allowance, weight(&request)).map(|()| request))
    });
    let batches = requests.try_filter_map(move |request| {
        future::ok(match (request.message, &mut jack) {
            (Some(report_request::Message::Batch(batch)), _) => Some(batch),
            (Some(report_request::Message::Capture(reply)), Some(jack)) => {
                jack.hear(reply, clock.now());
                None
            }
            _ => None,
        })
    });
    let receiver = Arc::clone(&fleet);
    let receive = move |batch: Result<v1::Batch, Status>| {
        let batch = vet(batch?, &reporter)?;
        let received = receiver.clock.now();
        receiver.uptime.note_awake(received);
        let correction = skew.correction(&batch.closed, received);
        let mut entry = Entry::new(cluster.clone(), reporter.clone(), spool, batch, received)
            .corrected_by(correction);
        if let Some(seat) = &seat {
            seat.review(&mut entry);
        }
        Ok(entry)
    };
    let counted = fleet.meters.open_stream();
    let append = move |entry: Result<Entry, Status>| {
        let _for_as_long_as_the_stream = &counted;
        let stored = entry.map(|it| (it.batch.sequence, Tally::of(&it), fleet.store.append(it)));
        let (fleet, bell) = (Arc::clone(&fleet), Arc::clone(&member.bell));
        async move {
            let (sequence, tally, receipt) = stored?;
            receipt.await.inspect_err(|_| fleet.meters.refused.inc()).map_err(store_status)?;
            fleet.meters.count(tally, fleet.clock.now());
            bell.notify_one();
            Ok(Reply::Ack(v1::Ack { sequence }))
        }
    };
    let acks = relay.pass_on(batches.map(receive)).map(append).buffered(IN_FLIGHT_MAX);
    // Orders never run out, so it is the end of the agent's batches that ends the stream.
    let replies = stream::select(orders.map(Some), acks.map(Some).chain(stream::iter([None])));
    let replies = replies.scan((), |(), reply| future::ready(reply));
    Ok(stream::iter([Ok(Reply::Welcome(welcome))]).chain(replies).boxed())
}

async fn hello(requests: &mut Streaming<v1::ReportRequest>) -> Result<v1::Hello, Status> {
    let first = tokio::time::timeout(HELLO_TIME_MAX, requests.message()).await;
    match first.map_err(|_| Status::deadline_exceeded("the agent did not say hello"))?? {
        Some(v1::ReportRequest { message: Some(report_request::Message::Hello(hello)) }) => {
            Ok(hello)
        }
        _ => Err(Status::failed_precondition("a stream must begin with a hello")),
    }
}

fn spend(fleet: &Fleet, allowance: &Allowance, bytes: usize) -> Result<(), Status> {
    allowance.spend(bytes, fleet.clock.now()).inspect_err(|_| fleet.meters.throttled.inc())
}

/// Comes once the agent's CA has been superseded, after a wait that spreads a fleet's renewals.
async fn renewal(fleet: Arc<Fleet>, generation: Arc<Generation>) -> Reply {
    generation.superseded.cancelled().await;
    let spread = RENEWAL_SPACING * fleet.meters.streams_open();
    tokio::time::sleep(spread.mul_f64(fastrand::f64())).await;
    Reply::Renewal(v1::Renewal {})
}
