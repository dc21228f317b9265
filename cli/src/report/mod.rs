//! One page that tells incidents to somebody who was not there. Nothing here does I/O.
//!
//! A command gathers a [`Dossier`], `anonymize` may rename all in it, and `html` or `markdown` writes
//! it out. Times are in UTC, since the page will be read in other zones.

mod anonymize;
mod html;
mod lanes;
mod markdown;
mod plots;
#[cfg(test)]
mod tests;

use fleetdiag_model::{
    Confidence, Evidence, Finding, Happening, HappeningKind, Incident, Kind, Period,
    PrecedingChange,
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) use self::anonymize::Aliases;
pub(crate) use self::plots::{Complaints, Plot, most_telling, of_samples, of_trends};
use crate::render::{timeline, words};

/// How much is shown on each side of an incident: a fifth of its length, within these.
const MARGIN_MIN: SignedDuration = SignedDuration::from_mins(5);
const MARGIN_MAX: SignedDuration = SignedDuration::from_mins(30);
/// A change is on the time axis if it came no longer before than this, or than the incident lasted.
const LEAD_MAX: SignedDuration = SignedDuration::from_hours(1);
/// The nodes whose numbers are plotted.
const PLOTTED_NODES_MAX: usize = 3;
/// A chain from elsewhere could loop, and no real one is this long.
const DEPTH_MAX: usize = 16;
const NAMES_SHOWN: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dossier {
    /// The time of which it tells, if that is known.
    pub(crate) as_of: Option<Timestamp>,
    pub(crate) cases: Vec<Case>,
    /// Of files in which no fault is known: the gravest complaints.
    pub(crate) suspects: Vec<Evidence>,
    /// What it was made from, and what that lacked.
    pub(crate) sources: Vec<String>,
    #[serde(rename = "anonymized")]
    pub(crate) is_anonymous: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Case {
    pub(crate) incident: Incident,
    /// The time axis; none if the incident has no times.
    pub(crate) period: Option<Period>,
    pub(crate) timeline: Vec<Happening>,
    pub(crate) plots: Vec<Plot>,
}

impl Dossier {
    pub(crate) fn html(&self) -> String {
        html::page(self)
    }

    pub(crate) fn markdown(&self) -> String {
        markdown::page(self)
    }

    fn title(&self) -> String {
        match &self.cases[..] {
            [] => "No known fault in what was read".to_owned(),
            [case] => case.incident.title.clone(),
            cases => words::count(cases.len(), "incident"),
        }
    }

    fn footnote(&self) -> String {
        let mut note = format!("Written by fleetdiag {}", env!("CARGO_PKG_VERSION"));
        note.extend(self.as_of.map(|time| format!(", as of {}", moment(time))));
        note += ". Secrets in logs are redacted.";
        if self.is_anonymous {
            note += " Names and addresses are replaced, each by the same stand-in throughout.";
        }
        note
    }
}

impl Case {
    /// With the timeline that the incident itself holds, and no plots yet.
    pub(crate) fn new(incident: Incident, now: Timestamp) -> Self {
        let period = period_of(&incident, now);
        Self { timeline: own_timeline(&incident), incident, period, plots: Vec::new() }
    }

    /// Those of the root first.
    fn nodes(&self) -> impl Iterator<Item = &String> {
        let Incident { root, nodes, .. } = &self.incident;
        root.nodes.iter().chain(nodes.iter().filter(|node| !root.nodes.contains(node)))
    }

    pub(crate) fn plotted_nodes(&self) -> Vec<String> {
        self.nodes().take(PLOTTED_NODES_MAX).cloned().collect()
    }

    /// Each finding with its depth, after the one that explains it.
    fn chain(&self) -> Vec<(usize, &Finding)> {
        let (mut chain, mut stack) = (Vec::new(), vec![(0, &self.incident.root)]);
        while let Some((depth, finding)) = stack.pop() {
            chain.push((depth, finding));
            stack.extend(self.effects_of(finding, depth).rev().map(|effect| (depth + 1, effect)));
        }
        chain
    }

    fn effects_of<'a>(
        &'a self,
        finding: &'a Finding,
        depth: usize,
    ) -> impl DoubleEndedIterator<Item = &'a Finding> {
        let effects = self.incident.effects.iter().filter(move |_| depth < DEPTH_MAX);
        effects.filter(|effect| effect.because.as_ref() == Some(&finding.id))
    }

    fn root_verdict(&self) -> String {
        match self.incident.confidence {
            Confidence::Low => "As deep as the evidence goes: only a symptom".to_owned(),
            confidence => format!("Root cause, {confidence} confidence"),
        }
    }

    /// The summary, as labels and values.
    fn facts(&self, as_of: Option<Timestamp>) -> Vec<(&'static str, String)> {
        let Incident { id, cluster, nodes, started, ended, seen_before, .. } = &self.incident;
        let lasted = started.zip(ended.or(as_of)).map(|(from, to)| to.duration_since(from));
        let lasted = lasted.filter(|lasted| lasted.as_secs() > 0);
        let so_far = if ended.is_some() { "" } else { " so far" };
        let earlier = seen_before.as_ref().map(|it| format!("{} in {}", it.id, it.cluster));
        let facts = [
            ("Incident", Some(id.clone())),
            ("Cluster", Some(cluster.clone())),
            ("Began", started.map(moment)),
            ("Ended", ended.map(moment)),
            ("Lasted", lasted.map(|lasted| words::duration(lasted) + so_far)),
            ("Nodes", (!nodes.is_empty()).then(|| words::some_of(nodes, NAMES_SHOWN))),
            ("Seen before", earlier),
        ];
        facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
    }

    /// When, where and what.
    fn describe(&self, change: &PrecedingChange) -> [String; 3] {
        let lead = self.incident.root.started.zip(change.time);
        let when = match lead.map(|(start, time)| start.duration_since(time)) {
            Some(lead) if lead.as_secs() > 0 => format!("{} before", words::duration(lead)),
            Some(_) => "as it began".to_owned(),
            None => words::NONE.to_owned(),
        };
        let place = match &change.nodes[..] {
            [] => change.node.clone().unwrap_or("cluster".to_owned()),
            nodes => words::some_of(nodes, 3),
        };
        [when, place, words::change(&change.change)]
    }
}

