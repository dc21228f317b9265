//! What can befall a rig. Each fault is healed when it returns.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::Value;

use super::rig::{DATA, LOG, Rig, SPOOL, WORKER};
use crate::harness::{Flow, eventually, items};

pub(super) type Fault = fn(&mut Rig, &mut Rng);

pub(super) const FAULTS: [(&str, Fault); 13] = [
    ("kill the server", kill_server),
    ("kill the agent", kill_agent),
    ("cut the link", cut_link),
    ("stall the link", stall_link),
    ("fill the server's disk", fill_server_disk),
    ("fill the agent's disk", fill_agent_disk),
    ("cut the server's power", cut_server_power),
    ("cut the agent's power", cut_agent_power),
    ("damage a spooled batch", damage_batch),
    ("damage the spool's journal", damage_journal),
    ("damage a checkpoint", damage_checkpoint),
    ("damage the newest partition", damage_partition),
    ("restore a backup", restore_backup),
];

pub(super) fn pause(rng: &mut Rng, most_millis: u64) {
    sleep(Duration::from_millis(rng.u64(..most_millis)));
}

fn kill_server(rig: &mut Rig, rng: &mut Rng) {
    rig.server = None;
    pause(rng, 1000);
    rig.start_server();
}

fn kill_agent(rig: &mut Rig, rng: &mut Rng) {
    rig.agent = None;
    pause(rng, 1000);
    rig.start_agent();
}

fn cut_link(rig: &mut Rig, rng: &mut Rng) {
    rig.wire.set(Flow::Cut);
    pause(rng, 2000);
    rig.wire.set(Flow::Open);
}

/// It may outlast the agent's patience, and what is on its way may or may not arrive in the end.
fn stall_link(rig: &mut Rig, rng: &mut Rng) {
    rig.wire.set(Flow::Stalled);
    pause(rng, 9000);
    if rng.bool() {
        cut_link(rig, rng);
    }
    rig.wire.set(Flow::Open);
}

fn fill_server_disk(rig: &mut Rig, rng: &mut Rng) {
    rig.server_disk.fill(100 << 20);
    rig.sandbox.ask_until("status", |status| warns(status, "disk is full"));
    assert!(warns(&rig.sandbox.ask("incidents"), "disk is full"));
    rig.server_disk.fill(0);
    // Whatever a backup or a start leaves of the reserve, another program may take.
    for _ in 0..rng.u8(..4) {
        match rng.bool() {
            true => kill_server(rig, rng),
            false => drop(rig.sandbox.ask("backup backup.tar.zst")),
        }
        rig.server_disk.fill(0);
    }
    let (before, _) = (rig.read("", "").len(), pause(rng, 1000));
    assert!(before > 0 && rig.read("", "").len() == before, "the store changed on a full disk");
    rig.server_disk.free();
    rig.sandbox.ask_until("status", |status| !warns(status, "disk is full"));
}

fn fill_agent_disk(rig: &mut Rig, rng: &mut Rng) {
    let times_said = |words| rig.agent.as_ref().unwrap().stderr().matches(words).count();
    let before = times_said("records wait in memory");
    let fill = || {
        rig.agent_disk.fill(0);
        times_said("records wait in memory")
    };
    eventually(fill, |times| *times > before);
    pause(rng, 1500);
    rig.await_line(rig.written()[WORKER]);
    rig.agent_disk.free();
    let is_failing = || times_said("records wait in memory") > times_said("can be written again");
    eventually(is_failing, |is_failing| !is_failing);
}

pub(super) fn cut_server_power(rig: &mut Rig, _: &mut Rng) {
    rig.server = None;
    rig.server_disk.lose_power();
    rig.start_server();
}

/// Half of the time it has a backlog.
fn cut_agent_power(rig: &mut Rig, rng: &mut Rng) {
    if rng.bool() {
        rig.wire.set(Flow::Cut);
        pause(rng, 2000);
    }
    rig.agent = None;
    rig.agent_disk.lose_power();
    rig.wire.set(Flow::Open);
    rig.boot_node();
}

