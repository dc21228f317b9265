//! The fleetdiag.v1 gRPC API, its identities and its TLS set-up.
//!
//! - [`v1`] holds the messages and services. Messages convert to and from the domain model with
//!   `From` and `TryFrom`, and single fields with [`encode`] and [`decode`].
//! - An [`Authority`] signs certificates, each of which carries one [`Identity`]. Their holder keeps
//!   them as [`Credentials`], in a folder or in a [`Context`] file.
//! - [`connect`] and [`server_config`] are the two ends of mutual TLS. There is no plaintext mode.
//! - An agent with no certificate yet has a [`Token`]. [`connect_to_enrol`] and
//!   [`enrolment_config`] are the two ends of the connection on which it shows that.
//!
//! Whatever reads or writes a file here blocks.

mod codec;
mod context;
mod convert;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod limits;
mod packing;
mod pki;
mod transport;

pub use context::{Context, ContextError};
pub use convert::{InvalidMessage, Wire, decode, encode};
pub use files::{FileError, read_text, write_file};
pub use pki::{
    Authority, ChannelBinding, Credentials, CredentialsError, ENROLMENT_NAME, Fingerprint,
    Identity, InvalidIdentity, InvalidToken, IssueError, Role, SERVER_NAME, SigningRequest, Tenure,
    Token, TokenKind,
};
pub use transport::{
    ConnectError, ConnectFailure, DEFAULT_PORT, EnrolmentChannel, InvalidAddress, ServerAddress,
    connect, connect_to_enrol, connect_whatever_the_date, describe_status, enrolment_config,
    open_connection, server_config,
};

/// The metadata key by which a question is asked of an earlier time, given in RFC 3339. An answer
/// of the past has it too: with that time or, if the server was paused then, the pause's start.
pub const AT_KEY: &str = "fleetdiag-at";

/// The messages, clients and servers generated from the `.proto` files.
///
/// They grow as the wire does: build a message with `..Default::default()`, match with `_`, and leave
/// the server traits to fleetdiag.
#[allow(missing_docs, clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("fleetdiag.v1");
}

/// The encoded `FileDescriptorSet` of [`v1`] and its imports, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");
