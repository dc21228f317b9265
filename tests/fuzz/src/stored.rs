//! What a store keeps, on its disk, in its database or in its bucket.

use fleetdiag_model::{Reporter, SignedDuration, SpoolId};
use fleetdiag_store::{Entry, fuzzing as store};

use crate::samples::{batch, now, records};
use crate::{Parser, Target, packed};

/// Frames, commits, sealed history and backups.
pub const STORED: Target = Target {
    name: "stored",
    parsers: &[
        Parser {
            name: "value-frame",
            check: value_frame,
            seeds: || vec![b"\0a value".into(), [vec![1], packed(b"a value")].concat()],
        },
        Parser { name: "block", check: store::block, seeds: stored_entries },
        Parser {
            name: "sealed-block",
            check: store::sealed_block,
            seeds: || store::seal(entries()),
        },
        Parser {
            name: "segment",
            check: store::segment,
            seeds: || vec![store::segment_of(entries())],
        },
        Parser { name: "backup", check: store::backup, seeds: || vec![backup()] },
    ],
};

fn value_frame(bytes: &[u8]) -> bool {
    // The store unpacks all that has its checksum, and this much can unpack to 8 MiB.
    let checked = &bytes[..bytes.len().min(256)];
    let frame = [checked, &crc32fast::hash(checked).to_be_bytes()].concat();
    store::value_frame(bytes) | store::value_frame(&frame)
}

fn entries() -> Vec<Entry> {
    let entry = |record| {
        let cluster = "prod".parse().expect("a name");
        Entry::new(cluster, Reporter::Watcher, SpoolId(1), batch(vec![record]), now())
            .corrected_by(SignedDuration::from_secs(3))
    };
    records().into_iter().chain(records()).map(entry).collect()
}

fn stored_entries() -> Vec<Vec<u8>> {
    entries()
        .iter()
        .map(|entry| rmp_serde::to_vec_named(entry).expect("an entry to store"))
        .collect()
}

fn backup() -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in [
        ("BACKUP", "fleetdiag-backup 1\n"),
        ("files/pki/ca.crt", "text"),
        ("pairs/catalog", "\0\0\0\x03key\0\0\0\x05value"),
        ("parts/partitions/1.0", "\0\0\0\x05frame"),
        ("END", ""),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content.as_bytes()).expect("a member");
    }
    archive.into_inner().expect("an archive")
}
