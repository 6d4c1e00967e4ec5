//! The copy of a model that a site may fetch. It scores as the original does.

use jam_model::Model;

/// `None` unless `site` took part.
pub fn copy_for_site(mut model: Model, site: &str) -> Option<Model> {
    model.summary.took_part(site).then_some(())?;
    let own_prefix = format!("{site}/");
    model.stack.members.retain(|member| member.weight != 0.0 || member.name.starts_with(&own_prefix));
    for member in &mut model.stack.members {
        member.visit_covers(&mut |name, covers| {
            if !name.starts_with(&own_prefix) {
                per_thousand(covers);
            }
        });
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
