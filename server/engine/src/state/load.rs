//! Keeps one reporter from crowding out the others, and its own symptoms from crowding out their root.

use fleetdiag_model::{Entity, Reporter};
use serde::{Deserialize, Serialize};

use super::excess::Limit;
use super::track::Track;
use crate::detect::Subject;

/// The tracks that a watcher may begin past its limit, of what is in no namespace.
const WATCHER_RESERVE: usize = 10_000;
// Whatever a watcher says, there is room for what nodes say.
const _: () =
    assert!(Limit::WatcherTroubles.most() + WATCHER_RESERVE < Limit::ClusterTroubles.most());

/// Of the tracks that one reporter has begun.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Load {
    tracks: usize,
    /// As of the last step.
    bytes: usize,
}

impl Load {
    pub(super) fn count(&mut self, track: &Track) {
        self.tracks += 1;
        self.bytes += track.bytes();
    }

    /// Counts another track, if there is room for it.
    pub(super) fn begin(&mut self, witness: &Reporter, subject: &Subject) -> Result<(), Limit> {
        let is_in_a_namespace = subject.entity.as_ref().is_some_and(|it| it.namespace().is_some());
        let (tracks, bytes) = match witness {
            // Of these there is one a rule at most.
            Reporter::Node(own) if is_node_itself(subject, own.as_str()) => (0, 0),
            Reporter::Watcher if !is_in_a_namespace => {
                (self.tracks.saturating_sub(WATCHER_RESERVE), self.bytes / 2)
            }
            _ => (self.tracks, self.bytes),
        };
        if let Some((troubles, evidence)) = limits_of(witness) {
            troubles.admit(tracks).and(evidence.admit_bytes(bytes))?;
        }
        self.tracks += 1;
        Ok(())
    }

    /// Whether its tracks are to grow no more.
    pub(super) fn is_heavy(&self, witness: &Reporter) -> bool {
        limits_of(witness).is_some_and(|(_, evidence)| evidence.admit_bytes(self.bytes).is_err())
    }
}

/// On its tracks, and on their bytes.
fn limits_of(witness: &Reporter) -> Option<(Limit, Limit)> {
    match witness {
        Reporter::Import => None,
        Reporter::Watcher => Some((Limit::WatcherTroubles, Limit::WatcherEvidence)),
        _ => Some((Limit::AgentTroubles, Limit::AgentEvidence)),
    }
}

fn is_node_itself(subject: &Subject, node: &str) -> bool {
    subject.node.as_deref() == Some(node)
        && subject.entity.as_ref().is_none_or(|entity| *entity == Entity::node(node))
        && subject.instance.is_none()
}
