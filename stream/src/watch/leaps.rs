//! Keeps one mistyped year from making every later row of its key late.

use crate::LEAP_SECONDS;

/// Follows the times of the whole stream.
pub(super) struct Leaps {
    /// NaN until there is one, as is `doubted`.
    latest: f64,
    longest_step: f64,
    /// The time of the row before, if that leapt.
    doubted: f64,
    pub count: u64,
}

impl Leaps {
    pub fn after(latest: f64) -> Self {
        Self { latest, longest_step: 0.0, doubted: f64::NAN, count: 0 }
    }

    /// The time to give a row. One that leaps far ahead gets the latest so far, until the next row bears it out.
    pub fn settle(&mut self, time: f64) -> f64 {
        if time.is_nan() {
            return time;
        }
        let step = time - self.latest;
        let is_borne_out = time >= std::mem::replace(&mut self.doubted, f64::NAN) - LEAP_SECONDS;
        if is_borne_out {
            self.count -= 1;
        } else if step > LEAP_SECONDS.max(2.0 * self.longest_step) {
            (self.doubted, self.count) = (time, self.count + 1);
            return self.latest;
        }
        (self.latest, self.longest_step) = (self.latest.max(time), self.longest_step.max(step));
        time
    }
}
