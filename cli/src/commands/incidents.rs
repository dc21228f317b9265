//! `fleetdiag incidents` and `fleetdiag incident`.

use fleetdiag_model::{Capture, Incident};
use fleetdiag_proto::v1::watch_changes_request::Topic;
use fleetdiag_proto::{encode, v1};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::compare::Patterns;
use super::watch;
use crate::arguments::{Filter, Threshold, parse_time};
use crate::client::{Client, Dated, Listed};
use crate::failure::{Failure, Result};
use crate::output::{Format, remark, warn};
use crate::render::{self, words};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct ListOptions {
    /// Also the resolved ones
    #[arg(long)]
    all: bool,

    /// Only those with this cause, as root or effect, such as cni.ip-exhausted or 'cni.*'
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    cause: String,

    #[command(flatten)]
    filter: Filter,

    /// Only those that had not ended by then: an age such as 2d, or a time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,

    /// Only those that had begun by then
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,

    /// At most so many, the most important first
    #[arg(long, value_name = "COUNT", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,

    #[command(flatten)]
    threshold: Threshold,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ShowOptions {
    /// The incident's id, as `fleetdiag incidents` lists it
    id: String,
}

impl watch::Question for ListOptions {
    const TOPIC: Topic = Topic::Incidents;

    fn clusters(&self) -> &str {
        &self.filter.clusters.glob
    }

    async fn ask(self, client: &Client, output: Format) -> Result {
        list(client, self, output).await
    }
}

async fn list(client: &Client, options: ListOptions, output: Format) -> Result {
    let ListOptions { all, cause, filter, since, until, limit, threshold } = options;
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        return Err(Failure::bad_input("--since is later than --until; swap them"));
    }
    client.check_since(since)?;
    let request = v1::ListIncidentsRequest {
        cluster_glob: filter.clusters.glob.clone(),
        node_glob: filter.node,
        selector: filter.labels.selector,
        cause,
        include_resolved: all,
        since: encode(since),
        until: encode(until),
        limit,
    };
    let Dated { now, answer: Listed { incidents, truncated, warnings, matches_nothing } } =
        client.incidents(request).await?;
    if matches_nothing && threshold.is_set() {
        return Err(Failure::bad_input(
            "no cluster or node matches, so --fail-on has nothing to judge; see `fleetdiag nodes`",
        ));
    }
    warnings.iter().for_each(warn);
    if truncated {
        warn(format!(
            "there are more than these {}; narrow the question, or raise --limit",
            incidents.len()
        ));
    }
    if incidents.is_empty() && output.is_for_people() {
        remark(if all { "No incidents." } else { "No open incidents." });
        return warn_of_silence(client, &filter.clusters.glob).await;
    }
    let patterns = Patterns::ask(client, &filter.clusters.glob, "").await;
    let patterns = patterns.among(|id| incidents.iter().any(|incident| incident.id == *id));
    let data = json!({
        "incidents": incidents,
        "truncated": truncated,
        "patterns": patterns.data(),
        "warnings": warnings,
    });
    let printed = output.print(&data, |page| {
        render::incident::list(page, &incidents, now);
        patterns.draw(page);
    });
    threshold.judge(&incidents, printed)
}

/// "No incidents" is no comfort from places that are not reporting.
async fn warn_of_silence(client: &Client, clusters: &str) -> Result {
    let (status, _) = match client.status_and_warnings(clusters, "").await {
        // Incidents are kept longer than what a status is made of.
        Err(Failure::BadInput(problem)) if client.is_of_the_past() => {
            warn(format!("whether all were reporting is not known: {problem}"));
            return Ok(());
        }
        other => other?,
    };
    for cluster in status.answer {
        let name = &cluster.name;
        if cluster.last_seen.is_none() {
            warn(format!("nothing has reported from {name}"));
        } else if cluster.nodes_silent > 0 {
            warn(format!(
                "{name} has {}; see `fleetdiag nodes`",
                words::count(cluster.nodes_silent, "silent node")
            ));
        } else if !cluster.blind_spots.is_empty() {
            warn(format!("{name} has blind spots; see `fleetdiag status`"));
        }
    }
    Ok(())
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    incident: &'a Incident,
    captures: &'a [Capture],
}

pub(crate) async fn show(client: &Client, options: ShowOptions, output: Format) -> Result {
    let Dated { now, answer: incident } = client.incident(options.id).await?;
    let mut captures = client.clone().at(None).captures(&incident.id).await?;
    if client.is_of_the_past() {
        // Only a capture's last state is kept, so those that were not there yet are left out.
        captures
            .retain(|capture| capture.lines > 0 && capture.received.is_some_and(|it| it <= now));
    }
    output.print(&Shown { incident: &incident, captures: &captures }, |page| {
        render::incident::summary(page, &incident, now);
        render::capture::list(page, &incident.id, &captures);
    })
}
