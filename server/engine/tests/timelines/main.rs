//! The engine as its callers see it: records and times in, incidents out.

mod attributes;
mod changes;
mod drain;
mod limits;
mod live;
mod mesh;
mod past;
mod properties;
mod snapshots;
mod stage;
