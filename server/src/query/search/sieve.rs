//! The fold of a search: records go in, and matches and a summary come out. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fleetdiag_model::{Body, ClusterName, Event, Record, Reporter};
use fleetdiag_proto::{encode, v1};
use fleetdiag_store::{Tallied, Tally};
use jiff::Timestamp;
use wildmatch::WildMatch;

use super::coverage::Coverage;
use super::groups::Grouping;
use super::lapses::Lapses;
use super::listing::{Listing, Rank};
use super::neighbors::Neighbors;
use super::pattern::Pattern;
use super::period::Period;
use super::places::{PlaceId, Places};
use super::said::{Said, source_names};
use crate::query::long::Origin;
use crate::query::scope::matches;

/// Different events that match. Past it, further ones are left out, and the summary says so.
const EVENTS_MAX: usize = 200_000;

/// What a search looks for, and how it answers.
pub(super) struct Question {
    pub(super) pattern: Pattern,
    pub(super) sources: Option<WildMatch>,
    /// It ends where the page before did.
    pub(super) period: Period,
    pub(super) grouping: Option<Grouping>,
}

impl Question {
    fn is_from<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        names.any(|name| matches(self.sources.as_ref(), name))
    }
}

pub(super) struct Sieve {
    question: Question,
    /// The part of the period that is being read. Records around it only serve as neighbors.
    pub(super) window: Period,
    pub(super) places: Places,
    pub(super) listing: Listing,
    neighbors: Neighbors,
    coverage: Coverage,
    pub(super) lapses: Lapses,
    events: Events,
}

/// An event is reported again whenever its total grows, and only its latest report counts.
#[derive(Default)]
struct Events {
    /// The latest reports of those that were first met in this window.
    open: BTreeMap<u64, Report>,
    counted: HashSet<u64>,
    left_out: u64,
}

struct Report {
    /// Its time and its total, by which it is the latest.
    standing: (Timestamp, u64),
    place: PlaceId,
    record: Record,
}

impl Sieve {
    pub(super) fn new(
        question: Question,
        places: Places,
        listing: Listing,
        neighbors: Neighbors,
    ) -> Self {
        let (coverage, lapses, events) = Default::default();
        let window = question.period;
        Self { question, window, places, listing, neighbors, coverage, lapses, events }
    }

    pub(super) fn take(&mut self, origin: &Origin, record: Record) {
        let Some(place) = self.places.find(&origin.cluster, record.node.as_deref()) else { return };
        let time = record.time.unwrap_or(origin.received);
        let Some(said) = Said::of(&record) else { return };
        if !self.question.is_from(said.source_names()) {
            return;
        }
        // What began before the period and reaches into it belongs to the oldest window.
        let filed = time.max(said.last.unwrap_or(time).min(self.question.period.from));
        let is_match =
            self.window.contains(filed) && self.question.pattern.regex.is_match(&said.text);
        if let Body::Event(event) = &record.body {
            if is_match {
                let (identity, standing) = (identity(&origin.cluster, event), (time, event.count));
                self.events.offer(identity, Report { standing, place, record });
            }
            return;
        }
        let rank = if is_match { self.count(place, time, &said) } else { None };
        if self.neighbors.are_wanted() {
            let log = (place, record.source.clone());
            self.neighbors.pass(log, said.to_neighbor(), rank, &mut self.listing);
        }
    }

    /// The time that it has gone through so far.
    pub(super) fn covered(&self) -> Period {
        Period { from: self.window.from, to: self.question.period.to }
    }

    /// Takes note of what was stored of that time.
    pub(super) fn tally(&mut self, cluster: &ClusterName, tally: Tally) {
        let Some(place) = self.places.find(cluster, tally.node.as_deref()) else { return };
        let (names, teller) = match &tally.kind {
            Tallied::Lines { source, program, .. } => {
                (source_names(source, program.as_deref(), false), Some(place))
            }
            Tallied::Events { source, program, .. } => {
                (source_names(source, program.as_deref(), true), self.places.find(cluster, None))
            }
            Tallied::Samples if tally.reporter != Reporter::Import => {
                self.places[place].heard.insert(tally.first, tally.last);
                return self.coverage.reach_back(tally.first);
            }
            _ => return self.lapses.take(&self.places[place], tally),
        };
        if !self.question.is_from(names.clone()) {
            return self.coverage.pass_over(&tally, names);
        }
        self.coverage.count(&tally);
        teller.inspect(|teller| self.places[*teller].has_text = true);
    }

