//! Assigns the IDs of opcodes, registers and the other named entities.
//!
//! An ID is the index of a name in the sorted union of the names in all tables, so it does not depend on how any LLVM
//! release numbers or orders its entities. Names are sorted by a rank first, which keeps the rows of frequently used
//! entities on few pages.

use std::collections::HashMap;

use crate::table::Table;

/// A name and the rank that it is sorted by.
type RankedName = (usize, String);

/// The IDs of one kind of entity, and their correspondence to the numbers of each release.
pub struct Numbering {
    /// The name of each ID.
    pub names: Vec<String>,
    /// The rank of each ID.
    pub ranks: Vec<usize>,
    /// For each release, the ID of each name in its table. For an entity that has a row of its own, the index is LLVM's
    /// number.
    pub ids: Vec<Vec<usize>>,
    ids_by_name: HashMap<String, usize>,
}

impl Numbering {
    /// Numbers the names that `list_names` finds in any of `tables`.
    fn compute(tables: &[Table], list_names: impl Fn(&Table) -> Vec<RankedName>) -> Numbering {
        let names_by_release: Vec<_> = tables.iter().map(list_names).collect();
        let mut sorted_names: Vec<_> = names_by_release.iter().flatten().collect();
        sorted_names.sort();
        let (mut names, mut ranks, mut ids_by_name) = (Vec::new(), Vec::new(), HashMap::new());
        for (rank, name) in sorted_names {
            ids_by_name.entry(name.clone()).or_insert_with(|| {
                names.push(name.clone());
                ranks.push(*rank);
                names.len() - 1
            });
        }
        assert!(names.len() < usize::from(u16::MAX), "the IDs of '{}' and its kind need more than 16 bits", names[0]);
        let map_names = |names: &Vec<RankedName>| names.iter().map(|(_, name)| ids_by_name[name]).collect();
        Numbering { names, ranks, ids: names_by_release.iter().map(map_names).collect(), ids_by_name }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn find_id(&self, name: &str) -> Option<usize> {
        self.ids_by_name.get(name).copied()
    }

    pub fn get_id(&self, name: &str) -> usize {
        self.find_id(name).unwrap_or_else(|| panic!("'{name}' is not defined in any table"))
    }

    /// Returns the IDs in order of first occurrence, from the oldest table to the newest.
    pub fn list_ids_by_position(&self) -> Vec<usize> {
        let mut is_listed = vec![false; self.len()];
        self.ids.iter().flatten().copied().filter(|&id| !std::mem::replace(&mut is_listed[id], true)).collect()
    }

    /// Reorders `values` from the order of `release` to ID order. An ID that the release lacks gets the default value.
    pub fn sort_by_id<T: Clone + Default>(&self, release: usize, values: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut sorted = vec![T::default(); self.len()];
        self.ids[release].iter().zip(values).for_each(|(&id, value)| sorted[id] = value);
        sorted
    }

    /// Concatenates the values that `list_values` returns for each release, each sorted by ID.
    pub fn concat_releases<T: Clone + Default>(&self, mut list_values: impl FnMut(usize) -> Vec<T>) -> Vec<T> {
        (0..self.ids.len()).flat_map(|release| self.sort_by_id(release, list_values(release))).collect()
    }

    /// Returns one value for each ID. `merge` combines the values that `list_values` returns for different releases.
    pub fn merge_releases<T: Clone + Default>(
        &self,
        mut list_values: impl FnMut(usize) -> Vec<T>,
        merge: impl Fn(&str, T, T) -> T,
    ) -> Vec<T> {
        let mut merged: Vec<Option<T>> = vec![None; self.len()];
        for (release, ids) in self.ids.iter().enumerate() {
            for (&id, value) in ids.iter().zip(list_values(release)) {
                merged[id] = Some(match merged[id].take() {
                    Some(older) => merge(&self.names[id], older, value),
                    None => value,
                });
            }
        }
        merged.into_iter().map(Option::unwrap_or_default).collect()
    }
}

/// Merges a property that the runner assumes to be the same in every release.
#[track_caller]
pub fn require_equal<T: PartialEq + std::fmt::Debug>(name: &str, older: T, newer: T) -> T {
    assert_eq!(older, newer, "a property of '{name}' differs between releases, so its column must be per release");
    newer
}

/// The rank of a pseudo opcode. Encoded (MC) opcodes, which are rare in MIR, are sorted after the pseudos.
pub const PSEUDO_RANK: usize = 0;

/// The relations that the build script derives, in addition to those in the table.
const DERIVED_RELATIONS: [&str; 3] = ["True16", "Fake16", "GlobalSaddr"];

/// The [`Numbering`] of each kind of entity.
pub struct Numberings {
    pub opcodes: Numbering,
    pub families: Numbering,
    pub operand_names: Numbering,
    pub flags: Numbering,
    pub relations: Numbering,
    pub regs: Numbering,
    pub sub_regs: Numbering,
    pub classes: Numbering,
    pub reg_masks: Numbering,
    pub features: Numbering,
    pub cpus: Numbering,
    pub intrinsics: Numbering,
    pub operand_flags: Numbering,
    pub memory_flags: Numbering,
}

impl Numberings {
    /// Assigns IDs over the union of `tables`.
    pub fn compute(tables: &[Table]) -> Numberings {
        let number_names = |list_names: fn(&Table) -> Vec<RankedName>| Numbering::compute(tables, list_names);
        let number_rows = |keyword| Numbering::compute(tables, |table| assign_equal_ranks(table.iter_names(keyword)));
        Numberings {
            opcodes: number_names(list_opcodes),
            families: number_names(|table| assign_equal_ranks(table.iter_names("op").map(get_family_name))),
            operand_names: number_names(|table| {
                let operands = table.get_rows("operands").iter().flat_map(|row| &row.tokens);
                let names = operands.filter_map(|operand| operand.split(':').next());
                assign_equal_ranks(names.filter(|&name| name != "-"))
            }),
            flags: number_names(|table| {
                assign_equal_ranks(table.get_rows("traits").iter().flat_map(|row| row.get_section(0)).copied())
            }),
            relations: number_names(|table| {
                let mappings = table.get_rows("op").iter().flat_map(|row| &row.tokens[7..]);
                assign_equal_ranks(mappings.filter_map(|mapping| mapping.split('=').next()).chain(DERIVED_RELATIONS))
            }),
            // `$noreg` and the absent subregister index have the number 0 in LLVM, and must have the ID 0.
            regs: number_names(|table| {
                [vec![(0, "NOREG".to_owned())], rank_by_length(table.iter_names("reg").map(expand_tuple_name))].concat()
            }),
            sub_regs: number_names(|table| rank_by_length([""].into_iter().chain(table.iter_names("subreg")))),
            classes: number_names(|table| rank_by_length(table.iter_names("class"))),
            reg_masks: number_rows("regmask"),
            features: number_rows("feature"),
            cpus: number_rows("cpu"),
            intrinsics: number_rows("intrinsic"),
            operand_flags: number_rows("operandflag"),
            memory_flags: number_rows("memoryflag"),
        }
    }
}

fn assign_equal_ranks<'a>(names: impl Iterator<Item = &'a str>) -> Vec<RankedName> {
    names.map(|name| (0, name.to_owned())).collect()
}

