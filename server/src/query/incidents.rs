//! Questions about incidents.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use fleetdiag_model::{BlindSpot, Entity, Health, Incident, Kind, NodeReport};
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::IncidentFilter;
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::scope::{glob, matches};
use super::{Scope, nodes, not_found, similar};
use crate::access::View;
use crate::error::{broke, invalid_status};
use crate::fleet::Member;

const LISTED_DEFAULT: usize = 500;
/// The most incidents that one question reads from the store.
const READ_MAX: usize = 10_000;

pub(super) async fn list(
    view: &View,
    request: v1::ListIncidentsRequest,
) -> Result<v1::ListIncidentsResponse, Status> {
    let scope =
        Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
    let now = view.now();
    let since = decode("since", request.since).map_err(invalid_status)?;
    let until = decode("until", request.until).map_err(invalid_status)?;
    let filter = filter(&scope.members, request.include_resolved).between(since, until);
    let mut incidents = view.incidents(filter).await?;
    let is_cut = incidents.len() == READ_MAX;

    if let Some(cause) = glob(&request.cause) {
        incidents
            .retain(|incident| incident.findings().any(|finding| cause.matches(&finding.cause)));
        if incidents.is_empty() {
            check_cause(view, &request.cause)?;
        }
    }
    if scope.is_narrowed() {
        incidents = narrow(&scope, incidents, now).await?;
    }
    let mut warnings = view.warnings();
    // No incident where nothing was looked at would pass for an all-clear.
    let is_filtered = scope.is_narrowed() || !request.cluster_glob.is_empty();
    let matches_nothing = incidents.is_empty() && is_filtered && scope.is_empty(now).await?;
    if matches_nothing {
        scope.check_node_name(view).await?;
        warnings.push("no cluster or node matches, so nothing was looked at".to_owned());
    }
    incidents.sort_by(Incident::by_importance);
    let limit = if request.limit == 0 { LISTED_DEFAULT } else { request.limit as usize };
    let truncated = is_cut || incidents.len() > limit;
    incidents.truncate(limit);
    let incidents = encode(similar::annotate(view, incidents).await?);
    Ok(v1::ListIncidentsResponse {
        now: encode(now),
        incidents,
        truncated,
        warnings,
        matches_nothing,
    })
}

/// Refuses a glob that no cause matches. A query calls it only when it has found nothing, since an
/// incident outlives the rule that found it.
pub(crate) fn check_cause(view: &View, cause: &str) -> Result<(), Status> {
    let (pattern, ids) = (glob(cause), || view.catalogue().cause_ids());
    match ids().any(|id| matches(pattern.as_ref(), id)) {
        true => Ok(()),
        false => Err(not_found("cause", cause, ids(), "rules list")),
    }
}

pub(super) fn filter(members: &[Member], include_resolved: bool) -> IncidentFilter {
    let filter = if include_resolved { IncidentFilter::all() } else { IncidentFilter::open() };
    filter.of(members.iter().map(|member| member.cluster.name.clone())).limit(READ_MAX)
}

/// The incidents that have a node in the scope, or no node and a cluster that is.
async fn narrow(
    scope: &Scope,
    mut incidents: Vec<Incident>,
    now: Timestamp,
) -> Result<Vec<Incident>, Status> {
    for member in &scope.members {
        let reports = nodes::reports(member, now).await?;
        let reports: HashMap<_, _> = reports.iter().map(|node| (&node.name, node)).collect();
        let has_node = |name: &String| match reports.get(name) {
            Some(node) => scope.has_node(&member.cluster, node),
            None => {
                let mut departed = NodeReport::default();
                departed.name.clone_from(name);
                scope.has_node(&member.cluster, &departed)
            }
        };
        incidents.retain(|incident| match &incident.nodes[..] {
            _ if incident.cluster != member.cluster.name.as_str() => true,
            [] => scope.has_cluster(&member.cluster),
            nodes => nodes.iter().any(has_node),
        });
    }
    Ok(incidents)
}

pub(super) async fn get(
    view: &View,
    request: v1::GetIncidentRequest,
) -> Result<v1::GetIncidentResponse, Status> {
    let incident = similar::annotate(view, vec![find(view, &request.id).await?]).await?.pop();
    Ok(v1::GetIncidentResponse { now: encode(view.now()), incident: encode(incident) })
}

