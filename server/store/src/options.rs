//! The limits of a store.

use jiff::SignedDuration;

use crate::{Error, Result};

const RETENTION_AGE_MIN: SignedDuration = SignedDuration::from_mins(1);
/// sled takes space in segments of 8 MiB, and the catalog and each partition need one or two.
const RETENTION_BYTES_MIN: u64 = 64 << 20;

const PARTITION_AGE_MAX: SignedDuration = SignedDuration::from_hours(24);
/// Joining takes its time, and as much space again for a while.
const PARTITION_BYTES_MAX: u64 = 4 << 30;
/// History goes a partition at a time, so none may be more than this fraction of it.
const PARTITIONS_MIN: u8 = 8;

/// The age from which samples are thinned.
pub const THINNING_AGE: SignedDuration = SignedDuration::from_hours(48);

/// The limits of a store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How long entries are kept after their receipt: 30 days by default, and at least a minute.
    pub retention_age: SignedDuration,
    /// The space past which the oldest entries go: 20 GiB by default, and at least 64 MiB.
    pub retention_bytes: u64,
    /// Writes are refused while they would leave the disk less than this: 256 MiB by default.
    pub free_bytes_min: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            retention_age: SignedDuration::from_hours(30 * 24),
            retention_bytes: 20 << 30,
            free_bytes_min: 256 << 20,
        }
    }
}

impl Options {
    /// The same, with this [`retention_age`](Self::retention_age).
    pub fn with_retention_age(self, retention_age: SignedDuration) -> Self {
        Self { retention_age, ..self }
    }

    /// The same, with these [`retention_bytes`](Self::retention_bytes).
    pub fn with_retention_bytes(self, retention_bytes: u64) -> Self {
        Self { retention_bytes, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (what, least) = if self.retention_age < RETENTION_AGE_MIN {
            ("age", format!("{RETENTION_AGE_MIN:#}"))
        } else if self.retention_bytes < RETENTION_BYTES_MIN {
            ("size", format!("{} MiB", RETENTION_BYTES_MIN >> 20))
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("the retention {what} is too small: use at least {least}")))
    }

    pub(crate) fn partition_age(&self) -> SignedDuration {
        (self.retention_age / i32::from(PARTITIONS_MIN)).min(PARTITION_AGE_MAX)
    }

    pub(crate) fn partition_bytes(&self) -> u64 {
        (self.retention_bytes / u64::from(PARTITIONS_MIN)).min(PARTITION_BYTES_MAX)
    }
}
