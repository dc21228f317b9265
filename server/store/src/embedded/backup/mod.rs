//! Copies a running store into an archive, and an archive into a new data folder.
//!
//! sled's files cannot be copied while it runs, so a database goes as its keys and values. The
//! catalog is taken at one instant, and the log at a later one. So every position that a checkpoint
//! or a keyframe speaks of is in the log, and an engine replays the rest, as it does after a crash.

mod archive;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod restore;

use std::io::Write;

pub(super) use self::archive::Packer;
pub(super) use self::restore::restore;
use super::Parts;
use crate::{Inspection, OwnFile, Result};

impl Parts {
    pub(super) fn back_up(&self, out: impl Write, own: &[OwnFile]) -> Result<Inspection> {
        let (mut packer, mut inspection) = (Packer::new(out)?, Inspection::default());
        own.iter().try_for_each(|file| packer.file(&file.path, &file.bytes))?;

        let keyframes = self.keyframes.paths();
        self.catalog.back_up(&mut packer, &mut inspection)?;
        self.shelf.back_up(self.writer.snapshot()?, &mut packer, &mut inspection)?;
        // Last, so that those go whose log retention has taken meanwhile.
        for path in keyframes.into_iter().chain(self.catalog.attachment_paths()?) {
            packer.framed_file(&self.folder, &path, &mut inspection)?;
        }
        self.folder.keep_reserve(self.options.free_bytes_min);
        packer.finish().map(|()| inspection)
    }

    pub(super) fn check(&self) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        self.catalog.check(&mut inspection)?;
        self.shelf.check(&mut inspection)?;
        for path in self.keyframes.paths().into_iter().chain(self.catalog.attachment_paths()?) {
            inspection.sound(crate::format::frame::read_file(&path))?;
        }
        Ok(inspection)
    }
}
