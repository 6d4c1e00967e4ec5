//! Run with `cargo fuzz run --dev --sanitizer none decoders`. The first byte chooses what is given the rest.

#![no_main]

#[path = "../proto/tests/decoders/damage.rs"]
mod damage;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[kind, step, ref rest @ ..] = input else { return };
    // The first two run a job, so they get few of the inputs.
    match kind {
        0 => _ = damage::question(step.into(), rest),
        1 => _ = damage::reply(step.into(), rest),
        2..128 => _ = damage::model_file(rest),
        _ => damage::raw(rest),
    }
});
