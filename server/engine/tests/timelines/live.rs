//! Incidents over time.

use std::sync::Arc;

use fleetdiag_engine::Engine;
use fleetdiag_model::{
    Change, Check, CheckState, Confidence, Entity, Event, Health, Kind, Listing, Record, Severity,
};

use crate::stage::*;

const NOTHING: [&str; 0] = [];

fn health(stage: &Stage, node: &str) -> Health {
    stage.engine.node(node, at(stage.now)).expect("a known node").report.health
}

#[test]
fn a_fault_and_its_effect_are_one_incident_that_resolves_by_itself() {
    let mut stage = Stage::new();
    stage.see(failing("b", "runtime.status", "down")).wait(30).see(node("b", "False", 30)).wait(30);
    assert_eq!(stage.stories(), ["runtime.down@b > node.not-ready"]);
    let incident = stage.only();
    assert_eq!((incident.severity, incident.confidence), (Severity::Warning, Confidence::High));
    assert_eq!((health(&stage, "a"), health(&stage, "b")), (Health::Healthy, Health::Failing));

    stage.see(ok("b", "runtime.status")).wait(10).see(node("b", "True", 70)).wait(1);
    assert_eq!(stage.stories(), ["(runtime.down@b > node.not-ready)"]);
    let resolved = stage.only();
    assert_eq!(
        (resolved.id, resolved.started, resolved.ended),
        (incident.id, Some(at(0)), Some(at(70)))
    );
    assert_eq!(health(&stage, "b"), Health::Healthy);
}

#[test]
fn complaints_about_a_running_pod_end_when_its_node_is_ready_again() {
    let complaint = "network is not ready: container runtime network not ready: NetworkReady=false";
    let mut stage = Stage::new();
    stage.see(failing("b", "cni.config", "invalid")).see(node("b", "False", 0)).wait(60);
    stage.see(event("pod/shop/web-1", 0, 25, complaint).on("b")).wait(5);
    stage.see(ok("b", "cni.config")).see(node("b", "True", 65)).wait(5);
    assert_eq!(stage.stories(), ["(cni.config-invalid@b > node.not-ready > pod.sandbox-failed)"]);
}

#[test]
fn a_restart_of_a_few_seconds_is_no_incident() {
    let mut stage = Stage::new();
    stage
        .see(failing("a", "kubelet.health", "down"))
        .wait(6)
        .see(ok("a", "kubelet.health"))
        .wait(60);
    assert_eq!(stage.stories(), NOTHING);
}

#[test]
fn two_stray_lines_are_not_a_fault_that_lasts() {
    let mut stage = Stage::new();
    stage.see(line("a", NO_CNI)).wait(90).see(line("a", NO_CNI)).wait(30);
    assert_eq!(stage.stories(), NOTHING);
}

#[test]
fn a_good_check_outweighs_what_is_said() {
    let mut stage = Stage::new();
    stage.see(ok("a", "runtime.status")).wait(10);
    for node in ["a", "b"] {
        stage.repeat(&line(node, "Cannot connect to the Docker daemon"), 90);
    }
    assert_eq!(stage.stories(), ["runtime.down@b"]);
}

#[test]
fn installers_without_a_sandbox_on_two_nodes_explain_a_degraded_etcd() {
    let mut stage = Stage::new();
    stage.wait(30);
    for name in ["a", "b"] {
        let pod = format!("pod/openshift-etcd/installer-3-{name}");
        stage.see(
            object(&pod, |pod| drop(pod.fields.insert("phase".into(), "Pending".into())))
                .on(name)
                .at(at(0)),
        );
        stage.see(event(&pod, 0, 3, NO_ADDRESS).on(name));
    }
    stage.see(degraded("etcd", 30, "")).wait(20);
    let chain = "cni.ip-exhausted@a+b > pod.sandbox-failed > staticpod.installer-failing > operator.degraded";
    assert_eq!(stage.stories(), [chain]);
    assert_eq!(stage.only().severity, Severity::Critical);
}

