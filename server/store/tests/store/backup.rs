//! Backups, restores and checks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc;

use fleetdiag_store::{
    Error, IncidentFilter, Inspection, Keyframe, Limit, Options, OwnFile, Position, Progress, Scan,
    SledStore, Store,
};
use tempfile::{NamedTempFile, TempDir};

use crate::support::*;

async fn back_up(store: &SledStore) -> (Vec<u8>, Inspection) {
    let file = NamedTempFile::new().unwrap();
    let key = OwnFile { path: "pki/ca.key".into(), bytes: b"secret".into() };
    let inspection = store.back_up(Box::new(file.reopen().unwrap()), vec![key]).await.unwrap();
    (fs::read(file).unwrap(), inspection)
}

/// It blocks, which a runtime's thread may not.
fn check(dir: impl AsRef<Path> + Send) -> Result<Inspection, Error> {
    std::thread::scope(|scope| scope.spawn(|| SledStore::check(dir)).join().unwrap())
}

fn restored(backup: &[u8]) -> (TempDir, SledStore) {
    let dir = TempDir::new().unwrap();
    SledStore::restore(&dir, backup).unwrap();
    let store = open(&dir);
    (dir, store)
}

async fn three_days() -> (TempDir, SledStore) {
    let (dir, store) = fresh();
    for day in 1..=3 {
        append_all(&store, [bulky(day, day as i64 * DAY, 600_000)]).await;
    }
    (dir, store)
}

#[tokio::test]
async fn a_restored_store_has_all_and_goes_on() {
    let (_dir, store) = three_days().await;
    let position = store.read(&lab(), Position::START, Limit::default()).await.unwrap().next;
    let progress = Progress { position, checkpoint: noise(1, 100) };
    store.commit(&lab(), progress.clone(), vec![incident("one", 0, None)], at(0)).await.unwrap();
    let mut keyframe = Keyframe::new(at(DAY), progress.clone(), "own");
    keyframe.is_spare = true;
    store.keep_keyframe(&lab(), keyframe.clone()).await.unwrap();
    store.register("user", "oncall", noise(2, 50_000)).await.unwrap();

    let (backup, inspection) = back_up(&store).await;
    assert_eq!((inspection.partitions, inspection.damage), (3, Vec::new()));
    let (dir, copy) = restored(&backup);
    assert_eq!(read_all(&copy, Limit::default()).await, read_all(&store, Limit::default()).await);
    let of_node = || Scan::new(lab()).about(Some("a".into())).between(Some(at(3 * DAY)), None);
    assert_eq!(copy.scan(of_node()).await, store.scan(of_node()).await);
    assert_eq!(copy.progress(&lab()).await, Ok(Some(progress)));
    assert_eq!(copy.keyframe(&lab(), at(DAY)).await, Ok(Some(keyframe)));
    assert_eq!(copy.registered("user").await, store.registered("user").await);
    assert_eq!(ids(&copy, IncidentFilter::all()).await, ["one"]);
    let key = dir.path().join("pki/ca.key");
    assert_eq!(fs::read(&key).unwrap(), b"secret");
    assert_eq!(fs::metadata(key).unwrap().permissions().mode() & 0o777, 0o600);

    assert_eq!(mark(&copy, "a", 1).await, 3);
    append_all(&copy, [entry("a", 4, 4 * DAY)]).await;
    assert_eq!(sequences(&read_all(&copy, Limit::default()).await), [1, 2, 3, 4]);
}

/// Stops at its first write, until it is told to go on.
struct Stalling {
    gate: Option<(mpsc::SyncSender<()>, mpsc::Receiver<()>)>,
    file: File,
}

