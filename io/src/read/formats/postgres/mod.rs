//! The result of a PostgreSQL query, copied to a temporary CSV file so that the query runs only once.

mod address;
mod tls;

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::pin::pin;

use futures_util::TryStreamExt;
use jam_table::ColumnType;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{Client, Config, NoTls, Socket};

use self::address::Address;
use crate::read::{ReadError, limits};

/// The file, and the type of each of its columns where the server's settles it.
type Copy = (File, Vec<Option<ColumnType>>);

/// What selects a column in a spelling that is read as its value, and the column's type.
fn selection(alias: &str, stored: &Type) -> (String, Option<ColumnType>) {
    let as_text = format!("{alias}::text");
    match stored.kind() {
        Kind::Domain(inner) => return selection(alias, inner),
        Kind::Enum(_) => return (as_text, Some(ColumnType::Category)),
        _ => {}
    }
    let (selected, column_type) = match *stored {
        Type::INT2 | Type::INT4 | Type::INT8 | Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => {
            (alias.into(), ColumnType::Number)
        }
        Type::MONEY => (format!("{alias}::numeric"), ColumnType::Number),
        Type::INTERVAL => (format!("extract(epoch FROM {alias})"), ColumnType::Number),
        // `infinity` stands for "never".
        Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            (format!("CASE WHEN isfinite({alias}) THEN {alias} END"), ColumnType::Time)
        }
        Type::TEXT | Type::VARCHAR => (alias.into(), ColumnType::Category),
        // As text, a boolean is `true`, not `t`.
        Type::BOOL | Type::BPCHAR | Type::UUID => (as_text, ColumnType::Category),
        _ => return (as_text, None),
    };
    // Whole numbers may be dates or codes, which their digits show.
    (selected, Some(column_type).filter(|_| !matches!(*stored, Type::INT4 | Type::INT8)))
}

/// The server's words can quote a cell, so they stay with the data's owner.
fn failure(problem: &str, error: &(dyn Error + 'static)) -> ReadError {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    ReadError::caused(problem, causes.last().unwrap_or(error))
}

pub(super) fn to_csv(address: &str, query: Option<&str>, header_only: bool) -> Result<Copy, ReadError> {
    let query =
        query.ok_or_else(|| ReadError::new("say which rows to read, as in --query 'SELECT * FROM payments'"))?;
    let query = query.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace());
    // Each row is a message, and the blocking client would enter a runtime, with system calls, for every one.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(copy(address, query, header_only))
}

async fn copy(address: &str, query: &str, header_only: bool) -> Result<Copy, ReadError> {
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
    // Columns go by number, so no name is written into SQL.
    let aliases: Vec<String> = (0..count).map(|position| format!("c{position}")).collect();
    let select = |(alias, column): (&String, &tokio_postgres::Column)| selection(alias, column.type_());
    let (casts, types): (Vec<String>, Vec<_>) = aliases.iter().zip(statement.columns()).map(select).unzip();
    if header_only {
        let _ = transaction.rollback().await;
        return Ok((file.into_inner().map_err(io::Error::from)?, types));
    }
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
    Ok((file.into_inner().map_err(io::Error::from)?, types))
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
    let Address { config, checks } = Address::parse(address, |name| std::env::var(name).ok())?;
    let Some(checks) = checks else {
        return start(&config, NoTls)
            .await
            .map_err(|error| failure("cannot connect; check the address and PGPASSWORD", &error));
    };
    let advice = "cannot connect over TLS; check the address, its sslmode and sslrootcert, and PGPASSWORD";
    start(&config, checks.connector()?).await.map_err(|error| failure(advice, &error))
}
