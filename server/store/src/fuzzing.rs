//! Harnesses of the private parsers, for `tests/fuzz`. Each panics if a property is broken, and
//! says whether the parser took its input.

pub use crate::embedded::backup::fuzzing::backup;
pub use crate::format::fuzzing::{block, seal, sealed_block, segment, segment_of, value_frame};
pub use crate::postgres::fuzzing::{database_url, objects_url};
