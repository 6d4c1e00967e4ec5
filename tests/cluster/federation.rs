//! A coordinator and its agents as real processes. Everyone reaches the coordinator through a [`Relay`], so that it
//! can restart on any free port.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::process::ExitStatus;

use jam_model::Model;
use serde_json::{Value, json};

use super::relay::Relay;
use crate::support::{Running, Sandbox, payments, wait_for};

/// A job of a hundred or so round trips, with members of both kinds.
pub const QUICK: &str = "--label fraud --learners bayes,joint-booster --set joint-booster.trees=12";

/// On sites of 300 rows, two draws of the noise can differ by nearly this factor in log loss.
const LOSS_MARGIN: f64 = 1.15;

pub struct Federation {
    pub sandbox: Sandbox,
    pub coordinator: Option<Running>,
    pub agents: BTreeMap<String, Running>,
    pub links: BTreeMap<String, Relay>,
    /// The link of the commands that people run.
    pub front: Relay,
    pub coordinator_flags: String,
    pub address: Option<SocketAddr>,
    /// For every agent that starts from now on.
    agent_flags: &'static str,
    is_secure: bool,
}

/// Sends a signal by name, such as `STOP`.
pub fn signal(process: &Running, name: &str) {
    let command = format!("kill -{name} {}", process.0.id());
    assert!(std::process::Command::new("sh").args(["-c", &command]).status().unwrap().success());
}

#[track_caller]
pub fn ended(process: &mut Running) -> ExitStatus {
    wait_for("a process to end", || process.0.try_wait().unwrap())
}

/// Writes `NAME.csv` if it is absent, with rows that depend on the name alone.
pub fn write_site(sandbox: &Sandbox, name: &str) {
    if !sandbox.path(&format!("{name}.csv")).exists() {
        let seed = name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(31) + u64::from(byte));
        sandbox.write(&format!("{name}.csv"), payments(300, seed));
    }
}

/// Whether two model files score alike, whatever their summaries say of how they were made.
pub fn are_alike(sandbox: &Sandbox, first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(|name| Model::load(&sandbox.path(name)).unwrap());
    (first.encoding, first.stack) == (second.encoding, second.stack)
}

/// The names of the sites in a summary that have this state.
pub fn sites_in(summary: &Value, state: &str) -> Vec<String> {
    let sites = summary["sites"].as_array().unwrap().iter().filter(|site| site["state"] == state);
    sites.map(|site| site["name"].as_str().unwrap().to_owned()).collect()
}

impl Federation {
    /// Starts a coordinator with `flags`, and waits until an agent is connected for each of `sites`.
    pub fn start(flags: &str, sites: &[&str]) -> Self {
        Self::start_with(flags, "", sites)
    }

    /// The same with exact sums, which give the model that the sites' files give on one machine.
    pub fn exact(flags: &str, sites: &[&str]) -> Self {
        Self::start_with(flags, "--sums exact", sites)
    }

    fn start_with(flags: &str, agent_flags: &'static str, sites: &[&str]) -> Self {
        let mut federation = Self {
            sandbox: Sandbox::new(),
            coordinator: None,
            agents: BTreeMap::new(),
            links: BTreeMap::new(),
            front: Relay::new(None),
            coordinator_flags: flags.into(),
            address: None,
            agent_flags,
            is_secure: !flags.contains("--insecure"),
        };
        federation.start_coordinator();
        sites.iter().for_each(|site| federation.start_agent(site, ""));
        federation.await_sites(sites);
        federation
    }

    pub fn start_coordinator(&mut self) {
        let line = format!("coordinator --state hub --listen 127.0.0.1:0 {}", self.coordinator_flags);
        let mut process = self.sandbox.start(&line, "hub.log");
        let address = wait_for("the coordinator to listen", || {
            let log = self.sandbox.read("hub.log");
            assert!(process.0.try_wait().unwrap().is_none(), "the coordinator ended: {log}");
            let mut entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            entries.find(|entry| entry["message"] == "listening")?["address"].as_str()?.parse().ok()
        });
        self.coordinator = Some(process);
        self.aim(Some(address));
    }

    pub fn kill_coordinator(&mut self) {
        self.aim(None);
        self.coordinator = None;
    }

