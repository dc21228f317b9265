//! The [catalog](crate::catalog) in sled, with the engine's progress.
//!
//! One database holds both, so that progress and revisions commit together: `p` and a cluster's name
//! points to its checkpoint. Attachments are plain files, since sled gives back little space.

mod checkpoint;
mod odometer;
mod whole;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use fleetdiag_model::{ClusterName, Incident};
use jiff::Timestamp;

use self::checkpoint::Pointer;
use self::odometer::Odometer;
use super::db::Db;
use crate::catalog::{Changes, Desk, Incidents, Tree};
use crate::folder::{self, Folder};
use crate::format::frame;
use crate::{Error, Options, Progress, Result, lock};

const POINTERS: &str = "p";

pub(super) struct Catalog {
    /// Locked for writing from a change until its sync, so that reads see only what is durable.
    db: RwLock<Option<(Db, Odometer)>>,
    /// Held by whoever reads in order to write, and while a checkpoint file is in use.
    turn: Mutex<()>,
    folder: Arc<Folder>,
    dir: PathBuf,
    checkpoints: PathBuf,
    attachments: PathBuf,
    free_bytes_min: u64,
}

impl Catalog {
    pub(super) fn open(folder: &Arc<Folder>, options: &Options) -> Result<Self> {
        let dir = folder.join("catalog");
        if !dir.try_exists().map_err(|cause| Error::io(&dir, cause))? {
            // Made aside, so that a crash cannot leave a half-made one that passes for damage.
            let draft = dir.with_extension("new");
            drop(Db::create(folder, &draft)?);
            folder::rename(&draft, &dir).map_err(|cause| Error::io(&dir, cause))?;
        }
        let db = Db::open(folder, &dir)?;
        let odometer = Odometer::open(&db, &dir.with_extension("count"))?;
        Ok(Self {
            db: RwLock::new(Some((db, odometer))),
            turn: Mutex::default(),
            folder: Arc::clone(folder),
            dir,
            checkpoints: folder.subfolder("checkpoints")?,
            attachments: folder.subfolder("captures")?,
            free_bytes_min: options.free_bytes_min,
        })
    }

    fn with_db<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let db = self.db.read().unwrap_or_else(PoisonError::into_inner);
        self.folder.check_sound()?;
        read(&db.as_ref().ok_or(Error::Closed)?.0)
    }

    /// Does `edit` while nobody else makes a change.
    pub(super) fn edit<T>(&self, edit: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _turn = lock(&self.turn);
        edit(self)
    }

    pub(super) fn commit(
        &self,
        cluster: &ClusterName,
        progress: &Progress,
        revisions: Vec<Incident>,
        now: Timestamp,
    ) -> Result<()> {
        let checkpoint = frame::wrap(&progress.checkpoint);
        let _turn = lock(&self.turn);
        let current = self.pointer(cluster)?;
        let next = Pointer::after(current, progress.position);
        let mut changes = self.read(|tree| Incidents(tree).revise(cluster, revisions, now))?;
        changes.put(&pointer_key(cluster), &next)?;

        self.folder.require_free(self.free_bytes_min.saturating_add(checkpoint.len() as u64))?;
        next.write(&self.checkpoints, cluster, &checkpoint)?;
        self.write(changes)?;
        if let Some(replaced) = current {
            replaced.discard(&self.checkpoints, cluster);
        }
        Ok(())
    }

    pub(super) fn progress(&self, cluster: &ClusterName) -> Result<Option<Progress>> {
        let _turn = lock(&self.turn);
        self.pointer(cluster)?.map(|pointer| pointer.read(&self.checkpoints, cluster)).transpose()
    }

    fn pointer(&self, cluster: &ClusterName) -> Result<Option<Pointer>> {
        self.read(|tree| tree.get(&pointer_key(cluster)))
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        folder::disk_bytes(&self.dir)
            + folder::disk_bytes(&self.checkpoints)
            + folder::disk_bytes(&self.attachments)
    }

    pub(super) fn close(&self) {
        self.db.write().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Desk for Catalog {
    fn read<T>(&self, read: impl FnOnce(&dyn Tree) -> Result<T>) -> Result<T> {
        self.with_db(|db| read(db))
    }

    fn write(&self, changes: Changes) -> Result<()> {
        self.folder.require_free(self.free_bytes_min)?;
        let mut open = self.db.write().unwrap_or_else(PoisonError::into_inner);
        let (db, odometer) = open.as_mut().ok_or(Error::Closed)?;
        odometer.write(db, changes)
    }

    fn put_attachment(&self, name: &str, frame: &[u8]) -> Result<()> {
        self.folder.require_free(self.free_bytes_min.saturating_add(frame.len() as u64))?;
        let path = self.attachments.join(name);
        folder::replace_file(&path, frame).map_err(|cause| Error::io(path, cause))
    }

    fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>> {
        frame::read_file(&self.attachments.join(name))
    }

    /// With any draft that a crash has left.
    fn delete_attachment(&self, name: &str) -> Result<u64> {
        let path = self.attachments.join(name);
        let delete = |path: PathBuf| {
            let bytes = folder::disk_bytes(&path);
            folder::remove_file(&path).map(|()| bytes)
        };
        [path.with_added_extension("new"), path].into_iter().map(delete).sum()
    }

    fn attachment_bytes(&self) -> Result<u64> {
        Ok(folder::disk_bytes(&self.attachments))
    }
}

fn pointer_key(cluster: &ClusterName) -> Vec<u8> {
    format!("{POINTERS}{cluster}").into_bytes()
}
