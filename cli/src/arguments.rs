//! The command line, and the flags that several commands share.

mod examples;
mod kubectl;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};
use fleetdiag_model::{Incident, IncidentState, Severity};
use fleetdiag_program::{parse_words, time_from};
use fleetdiag_proto::ServerAddress;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::commands::past::Timed;
use crate::commands::watch::Watchable;
use crate::commands::{
    alerts, analyze, authority, backup, capture, cluster, compare, completion, context, fields,
    import, incidents, net, nodes, note, report, rules, search, silence, similar, status, timeline,
    up, user, why,
};
use crate::failure::{Failure, Result};
use crate::output::Format;

/// Names the root cause of node and network failures in Kubernetes fleets
#[derive(Debug, Parser)]
#[command(name = "fleetdiag", version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,

    #[command(flatten)]
    pub(crate) target: Target,

    /// How to print the result; html and markdown are for report and analyze
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "table")]
    #[arg(ignore_case = true, help_heading = "Global options")]
    pub(crate) output: Format,
}

impl Arguments {
    pub(crate) fn read(program: &str, words: Vec<OsString>) -> Result<Self, ExitCode> {
        parse_words(command(program), kubectl::translate(words))
    }
}

/// With its examples, for a program that is called `program`.
pub(crate) fn command(program: &str) -> clap::Command {
    examples::add_to(Arguments::command().bin_name(program), program)
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run a server and an agent on this machine, and follow incidents
    Up(up::Options),
    /// How is each cluster?
    Status(Watchable<status::Options>),
    /// How is each node?
    Nodes(Watchable<nodes::ListOptions>),
    /// A node's interfaces, checks, numbers and history
    Node(Timed<nodes::ShowOptions>),
    /// Which nodes reach which?
    Net(Watchable<net::Options>),
    /// What is wrong?
    Incidents(Watchable<incidents::ListOptions>),
    /// An incident's root cause, chain, evidence and next steps
    Incident(Timed<incidents::ShowOptions>),
    /// Walk from a node, pod or operator back to the root cause
    Why(Timed<why::Options>),
    /// Where and when was this logged?
    Search(search::Options),
    /// What happened in a cluster, on a node, to a pod or in an incident, in order
    Timeline(timeline::Options),
    /// Which past incidents are like this one, or like this ticket?
    Similar(similar::Options),
    /// Write on an incident what was found, and link its ticket
    Note(note::Options),
    /// What do the affected clusters or nodes share? How do two nodes differ?
    Compare(compare::Options),
    /// Which numbers and attributes can `nodes --where` ask about?
    Fields(fields::Options),
    /// A node's recent log lines and network state, now or as an incident keeps them
    Capture(capture::Options),
    /// Write an incident up as one page, for a post-mortem or a ticket
    Report(report::Options),
    /// Mute alerts for a time, or list what is muted
    #[command(alias = "silences")]
    Silence(silence::Options),
    /// Where do alerts go, and do they arrive?
    Alerts {
        #[command(subcommand)]
        command: Option<alerts::Command>,
    },
    /// Diagnose a must-gather, a support bundle, a log or a paste, with no server
    Analyze(analyze::Options),
    /// Load such files into a cluster's history on the server
    Import(import::Options),
    /// Look up causes and rules; test, replay and apply your own
    #[command(subcommand)]
    Rules(rules::Command),
    /// Let clusters report to the server
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Let people ask the server
    #[command(subcommand)]
    User(user::Command),
    /// Write all that the running server holds to one file
    Backup(backup::Options),
    /// Show or replace the CA that signs the fleet's certificates
    Authority {
        #[command(subcommand)]
        command: Option<authority::Command>,
    },
    /// Choose which server to ask
    Context {
        #[command(subcommand)]
        command: Option<context::Command>,
    },
    /// Print the script that completes commands and names in a shell
    Completion(completion::Options),
}

/// Which server to ask, and as whom.
#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Target {
    /// A context's name or file [default: the current context]
    #[arg(long, global = true, env = "FLEETDIAG_CONTEXT", value_name = "NAME|FILE")]
    pub(crate) context: Option<String>,

    /// Ask this address instead of the context's
    #[arg(long, global = true, value_name = "ADDR")]
    pub(crate) server: Option<ServerAddress>,
}

#[derive(Debug, Clone, Default, Args)]
pub(crate) struct Clusters {
    /// Only clusters whose names match
    #[arg(long = "cluster", value_name = "GLOB", default_value = "", hide_default_value = true)]
    pub(crate) glob: String,
}

#[derive(Debug, Clone, Default, Args)]
pub(crate) struct Labels {
    /// Only those with these labels, such as env=prod,zone!=b; a node also has its cluster's
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    pub(crate) selector: String,
}

#[derive(Debug, Clone, Default, Args)]
pub(crate) struct Filter {
    #[command(flatten)]
    pub(crate) clusters: Clusters,

    /// Only nodes whose names match
    #[arg(long, value_name = "GLOB", default_value = "", hide_default_value = true)]
    pub(crate) node: String,

    #[command(flatten)]
    pub(crate) labels: Labels,
}

#[derive(Debug, Clone, Default, Args)]
pub(crate) struct Threshold {
    /// Exit with status 1 if an open incident is at least this grave: info, warning or critical
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
}

impl Threshold {
    pub(crate) fn is_set(&self) -> bool {
        self.fail_on.is_some()
    }

    /// The outcome of a command that found `incidents` and tried to print them. A closed pipe must
    /// not turn a failure into a success.
    pub(crate) fn judge(&self, incidents: &[Incident], printed: Result) -> Result {
        let open = incidents.iter().filter(|incident| incident.state == IncidentState::Open);
        let is_met = open.map(|incident| incident.severity).max().zip(self.fail_on);
        match printed {
            Ok(()) | Err(Failure::OutputClosed)
                if is_met.is_some_and(|(worst, bar)| worst >= bar) =>
            {
                Err(Failure::ThresholdMet)
            }
            other => other,
        }
    }
}

pub(crate) fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    time_from(text, Timestamp::now(), TimeZone::system())
        .ok_or("use an age such as 90m or 2d, or a time such as 2026-03-01T14:00:00Z or '2026-03-01 14:00'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_agree_with_each_other() {
        Arguments::command().debug_assert();
    }
}
