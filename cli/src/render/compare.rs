//! What sets some clusters or nodes apart.

use fleetdiag_proto::v1::comparison::{Distinction, Sides, Trait};
use fleetdiag_proto::v1::{self, Comparison};
use jiff::Timestamp;
use serde::Serialize;

use super::{Page, Table, Text, fields, words};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Found,
    Nothing,
    TooFew,
    NoneAffected,
}

impl Verdict {
    pub(crate) fn of(comparison: &Comparison) -> Self {
        let [clusters, nodes] = sides(comparison);
        if !comparison.findings.is_empty() {
            Self::Found
        } else if clusters.affected == 0 {
            Self::NoneAffected
        } else if clusters.too_few && nodes.too_few {
            Self::TooFew
        } else {
            Self::Nothing
        }
    }
}

fn sides(comparison: &Comparison) -> [Sides; 2] {
    [comparison.clusters, comparison.nodes].map(Option::unwrap_or_default)
}

fn affected_of(sides: Sides, noun: &str) -> String {
    format!("{} of {}", sides.affected, words::count(sides.affected + sides.others, noun))
}

fn named(it: &Trait) -> String {
    format!("{}={}", it.field, it.value)
}

pub(crate) fn affected(
    page: &mut Page,
    subject: &str,
    range: [Option<Timestamp>; 2],
    names: &[String],
    comparison: &Comparison,
) {
    let [clusters, nodes] = sides(comparison);
    let when = match range.map(|time| time.map(words::moment)) {
        [None, None] => "open now".to_owned(),
        [Some(since), None] => format!("since {since}"),
        [None, Some(until)] => format!("until {until}"),
        [Some(since), Some(until)] => format!("from {since} to {until}"),
    };
    page.line([Text::bold(subject), format!(", {when}").into()]);
    if clusters.affected == 0 {
        let looked_at = words::count(clusters.others, "cluster");
        return page.prose(
            "  ",
            &format!("It is in none of {looked_at}, so there is nothing to compare."),
        );
    }
    let names = words::some_of(names, if page.is_wide { usize::MAX } else { 6 });
    page.prose("  ", &format!("In {}: {names}.", affected_of(clusters, "cluster")));
    if nodes.affected > 0 {
        page.prose("  ", &format!("There, on {}.", affected_of(nodes, "node")));
    }
    section(page, "Which clusters", "clusters", clusters, comparison);
    if nodes.affected > 0 {
        section(page, "Which nodes, within those clusters", "nodes", nodes, comparison);
    }
    if !comparison.findings.is_empty() {
        page.gap();
        let tried = words::count(comparison.tried, "value");
        page.prose("", &format!("The chance allows for the {tried} tried. What goes with a failure need not cause it."));
    }
}

fn section(page: &mut Page, heading: &str, among: &str, sides: Sides, comparison: &Comparison) {
    page.heading(heading);
    let findings: Vec<_> = comparison.findings.iter().filter(|it| it.among == among).collect();
    if findings.is_empty() {
        return page.prose("  ", &why_nothing(among, sides));
    }
    let mut table = Table::new(&["ATTRIBUTE", "AFFECTED", "OTHERS", "BY CHANCE"]).indented();
    let mut row = |name: Text, it: &Trait, note: Text| {
        let affected = format!("{} of {}", it.affected_with, it.affected);
        table.row([
            name,
            affected.into(),
            format!("{} of {}", it.others_with, it.others).into(),
            note,
        ]);
    };
    for Distinction { best, chance, alike, explained, .. } in findings {
        let Some(best) = best else { continue };
        row(Text::bold(named(best)), best, odds(*chance).into());
        for it in alike {
            row(
                format!("  or {}", named(it)).into(),
                it,
                "these numbers cannot tell them apart".into(),
            );
        }
        for it in explained.iter().filter(|_| page.is_wide) {
            row(Text::dim(format!("  not {}", named(it))), it, Text::dim("it only goes along"));
        }
    }
    table.draw(page);
}

fn why_nothing(among: &str, sides: Sides) -> String {
    match sides {
        Sides { others: 0, .. } => {
            format!("All the {among} are affected, so there are none to compare them with.")
        }
        Sides { affected, others, too_few: true } => {
            format!(
                "Too few to tell: with {affected} affected and {others} not, any likeness could be chance."
            )
        }
        _ => format!("No attribute sets the affected {among} apart by more than chance would."),
    }
}

fn odds(chance: f64) -> String {
    match 1.0 / chance {
        1e6.. => "under 1 in a million".to_owned(),
        odds => format!("1 in {}", words::grouped(odds as u64)),
    }
}

pub(crate) fn patterns(page: &mut Page, patterns: &[v1::Pattern]) {
    let most = if page.is_wide { usize::MAX } else { 4 };
    for pattern in patterns {
        let comparison = pattern.comparison.clone().unwrap_or_default();
        let [clusters, _] = sides(&comparison);
        page.heading(format!(
            "Fleet pattern: {} in {}",
            pattern.cause,
            affected_of(clusters, "cluster")
        ));
        page.prose(
            "  ",
            &format!("{}: {}.", pattern.title, words::some_of(&pattern.clusters, most)),
        );
        for Distinction { best, alike, .. } in &comparison.findings {
            let Some(best @ Trait { affected_with, affected, others_with, others, .. }) = best
            else {
                continue;
            };
            let alike = words::some_of(&Vec::from_iter(alike.iter().map(named)), most);
            let rivals = if alike == words::NONE {
                String::new()
            } else {
                format!(" It may as well be {alike}.")
            };
            let counts =
                format!("{affected_with} of {affected}, against {others_with} of {others} others");
            page.prose("  ", &format!("They share {} ({counts}).{rivals}", named(best)));
        }
        if comparison.findings.is_empty() {
            page.prose("  ", &why_nothing("clusters", clusters));
        }
    }
}

pub(crate) fn two_nodes(page: &mut Page, answer: &v1::CompareNodesResponse) {
    let mut table = Table::new(&["FIELD", &answer.one, &answer.other]);
    for difference in &answer.differences {
        let Some(field) = &difference.field else { continue };
        let [one, other] =
            [&difference.one, &difference.other].map(|it| fields::value(field, it.as_ref()));
        table.row([field.name.as_str().into(), one.into(), other.into()]);
    }
    if !answer.differences.is_empty() {
        table.draw(page);
        page.gap();
    }
    let same = words::count(answer.same, "attribute");
    page.prose("", &format!("The same on both: {same}. Names, addresses, counters and numbers that are close are left out."));
}
