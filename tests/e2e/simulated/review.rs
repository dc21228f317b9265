//! `compare`, `similar` and `search` find what was planted, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::Incident;
use fleetdiag_sim::{Fault, KeptLine, Planted, SimulatedFleet};
use regex::Regex;
use serde_json::{Value, json};

use super::Misses;
use super::diagnosis::is_of;
use crate::harness::{Sandbox, column, items};

const OVERLAY: &str = "network.hybrid_overlay";
/// Lines that are folded, rare, redacted, of a fault and of a hosted control plane; and some that
/// agents do not keep.
pub(super) const PATTERNS: [&str; 7] = [
    r"TLS\shandshake\serror",
    r"table\sfull",
    r"disabling\sASPM",
    r"scrape\swas\sturned\saway",
    r"name\sis\sreserved|soft\slockup",
    r"(?i)SUBNET",
    r"Watch\sclose|Summarising",
];

fn planted(fleet: &SimulatedFleet, fault: Fault) -> Vec<&Planted> {
    fleet.planted().iter().filter(|planted| planted.fault == fault).collect()
}

/// Within its cluster the fault strikes a control-plane node, which is rightly found too.
fn names_only_the_overlay(findings: &Value, struck: usize) -> bool {
    let of_clusters = items(findings).iter().filter(|finding| finding["among"] == "clusters");
    matches!(Vec::from_iter(of_clusters)[..], [only] if only["field"] == OVERLAY
        && only["affected"] == json!({"with": struck, "of": struck})
        && only["others"]["with"] == 0)
}

pub(super) fn check_compare(fleet: &SimulatedFleet, sandbox: &Sandbox) -> Misses {
    let fields = sandbox.ask("fields");
    let attributes = items(&fields["fields"]).iter().filter(|field| field["type"] != "number");
    let known = attributes.filter(|field| field["nodes"] != 0).count();
    let decoy = format!("label.{}", fleet.decoy());
    assert!(known >= 20 && column(&fields["fields"], "name").contains(&decoy), "{fields:#}");

    let compare =
        |subject: &str| sandbox.ask(&format!("compare {subject} --since {}", fleet.start()));
    let mut misses = Misses::new();
    let struck = planted(fleet, Fault::UnannotatedPod).len();
    let by_cause = format!("--cause {}", Fault::UnannotatedPod.cause());
    for subject in [&by_cause, r"--regex failed\sto\sget\spod\sannotation"] {
        let answer = compare(subject);
        if !names_only_the_overlay(&answer["shared"], struck) {
            misses.push(format!("compare {subject} does not name the overlay alone: {answer}"));
        }
    }
    println!(
        "decoy told apart: {}",
        !compare(&by_cause)["shared"][0]["alike"].to_string().contains(&decoy)
    );
    for subject in [&format!("--cause {}", Fault::Lockup.cause()), r"--regex Nameserver\slimits"] {
        let answer = compare(subject);
        if answer["verdict"] != "nothing" {
            misses.push(format!("compare {subject} is not silent: {answer}"));
        }
    }
    misses
}

pub(super) fn check_patterns(fleet: &SimulatedFleet, sandbox: &Sandbox) -> Option<String> {
    let patterns = sandbox.ask("status")["patterns"].take();
    let struck = planted(fleet, Fault::UnannotatedPod).len();
    let is_right = matches!(items(&patterns), [only] if only["cause"] == Fault::UnannotatedPod.cause()
        && names_only_the_overlay(&only["shared"], struck));
    (!is_right).then(|| format!("the fleet patterns are {patterns}"))
}

/// Another incident has the same root cause, and is more recent than the duplicate.
pub(super) fn check_similar(
    fleet: &SimulatedFleet,
    incidents: &[Incident],
    sandbox: &Sandbox,
) -> Option<String> {
    let twins = planted(fleet, Fault::ReservedSandbox);
    let found = |planted| incidents.iter().find(|incident| is_of(planted, incident));
    // The diagnosis is blamed for one that is missing.
    let (earlier, later) = (found(twins[0])?, found(twins[1])?);
    let answer = sandbox.ask(&format!("similar {}", later.id));
    let told = sandbox.ask(&format!("incident {}", later.id));
    let (first, seen) = (&answer["similar"][0]["incident"]["id"], &told["seen_before"]["id"]);
    (*first != earlier.id || *seen != earlier.id).then(|| {
        format!("{} is like {first}, and was seen as {seen}, not {}", later.id, earlier.id)
    })
}

pub(super) fn check_search(kept: &[KeptLine], sandbox: &Sandbox) -> Misses {
    let mut misses = Misses::new();
    let mut is_empty = BTreeSet::new();
    for pattern in PATTERNS {
        let regex = Regex::new(pattern).unwrap();
        let scanned = kept.iter().filter(|line| regex.is_match(&line.text)).count() as u64;
        is_empty.insert(scanned == 0);

        let mut by_kind = BTreeMap::<String, u64>::new();
        let mut page = String::new();
        loop {
            let answer = sandbox.ask(&format!("search {pattern} --limit 10000 {page}"));
            for found in items(&answer["matches"]) {
                let kind = found["kind"].as_str().unwrap().to_owned();
                *by_kind.entry(kind).or_default() += found["count"].as_u64().unwrap();
            }
            let Some(token) = answer["continue"].as_str() else { break };
            page = format!("--continue {token}");
        }
        let groups = sandbox.ask(&format!("search {pattern} --group-by cluster"));
        let counts = items(&groups["groups"]).iter().map(|group| group["count"].as_u64().unwrap());
        let (grouped, listed) = (counts.sum::<u64>(), by_kind.values().sum::<u64>());
        if by_kind.get("line").unwrap_or(&0) != &scanned || grouped != listed {
            misses
                .push(format!("{pattern}: {scanned} lines, {by_kind:?} listed, {grouped} grouped"));
        }
    }
    assert_eq!(is_empty.len(), 2, "some patterns should match, and some not");
    misses
}
