use std::fmt::Debug;
use std::time::Duration;

use fleetdiag_model::*;
use proptest::collection::{btree_map, vec};
use proptest::option::of;
use proptest::prelude::*;
use prost::Message;

use super::*;
use crate::v1;

/// A strategy that starts from `base`, and draws each of the named fields.
macro_rules! drawn {
    ($base:expr; $($field:ident: $strategy:expr),+) => {{
        let strategy = Just($base).boxed();
        $(let strategy = (strategy, $strategy)
            .prop_map(|(mut model, value)| {
                model.$field = value;
                model
            })
            .boxed();)+
        strategy
    }};
}

fn text() -> BoxedStrategy<String> {
    vec(any::<char>(), 0..4).prop_map(String::from_iter).boxed()
}

fn few<S: Strategy>(item: S) -> impl Strategy<Value = Vec<S::Value>> {
    vec(item, 0..3)
}

fn labels() -> impl Strategy<Value = std::collections::BTreeMap<String, String>> {
    btree_map(text(), text(), 0..3)
}

fn word<T: std::str::FromStr<Err: Debug> + Debug>(words: &'static str) -> impl Strategy<Value = T> {
    prop::sample::select(Vec::from_iter(words.split(' '))).prop_map(|word| word.parse().unwrap())
}

fn time() -> impl Strategy<Value = Timestamp> {
    (Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond())
        .prop_map(|nanos| Timestamp::from_nanosecond(nanos).unwrap())
}

fn entity() -> impl Strategy<Value = Entity> {
    (text(), of(text()), text())
        .prop_map(|(kind, namespace, name)| Entity::new(kind.into(), namespace.as_deref(), &name))
}

fn flag() -> impl Strategy<Value = bool> {
    any::<bool>()
}

fn count() -> impl Strategy<Value = u64> {
    any::<u64>()
}

fn change() -> BoxedStrategy<Change> {
    drawn!(Change::new("", "", None, None);
        kind: text(), what: text(), before: of(text()), after: of(text()))
}

fn check() -> BoxedStrategy<Check> {
    drawn!(Check::new("", CheckState::Ok, ""); name: text(), instance: of(text()),
        state: word("ok failing blind absent"), reason: text(), detail: text())
}

fn host() -> BoxedStrategy<Host> {
    let link = drawn!(Link::default(); name: text(), state: text(), carrier: flag(),
        mtu: any::<u32>(), addresses: few(text()), uplink: flag());
    drawn!(Host::default(); attributes: labels(), links: few(link))
}

fn object() -> BoxedStrategy<Object> {
    let condition = drawn!(Condition::default();
        name: text(), status: text(), reason: text(), message: text(), since: of(time()));
    let state = drawn!(ContainerState::default(); phase: text(), reason: text(), message: text(),
        exit_code: of(any::<i32>()), since: of(time()));
    let container = drawn!(Container::default(); name: text(), image: text(), init: flag(),
        ready: flag(), restarts: any::<u32>(), state: of(state.clone()), last_state: of(state));
    drawn!(Object::new(Entity::node("a")); entity: entity(), created: of(time()),
        terminating: flag(), deleted: flag(), owner: of(entity()), labels: labels(),
        annotations: labels(), fields: labels(), conditions: few(condition),
        containers: few(container), related: few(entity()))
}

fn record() -> BoxedStrategy<Record> {
    let line = drawn!(Line::new(""); text: text(), count: count(), until: of(time()),
        level: word("unknown debug info warning error fatal"), program: of(text()),
        pod: of(entity()));
    let event = drawn!(Event::new(Entity::node("a"), "", ""); about: entity(), reason: text(),
        message: text(), warning: flag(), uid: text(), count: count(), first: of(time()),
        program: of(text()));
    let gap = drawn!(Gap::new("", None); reason: text(), count: of(count()), until: of(time()));
    let body = prop_oneof![
        line.prop_map(Body::from),
        event.prop_map(Body::from),
        object().prop_map(Body::from),
        (text(), time()).prop_map(|(kind, since)| Listing::new(kind.into(), since).into()),
        vec(("[a-d]", any::<f64>()), 0..4).prop_map(|values| Sample::from_iter(values).into()),
        check().prop_map(Body::from),
        host().prop_map(Body::from),
        change().prop_map(Body::from),
        gap.prop_map(Body::from),
    ];
    drawn!(Record::new("", Line::new(""));
        node: of(text()), time: of(time()), source: text(), line: of(count()), body: body)
}

fn batch_of(records: Vec<Record>) -> Batch {
    let wall = Timestamp::UNIX_EPOCH;
    Batch::new(1, ClockReading::new(wall, "", Duration::ZERO), records)
}

fn batch() -> BoxedStrategy<Batch> {
    let since_boot = (0..u64::MAX).prop_map(Duration::from_nanos);
    let closed = drawn!(batch_of(vec![]).closed;
        wall: time(), boot_id: text(), since_boot: since_boot);
    drawn!(batch_of(vec![]); sequence: 1..u64::MAX, closed: closed, records: vec(record(), 0..8))
}

