use std::os::unix::fs::PermissionsExt;

use super::{Live, made_up};
use crate::support::Sandbox;

const GAUGES: &str = "at,gauge,x,y\n1,a,3,4\n1,b,0,0.5\n2,a,0.6,0.8\n3,,9,9\n4,b,,2\n5,a,0.6,0.3\n";
const FLAGS: &str = "--key gauge --time at --keep gauge --set fado.radius=1";

/// The first alarm moves the centre of `a` one radius towards (3, 4), to (0.6, 0.8).
const SCORES: [(f32, &str); 6] = [(5.0, "1"), (0.5, "0"), (0.0, "0"), (-1.0, "0"), (2.0, "1"), (0.5, "0")];

#[test]
fn each_key_has_its_own_state() {
    let sandbox = Sandbox::new();
    sandbox.write("gauges.csv", GAUGES);
    let scores = sandbox.run(&format!("watch gauges.csv {FLAGS}"));
    assert_eq!(scores.lines().next(), Some("gauge,score,alarm,radius"));
    for (row, (score, alarm)) in (1..).zip(SCORES) {
        let cells: Vec<&str> = scores.lines().nth(row).unwrap().split(',').collect();
        assert!((cells[1].parse::<f32>().unwrap_or(-1.0) - score).abs() < 1e-6 && cells[2] == alarm, "{scores}");
    }
}

#[test]
fn only_columns_of_numbers_are_watched_unless_others_are_named() {
    let (sandbox, rows) = (Sandbox::new(), "at,note,kind,x\n2024-03-01,,a,3\n2024-03-02,,b,1\n");
    sandbox.write("rows.csv", rows);
    assert_eq!(sandbox.run("watch rows.csv --set fado.radius=1"), "score,alarm,radius\n3.0,1,1.0\n0.0,0,1.0\n");
    let mut live = Live::start(&sandbox, "watch -");
    live.send(rows.trim_end());
    assert_eq!(live.status(), Some(1));
    assert!(sandbox.read("errors").contains("column `note`: the first rows are empty"));
}

#[test]
fn a_signal_or_a_bad_row_saves_the_state_of_the_rows_that_were_answered() {
    let lines: Vec<&str> = GAUGES.split_inclusive('\n').collect();
    for (ending, status) in [("-INT", 0), ("-TERM", 0), ("0,a,1,1", 1), ("2,a,wet,1", 1)] {
        let sandbox = Sandbox::new();
        sandbox.write("gauges.csv", GAUGES);
        sandbox.write("rest.csv", [&lines[..1], &lines[3..]].concat().concat());
        let mut live = Live::start(&sandbox, &format!("watch - {FLAGS} --state gauges.state --bad-rows stop"));
        let first = live.converse(&lines[..3].concat());
        if status == 0 {
            live.signal(ending)
        } else {
            live.send(ending)
        }
        assert_eq!(live.status(), Some(status));
        assert_eq!(sandbox.read("errors").contains("stdin, line 4, column"), status == 1);
        let rest = sandbox.run(&format!("watch rest.csv {FLAGS} --state gauges.state"));
        assert_eq!(first + rest.split_once('\n').unwrap().1, sandbox.run(&format!("watch gauges.csv {FLAGS}")));
    }
}

