//! `fleetdiag import`.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetdiag_model::{
    Batch, ClockReading, ClusterName, Incident, IncidentState, Record, Timestamp,
};
use fleetdiag_proto::limits::REQUEST_BYTES_MAX;
use fleetdiag_proto::v1::import_request::{End, Message, Start};
use fleetdiag_proto::{decode, encode, v1};
use prost::Message as _;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::files::Paths;
use super::rules::OwnRules;
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::render::{self, words};

const BATCH_RECORDS: usize = 1024;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    paths: Paths,

    /// The cluster whose history they go into; it is added if it is new
    #[arg(long, value_name = "NAME")]
    cluster: ClusterName,

    // The lines that these need are kept too, as for rules that are yet to be applied.
    #[command(flatten)]
    own: OwnRules,
}

pub(crate) async fn run(client: &Client, options: Options, output: Format) -> Result {
    let Options { paths, cluster, own } = options;
    let mut literals = client.rule_files().await?.literals;
    let read = move || {
        if !own.rules.is_empty() {
            literals.extend(own.catalogue()?.literals());
        }
        paths.read(literals)
    };
    let (import, snapshot) = spawn_blocking(read).await.map_err(Failure::broke)??;
    if !client.status("", "").await?.answer.iter().any(|known| known.name == cluster.as_str()) {
        client.add_cluster(&cluster, BTreeMap::new()).await?;
    }
    let start = Start {
        cluster: cluster.to_string(),
        digest: import.digest,
        collected: encode(snapshot.collected),
        excerpt: snapshot.is_excerpt,
    };
    let batches = batches(import.records, snapshot.collected).map(Message::Batch);
    let messages = [Message::Start(start)].into_iter().chain(batches).chain([Message::End(End {})]);
    let response =
        client.import(messages.map(|message| v1::ImportRequest { message: Some(message) })).await?;

    let v1::ImportResponse { stored, duplicates, .. } = response;
    let incidents: Vec<Incident> = decode("incidents", response.incidents)?;
    let data = json!({
        "cluster": cluster,
        "stored": stored,
        "duplicates": duplicates,
        "incidents": incidents,
        "coverage": import.coverage,
    });
    output.print(&data, |page| {
        let known = (duplicates > 0)
            .then(|| format!("; {} were there already", words::grouped(duplicates)));
        page.prose(
            "",
            &format!(
                "Stored {} in {cluster}{}.",
                words::count(stored, "record"),
                known.unwrap_or_default()
            ),
        );
        let open: Vec<_> =
            incidents.iter().filter(|i| i.state == IncidentState::Open).cloned().collect();
        page.gap();
        match open.is_empty() {
            true => page.prose("", "No known fault was going on when they were collected."),
            false => render::incident::list(page, &open, snapshot.collected),
        }
        render::analysis::coverage(page, &import.coverage);
    })
}

/// The same records always give the same batches, which is how the server knows them again.
fn batches(records: Vec<Record>, collected: Timestamp) -> impl Iterator<Item = v1::Batch> + Send {
    let closed = ClockReading::new(collected, "", Duration::ZERO);
    let (mut sent, mut sequence) = (0, 0);
    std::iter::from_fn(move || {
        let rest = records.get(sent..).filter(|rest| !rest.is_empty())?;
        sequence += 1;
        let mut count = rest.len().min(BATCH_RECORDS);
        loop {
            let batch =
                v1::Batch::from(Batch::new(sequence, closed.clone(), rest[..count].to_vec()));
            if count == 1 || batch.encoded_len() <= REQUEST_BYTES_MAX / 2 {
                sent += count;
                return Some(batch);
            }
            count /= 2;
        }
    })
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::Line;

    use super::*;

    #[test]
    fn batches_hold_every_record_and_fit_the_server_s_limit() {
        let records = vec![Record::new("log", Line::new("x".repeat(8000))); 700];
        let all: Vec<_> = batches(records, Timestamp::UNIX_EPOCH).collect();
        assert_eq!(all.iter().map(|batch| batch.records.len()).sum::<usize>(), 700);
        assert!(
            all.iter()
                .zip(1..)
                .all(|(batch, n)| batch.sequence == n && batch.encoded_len() < REQUEST_BYTES_MAX)
        );
    }
}
