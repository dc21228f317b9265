//! The server, in the model's terms.

mod alerts;
mod captures;
mod changes;
mod compare;
mod enrol;
mod hosting;
mod past;
mod people;
mod review;
mod rules;
pub(crate) mod search;
mod upkeep;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fleetdiag_model::{
    BlindSpot, Cluster, ClusterName, ClusterStatus, Entity, Incident, NetworkReport, NodeDetail,
    NodeReport, Reporter,
};
use fleetdiag_proto::limits::RESPONSE_BYTES_MAX;
use fleetdiag_proto::v1::admin_service_client::AdminServiceClient;
use fleetdiag_proto::v1::import_service_client::ImportServiceClient;
use fleetdiag_proto::v1::issue_certificate_request as certificate;
use fleetdiag_proto::v1::query_service_client::QueryServiceClient;
use fleetdiag_proto::{
    ConnectFailure, Context, Credentials, ServerAddress, SigningRequest, connect, decode,
    describe_status, encode, v1,
};
use jiff::Timestamp;
use tonic::codec::CompressionEncoding;
use tonic::transport::Channel;
use tonic::{Code, Response, Status, Streaming};

pub(crate) use self::captures::Captured;
pub(crate) use self::enrol::Invitation;
pub(crate) use self::hosting::TieOptions;
use self::past::TimedChannel;
pub(crate) use self::people::AddedUser;
pub(crate) use self::review::{Similar, Timeline};
use crate::arguments::{Filter, Target};
use crate::failure::{Failure, Result};
use crate::home::Home;

const ANSWER_TIME_MAX: Duration = Duration::from_secs(60);
/// Behind a load balancer we share an address with the fleet, and so its turns at a handshake.
const KNOCKS_MAX: u32 = 40;
const KNOCK_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Client {
    server: ServerAddress,
    channel: Channel,
    /// The earlier time that its questions are of.
    at: Option<Timestamp>,
    answered_at: Arc<OnceLock<Timestamp>>,
}

/// An answer, with the server's time, from which ages are counted.
pub(crate) struct Dated<T> {
    pub(crate) now: Timestamp,
    pub(crate) answer: T,
}

pub(crate) struct Listed {
    pub(crate) incidents: Vec<Incident>,
    /// There are more.
    pub(crate) truncated: bool,
    pub(crate) warnings: Vec<String>,
    pub(crate) matches_nothing: bool,
}

pub(crate) struct Explanation {
    pub(crate) incidents: Vec<Incident>,
    pub(crate) is_known: bool,
    pub(crate) blind_spots: Vec<BlindSpot>,
}

pub(crate) struct Revisions {
    client: Client,
    stream: Streaming<v1::WatchIncidentsResponse>,
}

/// Dates what `$answer` makes of a response, whatever its type.
macro_rules! dated {
    ($response:expr, $answer:expr) => {
        Ok(Dated { now: decode("now", $response.now)?, answer: $answer })
    };
}

impl Client {
    pub(crate) async fn for_target(target: &Target) -> Result<Self> {
        let mut context = Home::find()?.context(target.context.as_deref())?;
        context.server = target.server.clone().unwrap_or(context.server);
        Self::connect(&context).await
    }

    pub(crate) async fn connect(context: &Context) -> Result<Self> {
        let server = context.server.clone();
        let mut outcome = connect(&server, &context.credentials).await;
        for _ in 1..KNOCKS_MAX {
            if !outcome.as_ref().is_err_and(|error| error.failure == ConnectFailure::Closed) {
                break;
            }
            tokio::time::sleep(KNOCK_PAUSE).await;
            outcome = connect(&server, &context.credentials).await;
        }
        match outcome {
            Ok(channel) => Ok(Self { server, channel, at: None, answered_at: Arc::default() }),
            Err(error) if matches!(error.failure, ConnectFailure::Credentials(_)) => {
                Err(Failure::bad_input(error))
            }
            Err(error) => Err(Failure::broke(error)),
        }
    }

