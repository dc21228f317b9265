//! Asking nodes about their fields, and finding what the affected ones share.

use std::collections::BTreeMap;

use fleetdiag_model::{Entity, Host, Kind, Object, Record, Sample};
use fleetdiag_proto::{Credentials, ServerAddress};
use fleetdiag_server::{Clock, Config, Server};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::harness::{STALL, STALL_CAUSE, Sandbox, Staged, column, items, line, report};

/// A server whose clock stands still, so that a node which has reported once does not fall silent.
struct StillFleet {
    _stop: DropGuard,
    sandbox: Sandbox,
    address: ServerAddress,
}

impl StillFleet {
    async fn start(now: Timestamp) -> Self {
        let (sandbox, stop) = (Sandbox::new(), CancellationToken::new());
        let mut config = Config::new(sandbox.path("data"), ([127, 0, 0, 1], 0).into());
        config.clock = Clock::new(move || now);
        let server = Server::open(config).await.unwrap();
        let address = server.address().into();
        tokio::spawn(server.run(stop.clone()));
        sandbox.run("fleetdiag context add data/admin.yaml").succeeded();
        Self { _stop: stop.drop_guard(), sandbox, address }
    }
}

impl std::ops::Deref for StillFleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn host(kernel: &str, now: Timestamp) -> Record {
    let mut host = Host::default();
    host.attributes.insert("kernel".to_owned(), kernel.to_owned());
    Record::new("agent", host).at(now)
}

/// `old` has a full table now. `new` had one three hours ago, and its counter began again since.
/// `mute` has no numbers. The present is dated ahead, to stay later than the harness's heartbeat.
async fn three_nodes() -> StillFleet {
    let now = Timestamp::now();
    let fleet = StillFleet::start(now).await;
    let sample = |minutes_ago: i64, used: f64, drops: f64| {
        let values = [("conntrack.used", used), ("link.rx_drops_total[eth0]", drops)];
        let time = now - SignedDuration::from_mins(minutes_ago) + SignedDuration::from_millis(1);
        Record::new("agent", Sample::from_iter(values)).at(time)
    };
    for (node, kernel, mut records) in [
        ("old", "5.9.0", vec![sample(180, 0.1, 7.0), sample(0, 0.85, 7.0)]),
        (
            "new",
            "5.14.0",
            vec![sample(180, 0.88, 100.0), sample(90, 0.2, 130.0), sample(0, 0.1, 12.0)],
        ),
        ("mute", "5.14.0", vec![]),
    ] {
        records.push(host(kernel, now));
        report(&fleet.address, &fleet.enrol("lab", node), now, records).await.unwrap();
    }
    fleet.ask_until("nodes --where kernel>1", |answer| items(&answer["nodes"]).len() == 3);
    fleet
}

