//! Whether a large batch can be held.

/// Smaller requests are not worth asking about.
const LARGE: usize = 64 << 20;

/// Whether `bytes` more can be allocated and then used.
///
/// A failed allocation aborts the process, and Linux grants more than it has and kills the process
/// later, so a batch asks first.
pub fn can_hold(bytes: usize) -> bool {
    if bytes < LARGE {
        return true;
    }
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(&probe);
    granted && available().is_none_or(|available| bytes <= available)
}

fn available() -> Option<usize> {
    let report = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = |name| {
        let line = report.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<usize>().ok()
    };
    Some((kibibytes("MemAvailable:")? + kibibytes("SwapFree:")?).saturating_mul(1024))
}
