//! Numbers as they stand in sentences and tables.

pub fn percent(share: f64) -> String {
    let value = 100.0 * share;
    if (0.05..9.95).contains(&value) { format!("{value:.1}%") } else { format!("{value:.0}%") }
}

pub fn bytes(count: u64) -> String {
    let power = count.checked_ilog2().unwrap_or(0) / 10;
    let value = count as f64 / (1_u64 << (10 * power)) as f64;
    let decimals = usize::from(power > 0 && value < 9.95);
    format!("{value:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize])
}

/// 12345 as "12,345".
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 run", "1,200 runs".
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// "rank 3", or "rank 3 and 2 more".
pub fn first_of(mut ranks: impl Iterator<Item = racetrace_trace::Rank>) -> Option<String> {
    let first = ranks.next()?;
    Some(match ranks.count() {
        0 => format!("rank {first}"),
        more => format!("rank {first} and {more} more"),
    })
}
