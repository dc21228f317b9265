//! The writing side of history: recovery, appends, rotation and retention. One thread owns it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::manifest::{Epoch, MANIFEST_FILE, Manifest, Summary};
use super::partition::Partition;
use super::shelf::{Shelf, Slot};
use crate::Options;
use crate::entry::Extent;
use crate::folder::{self, Folder};
use crate::format::group::Group;
use crate::format::marks::{Marks, Series};
use crate::{Appended, Entry, Error, Position, Result, RetentionReport};

const MANIFEST_BYTES_USUAL: u64 = 1 << 20;
/// Of the hot partition's entries, as encoded. They are all in memory.
const HOT_BYTES_MAX: usize = 32 << 20;
/// So much seals well, and is not kept in memory for longer than [`RIPE_AGE`].
const RIPE_BYTES: usize = 4 << 20;
const RIPE_AGE: SignedDuration = SignedDuration::from_hours(1);

/// What the log held at one instant.
pub(crate) struct Snapshot {
    pub(super) manifest: Manifest,
    /// One for each of the manifest's partitions.
    pub(super) slots: Vec<Arc<Slot>>,
}

/// The partition that takes appends.
struct Hot {
    slot: Arc<Slot>,
    partition: Arc<Partition>,
}

pub(super) struct Log {
    pub(super) shelf: Arc<Shelf>,
    pub(super) options: Options,
    epoch: Epoch,
    /// The last position given out.
    last: Position,
    /// Made by the first entry that needs it, so an idle store has none.
    hot: Option<Hot>,
    /// Ahead of the disk by what is staged.
    marks: Marks,
    staged: Group,
}

impl Log {
    /// Reads the manifest and the hot partition. No other partition is opened.
    pub(super) fn recover(folder: &Arc<Folder>, options: Options) -> Result<Self> {
        let shelf = Arc::new(Shelf::new(folder)?);
        let path = folder.join(MANIFEST_FILE);
        let manifest = match Manifest::load(&path)? {
            Some(manifest) => manifest,
            None if folder::disk_bytes(&shelf.dir) == 0 => Manifest::default(),
            None => return Err(Error::damaged(path, "it is missing")),
        };
        let epoch = manifest.epoch.next();
        let mut log = Self {
            shelf,
            options,
            epoch,
            last: epoch.start(),
            hot: None,
            marks: manifest.marks.into_iter().collect(),
            staged: Group::default(),
        };
        for summary in manifest.partitions {
            if summary.hot {
                log.resume(summary)?;
            } else {
                log.shelf.add(summary, None);
            }
        }
        log.shelf.remove_unlisted()?;
        log.save()?;
        Ok(log)
    }

