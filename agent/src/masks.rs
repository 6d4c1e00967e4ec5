//! Pairwise masks that cancel in a total (Bonawitz et al., "Practical Secure Aggregation", 2017, without recovery from
//! drop-outs: when a site is lost, the others mask their sums anew).

use std::collections::BTreeSet;

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use jam_proto::federation::Malformed;
use ring::digest::{SHA256, digest};
use x25519_dalek::{PublicKey, StaticSecret};

/// A site masks with this many neighbours on each side of it in the ring.
const REACH: usize = 4;
const BLOCK_WORDS: usize = 512;

/// One site's keys for one attempt.
pub struct Masks {
    secret: StaticSecret,
    pub public: PublicKey,
    /// Each site's public key, and the seed shared with it once one is needed.
    peers: Vec<(PublicKey, Option<[u8; 32]>)>,
    /// For each site, a number that only shards of one owner have in common.
    owners: Vec<u32>,
    own_position: usize,
    last_sequence: u64,
}

impl Masks {
    pub fn new() -> Self {
        let mut random = [0; 32];
        getrandom::fill(&mut random).expect("the system has a source of randomness");
        let secret = StaticSecret::from(random);
        let public = PublicKey::from(&secret);
        Self { public, secret, peers: Vec::new(), owners: Vec::new(), own_position: 0, last_sequence: 0 }
    }

    pub fn meet(&mut self, keys: &[impl AsRef<[u8]>], owners: &[u32]) -> Result<(), Malformed> {
        let keys = keys.iter().map(|key| key.as_ref().try_into()).collect::<Result<Vec<[u8; 32]>, _>>();
        let keys = keys.map_err(|_| Malformed("a site's key has the wrong length"))?;
        if !self.peers.is_empty() || keys.iter().collect::<BTreeSet<_>>().len() != keys.len() {
            return Err(Malformed("a site's key came twice"));
        }
        if owners.len() != keys.len() {
            return Err(Malformed("the sites' owners do not match their keys"));
        }
        self.owners = owners.to_vec();
        let own = keys.iter().position(|key| key == self.public.as_bytes());
        self.own_position = own.ok_or(Malformed("this site's key is not among the sites' keys"))?;
        self.peers = keys.into_iter().map(|key| (key.into(), None)).collect();
        Ok(())
    }

    /// The first site of each owner in `group`.
    pub fn one_of_each_owner(&self, group: &[u32]) -> Vec<u32> {
        let mut seen = BTreeSet::new();
        let is_first = |site: &u32| self.owners.get(*site as usize).is_some_and(|owner| seen.insert(owner));
        group.iter().copied().filter(is_first).collect()
    }

    /// Those in the ring of all sites, and those in the ring of owners: in the first alone, one owner's shards could
    /// be all of a site's neighbours.
    fn neighbours(&self, group: &[u32]) -> BTreeSet<usize> {
        let mut neighbours = BTreeSet::new();
        for ring in [group, &self.one_of_each_owner(group)] {
            let Some(place) = ring.iter().position(|&site| site as usize == self.own_position) else { continue };
            let steps = (1..ring.len()).filter(|&step| step <= REACH || ring.len() - step <= REACH);
            neighbours.extend(steps.map(|step| ring[(place + step) % ring.len()] as usize));
        }
        neighbours
    }

    /// Masks `sums` for a total over `group`. Each `sequence` selects its own key stream, and is accepted once.
    pub fn apply(&mut self, group: &[u32], sequence: u64, sums: &mut [i64]) -> Result<(), Malformed> {
        if sequence <= self.last_sequence {
            return Err(Malformed("a mask would be used twice"));
        }
        self.last_sequence = sequence;
        let is_sound = group.is_sorted_by(|a, b| a < b) && group.iter().all(|&site| (site as usize) < self.peers.len());
        if !is_sound || !group.contains(&(self.own_position as u32)) {
            return Err(Malformed("the sites of a total are not those of the job"));
        }
        for neighbour in self.neighbours(group) {
            let mut stream = ChaCha20Rng::from_seed(self.seed_with(neighbour)?);
            stream.set_stream(sequence);
            let mut block = [0i64; BLOCK_WORDS];
            for sums in sums.chunks_mut(BLOCK_WORDS) {
                stream.fill_bytes(bytemuck::cast_slice_mut(&mut block[..sums.len()]));
                let pairs = sums.iter_mut().zip(block.iter().map(|&mask| i64::from_le(mask)));
                if self.own_position < neighbour {
                    pairs.for_each(|(sum, mask)| *sum = sum.wrapping_add(mask));
                } else {
                    pairs.for_each(|(sum, mask)| *sum = sum.wrapping_sub(mask));
                }
            }
        }
        Ok(())
    }

