//! A sandbox with a server, whose admin is the CLI's current context.

use std::ops::Deref;

use fleetdiag_proto::{Context, Credentials, ServerAddress};

use super::{Running, Sandbox};

pub(crate) struct Fleet {
    server: Option<Running>,
    pub(crate) address: ServerAddress,
    flags: &'static str,
    sandbox: Sandbox,
}

impl Fleet {
    pub(crate) fn start() -> Self {
        Self::start_in(Sandbox::new(), "")
    }

    /// With more flags for the server.
    pub(crate) fn start_in(sandbox: Sandbox, flags: &'static str) -> Self {
        let server = Some(serve(&sandbox, "127.0.0.1:0", flags));
        sandbox.run("fleetdiag context add data/admin.yaml").succeeded();
        let address = Context::load(&sandbox.path("data/admin.yaml")).unwrap().server;
        Self { server, address, flags, sandbox }
    }

    pub(crate) fn kill_server(&mut self) {
        self.server = None;
    }

    pub(crate) fn restart_server(&mut self) {
        self.server = Some(serve(&self.sandbox, &self.address.to_string(), self.flags));
    }

    pub(crate) fn server(&self) -> &Running {
        self.server.as_ref().unwrap()
    }

    pub(crate) fn server_log(&self) -> String {
        self.server().stderr()
    }

    pub(crate) fn admin(&self) -> Credentials {
        Context::load(&self.path("data/admin.yaml")).unwrap().credentials
    }
}

impl Deref for Fleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Sandbox {
    /// Adds the cluster if need be, and leaves the node's files in `CLUSTER/nodes/NODE`.
    pub(crate) fn enrol(&self, cluster: &str, node: &str) -> Credentials {
        self.ask(&format!("cluster add {cluster} --node {node} --out {cluster}"));
        Credentials::load(&self.path(&format!("{cluster}/nodes/{node}"))).unwrap()
    }

    /// The agent of a node of `lab` that has been [enrolled](Self::enrol), on the folder `host`.
    pub(crate) fn launch_node(&self, server: &ServerAddress, node: &str, flags: &str) -> Running {
        self.launch(&format!(
            "fleetdiag-agent node --server {server} --credentials lab/nodes/{node} \
             --state-dir state --host-root host --files-only --interval 1s {flags}"
        ))
    }
}

fn serve(sandbox: &Sandbox, address: &str, flags: &str) -> Running {
    let server =
        sandbox.launch(&format!("fleetdiag-server --data-dir data --listen {address} {flags}"));
    server.await_listening();
    server
}
