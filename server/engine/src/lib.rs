//! Turns records into findings, and findings into incidents.
//!
//! An [`Engine`] follows one cluster. It does no I/O and reads no clock, so the same records and
//! times always give the same incidents. What it knows about faults is data: the [`Catalogue`].
//!
//! Data flows one way:
//!
//! 1. `detect` matches one record against the rules, giving sightings.
//! 2. `state` adds them to tracks, and keeps what the cluster looks like. Only this is remembered.
//! 3. `diagnose` derives facts from the tracks, links them, and tells one story for each root.
//! 4. `ledger` gives the stories ids that last, and says which have changed.

mod attributes;
mod catalogue;
mod compare;
mod detect;
mod diagnose;
mod engine;
mod fields;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod hash;
mod health;
mod hosted;
mod ledger;
mod likeness;
mod memory;
mod probe_plan;
mod snapshot;
mod state;
mod trial;
mod verdict;

pub use attributes::Attributes;
pub use catalogue::{Catalogue, CatalogueError, CauseDescription, RuleDescription};
pub use compare::{Among, Comparison, Distinction, Share, Sides, Site, Trait, compare};
pub use engine::{CheckpointError, Engine};
pub use fields::{
    Facts, Field, FieldKind, Filter, Mistake, Numbers, Schema, Unit, Value, natural_order,
    read_regex,
};
pub use likeness::{Library, Match, Signature};
pub use probe_plan::ProbePlans;
pub use snapshot::Snapshot;
pub use state::Refusal;
pub use trial::{Firing, Scout, Trial};
