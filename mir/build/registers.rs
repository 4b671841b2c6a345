//! Tables of registers, subregister indices, register classes and call-preserved masks.

use std::collections::{BTreeMap, BTreeSet};

use crate::numbering::{Numbering, Numberings, require_equal};
use crate::output::{Interner, Output};
use crate::table::{Row, Table, iter_set_members};

pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    write_sub_registers(tables, &numberings.sub_regs, output);
    write_classes(tables, numberings, output);
    write_class_sets(tables, numberings, output);
    write_registers(tables, numberings, output);
}

fn to_lowercase(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.to_lowercase()).collect()
}

fn write_registers(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { regs, classes, reg_masks, .. } = numberings;
    let list_records = |release: usize| {
        let parse_record = |row: &Row| {
            let base_class = row.tokens[1].parse().map_or(0, |number: usize| classes.ids[release][number] + 1);
            let flags = row.parse_number(2) | row.parse_number(3) << 1;
            [row.parse_number(4), row.parse_number(5), base_class, flags]
        };
        [[0; 4]].into_iter().chain(tables[release].get_rows("reg").iter().map(parse_record)).collect()
    };
    // A register is always reserved or constant if it is so in every release.
    let records = regs.merge_releases(list_records, |name, older: [usize; 4], newer| {
        require_equal(name, &older[..3], &newer[..3]);
        [newer[0], newer[1], newer[2], older[3] & newer[3]]
    });
    output.write_records("REGS", [2, 1, 2, 1], records.iter().copied());
    output.write_name_table("REG_NAMES", &to_lowercase(&regs.names));
    output.write_positions("REG", regs);
    output.write_llvm_numbers("REG", regs);
    let is_special = |name: &str| {
        !name.contains(char::is_numeric) || ["M0", "SGPR0", "VGPR0", "AGPR0", "SGPR_NULL64"].contains(&name)
    };
    let special_regs = regs.names.iter().cloned().zip(0..).skip(1).filter(|(name, _)| is_special(name));
    output.write_constants("reg", "The special registers, and the first of each file.", "PhysReg", special_regs);

    // An aperture such as `SRC_SHARED_BASE` has the same units as its `_LO` half, which the lookup must return. The
    // half has the longer name, so it has the greater ID and is inserted last.
    let ids_by_units: BTreeMap<_, _> = records
        .iter()
        .zip(0..)
        .filter(|(record, _)| record[1] > 0)
        .map(|(record, id)| ((record[0], record[1]), id))
        .collect();
    output.write_records(
        "REGS_BY_UNITS",
        [2, 1, 2],
        ids_by_units.iter().map(|(&(first, count), &id)| [id, count, first]),
    );
    let get_units = |id: usize| records[id][0]..records[id][0] + records[id][1];
    let unit_count = (0..regs.len()).map(|id| get_units(id).end).max().unwrap_or(0);
    output.write_line(format!("/// The number of register units.\npub const UNIT_COUNT: usize = {unit_count};"));

    output.write_name_table("REG_MASK_NAMES", &to_lowercase(&reg_masks.names));
    let list_preserved_units = |release: usize| {
        let get_reg_units = |number: usize| get_units(regs.ids[release][number]);
        let rows = tables[release].get_rows("regmask").iter();
        rows.map(|row| iter_set_members(&row.tokens[1..]).flat_map(get_reg_units).collect::<BTreeSet<_>>()).collect()
    };
    let preserved_units = reg_masks.merge_releases(list_preserved_units, require_equal);
    output.write_bit_matrix("REG_MASK_UNITS", unit_count, preserved_units.into_iter().map(Vec::from_iter));
}

fn write_sub_registers(tables: &[Table], sub_regs: &Numbering, output: &mut Output) {
    output.write_name_table("SUB_REG_NAMES", &sub_regs.names);
    output.write_positions("SUB_REG", sub_regs);
    output.write_llvm_numbers("SUB_REG", sub_regs);
    let list_ranges = |release: usize| {
        let ranges = tables[release].get_rows("subreg").iter().map(|row| [row.parse_number(1), row.parse_number(2)]);
        [[0, 0]].into_iter().chain(ranges).collect()
    };
    let ranges = sub_regs.merge_releases(list_ranges, require_equal);
    output.write_records("SUB_REGS", [2, 2], ranges.iter().copied());
    // If several indices cover the same bits, this finds the one with the shortest name.
    let find_id = |offset: usize, bits: usize| ranges.iter().position(|range| *range == [offset, bits]).unwrap_or(0);
    output.write_column(
        "SUB_REG_BY_HALVES",
        2,
        (0..64).flat_map(|offset| (1..=64).map(move |halves| find_id(16 * offset, 16 * halves))),
    );
    let short_names = sub_regs.names.iter().zip(0..).filter(|(name, _)| (1..=19).contains(&name.len()));
    output.write_constants(
        "sub",
        "The subregister indices with short names.",
        "SubReg",
        short_names.map(|(name, id)| (name.to_uppercase(), id)),
    );
}

