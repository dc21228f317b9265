//! A real agent whose spool is too small for an outage.

use std::time::Duration;

use serde_json::Value;

use crate::harness::{Fleet, eventually, items};

const LOG: &str = "host/var/log/kubelet.log";

/// One that neither folds nor compresses well.
fn noisy_line() -> String {
    let word = |_| String::from_iter((0..7).map(|_| fastrand::lowercase()));
    format!("failed to {}", Vec::from_iter((0..900).map(word)).join(" "))
}

fn dropped(node: &Value, what: &str) -> u64 {
    let gaps = items(&node["history"]["notable"]).iter().map(|record| &record["body"]["gap"]);
    let own = gaps.filter(|gap| gap["reason"].as_str().is_some_and(|it| it.starts_with(what)));
    own.map(|gap| gap["count"].as_u64().unwrap()).sum()
}

#[test]
fn what_overflows_a_spool_is_counted_as_a_gap_and_samples_go_first() {
    const LINES: u64 = 400;
    let mut fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    fleet.write("host/proc/uptime", "1 1\n");
    fleet.write(LOG, "");
    let agent = fleet.launch_node(&fleet.address, "worker", "--spool-limit 1MiB");
    fleet.ask_until("node worker", |node| node["last_seen"].is_string());
    fleet.kill_server();
    eventually(|| agent.stderr(), |log| log.contains("connection refused"));
    std::thread::sleep(Duration::from_secs(3));
    (0..LINES).for_each(|_| fleet.append(LOG, &noisy_line()));
    let log = eventually(|| agent.stderr(), |log| log.contains("records were dropped"));
    let samples_went = log.find("samples were dropped");
    assert!(samples_went.is_some() && samples_went < log.find("records were dropped"), "{log}");

    fleet.restart_server();
    fleet.ask_until("node worker", |node| {
        let kept = node["history"]["lines"].as_u64().unwrap();
        kept > 0 && kept + dropped(node, "records") == LINES && dropped(node, "samples") > 0
    });
}