/// Ranks short names first, which puts single registers before tuples, and declared classes before synthesized ones.
fn rank_by_length(names: impl Iterator<Item = impl Into<String>>) -> Vec<RankedName> {
    names.map(Into::into).map(|name: String| (name.len(), name)).collect()
}

fn list_opcodes(table: &Table) -> Vec<RankedName> {
    let ranks: Vec<_> =
        table.get_rows("traits").iter().map(|row| PSEUDO_RANK + usize::from(!row.tokens.contains(&"Pseudo"))).collect();
    table.get_rows("op").iter().map(|row| (ranks[row.parse_number(4)], row.tokens[0].to_owned())).collect()
}

/// Returns the opcode `name` without its encoding suffixes, which start with a lowercase letter.
pub fn get_family_name(mut name: &str) -> &str {
    while let Some((stem, suffix)) = name.rsplit_once('_')
        && suffix.starts_with(char::is_lowercase)
    {
        name = stem;
    }
    name
}

/// Expands the abbreviated name of a tuple: `SGPR4:2` becomes `SGPR4_SGPR5`.
fn expand_tuple_name(name: &str) -> String {
    let Some((first, length)) = name.split_once(':') else { return name.to_owned() };
    let file = first.trim_end_matches(char::is_numeric);
    let start: usize = first[file.len()..].parse().expect("a tuple starts with a numbered register");
    let length: usize = length.parse().expect("a tuple's length is a number");
    (start..start + length).map(|number| format!("{file}{number}")).collect::<Vec<_>>().join("_")
}