    pub(crate) fn server(&self) -> &ServerAddress {
        &self.server
    }

    pub(crate) async fn status(
        &self,
        clusters: &str,
        selector: &str,
    ) -> Result<Dated<Vec<ClusterStatus>>> {
        Ok(self.status_and_warnings(clusters, selector).await?.0)
    }

    /// Also what is wrong with the server itself.
    pub(crate) async fn status_and_warnings(
        &self,
        clusters: &str,
        selector: &str,
    ) -> Result<(Dated<Vec<ClusterStatus>>, Vec<String>)> {
        let request =
            v1::GetStatusRequest { cluster_glob: clusters.into(), selector: selector.into() };
        let response = self.ask(self.query().get_status(request)).await?;
        let status: Result<_> = dated!(response, decode("clusters", response.clusters)?);
        Ok((status?, response.warnings))
    }

    pub(crate) async fn nodes(&self, filter: Filter) -> Result<Dated<Vec<NodeReport>>> {
        let request = v1::ListNodesRequest {
            cluster_glob: filter.clusters.glob,
            node_glob: filter.node,
            selector: filter.labels.selector,
        };
        let response = self.ask(self.query().list_nodes(request)).await?;
        dated!(response, decode("nodes", response.nodes)?)
    }

    pub(crate) async fn node(
        &self,
        name: &str,
        clusters: &str,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
    ) -> Result<Dated<NodeDetail>> {
        let request = v1::GetNodeRequest {
            name: name.into(),
            cluster_glob: clusters.into(),
            since: encode(since),
            until: encode(until),
        };
        let response = self.ask_long(self.query().get_node(request)).await?;
        dated!(response, decode("node", response.node)?)
    }

    pub(crate) async fn network(&self, filter: Filter) -> Result<Dated<Vec<NetworkReport>>> {
        let request = v1::GetNetworkRequest {
            cluster_glob: filter.clusters.glob,
            node_glob: filter.node,
            selector: filter.labels.selector,
        };
        let response = self.ask(self.query().get_network(request)).await?;
        dated!(response, decode("clusters", response.clusters)?)
    }

    pub(crate) async fn incidents(
        &self,
        request: v1::ListIncidentsRequest,
    ) -> Result<Dated<Listed>> {
        let response = self.ask(self.query().list_incidents(request)).await?;
        let v1::ListIncidentsResponse { truncated, matches_nothing, .. } = response;
        let (incidents, warnings) = (decode("incidents", response.incidents)?, response.warnings);
        dated!(response, Listed { incidents, truncated, warnings, matches_nothing })
    }

    pub(crate) async fn incident(&self, id: String) -> Result<Dated<Incident>> {
        let response = self.ask(self.query().get_incident(v1::GetIncidentRequest { id })).await?;
        dated!(response, decode("incident", response.incident)?)
    }

    pub(crate) async fn explain(
        &self,
        entity: Entity,
        clusters: &str,
        include_resolved: bool,
    ) -> Result<Dated<Explanation>> {
        let request = v1::ExplainRequest {
            entity: encode(entity),
            cluster_glob: clusters.into(),
            include_resolved,
        };
        let response = self.ask(self.query().explain(request)).await?;
        let explanation = Explanation {
            incidents: decode("incidents", response.incidents)?,
            is_known: response.known,
            blind_spots: decode("blind_spots", response.blind_spots)?,
        };
        dated!(response, explanation)
    }

    pub(crate) async fn revisions(&self) -> Result<Revisions> {
        let stream =
            self.ask(self.query().watch_incidents(v1::WatchIncidentsRequest::default())).await?;
        Ok(Revisions { client: self.clone(), stream })
    }

    /// The clusters, and where those that are declared are.
    pub(crate) async fn clusters(&self) -> Result<Dated<(Vec<Cluster>, BTreeMap<String, String>)>> {
        let response = self.ask(self.admin().list_clusters(v1::ListClustersRequest {})).await?;
        dated!(response, (decode("clusters", response.clusters)?, response.declared_at))
    }

