//! What cannot be brought about through the public interface.

use std::time::Duration;

use fleetdiag_model::{Batch, ClockReading, Line, Record, Reporter, Sample, SpoolId};
use jiff::SignedDuration;
use tempfile::TempDir;

use super::*;
use crate::format::frame::Unreadable;
use crate::format::group::Group;
use crate::{Limit, Position};

fn entry(sequence: u64) -> Entry {
    let time = Timestamp::from_second(1_800_000_000).unwrap();
    let closed = ClockReading::new(time, "b", Duration::new(7, 0));
    let records = vec![
        Record::new("kmsg", Line::new("eth0: link down")).at(time).on("a"),
        Record::new("host", Sample::from_iter([("memory.used", 0.5)])).at(time),
    ];
    Entry {
        cluster: "lab".parse().unwrap(),
        reporter: Reporter::Node("a".parse().unwrap()),
        spool: SpoolId(9),
        batch: Batch::new(sequence, closed, records),
        received: time,
        correction: SignedDuration::from_millis(-1500),
    }
}

fn worker() -> (TempDir, Worker) {
    let dir = TempDir::new().unwrap();
    let folder = Arc::new(Folder::claim(dir.path()).unwrap());
    (dir, Worker::new(Log::recover(&folder, Options::default()).unwrap()))
}

fn offer(worker: &mut Worker, sequence: u64) -> oneshot::Receiver<Result<Appended>> {
    let (reply, answer) = oneshot::channel();
    worker.append(entry(sequence), reply);
    answer
}

fn append(worker: &mut Worker, sequence: u64) -> Result<Appended> {
    let mut answer = offer(worker, sequence);
    worker.commit();
    answer.try_recv().unwrap()
}

#[test]
fn nothing_is_answered_or_read_before_the_sync() {
    let (_dir, mut worker) = worker();
    let (mut first, mut duplicate) = (offer(&mut worker, 1), offer(&mut worker, 1));
    assert!(first.try_recv().is_err() && duplicate.try_recv().is_err());
    let read = |worker: &Worker| {
        worker.log.shelf.read(&entry(1).cluster, Position::START, Limit::default()).unwrap().entries
    };
    assert_eq!(read(&worker), []);

    worker.commit();
    assert_eq!(duplicate.try_recv(), Ok(Ok(Appended::Duplicate)));
    assert_eq!(read(&worker), [entry(1)]);
}

#[test]
fn appends_resume_with_the_refused_batch_once_there_is_room() {
    let (_dir, mut worker) = worker();
    worker.log.options.free_bytes_min = u64::MAX;
    assert!(matches!(append(&mut worker, 1), Err(Error::LowDisk { .. })));

    worker.log.options.free_bytes_min = 0;
    assert_eq!(append(&mut worker, 2), Err(Error::OutOfTurn { refused: 1 }));
    assert_eq!(append(&mut worker, 1), Ok(Appended::Stored));
    assert_eq!(append(&mut worker, 2), Ok(Appended::Stored));
}

#[tokio::test]
async fn a_batch_cannot_overtake_one_that_found_the_queue_full() {
    let (writer, mut requests) = Queue::<Chore>::new(1);
    drop(writer.append(entry(1)));
    assert_eq!(writer.append(entry(2)).await, Err(Error::Busy));

    requests.recv().await.unwrap();
    assert_eq!(writer.append(entry(3)).await, Err(Error::OutOfTurn { refused: 2 }));
    drop(writer.append(entry(2)));
    assert!(matches!(requests.try_recv(), Ok(Request::Append(queued, _)) if *queued == entry(2)));
}

#[test]
fn after_a_failed_write_nothing_is_acknowledged() {
    let (dir, mut worker) = worker();
    assert_eq!(append(&mut worker, 1), Ok(Appended::Stored));
    let mut staged = offer(&mut worker, 2);
    let failure = worker.log.shelf.folder.fail(dir.path(), "input/output error");

    assert_eq!(append(&mut worker, 1), Err(failure.clone()));
    assert_eq!(staged.try_recv(), Ok(Err(failure.clone())));
    assert_eq!(worker.log.acknowledged(&Series::of(&entry(1))), Err(failure));
}

/// Two entries as format 1 wrote them. Never regenerate it: every later version must read it.
const FORMAT_1_BLOCK: &[u8] = include_bytes!("format-1.block");

#[test]
fn a_block_of_format_1_is_read() {
    let entries = Group::decode(FORMAT_1_BLOCK).unwrap().into_iter().map(|(entry, _)| entry);
    assert_eq!(entries.collect::<Vec<_>>(), [entry(1), entry(2)]);
}

#[test]
fn any_changed_or_missing_byte_of_a_block_is_noticed() {
    for at in 0..FORMAT_1_BLOCK.len() {
        let mut changed = FORMAT_1_BLOCK.to_vec();
        changed[at] ^= 0x10;
        assert!(matches!(Group::decode(&changed), Err(Unreadable::Checksum)));
        assert!(matches!(Group::decode(&FORMAT_1_BLOCK[..at]), Err(Unreadable::Checksum)));
    }
}

#[test]
fn a_scan_holds_up_neither_appends_nor_reads_nor_retention() {
    let (_dir, mut worker) = worker();
    append(&mut worker, 1).unwrap();
    let shelf = Arc::clone(&worker.log.shelf);
    let slot = shelf.slots().remove(0);
    // All of this is on one thread, so a lock that both sides needed would hang it.
    let while_scanning = |_: &_| {
        append(&mut worker, 2)?;
        let page = shelf.read(&entry(1).cluster, Position::START, Limit::default())?;
        assert_eq!(page.entries.len(), 2);
        Ok(())
    };
    shelf.visit(&slot, while_scanning).unwrap();

    let much_later = entry(1).received + SignedDuration::from_hours(365 * 24);
    let opening = lock(&slot.handle);
    assert_eq!(worker.log.retain(much_later, 0).unwrap().partitions_expired, 0);
    drop(opening);
    assert_eq!(worker.log.retain(much_later, 0).unwrap().partitions_expired, 1);
}
