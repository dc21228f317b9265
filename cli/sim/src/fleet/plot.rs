//! What happens in a fleet, where and when.
//!
//! Things happen in four scenes, spread over the history. The last ends with it, so that its faults
//! are still open. Time passes in short ticks within a scene, and in strides between them.

use fastrand::Rng;
use fleetdiag_model::{SignedDuration, Timestamp};

use super::Plan;
use super::layout::{HOSTED, Hardware, MANAGEMENT, Site, pick};
use super::routine::{Kind, Routine};
use crate::story::{Platform, Role, minutes, seconds};

pub(super) const LENGTH_MIN: SignedDuration = SignedDuration::from_hours(6);
/// The longest pause between two heartbeats that the server does not take for an absence.
const TICK: SignedDuration = SignedDuration::from_secs(60);
/// With routine. A pause between two steps that the engine does not take for its own absence.
const CLOSE_TICK: SignedDuration = SignedDuration::from_secs(25);
const STRIDE: SignedDuration = SignedDuration::from_hours(2);
/// A fault of a few minutes, and the time that it takes to be seen to have ended.
const SCENE: SignedDuration = SignedDuration::from_mins(20);
/// By this time in a scene its faults have begun, and none has ended.
const MIDST: SignedDuration = SignedDuration::from_mins(6);
/// With routine, the last one. It outlasts the grace that planned work has.
const LONG_SCENE: SignedDuration = SignedDuration::from_mins(30);
/// How long a fault that ends lasts.
const BOUT: SignedDuration = SignedDuration::from_mins(7);
const SCATTERED: usize = 5;

/// A kind of fault that is planted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// One of two unrelated faults that strike two nodes of one cluster at once.
    FullTable,
    /// The other of those two. It shares its cause with [`Fault::ReservedSandbox`], but is no
    /// duplicate of it.
    ReservedContainer,
    /// Strikes twice, in clusters, nodes and pods that share no name.
    ReservedSandbox,
    /// Strikes clusters that are drawn by lot, and so share nothing.
    Lockup,
    /// Strikes every cluster with the hybrid overlay, and no other.
    UnannotatedPod,
    /// Strikes the hosted cluster's new node. Only the management cluster's log says why.
    NoSubnet,
    /// With routine: a node goes down for an upgrade, and stays down.
    Overrun,
    /// With routine: a node that is no spot node vanishes.
    Death,
}

impl Fault {
    /// The cause that should be at the root of its incident.
    pub fn cause(self) -> &'static str {
        match self {
            Self::FullTable => "net.conntrack-full",
            Self::ReservedContainer | Self::ReservedSandbox => "runtime.name-reserved",
            Self::Lockup => "kernel.soft-lockup",
            Self::UnannotatedPod => "ovn.pod-annotation-timeout",
            Self::NoSubnet => "ovn.node-subnet-missing",
            Self::Overrun | Self::Death => "node.unreachable",
        }
    }
}

/// One entry in the ledger of the truth.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Planted {
    /// What goes wrong.
    pub fault: Fault,
    /// In which cluster.
    pub cluster: String,
    /// On which node.
    pub node: String,
    /// From when.
    pub began: Timestamp,
    /// Until when, unless it outlasts the history.
    pub ended: Option<Timestamp>,
    /// The other cluster whose log tells of it, if its own does not.
    pub told_in: Option<String>,
}

/// Something that makes a cluster's logs and events complain, and is no fault.
#[derive(Debug)]
pub(super) struct Commotion {
    pub(super) site: usize,
    pub(super) began: Timestamp,
    /// A node joins; if none, a release goes out.
    pub(super) newcomer: Option<Hardware>,
}

#[derive(Debug)]
pub(super) struct Plot {
    scenes: [Timestamp; 4],
    tick: SignedDuration,
    pub(super) routines: Vec<Routine>,
    pub(super) faults: Vec<Planted>,
    pub(super) commotions: Vec<Commotion>,
    /// The node that [`Fault::NoSubnet`] strikes, and when it joins.
    pub(super) replacement: Option<(Hardware, Timestamp)>,
}

impl Plot {
    pub(super) fn draw(plan: &Plan, sites: &[Site], random: &mut Rng) -> Self {
        let (tick, last) = if plan.has_routine { (CLOSE_TICK, LONG_SCENE) } else { (TICK, SCENE) };
        let scenes = [3, 2, 1, 0].map(|quarters| plan.end - last - plan.length / 4 * quarters);
        let (routines, faults, commotions) = Default::default();
        let mut plot = Self { scenes, tick, routines, faults, commotions, replacement: None };
        for (site, layout) in sites.iter().enumerate() {
            for is_a_join in [true, false] {
                let began = onset(pick(random, &scenes), random);
                let newcomer = is_a_join.then(|| layout.new_node(Role::Worker, random));
                plot.commotions.push(Commotion { site, began, newcomer });
            }
        }
        if plan.has_faults {
            plot.plant_all(sites, random);
        }
        if plan.has_routine {
            plot.draw_routines(plan, sites, random);
        }
        plot
    }

