//! The promises of docs/reliability.md that can be held quickly, and without root.

mod backup;
mod hangs;
mod limits;
mod outage;
mod overflow;
mod refusals;
mod secrets;
