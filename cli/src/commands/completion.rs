//! `fleetdiag completion`, and the answers to a shell's or kubectl's questions.
//!
//! The script only has the shell call this program at each Tab, so that names come from the server.

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, Command};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate};
use clap_complete::env::{CompleteEnv, Shells};
use fleetdiag_engine::Catalogue;
use fleetdiag_proto::v1;

use crate::arguments::{self, Filter, Target};
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::home::Home;
use crate::output::print_text;
use crate::render::inert;

const PROGRAM: &str = "fleetdiag";
/// The variable by which the script says that it is asking.
const VARIABLE: &str = "FLEETDIAG_COMPLETE";
/// A server that is away must not hang the shell.
const PATIENCE: Duration = Duration::from_secs(2);
/// What kubectl's last line says: offer no file names.
const NO_FILES: &str = ":4";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The shell to print a script for
    #[arg(value_parser = ["bash", "elvish", "fish", "powershell", "zsh"])]
    shell: String,
}

pub(crate) fn run(Options { shell }: &Options) -> Result {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell =
        shells.completer(shell).ok_or_else(|| Failure::bad_input("that shell is not known"))?;
    shell
        .write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)
        .map_err(Failure::broke)?;
    print_text(&String::from_utf8_lossy(&script))
}

/// Answers the script and ends the process, if it is the script that is calling.
pub(crate) fn answer_shell() {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

/// `words` are those of `kubectl_complete-fleetdiag`; the last is being typed.
pub(crate) fn answer_kubectl(mut words: Vec<OsString>) -> ExitCode {
    words.resize(words.len().max(2), OsString::new());
    let (last, folder) = (words.len() - 1, std::env::current_dir().ok());
    let found = clap_complete::engine::complete(&mut command(), words, last, folder.as_deref());
    let lines = found.iter().flatten().map(|it| format!("{}\n", it.get_value().display()));
    let printed = print_text(&format!("{}{NO_FILES}\n", String::from_iter(lines)));
    printed.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

#[derive(Clone, Copy)]
enum Names {
    Clusters,
    Nodes,
    /// As `node/NAME`.
    NodeEntities,
    Incidents,
    Causes,
    Contexts,
}

fn command() -> Command {
    with_names(arguments::command(PROGRAM), "")
}

fn with_names(command: Command, parent: &str) -> Command {
    let name = command.get_name().to_owned();
    let complete = |arg: Arg| {
        let names = match (parent, name.as_str(), arg.get_long().unwrap_or(arg.get_id().as_str())) {
            (_, _, "cluster" | "hosted-by") | ("cluster", _, "name") => Names::Clusters,
            (_, _, "node" | "second") | (_, "node", "name") | (_, "compare", "first") => {
                Names::Nodes
            }
            (_, "why", "entity") | (_, "timeline", "subject") => Names::NodeEntities,
            (_, _, "incident") | (_, "incident" | "note" | "report", "id") => Names::Incidents,
            (_, _, "cause") | ("rules", "show", "id") => Names::Causes,
            (_, _, "context") | ("context", "use" | "remove", "name") => Names::Contexts,
            _ => return arg,
        };
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            names.beginning(&typed.to_string_lossy())
        }))
    };
    command.mut_args(complete).mut_subcommands(|command| with_names(command, &name))
}

impl Names {
    fn beginning(self, typed: &str) -> Vec<CompletionCandidate> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
        let listed = runtime.and_then(|runtime| {
            let listed =
                runtime.block_on(async { tokio::time::timeout(PATIENCE, self.list(typed)).await });
            runtime.shutdown_background();
            listed.ok()?.ok()
        });
        // A shell would act on other characters.
        let is_plain =
            |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let mut listed = listed.unwrap_or_default();
        listed.retain(|(name, _)| name.starts_with(typed) && is_plain(name));
        let candidate = |(name, about): (String, Option<String>)| {
            CompletionCandidate::new(name).help(about.map(|about| inert(&about).into()))
        };
        listed.into_iter().map(candidate).collect()
    }

    /// Each name, with what a shell may show beside it.
    async fn list(self, typed: &str) -> Result<Vec<(String, Option<String>)>> {
        let target = Target {
            context: flag("--context").or_else(|| std::env::var("FLEETDIAG_CONTEXT").ok()),
            server: flag("--server").and_then(|address| address.parse().ok()),
        };
        let client = || Client::for_target(&target);
        let bare = |names: Vec<String>| names.into_iter().map(|name| (name, None)).collect();
        Ok(match self {
            Self::Contexts => bare(Home::find()?.names()),
            Self::Causes => {
                let catalogue = Catalogue::built_in().map_err(Failure::broke)?;
                bare(catalogue.cause_ids().map(str::to_owned).collect())
            }
            Self::Clusters => bare(
                client()
                    .await?
                    .status("", "")
                    .await?
                    .answer
                    .into_iter()
                    .map(|it| it.name)
                    .collect(),
            ),
            Self::Nodes | Self::NodeEntities => {
                let kind = if matches!(self, Self::NodeEntities) { "node/" } else { "" };
                let has_cluster = typed.trim_start_matches(kind).contains('/');
                let mut filter = Filter::default();
                filter.clusters.glob = flag("--cluster").unwrap_or_default();
                let nodes = client().await?.nodes(filter).await?.answer.into_iter();
                let name = |node: fleetdiag_model::NodeReport| match has_cluster {
                    true => (format!("{kind}{}/{}", node.cluster, node.name), None),
                    false => (format!("{kind}{}", node.name), Some(node.cluster)),
                };
                nodes.map(name).collect()
            }
            Self::Incidents => {
                let request = v1::ListIncidentsRequest {
                    include_resolved: !typed.is_empty(),
                    ..Default::default()
                };
                let incidents = client().await?.incidents(request).await?.answer.incidents;
                incidents.into_iter().map(|incident| (incident.id, Some(incident.title))).collect()
            }
        })
    }
}

/// A flag's value on the line that is being completed.
fn flag(name: &str) -> Option<String> {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    // Bash hands `--flag=value` over as three words, and other shells as one.
    let words: Vec<_> = words.collect();
    let mut parts =
        words.iter().flat_map(|word| word.splitn(2, '=')).filter(|part| !part.is_empty());
    parts.find(|part| *part == name).and(parts.next()).map(str::to_owned)
}
