//! A real agent on a made-up host, through a real server, to the CLI.

use serde_json::{Value, json};

use crate::harness::{Fleet, Running, STALL, STALL_CAUSE, eventually, items};

const FORWARDING: &str = "host/proc/sys/net/ipv4/ip_forward";
const KUBELET_LOG: &str = "host/var/log/kubelet.log";

/// A fleet with the node `lab/worker`, which is healthy and has no agent yet.
fn fleet_with_a_host() -> Fleet {
    let fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    fleet.write("host/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
    fleet.write(
        "host/etc/cni/net.d/10-pods.conf",
        r#"{"cniVersion":"1.0.0","name":"pods","type":"ptp"}"#,
    );
    fleet.write("host/opt/cni/bin/ptp", "");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(fleet.path("host/opt/cni/bin/ptp"), executable).unwrap();
    fleet.write(FORWARDING, "1\n");
    fleet.write(KUBELET_LOG, "");
    fleet
}

fn start_agent(fleet: &Fleet) -> Running {
    let agent = fleet.launch_node(&fleet.address, "worker", "--log-level debug");
    fleet.ask_until("node worker", |node| node["last_seen"].is_string());
    agent
}

fn only_incident(fleet: &Fleet, state: &str) -> Value {
    let mut answer =
        fleet.ask_until("incidents --all", |all| all["incidents"][0]["state"] == state);
    assert_eq!(items(&answer["incidents"]).len(), 1, "{answer:#}");
    answer["incidents"][0].take()
}

#[test]
fn a_fault_is_one_incident_that_keeps_its_id_over_a_crash_and_then_resolves() {
    let mut fleet = fleet_with_a_host();
    let _agent = start_agent(&fleet);
    assert_eq!(fleet.ask("incidents --all")["incidents"], json!([]));

    fleet.write(FORWARDING, "0\n");
    let incident = only_incident(&fleet, "open");
    assert_eq!(incident["root"]["cause"], "net.forwarding-disabled");
    assert_eq!(incident["root"]["nodes"], json!(["worker"]));
    assert_eq!(fleet.ask("why node/worker")["chains"][0]["incident"], incident["id"]);

    fleet.kill_server();
    fleet.restart_server();
    assert_eq!(fleet.ask("incidents")["incidents"][0]["id"], incident["id"]);

    fleet.write(FORWARDING, "1\n");
    assert_eq!(only_incident(&fleet, "resolved")["id"], incident["id"]);
}

#[test]
fn a_configuration_that_the_runtime_caught_half_written_is_no_incident() {
    let fleet = fleet_with_a_host();
    let _agent = start_agent(&fleet);
    let is_checked = |check: &Value| check["name"] == "cni.config" && check["state"] == "ok";
    fleet.ask_until("node worker", |node| items(&node["checks"]).iter().any(is_checked));

    fleet.append(
        KUBELET_LOG,
        "failed to load CNI config list file 10-pods.conflist: unexpected end of JSON input",
    );
    fleet.append(KUBELET_LOG, STALL);
    fleet.ask_until(&format!("incidents --cause {STALL_CAUSE}"), |open| {
        open["incidents"][0].is_object()
    });
    assert_eq!(only_incident(&fleet, "open")["root"]["cause"], STALL_CAUSE);
}

#[test]
fn what_is_logged_during_an_outage_arrives_once() {
    let mut fleet = fleet_with_a_host();
    let log = |fleet: &Fleet, what: &str, times| {
        (0..times).for_each(|_| fleet.append(KUBELET_LOG, &format!("failed to {what}")));
    };
    let lines_once_there_are = |fleet: &Fleet, least| {
        let lines = |node: &Value| node["history"]["lines"].as_u64().unwrap();
        lines(&fleet.ask_until("node worker", |node| lines(node) >= least))
    };
    let agent = start_agent(&fleet);
    log(&fleet, "start", 1);
    assert_eq!(lines_once_there_are(&fleet, 1), 1);

    fleet.kill_server();
    log(&fleet, "carry on", 40);
    eventually(|| agent.stderr(), |said| said.contains("connection refused"));
    fleet.restart_server();
    assert_eq!(lines_once_there_are(&fleet, 41), 41);

    // Batches arrive in order, so any repeat, even from a new process, comes before this line.
    drop(agent);
    log(&fleet, "finish", 1);
    let _agent = start_agent(&fleet);
    fleet.append(KUBELET_LOG, STALL);
    only_incident(&fleet, "open");
    assert_eq!(lines_once_there_are(&fleet, 43), 43);
}

#[test]
fn a_secret_in_a_log_reaches_no_output() {
    const SECRET: &str = "wh1te-rabb1t-0f-caerbann0g";
    let fleet = fleet_with_a_host();
    let agent = start_agent(&fleet);
    let leak = format!("password={SECRET} url=https://admin:{SECRET}@registry.example/v2");
    fleet.append(KUBELET_LOG, &format!("{STALL} {leak}"));

    let incident = only_incident(&fleet, "open");
    assert_eq!(incident["root"]["cause"], STALL_CAUSE);
    let evidence = incident["root"]["evidence"][0]["text"].as_str().unwrap();
    assert_eq!(evidence.matches("[redacted]").count(), 2, "{evidence}");

    let show = format!("incident {}", incident["id"].as_str().unwrap());
    for question in ["node worker", "incidents", &show, "why node/worker"] {
        for format in ["table", "wide", "json", "yaml"] {
            let outcome = fleet.run(&format!("fleetdiag {question} -o {format}")).succeeded();
            assert!(!format!("{outcome:?}").contains(SECRET), "{outcome:#?}");
        }
    }
    let logs = agent.stop().stderr + &fleet.server_log();
    assert!(!logs.contains(SECRET), "{logs}");
}
