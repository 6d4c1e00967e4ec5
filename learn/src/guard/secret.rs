//! What a site's noise and secret samples are drawn from.

use chacha20::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use ring::hmac;
use serde::Serialize;

const SAMPLED_SHARE: f64 = 0.85;

/// A key that only one site holds, or one that is derived from such a key.
#[derive(Clone, Copy)]
pub struct Secret([u8; 32]);

impl Secret {
    /// `bytes` must come from a secure source, and never leave the site.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// For sites that all belong to whoever knows the seed.
    pub fn of_seed(seed: u64, site: &str) -> Self {
        Self([0; 32]).with(&(seed, site))
    }

    /// Another secret, which is unrelated to this one and to that for any other `context`.
    pub fn with(self, context: &(impl Serialize + ?Sized)) -> Self {
        let message = postcard::to_stdvec(context).expect("a context is plain data");
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), &message);
        Self(signature.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    pub fn random(self) -> ChaCha20Rng {
        ChaCha20Rng::from_seed(self.0)
    }

    /// It tells nothing of the secret, so it may leave the site.
    pub fn number(self) -> u64 {
        u64::from_le_bytes(*self.with("number").0.first_chunk().expect("it has 32 bytes"))
    }

    /// Draws from the standard normal distribution.
    pub fn noise(self) -> impl FnMut() -> f64 {
        let mut random = self.random();
        move || random.sample(rand_distr::StandardNormal)
    }
}

/// Keeps most of `rows`. Two jobs that differ in one row draw different samples, so what is made from these differs by
/// far more than that row.
pub fn secret_sample(rows: &mut Vec<u32>, secret: Secret) {
    let mut random = secret.with("sample").random();
    rows.retain(|_| random.random_bool(SAMPLED_SHARE));
}