fn damage_batch(rig: &mut Rig, rng: &mut Rng) {
    let began = Timestamp::now();
    rig.wire.set(Flow::Cut);
    let batches = || {
        let mut files = children(&rig.sandbox.path(SPOOL));
        files.retain(|file| file.extension().is_some_and(|it| it == "evidence"));
        files
    };
    // Of three new ones, the first may have been on its way, and the last may be half written.
    let newest = batches().pop();
    let new = || Vec::from_iter(batches().into_iter().filter(|file| Some(file) > newest.as_ref()));
    flip_a_bit(&eventually(new, |new| new.len() >= 3)[1], rng);
    let written = rig.written();
    rig.ledger.allow_loss(WORKER, &rig.audited, &written);
    rig.wire.set(Flow::Open);
    await_gap(rig, began, "damaged file");
}

/// An agent that has lost its place reads its logs back, so it is given an empty one.
fn damage_journal(rig: &mut Rig, rng: &mut Rng) {
    let (began, logged) = (Timestamp::now(), rig.logged.clone());
    let last = logged.lock().unwrap();
    rig.await_line(*last);
    rig.agent = None;
    rig.sandbox.write(LOG, "");
    drop(last);
    flip_a_bit(&rig.sandbox.path(SPOOL).join("journal"), rng);
    let written = rig.written();
    rig.ledger.allow_repeats(WORKER, &rig.audited, &written);
    rig.start_agent();
    await_gap(rig, began - jiff::SignedDuration::from_secs(5), "journal");
}

fn damage_checkpoint(rig: &mut Rig, rng: &mut Rng) {
    rig.server.take().unwrap().stop();
    for checkpoint in children(&rig.sandbox.path(DATA).join("checkpoints")) {
        flip_a_bit(&checkpoint, rng);
    }
    assert!(check(rig).contains("checkpoints"));
    rig.start_server();
    assert!(rig.server.as_ref().unwrap().stderr().contains("history again"));
}

/// A bit that nothing needs any more may flip unnoticed. Then nothing may be missing either.
fn damage_partition(rig: &mut Rig, rng: &mut Rng) {
    rig.server.take().unwrap().stop();
    let newest = children(&rig.sandbox.path(DATA).join("partitions")).pop().unwrap();
    flip_a_bit(&newest.join("db"), rng);
    let is_reported = check(rig).contains(newest.to_str().unwrap());
    if is_reported {
        let written = rig.written();
        for node in written.keys() {
            rig.ledger.allow_loss(node, &rig.rotated, &written);
        }
    }
    rig.start_server();
    if is_reported {
        rig.sandbox.ask_until("status", |status| warns(status, "is damaged"));
    }
}

fn restore_backup(rig: &mut Rig, rng: &mut Rng) {
    rig.wire.set(Flow::Cut);
    rig.sandbox.ask("backup backup.tar.zst");
    rig.server = None;
    fs::remove_dir_all(rig.sandbox.path(DATA)).unwrap();
    let restore = format!("fleetdiag-server restore backup.tar.zst --data-dir {DATA}");
    rig.sandbox.run(&restore).succeeded();
    rig.rotated = rig.audited.clone();
    // What a restore has written is durable.
    rig.server_disk.lose_power();
    rig.start_server();
    // It begins by sealing the partition that was hot.
    pause(rng, 100);
    cut_server_power(rig, rng);
    rig.wire.set(Flow::Open);
}

fn check(rig: &Rig) -> String {
    rig.sandbox.run(&format!("fleetdiag-server check --data-dir {DATA}")).stdout
}

fn warns(status: &Value, words: &str) -> bool {
    status["warnings"].to_string().contains(words)
}

fn await_gap(rig: &Rig, since: Timestamp, words: &str) {
    rig.sandbox.ask_until(&format!("node {WORKER} --since {since}"), |node| {
        items(&node["history"]["notable"]).iter().any(|gap| gap.to_string().contains(words))
    });
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

/// In a byte that is not zero, since sled's files are mostly holes.
fn flip_a_bit(path: &Path, rng: &mut Rng) {
    let bytes = fs::read(path).unwrap();
    let mut places = std::iter::repeat_with(|| rng.usize(..bytes.len()));
    let place = places.find(|place| bytes[*place] != 0).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.write_all_at(&[bytes[place] ^ 1 << rng.u8(..8)], place as u64).unwrap();
    file.sync_all().unwrap();
}
