//! One view of a cluster, and the two steps that change it.

mod rules;

use fleetdiag_model::{Incident, Record, Reporter, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::detect::{Detector, recoveries};
use crate::diagnose::Scene;
use crate::hosted::is_of_another_cluster;
use crate::ledger::Ledger;
use crate::state::{Holder, Inventory, Tracks};
use crate::verdict::Judge;
use crate::{Catalogue, Snapshot};

/// A rise over a longer time than this is not known to be recent.
const RISE_AGE_MAX: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub(crate) inventory: Inventory,
    tracks: Tracks,
    pub(crate) ledger: Ledger,
    pub(crate) judge: Judge,
}

impl Memory {
    pub(crate) fn for_snapshot(snapshot: Snapshot) -> Self {
        Self { inventory: Inventory::for_snapshot(snapshot), ..Self::default() }
    }

    pub(crate) fn observe(&mut self, catalogue: &Catalogue, reporter: &Reporter, record: &Record) {
        let Self { inventory, tracks, .. } = self;
        if inventory.is_outdated(record) {
            return;
        }
        let node = record.node.as_deref().and_then(|name| inventory.node(name));
        let sample_before = node.and_then(|node| {
            let (time, sample) = node.sample.as_ref()?;
            let age = record.time?.duration_since((*time)?);
            (age.is_positive() && age <= RISE_AGE_MAX).then_some(sample)
        });
        let host = node.and_then(|node| node.host.as_ref());
        let mut sightings = Detector { catalogue, sample_before, host }.sightings(record);
        sightings.retain(|sighting| !is_of_another_cluster(inventory, reporter, record, sighting));

        if sightings.is_empty() {
            inventory.note_oddity(record);
        }
        for node in sightings.iter().filter_map(|sighting| sighting.subject.node.as_deref()) {
            inventory.note_name(node);
        }
        let mut taken = tracks.add(catalogue, Some(reporter), record, sightings);
        for (rule, place) in recoveries(catalogue, record) {
            taken = taken.and(tracks.add_recovery(rule, place, record));
        }
        inventory.excess.note(Some(reporter), taken);
        for gone in inventory.note(reporter, record) {
            tracks.release(&Holder::Object(gone), record.time);
        }
    }

    pub(crate) fn advance(
        &mut self,
        cluster: &str,
        catalogue: &Catalogue,
        now: Timestamp,
    ) -> Vec<Incident> {
        if self.collected().is_none() {
            self.take_rulings(catalogue, now);
        }
        self.tracks.settle(catalogue, &self.inventory, now);
        let drafts = self.scene(cluster, catalogue, now).diagnose();
        let revisions = self.ledger.reconcile(drafts, now);
        if self.collected().is_none() {
            self.forget(cluster, catalogue, now);
        }
        revisions
    }

    fn take_rulings(&mut self, catalogue: &Catalogue, now: Timestamp) {
        for outcome in self.judge.step(&self.inventory, now) {
            let since = outcome.since();
            let record = outcome.into_record();
            let detector = Detector { catalogue, sample_before: None, host: None };
            let mut sightings = detector.sightings(&record);
            for sighting in &mut sightings {
                (sighting.evidence.time, sighting.until) = (since, record.time);
            }
            self.inventory.excess.note(None, self.tracks.add(catalogue, None, &record, sightings));
        }
    }

    fn forget(&mut self, cluster: &str, catalogue: &Catalogue, now: Timestamp) {
        let retired = self.ledger.retire(now);
        if !retired.is_empty() {
            // What they have ruled out goes with them, or it would come up as an incident of its own.
            for (subject, ended) in self.scene(cluster, catalogue, now).ruled_out_by(&retired) {
                self.tracks.forget_until(&subject, ended);
            }
        }
        let Self { inventory, tracks, ledger, .. } = self;
        for member in retired {
            let ended = member.when.map_or(now, |when| when.last);
            member.subjects.iter().for_each(|subject| tracks.forget_until(subject, ended));
        }
        let needed = ledger.needed(now);
        tracks.forget_idle(now, |subject| needed.contains(subject));
        inventory.changes.forget(now, ledger.entries().map(|entry| &entry.incident));
        let tracked = tracks.entities();
        inventory.forget(now, |entity| tracked.contains(entity));
    }

    pub(crate) fn scene<'a>(
        &'a self,
        cluster: &'a str,
        catalogue: &'a Catalogue,
        now: Timestamp,
    ) -> Scene<'a> {
        Scene { cluster, catalogue, inventory: &self.inventory, tracks: &self.tracks, now }
    }

    pub(crate) fn collected(&self) -> Option<Timestamp> {
        self.inventory.snapshot().map(|snapshot| snapshot.collected)
    }

    pub(crate) fn incidents(&self) -> impl Iterator<Item = &Incident> {
        self.ledger.entries().map(|entry| &entry.incident)
    }

    pub(crate) fn has_news(&self) -> bool {
        self.tracks.have_changed()
    }
}
