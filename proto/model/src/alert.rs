//! Silences, and how alerts are being delivered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Mutes the alerts of the incidents for which all of its globs hold. An empty one holds for any.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Silence {
    /// What it is removed by.
    pub id: String,
    /// The user who made it.
    pub author: String,
    /// Why.
    pub reason: String,
    /// When it was made.
    pub created: Timestamp,
    /// When it ends.
    pub until: Timestamp,
    /// A glob of the cluster.
    pub cluster: String,
    /// A glob of every node of the root.
    pub node: String,
    /// A glob of the namespace of everything that the root was seen on.
    pub namespace: String,
    /// A glob of the root's cause.
    pub cause: String,
    /// One incident's id.
    pub incident: String,
}

/// How delivery to one receiver is going.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RouteStatus {
    /// The route's name.
    pub name: String,
    /// `alertmanager`, `slack` or `webhook`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Which incidents it takes, in words.
    pub takes: String,
    /// How many alerts are firing.
    pub firing: u64,
    /// Of how many the receiver has yet to be told something.
    pub pending: u64,
    /// When the receiver last took something, since the server started.
    pub last_delivery: Option<Timestamp>,
    /// Why the last attempt failed, if it did.
    pub problem: Option<String>,
}
