//! Alerts, from a real server to receivers on loopback.

use std::net::TcpListener;
use std::sync::Arc;

use fleetdiag_model::{Check, CheckState, Record};
use fleetdiag_proto::Credentials;
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};

use crate::harness::{Fleet, Inbox, STALL, Sandbox, column, eventually, items, report};

const CAUSE: &str = "net.forwarding-disabled";

fn fleet_with(sandbox: Sandbox, routes: &[String]) -> Fleet {
    let routes: String =
        routes.iter().map(|route| format!("  - {{wait: 0s, {route}}}\n")).collect();
    sandbox.write("fleet.yaml", format!("alerts:\n{routes}"));
    Fleet::start_in(sandbox, "--config fleet.yaml")
}

fn route(name: &str, kind: &str, inbox: &Inbox) -> String {
    format!("name: {name}, type: {kind}, url: 'http://{}/hook'", inbox.address)
}

pub(crate) fn set_forwarding(fleet: &Fleet, agent: &Credentials, state: CheckState) {
    let now = Timestamp::now();
    let check = Record::new("net", Check::new("net.forwarding", state, "ip_forward is 0")).at(now);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(report(&fleet.address, agent, now, vec![check])).unwrap();
}

/// Waits until a route has so many alerts firing and pending.
fn await_route(fleet: &Fleet, name: &str, firing: u64, pending: u64) -> Value {
    let own =
        |answer: &Value| items(&answer["routes"]).iter().find(|it| it["name"] == name).cloned();
    let is_right = |it: Value| it["firing"] == firing && it["pending"] == pending;
    own(&fleet.ask_until("alerts", |answer| own(answer).is_some_and(is_right))).unwrap()
}

