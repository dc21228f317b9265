//! Finds a pattern in stored lines and events.
//!
//! The store hands records over in the order of their arrival, which is not that of their times. So
//! a search goes back through time in growing windows: it reads one window of every cluster, sends
//! that window's matches in order, and stops when the page is full. Then it asks for tallies of the
//! time that it went through, to say what that held and what is missing from it.

mod clues;
mod coverage;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod groups;
mod histogram;
mod lapses;
mod listing;
mod minutes;
mod neighbors;
mod pattern;
mod period;
mod places;
mod said;
mod sieve;

use fleetdiag_proto::v1;
use fleetdiag_proto::v1::search_service_server::SearchService;
use fleetdiag_store::{Content, Scan};
use jiff::{SignedDuration, Timestamp};
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use self::groups::Grouping;
use self::listing::{Cursor, Listing};
use self::neighbors::Neighbors;
use self::pattern::Pattern;
use self::period::Period;
use self::places::Places;
use self::sieve::{Question, Sieve};
use super::long::{Folded, LongQuery};
use super::scope::glob;
use super::{Scope, nodes, not_found};
use crate::access::View;
use crate::error::broke;

const LIMIT_DEFAULT: usize = 100;
/// Matches and their neighbors together. A larger limit makes a page of this size.
const PAGE_LINES_MAX: usize = 10_000;
const MESSAGE_LINES_MAX: usize = 500;
const MESSAGE_BYTES_MAX: usize = 4 << 20;
const NEIGHBORS_MAX: u32 = 50;
const NAME_BYTES_MAX: usize = 4096;
/// How far from a match its neighbors are sure to be looked for.
const NEIGHBORHOOD: SignedDuration = SignedDuration::from_mins(15);
/// A page also reads so much of the one before, to know the events that were listed there. An
/// event that has not recurred for this long has expired, even on OpenShift.
const EVENT_LIFETIME: SignedDuration = SignedDuration::from_hours(3);

type Sender = mpsc::Sender<Result<v1::SearchResponse, Status>>;

pub(crate) struct Searcher;

#[tonic::async_trait]
impl SearchService for Searcher {
    type SearchStream = ReceiverStream<Result<v1::SearchResponse, Status>>;

    async fn search(
        &self,
        request: Request<v1::SearchRequest>,
    ) -> Result<Response<Self::SearchStream>, Status> {
        let (view, request) = View::of(request)?;
        let search = Search::prepare(&view, request).await?;
        let (sender, receiver) = mpsc::channel(1);
        // In a task of its own, it meets its deadline and frees its turn even if nobody reads.
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = search.run(&sender) => outcome,
                () = sender.closed() => return,
            };
            let last = |summary| v1::SearchResponse { matches: Vec::new(), summary: Some(summary) };
            sender.send(outcome.map(last)).await.ok();
        });
        Ok(Response::new(ReceiverStream::new(receiver)))
    }
}

struct Search {
    query: LongQuery,
    sieve: Sieve,
    windows: Vec<Period>,
    /// How much is read around each window.
    margin: SignedDuration,
    /// One for each cluster, without times.
    scans: Vec<Scan>,
    /// What is read for the matches, and what for the summary.
    contents: [Content; 2],
    /// The node, if the filter names just one.
    node: Option<String>,
    lines_a_match: usize,
    now: Timestamp,
    horizon: Timestamp,
}