/// What a person sees, which `--nocapture` shows.
fn shown(fleet: &Sandbox, question: &str) -> String {
    let outcome = fleet.run(&format!("fleetdiag {question}"));
    let text = outcome.stdout + &outcome.stderr;
    println!("$ fleetdiag {question}\n{text}");
    text
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_are_chosen_by_their_present_and_by_their_history() {
    let fleet = three_nodes().await;
    let present = fleet.ask("nodes --where conntrack.used>80%");
    assert_eq!(column(&present["nodes"], "name"), ["old"]);
    assert_eq!(
        (&present["looked_at"], &present["not_looked_at"]),
        (&json!(2), &json!(["lab/mute"]))
    );
    assert_eq!(column(&fleet.ask("nodes --where kernel<5.10")["nodes"], "name"), ["old"]);

    let question =
        "nodes --where conntrack.used>80% --since 1d --sort-by conntrack.used --columns kernel";
    let values: Vec<_> =
        items(&fleet.ask(question)["nodes"]).iter().map(|it| it["values"].clone()).collect();
    let row = |kernel, used| json!({ "kernel": kernel, "conntrack.used": used });
    assert_eq!(values, [row("5.14.0", 0.88), row("5.9.0", 0.85)]);
    assert!(shown(&fleet, question).contains("1 node not looked at"));
    let earlier = fleet.ask("nodes --where conntrack.used>80% --since 1d --until 1h");
    assert_eq!(column(&earlier["nodes"], "name"), ["new"]);

    let question = "nodes --where link.rx_drops_total>0 --since 1d --group-by kernel";
    let worst = json!({ "link.rx_drops_total": 42.0 });
    let groups = json!([
        { "value": "5.14.0", "nodes": 2, "matching": 1, "not_looked_at": 1, "worst": worst },
        { "value": "5.9.0", "nodes": 1, "matching": 0, "not_looked_at": 0, "worst": {} },
    ]);
    assert_eq!(fleet.ask(question)["groups"], groups);
    assert!(shown(&fleet, question).contains("42 [eth0]"));

    let listed = &fleet.ask("fields conntrack.used")["fields"][0];
    assert_eq!((&listed["unit"], &listed["nodes"]), (&json!("share"), &json!(2)));
    assert!(shown(&fleet, "fields conntrack").contains("2/3"));

    let differences = &fleet.ask("compare old lab/new")["differences"];
    assert_eq!(differences[0], json!({ "field": "kernel", "values": ["5.9.0", "5.14.0"] }));
    assert!(shown(&fleet, "compare old new").contains("85.0%"));
    assert!(shown(&fleet, "compare old neww").contains("did you mean new?"));

    let refusal = shown(&fleet, "nodes --where kernel>5&&contrack.used>80%");
    let [text, caret, problem] = refusal.lines().collect::<Vec<_>>()[..] else {
        panic!("{refusal}")
    };
    assert!(problem.contains("did you mean conntrack.used?"));
    assert_eq!(caret.find('^'), text.find("contrack"));
    assert_eq!(fleet.run("fleetdiag nodes --where kernel>").status, Some(2));
}

/// Of sixteen clusters the first five have a hybrid overlay, and stall. A label nearly follows it.
async fn stalling_overlays() -> StillFleet {
    let now = Timestamp::now();
    let fleet = StillFleet::start(now).await;
    for index in 0..16 {
        let (name, team) = (format!("c{index:02}"), if index < 9 { "windows" } else { "linux" });
        fleet.ask(&format!("cluster add {name} --label team={team} --node a --out {name}"));
        let mut network = Object::new(Entity::new(Kind::new("Network"), None, "cluster"));
        network.fields =
            BTreeMap::from_iter((index < 5).then(|| ("hybrid_overlay".into(), "true".into())));
        for (reporter, records) in [
            ("watcher", vec![Record::new("api", network).at(now)]),
            ("nodes/a", Vec::from_iter((index < 5).then(|| line(STALL, now)))),
        ] {
            let credentials =
                Credentials::load(&fleet.path(&format!("{name}/{reporter}"))).unwrap();
            report(&fleet.address, &credentials, now, records).await.unwrap();
        }
    }
    fleet
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_affected_clusters_share_is_found_by_incident_cause_and_regex() {
    let fleet = stalling_overlays().await;
    fleet.ask("cluster add unheard --out unheard");
    fleet.ask_until("nodes --where network.hybrid_overlay=false", |it| {
        items(&it["nodes"]).len() == 11
    });
    let is_overlay = |findings: &Value| {
        let [finding] = items(findings) else { panic!("{findings:#}") };
        assert_eq!(
            (&finding["field"], &finding["value"]),
            (&json!("network.hybrid_overlay"), &json!("true"))
        );
        assert_eq!(finding["affected"], json!({ "with": 5, "of": 5 }));
        assert_eq!(finding["others"], json!({ "with": 0, "of": 11 }));
    };
    let of_stall = |answer: &Value| {
        items(&answer["patterns"]).iter().find(|it| it["cause"] == STALL_CAUSE).cloned()
    };
    let status = fleet
        .ask_until("status", |it| of_stall(it).is_some_and(|it| items(&it["clusters"]).len() == 5));
    let pattern = of_stall(&status).unwrap();
    is_overlay(&pattern["shared"]);
    assert_eq!(of_stall(&fleet.ask("incidents")).as_ref(), Some(&pattern));
    assert!(shown(&fleet, "incidents").contains("They share network.hybrid_overlay=true"));

    let id = pattern["incidents"][0].as_str().unwrap();
    for subject in [id, "--cause kernel.*", "--regex soft.lockup --since 1h"] {
        is_overlay(&fleet.ask(&format!("compare {subject}"))["shared"]);
    }
    assert!(shown(&fleet, &format!("compare {id}")).contains("nothing was heard from 1 of"));
    assert_eq!(fleet.ask("compare --regex no.such.line")["verdict"], "none-affected");
    assert_eq!(fleet.ask("compare --cause kernel.* --cluster c?0")["verdict"], "too-few");
    assert!(shown(&fleet, "compare --cause kernel.* --cluster c?0").contains("Too few to tell"));
    assert!(shown(&fleet, "compare --regex soft(lockup").contains('^'));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_came_after_a_time_is_not_among_the_unaffected_of_then() {
    let staged = Staged::start(Timestamp::now(), &["a"]).await;
    let began = staged.now();
    staged.report("a", vec![line(STALL, began)]).await;
    staged.ask_until("incidents", |open| open["incidents"][0].is_object());
    staged.pass(10);
    let agent = tokio::task::block_in_place(|| staged.sandbox.enrol("new", "b"));
    report(&staged.address, &agent, staged.now(), Vec::new()).await.unwrap();

    let question = format!("compare --cause {STALL_CAUSE} --since {began}");
    staged.ask_until(&question, |answer| answer["clusters"]["others"] == 1);
    let until = began + SignedDuration::from_secs(5);
    let then = staged.ask(&format!("{question} --until {until}"));
    assert_eq!((&then["clusters"]["others"], &then["until"]), (&json!(0), &json!(until)));
}
