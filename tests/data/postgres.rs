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
fn tls_checks_the_server() {
    let (sandbox, line) = (Sandbox::new(), format!("describe {}", address("bank?sslmode=require")));
    let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    let authority = std::env::var("JAM_TEST_POSTGRES_AUTHORITY").unwrap();
    assert!(run(&sandbox, &line, query, &[("SSL_CERT_FILE", &authority)]).unwrap().contains("1: true"));
    assert!(run(&sandbox, &line, query, &[]).unwrap_err().contains("SSL_CERT_FILE"));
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
