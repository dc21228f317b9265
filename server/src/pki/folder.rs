//! `pki/` in the data folder. Everything here blocks.
//!
//! | Path | Holds |
//! |---|---|
//! | `ca.crt`, `ca.key` | The authority, unless one is given |
//! | `former/` | During a rotation: the former CA's certificate, and the server's own from it |
//! | `next/` | A new authority, from when it is whole until it has replaced the old |

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fleetdiag_proto::{
    Authority, Credentials, CredentialsError, FileError, IssueError, read_text, write_file,
};
use jiff::Timestamp;

use super::ADMIN_FILE;
use crate::Error;

const PKI: &str = "pki";
const FORMER: &str = "former";
const NEXT: &str = "next";
/// An empty file beside it, while the server is given its authority and so needs none there.
pub(crate) const GIVEN_FILE: &str = "pki.given";
/// Its keys and certificates, where those are there.
pub(crate) const PKI_FILES: [&str; 5] =
    ["pki/ca.crt", "pki/ca.key", "pki/former/ca.crt", "pki/former/tls.crt", "pki/former/tls.key"];

pub(super) struct PkiFolder(PathBuf);

impl PkiFolder {
    pub(super) fn of(data_dir: &Path) -> Self {
        Self(data_dir.join(PKI))
    }

    pub(super) fn authority(&self, now: Timestamp) -> Result<Authority, IssueError> {
        if self.0.join(NEXT).exists() {
            self.promote(&Authority::load(&self.0.join(NEXT))?)?;
        }
        Authority::load_or_generate(&self.0, now)
    }

    /// The server's certificate from the CA before `authority`, while that is to be trusted.
    pub(super) fn former(
        &self,
        authority: &Authority,
        now: Timestamp,
    ) -> Result<Option<Credentials>, CredentialsError> {
        let folder = self.0.join(FORMER);
        let former = folder.exists().then(|| Credentials::load(&folder)).transpose()?;
        // It is the same one if a rotation was cut short.
        let is_another =
            |it: &Credentials| it.ca_fingerprint().as_ref() != Some(authority.fingerprint());
        Ok(former.filter(|it| it.expires() > now && is_another(it)))
    }

    pub(super) fn keep_former(&self, own: &Credentials) -> Result<(), CredentialsError> {
        self.forget_former()?;
        own.save(&self.0.join(FORMER))
    }

    pub(super) fn forget_former(&self) -> Result<(), CredentialsError> {
        self.remove(FORMER)
    }

    /// A certificate and its key cannot be replaced in one step, so a copy outlasts a crash between.
    pub(super) fn replace_authority(&self, new: &Authority) -> Result<(), CredentialsError> {
        new.save(&self.0.join(NEXT))?;
        self.promote(new)
    }

    fn promote(&self, next: &Authority) -> Result<(), CredentialsError> {
        next.save(&self.0)?;
        self.remove(NEXT)
    }

    /// Durably, and whole or not at all.
    fn remove(&self, name: &str) -> Result<(), CredentialsError> {
        let (folder, aside) = (self.0.join(name), self.0.join("removed"));
        let remove = || -> io::Result<()> {
            fs::remove_dir_all(&aside).unwrap_or_default();
            fs::rename(&folder, &aside)?;
            fs::File::open(&self.0)?.sync_all()?;
            fs::remove_dir_all(&aside)
        };
        match remove() {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(FileError::Write(folder, cause).into())
            }
            _ => Ok(()),
        }
    }
}

/// The text of each of [`PKI_FILES`] that a data folder has.
pub(crate) fn read_key_files(data_dir: &Path) -> Result<BTreeMap<String, String>, FileError> {
    let read = |name: &str| match read_text(&data_dir.join(name)) {
        Err(FileError::Missing(_)) => None,
        other => Some(other.map(|text| (name.to_owned(), text))),
    };
    PKI_FILES.into_iter().filter_map(read).collect()
}

/// Makes those files as they were read elsewhere.
pub(crate) fn write_key_files(
    data_dir: &Path,
    files: &BTreeMap<String, String>,
) -> Result<(), CredentialsError> {
    let folder = PkiFolder::of(data_dir);
    folder.forget_former()?;
    folder.remove(NEXT)?;
    let mut known = files.iter().filter(|(name, _)| PKI_FILES.contains(&name.as_str()));
    Ok(known.try_for_each(|(name, text)| write_file(&data_dir.join(name), text))?)
}

/// Reads the keys of a data folder as a start would, and changes nothing.
pub(crate) fn check_keys(data_dir: &Path) -> Result<(), Error> {
    own_authority(data_dir)?.map(|it| Authority::load(&it)).transpose()?;
    let former = Some(data_dir.join(PKI).join(FORMER)).filter(|it| it.exists());
    former.map(|it| Credentials::load(&it)).transpose()?;
    Ok(())
}

/// The folder that holds it. To have had one and lost it is an error, since a new one would shut
/// everybody out.
pub(super) fn own_authority(data_dir: &Path) -> Result<Option<PathBuf>, Error> {
    let folder = data_dir.join(PKI);
    let holds_one = |it: &PathBuf| ["ca.crt", "ca.key"].iter().any(|name| it.join(name).exists());
    let own = [NEXT, ""].map(|name| folder.join(name)).into_iter().find(holds_one);
    let had_one = data_dir.join(ADMIN_FILE).exists() && !data_dir.join(GIVEN_FILE).exists();
    if own.is_none() && had_one { Err(Error::NoAuthority(data_dir.into())) } else { Ok(own) }
}

pub(super) fn note_whether_given(data_dir: &Path, is_given: bool) -> Result<(), FileError> {
    let path = data_dir.join(GIVEN_FILE);
    match (is_given, path.exists()) {
        (true, false) => write_file(&path, ""),
        (false, true) => fs::remove_file(&path).map_err(|cause| FileError::Write(path, cause)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_rotation_that_is_cut_short_has_happened_or_has_not() {
        let (dir, now) = (tempfile::tempdir().unwrap(), Timestamp::now());
        let folder = PkiFolder::of(dir.path());
        let (old, new) = (folder.authority(now).unwrap(), Authority::generate(now).unwrap());
        let own = old.issue_server(&[], SignedDuration::MAX, now).unwrap();
        folder.keep_former(&own).unwrap();
        assert_eq!(folder.former(&folder.authority(now).unwrap(), now).unwrap(), None);

        new.save(&folder.0.join(NEXT)).unwrap();
        fs::copy(folder.0.join("next/ca.key"), folder.0.join("ca.key")).unwrap();
        check_keys(dir.path()).unwrap();
        assert_eq!(folder.authority(now).unwrap().fingerprint(), new.fingerprint());
        assert_eq!(folder.former(&new, now).unwrap(), Some(own));
        assert!(!folder.0.join(NEXT).exists());
    }
}