#[test]
fn a_symptom_that_shows_a_moment_before_its_cause_opens_no_incident_of_its_own() {
    let mut stage = Stage::new();
    stage.see(node("a", "False", 0)).wait(8).see(failing("a", "cni.config", "missing")).wait(10);
    assert_eq!(stage.stories(), NOTHING);
    assert_eq!(stage.wait(10).stories(), ["cni.config-missing@a > node.not-ready"]);
}

#[test]
fn a_symptom_that_is_logged_once_opens_when_its_wait_is_over() {
    let mut stage = Stage::new();
    stage.see(line("a", "PLEG is not healthy: pleg was last seen active 3m4s ago"));
    assert_eq!(stage.wait(20).stories(), NOTHING);
    assert_eq!(stage.wait(15).stories(), ["kubelet.pleg-unhealthy@a"]);
}

#[test]
fn unrelated_faults_at_one_time_stay_apart() {
    let mut stage = Stage::new();
    stage.see(failing("a", "runtime.status", "down")).see(failing("b", "cni.config", "missing"));
    stage.see(node("b", "False", 0)).wait(30);
    assert_eq!(stage.stories(), ["cni.config-missing@b > node.not-ready", "runtime.down@a"]);
}

#[test]
fn deeper_evidence_that_comes_late_re_roots_an_incident_and_keeps_its_id() {
    let mut stage = Stage::new();
    stage.see(node("a", "False", 0)).wait(60);
    let symptom = stage.only();
    assert_eq!(
        (symptom.root.cause.as_str(), symptom.confidence),
        ("node.not-ready", Confidence::Low)
    );

    stage.see(failing("a", "cni.config", "invalid").at(at(-5))).wait(1);
    assert_eq!(stage.stories(), ["cni.config-invalid@a > node.not-ready"]);
    assert_eq!(stage.only().id, symptom.id);
}

#[test]
fn incidents_that_turn_out_to_be_one_leave_an_alias() {
    let mut stage = Stage::new();
    stage.see(failing("a", "cni.pool", "exhausted")).wait(20);
    let first = stage.only().id;
    stage.see(degraded("dns", 20, "")).wait(40);
    assert_eq!(stage.incidents().len(), 2);

    stage.see(event("pod/openshift-dns/dns-default-x7k2p", 5, 4, NO_ADDRESS).on("a")).wait(1);
    assert_eq!(stage.stories(), ["cni.ip-exhausted@a > pod.sandbox-failed > operator.degraded"]);
    assert_eq!((stage.only().id, stage.only().aliases.len()), (first, 1));
}

#[test]
fn a_fault_that_returns_soon_reopens_and_one_that_returns_late_is_new() {
    let mut stage = Stage::new();
    let fail_and_mend = |stage: &mut Stage, rest| {
        stage
            .see(failing("a", "runtime.status", "down"))
            .wait(30)
            .see(ok("a", "runtime.status"))
            .wait(rest);
    };
    fail_and_mend(&mut stage, 300);
    fail_and_mend(&mut stage, 1200);
    assert_eq!(stage.stories(), ["(runtime.down@a)"]);
    fail_and_mend(&mut stage, 5);
    assert_eq!(stage.stories(), ["(runtime.down@a)", "(runtime.down@a)"]);
}

#[test]
fn an_event_that_is_counted_up_much_later_does_not_bridge_the_time_between() {
    let mut stage = Stage::new();
    let not_ready = |count| {
        let mut event =
            Event::new(Entity::node("a"), "NodeNotReady", "Node a status is now: NodeNotReady");
        (event.first, event.count) = (Some(at(0)), count);
        Record::new("api", event)
    };
    stage
        .see(failing("a", "runtime.status", "down"))
        .see(node("a", "False", 0))
        .see(not_ready(1))
        .wait(60);
    stage.see(ok("a", "runtime.status")).see(node("a", "True", 60)).wait(1240);
    stage
        .see(failing("a", "cni.config", "missing"))
        .see(node("a", "False", 1300))
        .see(not_ready(2))
        .wait(60);
    assert_eq!(
        stage.stories(),
        ["(runtime.down@a > node.not-ready)", "cni.config-missing@a > node.not-ready"]
    );
}

