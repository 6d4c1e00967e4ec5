//! The copy of a model that a site may fetch. It scores as the original does.

use jam_model::forms::Form;
use jam_model::{Model, SiteState};

/// `None` unless `site` took part.
pub fn copy_for_site(mut model: Model, site: &str) -> Option<Model> {
    model.summary.sites.iter().find(|other| other.name == site && other.state == SiteState::TookPart)?;
    let own_prefix = format!("{site}/");
    model.stack.members.retain(|member| member.weight != 0.0 || member.name.starts_with(&own_prefix));
    for member in model.stack.members.iter_mut().filter(|member| !member.name.starts_with(&own_prefix)) {
        match &mut member.classifier.form {
            Form::Trees(form) => form.trees.iter_mut().for_each(|tree| per_thousand(tree.covers.iter_mut().collect())),
            Form::Rules(form) => per_thousand(form.rules.iter_mut().map(|rule| &mut rule.cover).collect()),
            Form::Additive(_) | Form::Network(_) | Form::Prototypes(_) => {}
        }
    }
    model.summary = model.summary.for_site(site);
    model.summary.notices.push(format!("this is {site}'s copy: other members count their rows per thousand"));
    Some(model)
}

/// Reasons need only the shares, and the counts would add up to another site's rows.
fn per_thousand(covers: Vec<&mut f32>) {
    let total = covers.iter().map(|cover| f64::from(cover.abs())).sum::<f64>().max(1e-9);
    covers.into_iter().for_each(|cover| *cover = (1000.0 * f64::from(*cover) / total).round().max(1.0) as f32);
}
