use crate::support::Sandbox;

#[test]
fn the_demo_leaves_a_users_files_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", "precious");
    sandbox.refused("demo --dir .", 1, &["north.csv", "--dir"]);
    assert_eq!(sandbox.read("north.csv"), "precious");
}
