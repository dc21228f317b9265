//! What a number costs the server, and the peers that scrape the same series from as many nodes.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::data::{Agents, Host, ROUND, exposition};
use crate::lab::{Lab, wait_for};
use crate::row::Row;

const NODES_A_CLUSTER: usize = 50;
const PEERS: [&str; 2] = ["Prometheus", "VictoriaMetrics"];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let (nodes, runtime) = (lab.size(2000), Runtime::new()?);
    let scrapes = PEERS.map(|_| Arc::new(AtomicUsize::new(0)));
    for (peer, count) in PEERS.iter().zip(&scrapes) {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let target = listener.local_addr()?.to_string();
        let node = |number| json!({"targets": [target], "labels": {"node": format!("{number}"), "__metrics_path__": format!("/{number}")}});
        let job =
            json!({"job_name": "nodes", "static_configs": Vec::from_iter((0..nodes).map(node))});
        let config = json!({"global": {"scrape_interval": "10s"}, "scrape_configs": [job]});
        fs::write(lab.path(&format!("{peer}.json")), config.to_string())?;
        runtime.spawn(serve(listener, nodes, Arc::clone(count)));
    }
    let (server, address) = lab.serve("")?;
    let programs = [
        lab.launch(
            "prometheus --config.file=Prometheus.json --storage.tsdb.path=prometheus \
             --web.listen-address=127.0.0.1:0",
        )?,
        lab.launch(
            "victoria-metrics -promscrape.config=VictoriaMetrics.json -storageDataPath=victoria \
             -httpListenAddr=127.0.0.1:0",
        )?,
        server,
    ];
    let sizes = Vec::from_iter(
        (0..nodes).step_by(NODES_A_CLUSTER).map(|it| NODES_A_CLUSTER.min(nodes - it)),
    );
    let agents = Agents::start(lab, &[address], &sizes, true)?;
    wait_for("the peers to scrape every node", || {
        Ok(scrapes.iter().all(|it| it.load(Relaxed) >= nodes))
    })?;
    sleep(lab.seconds(ROUND.as_secs()));

    let cpu = || programs.iter().map(|program| program.cpu_seconds()).collect::<Result<Vec<_>>>();
    let before = cpu()?;
    scrapes.iter().for_each(|count| count.store(0, Relaxed));
    let waits = agents.waits_during(|| {
        sleep(lab.seconds(60));
        Ok(())
    })?;
    let (after, rounds) =
        (cpu()?, [scrapes[0].load(Relaxed), scrapes[1].load(Relaxed), waits.len()]);
    ensure!(!rounds.contains(&0), "one of them took in nothing: {rounds:?}");
    let costs =
        [0, 1, 2].map(|it| (after[it] - before[it]) * 1e6 / (rounds[it] * Host::SERIES) as f64);
    let row = Row::new(format!("Server CPU for a number, from {nodes} nodes"), costs[2], "µs");
    for (index, peer) in PEERS.into_iter().enumerate() {
        row.against(peer, costs[index], (costs[index] <= costs[1 - index]).then_some(0.5));
    }
    Ok(())
}

async fn serve(listener: TcpListener, nodes: usize, scrapes: Arc<AtomicUsize>) {
    let hosts = (0..nodes).map(|number| tokio::sync::Mutex::new(Host::new(number, number, nodes)));
    let hosts: Arc<[_]> = hosts.collect();
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(answer(stream, Arc::clone(&hosts), Arc::clone(&scrapes)));
    }
}

async fn answer(
    mut stream: TcpStream,
    hosts: Arc<[tokio::sync::Mutex<Host>]>,
    scrapes: Arc<AtomicUsize>,
) -> Option<()> {
    let (from, mut to) = stream.split();
    let mut lines = BufReader::new(from).lines();
    loop {
        let request = lines.next_line().await.ok()??;
        let number: usize = request.split(' ').nth(1)?.trim_matches(['/', '?']).parse().ok()?;
        while !lines.next_line().await.ok()??.is_empty() {}
        let mut body = String::new();
        exposition(&mut body, &hosts.get(number)?.lock().await.sample(), "", "");
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/plain; version=0.0.4\r\ncontent-length";
        to.write_all(format!("{head}: {}\r\n\r\n{body}", body.len()).as_bytes()).await.ok()?;
        scrapes.fetch_add(1, Relaxed);
    }
}
