//! How a log and the time reach an engine, live and in a replay alike.

use fleetdiag_engine::Engine;
use fleetdiag_model::{Body, Check, CheckState, Incident, Record, Reporter};
use fleetdiag_store::Entry;
use jiff::{SignedDuration, Timestamp};

/// A record dated further than this after its receipt is taken to be from its receipt.
const AHEAD_MAX: SignedDuration = SignedDuration::from_secs(5);
/// Where clusters come and go, one that has not been heard for this long has gone.
const AWAY: SignedDuration = SignedDuration::from_secs(40);
const CLOCK_CHECK: &str = "host.clock";
/// A smaller error is corrected without a word.
const CLOCK_ERROR_MINUTES_MIN: i64 = 5;

pub(crate) fn observe(engine: &mut Engine, entry: Entry) {
    let reporter = entry.reporter.clone();
    live_records(entry).for_each(|record| engine.observe(&reporter, &record));
}

/// An entry's records as its cluster's engine takes them.
pub(crate) fn live_records(mut entry: Entry) -> impl Iterator<Item = Record> {
    // An import was diagnosed as of its own time when it came.
    if entry.reporter == Reporter::Import {
        entry.batch.records.clear();
    }
    let received = entry.received;
    let clock = clock_check(&entry);
    entry.batch.records.extend(clock);
    entry.into_corrected_records().map(move |mut record| {
        // One record from next year would outrank every true one until then.
        let is_ahead = |time: Timestamp| time.duration_since(received) > AHEAD_MAX;
        let is_undated = record.time.is_none_or(is_ahead);
        if is_undated {
            record.time = Some(received);
        }
        match &mut record.body {
            Body::Line(line) if is_undated => line.until = None,
            Body::Line(line) if line.until.is_some_and(is_ahead) => line.until = Some(received),
            Body::Listing(listing) if is_ahead(listing.since) => listing.since = received,
            _ => {}
        }
        record
    })
}

/// What the correction of a node's sample shows of its clock, which its agent cannot see.
fn clock_check(Entry { reporter, batch, correction, .. }: &Entry) -> Option<Record> {
    let Reporter::Node(node) = reporter else { return None };
    let sample = batch.records.iter().rfind(|record| matches!(record.body, Body::Sample(_)))?;
    let minutes = correction.as_mins();
    let check = if minutes.abs() < CLOCK_ERROR_MINUTES_MIN {
        Check::new(CLOCK_CHECK, CheckState::Absent, "")
    } else {
        let error = SignedDuration::from_mins(minutes.abs());
        let way = if minutes > 0 { "behind" } else { "ahead of" };
        let text = format!("its clock is {error:#} {way} the server's, so its times are corrected");
        Check::new(CLOCK_CHECK, CheckState::Failing, text).because("wrong")
    };
    Some(Record::new("server", check).at(sample.time?).on(node.as_str()))
}

pub(crate) fn advance(engine: &mut Engine, now: Timestamp, may_be_away: bool) -> Vec<Incident> {
    let is_away = |seen| now.duration_since(seen) > AWAY;
    if may_be_away && engine.status(now).last_seen.is_some_and(is_away) {
        engine.excuse_silence(now);
    }
    engine.advance(now)
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::{Batch, ClockReading, Kind, Line, Listing, SpoolId};

    use super::*;

    #[test]
    fn no_time_that_the_engine_is_given_is_in_the_future() {
        let [earlier, now, next_year] =
            [0, 60, 40_000_000].map(|second| Timestamp::from_second(second).unwrap());
        let folded = |until| {
            let mut line = Line::new("link down");
            line.until = until;
            line
        };
        let records = |far: Timestamp, until_of_undated| {
            vec![
                Record::new("log", folded(until_of_undated)).at(far),
                Record::new("log", folded(Some(far))).at(earlier),
                Record::new("api", Listing::new(Kind::POD, far)).at(earlier),
            ]
        };
        let closed = ClockReading::new(now, "boot", Default::default());
        let batch = Batch::new(1, closed, records(next_year, Some(next_year)));
        let entry = Entry::new("lab".parse().unwrap(), Reporter::Watcher, SpoolId(1), batch, now);
        assert_eq!(Vec::from_iter(live_records(entry)), records(now, None));
    }
}
