//! What the demo prints.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use jam_proto::scoring::RowScore;

use super::payments::{AMOUNT, BANKS, COLUMNS, LABEL, Payment};
use super::{Catch, NEXT_PAYMENTS, PAST_PAYMENTS, REVIEW_COST, REVIEW_ONE_IN};

pub fn opening(out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "Four made-up banks have {PAST_PAYMENTS} payments each, and may not pool them. Each has mostly\n\
         met one kind of fraud. Every bank runs its own agent process, and only models\n\
         and sums leave it.\n\nTraining"
    )
}

/// Does `work`, then says what it was and how long it took.
pub fn step<T>(out: &mut impl Write, what: &str, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let started = Instant::now();
    let done = work()?;
    writeln!(out, "  {what:<64}{:>5.1} s", started.elapsed().as_secs_f64())?;
    Ok(done)
}

pub fn results(out: &mut impl Write, catches: &[Catch]) -> io::Result<()> {
    writeln!(
        out,
        "\nNext month every bank meets all four kinds, in {NEXT_PAYMENTS} payments that no model has\n\
         seen. It reviews the {} that score highest, and catches this much of its fraud:\n",
        NEXT_PAYMENTS / REVIEW_ONE_IN
    )?;
    let mut line = |[bank, usual, frauds, alone, classic, full]: [&str; 6]| {
        writeln!(out, "  {bank:<7}{usual:<18}{frauds:>6}{alone:>8}{classic:>16}{full:>13}")
    };
    line(["bank", "had mostly met", "frauds", "alone", "classic stack", "full stack"])?;
    let sum = |count: fn(&Catch) -> usize| catches.iter().map(count).sum();
    let total = Catch {
        frauds: sum(|catch| catch.frauds),
        alone: sum(|catch| catch.alone),
        classic: sum(|catch| catch.classic),
        full: sum(|catch| catch.full),
    };
    let names = BANKS.iter().map(|bank| (bank.name, bank.usual_fraud.name())).chain([("all", "")]);
    for ((bank, usual), catch) in names.zip(catches.iter().chain([&total])) {
        let share = |caught: usize| format!("{:.0}%", 100.0 * caught as f64 / catch.frauds as f64);
        line([bank, usual, &catch.frauds.to_string(), &share(catch.alone), &share(catch.classic), &share(catch.full)])?;
    }
    Ok(())
}

pub fn scored_payment(out: &mut impl Write, result: &RowScore) -> io::Result<()> {
    let cells = Payment::SUSPICIOUS.cells();
    let value = |column: &str| COLUMNS.iter().position(|name| *name == column).map_or("", |index| &cells[index]);
    writeln!(
        out,
        "\nOne payment, scored over gRPC: {} for {}, {}, at {}:00, from a new device.\n  chance of fraud  {:.1}%",
        value("amount"),
        value("merchant"),
        value("channel"),
        value("hour"),
        100.0 * result.score
    )?;
    let reasons = result.reasons.iter().map(|reason| {
        let value = Some(value(&reason.column)).filter(|value| !value.is_empty()).unwrap_or("unknown");
        format!("{} = {value} ({:+.1})", reason.column, reason.contribution)
    });
    writeln!(out, "  decision         {}", result.decision)?;
    writeln!(out, "  main reasons     {}", reasons.collect::<Vec<_>>().join(", "))
}

pub fn next_steps(
    out: &mut impl Write,
    banks: &[PathBuf],
    next_month: &Path,
    model: &Path,
    report: &Path,
) -> io::Result<()> {
    // As it was called, since after `cargo run` it is not on the PATH.
    let jam = std::env::args_os().next().map_or_else(|| "jam".into(), |program| shell_word(Path::new(&program)));
    let banks: Vec<_> = banks.iter().map(|file| shell_word(file)).collect();
    let (banks, next_month, model) = (banks.join(" "), shell_word(next_month), shell_word(model));
    writeln!(out, "\nOpen {} in a browser, to see what each bank gains and why.", shell_word(report))?;
    writeln!(
        out,
        "\nTry next\n  {jam} inspect {model}\n  {jam} evaluate {model} {next_month}\n  {jam} serve {model}\n\
         Train it again yourself, then put your own files in their place\n  {jam} train {banks} --label {LABEL} --amount {AMOUNT} --review-cost {REVIEW_COST} --out {model}"
    )
}

/// A path that can be pasted into a shell.
fn shell_word(path: &Path) -> String {
    let text = if path.as_os_str().as_encoded_bytes().starts_with(b"-") { &Path::new(".").join(path) } else { path };
    let text = text.to_string_lossy();
    if text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) {
        return text.into_owned();
    }
    format!("'{}'", jam_table::printable(&text).replace('\'', r"'\''"))
}
