//! What the programs send each other, and what the engine saves.

use fleetdiag_engine::Engine;
use fleetdiag_model::{
    Batch, Capture, Cluster, ClusterStatus, Happening, Incident, Level, Likeness, NetworkReport,
    NodeDetail, ProbePlan, RecordedLine, RecordedLog, Recording, RouteStatus, Silence,
};
use fleetdiag_proto::v1;
use fleetdiag_server::fuzzing as server;
use prost::Message;

use crate::samples::{batch, built_in_catalogue, diagnose, now, records};
use crate::{Parser, Target};

/// The conversion of messages to the model, and checkpoints.
pub const WIRE: Target = Target {
    name: "wire",
    parsers: &[
        Parser { name: "batch", check: ingested_batch, seeds: batches },
        Parser { name: "message", check: any_message, seeds: answers },
        Parser { name: "recording", check: server::recording, seeds: recordings },
        Parser {
            name: "replica-message",
            check: server::replica_message,
            seeds: server::replica_messages,
        },
        Parser {
            name: "checkpoint",
            check: checkpoint,
            seeds: || vec![engine().checkpoint().expect("a checkpoint")],
        },
    ],
};

/// The model of a message, which must then be sent and read without a change.
fn convert<Model, Wire>(bytes: &[u8]) -> Option<Model>
where
    Model: Clone + TryFrom<Wire, Error: std::fmt::Debug>,
    Wire: Message + Default + From<Model>,
{
    let model = Model::try_from(Wire::decode(bytes).ok()?).ok()?;
    // As bytes, since a NaN does not equal itself.
    let sent = Wire::from(model.clone()).encode_to_vec();
    let again = Model::try_from(Wire::decode(&sent[..]).expect("a message as it was sent"));
    assert_eq!(Wire::from(again.expect("a model as it was sent")).encode_to_vec(), sent);
    Some(model)
}

/// What the server takes from an agent, its engine can diagnose, save and restore.
fn ingested_batch(bytes: &[u8]) -> bool {
    let Some(batch) = convert::<Batch, v1::Batch>(bytes) else { return false };
    let saved = diagnose(built_in_catalogue(), &batch.records).checkpoint();
    assert!(checkpoint(&saved.expect("a checkpoint")));
    true
}

/// Reads `bytes` as each message that is not part of another.
fn any_message(bytes: &[u8]) -> bool {
    macro_rules! is_any_of {
        ($($name:ident),+) => { $(convert::<$name, v1::$name>(bytes).is_some())|+ };
    }
    is_any_of!(
        Capture,
        Cluster,
        ClusterStatus,
        Happening,
        Incident,
        Likeness,
        NetworkReport,
        NodeDetail,
        ProbePlan,
        Recording,
        RouteStatus,
        Silence
    )
}

/// What is restored is saved as a checkpoint that restores the same.
fn checkpoint(bytes: &[u8]) -> bool {
    let save_again = |bytes: &[u8]| {
        let engine = Engine::restore("prod", built_in_catalogue(), bytes).ok()?;
        Some(engine.checkpoint().expect("a checkpoint"))
    };
    let Some(saved) = save_again(bytes) else { return false };
    assert_eq!(save_again(&saved), Some(saved));
    true
}

fn engine() -> Engine {
    diagnose(built_in_catalogue(), &records())
}

fn batches() -> Vec<Vec<u8>> {
    let lists = records().into_iter().map(|record| vec![record]).chain([records()]);
    lists.map(|records| v1::Batch::from(batch(records)).encode_to_vec()).collect()
}

fn answers() -> Vec<Vec<u8>> {
    let engine = engine();
    let incident = engine.open_incidents().next().expect("an incident").clone();
    vec![
        v1::Incident::from(incident).encode_to_vec(),
        v1::NodeDetail::from(engine.node("n1", now()).expect("a node")).encode_to_vec(),
        v1::ClusterStatus::from(engine.status(now())).encode_to_vec(),
        v1::NetworkReport::from(engine.network(now())).encode_to_vec(),
    ]
}

fn recordings() -> Vec<Vec<u8>> {
    let mut recording = Recording::new(now());
    for source in ["kmsg", "journal:crio", "kmsg"] {
        let mut log = RecordedLog::default();
        log.source = source.to_owned();
        log.lines.push(RecordedLine::new(now(), Level::Error, "link is down"));
        recording.logs.push(log);
    }
    vec![v1::Recording::from(recording).encode_to_vec()]
}
