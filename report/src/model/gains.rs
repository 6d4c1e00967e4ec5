//! What each site gains by taking part.

use jam_model::text::counted;
use jam_model::{Loss, SiteState, SiteSummary, Summary};
use maud::{Markup, html};

use super::is_site_copy;
use crate::chart::{Axis, whisker};
use crate::parts::{Tone, folded_table};
use crate::words::{NOTHING, listed, name, number, or_nothing, percent};

const SITES_SHOWN: usize = 12;

/// In the order of the table, in which a site that loses comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Loses,
    Gains,
    Unclear,
    Unmeasured,
    Absent,
}

/// How much lower a site's loss is together than alone, as a share of its loss alone.
#[derive(Clone, Copy)]
struct Gain {
    share: f64,
    interval: Option<[f64; 2]>,
}

struct Finding<'a> {
    site: &'a SiteSummary,
    gain: Option<Gain>,
    verdict: Verdict,
}

impl Gain {
    fn of(site: &SiteSummary) -> Option<Self> {
        let (alone, together) = (site.alone?.log_loss, site.together?.log_loss);
        // No more than all of a loss can be saved.
        let interval = site.gain.and_then(|gain| gain.interval).map(|ends| ends.map(|end| (end / alone).min(1.0)));
        (alone > 0.0).then(|| Self { share: 1.0 - together / alone, interval })
    }
}

/// In whole points, unless that would make it nothing.
fn points(share: f64) -> String {
    if share.abs() < 0.01 { percent(share.abs()) } else { percent((100.0 * share.abs()).round() / 100.0) }
}

fn less_or_more(share: f64) -> String {
    format!("{} {}", points(share), if share < 0.0 { "more" } else { "less" })
}

impl<'a> Finding<'a> {
    fn of(summary: &Summary, site: &'a SiteSummary) -> Self {
        let gain = Gain::of(site).filter(|_| !summary.lacks_cases(site));
        let verdict = match gain {
            _ if site.state != SiteState::TookPart => Verdict::Absent,
            None => Verdict::Unmeasured,
            Some(Gain { interval: Some([low, _]), .. }) if low > 0.0 => Verdict::Gains,
            Some(Gain { interval: Some([_, high]), .. }) if high < 0.0 => Verdict::Loses,
            Some(_) => Verdict::Unclear,
        };
        Self { site, gain, verdict }
    }

    fn tone(&self) -> Tone {
        match self.verdict {
            Verdict::Gains => Tone::Good,
            Verdict::Loses => Tone::Bad,
            _ => Tone::Faint,
        }
    }

    /// The finding, and how sure it is.
    fn words(&self, summary: &Summary) -> (String, String) {
        let Some(Gain { share, interval }) = self.gain else {
            let (finding, why) = match (self.site.state, self.site.together) {
                (SiteState::Lost, _) => ("Dropped out", "it was lost during training, which went on without it"),
                (SiteState::LeftOut, _) => ("Left out", "it had too few labelled rows to take part"),
                (_, Some(_)) if self.site.gain.is_some() => {
                    ("Too small to tell", "its held-out rows had too few of a class")
                }
                (_, Some(_)) => ("Not measured", "it has no model of its own to compare with"),
                (_, None) if summary.split.latest.is_some() => {
                    ("Not measured", "too few of its rows are recent enough to be held out")
                }
                (_, None) if summary.validation.is_some() => ("Too small to tell", "too few of its rows were held out"),
                (_, None) => ("Not measured", "none of its rows, or too few, were held out"),
            };
            return (finding.into(), why.into());
        };
        let estimate = format!("{} error", less_or_more(share));
        match (self.verdict, interval) {
            (Verdict::Gains, Some([low, high])) => {
                (estimate, format!("between {} and {}", points(low), less_or_more(high)))
            }
            (Verdict::Loses, Some([low, high])) => {
                (estimate, format!("between {} and {}", points(high), less_or_more(low)))
            }
            (_, Some([low, high])) => (
                "No clear difference".into(),
                format!("{estimate}, but anywhere from {} to {}", less_or_more(low), less_or_more(high)),
            ),
            (_, None) => {
                ("No clear difference".into(), format!("{estimate}, with no interval to say how sure that is"))
            }
        }
    }
}

