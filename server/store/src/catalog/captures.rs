//! Incidents' captures.
//!
//! | Key | Value |
//! |---|---|
//! | `fc` id 0 cluster | the captures that were made under this id |
//! | `fu` id 0 cluster | those of them that are not settled, if there are any |
//!
//! An attachment is named by its capture's place in the list, which never changes. It is written
//! after its capture is listed and deleted before that is removed, so a crash leaves none that
//! retention would not find.

use fleetdiag_model::{Capture, CaptureState, ClusterName, KeptSample, Recording};
use serde::de::DeserializeOwned;

use super::{Changes, Desk, Incidents, Tree};
use crate::format::frame;
use crate::{Attachment, CAPTURES_AN_INCIDENT_MAX, Error, Options, Result};

const ALL: &str = "fc";
const UNSETTLED: &str = "fu";
const RECORDING: &str = "recording";
const SAMPLES: &str = "samples";
/// Attachments take at most one part in so many of the size limit.
const SIZE_PARTS: u64 = 4;
/// The rest wait for the next round, since commits wait for this.
const PRUNED_AT_ONCE_MAX: usize = 200;

fn key(table: &str, cluster: &ClusterName, id: &str) -> Vec<u8> {
    format!("{table}{id}\0{cluster}").into_bytes()
}

fn attachment_name(
    Capture { cluster, incident, .. }: &Capture,
    place: usize,
    kind: &str,
) -> String {
    // The hash keeps `Prod` and `prod` apart where a file system does not.
    let hash = crc32fast::hash(cluster.as_str().as_bytes());
    let id: String = incident.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{cluster}-{hash:08x}-{id}-{place}.{kind}")
}

fn list(tree: &dyn Tree, cluster: &ClusterName, id: &str) -> Result<Vec<Capture>> {
    Ok(tree.get(&key(ALL, cluster, id))?.unwrap_or_default())
}

fn all_lists(tree: &dyn Tree) -> Result<Vec<Vec<Capture>>> {
    tree.values(ALL.as_bytes()).collect()
}

pub(crate) fn put(
    desk: &impl Desk,
    capture: Capture,
    attachment: Option<Attachment>,
) -> Result<()> {
    let attached = match &attachment {
        Some(Attachment::Recording(recording)) => Some((RECORDING, frame::encode(recording)?)),
        Some(Attachment::Samples(samples)) => Some((SAMPLES, frame::encode(samples)?)),
        None => None,
    };
    let Capture { cluster, incident, .. } = &capture;
    if !desk.read(|tree| Incidents(tree).has(cluster, incident))? {
        return Err(Error::Invalid(format!("{cluster} has no incident {incident:?}")));
    }
    let mut captures = desk.read(|tree| list(tree, cluster, incident))?;
    let place = match captures.iter().position(|listed| listed.node == capture.node) {
        Some(place) if captures[place].state == CaptureState::Evicted => return Ok(()),
        Some(place) => place,
        None if captures.len() >= CAPTURES_AN_INCIDENT_MAX => {
            let rule = format!("an incident has {CAPTURES_AN_INCIDENT_MAX} captures at most");
            return Err(Error::Invalid(rule));
        }
        None => {
            captures.push(capture.clone());
            if attached.is_some() {
                save(desk, &captures)?;
            }
            captures.len() - 1
        }
    };
    if let Some((kind, frame)) = attached {
        desk.put_attachment(&attachment_name(&capture, place, kind), &frame)?;
    }
    captures[place] = capture;
    save(desk, &captures)
}

/// Replaces the list of one incident.
fn save(desk: &impl Desk, captures: &[Capture]) -> Result<()> {
    let Some(Capture { cluster, incident, .. }) = captures.first() else { return Ok(()) };
    let mut changes = Changes::default();
    changes.put(&key(ALL, cluster, incident), &captures)?;
    let unsettled: Vec<_> = captures.iter().filter(|capture| !capture.settled).collect();
    if unsettled.is_empty() {
        changes.remove(&key(UNSETTLED, cluster, incident));
    } else {
        changes.put(&key(UNSETTLED, cluster, incident), &unsettled)?;
    }
    desk.write(changes)
}

pub(crate) fn of_incident(
    tree: &dyn Tree,
    cluster: &ClusterName,
    id: &str,
) -> Result<Vec<Capture>> {
    let survivor = |id: &str| Incidents(tree).get(id, Some(std::slice::from_ref(cluster)));
    let Some(incident) = survivor(id)? else { return Ok(Vec::new()) };
    let mut captures = list(tree, cluster, &incident.id)?;
    for alias in incident.aliases.iter().filter(|alias| **alias != incident.id) {
        let theirs = list(tree, cluster, alias)?;
        // An alias may have become an incident of its own again.
        if !theirs.is_empty() && survivor(alias)?.is_some_and(|it| it.id == incident.id) {
            captures.extend(theirs);
        }
    }
    Ok(captures)
}

