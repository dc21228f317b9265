//! Tells each connected agent which of the engine's limits it is past.

use std::collections::BTreeMap;

use fleetdiag_engine::Refusal;
use fleetdiag_model::Reporter;
use fleetdiag_proto::v1;
use futures::{Stream, stream};
use tokio::sync::watch;

/// One cluster's. They are rare, so a change wakes all of its streams.
#[derive(Default)]
pub(crate) struct RefusalBoard(watch::Sender<BTreeMap<Reporter, Vec<Refusal>>>);

impl RefusalBoard {
    /// Says whether they are news.
    pub(crate) fn post(&self, refusals: BTreeMap<Reporter, Vec<Refusal>>) -> bool {
        self.0.send_if_modified(|posted| std::mem::replace(posted, refusals) != *posted)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// The reporter's own, if it has any, and then at each change.
    pub(super) fn follow(&self, reporter: Reporter) -> impl Stream<Item = v1::Refusals> + use<> {
        let start = (self.0.subscribe(), reporter, None);
        stream::unfold(start, |(mut board, reporter, told)| async move {
            let news = board.wait_for(|all| all.get(&reporter) != told.as_ref());
            let own = news.await.ok()?.get(&reporter).cloned();
            let refusals = own.iter().flatten().map(|Refusal { limit, reason, .. }| v1::Refusal {
                limit: (*limit).to_owned(),
                reason: reason.clone(),
            });
            Some((v1::Refusals { refusals: refusals.collect() }, (board, reporter, own)))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fleetdiag_engine::{Catalogue, Engine};
    use fleetdiag_model::{Check, CheckState, Record};
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[test]
    fn a_stream_hears_of_its_own_refusal_once_and_then_of_its_end() {
        let mut engine = Engine::new("lab", Arc::new(Catalogue::built_in().unwrap()));
        for number in 0..257 {
            let check = Check::new(format!("own.{number}"), CheckState::Ok, "");
            engine.observe(&Reporter::Watcher, &Record::new("api", check));
        }
        let board = RefusalBoard::default();
        let mut streams = [Reporter::Watcher, Reporter::Node("a".parse().unwrap())]
            .map(|reporter| board.follow(reporter).map(|told| told.refusals.len()).boxed());
        let mut post = |refusals| {
            let is_news = board.post(refusals);
            (is_news, streams.each_mut().map(|it| it.next().now_or_never().flatten()))
        };
        assert_eq!(post(BTreeMap::new()), (false, [None, None]));
        assert_eq!(post(engine.refusals()), (true, [Some(1), None]));
        assert_eq!(post(engine.refusals()), (false, [None, None]));
        assert_eq!(post(BTreeMap::new()), (true, [Some(0), None]));
    }
}
