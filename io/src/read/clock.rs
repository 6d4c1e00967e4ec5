//! The one way in which a column's cells become times, for every command.

use jam_table::cell::{NumberForm, Stated, TimeForm, trim, with_posix_century};
use jam_table::epoch_seconds;
use jam_table::zone::{LocalClock, Offsets};

use super::ReadError;
use super::block::Block;
use super::part::Layout;
use super::reading::{CellReader, Reading};

/// A spreadsheet's day 0 lies this many days before 1970.
const SERIAL_DAYS_TO_1970: f64 = 25_569.0;
const DAY: f64 = 86_400.0;

/// How a column writes its times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clock {
    Dates(TimeForm),
    /// Numbers, and the seconds that 1 stands for. Without that, each one's size tells seconds from their fractions.
    Count(NumberForm, Option<f64>),
    /// A spreadsheet's days.
    SerialDates(NumberForm),
    /// Numbers that may be a spreadsheet's days, which only the user can tell.
    DaysOrSeconds,
}

impl Clock {
    /// `text` must be trimmed.
    pub fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Dates(form) => form.parse(text),
            Self::Count(form, Some(unit)) => Some(form.parse(text)? * unit),
            Self::Count(form, None) => form.parse(text).map(epoch_seconds),
            // To the millisecond, since a day's fraction is seldom exact.
            Self::SerialDates(form) => Some(((form.parse(text)? - SERIAL_DAYS_TO_1970) * DAY * 1e3).round() / 1e3),
            Self::DaysOrSeconds => None,
        }
    }

    /// Whether its times lie in the calendar, and are not counted from some moment of their own.
    pub fn gives_dates(self) -> bool {
        matches!(self, Self::Dates(_) | Self::SerialDates(_))
    }
}

/// Consecutive times, as their cells show them.
#[derive(Default)]
pub(crate) struct Stamps {
    /// Seconds since 1970. NaN is missing.
    pub written: Vec<f64>,
    /// The rows that state how far their clock is ahead of UTC, and by how many seconds.
    pub offsets: Vec<(usize, i32)>,
    pub stored_zone: Option<String>,
    /// Whether some name a zone whose offset is not known.
    pub has_unknown_zone: bool,
}

impl Stamps {
    /// Adds a time that `text` gave under `clock`.
    #[inline]
    pub fn push(&mut self, written: f64, text: &str, clock: Clock) {
        let offset = match clock {
            _ if written.is_nan() => None,
            Clock::Dates(_) => {
                let zone = Stated::by(text);
                self.has_unknown_zone |= matches!(zone, Stated::UnknownName(_));
                zone.offset()
            }
            Clock::Count(..) => Some(0),
            Clock::SerialDates(_) | Clock::DaysOrSeconds => None,
        };
        self.offsets.extend(offset.map(|offset| (self.written.len(), offset)));
        self.written.push(written);
    }

    /// For the spans between them.
    pub fn in_utc(mut self) -> Vec<f64> {
        self.offsets.iter().for_each(|&(row, offset)| self.written[row] -= f64::from(offset));
        self.written
    }

    /// For their hours and days. The error is the row of a time that [needs the zone](LocalClock::NEEDS_ZONE).
    pub fn on(mut self, clock: &LocalClock) -> Result<(Vec<f64>, Offsets), usize> {
        let mut seen = Offsets::default();
        seen.stored = self.stored_zone;
        for (row, offset) in self.offsets {
            seen.note(self.written[row], offset);
            self.written[row] = clock.show(self.written[row], offset).ok_or(row)?;
        }
        Ok((self.written, seen))
    }
}

impl CellReader {
    /// `instead` is given the row, text and error of each cell that cannot be read.
    pub fn stamps(
        &self,
        layout: &Layout,
        block: &Block,
        column: usize,
        clock: Clock,
        mut instead: impl FnMut(usize, &str, ReadError) -> Result<f64, ReadError>,
    ) -> Result<Stamps, ReadError> {
        let heading = &layout.headings[column];
        let is_stored = heading.constant.is_none() && self.missing.is_empty();
        let in_utc = self.options.predates_conventions && block.moments(column).is_some();
        let mut stamps = Stamps::default();
        if let Some(moments) = block.moments(column).filter(|_| is_stored) {
            stamps = moments.stamps();
        } else {
            let cells = layout.cells(block, column, usize::MAX);
            stamps.written.reserve(cells.rows());
            for row in 0..cells.rows() {
                let text = trim(cells.get(row));
                let misfit =
                    || self.misfit(text, Reading::Time(clock)).at_line(cells.line(row)).in_column(&heading.name);
                let mut written = self.value(text, |text| clock.parse(text));
                if self.options.predates_conventions && matches!(clock, Clock::Dates(_)) {
                    written = written.map(|seconds| with_posix_century(seconds, text));
                }
                stamps.push(written.map_or_else(|| instead(row, text, misfit()), Ok)?, text, clock);
            }
        }
        Ok(if in_utc { Stamps { written: stamps.in_utc(), ..Stamps::default() } } else { stamps })
    }
}

/// Refuses a zone whose name is unknown beside other zones, since the spans between such times would be wrong.
pub(super) fn check_zone_names(
    layout: &Layout,
    block: &Block,
    column: usize,
    stamps: &Stamps,
) -> Result<(), ReadError> {
    let cells = layout.cells(block, column, usize::MAX);
    let filled = (0..cells.rows()).filter(|&row| !stamps.written[row].is_nan());
    let mut zones =
        filled.map(|row| (row, Stated::by(trim(cells.get(row))))).filter(|(_, zone)| *zone != Stated::Nothing);
    let Some((_, first)) = zones.next() else { return Ok(()) };
    let is_unknown = |zone| matches!(zone, Stated::UnknownName(_));
    let Some((row, _)) = zones.find(|&(_, zone)| zone != first && (is_unknown(zone) || is_unknown(first))) else {
        return Ok(());
    };
    let problem = "is in another zone than the times above it, and one's name is unknown; write offsets such as +01:00";
    let error = ReadError::about_cell(cells.get(row), problem).at_line(cells.line(row));
    Err(error.in_column(&layout.headings[column].name))
}
