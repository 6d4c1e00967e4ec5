//! Each method catches what a simpler one misses, and resumes from its state as if it had never stopped.

use super::made_up;
use crate::support::Sandbox;

/// The numbers of `csv` in the columns whose names start with `prefix`, for each row whose `fault` is that.
fn rows_of(csv: &str, fault: &str, prefix: &str) -> Vec<Vec<f64>> {
    let names: Vec<&str> = csv.lines().next().unwrap().split(',').collect();
    let place = names.iter().position(|name| *name == "fault").unwrap();
    let rows = csv.lines().skip(1).filter(|line| fault.is_empty() || line.split(',').nth(place) == Some(fault));
    let numbers = |line: &str| {
        let cells = line.split(',').zip(&names).filter(|(_, name)| name.starts_with(prefix));
        cells.map(|(cell, _)| cell.parse().unwrap_or(f64::NAN)).collect()
    };
    rows.map(numbers).collect()
}

/// How many rows with that fault have at least `least` in the column.
fn count(csv: &str, fault: &str, column: &str, least: f64) -> usize {
    rows_of(csv, fault, column).iter().filter(|numbers| numbers[0] >= least).count()
}

fn alarms(scores: &str, fault: &str) -> usize {
    count(scores, fault, "alarm", 1.0)
}

