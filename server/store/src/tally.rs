//! Counts of records: enough to say what a search has covered, without reading them.

use std::collections::HashMap;

use fleetdiag_model::{Body, CheckState, Record, Reporter};
use jiff::Timestamp;
use jiff::fmt::serde::timestamp::nanosecond::required as nanoseconds;
use serde::{Deserialize, Serialize};

use crate::Entry;
use crate::entry::Span;

/// Records of one kind, from one reporter and about one node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Who sent them.
    pub reporter: Reporter,
    /// The node that they are about.
    pub node: Option<String>,
    /// What they are.
    pub kind: Tallied,
    /// The first corrected time that they cover.
    #[serde(with = "nanoseconds")]
    pub first: Timestamp,
    /// The last.
    #[serde(with = "nanoseconds")]
    pub last: Timestamp,
    /// How many records there are, unless they are samples.
    pub records: u64,
    /// How many lines they stand for, or how much was dropped, if all of them say.
    pub count: Option<u64>,
    /// What the latest gap or check gives as its reason.
    pub reason: String,
}

/// What a [`Tally`] counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tallied {
    /// Samples, of which there is one in every minute that the tally covers.
    Samples,
    /// Lines.
    #[non_exhaustive]
    Lines {
        /// Empty for pods' logs and imports, whose files are many, unless tallies are by file.
        source: String,
        /// Only if tallies are by file.
        program: Option<String>,
        /// A pod wrote them.
        of_pod: bool,
    },
    /// Reports of events.
    #[non_exhaustive]
    Events {
        /// Empty unless tallies are by file.
        source: String,
        /// Only if tallies are by file.
        program: Option<String>,
    },
    /// Gaps in this source.
    Gaps(String),
    /// Reports that the check of this key is blind.
    Blindness(String),
}

impl Tally {
    pub(crate) fn span(&self) -> Span {
        Span { from: self.first, to: self.last }
    }

    /// A minute without samples ends their tally.
    fn can_take(&self, span: Span) -> bool {
        let minute = |time: Timestamp| time.as_second().div_euclid(60);
        self.kind != Tallied::Samples
            || (minute(self.first) - 1..=minute(self.last) + 1).contains(&minute(span.from))
    }
}

pub(crate) fn is_tallied(body: &Body) -> bool {
    match body {
        Body::Check(check) => check.state == CheckState::Blind,
        _ => matches!(body, Body::Line(_) | Body::Event(_) | Body::Sample(_) | Body::Gap(_)),
    }
}

#[derive(Default)]
pub(crate) struct Tallier {
    is_by_file: bool,
    pub(crate) tallies: Vec<Tally>,
    /// About what they take. Reporters choose their names and reasons.
    pub(crate) bytes: usize,
    latest: HashMap<(Reporter, Option<String>, Tallied), usize>,
}

impl Tallier {
    pub(crate) fn by_file(is_by_file: bool) -> Self {
        Self { is_by_file, ..Self::default() }
    }

    pub(crate) fn add(&mut self, entry: &Entry) {
        for record in entry.batch.records.iter().filter(|record| is_tallied(&record.body)) {
            let (kind, count, reason) = self.describe(&entry.reporter, record);
            let (span, node) = (entry.span_of(record), entry.node_of(record).map(str::to_owned));
            let key = (entry.reporter.clone(), node, kind);
            let known = self.latest.get(&key).copied();
            let place = known.filter(|place| self.tallies[*place].can_take(span));
            let place = place.unwrap_or_else(|| self.begin(key, span));

            let tally = &mut self.tallies[place];
            if span.to >= tally.last {
                self.bytes += reason.len().saturating_sub(tally.reason.len());
                reason.clone_into(&mut tally.reason);
            }
            Span { from: tally.first, to: tally.last } = tally.span().union(span);
            tally.records += u64::from(tally.kind != Tallied::Samples);
            tally.count = tally.count.zip(count).map(|(sum, count)| sum.saturating_add(count));
        }
    }

    fn describe<'a>(
        &self,
        reporter: &Reporter,
        record: &'a Record,
    ) -> (Tallied, Option<u64>, &'a str) {
        let source = |is_told| if is_told || self.is_by_file { &*record.source } else { "" }.into();
        let program = |name: &Option<String>| name.as_ref().filter(|_| self.is_by_file).cloned();
        match &record.body {
            Body::Line(line) => {
                let of_pod = line.pod.is_some();
                let source = source(!of_pod && *reporter != Reporter::Import);
                (
                    Tallied::Lines { source, program: program(&line.program), of_pod },
                    Some(line.count),
                    "",
                )
            }
            Body::Event(event) => (
                Tallied::Events { source: source(false), program: program(&event.program) },
                None,
                "",
            ),
            Body::Gap(gap) => (Tallied::Gaps(record.source.clone()), gap.count, &gap.reason),
            Body::Check(check) => (Tallied::Blindness(check.key()), None, &check.detail),
            _ => (Tallied::Samples, None, ""),
        }
    }

    fn begin(&mut self, key: (Reporter, Option<String>, Tallied), span: Span) -> usize {
        let ((reporter, node, kind), Span { from: first, to: last }) = (key.clone(), span);
        let name = match &kind {
            Tallied::Lines { source, .. } | Tallied::Events { source, .. } => source.as_str(),
            Tallied::Gaps(name) | Tallied::Blindness(name) => name,
            Tallied::Samples => "",
        };
        self.bytes += size_of::<Tally>() + name.len() + node.as_ref().map_or(0, String::len);
        let (count, reason) = (Some(0), String::new());
        self.tallies.push(Tally { reporter, node, kind, first, last, records: 0, count, reason });
        self.latest.insert(key, self.tallies.len() - 1);
        self.tallies.len() - 1
    }
}
