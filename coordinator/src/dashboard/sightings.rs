//! When each site's health last changed, and how often its link has broken.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use jam_report::dashboard::Health;

use crate::sites::{Presence, Sites};

#[derive(Clone, Copy)]
pub struct Sighting {
    pub health: Health,
    pub since: Instant,
    pub broken_links: u64,
}

pub struct Sightings {
    /// Of a site that has not been seen since the coordinator started.
    unseen: Sighting,
    seen: Mutex<BTreeMap<String, Sighting>>,
}

impl Sightings {
    /// Keeps itself up to date from now on.
    pub fn follow(sites: &Sites) -> Arc<Self> {
        let unseen = Sighting { health: Health::Offline, since: Instant::now(), broken_links: 0 };
        let sightings = Arc::new(Self { unseen, seen: Mutex::default() });
        let (follower, mut presence) = (sightings.clone(), sites.watch());
        presence.mark_changed();
        tokio::spawn(async move {
            while presence.changed().await.is_ok() {
                follower.update(&presence.borrow_and_update());
            }
        });
        sightings
    }

    pub fn of(&self, site: &str) -> Sighting {
        self.seen.lock().expect("no holder panics").get(site).copied().unwrap_or(self.unseen)
    }

    fn update(&self, presence: &BTreeMap<String, Presence>) {
        let mut seen = self.seen.lock().expect("no holder panics");
        for name in BTreeSet::from_iter(seen.keys().chain(presence.keys()).cloned()) {
            let health = match presence.get(&name) {
                Some(Presence::Connected(_)) => Health::Connected,
                Some(Presence::Away(_)) => Health::Reconnecting,
                None => Health::Offline,
            };
            let sighting = seen.entry(name).or_insert(self.unseen);
            let (was_connected, is_connected) = (sighting.health == Health::Connected, health == Health::Connected);
            // A site that goes from reconnecting to offline has been away all along.
            if was_connected != is_connected {
                sighting.since = Instant::now();
                sighting.broken_links += u64::from(was_connected);
            }
            sighting.health = health;
        }
    }
}
