//! The state file: `JAMWATCH`, a little-endian `u32` version, the body, and a CRC-32 of all that.
//!
//! The body is the postcard encoding of the choices (since format 2), the recipe, the number of rows seen, the fitted
//! method and each key's state.

use super::{Choices, Method, Recipe, Watch};

const VERSION: u32 = 2;

/// Callers add the name of the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("this is not a state that `jam watch` saved; give --state another name")]
    NotAState,
    #[error("the state has format {0}, and this program reads format {VERSION}; upgrade jam")]
    Newer(u32),
    #[error("the state is cut short or damaged; restore a copy, or remove it to start afresh")]
    Damaged,
}

impl Watch {
    pub const MAGIC: &[u8; 8] = b"JAMWATCH";

    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [Self::MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        let bytes = postcard::to_extend(&(&self.choices, &self.recipe, self.rows), header).expect("a vector grows");
        jam_model::seal(self.tracker.append_to(bytes))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, StateError> {
        if !bytes.starts_with(Self::MAGIC) {
            return Err(StateError::NotAState);
        }
        let (version, body) = jam_model::unseal(bytes).ok_or(StateError::Damaged)?;
        if version > VERSION {
            return Err(StateError::Newer(version));
        }
        let (choices, body) = match version {
            1 => (Choices::default(), body),
            _ => postcard::take_from_bytes(body).map_err(|_| StateError::Damaged)?,
        };
        let ((recipe, rows), rest): ((Recipe, u64), _) =
            postcard::take_from_bytes(body).map_err(|_| StateError::Damaged)?;
        let tracker = Method::named(&recipe.method).and_then(|method| (method.load)(rest).ok());
        Ok(Self { choices, ..Self::new(recipe, tracker.ok_or(StateError::Damaged)?, rows) })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{recipe, row};
    use super::*;

    #[test]
    fn any_damage_is_noticed_and_a_newer_format_is_named() {
        let mut watch = Watch::fit(recipe("fado", 2, &[]), None, 0).unwrap();
        watch.step(Some("gauge"), row(&[1.0, 2.0]), &mut [0.0]).unwrap();
        let bytes = watch.to_bytes();
        assert_eq!(Watch::from_bytes(&bytes).unwrap().to_bytes(), bytes);
        for place in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[place] ^= 4;
            assert!(Watch::from_bytes(&flipped).is_err() && Watch::from_bytes(&bytes[..place]).is_err());
        }
        let newer = jam_model::seal([Watch::MAGIC.as_slice(), &7u32.to_le_bytes()].concat());
        assert_eq!(Watch::from_bytes(&newer).err(), Some(StateError::Newer(7)));
    }
}
