//! What one receiver should have been told, and what it has been. No I/O, and time is passed in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{Incident, Severity};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::feed::{Key, Open, key_of};
use super::route::{Kind, Route};

/// The ends that wait for a dead receiver. Past either bound, the oldest are dropped.
const ENDED_MAX: usize = 1000;
const ENDED_AGE_MAX: SignedDuration = SignedDuration::from_hours(24);
/// These keep an alert well within what the store registers, and what receivers take.
const EFFECTS_MAX: usize = 20;
const NAMES_MAX: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Alert {
    /// The id under which it first fired. Like the next two, it stays as it was then, since
    /// receivers tell alerts apart by them.
    pub(super) id: String,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) namespace: Option<String>,
    pub(super) fired: Timestamp,
    /// The worst that the incident has been.
    pub(super) severity: Severity,
    pub(super) state: State,
    /// The severity at which the receiver knows it to be firing.
    pub(super) told: Option<Severity>,
    /// With its long lists cut short.
    pub(super) incident: Incident,
    pub(super) node_count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Firing,
    Silenced,
    Ended { at: Timestamp, ending: Ending },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Ending {
    Resolved,
    /// Into the incident of this id, which has an alert of its own.
    Merged(String),
    ClusterRemoved,
    /// The route has been edited, and no longer takes it.
    Withdrawn,
}

/// An open incident, and what the ledger cannot know of it.
pub(super) struct Sighting<'a> {
    pub(super) open: &'a Open,
    pub(super) labels: &'a BTreeMap<String, String>,
    pub(super) is_silenced: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// By the incident's present id.
    pub(super) alerts: BTreeMap<Key, Alert>,
    /// Those that the store does not have as they are.
    pub(super) unsaved: BTreeSet<Key>,
}

impl Alert {
    /// Whether the receiver has yet to be told something. Only Alertmanager hears of a silence,
    /// because it would go on paging.
    pub(super) fn is_pending(&self, kind: Kind) -> bool {
        match self.state {
            State::Firing => self.told != Some(self.severity),
            State::Silenced => kind == Kind::Alertmanager && self.told.is_some(),
            State::Ended { .. } => true,
        }
    }

    fn ended(&self) -> Option<Timestamp> {
        if let State::Ended { at, .. } = self.state { Some(at) } else { None }
    }
}

impl Ledger {
    pub(super) fn see(&mut self, route: &Route, sighting: Sighting<'_>, now: Timestamp) {
        let Sighting { open: Open { incident, noticed, .. }, labels, is_silenced } = sighting;
        let key = key_of(incident);
        self.inherit(&key, incident);
        let state = if is_silenced { State::Silenced } else { State::Firing };
        if let Some(alert) = self.alerts.get_mut(&key) {
            if !route.keeps(alert) {
                return self.withdraw(&key, now);
            }
            let severity = alert.severity.max(incident.severity);
            if (&alert.state, alert.severity) != (&state, severity) {
                (alert.state, alert.severity) = (state, severity);
                self.unsaved.insert(key);
            }
        } else if !is_silenced
            && now.duration_since(*noticed) >= route.wait
            && route.takes(incident, labels)
        {
            let alert = Alert {
                id: incident.id.clone(),
                labels: labels.clone(),
                namespace: route.namespace_of(incident).map(str::to_owned),
                fired: now,
                severity: incident.severity,
                state,
                told: None,
                incident: cut_short(incident),
                node_count: incident.nodes.len(),
            };
            self.alerts.insert(key.clone(), alert);
            self.unsaved.insert(key);
        }
    }

    fn withdraw(&mut self, key: &Key, now: Timestamp) {
        if self.alerts.get(key).is_some_and(|alert| alert.ended().is_none()) {
            self.end(key, Ending::Withdrawn, now);
        }
    }

