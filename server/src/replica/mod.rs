//! What a server does besides, when others share its store.
//!
//! - `leases` keeps it among them, and says which clusters are in its charge.
//! - Users, clusters, rules, silences and `keys` are in every replica's memory. A change takes the
//!   turn, and the others learn of it by the store's `news`.
//! - Of a cluster in another's charge, queries are answered from a `shadow` of its engine.
//! - What only another replica can do, such as asking one of its agents, is an `errand`.

mod errands;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod keys;
mod leases;
mod messages;
mod news;
mod shadow;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fleetdiag_store::{Error, PostgresStore, Turn};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

pub(crate) use self::keys::{Keyring, keys_to_register};
pub(crate) use self::leases::{keep_leases, renew};
use self::messages::Awaited;
pub(crate) use self::messages::Question;
pub(crate) use self::news::Reader;
pub(crate) use self::shadow::Shadow;
use crate::fleet::Fleet;

/// Without a renewal or the news for so long, a replica answers nobody. It is well within a lease.
const OUT_OF_TOUCH: Duration = Duration::from_secs(6);
const CATCH_UP_TIME_MAX: Duration = Duration::from_secs(12);
/// By then every agent that a disturbance cut off has come back, or is to be blamed.
const DISTURBANCE_MEMORY: SignedDuration = SignedDuration::from_mins(1);

pub(crate) struct Replica {
    store: PostgresStore,
    contact: Mutex<Contact>,
    /// When the last reading of the news began, and how it ended.
    read: watch::Sender<(Instant, Result<(), Error>)>,
    /// Rung to have the news read now.
    bell: Notify,
    awaited: Awaited,
}

/// What the renewals have shown.
#[derive(Default)]
struct Contact {
    /// When the last one that succeeded began.
    renewed: Option<Instant>,
    fellows: Vec<String>,
    /// When agents last had reason to be cut off: a replica went, or the database came back.
    disturbed: Option<Timestamp>,
}

impl Replica {
    pub(crate) fn new(store: PostgresStore) -> Self {
        let (contact, bell, awaited) = Default::default();
        Self { store, contact, read: watch::Sender::new((Instant::now(), Ok(()))), bell, awaited }
    }

    fn contact(&self) -> MutexGuard<'_, Contact> {
        self.contact.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A server that has its store to itself passes each of these at once.
impl Fleet {
    /// Fails while what this replica has in memory may be out of date.
    pub(crate) fn check_in_touch(&self) -> Result<(), Error> {
        let Some(replica) = &self.replica else { return Ok(()) };
        let (read, outcome) = replica.read.borrow().clone();
        outcome?;
        let informed = replica.contact().renewed.map(|renewed| renewed.min(read));
        informed.filter(|it| it.elapsed() < OUT_OF_TOUCH).map(drop).ok_or_else(silent)
    }

    /// Waits until this replica has taken in all that the others had changed at the call.
    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        let Some(replica) = &self.replica else { return Ok(()) };
        let (asked, mut readings) = (Instant::now(), replica.read.subscribe());
        replica.bell.notify_one();
        let reading =
            timeout(CATCH_UP_TIME_MAX, readings.wait_for(|(began, _)| *began > asked)).await;
        reading.map_err(|_| silent())?.map_or(Err(Error::Closed), |reading| reading.1.clone())
    }

    /// Take it before deciding on a change by what is in memory, and before any lock.
    pub(crate) async fn turn(&self) -> Result<Option<Turn>, Error> {
        let Some(replica) = &self.replica else { return Ok(None) };
        self.check_in_touch()?;
        let turn = replica.store.turn().await?;
        self.catch_up().await.map(|()| Some(turn))
    }

    /// If it was not long before `now`.
    pub(crate) fn last_disturbance(&self, now: Timestamp) -> Option<Timestamp> {
        self.replica
            .as_ref()?
            .contact()
            .disturbed
            .filter(|it| now.duration_since(*it) < DISTURBANCE_MEMORY)
    }
}

fn silent() -> Error {
    Error::Database { cause: "it does not answer".into() }
}
