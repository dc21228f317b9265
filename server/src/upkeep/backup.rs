//! Streams the store's backup, with the server's keys in it.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fleetdiag_proto::{encode, v1};
use fleetdiag_store::OwnFile;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::Upkeep;
use crate::access::View;
use crate::error::{broke, store_status};
use crate::pki::{ADMIN_FILE, GIVEN_FILE, PKI_FILES};

const CHUNK_BYTES: usize = 256 << 10;
/// A caller who reads nothing for this long gives way to the next backup.
const STALL_MAX: Duration = Duration::from_secs(60);

type Reply = Result<v1::TakeBackupResponse, Status>;

impl Upkeep {
    pub(super) async fn back_up(&self, view: View) -> Result<BoxStream<'static, Reply>, Status> {
        let turn = Arc::clone(&self.backups).try_acquire_owned().map_err(|_| {
            Status::resource_exhausted("another backup is running: try again when it has ended")
        })?;
        let (signer, data_dir) = (Arc::clone(&self.signer), self.data_dir.clone());
        let keys = spawn_blocking(move || signer.while_still(|| read_keys(&data_dir)));
        let keys = keys.await.map_err(broke)?;
        let keys = keys.map_err(|cause| Status::internal(format!("cannot read a key: {cause}")))?;

        let (store, began) = (Arc::clone(&self.gate.fleet.store), view.now());
        let (sender, receiver) = mpsc::channel(1);
        let (stop, runtime) = (self.stop.clone(), Handle::current());
        let outlet = Outlet { sender: sender.clone(), view, stop, runtime };
        tokio::spawn(async move {
            let out = Box::new(BufWriter::with_capacity(CHUNK_BYTES, outlet));
            let last = store.back_up(out, keys).await.map_err(store_status).map(|inspection| {
                let left_out = inspection.findings();
                let summary = v1::BackupSummary { began: encode(began), left_out };
                v1::TakeBackupResponse { chunk: Vec::new(), summary: Some(summary) }
            });
            drop(turn);
            sender.send_timeout(last, STALL_MAX).await.ok();
        });
        Ok(ReceiverStream::new(receiver).boxed())
    }
}

fn read_keys(data_dir: &Path) -> io::Result<Vec<OwnFile>> {
    let read = |path: &str| match std::fs::read(data_dir.join(path)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        other => Some(other.map(|bytes| OwnFile { path: path.to_owned(), bytes })),
    };
    PKI_FILES.into_iter().chain([ADMIN_FILE, GIVEN_FILE]).filter_map(read).collect()
}

/// The caller's stream, for a thread that may block.
struct Outlet {
    sender: mpsc::Sender<Reply>,
    view: View,
    stop: CancellationToken,
    runtime: Handle,
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.view.check_current().map_err(|lapse| io::Error::other(lapse.message()))?;
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let reply = v1::TakeBackupResponse { chunk: chunk.to_vec(), summary: None };
        let sending = self.stop.run_until_cancelled(self.sender.send_timeout(Ok(reply), STALL_MAX));
        match self.runtime.block_on(sending) {
            Some(Ok(())) => Ok(chunk.len()),
            Some(Err(_)) => Err(io::Error::other("the caller has stopped reading")),
            None => Err(io::Error::other("the server is stopping")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
