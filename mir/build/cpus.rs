//! Tables of CPUs and features.

use crate::numbering::{Numbering, Numberings};
use crate::output::Output;
use crate::table::{Row, Table};

pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    write_features(tables, numberings, output);
    write_cpus(tables, numberings, output);
    write_sub_architectures(tables, &numberings.cpus, output);
}

fn write_features(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { features, cpus, .. } = numberings;
    output.write_name_table("FEATURE_NAMES", &features.names);
    output.write_release_masks("FEATURE", features);
    output.write_line(format!("pub(super) const FEATURE_WORDS: usize = {};", features.len().div_ceil(64)));
    let format_constant_name = |name: &str| {
        let prefix = if name.starts_with(char::is_numeric) { "HAS_" } else { "" };
        format!("{prefix}{}", name.to_uppercase().replace('-', "_"))
    };
    output.write_constants(
        "feature",
        "The subtarget features. A name that starts with a digit has the prefix `HAS_`.",
        "Feature",
        features.names.iter().map(|name| format_constant_name(name)).zip(0..),
    );

    // For each row `keyword`: the features among `get_names(row)` and all that they imply, transitively.
    let list_closures = |release: usize, keyword, get_names: for<'r> fn(&'r Row) -> &'r [&'r str]| {
        let feature_rows = tables[release].get_rows("feature");
        let implied_names = features.sort_by_id(release, feature_rows.iter().map(|row| &row.tokens[1..]));
        let compute_closure = |row| {
            let mut closure: Vec<usize> = get_names(row).iter().map(|name| features.get_id(name)).collect();
            let mut next = 0;
            while let Some(&feature) = closure.get(next) {
                closure.extend(implied_names[feature].iter().map(|name| features.get_id(name)));
                next += 1;
            }
            closure
        };
        tables[release].get_rows(keyword).iter().map(compute_closure).collect()
    };
    let closures = features.concat_releases(|release| list_closures(release, "feature", |row| &row.tokens));
    output.write_bit_matrix("FEATURE_CLOSURES", features.len(), closures);
    let cpu_features = cpus.concat_releases(|release| list_closures(release, "cpu", |row| &row.tokens[3..]));
    output.write_bit_matrix("CPU_FEATURES", features.len(), cpu_features);
}

fn write_cpus(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { cpus, classes, .. } = numberings;
    output.write_name_table("CPU_NAMES", &cpus.names);
    output.write_release_masks("CPU", cpus);
    let list_encodings =
        |release: usize| tables[release].get_rows("cpu").iter().map(|row| row.parse_number(1)).collect();
    output.write_column("CPU_ENCODINGS", 1, cpus.concat_releases(list_encodings));

    let slot_count = tables.iter().map(|table| table.get_rows("mode")[0].tokens.len()).max().unwrap_or(0);
    let mut mode_classes = Vec::new();
    let waves = cpus.concat_releases(|release| {
        let first_mode = mode_classes.len() / slot_count;
        for row in tables[release].get_rows("mode") {
            let slots = (0..slot_count).map(|slot| classes.find_id(row.tokens.get(slot)?));
            mode_classes.extend(slots.map(|class| class.map_or(0, |class| class + 1)));
        }
        let parse_wave = |row: &Row| {
            std::array::from_fn(|index| row.parse_number(index + 1) + if index == 0 { first_mode } else { 0 })
        };
        // Each CPU has one row for wave32 and one for wave64.
        tables[release].get_rows("wave").as_chunks::<2>().0.iter().map(|rows| rows.each_ref().map(parse_wave)).collect()
    });
    output.write_records("WAVES", [1, 2, 2, 2, 2, 1, 1], waves.into_flattened());
    output.write_line(format!("pub(super) const MODE_SLOTS: usize = {slot_count};"));
    output.write_column("MODE_CLASSES", 2, mode_classes);
}

/// Writes the architecture names that imply a CPU, as the newest release that has each defines them.
fn write_sub_architectures(tables: &[Table], cpus: &Numbering, output: &mut Output) {
    let rows = tables.iter().flat_map(|table| table.get_rows("subarch"));
    let rows: std::collections::BTreeMap<_, _> = rows.map(|row| (row.tokens[0], &row.tokens[1..])).collect();
    output.write_name_table("SUB_ARCH_NAMES", &rows.keys().collect::<Vec<_>>());
    output.write_column("SUB_ARCH_DEFAULT_CPUS", 2, rows.values().map(|names| cpus.get_id(names[0])));
    let allowed_cpus = rows.values().map(|names| names.iter().map(|name| cpus.get_id(name)).collect());
    output.write_bit_matrix("SUB_ARCH_CPUS", cpus.len(), allowed_cpus);
}
