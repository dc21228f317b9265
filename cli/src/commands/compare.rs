//! `fleetdiag compare`, and the fleet patterns of `status` and `incidents`.

use fleetdiag_proto::v1::comparison::{Distinction, Sides, Trait};
use fleetdiag_proto::{decode, encode, v1};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fields::value_data;
use crate::arguments::{Filter, parse_time};
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output::{Format, warn};
use crate::render::compare::Verdict;
use crate::render::{self, Page};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub(crate) struct Options {
    /// An incident's id, for all that had its root cause meanwhile; or the first of two nodes
    #[arg(value_name = "ID|NODE", group = "subject")]
    first: Option<String>,

    /// The second node
    #[arg(value_name = "NODE", conflicts_with_all = ["since", "until", "node", "selector"])]
    second: Option<String>,

    /// Those with this cause, as root or effect, such as cni.ip-exhausted or 'cni.*'
    #[arg(long, value_name = "ID", group = "subject")]
    cause: Option<String>,

    /// Those with a log line or an event that matches
    #[arg(long, group = "subject", allow_hyphen_values = true)]
    regex: Option<String>,

    #[command(flatten)]
    filter: Filter,

    /// An age such as 7d, or a time [default: open incidents, or 24h for --regex]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,

    /// Where that range ends [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
}

pub(crate) async fn run(client: &Client, options: Options, output: Format) -> Result {
    let Options { first, second, cause, regex, filter, since, until } = options;
    let (first, cluster_glob) = (first.unwrap_or_default(), filter.clusters.glob);
    if let Some(other) = second {
        return two_nodes(
            client,
            v1::CompareNodesRequest { one: first, other, cluster_glob },
            output,
        )
        .await;
    }
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        return Err(Failure::bad_input("--since is later than --until; swap them"));
    }
    let request = v1::CompareAffectedRequest {
        cluster_glob,
        node_glob: filter.node,
        selector: filter.labels.selector,
        incident: first,
        cause: cause.unwrap_or_default(),
        regex: regex.unwrap_or_default(),
        since: encode(since),
        until: encode(until),
    };
    let answer = client.compare_affected(request).await?;
    answer.warnings.iter().for_each(warn);
    let since: Option<Timestamp> = decode("since", answer.since)?;
    let until: Option<Timestamp> = decode("until", answer.until)?;
    let (subject, clusters) = (answer.subject, answer.affected_clusters);
    let comparison = answer.comparison.unwrap_or_default();
    let data = json!({
        "subject": subject,
        "since": since,
        "until": until,
        "affected_clusters": clusters,
        "verdict": Verdict::of(&comparison),
        "clusters": sides_data(comparison.clusters),
        "nodes": sides_data(comparison.nodes),
        "tried": comparison.tried,
        "shared": Vec::from_iter(comparison.findings.iter().map(finding_data)),
    });
    output.print(&data, |page| {
        render::compare::affected(page, &subject, [since, until], &clusters, &comparison)
    })
}

async fn two_nodes(client: &Client, request: v1::CompareNodesRequest, output: Format) -> Result {
    let answer = client.compare_nodes(request).await?;
    let differences = answer.differences.iter().map(|it| {
        let values = [&it.one, &it.other].map(|value| value_data(value.as_ref()));
        json!({ "field": it.field.as_ref().map(|field| &field.name), "values": values })
    });
    let nodes = [&answer.one, &answer.other];
    let data =
        json!({ "nodes": nodes, "differences": Vec::from_iter(differences), "same": answer.same });
    output.print(&data, |page| render::compare::two_nodes(page, &answer))
}

/// The root causes that are open in several clusters.
#[derive(Default)]
pub(super) struct Patterns(Vec<v1::Pattern>);

impl Patterns {
    /// They are an addition, and a failure to get them must not hide the answer that they add to.
    pub(super) async fn ask(client: &Client, clusters: &str, selector: &str) -> Self {
        match client.patterns(clusters, selector).await {
            Ok(answer) => {
                if answer.truncated {
                    warn(format!(
                        "only the {} widest fleet patterns are shown",
                        answer.patterns.len()
                    ));
                }
                Self(answer.patterns)
            }
            Err(
                Failure::BadInput(problem)
                | Failure::Unavailable(problem)
                | Failure::Refused(problem),
            ) => {
                warn(format!("fleet patterns were not looked for: {problem}"));
                Self::default()
            }
            Err(_) => Self::default(),
        }
    }

    /// Those that have an incident which is listed.
    pub(super) fn among(mut self, is_listed: impl Fn(&String) -> bool) -> Self {
        self.0.retain(|pattern| pattern.incidents.iter().any(&is_listed));
        self
    }

    pub(super) fn data(&self) -> Vec<Value> {
        let data = |pattern: &v1::Pattern| {
            let comparison = pattern.comparison.clone().unwrap_or_default();
            json!({
                "cause": pattern.cause,
                "title": pattern.title,
                "clusters": pattern.clusters,
                "incidents": pattern.incidents,
                "started": decode::<Timestamp, _>("started", pattern.started).ok(),
                "verdict": Verdict::of(&comparison),
                "shared": Vec::from_iter(comparison.findings.iter().map(finding_data)),
            })
        };
        self.0.iter().map(data).collect()
    }

    pub(super) fn draw(&self, page: &mut Page) {
        render::compare::patterns(page, &self.0);
    }
}

fn sides_data(sides: Option<Sides>) -> Value {
    let Sides { affected, others, too_few } = sides.unwrap_or_default();
    json!({ "affected": affected, "others": others, "too_few": too_few })
}

fn finding_data(finding: &Distinction) -> Value {
    let mut data = trait_data(&finding.best.clone().unwrap_or_default());
    data["among"] = finding.among.as_str().into();
    data["chance"] = finding.chance.into();
    data["alike"] = finding.alike.iter().map(trait_data).collect();
    data["explained"] = finding.explained.iter().map(trait_data).collect();
    data
}

fn trait_data(it: &Trait) -> Value {
    json!({
        "field": it.field,
        "value": it.value,
        "affected": { "with": it.affected_with, "of": it.affected },
        "others": { "with": it.others_with, "of": it.others },
    })
}
