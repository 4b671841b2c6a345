//! Tables of opcodes, their operands and the relations between opcodes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use crate::availability;
use crate::numbering::{Numberings, PSEUDO_RANK, get_family_name, require_equal};
use crate::output::{Interner, Output};
use crate::table::{Row, Table, iter_set_members};

/// The flags that permit a transformation. An opcode has one if every release agrees, and any other flag if some
/// release has it.
const PERMISSIVE_FLAGS: [&str; 5] = ["Commutable", "MoveImm", "MoveReg", "Rematerializable", "CheapAsMove"];

pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { opcodes, families, .. } = numberings;
    write_properties(tables, numberings, output);
    write_descriptors(tables, numberings, output);
    write_relations(tables, numberings, output);
    output.write_release_masks("OPCODE", opcodes);
    output.write_name_table("OPCODE_NAMES", &opcodes.names);
    output.write_name_table("FAMILY_NAMES", &families.names);

    let constants = opcodes
        .names
        .iter()
        .zip(0..)
        .filter(|&(name, id)| opcodes.ranks[id] == PSEUDO_RANK && should_emit_constant(name));
    output.write_constants(
        "op",
        "The opcodes that passes refer to by name. `Opcode::from_name` looks up the others.",
        "Opcode",
        constants.clone().map(|(name, id)| (name.clone(), id)),
    );
    output.write_constants(
        "family",
        "The families of the opcodes in `op`.",
        "Family",
        constants.map(|(name, _)| get_family_name(name)).map(|name| (name.to_owned(), families.get_id(name))),
    );
}

/// Returns false for the opcodes with thousands of variants, which passes classify by flags. Each constant adds to
/// the compile time.
fn should_emit_constant(name: &str) -> bool {
    let excluded_prefixes = ["BUFFER_", "TBUFFER_", "V_MFMA", "V_SMFMAC", "V_WMMA", "V_SWMMAC", "V_CMPS"];
    !excluded_prefixes.iter().any(|prefix| name.starts_with(prefix))
        && (!name.ends_with("_dpp") || name.starts_with("V_MOV_"))
        && !name.ends_with("_dpp8")
}

/// Writes `OPCODES`, the properties that do not depend on the release.
fn write_properties(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { opcodes, families, flags, .. } = numberings;
    let parse_flags = |names: &[&str]| names.iter().map(|name| 1u128 << flags.get_id(name)).sum::<u128>();
    let permissive_flags: u128 = PERMISSIVE_FLAGS.iter().filter_map(|name| Some(1 << flags.find_id(name)?)).sum();
    let list_properties = |release: usize| {
        let table = &tables[release];
        let flag_sets: Vec<_> = table.get_rows("traits").iter().map(|row| parse_flags(row.get_section(0))).collect();
        let target_independent: HashSet<_> = iter_set_members(&table.get_rows("independent")[0].tokens).collect();
        let rows = table.get_rows("op").iter().enumerate();
        rows.map(|(number, row)| (flag_sets[row.parse_number(4)], target_independent.contains(&number))).collect()
    };
    let properties = opcodes.merge_releases(list_properties, |name, older: (u128, bool), newer| {
        (older.0 & newer.0 | (older.0 | newer.0) & !permissive_flags, require_equal(name, older.1, newer.1))
    });
    let mut flag_sets = Interner::new();
    let records = properties.into_iter().zip(&opcodes.names).map(|((flag_set, is_target_independent), name)| {
        [flag_sets.intern_value(flag_set), families.get_id(get_family_name(name)), is_target_independent.into()]
    });
    output.write_records("OPCODES", [2, 2, 1], records);
    output.write_wide_column("FLAG_SETS", 16, flag_sets.values);
    output.write_enum("Flag", "A property of an opcode.", &flags.names);
}

/// Stores each distinct list once.
struct ListPool<T> {
    starts: HashMap<Vec<T>, usize>,
    elements: Vec<T>,
}

impl<T: Clone + Eq + Hash> ListPool<T> {
    fn new() -> Self {
        ListPool { starts: HashMap::new(), elements: Vec::new() }
    }

    /// Returns the index of the first element of `list` in `elements`.
    fn intern_list(&mut self, list: Vec<T>) -> usize {
        *self.starts.entry(list).or_insert_with_key(|list| {
            self.elements.extend_from_slice(list);
            self.elements.len() - list.len()
        })
    }
}