/// By an id as people type it.
pub(crate) async fn find(view: &View, id: &str) -> Result<Incident, Status> {
    let id = id.trim().to_ascii_lowercase();
    match view.incident(&id).await? {
        Some(incident) => Ok(incident),
        None => {
            let known = view.incidents(filter(&view.members(), true)).await?;
            let ids = known.iter().map(|known| known.id.as_str());
            Err(view.dated(not_found("incident", &id, ids, "incidents --all")))
        }
    }
}

pub(super) async fn explain(
    view: &View,
    request: v1::ExplainRequest,
) -> Result<v1::ExplainResponse, Status> {
    let entity: Entity = decode("entity", request.entity).map_err(invalid_status)?;
    let scope = Scope::of_clusters(view, &request.cluster_glob)?;
    let now = view.now();
    if *entity.kind() == Kind::NODE {
        nodes::find(&scope, entity.name(), now).await?;
    }
    let mut response = v1::ExplainResponse { now: encode(now), ..Default::default() };
    let mut incidents = Vec::new();
    for member in &scope.members {
        let Whereabouts { is_known, node, blind_spots } =
            whereabouts(member, entity.clone(), now).await?;
        let filter = filter(std::slice::from_ref(member), request.include_resolved);
        let all = view.incidents(filter).await?;
        let (mut found, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|incident| !incident.chain_from(&entity).is_empty());
        // A pod on a dead node has nobody to speak for it, so its node's trouble stands in.
        if let Some(node) = node.map(|node| Entity::node(&node)).filter(|_| found.is_empty()) {
            found.extend(
                others.into_iter().filter(|incident| incident.root.entities.contains(&node)),
            );
        }
        response.known |= is_known || !found.is_empty();
        response.blind_spots.extend(blind_spots.into_iter().map(Into::into));
        incidents.append(&mut found);
    }
    incidents.sort_by(Incident::by_importance);
    incidents.truncate(LISTED_DEFAULT);
    response.incidents = encode(similar::annotate(view, incidents).await?);
    Ok(response)
}

struct Whereabouts {
    is_known: bool,
    node: Option<String>,
    /// Of its cluster and its node.
    blind_spots: Vec<BlindSpot>,
}

async fn whereabouts(
    member: &Member,
    entity: Entity,
    now: Timestamp,
) -> Result<Whereabouts, Status> {
    let look = member.with_engine(move |engine| {
        let is_known = engine.knows(&entity);
        let node = engine.node_of(&entity).map(str::to_owned);
        let mut blind_spots = if is_known { engine.status(now).blind_spots } else { Vec::new() };
        if let Some(detail) = node.as_ref().and_then(|node| engine.node(node, now)) {
            if detail.report.health == Health::Silent {
                blind_spots.push(BlindSpot::new("agent", "the node's agent has stopped reporting"));
            }
            blind_spots.extend(detail.report.blind_spots);
        }
        Whereabouts { is_known, node, blind_spots }
    });
    look.await.map_err(broke)
}

pub(super) fn watch(
    view: View,
    request: &v1::WatchIncidentsRequest,
) -> impl Stream<Item = Result<v1::WatchIncidentsResponse, Status>> + use<> {
    let clusters = glob(&request.cluster_glob);
    let revisions = ReceiverStream::new(view.follow());
    // A watch of one cluster has nothing more to wait for once that is removed.
    let only = request.cluster_glob.parse().ok().and_then(|name| view.member(&name));
    let removed = only.as_ref().map(|member| member.removed.clone()).unwrap_or_default();
    let ending = async {
        Err(match only.filter(|member| member.removed.is_cancelled()) {
            Some(member) => member.removal().await,
            None => Status::aborted("revisions were missed: list, and watch again"),
        })
    };
    revisions
        .take_until(removed.cancelled_owned())
        .filter(move |incident| ready(matches(clusters.as_ref(), &incident.cluster)))
        .map(move |incident| {
            let incident = encode(Arc::unwrap_or_clone(incident));
            Ok(v1::WatchIncidentsResponse { now: encode(view.now()), incident })
        })
        .chain(stream::once(ending))
}
