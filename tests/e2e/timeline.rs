//! `timeline`, and the trends of `node`.

use fleetdiag_model::{Record, Timestamp};
use fleetdiag_proto::Credentials;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::harness::{Fleet, STALL, items, report};

const POD: &str = "pod/shop/web";

/// In the last half hour, nodes `a` and `b` got a kernel, `a` was away for five minutes, a check
/// failed on it for two, and a pod on it suffered. Now `a` stalls.
async fn eventful_fleet() -> (Fleet, Timestamp) {
    let fleet = Fleet::start();
    let now = Timestamp::now();
    let ago = |seconds: i64| now - SignedDuration::from_secs(seconds);
    let record = |seconds, kind: &str, body: Value| -> Record {
        let record = json!({"source": "test", "time": ago(seconds), "body": {kind: body}});
        serde_json::from_value(record).unwrap()
    };
    let kernel = json!({"kind": "kernel", "what": "kernel", "before": "6.1", "after": "6.8"});
    for node in ["a", "b"] {
        let mut records = vec![record(1700, "change", kernel.clone())];
        for age in (1..=200).rev().map(|round| round * 10) {
            if node == "a" && (910..1200).contains(&age) {
                continue;
            }
            let load = if age == 300 { 9.5 } else { 0.5 };
            let sample = json!({"cpu.load": load, "tcp.resets_total": (2000 - age) * 3});
            let state = if node == "a" && (490..=600).contains(&age) { "failing" } else { "ok" };
            records.push(record(age, "sample", sample));
            records.push(record(age, "check", json!({"name": "own.check", "state": state})));
        }
        if node == "a" {
            records.push(record(200, "gap", json!({"reason": "lines were dropped", "count": 7})));
            records.push(record(20, "line", json!({"text": STALL, "count": 1})));
        }
        report(&fleet.address, &fleet.enrol("lab", node), now, records).await.unwrap();
    }

    let pod = |age, status| {
        let ready = json!({"name": "Ready", "status": status, "since": ago(age)});
        record(age, "object", json!({"entity": POD, "conditions": [ready]})).on("a")
    };
    let event = |age, count| {
        let message = format!("probe {count} went unanswered");
        let event = json!({
            "about": POD, "reason": "Odd", "message": message, "uid": "u", "count": count,
            "first": ago(550), "warning": true,
        });
        record(age, "event", event).on("a")
    };
    let retold = record(1690, "change", kernel).on("a");
    let records = vec![
        pod(1900, "True"),
        retold,
        pod(580, "False"),
        event(550, 1),
        event(500, 12),
        pod(400, "True"),
    ];
    let watcher = Credentials::load(&fleet.path("lab/watcher")).unwrap();
    report(&fleet.address, &watcher, now, records).await.unwrap();
    (fleet, ago(1800))
}

fn lines(timeline: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let nodes: String = items(&it["nodes"]).iter().filter_map(Value::as_str).collect();
        format!(
            "{} {nodes} {} x{}",
            it["kind"].as_str().unwrap(),
            it["text"].as_str().unwrap(),
            it["count"]
        )
    };
    items(&timeline["timeline"]).iter().map(line).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn what_happened_is_told_once_and_in_order() {
    let (fleet, since) = eventful_fleet().await;
    let open = fleet.ask_until("incidents", |open| open["incidents"][0].is_object());
    let id = open["incidents"][0]["id"].as_str().unwrap();
    assert_eq!(open["incidents"][0]["changes"][0]["bears_on"], "kernel.soft-lockup");
    let noted = fleet.ask(&format!("note {id} looking"));
    let time = format!("--since {since} --until {}", noted["note"]["time"].as_str().unwrap());
    let of = |subject: &str| lines(&fleet.ask(&format!("timeline {subject} {time}")));

    let expected = [
        "change a kernel kernel x1",
        "gap a nothing from the agent x1",
        "check a own.check is failing x1",
        "condition a Ready is False x1",
        "event a Odd x12",
        "check a own.check is ok x1",
        "condition a Ready is True x1",
        "gap a lines were dropped x7",
        &format!("incident a {id} began (warning) x1"),
        "finding a kernel.soft-lockup (root) x1",
        &format!("note  admin on {id} x1"),
    ];
    assert_eq!(of(POD), expected);
    let but_the_pod_s_conditions: Vec<_> =
        expected.into_iter().filter(|it| !it.contains("Ready")).collect();
    for subject in ["node/a", "node/lab/a", "lab --node a", id] {
        let mut told = of(subject);
        told.retain(|line| !line.contains("watcher"));
        assert_eq!(told, but_the_pod_s_conditions, "{subject}");
    }
    assert_eq!(of("node/b"), ["change b kernel kernel x1"]);
    assert!(of("lab").contains(&"change ab kernel kernel x1".to_owned()), "{:#?}", of("lab"));
    assert_eq!(of("lab --limit 2"), [expected[8], expected[10]]);
    for command in [format!("timeline {POD}"), format!("timeline {id}"), format!("incident {id}")] {
        println!("{}", fleet.run(&format!("fleetdiag {command}")).succeeded().stdout);
    }

    for (question, words) in [
        ("lap", "did you mean lab?"),
        ("--node nosuch*", "no cluster or node matches"),
        ("node/nosuch", "there is no node"),
        ("pod/shop/nosuch", "no cluster has reported pod/shop/nosuch"),
        ("--since 1h --until 2h", "swap them"),
    ] {
        let refused = fleet.run(&format!("fleetdiag timeline {question}"));
        assert!(refused.is_refusal(2, words), "{refused:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_s_trends_keep_a_spike_and_show_a_gap() {
    let (fleet, since) = eventful_fleet().await;
    let node = fleet.ask_until(&format!("node a --since {since}"), |_| true);
    let buckets = |node: &Value, series: &str| -> Vec<_> {
        items(&node["trends"]["series"][series]["max"]).iter().map(Value::as_f64).collect()
    };
    let load = buckets(&node, "cpu.load");
    assert_eq!(load.iter().filter(|value| **value == Some(9.5)).count(), 1, "{load:?}");
    assert_eq!(load[22..28], [None; 6]);
    assert!(buckets(&node, "tcp.resets_total").iter().flatten().all(|rate| *rate == 3.0));
    assert_eq!(items(&node["trends"]["gaps"]).len(), 1);

    let earlier = fleet.ask(&format!("node a --since {since} --until 10m"));
    assert!(!buckets(&earlier, "cpu.load").contains(&Some(9.5)));
    let shown = fleet.run(&format!("fleetdiag node a --since {since}")).succeeded().stdout;
    assert!(
        ["▁····", "▁█▁", "3/s", "No samples for 5m"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    println!("{shown}");
}