#[test]
fn a_fault_that_has_ended_does_not_explain_the_next() {
    let mut stage = Stage::new();
    stage
        .see(failing("a", "runtime.status", "down"))
        .wait(30)
        .see(ok("a", "runtime.status"))
        .wait(5);
    stage.see(failing("a", "kubelet.health", "down")).wait(30);
    assert_eq!(stage.stories(), ["(runtime.down@a)", "kubelet.down@a"]);
}

#[test]
fn a_reserved_name_explains_a_missing_socket_only_if_it_is_the_ovs_pod_s_on_that_node() {
    let stories = |pod: &str, node: &str| {
        let mut stage = Stage::new();
        let reserved = "error reserving pod name x for id 1: name is reserved";
        stage
            .see(failing("a", "ovs.socket", "missing"))
            .wait(30)
            .see(event(pod, 0, 5, reserved).on(node))
            .wait(1);
        stage.stories()
    };
    assert_eq!(
        stories("pod/openshift-sdn/ovs-x7k2p", "a"),
        ["runtime.name-reserved@a > ovs.unavailable"]
    );
    assert_eq!(
        stories("pod/openshift-sdn/ovs-x7k2p", "b"),
        ["ovs.unavailable@a", "runtime.name-reserved@b"]
    );
    assert_eq!(
        stories("pod/shop/ovs-x7k2p", "a"),
        ["ovs.unavailable@a", "runtime.name-reserved@a"]
    );
}

#[test]
fn a_new_node_has_time_to_start_but_not_for_ever() {
    let stories_after = |seconds| {
        let mut stage = Stage::new();
        stage.agents.push("new");
        stage.see(object("node/new", |node| {
            (node.created, node.conditions) =
                (Some(at(0)), vec![condition("Ready", "False", 0, NO_CNI)]);
        }));
        stage.repeat(&line("new", NO_CNI), seconds).stories()
    };
    assert_eq!(stories_after(240), NOTHING);
    assert_eq!(stories_after(330), ["cni.config-missing@new > node.not-ready"]);
}

#[test]
fn a_cordoned_node_may_reboot_but_not_stay_away() {
    let stories_after = |seconds| {
        let mut stage = Stage::new();
        stage.see(object("node/a", |node| {
            node.fields.insert("unschedulable".into(), "true".into());
            node.conditions = vec![condition("Ready", "Unknown", 0, "")];
        }));
        stage.see(failing("a", "kubelet.health", "down")).wait(seconds).stories()
    };
    assert_eq!(stories_after(600), NOTHING);
    assert_eq!(stories_after(1300), ["kubelet.down@a > node.not-ready"]);
}

#[test]
fn a_node_that_stops_posting_while_its_kubelet_answers_is_not_blamed_on_the_kubelet() {
    let mut stage = Stage::new();
    stage.see(node("a", "Unknown", 0)).wait(30);
    assert_eq!(stage.stories(), ["node.not-ready@a"]);
}

#[test]
fn silence_ends_a_finding_only_while_the_agent_is_there_to_hear_it() {
    let mut stage = Stage::new();
    stage.repeat(&line("a", NO_CNI), 60).agents.retain(|agent| *agent != "a");
    assert_eq!(stage.wait(3600).stories(), ["cni.config-missing@a", "node.silent@a"]);
    assert_eq!(health(&stage, "a"), Health::Silent);

    stage.agents.push("a");
    stage.wait(30).repeat(&line("a", NO_CNI), 10);
    assert_eq!(stage.stories(), ["(node.silent@a)", "cni.config-missing@a"]);
    assert_eq!(stage.wait(600).stories(), ["(cni.config-missing@a)", "(node.silent@a)"]);
}

#[test]
fn a_node_that_cannot_see_its_runtime_is_not_healthy() {
    let mut stage = Stage::new();
    stage
        .see(
            Record::new("agent", Check::new("runtime.status", CheckState::Blind, "denied")).on("a"),
        )
        .wait(1);
    assert_eq!((health(&stage, "a"), stage.stories().len()), (Health::Degraded, 0));
}

