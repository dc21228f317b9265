//! Matches, their groups, and what was searched.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use unicode_width::UnicodeWidthStr;

use super::words::{self, NONE};
use super::{Page, Table, Text, inert, spark};
use crate::client::search::{Coverage, Group, Lapse, Match, Neighbor, Summary};

// What is shown unless the output is wide.
const QUIET_GROUPS_MAX: usize = 10;
const SOURCES_MAX: usize = 6;
const LAPSES_MAX: usize = 5;
const FOOTNOTE_WIDTH: usize = 100;

/// A line each, never cut, since the match may be anywhere in it.
pub(crate) fn matches(page: &mut Page, matches: &[Match]) {
    let is_wide = page.is_wide;
    let label = |found: &Match| {
        format!("{}  {}", place(&found.cluster, found.node.as_deref()), writer(found, is_wide))
    };
    let width = matches.iter().map(|found| label(found).width()).max().unwrap_or(0);
    for found in matches {
        let label = label(found);
        let neighbor = |page: &mut Page, line: &Neighbor| {
            let (time, repeats) = (moment(line.time), repeats(line.count));
            page.line([Text::dim(format!("{time}  {:width$}  {repeats}{}", "", line.text))]);
        };
        found.before.iter().for_each(|line| neighbor(page, line));
        let padding = " ".repeat(width - label.width());
        let lead = [
            Text::dim(moment(found.time)),
            format!("  {label}{padding}  ").into(),
            Text::bold(repeats(found.count)),
        ];
        page.line(lead.into_iter().chain(highlighted(found)));
        found.after.iter().for_each(|line| neighbor(page, line));
        if !found.before.is_empty() || !found.after.is_empty() {
            page.gap();
        }
    }
}

fn place(cluster: &str, node: Option<&str>) -> String {
    node.map_or(cluster.to_owned(), |node| format!("{cluster}/{node}"))
}

fn writer(found: &Match, is_wide: bool) -> String {
    let file = found.source.rsplit('/').next().unwrap_or_default();
    match found.line {
        Some(line) if is_wide => format!("{}:{line}", found.source),
        _ if is_wide => found.source.clone(),
        _ if found.kind == "event" => found.kind.clone(),
        _ => found.program.as_deref().unwrap_or(file).to_owned(),
    }
}

fn moment(time: Option<Timestamp>) -> String {
    time.map_or(format!("{:23}", "(no time)"), words::moment)
}

fn repeats(count: u64) -> String {
    if count > 1 { format!("×{} ", words::grouped(count)) } else { String::new() }
}

fn highlighted(found: &Match) -> Vec<Text> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for span in &found.spans {
        let (start, end) = (span.start as usize, span.end as usize);
        let Some((plain, hit)) = found.text.get(done..start).zip(found.text.get(start..end)) else {
            break;
        };
        pieces.extend([plain.into(), Text::bad(hit)]);
        done = end;
    }
    pieces.push(found.text[done..].into());
    pieces
}

pub(crate) fn groups(page: &mut Page, key: &str, groups: &[Group], now: Timestamp) {
    let Some(first) = groups.first() else { return };
    let step = words::duration(SignedDuration::from_secs(first.bucket_seconds as i64));
    let trend = format!("EVERY {step} FROM {}", moment(first.buckets_from));
    let key = key.to_uppercase();
    let headings = [&*key, "AFFECTED", "+NODES", "+CLUSTERS", "COUNT", "FIRST", "LAST", &*trend];
    let mut table = Table::new(&headings);
    let (affected, quiet): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.count > 0);
    let shown = if page.is_wide { quiet.len() } else { quiet.len().min(QUIET_GROUPS_MAX) };
    for group in affected.iter().chain(&quiet[..shown]) {
        let counts: Vec<_> = group.buckets.iter().map(|bucket| bucket.0).collect();
        table.row([
            group.value.as_deref().unwrap_or("(none)").into(),
            share(group),
            format!("{}/{}", group.nodes_affected, group.nodes).into(),
            format!("{}/{}", group.clusters_affected, group.clusters).into(),
            words::grouped(group.count).into(),
            words::ago(group.first, now).into(),
            words::ago(group.last, now).into(),
            spark::counts(&counts).into(),
        ]);
    }
    // A sparkline that was cut would lose its latest part.
    let width = page.terminal_width.take();
    table.draw(page);
    page.terminal_width = width;
    if shown < quiet.len() {
        let more = quiet.len() - shown;
        page.line([Text::dim(format!("and {more} more with no match; -o wide lists them"))]);
    }
}

fn share(group: &Group) -> Text {
    let (part, noun) = match group.unit.as_str() {
        "clusters" => (group.clusters_affected, "cluster"),
        _ => (group.nodes_affected, "node"),
    };
    let Some(share) = group.share else { return Text::dim("   -  nothing was heard") };
    let whole = words::count(group.looked_at, noun);
    let mut said = format!("{:3.0}%  {part} of {whole}", share * 100.0);
    if group.nodes_unheard > 0 {
        said += &format!(", {} unheard", words::count(group.nodes_unheard, "node"));
    }
    if group.count > 0 { Text::worrying(said) } else { said.into() }
}

