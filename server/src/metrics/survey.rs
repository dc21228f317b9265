//! The gauges, which are read afresh at each scrape so that no series outlives its subject.

use std::collections::BTreeMap;
use std::error::Error;

use fleetdiag_engine::Engine;
use fleetdiag_model::{Health, Network, PathState, split_instance};
use jiff::Timestamp;
use prometheus::{GaugeVec, Opts, Registry};

use super::{Monitor, register};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const HEALTHS: [Health; 5] =
    [Health::Healthy, Health::Degraded, Health::Failing, Health::Silent, Health::Unmonitored];
const CERTIFICATE_SERIES: &str = "kubelet.certificate_ttl_seconds";

#[derive(Default)]
struct Survey(Registry);

pub(super) async fn take(monitor: &Monitor) -> Outcome<Registry> {
    let survey = Survey::default();
    let build = survey.gauges("build_info", "The server's version.", &["version"])?;
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
    survey.clusters(monitor).await?;
    survey.store(monitor).await?;
    survey.alerts(monitor)?;
    let expiry = survey.gauges(
        "certificate_expiry_timestamp_seconds",
        "When a certificate of the server's expires.",
        &["certificate"],
    )?;
    expiry.with_label_values(&["authority"]).set(seconds(monitor.signer.authority().expires()));
    Ok(survey.0)
}

fn seconds(time: Timestamp) -> f64 {
    time.as_second() as f64
}

impl Survey {
    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<GaugeVec> {
        register(&self.0, GaugeVec::new(Opts::new(name, help).namespace("fleetdiag"), labels))
    }

    fn set(&self, name: &str, help: &str, value: f64) -> prometheus::Result<()> {
        self.gauges(name, help, &[])?.with_label_values::<&str>(&[]).set(value);
        Ok(())
    }

    async fn clusters(&self, Monitor { fleet, .. }: &Monitor) -> Outcome {
        let gauges = ClusterGauges::new(self)?;
        let now = fleet.clock.now();
        // Each cluster is told of by one replica.
        for member in fleet.members().into_iter().filter(|member| member.term().is_some()) {
            let (gauges, name) = (gauges.clone(), member.cluster.name.clone());
            member.with_engine(move |engine| gauges.read(name.as_str(), engine, now)).await?;
        }
        Ok(())
    }

    async fn store(&self, monitor: &Monitor) -> Outcome {
        let Monitor { fleet, .. } = monitor;
        let unreachable = self.gauges(
            "store_unreachable",
            "Whether a part of a shared store cannot be used.",
            &["part"],
        )?;
        let lacks_database = fleet.check_in_touch().is_err();
        unreachable.with_label_values(&["database"]).set(lacks_database.into());
        unreachable
            .with_label_values(&["object_store"])
            .set(fleet.storage.lacks_object_store().into());
        if lacks_database {
            return Ok(());
        }
        let usage = fleet.store.usage().await?;
        self.set("store_size_bytes", "Disk space that the store takes.", usage.bytes as f64)?;
        let limit = monitor.retention_size as f64;
        self.set("store_size_limit_bytes", "The size past which history is deleted.", limit)?;
        let is_full = f64::from(fleet.storage.is_full());
        self.set("store_full", "Whether writes are refused for lack of disk space.", is_full)?;
        let damaged = usage.set_aside.len() as f64;
        self.set("store_damaged_partitions", "Partitions that cannot be read.", damaged)?;
        if let Some(oldest) = usage.oldest_receipt.map(seconds) {
            self.set("store_oldest_timestamp_seconds", "When the oldest record arrived.", oldest)?;
        }
        Ok(())
    }

    fn alerts(&self, Monitor { fleet, .. }: &Monitor) -> Outcome {
        let firing = self.gauges("alerts_firing", "Alerts that are firing.", &["route"])?;
        let pending = self.gauges("alerts_pending", "Alerts yet to be delivered.", &["route"])?;
        for route in fleet.alerts.statuses() {
            firing.with_label_values(&[&route.name]).set(route.firing as f64);
            pending.with_label_values(&[&route.name]).set(route.pending as f64);
        }
        let silences = fleet.alerts.silences.in_force(fleet.clock.now()).len();
        Ok(self.set("silences", "Silences in force.", silences as f64)?)
    }
}

#[derive(Clone)]
struct ClusterGauges {
    incidents: GaugeVec,
    nodes: GaugeVec,
    paths: GaugeVec,
    round_trip: GaugeVec,
    last_report: GaugeVec,
    certificate: GaugeVec,
    at_limit: GaugeVec,
}

impl ClusterGauges {
    fn new(survey: &Survey) -> prometheus::Result<Self> {
        let gauges = |name, help, labels: &[&str]| {
            survey.gauges(name, help, &[&["cluster"], labels].concat())
        };
        Ok(Self {
            incidents: gauges(
                "incidents_open",
                "Open incidents, by root.",
                &["cause", "severity"],
            )?,
            nodes: gauges("nodes", "Nodes, by health.", &["health"])?,
            paths: gauges("probe_paths", "Paths between nodes, by state.", &["network", "state"])?,
            round_trip: gauges(
                "probe_round_trip_max_seconds",
                "The median round trip of the slowest path.",
                &["network"],
            )?,
            last_report: gauges(
                "cluster_last_report_timestamp_seconds",
                "When any of a cluster's agents was last heard.",
                &[],
            )?,
            certificate: gauges(
                "kubelet_certificate_expiry_timestamp_seconds",
                "When the first of a cluster's kubelet certificates expires.",
                &[],
            )?,
            at_limit: gauges(
                "agents_at_limit",
                "Agents past a limit on distinct things.",
                &["limit"],
            )?,
        })
    }

    fn read(&self, cluster: &str, engine: &Engine, now: Timestamp) {
        for incident in engine.open_incidents() {
            let labels = [cluster, &incident.root.cause, incident.severity.as_str()];
            self.incidents.with_label_values(&labels).inc();
        }
        for refusal in engine.refusals().into_values().flatten() {
            self.at_limit.with_label_values(&[cluster, refusal.limit]).inc();
        }
        let nodes = engine.nodes(now);
        for health in HEALTHS {
            let count = nodes.iter().filter(|node| node.health == health).count();
            self.nodes.with_label_values(&[cluster, health.as_str()]).set(count as f64);
        }
        if let Some(seen) = engine.last_heard() {
            self.last_report.with_label_values(&[cluster]).set(seconds(seen));
        }
        let expiries = nodes.iter().filter_map(|node| {
            let (sample, taken) = engine.latest_sample(&node.name).zip(node.last_seen)?;
            let lives =
                sample.iter().filter(|(name, _)| split_instance(name).0 == CERTIFICATE_SERIES);
            Some(seconds(taken) + lives.map(|(_, left)| left).reduce(f64::min)?)
        });
        if let Some(first) = expiries.reduce(f64::min) {
            self.certificate.with_label_values(&[cluster]).set(first.round());
        }
        self.read_paths(cluster, engine, now);
    }

    fn read_paths(&self, cluster: &str, engine: &Engine, now: Timestamp) {
        let mut counts = BTreeMap::<(Network, PathState), f64>::new();
        for path in engine.network(now).paths {
            *counts.entry((path.network, path.state)).or_default() += 1.0;
            if let Some(round_trip) = path.round_trip_seconds {
                let slowest = self.round_trip.with_label_values(&[cluster, path.network.as_str()]);
                slowest.set(slowest.get().max(round_trip));
            }
        }
        for ((network, state), count) in counts {
            self.paths.with_label_values(&[cluster, network.as_str(), state.as_str()]).set(count);
        }
    }
}
