//! Objects in S3, or in any store that speaks its protocol. The usual `AWS_*` variables say where, and as whom.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
};
use tokio::runtime::Runtime;

use super::ReadError;
use super::lakes::{LOGS, format_marked_by, keeps_deleted_rows};
use super::stored_part::Stream;

/// Allows asking the cloud's metadata service for the machine's credentials, which the library would do unasked.
const INSTANCE_ROLE: &str = "JAM_S3_INSTANCE_ROLE";
/// What a stream fetches at first, at its second go and from then on. Often only a format or a header is wanted.
const HELPINGS: [u64; 3] = [4 << 10, 320 << 10, 8 << 20];

const ODD_KEY: &str = "a key has an empty part, as in `a//b`, which cannot be read; copy it to a key without one";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("s3").enable_all().build();
    runtime.expect("the system can start a thread")
});

/// A request that is under way.
pub(crate) struct Pending<T>(mpsc::Receiver<Result<T, Error>>);

impl<T: Send + 'static> Pending<T> {
    fn start(request: impl Future<Output = Result<T, Error>> + Send + 'static) -> Self {
        let (sender, outcome) = mpsc::channel();
        RUNTIME.spawn(async move { _ = sender.send(request.await) });
        Self(outcome)
    }

    pub fn wait(self) -> io::Result<T> {
        self.0.recv().map_err(io::Error::other)?.map_err(|error| io::Error::other(explain(error)))
    }
}

/// The library's words name the store's address, so they stay with the data's owner.
fn explain(error: Error) -> ReadError {
    let problem = match error {
        Error::Precondition { .. } => return ReadError::changed_while_read(),
        Error::NotFound { .. } => "the store has no such bucket or object; check the address",
        Error::InvalidPath { .. } => ODD_KEY,
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            "the store refuses access; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the bucket's policy"
        }
        // The library does not tell the failures of a listing apart.
        _ => {
            "the store cannot be read; check the bucket's name, AWS_ENDPOINT_URL, AWS_REGION, \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        }
    };
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
    let cause = causes.last().unwrap_or(&error).to_string();
    // After its message, Amazon's store repeats parts of the request, and the session token among them.
    ReadError::caused(problem, cause.split_inclusive("</Message>").next().unwrap_or_default())
}

/// Makes no request.
fn configure(builder: AmazonS3Builder, may_ask_machine: bool) -> Result<AmazonS3Builder, ReadError> {
    use AmazonS3ConfigKey::*;
    let has = |key| builder.get_config_value(&key).is_some_and(|value| !value.is_empty());
    let is_yes = |value: String| ["1", "true", "on", "yes", "y"].contains(&&*value.to_ascii_lowercase());
    let is_public = builder.get_config_value(&SkipSignature).is_some_and(is_yes);
    let is_direct = has(AccessKeyId) || has(SecretAccessKey) || is_public;
    let has_role = (has(WebIdentityTokenFile) && has(RoleArn))
        || has(ContainerCredentialsRelativeUri)
        || (has(ContainerCredentialsFullUri) && has(ContainerAuthorizationTokenFile));
    if !(is_direct || has_role || may_ask_machine) {
        return Err(ReadError::new(format_args!(
            "there are no credentials for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_SKIP_SIGNATURE=true for a public bucket, or {INSTANCE_ROLE}=true for this machine's own role"
        )));
    }
    let endpoint = builder.get_config_value(&S3Endpoint).or(builder.get_config_value(&Endpoint));
    if endpoint.as_ref().is_some_and(|url| !reqwest::Url::parse(url).is_ok_and(|url| url.has_host())) {
        return Err(ReadError::new("AWS_ENDPOINT_URL is malformed; write it like https://HOST:PORT"));
    }
    let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
    // A store that is told to slow down needs seconds to make room.
    let backoff =
        BackoffConfig { init_backoff: Duration::from_secs(1), max_backoff: Duration::from_secs(4), base: 2.0 };
    let retry = RetryConfig { backoff, max_retries: 15, retry_timeout: Duration::from_secs(30) };
    // A bare container has no certificates to load, and a store without TLS needs none.
    let needs_no_certificates = Client(ClientConfigKey::NoSystemCertificates);
    let builder = builder.with_config(needs_no_certificates, (is_plain && is_direct).to_string());
    Ok(builder.with_allow_http(is_plain).with_retry(retry))
}

