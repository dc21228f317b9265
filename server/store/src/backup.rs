//! What goes into a backup besides the store, and what a backup or a check came to.

use std::fmt;

use crate::Error;

/// A file of the caller's in the data folder, such as a key.
#[derive(Clone, PartialEq, Eq)]
pub struct OwnFile {
    /// Relative to the data folder, with `/` between its parts.
    pub path: String,
    /// Its content, which may be a secret.
    pub bytes: Vec<u8>,
}

impl fmt::Debug for OwnFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnFile").field("path", &self.path).finish_non_exhaustive()
    }
}

/// What was found in reading a whole store.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// How many partitions were sound.
    pub partitions: usize,
    /// What could not be read. Each is an [`Error::Damaged`].
    pub damage: Vec<Error>,
}

impl Inspection {
    /// The damage, a line each. An error's advice is left out, since the rest may well be served.
    pub fn findings(&self) -> Vec<String> {
        let describe = |error: &Error| match error {
            Error::Damaged { path, cause } => format!("{} is damaged: {cause}", path.display()),
            other => other.to_string(),
        };
        self.damage.iter().map(describe).collect()
    }

    /// What `outcome` holds, unless that is damage, which is noted.
    pub(crate) fn sound<T>(&mut self, outcome: Result<T, Error>) -> Result<Option<T>, Error> {
        match outcome {
            Err(damage @ Error::Damaged { .. }) => {
                self.damage.push(damage);
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
