//! Who is who: invites, certificates, API keys and roles.
//!
//! TLS checks that a certificate comes from the coordinator's authority. Its holder and role are then looked up by
//! its digest, so revoking is forgetting, and applies to the next call on any connection. A renewed certificate also names the
//! first of its line, so that a coordinator which was restored from a backup still knows it.

mod authority;
mod service;
mod tls;

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use axum::http::{Extensions, HeaderMap};
use base64::Engine;
use jam_proto::federation::wire::{Certificate, Holder, Role};
use jam_proto::federation::{Credentials, new_key, unix_time};
use jam_scoring::{Peer, bearer_key};
use ring::digest::{SHA256, digest};
use rusqlite::OptionalExtension;
pub use service::Enrolment;
pub use tls::{ServerCertificates, TlsOptions};
use tonic::{Request, Status};

use self::authority::{Authority, Lineage};
use crate::store::{StateError, Store};

const ADMIN: &str = "admin";
/// Ends the secret of an invite that any number may spend. It is part of what is digested, so no holder can add it.
const REUSABLE: &str = ".reusable";

type Digest = [u8; 32];

fn digest_of(bytes: &[u8]) -> Digest {
    digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

pub fn new_secret() -> String {
    let mut random = [0; 24];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    format!("jam_{}", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(random))
}

struct Grant {
    holder: Holder,
    expires: Option<i64>,
}

impl Grant {
    fn is_valid(&self) -> bool {
        self.expires.is_none_or(|expires| (unix_time() as i64) < expires)
    }
}

/// Decides who may call. Without identities, as under `--insecure`, everyone may.
#[derive(Clone, Default)]
pub struct Access(pub Option<Arc<Identities>>);

impl Access {
    /// The caller, who must have one of `roles`. `None` if there are no identities.
    pub fn require<T>(&self, request: &Request<T>, roles: &[Role]) -> Result<Option<Holder>, Status> {
        self.admit(request.metadata().as_ref(), request.extensions(), roles)
    }

    pub fn admit(
        &self,
        headers: &HeaderMap,
        extensions: &Extensions,
        roles: &[Role],
    ) -> Result<Option<Holder>, Status> {
        let Some(identities) = &self.0 else { return Ok(None) };
        let certificate = extensions.get::<Peer>().and_then(|peer| peer.certificates.first());
        let shown = certificate.map(|certificate| certificate.as_ref()).or(bearer_key(headers).map(str::as_bytes));
        let shown = shown.ok_or_else(|| {
            Status::unauthenticated(
                "this call needs a client certificate, or an API key as `Authorization: Bearer KEY`",
            )
        })?;
        // A certificate is no secret, so its digest must never open a door as a key.
        let holder = identities.holder(shown).or_else(|| identities.holder_by_lineage(certificate?));
        let holder = holder.filter(|holder| certificate.is_some() != (holder.role() == Role::Scorer));
        let holder = holder.ok_or_else(|| {
            Status::unauthenticated("these credentials are unknown, expired or revoked; ask the admin for new ones")
        })?;
        if !roles.contains(&holder.role()) {
            let allowed = roles.iter().map(|role| role.name()).collect::<Vec<_>>().join(" or ");
            let (name, role) = (&holder.name, holder.role().name());
            return Err(Status::permission_denied(format!(
                "this needs the role {allowed}, and {name} has the role {role}"
            )));
        }
        Ok(Some(holder))
    }
}

pub struct Identities {
    store: Arc<Store>,
    authority: Authority,
    /// The address that `admin.pem` carries.
    url: String,
    /// A copy of the table of credentials, since every scoring call consults it.
    grants: RwLock<BTreeMap<Digest, Grant>>,
    /// Held across each change, so that a renewal cannot slip past a revocation.
    changing: std::sync::Mutex<()>,
}

impl Identities {
    pub fn open(store: Arc<Store>, lifetime: Duration, url: String) -> Result<Self, StateError> {
        let authority = Authority::open(&store.folder, lifetime)?;
        let identities = Self { store, authority, url, grants: RwLock::default(), changing: Default::default() };
        identities.reload()?;
        identities.refresh_admin()?;
        Ok(identities)
    }

    fn reload(&self) -> Result<(), StateError> {
        let grants = self.store.rows("SELECT digest, name, role, expires FROM credentials", (), |row| {
            let (digest, name, role, expires) = row.try_into()?;
            Ok((digest, Grant { holder: Holder { name, role }, expires }))
        })?;
        *self.grants.write().expect("no holder panics") = grants.into_iter().collect();
        Ok(())
    }

    fn holder(&self, shown: &[u8]) -> Option<Holder> {
        let grants = self.grants.read().expect("no holder panics");
        grants.get(&digest_of(shown)).filter(|grant| grant.is_valid()).map(|grant| grant.holder.clone())
    }

    /// The first of a certificate's line, with its holder, unless that has been revoked.
    fn first_of_line(&self, certificate: &[u8]) -> Option<(Lineage, Holder)> {
        let (lineage, mut least) = (authority::lineage_in(certificate)?, Digest::default());
        least[..lineage.len()].copy_from_slice(&lineage);
        let grants = self.grants.read().expect("no holder panics");
        let (_, first) = grants.range(least..).next().filter(|(digest, _)| digest.starts_with(&lineage))?;
        Some((lineage, first.holder.clone()))
    }

    /// For a certificate that TLS has verified, and that was issued after the last that the database knows of.
    fn holder_by_lineage(&self, certificate: &[u8]) -> Option<Holder> {
        let is_known = self.grants.read().expect("no holder panics").contains_key(&digest_of(certificate));
        self.first_of_line(certificate).filter(|_| !is_known).map(|(_, holder)| holder)
    }

    /// What the certificate that renews this one is to name.
    fn lineage_after(&self, certificate: &[u8]) -> Lineage {
        let own = || *digest_of(certificate).first_chunk().expect("a digest is longer");
        self.first_of_line(certificate).map_or_else(own, |(lineage, _)| lineage)
    }

    /// Everyone with valid credentials, by name.
    pub fn holders(&self) -> Vec<Holder> {
        let grants = self.grants.read().expect("no holder panics");
        let mut holders: Vec<_> =
            grants.values().filter(|grant| grant.is_valid()).map(|grant| grant.holder.clone()).collect();
        holders.sort_by(|a, b| a.name.cmp(&b.name));
        holders.dedup();
        holders
    }

    /// Until the last of a name's certificates expires.
    pub fn seconds_left(&self, name: &str) -> Option<u64> {
        let grants = self.grants.read().expect("no holder panics");
        let expiries = grants.values().filter(|grant| grant.holder.name == name).filter_map(|grant| grant.expires);
        expiries.max().map(|expires| (expires as u64).saturating_sub(unix_time()))
    }

    fn grant(&self, shown: &[u8], holder: &Holder, expires: Option<u64>) -> Result<(), StateError> {
        // Expired ones stay, since the clock may be wrong and renewed ones go by them.
        let (digest, expires) = (digest_of(shown), expires.map(|expires| expires as i64));
        self.store
            .execute("INSERT INTO credentials VALUES (?, ?, ?, ?)", (digest, &holder.name, holder.role, expires))?;
        self.grants.write().expect("no holder panics").insert(digest, Grant { holder: holder.clone(), expires });
        Ok(())
    }

    fn certify(&self, holder: &Holder, public_key: &[u8], lineage: Option<Lineage>) -> Result<Certificate, StateError> {
        let (der, certificate) = self.authority.issue_client(holder, public_key, lineage)?;
        self.grant(&der, holder, Some(certificate.expires))?;
        tracing::info!(name = holder.name, role = holder.role().name(), "certificate issued");
        Ok(certificate)
    }

    /// Writes a new `admin.pem` if it is absent, revoked or due for renewal.
    pub fn refresh_admin(&self) -> Result<(), StateError> {
        let _changing = self.changing.lock();
        let path = self.store.folder.join("admin.pem");
        let is_good = |admin: &Credentials| {
            let is_known = admin.certificate().is_ok_and(|certificate| self.holder(&certificate).is_some());
            // One that was issued while the clock was ahead is not valid yet.
            let is_from_the_future = admin.expires > unix_time() + self.authority.lifetime.as_secs();
            is_known && !is_from_the_future && unix_time() < admin.renew_after && admin.coordinator == self.url
        };
        if Credentials::load(&path).as_ref().is_ok_and(is_good) {
            return Ok(());
        }
        let key = new_key();
        let certificate =
            self.certify(&Holder { name: ADMIN.into(), role: Role::Admin.into() }, key.public_key_raw(), None)?;
        Credentials::new(self.url.clone(), &key, certificate).save(&path).map_err(StateError::in_file(&path))
    }

    /// For a scorer, its API key. For anyone else, a secret that replaces their earlier invites.
    fn invite(&self, holder: &Holder, valid_seconds: u64, reusable: bool) -> Result<String, Status> {
        let _changing = self.changing.lock();
        let name = &holder.name;
        if self.holders().iter().any(|other| other.name == *name) {
            let advice = "choose another name, or run `jam revoke` first";
            return Err(Status::already_exists(format!("{name} already holds credentials; {advice}")));
        }
        // Whoever held the name before must not come back with a clock that is set back.
        self.store.execute("DELETE FROM credentials WHERE name = ?", [name])?;
        self.reload()?;
        let secret = new_secret() + if reusable && holder.role() != Role::Scorer { REUSABLE } else { "" };
        self.store.change(|database| {
            database.execute("DELETE FROM invites WHERE name = ?", [name])?;
            if holder.role() != Role::Scorer {
                let expires = i64::try_from(unix_time().saturating_add(valid_seconds)).unwrap_or(i64::MAX);
                let row = (digest_of(secret.as_bytes()), name, holder.role, expires);
                database.execute("INSERT INTO invites VALUES (?, ?, ?, ?, NULL)", row)?;
            }
            Ok(())
        })?;
        if holder.role() == Role::Scorer {
            self.grant(secret.as_bytes(), holder, None)?;
        }
        tracing::info!(name, role = holder.role().name(), "invited");
        Ok(secret)
    }

    fn enrol(&self, secret: &str, public_key: &[u8]) -> Result<Certificate, Status> {
        let _changing = self.changing.lock();
        let spend = "UPDATE invites SET public_key = ?2
                     WHERE digest = ?1 AND expires > ?3 AND (?4 OR public_key IS NULL OR public_key = ?2)
                     RETURNING name, role";
        let holder = self.store.change(|database| {
            let invite = (digest_of(secret.as_bytes()), public_key, unix_time() as i64, secret.ends_with(REUSABLE));
            database.query_row(spend, invite, |row| Ok(Holder { name: row.get(0)?, role: row.get(1)? })).optional()
        })?;
        let holder = holder.ok_or_else(|| {
            Status::permission_denied(
                "the invite has been used, replaced or revoked, or has expired; ask for a new one",
            )
        })?;
        Ok(self.certify(&holder, public_key, None)?)
    }

    /// Returns whether the name had credentials or an invite.
    fn revoke(&self, name: &str) -> Result<bool, StateError> {
        let changing = self.changing.lock();
        let forgotten = self.store.change(|database| forget(database, name))?;
        self.reload()?;
        drop(changing);
        self.refresh_admin()?;
        Ok(forgotten > 0)
    }
}

/// Deletes all that lets a name in, and returns how many rows that was.
pub fn forget(database: &rusqlite::Connection, name: &str) -> rusqlite::Result<usize> {
    let forget = |table| database.execute(&format!("DELETE FROM {table} WHERE name = ?"), [name]);
    database.execute("DELETE FROM sites WHERE name = ? || '-0'", [name])?;
    Ok(forget("credentials")? + forget("invites")? + forget("sites")?)
}
