//! A temporary folder in which tests run the real `jam`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `jam` in this folder, with the words of `line` as its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jam"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// The standard output of a call that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "jam {line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Checks that a call ends with `status` and says each of `words`, and returns what it said.
    #[track_caller]
    pub fn refused(&self, line: &str, status: i32, words: &[&str]) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "jam {line}: {message}");
        for word in words {
            assert!(message.contains(word), "jam {line} does not say `{word}`: {message}");
        }
        message
    }

    /// Starts `jam` with both its outputs in the file `log`.
    pub fn start(&self, line: &str, log: &str) -> Running {
        let log = std::fs::File::create(self.path(log)).unwrap();
        Running(self.command(line).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Polls until `probe` finds something. The limit only stops a broken test from hanging.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The true chance that a row of [`payments`] is a fraud.
pub fn chance_of_fraud(amount: f64, age: f64, city: &str, channel: &str) -> f64 {
    let signs = [(amount > 150.0, 3.0), (city == "Malmö", 2.5), (channel == "web", 1.5), (age < 30.0, 1.0)];
    let logit = signs.iter().filter(|(seen, _)| *seen).map(|(_, weight)| weight).sum::<f64>() - 4.0;
    1.0 / (1.0 + (-logit).exp())
}

/// A CSV file with the columns `amount,age,city,channel,fraud`, whose classes are `no` and `yes`.
pub fn payments(rows: usize, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut csv = String::from("amount,age,city,channel,fraud\n");
    for _ in 0..rows {
        let amount = (random.random_range(2.0f64..6.0).exp() * 100.0).round() / 100.0;
        let age = random.random_range(18..90);
        let city = ["Zürich", "Malmö", "Porto", "Łódź", "Oslo"][random.random_range(0..5)];
        let channel = ["web", "shop", "phone"][random.random_range(0..3)];
        let fraud = if random.random_bool(chance_of_fraud(amount, age.into(), city, channel)) { "yes" } else { "no" };
        writeln!(csv, "{amount},{age},{city},{channel},{fraud}").unwrap();
    }
    csv
}

#[track_caller]
pub fn assert_says(text: &serde_json::Value, words: &str) {
    assert!(text.to_string().contains(words), "{text}");
}
