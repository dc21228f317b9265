//! Plays a fleet to a server, a tick at a time.
//!
//! At each tick the clock jumps, every reporter sends what it saw since the last, and all wait for
//! their acknowledgements. The engines follow at their own pace, until they are waited for.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use fleetdiag_model::{ClusterStatus, SignedDuration, Timestamp};
use fleetdiag_observe::Keep;
use fleetdiag_proto::v1::admin_service_client::AdminServiceClient;
use fleetdiag_proto::v1::issue_certificate_request::{self as certificate, Reporter};
use fleetdiag_proto::v1::query_service_client::QueryServiceClient;
use fleetdiag_proto::{Credentials, ServerAddress, connect, decode, v1};
use tonic::transport::Channel;

use super::layout::{HOSTED, MANAGEMENT, Site};
use super::link::{Link, PATIENCE, failed};
use super::reporters::{self, Follower, KeptLine, Reading, Watcher};
use super::{SimulatedClock, SimulatedFleet};
use crate::Error;
use crate::story::Story;

const MOMENT: SignedDuration = SignedDuration::from_millis(1);
const SAMPLE_INTERVAL: SignedDuration = SignedDuration::from_secs(60);
/// Between ticks in real time.
const BEAT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// A fleet that is reporting to a server.
pub struct Simulation<'a> {
    fleet: &'a SimulatedFleet,
    server: ServerAddress,
    admin: Channel,
    clock: SimulatedClock,
    /// The time of the last tick.
    played: Timestamp,
    keep: Keep,
    crews: Vec<Crew>,
    kept: Vec<KeptLine>,
}

/// One cluster's reporters.
struct Crew {
    /// Its place among the fleet's sites.
    site: usize,
    story: Story,
    watcher: (Watcher, Link),
    agents: BTreeMap<String, (Follower, Link)>,
}

impl<'a> Simulation<'a> {
    /// Adds the fleet's clusters to a server that goes by `clock` and has none of them yet, and
    /// plays the first tick.
    pub async fn start(
        fleet: &'a SimulatedFleet,
        server: ServerAddress,
        admin: &Credentials,
        clock: SimulatedClock,
    ) -> Result<Self, Error> {
        clock.set(fleet.start());
        let admin = connect(&server, admin).await.map_err(failed)?;
        for (index, site) in fleet.sites.iter().enumerate() {
            let (name, labels) = (site.name.clone(), site.labels.clone());
            let mut request = v1::AddClusterRequest { name, labels, ..Default::default() };
            if index == HOSTED {
                request.hosted_by.clone_from(&fleet.sites[MANAGEMENT].name);
                request.control_plane_namespace = site.control_plane_namespace();
            }
            AdminServiceClient::new(admin.clone()).add_cluster(request).await.map_err(failed)?;
        }
        Self::join(fleet, server, admin, clock).await
    }

    /// Takes up a fleet whose history the server has, and reports in real time until a stream ends.
    /// A cluster that has been removed stays away.
    pub async fn keep_going(
        fleet: &'a SimulatedFleet,
        server: ServerAddress,
        admin: &Credentials,
    ) -> Result<Infallible, Error> {
        let admin = connect(&server, admin).await.map_err(failed)?;
        let clock = SimulatedClock::new(Timestamp::now());
        let mut simulation = Self::join(fleet, server, admin, clock).await?;
        loop {
            tokio::time::sleep(BEAT).await;
            simulation.tick(Timestamp::now()).await?;
        }
    }

    async fn join(
        fleet: &'a SimulatedFleet,
        server: ServerAddress,
        admin: Channel,
        clock: SimulatedClock,
    ) -> Result<Self, Error> {
        let (now, known) = (clock.now(), status(&admin).await?);
        let mut crews = Vec::new();
        for (site, Site { name, .. }) in fleet.sites.iter().enumerate() {
            if known.iter().any(|cluster| cluster.name == *name) {
                let reporter = Reporter::Watcher(certificate::Watcher {});
                let link = Link::open(&server, &admin, name, reporter, now).await?;
                let (story, agents) = (fleet.story(site, now), BTreeMap::new());
                crews.push(Crew { site, story, watcher: (Watcher::default(), link), agents });
            }
        }
        let literals = crews.first().map_or(&[][..], |crew| &crew.watcher.1.literals);
        let keep = Keep::with_literals(literals);
        let mut simulation =
            Self { fleet, server, admin, clock, played: now, keep, crews, kept: Vec::new() };
        simulation.tick(now).await?;
        Ok(simulation)
    }

    /// Plays on to the first tick at or after `time`, and waits until the server has diagnosed and
    /// saved it all.
    pub async fn play_until(&mut self, time: Timestamp) -> Result<(), Error> {
        let SimulatedFleet { plan, plot, .. } = self.fleet;
        while self.played < time {
            let before = self.played;
            self.tick(plot.next_tick(before)).await?;
            if plan.pauses_in_scenes && self.played < time && plot.has_turned(before, self.played) {
                self.await_diagnosis().await?;
            } else if plot.is_played_closely(self.played) {
                self.await_heartbeats().await?;
            }
        }
        self.await_diagnosis().await
    }