    /// Counts and lists a match, unless an earlier page had it.
    fn count(&mut self, place: PlaceId, time: Timestamp, said: &Said<'_>) -> Option<Rank> {
        let (place, Question { period, pattern, .. }) = (&mut self.places[place], &self.question);
        let rank = self.listing.rank(time, &place.cluster.name)?;
        let (first, last) = (said.first.unwrap_or(time), said.last.unwrap_or(time));
        self.coverage.overhangs |= first < period.from;
        let first = first.max(period.from);
        place.matches.add(first, last.min(period.to).max(first), said.count);
        self.listing.offer(rank.clone(), || said.to_match(place, &pattern.regex));
        Some(rank)
    }

    /// Ends the window, and gives its matches.
    pub(super) fn close_window(&mut self, holes: BTreeSet<ClusterName>) -> Vec<v1::SearchMatch> {
        for (identity, Report { standing, place, record }) in std::mem::take(&mut self.events.open)
        {
            self.events.counted.insert(identity);
            if let Some(said) = Said::of(&record) {
                self.count(place, standing.0, &said);
            }
        }
        self.lapses.add_holes(holes);
        self.neighbors.forget();
        self.listing.drain()
    }

    pub(super) fn summary(self, now: Timestamp, horizon: Timestamp) -> v1::SearchSummary {
        let Self { question, window, places, listing, neighbors, coverage, mut lapses, events } =
            self;
        let since = Some(window.from).filter(|from| *from > Timestamp::MIN);
        let until = question.period.to.min(now);
        let places = places.all();
        for place in places {
            lapses.add_silence(place, window.from.max(horizon), until);
        }
        let (lapses, lapses_omitted) = lapses.finish();

        let mut notes = coverage.notes(&question.pattern, question.sources.as_ref());
        if events.left_out > 0 {
            let left_out = events.left_out;
            notes.insert(0, format!("Too many events match: {left_out} reports were left out."));
        }
        if neighbors.has_overflowed {
            notes.insert(0, "There are too many logs to give every match its context.".to_owned());
        }
        let during = [since.or(coverage.oldest).unwrap_or(until).min(until), until];
        let clusters: BTreeSet<_> = places.iter().map(|place| &place.cluster.name).collect();
        let coverage = v1::SearchCoverage {
            since: encode(since),
            until: encode(until),
            oldest: encode(coverage.oldest),
            horizon: encode(horizon),
            clusters: clusters.len() as u64,
            nodes: places.iter().filter(|place| place.node.is_some()).count() as u64,
            lines: coverage.lines,
            events: coverage.events,
            matched: places.iter().map(|place| place.matches.total).fold(0, u64::saturating_add),
            sources: coverage.sources,
            lapses,
            lapses_omitted,
            notes,
        };
        v1::SearchSummary {
            now: encode(now),
            groups: question.grouping.map(|by| by.groups(places, during)).unwrap_or_default(),
            next_page_token: listing.next_token().unwrap_or_default(),
            coverage: Some(coverage),
        }
    }
}

impl Events {
    fn offer(&mut self, identity: u64, report: Report) {
        let is_full = self.open.len() + self.counted.len() >= EVENTS_MAX;
        match self.open.get(&identity) {
            Some(known) if known.standing >= report.standing => {}
            None if self.counted.contains(&identity) => {}
            None if is_full => self.left_out += 1,
            _ => drop(self.open.insert(identity, report)),
        }
    }
}

/// The same for every report of one event. A paste shows no uid.
fn identity(cluster: &ClusterName, event: &Event) -> u64 {
    let mut hasher = DefaultHasher::new();
    let name = if event.uid.is_empty() { &event.message } else { &event.uid };
    (cluster.as_str(), event.about.to_string(), &event.reason, name).hash(&mut hasher);
    hasher.finish()
}
