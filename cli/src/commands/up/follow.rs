//! What `up` prints: the status once the agents have reported, then incidents as they change.

use std::collections::HashMap;
use std::time::Duration;

use fleetdiag_model::{ClusterName, ClusterStatus, Incident, IncidentState, NodeDetail, Severity};
use fleetdiag_proto::v1;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::client::{Client, Dated, Revisions};
use crate::failure::{Failure, Result};
use crate::output::{Format, remark};
use crate::render;

/// How long the first status waits for this machine's agent, and then for the other clusters.
const NODE_WAIT: Duration = Duration::from_secs(4);
const CLUSTER_WAIT: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Samples arrive cluster by cluster and effect by effect, so the status waits for a pause.
const SETTLE: Duration = Duration::from_millis(1500);

/// What the first status is worth waiting for.
#[derive(Default)]
pub(super) struct Expected {
    pub(super) node: Option<String>,
    pub(super) clusters: Vec<ClusterName>,
    /// The samples that have a failure.
    pub(super) failing: Vec<ClusterName>,
}

/// What has been said of each open incident, and the revisions since.
pub(super) struct Shown {
    headlines: HashMap<String, Headline>,
    revisions: Revisions,
}

#[derive(PartialEq)]
struct Headline(IncidentState, Severity, String);

impl Headline {
    fn of(incident: &Incident) -> Self {
        Self(incident.state, incident.severity, incident.title.clone())
    }
}

pub(super) async fn show_status(
    client: &Client,
    expected: &Expected,
    output: Format,
) -> Result<Shown> {
    let started = Timestamp::now();
    let node = match &expected.node {
        Some(name) => first_report(client, name, started).await?,
        None => None,
    };
    if let Some(Dated { now, answer: node }) = node.as_ref().filter(|_| output.is_for_people()) {
        output.print_next(node, |page| {
            render::node::summary(page, node, *now);
            page.gap();
        })?;
    }
    wait_for_clusters(client, expected, started).await?;

    let revisions = client.revisions().await?;
    let Dated { now, answer: clusters } = client.status("", "").await?;
    let incidents = client.incidents(v1::ListIncidentsRequest::default()).await?.answer.incidents;
    let data = json!({ "clusters": clusters, "node": node.map(|node| node.answer), "incidents": incidents });
    output.print_next(&data, |page| {
        render::fleet::clusters(page, &clusters, now);
        if !incidents.is_empty() {
            page.gap();
            render::incident::list(page, &incidents, now);
        }
        page.gap();
    })?;
    let example =
        incidents.first().map_or("status".to_owned(), |first| format!("incident {}", first.id));
    remark(format!(
        "Following incidents; Ctrl-C stops. In another terminal, try: {} {example}",
        program()
    ));
    let headlines =
        incidents.iter().map(|incident| (incident.id.clone(), Headline::of(incident))).collect();
    Ok(Shown { headlines, revisions })
}

pub(super) async fn follow(shown: Shown, output: Format) -> Result {
    let Shown { mut headlines, mut revisions } = shown;
    while let Some(Dated { now, answer: incident }) = revisions.next().await? {
        let headline = Headline::of(&incident);
        if headlines.get(&incident.id) != Some(&headline) || !output.is_for_people() {
            output.print_next(&incident, |page| render::incident::news(page, &incident, now))?;
        }
        incident.aliases.iter().for_each(|alias| drop(headlines.remove(alias)));
        match incident.state {
            IncidentState::Open => headlines.insert(incident.id, headline),
            _ => headlines.remove(&incident.id),
        };
    }
    Ok(())
}

/// The node, once its agent has reported in this run.
async fn first_report(
    client: &Client,
    name: &str,
    started: Timestamp,
) -> Result<Option<Dated<NodeDetail>>> {
    let deadline = Instant::now() + NODE_WAIT;
    loop {
        let node = match client.node(name, "", Some(started), None).await {
            Err(Failure::BadInput(_)) => None,
            found => Some(found?),
        };
        let is_fresh =
            |node: &Dated<NodeDetail>| is_of_this_run(node.answer.report.last_seen, started);
        if node.as_ref().is_some_and(is_fresh) || Instant::now() >= deadline {
            return Ok(node);
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn wait_for_clusters(client: &Client, expected: &Expected, started: Timestamp) -> Result {
    let is_ready = |status: &ClusterStatus| {
        let is_among =
            |names: &[ClusterName]| names.iter().any(|name| name.as_str() == status.name);
        let has_reported = is_of_this_run(status.last_seen, started)
            && status.nodes + status.blind_spots.len() as u64 > 0;
        (has_reported || !is_among(&expected.clusters))
            && (status.incidents_open > 0 || !is_among(&expected.failing))
    };
    let deadline = Instant::now() + CLUSTER_WAIT;
    while !client.status("", "").await?.answer.iter().all(is_ready) && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
    }
    if !expected.clusters.is_empty() {
        let mut revisions = client.revisions().await?;
        while Instant::now() < deadline
            && tokio::time::timeout(SETTLE, revisions.next()).await.is_ok()
        {}
    }
    Ok(())
}

/// The agents start a moment before the wait for them does.
fn is_of_this_run(seen: Option<Timestamp>, started: Timestamp) -> bool {
    seen.is_some_and(|seen| started.duration_since(seen).as_secs() < 3)
}

/// How this program was called, so that a suggested command works when it is not on the path.
fn program() -> String {
    std::env::args_os()
        .next()
        .map_or("fleetdiag".into(), |name| name.to_string_lossy().into_owned())
}
