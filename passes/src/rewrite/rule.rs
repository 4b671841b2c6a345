//! A peephole rule and the filters that select its roots.

use mir::Instr;
use mir::semantics::{Op, OpcodeSemantics};
use mir::target::Opcode;

use super::{Node, Site, Value};

/// The body of a rule. Returns a value that can replace the root's result, or `None` if the pattern does not match.
pub type RuleFn = fn(&Site, Node) -> Option<Value>;

#[derive(Clone, Copy)]
enum RootFilter {
    Ops(&'static [Op]),
    Matching(fn(Op) -> bool),
    Opcodes(&'static [Opcode]),
}

/// A named peephole.
///
/// By default it matches only roots without modifiers, and is tried on each commuted form of a commutative operation or
/// compare, so it needs to handle only one source order.
#[derive(Clone, Copy)]
pub struct Rule {
    name: &'static str,
    roots: RootFilter,
    operand_def_filter: Option<fn(Op) -> bool>,
    precondition: Option<fn(Instr) -> bool>,
    pub(super) apply: RuleFn,
    pub(super) skips_commutation: bool,
    pub(super) allows_equal_cost: bool,
}

impl Rule {
    const fn from_root_filter(name: &'static str, roots: RootFilter, apply: RuleFn) -> Rule {
        Rule {
            name,
            roots,
            operand_def_filter: None,
            precondition: None,
            apply,
            skips_commutation: false,
            allows_equal_cost: false,
        }
    }

    /// Creates a rule for the scalar and vector instructions of any width that compute one of `ops`. `-stats` counts it
    /// under `name`.
    pub const fn new(name: &'static str, ops: &'static [Op], apply: RuleFn) -> Rule {
        Rule::from_root_filter(name, RootFilter::Ops(ops), apply)
    }

    /// Creates a rule for the ALU instructions whose operation passes `predicate`.
    pub const fn matching(name: &'static str, predicate: fn(Op) -> bool, apply: RuleFn) -> Rule {
        Rule::from_root_filter(name, RootFilter::Matching(predicate), apply)
    }

    /// Creates a rule for `opcodes`. Only such a rule matches `COPY`, `REG_SEQUENCE` and `V_READFIRSTLANE_B32`, each as
    /// an [`Op::Mov`] of its source.
    pub const fn on_opcodes(name: &'static str, opcodes: &'static [Opcode], apply: RuleFn) -> Rule {
        Rule::from_root_filter(name, RootFilter::Opcodes(opcodes), apply)
    }

    /// Disables commutation, and also tries the rule on roots [with modifiers](Node::has_no_modifiers).
    pub const fn as_written(self) -> Rule {
        Rule { skips_commutation: true, ..self }
    }

    /// Skips each root that has no source defined by an operation that passes `predicate`. This saves compile time.
    pub const fn fed_by(self, predicate: fn(Op) -> bool) -> Rule {
        Rule { operand_def_filter: Some(predicate), ..self }
    }

    /// Skips each root that fails `predicate`, before its sources are traced.
    pub const fn only_if(self, predicate: fn(Instr) -> bool) -> Rule {
        Rule { precondition: Some(predicate), ..self }
    }

    /// Allows rewrites that do not change the cost. No rule may undo such a rewrite, and the rule must not match its
    /// own result.
    pub const fn even_on_a_tie(self) -> Rule {
        Rule { allows_equal_cost: true, ..self }
    }

    /// Returns the name under which `-stats` counts the rule.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn matches_root_opcode(&self, opcode: Opcode) -> bool {
        let op = OpcodeSemantics::from_opcode(opcode).map(|semantics| semantics.op);
        match self.roots {
            RootFilter::Ops(ops) => op.is_some_and(|op| ops.contains(&op)),
            RootFilter::Matching(predicate) => op.is_some_and(predicate),
            RootFilter::Opcodes(opcodes) => opcodes.contains(&opcode),
        }
    }

    pub(super) fn has_operand_def_filter(&self) -> bool {
        self.operand_def_filter.is_some()
    }

    pub(super) fn matches_operand_def(&self, opcode: Opcode) -> bool {
        self.operand_def_filter
            .zip(OpcodeSemantics::from_opcode(opcode))
            .is_some_and(|(predicate, semantics)| predicate(semantics.op))
    }

    #[inline]
    pub(super) fn satisfies_precondition(&self, instr: Instr) -> bool {
        self.precondition.is_none_or(|predicate| predicate(instr))
    }

    /// Returns true if the rule applies to the decoded `root`, whose clamp bit may have changed its operation.
    pub(super) fn accepts_root(&self, root: Node) -> bool {
        let is_different_op = matches!(root.op, Op::AddSat(_) | Op::SubSat(_))
            && matches!(self.roots, RootFilter::Ops(ops) if !ops.contains(&root.op));
        (self.skips_commutation || root.has_no_modifiers) && !is_different_op
    }
}
