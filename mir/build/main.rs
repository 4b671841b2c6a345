//! Compiles `tables/llvm-*.txt`, one table for each LLVM release, into the statics of `mir::target`.
//!
//! Large tables become byte strings that are read in place. They contain indices instead of pointers, so they need no
//! relocation or initialization at start-up, and rustc has no large array expressions to type-check.
//!
//! The input refers to entities by LLVM's numbers. The output is indexed by the IDs that `numbering` assigns. A column
//! that depends on the release has a row for each ID of the oldest release, then of the next one, and so on.

mod availability;
mod cpus;
#[path = "../src/target/name_hash.rs"]
mod name_hash;
mod numbering;
mod opcodes;
mod operand_values;
mod output;
mod registers;
mod table;
mod timings;

use std::fs;
use std::path::PathBuf;

use numbering::Numberings;
use output::Output;
use table::Table;

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let paths = fs::read_dir("tables").expect("cannot list tables/").map(|entry| entry.unwrap().path());
    let texts: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "txt"))
        .map(|path| fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display())))
        .collect();
    let mut tables: Vec<_> = texts.iter().map(|text| Table::from_text(text)).collect();
    tables.sort_by_key(Table::get_major_version);
    let numberings = Numberings::compute(&tables);
    let mut output = Output::new(PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")));
    let versions: Vec<_> = tables.iter().map(|table| (table.get_major_version(), table.get_version())).collect();
    output.write_line(format!("pub(super) const RELEASES: [(u32, &str); {}] = {versions:?};", versions.len()));
    registers::write_tables(&tables, &numberings, &mut output);
    opcodes::write_tables(&tables, &numberings, &mut output);
    cpus::write_tables(&tables, &numberings, &mut output);
    timings::write_tables(&tables, &numberings, &mut output);
    operand_values::write_tables(&tables, &numberings, &mut output);
    output.write_source_files();
}
