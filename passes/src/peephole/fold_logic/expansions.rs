//! The shortest instruction sequence for each Boolean function of three inputs.

use std::sync::OnceLock;

use itertools::Itertools;
use mir::semantics::{Op, Operation};

use crate::rewrite::Site;

/// A function of three inputs: bit `4a + 2b + c` is its value for `a`, `b` and `c`.
pub(super) type TruthTable = u8;

/// The truth tables of the three inputs.
pub(super) const INPUT_TABLES: [TruthTable; 3] = [0xf0, 0xcc, 0xaa];

/// Returns the truth table of the bitwise `op` applied to `sources`.
pub(super) fn compute_truth_table(op: Op, sources: [TruthTable; 3]) -> TruthTable {
    Operation::new(op, 32).compute_result(sources.map(u128::from)) as TruthTable
}

/// The last instruction of the shortest sequence for a truth table. Each source is an input, all zeros, all ones, or
/// the result of one other instruction on those.
#[derive(Clone, Copy)]
pub(super) struct Expansion {
    pub(super) op: Op,
    pub(super) sources: [TruthTable; 3],
}

/// Operations with shorter encodings come first.
const SCALAR_OPS: &[Op] = &[Op::And, Op::Or, Op::Xor, Op::Not, Op::AndNot, Op::OrNot, Op::Nand, Op::Nor, Op::Xnor];
const VECTOR_OPS: &[Op] = &[Op::And, Op::Or, Op::Xor, Op::Not, Op::Xnor, Op::Bfi, Op::AndOr, Op::Or3, Op::Xor3];

/// The expansion of each truth table, for one unit and one set of available operations.
pub(super) struct ExpansionTable([Option<Expansion>; 256]);

impl ExpansionTable {
    pub(super) fn get_or_compute(site: &Site, is_vector: bool) -> &'static ExpansionTable {
        /// The vector operations that only some processors have. `Or3` implies `AndOr`.
        const OPTIONAL_OPS: [Op; 3] = [Op::Xnor, Op::Or3, Op::Xor3];
        static TABLE_CACHE: [OnceLock<ExpansionTable>; 16] = [const { OnceLock::new() }; 16];
        let is_supported = |&op: &Op| site.has_instruction(op, 32, is_vector);
        let cache_index = OPTIONAL_OPS
            .iter()
            .fold(usize::from(is_vector), |cache_index, op| 2 * cache_index + usize::from(is_supported(op)));
        let candidate_ops = if is_vector { VECTOR_OPS } else { SCALAR_OPS };
        TABLE_CACHE[cache_index].get_or_init(|| {
            ExpansionTable::search_expansions(&candidate_ops.iter().copied().filter(is_supported).collect_vec())
        })
    }

    fn search_expansions(ops: &[Op]) -> ExpansionTable {
        let leaf_tables = [INPUT_TABLES[0], INPUT_TABLES[1], INPUT_TABLES[2], 0, !0];
        let mut expansions = ExpansionTable([None; 256]);
        for &op in ops {
            expansions.add_expansions(op, &leaf_tables, &leaf_tables);
        }
        let single_instr_tables = (0..=TruthTable::MAX).filter(|&table| expansions.get(table).is_some());
        let single_instr_tables = single_instr_tables
            .sorted_by_key(|&table| expansions.get(table).map(|expansion| expansion.op.get_arity()))
            .collect_vec();
        for (&op, table) in ops.iter().cartesian_product(single_instr_tables) {
            expansions.add_expansions(op, &[&leaf_tables[..], &[table]].concat(), &leaf_tables);
        }
        expansions
    }

    /// Records an expansion for each truth table that `op` computes from `sources` and that has none yet.
    fn add_expansions(&mut self, op: Op, sources: &[TruthTable], leaf_tables: &[TruthTable]) {
        let choices = |position: usize| if position < op.get_arity() { sources } else { &[0] }.iter().copied();
        for (a, b, c) in itertools::iproduct!(choices(0), choices(1), choices(2)) {
            let table = compute_truth_table(op, [a, b, c]);
            if !leaf_tables.contains(&table) {
                self.0[usize::from(table)].get_or_insert(Expansion { op, sources: [a, b, c] });
            }
        }
    }

    pub(super) fn get(&self, table: TruthTable) -> Option<Expansion> {
        self.0[usize::from(table)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_tables_in_at_most_two_instructions() {
        for expansions in [SCALAR_OPS, VECTOR_OPS].map(ExpansionTable::search_expansions) {
            for (table, expansion) in (0..=TruthTable::MAX).filter_map(|table| Some((table, expansions.get(table)?))) {
                assert_eq!(compute_truth_table(expansion.op, expansion.sources), table);
                let inner =
                    expansion.sources.into_iter().unique().filter_map(|source| expansions.get(source)).collect_vec();
                assert!(
                    inner.len() <= 1
                        && inner.iter().flat_map(|inner| inner.sources).all(|source| expansions.get(source).is_none())
                );
            }
        }
    }

    #[test]
    fn expands_majority_to_bitfield_insert() {
        assert_eq!(
            ExpansionTable::search_expansions(VECTOR_OPS).get(0xe8).map(|expansion| expansion.op),
            Some(Op::Bfi)
        );
        assert!(ExpansionTable::search_expansions(SCALAR_OPS).get(0xe8).is_none());
    }
}
