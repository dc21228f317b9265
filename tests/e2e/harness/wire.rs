//! A way to the server that a test can stall or cut.

use std::net::SocketAddr;
use std::pin::pin;

use fleetdiag_proto::ServerAddress;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    /// Connections stay, and nothing crosses them.
    Stalled,
    /// Connections end, and new ones end at once.
    Cut,
}

pub(crate) struct Wire {
    pub(crate) address: ServerAddress,
    flow: watch::Sender<Flow>,
    runtime: Option<Runtime>,
}

impl Wire {
    pub(crate) fn to(server: &ServerAddress) -> Self {
        Self::to_any(std::slice::from_ref(server))
    }

    /// A plain load balancer: each connection goes to the next server that accepts it.
    pub(crate) fn to_any(servers: &[ServerAddress]) -> Self {
        let runtime = Runtime::new().unwrap();
        let mut servers = Vec::from_iter(servers.iter().map(|it| it.to_string().parse().unwrap()));
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().into();
        let (flow, flows) = watch::channel(Flow::Open);
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((near, _)) = listener.accept().await {
                servers.rotate_left(1);
                tokio::spawn(carry(near, servers.clone(), flows.clone()));
            }
        });
        Self { address, flow, runtime: Some(runtime) }
    }

    pub(crate) fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }

    /// Ends its connections, and takes no more.
    pub(crate) fn cut(self) {
        drop(self);
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        // That may not be done on an async thread.
        std::thread::scope(|scope| drop(scope.spawn(|| self.runtime = None)));
    }
}

async fn carry(mut near: TcpStream, servers: Vec<SocketAddr>, mut flows: watch::Receiver<Flow>) {
    let Ok(mut far) = TcpStream::connect(&servers[..]).await else { return };
    let mut copy = pin!(copy_bidirectional(&mut near, &mut far));
    loop {
        let flow = *flows.borrow_and_update();
        tokio::select! {
            _ = &mut copy, if flow == Flow::Open => return,
            Ok(()) = flows.changed(), if flow != Flow::Cut => {}
            else => return,
        }
    }
}
