//! `search`, and the bounds of every long query.

use std::time::Duration;

use fleetdiag_model::{Check, CheckState, Entity, Event, Gap, Line, Record, Sample};
use fleetdiag_proto::v1::SearchRequest;
use fleetdiag_proto::v1::search_service_client::SearchServiceClient;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tonic::{Code, Request};

use crate::harness::{Fleet, STALL, STALL_CAUSE, Sandbox, ending, items, line, report};

fn ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

async fn send(fleet: &Fleet, node: &str, records: Vec<Record>) {
    let (cluster, node) = node.split_once('/').unwrap();
    let agent = block_in_place(|| fleet.enrol(cluster, node));
    report(&fleet.address, &agent, Timestamp::now(), records).await.unwrap();
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    items(list).iter().map(|item| &item[field]).collect()
}

/// The matches of every page.
fn all_pages(fleet: &Fleet, question: &str) -> Value {
    let mut page = fleet.ask(question);
    let mut matches = items(&page["matches"]).to_vec();
    while let Some(token) = page["continue"].as_str() {
        assert_eq!(page["truncated"], true);
        page = fleet.ask(&format!("{question} --continue {token}"));
        matches.extend_from_slice(items(&page["matches"]));
    }
    matches.into()
}

fn total(list: &Value) -> usize {
    each(list, "count").iter().map(|count| count.as_u64().unwrap() as usize).sum()
}

