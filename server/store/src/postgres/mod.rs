//! The store that several servers share. `docs/replicas.md` describes it, and `schema/` its tables.
//!
//! - PostgreSQL has what is recent and what is agreed on, and an object store the sealed partitions.
//! - Any replica appends to any log and reads any. Only the holder of a cluster's lease seals it and
//!   deletes from it.
//! - A replica keeps nothing but a cache.

mod appender;
mod bucket;
mod cache;
mod calls;
mod compactor;
mod database;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod leases;
mod location;
mod migration;
mod news;
mod partition;
mod progress;
mod reader;
mod retention;
mod schema;
mod tree;
mod turn;
mod watches;

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use jiff::Timestamp;

use self::bucket::Bucket;
use self::cache::Cache;
use self::database::{Database, Session};
use self::leases::Fence;
pub use self::leases::{LEASE_TIME, Lease, Standing};
pub use self::location::Location;
pub use self::migration::Migration;
pub use self::news::{Bulletin, News};
use self::partition::Damage;
pub use self::turn::Turn;
pub use self::watches::Watch;
use crate::entry::Span;
use crate::folder::Folder;
use crate::lanes::{Lane, Lanes, off_thread};
use crate::queue::{QUEUE_MAX, Queue};
use crate::{Error, Options, Position, Result};

/// For most calls; for appends; and for leases, news and the turn, which must never wait for the rest.
const CONNECTIONS: [usize; 3] = [12, 1, 3];
/// PostgreSQL cuts a connection's name short at 63 bytes.
const HOST_NAME_CHARS_MAX: usize = 40;

/// A [`Store`](crate::Store) in PostgreSQL and an object store, as one replica has it open.
#[derive(Clone)]
pub struct PostgresStore {
    parts: Arc<Parts>,
    /// The lease under which its writes are made.
    fence: Option<Fence>,
}

struct Parts {
    name: String,
    options: Options,
    folder: Arc<Folder>,
    database: Database,
    coordination: Database,
    bucket: Arc<Bucket>,
    queue: Queue<appender::Stop>,
    lanes: Lanes,
    damage: Damage,
    /// Since when every renewal has succeeded. It is held through each.
    steady_since: Mutex<Option<Instant>>,
    /// The number of the last news that was read.
    news_read: Mutex<i64>,
    /// Held with the turn, and while waiting for it.
    turns: Arc<tokio::sync::Mutex<()>>,
    /// While this replica has the turn.
    turn: Mutex<Option<Arc<turn::Held>>>,
    is_closing: AtomicBool,
}

#[derive(Clone, Copy)]
enum Purpose {
    Serving,
    Migrating,
}

impl PostgresStore {
    /// Opens the store, making its tables if need be. The object store need not be there.
    pub async fn open(location: Location, options: Options) -> Result<Self> {
        Self::open_for(Purpose::Serving, location, options).await
    }

    async fn open_for(purpose: Purpose, location: Location, options: Options) -> Result<Self> {
        options.check()?;
        off_thread(move || {
            let name = new_name();
            let [database, appends, coordination] = Database::pools(&location, &name, CONNECTIONS)?;
            let s3 = location.s3()?;
            let folder = Arc::new(Folder::claim_as_scratch(&location.folder)?);
            let cache = Cache::open(&folder, location.cache_bytes, options.free_bytes_min)?;
            let bucket = Arc::new(Bucket::new(&location, s3, cache)?);
            let session = database.session()?;
            schema::update(&session)?;
            check_bucket(&session, &bucket)?;
            let news_read = Mutex::new(enter(&session, purpose, &bucket)?);

            let (queue, requests) = Queue::new(QUEUE_MAX);
            tokio::spawn(appender::run(appends, requests));
            let (damage, steady_since, turns, turn, is_closing) = Default::default();
            let lanes = Lanes::new();
            let parts = Parts {
                name,
                options,
                folder,
                database,
                coordination,
                bucket,
                queue,
                lanes,
                damage,
                steady_since,
                news_read,
                turns,
                turn,
                is_closing,
            };
            Ok(Self { parts: Arc::new(parts), fence: None })
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        lane: &Lane,
        work: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let parts = Arc::clone(&self.parts);
        lane.run(move || work(&parts)).await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("name", &self.parts.name).finish_non_exhaustive()
    }
}

/// No other process has had it, even on this host.
fn new_name() -> String {
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    let host: String =
        host.chars().filter(char::is_ascii_graphic).take(HOST_NAME_CHARS_MAX).collect();
    format!("fleetdiag/{host}/{:08x}", fastrand::u32(..))
}

/// A replica that was given another bucket than the others would scatter history over both.
fn check_bucket(session: &Session, bucket: &Bucket) -> Result<()> {
    let known: String = session.value("SELECT objects FROM store", &[])?;
    if known == bucket.url {
        return Ok(());
    }
    let newest =
        "SELECT object FROM partitions WHERE object IS NOT NULL ORDER BY received DESC LIMIT 1";
    let is_in_use: bool =
        session.value("SELECT EXISTS (SELECT FROM replicas WHERE expires > now())", &[])?;
    let has_history =
        || session.column::<String>(newest, &[])?.pop().map_or(Ok(true), |it| bucket.has(&it));
    if is_in_use || !has_history()? {
        return Err(Error::Invalid(format!(
            "this database's history is in {known}, and not in {}: name that, or stop every \
             replica and copy it over",
            bucket.url
        )));
    }
    Ok(())
}

/// Keeps replicas and migrations apart, and returns the number of the latest news.
fn enter(session: &Session, purpose: Purpose, bucket: &Bucket) -> Result<i64> {
    let (state, refusal) = match purpose {
        Purpose::Serving => (
            "serving",
            "a migration into this database has not finished: run `fleetdiag-server migrate` again",
        ),
        Purpose::Migrating => (
            "migrating",
            "this database is in use, or has been migrated into: migrate into an empty one",
        ),
    };
    let sql = "UPDATE store SET state = $1, objects = $2 WHERE state IN ('new', $1) RETURNING news";
    session.column(sql, &[&state, &bucket.url])?.pop().ok_or_else(|| Error::Invalid(refusal.into()))
}

fn signed(Position(position): Position) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}

/// Whole seconds around a span.
fn seconds(span: Span) -> (i64, i64) {
    (
        span.from.as_second() - i64::from(span.from.subsec_nanosecond() < 0),
        span.to.as_second() + i64::from(span.to.subsec_nanosecond() > 0),
    )
}

fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// An error and what lies behind it, on one line.
fn causes(error: &dyn std::error::Error) -> String {
    let (mut text, mut source) = (error.to_string(), error.source());
    while let Some(cause) = source {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
        source = cause.source();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
