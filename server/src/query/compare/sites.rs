//! Turns who is affected into the two sides of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_engine::{Engine, Site};
use fleetdiag_model::{Cluster, Health, NodeReport};
use jiff::Timestamp;
use tonic::Status;

use crate::error::broke;
use crate::query::Scope;
use crate::query::nodes::{JoiningTimes, joining_times};

/// What was seen of one cluster.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) affected: BTreeSet<String>,
    /// Something that is on no node is affected.
    pub(super) is_affected_itself: bool,
    /// The nodes that could have shown it, if that is known from history.
    pub(super) heard: BTreeSet<String>,
}

/// What was seen, by cluster.
pub(super) struct Survey {
    pub(super) clusters: BTreeMap<String, Seen>,
    /// Every cluster that was heard is listed, affected or not. Otherwise only the affected are.
    pub(super) lists_the_heard: bool,
}

#[derive(Default)]
pub(super) struct Sites {
    pub(super) sites: Vec<Site>,
    pub(super) affected: Vec<String>,
    /// How many clusters are on neither side, because they could not have shown it.
    pub(super) unheard: usize,
}

/// Whether the lack of an incident in this cluster means anything.
pub(super) fn is_heard(engine: &Engine, now: Timestamp) -> bool {
    let status = engine.status(now);
    status.last_seen.is_some() && (status.nodes == 0 || status.nodes_silent < status.nodes)
}

impl Survey {
    /// What came only after `until` could not have shown it.
    pub(super) async fn into_sites(
        mut self,
        scope: &Scope,
        until: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Sites, Status> {
        let mut all = Sites::default();
        let is_late = move |arrival: &Timestamp| until.is_some_and(|until| *arrival > until);
        for member in &scope.members {
            let cluster: &Cluster = &member.cluster;
            let seen = self.clusters.remove(cluster.name.as_str());
            let has_nodes = seen.as_ref().is_some_and(|seen| !seen.affected.is_empty());
            let look = member.with_engine(move |engine| {
                let by_node = if has_nodes { engine.attributes_by_node() } else { BTreeMap::new() };
                let mut latecomers =
                    if has_nodes { joining_times(engine) } else { JoiningTimes::new() };
                latecomers.retain(|_, joined| is_late(joined));
                let (typical, nodes) = (engine.typical_attributes(), engine.nodes(now));
                (typical, nodes, by_node, latecomers, is_heard(engine, now))
            });
            let (typical, mut nodes, mut by_node, latecomers, is_heard) =
                look.await.map_err(broke)?;
            let is_heard =
                seen.is_some() || (is_heard && !self.lists_the_heard && !is_late(&cluster.added));
            let seen = seen.unwrap_or_default();

            let present = nodes.iter().filter(|node| seen.affected.contains(&node.name));
            let has_departed = present.count() < seen.affected.len();
            nodes.retain(|node| scope.has_node(cluster, node));
            if nodes.is_empty() && !scope.has_cluster(cluster) {
                continue;
            }
            if !is_heard {
                all.unheard += 1;
                continue;
            }
            let is_affected = nodes.iter().any(|node| seen.affected.contains(&node.name))
                || ((seen.is_affected_itself || has_departed) && scope.has_cluster(cluster));
            let mut site = Site::new(typical.with_labels(&cluster.labels), is_affected);
            nodes.retain(|it| {
                seen.affected.contains(&it.name) || !latecomers.contains_key(&it.name)
            });
            for node in seen.comparable(&nodes) {
                let attributes = by_node.remove(&node.name);
                site.nodes.extend(attributes.map(|it| (it, seen.affected.contains(&node.name))));
            }
            all.affected.extend(is_affected.then(|| cluster.name.to_string()));
            all.sites.push(site);
        }
        Ok(all)
    }
}

impl Seen {
    /// The affected nodes, and those that would have shown it as well. Where no node has an agent,
    /// all are seen alike, through the API or an archive.
    fn comparable<'a>(&'a self, nodes: &'a [NodeReport]) -> impl Iterator<Item = &'a NodeReport> {
        let has_agents = nodes.iter().any(|node| node.last_seen.is_some());
        nodes.iter().filter(move |node| match node.health {
            _ if self.affected.contains(&node.name) => true,
            _ if !self.heard.is_empty() => self.heard.contains(&node.name),
            Health::Silent => false,
            _ => node.last_seen.is_some() || !has_agents,
        })
    }
}
