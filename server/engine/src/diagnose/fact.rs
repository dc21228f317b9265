//! Facts: one cause on one entity for one stretch of time, however many rules saw it.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{Entity, Kind, SignedDuration, Timestamp};

use super::Scene;
use super::conditions::{apply_conditions, is_left_to_check};
use super::place::place;
use crate::catalogue::{About, Cause, Rule};
use crate::detect::Subject;
use crate::state::{Episode, Interval};

/// Sources notice the same thing this far apart.
pub(super) const SKEW: SignedDuration = SignedDuration::from_secs(5);
/// For how long a fault is complained of after it has ended.
const ECHO: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Fact<'a> {
    pub(super) cause: &'a Cause,
    pub(super) entity: Entity,
    pub(super) node: Option<String>,
    pub(super) when: Option<Interval>,
    /// The pods that it is about or that its evidence names.
    pub(super) pods: BTreeSet<Entity>,
    /// The most telling first.
    pub(super) parts: Vec<Part<'a>>,
}

/// One rule's episode.
pub(super) struct Part<'a> {
    pub(super) subject: &'a Subject,
    pub(super) rule: &'a Rule,
    pub(super) episode: Episode<'a>,
    /// It meets its rule. One that does not is only further evidence.
    pub(super) is_sufficient: bool,
}

impl<'a> Fact<'a> {
    pub(super) fn sufficient(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(|part| part.is_sufficient)
    }

    pub(super) fn is_open(&self) -> bool {
        self.sufficient().any(|part| part.episode.is_open)
    }

    /// Whether it is open, or closed only after `time`.
    pub(super) fn outlasts(&self, time: Timestamp) -> bool {
        let lasted = |episode: &Episode<'_>| episode.closed.is_some_and(|closed| time < closed);
        self.sufficient().any(|part| part.episode.is_open || lasted(&part.episode))
    }

    pub(super) fn is_cleared(&self) -> bool {
        self.sufficient().all(|part| part.episode.is_cleared)
    }

    pub(super) fn is_measured(&self) -> bool {
        self.sufficient().any(|part| part.rule.is_direct() && !part.rule.weak)
    }

    /// Its node is known to be the one at fault, not just one that complains.
    pub(super) fn is_located(&self) -> bool {
        self.sufficient().any(|part| part.rule.locates)
    }

    pub(super) fn may_be_older(&self) -> bool {
        self.parts.iter().any(|part| part.episode.may_be_older)
    }

    /// Its title, if it is no more than an early warning.
    pub(super) fn warning(&self) -> Option<&'a str> {
        let titles = self.sufficient().map(|part| part.rule.warns.as_deref());
        titles.reduce(|one, other| other.and(one)).flatten()
    }
}

/// A part, with what it is about looked up.
pub(super) struct Placed<'a> {
    entity: Entity,
    pub(super) node: Option<String>,
    pub(super) part: Part<'a>,
}

pub(super) fn facts(scene: Scene<'_>) -> Vec<Fact<'_>> {
    let episodes = scene.tracks.episodes(scene.catalogue, scene.inventory, scene.now);
    let mut placed: Vec<_> =
        episodes.filter_map(|(s, rule, episode)| placed(scene, s, rule, episode)).collect();
    apply_conditions(scene, &mut placed);

    let mut by_key = BTreeMap::<_, Vec<Placed<'_>>>::new();
    for placed in placed {
        by_key.entry((&placed.part.rule.cause, placed.entity.clone())).or_default().push(placed);
    }
    let merged = by_key.into_iter().flat_map(|((cause, _), parts)| {
        scene.catalogue.cause(cause).map(|cause| merge(scene, cause, parts)).unwrap_or_default()
    });
    let mut facts =
        fold_in_the_vague(merged.filter(|fact| fact.sufficient().next().is_some()).collect());
    facts = fold_in_hearsay(facts);
    facts.retain(|fact| !is_expected(scene, fact));
    facts
}

/// Every node complains of one that it cannot reach. Where a rule has located the fault, what was
/// said of the same cause meanwhile is further evidence for that, and no fact of its own.
fn fold_in_hearsay(facts: Vec<Fact<'_>>) -> Vec<Fact<'_>> {
    let (mut located, mut others): (Vec<_>, Vec<_>) = facts.into_iter().partition(Fact::is_located);
    others.retain_mut(|fact| {
        let is_behind_it = |known: &&mut Fact<'_>| {
            known.cause.id == fact.cause.id
                && fact.parts.iter().all(|part| !part.rule.is_direct())
                && known.when.zip(fact.when).is_some_and(|(known, said)| {
                    known.gap(said) <= SKEW && said.last.duration_since(known.last) <= ECHO
                })
        };
        let Some(known) = located.iter_mut().find(is_behind_it) else { return true };
        known.parts.extend(fact.parts.drain(..).map(|part| Part { is_sufficient: false, ..part }));
        false
    });
    others.append(&mut located);
    others
}

/// A runtime's log names no pod where the kubelet's does. What is about some pod is further evidence
/// for the same trouble of a known pod at that time and place, and no fact of its own.
fn fold_in_the_vague(facts: Vec<Fact<'_>>) -> Vec<Fact<'_>> {
    let is_of_pod = |fact: &Fact<'_>| *fact.entity.kind() == Kind::POD && !fact.entity.is_unnamed();
    let is_vague = |fact: &Fact<'_>| {
        !is_of_pod(fact) && fact.parts.iter().all(|part| part.rule.about == About::Pod)
    };
    let (vague, mut facts): (Vec<_>, Vec<_>) = facts.into_iter().partition(is_vague);
    for mut fact in vague {
        let is_same = |known: &&mut Fact<'_>| {
            known.cause.id == fact.cause.id
                && is_of_pod(known)
                && (known.node == fact.node || known.node.is_none() || fact.node.is_none())
                && known.is_open() == fact.is_open()
                && (fact.is_open()
                    || known.when.zip(fact.when).is_none_or(|(a, b)| a.gap(b) <= SKEW))
        };
        match facts.iter_mut().find(is_same) {
            Some(known) => {
                known.node = known.node.take().or(fact.node);
                known.parts.append(&mut fact.parts);
            }
            None => facts.push(fact),
        }
    }
    facts
}

