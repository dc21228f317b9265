//! The parts of a rule that depend on what else is so: other causes, and the agent's checks.

use std::collections::BTreeMap;

use fleetdiag_model::{CheckState, SignedDuration, Timestamp};

use super::fact::{Part, Placed, SKEW};
use super::place::place;
use super::{Member, Scene};
use crate::catalogue::Rule;
use crate::detect::Subject;
use crate::state::{Episode, Interval};

/// The longest that the cluster takes to notice what a node's agent sees at once.
const NOTICE: SignedDuration = SignedDuration::from_mins(1);

/// Where and when a cause holds.
struct Holding {
    node: Option<String>,
    when: Option<Interval>,
    is_open: bool,
}

impl Holding {
    fn is_on(&self, node: Option<&str>, scene: Scene<'_>) -> bool {
        let is_unplaced = self.node.is_none() || node.is_none();
        self.node.as_deref() == node || (is_unplaced && scene.inventory.snapshot().is_some())
    }

    fn overlaps(&self, episode: &Episode<'_>, scene: Scene<'_>) -> bool {
        self.when.zip(episode.when).is_none_or(|(when, other)| when.gap(other) <= SKEW)
            || (self.is_open && (episode.is_open || scene.inventory.is_excerpt()))
    }
}

/// Drops the parts whose rules ask for something else that is not so.
pub(super) fn apply_conditions(scene: Scene<'_>, placed: &mut Vec<Placed<'_>>) {
    let by_cause = holdings(placed);
    placed.retain_mut(|Placed { node, part: Part { rule, episode, .. }, .. }| {
        let here = |causes: &[String]| -> Vec<&Holding> {
            causes
                .iter()
                .filter_map(|cause| by_cause.get(cause))
                .flatten()
                .filter(|other| other.is_on(node.as_deref(), scene))
                .collect()
        };
        let overlaps = |other: &&Holding| other.overlaps(episode, scene);
        let precedes = |other: &Holding| {
            other.when.zip(episode.when).is_none_or(|(when, own)| when.first <= own.first)
        };

        let companions: Vec<_> = here(&rule.with).into_iter().filter(overlaps).collect();
        let holds = (rule.with.is_empty() || !companions.is_empty())
            && (rule.after.is_empty() || here(&rule.after).into_iter().any(precedes))
            && !here(&rule.unless).iter().any(overlaps)
            && !is_refuted(scene, rule, node.as_deref(), episode);
        // What counts only beside something else ends with it.
        let have_ended = !companions.is_empty() && companions.iter().all(|other| !other.is_open);
        if have_ended && !scene.inventory.is_excerpt() {
            episode.is_open = false;
            let end = companions.iter().filter_map(|other| Some(other.when?.last)).max();
            if let Some((when, end)) = episode.when.as_mut().zip(end) {
                when.last = end.clamp(when.first, when.last);
            }
        }
        holds
    });
}

impl Scene<'_> {
    /// The subjects and the ends of the past episodes that `facts` keep from being findings.
    pub(crate) fn ruled_out_by(self, facts: &[Member]) -> Vec<(Subject, Timestamp)> {
        let is_ruled_out = |(subject, rule, episode): &(&Subject, &Rule, Episode<'_>)| {
            facts.iter().filter(|fact| rule.unless.contains(&fact.cause)).any(|fact| {
                let holding = Holding { node: fact.node.clone(), when: fact.when, is_open: false };
                holding.is_on(place(self, subject, rule).1.as_deref(), self)
                    && holding.overlaps(episode, self)
            })
        };
        let episodes = self.tracks.episodes(self.catalogue, self.inventory, self.now);
        let past = episodes.filter(|(.., episode)| !episode.is_open).filter(is_ruled_out);
        past.filter_map(|(subject, _, episode)| Some((subject.clone(), episode.when?.last)))
            .collect()
    }
}

fn holdings(placed: &[Placed<'_>]) -> BTreeMap<String, Vec<Holding>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for Placed { node, part: Part { rule, episode, is_sufficient, .. }, .. } in placed {
        if *is_sufficient && rule.warns.is_none() && (episode.when.is_some() || episode.is_open) {
            let holding =
                Holding { node: node.clone(), when: episode.when, is_open: episode.is_open };
            by_cause.entry(rule.cause.clone()).or_default().push(holding);
        }
    }
    by_cause
}

fn is_refuted(scene: Scene<'_>, rule: &Rule, node: Option<&str>, episode: &Episode<'_>) -> bool {
    let Some((node, when)) = node.and_then(|name| scene.inventory.node(name)).zip(episode.when)
    else {
        return false;
    };
    let was_watching = node.presence.last_heard().is_some_and(|heard| heard > when.first);
    let notice = if rule.is_direct() { NOTICE } else { SignedDuration::ZERO };
    let was_good = |name: &String| {
        let known = node.checks.get(name).filter(|known| known.check.state == CheckState::Ok);
        known
            .and_then(|known| known.since)
            .is_some_and(|since| when.first.duration_since(since) > notice)
    };
    // A check that would end the fault outweighs words that other faults share.
    let outweighing = rule.until.iter().filter(|_| rule.weak).flat_map(|until| &until.checks);
    let measure = scene.catalogue.cause(&rule.cause).and_then(|cause| cause.measured_by.as_ref());
    let measure = measure.filter(|_| !rule.is_direct());
    was_watching && rule.unless_ok.iter().chain(outweighing).chain(measure).any(was_good)
}

pub(super) fn is_left_to_check(
    scene: Scene<'_>,
    rule: &Rule,
    node: Option<&str>,
    episode: &Episode<'_>,
) -> bool {
    let known = || scene.inventory.node(node?)?.checks.get(rule.defers_to.as_ref()?);
    episode.when.is_some_and(|when| when.length() <= SKEW)
        && known().is_some_and(|known| known.check.state != CheckState::Blind)
}
