//! What a timeline is of, and so what belongs in it.

use std::collections::{BTreeMap, BTreeSet};

use fleetdiag_model::{Entity, Finding, Incident, Kind};
use fleetdiag_store::IncidentFilter;
use jiff::Timestamp;
use tonic::Status;

use crate::access::View;
use crate::error::broke;
use crate::fleet::Member;
use crate::query::lookup::no_such_node;
use crate::query::nodes::{JoiningTimes, joining_times};
use crate::query::{Scope, nodes, not_found};

const SUBJECT_BYTES_MAX: usize = 1024;

pub(super) enum Subject {
    Clusters,
    Node(String),
    /// A pod, an operator or the like.
    Object(Entity),
    Incident(Box<Incident>),
}

impl Subject {
    /// With the clusters to look in. Which of them has had a node or pod may show only in history.
    pub(super) async fn find(
        view: &View,
        scope: &Scope,
        text: &str,
    ) -> Result<(Self, Vec<Member>), Status> {
        let named = |name: &str| -> Vec<Member> {
            scope.members.iter().filter(|it| it.cluster.name.as_str() == name).cloned().collect()
        };
        if text.len() > SUBJECT_BYTES_MAX {
            return Err(Status::invalid_argument("that is too long for a name or an id"));
        }
        if text.contains('/') {
            let entity: Entity =
                text.parse().map_err(|error| Status::invalid_argument(format!("{error}")))?;
            return Self::of_entity(view, scope, entity).await;
        }
        if !named(text).is_empty() {
            return Ok((Self::Clusters, named(text)));
        }
        if ["", "cluster"].contains(&text) {
            return Ok((Self::Clusters, scope.members.clone()));
        }
        let incident = view.incident(&text.to_ascii_lowercase()).await?;
        if let Some(incident) = incident.filter(|incident| !named(&incident.cluster).is_empty()) {
            let members = named(&incident.cluster);
            return Ok((Self::Incident(incident.into()), members));
        }
        if let Some((member, _)) = nodes::find(scope, text, view.now()).await? {
            return Ok((Self::Node(text.to_owned()), vec![member]));
        }
        let open = view.incidents(IncidentFilter::default()).await?;
        let clusters = scope.members.iter().map(|member| member.cluster.name.as_str());
        let known = clusters.chain(open.iter().map(|incident| incident.id.as_str()));
        Err(not_found(
            "cluster, node or incident",
            text,
            known,
            "status` or `fleetdiag incidents --all",
        ))
    }

    async fn of_entity(
        view: &View,
        scope: &Scope,
        entity: Entity,
    ) -> Result<(Self, Vec<Member>), Status> {
        let (kind, name) = (entity.kind(), entity.name());
        match entity.namespace() {
            _ if *kind == Kind::CLUSTER => {
                Ok((Self::Clusters, Scope::of_clusters(view, name)?.members))
            }
            Some(cluster) if *kind == Kind::NODE => {
                Ok((Self::Node(name.to_owned()), Scope::of_clusters(view, cluster)?.members))
            }
            None if *kind == Kind::NODE => {
                let found = nodes::find(scope, name, view.now()).await?;
                let members = found.map_or_else(|| scope.members.clone(), |(one, _)| vec![one]);
                Ok((Self::Node(name.to_owned()), members))
            }
            None if *kind == Kind::POD => {
                Err(Status::invalid_argument("a pod needs its namespace: pod/NAMESPACE/NAME"))
            }
            _ => Ok((Self::Object(entity), scope.members.clone())),
        }
    }

    pub(super) fn node(&self) -> Option<&str> {
        match self {
            Self::Node(name) => Some(name),
            _ => None,
        }
    }

    /// Refuses a subject of which no cluster has a trace: its empty timeline would reassure.
    pub(super) async fn check_unknown(&self, scope: &Scope, view: &View) -> Result<(), Status> {
        scope.check_node_name(view).await?;
        match self {
            Self::Node(name) => Err(no_such_node(scope, name, view.now()).await),
            Self::Object(entity) => Err(Status::not_found(format!(
                "no cluster has reported {entity} in that time: check the name, or give an earlier --since"
            ))),
            _ => Err(Status::not_found("no cluster or node matches; `fleetdiag nodes` lists them")),
        }
    }
}

