//! Notes and earlier incidents, as one user may see them.

use fleetdiag_model::{ClusterName, Incident, Note};
use fleetdiag_store::IncidentFilter;
use tokio::task::spawn_blocking;
use tonic::Status;

use super::View;
use crate::error::{broke, store_status};
use crate::fleet::{PRECEDENTS_MAX, Precedents};

impl View {
    /// Even the rarity of a message is counted among these alone.
    pub(crate) async fn precedents(&self) -> Result<Precedents, Status> {
        if self.past.is_none() {
            return self.fleet.precedents(self.names()).await;
        }
        let all = IncidentFilter::all().limit(PRECEDENTS_MAX);
        let mut incidents = self.incidents(all).await?;
        self.attach_notes(&mut incidents).await?;
        spawn_blocking(move || Precedents::of(&incidents)).await.map_err(broke)
    }

    pub(crate) async fn attach_notes(&self, incidents: &mut [Incident]) -> Result<(), Status> {
        let keys = incidents.iter().map(|it| (it.cluster.as_str(), it.id.as_str())).collect();
        let notes = self.notes(keys).await?;
        incidents.iter_mut().zip(notes).for_each(|(incident, notes)| incident.notes = notes);
        Ok(())
    }

    /// Unlike an id alone, this names one incident.
    pub(crate) async fn incident_in(
        &self,
        cluster: &ClusterName,
        id: &str,
    ) -> Result<Option<Incident>, Status> {
        let clusters = Vec::from_iter(self.visible(cluster.as_str()));
        self.fleet.store.incident_among(id, clusters).await.map_err(store_status)
    }

    /// The notes of each of these incidents, which are given by cluster and id.
    pub(crate) async fn notes(
        &self,
        incidents: Vec<(&str, &str)>,
    ) -> Result<Vec<Vec<Note>>, Status> {
        let key = |(cluster, id): &(&str, &str)| Some((self.visible(cluster)?, (*id).to_owned()));
        let keys: Vec<_> = incidents.iter().map(key).collect();
        let notes = self.fleet.store.notes(keys.iter().flatten().cloned().collect()).await;
        let mut notes = notes.map_err(store_status)?;
        if let Some(time) = self.past_time() {
            notes.iter_mut().for_each(|notes| notes.retain(|note| note.time <= time));
        }
        let mut notes = notes.into_iter();
        Ok(keys
            .iter()
            .map(|key| key.as_ref().and_then(|_| notes.next()).unwrap_or_default())
            .collect())
    }

    /// The id of the incident that got it, if there still is one.
    pub(crate) async fn add_note(
        &self,
        incident: &Incident,
        note: Note,
    ) -> Result<Option<String>, Status> {
        let Some(cluster) = self.visible(&incident.cluster) else { return Ok(None) };
        self.fleet.store.add_note(&cluster, &incident.id, note).await.map_err(store_status)
    }

    fn visible(&self, cluster: &str) -> Option<ClusterName> {
        cluster.parse().ok().filter(|name| self.member(name).is_some())
    }
}