/// What an `s3://` address names.
pub(super) enum Found {
    One(Object),
    /// Each with its path below the address, in the order in which a folder would list them.
    Many(Vec<(String, Object)>),
}

/// `address` is `BUCKET/KEY`.
pub(super) fn find(address: &str) -> Result<Found, ReadError> {
    let (bucket, key) = address.split_once('/').unwrap_or((address, ""));
    let is_named =
        !bucket.is_empty() && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if is_named && (key.starts_with('/') || key.contains("//")) {
        return Err(ReadError::new(ODD_KEY));
    }
    crate::check_proxy_variables().map_err(ReadError::new)?;
    let path = Path::parse(key).ok().filter(|_| is_named);
    // The address is not repeated, since it may be a `KEY:SECRET@BUCKET`.
    let malformed = "the address is malformed; write s3://BUCKET/FOLDER or /FILE, and keep keys in the AWS_* variables";
    let path = path.ok_or_else(|| ReadError::new(malformed).in_file("s3://…"))?;
    let may_ask_machine = std::env::var(INSTANCE_ROLE).is_ok_and(|value| value == "true" || value == "1");
    // It fails only if one is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let store = configure(AmazonS3Builder::from_env().with_bucket_name(bucket), may_ask_machine)?.build();
    let store =
        Arc::new(store.map_err(|cause| ReadError::caused("S3 cannot be set up; check the AWS_* variables", cause))?);
    let may_be_object = !key.is_empty() && !key.ends_with('/');
    let search = async move {
        let object = |meta: ObjectMeta| Object { store: store.clone(), meta: meta.into() };
        let mut refusal = None;
        if may_be_object {
            match store.head(&path).await {
                // Some stores answer for a folder as for an empty object.
                Ok(meta) if meta.size > 0 => return Ok(Ok(Found::One(object(meta)))),
                Ok(_) | Err(Error::NotFound { .. }) => {}
                // Amazon says this of a folder to whoever may list only what is in it.
                Err(error @ Error::PermissionDenied { .. }) => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        let listed: Vec<ObjectMeta> = match (store.list(Some(&path)).try_collect::<Vec<_>>().await, refusal) {
            (Ok(listed), refusal) if !listed.is_empty() || refusal.is_none() => listed,
            (_, Some(error)) | (Err(error), None) => return Err(error),
            (Ok(listed), None) => listed,
        };
        if let Some(format) = enclosing_format(&store, &path).await {
            return Ok(Err(keeps_deleted_rows(format)));
        }
        let below = |meta: ObjectMeta| {
            let below = meta.location.as_ref().strip_prefix(path.as_ref())?.trim_start_matches('/').to_owned();
            (meta.size > 0 || below.contains("_started_")).then(|| (below, object(meta)))
        };
        let mut objects: Vec<(String, Object)> = listed.into_iter().filter_map(below).collect();
        objects.sort_by(|a, b| a.0.split('/').cmp(b.0.split('/')));
        Ok(Ok(Found::Many(objects)))
    };
    Pending::start(search).wait()?
}

/// The format of a table that the folder lies within, as far as the folders above it may be listed.
async fn enclosing_format(store: &AmazonS3, folder: &Path) -> Option<&'static str> {
    let parts = Vec::from_iter(folder.parts());
    for depth in 0..parts.len() {
        let beside_data = (parts[depth].as_ref() == "data").then_some("metadata");
        for marker in LOGS.into_iter().chain(beside_data) {
            let place = Path::from_iter(parts[..depth].iter().cloned().chain([marker.into()]));
            let mut found = store.list(Some(&place)).take(100);
            while let Some(Ok(meta)) = found.next().await {
                if let Some(format) = meta.location.as_ref().split('/').skip(depth).find_map(format_marked_by) {
                    return Some(format);
                }
            }
        }
    }
    None
}

#[derive(Clone)]
pub(crate) struct Object {
    store: Arc<AmazonS3>,
    meta: Arc<ObjectMeta>,
}

impl Object {
    pub fn size(&self) -> u64 {
        self.meta.size
    }

    /// Changes whenever the object does.
    pub fn tag(&self) -> Option<String> {
        self.meta.e_tag.clone()
    }

    /// Fails if the object has been replaced since it was listed. `range` must not be empty.
    pub fn fetch(&self, range: Range<u64>) -> Pending<Bytes> {
        let (store, meta) = (self.store.clone(), self.meta.clone());
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.tag());
        Pending::start(async move { store.get_opts(&meta.location, options).await?.bytes().await })
    }

    pub fn stream(&self, range: Range<u64>) -> Stream {
        Box::new(Download { object: self.clone(), unasked: range, asked: 0, next: None, held: Bytes::new() })
    }
}

