//! Durable history for the fleetdiag server.
//!
//! A [`Store`] keeps, for each cluster, a log of [`Entry`]s in commit order, the engine's
//! [`Progress`] through that log, and every revision of its incidents. [`SledStore`] keeps them in
//! one local folder, and [`PostgresStore`] in a database and an object store that several servers
//! share. What is stored is never dated by a store's clock: time is always passed in.

mod attachment;
mod backup;
mod catalog;
mod embedded;
mod entry;
mod error;
mod folder;
mod format;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod keyframe;
mod lanes;
mod needle;
mod notes;
mod options;
mod postgres;
mod query;
mod queue;
mod registry;
mod retention;
mod store;
mod tally;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use attachment::{Attachment, CAPTURES_AN_INCIDENT_MAX};
pub use backup::{Inspection, OwnFile};
pub use embedded::SledStore;
pub use entry::{Appended, Entry, Position};
pub use error::{Error, Result};
use keyframe::KEYFRAMES_MAX;
pub use keyframe::Keyframe;
pub use needle::Needle;
pub use notes::{IncidentStamp, NOTES_MAX};
pub use options::{Options, THINNING_AGE};
pub use postgres::{
    Bulletin, LEASE_TIME, Lease, Location, Migration, News, PostgresStore, Standing, Turn, Watch,
};
pub use query::{Content, IncidentFilter, Limit, Page, Scan, ScanPage};
use registry::REGISTERED_NAMES_MAX;
pub use registry::{REGISTERED_NAME_BYTES_MAX, REGISTERED_VALUE_BYTES_MAX};
pub use retention::{Condition, RetentionReport, SetAside, Usage};
pub use store::{Progress, Receipt, Revision, Store};
pub use tally::{Tallied, Tally};

/// Nothing here is left half-changed under a lock, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
