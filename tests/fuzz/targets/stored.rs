//! The cargo-fuzz target of [`STORED`].

#![no_main]

use fleetdiag_fuzz::STORED;

libfuzzer_sys::fuzz_target!(init: STORED.write_seeds(), |input: &[u8]| STORED.run(input));
