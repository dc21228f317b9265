//! Reading all of the catalog, for a backup, a check or a migration.

use std::io::Write;
use std::path::PathBuf;

use fleetdiag_model::ClusterName;

use super::checkpoint::Pointer;
use super::odometer::COUNT_KEY;
use super::{Catalog, POINTERS};
use crate::catalog::{Pair, Tree, captures};
use crate::embedded::backup::Packer;
use crate::embedded::db::Db;
use crate::folder;
use crate::format::frame;
use crate::lock;
use crate::{Error, Inspection, Result};

/// What a copy may leave of the disk. It lives briefly, so it need not keep to the floor.
const HEADROOM_BYTES: u64 = 16 << 20;

impl Catalog {
    /// Commits wait while it is copied, so the copy goes to the disk, not to a reader that may stall.
    pub(in crate::embedded) fn back_up(
        &self,
        packer: &mut Packer<impl Write>,
        inspection: &mut Inspection,
    ) -> Result<()> {
        let bytes = folder::disk_bytes(&self.dir) + folder::disk_bytes(&self.checkpoints);
        let _loan = self.folder.draw_on_reserve(bytes + HEADROOM_BYTES)?;
        let mut copy = Packer::draft(&self.folder)?;
        let turn = lock(&self.turn);
        self.with_db(|db| {
            copy.database(&self.folder.name_of(&self.dir), db.all_frames())?;
            let mut paths = self.checkpoint_paths(db)?.into_iter();
            paths.try_for_each(|(_, _, path)| copy.framed_file(&self.folder, &path, inspection))
        })?;
        drop(turn);
        packer.append(copy)
    }

    pub(in crate::embedded) fn check(&self, inspection: &mut Inspection) -> Result<()> {
        let checkpoints = self.with_db(|db| {
            db.all_frames().try_for_each(|pair| db.checked(frame::payload(&pair?.1)).map(drop))?;
            self.checkpoint_paths(db)
        });
        for (cluster, pointer, _) in inspection.sound(checkpoints)?.unwrap_or_default() {
            inspection.sound(pointer.read(&self.checkpoints, &cluster))?;
        }
        // Damage that keeps them from being listed has been noted above.
        let names = self.with_db(|db| captures::attachment_names(db)).unwrap_or_default();
        let missing =
            names.iter().map(|name| self.attachments.join(name)).filter(|it| !it.exists());
        inspection.damage.extend(missing.map(|path| Error::damaged(path, "it is missing")));
        Ok(())
    }

    pub(in crate::embedded) fn attachment_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = folder::children(&self.attachments)?;
        paths.retain(|path| !folder::is_draft(path));
        Ok(paths)
    }

    /// Hands over every key and its frame, but for those that only this store has.
    pub(in crate::embedded) fn each_pair(
        &self,
        take: &mut dyn FnMut(Pair) -> Result<()>,
    ) -> Result<()> {
        let is_own = |(key, _): &Pair| key.starts_with(POINTERS.as_bytes()) || key == COUNT_KEY;
        self.with_db(|db| {
            let mut pairs = db.all_frames().filter(|pair| !pair.as_ref().is_ok_and(is_own));
            pairs.try_for_each(|pair| take(pair?))
        })
    }

    /// The clusters that have a checkpoint.
    pub(in crate::embedded) fn diagnosed(&self) -> Result<Vec<ClusterName>> {
        let paths = self.with_db(|db| self.checkpoint_paths(db))?;
        Ok(paths.into_iter().map(|(cluster, ..)| cluster).collect())
    }

    fn checkpoint_paths(&self, db: &Db) -> Result<Vec<(ClusterName, Pointer, PathBuf)>> {
        let locate = |pair: Result<Pair>| {
            let (key, value) = pair?;
            let name = String::from_utf8_lossy(&key[POINTERS.len()..]);
            let cluster = name.parse().map_err(|cause| Error::damaged(&self.dir, cause))?;
            let pointer: Pointer = db.checked(frame::decode(&value))?;
            let path = pointer.path(&self.checkpoints, &cluster);
            Ok((cluster, pointer, path))
        };
        db.frames(POINTERS.as_bytes()).map(locate).collect()
    }
}
