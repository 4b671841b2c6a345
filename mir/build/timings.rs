//! Tables of LLVM's scheduling models.

use crate::numbering::Numberings;
use crate::output::Output;
use crate::table::{Row, Table};

/// Writes `TIMINGS`, in which an opcode's row is the sum of its `OPCODE_TIMINGS` and the CPU's `CPU_SCHEDULING_MODELS`.
pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let list_models = |release: usize| tables[release].get_rows("cpu").iter().map(|row| row.parse_number(2)).collect();
    output.write_column("CPU_SCHEDULING_MODELS", 1, numberings.cpus.concat_releases(list_models));

    let mut timings = Vec::new();
    let first_timings = numberings.opcodes.concat_releases(|release| {
        let append_timings = |row: &Row| {
            timings.extend(row.tokens.iter().map(|token| parse_timing(token)));
            timings.len() - row.tokens.len()
        };
        let starts: Vec<_> = tables[release].get_rows("timing").iter().map(append_timings).collect();
        tables[release].get_rows("op").iter().map(|row| starts[row.parse_number(6)]).collect()
    });
    output.write_column("OPCODE_TIMINGS", 2, first_timings);
    output.write_records("TIMINGS", [1, 2, 1], timings);
}

/// Returns whether there is a timing, the latency and the issue cycles.
fn parse_timing(token: &str) -> [usize; 3] {
    let parse_number = |text: &str| text.parse().expect("a timing is LATENCY/ISSUE-CYCLES");
    token.split_once('/').map_or([0; 3], |(latency, cycles)| [1, parse_number(latency), parse_number(cycles)])
}
