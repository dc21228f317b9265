//! The server's authority, its own certificate, and the first admin's.

mod folder;
mod signed;
mod signer;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use fleetdiag_proto::{Context, Credentials, Identity, Role, ServerAddress};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::folder::{GIVEN_FILE, PKI_FILES, check_keys, read_key_files, write_key_files};
pub(crate) use self::signed::{Face, Generation, Signed};
pub(crate) use self::signer::Signer;
use crate::access::FIRST_ADMIN;
use crate::{Config, Error};

pub(crate) const ADMIN_FILE: &str = "admin.yaml";
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Of certificates that are handed out as files.
pub(crate) const CLIENT_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);

pub(crate) struct Pki {
    pub(crate) signer: Arc<Signer>,
    pub(crate) admin: Context,
}

impl Pki {
    /// Makes whatever the data folder lacks. This blocks.
    pub(crate) fn open(config: &Config, server: ServerAddress) -> Result<Self, Error> {
        let now = Timestamp::now();
        let is_given = config.authority.is_some();
        // A replica's folder is only a copy of what the database has.
        if !is_given && config.shared.location(config.data_dir.clone()).is_none() {
            folder::own_authority(&config.data_dir)?;
        }
        let signer = Arc::new(Signer::open(config, now)?);
        folder::note_whether_given(&config.data_dir, is_given)?;
        let path = config.data_dir.join(ADMIN_FILE);
        Ok(Self { admin: admin_context(&path, &signer.current(), server, now)?, signer })
    }
}

/// The context at `path`, written anew if its CA is not trusted, or if it has less than a month left
/// and a new one would last longer.
pub(crate) fn admin_context(
    path: &Path,
    signed: &Signed,
    server: ServerAddress,
    now: Timestamp,
) -> Result<Context, Error> {
    let Signed { authority, trusted_pem, .. } = signed;
    let usable = Context::load(path).ok().filter(|context| {
        let expires = context.credentials.expires();
        context.credentials.ca_fingerprint().is_some_and(|ca| signed.trusts(&ca))
            && (expires.duration_since(now) > DAY * 30 || expires >= authority.expires())
    });
    let credentials = match usable {
        Some(context) if context.server == server => return Ok(context),
        Some(context) => context.credentials,
        None => {
            let admin = Identity::User { name: FIRST_ADMIN.to_owned(), role: Role::Admin };
            let issued = authority.issue(&admin, CLIENT_LIFETIME, now)?;
            Credentials::from_pem(trusted_pem, issued.chain_pem(), issued.key_pem())?
        }
    };
    let context = Context::new("admin", server, credentials);
    context.save(path)?;
    tracing::info!(path = %path.display(), "wrote the admin's context");
    Ok(context)
}

pub(crate) fn address_for_contexts(config: &Config, bound: SocketAddr) -> ServerAddress {
    config.public_address.clone().unwrap_or_else(|| reachable(bound).into())
}

fn reachable(mut bound: SocketAddr) -> SocketAddr {
    match bound {
        _ if !bound.ip().is_unspecified() => {}
        SocketAddr::V4(_) => bound.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => bound.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    bound
}
