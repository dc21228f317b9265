//! An alert in each kind of receiver's format.
//!
//! Titles and evidence hold text from logs. Slack gets them as plain text. Alertmanager passes its
//! annotations on to chats unescaped, so it gets no evidence, and the rest disarmed. A webhook gets
//! data, as it is.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetdiag_model::Severity;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::ledger::{Alert, Ending, State};
use super::post::Undelivered;
use super::route::{Kind, Route};

const WEBHOOK_VERSION: u32 = 1;
/// How long Alertmanager believes an alert that it does not hear of again. It outlasts a restart.
const LEASE: SignedDuration = SignedDuration::from_mins(15);
const TEST_LEASE: SignedDuration = SignedDuration::from_mins(2);
const NODES_NAMED: usize = 5;
const EFFECTS_NAMED: usize = 4;
/// Slack refuses a longer header, or other text.
const HEADER_CHARS_MAX: usize = 150;
const TEXT_CHARS_MAX: usize = 2000;

impl Kind {
    pub(super) fn batch_size(self) -> usize {
        if self == Self::Alertmanager { 64 } else { 1 }
    }

    /// Between posts. Slack takes one a second.
    pub(super) fn pause(self) -> Duration {
        Duration::from_secs((self == Self::Slack).into())
    }
}

pub(super) async fn send(route: &Route, body: Value) -> Result<(), Undelivered> {
    let endpoint = if route.kind == Kind::Alertmanager { "/api/v2/alerts" } else { "" };
    route.receiver.find().await?.post(endpoint, body.to_string()).await
}

/// The body of a post, unless there is no alert.
pub(super) fn of(route: &Route, alerts: &[&Alert]) -> Option<Value> {
    let first = alerts.first()?;
    Some(match route.kind {
        // Alertmanager compares these times with its own clock.
        Kind::Alertmanager => alerts.iter().flat_map(|it| postable(it, Timestamp::now())).collect(),
        Kind::Slack => slack(first),
        Kind::Webhook => webhook(route, first),
    })
}

pub(super) fn test(route: &Route, user: &str) -> Value {
    let text = format!("This is a test of fleetdiag's route {}, sent by {user}", route.name);
    match route.kind {
        Kind::Alertmanager => json!([{
            "labels": {"alertname": "FleetdiagTest", "severity": Severity::Info},
            "annotations": {"summary": disarm(&text)},
            "endsAt": Timestamp::now() + TEST_LEASE,
        }]),
        Kind::Slack => slack_message(&text, vec![section(&text)]),
        Kind::Webhook => {
            json!({"version": WEBHOOK_VERSION, "status": "test", "route": route.name, "summary": text})
        }
    }
}

/// An alert's labels are its identity, so one that has got worse is a new one, and the old one ends.
fn postable(alert: &Alert, now: Timestamp) -> Vec<Value> {
    let at = |severity, ends: Timestamp| {
        let incident = &alert.incident;
        let annotations = [
            ("summary", incident.title.clone()),
            ("cause", incident.root.cause.clone()),
            ("confidence", incident.confidence.to_string()),
            ("nodes", nodes(alert)),
            ("next_step", incident.next_steps.first().cloned().unwrap_or_default()),
            ("description", format!("{} {}", chain(alert), details(alert))),
        ];
        json!({
            "labels": labels(alert, severity),
            "annotations": BTreeMap::from(annotations.map(|(name, text)| (name, disarm(&text)))),
            "startsAt": alert.fired.min(now),
            "endsAt": ends,
        })
    };
    let ends = if alert.state == State::Firing { now + LEASE } else { now };
    let superseded = alert.told.filter(|told| *told != alert.severity).map(|told| at(told, now));
    superseded.into_iter().chain([at(alert.severity, ends)]).collect()
}

