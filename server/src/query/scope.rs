//! The part of the fleet that a question is about.

use std::collections::BTreeSet;

use fleetdiag_model::{Cluster, NodeReport};
use fleetdiag_program::nearest;
use jiff::Timestamp;
use tonic::Status;
use wildmatch::WildMatch;

use super::selector::Selector;
use super::{nodes, not_found};
use crate::access::View;
use crate::fleet::Member;

const FILTER_BYTES_MAX: usize = 4096;

pub(crate) struct Scope {
    /// The clusters whose names match.
    pub(crate) members: Vec<Member>,
    nodes: Option<WildMatch>,
    selector: Selector,
}

impl Scope {
    pub(crate) async fn new(
        view: &View,
        clusters: &str,
        nodes: &str,
        selector: &str,
    ) -> Result<Self, Status> {
        [nodes, selector].into_iter().try_for_each(check_length)?;
        let Self { members, .. } = Self::of_clusters(view, clusters)?;
        let scope = Self { members, nodes: glob(nodes), selector: selector.parse()? };
        scope.check_label_keys(view.now()).await?;
        Ok(scope)
    }

    pub(crate) fn of_clusters(view: &View, clusters: &str) -> Result<Self, Status> {
        check_length(clusters)?;
        let all = view.members();
        let pattern = glob(clusters);
        let is_named = |member: &&Member| matches(pattern.as_ref(), member.cluster.name.as_str());
        let members: Vec<_> = all.iter().filter(is_named).cloned().collect();
        // An empty answer for a mistyped cluster would read as "nothing is wrong".
        if members.is_empty() && pattern.is_some() && !clusters.contains(['*', '?']) {
            let names = all.iter().map(|member| member.cluster.name.as_str());
            return Err(view.dated(not_found("cluster", clusters, names, "status")));
        }
        Ok(Self { members, nodes: None, selector: Selector::default() })
    }

    /// Refuses a key that nothing has, if one that is there is spelled much like it.
    async fn check_label_keys(&self, now: Timestamp) -> Result<(), Status> {
        let clusters = self.members.iter().map(|member| &member.cluster);
        let mut known: BTreeSet<_> = clusters.flat_map(|it| it.labels.keys()).cloned().collect();
        for member in &self.members {
            if self.selector.required_keys().all(|key| known.contains(key)) {
                return Ok(());
            }
            let nodes = nodes::reports(member, now).await?.into_iter();
            known.extend(nodes.flat_map(|node| node.labels.into_keys()));
        }
        for key in self.selector.required_keys().filter(|key| !known.contains(*key)) {
            let known = || known.iter().map(String::as_str);
            let with_prefix = known().find(|known| known.rsplit('/').next() == Some(key));
            if let Some(meant) = with_prefix.or_else(|| misspelled(key, known())) {
                return Err(Status::not_found(format!(
                    "no cluster or node has the label {key:?}; did you mean {meant}?"
                )));
            }
        }
        Ok(())
    }

    /// Refuses a node's exact name that no node has. Call it when nothing was found, since history
    /// also knows nodes that have left.
    pub(super) async fn check_node_name(&self, view: &View) -> Result<(), Status> {
        let Some(name) = self.nodes.as_ref().map(WildMatch::pattern) else { return Ok(()) };
        if name.contains(['*', '?']) {
            return Ok(());
        }
        let mut known = Vec::new();
        for member in &self.members {
            let prefix = name.contains('/').then(|| format!("{}/", member.cluster.name));
            let nodes = nodes::reports(member, view.now()).await?.into_iter();
            known.extend(nodes.map(|node| prefix.clone().unwrap_or_default() + &node.name));
        }
        if known.contains(&name) {
            return Ok(());
        }
        Err(view.dated(not_found("node", &name, known.iter().map(String::as_str), "nodes")))
    }

    /// Whether it holds no cluster and no node.
    pub(super) async fn is_empty(&self, now: Timestamp) -> Result<bool, Status> {
        for member @ Member { cluster, .. } in &self.members {
            if self.has_cluster(cluster)
                || nodes::reports(member, now)
                    .await?
                    .iter()
                    .any(|node| self.has_node(cluster, node))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether anything but cluster names narrows it.
    pub(super) fn is_narrowed(&self) -> bool {
        self.nodes.is_some() || !self.selector.is_empty()
    }

    /// Whether it holds what is about the cluster and no node of it.
    pub(crate) fn has_cluster(&self, cluster: &Cluster) -> bool {
        self.nodes.is_none() && self.selector.matches(|key| cluster.labels.get(key))
    }

    /// A node has its cluster's labels besides its own.
    pub(super) fn has_node(&self, cluster: &Cluster, node: &NodeReport) -> bool {
        let is_named = matches(self.nodes.as_ref(), &node.name)
            || matches(self.nodes.as_ref(), &format!("{}/{}", cluster.name, node.name));
        is_named
            && self.selector.matches(|key| node.labels.get(key).or_else(|| cluster.labels.get(key)))
    }
}

fn check_length(filter: &str) -> Result<(), Status> {
    if filter.len() > FILTER_BYTES_MAX {
        let bound = format!("a filter has {FILTER_BYTES_MAX} bytes at most");
        return Err(Status::invalid_argument(bound));
    }
    Ok(())
}

/// Keys share long prefixes: `node-role.kubernetes.io/infra` is no misspelling of `…/worker`.
fn misspelled<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    fn name(key: &str) -> &str {
        key.rsplit('/').next().unwrap_or(key)
    }
    nearest(key, known.filter(|known| nearest(name(key), [name(known)]).is_some()))
}

/// An empty glob is none.
pub(super) fn glob(text: &str) -> Option<WildMatch> {
    (!text.is_empty()).then(|| WildMatch::new(text))
}

pub(super) fn matches(glob: Option<&WildMatch>, name: &str) -> bool {
    glob.is_none_or(|glob| glob.matches(name))
}
