//! What a model's report says of further rows. [`Report`](crate::Report) makes the page.

use jam_io::{Batch, Scan, Source, column_names, keep_pipes};
use jam_learn::metrics::Request;
use jam_model::{Model, OddityCounter, OddityCounts, Scorer};
use jam_report::{ClassResult, Labelled, Rows};
use jam_table::bins::BinMatrix;
use jam_table::{Period, SideColumns, is_among, printable, written_time};

use crate::evaluate::labelled::{LabelledRows, bins};
use crate::{Error, Evaluation, Result, RowOptions};

/// The rows' drift and, if they have the label, the model's figures on them. The notices come beside.
pub fn examine(model: &Model, sources: &[impl Source], options: &RowOptions, seed: u64) -> Result<(Rows, Vec<String>)> {
    let (name, scorer) = (rows_name(sources, options.period), Scorer::new(model));
    let mut rows = Rows::new(name.clone(), &model.encoding, seed);
    // The header is read before the rows are.
    keep_pipes(sources)?;
    let columns = column_names(sources, &scorer.read_options(options.read.clone()))?;
    let source = LabelledRows::new(sources, options, &model.summary);
    let notices = if options.label.is_some() || is_among(source.label, &columns) {
        let mut scored = source.score(&scorer, &mut |bins| rows.add(bins))?;
        let notices = std::mem::take(&mut scored.notices);
        let (request, cost) =
            (Request { seed, ..Request::default() }, model.summary.cost().map(|cost| cost.review_cost));
        rows.labelled = Evaluation::new(&scorer, source.label, scored, cost, request).map(labelled);
        notices
    } else {
        // Drift counts rows, whatever they weigh.
        let mut read = source.options(&scorer)?;
        (read.label, read.side.weight) = (None, None);
        let (counter, mut oddities) = (OddityCounter::new(&model.encoding), OddityCounts::default());
        let work = |batch: Batch<'_>| {
            let bins = bins(&scorer, &batch);
            (counter.count(&batch.values, &bins), bins, batch.side)
        };
        let keep = |(odd, bins, side): (OddityCounts, BinMatrix, SideColumns)| -> Result<()> {
            oddities.add(odd);
            source.show(&bins, &side, &mut |bins| rows.add(bins));
            Ok(())
        };
        let notices = Scan { options: &read, inputs: scorer.inputs(), verbatim: &[] }.run(sources, work, keep)?;
        [notices, counter.notices(&oddities)].concat()
    };
    if rows.count() == 0 {
        let remedy =
            if options.period.is_bounded() { "widen --since or --until" } else { "check the export that wrote it" };
        return Err(Error::Data(format!("there are no rows in {}; {remedy}", printable(&name))));
    }
    Ok((rows, notices))
}

/// A report is passed around, so it names neither a folder nor a database's address.
pub fn shown_name(source: &impl Source) -> String {
    let file = source.path().filter(|path| path.is_file()).and_then(|path| path.file_name());
    file.map_or_else(|| source.site_name(), |name| name.to_string_lossy().into())
}

/// Such as `north.csv and 2 more, from 2026-03-01`.
fn rows_name(files: &[impl Source], period: Period) -> String {
    let mut name = files.first().map(shown_name).unwrap_or_default();
    if files.len() > 1 {
        name += &format!(" and {} more", files.len() - 1);
    }
    for (word, bound) in [("from", period.since), ("before", period.until)] {
        let Some(bound) = bound else { continue };
        let date = written_time(bound).filter(|_| bound.abs() >= Period::LEAST_CALENDAR_SECONDS);
        name += &format!(", {word} {}", date.unwrap_or_else(|| bound.to_string()));
    }
    name
}

fn labelled(evaluation: Evaluation) -> Labelled {
    let Evaluation { rows, unknown_class_rows, weight, log_loss, accuracy, classes, figures, .. } = evaluation;
    let classes = classes.into_iter().map(|class| ClassResult {
        name: class.name,
        rows: class.rows,
        precision: class.precision,
        recall: class.recall,
        average_precision: class.average_precision,
    });
    Labelled {
        rows,
        unknown_class_rows,
        is_weighted: weight.is_some(),
        log_loss,
        accuracy,
        classes: classes.collect(),
        figures,
    }
}
