//! These need the server that `.ci/postgres` starts, whose user `ann` has the password below.

use std::process::Output;

use super::*;

const PASSWORD: &str = "correct-horse";

fn address(database_and_settings: &str) -> String {
    format!("postgres://ann@localhost:{}/{database_and_settings}", std::env::var("JAM_TEST_POSTGRES_PORT").unwrap())
}

fn run(sandbox: &Sandbox, line: &str, query: &str, variables: &[(&str, &str)]) -> Result<String, String> {
    let mut command = sandbox.command(line);
    command.args(["--query", query]).env("PGPASSWORD", PASSWORD).envs(variables.iter().copied());
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stdout.contains("horse") && !stderr.contains("horse"), "a password was printed");
    if status.success() { Ok(stdout) } else { Err(stderr) }
}

#[test]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn a_query_trains_the_same_model_as_its_rows_in_a_file() {
    let sandbox = with_model();
    let rows: Vec<String> =
        payments(3000, 1).lines().skip(1).map(|line| format!("('{}')", line.replace(',', "','"))).collect();
    let query = format!(
        "SELECT amount::numeric, age::int, city, channel, fraud FROM (VALUES {}) AS t (amount, age, city, channel, fraud);",
        rows.join(",")
    );
    run(&sandbox, &format!("train {} {QUICK_TRAINING} --out queried.jam", address("bank")), &query, &[]).unwrap();
    assert_eq!(sandbox.run("predict queried.jam rows.csv"), sandbox.run("predict model.jam rows.csv"));
}

#[test]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn types_and_awkward_names_arrive() {
    let sandbox = Sandbox::new();
    sandbox.write("same.csv", "\"a\"\"; --\",ok,at,note,gap\n-1.5,true,2024-03-25 10:11,\"x,\ny\",\n");
    let query = r#"SELECT -1.5::float8 AS "a""; --", true AS ok, timestamp '2024-03-25 10:11' AS at,
                   E'x,\ny' AS note, NULL::int AS gap -- a remark"#;
    let described = run(&sandbox, &format!("describe {} --json", address("bank")), query, &[]).unwrap();
    let described: serde_json::Value = serde_json::from_str(&described).unwrap();
    assert_eq!(described["files"][0]["columns"], sandbox.json("describe same.csv")["files"][0]["columns"]);
}

#[test]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn sslmode_and_the_variables_mean_what_they_do_to_libpq() {
    let (sandbox, authority) = (Sandbox::new(), std::env::var("JAM_TEST_POSTGRES_AUTHORITY").unwrap());
    let is_encrypted = |address: &str, variables: &[(&str, &str)]| {
        let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        run(&sandbox, &format!("describe {address}"), query, variables).ok().map(|said| said.contains("1: true"))
    };
    let mode = |mode: &str| address(&format!("bank?sslmode={mode}"));
    let without_authority =
        ["disable", "prefer", "require", "verify-ca", "verify-full"].map(|name| is_encrypted(&mode(name), &[]));
    assert_eq!(without_authority, [Some(false), Some(true), Some(true), None, None]);
    assert_eq!(is_encrypted(&mode("verify-full"), &[("SSL_CERT_FILE", &authority)]), Some(true));
    // The certificate names `localhost` alone.
    let by_number = |name: &str| mode(&format!("{name}&sslrootcert={authority}")).replace("localhost", "127.0.0.1");
    assert_eq!(["verify-ca", "verify-full"].map(|name| is_encrypted(&by_number(name), &[])), [Some(true), None]);
    let port = std::env::var("JAM_TEST_POSTGRES_PORT").unwrap();
    let variables = [
        ("PGHOST", "localhost"),
        ("PGPORT", &port),
        ("PGUSER", "ann"),
        ("PGDATABASE", "bank"),
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", &authority),
    ];
    assert_eq!(is_encrypted("postgres://", &variables), Some(true));
}

#[test]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn the_servers_types_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("same.csv", "wait,price,closed,code\n90060,1234.5,,12\n");
    let query =
        "SELECT interval '1 day 1:01' AS wait, 1234.5::money AS price, timestamp 'infinity' AS closed, '12' AS code";
    let described = run(&sandbox, &format!("describe {} --json", address("bank")), query, &[]).unwrap();
    let described: serde_json::Value = serde_json::from_str(&described).unwrap();
    assert_eq!(
        described["files"][0]["columns"],
        sandbox.json("describe same.csv --categorical code")["files"][0]["columns"]
    );
}

#[test]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn failures_name_their_cause() {
    let (sandbox, line) = (Sandbox::new(), format!("describe {}", address("bank")));
    let cases = [
        ("SELECT * FROM absent", "\"absent\" does not exist"),
        ("SELECT nextval('counter')", "read-only"),
        ("SELECT 1; SELECT 2", "multiple commands"),
        ("SELECT 1 / (100000 - n) AS x FROM generate_series(1, 100000) AS n", "division by zero"),
    ];
    for (query, words) in cases {
        let message = run(&sandbox, &line, query, &[]).unwrap_err();
        assert!(message.contains("database bank") && message.contains(words), "{message}");
    }
    assert!(run(&sandbox, &line, "SELECT 1", &[("PGPASSWORD", "wrong-horse")]).unwrap_err().contains("PGPASSWORD"));
}

#[test]
fn a_password_in_the_address_is_refused_and_never_printed() {
    for command in ["describe", "train --label fraud --out model.jam"] {
        let line = format!("{command} postgres://ann:{PASSWORD}@localhost/bank");
        assert!(run(&Sandbox::new(), &line, "SELECT 1", &[]).unwrap_err().contains("PGPASSWORD"));
    }
}