/// A subject and the filters, in one cluster.
#[derive(Default)]
pub(super) struct Focus {
    /// The nodes that belong in it; all, if this is unset.
    nodes: Option<BTreeSet<String>>,
    /// The objects that it is about.
    entities: BTreeSet<Entity>,
    breadth: Breadth,
    /// The cluster's present nodes, and whether an agent has reported from each.
    pub(super) present: BTreeMap<String, bool>,
    pub(super) joined: JoiningTimes,
    /// The cluster has the subject, or has had it.
    pub(super) is_known: bool,
}

#[derive(Default, PartialEq, Eq)]
pub(super) enum Breadth {
    /// Its objects, and the state of their nodes.
    Object,
    /// Also all that is on its nodes.
    #[default]
    Nodes,
    /// The same, for one incident, which is told in full.
    Incident,
    /// Also all that is on no node.
    Cluster,
}

impl Focus {
    pub(super) async fn new(
        subject: &Subject,
        scope: &Scope,
        member: &Member,
        now: Timestamp,
    ) -> Result<Self, Status> {
        let reports = nodes::reports(member, now).await?;
        let present = reports.iter().map(|node| (node.name.clone(), node.last_seen.is_some()));
        let joined = member.with_engine(joining_times).await.map_err(broke)?;
        let mut focus =
            Self { present: present.collect(), joined, is_known: true, ..Self::default() };
        match subject {
            Subject::Clusters if scope.has_cluster(&member.cluster) => {
                focus.breadth = Breadth::Cluster
            }
            Subject::Clusters => {}
            Subject::Node(name) => {
                focus.is_known = focus.present.contains_key(name);
                focus.nodes = Some([name.clone()].into());
            }
            Subject::Object(entity) => {
                (focus.entities, focus.breadth) = ([entity.clone()].into(), Breadth::Object);
                let entity = entity.clone();
                let look = member.with_engine(move |engine| {
                    (engine.knows(&entity), engine.node_of(&entity).map(str::to_owned))
                });
                let (is_known, node) = look.await.map_err(broke)?;
                (focus.is_known, focus.nodes) = (is_known, Some(node.into_iter().collect()));
            }
            Subject::Incident(incident) => {
                focus.entities = incident.findings().flat_map(|it| &it.entities).cloned().collect();
                focus.nodes = Some(incident.nodes.iter().cloned().collect());
                focus.breadth = Breadth::Incident;
            }
        }
        if scope.is_narrowed() {
            let matching = reports.into_iter().filter(|node| scope.has_node(&member.cluster, node));
            let kept: BTreeSet<_> =
                matching.map(|node| node.name).filter(|it| focus.has_node(it)).collect();
            focus.is_known &= !kept.is_empty() || scope.has_cluster(&member.cluster);
            focus.nodes = Some(kept);
        }
        Ok(focus)
    }

    pub(super) fn is_one_incident(&self) -> bool {
        self.breadth == Breadth::Incident
    }

    pub(super) fn has_node(&self, node: &str) -> bool {
        self.nodes.as_ref().is_none_or(|nodes| nodes.contains(node))
    }

    pub(super) fn is_about(&self, entity: &Entity) -> bool {
        self.entities.contains(entity)
    }

    /// Whether a record belongs in it. One about an object that is gone tells where that was.
    pub(super) fn admits(&mut self, node: Option<&str>, about: Option<&Entity>) -> bool {
        let about = about.filter(|about| *about.kind() != Kind::NODE);
        if about.is_some_and(|about| self.is_about(about)) {
            self.is_known = true;
            if let (Breadth::Object, Some(nodes)) = (&self.breadth, &mut self.nodes) {
                nodes.extend(node.map(str::to_owned));
            }
            return true;
        }
        let is_admitted = match (node, about) {
            (_, Some(_)) if self.breadth == Breadth::Object => false,
            (Some(node), _) => self.has_node(node),
            (None, Some(_)) => self.breadth == Breadth::Cluster,
            (None, None) => true,
        };
        self.is_known |= is_admitted && node.is_some();
        is_admitted
    }

    pub(super) fn has_incident(&self, incident: &Incident) -> bool {
        self.is_one_incident() || incident.findings().any(|finding| self.has_finding(finding))
    }

    /// A pod's trouble is not its neighbour's, but its node's is.
    pub(super) fn has_finding(&self, finding: &Finding) -> bool {
        let is_on_its_nodes = finding.nodes.iter().any(|node| self.has_node(node));
        finding.entities.iter().any(|entity| self.is_about(entity))
            || match self.breadth {
                Breadth::Object => is_on_its_nodes && *finding.entity.kind() == Kind::NODE,
                Breadth::Nodes => is_on_its_nodes,
                Breadth::Incident | Breadth::Cluster => true,
            }
    }
}
