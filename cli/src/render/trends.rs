//! A node's numbers, each with its sparkline.

use std::collections::BTreeSet;

use fleetdiag_model::{NodeDetail, Trend, Trends, split_instance};
use jiff::SignedDuration;

use super::words::{self, NONE};
use super::{Page, Table, Text, spark};

const GAPS_SHOWN: usize = 5;
/// About what the columns between the name and the sparkline take, with their spacing.
const VALUES_WIDTH: usize = 48;

pub(super) fn draw(page: &mut Page, node: &NodeDetail) {
    let trend_of = |series: &str| node.trends.as_ref()?.series.get(series);
    // An interface's own numbers are in its row, unless they count something that went wrong.
    let is_shown = |series: &&String| {
        let has_risen =
            |trend: &Trend| trend.rate && trend.max.iter().flatten().any(|rate| *rate > 0.0);
        page.is_wide
            || !(series.starts_with("link.") && split_instance(series).1.is_some())
            || (!series.contains("bytes") && trend_of(series).is_some_and(has_risen))
    };
    let past = node.trends.iter().flat_map(|trends| trends.series.keys());
    let all: BTreeSet<_> = node.numbers.keys().chain(past).filter(is_shown).collect();
    let buckets = all.iter().find_map(|series| trend_of(series)).map_or(0, |trend| trend.max.len());
    let names_width = all.iter().map(|series| series.len()).max().unwrap_or(0);
    let room = page.width().saturating_sub(names_width + VALUES_WIDTH);
    let joined = (1..3).find(|joined| buckets / joined <= room).unwrap_or(3);

    let mut table = Table::new(&["NUMBER", "NOW", "LEAST", "MOST", "TREND"]).indented();
    for series in all {
        let now = node.numbers.get(series).map(|number| words::number(series, number.last));
        let cells = trend_of(series).map(|trend| cells(series, trend, joined));
        let cells = cells.unwrap_or_else(|| [NONE, NONE, ""].map(Text::from));
        table.row([series.into(), now.as_deref().unwrap_or(NONE).into()].into_iter().chain(cells));
    }
    page.gap();
    table.draw(page);
    node.trends.iter().for_each(|trends| legend(page, trends, joined));
}

/// Its least and greatest value, and a mark for each `joined` buckets.
fn cells(series: &str, trend: &Trend, joined: usize) -> [Text; 3] {
    let say = |value: Option<f64>| match value {
        Some(rate) if trend.rate => {
            let (unit, rounded) = (series.replace("_total", ""), (rate * 100.0).round() / 100.0);
            let rate = if rounded >= 100.0 { rate.round() } else { rounded };
            format!("{}/s", words::number(&unit, rate)).into()
        }
        Some(value) => words::number(series, value).into(),
        None => NONE.into(),
    };
    let (least, most) = (extreme(&trend.min, f64::min), extreme(&trend.max, f64::max));
    [say(least), say(most), spark::levels(&marks(trend, joined)).into()]
}

fn extreme(values: &[Option<f64>], pick: fn(f64, f64) -> f64) -> Option<f64> {
    values.iter().flatten().copied().reduce(pick)
}

/// For each mark the value that is farthest from the usual, so that a dip shows as a spike does.
/// Of a rate, only the peaks matter.
pub(crate) fn marks(trend: &Trend, joined: usize) -> Vec<Option<f64>> {
    let mut all: Vec<_> = trend.min.iter().chain(&trend.max).flatten().copied().collect();
    all.sort_by(f64::total_cmp);
    let usual = all.get(all.len() / 2).copied().unwrap_or_default();
    let mark = |(min, max)| {
        let (least, most) = (extreme(min, f64::min)?, extreme(max, f64::max)?);
        Some(if trend.rate || most - usual >= usual - least { most } else { least })
    };
    trend.min.chunks(joined).zip(trend.max.chunks(joined)).map(mark).collect()
}

fn legend(page: &mut Page, trends: &Trends, joined: usize) {
    let step = SignedDuration::from_millis((trends.bucket_seconds * joined as f64 * 1e3) as i64);
    let (since, until) = (words::moment(trends.period.since), words::moment(trends.period.until));
    let (step, gap) = (words::duration(step), spark::GAP);
    page.gap();
    page.prose(
        "  ",
        &format!("From {since} to {until}. A mark is the extreme of {step}; {gap} is no data."),
    );
    if trends.thinned {
        page.prose("  ", "Samples over two days old are interpolated between their extremes.");
    }
    let earlier = if page.is_wide { 0 } else { trends.gaps.len().saturating_sub(GAPS_SHOWN) };
    if earlier > 0 {
        page.line([Text::worrying(format!("  {}, then:", words::count(earlier, "earlier gap")))]);
    }
    for gap in &trends.gaps[earlier..] {
        let (lasted, since) =
            (words::duration(gap.until.duration_since(gap.since)), words::moment(gap.since));
        page.line([Text::worrying(format!("  No samples for {lasted}, from {since}"))]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_and_a_dip_both_survive_a_narrow_terminal() {
        let mut trend = Trend::default();
        (trend.min, trend.max) = (vec![Some(5.0); 12], vec![Some(5.0); 12]);
        (trend.max[1], trend.min[4]) = (Some(9.0), Some(2.0));
        trend.min[6..9].fill(None);
        trend.max[6..9].fill(None);
        assert_eq!(spark::levels(&marks(&trend, 3)), "█▁·▄");
    }
}
