//! Bounds that both ends of a connection keep to. Sizes are before compression.

/// The largest message that the server takes.
pub const REQUEST_BYTES_MAX: usize = 4 * 1024 * 1024;

/// The largest message that a client takes. It holds the nodes of a whole fleet.
pub const RESPONSE_BYTES_MAX: usize = 64 * 1024 * 1024;

/// About the most fields, at any depth, in one message from an agent.
pub(crate) const REPORT_PARTS_MAX: usize = 256 * 1024;

/// The largest record from a node's agent.
pub const NODE_RECORD_BYTES_MAX: usize = 128 * 1024;

/// The most records in one batch.
pub const BATCH_RECORDS_MAX: usize = 16 * 1024;

/// The most that one batch's series names may add up to, each counted as often as it is used.
/// Without it, a small message could name one long series until memory ran out.
pub const BATCH_SERIES_BYTES_MAX: usize = 16 * 1024 * 1024;

/// The largest certificate signing request, as PEM.
pub(crate) const CSR_BYTES_MAX: usize = 16 * 1024;

/// The largest request to enrol.
pub const ENROL_BYTES_MAX: usize = 32 * 1024;

/// The largest certificate, key or context file.
pub const FILE_BYTES_MAX: u64 = 1024 * 1024;

/// The largest recording, unpacked.
pub const RECORDING_BYTES_MAX: usize = 8 * 1024 * 1024;