#[test]
fn stopping_at_a_bad_row_on_a_pipe_leaves_the_scores_and_a_private_state_of_all_above_it() {
    for bad in ["6,a,wet,1", "6,a", "6,4.00001E+18,1,1", "0,a,1,1"] {
        let sandbox = Sandbox::new();
        sandbox.write("gauges.csv", GAUGES);
        let mut live = Live::start(&sandbox, &format!("watch - {FLAGS} --state cut --out scores.csv --bad-rows stop"));
        live.send(&format!("{GAUGES}{bad}\n7,a,1,1"));
        live.close();
        assert_eq!(live.status(), Some(1));
        assert!(sandbox.read("errors").contains("stdin, line 8"), "{}", sandbox.read("errors"));
        assert_eq!(sandbox.read("scores.csv"), sandbox.run(&format!("watch gauges.csv {FLAGS} --state whole")));
        assert_eq!(std::fs::read(sandbox.path("cut")).unwrap(), std::fs::read(sandbox.path("whole")).unwrap());
        assert_eq!(sandbox.path("cut").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_pipe_goes_on_past_each_bad_row_as_if_its_bad_cells_were_empty() {
    let bad_and_blanked = [
        ("6,a,wet,9", "6,a,,9"),
        ("soon,a,1,1", ",a,1,1"),
        ("6,a", ",,,"),
        ("6,a,1,1,1", ",,,"),
        ("6,4.00001E+18,1,1", "6,,1,1"),
        ("0,a,7,7", "0,,7,7"),
    ];
    let (sandbox, flags) = (Sandbox::new(), "--key gauge --time at --columns x,y --keep x --set fado.radius=1");
    let rows = |middle: Vec<&str>| format!("{GAUGES}{}\n8,a,2,1\n", middle.join("\n6,b,1,3\n"));
    let (bad, blanked): (Vec<_>, Vec<_>) = bad_and_blanked.into_iter().unzip();
    let bad = rows(bad);
    sandbox.write("blanked.csv", rows(blanked));
    let expected = sandbox.run(&format!("watch blanked.csv {flags} --state whole")).replacen("\n,8.", "\nwet,8.", 1);
    for is_row_by_row in [true, false] {
        let mut live = Live::start(&sandbox, &format!("watch - {flags} --state {is_row_by_row}"));
        let answers = if is_row_by_row {
            live.converse(&bad)
        } else {
            live.send(bad.trim_end());
            bad.lines().map(|_| live.receive()).collect()
        };
        live.close();
        assert_eq!((answers, live.status()), (expected.clone(), Some(1)));
        let errors = sandbox.read("errors");
        assert!((8..20).step_by(2).all(|line| errors.contains(&format!("bad row: stdin, line {line}"))), "{errors}");
        assert!(errors.contains("went on past 6 bad rows"), "{errors}");
        let state = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
        assert_eq!(state(&is_row_by_row.to_string()), state("whole"));
    }
}

#[test]
fn a_bad_cell_that_arrives_with_the_first_row_costs_only_itself() {
    let cases = [
        ("", "x,y\n1,5\nwet,5\n9,5", "x,y\n1,5\n,5\n9,5"),
        ("--time at", "at,x\n1,5\nsoon,5\n3,9", "at,x\n1,5\n,5\n3,9"),
        ("--time at", "at,x\n20240325,5\nsoon,5\n20240327,9", "at,x\n20240325,5\n,5\n20240327,9"),
    ];
    for (flags, bad, blanked) in cases {
        let (sandbox, flags) = (Sandbox::new(), format!("{flags} --set fado.radius=1"));
        sandbox.write("blanked.csv", blanked);
        let expected = sandbox.run(&format!("watch blanked.csv {flags} --state whole"));
        let mut live = Live::start(&sandbox, &format!("watch - {flags} --state piped --out scores.csv"));
        live.send(bad);
        live.close();
        assert_eq!(live.status(), Some(1));
        assert_eq!(sandbox.read("scores.csv"), expected, "{}", sandbox.read("errors"));
        let state = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
        assert_eq!(state("piped"), state("whole"));
    }
}

#[test]
fn a_bad_line_costs_no_other_in_any_format_and_a_bad_first_row_ends_the_run() {
    let (sandbox, flags) = (Sandbox::new(), "--method smooth --set smooth.prior=0.1 --columns p --out scores.csv");
    sandbox.write("good.csv", "p,note\n0.9,a\n,b\n0.8,c\n");
    sandbox.run(&format!("watch good.csv {flags}"));
    let mut expected: Vec<String> = sandbox.read("scores.csv").lines().map(str::to_owned).collect();
    expected.insert(2, ",0".into());
    for rows in ["p,note\n0.9,a\n0.1\n7,\"two\nlines\"\n0.8,c", "{\"p\":0.9}\n{\"p\":0.\n{\"p\":7}\n{\"p\":0.8}"] {
        let mut live = Live::start(&sandbox, &format!("watch - {flags}"));
        live.send(rows);
        live.close();
        assert_eq!(live.status(), Some(1));
        assert_eq!(sandbox.read("scores.csv").lines().collect::<Vec<_>>(), expected);
        assert!(sandbox.read("errors").contains("7 is not a probability"));
    }
    let mut live = Live::start(&sandbox, &format!("watch - {flags}"));
    live.send("p,note\n7,a\n0.5,b");
    assert_eq!(live.status(), Some(1));
}

#[test]
fn a_run_resumed_at_any_row_keeps_the_flags_that_change_scores() {
    let rows = ["a,3,ok", "b,9,bad", "b,9,ok", "a,-999,ok", "c,4,ok", "a,3,ok", "b,9,ok", "c,4,bad", "c,4,ok"];
    let flags = "--key gauge --set fado.radius=1 --label check --positive bad --missing -999 --max-keys 2";
    let sandbox = Sandbox::new();
    let watch = |rows: &[&str], flags: &str| {
        sandbox.write("rows.csv", format!("gauge,x,check\n{}\n", rows.join("\n")));
        sandbox.run(&format!("watch rows.csv {flags}")).split_once('\n').unwrap().1.to_owned()
    };
    let whole = watch(&rows, flags);
    for cut in 1..rows.len() {
        let first = watch(&rows[..cut], &format!("{flags} --state {cut}"));
        assert_eq!(first + &watch(&rows[cut..], &format!("--state {cut}")), whole, "after {cut}");
    }
}

#[test]
fn new_rows_need_not_have_the_label_of_the_normal_ones() {
    let sandbox = Sandbox::new();
    let normal: String = (0..60).map(|row| format!("{},0\n", row % 7)).collect();
    sandbox.write("normal.csv", format!("x,fault\n{normal}"));
    sandbox.write("new.csv", "at,x\n1,3\n2,90\n");
    let scores = sandbox.run("watch new.csv --normal normal.csv --label fault");
    assert_eq!(scores.lines().map(|line| line.split(',').nth(1).unwrap()).collect::<Vec<_>>(), ["alarm", "0", "1"]);
    sandbox.refused("watch new.csv --label fault", 1, &["no column `fault`"]);
}

#[test]
fn a_run_that_scores_nothing_does_not_bind_the_next() {
    let sandbox = Sandbox::new();
    sandbox.write("gauges.csv", GAUGES);
    sandbox.write("none.csv", "at,gauge,x,y\n");
    sandbox.refused("watch gauges.csv --columns gauge --state s", 1, &["not a number"]);
    sandbox.run("watch none.csv --state s");
    assert!(!sandbox.path("s").exists());
}

#[test]
fn scores_that_are_not_written_leave_the_state_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", format!("{GAUGES}0,a,1,1\n"));
    sandbox.write("gauges.csv", GAUGES);
    sandbox.refused(&format!("watch bad.csv {FLAGS} --state s --out scores.csv"), 1, &["line 8", "oldest first"]);
    assert!(!sandbox.path("scores.csv").exists());
    let resumed = sandbox.run(&format!("watch gauges.csv {FLAGS} --state s"));
    assert_eq!(resumed, sandbox.run(&format!("watch gauges.csv {FLAGS}")));
}

/// Each state in `stored` was saved by the first release of its format. Never write them again.
#[test]
fn stored_states_still_open_and_score_the_same() {
    let (sandbox, stored) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams/stored"));
    sandbox.write("rows.csv", std::fs::read(format!("{stored}/rows.csv")).unwrap());
    for name in ["1-fado", "1-smooth", "1-account", "1-signature", "1-foom", "2-fado"] {
        sandbox.write("state", std::fs::read(format!("{stored}/format-{name}.state")).unwrap());
        let expected = std::fs::read_to_string(format!("{stored}/format-{name}.csv")).unwrap();
        let found = sandbox.run("watch rows.csv --state state");
        let is_close =
            |(a, b): (&str, &str)| a == b || (a.parse::<f64>().unwrap() / b.parse::<f64>().unwrap() - 1.0).abs() < 1e-5;
        assert_eq!(found.lines().count(), expected.lines().count());
        assert!(found.split([',', '\n']).zip(expected.split([',', '\n'])).all(is_close), "{name}: {found}");
    }
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("gauges.csv", GAUGES);
    sandbox.write("engines.csv", made_up::engines(0, 5, &[]));
    sandbox.run("watch gauges.csv --key gauge --state saved");
    let cases = [
        ("--set fado.radios=1", 2, "did you mean `radius`"),
        ("--set fado.radius=0", 2, "fado.radius must be"),
        ("--set smooth.stay=5", 2, "no effect on fado"),
        ("--method signature", 2, "--normal FILE"),
        ("--method smooth", 2, "--columns"),
        ("--method smooth --columns x", 2, "--set smooth.prior"),
        ("--method smooth --columns x --set smooth.prior=0.1", 1, "line 2, column `x`: 3 is not a probability"),
        ("--columns x,z", 1, "no column `z`"),
        ("--method signature --normal engines.csv", 1, "engines.csv: there are 5 normal curves"),
        ("--state saved --key at", 2, "another --key"),
        ("--state saved --method smooth", 2, "another --method"),
        ("--state engines.csv", 1, "not a state"),
        ("--state nowhere/state", 1, "cannot save the state"),
        ("--state -", 2, "not a file's name"),
        ("--state saved --label x", 2, "another --label"),
        ("--out gauges.csv", 2, "change an input"),
    ];
    for (flags, status, words) in cases {
        sandbox.refused(&format!("watch gauges.csv {flags}"), status, &[words]);
    }
}

#[test]
fn two_watches_cannot_share_one_state() {
    let sandbox = Sandbox::new();
    let mut first = Live::start(&sandbox, "watch - --columns level --state state");
    first.converse("level\n1\n");
    sandbox.write("rows.csv", "level\n1\n");
    sandbox.refused("watch rows.csv --columns level --state state", 1, &["another watch"]);
    first.close();
    assert_eq!(first.status(), Some(0));
    sandbox.run("watch rows.csv --state state");
}
