//! Copies a node's samples around an incident out of history, which goes long before the incident.

use fleetdiag_model::{Body, Capture, CaptureState, Incident, IncidentState, KeptSample};
use fleetdiag_store::{Content, Result, Scan, Store};
use jiff::{SignedDuration, Timestamp};

/// Samples are kept from so long before the start, and closely until as long after it.
const BEFORE: SignedDuration = SignedDuration::from_mins(30);
/// They are kept until so long after the end, and closely from as long before it.
const AFTER: SignedDuration = SignedDuration::from_mins(15);
/// Just under the agents' usual interval.
const SPACING_MIN: SignedDuration = SignedDuration::from_secs(9);
/// In between, about so many are kept.
const MIDDLE_SAMPLES: i32 = 240;
const SERIES_MAX: usize = 512;
/// Of 4 MiB each, for each of the two stretches that one look reads.
const PAGES_MAX: usize = 16;
/// Between looks in an incident's first [`SLOW_INTERVAL`]. It also gives a node that has just come
/// back the time to deliver its backlog.
const QUICK_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
const SLOW_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// What one look at history found.
pub(super) struct Look {
    /// All that is to be kept, if that has changed.
    pub(super) samples: Option<Vec<KeptSample>>,
    /// There will be no more.
    pub(super) is_last: bool,
}

pub(super) fn next_look(capture: &Capture, now: Timestamp) -> Timestamp {
    let is_young = now.duration_since(capture.requested) < SLOW_INTERVAL;
    shifted(now, if is_young { QUICK_INTERVAL } else { SLOW_INTERVAL })
}

/// Adds what history has gained since the capture's last sample.
pub(super) async fn look(
    store: &dyn Store,
    capture: &Capture,
    incident: &Incident,
    now: Timestamp,
) -> Result<Look> {
    let began = incident.started.unwrap_or(capture.requested);
    let ended = incident.ended.unwrap_or(capture.requested);
    let end = (incident.state != IncidentState::Open).then(|| shifted(ended, AFTER));
    let until = end.unwrap_or(now).min(now);

    let mut samples = match store.kept_samples(capture).await {
        Err(fleetdiag_store::Error::Damaged { .. }) => Vec::new(),
        other => other?,
    };
    let last = samples.last().map(|sample| sample.time);
    let since = last.unwrap_or(shifted(began, -BEFORE));
    // A scan runs backwards, and a long one must not give up before it has reached the start.
    let onset = shifted(began, BEFORE).max(since).min(until);
    for (since, until) in [(since, onset), (onset, until)].into_iter().filter(|(a, b)| a < b) {
        let mut scan = Scan::new(capture.cluster.clone())
            .about(Some(capture.node.to_string()))
            .only(Content::Samples)
            .between(Some(since), Some(until));
        for _ in 0..PAGES_MAX {
            let page = store.scan(scan.clone()).await?;
            for entry in page.entries {
                samples.extend(entry.into_corrected_records().filter_map(|record| {
                    let Body::Sample(sample) = &record.body else { return None };
                    let values = sample.iter().take(SERIES_MAX);
                    let values = values.map(|(series, value)| (series.to_owned(), value));
                    Some(KeptSample::new(record.time?, values.collect()))
                }));
                tokio::task::consume_budget().await;
            }
            thin(&mut samples, began);
            scan.before = page.next;
            if scan.before.is_none() {
                break;
            }
        }
    }
    let is_delivering = capture.state == CaptureState::Pending
        || capture.received.is_some_and(|time| now.duration_since(time) < QUICK_INTERVAL);
    Ok(Look {
        samples: Some(samples).filter(|samples| samples.last().map(|it| it.time) != last),
        is_last: !is_delivering && end.is_some_and(|end| end <= now),
    })
}

/// Sorts samples, and spaces them so that an incident of any length keeps under 1,000.
fn thin(samples: &mut Vec<KeptSample>, began: Timestamp) {
    samples.sort_by_key(|sample| sample.time);
    let Some(last) = samples.last().map(|sample| sample.time) else { return };
    let wide = (last.duration_since(began) / MIDDLE_SAMPLES).max(SPACING_MIN);
    samples.dedup_by(|sample, kept| {
        let is_close = sample.time.duration_since(began).abs() <= BEFORE
            || last.duration_since(sample.time) <= AFTER * 2;
        sample.time.duration_since(kept.time) < if is_close { SPACING_MIN } else { wide }
    });
}

fn shifted(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_incident_keeps_its_start_and_its_end_closely() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let seconds = (-1800..=7 * 86_400).step_by(10);
        let mut samples = seconds.map(|second| KeptSample::new(at(second), [].into())).collect();
        thin(&mut samples, at(0));
        assert!((700..1000).contains(&samples.len()), "{}", samples.len());
        assert_eq!(samples[360].time, at(1800));
        assert_eq!(samples[samples.len() - 181].time, at(7 * 86_400 - 1800));
    }
}
