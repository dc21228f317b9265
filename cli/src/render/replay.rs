//! Where rules would have fired.

use super::{Page, Text, incident, words};
use crate::commands::rules::replay::{Firing, Report};

const NODES_SHOWN: usize = 4;
const QUOTES_SHOWN: usize = 2;

pub(crate) fn report(page: &mut Page, report: &Report) {
    report.firings.iter().for_each(|found| firing(page, found));
    page.gap();
    let Report { rules, firings, clusters, .. } = report;
    let since = clusters.iter().filter_map(|cluster| cluster.since).min();
    let Some((since, until)) = since.zip(clusters.iter().filter_map(|it| it.until).max()) else {
        return page
            .prose("", "Nothing was replayed: no cluster that matches has history of that time.");
    };
    let outcome = match firings.len() {
        0 => "would not have fired".to_owned(),
        count => format!("would have fired in {}", words::count(count, "incident")),
    };
    let stored = match firings.iter().filter(|firing| firing.stored).count() {
        0 => "Nothing was stored.".to_owned(),
        count => format!("Stored {}, as resolved.", words::count(count, "incident")),
    };
    let summary = format!(
        "{} {outcome}. Replayed {} of {}{}, from {} to {}. {stored}",
        words::some_of(rules, 3),
        words::count(clusters.iter().map(|cluster| cluster.records).sum::<u64>(), "record"),
        if report.truncated { "only the first " } else { "" },
        words::count(clusters.len(), "cluster"),
        words::moment(since),
        words::moment(until),
    );
    page.prose("", &summary);
}

fn firing(page: &mut Page, firing: &Firing) {
    let Firing { cluster, rules, nodes, first, last, incident, .. } = firing;
    let mut about = format!("  {cluster}");
    if !nodes.is_empty() {
        let shown = if page.is_wide { usize::MAX } else { NODES_SHOWN };
        about += &format!(": {}", words::some_of(nodes, shown));
    }
    let length = first.zip(*last).map(|(first, last)| last.duration_since(first));
    if let Some(length) = length.filter(|length| length.as_secs() > 0) {
        about += &format!(", for {}", words::duration(length));
    }
    page.gap();
    let began = first.map_or(words::NONE.to_owned(), words::moment);
    page.line([Text::bold(began), about.into(), Text::dim(format!("  [{}]", rules.join(", ")))]);

    let outcome = match (&firing.known_as, firing.found_root) {
        (Some(id), true) => format!("is the root of {id}"),
        (Some(id), false) => format!("joins {id}"),
        (None, _) if firing.stored => format!("stored as {}", incident.id),
        (None, true) => "opens an incident".to_owned(),
        (None, false) => "joins a new incident".to_owned(),
    };
    let title = format!("): {}", incident.title);
    page.line([format!("  {outcome} (").into(), Text::severity(incident.severity), title.into()]);
    let findings = incident.findings().filter(|finding| firing.causes.contains(&finding.cause));
    let shown = if page.is_wide { usize::MAX } else { QUOTES_SHOWN };
    for evidence in findings.flat_map(|finding| &finding.evidence).take(shown) {
        incident::quote(page, "    ", evidence);
    }
}
