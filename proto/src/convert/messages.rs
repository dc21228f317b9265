//! Messages that mirror a model type.

use std::time::Duration;

use fleetdiag_model::{
    Batch, BlindSpot, Change, Check, CheckState, ClockReading, Cluster, ClusterStatus, Condition,
    Container, ContainerState, Entity, Event, Evidence, Finding, Gap, History, Host, Hosting,
    Incident, Kind, Line, Link, Listing, Neighbor, NetworkReport, NodeDetail, NodeReport, Number,
    Object, PathProbe, PathReport, PrecedingChange, ProbePlan, Probes, Reporter, Verdict,
};
use fleetdiag_model::{Capture, KeptSample, RecordedLine, RecordedLog, Recording, SnapshotPart};
use fleetdiag_model::{
    Happening, Likeness, Note, Period, RouteStatus, SeenBefore, SharedMessage, Silence, Trend,
    Trends,
};

use super::fields::required;
use super::{InvalidMessage, Wire, decode, encode};
use crate::v1;

/// Lets types with `From` and `TryFrom` be fields of other messages.
macro_rules! nested {
    ($($name:ident),+) => {$(
        impl Wire<v1::$name> for $name {
            fn into_wire(self) -> v1::$name {
                self.into()
            }

            fn from_wire(wire: v1::$name) -> Result<Self, InvalidMessage> {
                wire.try_into()
            }
        }

        required!($name, v1::$name);
    )+};
}

/// `Name(a, b) = constructor, { c, d }` converts the fields `a` to `d`. When reading, `a` and `b`
/// go to the constructor, and `c` and `d` are set afterwards.
macro_rules! messages {
    ($($name:ident($($argument:ident),*) = $new:expr, { $($field:ident),* })+) => {$(
        impl From<$name> for v1::$name {
            fn from(model: $name) -> Self {
                Self { $($argument: encode(model.$argument),)* $($field: encode(model.$field),)* }
            }
        }

        impl TryFrom<v1::$name> for $name {
            type Error = InvalidMessage;

            fn try_from(wire: v1::$name) -> Result<Self, InvalidMessage> {
                $(let $argument = decode(stringify!($argument), wire.$argument)?;)*
                #[allow(unused_mut)]
                let mut model = $new;
                $(model.$field = decode(stringify!($field), wire.$field)?;)*
                Ok(model)
            }
        }

        nested!($name);
    )+};
}

