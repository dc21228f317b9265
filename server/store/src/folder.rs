//! The data folder: whose it is, whether it has room, and whether it can still be trusted.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use rustix::fs::{Access, FallocateFlags, fallocate};

use crate::{Error, Result};

const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "FORMAT";
const FORMAT_PREFIX: &str = "fleetdiag-store ";
/// What a folder may hold and still count as empty.
const HARMLESS: [&str; 4] = ["lost+found", ".DS_Store", "FORMAT.new", "RESTORING.new"];
/// Becomes the format file once a restore is whole.
const RESTORING_FILE: &str = "RESTORING";
const RESERVE_FILE: &str = "reserve";
/// Enough to open the catalog and the partitions that a query needs.
const RESERVE_BYTES: u64 = 64 << 20;
/// What the reserve leaves of a full disk, for small files.
const SLACK_BYTES: u64 = 1 << 20;
const DRAFT_EXTENSION: &str = "new";

/// A process that was just killed takes a moment to lose its locks.
const LOCK_ATTEMPTS: u32 = 25;
pub(crate) const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// A data folder that this process has locked.
#[derive(Debug)]
pub(crate) struct Folder {
    dir: PathBuf,
    lock: File,
    failure: OnceLock<Error>,
    /// Read by those who use the reserve's room, and written to take it back.
    loans: RwLock<()>,
}

