//! The engine's answers as messages, and what is wrong with a question as a status.

use std::collections::BTreeSet;

use fleetdiag_engine::{Among, Comparison, Distinction, Field, Mistake, Sides, Trait, Unit, Value};
use fleetdiag_model::ClusterName;
use fleetdiag_proto::v1;
use tonic::Status;

pub(super) fn field(field: &Field) -> v1::Field {
    v1::Field {
        name: field.to_string(),
        r#type: field.kind.as_str().to_owned(),
        unit: field.unit.map_or("", Unit::as_str).to_owned(),
        meaning: field.meaning.to_owned(),
    }
}

pub(super) fn value(value: Option<Value>) -> v1::FieldValue {
    use v1::field_value::Value::{Number, Text};
    let (value, instance) = match value {
        Some(Value::Text(text)) => (Some(Text(text)), None),
        Some(Value::Number { value, instance, .. }) => (Some(Number(value)), instance),
        _ => (None, None),
    };
    v1::FieldValue { value, instance: instance.unwrap_or_default() }
}

pub(super) fn comparison(comparison: Comparison) -> v1::Comparison {
    let sides = |sides: Sides| v1::comparison::Sides {
        affected: sides.affected as u64,
        others: sides.others as u64,
        too_few: sides.are_too_few,
    };
    v1::Comparison {
        clusters: Some(sides(comparison.clusters)),
        nodes: Some(sides(comparison.nodes)),
        tried: comparison.tried as u64,
        findings: comparison.findings.into_iter().map(distinction).collect(),
    }
}

fn distinction(distinction: Distinction) -> v1::comparison::Distinction {
    let counted = |it: Trait| v1::comparison::Trait {
        field: it.field,
        value: it.value,
        affected_with: it.affected.with as u64,
        affected: it.affected.of as u64,
        others_with: it.others.with as u64,
        others: it.others.of as u64,
    };
    v1::comparison::Distinction {
        among: if distinction.among == Among::Clusters { "clusters" } else { "nodes" }.to_owned(),
        best: Some(counted(distinction.best)),
        chance: distinction.chance,
        alike: distinction.alike.into_iter().map(counted).collect(),
        explained: distinction.explained.into_iter().map(counted).collect(),
    }
}

/// Its metadata `mistake-at` counts the characters of `text` before the mistake.
pub(super) fn mistake(text: &str, mistake: &Mistake) -> Status {
    let mut status = Status::invalid_argument(&mistake.problem);
    let before = text.get(..mistake.span.start).unwrap_or_default();
    status.metadata_mut().insert("mistake-at", before.chars().count().into());
    status
}

pub(super) fn holes(clusters: BTreeSet<ClusterName>) -> impl Iterator<Item = String> {
    clusters.into_iter().map(|name| format!("some history of {name} is damaged, and was not read"))
}
