//! `runner stats`: code metrics, and the most frequent opcodes and single-use chains.

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::table::{Command, CommandTable};
use crate::Session;
use crate::input::{Input, Source, TargetFlags};
use crate::statistics::{CodeMetrics, CodeStatistics, MAX_CHAIN_LENGTH};
use crate::text_table::write_table;

/// Count instructions, bytes and registers, and list the most frequent opcodes and single-use chains.
///
/// The counts estimate the final code: a copy within a register file is free, and a pseudo-instruction counts as its
/// expansion. In a chain, the only user of each result is the next instruction.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  runner stats -mcpu=gfx1030 a.mir b.mir
  runner stats -mcpu=gfx1030 --functions --length=3 --top=40 a.mir
  runner -mcpu=gfx1030 -passes=peepholes a.mir | runner stats -mcpu=gfx1030 -"
)]
pub struct Stats {
    /// The .mir files, or - for standard input.
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print one row per function instead of one per file.
    #[arg(long)]
    functions: bool,
    /// The number of opcodes and chains to list.
    #[arg(long, default_value_t = 15, value_name = "N")]
    top: usize,
    /// The number of instructions in a chain.
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=MAX_CHAIN_LENGTH as i64))]
    length: u8,
    #[command(flatten)]
    target: TargetFlags,
}

const TABLE_HEADER: [&str; 9] = ["instrs", "scalar", "vector", "memory", "bytes", "sgprs", "vgprs", "agprs", "name"];

fn format_row(metrics: CodeMetrics, name: &str) -> Vec<String> {
    let CodeMetrics { instructions, scalar, vector, memory, bytes, peak_pressure } = metrics;
    let sums = [instructions, scalar, vector, memory, bytes];
    let peaks = [peak_pressure.sgprs, peak_pressure.vgprs, peak_pressure.agprs].map(u64::from);
    let printable_name = name.replace(char::is_control, "\u{fffd}");
    sums.iter().chain(&peaks).map(u64::to_string).chain([printable_name]).collect()
}

impl Command for Stats {
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let mut rows = vec![TABLE_HEADER.map(str::to_owned).to_vec()];
        let mut total = CodeStatistics::default();
        for path in &self.files {
            let source = Source::read_file(path, session)?;
            let functions = Input::process_source(&source, &self.target, session, |input, _| {
                input.map_functions(|func| Ok((func.name.clone(), CodeStatistics::compute(func, self.length.into()))))
            })?;
            let mut file_metrics = CodeMetrics::default();
            for (name, statistics) in functions {
                if self.functions {
                    rows.push(format_row(statistics.metrics, &format!("{name} in {}", source.name)));
                }
                file_metrics += statistics.metrics;
                total += statistics;
            }
            if !self.functions {
                rows.push(format_row(file_metrics, &source.name));
            }
        }
        // The total would repeat a single data row.
        if rows.len() != 2 {
            rows.push(format_row(total.metrics, "total"));
        }
        write_table(&rows, session.stdout)?;

        let opcodes = total.opcodes.into_iter().map(|(opcode, count)| (opcode.to_string(), count));
        self.write_top_counts("Commonest opcodes", opcodes, total.metrics, session.stdout)?;
        let chains = total.chains.into_iter().map(|(chain, count)| (chain.iter().join(" -> "), count));
        self.write_top_counts("Commonest single-use chains", chains, total.metrics, session.stdout)?;
        Ok(0)
    }
}

impl Stats {
    /// Writes the `--top` largest `counts`, each also as a percentage of the instructions in `total`.
    fn write_top_counts(
        &self,
        title: &str,
        counts: impl Iterator<Item = (String, u64)>,
        total: CodeMetrics,
        out: &mut dyn Write,
    ) -> Result<()> {
        let top_counts = counts.map(|(name, count)| (Reverse(count), name)).sorted().take(self.top);
        let format_percentage = |count: u64| format!("{:.1}%", 100.0 * count as f64 / total.instructions as f64);
        let rows = top_counts
            .map(|(Reverse(count), name)| vec![count.to_string(), format_percentage(count), name])
            .collect_vec();
        if !rows.is_empty() {
            writeln!(out, "\n{title}:")?;
            write_table(&rows, out)?;
        }
        Ok(())
    }
}
