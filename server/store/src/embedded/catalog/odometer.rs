//! Notices that the catalog has lost its last changes, any of which may be a revocation.
//!
//! sled takes damage in its log for the end of the log. So each change also counts itself, first in
//! the database and then in a file beside it. A crash can leave that file behind, but never ahead.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::catalog::{Changes, Tree};
use crate::embedded::db::Db;
use crate::format::frame;
use crate::{Error, Result};

pub(super) const COUNT_KEY: &[u8] = b"z";

pub(super) struct Odometer {
    count: u64,
    /// None if a full disk kept it from being made.
    file: Option<File>,
}

impl Odometer {
    pub(super) fn open(db: &dyn Tree, path: &Path) -> Result<Self> {
        let count = db.get(COUNT_KEY)?.unwrap_or_default();
        let noted = match frame::read_file(path) {
            Ok(frame) => frame.and_then(|it| frame::payload(&it).ok()?.try_into().ok()),
            // A power cut may have torn it.
            Err(Error::Damaged { .. }) => None,
            Err(other) => return Err(other),
        };
        if let missing @ 1.. = noted.map_or(0, u64::from_be_bytes).saturating_sub(count) {
            return Err(db.damaged(&format!(
                "it lacks its last changes ({missing}), which may be revocations (to go on \
                 without them, delete {})",
                path.display()
            )));
        }
        let file = File::options().write(true).create(true).truncate(false).open(path).ok();
        let odometer = Self { count, file };
        odometer.note();
        Ok(odometer)
    }

    pub(super) fn write(&mut self, db: &Db, mut changes: Changes) -> Result<()> {
        changes.put(COUNT_KEY, &(self.count + 1))?;
        db.write(changes)?;
        self.count += 1;
        self.note();
        Ok(())
    }

    /// If this fails the file stays behind, which raises no false alarm.
    fn note(&self) {
        if let Some(file) = &self.file {
            file.write_all_at(&frame::wrap_plain(&self.count.to_be_bytes()), 0).unwrap_or_default();
        }
    }
}