fn period_of(incident: &Incident, now: Timestamp) -> Option<Period> {
    let (start, end) = (incident.started?, incident.ended.unwrap_or(now));
    let length = end.duration_since(start).max(SignedDuration::ZERO);
    let margin = (length / 5).clamp(MARGIN_MIN, MARGIN_MAX);
    let changes = incident.changes.iter().filter_map(|change| change.time);
    let near = changes.filter(|time| start.duration_since(*time) <= length.max(LEAD_MAX));
    let first = near.fold(start, Timestamp::min);
    let until = end.checked_add(margin).ok()?.min(now).max(start);
    Some(Period { since: first.checked_sub(margin).ok()?, until })
}

fn own_timeline(incident: &Incident) -> Vec<Happening> {
    let changes = incident.changes.iter().filter_map(|it| {
        let mut line = Happening::new(it.time?, HappeningKind::Change, words::change(&it.change));
        line.nodes.extend(it.node.clone());
        Some(line)
    });
    let turns = incident.findings().flat_map(|finding| {
        [(finding.started, ""), (finding.ended, "ended: ")].map(|(time, turn)| {
            let text = format!("{turn}{}", finding.title);
            let mut line = Happening::new(time?, HappeningKind::Finding, text);
            (line.nodes, line.trouble) = (finding.nodes.clone(), turn.is_empty());
            Some(line)
        })
    });
    let mut timeline: Vec<_> = changes.chain(turns.flatten()).collect();
    timeline.sort_by_key(|line| line.time);
    timeline
}

fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// What a finding was seen on, and where.
fn place_of(finding: &Finding) -> String {
    let kind = finding.entity.kind();
    let what = match finding.entity_count {
        _ if [Kind::NODE, Kind::CLUSTER].contains(kind) || finding.entity.is_unnamed() => None,
        0 | 1 => Some(finding.entity.to_string()),
        count => Some(words::count(count, kind.as_str())),
    };
    let nodes = (!finding.nodes.is_empty()).then(|| words::some_of(&finding.nodes, 3));
    Vec::from_iter(what.into_iter().chain(nodes)).join(" on ")
}

fn origin_of(evidence: &Evidence) -> String {
    let mut origin = evidence.source.clone();
    origin.extend(evidence.line.map(|line| format!(":{line}")));
    origin.extend(evidence.node.iter().map(|node| format!(" · {node}")));
    origin.extend(evidence.time.map(|time| format!(" · {}", moment(time))));
    if evidence.count > 1 {
        origin += &format!(" · {} times", words::grouped(evidence.count));
    }
    origin
}

/// A line of a timeline: when, what kind, where and what.
fn cells_of(line: &Happening) -> [String; 4] {
    let place =
        if line.nodes.is_empty() { "cluster".into() } else { words::some_of(&line.nodes, 2) };
    let time = line.time.strftime("%m-%d %H:%M:%S").to_string();
    let mut line = line.clone();
    if line.kind == HappeningKind::Finding {
        // That is its evidence, which the page has already.
        line.detail.clear();
    }
    [time, line.kind.to_string(), place, timeline::what(&line)]
}
