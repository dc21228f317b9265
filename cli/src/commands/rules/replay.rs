//! `fleetdiag rules replay`.

use std::path::PathBuf;

use fleetdiag_model::Incident;
use fleetdiag_proto::v1::replay_rules_response::Message;
use fleetdiag_proto::{decode, encode, v1};
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::arguments::{Clusters, Labels, parse_time};
use crate::client::Client;
use crate::failure::Result;
use crate::output::{Format, warn};
use crate::render::{self, words};

const LENGTH_DEFAULT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Rule files or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Where the replay begins: an age such as 30d, or a time [default: a day before its end]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,

    /// Where it ends [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,

    #[command(flatten)]
    clusters: Clusters,

    #[command(flatten)]
    labels: Labels,

    /// Keep the incidents that history lacks, as resolved ones
    #[arg(long)]
    store: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub(crate) rules: Vec<String>,
    pub(crate) firings: Vec<Firing>,
    pub(crate) clusters: Vec<Covered>,
    unkept: Vec<Unkept>,
    /// It broke off before the last cluster.
    pub(crate) truncated: bool,
}

#[derive(Serialize)]
pub(crate) struct Firing {
    pub(crate) cluster: String,
    pub(crate) rules: Vec<String>,
    pub(crate) causes: Vec<String>,
    pub(crate) nodes: Vec<String>,
    pub(crate) first: Option<Timestamp>,
    pub(crate) last: Option<Timestamp>,
    pub(crate) found_root: bool,
    pub(crate) known_as: Option<String>,
    pub(crate) stored: bool,
    pub(crate) incident: Incident,
}

#[derive(Serialize)]
pub(crate) struct Covered {
    name: String,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) records: u64,
    damaged: bool,
    firings_omitted: u64,
}

#[derive(Serialize)]
struct Unkept {
    rule: String,
    text: String,
}

pub(super) async fn run(client: &Client, options: Options, output: Format) -> Result {
    let end = options.until.unwrap_or_else(Timestamp::now);
    let request = v1::ReplayRulesRequest {
        files: super::remote::read(&options.paths)?,
        cluster_glob: options.clusters.glob,
        selector: options.labels.selector,
        since: encode(options.since.unwrap_or(end.checked_sub(LENGTH_DEFAULT).unwrap_or(end))),
        until: encode(options.until),
        store: options.store,
    };
    // It draws only on a terminal.
    let (mut report, bar) = (Report::default(), ProgressBar::no_length());
    let take = |message| match message {
        Message::Start(v1::ReplayStart { rules, unkept, clusters, warnings }) => {
            warnings.iter().for_each(warn);
            let unkept = unkept.into_iter().map(|it| Unkept { rule: it.rule, text: it.text });
            (report.rules, report.unkept) = (rules, unkept.collect());
            bar.set_length(clusters.into());
            Ok(())
        }
        Message::Cluster(replay) => {
            bar.inc(1);
            report.add(replay)
        }
    };
    let outcome = client.replay_rules(request, take).await;
    bar.finish_and_clear();
    // The clusters that were done before a deadline are worth showing.
    if outcome.is_err() && report.clusters.is_empty() {
        return outcome;
    }
    report.truncated = outcome.is_err();
    report.firings.sort_by_key(|firing| firing.first);
    let printed = output.print(&report, |page| render::replay::report(page, &report));
    report.warn();
    outcome.and(printed)
}

impl Report {
    fn add(&mut self, replay: v1::ClusterReplay) -> Result {
        for firing in replay.firings {
            self.firings.push(Firing {
                cluster: replay.cluster.clone(),
                rules: firing.rules,
                causes: firing.causes,
                nodes: firing.nodes,
                first: decode("first", firing.first)?,
                last: decode("last", firing.last)?,
                found_root: firing.found_root,
                known_as: Some(firing.known_as).filter(|id| !id.is_empty()),
                stored: firing.stored,
                incident: decode("incident", firing.incident)?,
            });
        }
        self.clusters.push(Covered {
            name: replay.cluster,
            since: decode("since", replay.since)?,
            until: decode("until", replay.until)?,
            records: replay.records,
            damaged: replay.damaged,
            firings_omitted: replay.firings_omitted,
        });
        Ok(())
    }

    /// Says where finding nothing proves nothing.
    fn warn(&self) {
        for Unkept { rule, text } in &self.unkept {
            warn(format!(
                "{rule} needs lines like {text:?}, which have no failure word: until the rule is \
                 applied, agents keep them only if they are logged as warnings or worse"
            ));
        }
        let unseen = self.clusters.iter().filter(|cluster| cluster.records == 0);
        let unseen: Vec<_> = unseen.map(|cluster| &cluster.name).collect();
        if !unseen.is_empty() {
            warn(format!(
                "no agent's record of that time is kept of {}",
                words::some_of(&unseen, 5)
            ));
        }
        for Covered { name, damaged, firings_omitted, .. } in &self.clusters {
            if *damaged {
                warn(format!("part of the history of {name} is damaged, and was left out"));
            }
            if *firings_omitted > 0 {
                let more = words::count(*firings_omitted, "later incident");
                warn(format!("{name} has {more} too; replay a shorter time"));
            }
        }
    }
}