    /// An incident without an alert takes over that of one that was merged into it.
    fn inherit(&mut self, key: &Key, incident: &Incident) {
        for alias in &incident.aliases {
            let old = (key.0.clone(), alias.clone());
            if !self.alerts.contains_key(key)
                && let Some(alert) = self.alerts.remove(&old)
            {
                self.alerts.insert(key.clone(), alert);
                self.unsaved.extend([old, key.clone()]);
            }
        }
    }

    /// Brings what an alert says up to date, which is no news to the receiver.
    pub(super) fn revise(&mut self, key: &Key, incident: &Incident) {
        if let Some(alert) = self.alerts.get_mut(key) {
            (alert.incident, alert.node_count) = (cut_short(incident), incident.nodes.len());
        }
    }

    /// The alerts that have not ended.
    pub(super) fn standing(&self) -> impl Iterator<Item = &Key> {
        self.alerts.iter().filter(|(_, alert)| alert.ended().is_none()).map(|(key, _)| key)
    }

    pub(super) fn end(&mut self, key: &Key, ending: Ending, now: Timestamp) {
        let Some(alert) = self.alerts.get_mut(key) else { return };
        self.unsaved.insert(key.clone());
        // An outage that the receiver was down for is still worth a line, but only a real one.
        if alert.told.is_some() || (alert.state == State::Firing && ending == Ending::Resolved) {
            alert.state = State::Ended { at: now, ending };
        } else {
            self.alerts.remove(key);
        }
    }

    /// Drops the ends that are past the bounds, and says how many.
    pub(super) fn trim(&mut self, now: Timestamp) -> usize {
        let ended = self.alerts.iter().filter_map(|(key, it)| Some((it.ended()?, key.clone())));
        let mut ended: Vec<_> = ended.collect();
        ended.sort();
        let stale = ended.partition_point(|(at, _)| now.duration_since(*at) > ENDED_AGE_MAX);
        ended.truncate(stale.max(ended.len().saturating_sub(ENDED_MAX)));
        ended.iter().for_each(|(_, key)| self.settle(key));
        ended.len()
    }

    /// What fires comes before what has ended, the gravest and then the oldest first.
    pub(super) fn pending(&self, kind: Kind) -> Vec<Key> {
        let mut pending: Vec<_> =
            self.alerts.iter().filter(|(_, it)| it.is_pending(kind)).collect();
        pending.sort_by_key(|(_, it)| (it.state != State::Firing, Reverse(it.severity), it.fired));
        pending.into_iter().map(|(key, _)| key.clone()).collect()
    }

    /// Notes that the receiver has been told how an alert is, or never can be.
    pub(super) fn settle(&mut self, key: &Key) {
        let Some(alert) = self.alerts.get_mut(key) else { return };
        let told = (alert.state == State::Firing).then_some(alert.severity);
        if alert.ended().is_some() {
            self.alerts.remove(key);
        } else if std::mem::replace(&mut alert.told, told) == told {
            return;
        }
        self.unsaved.insert(key.clone());
    }
}

