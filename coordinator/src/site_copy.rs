//! The copy of a model that a site may fetch. It scores as the original does.

use jam_model::{Member, Model, Stack};

/// `None` unless `site` took part.
pub fn copy_for_site(model: Model, site: &str) -> Option<Model> {
    model.summary.took_part(site).then_some(())?;
    let fingerprint = model.fingerprint();
    let Model { summary: whole, encoding, stack: Stack { bias, mut members }, detector } = model;
    let own_prefix = format!("{site}/");
    members.retain(|member| member.weight != 0.0 || member.name.starts_with(&own_prefix));
    for member in &mut members {
        let is_own = member.name.starts_with(&own_prefix);
        member.visit(&mut |Member { name, classifier, .. }| {
            if !is_own && !name.starts_with(&own_prefix) {
                classifier.covers_mut().into_iter().for_each(per_thousand);
            }
            *name = whole.member_name_for(site, name);
        });
    }
    let mut summary = whole.for_site(site);
    summary.copy_of = Some(fingerprint);
    summary.notices.push(format!("this is {site}'s copy: other members count their rows per thousand"));
    Some(Model { summary, encoding, stack: Stack { bias, members }, detector })
}

/// Reasons need only the shares, and the counts would add up to another site's rows.
fn per_thousand(covers: Vec<&mut f32>) {
    let total = covers.iter().map(|cover| f64::from(cover.abs())).sum::<f64>().max(1e-9);
    covers.into_iter().for_each(|cover| *cover = (1000.0 * f64::from(*cover) / total).round().max(1.0) as f32);
}
