//! The bounds of the registry, which are the same in every store.

use crate::{Error, Result};

/// The most bytes in the kind, and in the name, of something registered.
pub const REGISTERED_NAME_BYTES_MAX: usize = 512;
/// The most bytes in a registered value.
pub const REGISTERED_VALUE_BYTES_MAX: usize = 256 << 10;
/// The most names of one kind.
pub(crate) const REGISTERED_NAMES_MAX: usize = 250_000;

pub(crate) fn check_word(word: &str) -> Result<()> {
    if word.is_empty() || word.len() > REGISTERED_NAME_BYTES_MAX || word.contains('\0') {
        return Err(Error::Invalid(format!(
            "a registered kind or name must be 1 to {REGISTERED_NAME_BYTES_MAX} bytes of text"
        )));
    }
    Ok(())
}

pub(crate) fn check_value(value: &[u8]) -> Result<()> {
    if value.len() > REGISTERED_VALUE_BYTES_MAX {
        return Err(Error::Invalid(format!(
            "a registered value has {REGISTERED_VALUE_BYTES_MAX} bytes at most"
        )));
    }
    Ok(())
}
