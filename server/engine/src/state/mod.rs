//! All that the engine remembers of the records that it has seen.

mod changes;
mod episode;
mod excess;
mod inventory;
mod load;
mod marks;
mod membership;
mod node;
mod oddities;
mod paths;
mod presence;
mod recovery;
mod sizes;
mod track;
mod tracks;

pub(crate) use changes::{LOOK_BACK, NOTICE_DELAY, REBOOT};
pub(crate) use episode::Episode;
pub use excess::Refusal;
pub(crate) use inventory::Inventory;
pub(crate) use marks::Recovered;
pub(crate) use node::NodeState;
pub(crate) use paths::{PathLog, Run};
pub(crate) use presence::Presence;
pub(crate) use sizes::admit_names;
pub(crate) use track::Interval;
pub(crate) use tracks::{Holder, Tracks};