/// Writes the per-release column `DESCRIPTORS`, and the explicit and implicit operands that it refers to.
fn write_descriptors(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { opcodes, operand_names, regs, .. } = numberings;
    let first_availability_rows = availability::write_tables(tables, numberings, output);
    let (mut kinds, mut operands, mut implicit_regs) = (Interner::new(), ListPool::new(), ListPool::new());
    let descriptors = opcodes.concat_releases(|release| {
        let table = &tables[release];
        let intern_operands = |row: &Row| {
            let list = row.tokens.iter().map(|token| parse_operand(token, release, numberings, &mut kinds)).collect();
            (operands.intern_list(list), row.tokens.len())
        };
        let operand_lists: Vec<_> = table.get_rows("operands").iter().map(intern_operands).collect();
        let intern_implicit_regs = |row: &Row| {
            let [defs, uses] = [1, 2].map(|index| row.get_section(index));
            let list = defs.iter().chain(uses).map(|name| regs.get_id(name)).collect();
            [implicit_regs.intern_list(list), defs.len(), uses.len()]
        };
        let implicit_lists: Vec<_> = table.get_rows("traits").iter().map(intern_implicit_regs).collect();
        let parse_descriptor = |row: &Row| {
            let [def_count, size, operands, traits, availability] =
                [1, 2, 3, 4, 5].map(|index| row.parse_number(index));
            let ((first_operand, operand_count), [first_reg, defs, uses]) =
                (operand_lists[operands], implicit_lists[traits]);
            let availability = first_availability_rows[release] + availability;
            [first_operand, operand_count, def_count, first_reg, defs, uses, availability, size]
        };
        table.get_rows("op").iter().map(parse_descriptor).collect()
    });
    output.write_records("DESCRIPTORS", [2, 1, 1, 2, 1, 1, 2, 1], descriptors);
    output.write_records("OPERANDS", [1, 1, 2, 1, 1], operands.elements);
    output.write_column("IMPLICIT_REGS", 2, implicit_regs.elements);
    let variants: Vec<_> = operand_names.names.iter().map(|name| to_camel_case(name)).collect();
    output.write_enum("OpName", "The name of an explicit operand.", &variants);
    let ids = operand_names.list_ids_by_position();
    let positions = (0..ids.len()).filter_map(|id| ids.iter().position(|&other| other == id));
    output.write_column("OPERAND_NAME_POSITIONS", 1, positions);
    output.write_line(format!("pub(super) static OPERAND_KINDS: &[OperandKind] = &[{}];", kinds.values.join(", ")));
}

/// Returns the record in `OPERANDS` for `token`, an operand in the table of `release`.
fn parse_operand(token: &str, release: usize, numberings: &Numberings, kinds: &mut Interner<String>) -> [usize; 5] {
    let fields: Vec<_> = token.split(':').collect();
    let name = numberings.operand_names.find_id(fields[0]).unwrap_or(0xff);
    let class = match fields[2].strip_prefix('m') {
        Some(slot) => 0x8000 | slot.parse::<usize>().expect("a mode slot is a number"),
        None => fields[2].parse().map_or(0, |number: usize| numberings.classes.ids[release][number] + 1),
    };
    let tied_def = fields[3..].iter().find_map(|field| field.strip_prefix("tied")?.parse().ok());
    let kind = kinds.intern_value(format_operand_kind(fields[1]));
    [name, kind, class, tied_def.unwrap_or(0xff), fields.contains(&"early").into()]
}

fn to_camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn format_operand_kind(kind: &str) -> String {
    let (stem, argument) = match kind.split_once('.') {
        Some((stem, value_type)) => (stem, format!("(ValueType::{value_type})")),
        None => kind.strip_prefix("type").map_or((kind, String::new()), |index| ("type", format!("({index})"))),
    };
    let variant = match stem {
        "src" => "Source",
        "inline" => "InlineSource",
        "acc" => "Accumulator",
        "type" => "Generic",
        "genericimm" => "GenericImm",
        "sdwadst" => "SdwaDst",
        other => &to_camel_case(other),
    };
    format!("OperandKind::{variant}{argument}")
}

/// Writes `RELATIONS`, and the per-release column `RELATION_STARTS` that indexes it.
fn write_relations(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let Numberings { opcodes, relations, .. } = numberings;
    let mut mappings = BTreeMap::new();
    for (release, table) in tables.iter().enumerate() {
        let release_names: HashSet<_> = table.iter_names("op").collect();
        let mut add_mapping = |from: &str, relation: &str, to: &str| {
            if release_names.contains(to) {
                let row = release * opcodes.len() + opcodes.get_id(from);
                mappings.insert((row, relations.get_id(relation)), opcodes.get_id(to));
            }
        };
        for row in table.get_rows("op") {
            let name = row.tokens[0];
            for (relation, other) in row.tokens[7..].iter().filter_map(|token| token.split_once('=')) {
                add_mapping(name, relation, other);
                if relation == "GlobalVaddr" {
                    add_mapping(other, "GlobalSaddr", name);
                }
            }
            let (stem, encoding) = name.split_at(get_family_name(name).len());
            add_mapping(name, "True16", &format!("{stem}_t16{encoding}"));
            add_mapping(name, "Fake16", &format!("{stem}_fake16{encoding}"));
        }
    }
    let mut starts = vec![0; tables.len() * opcodes.len() + 1];
    mappings.keys().for_each(|(row, _)| starts[row + 1] += 1);
    (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
    output.write_column("RELATION_STARTS", 2, starts);
    output.write_records("RELATIONS", [1, 2], mappings.iter().map(|(&(_, relation), &other)| [relation, other]));
    output.write_enum("Relation", "A mapping from an opcode to another form of the same operation.", &relations.names);
}
