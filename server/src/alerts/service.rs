//! The service for silences and routes.

use std::sync::Arc;
use std::time::Duration;

use fleetdiag_model::Silence;
use fleetdiag_proto::v1::alert_service_server::AlertService;
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::IncidentFilter;
use tonic::{Request, Response, Status};

use super::silences::Muting;
use super::{Alerts, message};
use crate::access::{Reach, View};
use crate::error::{change_status, invalid_status};
use crate::query::{Scope, check_cause, find_incident, find_node, not_found};

const LENGTH_MAX: Duration = Duration::from_secs(366 * 24 * 3600);
const TEXT_BYTES_MAX: usize = 1024;
const ID_LETTERS: &[u8] = b"23456789bcdfghjkmnpqrstvwxz";
const ID_LENGTH: usize = 8;

pub(crate) struct Alerting;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl AlertService for Alerting {
    async fn add_silence(
        &self,
        request: Request<v1::AddSilenceRequest>,
    ) -> Answer<v1::AddSilenceResponse> {
        let (view, request) = View::of(request)?;
        let mut silence = read(&view, request)?;
        look_up(&view, &mut silence).await?;
        let asked = if silence.cluster.is_empty() { "*" } else { &silence.cluster };
        let asked = Reach::new(vec![asked.to_owned()]).map_err(Status::invalid_argument)?;
        // The glob still applies; this only has to keep it within the author's clusters.
        let reach = if view.reach().covers(&asked) { asked } else { view.reach().clone() };
        let muting = Arc::new(Muting { silence, reach });
        view.alerts().silences.add(Arc::clone(&muting), view.now()).await.map_err(change_status)?;

        let open = view.incidents(IncidentFilter::default()).await?.into_iter();
        let muted = open.filter(|incident| muting.mutes(incident)).map(|it| it.id).collect();
        Ok(Response::new(v1::AddSilenceResponse { silence: encode(muting.silence.clone()), muted }))
    }

    async fn list_silences(
        &self,
        request: Request<v1::ListSilencesRequest>,
    ) -> Answer<v1::ListSilencesResponse> {
        let (view, _) = View::of(request)?;
        let (now, silences) = (encode(view.now()), encode(visible(&view)));
        Ok(Response::new(v1::ListSilencesResponse { now, silences }))
    }

    async fn remove_silence(
        &self,
        request: Request<v1::RemoveSilenceRequest>,
    ) -> Answer<v1::RemoveSilenceResponse> {
        let (view, request) = View::of(request)?;
        let (id, silences) = (request.id.trim().to_ascii_lowercase(), visible(&view));
        let ids = || silences.iter().map(|silence| silence.id.as_str());
        if !ids().any(|known| known == id) {
            return Err(not_found("silence", &id, ids(), "silence list"));
        }
        view.alerts().silences.remove(&id).await.map_err(change_status)?;
        Ok(Response::new(v1::RemoveSilenceResponse {}))
    }

    async fn list_routes(
        &self,
        request: Request<v1::ListRoutesRequest>,
    ) -> Answer<v1::ListRoutesResponse> {
        let (view, _) = View::of(request)?;
        whole_fleet_s(&view)?;
        let routes = encode(view.route_statuses().await);
        Ok(Response::new(v1::ListRoutesResponse { now: encode(view.now()), routes }))
    }

    async fn test_route(
        &self,
        request: Request<v1::TestRouteRequest>,
    ) -> Answer<v1::TestRouteResponse> {
        let (view, request) = View::of(request)?;
        let routes = whole_fleet_s(&view)?.routes.borrow().clone();
        let Some(route) = routes.iter().find(|route| route.name == request.name) else {
            let names = routes.iter().map(|route| route.name.as_str());
            return Err(not_found("route", &request.name, names, "alerts"));
        };
        let sent = message::send(route, message::test(route, view.user_name())).await;
        sent.map_err(|failure| {
            Status::failed_precondition(format!(
                "the test was not delivered: {}",
                failure.problem()
            ))
        })?;
        Ok(Response::new(v1::TestRouteResponse {}))
    }
}

fn whole_fleet_s(view: &View) -> Result<&Alerts, Status> {
    match view.reach().covers(&Reach::everything()) {
        true => Ok(view.alerts()),
        false => Err(Status::permission_denied(
            "routes serve every cluster, so only an admin of all clusters may see them",
        )),
    }
}

/// A wider silence may name the nodes of clusters that the user must not know of.
fn visible(view: &View) -> Vec<Silence> {
    let all = view.alerts().silences.in_force(view.now()).into_iter();
    let own = all.filter(|muting| view.reach().covers(&muting.reach));
    let mut silences: Vec<_> = own.map(|muting| muting.silence.clone()).collect();
    silences.sort_by_key(|silence| silence.until);
    silences
}

fn read(view: &View, request: v1::AddSilenceRequest) -> Result<Silence, Status> {
    let v1::AddSilenceRequest { cluster, node, namespace, cause, incident, reason, length } =
        request;
    let texts = [cluster, node, namespace, cause, incident, reason].map(|it| it.trim().to_owned());
    let length: Duration = decode("length", length).map_err(invalid_status)?;
    let mistake = match &texts {
        _ if texts.iter().any(|text| text.len() > TEXT_BYTES_MAX) => {
            format!("a reason or a glob has {TEXT_BYTES_MAX} bytes at most")
        }
        [globs @ .., _] if globs.iter().all(String::is_empty) => {
            "say what to silence: an incident, a cause, a cluster, a namespace or a node".to_owned()
        }
        [.., reason] if reason.is_empty() => {
            "give a reason, for whoever is on call next".to_owned()
        }
        _ if length.is_zero() || length > LENGTH_MAX => {
            "a silence lasts a second to a year".to_owned()
        }
        _ => String::new(),
    };
    if !mistake.is_empty() {
        return Err(Status::invalid_argument(mistake));
    }
    let mut it = Silence::default();
    [it.cluster, it.node, it.namespace, it.cause, it.incident, it.reason] = texts;
    let letter = |_| char::from(ID_LETTERS[fastrand::usize(..ID_LETTERS.len())]);
    (it.id, it.author) = ((0..ID_LENGTH).map(letter).collect(), view.user_name().to_owned());
    (it.created, it.until) = (view.now(), view.now() + length);
    Ok(it)
}

/// Refuses a mistyped name, which would mute nothing, and ties a node or an incident to its cluster.
async fn look_up(view: &View, silence: &mut Silence) -> Result<(), Status> {
    check_cause(view, &silence.cause)?;
    if let Some((cluster, node)) = silence.node.clone().split_once('/') {
        // Half of it may be a variable that was not set, and would mute everything.
        if cluster.is_empty() || node.is_empty() || !["", cluster].contains(&&*silence.cluster) {
            return Err(Status::invalid_argument(
                "give a node as CLUSTER/NAME, or as NAME beside its cluster",
            ));
        }
        (silence.cluster, silence.node) = (cluster.to_owned(), node.to_owned());
    }
    Scope::of_clusters(view, &silence.cluster)?;
    if !silence.node.is_empty() && !silence.node.contains(['*', '?']) {
        let (member, _) = find_node(view, &silence.node, &silence.cluster).await?;
        silence.cluster = member.cluster.name.to_string();
    }
    if !silence.incident.is_empty() {
        let incident = find_incident(view, &silence.incident).await?;
        (silence.cluster, silence.incident) = (incident.cluster, incident.id);
    }
    Ok(())
}
