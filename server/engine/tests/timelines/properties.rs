//! What must not change the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetdiag_engine::{Engine, Snapshot};
use fleetdiag_model::{Body, Entity, Incident, Record};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::stage::*;

const NOW: i64 = 900;

/// A history in which faults begin, spread and end on three nodes, in order of time.
fn history() -> impl Strategy<Value = Vec<Record>> {
    let happening = (0..9, select(&["a", "b", "c"][..]), 1..40i64);
    vec(happening, 1..22).prop_map(|happenings| {
        let mut time = 0;
        let record = |(kind, name, pause): (i32, &str, i64)| {
            time += pause;
            let pod = format!("pod/openshift-etcd/installer-1-{name}");
            let record = match kind {
                0 => line(name, NO_CNI),
                1 => line(name, "nf_conntrack: table full, dropping packet"),
                2 => failing(name, "runtime.status", "down"),
                3 => ok(name, "runtime.status"),
                4 => node(name, "False", time),
                5 => node(name, "True", time),
                6 => event(&pod, 0, time.unsigned_abs(), NO_ADDRESS),
                7 => object(&pod, |_| ()).on(name),
                _ => degraded("etcd", time, ""),
            };
            record.at(at(time))
        };
        happenings.into_iter().map(record).collect()
    })
}

/// Roots, effects and intervals, live and as each kind of snapshot.
fn answers(records: &[Record]) -> Vec<String> {
    let mut engines = [
        Engine::new("lab", Arc::clone(&CATALOGUE)),
        Engine::for_snapshot("lab", Arc::clone(&CATALOGUE), Snapshot::whole(at(NOW))),
        Engine::for_snapshot("lab", Arc::clone(&CATALOGUE), Snapshot::excerpt(at(NOW))),
    ];
    let answer = |engine: &mut Engine| {
        records.iter().for_each(|record| engine.observe(&reporter_of(record), record));
        let describe = |incident: &Incident| {
            let findings = incident
                .findings()
                .map(|f| (&f.cause, &f.because, &f.entities, f.started, f.ended));
            format!(
                "{} {} {} {:?}",
                incident.state,
                incident.severity,
                incident.confidence,
                Vec::from_iter(findings)
            )
        };
        engine.advance(at(NOW)).iter().map(describe).collect::<Vec<_>>().join("\n")
    };
    engines.iter_mut().map(answer).collect()
}

/// The states of one check or object have one reporter, and so cannot overtake each other.
fn with_states_in_order(mut records: Vec<Record>) -> Vec<Record> {
    let holder = |record: &Record| match &record.body {
        Body::Check(check) => Some(format!("{:?} {}", record.node, check.key())),
        Body::Object(object) => Some(object.entity.to_string()),
        _ => None,
    };
    for first in 0..records.len() {
        for later in first + 1..records.len() {
            let is_same =
                holder(&records[first]).is_some_and(|own| Some(own) == holder(&records[later]));
            if is_same && records[later].time < records[first].time {
                records.swap(first, later);
            }
        }
    }
    records
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arrival_order((ordered, shuffled) in history().prop_flat_map(|h| (Just(h.clone()), Just(h).prop_shuffle()))) {
        prop_assert_eq!(answers(&ordered), answers(&with_states_in_order(shuffled)));
    }

    #[test]
    fn repeated_delivery(history in history(), repeats in vec(any::<Index>(), 1..20)) {
        let again = repeats.iter().map(|index| index.get(&history));
        let repeated: Vec<_> = history.iter().chain(again).cloned().collect();
        prop_assert_eq!(answers(&history), answers(&repeated));
    }

    #[test]
    fn unrelated_noise(history in history(), noise in vec((any::<Index>(), 0..NOW, "error: [xyz0-9 ]{1,30}"), 1..40)) {
        let mut noisy = history.clone();
        for (place, time, text) in noise {
            // A node that is heard of for the first time would be news.
            let mut record = line("", &text).at(at(time));
            record.node.clone_from(&place.get(&history).node);
            noisy.insert(place.index(noisy.len()), record);
        }
        prop_assert_eq!(answers(&history), answers(&noisy));
    }
}

/// Each incident's id, with its root's cause and entities.
fn roots(stage: &Stage) -> BTreeMap<String, (String, BTreeSet<Entity>)> {
    let root = |Incident { id, root, .. }: &Incident| {
        (id.clone(), (root.cause.clone(), root.entities.iter().cloned().collect()))
    };
    stage.incidents().into_iter().map(root).collect()
}

proptest! {
    // Each case is played second by second, so there are few, and always the same.
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 50,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Else whoever is on call would be paged again for a part of what they have seen.
    #[test]
    fn time_alone_takes_no_root_out_of_its_incident(history in history()) {
        let mut stage = Stage::new();
        for record in history {
            let pause = record.time.unwrap().duration_since(at(stage.now)).as_secs();
            stage.wait(pause).see(record);
        }
        let before = roots(stage.wait(1));
        let mut new = roots(stage.wait(700));
        new.retain(|id, _| !before.contains_key(id));
        for (id, (cause, entities)) in &before {
            for (other_cause, others) in new.values() {
                prop_assert!(other_cause != cause || entities.is_disjoint(others), "{id} came apart");
            }
        }
    }
}