    /// What the server's clock shows.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Every raw line that the agents have kept, if the plan has them remembered.
    pub fn kept_lines(&self) -> &[KeptLine] {
        &self.kept
    }

    async fn tick(&mut self, now: Timestamp) -> Result<(), Error> {
        let before = std::mem::replace(&mut self.played, now);
        self.clock.set(now);
        for crew in 0..self.crews.len() {
            self.watch(crew, before, now).await?;
            self.follow(crew, before, now).await?;
        }
        self.drain().await
    }

    async fn watch(&mut self, crew: usize, before: Timestamp, now: Timestamp) -> Result<(), Error> {
        let SimulatedFleet { plan, sites, plot } = self.fleet;
        let Crew { site: index, story, watcher: (watcher, link), .. } = &mut self.crews[crew];
        let (index, site) = (*index, &sites[*index]);
        let mut records = Vec::new();
        if before == now || plot.stirs(index, site, before, now) {
            *story = self.fleet.story(index, now);
            let (mut objects, nodes) = (story.lasting_objects(), plot.nodes(index, site, now));
            objects.iter_mut().for_each(|object| site.dress(object, &nodes));
            watcher.list(&objects, now, &mut records);
        }
        watcher.hear(story.events(now), &mut records);
        let fills_gap = plan.fills_gaps && plot.is_in_focus(None, now);
        records.extend(sample_times(fills_gap, before, now).map(reporters::heartbeat));
        link.send(records, now).await
    }

    async fn follow(
        &mut self,
        crew: usize,
        before: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        let SimulatedFleet { plan, sites, plot } = self.fleet;
        let Crew { site: index, story, agents, .. } = &mut self.crews[crew];
        let (index, site) = (*index, &sites[*index]);
        let nodes = plot.nodes(index, site, now);
        for node in nodes.into_iter().filter(|node| plot.is_reporting(&node.name, now)) {
            let sample = |time| reporters::sample(&node.name, time).at(time);
            let fills_gap = plan.fills_gaps && plot.is_in_focus(Some(&node.name), now);
            let mut records: Vec<_> = sample_times(fills_gap, before, now).map(sample).collect();
            if !agents.contains_key(&node.name) {
                let reporter = Reporter::Node(node.name.clone());
                let link = Link::open(&self.server, &self.admin, &site.name, reporter, now).await?;
                agents.insert(node.name.clone(), (Follower::default(), link));
                records.push(reporters::host(site, node).at(now));
            }
            let Some((follower, link)) = agents.get_mut(&node.name) else { continue };
            let own = story.sayings().iter().filter(|saying| saying.log.node == node.name);
            let mut said: Vec<_> = own
                .flat_map(|it| it.when.between(before, now).map(move |time| (time, it)))
                .collect();
            said.sort_by_key(|(time, _)| *time);
            let reading = Reading {
                keep: &self.keep,
                control_planes: &link.control_planes,
                records: &mut records,
                kept: plan.remembers_lines.then_some(&mut self.kept),
            };
            follower.read(&said, reading);
            link.send(records, now).await?;
        }
        Ok(())
    }

    async fn drain(&mut self) -> Result<(), Error> {
        for Crew { watcher, agents, .. } in &mut self.crews {
            for link in agents.values_mut().map(|(_, link)| link).chain([&mut watcher.1]) {
                link.drain().await?;
            }
        }
        Ok(())
    }

    /// An engine that has read a second heartbeat has finished the step in which it read the first.
    async fn await_diagnosis(&mut self) -> Result<(), Error> {
        self.await_heartbeats().await?;
        self.await_heartbeats().await
    }

    /// Has each watcher send a heartbeat at a new time, and waits until every engine has read it.
    async fn await_heartbeats(&mut self) -> Result<(), Error> {
        let now = self.clock.now() + MOMENT;
        self.clock.set(now);
        for Crew { watcher: (_, link), .. } in &mut self.crews {
            link.send(vec![reporters::heartbeat(now)], now).await?;
        }
        self.drain().await?;
        let is_behind = |status: &ClusterStatus| {
            status.last_seen < Some(now) && self.fleet.sites.iter().any(|it| it.name == status.name)
        };
        let caught_up = async {
            while status(&self.admin).await?.iter().any(is_behind) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(())
        };
        let outcome = tokio::time::timeout(PATIENCE, caught_up).await;
        outcome.map_err(|_| failed("its diagnosis does not catch up"))?
    }
}

async fn status(admin: &Channel) -> Result<Vec<ClusterStatus>, Error> {
    let mut query = QueryServiceClient::new(admin.clone());
    let status = query.get_status(v1::GetStatusRequest::default()).await.map_err(failed)?;
    decode("clusters", status.into_inner().clusters).map_err(failed)
}

/// The times of the samples that a tick at `now` reports, in order.
fn sample_times(
    fills_gap: bool,
    before: Timestamp,
    now: Timestamp,
) -> impl Iterator<Item = Timestamp> {
    let next = |time: &Timestamp| Some(*time + SAMPLE_INTERVAL);
    let between = std::iter::successors(fills_gap.then_some(before), next).skip(1);
    between.take_while(move |time| *time < now).chain([now])
}
