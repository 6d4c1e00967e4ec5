//! The scoring APIs, and the listener that carries them. This crate knows nothing of training or of who is who.
//!
//! Put models in a [`Catalog`], make a [`Service`] of it, and give its [router](Service::router) to a [`Listener`].

mod api;
mod catalog;
mod drift;
mod limits;
mod listener;
mod metrics;
mod pacing;
mod refusal;
mod rows;
mod score_log;
mod served;
mod service;
mod shadow;
mod traffic;
mod warnings;
mod web_pages;

pub use catalog::{Archive, Catalog};
pub use jam_proto::federation::crypto_provider;
pub use limits::lower_thread_priority;
pub use listener::{Listener, ListenerOptions, Peer, stop_signal};
pub use score_log::ScoreLog;
pub use service::{Gate, Service, bearer_key};
pub use shadow::ShadowChoice;
pub use tokio_rustls::rustls;
pub use traffic::{Calls, Traffic};
pub use web_pages::{RELAY_HEADER, has_private_host, refuse_web_pages};
