//! Lets go of what is too old or too much, and says how much is held.

use jiff::{SignedDuration, Timestamp};

use super::compactor::remove_blocks;
use super::database::Session;
use super::leases::Fence;
use super::partition::{Content, Partition};
use super::{Parts, nanoseconds};
use crate::catalog::{Desk, captures};
use crate::format::marks::MARK_GRACE;
use crate::options::THINNING_AGE;
use crate::{Error, Result, RetentionReport, SetAside, Usage};

/// A cluster's fresh blocks are sealed once the first is so old, however few they are.
const RIPE_AGE: SignedDuration = SignedDuration::from_hours(1);
/// But for these, which the last checkpoint may not have read.
const UNREAD_AGE: SignedDuration = SignedDuration::from_mins(2);
/// An object outlives its row by so long, so that a dump of the database stays whole for a while.
const GARBAGE_AGE: SignedDuration = SignedDuration::from_hours(24);
/// The rest wait for the next round.
const DELETED_AT_ONCE_MAX: i64 = 1000;

/// Of all that is not a log.
const OTHER_BYTES: &str = "SELECT pg_total_relation_size('catalog') + (SELECT coalesce(sum(octet_length(frame)), 0) FROM (
    SELECT frame FROM attachments UNION ALL SELECT frame FROM checkpoints UNION ALL SELECT frame FROM keyframes) AS frames)";

impl Parts {
    pub(super) fn enforce_retention(&self, now: Timestamp) -> Result<RetentionReport> {
        let (fences, fellows) = self.renew()?;
        let (evicted_until, mut report) = (self.evicted_until()?, RetentionReport::default());
        for fence in fences {
            match self.fenced(Some(&fence), |session| {
                self.retain(session, &fence, now, evicted_until, &mut report)
            }) {
                Err(Error::Fenced) => {}
                other => other?,
            }
        }
        // What is no cluster's is left to one replica. Two at once would do no harm.
        if fellows.iter().all(|fellow| *fellow > self.name) {
            report = self.edit(None, |desk| desk.prune(now, &self.options, report.clone()))?;
            report.captures_evicted =
                self.edit(None, |desk| captures::prune(desk, &self.options))?;
            self.trim_news()?;
            self.collect_garbage()?;
        }
        Ok(report)
    }

