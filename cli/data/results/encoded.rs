//! A batch of results, encoded cell by cell.

use super::parquet::Cells;

pub enum Encoded {
    Delimited { bytes: Vec<u8>, delimiter: u8 },
    Parquet(Cells),
}

/// Whether a spreadsheet would run the text. `-5` and `-$5` are only numbers and `+` only a sign, but `-R$5` names a cell.
fn is_formula(text: &str) -> bool {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    match text.trim_start_matches(|letter: char| letter.is_whitespace() || letter.is_control()).as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => {
            let has_name = rest.iter().any(|byte| byte.is_ascii_alphabetic() && !b"eE".contains(byte));
            !rest.iter().all(|byte| b",.0123456789".contains(byte))
                && (has_name || jam_table::parse_number(text).is_none())
        }
        _ => false,
    }
}

impl Encoded {
    pub fn text(&mut self, text: &str) {
        match self {
            Self::Parquet(cells) => cells.push_text(text),
            Self::Delimited { bytes, delimiter } => {
                // In some countries a spreadsheet splits at semicolons, and a formula could follow one.
                let is_quoted = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\r' | b'\n'));
                if is_quoted {
                    bytes.push(b'"');
                }
                if is_formula(text) {
                    bytes.push(b'\'');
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
