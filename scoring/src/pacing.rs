//! Sends large replies a piece at a time, so that one which nobody reads is counted, and in the end let go.

use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::{Buf, Bytes};
use hyper::body::{Frame, SizeHint};

use crate::room::{ReplyClaim, Room, SMALL_REPLY_BYTES};

/// What is left of a large frame. `None` once its reader has been given up.
type Rest = Mutex<Option<(Bytes, ReplyClaim)>>;

struct Paced {
    body: Body,
    room: Arc<Room>,
    patience: Duration,
    rest: Option<Arc<Rest>>,
}

/// A reader that takes nothing for as long as `patience` loses the reply.
pub fn paced(response: Response, room: &Arc<Room>, patience: Duration) -> Response {
    if response.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_REPLY_BYTES as u64) {
        return response;
    }
    response.map(|body| Body::new(Paced { body, room: room.clone(), patience, rest: None }))
}

fn bytes_left(rest: &Rest) -> usize {
    rest.lock().expect("no holder panics").as_ref().map_or(0, |(bytes, _)| bytes.len())
}

async fn give_up_if_stalled(rest: Weak<Rest>, patience: Duration) {
    let mut before = usize::MAX;
    while let Some(left) = rest.upgrade().map(|rest| bytes_left(&rest)) {
        if left == std::mem::replace(&mut before, left) {
            tracing::warn!(bytes = left, "a reply was not read in time, and is dropped");
            return rest.upgrade().into_iter().for_each(|rest| *rest.lock().expect("no holder panics") = None);
        }
        tokio::time::sleep(patience).await;
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let rest = match self.rest.take() {
            Some(rest) => rest,
            None => {
                let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
                let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
                let Some(large) = data.filter(|data| data.len() > SMALL_REPLY_BYTES) else { return Poll::Ready(frame) };
                let rest = Arc::new(Mutex::new(Some((large.clone(), self.room.hold_reply(large.len())))));
                tokio::spawn(give_up_if_stalled(Arc::downgrade(&rest), self.patience));
                rest
            }
        };
        // A copy, since a piece that waits in the connection's buffer would otherwise keep the whole alive.
        let piece = rest.lock().expect("no holder panics").as_mut().map(|(bytes, _)| {
            let piece = Bytes::copy_from_slice(&bytes[..bytes.len().min(4 * SMALL_REPLY_BYTES)]);
            bytes.advance(piece.len());
            piece
        });
        self.rest = (bytes_left(&rest) > 0).then_some(rest);
        Poll::Ready(Some(piece.map(Frame::data).ok_or_else(|| axum::Error::new("the reply was not read in time"))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.rest.as_deref().map_or(0, bytes_left) as u64;
        self.body.size_hint().exact().map_or_else(SizeHint::new, |bytes| SizeHint::with_exact(bytes + left))
    }
}
