//! History ages by the server's clock, which only the library lets a caller set.

use fleetdiag_server::{Clock, Config, Server};
use jiff::{SignedDuration, Timestamp};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::harness::{Sandbox, line, report};

/// Runs the server for a moment of `day`, logs one line by a clock that is `ahead` by so many days,
/// and waits until history holds `lines`.
async fn visit(sandbox: &Sandbox, day: i32, ahead: i32, lines: u64) {
    let now = Timestamp::now() + SignedDuration::from_hours(24) * day;
    let mut config = Config::new(sandbox.path("data"), ([127, 0, 0, 1], 0).into());
    config.clock = Clock::new(move || now);
    let server = Server::open(config).await.unwrap();
    let (address, stop) = (server.address().into(), CancellationToken::new());
    let serving = tokio::spawn(server.run(stop.clone()));

    let agent = block_in_place(|| {
        sandbox.run("fleetdiag context add data/admin.yaml").succeeded();
        sandbox.enrol("lab", "a")
    });
    let wrong = now + SignedDuration::from_hours(24) * ahead;
    report(&address, &agent, wrong, vec![line("failed", wrong)]).await.unwrap();
    block_in_place(|| {
        sandbox.ask_until("node a --since 1d", |node| node["history"]["lines"] == lines)
    });

    stop.cancel();
    serving.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn history_is_kept_for_thirty_days_whatever_a_node_s_clock_says() {
    let sandbox = Sandbox::new();
    for (day, ahead, lines) in [(0, 400, 1), (29, -400, 2), (31, 0, 2), (70, 0, 1)] {
        visit(&sandbox, day, ahead, lines).await;
    }
}
