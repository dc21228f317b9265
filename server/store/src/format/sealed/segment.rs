//! Reads a segment, a stretch at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleetdiag_model::ClusterName;
use rustix::io::Errno;
use serde::de::DeserializeOwned;

use super::slice::{self, Stream};
use super::{Contents, LENGTH_BYTES, Layout, Listed, Place, block, filter, node_hash};
use crate::entry::{Extent, Placed};
use crate::format::frame::{self, Unreadable};
use crate::{Content, Error, Needle, Position, Result, Scan, Tallied, Tally};

/// What was asked for of a stretch of a log.
#[derive(Default)]
pub(crate) struct Stretch {
    /// In order.
    pub(crate) entries: Vec<Placed>,
    pub(crate) tallies: Vec<Tally>,
    /// Where it begins. A scan that ends with it goes on from there; with none, it cannot end.
    pub(crate) first: Option<Position>,
    /// How much was unpacked for it.
    pub(crate) work_bytes: usize,
}

impl Stretch {
    pub(crate) fn of(placed: Placed) -> Self {
        Self { first: Some(placed.position), entries: vec![placed], ..Self::default() }
    }
}

/// Blocks, by the first and the last position of their stretch.
type Blocks = BTreeMap<(Position, Position), Vec<Listed>>;

/// Where a segment's bytes are.
pub(crate) trait Source {
    /// Fills `bytes` from `offset` on.
    fn fill(&self, bytes: &mut [u8], offset: u64) -> Result<()>;
}

impl Source for (File, PathBuf) {
    fn fill(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.0.read_exact_at(bytes, offset).map_err(|cause| unreadable(&self.1, cause))
    }
}

pub(crate) struct Segment {
    source: Box<dyn Source>,
    path: PathBuf,
    layout: Arc<Layout>,
}

impl Segment {
    pub(crate) fn open(path: &Path, layout: Arc<Layout>) -> Result<Self> {
        let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
        Ok(Self::of((file, path.to_owned()), path, layout))
    }

    /// `path` is what errors call it.
    pub(crate) fn of(source: impl Source + 'static, path: &Path, layout: Arc<Layout>) -> Self {
        Self { source: Box::new(source), path: path.into(), layout }
    }

