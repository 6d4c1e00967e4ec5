//! `jam learners`, the learners at real sites, and cleaning.

mod clean;

use crate::support::{Sandbox, payments};

/// Quinlan's 14 days.
const WEATHER: &str = "outlook,temperature,humidity,wind,play
sunny,hot,high,weak,no
sunny,hot,high,strong,no
overcast,hot,high,weak,yes
rain,mild,high,weak,yes
rain,cool,normal,weak,yes
rain,cool,normal,strong,no
overcast,cool,normal,strong,yes
sunny,mild,high,weak,no
sunny,cool,normal,weak,yes
rain,mild,normal,weak,yes
sunny,mild,normal,strong,yes
overcast,mild,high,strong,yes
overcast,hot,normal,weak,yes
rain,mild,high,strong,no
";

#[test]
fn id3_and_c45_build_the_textbook_tree() {
    let sandbox = Sandbox::new();
    sandbox.write("weather.csv", WEATHER);
    for learner in ["id3", "c45"] {
        sandbox.run(&format!("train weather.csv --label play --learners {learner} --meta none --cohort 1 --out m.jam"));
        let text = sandbox.run(&format!("inspect m.jam --member weather/{learner}"));
        let without_chance =
            |line: &str| line.split(' ').filter(|word| !word.ends_with('%')).collect::<Vec<_>>().join(" ");
        let expected = [
            "outlook is rain",
            "|   wind is weak: yes (3 rows)",
            "|   wind is strong: no (2 rows)",
            "outlook is sunny",
            "|   humidity is high: no (3 rows)",
            "|   humidity is normal: yes (2 rows)",
            "outlook is overcast: yes (4 rows)",
        ];
        assert_eq!(text.lines().skip(4).map(without_chance).collect::<Vec<_>>(), expected, "{text}");
        assert!(text.contains("1 tree with 5 leaves"), "{text}");
    }
}

#[test]
fn the_list_has_settings_with_defaults_and_hints_at_near_names() {
    let sandbox = Sandbox::new();
    let text = sandbox.run("learners");
    for words in ["svm-rbf", "adaboost-m2:X", "joint-booster", "weighted-vote", "how many neighbours vote [default: 5]"]
    {
        assert!(text.contains(words), "{text}");
    }
    let settings = &sandbox.json("learners bagging:svm")["learners"][0]["settings"];
    assert_eq!([&settings[0]["key"], &settings[1]["key"]], ["members", "c"]);
    assert_eq!(settings[1]["default"], 1);
    sandbox.refused("learners forrest", 2, &["did you mean `forest`"]);
    sandbox.refused(
        "train a.csv --label y --out m.jam --learners svm-rbf --set svm-rbf.gama=1",
        2,
        &["did you mean `gamma`"],
    );
}

#[test]
fn every_site_learner_is_stacked_across_two_sites() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", payments(500, 1));
    sandbox.write("south.csv", payments(500, 2));
    let listed = sandbox.json("learners");
    let at_sites = listed["learners"].as_array().unwrap().iter().filter(|learner| learner["kind"] == "site");
    let names: Vec<&str> = at_sites.map(|learner| learner["name"].as_str().unwrap()).collect();
    let small = "--set forest.trees=20 --set svm-rbf.features=100 --set mlp.hidden=16";
    let summary = sandbox
        .json(&format!("train north.csv south.csv --label fraud --out m.jam {small} --learners {}", names.join(",")));
    let members = summary["members"].as_array().unwrap();
    assert_eq!(members.len(), 2 * names.len());
    // The classes' shares alone give 0.58.
    assert!(members.iter().all(|member| member["log_loss"].as_f64().unwrap() < 0.55), "{members:?}");
}
