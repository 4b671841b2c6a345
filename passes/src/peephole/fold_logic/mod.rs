//! `si-fold-logic`: finds the shortest code for bitwise logic.
//!
//! Any network of `and`, `or`, `xor` and `not` on three values is one of 256 functions. Looking up the shortest
//! expansion of that function covers `V_XOR3`, `V_OR3`, `V_AND_OR`, `V_BFI`, `V_BITOP3`, `S_ANDN2` and all
//! cancellations without a rule for each.

mod cone;
mod expansions;

use mir::semantics::Op;
use mir::target::{OpName, feature, op};

use crate::Pass;
use crate::rewrite::{self, Node, Rule, Site, Value};
use cone::{Cone, Cut, is_gate};
use expansions::{ExpansionTable, INPUT_TABLES, TruthTable};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-logic",
    "Replace bitwise logic on three values by the shortest code for its truth table",
    |func, context| rewrite::run(func, context, RULES),
);

pub(crate) const RULES: &[Rule] = &[
    Rule::new("inverted-compare", &[Op::Xor, Op::AndNot, Op::Not], fold_inverted_compare).fed_by(Op::is_compare),
    Rule::matching("truth-table", is_gate, combine_by_truth_table).fed_by(is_gate).as_written(),
];

/// `!(a < b)` is `a >= b`.
fn fold_inverted_compare(site: &Site, root: Node) -> Option<Value> {
    let condition = site.match_condition_logic(root)?.match_not()?;
    site.build_inverse_compare(site.find_def_node(condition)?)
}

/// Rewrites the cut that saves the most instructions.
fn combine_by_truth_table(site: &Site, root: Node) -> Option<Value> {
    (root.has_no_modifiers && root.bits >= 32).then_some(())?;
    let has_bitop3 = root.is_vector && site.subtarget().has_feature(feature::BITOP3_INSTS);
    let builder = LogicBuilder {
        site,
        bits: root.bits,
        expansions: ExpansionTable::get_or_compute(site, root.is_vector),
        has_bitop3,
    };
    let compute_saving =
        |cut: &Cut| cut.dead_instr_count.checked_sub(builder.count_instrs(cut, cut.table)?).filter(|&count| count > 0);
    let cone = Cone::compute(site, root);
    let profitable_cuts = cone.enumerate_cuts().filter_map(|cut| Some((compute_saving(&cut)?, cut)));
    let (_, best) = profitable_cuts.min_by_key(|(saving, _)| std::cmp::Reverse(*saving))?;
    builder.build_logic(&best, best.table)
}

/// Plans the instructions for a truth table.
struct LogicBuilder<'a> {
    site: &'a Site<'a>,
    bits: u32,
    expansions: &'static ExpansionTable,
    has_bitop3: bool,
}

impl LogicBuilder<'_> {
    /// Returns a constant or an existing value of `cut` whose truth table is `table`.
    fn find_available_value(&self, cut: &Cut, table: TruthTable) -> Option<Value> {
        match table {
            0 | TruthTable::MAX => Some(Value::of(table as i8 as u64, self.bits)),
            _ => cut.available.iter().find(|entry| entry.0 == table).map(|entry| entry.1),
        }
    }

    /// Returns the number of instructions in the expansion of `table`, if it has one.
    fn get_expansion_length(&self, cut: &Cut, table: TruthTable) -> Option<usize> {
        if self.find_available_value(cut, table).is_some() {
            return Some(0);
        }
        let expansion = self.expansions.get(table)?;
        Some(
            1 + expansion
                .sources
                .iter()
                .map(|&source| self.get_expansion_length(cut, source))
                .sum::<Option<usize>>()?,
        )
    }

    fn should_use_bitop3(&self, cut: &Cut, table: TruthTable) -> bool {
        self.has_bitop3 && self.get_expansion_length(cut, table).is_none_or(|length| length > 1)
    }

    fn count_instrs(&self, cut: &Cut, table: TruthTable) -> Option<usize> {
        if self.should_use_bitop3(cut, table) { Some(1) } else { self.get_expansion_length(cut, table) }
    }

    fn build_logic(&self, cut: &Cut, table: TruthTable) -> Option<Value> {
        if let Some(value) = self.find_available_value(cut, table) {
            return Some(value);
        }
        if self.should_use_bitop3(cut, table) {
            let template =
                self.site.subtarget().build_instr(op::V_BITOP3_B32_e64).with_operand(OpName::Bitop3, i64::from(table));
            return self.site.emit_from_template(
                template,
                INPUT_TABLES.map(|input| self.find_available_value(cut, input).unwrap_or(Value::word(0))),
            );
        }
        let expansion = self.expansions.get(table)?;
        let [a, b, c] = expansion.sources.map(|source| self.build_logic(cut, source));
        match expansion.op.get_arity() {
            1 => self.site.build(expansion.op, [a?]),
            2 => self.site.build(expansion.op, [a?, b?]),
            _ => self.site.build(expansion.op, [a?, b?, c?]),
        }
    }
}
