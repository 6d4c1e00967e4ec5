//! These need the server that `.ci/s3` starts, whose user `ann` may read.

use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::writer::SerializedFileWriter;

use super::federation::{Federation, are_alike, sites_in};
use super::relay::Relay;
use crate::support::{Running, Sandbox, payments, wait_for};

const BOOSTER: &str = "--label fraud --learners joint-booster --meta none --set joint-booster.trees=20 \
                       --set joint-booster.sample=1";

fn address(variable: &str) -> std::net::SocketAddr {
    ([127, 0, 0, 1], std::env::var(variable).unwrap().parse().unwrap()).into()
}

/// Through the server's own interface, which needs no signature. It may still be starting.
fn upload(key: &str, content: &[u8]) {
    let url = format!("http://{}/buckets/lake/{key}", address("JAM_TEST_FILER_PORT"));
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    wait_for("the store to take a file", || client.put(&url).send(content).ok());
}

/// With nothing of the caller's environment, so that it can reach only this store.
fn reading(sandbox: &Sandbox, line: &str, store: std::net::SocketAddr) -> Command {
    let mut command = sandbox.command(line);
    command.env_clear().env("AWS_ENDPOINT_URL", format!("http://{store}"));
    command.env("AWS_ACCESS_KEY_ID", "ann").env("AWS_SECRET_ACCESS_KEY", "correct-horse");
    command
}

fn outcome(command: &mut Command) -> Result<String, String> {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stdout.contains("horse") && !stderr.contains("horse"), "a key was printed");
    if status.success() { Ok(stdout) } else { Err(stderr) }
}

fn run(sandbox: &Sandbox, line: &str) -> Result<String, String> {
    outcome(&mut reading(sandbox, line, address("JAM_TEST_S3_PORT")))
}