fn incident() -> BoxedStrategy<Incident> {
    let evidence = drawn!(Evidence::new("", ""); source: text(), line: of(count()),
        time: of(time()), count: count(), text: text(), node: of(text()), focus: any::<u32>());
    let blank = Finding::new("", "", Entity::node("a"));
    let finding = drawn!(blank.clone(); id: text(), because: of(text()), cause: text(),
        entity: entity(), nodes: few(text()), evidence: few(evidence.clone()), title: text(),
        entities: few(entity()), entity_count: count(), started: of(time()), ended: of(time()));
    let preceding = (of(time()), of(text()), change())
        .prop_map(|(time, node, change)| PrecedingChange::new(time, node, change));
    drawn!(Incident::new("", "", blank); id: text(), cluster: text(), title: text(),
        state: word("open resolved"), severity: word("info warning critical"),
        confidence: word("low medium high"), started: of(time()), ended: of(time()),
        nodes: few(text()), root: finding.clone(), effects: few(finding), changes: few(preceding),
        suspects: few(evidence), next_steps: few(text()), explanation: text(), aliases: few(text()))
}

fn blind_spots() -> impl Strategy<Value = Vec<BlindSpot>> {
    few(drawn!(BlindSpot::new("", ""); source: text(), reason: text()))
}

fn node() -> BoxedStrategy<NodeDetail> {
    let report = drawn!(NodeReport::default(); name: text(), cluster: text(),
        health: word("healthy degraded failing silent unmonitored"), last_seen: of(time()),
        blind_spots: blind_spots(), causes: few(text()), incidents: few(text()), ready: of(flag()),
        labels: labels(), kubelet_version: of(text()), kernel: of(text()));
    let number = drawn!(Number::new(0.0); last: -1e9..1e9, min: -1e9..1e9, max: -1e9..1e9);
    let history = drawn!(History::default(); first: of(time()), last: of(time()), samples: count(),
        lines: count(), notable: few(record()), truncated: flag());
    drawn!(NodeDetail::default(); report: report, host: host(), checks: few(check()),
        numbers: btree_map(text(), number, 0..3), history: history)
}

fn status() -> BoxedStrategy<ClusterStatus> {
    drawn!(ClusterStatus::default(); name: text(), nodes: count(), nodes_unhealthy: count(),
        nodes_silent: count(), incidents_open: count(), nodes_unmonitored: count(),
        labels: labels(), last_seen: of(time()), blind_spots: blind_spots())
}

fn cluster() -> BoxedStrategy<Cluster> {
    drawn!(Cluster::new("lab".parse().unwrap(), Timestamp::MIN); labels: labels(), added: time())
}

fn through_bytes<W: Message + Default, M: Wire<W> + Clone>(model: &M) -> M {
    let bytes = encode::<M, W>(model.clone()).encode_to_vec();
    decode("message", W::decode(&*bytes).unwrap()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_batch_survives_the_wire(batch in batch()) {
        prop_assert_eq!(through_bytes::<v1::Batch, _>(&batch), batch);
    }

    #[test]
    fn an_incident_survives_the_wire(incident in incident()) {
        prop_assert_eq!(through_bytes::<v1::Incident, _>(&incident), incident);
    }

    #[test]
    fn reports_survive_the_wire(node in node(), status in status(), cluster in cluster()) {
        prop_assert_eq!(through_bytes::<v1::NodeDetail, _>(&node), node);
        prop_assert_eq!(through_bytes::<v1::ClusterStatus, _>(&status), status);
        prop_assert_eq!(through_bytes::<v1::Cluster, _>(&cluster), cluster);
    }
}

fn samples(name: &str, count: usize) -> v1::Batch {
    batch_of(vec![Record::new("node", Sample::from_iter([(name, 1.0)])); count]).into()
}

#[test]
fn a_series_is_named_once_in_a_batch() {
    assert_eq!(samples("memory.used", 3).series, ["memory.used"]);
}

#[test]
fn bodies_from_a_later_version_become_one_counted_gap() {
    let mut wire = samples("memory.used", 1);
    let at = |second| Timestamp::from_second(second).unwrap();
    for second in [9, 5] {
        let field_99_of_no_length = [0x9a, 0x06, 0];
        let mut record = v1::Record::decode(&field_99_of_no_length[..]).unwrap();
        (record.node, record.time) = (Some("a".to_owned()), encode(at(second)));
        wire.records.insert(0, record);
    }
    let [sample, gap] = Batch::try_from(wire).unwrap().records.try_into().unwrap();
    assert!(matches!(sample.body, Body::Sample(_)));
    assert_eq!((gap.node.as_deref(), gap.time), (Some("a"), Some(at(5))));
    assert!(matches!(gap.body, Body::Gap(gap) if gap.count == Some(2) && gap.until == Some(at(9))));
}

#[test]
fn a_check_state_from_a_later_version_is_not_taken_for_healthy() {
    let check = Check::try_from(v1::Check { state: 99, ..Default::default() }).unwrap();
    assert_eq!(check.state, CheckState::Blind);
}

#[test]
fn an_error_names_the_field() {
    let fault = |spoil: fn(&mut v1::Batch)| {
        let mut wire = samples("memory.used", 2);
        spoil(&mut wire);
        Batch::try_from(wire).unwrap_err().to_string()
    };
    assert_eq!(fault(|wire| wire.closed = None), "closed: is missing");
    assert_eq!(
        fault(|wire| wire.records[1].body = Some(v1::record::Body::Event(Default::default()))),
        "records[1].event.about: is missing"
    );
    assert_eq!(
        fault(|wire| wire.records[0].time.get_or_insert_default().seconds = i64::MAX),
        "records[0].time: is not a valid time"
    );
    assert_eq!(
        fault(|wire| wire.series.clear()),
        "records[0].sample.series: 0 is not in the dictionary"
    );
}

#[test]
fn a_small_message_cannot_expand_without_bound() {
    let mut wire = samples("a", 20);
    wire.series = vec!["a".repeat(1 << 20)];
    assert!(Batch::try_from(wire).unwrap_err().to_string().contains("names add up"));
}
