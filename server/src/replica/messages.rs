//! Questions to the other replicas, and their answers. They pass through the database as MessagePack,
//! so replicas need no way to each other. One that is not understood goes unanswered.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fleetdiag_model::{ClusterName, NodeName};
use fleetdiag_store::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::Replica;
use crate::fleet::{Amendment, Fleet};

/// For what a replica answers from memory.
const GATHER_TIME_MAX: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Question(u64, Question),
    Answer(u64, #[serde(with = "serde_bytes")] Vec<u8>),
    /// The probe plans or the refusals of these clusters have changed.
    Replan(Vec<ClusterName>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    /// Which of these nodes' agents are connected to you?
    Connected(Vec<(ClusterName, NodeName)>),
    /// What does that agent answer to this capture order, in protobuf?
    Record(ClusterName, NodeName, Vec<u8>),
    /// Was it yours to make, and is it made?
    Amend(ClusterName, Amendment),
    /// Which agents are connected to you with a certificate of the former CA?
    Holdouts,
    /// How are your alerts going?
    Routes,
}

/// Where the answers to each question go, for as long as its asker waits.
#[derive(Clone, Default)]
pub(super) struct Awaited(Arc<Mutex<HashMap<u64, mpsc::Sender<Vec<u8>>>>>);

impl Awaited {
    pub(super) fn deliver(&self, question: u64, answer: Vec<u8>) {
        self.lock().get(&question).map(|asker| asker.try_send(answer));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u64, mpsc::Sender<Vec<u8>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One from each other replica, as they come.
pub(crate) struct Answers<T> {
    question: u64,
    awaited: Awaited,
    arrivals: mpsc::Receiver<Vec<u8>>,
    outstanding: usize,
    deadline: Instant,
    answer: PhantomData<T>,
}

impl<T: DeserializeOwned + Send + 'static> Answers<T> {
    /// The next one that `is_wanted`.
    pub(crate) async fn find(&mut self, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        while self.outstanding > 0 {
            let bytes = timeout_at(self.deadline, self.arrivals.recv()).await.ok()??;
            let Ok(Ok(answer)) = spawn_blocking(move || rmp_serde::from_slice(&bytes)).await else {
                continue;
            };
            self.outstanding -= 1;
            if is_wanted(&answer) {
                return Some(answer);
            }
        }
        None
    }
}

impl<T> Drop for Answers<T> {
    fn drop(&mut self) {
        self.awaited.lock().remove(&self.question);
    }
}

pub(crate) struct Gathered<T> {
    pub(crate) answers: Vec<T>,
    /// Every other replica has answered.
    pub(crate) is_whole: bool,
}

impl Replica {
    pub(super) async fn post(&self, recipient: Option<String>, message: Message) -> Result<()> {
        self.store.post(recipient, encode(message).await?).await
    }
}

pub(super) async fn encode(value: impl Serialize + Send + 'static) -> Result<Vec<u8>> {
    let encoded = spawn_blocking(move || rmp_serde::to_vec_named(&value)).await;
    encoded.map_err(|_| Error::Closed)?.map_err(|error| Error::Invalid(error.to_string()))
}

impl Fleet {
    /// Puts a question to the other replicas, if there are any.
    pub(crate) async fn ask<T>(
        &self,
        question: Question,
        patience: Duration,
    ) -> Result<Answers<T>> {
        let outstanding =
            self.replica.as_ref().map_or(0, |replica| replica.contact().fellows.len());
        let awaited =
            self.replica.as_ref().map(|replica| replica.awaited.clone()).unwrap_or_default();
        let (id, (asker, arrivals)) = (fastrand::u64(..), mpsc::channel(outstanding + 1));
        awaited.lock().insert(id, asker);
        let deadline = Instant::now() + patience;
        let answers =
            Answers { question: id, awaited, arrivals, outstanding, deadline, answer: PhantomData };
        if let Some(replica) = self.replica.as_ref().filter(|_| outstanding > 0) {
            replica.post(None, Message::Question(id, question)).await?;
        }
        Ok(answers)
    }

    /// The same, and waits a moment for all of them.
    pub(crate) async fn gather<T: DeserializeOwned + Send + 'static>(
        &self,
        question: Question,
    ) -> Gathered<T> {
        let mut gathered = Gathered { answers: Vec::new(), is_whole: false };
        if let Ok(mut answers) = self.ask(question, GATHER_TIME_MAX).await {
            while let Some(answer) = answers.find(|_| true).await {
                gathered.answers.push(answer);
            }
            gathered.is_whole = answers.outstanding == 0;
        }
        gathered
    }
}
