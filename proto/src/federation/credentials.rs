//! Invites, and the credentials files that they are exchanged for.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::tls::Identity;
use super::wire::Certificate;

const TOKEN_PREFIX: &str = "jam1.";
const FILE_VERSION: u32 = 1;

/// Seconds since 1970.
pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}

pub fn new_key() -> rcgen::KeyPair {
    rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("the system has a source of randomness")
}

/// Replaces `path`, whole or not at all, with a file that only its owner can read.
pub fn write_secret(path: &Path, content: &(impl AsRef<[u8]> + ?Sized)) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".jam-").tempfile_in(folder)?;
    draft.write_all(content.as_ref())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    std::fs::File::open(folder)?.sync_all()
}

/// What `jam invite` prints. It has no `Debug`, so that it cannot be logged by accident.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invite {
    pub coordinator: String,
    /// The certificate of the coordinator's authority, in DER.
    pub authority: Vec<u8>,
    pub secret: String,
}

impl Invite {
    pub fn token(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("an invite is plain data");
        format!("{TOKEN_PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
    }

    /// Tells invites apart without giving them away.
    pub fn fingerprint(&self) -> String {
        URL_SAFE_NO_PAD.encode(&digest(&SHA256, self.token().as_bytes()).as_ref()[..12])
    }
}

impl FromStr for Invite {
    type Err = &'static str;

    /// Ignores the line breaks that mail and chat programs add.
    fn from_str(token: &str) -> Result<Self, Self::Err> {
        let token: String = token.split_whitespace().collect();
        let bytes = token.strip_prefix(TOKEN_PREFIX).and_then(|encoded| URL_SAFE_NO_PAD.decode(encoded).ok());
        let invite = bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        invite.ok_or("this is not a whole invite; copy all of what `jam invite` printed, from `jam1.` on")
    }
}

/// A file of one line of JSON and then, in PEM, a private key, its certificate and the authority's certificate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    version: u32,
    pub coordinator: String,
    pub name: String,
    pub role: String,
    pub renew_after: u64,
    pub expires: u64,
    /// The fingerprint of the invite that they came from.
    pub invite: Option<String>,
    #[serde(skip)]
    pem: String,
}

impl Credentials {
    pub fn new(coordinator: String, key: &rcgen::KeyPair, certificate: Certificate) -> Self {
        let Certificate { holder, pem, renew_after, expires } = certificate;
        let holder = holder.unwrap_or_default();
        let (role, pem) = (holder.role().name().to_owned(), key.serialize_pem() + &pem);
        Self { version: FILE_VERSION, coordinator, name: holder.name, role, renew_after, expires, invite: None, pem }
    }

    pub fn load(path: &Path) -> io::Result<Self> {
        // A data file given by mistake may be huge.
        let mut bytes = Vec::new();
        io::copy(&mut io::Read::take(std::fs::File::open(path)?, 1 << 16), &mut bytes)?;
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    pub fn parse(text: &str) -> io::Result<Self> {
        let (header, pem) = text.split_once('\n').ok_or_else(not_credentials)?;
        let credentials = Self { pem: pem.into(), ..serde_json::from_str(header).map_err(|_| not_credentials())? };
        if credentials.version > FILE_VERSION {
            return Err(io::Error::other("a newer release of jam wrote it; upgrade jam"));
        }
        credentials.identity().and(credentials.authority()).map(|_| credentials)
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        write_secret(path, &format!("{}\n{}", serde_json::to_string(self)?, self.pem))
    }

    pub fn certificate(&self) -> io::Result<CertificateDer<'static>> {
        self.nth_certificate(0)
    }

    pub fn authority(&self) -> io::Result<CertificateDer<'static>> {
        self.nth_certificate(1)
    }

    pub(super) fn identity(&self) -> io::Result<Identity> {
        Ok((self.certificate()?, PrivateKeyDer::from_pem_slice(self.pem.as_bytes()).map_err(|_| not_credentials())?))
    }

    fn nth_certificate(&self, position: usize) -> io::Result<CertificateDer<'static>> {
        CertificateDer::pem_slice_iter(self.pem.as_bytes())
            .nth(position)
            .and_then(Result::ok)
            .ok_or_else(not_credentials)
    }
}

fn not_credentials() -> io::Error {
    io::Error::other("it holds no credentials; give the coordinator's admin.pem, or a file that `jam join` wrote")
}
