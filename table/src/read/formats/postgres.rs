//! The result of a PostgreSQL query, copied to a temporary CSV file so that the query runs only once.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Column, Config, NoTls, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::read::{ReadError, limits};

/// A cast would only slow the server down for these. For others it matters: as text, a boolean is `true`, not `t`.
const PRINTED_AS_TEXT: [Type; 11] = [
    Type::INT2,
    Type::INT4,
    Type::INT8,
    Type::FLOAT4,
    Type::FLOAT8,
    Type::NUMERIC,
    Type::TEXT,
    Type::VARCHAR,
    Type::DATE,
    Type::TIMESTAMP,
    Type::TIMESTAMPTZ,
];

/// The server's words can quote a cell, so they stay with the data's owner.
fn failure(problem: &str, error: &(dyn Error + 'static)) -> ReadError {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    ReadError::caused(problem, causes.last().unwrap_or(error))
}

pub(super) fn to_csv(address: &str, query: Option<&str>, header_only: bool) -> Result<File, ReadError> {
    let query =
        query.ok_or_else(|| ReadError::new("say which rows to read, as in --query 'SELECT * FROM payments'"))?;
    let query = query.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace());
    // Each row is a message, and the blocking client would enter a runtime, with system calls, for every one.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(copy(address, query, header_only))
}

async fn copy(address: &str, query: &str, header_only: bool) -> Result<File, ReadError> {
    let mut client = connect(address).await?;
    let failed = |error: tokio_postgres::Error| failure("the query failed; check --query", &error);
    let transaction = client.build_transaction().read_only(true).start().await.map_err(failed)?;
    transaction.batch_execute("SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3").await.map_err(failed)?;
    // Preparing it proves that the query is one whole statement, so it cannot reach outside the brackets below.
    let statement = transaction.prepare(query).await.map_err(failed)?;
    let count = statement.columns().len();
    limits::check_columns(count)?;
    if count == 0 {
        return Err(ReadError::new("the query returns no columns; give --query a SELECT"));
    }
    let mut header = csv::Writer::from_writer(tempfile::tempfile()?);
    header.write_record(statement.columns().iter().map(|column| column.name())).map_err(io::Error::from)?;
    let mut file = BufWriter::with_capacity(64 << 10, header.into_inner().map_err(|error| error.into_error())?);
    if header_only {
        let _ = transaction.rollback().await;
        return Ok(file.into_inner().map_err(io::Error::from)?);
    }
    // Columns go by number, so no name is written into SQL.
    let aliases: Vec<String> = (0..count).map(|position| format!("c{position}")).collect();
    let cast = |(alias, column): (&String, &Column)| {
        if PRINTED_AS_TEXT.contains(column.type_()) { alias.clone() } else { format!("{alias}::text") }
    };
    let casts: Vec<String> = aliases.iter().zip(statement.columns()).map(cast).collect();
    let (casts, aliases) = (casts.join(", "), aliases.join(", "));
    let copy = format!("COPY (SELECT {casts} FROM (\n{query}\n) AS result ({aliases})) TO STDOUT (FORMAT csv)");
    let mut rows = pin!(transaction.copy_out(&copy).await.map_err(failed)?);
    let cut_short =
        |error: tokio_postgres::Error| failure("the query failed before its last row; check --query", &error);
    while let Some(row) = rows.try_next().await.map_err(cut_short)? {
        file.write_all(&row)?;
    }
    // Every row is in, so this only spares the server's log a complaint.
    let _ = transaction.rollback().await;
    Ok(file.into_inner().map_err(io::Error::from)?)
}

async fn start(
    config: &Config,
    tls: impl MakeTlsConnect<Socket, Stream: Send + 'static>,
) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = config.connect(tls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn connect(address: &str) -> Result<Client, ReadError> {
    // The parser's own message could quote a password.
    let mut config: Config = address.parse().map_err(|_| {
        ReadError::new("the address is malformed; write postgres://USER@HOST:PORT/DATABASE?sslmode=require or disable")
    })?;
    if config.get_password().is_some() {
        return Err(ReadError::new("other users can see a password in an address; put it in PGPASSWORD instead"));
    }
    if let Ok(password) = std::env::var("PGPASSWORD") {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(15));
    }
    if config.get_ssl_mode() == SslMode::Prefer {
        // Whoever is on the way could turn a mere preference down, and read the rows.
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback());
        config.ssl_mode(if is_local { SslMode::Disable } else { SslMode::Require });
    }
    if config.get_ssl_mode() == SslMode::Disable {
        return start(&config, NoTls)
            .await
            .map_err(|error| failure("cannot connect; check the address and PGPASSWORD", &error));
    }
    let (tls, _) = MakeRustlsConnect::with_native_certs()
        .map_err(|_| ReadError::new("no certificate authority is known; name the server's in SSL_CERT_FILE"))?;
    start(&config, tls).await.map_err(|error| {
        failure("cannot connect over TLS; check the address, PGPASSWORD, and the authority in SSL_CERT_FILE", &error)
    })
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}