    fn seed_with(&mut self, neighbour: usize) -> Result<[u8; 32], Malformed> {
        let (key, seed) = &mut self.peers[neighbour];
        if let Some(seed) = seed {
            return Ok(*seed);
        }
        let shared = self.secret.diffie_hellman(key);
        if !shared.was_contributory() {
            return Err(Malformed("a site's key would give a mask that anyone can work out"));
        }
        let mut keys = [self.public.to_bytes(), key.to_bytes()];
        keys.sort_unstable();
        let hash = digest(&SHA256, &[b"jam masks".as_slice(), shared.as_bytes(), keys.as_flattened()].concat());
        Ok(*seed.insert(hash.as_ref().try_into().expect("SHA-256 has 32 bytes")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn federation(size: u32) -> Vec<Masks> {
        owned_by(&Vec::from_iter(0..size))
    }

    fn owned_by(owners: &[u32]) -> Vec<Masks> {
        let mut sites: Vec<Masks> = owners.iter().map(|_| Masks::new()).collect();
        let keys: Vec<PublicKey> = sites.iter().map(|site| site.public).collect();
        sites.iter_mut().for_each(|site| site.meet(&keys, owners).unwrap());
        sites
    }

    #[test]
    fn a_site_among_shards_still_masks_with_the_other_owners() {
        let owners: Vec<u32> = (0..20).map(|site| if site % 10 == 5 { site } else { 0 }).collect();
        let (sites, all) = (owned_by(&owners), Vec::from_iter(0..20));
        assert_eq!(sites[5].one_of_each_owner(&all), [0, 5, 15]);
        assert_eq!(Vec::from_iter(sites[5].neighbours(&all)), [0, 1, 2, 3, 4, 6, 7, 8, 9, 15]);
    }

    #[test]
    fn masks_cancel_over_any_group() {
        let mut sites = owned_by(&[0, 1, 1, 1, 1, 1, 1, 7, 8, 1, 1, 1, 1, 13]);
        let groups: [Vec<u32>; 5] =
            [vec![3, 9], vec![0, 1, 13], (0..9).collect(), (2..12).collect(), (0..14).collect()];
        for (sequence, group) in (1..).zip(groups) {
            let mut total = vec![0i64; 700];
            for &site in &group {
                let mut sums = vec![i64::from(site); 700];
                sites[site as usize].apply(&group, sequence, &mut sums).unwrap();
                assert!(!sums.contains(&site.into()));
                total.iter_mut().zip(sums).for_each(|(total, sum)| *total = total.wrapping_add(sum));
            }
            assert_eq!(total, vec![group.iter().map(|&site| i64::from(site)).sum::<i64>(); 700]);
        }
    }

    #[test]
    fn one_sites_message_looks_like_noise_and_so_does_the_difference_of_two() {
        let site = &mut federation(2)[0];
        let [mut first, mut second] = [vec![0; 8192], vec![0; 8192]];
        site.apply(&[0, 1], 1, &mut first).unwrap();
        site.apply(&[0, 1], 2, &mut second).unwrap();
        let difference: Vec<i64> = first.iter().zip(&second).map(|(a, b)| a.wrapping_sub(*b)).collect();
        for message in [first, difference] {
            let mut counts = [0.0f64; 256];
            message.iter().flat_map(|word| word.to_le_bytes()).for_each(|byte| counts[usize::from(byte)] += 1.0);
            let chi_square: f64 = counts.iter().map(|count| (count - 256.0).powi(2) / 256.0).sum();
            // 255 degrees of freedom give a mean of 255 and a deviation of 23, so chance never reaches this.
            assert!(chi_square < 460.0, "{chi_square}");
        }
    }

    #[test]
    fn what_would_weaken_a_mask_is_refused() {
        let site = &mut federation(3)[0];
        site.apply(&[0, 1], 5, &mut [0]).unwrap();
        for (sequence, group) in [(5, [0, 1]), (4, [0, 1]), (6, [0, 0]), (7, [1, 2]), (8, [0, 3])] {
            assert!(site.apply(&group, sequence, &mut [0]).is_err(), "{sequence}");
        }
        let mut site = Masks::new();
        assert!(site.meet(&[site.public, site.public], &[0, 1]).is_err());
        site.meet(&[site.public.to_bytes(), [0; 32]], &[0, 1]).unwrap();
        assert!(site.apply(&[0, 1], 1, &mut [0]).is_err());
    }
}