    fn aim(&mut self, address: Option<SocketAddr>) {
        self.address = address;
        self.links.values().chain([&self.front]).for_each(|relay| relay.change(|link| link.target = address));
    }

    pub fn url(&self, relay: &Relay) -> String {
        format!("{}://{}", if self.is_secure { "https" } else { "http" }, relay.address)
    }

    /// The flags that make a command the admin's.
    pub fn admin(&self) -> String {
        let credentials = if self.is_secure { "--credentials hub/admin.pem" } else { "" };
        format!("--coordinator {} {credentials}", self.url(&self.front))
    }

    /// The flags that make a command that of the holder of a credentials file.
    pub fn holder(&self, file: &str) -> String {
        format!("--coordinator {} --credentials {file}", self.url(&self.front))
    }

    pub fn invite(&self, name_and_flags: &str) -> String {
        self.sandbox.run(&format!("invite {name_and_flags} {}", self.admin())).trim().to_owned()
    }

    /// The arguments of a site's agent, which is invited if it needs to be. Its state is in the folder `NAME`.
    pub fn agent_line(&mut self, name: &str, flags: &str) -> String {
        write_site(&self.sandbox, name);
        let is_new = !self.links.contains_key(name);
        self.links.entry(name.into()).or_insert_with(|| Relay::new(self.address));
        let url = self.url(&self.links[name]);
        let joining = match (self.is_secure, is_new) {
            (true, true) => format!("--invite {}", self.invite(&format!("{name} --url {url}"))),
            (true, false) => String::new(),
            (false, _) => format!("--coordinator {url} --site {name}"),
        };
        format!("agent --state {name} --data {name}.csv --threads 1 {joining} {} {flags}", self.agent_flags)
    }

    /// Kills the site's agent first, if it has one.
    pub fn start_agent(&mut self, name: &str, flags: &str) {
        self.agents.remove(name);
        // So that a test meets the same noise each time.
        if std::fs::DirBuilder::new().mode(0o700).create(self.sandbox.path(name)).is_ok() {
            let key = serde_json::to_string(&Vec::from_iter(name.bytes().cycle().take(32))).unwrap();
            jam_proto::federation::write_secret(&self.sandbox.path(name).join("noise.key"), &key).unwrap();
        }
        let line = self.agent_line(name, flags);
        self.agents.insert(name.into(), self.sandbox.start(&line, &format!("{name}.log")));
    }

