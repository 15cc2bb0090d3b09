//! What `sennight dev` prints while it runs. It has a thread of its own, because printing must never delay a delivery.

use std::io::{self, Write};
use std::sync::mpsc;

use sennight_aws::report::is_fault;
use sennight_local::data_file::FAILURE_CODE;
use sennight_local::hooks::Hooks;

use crate::terminal::printable;

/// Lines that may wait for a slow terminal. Past this they are dropped.
const BACKLOG: usize = 10_000;

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

enum Job {
    Print(Stream, String),
    Acknowledge(mpsc::Sender<()>),
}

pub struct Printer(mpsc::SyncSender<Job>);

impl Printer {
    pub fn start() -> Self {
        let (sender, jobs) = mpsc::sync_channel(BACKLOG);
        std::thread::spawn(move || {
            for job in jobs {
                match job {
                    Job::Print(stream, line) => _ = write_line(stream, &line),
                    Job::Acknowledge(waiter) => _ = waiter.send(()),
                }
            }
        });
        Self(sender)
    }

    pub fn print(&self, stream: Stream, line: &str) {
        let _ = self.0.try_send(Job::Print(stream, line.to_owned()));
    }

    /// Waits until every line so far is out.
    pub fn flush(&self) {
        let (waiter, acknowledged) = mpsc::channel();
        let _ = self.0.send(Job::Acknowledge(waiter));
        let _ = acknowledged.recv();
    }
}

fn write_line(stream: Stream, line: &str) -> io::Result<()> {
    let line = printable(line) + "\n";
    match stream {
        Stream::Stdout => io::stdout().write_all(line.as_bytes()),
        Stream::Stderr => io::stderr().write_all(line.as_bytes()),
    }
}

impl Hooks for Printer {
    fn log(&self, line: &str) {
        // The file's own message has said why, and these would bury it.
        if is_fault(line) && !line.contains(FAILURE_CODE) {
            self.print(Stream::Stderr, line);
        }
    }

    fn data_file_failed(&self, message: &str) {
        self.print(Stream::Stderr, &format!("error: {message}"));
    }
}
