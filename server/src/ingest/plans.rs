//! Hands a cluster's probe plans to the agents that are connected.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fleetdiag_engine::ProbePlans;
use fleetdiag_model::{ProbePlan, Reporter};
use futures::{Stream, stream};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct PlanBoard {
    board: Mutex<Board>,
    /// Set when a live engine's plans or refusals change, until the other replicas have been told.
    pub(crate) has_news: AtomicBool,
}

#[derive(Default)]
struct Board {
    /// Unset until the engine has caught up with the log: agents keep theirs meanwhile.
    plans: Option<ProbePlans>,
    /// One for each reporter with an open stream.
    readers: HashMap<Reporter, watch::Sender<Option<ProbePlan>>>,
}

impl PlanBoard {
    /// Wakes only the streams whose plan has changed.
    pub(crate) fn post(&self, plans: ProbePlans) {
        let mut board = self.lock();
        for (reporter, reader) in &board.readers {
            let plan = Some(plan_of(&plans, reporter));
            if *reader.borrow() != plan {
                reader.send_replace(plan);
            }
        }
        board.plans = Some(plans);
    }

    pub(crate) fn has_readers(&self) -> bool {
        !self.lock().readers.is_empty()
    }

    /// The reporter's plan, and then each new one. A slow reader gets only the latest.
    pub(super) fn follow(self: Arc<Self>, reporter: Reporter) -> impl Stream<Item = ProbePlan> {
        let mut plans = {
            let Board { plans, readers } = &mut *self.lock();
            let first = || watch::Sender::new(plans.as_ref().map(|all| plan_of(all, &reporter)));
            readers.entry(reporter.clone()).or_insert_with(first).subscribe()
        };
        plans.mark_changed();
        let reader = Reader { plans, _leave: Leave { board: self, reporter } };
        stream::unfold(reader, |mut reader| async move { Some((reader.next().await?, reader)) })
    }

    fn lock(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn plan_of(plans: &ProbePlans, reporter: &Reporter) -> ProbePlan {
    match reporter {
        Reporter::Node(node) => plans.nodes.get(node.as_str()).cloned().unwrap_or_default(),
        // A standby has no other way to learn where the API servers are.
        _ => plans.shared.clone(),
    }
}

/// The fields are dropped in this order.
struct Reader {
    plans: watch::Receiver<Option<ProbePlan>>,
    _leave: Leave,
}

impl Reader {
    async fn next(&mut self) -> Option<ProbePlan> {
        loop {
            self.plans.changed().await.ok()?;
            if let Some(plan) = self.plans.borrow_and_update().clone() {
                return Some(plan);
            }
        }
    }
}

/// Takes a reporter off the board when its last stream has ended.
struct Leave {
    board: Arc<PlanBoard>,
    reporter: Reporter,
}

impl Drop for Leave {
    fn drop(&mut self) {
        let readers = &mut self.board.lock().readers;
        if readers.get(&self.reporter).is_some_and(watch::Sender::is_closed) {
            readers.remove(&self.reporter);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    fn plans(address_of_a: &str) -> ProbePlans {
        let mut plans = ProbePlans::default();
        plans.nodes.entry("a".to_owned()).or_default().address = address_of_a.parse().ok();
        plans
    }

    #[test]
    fn a_stream_is_woken_for_its_own_plan_alone_and_is_forgotten_when_it_ends() {
        let board = Arc::new(PlanBoard::default());
        let follow =
            |node: &str| Arc::clone(&board).follow(Reporter::Node(node.parse().unwrap())).boxed();
        let (mut a, mut b) = (follow("a"), follow("b"));
        assert_eq!(a.next().now_or_never(), None);

        board.post(plans("10.0.0.1"));
        assert_eq!(b.next().now_or_never(), Some(Some(ProbePlan::default())));
        board.post(plans("10.0.0.2"));
        drop(follow("a"));
        assert_eq!(a.next().now_or_never(), Some(plans("10.0.0.2").nodes.remove("a")));
        assert_eq!(b.next().now_or_never(), None);

        drop((a, b));
        assert!(board.lock().readers.is_empty());
    }
}
