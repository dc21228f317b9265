//! A node that logs 100,000 lines a second.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use super::{size, spell};
use crate::harness::{Fleet, STALL, STALL_CAUSE};

const LOG: &str = "host/var/log/kubelet.log";
const LINES_A_TICK: u64 = 1000;
const TICK: Duration = Duration::from_millis(10);
/// The limit in the chart and in the systemd unit.
const MEBIBYTES_MAX: u64 = 192;

/// Repeats, lines that differ in a name, lines that are all different, and chatter.
fn write_line(text: &mut String, number: u64) {
    let word = spell(number);
    match number % 4 {
        0 => writeln!(text, "failed to reach 10.0.{}.7:443 after {number}ms", number % 256),
        1 => writeln!(text, "error: device veth{number:08x} is not ready"),
        2 => writeln!(text, "failed to {word} the {word} that came before {word}"),
        _ => writeln!(text, "synced {word} in {number} microseconds"),
    }
    .unwrap();
}

#[test]
#[ignore = "takes minutes: run tests/stress"]
fn an_agent_stays_within_its_memory_and_still_finds_the_line_that_matters() {
    let fleet = Fleet::start();
    fleet.enrol("lab", "worker");
    fleet.write(LOG, "");
    let agent = fleet.launch_node(&fleet.address, "worker", "");
    fleet.ask_until("node worker", |node| node["last_seen"].is_string());

    let mut log = File::options().append(true).open(fleet.path(LOG)).unwrap();
    let (ticks, began) = (size(1000, 6000), Instant::now());
    for tick in 0..ticks {
        let (first, mut text) = (u64::from(tick) * LINES_A_TICK, String::new());
        (first..first + LINES_A_TICK).for_each(|number| write_line(&mut text, number));
        log.write_all(text.as_bytes()).unwrap();
        std::thread::sleep((TICK * (tick + 1)).saturating_sub(began.elapsed()));
    }
    let rate = (u64::from(ticks) * LINES_A_TICK) as f64 / began.elapsed().as_secs_f64();
    assert!(rate > 80_000.0, "only {rate:.0} lines a second were written");

    // Until the flood has passed, a line that differs from all others may only be counted.
    let log_and_look = || {
        fleet.append(LOG, STALL);
        fleet.ask(&format!("incidents --cause {STALL_CAUSE}"))
    };
    crate::harness::eventually(log_and_look, |open| open["incidents"][0].is_object());
    let (node, peak) = (fleet.ask("node worker"), agent.peak_mebibytes());
    println!("{rate:.0} lines a second for {:?}: the agent's peak was {peak} MiB", TICK * ticks);
    assert!(peak < MEBIBYTES_MAX);
    assert!(node["history"]["notable"].to_string().contains("gap"), "no gap: {node:#}");
}