/// The answer for all sites, in a few sentences.
fn headline(summary: &Summary, findings: &[Finding<'_>]) -> Markup {
    let with = |verdict| Vec::from_iter(findings.iter().filter(|finding| finding.verdict == verdict));
    let names = |findings: &[&Finding<'_>]| listed(findings.iter().map(|finding| finding.site.name.as_str()), 3);
    let [gaining, losing, unclear, unmeasured] =
        [Verdict::Gains, Verdict::Loses, Verdict::Unclear, Verdict::Unmeasured].map(with);
    let took_part = findings.len() - with(Verdict::Absent).len();
    if took_part == 1 && !is_site_copy(summary) {
        return html! {
            strong { "Only one site took part, so it had no others to gain from." }
            @if unmeasured.is_empty() { " Below, the whole model is set against one of its own members." }
        };
    }
    let shares = || gaining.iter().filter_map(|finding| finding.gain).map(|gain| gain.share);
    let [least, most] = [shares().fold(1.0, f64::min), shares().fold(0.0, f64::max)].map(points);
    html! {
        strong { @match gaining.len() {
            0 if unmeasured.len() == took_part => "No gain could be measured.",
            0 if is_site_copy(summary) => "This site shows no clear gain.",
            0 => "No site shows a clear gain.",
            1 => { "The site " (names(&gaining)) " does better with the shared model than with its own" },
            count if count == took_part => "Every site does better with the shared model than with its own",
            count => { (count) " of " (took_part) " sites do better with the shared model than with their own" },
        } }
        @if !gaining.is_empty() { ": " (least) @if least != most { " to " (most) } " less error." }
        @if !losing.is_empty() { " Going alone would be better for " (names(&losing)) "." }
        @if !unclear.is_empty() { " At " (names(&unclear)) " the difference could be chance." }
        @if (1..took_part).contains(&unmeasured.len()) { " For " (names(&unmeasured)) " it could not be measured." }
    }
}

pub fn section(summary: &Summary) -> Markup {
    let mut findings: Vec<Finding<'_>> = summary.sites.iter().map(|site| Finding::of(summary, site)).collect();
    let size = |finding: &Finding<'_>| finding.gain.map_or(0.0, |gain| gain.share.abs());
    findings.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(size(b).total_cmp(&size(a))));
    let gains = || findings.iter().filter_map(|finding| finding.gain);
    // One tiny site's interval may be wide enough to squash all the others.
    let ends = gains().flat_map(|gain| gain.interval.unwrap_or([gain.share; 2])).map(|end| end.max(-1.0));
    let axis = Axis::linear("", ends.chain([0.0]), percent);
    let (is_measured, has_precision) =
        (gains().count() > 0, summary.sites.iter().any(|site| site.average_precision.is_some()));
    let has_shared_gain = (is_site_copy(summary) || summary.sites.len() > 1)
        && findings.iter().any(|finding| finding.verdict == Verdict::Gains);

    let head = html! {
        th { "Site" } th { "Together, against alone" }
        @if is_measured { th.drawn { span.wide { "Gain" } div.ends { @for end in axis.ends() { span { (percent(end)) } } } } th.number.wide { "Log loss" br; "alone → together" } }
        @if has_precision { th.number.wide { "Average precision" br; "alone → together" } }
    };
    let row = |finding: &Finding<'_>| {
        let (site, (found, certainty)) = (finding.site, finding.words(summary));
        let loss = |loss: Option<Loss>| or_nothing(loss, |loss| number(loss.log_loss, 3));
        let precision = |precision: Option<f64>| or_nothing(precision, |precision| format!("{precision:.2}"));
        html! {
            th { (name(&site.name)) @if site.rows > 0 { small { (counted(site.rows, "row")) } } }
            td.prose { strong class=(finding.tone()) { (found) } small { (certainty) } }
            @if is_measured {
                td.drawn { @if let Some(Gain { share, interval }) = finding.gain {
                    (whisker(&axis, share, interval.unwrap_or([share; 2]), finding.tone()))
                } }
                td.number.wide { @if finding.gain.is_some() { (loss(site.alone)) " → " (loss(site.together)) } @else { (NOTHING) } }
            }
            @if has_precision {
                td.number.wide { @if let Some(both) = site.average_precision {
                    (precision(both.alone)) " → " (precision(Some(both.together)))
                } @else { (NOTHING) } }
            }
        }
    };
    html! {
        h2 { "What each site gains by taking part" }
        p.lead { (headline(summary, &findings)) }
        @if has_shared_gain {
            p {
                "A site's own is a single model. The shared one combines several, and a site could have that part of the gain "
                "by itself. To see how much, run " code { "jam train" } " on its rows only."
            }
        }
        (folded_table(&head, &Vec::from_iter(findings.iter().map(row)), SITES_SHOWN, "sites"))
        @if is_measured {
            p.note {
                "Error is log loss, which grows with every wrong or overconfident score. “Alone” is the booster that the site "
                "trained on its own rows or, without one, its best member. Both models were scored on the same rows of that "
                "site, which neither had learned from. Ranges are 95% intervals, and the upright line marks no difference."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jam_model::Estimate;

    use super::*;

    /// Its loss alone is 0.5.
    fn site(name: &str, gain: Option<[f64; 3]>) -> SiteSummary {
        let loss = |log_loss| Loss { log_loss, interval: [0.0, 1.0] };
        SiteSummary {
            name: name.into(),
            alone: gain.map(|_| loss(0.5)),
            together: gain.map(|[_, value, _]| loss(0.5 - value)),
            gain: gain.map(|[low, value, high]| Estimate { value, interval: Some([low, high]) }),
            ..SiteSummary::default()
        }
    }

    fn said(sites: Vec<SiteSummary>) -> String {
        let summary = Summary { sites, class_rows: vec![9, 1], ..Summary::default() };
        let text = headline(&summary, &Vec::from_iter(summary.sites.iter().map(|site| Finding::of(&summary, site))))
            .into_string();
        text.split(['<', '>']).step_by(2).collect()
    }

    #[test]
    fn a_gain_is_claimed_only_if_its_whole_interval_is_one() {
        let cases = [
            (Some([0.05, 0.1, 0.6]), "20% less error", "between 10% and 100% less"),
            (Some([-0.01, 0.1, 0.21]), "No clear difference", "20% less error, but anywhere from 2% more to 42% less"),
            (Some([-0.2, -0.1, -0.002]), "20% more error", "between 0.4% and 40% more"),
            (None, "Too small to tell", "too few of its rows were held out"),
        ];
        let summary = Summary { validation: Some(Default::default()), ..Summary::default() };
        for (gain, finding, certainty) in cases {
            assert_eq!(Finding::of(&summary, &site("north", gain)).words(&summary), (finding.into(), certainty.into()));
        }
    }

    #[test]
    fn a_site_whose_held_out_rows_lack_cases_gets_no_verdict() {
        let summary = Summary { positive: Some("yes".into()), ..Summary::default() };
        let (finding, _) = Finding::of(&summary, &site("south", Some([-9.0, -8.0, -7.0]))).words(&summary);
        assert_eq!(finding, "Too small to tell");
    }

    #[test]
    fn the_headline_owns_up_to_every_site_that_does_not_gain() {
        let mut sites = vec![site("a", Some([0.05, 0.1, 0.15])), site("b", Some([0.1, 0.2, 0.3]))];
        assert_eq!(
            said(sites.clone()),
            "Every site does better with the shared model than with its own: 20% to 40% less error."
        );
        assert!(said(sites[..1].to_vec()).starts_with("Only one site took part"));
        sites.extend([site("c", Some([-0.3, -0.2, -0.1])), site("d", Some([-0.1, 0.1, 0.3])), site("e", None)]);
        sites.push(SiteSummary { state: SiteState::Lost, ..site("f", None) });
        let expected = "2 of 5 sites do better with the shared model than with their own: 20% to 40% less error. \
                        Going alone would be better for c. At d the difference could be chance. For e it could not be measured.";
        assert_eq!(said(sites), expected);
    }
}