    fn resume(&mut self, mut summary: Summary) -> Result<()> {
        match Partition::open(self.folder(), &self.shelf.path_of(&summary), &summary) {
            Ok(partition) => {
                for placed in partition.all() {
                    summary.include(&placed.entry.cluster, Extent::of(&placed));
                    self.marks.advance(&placed.entry);
                }
                self.make_hot(summary, partition);
            }
            Err(Error::Damaged { cause, .. }) => {
                summary.hot = false;
                summary.allow_for_unlisted(self.epoch);
                self.shelf.add(summary, None).set_aside(cause);
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn make_hot(&mut self, summary: Summary, partition: Partition) {
        let partition = Arc::new(partition);
        self.hot = Some(Hot { slot: self.shelf.add(summary, Some(&partition)), partition });
    }

    fn folder(&self) -> &Arc<Folder> {
        &self.shelf.folder
    }

    fn save(&self) -> Result<()> {
        self.snapshot()?.manifest.save(&self.folder().join(MANIFEST_FILE))
    }

    /// Never called with entries staged: their marks would be listed without them.
    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        debug_assert!(self.staged.is_empty());
        self.folder().check_sound()?;
        let slots = self.shelf.slots();
        let partitions = slots.iter().map(|slot| slot.summary().clone()).collect();
        let marks = self.marks.iter().cloned().collect();
        Ok(Snapshot { manifest: Manifest { epoch: self.epoch, partitions, marks }, slots })
    }

    /// Lists `new` in place of the `old` partitions, unless one of those has gone meanwhile.
    pub(super) fn replace(&self, old: &[Arc<Slot>], new: Summary) -> Result<bool> {
        let Snapshot { mut manifest, slots } = self.snapshot()?;
        let are_old = |run: &[Arc<Slot>]| run.iter().zip(old).all(|(a, b)| Arc::ptr_eq(a, b));
        let Some(first) = slots.windows(old.len()).position(are_old) else { return Ok(false) };
        let places = first..first + old.len();
        manifest.partitions.splice(places.clone(), [new.clone()]);
        manifest.save(&self.folder().join(MANIFEST_FILE))?;
        self.shelf.replace(places, new);
        Ok(true)
    }

    pub(super) fn acknowledged(&self, series: &Series) -> Result<u64> {
        self.folder().check_sound()?;
        Ok(self.marks.sequence(series).unwrap_or(0))
    }

    /// How many have ever appended, and are not forgotten yet.
    pub(super) fn reporters(&self) -> u32 {
        self.marks.iter().len().try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn staged_bytes(&self) -> usize {
        self.staged.bytes()
    }

    /// Takes an entry into the next commit. The answer holds once that has succeeded.
    pub(super) fn stage(&mut self, entry: Entry) -> Result<Appended> {
        self.folder().check_sound()?;
        if self.marks.sequence(&Series::of(&entry)) >= Some(entry.batch.sequence) {
            return Ok(Appended::Duplicate);
        }
        let serialized = Group::serialize(&entry)?;
        let bytes = (self.staged.bytes() + serialized.len()) as u64;
        self.folder().require_free(self.options.free_bytes_min.saturating_add(bytes))?;
        if self.staged.is_empty() {
            self.rotate_if_due(entry.received);
            if self.hot.is_none() {
                self.start_partition(entry.received)?;
            }
        }
        self.marks.advance(&entry);
        self.last.0 += 1;
        self.staged.push(self.last, entry, &serialized);
        Ok(Appended::Stored)
    }

    /// Makes the staged entries durable, and only then shows them to readers.
    pub(super) fn commit(&mut self) -> Result<()> {
        let group = std::mem::take(&mut self.staged);
        let Some(hot) = self.hot.as_ref().filter(|_| !group.is_empty()) else {
            return self.folder().check_sound();
        };
        let written = hot.partition.write(group);
        let written = written.map_err(|cause| self.folder().fail(&hot.slot.path, cause))?;
        let mut summary = hot.slot.summary();
        written
            .iter()
            .for_each(|placed| summary.include(&placed.entry.cluster, Extent::of(placed)));
        Ok(())
    }

    fn start_partition(&mut self, now: Timestamp) -> Result<()> {
        let summary = Summary::new(self.epoch.next(), now);
        let dir = self.shelf.path_of(&summary);
        let partition = Partition::create(self.folder(), &dir)?;
        (self.epoch, self.last) = (summary.id, summary.id.start());
        self.date_losses(now);
        self.make_hot(summary, partition);
        self.save().map_err(|cause| self.folder().fail(&dir, cause))
    }

    fn date_losses(&self, now: Timestamp) {
        self.shelf.slots().iter().for_each(|slot| slot.summary().date_loss(now));
    }

    fn rotate_if_due(&mut self, now: Timestamp) -> bool {
        let is_due = |hot: &mut Hot| {
            let bytes = hot.partition.bytes();
            let is_large = bytes >= HOT_BYTES_MAX
                || folder::disk_bytes(&hot.slot.path) >= self.options.partition_bytes();
            let summary = hot.slot.summary();
            let age = now.duration_since(summary.created);
            let is_old =
                age >= self.options.partition_age() || (age >= RIPE_AGE && bytes >= RIPE_BYTES);
            is_large || is_old || summary.damage.is_some()
        };
        let Some(hot) = self.hot.take_if(is_due) else { return false };
        hot.slot.summary().hot = false;
        // The engine has yet to read its last entries, and it has yet to be sealed.
        self.shelf.linger(Some(hot.partition));
        true
    }

    /// Rotates and deletes. `other_bytes` is what the rest of the store takes of the size limit.
    pub(super) fn retain(&mut self, now: Timestamp, other_bytes: u64) -> Result<RetentionReport> {
        self.folder().check_sound()?;
        let rotated = self.rotate_if_due(now);
        let mut report = RetentionReport { rotated, ..RetentionReport::default() };
        self.date_losses(now);
        let forgot_marks = self.marks.forget(now, self.options.retention_age);

        // Not the folder's size: no history is to go for a file that is only being rewritten.
        let slots = self.shelf.slots();
        let sizes: Vec<_> = slots.iter().map(|slot| folder::disk_bytes(&slot.path)).collect();
        let mut total_bytes = other_bytes + sizes.iter().sum::<u64>();
        let mut has_damage = false;
        for (slot, bytes) in slots.into_iter().zip(sizes) {
            let summary = slot.summary().clone();
            has_damage |= summary.damage.is_some();
            let deleted = if summary.hot {
                continue;
            } else if now.duration_since(summary.receipts().to) > self.options.retention_age {
                &mut report.partitions_expired
            } else if total_bytes > self.options.retention_bytes {
                &mut report.partitions_evicted
            } else {
                continue;
            };
            // It goes before the manifest is saved, so that this works on a full disk.
            if self.shelf.delete(&slot)? {
                *deleted += 1;
                report.bytes_freed += bytes;
            }
            // One that was in use goes in the next round, so no younger one need go in its place.
            total_bytes = total_bytes.saturating_sub(bytes);
        }
        if report != RetentionReport::default() || forgot_marks || has_damage {
            self.save()?;
        } else if self.hot.is_some() {
            // Damage that sled passes over shows only against this. On a full disk it can wait.
            self.save().unwrap_or_default();
        }
        Ok(report)
    }

    pub(super) fn close(self) -> Result<()> {
        self.shelf.linger(None);
        self.shelf.sweep()?;
        self.folder().draw_on_reserve(MANIFEST_BYTES_USUAL).and_then(|_loan| self.save())
    }
}
