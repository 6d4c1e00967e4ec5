use crate::models::report::section;
use crate::support::Sandbox;

#[test]
fn the_demo_leaves_a_users_files_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", "precious");
    sandbox.refused("demo --dir .", 1, &["north.csv", "--dir"]);
    assert_eq!(sandbox.read("north.csv"), "precious");
}

#[test]
fn the_banks_catch_more_together_and_the_suggested_commands_work() {
    let sandbox = Sandbox::new();
    let story = sandbox.run("demo --dir here");
    let line = |start: &str| story.lines().map(str::trim).find(|line| line.starts_with(start)).expect(&story);
    let figures = |line: &str| -> Vec<f64> {
        line.split_whitespace().filter_map(|word| word.trim_end_matches('%').parse().ok()).collect()
    };
    let [frauds, alone, classic, full] = figures(line("all "))[..] else { panic!("{story}") };
    assert!(alone + 5.0 < full && classic <= full, "{story}");
    assert!(figures(line("chance of fraud"))[0] > 50.0 && line("main reasons").contains("amount"), "{story}");
    let next_month = sandbox.read("here/next-month.csv");
    assert_eq!(next_month.lines().filter(|line| line.ends_with(",yes")).count() as f64, frauds);

    assert!(line("Open ").contains("here/report.html"));
    assert!(section(&sandbox.read("here/report.html"), "file").contains("80,000 labelled rows"));
    assert!(section(&sandbox.read("here/report.html"), "gains").contains("better with the shared model"));
    for command in ["inspect ", "evaluate "] {
        sandbox.run(story.lines().find_map(|line| Some(&line[line.find(command)?..])).unwrap());
    }
    for _ in 0..2 {
        sandbox.run("demo --dir one --bank south");
    }
    assert_eq!(sandbox.read("one/south.csv"), sandbox.read("here/south.csv"));
    assert!(!sandbox.path("one/north.csv").exists());
}
