//! The writer of the generated source files and the byte strings that they include.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::name_hash::hash_name;
use crate::numbering::Numbering;

pub struct Output {
    output_directory: PathBuf,
    /// The contents of `tables.rs`: statics and enums.
    tables_source: String,
    /// The contents of `constants.rs`: modules of ID constants.
    constants_source: String,
}

impl Output {
    pub fn new(output_directory: PathBuf) -> Self {
        Output { output_directory, tables_source: String::new(), constants_source: String::new() }
    }

    pub fn write_line(&mut self, line: impl AsRef<str>) {
        self.tables_source.extend([line.as_ref(), "\n"]);
    }

    /// Writes the file `name` and returns a Rust expression for its path.
    fn write_file(&self, name: &str, bytes: &[u8]) -> String {
        std::fs::write(self.output_directory.join(name), bytes).expect("cannot write to OUT_DIR");
        format!("concat!(env!(\"OUT_DIR\"), \"/{name}\")")
    }

    fn build_column_expression(&self, name: &str, width: usize, values: impl IntoIterator<Item = u128>) -> String {
        let mut bytes = Vec::new();
        for value in values {
            assert!(width == 16 || value >> (8 * width) == 0, "{name} needs more than {width} bytes");
            bytes.extend(&value.to_le_bytes()[..width]);
        }
        format!("Column::new(include_bytes!({}))", self.write_file(name, &bytes))
    }

    /// Writes a `Column` of numbers of `width` bytes each.
    pub fn write_wide_column(&mut self, name: &str, width: usize, values: impl IntoIterator<Item = u128>) {
        let column = self.build_column_expression(name, width, values);
        self.write_line(format!("pub(super) static {name}: Column<{width}> = {column};"));
    }

    pub fn write_column(&mut self, name: &str, width: usize, values: impl IntoIterator<Item = usize>) {
        self.write_wide_column(name, width, values.into_iter().map(|value| value as u128));
    }

    /// Writes the columns `PREFIX_IDS`, from the position to the ID, and `PREFIX_POSITIONS`, its inverse.
    pub fn write_positions(&mut self, prefix: &str, numbering: &Numbering) {
        let (ids, mut positions) = (numbering.list_ids_by_position(), vec![0; numbering.len()]);
        ids.iter().enumerate().for_each(|(position, &id)| positions[id] = position);
        self.write_column(&format!("{prefix}_IDS"), 2, ids);
        self.write_column(&format!("{prefix}_POSITIONS"), 2, positions);
    }

    /// Writes the per-release columns `PREFIX_LLVM_IDS`, from LLVM's number to the ID, and `PREFIX_LLVM_NUMBERS`, its
    /// inverse. Both are padded with `u16::MAX`.
    pub fn write_llvm_numbers(&mut self, prefix: &str, numbering: &Numbering) {
        let missing = usize::from(u16::MAX);
        let ids = numbering.ids.iter().flat_map(|ids| (0..numbering.len()).map(|number| ids.get(number).copied()));
        self.write_column(&format!("{prefix}_LLVM_IDS"), 2, ids.map(|id| id.unwrap_or(missing)));
        let numbers = numbering.concat_releases(|_| (0..numbering.len()).map(Some).collect());
        let numbers = numbers.into_iter().map(|number| number.unwrap_or(missing));
        self.write_column(&format!("{prefix}_LLVM_NUMBERS"), 2, numbers);
    }

    /// Writes the column `PREFIX_RELEASES`, with a bit for each release that has the ID.
    pub fn write_release_masks(&mut self, prefix: &str, numbering: &Numbering) {
        let masks = numbering.merge_releases(|release| vec![1 << release; numbering.len()], |_, old, new| old | new);
        self.write_column(&format!("{prefix}_RELEASES"), 1, masks);
    }

    /// Writes a `Column` of records whose fields have the sizes `widths`, in bytes.
    pub fn write_records<const N: usize>(
        &mut self,
        name: &str,
        widths: [usize; N],
        rows: impl IntoIterator<Item = [usize; N]>,
    ) {
        let pack = |row: [usize; N]| {
            row.iter().zip(widths).rev().fold(0, |packed, (&field, width)| {
                assert!(field >> (8 * width) == 0, "a field of {name} needs more than {width} bytes");
                packed << (8 * width) | field as u128
            })
        };
        self.write_wide_column(name, widths.iter().sum(), rows.into_iter().map(pack));
    }

