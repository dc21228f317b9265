//! A server that comes back after longer than a node may be silent.

use jiff::{SignedDuration, Timestamp};

use crate::harness::{STALL, STALL_CAUSE, Staged, heartbeats_after, items, line};

#[tokio::test(flavor = "multi_thread")]
async fn a_fault_within_an_outage_is_found_and_only_a_node_that_stays_away_is_blamed() {
    let mut staged = Staged::start(Timestamp::now(), &["ill", "late", "dead"]).await;
    for node in ["ill", "late", "dead"] {
        staged.report(node, Vec::new()).await;
    }
    staged.ask_until("nodes", |all| items(&all["nodes"]).len() == 3);
    staged.stop().await;
    let left = staged.now();
    staged.pass(1800);
    staged.serve().await;

    let began = left + SignedDuration::from_mins(2);
    staged.report("ill", [heartbeats_after(left), vec![line(STALL, began)]].concat()).await;
    let found =
        staged.ask_until("incidents --all", |all| all["incidents"][0]["state"] == "resolved");
    assert_eq!(found["incidents"][0]["root"]["cause"], STALL_CAUSE);
    assert_eq!(
        found["incidents"][0]["started"].as_str().unwrap().parse::<Timestamp>().unwrap(),
        began
    );

    for round in 0.. {
        assert!(round < 200, "nobody was blamed");
        staged.pass(5);
        staged.report("ill", Vec::new()).await;
        if round >= 6 {
            staged.report("late", Vec::new()).await;
        }
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        if let [blamed] = items(&staged.ask("incidents")["incidents"]) {
            assert_eq!(blamed["nodes"], serde_json::json!(["dead"]));
            break;
        }
    }
    assert_eq!(items(&staged.ask("incidents --all")["incidents"]).len(), 2);
}