impl Folder {
    /// Locks `dir`, and makes it ours if it is missing or empty.
    pub(crate) fn claim(dir: &Path) -> Result<Self> {
        let folder = Self::lock(dir)?;
        if folder.join(RESTORING_FILE).exists() {
            return Err(Error::Unfinished { dir: folder.dir });
        }
        let format_file = folder.join(FORMAT_FILE);
        match fs::read(&format_file) {
            Ok(bytes) => folder.check_format(&String::from_utf8_lossy(&bytes))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if let Some(found) = folder.contents()?.into_iter().min() {
                    return Err(Error::Foreign { dir: folder.dir, found });
                }
                folder.mark(FORMAT_FILE)?;
            }
            Err(error) => return Err(Error::io(format_file, error)),
        }
        Ok(folder)
    }

    /// Locks a folder for what a store that is elsewhere keeps at hand.
    pub(crate) fn claim_as_scratch(dir: &Path) -> Result<Self> {
        let folder = Self::lock(dir)?;
        if [FORMAT_FILE, RESTORING_FILE].iter().any(|name| folder.join(name).exists()) {
            return Err(Error::Invalid(format!(
                "{} holds a store of its own: move that with `fleetdiag-server migrate`, and give \
                 each replica an empty folder",
                dir.display()
            )));
        }
        Ok(folder)
    }

    pub(crate) fn claim_existing(dir: &Path) -> Result<Self> {
        if [FORMAT_FILE, RESTORING_FILE].iter().all(|name| !dir.join(name).exists()) {
            let problem = format!("{} is not a data folder: check the path", dir.display());
            return Err(Error::Invalid(problem));
        }
        Self::claim(dir)
    }

    /// Locks a folder that is missing, empty, or holds a restore that was cut short.
    pub(crate) fn claim_to_restore(dir: &Path) -> Result<Self> {
        let folder = Self::lock(dir)?;
        if folder.join(RESTORING_FILE).exists() {
            folder.clear()?;
        }
        if let Some(found) = folder.contents()?.into_iter().min() {
            return Err(Error::Invalid(format!(
                "{} is not empty (it holds {found:?}): restore into a new folder, or move this one \
                 aside",
                dir.display()
            )));
        }
        folder.mark(RESTORING_FILE).map(|()| folder)
    }

    pub(crate) fn finish_restoring(&self) -> Result<()> {
        rename(&self.join(RESTORING_FILE), &self.join(FORMAT_FILE))
            .map_err(|cause| Error::io(&self.dir, cause))
    }

    /// Removes what a restore has written, and its mark last.
    pub(crate) fn clear(&self) -> Result<()> {
        let mut names = self.contents()?;
        names.sort_by_key(|name| name == RESTORING_FILE);
        names.iter().map(|name| self.join(name)).try_for_each(|path| remove(&path))
    }

    fn lock(dir: &Path) -> Result<Self> {
        let unwritable =
            |cause: io::Error| Error::NotWritable { dir: dir.into(), cause: cause.to_string() };
        if dir.is_file() {
            return Err(unwritable(io::Error::other("it is a file")));
        }
        let dir = std::path::absolute(dir).map_err(unwritable)?;
        create_dir(&dir).map_err(unwritable)?;
        rustix::fs::access(&dir, Access::WRITE_OK).map_err(|errno| unwritable(errno.into()))?;
        let lock = File::open(&dir).map_err(unwritable)?;
        let folder = Self { dir, lock, failure: OnceLock::new(), loans: RwLock::default() };
        folder.take_lock().map(|()| folder)
    }

    fn mark(&self, name: &str) -> Result<()> {
        replace_file(&self.join(name), format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())
            .map_err(|cause| Error::NotWritable { dir: self.dir.clone(), cause: cause.to_string() })
    }

    fn take_lock(&self) -> Result<()> {
        for _ in 0..LOCK_ATTEMPTS {
            match self.lock.try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(cause)) => return Err(Error::io(&self.dir, cause)),
            }
        }
        Err(Error::Locked { dir: self.dir.clone() })
    }

    fn check_format(&self, text: &str) -> Result<()> {
        let dir = self.dir.clone();
        let line = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        match line.strip_prefix(FORMAT_PREFIX).and_then(|number| number.trim().parse().ok()) {
            Some(FORMAT) => Ok(()),
            Some(found) if found > FORMAT => {
                Err(Error::NewerFormat { dir, found, supported: FORMAT })
            }
            _ => Err(Error::Foreign { dir, found: FORMAT_FILE.into() }),
        }
    }

    fn contents(&self) -> Result<Vec<String>> {
        let names = children(&self.dir)?.into_iter().map(|path| self.name_of(&path));
        Ok(names.filter(|name| !HARMLESS.contains(&name.as_str())).collect())
    }

    pub(crate) fn release(&self) -> Result<()> {
        self.lock.unlock().map_err(|cause| Error::io(&self.dir, cause))
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Undoes [`join`](Self::join).
    pub(crate) fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.dir).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Makes the subfolder `name` if it is missing.
    pub(crate) fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let path = self.join(name);
        create_dir(&path).map_err(|cause| Error::io(&path, cause))?;
        Ok(path)
    }

    fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::fstatvfs(&self.lock).map_err(|cause| Error::io(&self.dir, cause))?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub(crate) fn require_free(&self, needed_bytes: u64) -> Result<()> {
        let free_bytes = self.free_bytes()?;
        if free_bytes < needed_bytes {
            return Err(Error::LowDisk { dir: self.dir.clone(), free_bytes, needed_bytes });
        }
        Ok(())
    }

    /// Holds some of the disk back, unless that is what would take it under the `floor`. A store
    /// works without.
    pub(crate) fn keep_reserve(&self, floor: u64) {
        let (Ok(_no_loan), Ok(free)) = (self.loans.try_write(), self.free_bytes()) else { return };
        let path = self.join(RESERVE_FILE);
        let held = disk_bytes(&path);
        let room = free.saturating_add(held);
        let wanted = RESERVE_BYTES.min(room.saturating_sub(SLACK_BYTES));
        if held < wanted && !(floor..floor.saturating_add(2 * RESERVE_BYTES)).contains(&room) {
            let allocate = |file| Ok(fallocate(file, FallocateFlags::empty(), 0, wanted)?);
            let file = File::options().create(true).append(true).open(&path);
            if let Err(error) = file.and_then(allocate) {
                tracing::debug!(%error, "keeping no reserve of disk space");
            }
        }
    }

    /// Like [`require_free`](Self::require_free), for what must work on a disk that others have filled.
    /// The reserve is not made again while the result is held.
    pub(crate) fn draw_on_reserve(&self, needed_bytes: u64) -> Result<RwLockReadGuard<'_, ()>> {
        let loan = self.loans.read().unwrap_or_else(PoisonError::into_inner);
        if self.require_free(needed_bytes).is_err() {
            remove_file(&self.join(RESERVE_FILE))?;
            // ext4 gives freed blocks back only with its journal's next commit.
            self.lock.sync_all().map_err(|cause| Error::io(&self.dir, cause))?;
        }
        self.require_free(needed_bytes).map(|()| loan)
    }

    /// Ends the store for good: after a failed write, nobody knows what the disk holds.
    pub(crate) fn fail(&self, path: &Path, cause: impl ToString) -> Error {
        let failed = || Error::Failed { path: path.into(), cause: cause.to_string() };
        self.failure.get_or_init(failed).clone()
    }

    pub(crate) fn check_sound(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// Durably makes a private folder, and those above it.
pub(crate) fn create_dir(dir: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    missing.into_iter().try_for_each(sync_parent)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Durably replaces a file. A crash leaves the old content or the new.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let (draft, mut file) = draft_of(path)?;
    file.write_all(content)?;
    file.sync_all()?;
    rename(&draft, path)
}

/// An empty private file, to be renamed to `path` once it is whole.
pub(crate) fn draft_of(path: &Path) -> io::Result<(PathBuf, File)> {
    let draft = path.with_added_extension(DRAFT_EXTENSION);
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    Ok((draft, file))
}

/// Durably adds to a file, which need not be there yet.
pub(crate) fn extend_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    file.write_all(content)?;
    file.sync_all().and_then(|()| sync_parent(path))
}

/// Whether [`replace_file`] is writing it, or a crash has left it half written.
pub(crate) fn is_draft(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == DRAFT_EXTENSION)
}

pub(crate) fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(dir).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(|cause| Error::io(dir, cause))
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    if path.is_dir() { remove_dir(path) } else { remove_file(path) }
}

/// Removes a file, if it is there.
pub(crate) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(path, cause)),
        _ => Ok(()),
    }
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to)
}

/// Removes a folder, if it is there.
pub(crate) fn remove_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(dir, cause)),
        _ => Ok(()),
    }
}

/// The disk space of everything under `path`. sled's files have holes, so lengths would overstate it.
pub(crate) fn disk_bytes(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.map(|entry| disk_bytes(&entry.path())).sum()
        }
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    }
}
