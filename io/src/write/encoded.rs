//! A batch of results, encoded cell by cell.

use super::Kind;
use super::parquet::Cells;

pub enum Encoded {
    Delimited { bytes: Vec<u8>, delimiter: u8 },
    Parquet(Cells),
}

impl Encoded {
    pub fn text(&mut self, text: &str) {
        match self {
            Self::Parquet(cells) => cells.push_text(text),
            Self::Delimited { bytes, delimiter } => {
                let text = &*jam_table::as_inert_text(text);
                // In some countries a spreadsheet splits at semicolons.
                let is_quoted = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\r' | b'\n'));
                if is_quoted {
                    bytes.push(b'"');
                }
                if is_quoted && text.contains('"') {
                    bytes.extend_from_slice(text.replace('"', "\"\"").as_bytes());
                } else {
                    bytes.extend_from_slice(text.as_bytes());
                }
                if is_quoted {
                    bytes.push(b'"');
                }
                bytes.push(*delimiter);
            }
        }
    }

    /// A cell of a column of that `kind`, from its text as programs write it.
    pub fn cell(&mut self, text: &str, kind: Kind) {
        let (Self::Parquet(cells), false) = (&mut *self, kind == Kind::Text) else { return self.text(text) };
        let text = text.trim();
        // Each is kept in 64 bits until it is written.
        cells.wholes.push(match kind {
            _ if text.is_empty() => None,
            Kind::Truth => Some(text.eq_ignore_ascii_case("true").into()),
            Kind::Time => {
                jam_table::parse_time(text).filter(|time| !time.is_nan()).map(|time| (time * 1e6).round() as i64)
            }
            Kind::Double => text.parse::<f64>().ok().map(|number| number.to_bits().cast_signed()),
            _ => text.parse().ok(),
        });
    }

    /// NaN is an empty cell.
    pub fn number(&mut self, number: f32) {
        match self {
            Self::Parquet(cells) => cells.numbers.push(number),
            Self::Delimited { bytes, delimiter } => {
                // Most fraud rates are 0.
                if number.to_bits() == 0 {
                    bytes.extend_from_slice(b"0.0");
                } else if !number.is_nan() {
                    bytes.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
                }
                bytes.push(*delimiter);
            }
        }
    }

    /// For a column of [whole numbers](super::Kind::Whole). `None` is an empty cell.
    pub fn whole(&mut self, number: impl Into<Option<u64>>) {
        let number = number.into();
        match self {
            Self::Parquet(cells) => cells.wholes.push(number.map(u64::cast_signed)),
            Self::Delimited { bytes, delimiter } => {
                match number {
                    Some(digit @ ..10) => bytes.push(b'0' + digit as u8),
                    Some(number) => bytes.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
                    None => {}
                }
                bytes.push(*delimiter);
            }
        }
    }

    pub fn end_row(&mut self) {
        if let Self::Delimited { bytes, .. } = self {
            bytes.pop();
            bytes.push(b'\n');
        }
    }
}
