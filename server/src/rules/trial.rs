//! Tries rule files on history.

mod search;

use std::sync::Arc;

use fleetdiag_engine::{Firing, Trial};
use fleetdiag_model::{Cluster, Incident, IncidentState};
use fleetdiag_observe::{Entry, Keep};
use fleetdiag_proto::v1::replay_rules_response::Message;
use fleetdiag_proto::v1::replay_start::UnkeptLine;
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::{IncidentFilter, THINNING_AGE};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tonic::Status;

use super::{RuleSet, RuleText, check_examples, compile, mistake_status};
use crate::access::View;
use crate::error::invalid_status;
use crate::query::Scope;
use crate::query::long::{LongQuery, THINNED};

/// What all clusters of one call share.
struct Job {
    view: View,
    query: LongQuery,
    trial: Arc<Trial>,
    since: Timestamp,
    until: Timestamp,
    stores: bool,
}

pub(super) async fn run(
    view: View,
    files: Vec<RuleText>,
    request: v1::ReplayRulesRequest,
) -> Result<BoxStream<'static, Result<v1::ReplayRulesResponse, Status>>, Status> {
    let since: Timestamp = decode("since", request.since).map_err(invalid_status)?;
    let until: Option<Timestamp> = decode("until", request.until).map_err(invalid_status)?;
    let until = until.map_or(view.now(), |until| until.min(view.now()));
    if since > until {
        return Err(Status::invalid_argument(format!(
            "--since is {since:.0}, later than the end of the replay, {until:.0}"
        )));
    }
    let scope = Scope::new(&view, &request.cluster_glob, "", &request.selector).await?;
    let clusters = scope.members.iter().map(|member| Arc::clone(&member.cluster));
    let clusters: Vec<_> = clusters.filter(|cluster| scope.has_cluster(cluster)).collect();

    let query = LongQuery::begin(&view).await?;
    let in_force = Arc::clone(view.rules());
    let (trial, unkept) = query.compute(move || prepare(&in_force, &files)).await??;
    let rules = trial.rule_ids().map(str::to_owned).collect();
    let is_blurred = trial.reads_numbers() && view.now().duration_since(since) > THINNING_AGE;
    let warnings = Vec::from_iter(is_blurred.then(|| THINNED.to_owned()));
    let start = v1::ReplayStart { rules, unkept, clusters: clusters.len() as u32, warnings };
    let trial = Arc::new(trial);
    let job = Arc::new(Job { view, query, trial, since, until, stores: request.store });
    let replays = stream::iter(clusters).then(move |cluster| Arc::clone(&job).replay(cluster));
    let messages =
        stream::iter([Ok(Message::Start(start))]).chain(replays.map_ok(Message::Cluster));
    Ok(messages.map_ok(|message| v1::ReplayRulesResponse { message: Some(message) }).boxed())
}

/// This blocks.
fn prepare(in_force: &RuleSet, files: &[RuleText]) -> Result<(Trial, Vec<UnkeptLine>), Status> {
    let mut others = in_force.sources.in_force();
    let count = others.len();
    others.retain(|other| files.iter().all(|file| file.name != other.base_name()));
    let catalogue = compile(&[&others, files].concat()).map_err(mistake_status)?;
    check_examples(&catalogue, files)?;
    let texts = files.iter().map(|file| (file.name.as_str(), file.text.as_str()));
    let trial = Trial::new(Arc::new(catalogue), texts);
    if trial.rule_ids().next().is_none() {
        return Err(Status::invalid_argument("there is no rule to replay: add one under `rules:`"));
    }

    // A file that is in force now may not have been then.
    let literals = match others.len() == count {
        true => in_force.catalogue.literals(),
        false => compile(&others).or_else(|_| compile(&[])).map_err(mistake_status)?.literals(),
    };
    let keep = Keep::with_literals(&literals);
    let unkept = trial.needed_lines().filter(|(_, line)| !keep.wants(&Entry::new(*line)));
    let mut unkept: Vec<_> =
        unkept.map(|(rule, text)| UnkeptLine { rule: rule.into(), text: text.into() }).collect();
    unkept.dedup_by(|one, other| one.rule == other.rule);
    Ok((trial, unkept))
}

impl Job {
    async fn replay(self: Arc<Self>, cluster: Arc<Cluster>) -> Result<v1::ClusterReplay, Status> {
        let mut replay =
            v1::ClusterReplay { cluster: cluster.name.to_string(), ..Default::default() };
        let Some(history) = self.view.history(&cluster.name) else { return Ok(replay) };
        let Some(found) = search::search(&self, &history).await? else { return Ok(replay) };
        (replay.since, replay.until) = (encode(found.since), encode(self.until));
        (replay.records, replay.damaged, replay.firings_omitted) =
            (found.records, found.has_hole, found.dropped);

        let since = found.firings.iter().map(|firing| firing.incident.started).min().flatten();
        let filter =
            IncidentFilter::all().of([cluster.name.clone()]).between(since, Some(self.until));
        let known = match found.firings.is_empty() {
            true => Vec::new(),
            false => self.query.in_time(self.view.incidents(filter)).await?,
        };
        let name = move || {
            let named = |firing: Firing| (known_as(&firing.incident, &known), firing);
            found.firings.into_iter().map(named).collect::<Vec<_>>()
        };
        let firings = self.query.compute(name).await?;

        let new = firings.iter().filter(|(known_as, _)| self.stores && known_as.is_none());
        let new: Vec<_> = new.map(|(_, firing)| closed(&firing.incident, self.until)).collect();
        let stored = if new.is_empty() { Vec::new() } else { history.add_incidents(new).await? };
        let tell = |(known_as, firing): (Option<String>, Firing)| v1::Firing {
            rules: firing.rules.into_iter().collect(),
            causes: firing.causes.into_iter().collect(),
            nodes: firing.nodes.into_iter().collect(),
            first: encode(firing.first),
            last: encode(firing.last),
            found_root: firing.found_root,
            known_as: known_as.unwrap_or_default(),
            stored: stored.contains(&firing.incident.id),
            incident: encode(firing.incident),
        };
        replay.firings = firings.into_iter().map(tell).collect();
        Ok(replay)
    }
}

/// The known incident that has one of its ids, or whose root was at that time one of its findings.
fn known_as(incident: &Incident, known: &[Incident]) -> Option<String> {
    let has_id = |it: &Incident, id: &String| it.id == *id || it.aliases.contains(id);
    let by_id = |other: &&Incident| has_id(other, &incident.id) || has_id(incident, &other.id);
    let begins_in_time =
        |one: &Incident, other: &Incident| other.ended.is_none() || one.started <= other.ended;
    let by_root = |other: &&Incident| {
        begins_in_time(incident, other)
            && begins_in_time(other, incident)
            && incident.findings().any(|finding| {
                finding.cause == other.root.cause && finding.entities.contains(&other.root.entity)
            })
    };
    known.iter().find(by_id).or_else(|| known.iter().find(by_root)).map(|other| other.id.clone())
}

/// An incident as it is stored. No engine follows it, so it cannot stay open, nor take others in.
fn closed(incident: &Incident, end: Timestamp) -> Incident {
    let mut incident = incident.clone();
    incident.state = IncidentState::Resolved;
    incident.ended.get_or_insert(end);
    for finding in incident.effects.iter_mut().chain([&mut incident.root]) {
        finding.ended.get_or_insert(end);
    }
    incident.aliases.clear();
    incident.explanation.push_str(" This was found afterwards, by `fleetdiag rules replay`.");
    incident
}
