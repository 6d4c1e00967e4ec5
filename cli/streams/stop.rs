//! Ends a stream at a signal.

use jam_api::Stop;

/// Once [`Stop::follow`] has been called, the first SIGINT or SIGTERM asks for a stop. Before that there is nothing to
/// finish, and it ends the program at once. So does a second, since the output may be blocked.
pub fn stop_on_signal() -> anyhow::Result<Stop> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (first, stop) = (runtime.block_on(async { jam_scoring::stop_signal() })?, Stop::default());
    let shared = stop.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            first.await;
            if shared.is_following() {
                let second = jam_scoring::stop_signal();
                shared.ask();
                let Ok(second) = second else { return };
                second.await;
            }
            std::process::exit(1);
        });
    });
    Ok(stop)
}
