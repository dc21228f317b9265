//! What a change of rules does to what is remembered.

use std::collections::BTreeSet;

use fleetdiag_model::{Record, Reporter};

use super::Memory;
use crate::Catalogue;
use crate::catalogue::Rule;
use crate::detect::Detector;

impl Memory {
    /// Shows the rules that are new the states that hold. An object is reported only when it
    /// changes, so they would never see one that is stuck.
    pub(crate) fn reconsider(&mut self, catalogue: &Catalogue, is_new: impl Fn(&Rule) -> bool) {
        let Self { inventory, tracks, .. } = self;
        let objects = inventory.all_known().map(|known| {
            let mut record = Record::new("api", known.object.clone());
            (record.time, record.node) = (known.seen, known.node.clone());
            (Reporter::Watcher, record)
        });
        let agents = inventory.nodes().filter_map(|(name, node)| {
            Some((Reporter::Node(name.parse().ok()?), Some(name), node))
        });
        let reporters = agents.chain([(Reporter::Watcher, None, inventory.watcher())]);
        let checks = reporters.flat_map(|(reporter, name, node)| {
            node.checks.values().map(move |known| {
                let mut record = Record::new(&known.check.name, known.check.clone());
                (record.time, record.node) = (known.since.or(known.seen), name.map(str::to_owned));
                (reporter.clone(), record)
            })
        });
        let detector = Detector { catalogue, sample_before: None, host: None };
        let mut refused = Vec::new();
        for (reporter, record) in objects.chain(checks) {
            let mut sightings = detector.sightings(&record);
            sightings.retain(|sighting| !sighting.is_past);
            if sightings.iter().filter_map(|it| catalogue.rule(&it.subject.rule)).any(&is_new) {
                let taken = tracks.add(catalogue, Some(&reporter), &record, sightings);
                refused.extend(taken.err().map(|limit| (reporter, limit)));
            }
        }
        for (reporter, limit) in refused {
            inventory.excess.note(Some(&reporter), Err(limit));
        }
    }

    pub(crate) fn forget_rules(&mut self, rules: &BTreeSet<String>) {
        self.tracks.forget_rules(rules);
        self.ledger.forget_rules(rules);
    }

    pub(crate) fn tracks_any(&self, rules: &BTreeSet<String>) -> bool {
        self.tracks.subjects().any(|subject| rules.contains(&subject.rule))
    }
}
