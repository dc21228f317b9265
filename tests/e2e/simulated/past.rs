//! `--at` gives what was seen live.

use fleetdiag_model::{SignedDuration, Timestamp};
use fleetdiag_sim::{Fault, SimulatedFleet, Simulation};
use serde_json::Value;
use tokio::task::block_in_place;

use super::{END, Misses};
use crate::harness::Sandbox;

const THINNED_AFTER: SignedDuration = SignedDuration::from_hours(48);
const SPARED: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Seen {
    question: String,
    time: Timestamp,
    answer: Value,
}

/// Plays the whole history, and stops to ask in the midst of three scenes' faults.
pub(super) async fn watch(
    fleet: &SimulatedFleet,
    simulation: &mut Simulation<'_>,
    sandbox: &Sandbox,
) -> Vec<Seen> {
    let mut seen = Vec::new();
    for fault in [Fault::Lockup, Fault::FullTable, Fault::NoSubnet] {
        let planted = fleet.planted().iter().find(|planted| planted.fault == fault).unwrap();
        simulation.play_until(planted.began + SignedDuration::from_mins(4)).await.unwrap();
        let own = [format!("node {}", planted.node), format!("net --cluster {}", planted.cluster)];
        for question in ["status", "nodes", "incidents --all"].map(String::from).iter().chain(&own)
        {
            let answer = block_in_place(|| sandbox.ask(question));
            seen.push(Seen { question: question.clone(), time: simulation.now(), answer });
        }
    }
    simulation.play_until(fleet.end()).await.unwrap();
    seen
}

pub(super) fn check(seen: &[Seen], sandbox: &Sandbox) -> Misses {
    let miss = |Seen { question, time, answer }: &Seen| {
        let question = format!("{question} --at {time}");
        let mut answers = [answer.clone(), sandbox.ask(&question)];
        if END.parse::<Timestamp>().unwrap().duration_since(*time) > THINNED_AFTER {
            answers.iter_mut().for_each(leave_what_thinning_keeps);
        }
        difference(&answers[0], &answers[1]).map(|place| format!("{question}: {place}"))
    };
    seen.iter().filter_map(miss).collect()
}

/// Thinning cuts the times of a node's rounds to seconds, and interpolates some of its numbers.
fn leave_what_thinning_keeps(answer: &mut Value) {
    match answer {
        Value::Object(fields) => {
            fields.get_mut("trends").into_iter().for_each(blur_trends);
            fields.values_mut().for_each(leave_what_thinning_keeps);
        }
        Value::Array(items) => items.iter_mut().for_each(leave_what_thinning_keeps),
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                *answer = time.as_second().into();
            }
        }
        _ => {}
    }
}

/// The hour before an incident is spared. Of an earlier bucket, it stays whether it has a number.
fn blur_trends(trends: &mut Value) {
    trends.as_object_mut().unwrap().remove("thinned");
    let spared = (SPARED.as_secs_f64() / trends["bucket_seconds"].as_f64().unwrap()) as usize;
    assert!(spared > 0, "no number would be compared");
    for trend in trends["series"].as_object_mut().unwrap().values_mut() {
        for extreme in ["min", "max"] {
            for bucket in trend[extreme].as_array_mut().unwrap().iter_mut().rev().skip(spared) {
                *bucket = bucket.is_number().into();
            }
        }
    }
}

/// The path to the first value that differs, and both values.
fn difference(live: &Value, past: &Value) -> Option<String> {
    match (live, past) {
        (Value::Object(live), Value::Object(past)) if live.keys().eq(past.keys()) => live
            .iter()
            .find_map(|(key, value)| Some(format!(".{key}{}", difference(value, &past[key])?))),
        (Value::Array(live), Value::Array(past)) if live.len() == past.len() => (0..live.len())
            .find_map(|at| Some(format!("[{at}]{}", difference(&live[at], &past[at])?))),
        _ => (live != past).then(|| format!(" was {live}, and is told as {past}")),
    }
}