/// Once it is clearly being read through, it fetches the next helping while the last is parsed.
struct Download {
    object: Object,
    unasked: Range<u64>,
    /// How many helpings have been asked for.
    asked: usize,
    next: Option<Pending<Bytes>>,
    held: Bytes,
}

impl Download {
    fn ask(&mut self) -> Option<Pending<Bytes>> {
        let Range { start, end } = self.unasked;
        self.unasked.start = end.min(start + HELPINGS[self.asked.min(HELPINGS.len() - 1)]);
        self.asked += 1;
        (start < end).then(|| self.object.fetch(start..self.unasked.start))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() {
            let Some(helping) = self.next.take().or_else(|| self.ask()) else { return Ok(0) };
            if self.asked >= HELPINGS.len() {
                self.next = self.ask();
            }
            self.held = helping.wait()?;
        }
        (&mut self.held).reader().read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(settings: &[(&str, &str)], may_ask_machine: bool) -> Result<(), String> {
        let set =
            |builder: AmazonS3Builder, (key, value): &(&str, &str)| builder.with_config(key.parse().unwrap(), *value);
        let builder = settings.iter().fold(AmazonS3Builder::new(), set);
        configure(builder, may_ask_machine).map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn the_machines_own_role_is_used_only_on_request() {
        let signed = ["false", "False", "0", "no"].map(|no| [("aws_skip_signature", no)]);
        for partial in [&[][..], &[("aws_role_arn", "reader")]].into_iter().chain(signed.iter().map(|one| &one[..])) {
            assert!(outcome(partial, false).unwrap_err().contains(INSTANCE_ROLE));
            assert_eq!(outcome(partial, true), Ok(()));
        }
        assert_eq!(outcome(&[("aws_skip_signature", "true")], false), Ok(()));
        assert_eq!(outcome(&[("aws_role_arn", "reader"), ("aws_web_identity_token_file", "token")], false), Ok(()));
    }

    #[test]
    fn no_error_repeats_a_secret() {
        let body = "400: <Error><Code>ExpiredToken</Code><Message>Expired.</Message><Token-0>horse</Token-0></Error>";
        let refused = explain(Error::Generic { store: "S3", source: body.into() }).to_string();
        assert!(refused.contains("ExpiredToken") && !refused.contains("horse"), "{refused}");
        let malformed = crate::listing_digest(&["s3://ann:horse/shoe@lake/rows"]).unwrap_err().to_string();
        assert!(malformed.contains("malformed") && !malformed.contains("horse"), "{malformed}");
    }

    #[test]
    fn an_endpoint_needs_its_scheme() {
        let settings = [("aws_access_key_id", "ann"), ("aws_endpoint_url", "localhost:9000")];
        assert!(outcome(&settings, false).unwrap_err().contains("AWS_ENDPOINT_URL"));
    }
}
