//! How each node, and the cluster, is.

use std::collections::BTreeMap;

use fleetdiag_model::{
    BlindSpot, CheckState, ClusterStatus, Entity, Health, NodeDetail, NodeReport, Number, Severity,
    Timestamp,
};

use crate::diagnose::Member;
use crate::ledger::{Entry, Ledger};
use crate::state::{Inventory, NodeState};

/// An agent that cannot make these checks cannot say that a node works.
const VITAL_CHECKS: [&str; 2] = ["kubelet.health", "runtime.status"];

pub(crate) struct Overview<'a> {
    cluster: &'a str,
    inventory: &'a Inventory,
    /// What still holds on each node.
    troubles: BTreeMap<&'a str, Vec<(&'a Entry, &'a Member)>>,
    now: Timestamp,
}

impl<'a> Overview<'a> {
    pub(crate) fn new(
        cluster: &'a str,
        inventory: &'a Inventory,
        ledger: &'a Ledger,
        now: Timestamp,
    ) -> Self {
        let mut troubles = BTreeMap::<_, Vec<_>>::new();
        for entry in ledger.entries().filter(|entry| entry.is_open()) {
            for member in entry.members.iter().filter(|member| member.is_open) {
                if let Some(node) = &member.node {
                    troubles.entry(node.as_str()).or_default().push((entry, member));
                }
            }
        }
        Self { cluster, inventory, troubles, now }
    }

    pub(crate) fn status(&self) -> ClusterStatus {
        let mut status = ClusterStatus::default();
        status.name = self.cluster.to_owned();

        let watcher = self.inventory.watcher();
        status.last_seen = watcher.presence.last_heard();
        status.blind_spots = blind_spots(watcher);
        if watcher.presence.is_silent(self.now) {
            status
                .blind_spots
                .push(BlindSpot::new("watcher", "the cluster watcher has stopped reporting"));
        }
        let failing =
            watcher.checks.iter().filter(|(_, known)| known.check.state == CheckState::Failing);
        status
            .blind_spots
            .extend(failing.map(|(key, known)| BlindSpot::new(key, &known.check.detail)));
        status.blind_spots.extend(self.inventory.excess.blind_spots());
        for (name, node) in self.present_nodes() {
            status.nodes += 1;
            status.last_seen = status.last_seen.max(node.presence.last_heard());
            match self.health(name, node) {
                Health::Healthy => {}
                Health::Silent => status.nodes_silent += 1,
                Health::Unmonitored => status.nodes_unmonitored += 1,
                _ => status.nodes_unhealthy += 1,
            }
        }
        status
    }

    pub(crate) fn nodes(&self) -> Vec<NodeReport> {
        self.present_nodes().map(|(name, node)| self.report(name, node)).collect()
    }

    pub(crate) fn node(&self, name: &str) -> Option<NodeDetail> {
        let node = self.inventory.node(name).filter(|node| !self.has_left(name, node))?;
        let mut detail = NodeDetail::default();
        detail.report = self.report(name, node);
        detail.host = node.host.clone().unwrap_or_default();
        detail.checks = node.checks.values().map(|known| known.check.clone()).collect();
        let numbers = node.sample.iter().flat_map(|(_, sample)| sample.iter());
        detail.numbers =
            numbers.map(|(series, value)| (series.to_owned(), Number::new(value))).collect();
        Some(detail)
    }

    fn present_nodes(&self) -> impl Iterator<Item = (&'a str, &'a NodeState)> {
        self.inventory.nodes().filter(|(name, node)| !self.has_left(name, node))
    }

    /// It is not a member of the cluster, and no agent speaks for it.
    fn has_left(&self, name: &str, node: &NodeState) -> bool {
        let has_agent = node.presence.last_heard().is_some();
        match self.inventory.object(&Entity::node(name)) {
            Some(object) => object.deleted && (!has_agent || node.presence.is_silent(self.now)),
            None => !has_agent,
        }
    }

    fn troubles(&self, node: &str) -> impl Iterator<Item = &(&'a Entry, &'a Member)> {
        self.troubles.get(node).into_iter().flatten()
    }

    fn health(&self, name: &str, node: &NodeState) -> Health {
        let has_agent = node.presence.last_heard().is_some();
        let is_worrying = node.checks.values().any(|known| match known.check.state {
            CheckState::Failing => true,
            // It was set up so, and a kubelet is Ready only while its runtime is.
            CheckState::Blind if known.check.reason == "restricted" => {
                self.is_ready(name).is_none()
            }
            CheckState::Blind => VITAL_CHECKS.contains(&known.check.name.as_str()),
            _ => false,
        });
        if node.presence.is_silent(self.now) {
            Health::Silent
        } else if self.troubles(name).any(|(_, member)| member.fails_node) {
            Health::Failing
        } else if is_worrying
            || self.is_ready(name) == Some(false)
            || self.troubles(name).any(|(entry, _)| entry.incident.severity > Severity::Info)
        {
            Health::Degraded
        } else if has_agent {
            Health::Healthy
        } else {
            Health::Unmonitored
        }
    }

    fn is_ready(&self, name: &str) -> Option<bool> {
        Some(self.inventory.object(&Entity::node(name))?.condition("Ready")?.is_true())
    }

    fn report(&self, name: &str, node: &NodeState) -> NodeReport {
        let object = self.inventory.object(&Entity::node(name));
        let field = |name| object.and_then(|object| object.field(name)).map(str::to_owned);
        let mut report = NodeReport::default();
        report.name = name.to_owned();
        report.cluster = self.cluster.to_owned();
        report.health = self.health(name, node);
        report.last_seen = node.presence.last_heard();
        report.blind_spots = blind_spots(node);
        report.blind_spots.extend(self.inventory.excess.blind_spots_of(name));
        if report.last_seen.is_none() {
            report.blind_spots.push(BlindSpot::new("agent", "no node agent has reported"));
        }
        for (entry, member) in self.troubles(name) {
            push_new(&mut report.causes, &member.cause);
            push_new(&mut report.incidents, &entry.incident.id);
        }
        report.ready = self.is_ready(name);
        report.labels = object.map(|object| object.labels.clone()).unwrap_or_default();
        report.kubelet_version = field("kubelet_version");
        let measured = node.host.as_ref().and_then(|host| host.attributes.get("kernel").cloned());
        report.kernel = measured.or_else(|| field("kernel"));
        report
    }
}

fn blind_spots(node: &NodeState) -> Vec<BlindSpot> {
    let blind = node.checks.iter().filter(|(_, known)| known.check.state == CheckState::Blind);
    blind.map(|(key, known)| BlindSpot::new(key, &known.check.detail)).collect()
}

fn push_new(list: &mut Vec<String>, item: &String) {
    if !list.contains(item) {
        list.push(item.clone());
    }
}
