//! Every track of a cluster, and which states hold them open.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{Body, Entity, Record, Reporter, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::episode::Cutter;
use super::excess::Limit;
use super::load::Load;
use super::marks::{Mark, Recovered, Recoveries};
use super::recovery::{Located, recovered_at};
use super::track::{Nature, Span, Track};
use super::{Episode, Interval, Inventory};
use crate::catalogue::{Catalogue, Rule};
use crate::detect::{Sighting, Subject};
use crate::hash::stable_hash;

/// How long an ended track is kept for late records to join.
const TRACK_LIFE: SignedDuration = SignedDuration::from_mins(30);

/// How long Kubernetes may keep an event, and so a watcher that begins may send it again.
const EVENT_LIFE: SignedDuration = SignedDuration::from_hours(4);

/// Something whose state lasts until its next record.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Holder {
    Object(Entity),
    Check { node: Option<String>, key: String },
    Sample { node: Option<String> },
}

impl Holder {
    pub(crate) fn of(record: &Record) -> Option<Self> {
        let node = || record.node.clone();
        match &record.body {
            Body::Object(object) => Some(Self::Object(object.entity.clone())),
            Body::Check(check) => Some(Self::Check { node: node(), key: check.key() }),
            Body::Sample(_) => Some(Self::Sample { node: node() }),
            _ => None,
        }
    }