    pub(crate) fn forwards(
        &self,
        cluster: &ClusterName,
        after: Position,
    ) -> Result<impl Iterator<Item = Result<Stretch>> + use<'_>> {
        let blocks = self.blocks(&self.contents(cluster)?, &Stream::ALL)?.into_iter();
        Ok(blocks.filter(move |((_, last), _)| *last > after).map(move |((first, _), blocks)| {
            let mut stretch = self.load(first, &blocks, None)?;
            stretch.entries.retain(|placed| placed.position > after);
            Ok(stretch)
        }))
    }

    /// `extent` is that of the cluster's part.
    pub(crate) fn backwards<'a>(
        &'a self,
        scan: &'a Scan,
        extent: Extent,
    ) -> Result<impl Iterator<Item = Result<Stretch>> + use<'a>> {
        let is_whole = scan.has_left(extent.last) && scan.span().covers(extent.records);
        let contents = self.contents(&scan.cluster)?;
        let (tallies, streams) = match &scan.content {
            Content::Records => (Vec::new(), Stream::ALL.into()),
            Content::Samples => (Vec::new(), vec![Stream::Samples]),
            Content::Text | Content::Matches(_) => (Vec::new(), vec![Stream::Text]),
            Content::Tallies => self.tallies(&contents, scan, is_whole)?,
            Content::TalliesByFile => self.tallies(&contents, scan, false)?,
        };
        let blocks = self.blocks(&contents, &streams)?;
        let stretches = blocks.into_iter().rev().filter(|((first, _), _)| scan.has_left(*first));
        let stretches = stretches.map(|((first, _), blocks)| {
            let mut stretch = self.load(first, &blocks, Some(scan))?;
            stretch.entries.retain_mut(|Placed { position, entry, .. }| {
                let mut records = std::mem::take(&mut entry.batch.records);
                records.retain(|record| scan.selects(entry, record));
                entry.batch.records = records;
                scan.has_left(*position) && !entry.batch.records.is_empty()
            });
            Ok(stretch)
        });
        Ok(std::iter::once(Ok(Stretch { tallies, ..Stretch::default() })).chain(stretches))
    }

    /// The stored tallies that serve a scan, and the streams whose records it must count itself.
    fn tallies(
        &self,
        contents: &Contents,
        scan: &Scan,
        is_whole: bool,
    ) -> Result<(Vec<Tally>, Vec<Stream>)> {
        let Some(place) = contents.tallies else {
            return Ok((Vec::new(), vec![Stream::Text, Stream::Rest, Stream::Samples]));
        };
        let (mut tallies, mut streams): (Vec<Tally>, _) = (self.value(place)?, Vec::new());
        let span = scan.span();
        tallies.retain(|tally| scan.is_of(tally.node.as_deref()) && tally.span().overlaps(span));
        tallies.retain_mut(|tally| {
            match tally.kind {
                // These count nothing, so a part of one is true too, and so is one told twice.
                Tallied::Samples => {
                    (tally.first, tally.last) =
                        (tally.first.max(span.from), tally.last.min(span.to));
                    return true;
                }
                _ if is_whole => return true,
                Tallied::Lines { .. } | Tallied::Events { .. } => streams.push(Stream::Text),
                Tallied::Gaps(_) | Tallied::Blindness(_) => streams.push(Stream::Rest),
            }
            false
        });
        Ok((tallies, streams))
    }

    fn contents(&self, cluster: &ClusterName) -> Result<Contents> {
        let place = self.layout.parts.get(cluster);
        self.value(*place.ok_or_else(|| Error::damaged(&self.path, "a cluster is missing"))?)
    }

    fn blocks(&self, contents: &Contents, streams: &[Stream]) -> Result<Blocks> {
        let mut blocks = Blocks::new();
        for (_, place) in contents.lists.iter().filter(|(stream, _)| streams.contains(stream)) {
            for listed in self.value::<Vec<Listed>>(*place)? {
                blocks.entry(listed.stretch).or_default().push(listed);
            }
        }
        Ok(blocks)
    }

    fn load(&self, first: Position, blocks: &[Listed], scan: Option<&Scan>) -> Result<Stretch> {
        let (mut slices, mut work_bytes) = (Vec::new(), 0);
        for listed in blocks {
            if scan.map_or(Ok(true), |scan| self.may_serve(listed, scan))? {
                let payload = self.payload(listed.place)?;
                work_bytes += payload.len();
                self.checked(block::decode(&payload, scan, &mut slices).ok_or(Unreadable::Block))?;
            }
        }
        Ok(Stretch {
            entries: slice::join(slices),
            tallies: Vec::new(),
            first: Some(first),
            work_bytes,
        })
    }

    fn may_serve(&self, listed: &Listed, scan: &Scan) -> Result<bool> {
        let nodes = listed.nodes.as_ref().zip(scan.node.as_deref());
        if !listed.span.overlaps(scan.span())
            || nodes.is_some_and(|(nodes, node)| !nodes.contains(&node_hash(node)))
        {
            return Ok(false);
        }
        match (&scan.content, listed.filter) {
            (Content::Matches(needle), Some(filter)) => self.may_hold(filter, needle),
            _ => Ok(true),
        }
    }

    fn may_hold(
        &self,
        (Place(start, length), pages): (Place, u32),
        needle: &Needle,
    ) -> Result<bool> {
        let mut failure = None;
        let may_hold = needle.may_be_in(|mark| {
            let page = filter::page_of(mark, pages as usize) as u64;
            let offset = start.saturating_add(page * (LENGTH_BYTES + u64::from(length)));
            let page = self.payload(Place(offset, length));
            page.map_err(|error| failure = Some(error)).is_ok_and(|it| filter::may_have(&it, mark))
        });
        failure.map_or(Ok(may_hold), Err)
    }

    /// Every frame of the file, verified.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        let mut offset = 0;
        let mut next = move || {
            // An error ends the walk.
            let start = std::mem::replace(&mut offset, self.layout.bytes);
            if start >= self.layout.bytes {
                return Ok(None);
            }
            let length = self.bytes(Place(start, LENGTH_BYTES as u32))?;
            let length = length.iter().fold(0, |length, byte| length << 8 | u32::from(*byte));
            let frame = self.bytes(Place(start + LENGTH_BYTES, length))?;
            self.checked(frame::verify(&frame))?;
            offset = start + LENGTH_BYTES + u64::from(length);
            Ok(Some(frame))
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Verifies every frame, and decodes every entry.
    pub(crate) fn check(&self) -> Result<()> {
        self.frames().try_for_each(|frame| frame.map(drop))?;
        for cluster in self.layout.parts.keys() {
            self.forwards(cluster, Position::START)?.try_for_each(|stretch| stretch.map(drop))?;
        }
        Ok(())
    }

    fn value<T: DeserializeOwned>(&self, place: Place) -> Result<T> {
        self.checked(frame::decode(&self.bytes(place)?))
    }

    fn payload(&self, place: Place) -> Result<Vec<u8>> {
        self.checked(frame::payload(&self.bytes(place)?))
    }

    fn bytes(&self, Place(offset, length): Place) -> Result<Vec<u8>> {
        if offset.saturating_add(length.into()) > self.layout.bytes {
            return Err(Error::damaged(&self.path, "a frame reaches past its end"));
        }
        let mut bytes = vec![0; length as usize];
        self.source.fill(&mut bytes, offset).map(|()| bytes)
    }

    fn checked<T>(&self, result: Result<T, Unreadable>) -> Result<T> {
        result.map_err(|cause| Error::damaged(&self.path, cause))
    }
}

/// Tells damage from passing trouble such as a lack of file descriptors.
fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => Error::damaged(path, "it is missing"),
        ErrorKind::UnexpectedEof => Error::damaged(path, "it is cut short"),
        _ if Errno::from_io_error(&cause) == Some(Errno::IO) => Error::damaged(path, cause),
        _ => Error::io(path, cause),
    }
}
