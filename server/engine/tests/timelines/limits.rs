//! Reporters that tell of things without end.

use std::sync::Arc;

use fleetdiag_engine::Engine;
use fleetdiag_model::Record;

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