impl Write for Stalling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some((arrived, go_on)) = self.gate.take() {
            arrived.send(()).unwrap();
            go_on.recv().unwrap();
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_backup_holds_up_nothing_and_its_marks_agree_with_its_log() {
    let (_dir, store) = fresh();
    append_all(&store, (1..=8).map(|n| bulky(n, 0, 600_000))).await;
    let ((arrived, has_arrived), (go_on, told)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
    let file = NamedTempFile::new().unwrap();
    let out = Stalling { gate: Some((arrived, told)), file: file.reopen().unwrap() };
    let meanwhile = async {
        tokio::task::spawn_blocking(move || has_arrived.recv()).await.unwrap().unwrap();
        append_all(&store, [entry("a", 9, 1)]).await;
        revise(&store, vec![incident("later", 1, None)], 1).await;
        go_on.send(()).unwrap();
    };
    tokio::join!(store.back_up(Box::new(out), Vec::new()), meanwhile).0.unwrap();

    let (_dir, copy) = restored(&fs::read(file).unwrap());
    assert_eq!(sequences(&read_all(&copy, Limit::default()).await), Vec::from_iter(1..=8));
    assert_eq!(mark(&copy, "a", 1).await, 8);
    assert!(ids(&copy, IncidentFilter::all()).await.is_empty());
}

#[tokio::test]
async fn a_backup_that_is_not_whole_leaves_nothing_and_a_full_folder_is_refused() {
    let (dir, store) = three_days().await;
    let (backup, _) = back_up(&store).await;
    let mut flipped = backup.clone();
    flipped[backup.len() / 2] ^= 1;
    let target = TempDir::new().unwrap();
    for (bad, words) in [
        (&backup[..backup.len() - 1], "cut short"),
        (&backup[..backup.len() / 2], "cut short"),
        (&flipped, "damaged"),
        (b"hello", "not a backup"),
        (b"", "not a backup"),
    ] {
        let refusal = SledStore::restore(&target, bad).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
        assert!(children(&target).is_empty());
    }
    assert!(matches!(SledStore::restore(&dir, &backup[..]), Err(Error::Locked { .. })));
    store.close().await.unwrap();
    assert!(SledStore::restore(&dir, &backup[..]).unwrap_err().to_string().contains("not empty"));

    fs::write(target.path().join("RESTORING"), "").unwrap();
    fs::create_dir(target.path().join("catalog")).unwrap();
    assert!(matches!(SledStore::open(&target, Options::default()), Err(Error::Unfinished { .. })));
    SledStore::restore(&target, &backup[..]).unwrap();
    assert_eq!(check(&target).unwrap().partitions, 3);
}

#[test]
fn a_member_cannot_leave_the_folder() {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in [("BACKUP", "fleetdiag-backup 1\n"), ("files/../out", ""), ("END", "")] {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(text.len() as u64);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    let backup = zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap();
    let dir = TempDir::new().unwrap();
    let refusal = SledStore::restore(dir.path().join("data"), &backup[..]).unwrap_err();
    assert!(refusal.to_string().contains("files/../out"), "{refusal}");
    assert!(!dir.path().join("out").exists());
}

#[tokio::test]
async fn damage_is_found_by_a_check_and_left_out_of_a_backup() {
    let (dir, store) = three_days().await;
    let progress = Progress { position: Position(1), checkpoint: noise(1, 100) };
    store.commit(&lab(), progress, Vec::new(), at(0)).await.unwrap();
    assert!(matches!(check(&dir), Err(Error::Locked { .. })));
    store.close().await.unwrap();
    fs::write(partitions(&dir)[1].join("db"), noise(1, 1000)).unwrap();
    fs::write(&children(dir.path().join("checkpoints"))[0], "spoilt").unwrap();

    let checked = check(&dir).unwrap();
    assert_eq!((checked.partitions, checked.damage.len()), (2, 2), "{checked:?}");
    let (backup, inspection) = back_up(&open(&dir)).await;
    assert_eq!(inspection, checked);
    let (_dir, copy) = restored(&backup);
    assert_eq!(sequences(&read_all(&copy, Limit::default()).await), [1, 3]);
    assert_eq!(copy.condition().await.unwrap().set_aside.len(), 1);
    assert!(check(dir.path().join("elsewhere")).is_err());
}