#[test]
fn a_ready_kubelet_vouches_for_the_runtime_of_a_restricted_agent() {
    let check = Check::new("runtime.status", CheckState::Blind, "unseen").because("restricted");
    let mut stage = Stage::new();
    stage.see(Record::new("agent", check).on("a")).see(node("a", "True", 0)).wait(1);
    assert_eq!(health(&stage, "a"), Health::Healthy);
}

#[test]
fn complaints_end_when_the_thing_that_failed_its_check_is_removed() {
    let complaint = line("a", "unix:/run/openvswitch/db.sock: database connection failed");
    let mut stage = Stage::new();
    stage.see(failing("a", "ovs.socket", "missing")).repeat(&complaint, 60);
    assert_eq!(stage.stories(), ["ovs.unavailable@a"]);
    stage.see(Record::new("agent", Check::new("ovs.socket", CheckState::Absent, "none")).on("a"));
    assert_eq!(stage.wait(5).stories(), ["(ovs.unavailable@a)"]);
}

#[test]
fn an_uplink_flaps_only_if_it_keeps_changing() {
    let stories_after = |losses, pause| {
        let mut stage = Stage::new();
        stage.agents.retain(|agent| *agent != "a");
        for changes in 0..=losses * 2 {
            stage
                .see(number("a", "link.carrier_changes_total[eth0]", f64::from(changes)))
                .wait(pause);
        }
        stage.stories()
    };
    assert_eq!(stories_after(1, 4), NOTHING);
    assert_eq!(stories_after(2, 25), NOTHING);
    assert_eq!(stories_after(2, 4), ["net.link-flapping@a"]);
    assert_eq!(stories_after(3, 25), ["net.link-flapping@a"]);
}

#[test]
fn a_limit_that_is_near_is_a_warning_that_grows_into_the_fault() {
    let mut stage = Stage::new();
    stage.agents.retain(|agent| *agent != "a");
    let warning = stage.repeat(&number("a", "conntrack.used", 0.9), 300).only();
    assert!(warning.title.contains("nearly full"), "{}", warning.title);
    let fault = stage.repeat(&number("a", "conntrack.used", 1.0), 30).only();
    assert_eq!((fault.id, fault.title.contains("nearly")), (warning.id, false));
}

#[test]
fn an_application_s_own_trouble_is_only_info_and_ends_with_its_pod() {
    let mut stage = Stage::new();
    let back_off = "back-off 5m0s restarting failed container=web";
    stage
        .see(object("pod/shop/web-0", |_| ()).on("a"))
        .see(event("pod/shop/web-0", -600, 9, back_off))
        .wait(5);
    assert_eq!((stage.only().severity, health(&stage, "a")), (Severity::Info, Health::Healthy));
    stage.see(Record::new("api", Listing::new(Kind::POD, at(4)))).wait(1);
    assert_eq!(stage.stories(), ["(pod.crash-looping@a)"]);
}

#[test]
fn an_unknown_fault_has_suspects_that_began_with_it_and_are_rare_elsewhere() {
    let mut stage = Stage::new();
    stage.see(line("a", "error: an old grumble")).wait(1800);
    stage
        .see(line("a", "error: an old grumble"))
        .see(line("a", "error: the frobnicator is wedged"));
    stage.see(line("a", "error: said by all")).see(line("b", "error: said by all"));
    stage.see(node("a", "False", 1800)).wait(30);
    let suspects: Vec<_> = stage.only().suspects.into_iter().map(|suspect| suspect.text).collect();
    assert_eq!(suspects, ["error: the frobnicator is wedged"]);
}

#[test]
fn a_fault_that_wanders_over_nodes_stays_one_incident_as_each_goes_quiet() {
    let mut stage = Stage::new();
    let lockup = |node| line(node, "watchdog: BUG: soft lockup - CPU#3 stuck for 23s!");
    stage.see(lockup("a")).wait(120).see(lockup("b")).wait(5);
    assert_eq!(stage.stories(), ["kernel.soft-lockup@a+b"]);
    assert_eq!(stage.wait(200).stories(), ["kernel.soft-lockup@a+b"]);
    assert_eq!(stage.wait(120).stories(), ["(kernel.soft-lockup@a+b)"]);

    stage.see(lockup("c")).wait(5);
    assert_eq!(stage.stories(), ["(kernel.soft-lockup@a+b)", "kernel.soft-lockup@c"]);
}

