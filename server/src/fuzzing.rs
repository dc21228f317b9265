//! Harnesses of the private parsers, for `tests/fuzz`. Each panics if a property is broken, and
//! says whether the parser took its input.

pub use crate::config::fuzzing::config_file;
pub use crate::enrol::fuzzing::{key_set, token_claims};
pub use crate::ingest::fuzzing::recording;
pub use crate::query::fuzzing::{grpc_timeout, label_selector, page_token, search_pattern};
pub use crate::replica::fuzzing::{replica_message, replica_messages};
