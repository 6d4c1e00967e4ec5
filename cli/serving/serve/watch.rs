//! Notices when files that a server depends on are replaced.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

/// Polling also sees a swapped link, as Kubernetes makes, and a network file system.
const POLL_EVERY: Duration = Duration::from_millis(250);

/// Calls `load` now, and on its own thread whenever one of `paths` has changed. Only the first failure is returned:
/// later ones are logged, and `load` must leave what it loaded before in use.
pub fn load_and_watch(
    paths: Vec<PathBuf>,
    mut load: impl FnMut() -> anyhow::Result<()> + Send + 'static,
) -> anyhow::Result<()> {
    let stamps = move || -> Vec<_> {
        let stamp = |file: std::fs::Metadata| (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
        paths.iter().map(|path| path.metadata().ok().filter(|file| file.is_file()).map(stamp)).collect()
    };
    // Taken first, so that a change during loading is noticed.
    let mut loaded = stamps();
    load()?;
    std::thread::spawn(move || {
        let mut previous = loaded.clone();
        loop {
            std::thread::sleep(POLL_EVERY);
            let now = stamps();
            // A file that is still changing is being written in place.
            if now == previous && now != loaded {
                loaded.clone_from(&now);
                if let Err(error) = load() {
                    tracing::error!(error = format!("{error:#}"), "keeping what was loaded before");
                }
            }
            previous = now;
        }
    });
    Ok(())
}
