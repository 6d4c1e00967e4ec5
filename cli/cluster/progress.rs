//! A job's progress, on one line of a terminal.

use std::cell::Cell;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jam_federate::Progress;

/// Draws nothing unless standard error is a terminal, and clears itself when dropped.
pub struct ProgressLine {
    bar: ProgressBar,
    has_total: Cell<bool>,
}

fn style(has_total: bool) -> ProgressStyle {
    let bar = if has_total { "[{bar:24}] " } else { "" };
    let template = format!("{{spinner}} {{elapsed:>3}} {{prefix}} {bar}{{wide_msg}}");
    ProgressStyle::with_template(&template).expect("the template is sound").progress_chars("=> ")
}

impl ProgressLine {
    pub fn new() -> Self {
        let bar = ProgressBar::new_spinner().with_style(style(false)).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.set_prefix("Reading rows");
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self { bar, has_total: Cell::new(false) }
    }

    /// Says something once, above the line, or as a plain line if there is no terminal.
    pub fn note(&self, text: &str) {
        self.bar.suspend(|| eprintln!("{text}"));
    }

    pub fn show_waiting(&self) {
        self.bar.set_prefix("Waiting");
        self.bar.set_message("");
    }

    pub fn show(&self, Progress { stage, done, total, log_loss }: Progress) {
        if self.bar.is_hidden() {
            return;
        }
        if self.has_total.replace(total.is_some()) != total.is_some() {
            self.bar.set_style(style(total.is_some()));
        }
        self.bar.set_prefix(stage.activity());
        self.bar.update(|state| {
            state.set_len(total.unwrap_or(done));
            state.set_pos(done);
        });
        let step = (done > 0).then(|| format!("step {done}"));
        let loss = log_loss.map(|loss| format!("held-out log loss {loss:.4}"));
        self.bar.set_message([step, loss].into_iter().flatten().collect::<Vec<_>>().join(", "));
    }
}
