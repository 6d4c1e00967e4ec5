//! Carries gRPC calls. Messages stay bytes until they reach the thread that answers them, since decoding a huge one
//! on a network thread would hold up other calls.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use bytes::{Buf, BufMut, Bytes};
use futures_util::{Stream, StreamExt, stream};
use prost::Message;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder, EncodeBody, EncodeBuf, Encoder};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::{Code, Status, Streaming};

use crate::Service;
use crate::limits::{MAX_REQUEST_BYTES, UPLOAD_TIME};
use crate::refusal::Refusal;
use crate::room::Claim;
use crate::service::Call;

/// A flag and a length come before each message.
const FRAME_HEADER_BYTES: usize = 5;

pub type Handler<In, Out> = fn(&mut Call<'_>, In) -> Result<Out, Refusal>;

pub fn unary<In, Out>(api: &'static str, handle: Handler<In, Out>) -> MethodRouter<Arc<Service>>
where
    In: Message + Default + 'static,
    Out: Message + 'static,
{
    route(api, move |mut incoming| async move {
        let whole = async { Ok((incoming.next().await?, incoming.next().await?)) };
        let whole = tokio::time::timeout(UPLOAD_TIME, whole).await;
        let (Some(request), None) = whole.unwrap_or_else(|_| Err(incoming.service.refused(api, Refusal::TooSlow)))?
        else {
            return Err(Status::invalid_argument("this call takes exactly one request"));
        };
        let reply = incoming.answer(request, handle).await?;
        Ok(stream::iter([Ok(reply)]))
    })
}

/// Answers anyone, as a health check does.
pub fn open<Out: Message + 'static>(reply: fn(&Service) -> Out) -> MethodRouter<Arc<Service>> {
    // Replying before the request has ended would reset the stream, which some clients report as a failure.
    post(async move |State(service): State<Arc<Service>>, _request: Bytes| {
        send(stream::iter([Ok(reply(&service).encode_to_vec().into())]))
    })
}

/// Answers each message in order. `on_refusal` makes the reply to one that is refused.
pub fn streaming<In, Out>(
    api: &'static str,
    handle: Handler<In, Out>,
    on_refusal: fn(Refusal) -> Out,
) -> MethodRouter<Arc<Service>>
where
    In: Message + Default + 'static,
    Out: Message + 'static,
{
    route(api, move |incoming| async move {
        Ok(stream::try_unfold(incoming, move |mut incoming| async move {
            let Some(request) = incoming.next().await? else { return Ok(None) };
            // Credentials can be revoked while a stream is open.
            incoming.service.admit(api, &incoming.head)?;
            let size = request.len() + FRAME_HEADER_BYTES;
            let reply = incoming.answer(request, handle).await;
            incoming.claim.shrink(size);
            // Messages that have already arrived would otherwise keep this thread from its other connections.
            tokio::task::consume_budget().await;
            Ok(Some((reply.unwrap_or_else(|refusal| on_refusal(refusal).encode_to_vec().into()), incoming)))
        }))
    })
}

/// The messages of an admitted call.
struct Incoming {
    service: Arc<Service>,
    api: &'static str,
    head: Parts,
    claim: Arc<Claim>,
    messages: Streaming<Bytes>,
}

impl Incoming {
    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let refusal =
            |status: Status| if status.code() == Code::OutOfRange { Refusal::TooLarge } else { status.into() };
        self.messages.message().await.map_err(|status| self.service.refused(self.api, refusal(status)))
    }

    async fn answer<In, Out>(&mut self, request: Bytes, handle: Handler<In, Out>) -> Result<Bytes, Refusal>
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
    {
        let decode_and_handle = move |call: &mut Call<'_>, request| {
            let request = In::decode(request).map_err(|error| Refusal::Malformed(error.to_string()))?;
            Ok(handle(call, request)?.encode_to_vec().into())
        };
        self.service.answer(self.api, request, self.claim.clone(), decode_and_handle).await
    }
}

/// On the wire a unary call is a stream of one message each way, so one route serves both kinds.
fn route<Replies, Work>(
    api: &'static str,
    respond: impl FnOnce(Incoming) -> Work + Clone + Send + Sync + 'static,
) -> MethodRouter<Arc<Service>>
where
    Replies: Stream<Item = Result<Bytes, Status>> + Send + 'static,
    Work: Future<Output = Result<Replies, Status>> + Send,
{
    post(async move |State(service): State<Arc<Service>>, request: Request| -> Response {
        let (head, body) = request.into_parts();
        if let Err(refusal) = service.admit(api, &head) {
            return refusal.answer(&head.headers);
        }
        if head.headers.get("grpc-encoding").is_some_and(|encoding| encoding != "identity") {
            let status = Status::unimplemented("this server takes no compressed messages; turn compression off");
            return service.refused(api, status.into()).answer(&head.headers);
        }
        let claim = Arc::new(Claim::new(service.room.clone()));
        let body = claimed(body, claim.clone());
        let messages = Streaming::new_request(Verbatim, body, None, Some(MAX_REQUEST_BYTES));
        match respond(Incoming { service: service.clone(), api, head, claim, messages }).await {
            Ok(replies) => service.paced(send(replies)),
            Err(status) => status.into_http(),
        }
    })
}

fn send(replies: impl Stream<Item = Result<Bytes, Status>> + Send + 'static) -> Response {
    let body = EncodeBody::new_server(Verbatim, replies, None, Default::default(), None);
    ([(CONTENT_TYPE, GRPC_CONTENT_TYPE)], Body::new(body)).into_response()
}

/// A body whose bytes are counted against the room as they arrive.
fn claimed(body: Body, claim: Arc<Claim>) -> Body {
    Body::from_stream(body.into_data_stream().map(move |piece| {
        let piece = piece.map_err(|error| Status::from_error(error.into_inner()))?;
        claim.grow(piece.len())?;
        Ok::<_, Status>(piece)
    }))
}

struct Verbatim;

/// Tonic's default is 8 KiB each way, which a one-row call does not need.
fn small_buffers() -> BufferSettings {
    BufferSettings::new(1 << 10, 32 << 10)
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(source.copy_to_bytes(source.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        small_buffers()
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put(message);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        small_buffers()
    }
}
