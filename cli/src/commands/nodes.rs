//! `fleetdiag nodes` and `fleetdiag node`.

use fleetdiag_proto::v1::watch_changes_request::Topic;
use jiff::Timestamp;
use serde_json::json;

use super::fields::{self, Question};
use super::watch;
use crate::arguments::{Clusters, Filter, parse_time};
use crate::client::{Client, Dated};
use crate::failure::Result;
use crate::output::{Format, remark};
use crate::render;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct ListOptions {
    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    question: Question,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ShowOptions {
    /// NAME, or CLUSTER/NAME
    name: String,

    #[command(flatten)]
    clusters: Clusters,

    /// Where ranges and history begin: an age such as 2d, or a time [default: an hour before their end]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,

    /// Where they end [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
}

impl watch::Question for ListOptions {
    const TOPIC: Topic = Topic::Nodes;

    fn clusters(&self) -> &str {
        &self.filter.clusters.glob
    }

    async fn ask(self, client: &Client, output: Format) -> Result {
        list(client, self, output).await
    }
}

async fn list(client: &Client, options: ListOptions, output: Format) -> Result {
    if options.question != Question::default() {
        return fields::select(client, options.filter, options.question, output).await;
    }
    let Dated { now, answer: nodes } = client.nodes(options.filter).await?;
    if nodes.is_empty() && output.is_for_people() {
        remark("No node matches, or none has reported yet.");
        return Ok(());
    }
    output.print(&json!({ "nodes": nodes }), |page| render::fleet::nodes(page, &nodes, now))
}

pub(crate) async fn show(client: &Client, options: ShowOptions, output: Format) -> Result {
    client.check_since(options.since)?;
    let Dated { now, answer: node } =
        client.node(&options.name, &options.clusters.glob, options.since, options.until).await?;
    output.print(&node, |page| render::node::detail(page, &node, now))
}
