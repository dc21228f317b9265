//! A search's answer as it streams in. These types are also its JSON.

use std::collections::BTreeMap;

use fleetdiag_proto::limits::RESPONSE_BYTES_MAX;
use fleetdiag_proto::v1::search_service_client::SearchServiceClient;
use fleetdiag_proto::{InvalidMessage, decode, v1};
use jiff::Timestamp;
use serde::Serialize;
use tonic::codec::CompressionEncoding;

use super::Client;
use crate::failure::{Failure, Result};
use crate::output::remark;
use crate::render::search::caret;

/// Declares structs that have fields of their messages. A list `[T]` is of another such struct.
macro_rules! mirrors {
    ($($name:ident = $wire:ty {
        $($field:ident: $type:ty),* ; $($list:ident: [$item:ty]),*
    })+) => {$(
        #[derive(Debug, Serialize)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)*
            $(pub(crate) $list: Vec<$item>,)*
        }

        impl TryFrom<$wire> for $name {
            type Error = InvalidMessage;

            fn try_from(wire: $wire) -> Result<Self, InvalidMessage> {
                Ok(Self {
                    $($field: decode(stringify!($field), wire.$field)?,)*
                    $($list: all(wire.$list)?,)*
                })
            }
        }
    )+};
}

type Time = Option<Timestamp>;

mirrors! {
    Match = v1::SearchMatch {
        time: Time, cluster: String, node: Option<String>, source: String, count: u64, text: String,
        kind: String, first: Time, last: Time, program: Option<String>, entity: Option<String>,
        line: Option<u64>; spans: [Span], before: [Neighbor], after: [Neighbor]
    }
    Span = v1::search_match::Span { start: u32, end: u32; }
    Neighbor = v1::search_match::Neighbor { time: Time, count: u64, text: String; }
    Group = v1::SearchGroup {
        value: Option<String>, unit: String, share: Option<f64>, looked_at: u64, nodes: u64,
        nodes_affected: u64, nodes_unheard: u64, clusters: u64, clusters_affected: u64, count: u64,
        first: Time, last: Time, buckets_from: Time, bucket_seconds: u64; buckets: [Bucket]
    }
    Coverage = v1::SearchCoverage {
        since: Time, until: Timestamp, oldest: Time, horizon: Timestamp, clusters: u64, nodes: u64,
        lines: u64, events: u64, matched: u64, sources: BTreeMap<String, u64>, lapses_omitted: u64,
        notes: Vec<String>; lapses: [Lapse]
    }
    Lapse = v1::search_coverage::Lapse {
        kind: String, cluster: String, node: Option<String>, source: Option<String>, reason: String,
        first: Time, last: Time, count: Option<u64>;
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Bucket(pub(crate) Option<u64>);

impl TryFrom<v1::search_group::Bucket> for Bucket {
    type Error = InvalidMessage;

    fn try_from(wire: v1::search_group::Bucket) -> Result<Self, InvalidMessage> {
        Ok(Self(wire.count))
    }
}

fn all<W, T: TryFrom<W>>(list: Vec<W>) -> Result<Vec<T>, T::Error> {
    list.into_iter().map(T::try_from).collect()
}

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    pub(crate) groups: Vec<Group>,
    pub(crate) truncated: bool,
    #[serde(rename = "continue")]
    pub(crate) token: Option<String>,
    pub(crate) coverage: Coverage,
    #[serde(skip)]
    pub(crate) now: Timestamp,
}

impl TryFrom<v1::SearchSummary> for Summary {
    type Error = InvalidMessage;

    fn try_from(wire: v1::SearchSummary) -> Result<Self, InvalidMessage> {
        let token = Some(wire.next_page_token).filter(|token| !token.is_empty());
        Ok(Self {
            groups: all(wire.groups)?,
            truncated: token.is_some(),
            token,
            coverage: wire.coverage.unwrap_or_default().try_into()?,
            now: decode("now", wire.now)?,
        })
    }
}

impl Client {
    /// Hands `take` the matches as they come.
    pub(crate) async fn search(
        &self,
        request: v1::SearchRequest,
        mut take: impl FnMut(Vec<Match>) -> Result,
    ) -> Result<Summary> {
        let mut client = SearchServiceClient::new(self.channel.clone())
            .accept_compressed(CompressionEncoding::Zstd)
            .max_decoding_message_size(RESPONSE_BYTES_MAX);
        let pattern = request.pattern.clone();
        let call = async {
            client.search(request).await.inspect_err(|status| {
                let at = status.metadata().get("mistake-at");
                if let Some(at) = at.and_then(|at| at.to_str().ok()?.parse().ok()) {
                    caret(&pattern, at).iter().for_each(remark);
                }
            })
        };
        let mut stream = self.ask_long(call).await?;
        while let Some(response) = stream.message().await.map_err(|status| self.failure(&status))? {
            take(all(response.matches)?)?;
            if let Some(summary) = response.summary {
                return Ok(summary.try_into()?);
            }
        }
        Err(Failure::broke(format!("{} broke the search off; ask again", self.server)))
    }
}
