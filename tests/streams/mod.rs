//! `jam features` and `jam watch`, on files and on pipes that are written slowly.

mod features;
mod made_up;
mod methods;
mod watch;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::{Running, Sandbox};

/// `jam` between two pipes that stay open.
struct Live {
    process: Running,
    lines: Receiver<String>,
}

impl Live {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut command = sandbox.command(line);
        let errors = std::fs::File::create(sandbox.path("errors")).unwrap();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process: Running(child), lines }
    }

    fn send(&mut self, line: &str) {
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn close(&mut self) {
        self.process.0.stdin = None;
    }

    /// The limit only stops a broken test from hanging.
    fn receive(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(120)).expect("a row is held back") + "\n"
    }

    /// Sends each row only once the one before has been answered, and returns all the answers.
    fn converse(&mut self, csv: &str) -> String {
        let mut answers = String::new();
        for (number, line) in csv.lines().enumerate() {
            self.send(line);
            answers.extend((0..[0, 2].get(number).copied().unwrap_or(1)).map(|_| self.receive()));
        }
        answers
    }

    fn signal(&self, name: &str) {
        assert!(Command::new("kill").args([name, &self.process.0.id().to_string()]).status().unwrap().success());
    }

    /// The status with which it ends by itself, while its input is still open.
    fn status(mut self) -> Option<i32> {
        crate::support::wait_for("jam to end", || self.process.0.try_wait().unwrap()).code()
    }
}