    fn origin(&self) -> u64 {
        match self {
            Self::Object(entity) => stable_hash(&[b"object", entity.to_string().as_bytes()]),
            Self::Check { key, .. } => stable_hash(&[b"check", key.as_bytes()]),
            Self::Sample { .. } => stable_hash(&[b"sample"]),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tracks {
    tracks: BTreeMap<Subject, Track>,
    held: BTreeMap<Holder, BTreeSet<Subject>>,
    recoveries: Recoveries,
    /// Until when each subject's story has been told and let go. There are no more than of tracks.
    #[serde(default)]
    told: BTreeMap<Subject, Timestamp>,
    /// The tracks that each reporter has begun. They are counted afresh at each step.
    #[serde(default)]
    loads: BTreeMap<Reporter, Load>,
}

impl Tracks {
    /// Adds a record's sightings. If the record is a state, they replace those of its last one.
    /// Only those that would need a new track can be refused.
    pub(crate) fn add(
        &mut self,
        catalogue: &Catalogue,
        witness: Option<&Reporter>,
        record: &Record,
        sightings: Vec<Sighting>,
    ) -> Result<(), Limit> {
        let holder = Holder::of(record);
        let (mut held, mut taken) = (BTreeSet::new(), Ok(()));
        for sighting in sightings {
            let Some(rule) = catalogue.rule(&sighting.subject.rule) else { continue };
            if self.is_retold(&sighting.subject, record) {
                continue;
            }
            if !self.tracks.contains_key(&sighting.subject)
                && let Err(limit) = self.begin(&sighting.subject, witness)
            {
                taken = Err(limit);
                continue;
            }
            let holder = holder.as_ref().filter(|_| rule.rise.is_none() && !sighting.is_past);
            if holder.is_some() {
                held.insert(sighting.subject.clone());
            }
            let track = self.tracks.entry(sighting.subject.clone()).or_default();
            let mut span = span_of(sighting, witness, record, holder);
            if witness != Some(&Reporter::Import) {
                span.narrow_if_sparse(rule.quiet());
            }
            let fingerprint = fingerprint(&span);
            let is_heavy = |it: &Reporter| self.loads.get(it).is_some_and(|load| load.is_heavy(it));
            let may_grow = !witness.is_some_and(is_heavy);
            track.add(span, fingerprint, rule.quiet(), may_grow);
        }
        if let Some(holder) = holder {
            self.release_all_but(&holder, &held, record.time);
            if !held.is_empty() {
                self.held.insert(holder, held);
            }
        }
        taken
    }

    /// An event that comes again would make a poorer copy of its incident.
    fn is_retold(&self, subject: &Subject, record: &Record) -> bool {
        matches!(record.body, Body::Event(_))
            && self.told.get(subject).zip(record.time).is_some_and(|(until, time)| time <= *until)
    }

    /// Counts another track, if there is room for it.
    fn begin(&mut self, subject: &Subject, witness: Option<&Reporter>) -> Result<(), Limit> {
        Limit::ClusterTroubles.admit(self.tracks.len())?;
        witness.map_or(Ok(()), |it| self.loads.entry(it.clone()).or_default().begin(it, subject))
    }

    /// Ends all that `holder` held.
    pub(crate) fn release(&mut self, holder: &Holder, time: Option<Timestamp>) {
        self.release_all_but(holder, &BTreeSet::new(), time);
    }

    fn release_all_but(
        &mut self,
        holder: &Holder,
        kept: &BTreeSet<Subject>,
        time: Option<Timestamp>,
    ) {
        for subject in self.held.remove(holder).unwrap_or_default().difference(kept) {
            if let Some(track) = self.tracks.get_mut(subject) {
                track.release(holder.origin(), time);
            }
        }
    }

    pub(crate) fn add_recovery(
        &mut self,
        rule: &Rule,
        place: Recovered,
        record: &Record,
    ) -> Result<(), Limit> {
        let last = if let Body::Line(line) = &record.body { line.until } else { None };
        self.recoveries.add(&rule.id, place, Mark::new(last.or(record.time), record))
    }

    /// Ends the episodes that have gone quiet, or that the cluster's state shows to be over. That
    /// is written down, since the state may turn bad again for another reason.
    pub(crate) fn settle(&mut self, catalogue: &Catalogue, inventory: &Inventory, now: Timestamp) {
        let mut open = BTreeSet::new();
        let mut recovered = Vec::new();
        let episodes: Vec<_> = self.episodes(catalogue, inventory, now).collect();
        let mut located = Located::default();
        episodes.iter().for_each(|(subject, rule, episode)| located.note(rule, subject, episode));
        for (subject, rule, episode) in episodes {
            if episode.is_open {
                open.insert(subject.clone());
            }
            // In a snapshot, what has only gone quiet could still be taken for a cause.
            if episode.is_open || (inventory.snapshot().is_some() && !episode.is_cleared) {
                let time = recovered_at(rule, subject, &episode, inventory, &located, now);
                recovered.extend(time.map(|time| (subject.clone(), time)));
            }
        }
        for (subject, time) in recovered {
            self.tracks.entry(subject).and_modify(|track| track.clear(time));
        }
        for (subject, track) in &mut self.tracks {
            if let Some(rule) = catalogue.rule(&subject.rule) {
                track.note_fading(rule.quiet(), inventory, now);
            }
            if open.contains(subject) || track.live_at.is_none() {
                track.live_at = Some(now);
            }
        }
    }

    /// Every episode of every track whose rule still exists.
    pub(crate) fn episodes<'a>(
        &'a self,
        catalogue: &'a Catalogue,
        inventory: &'a Inventory,
        now: Timestamp,
    ) -> impl Iterator<Item = (&'a Subject, &'a Rule, Episode<'a>)> {
        let tracks = self.tracks.iter();
        let tracks =
            tracks.filter_map(|(subject, t)| Some((subject, catalogue.rule(&subject.rule)?, t)));
        tracks.flat_map(move |(subject, rule, track)| {
            let recoveries = self.recoveries.of(subject);
            let cutter = Cutter { quiet: rule.quiet(), recoveries, inventory, now };
            cutter.episodes(track).into_iter().map(move |episode| (subject, rule, episode))
        })
    }

    /// Lets go of a subject's sightings up to `time`, whose story has been told.
    pub(crate) fn forget_until(&mut self, subject: &Subject, time: Timestamp) {
        if self.told.len() < Limit::ClusterTroubles.most() {
            let told = self.told.entry(subject.clone()).or_insert(time);
            *told = time.max(*told);
        }
        if self.tracks.get_mut(subject).is_some_and(|track| !track.forget_until(time)) {
            self.tracks.remove(subject);
        }
    }

    /// Lets go of the tracks that ended long ago, unless they are `needed`.
    pub(crate) fn forget_idle(&mut self, now: Timestamp, needed: impl Fn(&Subject) -> bool) {
        let is_recent = |time: &Timestamp| now.duration_since(*time) <= TRACK_LIFE;
        self.tracks.retain(|subject, track| {
            track.live_at.as_ref().is_none_or(is_recent) || needed(subject)
        });
        self.told.retain(|_, until| now.duration_since(*until) <= EVENT_LIFE);
        self.loads.clear();
        for track in self.tracks.values() {
            if let Some(witness) = track.first_witness() {
                self.loads.entry(witness.clone()).or_default().count(track);
            }
        }
        let tracked = self.tracks.keys().flat_map(|subject| {
            let places = [
                subject.node.clone().map(Recovered::Node),
                subject.entity.clone().map(Recovered::Pod),
            ];
            places.into_iter().flatten().map(|place| (subject.rule.as_str(), place))
        });
        self.recoveries.retain(is_recent, &tracked.collect());
    }

    pub(crate) fn forget_rules(&mut self, rules: &BTreeSet<String>) {
        self.tracks.retain(|subject, _| !rules.contains(&subject.rule));
    }

    pub(crate) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.tracks.keys()
    }

    /// Since they were last settled.
    pub(crate) fn have_changed(&self) -> bool {
        self.tracks.values().any(|track| track.live_at.is_none())
    }

    /// The objects and nodes that tracks are about.
    pub(crate) fn entities(&self) -> BTreeSet<Entity> {
        let nodes =
            self.tracks.keys().filter_map(|subject| subject.node.as_deref().map(Entity::node));
        self.tracks.keys().filter_map(|subject| subject.entity.clone()).chain(nodes).collect()
    }
}

fn span_of(
    sighting: Sighting,
    witness: Option<&Reporter>,
    record: &Record,
    holder: Option<&Holder>,
) -> Span {
    let Sighting { evidence, until, pod, values, .. } = sighting;
    let (nature, origin) = match (&record.body, holder) {
        (_, Some(holder)) => (Nature::Held, holder.origin()),
        (Body::Event(event), _) => {
            let identity = if event.uid.is_empty() { &event.message } else { &event.uid };
            let about = event.about.to_string();
            (Nature::RunningTotal, stable_hash(&[b"event", about.as_bytes(), identity.as_bytes()]))
        }
        _ => (Nature::Occurrences, stable_hash(&[b"log", record.source.as_bytes()])),
    };
    let when = evidence.time.into_iter().chain(until).map(Interval::at).reduce(Interval::hull);
    let end = Mark::new(when.map(|when| when.last), record);
    Span {
        origin,
        nature,
        end,
        faded: None,
        witness: witness.cloned(),
        when,
        evidence,
        pods: pod.into_iter().collect(),
        values,
    }
}

/// The same for a timed line wherever it was read, since archives hold logs twice.
fn fingerprint(span: &Span) -> u64 {
    let text = span.evidence.text.as_bytes();
    match span.when {
        Some(when) => stable_hash(&[text, &when.first.as_nanosecond().to_le_bytes()]),
        None => {
            let line = span.evidence.line.unwrap_or_default();
            stable_hash(&[text, &span.origin.to_le_bytes(), &line.to_le_bytes()])
        }
    }
}
