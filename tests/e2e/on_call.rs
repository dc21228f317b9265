//! What a person on call uses besides alerts: the live view, the report, completion and metrics.

use fleetdiag_model::CheckState;
use serde_json::Value;

use crate::alerts::set_forwarding;
use crate::harness::{Fleet, Metrics, Running, STALL, Sandbox, eventually, items};

/// The last object that a watch has printed, once that is right.
#[track_caller]
fn await_line(watch: &Running, is_right: impl Fn(&Value) -> bool) {
    let last = || serde_json::from_str(watch.stdout().lines().last()?).ok();
    eventually(last, |last: &Option<Value>| last.as_ref().is_some_and(&is_right));
}

#[test]
fn a_watch_follows_a_fault_over_a_restart_and_ends_with_its_user() {
    let mut fleet = Fleet::start();
    let agent = fleet.enrol("lab", "a");
    fleet.ask("user add guest --role viewer");
    let [status, nodes, incidents, net] = ["status", "nodes", "incidents", "net"].map(|question| {
        fleet.launch(&format!("fleetdiag --context guest.yaml {question} -w -o json"))
    });
    let gate = fleet.launch("fleetdiag incidents --watch --fail-on warning");
    await_line(&net, |answer| answer["clusters"][0]["cluster"] == "lab");
    await_line(&incidents, |answer| items(&answer["incidents"]).is_empty());

    set_forwarding(&fleet, &agent, CheckState::Failing);
    await_line(&status, |answer| answer["clusters"][0]["incidents_open"] == 1);
    await_line(&nodes, |answer| answer["nodes"][0]["causes"][0] == "net.forwarding-disabled");
    await_line(&incidents, |answer| items(&answer["incidents"]).len() == 1);
    let gate = gate.wait();
    assert!(gate.status == Some(1) && gate.stdout.contains("net.forwarding-disabled"), "{gate:#?}");
    assert!(!gate.stdout.contains('\x1b'));

    fleet.kill_server();
    eventually(|| incidents.stderr(), |said| said.contains("trying again"));
    fleet.restart_server();
    eventually(|| incidents.stderr(), |said| said.contains("is back"));
    set_forwarding(&fleet, &agent, CheckState::Ok);
    await_line(&incidents, |answer| items(&answer["incidents"]).is_empty());
    await_line(&nodes, |answer| answer["nodes"][0]["health"] == "healthy");

    assert_eq!(fleet.run_into_closed_pipe("fleetdiag nodes -w").succeeded().stderr, "");
    assert!(fleet.run("fleetdiag status -w --cluster lap").is_refusal(2, "did you mean lab"));
    fleet.ask("user revoke guest");
    assert_eq!(incidents.wait().status, Some(3));
}

#[test]
fn a_report_has_the_incident_its_notes_and_on_request_no_names() {
    let fleet = Fleet::start();
    set_forwarding(&fleet, &fleet.enrol("acme-eu", "billing-7"), CheckState::Failing);
    let open = fleet.ask_until("incidents", |open| open["incidents"][0].is_object());
    let id = open["incidents"][0]["id"].as_str().unwrap();
    fleet.ask(&format!("note {id} Hardening ran on billing-7 at 10.20.30.40"));

    let page = fleet.run(&format!("fleetdiag report {id}")).succeeded().stdout;
    for part in
        ["<!DOCTYPE html>", "ip_forward is 0", "Hardening ran on billing-7", "class=\"lane\""]
    {
        assert!(page.contains(part), "{part}: {page}");
    }
    fleet.run(&format!("fleetdiag report {id} --anonymize --out ticket.md")).succeeded();
    let page = fleet.read("ticket.md");
    assert!(
        page.starts_with("# ") && page.contains("Hardening ran on node-1 at 198.18.1.40"),
        "{page}"
    );
    assert!(!page.contains("billing") && !page.contains("acme"), "{page}");

    fleet.write("kernel.log", format!("{STALL}\n"));
    let analysis = fleet.run("fleetdiag analyze kernel.log -o html --fail-on warning");
    assert!(
        analysis.status == Some(1) && analysis.stdout.contains("stuck for 23s"),
        "{analysis:#?}"
    );
    assert!(fleet.run("fleetdiag analyze kernel.log --anonymize").is_refusal(2, "-o html"));
    assert!(fleet.run("fleetdiag status -o html").is_refusal(2, "only `report`"));
}

#[test]
fn names_are_completed_from_the_server_and_not_at_all_without_it() {
    let mut fleet = Fleet::start();
    set_forwarding(&fleet, &fleet.enrol("lab", "worker-1"), CheckState::Ok);
    fleet.ask_until("nodes", |answer| answer["nodes"][0].is_object());
    let complete = |fleet: &Fleet, line: &str| {
        let asked = fleet.run(&format!("FLEETDIAG_COMPLETE=fish fleetdiag -- fleetdiag {line}"));
        let offers = asked.succeeded().stdout;
        Vec::from_iter(offers.lines().filter_map(|offer| offer.split('\t').next())).join(" ")
    };
    for (line, offered) in [
        ("inc", "incidents incident"),
        ("status --cluster l", "lab"),
        ("node w", "worker-1"),
        ("why node/lab/", "node/lab/worker-1"),
        ("silence --cause cni.ip-e", "cni.ip-exhausted"),
        ("--context nowhere.yaml node w", ""),
    ] {
        assert_eq!(complete(&fleet, line), offered, "{line}");
    }
    fleet.kill_server();
    assert_eq!(complete(&fleet, "node w"), "");
}

#[test]
fn metrics_tell_of_a_fault_and_of_an_agent_that_has_lost_its_server() {
    let mut fleet = Fleet::start_in(Sandbox::new(), Metrics::FLAGS);
    set_forwarding(&fleet, &fleet.enrol("lab", "a"), CheckState::Failing);
    fleet.enrol("lab", "b");
    fleet.write("host/var/log/kubelet.log", "");
    let agent = fleet.launch_node(&fleet.address, "b", Metrics::FLAGS);
    let (server, own) =
        (Metrics::named_in(|| fleet.server_log()), Metrics::named_in(|| agent.stderr()));
    let open =
        r#"incidents_open{cause="net.forwarding-disabled",cluster="lab",severity="warning"} 1"#;
    server.await_lines(&[open, r#"nodes{cluster="lab",health="healthy"} 1"#, "ingest_streams 1"]);
    own.await_lines(&["agent_connected 1", "agent_spool_batches 0"]);
    assert!(server.get("/secrets").starts_with("HTTP/1.1 404"));

    fleet.kill_server();
    own.await_lines(&["agent_connected 0", "agent_spool_batches 2"]);
    assert!(own.get("/readyz").starts_with("HTTP/1.1 200"));
}
