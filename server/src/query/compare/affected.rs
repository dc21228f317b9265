//! `compare`: finds who is affected by an incident, a cause or a regex, and what they share.

use std::collections::BTreeMap;

use fleetdiag_model::{Body, Finding, Incident, Record};
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::Scan;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use tonic::Status;
use wildmatch::WildMatch;

use super::sites::{Seen, Sites, Survey};
use super::wire;
use crate::access::View;
use crate::error::invalid_status;
use crate::query::long::{Folded, LongQuery, Origin};
use crate::query::{Scope, incidents};

const SEARCHED_DEFAULT: SignedDuration = SignedDuration::from_hours(24);
const CAUSE_BYTES_MAX: usize = 256;
/// Of one cluster, with those that have left.
const NODES_MAX: usize = 40_000;

struct Inquiry<'a> {
    view: &'a View,
    scope: &'a Scope,
    query: &'a LongQuery,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    warnings: Vec<String>,
}

pub(super) async fn compare(
    view: &View,
    request: v1::CompareAffectedRequest,
) -> Result<v1::CompareAffectedResponse, Status> {
    let scope =
        Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
    let since = decode("since", request.since).map_err(invalid_status)?;
    let until = decode("until", request.until).map_err(invalid_status)?;
    let query = LongQuery::begin(view).await?;
    let mut inquiry =
        Inquiry { view, scope: &scope, query: &query, since, until, warnings: Vec::new() };
    let (subject, survey) = match (&*request.incident, &*request.cause, &*request.regex) {
        ("", "", "") => {
            return Err(Status::invalid_argument("name an incident, a cause or a regex"));
        }
        (id, "", "") => inquiry.like_incident(id).await?,
        ("", cause, "") => (cause.to_owned(), inquiry.with_cause(cause).await?),
        ("", "", regex) => (regex.to_owned(), inquiry.with_lines(regex).await?),
        _ => {
            return Err(Status::invalid_argument(
                "name only one of an incident, a cause and a regex",
            ));
        }
    };
    let (now, Inquiry { since, until, mut warnings, .. }) = (view.now(), inquiry);
    let Sites { sites, affected, unheard } =
        query.in_time(survey.into_sites(&scope, until, now)).await?;
    let comparison = query.compute(move || fleetdiag_engine::compare(&sites)).await?;
    if unheard > 0 {
        warnings.push(format!(
            "nothing was heard from {unheard} of the clusters, which count on neither side"
        ));
    }
    if comparison.left_out > 0 {
        warnings.push(format!("the {} rarest values were not tried", comparison.left_out));
    }
    Ok(v1::CompareAffectedResponse {
        now: encode(now),
        subject,
        since: encode(since),
        until: encode(until),
        affected_clusters: affected,
        comparison: Some(wire::comparison(comparison)),
        warnings,
    })
}

impl Inquiry<'_> {
    /// Its root cause, and wherever that was a root while it lasted.
    async fn like_incident(&mut self, id: &str) -> Result<(String, Survey), Status> {
        let incident = incidents::find(self.view, id).await?;
        let is_of_its_time = self.since.is_none();
        if is_of_its_time {
            (self.since, self.until) = (incident.started, self.until.or(incident.ended));
        }
        let mut alike = self.incidents().await?;
        alike.retain(|other| other.root.cause == incident.root.cause);
        let cause = incident.root.cause.clone();
        if is_of_its_time && alike.iter().all(|other| other.id != incident.id) {
            alike.push(incident);
        }
        Ok((cause, survey(alike.iter().map(|incident| (incident, &incident.root)))))
    }

    async fn with_cause(&mut self, cause: &str) -> Result<Survey, Status> {
        if cause.len() > CAUSE_BYTES_MAX {
            let bound = format!("a cause has {CAUSE_BYTES_MAX} bytes at most");
            return Err(Status::invalid_argument(bound));
        }
        let (glob, incidents) = (WildMatch::new(cause), self.incidents().await?);
        let findings =
            incidents.iter().flat_map(|it| it.findings().map(move |finding| (it, finding)));
        let survey = survey(findings.filter(|(_, finding)| glob.matches(&finding.cause)));
        if survey.clusters.is_empty() {
            incidents::check_cause(self.view, cause)?;
        }
        Ok(survey)
    }

    /// Those of the range, or without one the open ones.
    async fn incidents(&mut self) -> Result<Vec<Incident>, Status> {
        let Self { since, until, .. } = *self;
        let filter = incidents::filter(&self.scope.members, since.or(until).is_some());
        let limit = filter.limit;
        let read = self.view.incidents(filter.between(since, until));
        let incidents = self.query.in_time(read).await?;
        if incidents.len() == limit {
            self.warnings.push(format!("only {limit} incidents were read; narrow it with --since"));
        }
        Ok(incidents)
    }

    async fn with_lines(&mut self, pattern: &str) -> Result<Survey, Status> {
        let text = pattern.to_owned();
        let regex = self.query.compute(move || fleetdiag_engine::read_regex(&text)).await?;
        let regex = regex.map_err(|mistake| wire::mistake(pattern, &mistake))?;
        let end = self.until.unwrap_or_else(|| self.view.now());
        self.since = self.since.or(end.checked_sub(SEARCHED_DEFAULT).ok());
        let Self { since, until, .. } = *self;
        let names = self.scope.members.iter().map(|member| member.cluster.name.clone());
        let scans = names.map(|name| Scan::new(name).between(since, until)).collect();
        let note = move |clusters: &mut BTreeMap<String, Seen>, origin: &Origin, record: Record| {
            note_record(clusters.entry(origin.cluster.to_string()).or_default(), &regex, record);
        };
        let Folded { state, holes, .. } = self.query.fold(scans, BTreeMap::new(), note).await?;
        self.warnings.extend(wire::holes(holes));
        Ok(Survey { clusters: state, lists_the_heard: true })
    }
}

fn survey<'a>(findings: impl Iterator<Item = (&'a Incident, &'a Finding)>) -> Survey {
    let mut clusters = BTreeMap::<_, Seen>::new();
    for (incident, finding) in findings {
        let seen = clusters.entry(incident.cluster.clone()).or_default();
        seen.affected.extend(finding.nodes.iter().cloned());
        seen.is_affected_itself |= finding.nodes.is_empty();
    }
    Survey { clusters, lists_the_heard: false }
}

fn note_record(seen: &mut Seen, regex: &Regex, record: Record) {
    let (is_heard, is_match) = match &record.body {
        Body::Line(line) => (true, regex.is_match(&line.text)),
        Body::Event(event) => (false, regex.is_match(&event.text())),
        Body::Sample(_) => (true, false),
        _ => return,
    };
    // A node past the bound still counts for its cluster.
    match record.node.filter(|_| seen.heard.len().max(seen.affected.len()) < NODES_MAX) {
        Some(node) if is_match => drop(seen.affected.insert(node)),
        Some(node) if is_heard => drop(seen.heard.insert(node)),
        _ => seen.is_affected_itself |= is_match,
    }
}
