//! How much more memory this process can use before it is killed.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::tape::Scratch;

/// The lower of what the machine has available and what the process's control group still allows, in bytes. Cached
/// files count as free, since they give way.
pub fn free_memory() -> u64 {
    let within_limits = || {
        let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        system.refresh_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
        let group = system.process(own).and_then(sysinfo::Process::cgroup_limits);
        let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
        (system.total_memory() > 0).then(|| system.available_memory().min(in_group))
    };
    within_limits().unwrap_or(u64::MAX)
}

/// Hands freed memory back to the system. The allocator would keep it for some seconds, and it would count as used.
pub fn release_memory() {
    mimalloc::collect(true);
}

/// The error is what to tell the owner of `rows`, if the bytes that they need are not free.
pub fn check_memory(rows: &str, needed: u64) -> Result<(), String> {
    release_memory();
    let free = free_memory();
    if needed <= free {
        return Ok(());
    }
    let [needed, free] = [needed, free].map(|bytes| match bytes as f64 / 1e6 {
        megabytes @ ..1e3 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1e3),
    });
    let disk = if Scratch::create().is_some() { "" } else { "point TMPDIR at a disk with room, " };
    Err(format!(
        "{rows} need about {needed} more memory, and {free} is free; {disk}give the agent more, divide the rows among more \
         agents with --shard, or use less with --sample-negatives or --ignore"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_need_beyond_the_free_memory_is_refused() {
        assert_eq!(check_memory("the rows", 1 << 20), Ok(()));
        let refusal = check_memory("the rows", 10u64.pow(15)).unwrap_err();
        assert!(refusal.starts_with("the rows need about 1000000.0 GB more memory") && refusal.contains("--shard"));
    }
}
