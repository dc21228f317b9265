//! Gives every replica the same authority and the same first admin.
//!
//! The store has them, and each data folder a copy, on which the server works as it does alone. What
//! has changed in the folder is published, and what has changed in the store is written to the folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fleetdiag_proto::{Context, ContextError, Credentials, ServerAddress};
use fleetdiag_store::Store;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::access::FIRST_ADMIN;
use crate::admin::FirstAdmin;
use crate::pki::{ADMIN_FILE, Signer, read_key_files, write_key_files};

/// Sorts first, and so is published and taken up first: it must be trusted before a CA is retired.
const ADMIN: &str = "admin";
const AUTHORITY: &str = "authority";
const ADMIN_PARTS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// PEM, by the name of a file. It is registered as JSON.
type Bundle = BTreeMap<String, String>;
type Bundles = BTreeMap<String, Bundle>;

pub(crate) struct Keyring {
    store: Arc<dyn Store>,
    data_dir: PathBuf,
    signer: Arc<Signer>,
    first_admin: Arc<FirstAdmin>,
    /// What the folder and the store last both had.
    agreed: Mutex<Bundles>,
}

impl Keyring {
    pub(crate) const KIND: &str = "keys";

    /// Writes what the store has to the folder, before that is read. Hold the turn until the keyring is
    /// [open](Self::open), so that of replicas that start together only the first makes keys.
    pub(crate) async fn fetch(
        store: &dyn Store,
        data_dir: PathBuf,
        server: ServerAddress,
    ) -> Result<(), Error> {
        let stored = read_stored(store).await?;
        let write = move || {
            stored.get(AUTHORITY).map(|files| write_key_files(&data_dir, files)).transpose()?;
            let Some(admin) = stored.get(ADMIN) else { return Ok(()) };
            Ok(Context::new(FIRST_ADMIN, server, credentials(admin)?)
                .save(&data_dir.join(ADMIN_FILE))?)
        };
        spawn_blocking(write).await.map_err(Error::internal)?
    }

    pub(crate) async fn open(
        store: Arc<dyn Store>,
        data_dir: PathBuf,
        signer: Arc<Signer>,
        first_admin: Arc<FirstAdmin>,
    ) -> Result<Arc<Self>, Error> {
        let agreed = Mutex::new(read_stored(&*store).await?);
        let keyring = Self { store, data_dir, signer, first_admin, agreed };
        keyring.publish().await.map(|()| Arc::new(keyring))
    }

    /// Publishes what no call has changed: a renewal, a given CA's successor, a deleted `admin.yaml`.
    pub(crate) async fn keep(self: Arc<Self>, stop: CancellationToken) -> Result<(), Error> {
        let mut is_failing = false;
        while stop.run_until_cancelled(tokio::time::sleep(LOOK_INTERVAL)).await.is_some() {
            let outcome = self.publish().await;
            if let (Err(error), false) = (&outcome, is_failing) {
                tracing::error!(%error, "the other replicas cannot be given new keys");
            }
            is_failing = outcome.is_err();
        }
        Ok(())
    }

    pub(crate) async fn publish(&self) -> Result<(), Error> {
        let mut agreed = self.agreed.lock().await;
        let (signer, data_dir) = (Arc::clone(&self.signer), self.data_dir.clone());
        let own = spawn_blocking(move || signer.while_still(|| read_own(&data_dir)));
        for (name, bundle) in own.await.map_err(Error::internal)?? {
            if agreed.get(&name) != Some(&bundle) {
                self.store.register(Self::KIND, &name, to_json(&bundle)).await?;
                agreed.insert(name, bundle);
            }
        }
        Ok(())
    }

    pub(super) async fn reload(&self) -> Result<(), Error> {
        let mut agreed = self.agreed.lock().await;
        for (name, bundle) in read_stored(&*self.store).await? {
            if agreed.get(&name) == Some(&bundle) {
                continue;
            }
            if name == ADMIN {
                self.first_admin.adopt(credentials(&bundle)?).await?;
            } else if name == AUTHORITY {
                let (signer, data_dir, files) =
                    (Arc::clone(&self.signer), self.data_dir.clone(), bundle.clone());
                let take_up = move || signer.take_up(|| Ok(write_key_files(&data_dir, &files)?));
                spawn_blocking(take_up).await.map_err(Error::internal)??;
            }
            agreed.insert(name, bundle);
        }
        Ok(())
    }
}

/// A data folder's keys, as a migration registers them. This blocks.
pub(crate) fn keys_to_register(data_dir: &Path) -> Result<Vec<(String, String, Vec<u8>)>, Error> {
    let row = |(name, bundle)| (Keyring::KIND.to_owned(), name, to_json(&bundle));
    Ok(read_own(data_dir)?.into_iter().map(row).collect())
}

/// The first admin is left out while `admin.yaml` is being replaced. This blocks.
fn read_own(data_dir: &Path) -> Result<Bundles, Error> {
    let mut own = Bundles::from([(
        AUTHORITY.to_owned(),
        read_key_files(data_dir).map_err(ContextError::from)?,
    )]);
    if let Ok(Context { credentials, .. }) = Context::load(&data_dir.join(ADMIN_FILE)) {
        let texts = [credentials.ca_pem(), credentials.chain_pem(), credentials.key_pem()];
        let parts =
            ADMIN_PARTS.into_iter().zip(texts).map(|(name, text)| (name.into(), text.into()));
        own.insert(ADMIN.to_owned(), parts.collect());
    }
    Ok(own)
}

async fn read_stored(store: &dyn Store) -> Result<Bundles, Error> {
    let decode = |(name, value): (String, Vec<u8>)| {
        Ok((name, serde_json::from_slice(&value).map_err(Error::internal)?))
    };
    store.registered(Keyring::KIND).await?.into_iter().map(decode).collect()
}

fn credentials(admin: &Bundle) -> Result<Credentials, Error> {
    let [ca, chain, key] = ADMIN_PARTS.map(|name| admin.get(name).map_or("", String::as_str));
    Ok(Credentials::from_pem(ca, chain, key)?)
}

fn to_json(bundle: &Bundle) -> Vec<u8> {
    serde_json::json!(bundle).to_string().into_bytes()
}
