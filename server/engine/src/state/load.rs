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

    /// Refuses a sighting, or else counts its track if that `is_new`.
    pub(super) fn admit(
        &mut self,
        witness: &Reporter,
        subject: &Subject,
        is_new: bool,
    ) -> Result<(), Limit> {
        let entity = subject.entity.as_ref();
        let (troubles, evidence, reserve) = match witness {
            Reporter::Import => return Ok(()),
            // Of these there is one a rule at most.
            Reporter::Node(own) if is_node_itself(subject, own.as_str()) => return Ok(()),
            Reporter::Watcher if entity.is_some_and(|it| it.namespace().is_some()) => {
                (Limit::WatcherTroubles, Limit::WatcherEvidence, 0)
            }
            Reporter::Watcher => (Limit::WatcherTroubles, Limit::WatcherEvidence, WATCHER_RESERVE),
            _ => (Limit::AgentTroubles, Limit::AgentEvidence, 0),
        };
        evidence.admit_bytes(self.bytes)?;
        if is_new {
            troubles.admit(self.tracks.saturating_sub(reserve))?;
            self.tracks += 1;
        }
        Ok(())
    }
}

fn is_node_itself(subject: &Subject, node: &str) -> bool {
    subject.node.as_deref() == Some(node)
        && subject.entity.as_ref().is_none_or(|entity| *entity == Entity::node(node))
        && subject.instance.is_none()
}