fn statuses(inbox: &Inbox) -> Vec<String> {
    inbox.posts().iter().map(|post| post.body["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_kind_of_receiver_hears_once_of_a_fault_and_once_of_its_end() {
    let [pager, chat, hook, other] = [(); 4].map(|()| Inbox::open(None));
    // It takes connections, and never answers.
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let routes = [
        format!("name: hung, type: webhook, url: 'http://{}'", hung.local_addr().unwrap()),
        route("pager", "alertmanager", &pager),
        route("chat", "slack", &chat) + ", selector: env=prod",
        route("hook", "webhook", &hook),
        route("other", "webhook", &other) + ", selector: env=lab",
    ];
    let mut fleet = fleet_with(Sandbox::new(), &routes);
    fleet.ask("cluster add eu --label env=prod --node a --out eu");
    let agent = Credentials::load(&fleet.path("eu/nodes/a")).unwrap();
    fleet.write("old.log", format!("{STALL}\n"));
    fleet.ask("import old.log --cluster eu");
    set_forwarding(&fleet, &agent, CheckState::Failing);

    let firing = hook.await_posts(1).remove(0).body;
    let id = firing["incident"]["id"].as_str().unwrap();
    assert_eq!(
        (&firing["incident"]["root"]["cause"], &firing["labels"]),
        (&json!(CAUSE), &json!({"env": "prod"}))
    );
    let posted = pager.await_posts(1).remove(0);
    assert!(posted.head.starts_with("POST /hook/api/v2/alerts "), "{posted:?}");
    let [alert] = items(&posted.body) else { panic!("{posted:?}") };
    assert_eq!([&alert["labels"]["incident"], &alert["labels"]["env"]], [id, "prod"]);
    assert_eq!([&alert["annotations"]["cause"], &alert["annotations"]["nodes"]], [CAUSE, "a"]);
    let message = chat.await_posts(1).remove(0).body.to_string();
    for part in
        [CAUSE, "Nodes: a", "Next step: ", "ip_forward is 0", &format!("fleetdiag incident {id}")]
    {
        assert!(message.contains(part), "{part}: {message}");
    }

    ["chat", "hook", "pager"].iter().for_each(|name| drop(await_route(&fleet, name, 1, 0)));
    fleet.kill_server();
    let sent = pager.posts().len();
    fleet.restart_server();
    assert_eq!(pager.await_posts(sent + 1)[sent].body[0]["labels"], alert["labels"]);

    set_forwarding(&fleet, &agent, CheckState::Ok);
    ["chat", "hook", "pager"].iter().for_each(|name| drop(await_route(&fleet, name, 0, 0)));
    let ends = pager.posts().pop().unwrap().body[0]["endsAt"].take();
    assert!(ends.as_str().unwrap().parse::<Timestamp>().unwrap() <= Timestamp::now());
    assert_eq!(statuses(&hook), ["firing", "resolved"]);
    assert!(
        matches!(&chat.posts()[..], [_, end] if end.body.to_string().contains("Resolved in eu"))
    );
    assert!(other.posts().is_empty());
}

#[test]
fn what_a_dead_receiver_missed_arrives_after_a_crash_of_the_server() {
    let hook = Inbox::open(None);
    hook.answer_with(503);
    let mut fleet = fleet_with(Sandbox::new(), &[route("hook", "webhook", &hook)]);
    let (brief, lasting) = (fleet.enrol("eu", "a"), fleet.enrol("us", "b"));
    set_forwarding(&fleet, &brief, CheckState::Failing);
    await_route(&fleet, "hook", 1, 1);
    set_forwarding(&fleet, &brief, CheckState::Ok);
    await_route(&fleet, "hook", 0, 1);
    set_forwarding(&fleet, &lasting, CheckState::Failing);
    assert!(await_route(&fleet, "hook", 1, 2)["problem"].as_str().unwrap().contains("503"));

    fleet.kill_server();
    hook.answer_with(200);
    fleet.restart_server();
    assert_eq!(await_route(&fleet, "hook", 1, 0)["problem"], Value::Null);
    let told = hook
        .posts()
        .into_iter()
        .map(|it| json!([it.body["status"], it.body["incident"]["cluster"]]));
    assert_eq!(Value::from_iter(told), json!([["firing", "us"], ["resolved", "eu"]]));
}

#[test]
fn a_silence_outlasts_a_restart_and_holds_only_in_its_author_s_clusters() {
    let hook = Inbox::open(None);
    let mut fleet = fleet_with(Sandbox::new(), &[route("hook", "webhook", &hook)]);
    let (muted, loud) = (fleet.enrol("eu", "a"), fleet.enrol("us", "b"));
    fleet.ask("user add local --role operator --cluster eu");
    fleet.ask("user add guest --role viewer");
    for (command, status, words) in [
        ("silence --cause net.*", 2, "--reason"),
        ("silence --reason none", 2, "say what to silence"),
        ("silence --cause net.forwarding-disable --reason typo", 2, "did you mean"),
        ("silence --node nowhere --reason typo", 2, "no node"),
        ("silence --cluster eu --for 2000d --reason long", 2, "to a year"),
        ("silence --node / --reason unset", 2, "CLUSTER/NAME"),
        ("silence --cluster us --node eu/a --reason both", 2, "CLUSTER/NAME"),
        ("--context guest.yaml silence --cluster eu --reason mine", 3, "operator"),
    ] {
        let outcome = fleet.run(&format!("fleetdiag {command}"));
        assert!(outcome.is_refusal(status, words), "{outcome:#?}");
    }
    let made = fleet.ask("--context local.yaml silence --cause net.* --for 2h --reason recabling");
    fleet.kill_server();
    fleet.restart_server();
    assert_eq!(fleet.ask("silence")["silences"], json!([made["silence"]]));

    set_forwarding(&fleet, &muted, CheckState::Failing);
    let open = fleet.ask_until("incidents", |open| open["incidents"][0].is_object());
    assert_eq!(open["incidents"][0]["silenced_until"], made["silence"]["until"]);
    set_forwarding(&fleet, &loud, CheckState::Failing);
    await_route(&fleet, "hook", 1, 0);
    assert_eq!(hook.posts()[0].body["incident"]["cluster"], "us");

    fleet.ask(&format!("silence remove {}", made["silence"]["id"].as_str().unwrap()));
    assert_eq!(hook.await_posts(2)[1].body["incident"]["cluster"], "eu");
}

#[test]
fn a_route_that_is_added_later_posts_over_tls_and_never_shows_its_secrets() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let (chat, sandbox) = (Inbox::open(Some(Arc::new(tls.unwrap()))), Sandbox::new());
    sandbox.write("url", format!("\u{feff}https://{}/services/hunter2\r\n", chat.address));
    sandbox.write("token", "hunter3\n");
    sandbox.write("ca.crt", own.cert.pem());
    let fleet = fleet_with(sandbox, &[]);
    let routes = "alerts:
      - {name: chat, type: slack, url_file: url, token_file: token, ca_file: ca.crt}
      - {name: doubtful, type: slack, url_file: url}
      - {name: lost, type: slack, url_file: nowhere}\n";
    fleet.write("fleet.yaml", routes);
    let listed = fleet.ask_until("alerts", |answer| answer["routes"][2]["problem"].is_string());
    assert_eq!(column(&listed["routes"], "name"), ["chat", "doubtful", "lost"]);

    let refusal = fleet.run("fleetdiag alerts test doubtful");
    assert!(refusal.is_refusal(3, "certificate") && chat.posts().is_empty(), "{refusal:#?}");
    fleet.ask("alerts test chat");
    let head = chat.posts().remove(0).head;
    assert!(
        head.starts_with("POST /services/hunter2 ") && head.contains("Bearer hunter3\r\n"),
        "{head}"
    );
    let log = eventually(|| fleet.server_log(), |log| log.contains("nowhere does not exist"));
    assert!(!format!("{log}{listed}{refusal:?}").contains("hunter"));

    fleet.write("nowhere", fleet.read("url"));
    fleet.ask_until("alerts", |answer| answer["routes"][2]["problem"].is_null());
}

#[test]
fn a_new_receiver_hears_what_fires_and_a_removed_cluster_s_alert_ends_for_good() {
    let (wrong, right) = (Inbox::open(None), Inbox::open(None));
    let fleet = fleet_with(Sandbox::new(), &[route("hook", "webhook", &wrong)]);
    set_forwarding(&fleet, &fleet.enrol("eu", "a"), CheckState::Failing);
    await_route(&fleet, "hook", 1, 0);
    let moved =
        fleet.read("fleet.yaml").replace(&wrong.address.to_string(), &right.address.to_string());
    fleet.write("fleet.yaml", moved);
    right.await_posts(1);

    fleet.ask("cluster remove eu");
    right.await_posts(2);
    fleet.ask("cluster add eu");
    set_forwarding(&fleet, &fleet.enrol("us", "b"), CheckState::Failing);
    right.await_posts(3);
    await_route(&fleet, "hook", 1, 0);
    assert_eq!(statuses(&right), ["firing", "resolved", "firing"]);
    assert_eq!(right.posts()[1].body["ending"], "cluster-removed");
}

#[test]
fn a_narrowed_route_withdraws_what_it_has_told_and_tells_it_to_no_other() {
    let [kept, left, new] = [(); 3].map(|()| Inbox::open(None));
    let routes = [route("kept", "webhook", &kept), route("moved", "webhook", &left)];
    let fleet = fleet_with(Sandbox::new(), &routes);
    set_forwarding(&fleet, &fleet.enrol("eu", "a"), CheckState::Failing);
    ["kept", "moved"].iter().for_each(|name| drop(await_route(&fleet, name, 1, 0)));

    let edited = fleet.read("fleet.yaml").replace("wait: 0s", "wait: 0s, clusters: [us]");
    let with_a_login = format!("me:p%40ss@{}", new.address);
    fleet.write("fleet.yaml", edited.replace(&left.address.to_string(), &with_a_login));
    assert_eq!(kept.await_posts(2)[1].body["ending"], "withdrawn");
    set_forwarding(&fleet, &fleet.enrol("us", "b"), CheckState::Failing);
    ["kept", "moved"].iter().for_each(|name| drop(await_route(&fleet, name, 1, 0)));
    assert_eq!(statuses(&kept), ["firing", "resolved", "firing"]);
    let [only] = &new.posts()[..] else { panic!("{:?}", new.posts()) };
    assert_eq!(only.body["incident"]["cluster"], "us");
    // That is `me:p@ss`.
    assert!(only.head.contains("Basic bWU6cEBzcw=="), "{only:?}");
}

#[test]
fn a_route_s_mistake_is_refused_without_its_url() {
    let sandbox = Sandbox::new();
    for (keys, words) in [
        ("url_file: 'https://chat.example/hunter2'", "use url"),
        ("url:https://chat.example/hunter2", "put a space"),
        ("url: 'https://chat.example/hunter2', selector: ", "selector is empty"),
    ] {
        sandbox.write("fleet.yaml", format!("alerts: [{{name: chat, type: slack, {keys}}}]"));
        let outcome = sandbox.run("fleetdiag-server check-config fleet.yaml");
        assert!(outcome.is_refusal(2, words) && !outcome.stderr.contains("hunter"), "{outcome:#?}");
    }
}
