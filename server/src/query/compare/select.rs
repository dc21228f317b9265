//! `nodes --where`: puts one question to every node, now or over a range of time.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use fleetdiag_engine::{Facts, Field, Filter, Numbers, Schema, Value, natural_order};
use fleetdiag_model::{BlindSpot, Body, ClusterName, NodeReport, Record};
use fleetdiag_proto::v1::select_nodes_response::{Group, Row};
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::{Content, Scan};
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use tonic::Status;

use super::census::{self, Node};
use super::wire;
use crate::access::View;
use crate::error::{broke, invalid_status};
use crate::query::Scope;
use crate::query::long::{Folded, LongQuery, Origin, THINNED};

const COLUMNS_MAX: usize = 32;
/// Of one cluster over one range, with those that have left.
const NODES_MAX: usize = 40_000;

struct Question {
    filter: Option<Filter>,
    /// Those asked for, then those that the answer depends on.
    columns: Vec<Field>,
    /// The field, and whether the greatest comes first.
    order: Option<(Field, bool)>,
    grouping: Option<Field>,
}

pub(super) async fn select(
    view: &View,
    request: v1::SelectNodesRequest,
) -> Result<v1::SelectNodesResponse, Status> {
    let scope =
        Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
    let since: Option<Timestamp> = decode("since", request.since).map_err(invalid_status)?;
    let until: Option<Timestamp> = decode("until", request.until).map_err(invalid_status)?;
    if since.is_none() && until.is_some() {
        return Err(Status::invalid_argument("--until ends a range; begin it with --since"));
    }
    let now = view.now();
    let mut nodes = Vec::new();
    for member in &scope.members {
        nodes.extend(census::of_cluster(member, now).await?);
    }
    let read =
        move || Question::new(&census::schema(&nodes), &request).map(|it| (Arc::new(it), nodes));
    let (question, mut nodes) = spawn_blocking(read).await.map_err(broke)??;

    let mut warnings = Vec::new();
    if since.is_some() && question.columns.iter().any(|column| column.is_series) {
        let scan = |cluster: &ClusterName| {
            Scan::new(cluster.clone()).only(Content::Samples).between(since, until)
        };
        let scans = scope.members.iter().map(|member| scan(&member.cluster.name)).collect();
        let Folded { state, holes, is_thinned } =
            read_history(view, scans, Arc::clone(&question)).await?;
        warnings.extend(wire::holes(holes).chain(is_thinned.then(|| THINNED.to_owned())));
        if state.is_incomplete() {
            warnings
                .push("the range has more nodes or series than are read; shorten it".to_owned());
        }
        nodes = state.give_to(nodes, &scope).await?;
    }
    let answer = move || {
        let clusters = scope.members.iter().map(|it| (it.cluster.name.as_str(), &it.cluster));
        let clusters: BTreeMap<_, _> = clusters.collect();
        nodes.retain(|Node { report, .. }| {
            clusters.get(&*report.cluster).is_some_and(|cluster| scope.has_node(cluster, report))
        });
        v1::SelectNodesResponse { now: encode(now), warnings, ..question.answer(nodes) }
    };
    spawn_blocking(answer).await.map_err(broke)
}

/// Each node's numbers over a range, by cluster.
#[derive(Default)]
struct History {
    clusters: BTreeMap<ClusterName, BTreeMap<String, Numbers>>,
    lacks_nodes: bool,
}

async fn read_history(
    view: &View,
    scans: Vec<Scan>,
    question: Arc<Question>,
) -> Result<Folded<History>, Status> {
    let note = move |history: &mut History, origin: &Origin, record: Record| {
        let (Body::Sample(sample), Some(node)) = (&record.body, record.node) else { return };
        let nodes = history.clusters.entry(origin.cluster.clone()).or_default();
        if nodes.len() >= NODES_MAX && !nodes.contains_key(&node) {
            history.lacks_nodes = true;
            return;
        }
        let time = record.time.unwrap_or(origin.received);
        nodes.entry(node).or_default().note(
            time,
            sample,
            &question.columns,
            question.filter.as_ref(),
        );
    };
    LongQuery::begin(view).await?.fold(scans, History::default(), note).await
}

impl History {
    fn is_incomplete(&self) -> bool {
        self.lacks_nodes
            || self.clusters.values().flat_map(BTreeMap::values).any(Numbers::is_incomplete)
    }

    /// The nodes with these numbers in place of their own, and then those that have left since.
    async fn give_to(mut self, mut nodes: Vec<Node>, scope: &Scope) -> Result<Vec<Node>, Status> {
        let mut clusters: BTreeMap<_, _> =
            self.clusters.iter_mut().map(|(name, nodes)| (name.as_str(), nodes)).collect();
        for Node { report, facts } in &mut nodes {
            let numbers = clusters.get_mut(&*report.cluster).and_then(|it| it.remove(&report.name));
            facts.numbers = numbers.unwrap_or_default();
        }
        for member in &scope.members {
            let Some(departed) =
                self.clusters.remove(&member.cluster.name).filter(|it| !it.is_empty())
            else {
                continue;
            };
            let shared = member.with_engine(|engine| engine.cluster_attributes()).await;
            let shared = shared.map_err(broke)?.with_labels(&member.cluster.labels);
            for (name, numbers) in departed {
                let (mut report, mut attributes) = (NodeReport::default(), shared.clone());
                attributes.insert("node", &name);
                (report.name, report.cluster) = (name, member.cluster.name.to_string());
                report.blind_spots.push(BlindSpot::new("node", "it has left the cluster"));
                nodes.push(Node { report, facts: Facts::new(attributes, numbers) });
            }
        }
        Ok(nodes)
    }
}

