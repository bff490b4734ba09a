//! How much physical memory Linux would let this process use before killing it.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Left for the interpreter, which does not ask.
const MARGIN: usize = 16 << 20;
/// A reading is trusted for this long, and for requests that add up to half of it.
const FRESH: Duration = Duration::from_secs(1);
/// How long a reading is trusted for a request of [`LARGE`] or more.
const FRESH_FOR_LARGE: Duration = Duration::from_millis(20);
const LARGE: usize = 64 << 20;

/// When the last reading was taken, and how much of it may still be handed out.
static READING: Mutex<Option<(Instant, usize)>> = Mutex::new(None);

/// Whether the process could write to this many more bytes.
pub fn has_free(bytes: usize) -> bool {
    let mut reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((taken, left)) = &mut *reading
        && bytes < *left
        && taken.elapsed() < if bytes < LARGE { FRESH } else { FRESH_FOR_LARGE }
    {
        *left -= bytes;
        return true;
    }
    let free = free_under(Path::new("/")).unwrap_or(usize::MAX).saturating_sub(MARGIN);
    *reading = Some((Instant::now(), free.saturating_sub(bytes) / 2));
    bytes <= free
}

/// The least that the machine and each of the process's cgroups have left. `None` off Linux.
fn free_under(root: &Path) -> Option<usize> {
    let report = std::fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let swap = entry(&report, "SwapFree:")? * 1024;
    let mut free = entry(&report, "MemAvailable:")? * 1024 + swap;
    let memberships = std::fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    for line in memberships.lines() {
        let (mount, free_in, group): (_, fn(&Path, u64) -> Option<u64>, _) =
            match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", group] => ("sys/fs/cgroup", free_in_v2, group),
                [_, names, group] if names.split(',').any(|name| name == "memory") => {
                    ("sys/fs/cgroup/memory", free_in_v1, group)
                }
                _ => continue,
            };
        // A parent's limit binds too, and a container may see its own group as the topmost.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            free = free.min(free_in(&root.join(mount).join(group), swap).unwrap_or(u64::MAX));
        }
    }
    Some(usize::try_from(free).unwrap_or(usize::MAX))
}

/// What a cgroup of version 2 has left, given the machine's free `swap`.
fn free_in_v2(group: &Path, swap: u64) -> Option<u64> {
    let memory = unused(group, "memory.max", "memory.current")?;
    let group_swap = unused(group, "memory.swap.max", "memory.swap.current").unwrap_or(swap);
    Some(memory + cached(group, ["active_file", "inactive_file"]) + swap.min(group_swap))
}

/// What a cgroup of version 1 has left, given the machine's free `swap`.
fn free_in_v1(group: &Path, swap: u64) -> Option<u64> {
    let memory = unused(group, "memory.limit_in_bytes", "memory.usage_in_bytes")?;
    let with_swap = unused(group, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes");
    let free = (memory + swap).min(with_swap.unwrap_or(u64::MAX));
    Some(free + cached(group, ["total_active_file", "total_inactive_file"]))
}

/// `None` if there is no limit, which version 2 writes as `max` and version 1 as nearly 2**63.
fn unused(group: &Path, limit: &str, usage: &str) -> Option<u64> {
    let number = |name| std::fs::read_to_string(group.join(name)).ok()?.trim().parse::<u64>().ok();
    let limit = number(limit).filter(|limit| *limit < 1 << 62)?;
    Some(limit.saturating_sub(number(usage)?))
}

/// Cached files count as used, and are dropped when memory is needed.
fn cached(group: &Path, names: [&str; 2]) -> u64 {
    let report = std::fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
    names.into_iter().filter_map(|name| entry(&report, name)).sum()
}

/// The number on the line of `report` that starts with `name`.
fn entry(report: &str, name: &str) -> Option<u64> {
    report.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) = ("proc/meminfo", "MemAvailable: 1000 kB\nSwapFree: 0 kB\n");
    const SWAPPING: (&str, &str) = ("proc/meminfo", "MemAvailable: 1000 kB\nSwapFree: 1 kB\n");

    fn free_with(files: &[(&str, &str)]) -> Option<usize> {
        let name = format!("ecsreact-{}-{:?}", std::process::id(), std::thread::current().id());
        let root = std::env::temp_dir().join(name);
        for (path, text) in files {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        }
        let free = free_under(&root);
        std::fs::remove_dir_all(root).unwrap();
        free
    }

    #[test]
    fn without_a_limit_the_machine_decides() {
        let files = [
            SWAPPING,
            ("proc/self/cgroup", "4:memory:/\n0::/\n"),
            ("sys/fs/cgroup/memory.max", "max\n"),
            ("sys/fs/cgroup/memory.current", "5\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "5\n"),
        ];
        assert_eq!(free_with(&files), Some(1001 * 1024));
        assert_eq!(free_with(&files[1..]), None);
    }

    #[test]
    fn the_tightest_group_of_version_2_decides_and_its_cache_is_free() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/memory.max", "9000\n"),
            ("sys/fs/cgroup/pod/app/memory.current", "1000\n"),
            ("sys/fs/cgroup/pod/memory.max", "5000\n"),
            ("sys/fs/cgroup/pod/memory.current", "4000\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 3000\ninactive_file 200\nactive_file 30\n"),
        ];
        assert_eq!(free_with(&files), Some(1230));
        assert_eq!(free_with(&files[..4]), Some(8000));
    }

    #[test]
    fn a_container_of_version_1_finds_its_group_at_the_top() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "5100\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 700\n"),
        ];
        assert_eq!(free_with(&files), Some(700));
    }

    #[test]
    fn swap_counts_as_far_as_the_group_may_use_it() {
        let version_2 = [
            SWAPPING,
            ("proc/self/cgroup", "0::/\n"),
            ("sys/fs/cgroup/memory.max", "5000\n"),
            ("sys/fs/cgroup/memory.current", "4000\n"),
            ("sys/fs/cgroup/memory.swap.max", "100\n"),
            ("sys/fs/cgroup/memory.swap.current", "40\n"),
        ];
        assert_eq!(free_with(&version_2), Some(1060));
        assert_eq!(free_with(&version_2[..4]), Some(2024));
        let version_1 = [
            SWAPPING,
            ("proc/self/cgroup", "4:memory:/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n"),
            ("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "5100\n"),
            ("sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", "4040\n"),
        ];
        assert_eq!(free_with(&version_1), Some(1060));
    }
}
