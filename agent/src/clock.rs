//! The agent's two clocks.

use std::time::Duration;

use fleetdiag_model::{ClockReading, Timestamp};
use rustix::time::{ClockId, clock_gettime};

/// It goes on during a suspend, as the wall clock does.
#[cfg(target_os = "linux")]
const MONOTONIC: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const MONOTONIC: ClockId = ClockId::Monotonic;

#[derive(Debug, Clone)]
pub(crate) struct Clock {
    boot_id: String,
}

impl Clock {
    /// The clocks of the kernel that the agent runs on, whatever its host root. Where that does not
    /// name its boots, each run counts as one. This blocks.
    pub(crate) fn new() -> Self {
        let boot_id = match std::fs::read_to_string("/proc/sys/kernel/random/boot_id") {
            Ok(id) => id.trim().to_owned(),
            Err(_) => format!("{:032x}", fastrand::u128(..)),
        };
        Self { boot_id }
    }

    pub(crate) fn read(&self) -> ClockReading {
        ClockReading::new(Timestamp::now(), self.boot_id.clone(), since_boot())
    }
}

pub(crate) fn since_boot() -> Duration {
    Duration::try_from(clock_gettime(MONOTONIC)).unwrap_or_default()
}
