//! Callers that speak the protocol themselves, and break its rules.

use jam_proto::federation::wire::agent_service_client::AgentServiceClient;
use jam_proto::federation::wire::{
    Description, Failure, FromSite, Hello, Part, Ready, Reply, Request, Sums, ToSite, from_site, reply, request,
    to_site,
};
use jam_proto::federation::{Dialer, PROTOCOL_VERSION};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use super::federation::{Federation, ended};

struct Impostor(UnboundedSender<FromSite>, Streaming<ToSite>);

fn greeting(site: &str) -> (UnboundedSender<FromSite>, UnboundedReceiverStream<FromSite>) {
    let (outbound, stream) = unbounded_channel();
    outbound.send(from_site::Content::Hello(Hello { site: site.into(), ..Hello::default() }).into()).unwrap();
    (outbound, stream.into())
}

impl Impostor {
    async fn join(federation: &Federation, site: &str, credentials: Option<&str>) -> Result<Self, Status> {
        let address = federation.url(&federation.front).parse().ok();
        let dialer = Dialer::new(address, credentials.map(|file| federation.sandbox.path(file))).unwrap();
        let (outbound, stream) = greeting(site);
        let inbound = AgentServiceClient::new(dialer.connect().await.unwrap()).attend(stream).await?;
        Ok(Self(outbound, inbound.into_inner()))
    }

    async fn next_request(&mut self) -> Request {
        loop {
            if let Some(to_site::Content::Request(request)) = self.1.message().await.unwrap().unwrap().content {
                return request;
            }
        }
    }

    fn reply(&self, request: &Request, content: reply::Content) {
        self.0
            .send(from_site::Content::Reply(Reply { ticket: request.ticket, content: Some(content) }).into())
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_site_cannot_pose_as_another_nor_an_admin_as_a_site() {
    let federation = Federation::start("", &["north"]);
    for (site, credentials) in [("south", "north/site.pem"), ("admin", "hub/admin.pem")] {
        let refusal = Impostor::join(&federation, site, Some(credentials)).await.err().unwrap();
        assert_eq!(refusal.code(), Code::PermissionDenied, "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_protocol_version_is_refused_with_both_named() {
    let federation = Federation::start("--insecure", &[]);
    let mut request = tonic::Request::new(greeting("north").1);
    request.metadata_mut().insert("jam-protocol", 999.into());
    let mut client = AgentServiceClient::connect(federation.url(&federation.front)).await.unwrap();
    let refusal = client.attend(request).await.unwrap_err();
    assert!(refusal.message().contains(&format!("version {PROTOCOL_VERSION} ")) && refusal.message().contains("999"));
}

#[tokio::test(flavor = "multi_thread")]
async fn local_training_admits_only_its_own_agents() {
    let coordinator = tokio::task::block_in_place(jam_coordinator::LocalCoordinator::start).unwrap();
    let url = format!("http://{}", coordinator.address);
    let secrets = [None, Some("1".to_owned()), Some(coordinator.secret.clone())];
    let admitted = std::thread::spawn(move || coordinator.await_sites(1, std::time::Duration::from_secs(120)));
    let mut held = Vec::new();
    for (secret, is_right) in secrets.into_iter().zip([false, false, true]) {
        let connection = Dialer::new(url.parse().ok(), None).unwrap().connect().await.unwrap();
        let (outbound, stream) = greeting("north");
        let mut request = tonic::Request::new(stream);
        secret
            .into_iter()
            .for_each(|secret| drop(request.metadata_mut().insert("jam-secret", secret.parse().unwrap())));
        let outcome = AgentServiceClient::new(connection).attend(request).await;
        assert_eq!(outcome.as_ref().is_err_and(|refusal| refusal.code() == Code::PermissionDenied), !is_right);
        held.push((outbound, outcome));
    }
    assert!(admitted.join().unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_site_that_sends_nonsense_fails_the_job_by_name_and_harms_nothing() {
    let federation = Federation::exact("--insecure", &["north"]);
    let mut impostor = Impostor::join(&federation, "odd", None).await.unwrap();
    let description = Description {
        sums: 2,
        share: 1,
        cohort: 5,
        rows: 100,
        classes: vec!["no".into(), "yes".into()],
        ..Default::default()
    };
    let short = Sums { masked: true, ..Sums::plain(vec![1]) };
    let shouting = Failure { problem: "a\nerror: b\u{1b}[2J".into() };
    let cases = [
        (Some(reply::Content::Sums(short)), "wrong length"),
        (Some(reply::Content::Failure(shouting)), "a error: b"),
        (None, "do not fit"),
    ];
    for (nonsense, word) in cases {
        let mut job = federation.sandbox.start(&federation.train_line("--min-sites 2"), "train.log");
        loop {
            let request = impostor.next_request().await;
            match (request.content.as_ref().unwrap(), &nonsense) {
                (request::Content::Ask(_), _) => {
                    impostor.reply(&request, reply::Content::Description(description.clone()))
                }
                (request::Content::Sum(_), Some(nonsense)) => break impostor.reply(&request, nonsense.clone()),
                (request::Content::Sum(_), None) => {
                    let part = Part { data: vec![0xff; 9].into(), last: true };
                    break impostor.0.send(from_site::Content::Part(part).into()).unwrap();
                }
                _ => impostor.reply(&request, reply::Content::Ready(Ready { key: vec![9; 32].into(), listing: None })),
            }
        }
        assert_eq!(ended(&mut job).code(), Some(1));
        let log = federation.sandbox.read("train.log");
        assert!(log.contains("site odd") && log.contains(word) && !log.contains('\u{1b}'), "{log}");
    }
    federation.await_sites(&["north"]);
    assert_eq!(federation.train("")["rows"], 300);
}
