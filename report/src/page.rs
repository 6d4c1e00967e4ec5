//! The frame of every page. Its style and script are inside it, so a page loads nothing.

use std::sync::LazyLock;

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use ring::digest::{SHA256, digest};

const STYLE: &str = include_str!("style.css");
const LIVE_SCRIPT: &str = include_str!("live.js");

fn hash_source(text: &str) -> String {
    format!("'sha256-{}'", base64::engine::general_purpose::STANDARD.encode(digest(&SHA256, text.as_bytes())))
}

/// Allows the one style sheet and nothing else, so markup that slipped into a name could neither run nor call out.
static STILL_POLICY: LazyLock<String> = LazyLock::new(|| {
    format!("default-src 'none'; style-src {}; img-src data:; base-uri 'none'; form-action 'none'", hash_source(STYLE))
});

/// The Content-Security-Policy of a served page, which may also fetch itself again.
pub static SERVED_POLICY: LazyLock<String> = LazyLock::new(|| {
    format!("{}; script-src {}; connect-src 'self'; frame-ancestors 'none'", *STILL_POLICY, hash_source(LIVE_SCRIPT))
});

pub struct Page<'a> {
    pub title: &'a str,
    /// What stands beside the product's name.
    pub bar: Markup,
    pub main: Markup,
    /// Whether it keeps itself up to date.
    pub is_live: bool,
}

impl Page<'_> {
    pub fn render(self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if !self.is_live { meta http-equiv="Content-Security-Policy" content=(*STILL_POLICY); }
                    title { (jam_model::text::printable(self.title)) " · Jamboree" }
                    // Without this a browser asks for /favicon.ico.
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header.bar { div { span.brand { "Jamboree" } (self.bar) } }
                    @if self.is_live { p #stale role="alert" hidden { "The coordinator does not answer, so this page is out of date." } }
                    main { (self.main) }
                    @if self.is_live { script { (PreEscaped(LIVE_SCRIPT)) } }
                }
            }
        };
        page.into_string()
    }
}
