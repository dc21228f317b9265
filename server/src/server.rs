//! Starting, running and stopping.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use fleetdiag_program::serve_metrics;
use fleetdiag_proto::Context;
use fleetdiag_store::{PostgresStore, SledStore, Store};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::access::{Gate, Users};
use crate::admin::{FirstAdmin, Registrar};
use crate::alerts::{self, Alerts};
use crate::config::{Declarations, Follower};
use crate::correlator::Keeper;
use crate::enrol::Enrolment;
use crate::fleet::Fleet;
use crate::metrics::{Meters, Monitor};
use crate::past::Uptime;
use crate::pki::{Pki, address_for_contexts};
use crate::replica::{self, Keyring, Replica};
use crate::rules::{RuleSet, Rulebook, Sources, read_given_rules};
use crate::services::serve;
use crate::upkeep::{Storage, Upkeep, keep_tidy};
use crate::{Config, Error, capture, listener};

/// A server that has its data folder and its port, and is ready to [`run`](Self::run).
pub struct Server {
    gate: Gate,
    registrar: Arc<Registrar>,
    first_admin: Arc<FirstAdmin>,
    follower: Option<Follower>,
    keyring: Option<Arc<Keyring>>,
    keepers: mpsc::Receiver<Keeper>,
    listener: TcpListener,
    address: SocketAddr,
    metrics_listener: Option<TcpListener>,
    retention_size: u64,
    pki: Pki,
    enrolment: Arc<Enrolment>,
    data_dir: PathBuf,
}

impl Server {
    /// Opens the store, making it and the certificates if need be, and takes the port.
    pub async fn open(config: Config) -> Result<Self, Error> {
        let (file, rules) = (config.file.clone(), config.rules.clone());
        let read = spawn_blocking(move || {
            let declared = file.as_deref().map(Declarations::read).transpose()?.unwrap_or_default();
            let sources = Sources::new(read_given_rules(&rules)?, declared.rules.clone());
            Ok::<_, Error>((RuleSet::compile(sources)?, declared))
        });
        let (rules, declared) = read.await.map_err(Error::internal)??;
        let (folder, options) = (config.data_dir.clone(), config.store_options());
        let (store, shared): (Arc<dyn Store>, _) = match config.shared.location(folder.clone()) {
            Some(location) => {
                let store = PostgresStore::open(location, options).await?;
                (Arc::new(store.clone()), Some(store))
            }
            None => {
                let store = spawn_blocking(move || SledStore::open(&folder, options));
                (Arc::new(store.await.map_err(Error::internal)??), None)
            }
        };
        let server = Self::on(Arc::clone(&store), shared, rules, declared, config).await;
        if server.is_err() {
            store.close().await?;
        }
        server
    }

