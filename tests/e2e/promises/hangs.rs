//! A real agent, on a host where a read never returns.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::Value;

use crate::harness::{Fleet, STALL, STALL_CAUSE, items};

#[test]
fn a_hung_file_blinds_its_collector_and_delays_no_other() {
    let fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    fleet.write("host/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
    fleet.write("host/proc/uptime", "1 1\n");
    fleet.write("host/var/log/kubelet.log", "");
    // Like a file on a hung mount, a pipe with no writer cannot even be opened.
    mknodat(CWD, fleet.path("host/proc/meminfo"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    let agent = fleet.launch_node(&fleet.address, "worker", "");
    let is_blind = |check: &Value| check["state"] == "blind" && check["name"] == "agent.collector";
    fleet.ask_until("node worker", |node| items(&node["checks"]).iter().any(is_blind));

    fleet.write("host/etc/cni/net.d/10-pods.conf", "not JSON");
    fleet.append("host/var/log/kubelet.log", STALL);
    fleet.ask_until("incidents", |open| {
        ["cni.config-invalid", STALL_CAUSE].iter().all(|it| open.to_string().contains(it))
    });
    agent.stop();
}

#[test]
fn a_hung_runtime_and_kubelet_delay_no_other_collector() {
    let fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    fleet.write("host/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
    // These take connections, and never answer.
    let _runtime = UnixListener::bind(fleet.path("host/cri.sock")).unwrap();
    let daemons = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = daemons.local_addr().unwrap().port();
    let agent = fleet.launch(&format!(
        "fleetdiag-agent node --server {} --credentials lab/nodes/worker --state-dir state \
         --host-root host --interval 1s --no-probes --cri-socket /cri.sock --kubelet-port {port} \
         --kubelet-healthz-port {port} --proxy-healthz-port {port} --ipamd-port {port}",
        fleet.address
    ));
    let check = |node: &Value, name: &str| {
        items(&node["checks"]).iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    };
    fleet.ask_until("node worker", |node| {
        ["runtime.status", "kubelet.health"]
            .iter()
            .all(|it| check(node, it)["reason"] == "unresponsive")
    });

    fleet.write("host/etc/cni/net.d/10-pods.conf", "not JSON");
    fleet.ask_until("node worker", |node| check(node, "cni.config")["reason"] == "invalid");
    let samples = |node: &Value| node["history"]["samples"].as_u64().unwrap();
    let before = samples(&fleet.ask("node worker"));
    std::thread::sleep(Duration::from_secs(10));
    // Rounds that waited for them would be a few seconds apart.
    let rounds = samples(&fleet.ask("node worker")) - before;
    assert!(rounds >= 7, "{rounds} rounds in ten seconds");
    agent.stop();
}