impl Question {
    fn new(schema: &Schema, request: &v1::SelectNodesRequest) -> Result<Self, Status> {
        if request.columns.len() > COLUMNS_MAX {
            return Err(Status::invalid_argument(format!("ask for {COLUMNS_MAX} columns at most")));
        }
        let given = |text: &'_ str| !text.trim().is_empty();
        let filter = given(&request.filter).then(|| schema.filter(&request.filter)).transpose();
        let filter = filter.map_err(|mistake| wire::mistake(&request.filter, &mistake))?;
        let tested = filter.as_ref().map_or(&[][..], Filter::fields);
        // The filter knows in which direction a field is worse.
        let field = |written: &str| {
            let field = schema.field(written.trim()).map_err(Status::invalid_argument)?;
            let same = tested.iter().find(|tested| tested.to_string() == field.to_string());
            Ok::<_, Status>(same.cloned().unwrap_or(field))
        };
        let order = match request.sort_by.rsplit_once(':') {
            Some((name, direction @ ("asc" | "desc"))) => Some((field(name)?, direction == "desc")),
            _ if given(&request.sort_by) => {
                let field = field(&request.sort_by)?;
                let is_descending = field.is_series && !field.is_worse_when_low;
                Some((field, is_descending))
            }
            _ => None,
        };
        let grouping = given(&request.group_by).then(|| field(&request.group_by)).transpose()?;
        if let Some(series) = grouping.as_ref().filter(|field| field.is_series) {
            return Err(Status::invalid_argument(format!(
                "{series} is measured; group by an attribute, such as kernel, zone or cluster"
            )));
        }
        let asked =
            request.columns.iter().map(|name| field(name)).collect::<Result<Vec<_>, _>>()?;
        let mut columns = Vec::<Field>::new();
        for field in asked.iter().chain(tested).chain(order.as_ref().map(|(field, _)| field)) {
            if columns.iter().all(|column| column.to_string() != field.to_string()) {
                columns.push(field.clone());
            }
        }
        Ok(Self { filter, columns, order, grouping })
    }

    fn holds(&self, node: &Node) -> Option<bool> {
        self.filter.as_ref().map_or(Some(true), |filter| filter.holds(&node.facts))
    }

    fn answer(&self, nodes: Vec<Node>) -> v1::SelectNodesResponse {
        let mut response = v1::SelectNodesResponse {
            columns: self.columns.iter().map(wire::field).collect(),
            groups: self.grouping.as_ref().map(|by| self.groups(&nodes, by)).unwrap_or_default(),
            ..Default::default()
        };
        let mut matching = Vec::new();
        for node in nodes {
            let holds = self.holds(&node);
            response.looked_at += u64::from(holds.is_some());
            match holds {
                Some(true) => matching
                    .push((self.order.as_ref().and_then(|(by, _)| node.facts.value(by)), node)),
                Some(false) => {}
                None => response.not_looked_at.push(node.full_name()),
            }
        }
        let is_descending = self.order.as_ref().is_some_and(|(_, is_descending)| *is_descending);
        matching.sort_by(|(one, _), (other, _)| match (one, other) {
            (Some(one), Some(other)) if is_descending => other.order(one),
            (Some(one), Some(other)) => one.order(other),
            _ => one.is_none().cmp(&other.is_none()),
        });
        let row = |(_, Node { report, facts }): (_, Node)| Row {
            node: Some(report.into()),
            values: self.columns.iter().map(|column| wire::value(facts.value(column))).collect(),
        };
        response.rows = matching.into_iter().map(row).collect();
        response
    }

    fn groups(&self, nodes: &[Node], by: &Field) -> Vec<Group> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for node in nodes {
            members.entry(node.facts.attributes.get(&by.name)).or_default().push(node);
        }
        let mut members = Vec::from_iter(members);
        members.sort_by(|a, b| natural_order(a.0.unwrap_or_default(), b.0.unwrap_or_default()));
        let mut groups: Vec<_> =
            members.iter().map(|(value, nodes)| self.group(*value, nodes)).collect();
        let share = |group: &Group| {
            group.matching as f64 / (group.nodes - group.not_looked_at).max(1) as f64
        };
        groups.sort_by(|a, b| share(b).total_cmp(&share(a)).then(b.matching.cmp(&a.matching)));
        groups
    }

    fn group(&self, value: Option<&str>, nodes: &[&Node]) -> Group {
        let answers: Vec<_> = nodes.iter().map(|node| self.holds(node)).collect();
        let matching = || nodes.iter().zip(&answers).filter(|(_, holds)| **holds == Some(true));
        let worst = |column: &Field| {
            let values = matching()
                .filter(|_| column.is_series)
                .filter_map(|(node, _)| node.facts.value(column));
            let by_badness = |a: &Value, b: &Value| -> Ordering {
                if column.is_worse_when_low { b.order(a) } else { a.order(b) }
            };
            wire::value(values.max_by(by_badness))
        };
        Group {
            value: Some(wire::value(value.map(|text| Value::Text(text.to_owned())))),
            nodes: nodes.len() as u64,
            matching: matching().count() as u64,
            not_looked_at: answers.iter().filter(|holds| holds.is_none()).count() as u64,
            worst: self.columns.iter().map(worst).collect(),
        }
    }
}