impl Search {
    async fn prepare(view: &View, request: v1::SearchRequest) -> Result<Self, Status> {
        check(&request)?;
        let now = view.now();
        let (asked, cursor) = (Period::asked(&request, now)?, Cursor::parse(&request.page_token)?);
        let scope =
            Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
        let query = LongQuery::begin(view).await?;
        let v1::SearchRequest { pattern, ignore_case, fixed, .. } = request;
        let pattern = query.compute(move || Pattern::new(&pattern, ignore_case, fixed)).await??;
        let grouping = match request.group_by.as_str() {
            "" => None,
            key => Some(Grouping::new(key, &scope.members).await?),
        };

        let name = request.node_glob.rsplit('/').next().unwrap_or_default();
        let node = (!name.is_empty() && !name.contains(['*', '?'])).then(|| name.to_owned());
        let (mut scans, mut nodes) = (Vec::new(), Vec::new());
        for member in &scope.members {
            let (cluster, reports) = (&member.cluster, nodes::reports(member, now).await?);
            // Only history knows which names its nodes have had.
            if !request.node_glob.is_empty()
                || scope.has_cluster(cluster)
                || reports.iter().any(|node| scope.has_node(cluster, node))
            {
                scans.push(Scan::new(cluster.name.clone()).about(node.clone()));
            }
            nodes.push((reports, member.with_engine(nodes::joining_times).await.map_err(broke)?));
        }

        let period =
            Period { to: cursor.as_ref().map_or(asked.to, |it| it.time.min(asked.to)), ..asked };
        let overlap = period.widened(EVENT_LIFETIME).to.clamp(asked.from, asked.to);
        let (before, after) = (request.lines_before as usize, request.lines_after as usize);
        let lines_a_match = before + 1 + after;
        let (room, windows) = match (&grouping, request.limit) {
            (Some(_), _) => (0, vec![period]),
            (None, limit) => {
                let limit = if limit == 0 { LIMIT_DEFAULT } else { limit as usize };
                let windows = Period { to: overlap, ..asked }.windows(period.to.min(now));
                (limit.min(PAGE_LINES_MAX / lines_a_match), windows)
            }
        };
        let neighbors = Neighbors::new(before, after);
        let margin = if neighbors.are_wanted() { NEIGHBORHOOD } else { SignedDuration::ZERO };
        let sources = glob(&request.source_glob);
        let contents = [
            if neighbors.are_wanted() { Content::Text } else { Content::Matches(pattern.needle()) },
            if sources.is_some() { Content::TalliesByFile } else { Content::Tallies },
        ];
        let question = Question { pattern, sources, period, grouping };
        let (places, listing) = (Places::new(scope, nodes), Listing::new(cursor, room));
        let sieve = Sieve::new(question, places, listing, neighbors);
        let horizon = view.horizon();
        Ok(Self {
            query,
            sieve,
            windows,
            margin,
            scans,
            contents,
            node,
            lines_a_match,
            now,
            horizon,
        })
    }

    async fn run(self, sender: &Sender) -> Result<v1::SearchSummary, Status> {
        let Self { query, mut sieve, contents: [text, tallies], now, horizon, .. } = self;
        let scans = |Period { from, to }, content: &Content| {
            let of = |scan: &Scan| scan.clone().only(content.clone()).between(Some(from), Some(to));
            self.scans.iter().map(of).collect()
        };
        for window in self.windows {
            sieve.window = window;
            let scans = scans(window.widened(self.margin), &text);
            let Folded { mut state, holes, .. } = query.fold(scans, sieve, Sieve::take).await?;
            let matches;
            (matches, sieve) = query.compute(move || (state.close_window(holes), state)).await?;
            let largest = matches.iter().map(Message::encoded_len).max().unwrap_or(0);
            let fitting = (MESSAGE_BYTES_MAX / largest.max(1)).max(1);
            for matches in matches.chunks(fitting.min(MESSAGE_LINES_MAX / self.lines_a_match)) {
                let response = v1::SearchResponse { matches: matches.to_vec(), summary: None };
                let left = |_| Status::cancelled("the caller left");
                query.in_time(async { sender.send(Ok(response)).await.map_err(left) }).await?;
            }
            if sieve.listing.next_token().is_some() {
                break;
            }
        }
        let scans = scans(sieve.covered(), &tallies);
        let Folded { state, holes, .. } = query.fold_tallies(scans, sieve, Sieve::tally).await?;
        sieve = state;
        sieve.lapses.add_holes(holes);
        // "No match" for a mistyped node would read as "it did not happen there".
        if let Some(node) = self.node.filter(|name| sieve.places.names().all(|it| it != name)) {
            return Err(not_found("node", &node, sieve.places.names(), "nodes"));
        }
        query.compute(move || sieve.summary(now, horizon)).await
    }
}

fn check(request: &v1::SearchRequest) -> Result<(), Status> {
    let neighbors = request.lines_before.max(request.lines_after);
    let problem = if neighbors > NEIGHBORS_MAX {
        format!("context is {NEIGHBORS_MAX} lines on each side at most")
    } else if request.source_glob.len().max(request.group_by.len()) > NAME_BYTES_MAX {
        format!("a source or an attribute has {NAME_BYTES_MAX} bytes at most")
    } else if !request.group_by.is_empty() && (neighbors > 0 || !request.page_token.is_empty()) {
        "groups have neither context nor pages".to_owned()
    } else {
        return Ok(());
    };
    Err(Status::invalid_argument(problem))
}