/// Watches `rows` whole, and again in two runs that share a state. The second is told nothing but the state.
fn watch(sandbox: &Sandbox, rows: &str, flags: &str) -> String {
    let lines: Vec<&str> = rows.split_inclusive('\n').collect();
    let cut = lines.len() / 2 + 7;
    sandbox.write("rows.csv", rows);
    sandbox.write("first.csv", lines[..cut].concat());
    sandbox.write("second.csv", [&lines[..1], &lines[cut..]].concat().concat());
    let whole = sandbox.run(&format!("watch rows.csv --keep fault --state whole.state {flags}"));
    let first = sandbox.run(&format!("watch first.csv --keep fault --state split.state --threads 1 {flags}"));
    let second = sandbox.run("watch second.csv --keep fault --state split.state");
    assert!(whole == first + second.split_once('\n').unwrap().1, "the resumed scores differ");
    let [whole_state, split_state] =
        ["whole.state", "split.state"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    assert!(whole_state == split_state && whole.lines().count() == lines.len());
    whole
}

fn with_normal(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("normal.csv", rows);
    sandbox
}

#[test]
fn fado_sees_a_fade_that_the_difference_between_frames_misses() {
    let clip = made_up::clip(1600, 30);
    let scores = watch(&Sandbox::new(), &clip, "--method fado --set fado.radius=800 --set fado.step=1e6");
    assert_eq!((alarms(&scores, "none"), alarms(&scores, "cut")), (1, 1), "only the first frame and the cut");
    assert!(alarms(&scores, "fade") >= 3);
    let difference = |pair: &[Vec<f64>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    assert!(rows_of(&clip, "fade", "p").windows(2).all(|pair| difference(pair) < 800.0));
}

#[test]
fn fado_takes_a_frame_of_video_as_a_row() {
    let sandbox = Sandbox::new();
    sandbox.write("clip.csv", made_up::clip(160_000, 0));
    let scores = sandbox.run("watch clip.csv --keep fault --set fado.radius=8000 --set fado.step=1e6");
    assert_eq!(rows_of(&scores, "", "alarm").concat(), [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn smooth_holds_on_to_faults_that_single_outputs_miss() {
    let outputs = made_up::pump();
    let scores = watch(&Sandbox::new(), &outputs, "--method smooth --set smooth.prior=0.04");
    let (caught, false_alarms) = (alarms(&scores, "worn"), alarms(&scores, "none"));
    assert!(caught > 160 && false_alarms < 40, "{caught} of 200, and {false_alarms} false");
    let mut sound = rows_of(&outputs, "none", "score").concat();
    sound.sort_by(|a, b| b.total_cmp(a));
    assert!(count(&outputs, "worn", "score", sound[40]) < 60);
}

#[test]
fn account_sees_takeovers_whose_amounts_are_ordinary() {
    let rows = made_up::cards(1);
    let stolen = rows_of(&rows, "takeover", "amount").len();
    let flags = "--method account --key card --time at --columns amount --normal normal.csv";
    let labelled = made_up::cards(0);
    let good: String = labelled.split_inclusive('\n').filter(|line| !line.contains("takeover")).collect();
    for (normal, label) in [(labelled, "--label fault --positive takeover"), (good, "")] {
        let scores = watch(&with_normal(&normal), &rows, &format!("{flags} {label}"));
        let (caught, false_alarms) = (alarms(&scores, "takeover"), alarms(&scores, "none"));
        assert!(caught > stolen / 3 && false_alarms < 40, "{caught} of {stolen}, and {false_alarms} false");
    }
    let mut sound = rows_of(&rows, "none", "amount").concat();
    sound.sort_by(|a, b| b.total_cmp(a));
    assert!(count(&rows, "takeover", "amount", sound[40]) < 10);
}

#[test]
fn signature_sees_shapes_and_jumps_that_stay_within_each_points_usual_range() {
    let (normal, rows) = (made_up::engines(0, 600, &[]), made_up::engines(1, 100, &["shape", "jump"]));
    let scores = watch(&with_normal(&normal), &rows, "--method signature --normal normal.csv");
    let passed = |fault, part| count(&scores, fault, part, 1.0);
    assert_eq!([passed("shape", "shape"), passed("jump", "jump")], [5, 5], "{scores}");
    assert!(passed("jump", "shape") <= 1 && alarms(&scores, "none") <= 4, "{scores}");

    let normal = rows_of(&normal, "none", "v");
    let is_usual = |(point, value): (usize, &f64)| {
        normal.iter().any(|curve| curve[point] <= *value) && normal.iter().any(|curve| curve[point] >= *value)
    };
    let faulty = [rows_of(&rows, "shape", "v"), rows_of(&rows, "jump", "v")].concat();
    assert!(faulty.iter().filter(|curve| curve.iter().enumerate().all(is_usual)).count() >= 6);
}

#[test]
fn signature_cuts_each_keys_series_into_curves_and_answers_a_jump_at_once() {
    let series = |csv: &str| {
        let curves = rows_of(csv, "", "v");
        let pair = |curves: &[Vec<f64>]| -> String {
            (0..128).map(|place| format!("none,{},{}\n", place % 2, curves[place % 2][place / 2])).collect()
        };
        "fault,engine,v\n".to_owned() + &curves.chunks_exact(2).map(pair).collect::<String>()
    };
    let rows = series(&made_up::engines(1, 4, &[])) + "none,0,0.01\nnone,0,\nnone,0,0.03\njump,0,0.3\n";
    let flags = "--method signature --key engine --set signature.length=64 --normal normal.csv";
    let scores = watch(&with_normal(&series(&made_up::engines(0, 200, &[]))), &rows, flags);
    assert_eq!((count(&scores, "none", "shape", 0.0), alarms(&scores, "jump")), (4, 1));
    assert!(alarms(&scores, "none") <= 1);
}

#[test]
fn foom_sees_events_that_are_odd_only_together_and_episodes_that_do_not_fit_their_other_columns() {
    let rows = made_up::flights(1, 50, &["loose", "mismatch"]);
    let flags = "--method foom --columns mean,range --auxiliary vertical,lateral --normal normal.csv";
    let scores = watch(&with_normal(&made_up::flights(0, 300, &[])), &rows, flags);
    let passed = |fault, part| count(&scores, fault, part, 1.0);
    assert_eq!([passed("loose", "novelty"), passed("mismatch", "mismatch"), passed("mismatch", "novelty")], [5, 5, 0]);
    assert!(count(&scores, "none", "score", 0.0) == 50 && alarms(&scores, "none") <= 2);

    for column in ["mean", "range"] {
        let means = |fault| {
            Vec::from_iter(rows_of(&rows, fault, column).concat().chunks(200).map(|run| run.iter().sum::<f64>()))
        };
        let is_usual = |mean: &&f64| {
            means("none").iter().any(|other| other < *mean) && means("none").iter().any(|other| other > *mean)
        };
        assert!(means("loose").iter().filter(is_usual).count() >= 4);
    }
}

#[test]
fn foom_takes_whole_matrices_and_chooses_its_network_by_labels() {
    let matrix = |row: usize, fault: &str| {
        let count = |cell: usize| {
            100 / (1 + cell) + (row * (cell + 3) * 7919) % 11 + if cell == 5 && fault != "none" { 60 } else { 0 }
        };
        (0..6).fold(fault.to_owned(), |line, cell| format!("{line},{}", count(cell))) + "\n"
    };
    let file = |rows: usize| {
        (0..rows).fold("fault,a,b,c,d,e,f\n".to_owned(), |csv, row| {
            csv + &matrix(row, if row % 20 == 19 { "spike" } else { "none" })
        })
    };
    let flags = "--method foom --normal normal.csv --label fault --positive spike";
    let scores = watch(&with_normal(&file(200)), &(file(40) + "empty,0,0,0,0,0,0\n"), flags);
    assert_eq!((alarms(&scores, "spike"), alarms(&scores, "none")), (2, 0));
    assert!(scores.ends_with("empty,,0\n"));
}
