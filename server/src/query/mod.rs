//! Answers questions about the fleet: the present from the engines, the past from the store.

mod changes;
pub(crate) mod compare;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod heard;
mod incidents;
pub(crate) mod long;
mod lookup;
mod network;
mod nodes;
mod notes;
mod period;
pub(crate) mod review;
mod scope;
mod search;
mod selector;
mod similar;
mod timeline;
mod trends;

use fleetdiag_program::nearest;
use fleetdiag_proto::v1::query_service_server::QueryService;
use fleetdiag_proto::{encode, v1};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::access::View;
use crate::error::broke;
use crate::fleet::Member;
pub(crate) use incidents::{check_cause, find as find_incident};
pub(crate) use lookup::find_node;
pub(crate) use scope::Scope;
pub(crate) use search::Searcher;
pub(crate) use selector::{Selector, is_label_word};

/// So that one that is in the midst of a step does not hold up the answers of the others.
const ENGINES_AT_ONCE: usize = 8;

/// It holds no fleet: each call sees one through its caller's [`View`].
pub(crate) struct Query {
    pub(crate) stop: CancellationToken,
}

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl QueryService for Query {
    async fn get_status(
        &self,
        request: Request<v1::GetStatusRequest>,
    ) -> Answer<v1::GetStatusResponse> {
        let (view, request) = View::of(request)?;
        let scope = Scope::new(&view, &request.cluster_glob, "", &request.selector).await?;
        let now = view.now();
        let status_of = async |member: Member| {
            let status = member.with_engine(move |engine| engine.status(now)).await;
            let labels = member.cluster.labels.clone();
            status.map_err(broke).map(|mut status| {
                status.labels = labels;
                v1::ClusterStatus::from(status)
            })
        };
        let members = scope.members.iter().filter(|member| scope.has_cluster(&member.cluster));
        let statuses = stream::iter(Vec::from_iter(members.cloned())).map(status_of);
        let clusters = statuses.buffered(ENGINES_AT_ONCE).try_collect().await?;
        Ok(Response::new(v1::GetStatusResponse {
            now: encode(now),
            clusters,
            warnings: view.warnings(),
        }))
    }

    async fn list_nodes(
        &self,
        request: Request<v1::ListNodesRequest>,
    ) -> Answer<v1::ListNodesResponse> {
        let (view, request) = View::of(request)?;
        nodes::list(&view, request).await.map(Response::new)
    }

    async fn get_node(&self, request: Request<v1::GetNodeRequest>) -> Answer<v1::GetNodeResponse> {
        let (view, request) = View::of(request)?;
        nodes::get(&view, request).await.map(Response::new)
    }

    async fn get_network(
        &self,
        request: Request<v1::GetNetworkRequest>,
    ) -> Answer<v1::GetNetworkResponse> {
        let (view, request) = View::of(request)?;
        network::get(&view, request).await.map(Response::new)
    }

    async fn list_incidents(
        &self,
        request: Request<v1::ListIncidentsRequest>,
    ) -> Answer<v1::ListIncidentsResponse> {
        let (view, request) = View::of(request)?;
        incidents::list(&view, request).await.map(Response::new)
    }

    async fn get_incident(
        &self,
        request: Request<v1::GetIncidentRequest>,
    ) -> Answer<v1::GetIncidentResponse> {
        let (view, request) = View::of(request)?;
        incidents::get(&view, request).await.map(Response::new)
    }

    async fn explain(&self, request: Request<v1::ExplainRequest>) -> Answer<v1::ExplainResponse> {
        let (view, request) = View::of(request)?;
        incidents::explain(&view, request).await.map(Response::new)
    }

    type WatchIncidentsStream = BoxStream<'static, Result<v1::WatchIncidentsResponse, Status>>;

    async fn watch_incidents(
        &self,
        request: Request<v1::WatchIncidentsRequest>,
    ) -> Answer<Self::WatchIncidentsStream> {
        let (view, request) = View::of(request)?;
        let revisions = incidents::watch(view, &request);
        Ok(Response::new(revisions.take_until(self.stop.clone().cancelled_owned()).boxed()))
    }

    type WatchChangesStream = BoxStream<'static, Result<v1::WatchChangesResponse, Status>>;

    async fn watch_changes(
        &self,
        request: Request<v1::WatchChangesRequest>,
    ) -> Answer<Self::WatchChangesStream> {
        let (view, request) = View::of(request)?;
        let changes = changes::watch(view, request)?;
        Ok(Response::new(changes.take_until(self.stop.clone().cancelled_owned()).boxed()))
    }
}

/// Says that there is no `what` called `name`, and suggests the nearest that there is.
pub(crate) fn not_found<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
    listing: &str,
) -> Status {
    let name: String = name.chars().take(253).collect();
    Status::not_found(match nearest(&name, known) {
        Some(nearest) => format!("there is no {what} {name:?}; did you mean {nearest}?"),
        None => format!("there is no {what} {name:?}; `fleetdiag {listing}` lists them"),
    })
}
