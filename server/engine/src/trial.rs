//! Rules that are tried on history.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fleetdiag_model::{Body, Incident, Record, Sample, Timestamp};

use crate::catalogue::{Rule, rule_ids_in};
use crate::detect::Detector;
use crate::{Catalogue, Engine};

/// Past this, the scout takes each sample of a further node for a match.
const SAMPLES_MAX: usize = 20_000;

/// Some rules of a catalogue, and where they fire.
#[derive(Debug)]
pub struct Trial {
    catalogue: Arc<Catalogue>,
    rules: BTreeSet<String>,
}

/// An incident in which rules on trial have fired.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Firing {
    /// The rules.
    pub rules: BTreeSet<String>,
    /// The causes that they found.
    pub causes: BTreeSet<String>,
    /// The nodes on which they found them.
    pub nodes: BTreeSet<String>,
    /// When the first of those findings began.
    pub first: Option<Timestamp>,
    /// When the last was last so.
    pub last: Option<Timestamp>,
    /// They found the incident's root.
    pub found_root: bool,
    /// The incident.
    pub incident: Incident,
}

/// Finds the records that rules on trial may match, at a fraction of an engine's cost.
#[derive(Debug)]
pub struct Scout {
    trial: Arc<Trial>,
    /// The last of each node, if a rule asks what has risen.
    samples: HashMap<Option<String>, Sample>,
}

impl Trial {
    /// The rules of `files`, given as name and YAML text, which `catalogue` was made with.
    pub fn new<'a>(
        catalogue: Arc<Catalogue>,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let rules = files.into_iter().flat_map(|(name, text)| rule_ids_in(name, text)).collect();
        Self { catalogue, rules }
    }

    /// The catalogue that they are part of.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    /// Their ids, in order.
    pub fn rule_ids(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(String::as_str)
    }

    /// The lines that they need, each with its rule's id: examples, and the patterns of `until`.
    pub fn needed_lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tried().flat_map(|rule| {
            let examples = rule.examples.iter().filter_map(|example| example.line());
            let recoveries = rule.until.iter().flat_map(|until| &until.text);
            let lines = examples.chain(recoveries.map(|pattern| pattern.regex().as_str()));
            lines.map(|line| (rule.id.as_str(), line))
        })
    }

    /// Whether any of them goes by samples.
    pub fn reads_numbers(&self) -> bool {
        self.tried().any(|rule| rule.number.is_some() || rule.rise.is_some())
    }

    /// Makes it as if they had just been put in force in `engine`, which has their catalogue.
    pub fn begin(&self, engine: &mut Engine) {
        engine.memory_mut().forget_rules(&self.rules);
        engine.memory_mut().reconsider(&self.catalogue, |rule| self.rules.contains(&rule.id));
    }

    /// Whether `engine` must go on for their sake. If not, they cannot fire before a [`Scout`] says so.
    pub fn needs(&self, engine: &Engine) -> bool {
        let is_of_a_verdict = |rule: &Rule| {
            rule.check.as_ref().is_some_and(|test| crate::verdict::makes_check(&test.name))
        };
        self.tried().any(is_of_a_verdict) || engine.memory().tracks_any(&self.rules)
    }

    /// The incidents of `engine`, open or lately resolved, in which they have fired.
    pub fn firings(&self, engine: &Engine) -> Vec<Firing> {
        let entries = engine.memory().ledger.entries();
        let firings = entries.filter_map(|entry| {
            let is_tried = |rule: &&String| self.rules.contains(*rule);
            let found: Vec<_> =
                entry.members.iter().filter(|it| it.rules.iter().any(|r| is_tried(&r))).collect();
            let times = || found.iter().filter_map(|member| member.when);
            (!found.is_empty()).then(|| Firing {
                rules: found.iter().flat_map(|it| &it.rules).filter(is_tried).cloned().collect(),
                causes: found.iter().map(|member| member.cause.clone()).collect(),
                nodes: found.iter().filter_map(|member| member.node.clone()).collect(),
                first: times().map(|when| when.first).min(),
                last: times().map(|when| when.last).max(),
                found_root: found.iter().any(|member| member.is_root),
                incident: entry.incident.clone(),
            })
        });
        firings.collect()
    }

    fn tried(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter_map(|id| self.catalogue.rule(id))
    }
}

impl Scout {
    /// One that has seen nothing yet.
    pub fn new(trial: Arc<Trial>) -> Self {
        Self { trial, samples: HashMap::new() }
    }

    /// Whether a rule on trial may match `record`. Give it records in order.
    pub fn notices(&mut self, record: &Record) -> bool {
        let Trial { catalogue, rules } = &*self.trial;
        let any = |is_so: fn(&Rule) -> bool| self.trial.tried().any(is_so);
        let mut before = None;
        match &record.body {
            Body::Sample(sample) if any(|rule| rule.rise.is_some()) => {
                if self.samples.len() < SAMPLES_MAX || self.samples.contains_key(&record.node) {
                    before = self.samples.insert(record.node.clone(), sample.clone());
                }
                // An engine knows the sample before this one, which may show a rise.
                if before.is_none() {
                    return true;
                }
            }
            Body::Sample(_) if !any(|rule| rule.number.is_some()) => return false,
            _ => {}
        }
        let detector = Detector { catalogue, sample_before: before.as_ref(), host: None };
        detector.sightings(record).iter().any(|sighting| rules.contains(&sighting.subject.rule))
    }
}
