//! What is over stays over.

use crate::stage::*;

const LOCKUP: &str = "watchdog: BUG: soft lockup - CPU#3 stuck for 23s! [kworker/3:1:8812]";

fn is_locked_up(stage: &Stage) -> bool {
    stage.stories().iter().any(|story| story.starts_with("kernel.soft-lockup@a"))
}

/// Stops the agent of `a` for so long, and says whether the lockup was open at any time after.
fn reopens_with_an_absence(stage: &mut Stage, seconds: i64) -> bool {
    stage.agents.retain(|agent| *agent != "a");
    stage.wait(seconds).agents.push("a");
    (0..10).filter(|_| is_locked_up(stage.wait(1))).count() > 0
}

/// Returns it at the very second at which the lockup is resolved.
fn after_a_lockup() -> Stage {
    let mut stage = Stage::new();
    reopens_with_an_absence(&mut stage, 70);
    assert!(is_locked_up(stage.wait(3).repeat(&line("a", LOCKUP), 30)));
    assert!((0..3600).any(|_| !is_locked_up(stage.wait(1))));
    stage
}

#[test]
fn what_went_quiet_as_its_agent_left_does_not_reopen_when_that_returns() {
    assert!(!reopens_with_an_absence(&mut after_a_lockup(), 70));
}

#[test]
fn what_went_quiet_does_not_reopen_however_often_its_agent_is_away_afterwards() {
    let mut stage = after_a_lockup();
    stage.wait(30);
    for absence in 1..=10 {
        assert!(!reopens_with_an_absence(&mut stage, 70), "absence {absence}");
    }
}

#[test]
fn what_went_quiet_reopens_with_a_line_that_comes_late() {
    let mut stage = after_a_lockup();
    let late = line("a", LOCKUP).at(at(stage.now - 1));
    assert!(is_locked_up(stage.see(late).wait(1)));
}

#[test]
fn what_a_fault_ruled_out_does_not_come_up_once_the_fault_is_forgotten() {
    let mut stage = Stage::new();
    // Its empty samples would end the series.
    stage.agents.retain(|agent| *agent != "b");
    stage.see(failing("b", "runtime.status", "down"));
    stage.repeat(&number("b", "kubelet.pleg_age_seconds", 77.0), 120);
    stage.see(ok("b", "runtime.status"));
    stage.repeat(&number("b", "kubelet.pleg_age_seconds", 1.0), 45 * 60);
    assert_eq!(stage.stories(), ["(runtime.down@b)"]);
}

#[test]
fn nor_does_what_it_ruled_out_of_a_pod_that_only_its_object_places() {
    let waiting = "still waiting for readinessindicatorfile";
    let mut stage = Stage::new();
    stage.see(object("pod/shop/web", |_| ()).on("b"));
    stage.see(failing("b", "cni.binaries", "missing"));
    for count in 1..=30 {
        stage.see(event("pod/shop/web", 0, count, waiting)).wait(10);
    }
    stage.see(ok("b", "cni.binaries")).wait(45 * 60);
    assert_eq!(stage.stories(), ["(cni.binary-missing@b)"]);
}
