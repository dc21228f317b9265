//! Questions about nodes.

use std::collections::HashMap;

use fleetdiag_engine::Engine;
use fleetdiag_model::{BlindSpot, Body, ClusterName, Kind, NodeDetail, NodeReport, Period, Record};
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::Scan;
use jiff::{SignedDuration, Timestamp};
use tonic::{Code, Status};

use super::Scope;
use super::long::{Folded, LongQuery};
use super::lookup::find_node;
use super::period::{period, shifted};
use super::trends::Plotter;
use crate::access::View;
use crate::error::{broke, invalid_status};
use crate::fleet::Member;

const CLOCK_ERROR_MAX: SignedDuration = SignedDuration::from_secs(2);
const NOTABLE_MAX: usize = 20;

pub(super) async fn list(
    view: &View,
    request: v1::ListNodesRequest,
) -> Result<v1::ListNodesResponse, Status> {
    let scope =
        Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
    let now = view.now();
    let mut nodes = Vec::new();
    for member in &scope.members {
        let reports = reports(member, now).await?.into_iter();
        nodes.extend(reports.filter(|node| scope.has_node(&member.cluster, node)).map(Into::into));
    }
    if nodes.is_empty() {
        scope.check_node_name(view).await?;
    }
    Ok(v1::ListNodesResponse { now: encode(now), nodes })
}

pub(super) async fn reports(member: &Member, now: Timestamp) -> Result<Vec<NodeReport>, Status> {
    member.with_engine(move |engine| engine.nodes(now)).await.map_err(broke)
}

/// When each Kubernetes node joined.
pub(super) type JoiningTimes = HashMap<String, Timestamp>;

pub(super) fn joining_times(engine: &mut Engine) -> JoiningTimes {
    let nodes = engine.objects(Kind::NODE);
    nodes.filter_map(|(node, _)| Some((node.entity.name().to_owned(), node.created?))).collect()
}

pub(super) async fn get(
    view: &View,
    request: v1::GetNodeRequest,
) -> Result<v1::GetNodeResponse, Status> {
    let now = view.now();
    let since: Option<Timestamp> = decode("since", request.since).map_err(invalid_status)?;
    let period = period(since, decode("until", request.until).map_err(invalid_status)?, now)?;
    let (member, node) = find_node(view, &request.name, &request.cluster_glob).await?;
    let node = with_history(view, &member.cluster.name, node, period).await?;
    Ok(v1::GetNodeResponse { now: encode(now), node: encode(node) })
}

/// The one node called `name`. Several are refused with the candidates.
pub(super) async fn find(
    scope: &Scope,
    name: &str,
    now: Timestamp,
) -> Result<Option<(Member, NodeDetail)>, Status> {
    let mut found = Vec::new();
    for member in &scope.members {
        let name = name.to_owned();
        let node =
            member.with_engine(move |engine| engine.node(&name, now)).await.map_err(broke)?;
        found.extend(node.map(|node| (member.clone(), node)));
    }
    if found.len() > 1 {
        let candidates: Vec<_> =
            found.iter().map(|(member, _)| format!("{}/{name}", member.cluster.name)).collect();
        return Err(Status::invalid_argument(format!(
            "several clusters have a node {name:?}; say which: {}",
            candidates.join(", ")
        )));
    }
    Ok(found.pop())
}

async fn with_history(
    view: &View,
    cluster: &ClusterName,
    mut node: NodeDetail,
    period: Period,
) -> Result<NodeDetail, Status> {
    // How a node is now matters too much to be refused because others are searching.
    let Ok(query) = LongQuery::begin(view).await else {
        node.history.truncated = true;
        return Ok(node);
    };
    let mut scan = Scan::new(cluster.clone());
    (scan.node, scan.since) = (Some(node.report.name.clone()), Some(period.since));
    // A reporter's clock may be a little ahead, and its latest sample with it.
    scan.until = Some(shifted(period.until, CLOCK_ERROR_MAX));
    let add = |(node, plotter): &mut (NodeDetail, Plotter), _: &_, record| {
        add_record(node, plotter, record)
    };
    let folded = match query.fold(vec![scan], (node.clone(), Plotter::new(period)), add).await {
        // Or because the object store is away.
        Err(status) if status.code() == Code::Unavailable => {
            node.report.blind_spots.push(BlindSpot::new("history", status.message()));
            node.history.truncated = true;
            return Ok(node);
        }
        folded => folded?,
    };
    let Folded { state: (mut node, plotter), holes, is_thinned } = folded;
    node.trends.insert(plotter.finish()).thinned = is_thinned;
    node.history.truncated = !holes.is_empty();
    Ok(node)
}

fn add_record(node: &mut NodeDetail, plotter: &mut Plotter, record: Record) {
    let history = &mut node.history;
    match record.body {
        Body::Sample(sample) => {
            history.samples += 1;
            history.first = history.first.into_iter().chain(record.time).min();
            history.last = history.last.max(record.time);
            for (series, value) in sample.iter() {
                if let Some(number) = node.numbers.get_mut(series) {
                    number.include(value);
                }
            }
            if let Some(time) = record.time {
                plotter.add(time, sample);
            }
        }
        Body::Line(line) => history.lines = history.lines.saturating_add(line.count),
        Body::Change(_) | Body::Gap(_) => {
            let place = history.notable.partition_point(|earlier| earlier.time < record.time);
            history.notable.insert(place, record);
            if history.notable.len() > NOTABLE_MAX {
                history.notable.remove(0);
            }
        }
        _ => {}
    }
}