    /// The partitions that were received by then are past the size limit. Fresh blocks do not count,
    /// or an outage of the object store would cost history.
    fn evicted_until(&self) -> Result<Option<i64>> {
        let session = self.database.session()?;
        let room = i64::try_from(self.options.retention_bytes).unwrap_or(i64::MAX)
            - session.value::<i64>(OTHER_BYTES, &[])?;
        session.value(
            "SELECT max(received) FROM (
                 SELECT received, sum(bytes) OVER (ORDER BY received DESC) AS kept FROM partitions
             ) AS summed WHERE kept > $1::bigint",
            &[&room],
        )
    }

    fn retain(
        &self,
        session: &Session,
        fence: &Fence,
        now: Timestamp,
        evicted_until: Option<i64>,
        report: &mut RetentionReport,
    ) -> Result<()> {
        let (cluster, age) = (fence.cluster.as_str(), self.options.retention_age);
        let ago = |age| now.checked_sub(age).unwrap_or(Timestamp::MIN);
        let expired_until = ago(age).as_second() - 1;
        let until = expired_until.max(evicted_until.unwrap_or(i64::MIN));
        let gone = session.rows(
            "DELETE FROM partitions WHERE cluster = $1 AND received <= $2 RETURNING received, bytes, object",
            &[&cluster, &until],
        )?;
        self.discard(
            session,
            &Vec::from_iter(gone.iter().filter_map(|row| row.get::<_, Option<&str>>(2))),
        )?;
        for row in &gone {
            report.bytes_freed += row.get::<_, i64>(1) as u64;
            match row.get::<_, i64>(0) <= expired_until {
                true => report.partitions_expired += 1,
                false => report.partitions_evicted += 1,
            }
        }
        let whole_from = Timestamp::from_second(until + 1).unwrap_or(Timestamp::MIN).max(ago(age));
        session.execute(
            "DELETE FROM keyframes WHERE cluster = $1 AND (time < $2 OR is_spare AND time < $3)",
            &[&cluster, &nanoseconds(whole_from), &nanoseconds(ago(THINNING_AGE))],
        )?;

        // From here on appends may have to wait, and the log's row is locked before any mark, as they do.
        let oldest = "SELECT received FROM blocks WHERE cluster = $1 ORDER BY last LIMIT 1";
        let (oldest, partition_age) =
            (session.column::<i64>(oldest, &[&cluster])?.pop(), self.options.partition_age());
        if oldest.is_some_and(|oldest| oldest <= ago(RIPE_AGE.min(partition_age)).as_second()) {
            remove_blocks(session, &fence.cluster, "received", expired_until)?;
            session.execute(
                "UPDATE logs SET ripe = coalesce((SELECT max(last) FROM blocks WHERE cluster = $1 AND received <= $2), ripe)
                 WHERE cluster = $1",
                &[&cluster, &ago(UNREAD_AGE.min(partition_age)).as_second()],
            )?;
            report.rotated = true;
        }
        session.execute(
            "DELETE FROM marks WHERE (cluster, reporter) IN (
                 SELECT cluster, reporter FROM marks WHERE cluster = $1 AND heard < $2 FOR UPDATE SKIP LOCKED)",
            &[&cluster, &ago(age.saturating_add(MARK_GRACE)).as_second()],
        )?;
        forget_if_empty(session, cluster)
    }

    pub(super) fn discard(&self, session: &Session, objects: &[&str]) -> Result<()> {
        let sql = "INSERT INTO garbage SELECT unnest($1::text[]), now() + make_interval(secs => $2) ON CONFLICT DO NOTHING";
        session
            .execute(sql, &[&objects, &GARBAGE_AGE.min(self.options.retention_age).as_secs_f64()])
            .map(drop)
    }

    fn collect_garbage(&self) -> Result<()> {
        let sql = "SELECT object FROM garbage WHERE due < now() ORDER BY due LIMIT $1";
        let due: Vec<String> = self.database.session()?.column(sql, &[&DELETED_AT_ONCE_MAX])?;
        let is_deleted = |object: &&String| {
            !self.is_closing.load(std::sync::atomic::Ordering::Relaxed)
                && self.bucket.delete(object).is_ok()
        };
        let deleted = Vec::from_iter(due.iter().take_while(is_deleted));
        self.database
            .session()?
            .execute("DELETE FROM garbage WHERE object = ANY ($1)", &[&deleted])
            .map(drop)
    }

    pub(super) fn usage(&self) -> Result<Usage> {
        let session = self.database.session()?;
        let logs = "SELECT (SELECT coalesce(sum(bytes), 0) FROM partitions)::bigint + pg_total_relation_size('blocks')";
        let oldest: Option<i64> = session.value(
            "SELECT min((SELECT received FROM pieces WHERE cluster = logs.cluster ORDER BY last LIMIT 1)) FROM logs",
            &[],
        )?;
        Ok(Usage {
            bytes: (session.value::<i64>(logs, &[])? + session.value::<i64>(OTHER_BYTES, &[])?)
                as u64,
            partitions: session.value::<i64>("SELECT count(object) FROM partitions", &[])? as usize,
            oldest_receipt: oldest.and_then(|second| Timestamp::from_second(second).ok()),
            set_aside: self.set_aside(&session)?,
        })
    }

    pub(super) fn set_aside(&self, session: &Session) -> Result<Vec<SetAside>> {
        let mut all = self.damage.all();
        for frame in
            session.column::<Vec<u8>>("SELECT frame FROM partitions WHERE object IS NULL", &[])?
        {
            let partition = Partition::decode(&frame)?;
            if let Content::Lost(cause) = &partition.content {
                all.push(
                    partition.set_aside(format!("the log of {}", partition.cluster), cause.clone()),
                );
            }
        }
        Ok(all)
    }
}

/// Deletes the lease and the log of a removed cluster, once retention has taken all else.
fn forget_if_empty(session: &Session, cluster: &str) -> Result<()> {
    let is_unlisted = "SELECT FROM leases WHERE cluster = $1 AND NOT is_listed";
    if session.rows(is_unlisted, &[&cluster])?.is_empty() {
        return Ok(());
    }
    session.rows("SELECT FROM logs WHERE cluster = $1 FOR UPDATE", &[&cluster])?;
    let forgotten = session.execute(
        "WITH gone AS (
             DELETE FROM logs WHERE cluster = $1 AND NOT EXISTS (SELECT FROM pieces WHERE cluster = $1)
                 AND NOT EXISTS (SELECT FROM marks WHERE cluster = $1) AND NOT EXISTS (SELECT FROM keyframes WHERE cluster = $1)
             RETURNING last),
         released AS (DELETE FROM leases WHERE cluster = $1 AND EXISTS (SELECT FROM gone))
         UPDATE store SET floor = greatest(floor, gone.last) FROM gone",
        &[&cluster],
    );
    forgotten.map(drop)
}
