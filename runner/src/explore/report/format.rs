//! Formatting of numbers in reports.

/// Formats `number` with thousands separators, as in `1,234,567`.
pub fn format_number(number: impl TryInto<u64>) -> String {
    indicatif::HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

pub fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{} {}", format_number(count), if count == 1 { singular } else { plural })
}

/// Formats the change from `old` to `new` as a percentage, with extra digits if it is below 0.01%.
pub fn format_percent_change(old: u64, new: u64) -> String {
    let change = 100.0 * (new as f64 - old as f64) / old as f64;
    match change.abs() {
        _ if old == new => "=".to_owned(),
        f64::INFINITY => format!("+{new}"),
        ..0.01 => format!("{change:+.4}%"),
        _ => format!("{change:+.2}%"),
    }
}
