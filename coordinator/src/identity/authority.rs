//! The coordinator's own certificate authority.

use std::io;
use std::path::Path;
use std::time::Duration;

use jam_proto::federation::wire::{Certificate, Holder};
use jam_proto::federation::{new_key, unix_time, write_secret};
use jam_scoring::rustls::pki_types::CertificateDer;
use jam_scoring::rustls::pki_types::pem::PemObject;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SignatureAlgorithm,
};

use crate::store::StateError;

/// Certificates start this long ago, for peers whose clocks are behind.
const CLOCK_SKEW: u64 = 24 * 3600;
const AUTHORITY_LIFETIME: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// The start of the digest of a holder's first certificate. Those that renew it have it in their serial numbers.
pub type Lineage = [u8; 12];

pub fn lineage_in(certificate: &[u8]) -> Option<Lineage> {
    let certificate = CertificateDer::from(certificate);
    webpki::EndEntityCert::try_from(&certificate).ok()?.serial().get(1..)?.first_chunk().copied()
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    pub certificate: CertificateDer<'static>,
    pub lifetime: Duration,
}

struct P256Point<'a>(&'a [u8]);

impl PublicKeyData for P256Point<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

fn parameters(mut parameters: CertificateParams, name: &str, lifetime: Duration) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(unix_time());
    (parameters.not_before, parameters.not_after) = (now - Duration::from_secs(CLOCK_SKEW), now + lifetime);
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn unissued(error: rcgen::Error) -> StateError {
    StateError::Other(format!("a certificate cannot be issued: {error}"))
}

impl Authority {
    /// `authority.key` is written last, so a first start that was cut short is simply done again.
    pub fn open(folder: &Path, lifetime: Duration) -> Result<Self, StateError> {
        let (key_path, path) = (folder.join("authority.key"), folder.join("authority.pem"));
        let mut own = parameters(CertificateParams::default(), "Jamboree authority", AUTHORITY_LIFETIME);
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = match std::fs::read_to_string(&key_path) {
            Ok(pem) => KeyPair::from_pem(&pem).map_err(StateError::in_file(&key_path))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.join("admin.pem").exists() => {
                let key = new_key();
                let pem = own.self_signed(&key).map_err(unissued)?.pem();
                jam_model::write_atomically(&path, |out| out.write_all(pem.as_bytes()))
                    .map_err(StateError::in_file(&path))?;
                write_secret(&key_path, &key.serialize_pem()).map_err(StateError::in_file(&key_path))?;
                key
            }
            Err(error) => return Err(StateError::in_file(&key_path)(format!("{error}; restore it from a backup"))),
        };
        let pem = std::fs::read_to_string(&path).map_err(StateError::in_file(&path))?;
        let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).map_err(StateError::in_file(&path))?;
        Ok(Self { issuer: Issuer::new(own, key), pem, certificate, lifetime })
    }

    pub fn issue_client(
        &self,
        holder: &Holder,
        public_key: &[u8],
        lineage: Option<Lineage>,
    ) -> Result<(CertificateDer<'static>, Certificate), StateError> {
        let (now, seconds) = (unix_time(), self.lifetime.as_secs());
        let purpose = ExtendedKeyUsagePurpose::ClientAuth;
        let mut base = CertificateParams::default();
        // The first byte keeps the number positive and of one length, and the last ones tell renewals apart.
        base.serial_number = lineage.map(|lineage| [&[1][..], &lineage, &public_key[1..8]].concat().into());
        let issued = self.issue(base, &holder.name, purpose, &P256Point(public_key))?;
        let (holder, pem) = (Some(holder.clone()), issued.pem() + &self.pem);
        Ok((issued.into(), Certificate { holder, pem, renew_after: now + seconds / 3, expires: now + seconds }))
    }

    pub fn issue_server(&self, hosts: &[String], key: &KeyPair) -> Result<CertificateDer<'static>, StateError> {
        let hosts = CertificateParams::new(hosts).map_err(unissued)?;
        Ok(self.issue(hosts, "Jamboree coordinator", ExtendedKeyUsagePurpose::ServerAuth, key)?.into())
    }

    fn issue(
        &self,
        base: CertificateParams,
        name: &str,
        purpose: ExtendedKeyUsagePurpose,
        key: &impl PublicKeyData,
    ) -> Result<rcgen::Certificate, StateError> {
        let mut leaf = parameters(base, name, self.lifetime);
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![purpose];
        leaf.use_authority_key_identifier_extension = true;
        leaf.signed_by(key, &self.issuer).map_err(unissued)
    }
}
