//! Tables of the target-specific names in operands: relocation flags, memory operand flags and intrinsics.

use crate::numbering::Numberings;
use crate::output::Output;
use crate::table::{Row, Table};

pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { operand_flags, memory_flags, intrinsics, .. } = numberings;
    output.write_name_table("OPERAND_FLAG_NAMES", &operand_flags.names);
    output.write_release_masks("OPERAND_FLAG", operand_flags);
    output.write_name_table("MEMORY_FLAG_NAMES", &memory_flags.names);
    output.write_release_masks("MEMORY_FLAG", memory_flags);
    output.write_positions("MEMORY_FLAG", memory_flags);
    output.write_name_table("INTRINSIC_NAMES", &intrinsics.names);
    output.write_release_masks("INTRINSIC", intrinsics);
    let parse_uniformity = |row: &Row| {
        let index = ["Uniform", "AsOperands", "Divergent"].iter().position(|&name| name == row.tokens[1]);
        index.unwrap_or_else(|| panic!("unknown uniformity '{}'", row.tokens[1]))
    };
    // Where releases disagree, the less uniform result is the safe one.
    let uniformities = intrinsics.merge_releases(
        |release| tables[release].get_rows("intrinsic").iter().map(parse_uniformity).collect(),
        |_, older, newer| older.max(newer),
    );
    output.write_column("INTRINSIC_UNIFORMITY", 1, uniformities);
}