#[test]
fn counts_agree_with_the_raw_lines_that_a_real_agent_read() {
    let fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    let start = ago(30);
    let raw_line = |n: i64| {
        let said = match n % 7 {
            0..3 => format!("dial tcp 10.0.{}.{}:443: connection refused", n % 5, n % 251),
            3 => format!("failed to stop sandbox {:012x}", 0xa1b2_c3d4_0000 + n * 7919),
            4 => format!("veth{}: failed to set MTU", n % 9),
            5 => format!("probe failed with status {}", 500 + n % 4),
            _ => "all is well".to_owned(),
        };
        format!("{} {said}\n", start + SignedDuration::from_millis(n * 100))
    };
    let raw: String = (0..3000).map(raw_line).collect();
    fleet.write("host/var/log/kubelet.log", &raw);
    let _agent = fleet.launch_node(&fleet.address, "worker", "");
    let count = |text| raw.lines().filter(|line| line.contains(text)).count();
    let kept = 3000 - count("all is well");
    fleet.ask_until("search . --group-by node", |all| all["coverage"]["lines"] == kept);

    for text in ["refused", "failed", "sandbox", "veth3:", "status 503"] {
        let search = format!("search {}", text.replace(' ', "."));
        assert_eq!(total(&all_pages(&fleet, &search)), count(text), "{text}");
        let groups = &fleet.ask(&format!("{search} --group-by cluster"))["groups"];
        assert_eq!(total(groups), count(text), "{text}");
    }
    assert!(items(&all_pages(&fleet, "search refused")).len() < count("refused") / 10);

    let unkept = fleet.run("fleetdiag search all.is.well").succeeded();
    assert!(unkept.stdout.is_empty() && unkept.stderr.starts_with("No match in 2,572 lines"));
    assert!(unkept.stderr.contains("Only warnings") && !unkept.stderr.contains("folded"));
    assert!(fleet.run("fleetdiag search -F 10.0.3.13").stderr.contains("folded"));
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_go_back_in_time_across_clusters_and_count_an_event_once() {
    let fleet = Fleet::start();
    let event = |count, minutes| {
        let mut event = Event::new(Entity::node("a"), "Unhealthy", "probe failed");
        (event.uid, event.count) = ("e1".to_owned(), count);
        Record::new("api", event).at(ago(minutes)).on("a")
    };
    let tied = ago(90);
    let east =
        [("1 failed", ago(1)), ("4 failed", tied), ("3 failed", tied), ("6 failed", ago(9000))];
    send(&fleet, "east/a", east.map(|(text, time)| line(text, time)).into()).await;
    send(&fleet, "west/b", vec![line("5 failed", ago(95)), line("2 FAILED", ago(20))]).await;
    let watcher = fleetdiag_proto::Credentials::load(&fleet.path("east/watcher")).unwrap();
    let reports = vec![event(2, 100), event(5, 40), event(9, 10)];
    report(&fleet.address, &watcher, Timestamp::now(), reports).await.unwrap();
    fleet.write("old.log", format!("2021-03-01T10:00:00Z 7 failed: {STALL}\n"));
    fleet.ask("import old.log --cluster west");

    let initials = |question: &str| -> String {
        let matches = all_pages(&fleet, question);
        each(&matches, "text").iter().map(|text| text.as_str().unwrap()).map(initial).collect()
    };
    for limit in [1, 3, 100] {
        assert_eq!(initials(&format!("search -i failed --limit {limit}")), "1n234567");
    }
    assert_eq!(initials("search failed --since 2h --until 5m --cluster east"), "n34");
    assert_eq!(initials("search -i failed --node b --source kubelet.log"), "25");
    assert_eq!(total(&fleet.ask("search Unhealthy --source events")["matches"]), 9);
    assert_eq!(total(&fleet.ask("search Unhealthy --group-by node")["groups"]), 9);

    let found = &fleet.ask("search ^3 -C 1")["matches"][0];
    assert_eq!(each(&found["before"], "text"), ["4 failed"]);
    assert_eq!((&found["node"], &found["spans"]), (&json!("a"), &json!([{"start": 0, "end": 1}])));
    assert_eq!(each(&fleet.ask("search ^4 -A 1")["matches"][0]["after"], "text"), ["3 failed"]);
}

/// The character before ` failed`, or `n` for the event about a node.
fn initial(text: &str) -> char {
    let before = text.to_lowercase().split(" failed").next().unwrap().chars().last().unwrap();
    if before.is_ascii_digit() { before } else { 'n' }
}

#[tokio::test(flavor = "multi_thread")]
async fn groups_show_the_unaffected_and_the_answer_says_what_is_missing() {
    let fleet = Fleet::start();
    let heard = |minutes| Record::new("node", Sample::default()).at(ago(minutes));
    let mut folded = Line::new("link is down");
    folded.count = 40;
    let mut records = vec![
        Record::new("kmsg", folded).at(ago(25)),
        Record::new("kmsg", Gap::new("overwritten", Some(7))).at(ago(24)),
        Record::new("node", Check::new("logs.journal", CheckState::Blind, "xz")).at(ago(23)),
    ];
    records.extend((20..=30).map(heard));
    send(&fleet, "east/a", records).await;
    send(&fleet, "east/b", vec![]).await;
    send(&fleet, "west/c", vec![]).await;
    fleet.ask("cluster add east --label env=prod");
    fleet.ask("cluster add west --label env=test");
    fleet.ask_until("nodes", |all| items(&all["nodes"]).len() == 3);

    let answer = fleet.ask("search down --since 30m --group-by cluster");
    let groups = &answer["groups"];
    assert_eq!(each(groups, "value"), ["east", "west"]);
    assert_eq!(each(groups, "share"), [0.5, 0.0]);
    let buckets = items(&groups[0]["buckets"]);
    assert!([json!(40), json!(0), Value::Null].iter().all(|count| buckets.contains(count)));
    let lapses = items(&answer["coverage"]["lapses"]).iter().filter(|lapse| lapse["node"] == "a");
    assert_eq!(lapses.map(|lapse| &lapse["kind"]).collect::<Vec<_>>(), ["gap", "blind", "silent"]);

    let earlier =
        fleet.ask("search down --since 30m --until 10m --group-by cluster")["groups"].take();
    assert_eq!(each(&earlier, "share"), [&json!(1.0), &Value::Null]);
    assert_eq!(each(&earlier, "nodes_unheard"), [1, 1]);

    let table = fleet.run("fleetdiag search down --group-by env").succeeded();
    assert!(table.stdout.contains("100%  1 of 1 cluster"), "{table:#?}");
    assert!(table.stderr.contains("east/a kmsg: overwritten (7 lost)"), "{table:#?}");
    assert_eq!(
        each(&fleet.ask("search down --group-by node -l env=test")["groups"], "value"),
        ["west/c"]
    );

    for (flags, words) in [
        ("--group-by emv", "did you mean env?"),
        ("--node z", "there is no node"),
        ("--continue x", "not a token"),
        ("--since 1h --until 2h", "--since must not be later"),
        ("-C 51", "50 lines"),
    ] {
        let outcome = fleet.run(&format!("fleetdiag search down {flags}"));
        assert!(outcome.is_refusal(2, words), "{outcome:#?}");
    }
    let outcome = fleet.run("fleetdiag search link(down");
    assert_eq!(outcome.status, Some(2));
    assert!(outcome.stderr.starts_with("  link(down\n      ^\nerror: "), "{outcome:#?}");
}

/// A server with more matches than a connection buffers, so that a search which is not read stalls.
async fn flooded(flags: &'static str) -> Fleet {
    let fleet = Fleet::start_in(Sandbox::new(), flags);
    let text = format!("{} zzz", "a".repeat(2000));
    for _ in 0..4 {
        send(&fleet, "lab/a", vec![line(&text, ago(1)); 1000]).await;
    }
    fleet
}

fn flood() -> SearchRequest {
    SearchRequest { pattern: "zzz".to_owned(), limit: 10_000, ..Default::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_searches_delay_no_diagnosis_and_free_their_turns_when_left() {
    let fleet = flooded("").await;
    let mut stalled = Vec::new();
    for _ in 0..4 {
        let mut client = SearchServiceClient::new(fleet.dial("data/admin.yaml").await);
        stalled.push(client.search(flood()).await.unwrap());
    }
    send(&fleet, "lab/b", vec![line(STALL, Timestamp::now())]).await;
    fleet.ask_until("incidents", |open| open["incidents"][0]["root"]["cause"] == STALL_CAUSE);

    let mut client = SearchServiceClient::new(fleet.dial("data/admin.yaml").await);
    let mut impatient = Request::new(flood());
    impatient.set_timeout(Duration::from_secs(5));
    let status = client.search(impatient).await.unwrap_err();
    assert!(status.message().contains("that its caller allows"), "{status}");

    stalled.pop();
    assert_eq!(total(&fleet.ask("search lockup")["matches"]), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_ends_at_the_servers_deadline_and_says_so() {
    let fleet = flooded("--query-timeout 2s").await;
    let mut client = SearchServiceClient::new(fleet.dial("data/admin.yaml").await);
    let stream = client.search(flood()).await.unwrap().into_inner();
    tokio::time::sleep(Duration::from_secs(3)).await;
    let status = ending(stream).await;
    assert_eq!(status.code(), Code::DeadlineExceeded);
    assert!(status.message().contains("the 2s that the server allows"), "{status}");
}
