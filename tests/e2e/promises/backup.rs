//! `fleetdiag backup`, and `fleetdiag-server restore` and `check`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetdiag_model::{Line, Record};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::harness::{Fleet, STALL, Scribe, eventually};

const LOG: &str = "host/var/log/kubelet.log";
const OWN_RULE: &str = "rules:
  - {id: hamster, cause: kernel.soft-lockup, text: [hamster stopped], examples: [hamster stopped]}
";

#[test]
fn a_backup_under_traffic_brings_everything_back_and_agents_carry_on() {
    let (mut fleet, runtime) = (Fleet::start(), Runtime::new().unwrap());
    let token = fleet.ask("cluster add lab --host-token-uses 1")["tokens"]["host"].take();
    fleet.write("token", token.as_str().unwrap());
    fleet.write(LOG, format!("{STALL}\n"));
    let start_agent = |fleet: &Fleet| {
        fleet.launch(&format!(
            "fleetdiag-agent node --server {} --token-file token --node-name worker \
             --state-dir state --host-root host --files-only --interval 1s",
            fleet.address
        ))
    };
    let agent = start_agent(&fleet);
    let open = fleet.ask_until("incidents", |open| open["incidents"][0].is_object());
    let id = open["incidents"][0]["id"].as_str().unwrap();
    fleet.write("own.yaml", OWN_RULE);
    for change in
        [&format!("note {id} firmware"), "rules apply own.yaml", "user add oncall --role viewer"]
    {
        fleet.ask(change);
    }
    let (may_dial, _inside) = (watch::Sender::new(true), runtime.enter());
    let busy = Scribe {
        server: fleet.address.clone(),
        credentials: fleet.enrol("lab", "busy"),
        period: Duration::from_millis(50),
        compose: |_| vec![Record::new("kmsg", Line::new("failed to rest"))],
        may_dial: may_dial.subscribe(),
    };
    let busy = busy.start();

    let before = eventually(|| busy.acknowledged(), |acknowledged| *acknowledged > 10);
    assert_eq!(fleet.ask("backup fleet.tar.zst")["left_out"], serde_json::json!([]));
    let mode = fs::metadata(fleet.path("fleet.tar.zst")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    may_dial.send_replace(false);
    fleet.kill_server();
    fs::remove_dir_all(fleet.path("data")).unwrap();
    fleet.run_on("fleetdiag-server restore - --data-dir data", "fleet.tar.zst").succeeded();
    fleet.run("fleetdiag-server check --data-dir data").succeeded();
    fleet.restart_server();

    let history = fleet.ask_until("node busy", |node| node.is_object())["history"].take();
    assert!(history["lines"].as_u64() >= Some(before), "{history}");
    assert!(
        fleet.ask(&format!("--context oncall.yaml incident {id}")).to_string().contains("firmware")
    );
    assert!(fleet.ask("rules files").to_string().contains("own.yaml"));
    fleet.append(LOG, "failed to notice a restore");
    fleet.ask_until("node worker", |node| node["history"]["lines"] == 2);
    // Its token is used up, so only its key can get it the certificate that it asks for at a start.
    drop(agent);
    let agent = start_agent(&fleet);
    fleet.append(LOG, "failed to enrol again");
    fleet.ask_until("node worker", |node| node["history"]["lines"] == 3);
    assert!(!agent.stderr().contains("cannot renew"), "{}", agent.stderr());
}

#[test]
fn what_cannot_work_is_refused_and_damage_is_named() {
    let mut fleet = Fleet::start();
    fleet.ask("user add eu --role admin --cluster eu-*");
    fleet.ask("backup whole");
    let whole = fs::read(fleet.path("whole")).unwrap();
    fleet.write("half", &whole[..whole.len() - 9]);
    for (command, status, words) in [
        ("fleetdiag --context eu.yaml backup whole", 3, "admin of all clusters"),
        ("fleetdiag backup nowhere/file", 2, "cannot write the backup to nowhere/file"),
        ("fleetdiag backup data", 2, "not a plain file"),
        ("fleetdiag-server check --data-dir data", 2, "in use"),
        ("fleetdiag-server check --data-dir nowhere", 2, "not a data folder"),
        ("fleetdiag-server restore whole --data-dir home", 2, "not empty"),
        ("fleetdiag-server restore none --data-dir new", 2, "none does not exist"),
        ("fleetdiag-server restore eu.yaml --data-dir new", 2, "not a backup"),
        ("fleetdiag-server restore half --data-dir new", 2, "cut short"),
    ] {
        let outcome = fleet.run(command);
        assert!(outcome.is_refusal(status, words), "{outcome:#?}");
    }
    assert_eq!(fs::read(fleet.path("whole")).unwrap(), whole);

    fleet.kill_server();
    fleet.write("data/pki/ca.key", "spoilt");
    fleet.write("data/manifest", "spoilt");
    let checked = fleet.run("fleetdiag-server check --data-dir data");
    assert_eq!(checked.status, Some(1));
    assert!(
        ["manifest", "ca.key"].iter().all(|name| checked.stdout.contains(name)),
        "{checked:#?}"
    );
}

#[test]
fn a_ca_that_is_damaged_or_gone_is_reported_and_not_replaced() {
    let mut fleet = Fleet::start();
    fleet.kill_server();
    let refused_for = |words: &str| {
        let checked = fleet.run("fleetdiag-server check --data-dir data");
        assert!(checked.status == Some(1) && checked.stdout.contains(words), "{checked:#?}");
        let started = fleet.run("fleetdiag-server --data-dir data --listen 127.0.0.1:0");
        assert!(started.status == Some(2) && started.stderr.contains(words), "{started:#?}");
    };
    let pem = fleet.read("data/pki/ca.crt");
    let mut der = BASE64_STANDARD
        .decode(String::from_iter(pem.lines().filter(|it| !it.starts_with('-'))))
        .unwrap();
    let subject = der.windows(9).rposition(|bytes| bytes == b"fleetdiag").unwrap();
    der[subject] ^= 1;
    let text = BASE64_STANDARD.encode(der);
    fleet.write(
        "data/pki/ca.crt",
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"),
    );
    refused_for("ca.crt is damaged");

    fs::remove_dir_all(fleet.path("data/pki")).unwrap();
    refused_for("has lost its CA");
    fs::remove_file(fleet.path("data/admin.yaml")).unwrap();
    fleet.restart_server();
}
