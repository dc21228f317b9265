//! Values that several harnesses start from, and the check that all their records share.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fleetdiag_engine::{Catalogue, Engine};
use fleetdiag_model::{Batch, Body, ClockReading, Record, Reporter, SignedDuration, Timestamp};
use fleetdiag_proto::v1;

const TEXT_BYTES_MAX: usize = 8 << 10;

pub(crate) fn now() -> Timestamp {
    "2031-03-10T12:00:00Z".parse().expect("a time")
}

/// Records of every sort.
pub(crate) fn records() -> Vec<Record> {
    let lines = include_str!("../seeds/records.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).expect("a record")).collect()
}

pub(crate) fn batch(records: Vec<Record>) -> Batch {
    let closed = ClockReading::new(now(), "b1", Duration::ZERO);
    Batch::new(1, closed, records)
}

pub(crate) fn built_in_catalogue() -> Arc<Catalogue> {
    static BUILT_IN: LazyLock<Arc<Catalogue>> =
        LazyLock::new(|| Arc::new(Catalogue::built_in().expect("the built-in catalogue")));
    Arc::clone(&BUILT_IN)
}

/// An engine that has seen `records`, and has then taken a step at once and one later.
pub(crate) fn diagnose(catalogue: Arc<Catalogue>, records: &[Record]) -> Engine {
    let mut engine = Engine::new("prod", catalogue);
    for record in records {
        let node = record.node.as_ref().and_then(|node| node.parse().ok());
        engine.observe(&node.map_or(Reporter::Watcher, Reporter::Node), record);
    }
    engine.advance(now());
    engine.advance(now() + SignedDuration::from_mins(1));
    engine
}

/// A parser's records keep to their bound, and the server takes them as they are.
pub(crate) fn check_records(records: &[Record]) {
    for record in records {
        if let Body::Line(line) = &record.body {
            assert!(line.text.len() <= TEXT_BYTES_MAX, "a line of {} bytes", line.text.len());
        }
        let sent = batch(vec![record.clone()]);
        assert_eq!(Batch::try_from(v1::Batch::from(sent.clone())), Ok(sent));
    }
}
