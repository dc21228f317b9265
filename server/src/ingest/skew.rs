//! Works out how wrong an agent's wall clock was when it closed a batch.

use fleetdiag_model::ClockReading;
use jiff::{SignedDuration, Timestamp};

/// A smaller error cannot be told from the time that a message takes.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

/// What one stream has shown of its agent's clocks. Times are since the Unix epoch.
#[derive(Clone)]
pub(super) struct Skew {
    boot_id: String,
    /// When the agent booted, by our clock. Delays only ever make it seem later.
    booted: SignedDuration,
    /// The same by its wall clock, at its hello.
    booted_by_agent: SignedDuration,
}

impl Skew {
    pub(super) fn new(hello: &ClockReading, received: Timestamp) -> Self {
        Self {
            boot_id: hello.boot_id.clone(),
            booted: boot_time(hello, received),
            booted_by_agent: boot_time(hello, hello.wall),
        }
    }

    /// What to add to the times in a batch. Within one boot the monotonic clock gives it exactly;
    /// for an earlier boot, the best guess is that the wall clock was as wrong as it is now.
    pub(super) fn correction(
        &mut self,
        closed: &ClockReading,
        received: Timestamp,
    ) -> SignedDuration {
        let mut booted_by_agent = self.booted_by_agent;
        if closed.boot_id == self.boot_id {
            self.booted = self.booted.min(boot_time(closed, received));
            booted_by_agent = boot_time(closed, closed.wall);
        }
        let error = self.booted.saturating_sub(booted_by_agent);
        if (-TOLERANCE..=TOLERANCE).contains(&error) { SignedDuration::ZERO } else { error }
    }
}

fn boot_time(reading: &ClockReading, read_at: Timestamp) -> SignedDuration {
    let uptime = SignedDuration::try_from(reading.since_boot).unwrap_or(SignedDuration::MAX);
    read_at.duration_since(Timestamp::UNIX_EPOCH).saturating_sub(uptime)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_000_000 + second).unwrap()
    }

    fn reading(boot_id: &str, wall: i64, since_boot: u64) -> ClockReading {
        ClockReading::new(at(wall), boot_id, Duration::from_secs(since_boot))
    }

    #[test]
    fn a_batch_that_waited_in_the_spool_keeps_its_time() {
        let mut skew = Skew::new(&reading("a", 500, 500), at(500));
        assert_eq!(skew.correction(&reading("a", 100, 100), at(501)), SignedDuration::ZERO);
    }

    #[test]
    fn a_clock_that_has_been_set_since_is_still_corrected() {
        let mut skew = Skew::new(&reading("a", 500, 500), at(500));
        assert_eq!(skew.correction(&reading("a", 100 - 7200, 100), at(501)).as_hours(), 2);
    }

    #[test]
    fn an_earlier_boot_is_corrected_as_this_one_is() {
        let mut skew = Skew::new(&reading("b", 500 + 3600, 50), at(500));
        assert_eq!(skew.correction(&reading("a", 100 + 3600, 9000), at(501)).as_hours(), -1);
    }

    #[test]
    fn a_hello_that_was_held_up_is_not_taken_for_a_wrong_clock() {
        let mut skew = Skew::new(&reading("a", 500, 500), at(507));
        assert_eq!(skew.correction(&reading("a", 510, 510), at(510)), SignedDuration::ZERO);
    }
}
