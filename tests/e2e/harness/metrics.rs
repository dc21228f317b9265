//! The metrics port of a program, which its log names.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::eventually;

pub(crate) struct Metrics(String);

impl Metrics {
    /// For the program's command line.
    pub(crate) const FLAGS: &str = "--metrics-listen 127.0.0.1:0 --log-format json";

    pub(crate) fn named_in(log: impl FnMut() -> String) -> Self {
        let log = eventually(log, |log| log.contains("serving metrics") && log.ends_with('\n'));
        let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let serving = lines.find(|line| line["message"] == "serving metrics").unwrap();
        Self(serving["address"].as_str().unwrap().to_owned())
    }

    pub(crate) fn get(&self, path: &str) -> String {
        let mut tcp = TcpStream::connect(&self.0).unwrap();
        write!(tcp, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        let mut answer = String::new();
        tcp.read_to_string(&mut answer).unwrap();
        answer
    }

    /// Each is a whole line, less `fleetdiag_`.
    #[track_caller]
    pub(crate) fn await_lines(&self, lines: &[&str]) {
        let has = |page: &String, line: &&str| page.contains(&format!("\nfleetdiag_{line}\n"));
        eventually(|| self.get("/metrics"), |page| lines.iter().all(|line| has(page, line)));
    }
}
