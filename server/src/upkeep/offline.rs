//! What is done to a data folder while no server runs on it. Everything here blocks.

use std::fs::File;
use std::io;
use std::path::Path;

use fleetdiag_proto::FileError;
use fleetdiag_store::{Migration, PostgresStore, SledStore};
use tokio::runtime::Runtime;

use crate::pki::check_keys;
use crate::replica::keys_to_register;
use crate::{Error, SharedStore};

/// Makes `data_dir`, which must be missing or empty, of a backup file, or for `-` of standard input.
pub fn restore(backup: &Path, data_dir: &Path) -> Result<(), Error> {
    if backup == "-" {
        return Ok(SledStore::restore(data_dir, io::stdin().lock())?);
    }
    let file = File::open(backup).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => FileError::Missing(backup.into()),
        _ => FileError::Read(backup.into(), cause),
    })?;
    Ok(SledStore::restore(data_dir, file)?)
}

/// Reads all of a data folder, and says what is damaged, a line each.
pub fn check_data_folder(data_dir: &Path) -> Result<Vec<String>, Error> {
    let damage = SledStore::check(data_dir)?.findings().into_iter();
    Ok(damage.chain(check_keys(data_dir).err().map(|it| it.to_string())).collect())
}

/// Copies a data folder, with its keys, to a shared store, verifies the copy, and says what it moved.
pub fn migrate(data_dir: &Path, target: &SharedStore) -> Result<String, Error> {
    let scratch = data_dir.join("migration");
    let nowhere = || fleetdiag_store::Error::Invalid("say where to, with --store".into());
    let location = target.location(scratch.clone()).ok_or_else(nowhere)?;
    check_keys(data_dir)?;
    let moving = PostgresStore::migrate(data_dir.into(), location, keys_to_register(data_dir)?);
    let outcome = Runtime::new().map_err(Error::internal)?.block_on(moving);
    // Then it may be another run's.
    if !matches!(outcome, Err(fleetdiag_store::Error::Locked { .. })) {
        std::fs::remove_dir_all(scratch).unwrap_or_default();
    }
    let Migration { clusters, batches, objects_uploaded, objects_found, damage, .. } = outcome?;
    let lost: String = damage.iter().map(|it| format!("Left out: {it}\n")).collect();
    Ok(format!(
        "{lost}Copied and verified. Clusters: {clusters}; batches: {batches}; objects uploaded: \
         {objects_uploaded}, and found from an earlier run: {objects_found}.\n\
         Start the replicas with the same --store and --object-store, each on an empty folder.\n"
    ))
}
