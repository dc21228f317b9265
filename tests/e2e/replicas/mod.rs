//! Three replicas behind a plain load balancer. These need the services of `tests/replicas`.

mod faults;
mod sharing;

use std::ops::Deref;

use fleetdiag_proto::{Context, ServerAddress};
use serde_json::Value;

use crate::harness::{Database, Running, Sandbox, Wire, eventually};

/// The CLI's context leads to the balancer, and `rN/admin.yaml` to one replica.
struct Replicas {
    servers: [Option<Running>; 3],
    addresses: [ServerAddress; 3],
    balancer: Wire,
    database: Database,
    flags: &'static str,
    sandbox: Sandbox,
}

impl Replicas {
    /// All at once, on an empty database.
    fn start(sandbox: Sandbox, flags: &'static str) -> Self {
        let database = Database::new();
        let servers =
            [0, 1, 2].map(|index| launch(&sandbox, &database, index, "127.0.0.1:0", flags));
        servers.iter().for_each(Running::await_listening);
        let context =
            |index| Context::load(&sandbox.path(&format!("r{index}/admin.yaml"))).unwrap();
        let addresses = [0, 1, 2].map(|index| context(index).server);
        let balancer = Wire::to_any(&addresses);
        sandbox
            .run(&format!("fleetdiag context add r0/admin.yaml --server {}", balancer.address))
            .succeeded();
        let replicas =
            Self { servers: servers.map(Some), addresses, balancer, database, flags, sandbox };
        replicas.await_each_other();
        replicas
    }

    fn server(&self, index: usize) -> &Running {
        self.servers[index].as_ref().unwrap()
    }

    /// On an empty folder, as a new pod is.
    fn restart(&mut self, index: usize) {
        self.servers[index] = None;
        std::fs::remove_dir_all(self.path(&format!("r{index}"))).unwrap();
        let server = launch(
            &self.sandbox,
            &self.database,
            index,
            &self.addresses[index].to_string(),
            self.flags,
        );
        self.servers[index].insert(server).await_listening();
    }

    fn await_each_other(&self) {
        for index in 0..3 {
            let standing = || {
                self.server(index)
                    .stderr()
                    .lines()
                    .rfind(|it| it.contains("in charge"))
                    .map(str::to_owned)
            };
            eventually(standing, |line| line.as_ref().is_some_and(|it| it.contains("others=2")));
        }
    }

    /// The replica that has a cluster in its charge.
    fn leader(&self, cluster: &str) -> usize {
        let look = || {
            let holder = self
                .database
                .sql(&format!("SELECT holder FROM leases WHERE cluster = '{cluster}'"));
            (0..3).find(|index| {
                self.server(*index).stderr().contains(&format!("replica=\"{holder}\""))
            })
        };
        eventually(look, Option::is_some).unwrap()
    }

    #[track_caller]
    fn ask_at(&self, index: usize, question: &str) -> Value {
        self.ask(&format!("--context r{index}/admin.yaml {question}"))
    }

    /// A real agent, whose host is the folder `NODE`, and which enrols by the file `token`.
    fn start_agent(&self, server: &ServerAddress, node: &str) -> Running {
        self.write(&format!("{node}/var/log/kubelet.log"), "");
        let agent = self.launch(&format!(
            "fleetdiag-agent node --server {server} --token-file token --node-name {node} \
             --state-dir state-{node} --host-root {node} --files-only --interval 1s"
        ));
        self.log(node, "an attempt failed");
        self.ask_until(&format!("node {node}"), |node| node["history"]["lines"] == 1);
        agent
    }

    fn log(&self, node: &str, line: &str) {
        self.append(&format!("{node}/var/log/kubelet.log"), line);
    }
}

impl Deref for Replicas {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn launch(
    sandbox: &Sandbox,
    database: &Database,
    index: usize,
    address: &str,
    flags: &str,
) -> Running {
    sandbox.launch(&format!(
        "{} fleetdiag-server --data-dir r{index} --listen {address} {flags}",
        database.variables()
    ))
}
