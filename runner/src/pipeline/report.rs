//! The reports of `-stats` and `-time-passes`.

use std::collections::BTreeMap;
use std::io::{Result, Write};
use std::time::Duration;

use itertools::Itertools;

fn sum_by_key<K: Ord, V: Default + std::ops::AddAssign>(items: impl Iterator<Item = (K, V)>) -> BTreeMap<K, V> {
    items.fold(BTreeMap::new(), |mut totals, (key, value)| {
        *totals.entry(key).or_default() += value;
        totals
    })
}

pub fn write_statistics<'a>(
    counts: impl Iterator<Item = ((&'a str, &'a str), u64)>,
    out: &mut dyn Write,
) -> Result<()> {
    writeln!(out, "=== Rewrites ===")?;
    sum_by_key(counts).iter().try_for_each(|((pass, rule), count)| writeln!(out, "{count:8} {pass} - {rule}"))
}

pub fn write_timings<'a>(
    times: impl Iterator<Item = (&'a str, Duration)>,
    total_time: Duration,
    out: &mut dyn Write,
) -> Result<()> {
    let to_milliseconds = |time: Duration| time.as_secs_f64() * 1000.0;
    writeln!(out, "=== Pass execution time, summed over threads ===")?;
    for (pass, time) in sum_by_key(times).into_iter().sorted_by_key(|row| std::cmp::Reverse(row.1)) {
        writeln!(out, "{:10.3} ms {pass}", to_milliseconds(time))?;
    }
    writeln!(
        out,
        "{:10.3} ms total wall time, including parsing, verification and printing",
        to_milliseconds(total_time)
    )
}
