//! Checkpoints that are kept, so that a replay of the log can begin anywhere in history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::format::frame::{self, Unreadable};
use crate::{Position, Progress, Result};

/// The most keyframes of one cluster. The oldest make room.
pub(crate) const KEYFRAMES_MAX: usize = 10_000;

/// Where a cluster's engine stood at one time.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Keyframe {
    /// When it was taken.
    pub time: Timestamp,
    /// The engine then.
    pub progress: Progress,
    /// The rules that it went by, which the store does not look into.
    pub rules: String,
    /// It only shortens a replay from an earlier one, and goes when history is thinned.
    pub is_spare: bool,
}

/// What a frame holds before the checkpoint.
#[derive(Serialize, Deserialize)]
struct Header {
    position: Position,
    rules: String,
}

impl Keyframe {
    /// One that is not [spare](Self::is_spare).
    pub fn new(time: Timestamp, progress: Progress, rules: impl Into<String>) -> Self {
        Self { time, progress, rules: rules.into(), is_spare: false }
    }

    pub(crate) fn to_frame(&self) -> Result<Vec<u8>> {
        let header = Header { position: self.progress.position, rules: self.rules.clone() };
        Ok(frame::wrap(&[&frame::serialize(&header)?[..], &self.progress.checkpoint].concat()))
    }

    pub(crate) fn from_frame(
        time: Timestamp,
        is_spare: bool,
        frame: &[u8],
    ) -> Result<Self, Unreadable> {
        let payload = frame::payload(frame)?;
        let mut rest = payload.as_slice();
        let Header { position, rules } = rmp_serde::from_read(&mut rest)?;
        Ok(Self { time, progress: Progress { position, checkpoint: rest.into() }, rules, is_spare })
    }
}