pub(crate) fn unsettled(tree: &dyn Tree) -> Result<Vec<Capture>> {
    let lists: Vec<Vec<Capture>> = tree.values(UNSETTLED.as_bytes()).collect::<Result<_>>()?;
    Ok(lists.concat())
}

/// The names of the attachments that the lists speak of.
pub(crate) fn attachment_names(tree: &dyn Tree) -> Result<Vec<String>> {
    let lists = all_lists(tree)?;
    let names = lists.iter().flat_map(|list| list.iter().enumerate()).flat_map(|(place, it)| {
        let kinds = [(RECORDING, it.state == CaptureState::Taken), (SAMPLES, it.samples > 0)];
        let held = kinds.into_iter().filter(|(_, is_held)| *is_held);
        held.map(move |(kind, _)| attachment_name(it, place, kind))
    });
    Ok(names.collect())
}

pub(crate) fn recording(desk: &impl Desk, capture: &Capture) -> Result<Option<Recording>> {
    attached(desk, capture, RECORDING)
}

pub(crate) fn kept_samples(desk: &impl Desk, capture: &Capture) -> Result<Vec<KeptSample>> {
    Ok(attached(desk, capture, SAMPLES)?.unwrap_or_default())
}

fn attached<T: DeserializeOwned>(
    desk: &impl Desk,
    capture: &Capture,
    kind: &str,
) -> Result<Option<T>> {
    let captures = desk.read(|tree| list(tree, &capture.cluster, &capture.incident))?;
    let place = captures.iter().position(|listed| listed.node == capture.node);
    let Some(name) = place.map(|place| attachment_name(capture, place, kind)) else {
        return Ok(None);
    };
    let decode = |frame: Vec<u8>| frame::decode(&frame).map_err(|why| Error::damaged(&name, why));
    desk.attachment(&name)?.map(decode).transpose()
}

/// Deletes the captures of forgotten incidents, then evicts the oldest while attachments take more
/// than their share, and says how many those were.
pub(crate) fn prune(desk: &impl Desk, options: &Options) -> Result<usize> {
    forget(desk)?;
    evict(desk, desk.attachment_bytes()?.saturating_sub(options.retention_bytes / SIZE_PARTS))
}

fn delete_attachments(desk: &impl Desk, capture: &Capture, place: usize) -> Result<u64> {
    let names = [RECORDING, SAMPLES].map(|kind| attachment_name(capture, place, kind));
    names.iter().map(|name| desk.delete_attachment(name)).sum()
}

fn forget(desk: &impl Desk) -> Result<()> {
    let mut lists = desk.read(all_lists)?;
    lists.retain(|list| !list.is_empty());
    let incidents = lists.iter().map(|list| (&list[0].cluster, list[0].incident.as_str()));
    let are_known = desk.read(|tree| Incidents(tree).have(incidents))?;
    let forgotten = lists.iter().zip(are_known).filter(|(_, is_known)| !is_known);

    let mut changes = Changes::default();
    for (captures, _) in forgotten.take(PRUNED_AT_ONCE_MAX) {
        for (place, capture) in captures.iter().enumerate() {
            delete_attachments(desk, capture, place)?;
        }
        for table in [ALL, UNSETTLED] {
            changes.remove(&key(table, &captures[0].cluster, &captures[0].incident));
        }
    }
    if changes.0.is_empty() { Ok(()) } else { desk.write(changes) }
}

fn evict(desk: &impl Desk, mut excess: u64) -> Result<usize> {
    if excess == 0 {
        return Ok(0);
    }
    let lists = desk.read(all_lists)?;
    let mut held: Vec<_> = lists.iter().flat_map(|list| list.iter().enumerate()).collect();
    held.retain(|(_, it)| !matches!(it.state, CaptureState::Pending | CaptureState::Evicted));
    held.retain(|(_, it)| it.state == CaptureState::Taken || it.samples > 0);
    held.sort_by_key(|(_, capture)| capture.requested);

    let mut evicted = 0;
    for (place, oldest) in held.into_iter().take(PRUNED_AT_ONCE_MAX) {
        let mut captures = desk.read(|tree| list(tree, &oldest.cluster, &oldest.incident))?;
        let Some(capture) = captures.get_mut(place) else { continue };
        excess = excess.saturating_sub(delete_attachments(desk, capture, place)?);
        (capture.state, capture.settled) = (CaptureState::Evicted, true);
        (capture.lines, capture.samples) = (0, 0);
        capture.reason = "it was deleted to stay within the server's --retention-size".into();
        save(desk, &captures)?;
        evicted += 1;
        if excess == 0 {
            break;
        }
    }
    Ok(evicted)
}
