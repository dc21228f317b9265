//! Asks questions of an earlier time.

use fleetdiag_proto::AT_KEY;
use jiff::Timestamp;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use super::Client;
use crate::failure::{Failure, Result};

/// A channel whose calls are of the client's time.
pub(super) type TimedChannel = InterceptedService<Channel, At>;

#[derive(Clone, Copy)]
pub(super) struct At(Option<Timestamp>);

impl Interceptor for At {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(time) = self.0.and_then(|time| time.to_string().parse().ok()) {
            request.metadata_mut().insert(AT_KEY, time);
        }
        Ok(request)
    }
}

impl Client {
    /// One whose questions are of `time`, or of the present.
    pub(crate) fn at(self, time: Option<Timestamp>) -> Self {
        Self { at: time, ..self }
    }

    /// The time that its answers were of, which is earlier than it asked of if the server was paused.
    pub(crate) fn answered_at(&self) -> Option<Timestamp> {
        self.answered_at.get().copied()
    }

    pub(crate) fn is_of_the_past(&self) -> bool {
        self.at.is_some()
    }

    /// An age counts from now, also beside `--at`.
    pub(crate) fn check_since(&self, since: Option<Timestamp>) -> Result {
        match since.zip(self.at).is_some_and(|(since, at)| since > at) {
            true => Err(Failure::bad_input("--since is later than --at; an age counts from now")),
            false => Ok(()),
        }
    }

    pub(super) fn timed_channel(&self) -> TimedChannel {
        InterceptedService::new(self.channel.clone(), At(self.at))
    }

    /// The message, unless it is of the present and would pass for the past.
    pub(super) fn timely<T>(&self, response: Response<T>) -> Result<T> {
        let time = response.metadata().get(AT_KEY).and_then(|it| it.to_str().ok()?.parse().ok());
        match self.is_of_the_past() && time.map(|time| self.answered_at.set(time)).is_none() {
            true => Err(Failure::broke(format!(
                "{} cannot answer this of an earlier time; leave out --at, or upgrade it",
                self.server
            ))),
            false => Ok(response.into_inner()),
        }
    }
}
