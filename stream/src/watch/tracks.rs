//! One state for each key, up to a limit on keys.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Detector, Recipe, Row, RowFault, Setup, Verdict, WatchError};
use crate::LEAP_SECONDS;

/// [`Tracks`] of any method.
pub(super) trait Tracker {
    fn details(&self, recipe: &Recipe) -> Vec<String>;

    fn state_bytes(&self) -> usize;

    fn forgotten_keys(&self) -> u64;

    /// The time of the stream's latest row, or NaN.
    fn latest_time(&self) -> f64;

    /// `place` is the key, the row's number in the stream, and the most keys to keep.
    fn step(&mut self, place: (&str, u64, usize), row: Row<'_>, details: &mut [f32]) -> Result<Verdict, RowFault>;

    fn append_to(&self, bytes: Vec<u8>) -> Vec<u8>;
}

#[derive(Serialize, Deserialize)]
struct Track<S> {
    last_row: u64,
    last_time: f64,
    state: S,
}

impl<S> Track<S> {
    fn step<D>(&mut self, detector: &D, number: u64, row: Row<'_>, details: &mut [f32]) -> Result<Verdict, RowFault>
    where
        D: Detector<State = S>,
    {
        if row.time < self.last_time {
            // A stream's very first time has no other to be judged by, and a saved state may hold a mistyped one.
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
            let is_doubtful =
                self.last_row == 0 || (self.last_time > now + LEAP_SECONDS && row.time <= now + LEAP_SECONDS);
            if !is_doubtful || self.last_time - row.time <= LEAP_SECONDS {
                return Err(RowFault::BackInTime);
            }
            self.last_time = f64::NAN;
        }
        let verdict = detector.step(&mut self.state, row, self.last_time, details)?;
        (self.last_row, self.last_time) = (number, self.last_time.max(row.time));
        Ok(verdict)
    }
}

pub(super) struct Tracks<D: Detector> {
    detector: D,
    tracks: HashMap<Box<str>, Track<D::State>>,
    forgotten: u64,
}

impl<D: Detector> Tracks<D> {
    pub fn fit(setup: &Setup<'_>) -> Result<Box<dyn Tracker>, WatchError> {
        Ok(Box::new(Self { detector: D::fit(setup)?, tracks: HashMap::default(), forgotten: 0 }))
    }

    pub fn load(bytes: &[u8]) -> postcard::Result<Box<dyn Tracker>> {
        let (detector, tracks): (D, Vec<(_, _)>) = postcard::from_bytes(bytes)?;
        Ok(Box::new(Self { detector, tracks: tracks.into_iter().collect(), forgotten: 0 }))
    }

    /// Forgets the keys that have been quiet longest. An eighth go at once, which spreads the cost of finding them.
    fn make_room(&mut self, most_keys: usize) {
        let count = self.tracks.len() - most_keys + most_keys.div_ceil(8);
        let mut last_rows: Vec<u64> = self.tracks.values().map(|track| track.last_row).collect();
        let newest_forgotten = *last_rows.select_nth_unstable(count - 1).1;
        self.tracks.retain(|_, track| track.last_row > newest_forgotten);
        self.forgotten += count as u64;
    }
}

impl<D: Detector> Tracker for Tracks<D> {
    fn details(&self, recipe: &Recipe) -> Vec<String> {
        self.detector.details(recipe)
    }

    fn state_bytes(&self) -> usize {
        self.detector.state_bytes()
    }

    fn forgotten_keys(&self) -> u64 {
        self.forgotten
    }

    fn latest_time(&self) -> f64 {
        self.tracks.values().max_by_key(|track| track.last_row).map_or(f64::NAN, |track| track.last_time)
    }

    fn step(&mut self, place: (&str, u64, usize), row: Row<'_>, details: &mut [f32]) -> Result<Verdict, RowFault> {
        let (key, number, most_keys) = place;
        if let Some(track) = self.tracks.get_mut(key) {
            return track.step(&self.detector, number, row, details);
        }
        let mut track = Track { last_row: number, last_time: f64::NAN, state: self.detector.start() };
        let verdict = track.step(&self.detector, number, row, details)?;
        if self.tracks.len() >= most_keys {
            self.make_room(most_keys);
        }
        self.tracks.insert(key.into(), track);
        Ok(verdict)
    }

    fn append_to(&self, bytes: Vec<u8>) -> Vec<u8> {
        // In a fixed order, so that the same rows give the same file.
        let mut tracks: Vec<_> = self.tracks.iter().collect();
        tracks.sort_unstable_by_key(|(_, track)| track.last_row);
        postcard::to_extend(&(&self.detector, tracks), bytes).expect("a vector grows")
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Watch, recipe, row};

    #[test]
    fn a_busy_key_outlives_ever_more_others() {
        let mut watch = Watch::fit(recipe("fado", 1, &["radius=1"]), None, 0).unwrap();
        watch.choices.most_keys = std::num::NonZeroUsize::new(16);
        let mut alarm = |key: &str| watch.step(Some(key), row(&[1.5]), &mut [0.0]).unwrap().alarm;
        assert!(alarm("quiet") && alarm("busy") && !alarm("quiet"));
        assert!((0..1000).all(|other| alarm(&other.to_string()) && !alarm("busy")));
        assert!(alarm("quiet"));
        assert!(watch.forgotten_keys() >= 1003 - 16 && watch.to_bytes().len() < 1000);
    }
}