fn labels(alert: &Alert, severity: Severity) -> BTreeMap<String, String> {
    let name_of = |key: &String| {
        let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name
        } else {
            format!("label_{name}")
        }
    };
    let own = [
        ("alertname", "FleetdiagIncident"),
        ("cluster", &alert.incident.cluster),
        ("incident", &alert.id),
        ("severity", severity.as_str()),
        ("namespace", alert.namespace.as_deref().unwrap_or_default()),
    ];
    let given = alert.labels.iter().map(|(key, value)| (name_of(key), value.clone()));
    let all = given.chain(own.map(|(name, value)| (name.to_owned(), disarm(value))));
    all.filter(|(_, value)| !value.is_empty()).collect()
}

fn slack(alert: &Alert) -> Value {
    let incident = &alert.incident;
    let heading = |word: &str| format!("{word} in {}: {}", incident.cluster, incident.title);
    if let State::Ended { ending, .. } = &alert.state {
        let lasted = incident.started.zip(incident.ended).map(|(from, to)| to.duration_since(from));
        let lasted =
            lasted.map(|it| format!(", after {:#}", SignedDuration::from_secs(it.as_secs())));
        let line = match ending {
            Ending::Resolved => format!("✅ {}{}", heading("Resolved"), lasted.unwrap_or_default()),
            Ending::Merged(id) => format!("🔗 {}", heading(&format!("Part of incident {id}"))),
            Ending::ClusterRemoved => format!("➖ {}", heading("No longer watched")),
            Ending::Withdrawn => format!("➖ {}", heading("No longer routed here")),
        };
        return slack_message(&line, vec![section(&line), footer(alert)]);
    }
    let line = heading(match (alert.severity, alert.told) {
        (Severity::Critical, Some(_)) => "🔴 Now critical",
        (Severity::Critical, None) => "🔴 Critical",
        (Severity::Warning, _) => "🟠 Warning",
        _ => "🔵 Notice",
    });
    let mut blocks = vec![json!({"type": "header", "text": plain(&line, HEADER_CHARS_MAX)})];
    let texts = [
        Some(chain(alert)),
        (alert.node_count > 0).then(|| format!("Nodes: {}", nodes(alert))),
        incident.root.evidence.first().map(|evidence| format!("Evidence: {}", evidence.text)),
        incident.next_steps.first().map(|step| format!("Next step: {step}")),
    ];
    blocks.extend(texts.iter().flatten().map(|text| section(text)).chain([footer(alert)]));
    slack_message(&line, blocks)
}