fn write_classes(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { classes, sub_regs, .. } = numberings;
    let iter_rows = |release: usize| tables[release].get_rows("class").iter();
    output.write_release_masks("CLASS", classes);
    output.write_name_table("CLASS_NAMES", &to_lowercase(&classes.names));
    output.write_name_table("CLASS_SOURCE_NAMES", &classes.names);
    output.write_llvm_numbers("CLASS", classes);
    let declared_classes =
        classes.names.iter().zip(0..).filter(|(name, _)| !name.contains("_with_") && !name.contains("_and_"));
    output.write_constants(
        "class",
        "The register classes that LLVM declares, without those that TableGen synthesizes.",
        "RegClass",
        declared_classes.map(|(name, id)| (name.to_uppercase(), id)),
    );
    let parse_file_mask =
        |letters: &str| letters.chars().zip(0..).map(|(letter, bit)| usize::from(letter != '-') << bit).sum();
    let list_records =
        |release| iter_rows(release).map(|row| [row.parse_number(1), parse_file_mask(row.tokens[3])]).collect();
    output.write_records("CLASSES", [2, 1], classes.merge_releases(list_records, require_equal));
    let is_allocatable = classes.concat_releases(|release| iter_rows(release).map(|row| row.parse_number(2)).collect());
    output.write_column("ALLOCATABLE_CLASSES", 1, is_allocatable);
    // The columns are LLVM's class numbers, so that the lowest bit of a row is the subclass that LLVM prefers.
    let list_subclasses =
        |release| iter_rows(release).map(|row| iter_set_members(row.get_section(2)).collect()).collect();
    output.write_bit_matrix("SUBCLASSES", classes.len(), classes.concat_releases(list_subclasses));

    // Most classes have the same subregister classes in every release.
    let mut sub_reg_classes = Interner::new();
    sub_reg_classes.intern_value(vec![0; sub_regs.len()]);
    let row_indices = classes.concat_releases(|release| {
        let class_rows = tables[release].get_rows("class");
        let mut rows = vec![vec![0; sub_regs.len()]; class_rows.len()];
        for row in tables[release].get_rows("part") {
            let entries = &mut rows[class_rows.partition_point(|class_row| class_row.line < row.line) - 1];
            let entry = (classes.ids[release][row.parse_number(0)] + 1) << 1 | row.parse_number(1);
            iter_set_members(&row.tokens[2..]).for_each(|number| entries[sub_regs.ids[release][number]] = entry);
        }
        rows.into_iter().map(|entries| sub_reg_classes.intern_value(entries)).collect()
    });
    output.write_column("SUB_REG_CLASS_ROWS", 2, row_indices);
    output.write_column("SUB_REG_CLASSES", 2, sub_reg_classes.values.concat());
}

/// Writes `CLASS_SETS`, the distinct sets of classes that contain a register, and the per-release column of its rows.
fn write_class_sets(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { regs, classes, .. } = numberings;
    let (mut sets, mut row_indices) = (Interner::new(), Vec::new());
    for (release, table) in tables.iter().enumerate() {
        let mut classes_by_reg = vec![Vec::new(); regs.len()];
        for (row, &class) in table.get_rows("class").iter().zip(&classes.ids[release]) {
            let members = iter_set_members(row.get_section(1)).map(|number| regs.ids[release][number]);
            members.for_each(|id| classes_by_reg[id].push(class));
        }
        row_indices.extend(classes_by_reg.into_iter().map(|set| sets.intern_value(set)));
    }
    output.write_column("CLASS_SET_ROWS", 2, row_indices);
    output.write_bit_matrix("CLASS_SETS", classes.len(), sets.values);
}
