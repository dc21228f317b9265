//! How agents get and keep their certificates.

mod authority;
mod hosts;
mod pods;
mod proxy;
mod renewal;
mod rotation;
mod strangers;

use std::cell::Cell;
use std::ops::Deref;

use fleetdiag_proto::{Context, Credentials};
use serde_json::Value;

use crate::harness::{Running, Sandbox, eventually};

const KUBELET_LOG: &str = "host/var/log/kubelet.log";

/// A server, and a made-up host for its agents.
struct Site {
    server: Option<Running>,
    address: String,
    lines_logged: Cell<u64>,
    sandbox: Sandbox,
}

impl Site {
    fn start(flags: &str) -> Self {
        Self::start_in(Sandbox::new(), flags)
    }

    fn start_in(sandbox: Sandbox, flags: &str) -> Self {
        sandbox.write(KUBELET_LOG, "");
        let (address, lines_logged) = ("127.0.0.1:0".to_owned(), Cell::new(0));
        let mut site = Self { server: None, address, lines_logged, sandbox };
        site.serve(flags);
        site
    }

    /// Starts the server on its address, and makes its admin the CLI's context.
    fn serve(&mut self, flags: &str) {
        let listen = format!("--data-dir data --listen {}", self.address);
        let server = self.launch(&format!("fleetdiag-server {listen} {flags}"));
        let log = eventually(|| server.stderr(), |log| log.contains("listening address="));
        let (_, rest) = log.split_once("listening address=").unwrap();
        self.address = rest.split_whitespace().next().unwrap().to_owned();
        self.server = Some(server);
        std::fs::remove_dir_all(self.path("home")).ok();
        let add = format!("fleetdiag context add data/admin.yaml --server {}", self.address);
        self.run(&add).succeeded();
    }

    fn server_log(&self) -> String {
        self.server.as_ref().unwrap().stderr()
    }

    fn admin(&self) -> Credentials {
        Context::load(&self.path("data/admin.yaml")).unwrap().credentials
    }

    /// Runs `cluster add`, and leaves each token in the file `KIND.token`.
    fn add(&self, arguments: &str) -> Value {
        let added = self.ask(&format!("cluster add {arguments}"));
        for kind in ["join", "watcher", "host"] {
            let token = added["tokens"][kind].as_str().unwrap();
            self.write(&format!("{kind}.token"), format!("{token}\n"));
        }
        added
    }

    fn agent_command(&self, state: &str, flags: &str) -> String {
        format!(
            "fleetdiag-agent node --server {} --state-dir {state} --host-root host --files-only \
             --interval 1s {flags}",
            self.address
        )
    }

    /// An agent with the host token.
    fn host(&self, name: &str, state: &str) -> Running {
        self.launch(
            &self.agent_command(state, &format!("--token-file host.token --node-name {name}")),
        )
    }

    /// Waits until the agent with this state folder has a certificate.
    fn certificate(&self, state: &str) -> Credentials {
        let load = || Credentials::load(&self.path(&format!("{state}/identity"))).ok();
        eventually(load, Option::is_some).unwrap()
    }

    /// Logs a line on the host.
    fn log(&self) {
        self.append(KUBELET_LOG, "failed to carry on");
        self.lines_logged.set(self.lines_logged.get() + 1);
    }

    /// Waits until the server has every line that was logged from this node, and no more.
    #[track_caller]
    fn has_every_line_of(&self, node: &str) {
        let lines = self.lines_logged.get();
        self.ask_until(&format!("node {node}"), |node| node["history"]["lines"] == lines);
    }

    #[track_caller]
    fn hears_from(&self, node: &str) {
        self.ask_until(&format!("node {node}"), |node| node["last_seen"].is_string());
    }
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

#[track_caller]
fn says(program: &Running, words: &str) {
    eventually(|| program.stderr(), |said| said.contains(words));
}
