//! `fleetdiag silence`.

use clap::builder::NonEmptyStringValueParser as Named;
use fleetdiag_program::parse_duration;
use fleetdiag_proto::{encode, v1};
use jiff::SignedDuration;
use serde_json::json;

use crate::client::{Client, Dated};
use crate::failure::{Failure, Result};
use crate::output::{Format, remark};
use crate::render::{self, words};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    new: NewSilence,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Make a silence; the word `add` may be left out
    Add(NewSilence),
    /// List the silences in force
    List,
    /// End a silence early
    #[command(aliases = ["delete", "expire", "rm"])]
    Remove {
        /// The silence's id
        id: String,
    },
}

#[derive(Debug, Default, PartialEq, clap::Args)]
struct NewSilence {
    /// Only this incident
    #[arg(value_name = "INCIDENT", value_parser = Named::new())]
    incident: Option<String>,

    /// Only incidents with this root cause, such as net.link-flapping or 'image.*'
    #[arg(long, value_name = "ID", value_parser = Named::new())]
    cause: Option<String>,

    /// Only in clusters whose names match
    #[arg(long, value_name = "GLOB", value_parser = Named::new())]
    cluster: Option<String>,

    /// Only incidents whose root is wholly in namespaces that match
    #[arg(short, long, value_name = "GLOB", value_parser = Named::new())]
    namespace: Option<String>,

    /// Only incidents whose root is wholly on nodes that match
    #[arg(long, value_name = "GLOB", value_parser = Named::new())]
    node: Option<String>,

    /// For how long, such as 30m or 2d [default: 1h]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    length: Option<SignedDuration>,

    /// Why, for whoever is on call next; it is required
    #[arg(long, value_name = "TEXT", alias = "comment")]
    reason: Option<String>,
}

pub(crate) async fn run(client: &Client, options: Options, output: Format) -> Result {
    let is_bare = options.new == NewSilence::default();
    match options.command {
        None if !is_bare => add(client, options.new, output).await,
        Some(_) if !is_bare => {
            Err(Failure::bad_input("put the flags of a new silence after `add`"))
        }
        Some(Command::Add(new)) => add(client, new, output).await,
        Some(Command::List) | None => list(client, output).await,
        Some(Command::Remove { id }) => {
            client.remove_silence(id.clone()).await?;
            output.print(&json!({ "removed": id }), |page| {
                page.line([format!("Silence {id} has ended.").into()]);
            })
        }
    }
}

async fn add(client: &Client, new: NewSilence, output: Format) -> Result {
    let reason = new.reason.ok_or_else(|| {
        Failure::bad_input(
            "a new silence needs a --reason; `fleetdiag silence list` shows the others",
        )
    })?;
    let request = v1::AddSilenceRequest {
        cluster: new.cluster.unwrap_or_default(),
        node: new.node.unwrap_or_default(),
        namespace: new.namespace.unwrap_or_default(),
        cause: new.cause.unwrap_or_default(),
        incident: new.incident.unwrap_or_default(),
        reason,
        length: encode(new.length.unwrap_or(SignedDuration::from_hours(1)).unsigned_abs()),
    };
    let (silence, muted) = client.add_silence(request).await?;
    output.print(&json!({ "silence": silence, "muted": muted }), |page| {
        let (what, until) = (render::alerts::matchers(&silence), words::moment(silence.until));
        page.prose("", &format!("Silence {} mutes {what} until {until}.", silence.id));
        page.prose(
            "",
            &match &muted[..] {
                [] => "No open incident matches it now.".to_owned(),
                ids => format!("Open incidents that it mutes: {}.", words::some_of(ids, 10)),
            },
        );
    })
}

async fn list(client: &Client, output: Format) -> Result {
    let Dated { now, answer: silences } = client.silences().await?;
    if silences.is_empty() && output.is_for_people() {
        remark(
            "No silence that you may see is in force. `fleetdiag silence --help` says how to make one.",
        );
        return Ok(());
    }
    output.print(&json!({ "silences": silences }), |page| {
        render::alerts::silences(page, &silences, now)
    })
}
