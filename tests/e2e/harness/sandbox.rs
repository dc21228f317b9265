//! A folder to run the programs in. A command is one string of words, with paths relative to it.
//! As in a shell, words of the form `NAME=value` before the program set variables.

use std::any::Any;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::RwLock;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::{POLL_INTERVAL, eventually, programs};

/// Sandboxes share the machine, but for one whose programs are being timed.
static MACHINE: RwLock<()> = RwLock::new(());

pub(crate) struct Sandbox {
    folder: TempDir,
    _turn: Box<dyn Any>,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), _turn: Box::new(MACHINE.read()) }
    }

    /// Waits until no other test runs, and keeps it so.
    pub(crate) fn alone() -> Self {
        // A writer that queued would deadlock with a test that wants a second sandbox.
        loop {
            if let Ok(turn) = MACHINE.try_write() {
                return Self { folder: TempDir::new().unwrap(), _turn: Box::new(turn) };
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces a file at a stroke, since an agent may be reading it.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub(crate) fn append(&self, name: &str, line: &str) {
        let mut file = File::options().append(true).open(self.path(name)).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn launch(&self, command: &str) -> Running {
        self.launch_under(&[], command)
    }

    /// The words of `wrapper` come before the program's, which it must end by executing.
    pub(crate) fn launch_under(&self, wrapper: &[&str], command: &str) -> Running {
        self.spawn(wrapper, command, Stdio::null(), None)
    }

    #[track_caller]
    pub(crate) fn run(&self, command: &str) -> Outcome {
        self.launch(command).wait()
    }

    /// Runs a command with the file `name` as its standard input.
    #[track_caller]
    pub(crate) fn run_on(&self, command: &str, name: &str) -> Outcome {
        self.spawn(&[], command, File::open(self.path(name)).unwrap().into(), None).wait()
    }

    /// Runs a command whose output nobody reads any more, as after `| head`.
    pub(crate) fn run_into_closed_pipe(&self, command: &str) -> Outcome {
        let (_, writer) = std::io::pipe().unwrap();
        self.spawn(&[], command, Stdio::null(), Some(writer.into())).wait()
    }

    /// What the CLI answers, which must be well.
    #[track_caller]
    pub(crate) fn ask(&self, question: &str) -> Value {
        let outcome = self.run(&format!("fleetdiag {question} -o json")).succeeded();
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// What the CLI answers once that is right. Until then it may also fail.
    #[track_caller]
    pub(crate) fn ask_until(&self, question: &str, is_right: impl Fn(&Value) -> bool) -> Value {
        let parse = |outcome: &Outcome| serde_json::from_str(&outcome.stdout).ok();
        let outcome = eventually(
            || self.run(&format!("fleetdiag {question} -o json")),
            |outcome| parse(outcome).is_some_and(|answer| is_right(&answer)),
        );
        parse(&outcome).unwrap()
    }

    fn spawn(&self, wrapper: &[&str], command: &str, stdin: Stdio, pipe: Option<Stdio>) -> Running {
        let mut words = command.split_whitespace().peekable();
        let settings = std::iter::from_fn(|| words.next_if(|word| word.contains('=')));
        let variables: Vec<_> = settings.filter_map(|word| word.split_once('=')).collect();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let program = programs::path_of(words.next().unwrap());
        let mut line = wrapper.iter().map(OsStr::new).chain([program.as_os_str()]);
        let child = Command::new(line.next().unwrap())
            .args(line)
            .args(words)
            .current_dir(self.folder.path())
            .env_clear()
            .envs(variables)
            .env("FLEETDIAG_HOME", self.path("home"))
            .stdin(stdin)
            .stdout(pipe.unwrap_or_else(|| stdout.reopen().unwrap().into()))
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Running { command: command.to_owned(), child, stdout, stderr }
    }
}

/// A process. Dropping it is `kill -9`.
pub(crate) struct Running {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub(crate) fn stdout(&self) -> String {
        read(self.stdout.as_file())
    }

    pub(crate) fn stderr(&self) -> String {
        read(self.stderr.as_file())
    }

    /// Of a server, whatever the format of its log.
    #[track_caller]
    pub(crate) fn await_listening(&self) {
        eventually(|| self.stderr(), |log| log.contains("listening"));
    }

    /// Of resident memory.
    pub(crate) fn mebibytes(&self) -> u64 {
        self.kibibytes("VmRSS:") >> 10
    }

    pub(crate) fn peak_mebibytes(&self) -> u64 {
        self.kibibytes("VmHWM:") >> 10
    }

    fn kibibytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let (_, rest) = status.split_once(field).expect("it has ended");
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub(crate) fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count() as u64
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Asks it to stop, which it must do cleanly.
    #[track_caller]
    pub(crate) fn stop(self) -> Outcome {
        self.signal(Signal::TERM);
        self.wait().succeeded()
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Outcome {
        let status = eventually(|| self.child.try_wait().unwrap(), Option::is_some);
        let status = status.unwrap().code();
        Outcome {
            command: self.command.clone(),
            status,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let was_running = matches!(self.child.try_wait(), Ok(None));
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        if was_running && std::thread::panicking() {
            eprintln!("--- {}\n{}", self.command, self.stderr());
        }
    }
}

fn read(mut file: &File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) command: String,
    /// None if a signal ended it.
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// Whether it ended with `status`, and printed nothing but one line that holds `words`.
    pub(crate) fn is_refusal(&self, status: i32, words: &str) -> bool {
        self.status == Some(status)
            && self.stdout.is_empty()
            && self.stderr.lines().count() == 1
            && self.stderr.starts_with("error: ")
            && self.stderr.contains(words)
    }
}