#[test]
fn a_node_that_recovers_stays_in_the_incident_that_another_joined_meanwhile() {
    let mut stage = Stage::new();
    stage.repeat(&line("a", NO_CNI), 120).wait(20).repeat(&line("b", NO_CNI), 120);
    stage.see(ok("a", "cni.config")).repeat(&line("b", NO_CNI), 600);
    assert_eq!(stage.stories(), ["cni.config-missing@a+b"]);
}

#[test]
fn only_changes_on_the_nodes_at_fault_are_shown() {
    let mut stage = Stage::new();
    for node in ["a", "b"] {
        stage.see(
            Record::new("agent", Change::new("mtu", "eth0", None, Some("1400".into()))).on(node),
        );
    }
    stage.wait(60).see(failing("a", "runtime.status", "down")).wait(30);
    let nodes: Vec<_> = stage.only().changes.into_iter().filter_map(|change| change.node).collect();
    assert_eq!(nodes, ["a"]);
}

#[test]
fn a_restored_engine_goes_on_with_the_same_incident() {
    let mut stage = Stage::new();
    stage.see(failing("a", "cni.config", "missing")).repeat(&line("a", NO_CNI), 60);
    let (before, revisions) = (stage.only(), stage.revisions);
    let checkpoint = stage.engine.checkpoint().unwrap();
    stage.engine = Engine::restore("lab", Arc::clone(&CATALOGUE), &checkpoint).unwrap();
    assert_eq!(stage.wait(5).revisions, revisions);
    stage.see(ok("a", "cni.config")).wait(1);
    assert_eq!(
        (stage.only().id, stage.stories()),
        (before.id, vec!["(cni.config-missing@a)".to_owned()])
    );

    let restore = |bytes: &[u8]| {
        Engine::restore("lab", Arc::clone(&CATALOGUE), bytes).unwrap_err().to_string()
    };
    assert!(restore(&checkpoint[..checkpoint.len() / 2]).contains("damaged"));
    assert!(restore(&[200, 0]).contains("format 200"));
}

#[test]
fn a_long_incident_is_revised_seldom_and_forgotten_once_it_is_over() {
    let mut stage = Stage::new();
    let before = stage.engine.checkpoint().unwrap().len();
    stage.repeat(&line("a", NO_CNI), 3600);
    assert!(stage.revisions < 25, "{} revisions", stage.revisions);
    stage.wait(5 * 3600);
    assert_eq!(stage.stories(), ["(cni.config-missing@a)"]);
    assert!(stage.engine.checkpoint().unwrap().len() < before + 64);
}

#[test]
fn a_log_is_not_credited_with_another_s_lines_in_a_long_incident() {
    let mut stage = Stage::new();
    let mut other = line("a", NO_CNI);
    other.source = "kubelet.log".into();
    for _ in 0..60 {
        stage.see(line("a", NO_CNI)).see(line("a", &format!("{NO_CNI}."))).wait(15);
        stage.see(other.clone()).wait(15);
    }
    let evidence = stage.wait(3600).only().root.evidence;
    assert_eq!((evidence[0].source.as_str(), evidence[0].count), ("journal", 120));
}

#[test]
fn events_that_a_new_watcher_sends_again_do_not_retell_an_old_incident() {
    let mut stage = Stage::new();
    let mut complaint = event("pod/shop/web-1", 0, 5, NO_ADDRESS).on("a");
    complaint.time = Some(at(60));
    stage.wait(60).see(complaint.clone()).wait(1500);
    let (told, revisions) = (stage.stories(), stage.revisions);
    assert_eq!(told, ["(cni.ip-exhausted@a > pod.sandbox-failed)"]);

    stage.see(complaint).wait(60);
    assert_eq!((stage.stories(), stage.revisions), (told, revisions));
    stage.see(event("pod/shop/web-1", 1560, 9, NO_ADDRESS).on("a")).wait(5);
    assert_eq!(stage.stories().len(), 2);
}
