//! A sled database, used so that it survives a power cut. No other module touches sled.
//!
//! - sled never syncs the blob files that hold pages over a quarter of a segment. With segments of
//!   8 MiB and values cut into chunks of 32 KiB, no page grows so large.
//! - sled's `flush` does not reach the disk, so every write ends with a `sync_data` of our own.
//! - After a failed write sled tends to hang, even in `drop`, so that database is leaked.
//! - sled may panic on damaged files. A panic is reported as damage, like a bad checksum.
//!
//! A value's key holds the number of further chunks, then the first chunk. The further ones lie
//! under `~`, the key and their number.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use crate::catalog::{Changes, Pair, Tree};
use crate::folder::{self, Folder, LOCK_PAUSE};
use crate::format::frame::{self, Unreadable};
use crate::{Error, Result};

const SEGMENT_BYTES: usize = 8 << 20;
const CHUNK_BYTES: usize = 32 << 10;
/// Begins the keys of further chunks. Every other key sorts before it.
const CHUNKS: &[u8] = b"~";
const CACHE_BYTES: u64 = 16 << 20;
/// Opening writes up to a segment and a snapshot, and can ruin the database if the disk fills.
const OPENING_BYTES: u64 = 32 << 20;
/// sled's own threads hold its lock for a moment after the database is dropped.
const OPEN_ATTEMPTS: u32 = 250;

fn chunk_key(key: &[u8], number: u16) -> Vec<u8> {
    [CHUNKS, key, &number.to_be_bytes()].concat()
}

pub(crate) struct Db {
    sled: sled::Db,
    file: File,
    dir: PathBuf,
    folder: Arc<Folder>,
}

impl Db {
    /// Makes an empty database, in place of whatever an earlier attempt left.
    pub(crate) fn create(folder: &Arc<Folder>, dir: &Path) -> Result<Self> {
        folder::remove_dir(dir)?;
        let _loan = folder.draw_on_reserve(OPENING_BYTES)?;
        let db = Self::start(folder, dir)?;
        db.write(Changes::default())?;
        let conf = dir.join("conf");
        File::open(&conf)
            .and_then(|conf| conf.sync_all())
            .and_then(|()| folder::sync_parent(&conf))
            .and_then(|()| folder::sync_parent(dir))
            .map_err(|cause| db.fail(cause))?;
        Ok(db)
    }

    pub(crate) fn open(folder: &Arc<Folder>, dir: &Path) -> Result<Self> {
        // sled would quietly start afresh.
        if !dir.join("db").try_exists().map_err(|cause| Error::io(dir, cause))? {
            return Err(Error::damaged(dir, "its data file is missing"));
        }
        let _loan = folder.draw_on_reserve(OPENING_BYTES)?;
        let db = Self::start(folder, dir)?;
        // A killed process may have left writes that only the page cache holds.
        db.write(Changes::default())?;
        Ok(db)
    }

