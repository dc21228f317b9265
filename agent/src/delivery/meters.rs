//! An agent's Prometheus metrics. No label names a neighbour, a check or a log.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use fleetdiag_model::{Body, Check, CheckState, Probes, Record, Timestamp};
use fleetdiag_program::Monitored;
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use crate::spool::SpoolLevel;

/// An agent has a few dozen. Past this, the others are not counted.
const CHECKS_MAX: usize = 1024;

/// Plain numbers, so that an agent which nobody scrapes pays next to nothing.
#[derive(Default)]
pub(super) struct Meters(Mutex<Readings>);

#[derive(Default)]
pub(super) struct Readings {
    pub(super) is_connected: bool,
    pub(super) is_stopping: bool,
    pub(super) spool: SpoolLevel,
    pub(super) limits_reached: usize,
    pub(super) certificate_expires: Option<Timestamp>,
    records: u64,
    dropped_at_source: u64,
    checks: BTreeMap<(String, Option<String>), CheckState>,
    probes: BTreeMap<&'static str, ProbeTotals>,
}

#[derive(Default)]
struct ProbeTotals {
    sent: u64,
    answered: u64,
    slowest: Option<Duration>,
}

impl Meters {
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Readings) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Monitored for Meters {
    /// The server has no say in this, or its outage would hold up every rollout of the agents.
    fn is_ready(&self) -> bool {
        !self.update(|readings| readings.is_stopping)
    }

    async fn metrics(&self) -> Result<String, String> {
        self.update(|readings| readings.render()).map_err(|error| error.to_string())
    }
}

impl Readings {
    pub(super) fn count(&mut self, records: &[Record]) {
        self.records += records.len() as u64;
        for record in records {
            match &record.body {
                Body::Gap(gap) => self.dropped_at_source += gap.count.unwrap_or(1),
                Body::Check(check) => self.count_check(check),
                Body::Probes(probes) => self.count_probes(probes),
                _ => {}
            }
        }
    }

    fn count_check(&mut self, Check { name, instance, state, .. }: &Check) {
        let key = (name.clone(), instance.clone());
        self.checks.remove(&key);
        if *state != CheckState::Absent && self.checks.len() < CHECKS_MAX {
            self.checks.insert(key, *state);
        }
    }

    fn count_probes(&mut self, Probes { network, paths, .. }: &Probes) {
        let totals = self.probes.entry(network.as_str()).or_default();
        totals.sent += paths.iter().map(|path| u64::from(path.sent)).sum::<u64>();
        totals.answered += paths.iter().map(|path| u64::from(path.answered)).sum::<u64>();
        totals.slowest = paths.iter().filter_map(|path| path.round_trip).max();
    }

    fn render(&self) -> prometheus::Result<String> {
        let (page, spool) = (Page::default(), &self.spool);
        let flag = |holds: bool| Some(f64::from(u8::from(holds)));
        let expiry = self.certificate_expires.map(|time| time.as_second() as f64);
        let limits = Some(self.limits_reached as f64);
        for (name, help, value) in [
            ("connected", "Whether it has a stream to the server.", flag(self.is_connected)),
            ("spool_bytes", "Size of the batches that wait.", Some(spool.bytes as f64)),
            ("spool_limit_bytes", "The size past which they go.", Some(spool.bytes_max as f64)),
            ("spool_batches", "Batches that wait for the server.", Some(spool.batches as f64)),
            ("spool_failing", "Whether the spool cannot be written.", flag(spool.is_failing)),
            ("limits_reached", "The server's limits that it is past.", limits),
            ("certificate_expiry_timestamp_seconds", "When its certificate expires.", expiry),
        ] {
            let gauge = page.add(GaugeVec::new(own(name, help), &[]))?;
            value.into_iter().for_each(|it| gauge.with_label_values::<&str>(&[]).set(it));
        }
        let build = Opts::new("fleetdiag_build_info", "The agent's version.");
        let build = page.add(GaugeVec::new(build, &["version"]))?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);

        let records = page.add(CounterVec::new(own("records_total", "Records made."), &[]))?;
        records.with_label_values::<&str>(&[]).inc_by(self.records as f64);
        let dropped = own("dropped_records_total", "Lines and records that were dropped.");
        let dropped = page.add(CounterVec::new(dropped, &["stage"]))?;
        dropped.with_label_values(&["source"]).inc_by(self.dropped_at_source as f64);
        dropped.with_label_values(&["spool"]).inc_by(spool.lost as f64);

        let checks = page.add(GaugeVec::new(own("checks", "Its checks, by state."), &["state"]))?;
        for state in [CheckState::Ok, CheckState::Failing, CheckState::Blind] {
            let count = self.checks.values().filter(|known| **known == state).count();
            checks.with_label_values(&[state.as_str()]).set(count as f64);
        }
        self.render_probes(&page)?;
        TextEncoder::new().encode_to_string(&page.0.gather())
    }

    fn render_probes(&self, page: &Page) -> prometheus::Result<()> {
        let counter = |name, help| page.add(CounterVec::new(own(name, help), &["network"]));
        let sent = counter("probes_sent_total", "Probes sent to neighbours.")?;
        let answered = counter("probes_answered_total", "Probes that neighbours answered.")?;
        let slowest = own("probe_round_trip_max_seconds", "The slowest neighbour's round trip.");
        let slowest = page.add(GaugeVec::new(slowest, &["network"]))?;
        for (network, totals) in &self.probes {
            sent.with_label_values(&[network]).inc_by(totals.sent as f64);
            answered.with_label_values(&[network]).inc_by(totals.answered as f64);
            if let Some(round_trip) = totals.slowest {
                slowest.with_label_values(&[network]).set(round_trip.as_secs_f64());
            }
        }
        Ok(())
    }
}

fn own(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("fleetdiag").subsystem("agent")
}

#[derive(Default)]
struct Page(Registry);

impl Page {
    fn add<T: MetricVecBuilder + 'static>(
        &self,
        metric: prometheus::Result<MetricVec<T>>,
    ) -> prometheus::Result<MetricVec<T>> {
        let metric = metric?;
        self.0.register(Box::new(metric.clone()) as Box<dyn Collector>)?;
        Ok(metric)
    }
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::{Gap, Network, PathProbe};

    use super::*;

    #[test]
    fn records_are_counted_as_they_pass() {
        let mut path = PathProbe::default();
        (path.sent, path.answered, path.round_trip) = (10, 7, Some(Duration::from_millis(2)));
        let probes = Probes::new(Network::Pod, vec![path.clone(), path]);
        let check = |state| Record::new("net", Check::new("net.forwarding", state, ""));
        let mut readings = Readings::default();
        readings.count(&[check(CheckState::Ok), Record::new("probe", probes)]);
        readings
            .count(&[check(CheckState::Failing), Record::new("log", Gap::new("flood", Some(40)))]);
        let page = readings.render().unwrap();
        for line in [
            "records_total 4",
            "dropped_records_total{stage=\"source\"} 40",
            "checks{state=\"ok\"} 0",
            "checks{state=\"failing\"} 1",
            "probes_sent_total{network=\"pod\"} 20",
            "probes_answered_total{network=\"pod\"} 14",
            "probe_round_trip_max_seconds{network=\"pod\"} 0.002",
        ] {
            assert!(page.contains(&format!("\nfleetdiag_agent_{line}\n")), "{line}: {page}");
        }
        assert!(!page.contains("certificate"));
    }
}
