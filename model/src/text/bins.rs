//! A set of bins as a condition on a column's real values.

use jam_table::bins::{Bins, FIRST_CATEGORY_BIN, Feature, MISSING_BIN, OTHER_BIN};

use super::printable;
use crate::BinSet;

/// Says which of the `possible` bins are in `bins`. Empty cells go unmentioned in a column that never had any.
pub(super) fn condition(feature: &Feature, bins: BinSet, possible: BinSet) -> String {
    let name = printable(&feature.name);
    let known = possible.iter().filter(|&bin| bin != MISSING_BIN && usize::from(bin) < feature.bin_count());
    let (inside, outside): (Vec<u8>, Vec<u8>) = known.partition(|&bin| bins.contains(bin));
    let takes_empty = bins.intersection(possible).contains(MISSING_BIN);
    let known = match &feature.bins {
        _ if inside.is_empty() => {
            return format!("{name} {}", if takes_empty { "is empty" } else { "has no such value" });
        }
        _ if outside.is_empty() => {
            return format!("{name} {}", if takes_empty { "is anything" } else { "is not empty" });
        }
        Bins::Numbers { edges, .. } => ranges(&name, edges, &inside, &outside),
        Bins::Categories { names } if inside.contains(&OTHER_BIN) => {
            format!("{name} is not {}", listed(names, &outside))
        }
        Bins::Categories { names } => format!("{name} is {}", listed(names, &inside)),
    };
    if takes_empty && feature.shares[usize::from(MISSING_BIN)] > 0.0 { format!("{known} (or empty)") } else { known }
}

/// Only the bounds that shut out something possible are written.
fn ranges(name: &str, edges: &[f32], inside: &[u8], outside: &[u8]) -> String {
    let range = |run: &[u8]| {
        let (first, last) = (run[0], run[run.len() - 1]);
        let lower = (outside[0] < first).then(|| bound(edges[usize::from(first) - 2]));
        let upper = (outside[outside.len() - 1] > last).then(|| bound(edges[usize::from(last) - 1]));
        let below = upper.map(|(value, is_above)| format!("{name} {} {value}", if is_above { "<" } else { "<=" }));
        match (lower, below) {
            (Some((value, is_above)), Some(below)) => format!("{value} {} {below}", if is_above { "<=" } else { "<" }),
            (Some((value, is_above)), None) => format!("{name} {} {value}", if is_above { ">=" } else { ">" }),
            (None, below) => below.unwrap_or_default(),
        }
    };
    inside.chunk_by(|lower, upper| upper - lower == 1).map(range).collect::<Vec<_>>().join(" or ")
}

/// An edge, or the number just above it if that is shorter: `x <= 4095.9998` is `x < 4096`. Says which it is.
fn bound(edge: f32) -> (String, bool) {
    let (own, above) = (number(edge), number(edge.next_up() + 0.0));
    if above.len() < own.len() { (above, true) } else { (own, false) }
}

fn number(value: f32) -> String {
    if value == 0.0 || (1e-6..1e15).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

fn listed(names: &[String], bins: &[u8]) -> String {
    let names: Vec<String> = bins.iter().map(|bin| printable(&names[usize::from(bin - FIRST_CATEGORY_BIN)])).collect();
    if let [name] = names.as_slice() { name.clone() } else { format!("in {{{}}}", names.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    #[test]
    fn an_edge_just_under_a_round_number_shows_that_number() {
        let edges = [4096f32.next_down(), 5000.5];
        assert_eq!(ranges("x", &edges, &[1], &[2, 3]), "x < 4096");
        assert_eq!(ranges("x", &edges, &[2], &[1, 3]), "4096 <= x <= 5000.5");
        assert_eq!(ranges("x", &edges, &[2, 3], &[1]), "x >= 4096");
    }

    #[test]
    fn conditions_are_in_real_values() {
        let (features, all) = (Fixture::new(2, 2, 0).encoding.features, [0, 1, 2, 3, 4, 5].as_slice());
        let cases: [(usize, &[u8], &[u8], &str); 10] = [
            (2, &[1, 2], all, "x1 <= 2.5"),
            (2, &[0, 5], all, "x1 > 4.5 (or empty)"),
            (2, &[2, 3], all, "1.5 < x1 <= 3.5"),
            (2, &[1, 2, 3], &[3, 4, 5], "x1 <= 3.5"),
            (2, &[1, 5], all, "x1 <= 1.5 or x1 > 4.5"),
            (2, &[0], all, "x1 is empty"),
            (2, &[1, 2, 3, 4, 5], all, "x1 is not empty"),
            (0, &[3], all, "x0 is b0"),
            (0, &[1, 2, 3], all, "x0 is not in {c0, d0}"),
            (0, &[2, 3, 4], &[3, 4, 5], "x0 is in {b0, c0}"),
        ];
        for (feature, bins, possible, expected) in cases {
            let [bins, possible] = [bins, possible].map(|bins| bins.iter().copied().collect());
            assert_eq!(condition(&features[feature], bins, possible), expected);
        }
    }
}
