//! Large messages travel in parts, so that none exceeds gRPC's limit and a slow link shows signs of life.

use bytes::{Bytes, BytesMut};
use prost::Message;

use super::Malformed;
use super::wire::{FromSite, Part, ToSite, from_site, to_site};

pub const PART_BYTES: usize = 256 << 10;
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// A message of the agents' stream, in either direction.
pub trait Envelope: Message + Default {
    fn from_part(part: Part) -> Self;

    fn as_part(&self) -> Option<&Part>;

    /// What to send in its place: itself, if it is small.
    fn split(self) -> Vec<Self> {
        if self.encoded_len() <= PART_BYTES {
            return vec![self];
        }
        let mut rest = Bytes::from(self.encode_to_vec());
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let data = rest.split_to(rest.len().min(PART_BYTES));
            parts.push(Self::from_part(Part { data, last: rest.is_empty() }));
        }
        parts
    }
}

macro_rules! envelope {
    ($message:ident, $module:ident) => {
        impl Envelope for $message {
            fn from_part(part: Part) -> Self {
                $module::Content::Part(part).into()
            }

            fn as_part(&self) -> Option<&Part> {
                if let Some($module::Content::Part(part)) = &self.content { Some(part) } else { None }
            }
        }

        impl From<$module::Content> for $message {
            fn from(content: $module::Content) -> Self {
                Self { content: Some(content) }
            }
        }
    };
}

envelope!(FromSite, from_site);
envelope!(ToSite, to_site);

/// Undoes [`Envelope::split`] for one stream. Other messages may come between the parts.
#[derive(Default)]
pub struct Assembler(BytesMut);

impl Assembler {
    /// The whole message, unless more parts must follow.
    pub fn push<E: Envelope>(&mut self, message: E) -> Result<Option<E>, Malformed> {
        let Some(part) = message.as_part() else { return Ok(Some(message)) };
        if self.0.len() + part.data.len() > MAX_MESSAGE_BYTES {
            return Err(Malformed("a message is larger than 1 GiB"));
        }
        self.0.extend_from_slice(&part.data);
        if !part.last {
            return Ok(None);
        }
        let whole = E::decode(self.0.split().freeze()).ok().filter(|whole| whole.as_part().is_none());
        whole.map(Some).ok_or(Malformed("the parts of a message do not fit together"))
    }
}
