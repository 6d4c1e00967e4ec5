//! A `postgres://` address, with the settings and variables that libpq would take.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Authorities, Checks};
use crate::read::ReadError;

pub struct Address {
    pub config: Config,
    /// `None` for a connection without TLS.
    pub checks: Option<Checks>,
}

impl Address {
    /// `variable` gives what the address leaves out.
    pub fn parse(address: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, ReadError> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let (place, query) = address.split_once('?').unwrap_or((address, ""));
        let (tls_settings, mut settings): (Vec<&str>, Vec<&str>) =
            query.split('&').filter(|pair| !pair.is_empty()).partition(|pair| is_about_checks(pair));
        let setting = |key: &str, name: &str| {
            let written = tls_settings.iter().rev().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
            written.map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned()).or_else(|| variable(name))
        };
        // The parser's own message could quote a password.
        let parse = |settings: &[&str]| {
            let malformed = "the address is malformed; write postgres://USER@HOST:PORT/DATABASE?sslmode=verify-full";
            format!("{place}?{}", settings.join("&")).parse::<Config>().map_err(|_| ReadError::new(malformed))
        };
        let written = parse(&settings)?;
        if written.get_password().is_some() {
            return Err(ReadError::new("other users can see a password in an address; put it in PGPASSWORD instead"));
        }
        let authority = place.split('/').nth(2).unwrap_or_default();
        let has_port =
            authority.rsplit(['@', ']']).next().is_some_and(|host| host.contains(':')) || query.contains("port=");
        let absent = [
            ("host", "PGHOST", written.get_hosts().is_empty()),
            ("user", "PGUSER", written.get_user().is_none()),
            ("dbname", "PGDATABASE", written.get_dbname().is_none()),
            ("options", "PGOPTIONS", written.get_options().is_none()),
            ("application_name", "PGAPPNAME", written.get_application_name().is_none()),
            ("connect_timeout", "PGCONNECT_TIMEOUT", written.get_connect_timeout().is_none()),
        ];
        let given = |(key, name, is_absent): (&str, &str, bool)| {
            Some(format!("{key}={}", utf8_percent_encode(&variable(name).filter(|_| is_absent)?, NON_ALPHANUMERIC)))
        };
        let further = Vec::from_iter(absent.into_iter().filter_map(given));
        settings.extend(further.iter().map(String::as_str));
        let mut config = match variable("PGPORT").filter(|_| !has_port) {
            Some(port) => with_port(place, &settings.join("&"), &port)?,
            None => parse(&settings)?,
        };
        variable("PGPASSWORD").into_iter().for_each(|password| _ = config.password(password));
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(15));
        }
        let usual_file = variable("HOME").map(|home| PathBuf::from(home).join(".postgresql/root.crt"));
        let authorities = match setting("sslrootcert", "PGSSLROOTCERT") {
            Some(name) if name == "system" => Some(Authorities::System),
            named => named.map(PathBuf::from).or(usual_file.filter(|file| file.exists())).map(Authorities::File),
        };
        let checks = choose_tls(&mut config, setting("sslmode", "PGSSLMODE").as_deref(), authorities)?;
        Ok(Self { config, checks })
    }
}

fn is_about_checks(pair: &str) -> bool {
    pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=")
}

/// A host in the address that has no port of its own would get 5432.
fn with_port(place: &str, settings: &str, port: &str) -> Result<Config, ReadError> {
    let mut parts: Vec<String> = place.splitn(4, '/').map(String::from).collect();
    let has_host = !parts[2].is_empty() && !parts[2].ends_with('@');
    let settings = if has_host { settings.to_owned() } else { format!("port={port}&{settings}") };
    parts[2].extend(has_host.then(|| format!(":{port}")));
    let address = format!("{}?{}", parts.join("/"), settings.trim_end_matches('&'));
    address.parse().map_err(|_| ReadError::new("PGPORT is not a port's number"))
}

fn choose_tls(
    config: &mut Config,
    mode: Option<&str>,
    authorities: Option<Authorities>,
) -> Result<Option<Checks>, ReadError> {
    let is_local = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback());
    // libpq's default is `prefer`, which whoever is on the way could turn down, and so read the rows.
    let usual = if is_local && authorities.is_none() { "disable" } else { "verify-full" };
    let trusting =
        |checks_name| Checks { authorities: Some(authorities.clone().unwrap_or(Authorities::System)), checks_name };
    let (ssl_mode, checks) = match mode.unwrap_or(usual) {
        "disable" => (SslMode::Disable, None),
        "allow" | "prefer" => (SslMode::Prefer, Some(Checks { authorities: None, checks_name: false })),
        "require" if authorities.is_none() => {
            (SslMode::Require, Some(Checks { authorities: None, checks_name: false }))
        }
        // The system's authorities vouch for anyone, so with them only the name tells the server from another.
        "require" | "verify-ca" => {
            (SslMode::Require, Some(trusting(!matches!(authorities, Some(Authorities::File(_))))))
        }
        "verify-full" => (SslMode::Require, Some(trusting(true))),
        _ => return Err(ReadError::new("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
    };
    config.ssl_mode(ssl_mode);
    Ok(checks)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(address: &str, variables: &[(&str, &str)]) -> Address {
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        Address::parse(address, variable).unwrap()
    }

    #[test]
    fn variables_fill_in_what_the_address_leaves_out() {
        let variables = [("PGHOST", "db.example"), ("PGPORT", "6543"), ("PGUSER", "a b"), ("PGDATABASE", "cards")];
        let config = parse("postgres://", &variables).config;
        assert_eq!((config.get_hosts(), config.get_ports()), (&[Host::Tcp("db.example".into())][..], &[6543][..]));
        assert_eq!((config.get_user(), config.get_dbname()), (Some("a b"), Some("cards")));
        let config = parse("postgres://ann@other/bank", &variables).config;
        assert_eq!((config.get_hosts().len(), config.get_ports()), (1, &[6543][..]));
        assert_eq!((config.get_user(), config.get_dbname()), (Some("ann"), Some("bank")));
        assert_eq!(parse("postgres://other:1/bank", &variables).config.get_ports(), [1]);
    }

    #[test]
    fn another_machine_is_checked_in_full_unless_told() {
        let checks =
            |address| parse(address, &[]).checks.map(|checks| (checks.authorities.is_some(), checks.checks_name));
        assert_eq!(checks("postgres://db.example/bank"), Some((true, true)));
        assert_eq!(checks("postgres://localhost/bank"), None);
        assert_eq!(checks("postgres://db.example/bank?sslmode=require"), Some((false, false)));
        assert_eq!(checks("postgres://db.example/bank?sslmode=require&sslrootcert=a.pem"), Some((true, false)));
    }
}