/// `line` is what a notification shows.
fn slack_message(line: &str, blocks: Vec<Value>) -> Value {
    let text = disarm(line).replace('&', "&amp;").replace('>', "&gt;");
    json!({
        "text": text,
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

fn section(text: &str) -> Value {
    json!({"type": "section", "text": plain(text, TEXT_CHARS_MAX)})
}

fn footer(alert: &Alert) -> Value {
    json!({"type": "context", "elements": [plain(&details(alert), TEXT_CHARS_MAX)]})
}

fn plain(text: &str, chars_max: usize) -> Value {
    let mut text = disarm(text);
    if text.chars().count() > chars_max {
        text = text.chars().take(chars_max - 1).chain(['…']).collect();
    }
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn webhook(route: &Route, alert: &Alert) -> Value {
    let (status, ending, merged_into) = match &alert.state {
        State::Ended { ending: Ending::Merged(id), .. } => ("resolved", json!("merged"), Some(id)),
        State::Ended { ending, .. } => ("resolved", json!(ending), None),
        _ if alert.told.is_some() => ("escalated", Value::Null, None),
        _ => ("firing", Value::Null, None),
    };
    json!({
        "version": WEBHOOK_VERSION,
        "status": status,
        "key": format!("{}/{}", alert.incident.cluster, alert.id),
        "route": route.name,
        "summary": disarm(&alert.incident.title),
        "severity": alert.severity,
        "fired": alert.fired,
        "ending": ending,
        "merged_into": merged_into,
        "labels": alert.labels,
        "node_count": alert.node_count,
        "incident": alert.incident,
    })
}

fn nodes(Alert { incident, node_count, .. }: &Alert) -> String {
    let others = incident.nodes.iter().filter(|node| !incident.root.nodes.contains(node));
    let named: Vec<_> =
        incident.root.nodes.iter().chain(others).take(NODES_NAMED).cloned().collect();
    match node_count.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn chain(Alert { incident, .. }: &Alert) -> String {
    let (root, confidence) = (&incident.root, incident.confidence);
    let mut chain = format!("Root: {} ({}, {confidence} confidence).", root.title, root.cause);
    let effects = incident.effects.iter().take(EFFECTS_NAMED).map(|effect| effect.title.as_str());
    if !incident.effects.is_empty() {
        chain += &format!(" Effects: {}.", Vec::from_iter(effects).join("; "));
    }
    chain
}

fn details(alert: &Alert) -> String {
    format!("Details: fleetdiag incident {}", alert.incident.id)
}

/// Text that no chat takes for a mention, a labelled link or a new line.
fn disarm(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut disarmed = String::with_capacity(text.len());
    for c in text.chars() {
        let is_in_word = disarmed.ends_with(char::is_alphanumeric);
        disarmed.push(match c {
            '<' => '‹',
            '(' if disarmed.ends_with(']') => '（',
            '@' if !is_in_word => '＠',
            _ if c.is_control() || reorders(c) => ' ',
            _ => c,
        });
    }
    disarmed
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::{Entity, Evidence, Finding, Incident};

    use super::super::route::route;
    use super::*;

    const HOSTILE: &str =
        "<!channel> @here <https://evil.example|click> \x1b[2J\n[a](b) app@sha256";

    fn alert() -> Alert {
        let mut root = Finding::new("f1", "kubelet.down", Entity::node("a"));
        root.title = HOSTILE.repeat(100);
        root.evidence = vec![Evidence::new("log", HOSTILE)];
        let mut incident = Incident::new("new", "lab", root);
        incident.next_steps = vec![HOSTILE.to_owned()];
        let labels =
            [("team.example/name", "sre"), ("1st", "yes"), ("severity", "own"), ("bare", "")];
        Alert {
            id: "old".to_owned(),
            labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            namespace: None,
            fired: Timestamp::UNIX_EPOCH,
            severity: Severity::Critical,
            state: State::Firing,
            told: Some(Severity::Warning),
            incident,
            node_count: 0,
        }
    }

    #[test]
    fn log_text_takes_no_effect_in_a_chat() {
        for kind in ["slack", "alertmanager"] {
            let body = of(&route(&format!("type: {kind}")), &[&alert()]).unwrap().to_string();
            for live in ["<", "](", "@here", "\\u001b", "\\n", "\"type\":\"mrkdwn\""] {
                assert!(!body.contains(live), "{kind} has {live}: {body}");
            }
            assert!(body.contains("app@sha256"));
        }
        let blocks = slack(&alert())["blocks"].take();
        let length = |block: usize| blocks[block]["text"]["text"].as_str().unwrap().chars().count();
        assert_eq!((length(0), length(1)), (HEADER_CHARS_MAX, TEXT_CHARS_MAX));
    }

    #[test]
    fn an_alert_that_gets_worse_replaces_itself_in_alertmanager() {
        let now = Timestamp::from_second(600).unwrap();
        let [old, new] = &postable(&alert(), now)[..] else { panic!() };
        assert_eq!((&old["labels"]["severity"], &old["endsAt"]), (&json!("warning"), &json!(now)));
        assert_eq!(new["endsAt"], json!(now + LEASE));
        let labels = json!({
            "alertname": "FleetdiagIncident", "cluster": "lab", "incident": "old",
            "severity": "critical", "team_example_name": "sre", "label_1st": "yes",
        });
        assert_eq!(new["labels"], labels);
    }
}