/// The rows of [`payments`].
fn as_parquet(csv: &str, group_rows: usize) -> Vec<u8> {
    let schema = "message payments { required double amount; required double age; required binary city (UTF8); \
                  required binary channel (UTF8); required binary fraud (UTF8); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let rows: Vec<Vec<&str>> = csv.lines().skip(1).map(|line| line.split(',').collect()).collect();
    for rows in rows.chunks(group_rows) {
        let mut group = writer.next_row_group().unwrap();
        for position in 0..5 {
            let (mut column, cells) = (group.next_column().unwrap().unwrap(), rows.iter().map(|row| row[position]));
            let written = if position < 2 {
                column.typed::<DoubleType>().write_batch(
                    &Vec::from_iter(cells.map(|cell| cell.parse().unwrap())),
                    None,
                    None,
                )
            } else {
                column.typed::<ByteArrayType>().write_batch(&Vec::from_iter(cells.map(ByteArray::from)), None, None)
            };
            written.and(column.close()).unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
#[ignore = "needs an S3 server: run .ci/s3"]
fn sixteen_shards_each_fetch_their_share_and_fit_the_booster_of_one_agent() {
    let mut federation = Federation::start("", &[]);
    let parts = [
        ("month=1/a.parquet", as_parquet(&payments(150_000, 1), 5000)),
        ("month=1/b.parquet", as_parquet(&payments(20_000, 2), 20_000)),
        ("month=2/c.csv", payments(60_000, 3).into_bytes()),
        ("month=2/d.csv", payments(40, 4).into_bytes()),
    ];
    parts.iter().for_each(|(key, content)| upload(&format!("payments/{key}"), content));
    upload("payments/_SUCCESS", b"done");
    let stored_bytes: usize = parts.iter().map(|(_, content)| content.len()).sum();

    let stores: Vec<Relay> = (0..16).map(|_| Relay::new(Some(address("JAM_TEST_S3_PORT")))).collect();
    let start = |(store, index): (&Relay, u32)| {
        store.change(|link| link.recording = Some(Vec::new()));
        let line = federation.shard_line(index, 16, "--data s3://lake/payments");
        Running(reading(&federation.sandbox, &line, store.address).stderr(Stdio::null()).spawn().unwrap())
    };
    let _shards: Vec<Running> = stores.iter().zip(0..).map(start).collect();
    let sandbox = &federation.sandbox;
    let summary = sandbox.json(&format!("train {} {BOOSTER} --name fraud --out shards.jam", federation.admin()));
    assert_eq!((summary["rows"].as_u64(), sites_in(&summary, "took part").len()), (Some(230_040), 16));
    run(sandbox, &format!("train s3://lake/payments/ {BOOSTER} --out one.jam")).unwrap();
    assert!(are_alike(sandbox, "shards.jam", "one.jam"));

    // The first shard's share lies within the first file, and is about a sixteenth of all the bytes.
    let requests = String::from_utf8(stores[0].change(|link| link.recording.take()).unwrap()).unwrap();
    let ranges = requests.lines().filter_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    let fetched: usize =
        ranges.map(|(first, last)| 1 + last.parse::<usize>().unwrap() - first.parse::<usize>().unwrap()).sum();
    assert!((stored_bytes / 20..stored_bytes / 8).contains(&fetched), "{fetched} of {stored_bytes}");
    assert!(requests.contains("a.parquet") && !requests.contains("b.parquet") && !requests.contains(".csv"));
}

#[test]
#[ignore = "needs an S3 server: run .ci/s3"]
fn an_object_reads_as_the_same_file_does() {
    let (sandbox, rows) = (Sandbox::new(), payments(20_000, 5));
    sandbox.write("rows.csv", &rows);
    upload("single/rows.csv", rows.as_bytes());
    upload("single/rows.parquet", &as_parquet(&rows, 7000));
    sandbox.run(&format!("train rows.csv {BOOSTER} --out model.jam"));
    for command in ["predict model.jam", "evaluate model.jam"] {
        let expected = sandbox.run(&format!("{command} rows.csv"));
        for object in ["rows.csv", "rows.parquet"] {
            assert_eq!(run(&sandbox, &format!("{command} s3://lake/single/{object}")).unwrap(), expected, "{object}");
        }
    }
}

#[test]
#[ignore = "needs an S3 server: run .ci/s3"]
fn failures_name_their_cause() {
    let sandbox = Sandbox::new();
    upload("delta/part-0.csv", payments(10, 1).as_bytes());
    upload("delta/month=1/part-0.csv", payments(10, 1).as_bytes());
    upload("delta/_delta_log/0.json", b"{}");
    let cases = [
        ("s3://lake/absent", "no such file or folder"),
        ("s3://absent/rows/", "bucket"),
        ("s3://lake/delta", "a Delta table"),
        ("s3://lake/delta/month=1", "a Delta table"),
        ("s3://lake/a//b.csv", "empty part"),
        ("s3://", "malformed"),
    ];
    for (source, words) in cases {
        let message = run(&sandbox, &format!("describe {source}")).unwrap_err();
        assert!(message.contains(source) && message.contains(words), "{message}");
    }
    for source in ["s3://lake/delta/part-0.csv", "s3://lake/delta/"] {
        let mut command = reading(&sandbox, &format!("describe {source}"), address("JAM_TEST_S3_PORT"));
        let message = outcome(command.env("AWS_SECRET_ACCESS_KEY", "wrong-horse")).unwrap_err();
        assert!(message.contains("AWS_SECRET_ACCESS_KEY"), "{message}");
    }
}

/// A store that answers each request, by its first line, with a status and a body.
fn mock_store(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> std::net::SocketAddr {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let head = BufReader::new(&caller).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request = Vec::from_iter(head).swap_remove(0);
            let (status, body) = answer(&request);
            let (length, body) = (body.len(), if request.starts_with("HEAD") { "" } else { &body });
            let _ = write!(
                caller,
                "HTTP/1.1 {status} X\r\nconnection: close\r\netag: \"1\"\r\nlast-modified: Mon, 02 Mar 2026 10:00:00 GMT\r\n\
                 content-range: bytes 0-{}/{length}\r\ncontent-length: {length}\r\n\r\n{body}",
                length.saturating_sub(1)
            );
        }
    });
    address
}

#[test]
fn a_store_that_is_busy_for_seconds_or_refuses_to_describe_a_folder_is_read() {
    let rows = "amount\n1.5\n2\n";
    let listing = format!(
        "<ListBucketResult><Contents><Key>rows/a.csv</Key><Size>{}</Size><ETag>\"1\"</ETag>\
         <LastModified>2026-03-02T10:00:00Z</LastModified></Contents></ListBucketResult>",
        rows.len()
    );
    let first_call = std::sync::OnceLock::new();
    let store = mock_store(move |request| match request {
        _ if first_call.get_or_init(std::time::Instant::now).elapsed().as_secs() < 2 => (503, String::new()),
        _ if request.contains("prefix=rows%2F") || request.contains("prefix=rows/") => (200, listing.clone()),
        _ if request.starts_with("GET /lake/rows/a.csv") => (206, rows.into()),
        _ => (403, String::new()),
    });
    let described = outcome(&mut reading(&Sandbox::new(), "describe s3://lake/rows --json", store)).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&described).unwrap()["files"][0]["rows"], 2);
}
