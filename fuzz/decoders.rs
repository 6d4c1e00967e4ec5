//! Run with `cargo fuzz run --dev --sanitizer none decoders`. The first byte chooses what is given the rest.

#![no_main]

#[path = "../proto/tests/decoders/damage.rs"]
mod damage;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[kind, step, ref rest @ ..] = input else { return };
    match kind % 4 {
        0 => damage::raw(rest),
        1 => _ = damage::model_file(rest),
        2 => _ = damage::question(step.into(), rest),
        _ => _ = damage::reply(step.into(), rest),
    }
});
