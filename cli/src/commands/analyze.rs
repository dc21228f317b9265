//! `fleetdiag analyze`.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleetdiag_engine::Engine;
use fleetdiag_import::Coverage;
use fleetdiag_model::{
    Body, Entity, Evidence, Incident, IncidentState, Kind, Reporter, Severity, Timestamp,
};
use serde::Serialize;

use super::files::Paths;
use super::report::PageOptions;
use super::rules::OwnRules;
use crate::arguments::Threshold;
use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::render::{self, words};
use crate::report::{Case, Complaints, Dossier};

/// The incidents that a page tells. It counts the rest.
const CASES_MAX: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    paths: Paths,

    /// Also show the incidents that had ended by the time of collection; JSON and YAML always do
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    own: OwnRules,

    #[command(flatten)]
    page: PageOptions,

    #[command(flatten)]
    threshold: Threshold,
}

#[derive(Serialize)]
pub(crate) struct Analysis {
    pub(crate) incidents: Vec<Incident>,
    /// When no incident is open: the gravest complaints that no rule knows.
    pub(crate) suspects: Vec<Evidence>,
    pub(crate) collected: Option<Timestamp>,
    /// The input was taken for a selection, not for whole logs.
    pub(crate) excerpt: bool,
    pub(crate) coverage: Coverage,
}

/// This blocks.
pub(crate) fn run(options: &Options, output: Format) -> Result {
    let is_page = output.is_page() || (options.page.out.is_some() && output.is_for_people());
    if !is_page && options.page != PageOptions::default() {
        return Err(Failure::bad_input(
            "--anonymize and --out are for a page: add -o html or -o markdown",
        ));
    }
    let catalogue = Arc::new(options.own.catalogue()?);
    let (import, snapshot) = options.paths.read(catalogue.literals())?;
    let cluster = import.cluster_name.as_deref().unwrap_or("unnamed");
    let mut engine = Engine::for_snapshot(cluster, catalogue, snapshot);
    let (mut complaints, mut names) = (Complaints::default(), BTreeSet::new());
    names.insert(Entity::new(Kind::CLUSTER, None, cluster));
    for record in import.records {
        engine.observe(&Reporter::Import, &record);
        if is_page {
            complaints.count(&record);
        }
        if options.page.anonymize {
            names.extend(record.node.as_deref().map(Entity::node));
            names.extend(match record.body {
                Body::Object(object) => Some(object.entity),
                Body::Event(event) => Some(event.about),
                Body::Line(line) => line.pod,
                _ => None,
            });
        }
    }
    let mut incidents = engine.advance(snapshot.collected);
    incidents.sort_by(Incident::by_importance);
    engine.refusals().into_values().flatten().for_each(|it| crate::output::warn(it.reason));

    let is_alarm = |incident: &Incident| {
        incident.state == IncidentState::Open && incident.severity > Severity::Info
    };
    let suspects = if incidents.iter().any(is_alarm) {
        Vec::new()
    } else {
        engine.unexplained(snapshot.collected)
    };
    let mut analysis = Analysis {
        incidents,
        suspects,
        collected: import.collected,
        excerpt: snapshot.is_excerpt,
        coverage: import.coverage,
    };
    if import.times_are_relative {
        analysis.forget_times();
    }
    let printed = match is_page {
        true => {
            let dossier = analysis.dossier(&complaints, snapshot.collected, options.all);
            options.page.write(dossier, &Vec::from_iter(names), output)
        }
        false => output.print(&analysis, |page| {
            render::analysis::draw(page, &analysis, snapshot.collected, options.all)
        }),
    };
    options.threshold.judge(&analysis.incidents, printed)
}

impl Analysis {
    fn dossier(&self, complaints: &Complaints, now: Timestamp, with_resolved: bool) -> Dossier {
        let case = |incident: &Incident| {
            let mut case = Case::new(incident.clone(), now);
            let nodes = case.plotted_nodes();
            let places = nodes.iter().map(|node| Some(node.as_str())).chain([None]);
            case.plots = places.filter_map(|node| complaints.plot(node, case.period?)).collect();
            case
        };
        let told =
            self.incidents.iter().filter(|it| with_resolved || it.state == IncidentState::Open);
        let cases: Vec<_> = told.take(CASES_MAX).map(case).collect();
        let mut sources = render::analysis::coverage_in_sentences(&self.coverage);
        if let more @ 1.. = self.incidents.len() - cases.len() {
            let more = words::count(more, "lesser or ended incident");
            sources.insert(0, format!("Not shown: {more}, which `fleetdiag analyze --all` lists."));
        }
        let (as_of, suspects) = (self.collected, self.suspects.clone());
        Dossier { as_of, cases, suspects, sources, is_anonymous: false }
    }

    /// Ages such as "5m" put things in order, but without a clock they are no times.
    fn forget_times(&mut self) {
        self.collected = None;
        self.suspects.iter_mut().for_each(|suspect| suspect.time = None);
        for incident in &mut self.incidents {
            (incident.started, incident.ended) = (None, None);
            incident.suspects.iter_mut().for_each(|suspect| suspect.time = None);
            incident.changes.iter_mut().for_each(|change| change.time = None);
            for finding in incident.effects.iter_mut().chain([&mut incident.root]) {
                (finding.started, finding.ended) = (None, None);
                finding.evidence.iter_mut().for_each(|evidence| evidence.time = None);
            }
        }
    }
}