fn placed<'a>(
    scene: Scene<'a>,
    subject: &'a Subject,
    rule: &'a Rule,
    episode: Episode<'a>,
) -> Option<Placed<'a>> {
    let (entity, mut node) = place(scene, subject, rule);
    // A node that only the management cluster has named is one of its own.
    if episode.spans.iter().all(|span| span.is_relayed())
        && node.take_if(|node| scene.inventory.node(node).is_none()).is_some()
        && *entity.kind() == Kind::NODE
    {
        return None;
    }
    let is_sufficient = episode.satisfies(rule, scene.inventory)
        && !is_left_to_check(scene, rule, node.as_deref(), &episode);
    Some(Placed { entity, node, part: Part { subject, rule, is_sufficient, episode } })
}

/// Joins the parts of one cause and entity that overlap. Those without a time join the latest.
fn merge<'a>(scene: Scene<'a>, cause: &'a Cause, mut parts: Vec<Placed<'a>>) -> Vec<Fact<'a>> {
    parts.sort_by_key(|placed| (placed.part.episode.when.is_none(), placed.part.episode.when));
    let mut facts: Vec<Fact<'a>> = Vec::new();
    for Placed { entity, node, part } in parts {
        let when = part.episode.when;
        let continues = |fact: &Fact<'_>| {
            fact.when.zip(when).is_none_or(|(one, other)| one.gap(other) <= SKEW)
                || fact.parts.iter().any(|earlier| earlier.episode.is_open)
        };
        if !facts.last().is_some_and(continues) {
            let pods = (*entity.kind() == Kind::POD).then(|| entity.clone()).into_iter().collect();
            facts.push(Fact { cause, entity, node: None, when: None, pods, parts: Vec::new() });
        }
        let Some(fact) = facts.last_mut() else { continue };
        let named = part.episode.spans.iter().flat_map(|span| &span.pods);
        fact.pods.extend(named.map(|pod| scene.inventory.complete(pod)));
        fact.node = fact.node.take().or(node);
        fact.when = fact.when.into_iter().chain(when).reduce(Interval::hull);
        fact.parts.push(part);
    }
    for fact in &mut facts {
        fact.parts.sort_by_key(|Part { rule, is_sufficient, .. }| {
            (!is_sufficient, rule.warns.is_some(), rule.weak, !rule.is_direct())
        });
    }
    facts
}

/// Whether it is what a node does as it starts, or while it is out of service.
fn is_expected(scene: Scene<'_>, fact: &Fact<'_>) -> bool {
    let node = fact.node.as_deref().and_then(|name| scene.inventory.node(name));
    // Whoever pastes a node's trouble has waited long enough, whatever few lines they show of it.
    let is_reported = scene.inventory.is_excerpt() && fact.is_open();
    fact.cause.normal_in_transition
        && !is_reported
        && node.zip(fact.when).is_some_and(|(node, when)| node.was_in_transition(when))
}
