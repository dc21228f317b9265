//! Tying a hosted cluster to its management cluster, and undoing that.

use fleetdiag_engine::Engine;
use fleetdiag_model::{Cluster, ClusterName, Hosting, Kind, Object};
use fleetdiag_program::nearest;
use tonic::Status;

use super::registrar::Turn;
use crate::error::broke;
use crate::error::change_status;
use crate::fleet::Member;

/// How many namespaces a refusal offers.
const OFFERED_MAX: usize = 5;

/// A tie that an admin asks for.
pub(super) struct Wish {
    pub(super) management: ClusterName,
    pub(super) namespace: Option<String>,
}

/// What a HostedCluster object says.
struct Candidate {
    name: String,
    id: Option<String>,
    namespace: String,
}

impl Turn<'_> {
    /// The tie that `wish` amounts to for `cluster`, if it may be made.
    pub(super) async fn hosting(&self, cluster: &Cluster, wish: Wish) -> Result<Hosting, Status> {
        let Wish { management, namespace } = wish;
        if management == cluster.name {
            return Err(Status::invalid_argument("a cluster cannot be hosted by itself"));
        }
        let host = self.view.member(&management).ok_or_else(|| {
            let members = self.view.members();
            let names = members.iter().map(|member| member.cluster.name.as_str());
            Status::not_found(match nearest(management.as_str(), names) {
                Some(meant) => format!("there is no cluster {management}; did you mean {meant}?"),
                None => {
                    format!("there is no cluster {management}: add the management cluster first")
                }
            })
        })?;
        self.check_reaches_host(cluster)?;
        let present = cluster.hosted_by.as_ref().filter(|it| it.cluster == management);
        let namespace = match namespace.or_else(|| present.map(|it| it.namespace.clone())) {
            Some(namespace) => namespace,
            None => self.find_namespace(&cluster.name, &host).await?,
        };
        Hosting::check_namespace(&namespace)
            .map_err(|mistake| Status::invalid_argument(mistake.to_string()))?;
        let is_full =
            self.fleet.ties.guests_of(&management).borrow().len() >= Hosting::CLUSTERS_MAX;
        if is_full && present.is_none() {
            return Err(Status::failed_precondition(format!(
                "{management} hosts {} clusters, which is the most: untie one first",
                Hosting::CLUSTERS_MAX
            )));
        }
        let hosting = Hosting::new(management, namespace);
        let Some(other) = self.fleet.guest_at(&hosting).filter(|it| *it != cluster.name) else {
            return Ok(hosting);
        };
        let other =
            self.view.member(&other).map_or("another cluster".to_owned(), |_| other.to_string());
        Err(Status::failed_precondition(format!(
            "{} of {} is the control plane of {other}: untie that first",
            hosting.namespace, hosting.cluster
        )))
    }

    /// The tie that the cluster had.
    pub(super) async fn untie_cluster(
        &self,
        name: &ClusterName,
    ) -> Result<Option<Hosting>, Status> {
        let cluster = self.known_cluster(name)?.cluster;
        if cluster.hosted_by.is_some() {
            self.check_reaches_host(&cluster)?;
            self.check_undeclared(name)?;
            self.fleet.untie(name).await.map_err(change_status)?;
        }
        Ok(cluster.hosted_by.clone())
    }

    fn check_reaches_host(&self, cluster: &Cluster) -> Result<(), Status> {
        match &cluster.hosted_by {
            Some(tie) if !self.view.reach().has(tie.cluster.as_str()) => Err(self.beyond_reach()),
            _ => Ok(()),
        }
    }

    /// Goes by the hosted cluster's id if its watcher has reported one, and else by its name.
    async fn find_namespace(&self, name: &ClusterName, host: &Member) -> Result<String, Status> {
        let id = match self.view.member(name) {
            Some(member) => member.with_engine(cluster_id).await.map_err(broke)?,
            None => None,
        };
        let all = host.with_engine(candidates).await.map_err(broke)?;
        let fits = |it: &&Candidate| match id.as_ref().zip(it.id.as_ref()) {
            Some((own, its)) => own == its,
            None => it.name == name.as_str(),
        };
        let fitting: Vec<_> = all.iter().filter(fits).collect();
        let (problem, offered) = match fitting[..] {
            [only] => return Ok(only.namespace.clone()),
            [] => ("no HostedCluster object", all.iter().collect()),
            _ => ("several HostedCluster objects", fitting),
        };
        let offered: Vec<_> = offered.iter().take(OFFERED_MAX).map(|it| &*it.namespace).collect();
        let hint = if offered.is_empty() {
            String::new()
        } else {
            format!(", such as {}", offered.join(", "))
        };
        Err(Status::failed_precondition(format!(
            "the watcher of {} has reported {problem} for {name}: give --control-plane-namespace{hint}",
            host.cluster.name
        )))
    }
}

fn cluster_id(engine: &mut Engine) -> Option<String> {
    let (version, _) = engine.objects(Kind::new("ClusterVersion")).next()?;
    version.field("cluster_id").map(str::to_owned)
}

fn candidates(engine: &mut Engine) -> Vec<Candidate> {
    let candidate = |object: &Object| {
        let namespace = object.related.iter().find(|it| it.kind().as_str() == "namespace")?;
        Some(Candidate {
            name: object.entity.name().to_owned(),
            id: object.field("cluster_id").map(str::to_owned),
            namespace: namespace.name().to_owned(),
        })
    };
    engine.objects(Kind::new("HostedCluster")).filter_map(|(object, _)| candidate(object)).collect()
}
