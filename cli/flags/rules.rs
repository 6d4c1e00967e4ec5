//! The flags that say how the thresholds for `review` and `block` are chosen.

use jam_learn::metrics::RuleChange;
use jam_model::Rule;

#[derive(clap::Args)]
#[command(next_help_heading = "Decisions")]
pub struct RuleFlags {
    /// Review at most this share of negative rows, such as 1% [default: 1%, and every score from 0.5]
    #[arg(long, value_name = "RATE", value_parser = share, group = "review")]
    review_fpr: Option<f64>,
    /// Review at most this share of all rows, such as 2%, or this many on an average day, such as 100/day
    #[arg(long, value_name = "SHARE|N/day", value_parser = budget, group = "review")]
    review_budget: Option<Rule>,
    /// Review from this score
    #[arg(long, value_name = "P", value_parser = share, group = "review")]
    review_score: Option<f64>,
    /// What one review costs, in the units of --amount. With no other rule, review when score × amount is more
    #[arg(long, value_name = "X", value_parser = money)]
    review_cost: Option<f64>,
    /// Block at most this share of negative rows [default: 0.1%, and no score under 0.9]
    #[arg(long, value_name = "RATE", value_parser = share, group = "block")]
    block_fpr: Option<f64>,
    /// Block only while this share of blocked rows is positive, such as 95%
    #[arg(long, value_name = "SHARE", value_parser = share, group = "block")]
    block_precision: Option<f64>,
    /// Block from this score
    #[arg(long, value_name = "P", value_parser = share, group = "block")]
    block_score: Option<f64>,
    /// Never block
    #[arg(long, group = "block")]
    no_block: bool,
}

impl RuleFlags {
    pub fn change(&self) -> RuleChange {
        let reviews =
            [self.review_fpr.map(Rule::FalsePositiveRate), self.review_budget, self.review_score.map(Rule::Score)];
        let blocks = [
            self.block_fpr.map(Rule::FalsePositiveRate),
            self.block_precision.map(Rule::Precision),
            self.block_score.map(Rule::Score),
            self.no_block.then_some(Rule::Never),
        ];
        let (review, block) = (reviews.into_iter().flatten().next(), blocks.into_iter().flatten().next());
        RuleChange { review, block, review_cost: self.review_cost }
    }
}

/// A bare 1 is refused, as it may well mean 1%.
fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.trim().strip_suffix('%') {
        // Shifted as text, since 0.7 / 100 is not 0.007.
        Some(percent) => format!("{}e-2", percent.trim()).parse().ok().filter(|share| (0.0..=1.0).contains(share)),
        None => text.trim().parse().ok().filter(|share| (0.0..1.0).contains(share)),
    };
    share.ok_or("write it like 0.5% or 0.005")
}

fn budget(text: &str) -> Result<Rule, &'static str> {
    let rule = match text.trim().strip_suffix("/day") {
        Some(rows) => rows.trim().parse::<u32>().ok().map(|rows| Rule::DailyBudget(rows.into())),
        None => share(text).ok().map(Rule::Budget),
    };
    rule.ok_or("write it as a share of the rows, like 2%, or as rows a day, like 100/day")
}

pub fn money(text: &str) -> Result<f64, &'static str> {
    let cost = text.trim().parse().ok().filter(|cost: &f64| cost.is_finite() && *cost > 0.0);
    cost.ok_or("give a number above 0, such as 5 or 2.50")
}