/// What was searched and what was not, so that no match cannot pass for "it did not happen".
pub(crate) fn footnote(summary: &Summary, is_wide: bool) -> Vec<String> {
    let coverage = &summary.coverage;
    let mut lines = Vec::new();
    let mut say = |lead: &str, text: String| {
        let hang = " ".repeat(lead.len());
        let options = textwrap::Options::new(FOOTNOTE_WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&hang)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        lines.extend(textwrap::wrap(&inert(&text), options).into_iter().map(String::from));
    };
    if coverage.matched > 0 || !summary.groups.is_empty() {
        say("", String::new());
    }
    say("", extent(coverage));
    let mut sources: Vec<_> = coverage.sources.iter().collect();
    sources.sort_by_key(|(_, count)| Reverse(**count));
    let sources: Vec<_> = sources
        .iter()
        .map(|(name, count)| format!("{name} ({})", words::grouped(**count)))
        .collect();
    if !sources.is_empty() {
        say("Sources:  ", words::some_of(&sources, if is_wide { usize::MAX } else { SOURCES_MAX }));
    }
    let shown = coverage.lapses.len().min(if is_wide { usize::MAX } else { LAPSES_MAX });
    coverage.lapses[..shown].iter().for_each(|it| say("Missing:  ", lapse(it)));
    match (coverage.lapses.len() - shown) as u64 + coverage.lapses_omitted {
        0 => {}
        more if is_wide => say("Missing:  ", format!("{more} more; narrow the search to see them")),
        more => say("Missing:  ", format!("{more} more; see -o wide")),
    }
    if coverage.since.is_none_or(|since| since < coverage.horizon) {
        let horizon = words::moment(coverage.horizon);
        let kept = format!(
            "Nothing is kept that arrived before {horizon}, and less if the store is full."
        );
        say("Note:     ", kept);
    }
    coverage.notes.iter().for_each(|note| say("Note:     ", note.clone()));
    if let Some(token) = &summary.token {
        lines.push(format!("There are more. For the next page, add: --continue {token}"));
    }
    lines
}

fn extent(coverage: &Coverage) -> String {
    let found = match coverage.matched {
        0 => "No match".to_owned(),
        1 => "1 match".to_owned(),
        many => format!("{} matches, with repeats,", words::grouped(many)),
    };
    let from = match (coverage.since, coverage.oldest) {
        (Some(since), _) => words::moment(since),
        (None, Some(oldest)) => format!("the oldest, of {},", words::moment(oldest)),
        (None, None) => "the start of history".to_owned(),
    };
    format!(
        "{found} in {} and {} of {} in {}, from {from} to {}.",
        words::count(coverage.lines, "line"),
        words::count(coverage.events, "event report"),
        words::count(coverage.nodes, "node"),
        words::count(coverage.clusters, "cluster"),
        words::moment(coverage.until),
    )
}

fn lapse(lapse: &Lapse) -> String {
    let mut said = place(&lapse.cluster, lapse.node.as_deref());
    said.extend(lapse.source.as_ref().map(|source| format!(" {source}")));
    said += &format!(": {}", if lapse.reason.is_empty() { NONE } else { &lapse.reason });
    said.extend(lapse.count.map(|count| format!(" ({} lost)", words::grouped(count))));
    said.extend(lapse.first.zip(lapse.last).map(|(first, last)| match first == last {
        true => format!(", at {}", words::moment(first)),
        false => format!(", {} to {}", words::moment(first), words::moment(last)),
    }));
    said
}

/// The part of `pattern` around the character `at`, and a line that points at it.
pub(crate) fn caret(pattern: &str, at: usize) -> [String; 2] {
    const REACH: usize = 36;
    let (pattern, start) = (inert(pattern), at.saturating_sub(REACH));
    let part = |length| pattern.chars().skip(start).take(length).collect::<String>();
    let lead = if start > 0 { " …" } else { "  " };
    [format!("{lead}{}", part(2 * REACH)), format!("  {}^", " ".repeat(part(at - start).width()))]
}

#[cfg(test)]
mod tests {
    use fleetdiag_proto::v1;

    use super::*;

    #[test]
    fn a_match_is_coloured_and_the_rest_of_its_line_is_inert() {
        let spans = vec![v1::search_match::Span { start: 5, end: 9 }];
        let found =
            v1::SearchMatch { text: "link down\x1b[2J".into(), spans, ..Default::default() };
        let mut page = Page::new(None, false);
        matches(&mut page, &[found.try_into().unwrap()]);
        assert!(page.finish().ends_with("link \x1b[31mdown\x1b[0m\u{fffd}[2J\n"));
    }

    #[test]
    fn the_caret_counts_columns() {
        assert_eq!(caret("节点 (x", 3), ["  节点 (x", "       ^"]);
    }
}
