//! The one way to run a query that reads much history.
//!
//! ```text
//! let query = LongQuery::begin(&view).await?;
//! let Folded { state, holes, .. } = query.fold(scans, 0, |count, _, _| *count += 1).await?;
//! ```
//!
//! A query is a future of its call, and works a page at a time. So when its caller leaves, it ends
//! with the page in hand. It reads through the store's lane for scans and takes no engine's lock,
//! so neither the store's writer nor a correlator waits for it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fleetdiag_model::{ClusterName, Record, Reporter};
use fleetdiag_store::{Entry, Scan, ScanPage, Tally};
use futures::future::{try_join, try_join_all};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::Status;

use crate::access::View;
use crate::error::broke;

const RUNNING_MAX: usize = 4;
/// Pages of different scans that one query reads at once.
const PAGES_AT_ONCE: usize = 2;
const WAITING_MAX: usize = 64;
const WAIT_MAX: Duration = Duration::from_secs(15);
/// A query ends this long before its caller would give up, so that they learn why.
const NOTICE_MAX: Duration = Duration::from_secs(1);

/// The warning of an answer that rests on such numbers.
pub(crate) const THINNED: &str =
    "samples over two days old are thinned: between their extremes, they are interpolated";

/// What all of a server's long queries share.
pub(crate) struct Turns {
    running: Arc<Semaphore>,
    waiting: Semaphore,
    time_max: Duration,
}

impl Turns {
    pub(crate) fn new(time_max: SignedDuration) -> Self {
        Self {
            running: Arc::new(Semaphore::new(RUNNING_MAX)),
            waiting: Semaphore::new(WAITING_MAX),
            time_max: time_max.unsigned_abs(),
        }
    }

    async fn take(&self) -> Result<OwnedSemaphorePermit, Status> {
        let busy = || {
            Status::resource_exhausted(format!(
                "the server is running {RUNNING_MAX} long queries already; ask again in a moment"
            ))
        };
        let _place = self.waiting.try_acquire().map_err(|_| busy())?;
        let turn = timeout(WAIT_MAX, Arc::clone(&self.running).acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(busy)
    }
}

/// A turn at reading history, until a deadline. A call takes one, however often it folds.
pub(crate) struct LongQuery {
    view: View,
    deadline: Deadline,
    turn: Arc<OwnedSemaphorePermit>,
}

/// How a record came to the server.
pub(crate) struct Origin {
    pub(crate) cluster: ClusterName,
    pub(crate) reporter: Reporter,
    pub(crate) received: Timestamp,
}

pub(crate) struct Folded<S> {
    pub(crate) state: S,
    /// The clusters of which damaged history was set aside, so that records may be missing.
    pub(crate) holes: BTreeSet<ClusterName>,
    /// Some records were from thinned history.
    pub(crate) is_thinned: bool,
}

impl LongQuery {
    /// Waits for a turn.
    pub(crate) async fn begin(view: &View) -> Result<Self, Status> {
        let deadline = Deadline::new(view.turns().time_max, view.patience());
        let turn = deadline.bound(view.turns().take()).await?;
        Ok(Self { view: view.clone(), deadline, turn: Arc::new(turn) })
    }

    /// Hands `step` every record that the scans select, off the async threads, with corrected times
    /// and with its node filled in. Each scan goes from the last record stored to the first, and
    /// their pages alternate.
    pub(crate) async fn fold<S: Send + 'static>(
        &self,
        scans: Vec<Scan>,
        state: S,
        mut step: impl FnMut(&mut S, &Origin, Record) + Send + 'static,
    ) -> Result<Folded<S>, Status> {
        let take = move |state: &mut S, _: &ClusterName, page: ScanPage| {
            for (origin, records) in page.entries.into_iter().map(unpack) {
                records.into_iter().rev().for_each(|record| step(state, &origin, record));
            }
        };
        self.fold_pages(scans, state, take).await
    }

