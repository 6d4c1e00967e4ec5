//! The scoring APIs, and the listener that carries them. This crate knows nothing of training or of who is who.
//!
//! Put models in a [`Catalog`], make a [`Service`] of it, and give its [router](Service::router) to a [`Listener`].

mod api;
mod catalog;
mod limits;
mod listener;
mod metrics;
mod pacing;
mod refusal;
mod room;
mod score_log;
mod served;
mod service;
mod shadow;
mod traffic;
mod web_pages;

pub use catalog::{Archive, Catalog};
pub use jam_proto::federation::crypto_provider;
pub use listener::{Listener, ListenerOptions, Peer, stop_signal};
pub use room::lower_thread_priority;
pub use score_log::ScoreLog;
pub use served::meter::Calls;
pub use service::{Gate, Service, bearer_key};
pub use shadow::ShadowChoice;
pub use tokio_rustls::rustls;
pub use traffic::Traffic;
pub use web_pages::{RELAY_HEADER, has_private_host, refuse_web_pages};