messages! {
    ClockReading(wall) = ClockReading::new(wall, "", Duration::ZERO),
        { boot_id, since_boot }
    Line() = Line::new(""), { text, level, count, until, program, pod }
    Event(about) = Event::new(about, "", ""),
        { reason, message, warning, uid, count, first, program }
    Object(entity) = Object::new(entity), {
        created, terminating, deleted, owner, labels, annotations, fields, conditions, containers,
        related
    }
    Condition() = Condition::default(), { name, status, reason, message, since }
    Container() = Container::default(), { name, image, init, ready, restarts, state, last_state }
    ContainerState() = ContainerState::default(), { phase, reason, message, exit_code, since }
    Listing(kind, since) = Listing::new(kind, since), {}
    Check() = Check::new("", CheckState::Blind, ""), { name, instance, state, reason, detail }
    Host() = Host::default(), { attributes, links }
    Link() = Link::default(), { name, state, carrier, mtu, addresses, uplink }
    Change(before, after) = Change::new("", "", before, after), { kind, what }
    Gap(count) = Gap::new("", count), { reason, until }

    ProbePlan() = ProbePlan::default(),
        { address, pod_address, neighbors, api_servers, api_service, dns_service }
    Neighbor(address) = Neighbor::new("", address), { node, pod_address }
    Probes() = Probes::default(), { network, paths }
    PathProbe() = PathProbe::default(),
        { peer, sent, answered, refused, heard, round_trip, mtu, largest }
    NetworkReport() = NetworkReport::default(), { cluster, zones, paths, verdicts, blind_spots }
    PathReport() = PathReport::default(),
        { network, from, to, state, loss, round_trip_seconds, mtu, largest }
    Verdict() = Verdict::default(), { check, reason, nodes, text }

    Incident(root) = Incident::new("", "", root), {
        id, cluster, title, state, severity, confidence, started, ended, nodes, effects, changes,
        suspects, next_steps, explanation, aliases, notes, seen_before, silenced_until
    }
    Silence() = Silence::default(),
        { id, author, reason, created, until, cluster, node, namespace, cause, incident }
    RouteStatus() = RouteStatus::default(),
        { name, kind, takes, firing, pending, last_delivery, problem }
    Finding(entity) = Finding::new("", "", entity),
        { id, because, cause, nodes, evidence, title, entities, entity_count, started, ended }
    Evidence() = Evidence::new("", ""), { source, line, time, count, text, node, focus }
    PrecedingChange(time, node, change) = PrecedingChange::new(time, node, change),
        { nodes, bears_on }

    Note(time) = Note::new("", time, ""), { author, text, link }
    SeenBefore() = SeenBefore::default(), { id, cluster, started, score, times, note }
    Likeness(incident) = Likeness::new(incident), { score, same_root, causes, messages }
    SharedMessage() = SharedMessage::new("", 0), { text, incidents }
    Happening(time, kind) = Happening::new(time, kind, ""),
        { until, cluster, nodes, entity, text, detail, count, trouble, incident, change }
    Period(since, until) = Period { since, until }, {}
    Trends(period) = Trends::new(period, 0.0), { bucket_seconds, series, gaps, thinned }
    Trend() = Trend::default(), { rate, min, max }

    Capture(cluster, node, role, requested) = Capture::new(cluster, "", node, role, requested),
        { incident, state, reason, received, lines, samples, settled }
    Recording(taken) = Recording::new(taken), { frozen_because, logs, snapshot }
    RecordedLog() = RecordedLog::default(), { source, dropped, lines }
    RecordedLine(time, level) = RecordedLine::new(time, level, ""), { text }
    SnapshotPart() = SnapshotPart::default(), { name, text, problems }
    KeptSample(time, values) = KeptSample::new(time, values), {}

    Cluster(name, added) = Cluster::new(name, added), { labels, hosted_by }
    Hosting(cluster, namespace) = Hosting::new(cluster, namespace), {}
    ClusterStatus() = ClusterStatus::default(), {
        name, nodes, nodes_unhealthy, nodes_silent, incidents_open, nodes_unmonitored, labels,
        last_seen, blind_spots
    }
    BlindSpot() = BlindSpot::new("", ""), { source, reason }
    NodeReport() = NodeReport::default(), {
        name, cluster, health, last_seen, blind_spots, causes, incidents, ready, labels,
        kubelet_version, kernel
    }
    NodeDetail() = NodeDetail::default(), { report, host, checks, numbers, history, trends }
    Number(last) = Number::new(last), { min, max }
}

nested!(Batch, Entity, History);

impl From<Entity> for v1::Entity {
    fn from(entity: Entity) -> Self {
        Self {
            kind: entity.kind().to_string(),
            namespace: entity.namespace().unwrap_or_default().to_owned(),
            name: entity.name().to_owned(),
        }
    }
}

impl TryFrom<v1::Entity> for Entity {
    type Error = InvalidMessage;

    fn try_from(wire: v1::Entity) -> Result<Self, InvalidMessage> {
        for (field, text) in [("kind", &wire.kind), ("name", &wire.name)] {
            if text.is_empty() {
                return Err(InvalidMessage::new("is missing").within(field));
            }
        }
        Ok(Self::new(Kind::new(&wire.kind), Some(&wire.namespace), &wire.name))
    }
}

impl Wire<Option<v1::issue_certificate_request::Reporter>> for Reporter {
    fn into_wire(self) -> Option<v1::issue_certificate_request::Reporter> {
        use v1::issue_certificate_request::{Reporter as Asked, Watcher};
        match self {
            Self::Watcher => Some(Asked::Watcher(Watcher {})),
            Self::Node(name) => Some(Asked::Node(encode(name))),
            _ => None,
        }
    }

    fn from_wire(
        wire: Option<v1::issue_certificate_request::Reporter>,
    ) -> Result<Self, InvalidMessage> {
        use v1::issue_certificate_request::Reporter as Asked;
        match wire {
            Some(Asked::Watcher(_)) => Ok(Self::Watcher),
            Some(Asked::Node(name)) => decode("node", name).map(Self::Node),
            None => Err(InvalidMessage::new("is missing")),
        }
    }
}