    pub(crate) async fn remove_cluster(&self, name: &ClusterName) -> Result {
        let request = v1::RemoveClusterRequest { name: name.to_string() };
        self.ask(self.admin().remove_cluster(request)).await.map(drop)
    }

    /// The cluster, and whether it is new.
    pub(crate) async fn add_cluster(
        &self,
        name: &ClusterName,
        labels: BTreeMap<String, String>,
    ) -> Result<(Cluster, bool)> {
        self.add_and_tie_cluster(name, labels, &TieOptions::default()).await
    }

    /// Makes a key here, and has the server certify it.
    pub(crate) async fn issue(
        &self,
        cluster: &ClusterName,
        reporter: &Reporter,
    ) -> Result<Credentials> {
        let key = SigningRequest::generate().map_err(Failure::broke)?;
        let request = v1::IssueCertificateRequest {
            cluster: cluster.to_string(),
            reporter: Some(match reporter {
                Reporter::Node(node) => certificate::Reporter::Node(node.to_string()),
                _ => certificate::Reporter::Watcher(certificate::Watcher {}),
            }),
            csr_pem: key.csr_pem().to_owned(),
        };
        let response = self.ask(self.admin().issue_certificate(request)).await?;
        key.complete(&response.ca_pem, &response.certificate_pem).map_err(Failure::broke)
    }

    /// This takes as long as the archive needs; the server ends a stream that stalls.
    pub(crate) async fn import(
        &self,
        requests: impl Iterator<Item = v1::ImportRequest> + Send + 'static,
    ) -> Result<v1::ImportResponse> {
        let mut client = ImportServiceClient::new(self.channel.clone())
            .send_compressed(CompressionEncoding::Zstd)
            .max_decoding_message_size(RESPONSE_BYTES_MAX);
        let answer = client.import(tokio_stream::iter(requests)).await;
        answer.map(Response::into_inner).map_err(|status| self.failure(&status))
    }

    fn query(&self) -> QueryServiceClient<TimedChannel> {
        QueryServiceClient::new(self.timed_channel())
            .accept_compressed(CompressionEncoding::Zstd)
            .max_decoding_message_size(RESPONSE_BYTES_MAX)
    }

    fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.channel.clone()).max_decoding_message_size(RESPONSE_BYTES_MAX)
    }

    async fn ask<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        if self.is_of_the_past() {
            return self.ask_long(call).await;
        }
        let Ok(answer) = tokio::time::timeout(ANSWER_TIME_MAX, call).await else {
            return Err(Failure::broke(format!(
                "{} did not answer in time; ask for less, or check its load",
                self.server
            )));
        };
        answer.map(Response::into_inner).map_err(|status| self.failure(&status))
    }

    /// For a query that reads history, which the server ends at its own deadline.
    async fn ask_long<T>(
        &self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T> {
        self.timely(call.await.map_err(|status| self.failure(&status))?)
    }

    fn failure(&self, status: &Status) -> Failure {
        match status.code() {
            Code::InvalidArgument | Code::NotFound => Failure::bad_input(status.message()),
            Code::Unauthenticated | Code::PermissionDenied | Code::Unimplemented => {
                Failure::Refused(describe_status(&self.server, status))
            }
            _ => Failure::broke(describe_status(&self.server, status)),
        }
    }
}

impl Revisions {
    /// The next revision, or nothing once the server has stopped. Falling behind is no failure:
    /// the stream is opened again.
    pub(crate) async fn next(&mut self) -> Result<Option<Dated<Incident>>> {
        loop {
            match self.stream.message().await {
                Ok(Some(revision)) => {
                    return dated!(revision, decode("incident", revision.incident)?).map(Some);
                }
                Ok(None) => return Ok(None),
                Err(status) if status.code() == Code::Aborted => {
                    crate::output::warn(
                        "some changes were missed; `fleetdiag incidents` has them all",
                    );
                    *self = self.client.revisions().await?;
                }
                Err(status) => return Err(self.client.failure(&status)),
            }
        }
    }
}
