//! Builds and runs the programs.

mod fleet;
mod inbox;
mod kube_api;
mod listener;
mod metrics;
mod programs;
mod sandbox;
mod scribe;
mod services;
mod speaker;
mod staged;
mod streams;
mod wire;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub(crate) use fleet::Fleet;
pub(crate) use inbox::Inbox;
pub(crate) use kube_api::KubeApi;
pub(crate) use listener::Listener;
pub(crate) use metrics::Metrics;
pub(crate) use sandbox::{Running, Sandbox};
pub(crate) use scribe::{Count, Scribe};
use serde_json::Value;
pub(crate) use services::{Database, services};
pub(crate) use speaker::{complaints, heartbeats_after, line, report, report_from};
pub(crate) use staged::Staged;
pub(crate) use streams::{await_reply, ending, import_start, open_import, open_report, open_watch};
pub(crate) use wire::{Flow, Wire};

/// A line that opens an incident at once, with the cause [`STALL_CAUSE`].
pub(crate) const STALL: &str = "watchdog: BUG: soft lockup - CPU#3 stuck for 23s!";
pub(crate) const STALL_CAUSE: &str = "kernel.soft-lockup";

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(40);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Looks until what it sees is right, and returns that.
#[track_caller]
pub(crate) fn eventually<T: Debug>(look: impl FnMut() -> T, is_right: impl Fn(&T) -> bool) -> T {
    within(PATIENCE, look, is_right)
}

/// The same, for what takes longer.
#[track_caller]
pub(crate) fn within<T: Debug>(
    patience: Duration,
    mut look: impl FnMut() -> T,
    is_right: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + patience;
    loop {
        let seen = look();
        if is_right(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "still not right after {patience:?}: {seen:#?}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

/// One text field of each item, sorted.
#[track_caller]
pub(crate) fn column(list: &Value, field: &str) -> Vec<String> {
    let texts = items(list).iter().map(|item| item[field].as_str().unwrap().to_owned());
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    texts
}
