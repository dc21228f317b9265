//! What is known of one node.

use std::collections::BTreeMap;

use fleetdiag_model::{Check, CheckState, Host, Object, Sample, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::excess::Limit;
use super::paths::Paths;
use super::sizes::clip;
use super::{Interval, Presence};

/// How long a node may take from joining or booting to being Ready.
const START_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// How long its pods may go on complaining once it is.
const READY_GRACE: SignedDuration = SignedDuration::from_secs(10);
/// How long a node that was taken out of service on purpose may be down.
const MAINTENANCE_GRACE: SignedDuration = SignedDuration::from_mins(20);
/// How long a cloud takes to delete the Node of an instance that it has taken back.
const RECLAIM_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// How long after a node's end its agent's last report can be dated.
const LAST_WORDS: SignedDuration = SignedDuration::from_secs(20);
/// Labels of spot and preemptible instances, with their values.
const SPOT_LABELS: [(&str, &str); 7] = [
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "spot"),
    ("node.kubernetes.io/lifecycle", "spot"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("machine.openshift.io/interruptible-instance", ""),
];
/// Taints by which autoscalers and clouds announce that a node is about to go.
const LEAVING_TAINTS: [&str; 6] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct NodeState {
    /// Of its agent.
    pub(crate) presence: Presence,
    pub(crate) host: Option<Host>,
    pub(crate) sample: Option<(Option<Timestamp>, Sample)>,
    pub(crate) checks: BTreeMap<String, CheckSince>,
    /// When each check that was failing stopped applying, by name.
    #[serde(default)]
    pub(super) withdrawn: BTreeMap<String, Option<Timestamp>>,
    pub(crate) paths: Paths,
    created: Option<Timestamp>,
    /// Its cloud may take it away without a word.
    is_spot: bool,
    /// When it was first Ready after it last started.
    ready: Option<Timestamp>,
    /// When it was last taken out of service, and when it was put back.
    maintenance: Option<(Timestamp, Option<Timestamp>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CheckSince {
    pub(crate) check: Check,
    pub(crate) seen: Option<Timestamp>,
    /// When it took its state.
    pub(crate) since: Option<Timestamp>,
}

impl NodeState {
    pub(super) fn note_check(
        &mut self,
        check: &Check,
        time: Option<Timestamp>,
    ) -> Result<(), Limit> {
        let key = check.key();
        let earlier = self.checks.remove(&key);
        if check.state == CheckState::Absent {
            let was_failing = earlier.is_some_and(|known| known.check.state == CheckState::Failing);
            if was_failing && self.withdrawn.len() < Limit::Checks.most() {
                self.withdrawn.insert(check.name.clone(), time);
            }
            return Ok(());
        }
        self.withdrawn.remove(&check.name);
        let earlier = earlier.filter(|known| known.check.state == check.state);
        Limit::Checks.admit(self.checks.len())?;
        let since = earlier.map_or(time, |known| known.since);
        let mut check = check.clone();
        clip(&mut check.detail);
        self.checks.insert(key, CheckSince { check, seen: time, since });
        Ok(())
    }

    pub(super) fn note_object(&mut self, node: &Object, time: Option<Timestamp>) {
        self.created = node.created;
        self.is_spot = is_spot(node);
        if let (Some(ready), Some(started)) = (node.condition("Ready"), self.started())
            && let Some(since) = ready.since
            && self.ready.is_none_or(|known| known < started)
        {
            // A node joins as not Ready, so a later change to that means that it had been Ready.
            let has_relapsed =
                Some(started) == self.created && since.duration_since(started) > READY_GRACE;
            if ready.is_true() || has_relapsed {
                self.ready = Some(since.max(started));
            }
        }
        let Some(time) = time else { return };
        self.maintenance = match (self.maintenance, is_out_of_service(node)) {
            (None | Some((_, Some(_))), true) => Some((time, None)),
            (Some((began, None)), false) => Some((began, Some(time))),
            (unchanged, _) => unchanged,
        };
    }

    /// When its agent was last heard, unless that was on an earlier node of the same name.
    pub(crate) fn last_heard(&self) -> Option<Timestamp> {
        self.presence.last_heard().filter(|heard| Some(*heard) >= self.created)
    }

    /// When it joined or booted, whichever is later.
    fn started(&self) -> Option<Timestamp> {
        let booted =
            self.host.as_ref().and_then(|host| host.attributes.get("booted")?.parse().ok());
        self.created.max(booted)
    }

    /// Whether trouble that lasted for `span` is to be expected of a node that was starting, had
    /// been taken out of service, or was being taken back by its cloud.
    pub(crate) fn was_in_transition(&self, span: Interval) -> bool {
        let is_starting = |started: Timestamp| {
            let ready = self.ready.filter(|ready| *ready >= started);
            started.duration_since(span.first) <= START_GRACE
                && span.last >= started
                && span.last.duration_since(started) <= START_GRACE
                && ready.is_none_or(|ready| span.last.duration_since(ready) <= READY_GRACE)
        };
        let is_planned = |(began, ended): (Timestamp, Option<Timestamp>)| {
            began.duration_since(span.first) <= READY_GRACE
                && ended.is_none_or(|ended| span.first <= ended)
                && span.length() <= MAINTENANCE_GRACE
        };
        let has_vanished = |heard: Timestamp| heard.duration_since(span.first) <= LAST_WORDS;
        let is_reclaimed = self.is_spot
            && span.length() <= RECLAIM_GRACE
            && self.presence.last_heard().is_some_and(has_vanished);
        self.started().is_some_and(is_starting)
            || self.maintenance.is_some_and(is_planned)
            || is_reclaimed
    }
}

fn is_out_of_service(node: &Object) -> bool {
    let taints = node.field("taints").unwrap_or_default();
    node.terminating
        || node.field("unschedulable") == Some("true")
        || LEAVING_TAINTS.iter().any(|taint| taints.contains(taint))
}

fn is_spot(node: &Object) -> bool {
    SPOT_LABELS.iter().any(|(key, value)| {
        node.labels.get(*key).is_some_and(|found| found.eq_ignore_ascii_case(value))
    })
}
