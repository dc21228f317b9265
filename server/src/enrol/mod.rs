//! Gives agents their certificates.
//!
//! An agent proves that it holds its key. If that key is on the cluster's `roster`, this is a
//! renewal and nothing more is asked. If not, it needs one of the cluster's `tokens`, and a pod
//! also a service-account token (`jwt`) that proves its node's name. What is known of a cluster is
//! kept in `table`s, and holds for no later cluster of the same name.

mod admission;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod jwt;
mod refusal;
mod revocations;
mod roster;
mod service;
mod table;
mod throttle;
mod tokens;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fleetdiag_model::Reporter;
use fleetdiag_proto::{Fingerprint, Identity, ServerAddress};
use fleetdiag_store::PostgresStore;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Mutex;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use self::jwt::Issuer;
use self::refusal::Refusal;
use self::revocations::{Revocations, issue_time};
use self::roster::{Roster, Term};
use self::table::Table;
pub(crate) use self::throttle::{Applicant, Throttle};
use self::tokens::Tokens;
use crate::fleet::{Fleet, Member};
use crate::pki::{CLIENT_LIFETIME, Signed, Signer};
use crate::{Config, Error};

const SWEEP_INTERVAL: Duration = Duration::from_hours(1);
const TOKENS: &str = "enrolment.tokens";
const ISSUERS: &str = "enrolment.issuers";
const KEYS: &str = "enrolment.keys";
const REVOCATIONS: &str = "enrolment.revocations";

/// Both the enrolment and the admission service.
pub(crate) struct Enrolment {
    fleet: Arc<Fleet>,
    signer: Arc<Signer>,
    pub(crate) throttle: Arc<Throttle>,
    certificate_lifetime: SignedDuration,
    public_address: Option<ServerAddress>,
    /// Held from a decision until it is durable, so that two keys cannot take one name.
    records: Mutex<Records>,
}

struct Records {
    tokens: Table<Tokens>,
    issuers: Table<Issuer>,
    roster: Roster,
    revocations: Revocations,
}

impl Records {
    async fn load(fleet: &Fleet) -> fleetdiag_store::Result<Self> {
        let revocations = Revocations(Table::load(&fleet.store, REVOCATIONS).await?);
        revocations.enforce(&fleet.members());
        Ok(Self {
            revocations,
            tokens: Table::load(&fleet.store, TOKENS).await?,
            issuers: Table::load(&fleet.store, ISSUERS).await?,
            roster: Roster(Table::load(&fleet.store, KEYS).await?),
        })
    }
}

impl Enrolment {
    pub(crate) const KINDS: [&str; 4] = [TOKENS, ISSUERS, KEYS, REVOCATIONS];

    pub(crate) async fn open(
        fleet: Arc<Fleet>,
        signer: Arc<Signer>,
        config: &Config,
    ) -> Result<Arc<Self>, Error> {
        let records = Records::load(&fleet).await?;
        Ok(Arc::new(Self {
            fleet,
            signer,
            throttle: Arc::new(Throttle::new(Instant::now())),
            certificate_lifetime: config.certificate_lifetime,
            public_address: config.public_address.clone(),
            records: Mutex::new(records),
        }))
    }

    /// Reads one record again, which another replica may have changed.
    pub(crate) async fn reload_one(
        &self,
        store: &PostgresStore,
        kind: &str,
        key: String,
    ) -> Result<(), Error> {
        let mut records = self.records.lock().await;
        let value = store.registered_as(kind, &key).await?;
        match kind {
            TOKENS => records.tokens.take_in(key, value)?,
            ISSUERS => records.issuers.take_in(key, value)?,
            KEYS => records.roster.0.take_in(key, value)?,
            _ => {
                records.revocations.0.take_in(key, value)?;
                records.revocations.enforce(&self.fleet.members());
            }
        }
        Ok(())
    }

    pub(crate) async fn reload(&self) -> Result<(), Error> {
        let mut records = self.records.lock().await;
        *records = Records::load(&self.fleet).await?;
        Ok(())
    }

    /// Where others reach the server, or empty if that is not known.
    pub(crate) fn public_address(&self) -> String {
        self.public_address.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// A certificate that an admin hands to an agent, and the CA's. No host token can then take the
    /// node's name.
    pub(crate) async fn certify_files(
        &self,
        member: &Member,
        identity: &Identity,
        csr_pem: &str,
    ) -> Result<(String, String), Status> {
        let (_, reporter) = identity.reporter().ok_or(Refusal::NoAgent)?;
        let (mut records, signed) = (self.records.lock().await, self.signer.current());
        let (Signed { authority, trusted_pem, .. }, cluster) = (&*signed, &member.cluster);
        let now = issue_time(member, &reporter, Timestamp::now());
        let issued = authority.sign_agent(csr_pem, identity, cluster.added, CLIENT_LIFETIME, now);
        let certificate_pem = issued.map_err(Refusal::from)?;
        if let Reporter::Node(node) = &reporter {
            records
                .roster
                .reserve(cluster, node, Term::new(authority, CLIENT_LIFETIME, now))
                .await?;
        }
        Ok((certificate_pem, trusted_pem.clone()))
    }

    /// The hosts, running or not, whose last certificate is from another CA.
    pub(crate) async fn hosts_not_certified_by(&self, issuer: &Fingerprint) -> Vec<Identity> {
        let (records, mut hosts) = (self.records.lock().await, Vec::new());
        for Member { cluster, .. } in self.fleet.members() {
            let identity = |node| Identity::Node { cluster: cluster.name.clone(), node };
            hosts.extend(records.roster.hosts_not_certified_by(&cluster, issuer).map(identity));
        }
        hosts
    }

    /// Lets go of the records of clusters and agents that are gone, until `stop`.
    pub(crate) async fn keep_tidy(self: Arc<Self>, stop: CancellationToken) -> Result<(), Error> {
        let mut sweeps = interval(SWEEP_INTERVAL);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while stop.run_until_cancelled(sweeps.tick()).await.is_some() {
            if let Err(error) = self.sweep(Timestamp::now()).await {
                tracing::warn!(%error, "cannot remove old enrolments");
            }
        }
        Ok(())
    }

    async fn sweep(&self, now: Timestamp) -> fleetdiag_store::Result<()> {
        let _turn = self.fleet.turn().await?;
        let added = |name: &str| Some(self.fleet.member(&name.parse().ok()?)?.cluster.added);
        let Records { tokens, issuers, roster, revocations } = &mut *self.records.lock().await;
        revocations.sweep(&self.fleet.members(), added, now).await?;
        tokens.sweep(added, |_| true).await?;
        issuers.sweep(added, |_| true).await?;
        roster.sweep(added, now).await
    }
}
