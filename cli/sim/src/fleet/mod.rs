//! A seeded fleet of any size, with planted faults among noise, that reports in simulated time.
//!
//! 1. `layout` draws the clusters, and `plot` what happens in them. The plot's faults are the ledger
//!    of the truth, which no server is told.
//! 2. `telling` makes a story of one cluster at one time: its raw log lines and API objects.
//! 3. `reporters` turn those into records, with the agents' own parsing, folding and redaction.
//! 4. `simulation` moves the clock, and sends the records over each reporter's `link`.

mod clock;
mod layout;
mod link;
mod noise;
mod plot;
mod reporters;
mod routine;
mod simulation;
mod telling;

use fastrand::Rng;
use fleetdiag_model::{SignedDuration, Timestamp};

pub use self::clock::SimulatedClock;
use self::layout::Site;
use self::plot::Plot;
pub use self::plot::{Fault, Planted};
pub use self::reporters::KeptLine;
pub use self::simulation::Simulation;

const DEMO_SEED: u64 = 1;

/// What a [`SimulatedFleet`] follows from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// Decides all that the other fields do not.
    pub seed: u64,
    /// How many clusters there are, and at least 16.
    pub clusters: usize,
    /// How many nodes they begin with together, and at least three each.
    pub nodes: usize,
    /// When the history ends.
    pub end: Timestamp,
    /// How long it is, and at least six hours.
    pub length: SignedDuration,
    /// Without faults there is only noise.
    pub has_faults: bool,
    /// Whether nodes are scaled down, reclaimed and upgraded, and applications crash. Scenes are then
    /// played so closely that the server notices an agent's silence, which takes longer.
    pub has_routine: bool,
    /// Whether [`Simulation::kept_lines`] are remembered, which takes memory for each.
    pub remembers_lines: bool,
    /// Whether reports have samples of every minute since the last, so that history has no gaps: on
    /// the nodes of faults always, and on all others in the hours before each scene.
    pub fills_gaps: bool,
    /// Whether the server is waited for in the midst and at the end of each scene, so that what it
    /// knew at those times does not depend on the speed of the machine.
    pub pauses_in_scenes: bool,
}

impl Plan {
    /// A week of 50 clusters and 500 nodes.
    pub fn full(seed: u64, end: Timestamp) -> Self {
        let length = SignedDuration::from_hours(7 * 24);
        Self { clusters: 50, nodes: 500, length, ..Self::small(seed, end) }
    }

    /// The week of `up --demo`: the least fleet that has every fault.
    pub fn demo(end: Timestamp) -> Self {
        let least = Self { clusters: 16, nodes: 48, ..Self::full(DEMO_SEED, end) };
        Self { fills_gaps: true, pauses_in_scenes: true, ..least }
    }

    /// A week of the least fleet, with its routine.
    pub fn on_call(seed: u64, end: Timestamp) -> Self {
        Self { clusters: 16, nodes: 48, has_routine: true, ..Self::full(seed, end) }
    }

    /// A day of 20 clusters and 60 nodes.
    pub fn small(seed: u64, end: Timestamp) -> Self {
        let length = SignedDuration::from_hours(24);
        Self {
            seed,
            clusters: 20,
            nodes: 60,
            end,
            length,
            has_faults: true,
            has_routine: false,
            remembers_lines: false,
            fills_gaps: false,
            pauses_in_scenes: false,
        }
    }
}

/// Clusters, and all that will happen in them. It is a plain value, which a [`Simulation`] plays.
#[derive(Debug)]
pub struct SimulatedFleet {
    plan: Plan,
    sites: Vec<Site>,
    plot: Plot,
}

impl SimulatedFleet {
    /// The same plan always gives the same fleet.
    pub fn new(mut plan: Plan) -> Self {
        plan.length = plan.length.max(plot::LENGTH_MIN);
        let mut random = Rng::with_seed(plan.seed);
        let sites = layout::draw(&plan, &mut random);
        let plot = Plot::draw(&plan, &sites, &mut random);
        Self { plan, sites, plot }
    }

    /// When the history begins.
    pub fn start(&self) -> Timestamp {
        self.plan.end - self.plan.length
    }

    /// When it ends.
    pub fn end(&self) -> Timestamp {
        self.plan.end
    }

    /// The ledger of the truth: each of these should be one incident, and nothing else any.
    pub fn planted(&self) -> &[Planted] {
        &self.plot.faults
    }

    /// A cluster label that every cluster with the hybrid overlay has, and a few others.
    pub fn decoy(&self) -> &'static str {
        layout::DECOY
    }
}