    fn draw_routines(&mut self, plan: &Plan, sites: &[Site], random: &mut Rng) {
        let draw = |kind, site: usize, scene, random: &mut Rng| {
            let node = sites[site].new_node(Role::Worker, random);
            Routine { kind, site, node, began: onset(scene, random) }
        };
        for site in 0..sites.len() {
            for kind in Kind::HARMLESS {
                self.routines.push(draw(kind, site, pick(random, &self.scenes), random));
            }
        }
        // Apart, or one root on two nodes at once would rightly be one incident.
        let first = random.usize(..sites.len() - 1);
        let wrong =
            [(Kind::Overrun, Fault::Overrun, first), (Kind::Death, Fault::Death, first + 1)];
        for (kind, fault, site) in wrong.into_iter().filter(|_| plan.has_faults) {
            let routine = draw(kind, site, self.scenes[3], random);
            self.plant(fault, &sites[site], &routine.node, routine.stop().unwrap_or(routine.began));
            self.routines.push(routine);
        }
    }

    /// Whether the server has to take a step at each tick, as it does at `now` with routine.
    pub(super) fn is_played_closely(&self, now: Timestamp) -> bool {
        !self.routines.is_empty() && self.next_tick(now) == now + self.tick
    }

    /// Whether a scene's faults have all come to show, or the scene has ended, since `before`.
    pub(super) fn has_turned(&self, before: Timestamp, now: Timestamp) -> bool {
        let mut turns = self.scenes.iter().flat_map(|scene| [*scene + MIDST, *scene + SCENE]);
        turns.any(|turn| before < turn && turn <= now)
    }

    pub(super) fn is_reporting(&self, node: &str, now: Timestamp) -> bool {
        self.routines.iter().all(|it| it.node.name != node || it.is_reporting(now))
    }

    fn plant_all(&mut self, sites: &[Site], random: &mut Rng) {
        let [first, second, third, last] = self.scenes;
        let mut lots: Vec<_> = sites.iter().collect();
        random.shuffle(&mut lots);
        for site in &lots[..SCATTERED] {
            let node = &site.nodes[random.usize(..site.nodes.len())];
            self.plant(Fault::Lockup, site, node, onset(second, random));
        }

        // The messages of a reserved name are CRI-O's.
        random.shuffle(&mut lots);
        lots.retain(|site| site.platform != Platform::Kubeadm);
        let worker =
            |site: &Site, from_last: usize| site.nodes[site.nodes.len() - from_last].clone();
        for (site, scene) in [(lots[0], first), (lots[1], last)] {
            self.plant(Fault::ReservedSandbox, site, &worker(site, 1), onset(scene, random));
        }
        let at_once = onset(third, random);
        self.plant(Fault::FullTable, lots[2], &worker(lots[2], 1), at_once);
        self.plant(Fault::ReservedContainer, lots[2], &worker(lots[2], 2), at_once);

        for site in sites.iter().filter(|site| site.has_hybrid_overlay) {
            self.plant(Fault::UnannotatedPod, site, &site.nodes[0], onset(last, random));
        }
        let (node, joined) = (sites[HOSTED].new_node(Role::Worker, random), onset(last, random));
        let no_subnet = self.plant(Fault::NoSubnet, &sites[HOSTED], &node, joined);
        no_subnet.told_in = Some(sites[MANAGEMENT].name.clone());
        self.replacement = Some((node, joined));
    }

    fn plant(
        &mut self,
        fault: Fault,
        site: &Site,
        node: &Hardware,
        began: Timestamp,
    ) -> &mut Planted {
        let ended = (began < self.scenes[3]).then(|| began + BOUT);
        let (cluster, node) = (site.name.clone(), node.name.clone());
        self.faults.push_mut(Planted { fault, cluster, node, began, ended, told_in: None })
    }

    /// When the reporters next send, having sent at `now`.
    pub(super) fn next_tick(&self, now: Timestamp) -> Timestamp {
        match self.scenes.iter().find(|scene| now < **scene + SCENE) {
            Some(scene) if now < *scene => (now + STRIDE).min(*scene),
            _ => now + self.tick,
        }
    }

    /// Whether somebody who reviews a fault would look at this node, or cluster, at this time.
    pub(super) fn is_in_focus(&self, node: Option<&str>, now: Timestamp) -> bool {
        self.scenes.iter().any(|scene| now > *scene - STRIDE && now <= *scene + SCENE)
            || self.faults.iter().any(|planted| Some(planted.node.as_str()) == node)
    }

    /// The nodes that a site has at `now`.
    pub(super) fn nodes<'a>(
        &'a self,
        index: usize,
        site: &'a Site,
        now: Timestamp,
    ) -> Vec<&'a Hardware> {
        let own = self.commotions.iter().filter(|it| it.site == index && it.began <= now);
        let replacement = self.replacement.iter().filter(|(_, at)| index == HOSTED && *at <= now);
        let newcomers =
            own.filter_map(|it| it.newcomer.as_ref()).chain(replacement.map(|(it, _)| it));
        let others = self.routines.iter().filter(|it| it.site == index).map(|it| &it.node);
        site.nodes.iter().chain(newcomers).chain(others).collect()
    }

    /// Whether a site's story may be another at `to` than it was at `from`.
    pub(super) fn stirs(&self, index: usize, site: &Site, from: Timestamp, to: Timestamp) -> bool {
        let is_told_here =
            |it: &&Planted| it.cluster == site.name || it.told_in.as_ref() == Some(&site.name);
        let mut faults = self.faults.iter().filter(is_told_here);
        faults.any(|it| it.began <= to && it.ended.is_none_or(|ended| ended > from))
            || self.routines.iter().any(|it| it.site == index && it.stirs(from, to))
            || self
                .commotions
                .iter()
                .any(|it| it.site == index && from < it.began && it.began <= to)
    }
}

fn onset(scene: Timestamp, random: &mut Rng) -> Timestamp {
    scene + minutes(1) + seconds(random.i64(0..120))
}
