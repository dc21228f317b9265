//! Narrowing a question, and acting on its answer in a script.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::harness::{Fleet, STALL, column, items, line, report};

const TABLE_FULL: &str = "nf_conntrack: table full, dropping packet";

/// Each cluster has a `db` and a `web`, and one incident. That of `north` is three hours old.
async fn three_clusters() -> Fleet {
    let (fleet, now) = (Fleet::start(), Timestamp::now());
    for (cluster, env, ailing, complaint, hours_ago) in [
        ("east", "prod", "db", STALL, 0),
        ("north", "prod", "web", TABLE_FULL, 3),
        ("west", "test", "web", TABLE_FULL, 0),
    ] {
        fleet.ask(&format!("cluster add {cluster} --label env={env} --out {cluster}"));
        for node in ["db", "web"] {
            let then = now - SignedDuration::from_hours(hours_ago);
            let records = Vec::from_iter((node == ailing).then(|| line(complaint, then)));
            report(&fleet.address, &fleet.enrol(cluster, node), now, records).await.unwrap();
        }
    }
    fleet.ask_until("incidents --all", |answer| items(&answer["incidents"]).len() == 3);
    fleet
}

#[tokio::test]
async fn filters_narrow_incidents_nodes_and_clusters() {
    let fleet = three_clusters().await;
    let clusters_of =
        |question: &str, list: &str, field| column(&fleet.ask(question)[list], field).join(" ");
    for (flags, expected) in [
        ("", "east west"),
        ("--all", "east north west"),
        ("--cluster *st", "east west"),
        ("--cluster w*", "west"),
        ("--node d?", "east"),
        ("--all -l env=prod", "east north"),
        ("-l env!=prod", "west"),
        ("--all --cause net.conntrack-full", "north west"),
        ("--cause kernel.*", "east"),
        ("--all --since 1h", "east west"),
        ("--all --since 4h", "east north west"),
        ("--all --until 1h", "north"),
        ("--cluster east --node web", ""),
    ] {
        let found = clusters_of(&format!("incidents {flags}"), "incidents", "cluster");
        assert_eq!(found, expected, "{flags}");
    }
    assert_eq!(clusters_of("nodes --node db -l env=prod", "nodes", "cluster"), "east north");
    assert_eq!(clusters_of("nodes --cluster west", "nodes", "name"), "db web");
    assert_eq!(clusters_of("status -l env=test", "clusters", "name"), "west");
}

#[tokio::test]
async fn fail_on_is_met_only_by_an_open_incident_that_is_grave_enough() {
    let fleet = three_clusters().await;
    for (flags, status) in [
        ("", 0),
        ("--fail-on info", 1),
        ("--fail-on warning -o json", 1),
        ("--fail-on critical", 0),
        ("--fail-on info --all --cluster north", 0),
        ("--fail-on info --cluster x*", 2),
    ] {
        let command = format!("fleetdiag incidents {flags}");
        assert_eq!(fleet.run(&command).status, Some(status), "{flags}");
        assert_eq!(fleet.run_into_closed_pipe(&command).status, Some(status), "{flags} | head");
    }
}

#[tokio::test]
async fn an_ambiguous_node_is_refused_with_the_candidates() {
    let fleet = three_clusters().await;
    for command in ["fleetdiag node db", "fleetdiag why node/db"] {
        let outcome = fleet.run(command);
        assert!(outcome.is_refusal(2, "east/db, north/db, west/db"), "{outcome:#?}");
    }
    assert_eq!(fleet.ask("node west/db")["cluster"], "west");
    assert_eq!(fleet.ask("node db --cluster n*")["cluster"], "north");
    assert_eq!(fleet.ask("why node/east/db")["chains"][0]["cluster"], "east");
}

#[tokio::test]
async fn a_mistyped_node_label_source_or_field_suggests_the_nearest() {
    let fleet = three_clusters().await;
    for command in ["status", "nodes", "incidents", "search full", "timeline"] {
        let outcome = fleet.run(&format!("fleetdiag {command} -l evn=prod"));
        assert!(outcome.is_refusal(2, "did you mean env?"), "{outcome:#?}");
    }
    for command in ["nodes", "incidents --fail-on info", "search full", "timeline"] {
        let outcome = fleet.run(&format!("fleetdiag {command} --node wep"));
        assert!(outcome.is_refusal(2, "did you mean web?"), "{outcome:#?}");
    }
    for (flags, warnings) in [("-l env=production", 1), ("--cluster x*", 1), ("--node east/web", 0)]
    {
        let answer = fleet.ask(&format!("incidents {flags}"));
        assert_eq!(items(&answer["warnings"]).len(), warnings, "{flags}: {answer}");
    }
    for command in ["incidents", "node east/db"] {
        let outcome = fleet.run(&format!("fleetdiag {command} --at 3d --since 1h"));
        assert!(outcome.is_refusal(2, "later than --at"), "{outcome:#?}");
    }
    for selector in ["gpu", "!evn,env=none"] {
        assert_eq!(fleet.ask(&format!("nodes -l {selector}"))["nodes"], json!([]), "{selector}");
    }
    for (command, meant) in
        [("search full --source kublet", "kubelet.log"), ("fields clustre", "cluster")]
    {
        let outcome = fleet.run(&format!("fleetdiag {command}"));
        let said = outcome.stdout + &outcome.stderr;
        assert!(said.contains(&format!("id you mean {meant}?")), "{said}");
    }
}
