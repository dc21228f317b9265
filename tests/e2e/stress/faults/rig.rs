//! A server and an agent on disks of their own, and steady traffic through a wire between them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fleetdiag_model::{Line, Record};
use fleetdiag_proto::{Context, ServerAddress};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::disk::Disk;
use super::ledger::{self, Breaches, Ledger, Marks, Stored};
use crate::harness::{Count, Running, Sandbox, Scribe, Wire, eventually};
use crate::stress::spell;

/// The node of the real agent. It owes the store every line of its log.
pub(super) const WORKER: &str = "worker";
/// These speak the protocol themselves, so the ledger knows each acknowledgement.
const SCRIBES: [&str; 3] = ["ash", "birch", "cedar"];
pub(super) const DATA: &str = "server/data";
pub(super) const SPOOL: &str = "agent/state/spool";
pub(super) const LOG: &str = "host/var/log/kubelet.log";
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
/// Within an agent's rate.
const PERIOD: Duration = Duration::from_millis(50);

pub(super) struct Rig {
    traffic: Runtime,
    pub(super) server: Option<Running>,
    pub(super) agent: Option<Running>,
    pub(super) server_disk: Disk,
    pub(super) agent_disk: Disk,
    pub(super) wire: Wire,
    pub(super) ledger: Ledger,
    /// How many lines the log has had. Holding it keeps the next one back.
    pub(super) logged: Arc<Mutex<u64>>,
    /// What was in the store at the last audit.
    pub(super) audited: Marks,
    /// What is in partitions before the newest.
    pub(super) rotated: Marks,
    scribes: BTreeMap<&'static str, Arc<Count>>,
    _may_dial: watch::Sender<bool>,
    address: ServerAddress,
    server_variables: String,
    pub(super) sandbox: Sandbox,
}

impl Rig {
    pub(super) fn start(server_variables: String) -> Self {
        let sandbox = Sandbox::new();
        let server_disk = Disk::mounted_at(sandbox.path("server"), 2048);
        let agent_disk = Disk::mounted_at(sandbox.path("agent"), 64);
        let server = Some(serve(&sandbox, &server_variables, "127.0.0.1:0"));
        sandbox.run(&format!("fleetdiag context add {DATA}/admin.yaml")).succeeded();
        let address = Context::load(&sandbox.path(DATA).join("admin.yaml")).unwrap().server;
        let (wire, traffic) = (Wire::to(&address), Runtime::new().unwrap());
        let (_may_dial, may_dial) = watch::channel(true);
        let start_scribe = |node| {
            let (server, credentials) = (wire.address.clone(), sandbox.enrol("lab", node));
            let (period, may_dial, _inside) = (PERIOD, may_dial.clone(), traffic.enter());
            (node, Scribe { server, credentials, period, compose, may_dial }.start())
        };
        let scribes = SCRIBES.map(start_scribe).into();
        sandbox.write("token", sandbox.ask("cluster add lab")["tokens"]["host"].as_str().unwrap());
        sandbox.write(LOG, "");
        let nothing: Marks = SCRIBES.into_iter().chain([WORKER]).map(|node| (node, 0)).collect();
        let mut rig = Self {
            traffic,
            server,
            agent: None,
            server_disk,
            agent_disk,
            wire,
            ledger: Ledger::default(),
            logged: Arc::default(),
            audited: nothing.clone(),
            rotated: nothing,
            scribes,
            _may_dial,
            address,
            server_variables,
            sandbox,
        };
        rig.boot_node();
        rig.keep_logging();
        rig
    }

    pub(super) fn start_server(&mut self) {
        self.server = Some(serve(&self.sandbox, &self.server_variables, &self.address.to_string()));
    }

    pub(super) fn boot_node(&mut self) {
        self.sandbox.write(&format!("host{BOOT_ID}"), format!("{:032x}\n", fastrand::u128(..)));
        self.start_agent();
    }

    /// It takes its clock's boot from the kernel, so it gets mounts of its own with another.
    pub(super) fn start_agent(&mut self) {
        let script = format!(r#"mount --bind host{BOOT_ID} {BOOT_ID} && exec "$0" "$@""#);
        let wrapper = ["unshare", "--mount", "sh", "-c", &script];
        self.agent = Some(self.sandbox.launch_under(
            &wrapper,
            &format!(
                "fleetdiag-agent node --server {} --token-file token --node-name {WORKER} \
             --state-dir agent/state --host-root host --files-only --interval 1s",
                self.wire.address
            ),
        ));
    }

    fn keep_logging(&self) {
        let (logged, path) = (Arc::downgrade(&self.logged), self.sandbox.path(LOG));
        std::thread::spawn(move || {
            while let Some(logged) = logged.upgrade() {
                let mut number = logged.lock().unwrap();
                *number += 1;
                let Ok(mut log) = File::options().append(true).open(&path) else { return };
                log.write_all(format!("{}\n", ledger::line(*number)).as_bytes()).unwrap();
                drop(number);
                std::thread::sleep(PERIOD);
            }
        });
    }

    pub(super) fn written(&self) -> Marks {
        let scribes = self.scribes.iter().map(|(node, count)| (*node, count.written()));
        scribes.chain([(WORKER, *self.logged.lock().unwrap())]).collect()
    }

    /// Waits for all that has been written so far to arrive, and holds the store against the ledger.
    pub(super) fn audit(&mut self) -> (Breaches, usize) {
        let owed = self.written();
        for (node, count) in &self.scribes {
            eventually(|| (node, count.acknowledged()), |(_, last)| *last >= owed[node]);
        }
        self.await_line(owed[WORKER]);
        let stored = self.read("", "");
        let breaches = self.ledger.audit(&stored, &owed, &self.written());
        self.audited = owed;
        (breaches, stored.len())
    }

    /// Waits until the store has this line of the worker's, or a later one.
    pub(super) fn await_line(&self, number: u64) {
        let words: Vec<_> = (number..number + 400).step_by(20).map(spell).collect();
        let pattern = format!("({})", words.join("|"));
        eventually(|| self.read(&format!("{WORKER}*"), &pattern), |found| !found.is_empty());
    }

    pub(super) fn read(&self, node: &str, word: &str) -> Stored {
        let dial = self.sandbox.dial("server/data/admin.yaml");
        self.traffic.block_on(async { ledger::read(dial.await, node, word).await.unwrap() })
    }
}

/// Now and then a batch is large enough for the store to cut it into chunks.
fn compose(number: u64) -> Vec<Record> {
    let noise = || std::iter::repeat_with(fastrand::alphanumeric).take(60_000).collect();
    let texts = [ledger::line(number)].into_iter().chain(number.is_multiple_of(200).then(noise));
    texts.map(|text| Record::new("kmsg", Line::new(text))).collect()
}

fn serve(sandbox: &Sandbox, variables: &str, address: &str) -> Running {
    let flags = format!("--data-dir {DATA} --listen {address}");
    let server = sandbox.launch(&format!("{variables} fleetdiag-server {flags}"));
    server.await_listening();
    server
}
