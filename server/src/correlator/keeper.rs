//! One task for each cluster. On a replica, it correlates while it has the lease, and else stands by.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fleetdiag_engine::Engine;
use fleetdiag_store::Lease;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Correlator;
use crate::Error;
use crate::fleet::{Fleet, Member};
use crate::replica::Shadow;

const STANDBY_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Keeper {
    Sole(Box<Correlator>),
    Shared(Member),
}

impl Keeper {
    pub(crate) async fn run(self, fleet: Arc<Fleet>, stop: CancellationToken) -> Result<(), Error> {
        match self {
            Self::Sole(correlator) => {
                let _ended = correlator.member.ended.clone().drop_guard();
                correlator.run(&fleet, &stop, || ()).await
            }
            Self::Shared(member) => share(&fleet, &member, &stop).await,
        }
    }
}

async fn share(fleet: &Fleet, member: &Member, stop: &CancellationToken) -> Result<(), Error> {
    let _ended = member.ended.clone().drop_guard();
    let (Some(shadow), name) = (&member.shadow, &member.cluster.name) else { return Ok(()) };
    let (mut charges, mut last_failure) = (fleet.charge.subscribe(), None);
    while !stop.is_cancelled() && !member.removed.is_cancelled() {
        let lease = charges.borrow_and_update().lease(name).cloned();
        let outcome = match lease {
            Some(lease) => lead(fleet, member, shadow, lease, stop).await,
            None => stand_by(member, shadow).await,
        };
        let failure = match outcome {
            Err(Error::Store(error)) => Some(error),
            other => other.map(|()| None)?,
        };
        if let Some(error) = &failure {
            let will_pass = error.is_retryable() || *error == fleetdiag_store::Error::Fenced;
            if will_pass || failure == last_failure {
                tracing::debug!(cluster = %name, %error, "held up");
            } else {
                tracing::error!(cluster = %name, %error, "the diagnosis has stopped");
            }
        }
        last_failure = failure;
        tokio::select! {
            () = sleep(STANDBY_INTERVAL) => {}
            () = stop.cancelled() => {}
            () = member.removed.cancelled() => {}
            _ = charges.changed() => {}
        }
    }
    Ok(())
}

async fn lead(
    fleet: &Fleet,
    member: &Member,
    shadow: &Shadow,
    lease: Lease,
    stop: &CancellationToken,
) -> Result<(), Error> {
    // The term may have begun with the cluster's removal, and its rules may be new.
    let informed =
        member.removed.run_until_cancelled(stop.run_until_cancelled(fleet.catch_up())).await;
    if informed.flatten().transpose()?.is_none() || member.removed.is_cancelled() {
        return Ok(());
    }
    let correlator = Correlator::resume(fleet, member, Some(lease)).await?;
    let outcome = correlator.run(fleet, stop, || shadow.begin_term()).await;
    shadow.end_term();
    let empty = Engine::new(member.cluster.name.as_str(), fleet.catalogue());
    member.own().with_engine(|own| *own = empty).await?;
    outcome
}

/// Keeps the agents that are connected here told what to probe, and which limits they are past.
async fn stand_by(member: &Member, shadow: &Shadow) -> Result<(), Error> {
    let (board, is_stale) = (&member.plans, &shadow.has_stale_plans);
    // The copy learns that a refusal has ended only from a later checkpoint, which is no news.
    let may_change = || is_stale.swap(false, Ordering::Relaxed) || !member.refusals.is_empty();
    if board.has_readers() && may_change() {
        member.caught_up().await;
        let read = member.with_engine(|engine| (engine.replan_probes(), engine.refusals())).await;
        let (plans, refusals) = read.inspect_err(|_| is_stale.store(true, Ordering::Relaxed))?;
        if let Some(plans) = plans {
            board.post(plans);
        }
        member.refusals.post(refusals);
    }
    shadow.let_go_if_idle();
    Ok(())
}