    /// Writes a `BitMatrix` with one row for each of `sets`.
    pub fn write_bit_matrix(&mut self, name: &str, column_count: usize, sets: impl IntoIterator<Item = Vec<usize>>) {
        let word_count = column_count.div_ceil(64);
        let rows = sets.into_iter().flat_map(|set| {
            let mut row = vec![0u128; word_count];
            set.iter().for_each(|bit| row[bit / 64] |= 1 << (bit % 64));
            row
        });
        let bits = self.build_column_expression(name, 8, rows);
        self.write_line(format!(
            "pub(super) static {name}: BitMatrix = BitMatrix {{ bits: {bits}, words: {word_count} }};"
        ));
    }

    /// Writes a `Names` table, whose hash table is at most half full.
    pub fn write_name_table(&mut self, name: &str, names: &[impl AsRef<str>]) {
        let mut slots = vec![0u128; (2 * names.len()).next_power_of_two()];
        let (mut text, mut starts) = (String::new(), vec![0]);
        for (index, entry) in names.iter().enumerate() {
            text += entry.as_ref();
            starts.push(text.len() as u128);
            let mut slot = hash_name(entry.as_ref().as_bytes()) % slots.len();
            while slots[slot] != 0 {
                slot = (slot + 1) % slots.len();
            }
            slots[slot] = index as u128 + 1;
        }
        let text = self.write_file(name, text.as_bytes());
        let starts = self.build_column_expression(&format!("{name}_STARTS"), 4, starts);
        let slots = self.build_column_expression(&format!("{name}_SLOTS"), 2, slots);
        self.write_line(format!(
            "pub(super) static {name}: Names = Names {{ text: include_str!({text}), starts: {starts}, slots: {slots} }};"
        ));
    }

    /// Writes the module `module` with a constant of type `id_type` for the first occurrence of each name in `ids`.
    pub fn write_constants(
        &mut self,
        module: &str,
        doc: &str,
        id_type: &str,
        ids: impl IntoIterator<Item = (String, usize)>,
    ) {
        let source = &mut self.constants_source;
        *source += &format!("#[doc = {doc:?}]\n#[allow(missing_docs, non_upper_case_globals)]\npub mod {module} {{\n");
        *source += &format!("use crate::target::ids::{id_type};\n");
        let mut seen = HashSet::new();
        for (name, id) in ids.into_iter().filter(|(name, _)| seen.insert(name.clone())) {
            *source += &format!("pub const {name}: {id_type} = {id_type}({id});\n");
        }
        *source += "}\n";
    }

    /// Writes an enum of `variants`, and the constant `ALL` that lists them.
    pub fn write_enum(&mut self, name: &str, doc: &str, variants: &[String]) {
        let all: Vec<_> = variants.iter().map(|variant| format!("Self::{variant}")).collect();
        self.write_line(format!(
            "#[doc = {doc:?}]\n#[allow(missing_docs)]\n#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]"
        ));
        self.write_line(format!("pub enum {name} {{ {} }}", variants.join(", ")));
        self.write_line(format!(
            "impl {name} {{\n/// Every variant.\npub const ALL: &[Self] = &[{}]; }}",
            all.join(", ")
        ));
    }

    pub fn write_source_files(self) {
        self.write_file("tables.rs", self.tables_source.as_bytes());
        self.write_file("constants.rs", self.constants_source.as_bytes());
    }
}

/// Assigns indices to distinct values in order of first occurrence.
pub struct Interner<T> {
    indices: HashMap<T, usize>,
    pub values: Vec<T>,
}

impl<T: Clone + Eq + std::hash::Hash> Interner<T> {
    pub fn new() -> Self {
        Interner { indices: HashMap::new(), values: Vec::new() }
    }

    pub fn intern_value(&mut self, value: T) -> usize {
        *self.indices.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}