    /// The same, of scans for tallies.
    pub(crate) async fn fold_tallies<S: Send + 'static>(
        &self,
        scans: Vec<Scan>,
        state: S,
        mut step: impl FnMut(&mut S, &ClusterName, Tally) + Send + 'static,
    ) -> Result<Folded<S>, Status> {
        let take = move |state: &mut S, cluster: &ClusterName, page: ScanPage| {
            page.tallies.into_iter().for_each(|tally| step(state, cluster, tally));
        };
        self.fold_pages(scans, state, take).await
    }

    /// Reads the next pages while `take` works on the last.
    async fn fold_pages<S: Send + 'static>(
        &self,
        scans: Vec<Scan>,
        state: S,
        mut take: impl FnMut(&mut S, &ClusterName, ScanPage) + Send + 'static,
    ) -> Result<Folded<S>, Status> {
        let mut folded = Folded { state, holes: BTreeSet::new(), is_thinned: false };
        let (mut scans, mut pages) = (VecDeque::from(scans), Vec::new());
        while !scans.is_empty() || !pages.is_empty() {
            let due = Vec::from_iter(scans.drain(..PAGES_AT_ONCE.min(scans.len())));
            let reading = try_join_all(due.iter().map(|scan| self.view.scan(scan.clone())));
            let in_hand: Vec<(ClusterName, ScanPage)> = std::mem::take(&mut pages);
            let folding = self.compute(move || {
                for (cluster, page) in in_hand {
                    folded.holes.extend(page.hole.then(|| cluster.clone()));
                    folded.is_thinned |= page.is_thinned;
                    take(&mut folded.state, &cluster, page);
                }
                (folded, take)
            });
            let read;
            (read, (folded, take)) = try_join(self.in_time(reading), folding).await?;
            for (mut scan, page) in due.into_iter().zip(read) {
                let next = page.next;
                pages.push((scan.cluster.clone(), page));
                if let Some(next) = next {
                    // Going back in step, they share each part of the store that has to be opened.
                    let is_behind = |other: &Scan| other.before.is_none_or(|before| before > next);
                    scan.before = Some(next);
                    scans.insert(scans.partition_point(is_behind), scan);
                }
            }
        }
        Ok(folded)
    }

    /// Runs a short piece of blocking work, such as a page's worth, within the deadline.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Status> {
        // A thread cannot be stopped, so it keeps the turn of a query that has ended.
        let turn = Arc::clone(&self.turn);
        let work = move || {
            let _turn = turn;
            work()
        };
        self.in_time(async { spawn_blocking(work).await.map_err(broke) }).await
    }

    /// Awaits anything else, such as a read of the store, within the deadline.
    pub(crate) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        self.deadline.bound(work).await
    }
}

/// An entry's records in the order in which they were sent, as [`LongQuery::fold`] hands them on.
pub(crate) fn unpack(entry: Entry) -> (Origin, Vec<Record>) {
    let (cluster, reporter) = (entry.cluster.clone(), entry.reporter.clone());
    let origin = Origin { cluster, reporter, received: entry.received };
    let mut records: Vec<_> = entry.into_corrected_records().collect();
    if let Reporter::Node(node) = &origin.reporter {
        for record in &mut records {
            record.node.get_or_insert_with(|| node.to_string());
        }
    }
    (origin, records)
}

struct Deadline {
    at: Instant,
    allowed: Duration,
    is_the_callers: bool,
}

impl Deadline {
    fn new(time_max: Duration, patience: Option<Duration>) -> Self {
        let patience = patience.filter(|patience| *patience <= time_max);
        let left = patience.map_or(time_max, |time| time - NOTICE_MAX.min(time / 10));
        Self {
            at: Instant::now() + left,
            allowed: patience.unwrap_or(time_max),
            is_the_callers: patience.is_some(),
        }
    }

    async fn bound<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        // A timeout lets work that is ready pass, however late.
        if Instant::now() >= self.at {
            return Err(self.passed());
        }
        timeout_at(self.at, work).await.unwrap_or_else(|_| Err(self.passed()))
    }

    fn passed(&self) -> Status {
        let (whose, remedy) = match self.is_the_callers {
            true => ("its caller", "allow it longer"),
            false => ("the server", "have an admin raise --query-timeout"),
        };
        let allowed = SignedDuration::try_from(self.allowed).unwrap_or(SignedDuration::MAX);
        Status::deadline_exceeded(format!(
            "the query did not finish in the {allowed:#} that {whose} allows; narrow it with \
             --since or --cluster, or {remedy}"
        ))
    }
}

/// Reads a `grpc-timeout` header: up to eight digits and a unit.
pub(crate) fn parse_grpc_timeout(header: &str) -> Option<Duration> {
    let (digits, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}
