//! Reporters that tell of things without end.

use std::sync::Arc;

use fleetdiag_engine::Engine;
use fleetdiag_model::{Check, CheckState, Record};

use crate::stage::*;

fn complaint(pod: usize) -> Record {
    line("a", &format!(r#""Failed to create sandbox for pod" err="boom" pod="shop/web-{pod}""#))
}

/// As "reporter limit".
fn refusals(engine: &Engine) -> Vec<String> {
    let all = engine.refusals().into_iter();
    all.flat_map(|(who, own)| own.into_iter().map(move |it| format!("{who} {}", it.limit)))
        .collect()
}

fn blind_spots(stage: &Stage) -> Vec<String> {
    stage.engine.status(at(stage.now)).blind_spots.into_iter().map(|it| it.reason).collect()
}

#[test]
fn an_agent_that_names_pods_without_end_crowds_out_no_node() {
    let mut stage = Stage::new();
    for pod in 0..6000 {
        stage.see(complaint(pod));
    }
    stage.see(failing("a", "runtime.status", "down")).see(failing("b", "net.forwarding", "off"));
    let stories = stage.wait(15).stories().join(" ");
    assert!(
        ["runtime.down@a", "net.forwarding-disabled@b"].iter().all(|it| stories.contains(it)),
        "{stories}"
    );
    assert_eq!(refusals(&stage.engine), ["node/a agent_troubles"]);
    assert_eq!(
        blind_spots(&stage),
        [
            "1000 records from node/a are stored but not diagnosed, past the limit of 5000 things in \
          trouble for one agent"
        ]
    );
    let counts = stage.engine.nodes(at(stage.now)).into_iter().map(|it| it.blind_spots.len());
    assert_eq!(Vec::from_iter(counts), [1, 0, 0]);
}

#[test]
fn a_restart_gives_an_agent_no_fresh_room() {
    let mut stage = Stage::new();
    for pod in 0..5000 {
        stage.see(complaint(pod));
    }
    let checkpoint = stage.engine.checkpoint().unwrap();
    stage.engine = Engine::restore("lab", Arc::clone(&CATALOGUE), &checkpoint).unwrap();
    assert!(refusals(&stage.see(complaint(0)).engine).is_empty());
    assert_eq!(refusals(&stage.see(complaint(5000)).engine), ["node/a agent_troubles"]);
}

#[test]
fn a_watcher_that_names_pods_without_end_crowds_out_no_node() {
    let mut stage = Stage::new();
    for pod in 0..50_000 {
        stage.see(event(
            &format!("pod/shop/web-{pod}"),
            0,
            1,
            "Failed to create pod sandbox: boom",
        ));
    }
    stage
        .see(node("c", "False", -100))
        .see(line("b", "watchdog: BUG: soft lockup - CPU#3 stuck for 23s!"));
    let stories = stage.wait(1).stories().join(" ");
    assert!(["kernel.soft-lockup@b", "@c"].iter().all(|it| stories.contains(it)), "{stories}");
    assert_eq!(refusals(&stage.engine), ["watcher watcher_troubles"]);
}

#[test]
fn a_refusal_ends_an_hour_after_its_last_record() {
    let mut stage = Stage::new();
    for (node, checks) in [("a", 300), ("b", 260)] {
        for number in 0..checks {
            stage.see(ok(node, &format!("own.check-{number}")));
        }
    }
    assert_eq!(
        blind_spots(&stage),
        [
            "50 records, 45 of them from node/a, are stored but not diagnosed, past the limit of 256 \
          checks for one agent"
        ]
    );
    stage.wait(1800).see(ok("b", "own.another")).wait(1810);
    assert_eq!(refusals(&stage.engine), ["node/b checks"]);
    assert!(refusals(&stage.wait(1800).engine).is_empty() && blind_spots(&stage).is_empty());
}

#[test]
fn pods_that_come_and_go_revise_an_incident_ever_more_slowly_but_a_new_cause_at_once() {
    let mut stage = Stage::new();
    for pod in 0..600 {
        stage.see(line("a", NO_ADDRESS));
        stage.see(complaint(pod + 12)).see(complaint(pod + 6)).see(complaint(pod)).wait(1);
    }
    assert!((20..100).contains(&stage.revisions), "{}", stage.revisions);
    let before = stage.revisions;
    stage.see(failing("a", "runtime.status", "down")).wait(15);
    assert!(stage.revisions > before && stage.stories().concat().contains("runtime.down@a"));
}

#[test]
fn what_is_kept_of_an_agent_is_bounded_in_bytes() {
    let (mut stage, huge) = (Stage::new(), "x".repeat(120_000));
    for pod in 0..100 {
        let mut record = complaint(pod);
        record.source = format!("{pod}{huge}");
        let wordy = Check::new(format!("own.check-{pod}"), CheckState::Ok, &huge);
        stage.see(record).see(Record::new("agent", wordy).on("a"));
    }
    assert_eq!(refusals(&stage.wait(1).engine), ["node/a name_length"]);
    assert!(stage.engine.checkpoint().unwrap().len() < 500_000);

    // Each source of each pod is evidence of its own.
    for source in 0..20 {
        for pod in 0..4000 {
            let mut record = complaint(pod);
            record.source = format!("{source}{}", &huge[..1000]);
            record.time =
                Some(at(stage.now) + fleetdiag_model::SignedDuration::from_millis(source));
            stage.see(record);
        }
        stage.wait(1);
    }
    assert!(stage.engine.checkpoint().unwrap().len() < 80 << 20);
    assert_eq!(refusals(&stage.see(complaint(0)).engine), ["node/a name_length"]);
    assert_eq!(refusals(&stage.see(complaint(4000)).engine)[0], "node/a agent_evidence");
}

#[test]
fn objects_are_bounded_in_bytes_and_can_still_be_deleted() {
    let (mut stage, huge) = (Stage::new(), "x".repeat(1 << 20));
    let pod = |number: u32, is_deleted| {
        object(&format!("pod/shop/web-{number}"), |it| match is_deleted {
            true => it.deleted = true,
            false => drop(it.annotations.insert("note".into(), huge.clone())),
        })
    };
    for number in 0..513 {
        stage.see(pod(number, false));
    }
    let knows = |stage: &Stage| stage.engine.knows(&"pod/shop/web-512".parse().unwrap());
    assert!(refusals(&stage.engine) == ["watcher object_size"] && !knows(&stage));
    stage.see(node("a", "Unknown", -100)).wait(1);
    assert_eq!(stage.stories().len(), 1, "a known object may still grow");
    assert!(knows(stage.see(pod(0, true)).see(pod(512, false))));
}
