//! Matches by an attribute, beside the nodes and clusters that have none.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::ClusterName;
use fleetdiag_proto::encode;
use fleetdiag_proto::v1::SearchGroup;
use fleetdiag_proto::v1::search_group::Bucket;
use jiff::Timestamp;
use tonic::Status;

use super::histogram::{Axis, start_of};
use super::places::Place;
use crate::error::broke;
use crate::fleet::Member;
use crate::query::not_found;

/// These can be asked of any fleet, even one that has told nothing yet.
const ALWAYS_KNOWN: [&str; 3] = ["cluster", "node", "version"];

/// One attribute, as each cluster and node has it now.
pub(super) struct Grouping {
    key: String,
    clusters: BTreeMap<ClusterName, Values>,
}

struct Values {
    own: Option<String>,
    /// Of the nodes that differ from their cluster.
    nodes: BTreeMap<String, String>,
}

impl Grouping {
    pub(super) async fn new(key: &str, members: &[Member]) -> Result<Self, Status> {
        let mut clusters = BTreeMap::new();
        let mut names = BTreeSet::from(ALWAYS_KNOWN.map(str::to_owned));
        for member in members {
            let (key, cluster) = (key.to_owned(), member.cluster.clone());
            let read = member.with_engine(move |engine| {
                let (own, nodes) = (engine.cluster_attributes(), engine.attributes_by_node());
                let own = own.with_labels(&cluster.labels);
                let all = own.iter().chain(nodes.values().flat_map(|node| node.iter()));
                let names: BTreeSet<_> = all.map(|(name, _)| name).collect();
                let nodes = nodes.iter().filter_map(|(name, node)| {
                    let value = node.get(&key).filter(|value| Some(*value) != own.get(&key))?;
                    Some((name.clone(), value.to_owned()))
                });
                let values = Values { own: own.get(&key).map(Into::into), nodes: nodes.collect() };
                (values, names.into_iter().map(str::to_owned).collect::<Vec<_>>())
            });
            let (values, known) = read.await.map_err(broke)?;
            clusters.insert(member.cluster.name.clone(), values);
            names.extend(known);
        }
        let is_known = |values: &Values| values.own.is_some() || !values.nodes.is_empty();
        if !names.contains(key) && !clusters.values().any(is_known) {
            let names = names.iter().map(|name| name.trim_start_matches("label."));
            return Err(not_found("attribute or label", key, names, "fields"));
        }
        Ok(Self { key: key.to_owned(), clusters })
    }

    /// The most affected first. The buckets cover `during`, and every match.
    pub(super) fn groups(&self, places: &[Place], during: [Timestamp; 2]) -> Vec<SearchGroup> {
        let spans = places.iter().filter_map(|place| place.matches.span);
        let [first, last] = spans.fold(during, |[a, z], (from, to)| [a.min(from), z.max(to)]);
        let axis = Axis::over(first, last);
        let is_of_clusters = !["cluster", "node"].contains(&&*self.key)
            && self.clusters.values().all(|it| it.nodes.is_empty());

        let mut members = BTreeMap::<_, Vec<_>>::new();
        for place in places {
            let value = self.value(place);
            // A cluster has no zone, but that is worth a row only if something about it matched.
            if value.is_some() || is_of_clusters || place.node.is_some() || place.matches.total > 0
            {
                members.entry(value).or_default().push(place);
            }
        }
        let could_match = could_match(places);
        let sum = |(value, places): (_, Vec<_>)| {
            group(value, &places, axis, is_of_clusters, &could_match)
        };
        let mut groups: Vec<_> = members.into_iter().map(sum).collect();
        let share = |group: &SearchGroup| group.share.unwrap_or(-1.0);
        groups.sort_by(|a, b| share(b).total_cmp(&share(a)).then(b.count.cmp(&a.count)));
        groups
    }

    fn value(&self, place: &Place) -> Option<String> {
        if self.key == "node" {
            return place.node.as_ref().map(|node| format!("{}/{node}", place.cluster.name));
        }
        let values = self.clusters.get(&place.cluster.name)?;
        let of_node = place.node.as_ref().and_then(|node| values.nodes.get(node));
        of_node.or(values.own.as_ref()).cloned()
    }
}

/// Whether a place could have matched. Where no node has an agent, all are seen alike, through the API
/// or an archive.
fn could_match(places: &[Place]) -> impl Fn(&Place) -> bool {
    let is_heard = |it: &Place| !it.heard.is_empty() || it.has_text || it.matches.total > 0;
    let clusters = places.iter().filter(|it| it.node.is_none() && is_heard(it));
    let mut agentless: BTreeSet<_> = clusters.map(|place| &place.cluster.name).collect();
    for place in places.iter().filter(|it| it.node.is_some() && !it.heard.is_empty()) {
        agentless.remove(&place.cluster.name);
    }
    move |place| is_heard(place) || agentless.contains(&place.cluster.name)
}

fn group(
    value: Option<String>,
    all: &[&Place],
    axis: Axis,
    is_of_clusters: bool,
    could_match: impl Fn(&Place) -> bool,
) -> SearchGroup {
    let affected: Vec<_> = all.iter().copied().filter(|place| place.matches.total > 0).collect();
    let count_nodes = |of: &[&Place]| of.iter().filter(|it| it.node.is_some()).count() as u64;
    let count_clusters = |of: &[&Place]| {
        of.iter().map(|place| &place.cluster.name).collect::<BTreeSet<_>>().len() as u64
    };
    let (nodes, nodes_affected) = (count_nodes(all), count_nodes(&affected));
    let (clusters, clusters_affected) = (count_clusters(all), count_clusters(&affected));
    let heard: Vec<_> = all.iter().copied().filter(|place| could_match(place)).collect();
    // Lines of a hosted control plane, and some events, are on no node.
    let is_on_no_node = nodes_affected == 0 && clusters_affected > 0;
    let (unit, part, looked_at) = match is_of_clusters || nodes == 0 || is_on_no_node {
        true => ("clusters", clusters_affected, count_clusters(&heard)),
        false => ("nodes", nodes_affected, count_nodes(&heard)),
    };
    let spans = || affected.iter().filter_map(|place| place.matches.span);
    SearchGroup {
        value,
        unit: unit.to_owned(),
        share: (looked_at > 0).then(|| part as f64 / looked_at as f64),
        looked_at,
        nodes,
        nodes_affected,
        nodes_unheard: nodes - count_nodes(&heard),
        clusters,
        clusters_affected,
        count: affected.iter().map(|place| place.matches.total).fold(0, u64::saturating_add),
        first: encode(spans().map(|(first, _)| first).min()),
        last: encode(spans().map(|(_, last)| last).max()),
        buckets_from: encode(axis.buckets().next().map(|bucket| start_of(*bucket.start()))),
        bucket_seconds: axis.width.unsigned_abs() * 60,
        buckets: buckets(all, axis),
    }
}

fn buckets(places: &[&Place], axis: Axis) -> Vec<Bucket> {
    // Where there are agents, a watcher that is heard cannot vouch for their logs.
    let has_agents = places.iter().any(|place| place.node.is_some() && !place.heard.is_empty());
    let bucket = |minutes: std::ops::RangeInclusive<i64>| {
        let counts = places.iter().map(|place| place.matches.within(minutes.clone()));
        let count = counts.fold(0, u64::saturating_add);
        let mut witnesses = places.iter().filter(|place| place.node.is_some() == has_agents);
        let was_heard = witnesses.any(|it| it.heard.within(minutes.clone()).next().is_some());
        Bucket { count: (count > 0 || was_heard).then_some(count) }
    };
    axis.buckets().map(bucket).collect()
}
