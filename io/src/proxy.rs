//! The variables that name a proxy. The HTTP libraries pass over one that they cannot read, and connect directly.

use hyper_util::client::proxy::matcher::Matcher;

/// An error if a proxy is named in a way that would be passed over.
pub fn check_proxy_variables() -> Result<(), String> {
    for name in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"] {
        let Some(value) = std::env::var_os(name) else { continue };
        if value.to_str().is_none_or(|value| Matcher::builder().https(value).build_strict().is_err()) {
            // Its value may hold a password.
            return Err(format!(
                "{name} is malformed; write it like http://HOST:PORT, with any sign in a password percent-encoded"
            ));
        }
    }
    Ok(())
}