    fn start(folder: &Arc<Folder>, dir: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(dir)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        for _ in 0..OPEN_ATTEMPTS {
            let opened = guarded(dir, || match config.open() {
                Err(error) if error.to_string().contains("could not acquire lock") => Ok(None),
                other => other.map(Some),
            })?;
            if let Some(sled) = opened {
                let file = File::open(dir.join("db")).map_err(|cause| Error::io(dir, cause))?;
                return Ok(Self { sled, file, dir: dir.into(), folder: Arc::clone(folder) });
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        Err(Error::io(dir, "it is still locked"))
    }

    /// Returns once `changes` are on the disk. An error ends the whole store.
    pub(crate) fn write(&self, changes: Changes) -> Result<()> {
        self.folder.check_sound()?;
        let batch = self.batch_of(changes)?;
        let written = catch_unwind(AssertUnwindSafe(|| -> sled::Result<()> {
            self.sled.apply_batch(batch)?;
            self.sled.flush()?;
            Ok(self.file.sync_data()?)
        }));
        match written {
            Ok(result) => result.map_err(|cause| self.fail(cause)),
            Err(_) => Err(self.fail("sled panicked")),
        }
    }

    fn batch_of(&self, changes: Changes) -> Result<sled::Batch> {
        let mut batch = sled::Batch::default();
        for (key, frame) in changes.0 {
            if let Some(first) = self.get_chunk(&key)? {
                let further = self.split_first(&first).map_or(0, |(further, _)| further);
                (0..further).for_each(|number| batch.remove(chunk_key(&key, number)));
            }
            let Some(frame) = frame else {
                batch.remove(key);
                continue;
            };
            let (first, rest) = frame.split_at(frame.len().min(CHUNK_BYTES));
            let further = u16::try_from(rest.len().div_ceil(CHUNK_BYTES))
                .map_err(|_| Error::Invalid("a value of over 2 GiB cannot be stored".into()))?;
            for (number, chunk) in (0..further).zip(rest.chunks(CHUNK_BYTES)) {
                batch.insert(chunk_key(&key, number), chunk);
            }
            batch.insert(key, [&further.to_be_bytes(), first].concat());
        }
        Ok(batch)
    }

    fn fail(&self, cause: impl ToString) -> Error {
        std::mem::forget(self.sled.clone());
        self.folder.fail(&self.dir, cause)
    }

    /// Every key and its frame, in order.
    pub(crate) fn all_frames(&self) -> impl Iterator<Item = Result<Pair>> {
        self.assemble_each(self.sled.range(..CHUNKS))
    }

    fn assemble_each(&self, pairs: sled::Iter) -> impl Iterator<Item = Result<Pair>> {
        Pairs { dir: &self.dir, pairs }.map(|pair| {
            let (key, first) = pair?;
            let frame = self.assemble(&key, &first)?;
            self.checked(frame::verify(&frame))?;
            Ok((key.to_vec(), frame))
        })
    }

    pub(crate) fn checked<T>(&self, result: Result<T, Unreadable>) -> Result<T> {
        result.map_err(|cause| self.damaged(&cause))
    }

    fn get_chunk(&self, key: &[u8]) -> Result<Option<sled::IVec>> {
        guarded(&self.dir, || self.sled.get(key))
    }

    fn split_first<'a>(&self, value: &'a [u8]) -> Result<(u16, &'a [u8])> {
        let (further, chunk) =
            value.split_first_chunk().ok_or_else(|| self.damaged(&"a value is cut short"))?;
        Ok((u16::from_be_bytes(*further), chunk))
    }

    fn assemble(&self, key: &[u8], first: &[u8]) -> Result<Vec<u8>> {
        let (further, first) = self.split_first(first)?;
        let mut frame = first.to_vec();
        for number in 0..further {
            let chunk = self.get_chunk(&chunk_key(key, number))?;
            frame.extend_from_slice(&chunk.ok_or_else(|| self.damaged(&"a chunk is missing"))?);
        }
        Ok(frame)
    }
}

impl Tree for Db {
    fn get_frame(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.get_chunk(key)?.map(|first| self.assemble(key, &first)).transpose()
    }

    fn frames(&self, prefix: &[u8]) -> Box<dyn Iterator<Item = Result<Pair>> + '_> {
        Box::new(self.assemble_each(self.sled.scan_prefix(prefix)))
    }

    fn damaged(&self, cause: &dyn ToString) -> Error {
        Error::damaged(&self.dir, cause.to_string())
    }
}

/// sled's iterator, with each step guarded.
struct Pairs<'a> {
    dir: &'a Path,
    pairs: sled::Iter,
}

impl Iterator for Pairs<'_> {
    type Item = Result<(sled::IVec, sled::IVec)>;

    fn next(&mut self) -> Option<Self::Item> {
        guarded(self.dir, || self.pairs.next().transpose()).transpose()
    }
}

/// Calls sled, and tells damage from passing trouble such as a lack of file descriptors.
fn guarded<T>(dir: &Path, call: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    let is_passing = |cause: &std::io::Error| {
        Errno::from_io_error(cause).is_some_and(|errno| errno != Errno::IO)
    };
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(ref cause))) if is_passing(cause) => Err(Error::io(dir, cause)),
        Ok(Err(sled::Error::Corruption { .. })) => Err(Error::damaged(dir, Unreadable::Checksum)),
        Ok(Err(cause)) => Err(Error::damaged(dir, cause)),
        Err(_) => Err(Error::damaged(dir, "sled panicked while reading it")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_sync_ends_the_store_and_the_database_is_never_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Arc::new(Folder::claim(dir.path()).unwrap());
        let mut db = Db::create(&folder, &folder.join("one")).unwrap();
        let other = Db::create(&folder, &folder.join("other")).unwrap();

        // A pipe cannot be synced.
        let pipe = std::os::fd::OwnedFd::from(std::io::pipe().unwrap().1);
        let file = std::mem::replace(&mut db.file, pipe.into());
        assert!(matches!(db.write(Changes::default()), Err(Error::Failed { .. })));
        assert!(matches!(other.write(Changes::default()), Err(Error::Failed { .. })));

        drop(db);
        assert!(file.try_lock().is_err(), "sled still holds its lock");
    }
}
