//! One simulated fleet, played to each store, and then moved from the one to the other.

use fleetdiag_model::Incident;
use fleetdiag_server::SharedStore;
use fleetdiag_sim::Plan;
use tokio::task::block_in_place;

use super::review::PATTERNS;
use super::{END, diagnosis, stage_in};
use crate::harness::{Database, Running, Sandbox, eventually, items};

/// All but their ids, which depend on the very moments of an engine's steps.
fn incidents(sandbox: &Sandbox) -> Vec<String> {
    let describe = |it: Incident| {
        let mut effects = Vec::from_iter(it.effects.iter().map(|effect| &effect.cause));
        effects.sort();
        let Incident { cluster, title, state, severity, nodes, started, root, .. } = &it;
        format!(
            "{cluster} {title} {state} {severity} {nodes:?} {started:?} {} {effects:?}",
            root.cause
        )
    };
    let mut incidents = Vec::from_iter(diagnosis::incidents(sandbox).into_iter().map(describe));
    incidents.sort();
    incidents
}

fn matches(sandbox: &Sandbox) -> Vec<String> {
    let mut all = Vec::new();
    for pattern in PATTERNS {
        let answer = sandbox.ask(&format!("search {pattern} --limit 10000"));
        assert!(answer["continue"].is_null());
        let describe = |it: &serde_json::Value| {
            ["cluster", "node", "source", "time", "count", "text"]
                .map(|key| it[key].to_string())
                .join(" ")
        };
        all.extend(items(&answer["matches"]).iter().map(describe));
    }
    all.sort();
    all
}

async fn play(sandbox: &Sandbox, store: SharedStore) -> (Vec<String>, Vec<String>) {
    let plan = Plan::small(1, END.parse().unwrap());
    stage_in(sandbox, store, plan, "{}", async |fleet, simulation, sandbox| {
        simulation.play_until(fleet.end()).await.unwrap();
        block_in_place(|| {
            assert_eq!(diagnosis::check(fleet, diagnosis::incidents(sandbox)), [""; 0]);
            (incidents(sandbox), matches(sandbox))
        })
    })
    .await
}

/// The fleet is long past by a real clock, so this seals and thins all of it.
fn serve(sandbox: &Sandbox, database: &Database) -> Running {
    let flags = "--data-dir replica --listen 127.0.0.1:0 --retention 36500d";
    let server = sandbox.launch(&format!("{} fleetdiag-server {flags}", database.variables()));
    server.await_listening();
    sandbox.run("fleetdiag context add replica/admin.yaml").succeeded();
    server
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run tests/replicas"]
async fn both_stores_give_the_same_incidents_and_matches_and_so_does_a_migration() {
    let (embedded, shared, database) = (Sandbox::new(), Sandbox::new(), Database::new());
    let (incidents, found) = play(&embedded, SharedStore::default()).await;
    let (shared_incidents, shared_found) = play(&shared, database.store()).await;
    assert_eq!(shared_incidents, incidents);
    assert!(shared_found == found && found.len() > 100);
    println!("{} incidents and {} matches are the same", incidents.len(), found.len());

    let server = serve(&shared, &database);
    eventually(|| database.sql("SELECT count(*) FROM blocks"), |fresh| fresh == "0");
    assert!(matches(&shared) == found);
    server.stop();

    let target = Database::new();
    let migrate = format!("{} fleetdiag-server migrate --data-dir data", target.variables());
    let cut_short = embedded.launch(&migrate);
    eventually(|| cut_short.stderr(), |log| log.matches("copying").count() > 2);
    drop(cut_short);
    let early =
        embedded.run(&format!("{} fleetdiag-server --data-dir replica", target.variables()));
    assert!(early.is_refusal(2, "has not finished"), "{early:?}");
    let said = embedded.run(&migrate).succeeded().stdout;
    assert!(said.contains("Copied and verified") && !said.contains("earlier run: 0."), "{said}");
    println!("{said}");

    let _server = serve(&embedded, &target);
    let address =
        fleetdiag_proto::Context::load(&embedded.path("replica/admin.yaml")).unwrap().server;
    embedded.ask(&format!("--context data/admin.yaml --server {address} status"));
    assert!(matches(&embedded) == found);
    assert!(diagnosis::incidents(&embedded).len() >= incidents.len());
}
