//! What one node's probes have found, with enough of the past to judge rounds that come late.

use std::collections::{BTreeMap, VecDeque};

use fleetdiag_model::{Network, PathProbe, PathState, Probes, SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Interval;
use super::excess::Limit;

/// How long a round is believed. The next is due in 10 s.
const FRESH: SignedDuration = SignedDuration::from_secs(25);
/// The peers of one network. Past this, former neighbours make room.
const PEERS_MAX: usize = Limit::Peers.most();
const RUNS_MAX: usize = 16;
/// A round with fewer probes than this says too little.
const SENT_MIN: u32 = 3;
/// The weight of a round in the running share of loss.
const LOSS_WEIGHT: f64 = 0.25;
const LOSSY: f64 = 0.1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Paths(BTreeMap<Network, BTreeMap<String, PathLog>>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PathLog {
    pub(crate) latest: PathProbe,
    /// Of the rounds in which anything was answered.
    pub(crate) loss: f64,
    pub(crate) has_worked: bool,
    runs: VecDeque<Run>,
}

/// Rounds in a row with one outcome.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Run {
    /// From the end of the first to the end of the last.
    pub(crate) when: Interval,
    pub(crate) state: PathState,
    /// The peer's own probes arrived.
    pub(crate) hears_peer: bool,
}

impl Paths {
    /// Takes as much of it as there is room for.
    pub(super) fn note(&mut self, probes: &Probes, time: Timestamp) -> Result<(), Limit> {
        let logs = self.0.entry(probes.network).or_default();
        for probe in probes.paths.iter().take(PEERS_MAX).filter(|probe| probe.sent >= SENT_MIN) {
            match logs.get_mut(&probe.peer) {
                Some(log) => log.note(probe, time),
                None => logs.entry(probe.peer.clone()).or_default().note(probe, time),
            }
        }
        while logs.len() > PEERS_MAX
            && let Some((peer, _)) = logs.iter().min_by_key(|(_, log)| log.reported())
        {
            logs.remove(&peer.clone());
        }
        if probes.paths.len() <= PEERS_MAX { Ok(()) } else { Err(Limit::Peers) }
    }

    pub(crate) fn are_sound(&self, time: Timestamp) -> bool {
        let mut logs = self.0.values().flat_map(BTreeMap::values);
        logs.all(|log| log.at(time).is_none_or(|run| run.state == PathState::Ok))
    }

    pub(crate) fn on(&self, network: Network) -> impl Iterator<Item = (&str, &PathLog)> {
        self.0.get(&network).into_iter().flatten().map(|(peer, log)| (peer.as_str(), log))
    }
}

impl PathLog {
    fn note(&mut self, probe: &PathProbe, time: Timestamp) {
        if self.reported().is_some_and(|reported| reported >= time) {
            return;
        }
        let before = self.at(time).map(|run| run.state);
        // An outage is not loss, and does not count as such once it is over.
        self.loss = match probe.answered.min(probe.sent) {
            0 => 0.0,
            answered => {
                let lost = 1.0 - f64::from(answered) / f64::from(probe.sent);
                self.loss + LOSS_WEIGHT * (lost - self.loss)
            }
        };
        let is_small_only = match probe.largest.zip(probe.mtu) {
            Some((largest, mtu)) => largest < mtu,
            None => before == Some(PathState::SmallOnly),
        };
        let state = match probe {
            PathProbe { answered: 0, refused: 0, .. } => PathState::Lost,
            PathProbe { answered: 0, .. } => PathState::Refused,
            _ if is_small_only => PathState::SmallOnly,
            _ if self.loss >= LOSSY => PathState::Lossy,
            _ => PathState::Ok,
        };
        self.has_worked |= state != PathState::Lost;
        self.latest = probe.clone();

        let hears_peer = probe.heard > 0;
        match self.runs.back_mut() {
            Some(run) if before == Some(state) && run.hears_peer == hears_peer => {
                run.when.last = time;
            }
            _ => self.runs.push_back(Run { when: Interval::at(time), state, hears_peer }),
        }
        if self.runs.len() > RUNS_MAX {
            self.runs.pop_front();
        }
    }

    fn reported(&self) -> Option<Timestamp> {
        self.runs.back().map(|run| run.when.last)
    }

    /// The run that held at `time`, as far as it had gone by then.
    pub(crate) fn at(&self, time: Timestamp) -> Option<Run> {
        let mut run = *self.runs.iter().rev().find(|run| run.when.first <= time)?;
        run.when.last = run.when.last.min(time);
        (time.duration_since(run.when.last) <= FRESH).then_some(run)
    }
}