    async fn on(
        store: Arc<dyn Store>,
        shared: Option<PostgresStore>,
        rules: RuleSet,
        declared: Declarations,
        config: Config,
    ) -> Result<Self, Error> {
        let cannot_listen = |cause| Error::Listen { address: config.listen, cause };
        let listener = listener::bind(config.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let metrics_listener = match config.metrics_listen {
            Some(address) => {
                let bound = TcpListener::bind(address).await;
                Some(bound.map_err(|cause| Error::ListenForMetrics { address, cause })?)
            }
            None => None,
        };
        let public_address = address_for_contexts(&config, address);
        let mut turn = None;
        if let Some(shared) = &shared {
            turn = Some(shared.turn().await?);
            Keyring::fetch(shared, config.data_dir.clone(), public_address.clone()).await?;
        }
        let rules = Rulebook::open(Arc::clone(&store), rules).await?;
        let uptime = Uptime::load(&*store, config.clock.now(), shared.is_some()).await?;
        let alerts = Alerts::open(Arc::clone(&store), declared.routes.clone()).await?;
        let meters = Meters::new().map_err(Error::internal)?;
        let (fleet, keepers) =
            Fleet::new(store, shared.map(Replica::new), rules, uptime, alerts, meters, &config);
        let settings = config.clone();
        let pki = spawn_blocking(move || Pki::open(&settings, public_address))
            .await
            .map_err(Error::internal)??;
        fleet.reload().await?;
        let users = Arc::new(Users::load(Arc::clone(&fleet.store)).await?);
        let signer = Arc::clone(&pki.signer);
        let first_admin =
            FirstAdmin::new(&config.data_dir, &pki.admin, signer, Arc::clone(&users))?;
        let mut keyring = None;
        if turn.is_some() {
            let (store, signer) = (Arc::clone(&fleet.store), Arc::clone(&pki.signer));
            keyring = Some(
                Keyring::open(store, config.data_dir.clone(), signer, Arc::clone(&first_admin))
                    .await?,
            );
        }
        let enrolment =
            Enrolment::open(Arc::clone(&fleet), Arc::clone(&pki.signer), &config).await?;
        let gate = Gate { fleet, users };
        let registrar = Arc::new(Registrar::new(gate.clone()));
        registrar.declare(declared.clone()).await?;
        drop(turn);
        replica::renew(&gate.fleet).await?;
        let follower = config.file.map(|path| Follower {
            path,
            fleet: Arc::clone(&gate.fleet),
            at_start: declared,
            registrar: Arc::clone(&registrar),
        });
        Ok(Self {
            gate,
            registrar,
            first_admin,
            follower,
            keyring,
            keepers,
            listener,
            address,
            metrics_listener,
            retention_size: config.retention_size,
            pki,
            enrolment,
            data_dir: config.data_dir,
        })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What `admin.yaml` in the data folder holds.
    pub fn admin_context(&self) -> &Context {
        &self.pki.admin
    }

    /// Serves until `stop`, then saves the diagnosis and closes the store.
    pub async fn run(self, stop: CancellationToken) -> Result<(), Error> {
        let Self {
            gate,
            registrar,
            first_admin,
            follower,
            keyring,
            mut keepers,
            listener,
            address,
            metrics_listener,
            retention_size,
            pki,
            enrolment,
            data_dir,
        } = self;
        let fleet = Arc::clone(&gate.fleet);
        let stop = stop.child_token();
        // It answers until the store is closed, so that a slow stop is not taken for a hang.
        let _metrics = JoinSet::from_iter(metrics_listener.map(|listener| {
            let (fleet, signer, stop) = (Arc::clone(&fleet), Arc::clone(&pki.signer), stop.clone());
            serve_metrics(listener, Arc::new(Monitor { fleet, signer, retention_size, stop }))
        }));
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&pki.signer).follow(stop.clone()));
        tasks.spawn(Arc::clone(&enrolment).keep_tidy(stop.clone()));
        tasks.spawn(Arc::clone(&first_admin).keep(stop.clone()));
        if let Some(keyring) = keyring.clone() {
            tasks.spawn(replica::keep_leases(Arc::clone(&fleet), stop.clone()));
            tasks.spawn(Arc::clone(&keyring).keep(stop.clone()));
            let (fleet, signer) = (Arc::clone(&fleet), Arc::clone(&pki.signer));
            let (registrar, enrolment) = (Arc::clone(&registrar), Arc::clone(&enrolment));
            tasks.spawn(
                replica::Reader { fleet, registrar, enrolment, signer, keyring }.run(stop.clone()),
            );
        }
        let (signer, backups) = (pki.signer, Arc::new(Semaphore::new(1)));
        let upkeep = Upkeep {
            gate,
            signer,
            enrolment,
            first_admin,
            keyring,
            data_dir,
            backups,
            stop: stop.clone(),
        };
        tasks.spawn(serve(upkeep, registrar, listener));
        if let Some(follower) = follower {
            tasks.spawn(follower.run(stop.clone()));
        }
        tasks.spawn(alerts::run(Arc::clone(&fleet), stop.clone()));
        tasks.spawn(capture::run(Arc::clone(&fleet), stop.clone()));
        tasks.spawn(Storage::watch(Arc::clone(&fleet), stop.clone()));
        tasks.spawn(keep_tidy(Arc::clone(&fleet), stop.clone()));
        tasks.spawn(Uptime::keep(Arc::clone(&fleet), stop.clone()));
        tracing::info!(%address, "listening");

        let mut outcome = Ok(());
        loop {
            tokio::select! {
                biased;
                Some(keeper) = keepers.recv() => {
                    tasks.spawn(keeper.run(Arc::clone(&fleet), stop.clone()));
                }
                ended = tasks.join_next() => {
                    let Some(ended) = ended else { break };
                    outcome = outcome.and(ended.map_err(Error::internal).flatten());
                    // A removed cluster's keeper ends alone. When a task fails, all must end.
                    if outcome.is_err() {
                        stop.cancel();
                    }
                }
            }
        }
        outcome.and(fleet.store.close().await.map_err(Error::from))
    }
}
