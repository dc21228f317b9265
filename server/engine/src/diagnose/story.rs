//! Decides which roots are one incident: one fault on many nodes, or one that keeps coming back.

use std::collections::BTreeMap;

use fleetdiag_model::SignedDuration;

use super::Scene;
use super::fact::Fact;
use super::graph::Graph;
use crate::catalogue::Grouping;

/// A fault that returns to the same place within this time reopens its incident.
const RELAPSE: SignedDuration = SignedDuration::from_mins(10);

/// The roots of each incident, by index, the earliest first.
pub(super) fn stories(scene: Scene<'_>, facts: &[Fact<'_>], graph: &Graph) -> Vec<Vec<usize>> {
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for (index, fact) in facts.iter().enumerate().filter(|(index, _)| graph.is_root(*index)) {
        let is_apart = match fact.cause.group_by {
            Grouping::Cause => false,
            Grouping::Workload => true,
            Grouping::Application => !scene.is_platform_s(&fact.entity),
        };
        let workload = is_apart.then(|| scene.workload_of(&fact.entity));
        alike.entry((&fact.cause.id, workload)).or_default().push(index);
    }
    alike.into_values().flat_map(|roots| split_by_time(facts, roots)).collect()
}

fn split_by_time(facts: &[Fact<'_>], mut roots: Vec<usize>) -> Vec<Vec<usize>> {
    roots.sort_by_key(|&root| (facts[root].when.is_none(), facts[root].when, &facts[root].entity));
    let mut stories: Vec<Vec<usize>> = Vec::new();
    for root in roots {
        let is_part = |story: &&mut Vec<usize>| {
            story.iter().rev().any(|&earlier| belong_together(&facts[earlier], &facts[root]))
        };
        match stories.iter_mut().rev().find(is_part) {
            Some(story) => story.push(root),
            None => stories.push(vec![root]),
        }
    }
    stories
}

fn belong_together(earlier: &Fact<'_>, later: &Fact<'_>) -> bool {
    let is_same_place = earlier.entity == later.entity || earlier.cause.group_by != Grouping::Cause;
    let gap_max = if is_same_place { RELAPSE } else { SignedDuration::ZERO };
    match earlier.when.zip(later.when) {
        // What was shown as one must not come apart, and page again, when its first part ends.
        Some((one, other)) => earlier.outlasts(other.first) || one.gap(other) <= gap_max,
        None => earlier.is_open() == later.is_open(),
    }
}