    /// Starts an agent anew, and waits until it is connected.
    pub fn restart_agent(&mut self, name: &str, flags: &str) {
        self.start_agent(name, flags);
        self.await_log(&format!("{name}.log"), r#""message":"connected""#);
    }

    #[track_caller]
    pub fn await_log(&self, log: &str, text: &str) {
        wait_for(&format!("`{text}` in {log}"), || self.sandbox.read(log).contains(text).then_some(()));
    }

    pub fn status(&self) -> Value {
        self.sandbox.json(&format!("status {}", self.admin()))
    }

    pub fn job_states(&self) -> Value {
        self.status()["jobs"].as_array().unwrap().iter().map(|job| job["state"].clone()).collect()
    }

    /// Waits until exactly these sites are connected.
    #[track_caller]
    pub fn await_sites(&self, names: &[&str]) {
        let mut wanted = names.to_vec();
        wanted.sort_unstable();
        wait_for(&format!("the sites {names:?}"), || {
            let status = self.status();
            let connected = status["sites"].as_array().unwrap().iter().filter(|site| site["connected"] == true);
            (connected.map(|site| site["name"].clone()).collect::<Value>() == json!(wanted)).then_some(())
        });
    }

    /// The arguments of a [`QUICK`] job named `fraud`, whose model goes to `remote.jam`.
    pub fn train_line(&self, flags: &str) -> String {
        format!("train {} {QUICK} --name fraud --out remote.jam {flags}", self.admin())
    }

    #[track_caller]
    pub fn train(&self, flags: &str) -> Value {
        self.sandbox.json(&self.train_line(flags))
    }

    /// Starts a job, and returns once it stands still because `site`'s link has stalled part of the way through.
    pub fn train_until_stalled(&self, site: &str, flags: &str) -> Running {
        self.links[site].change(|link| link.stall_at = Some(link.sent + 60_000));
        let mut job = self.sandbox.start(&self.train_line(flags), "train.log");
        wait_for("the job to stall", || {
            assert!(job.0.try_wait().unwrap().is_none(), "the job ended: {}", self.sandbox.read("train.log"));
            self.links[site].change(|link| link.is_stalled()).then_some(())
        });
        job
    }

    pub fn release(&self, site: &str) {
        self.links[site].change(|link| link.stall_at = None);
    }

    /// Waits for a job that must succeed, and returns its summary.
    #[track_caller]
    pub fn finish(&self, mut job: Running) -> Value {
        assert!(ended(&mut job).success(), "{}", self.sandbox.read("train.log"));
        json!(Model::load(&self.sandbox.path("remote.jam")).unwrap().summary)
    }

    /// Checks that `remote.jam` is the model that these sites' files give on one machine.
    #[track_caller]
    pub fn assert_same_as_local(&self, sites: &[impl AsRef<str>]) {
        let files: Vec<String> = sites.iter().map(|site| format!("{}.csv", site.as_ref())).collect();
        self.sandbox.run(&format!("train {} {QUICK} --out local.jam", files.join(" ")));
        assert!(are_alike(&self.sandbox, "remote.jam", "local.jam"), "{files:?} give another model");
    }

    /// How many times the site's running agent has begun a job.
    pub fn attempts_at(&self, site: &str) -> usize {
        self.sandbox.read(&format!("{site}.log")).matches("job started").count()
    }

    /// That of a model file on fresh rows.
    pub fn log_loss(&self, model: &str) -> f64 {
        self.sandbox.write("fresh.csv", payments(3000, 99));
        self.sandbox.json(&format!("evaluate {model} fresh.csv"))["log_loss"].as_f64().unwrap()
    }

    /// Checks that `remote.jam`, from a guarded job, is nearly as good as one on these sites' files on one machine.
    #[track_caller]
    pub fn assert_near_local(&self, sites: &[impl AsRef<str>]) {
        let files: Vec<String> = sites.iter().map(|site| format!("{}.csv", site.as_ref())).collect();
        self.sandbox.run(&format!("train {} {QUICK} --sums guarded --out local.jam", files.join(" ")));
        let [remote, local] = ["remote.jam", "local.jam"].map(|model| self.log_loss(model));
        assert!(remote < LOSS_MARGIN * local, "a log loss of {remote}, where {files:?} give {local}");
    }

    /// The status and body of an HTTP call that scores one row with the model `fraud`.
    pub fn score(&self, key: Option<&str>) -> (u16, Value) {
        let row = json!({"rows": [{"amount": 200, "age": 25, "city": "Malmö", "channel": "web"}]});
        self.post("hub/authority.pem", key, &row).unwrap()
    }

    pub fn post(&self, trusted: &str, key: Option<&str>, body: &Value) -> std::io::Result<(u16, Value)> {
        let (status, reply) = self.call(trusted, "POST /v1/models/fraud/score", key, &body.to_string())?;
        Ok((status, serde_json::from_str(&reply).unwrap()))
    }

    /// Under TLS it trusts only the certificate in the file `trusted`, and checks the host as any client would.
    pub fn call(&self, trusted: &str, target: &str, key: Option<&str>, body: &str) -> std::io::Result<(u16, String)> {
        use std::io::{Read, Write};

        use jam_scoring::rustls::pki_types::pem::PemObject;
        use jam_scoring::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

        let key = key.map(|key| format!("Authorization: Bearer {key}\r\n")).unwrap_or_default();
        let request = format!(
            "{target} HTTP/1.1\r\nHost: hub\r\nConnection: close\r\n{key}\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut socket, mut reply) = (std::net::TcpStream::connect(self.front.address)?, String::new());
        if self.is_secure {
            let mut roots = RootCertStore::empty();
            roots.add(PemObject::from_pem_file(self.sandbox.path(trusted)).unwrap()).unwrap();
            let config = ClientConfig::builder_with_provider(jam_scoring::crypto_provider());
            let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
            let client = ClientConnection::new(config.with_no_client_auth().into(), "localhost".try_into().unwrap());
            let mut stream = StreamOwned::new(client.unwrap(), socket);
            stream.write_all(request.as_bytes())?;
            stream.read_to_string(&mut reply)?;
        } else {
            socket.write_all(request.as_bytes())?;
            socket.read_to_string(&mut reply)?;
        }
        Ok((reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned()))
    }
}
