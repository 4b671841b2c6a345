//! Selects the rules to try on an instruction from its opcode and the opcodes of its operand defs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use mir::target::{Opcode, op};
use mir::{Function, Instr, InstrId, Operand, RegOperand};

use super::Rule;

/// The maximum number of rules in one table. The remaining bit of a [`RuleSet`] marks an entry as computed.
pub(super) const MAX_RULES: usize = 31;
const COMPUTED_BIT: RuleSet = 1 << MAX_RULES;

/// The maximum number of copies between a root and an operand def.
const MAX_COPIES: usize = 4;

/// A bit set of rule indices.
type RuleSet = u32;

/// The rules that accept an opcode as the root, and those that accept it as an operand def.
type OpcodeRuleSets = [RuleSet; 2];

/// The rule sets of each opcode, computed on first use.
pub(super) struct DispatchTable {
    rules: &'static [Rule],
    rules_without_def_filter: RuleSet,
    by_opcode: Vec<Cell<OpcodeRuleSets>>,
}

impl DispatchTable {
    /// Returns the table for `rules`, which is cached per thread.
    pub(super) fn get_or_create(rules: &'static [Rule]) -> Rc<DispatchTable> {
        thread_local!(static TABLES: RefCell<Vec<Rc<DispatchTable>>> = const { RefCell::new(Vec::new()) });
        TABLES.with_borrow_mut(|tables| {
            tables.iter().find(|table| std::ptr::eq(table.rules, rules)).cloned().unwrap_or_else(|| {
                let by_opcode = vec![[0; 2]; Opcode::iter_all().len()].into_iter().map(Cell::new).collect();
                let table = Rc::new(DispatchTable {
                    rules,
                    rules_without_def_filter: build_rule_set(rules, |rule| !rule.has_operand_def_filter()),
                    by_opcode,
                });
                tables.push(table.clone());
                table
            })
        })
    }

    #[inline]
    fn get_rule_sets(&self, opcode: Opcode) -> OpcodeRuleSets {
        let rule_sets = self.by_opcode[opcode.index()].get();
        if rule_sets[1] == 0 { self.compute_rule_sets(opcode) } else { rule_sets }
    }

    #[cold]
    fn compute_rule_sets(&self, opcode: Opcode) -> OpcodeRuleSets {
        let rule_sets = [
            build_rule_set(self.rules, |rule| rule.matches_root_opcode(opcode)),
            build_rule_set(self.rules, |rule| rule.matches_operand_def(opcode)) | COMPUTED_BIT,
        ];
        self.by_opcode[opcode.index()].set(rule_sets);
        rule_sets
    }

    /// Returns the instructions of `func` that pass the filters of some rule.
    pub(super) fn collect_roots(&self, func: &Function) -> Vec<InstrId> {
        let mut roots = Vec::new();
        for block in func.iter_blocks() {
            for instr in func.iter_instrs(block) {
                if self.get_rule_sets(instr.opcode())[0] != 0 && self.iter_candidate_rules(instr).next().is_some() {
                    roots.push(instr.id);
                }
            }
        }
        roots
    }

    /// Returns the rules whose filters `instr` passes, in order.
    #[inline]
    pub(super) fn iter_candidate_rules(&self, instr: Instr) -> impl Iterator<Item = &'static Rule> {
        let (mut set, rules) = (self.get_rule_sets(instr.opcode())[0], self.rules);
        if set & !self.rules_without_def_filter != 0 {
            set &= self.rules_without_def_filter | self.match_operand_def_rules(instr);
        }
        let members = std::iter::from_fn(move || {
            let position = (set != 0).then(|| set.trailing_zeros())?;
            set &= set - 1;
            Some(&rules[position as usize])
        });
        members.filter(move |rule| rule.satisfies_precondition(instr))
    }

    fn match_operand_def_rules(&self, instr: Instr) -> RuleSet {
        let mut set = 0;
        for operand in instr.operands() {
            if let Operand::Reg(source) = *operand
                && !source.is_def()
                && let Some(opcode) = find_def_opcode(instr.func, source)
            {
                set |= self.get_rule_sets(opcode)[1];
            }
        }
        set
    }
}

fn build_rule_set(rules: &[Rule], predicate: impl Fn(&Rule) -> bool) -> RuleSet {
    rules.iter().enumerate().map(|(position, rule)| RuleSet::from(predicate(rule)) << position).sum()
}

/// Returns the opcode that defines `source` or its first subregister, looking through copies.
#[inline]
fn find_def_opcode(func: &Function, mut source: RegOperand) -> Option<Opcode> {
    for _ in 0..MAX_COPIES {
        let def = func.get_vreg_def(source.reg.as_vreg()?)?;
        source = match def.opcode() {
            op::COPY | op::REG_SEQUENCE if source.sub.is_none() => def.get_reg(1)?,
            op::COPY => def.get_reg(1)?.get_sub_reg(source.sub)?,
            op::REG_SEQUENCE => def.iter_reg_sequence_inputs().find(|input| input.2 == source.sub)?.1,
            opcode => return Some(opcode),
        };
    }
    None
}
