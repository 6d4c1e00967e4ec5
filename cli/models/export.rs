//! `jam export`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jam_model::write_atomically;

use crate::paths::check_not_an_input;

#[derive(clap::Args)]
pub struct Arguments {
    /// A model file from `jam train --out`
    model: PathBuf,
    /// Where to write the whole model, its encoding included, for ONNX Runtime; `-` is standard output
    #[arg(long, value_name = "FILE")]
    onnx: PathBuf,
}

pub fn run(Arguments { model, onnx }: &Arguments) -> anyhow::Result<()> {
    let loaded = super::load(model)?;
    loaded.require_classifier().with_context(|| model.display().to_string())?;
    let bytes = loaded.to_onnx().with_context(|| model.display().to_string())?;
    if onnx == Path::new("-") {
        return Ok(std::io::stdout().write_all(&bytes).and_then(|()| std::io::stdout().flush())?);
    }
    check_not_an_input("--onnx", onnx, std::slice::from_ref(model))?;
    write_atomically(onnx, |out| out.write_all(&bytes)).with_context(|| format!("cannot write {}", onnx.display()))
}