fn cut_short(incident: &Incident) -> Incident {
    let mut short = incident.clone();
    short.nodes.truncate(NAMES_MAX);
    short.aliases.truncate(NAMES_MAX);
    short.effects.truncate(EFFECTS_MAX);
    short.changes.iter_mut().for_each(|change| change.nodes.truncate(NAMES_MAX));
    for finding in short.effects.iter_mut().chain([&mut short.root]) {
        finding.nodes.truncate(NAMES_MAX);
        finding.entities.truncate(NAMES_MAX);
        finding.evidence.truncate(1);
    }
    short
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fleetdiag_model::Severity::{Critical, Info, Warning};
    use fleetdiag_model::{Entity, Finding};

    use super::super::route::route;
    use super::*;

    struct Desk {
        route: Route,
        ledger: Ledger,
        is_silenced: bool,
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn key(id: &str) -> Key {
        ("lab".to_owned(), id.to_owned())
    }

    fn incident(id: &str, severity: Severity) -> Incident {
        let root = Finding::new("f1", "kubelet.down", Entity::node("a"));
        let mut incident = Incident::new(id, "lab", root);
        incident.severity = severity;
        incident
    }

    impl Desk {
        fn new(kind: &str) -> Self {
            let route = route(&format!("type: {kind}"));
            Self { route, ledger: Ledger::default(), is_silenced: false }
        }

        fn see(&mut self, incident: Incident, second: i64) -> &mut Self {
            let open =
                &Open { incident: Arc::new(incident), noticed: at(0), removed: Default::default() };
            let (labels, is_silenced) = (&BTreeMap::new(), self.is_silenced);
            self.ledger.see(&self.route, Sighting { open, labels, is_silenced }, at(second));
            self
        }

        fn end(&mut self, id: &str, ending: Ending) -> &mut Self {
            self.ledger.end(&key(id), ending, at(100));
            self
        }

        /// Delivers what is pending, and says what that was.
        fn told(&mut self) -> Vec<String> {
            let pending = self.ledger.pending(self.route.kind);
            let tell = |key: Key| {
                let Alert { id, severity, state, .. } = self.ledger.alerts[&key].clone();
                self.ledger.settle(&key);
                format!("{id} {}", if state == State::Firing { severity.as_str() } else { "over" })
            };
            pending.into_iter().map(tell).collect()
        }
    }

    #[test]
    fn an_incident_is_told_after_the_wait_when_it_gets_worse_and_at_its_end() {
        let mut desk = Desk::new("slack");
        assert!(desk.see(incident("a", Warning), 9).see(incident("b", Info), 60).told().is_empty());
        assert_eq!(desk.see(incident("a", Warning), 10).told(), ["a warning"]);
        assert!(desk.see(incident("a", Warning), 20).told().is_empty());
        assert_eq!(desk.see(incident("a", Critical), 30).told(), ["a critical"]);
        assert!(
            desk.see(incident("a", Warning), 40).see(incident("a", Critical), 50).told().is_empty()
        );
        assert_eq!(desk.end("a", Ending::Resolved).told(), ["a over"]);
        assert!(desk.ledger.alerts.is_empty());
    }

    #[test]
    fn a_merge_pages_nobody_again() {
        let mut desk = Desk::new("webhook");
        assert_eq!(desk.see(incident("young", Warning), 10).told(), ["young warning"]);
        let mut old = incident("old", Warning);
        old.aliases = vec!["young".to_owned()];
        assert!(desk.see(old, 20).told().is_empty());
        assert_eq!(desk.end("old", Ending::Resolved).told(), ["young over"]);
    }

    #[test]
    fn a_silence_holds_an_alert_back_and_ends_it_only_in_alertmanager() {
        for (kind, silenced, after) in [
            ("slack", &[][..], &["b warning"][..]),
            ("alertmanager", &["a over"], &["a warning", "b warning"]),
        ] {
            let mut desk = Desk::new(kind);
            assert_eq!(desk.see(incident("a", Warning), 10).told(), ["a warning"]);
            for (is_silenced, expected) in [(true, silenced), (false, after)] {
                desk.is_silenced = is_silenced;
                desk.see(incident("a", Warning), 20).see(incident("b", Warning), 20);
                assert_eq!(desk.told(), expected, "{kind}");
            }
        }
    }

    #[test]
    fn a_receiver_that_was_away_hears_what_fires_first_and_then_a_bounded_past() {
        let mut desk = Desk::new("webhook");
        for id in (0..ENDED_MAX + 5).map(|number| format!("past-{number}")) {
            desk.see(incident(&id, Critical), 10).end(&id, Ending::Resolved);
        }
        desk.see(incident("merged", Warning), 10).end("merged", Ending::Merged("now".into()));
        desk.see(incident("now", Warning), 200);
        assert_eq!(desk.ledger.trim(at(200)), 5);
        assert_eq!(desk.ledger.pending(Kind::Webhook)[0], key("now"));
        assert_eq!(desk.ledger.trim(at(200) + ENDED_AGE_MAX), ENDED_MAX);
        assert_eq!(desk.told(), ["now warning"]);
    }
}
