//! The interface through which a rule inspects the function and plans instructions.

use std::fmt::Display;

use mir::analysis::{Analyses, DemandedBits, KnownBits};
use mir::semantics::{FoldResult, Op};
use mir::target::{Opcode, Subtarget};
use mir::{Function, Instr, InstrBuilder, InstrId, Operand, Predicate, RegOperand};

use super::build::operands::{self, OperandChoice};
use super::build::{conditions, instr, moves, operation};
use super::opcodes::select_opcode;
use super::plan::Planner;
use super::scope::Scope;
use super::value::{Node, Value};
use super::{decode, known_bits, lane_masks, matcher, trace, validate};

/// The root instruction at which a rule is tried, with queries about the surrounding code and a builder for the
/// replacement.
pub struct Site<'a> {
    /// The function that contains the root.
    pub func: &'a Function,
    /// The instruction whose result the rule replaces.
    pub root: Instr<'a>,
    pub(super) planner: Planner<'a>,
}

impl<'a> Site<'a> {
    /// Creates the site of the instruction `root`, at which `pass` is about to try `rule`.
    pub(crate) fn new(
        func: &'a Function,
        analyses: &'a Analyses,
        root: InstrId,
        pass: &'static str,
        rule: &'static str,
    ) -> Self {
        let root = func.get_instr(root);
        Site {
            func,
            root,
            planner: Planner { scope: Scope { func, root, analyses, pass, rule }, plan: Default::default() },
        }
    }

    /// Returns the subtarget of the function.
    pub fn subtarget(&self) -> &Subtarget {
        &self.func.subtarget
    }

    /// Logs `reason` for `-debug-only` and returns `None`.
    pub fn decline<T>(&self, reason: impl Display) -> Option<T> {
        self.planner.scope.reject_rewrite(reason)
    }

    /// [Declines](Site::decline) with `reason` unless `condition` is true.
    pub fn require(&self, condition: bool, reason: impl Display) -> Option<()> {
        self.planner.scope.require_condition(condition, reason)
    }
}

/// Matching defs and users.
impl Site<'_> {
    /// Returns the operation without modifiers whose result is exactly `value`.
    ///
    /// For a condition, that is a compare, or logic or a select on other conditions. `value` may have any number of
    /// uses: the driver counts only the instructions that become dead.
    pub fn def(&self, value: Value) -> Option<Node> {
        self.def_where(value, |_| true)
    }

    /// Like [`def`](Site::def), but matches only `op`.
    pub fn def_as(&self, value: Value, op: Op) -> Option<Node> {
        matcher::match_def(&self.planner.scope, value, op)
    }

    /// Like [`def`](Site::def), but matches only operations that pass `predicate`. This is faster than filtering.
    pub fn def_where(&self, value: Value, predicate: impl Fn(Op) -> bool) -> Option<Node> {
        matcher::match_def_with_predicate(&self.planner.scope, value, predicate)
    }

    /// Returns the `op` without modifiers whose result contains `value`, and the bit offset of `value` in it.
    pub fn match_subreg_def(&self, value: Value, op: Op) -> Option<(Node, u32)> {
        matcher::match_subreg_def(&self.planner.scope, value, op)
    }

    /// Returns the operation that defines `value`, for [`evaluate_value`](Site::evaluate_value). It may have modifiers,
    /// and `value` may be a subregister of its result, or its carry.
    pub fn find_def_node(&self, value: Value) -> Option<Node> {
        matcher::find_def_node(&self.planner.scope, value)
    }

    /// Returns the SCC condition of `value` if it is a GlobalISel copy of SCC, which is 1 or 0.
    pub fn match_scc_copy(&self, value: Value) -> Option<Value> {
        matcher::match_scc_copy(&self.planner.scope, value)
    }

    /// Returns the vector add without modifiers whose carry-out is `carry`.
    pub fn match_carry_def(&self, carry: Value) -> Option<Node> {
        matcher::match_carry_def(&self.planner.scope, carry)
    }

    /// Matches the 64-bit `value` as a vector add and add with carry. Returns the two addends as `[low, high]`, in both
    /// orders and for both pairings of the low and high halves.
    pub fn match_64bit_add(&self, value: Value) -> Option<[[[Value; 2]; 2]; 4]> {
        matcher::match_64bit_add(&self.planner.scope, value)
    }

    /// Returns `root` as an operation on conditions if it is scalar logic on lane masks whose inactive lanes are zero
    /// or unused. The rule must then return a condition. EXEC is the constant 1.
    pub fn match_condition_logic(&self, root: Node) -> Option<Node> {
        lane_masks::match_condition_logic(&self.planner.scope, root)
    }

    /// Returns the other VALU users of `value` in the root's block that have the same EXEC and pass `predicate`, each
    /// with its result if it precedes the root.
    pub fn iter_sibling_users(
        &self,
        value: Value,
        predicate: fn(Op) -> bool,
    ) -> impl Iterator<Item = (Node, Option<Value>)> {
        matcher::iter_sibling_users(&self.planner.scope, value, predicate)
    }
}

/// Values and their registers.
impl Site<'_> {
    /// Returns `bits` bits at `offset` of `value`, or `None` if they are out of range or `bits` is 1.
    pub fn part(&self, value: Value, offset: u32, bits: u32) -> Option<Value> {
        trace::extract_bits(&self.planner.scope, value, offset, bits)
    }

    /// Returns the low and high dwords of the 64-bit `value`.
    pub fn halves(&self, value: Value) -> Option<[Value; 2]> {
        trace::split_halves(&self.planner.scope, value)
    }

    /// Returns the 64-bit value with the `[low, high]` `halves` if it is a constant or two aligned dwords of one
    /// register.
    pub fn match_register_pair(&self, halves: [Value; 2]) -> Option<Value> {
        trace::match_register_pair(halves)
    }

    /// Returns the full 32-bit register whose low bits are `value`.
    pub fn get_containing_dword(&self, value: Value) -> Option<Value> {
        trace::get_containing_dword(&self.planner.scope, value)
    }

    /// Returns true if the SALU can read `value`, which implies that it is uniform.
    pub fn is_scalar(&self, value: Value) -> bool {
        self.planner.is_scalar(value)
    }

    /// Returns true if the register that `value` originates from has exactly one use.
    pub fn has_one_use(&self, value: Value) -> bool {
        value.get_vreg_and_offset().is_some_and(|(vreg, _)| self.func.count_uses(vreg) == 1)
    }

    /// Returns true if `node` has no carry or SCC result that is used.
    pub fn is_flag_dead(&self, node: Node) -> bool {
        validate::is_flag_dead(self.func.get_instr(node.id))
    }

    /// Returns the width of the root's destination register, or 1 if `root` is a compare.
    pub fn get_result_bits(&self, root: Node) -> Option<u32> {
        if root.op.is_compare() { Some(1) } else { self.func.get_bit_width(self.root.get_dst()?) }
    }

    /// Returns true if the root writes a 16-bit result and leaves the high half of the register undefined.
    pub fn is_high_half_undefined(&self) -> bool {
        validate::is_high_half_undefined(self.root)
    }

    /// Returns true if the mask that contains `condition` can replace the root's result without an AND with EXEC,
    /// because its inactive lanes are zero or unused.
    pub fn can_replace_root_mask(&self, condition: Value) -> bool {
        conditions::can_replace_root_mask(&self.planner, condition)
    }

    /// Returns the low `bits` bits of `operand` as the root would read it. All physical registers compare equal.
    pub(crate) fn read_register(&self, operand: RegOperand, bits: u32) -> Value {
        trace::read_operand(&self.planner.scope, self.root.get_operand_ref(0), operand.into(), bits)
    }

    /// Returns the constant in the root's virtual register, if the root is a copy, move or `REG_SEQUENCE` of constants.
    pub(crate) fn get_constant_result(&self) -> Option<u64> {
        trace::get_constant_result(&self.planner.scope)
    }

    /// Returns the registers from which the root can read `value` without a move.
    pub(crate) fn iter_value_registers(&self, value: Value) -> impl Iterator<Item = RegOperand> {
        operands::list_direct_choices(&self.planner, value, value.bits).into_iter().filter_map(|choice| match choice {
            OperandChoice::Existing(Operand::Reg(operand)) => Some(operand),
            _ => None,
        })
    }
}

/// Constant folding, known bits and demanded bits.
impl Site<'_> {
    /// Returns the result of `node` for the constant sources `args`, if it is known exactly.
    pub fn evaluate(&self, node: Node, args: [u64; 3]) -> Option<FoldResult> {
        decode::evaluate_node(&self.planner.scope, node, args)
    }

    /// Returns the constant in `value` when `def_node`, its [`find_def_node`](Site::find_def_node), has the constant
    /// sources `args`.
    pub fn evaluate_value(&self, value: Value, def_node: Node, args: [u64; 3]) -> Option<u64> {
        decode::evaluate_value(&self.planner.scope, value, def_node, args)
    }

    /// Returns the known bits of `value`, which has at most 64 bits. A condition is known if the known bits of its
    /// compare's sources determine it.
    pub fn known(&self, value: Value) -> KnownBits {
        known_bits::compute_known_bits(&self.planner.scope, value)
    }

    /// Returns the known bits of the result of `node`; none if it has modifiers or widens its first source.
    pub fn compute_known_result_bits(&self, node: Node) -> KnownBits {
        known_bits::compute_known_result_bits(&self.planner.scope, node)
    }

    /// Returns the demanded bits of the root's result. A rule that calls this may change the other bits.
    pub fn demanded(&self) -> u64 {
        let Some(result) = self.root.get_dst_vreg() else { return u64::MAX };
        let demand = DemandedBits::compute(self.func, result);
        let mut plan = self.planner.plan.borrow_mut();
        (plan.affected_instrs, plan.changed_vregs) = (demand.affected_instrs, demand.changed_vregs);
        demand.bits
    }

    /// Returns true if the direct users of the root's result ignore some of its bits. This is faster and less precise
    /// than [`demanded`](Site::demanded).
    pub fn is_partially_demanded(&self) -> bool {
        self.root.get_dst_vreg().is_some_and(|result| DemandedBits::is_partial(self.func, result))
    }

    /// Declares that the rule's value differs from the root's result in a way that no user can observe, so that debug
    /// instructions stop referring to it. [`demanded`](Site::demanded) does this too.
    pub fn mark_result_changed(&self) {
        self.planner.plan.borrow_mut().changed_vregs.extend(self.root.get_dst_vreg());
    }
}

/// Planning instructions.
impl Site<'_> {
    /// Plans `op` on `args`, at the width of the first, on the root's unit. Returns `None` if that unit of the
    /// subtarget has no such instruction.
    ///
    /// Logic on conditions and an operation that reads SCC are always scalar. A compare is always a vector instruction.
    /// If there are instructions with several result widths, the width of the first source is preferred, and then the
    /// narrowest.
    pub fn build<const N: usize>(&self, op: Op, args: [Value; N]) -> Option<Value> {
        operation::plan_operation(&self.planner, operation::is_vector_root(&self.planner.scope), op, None, &args)
    }

    /// Like [`build`](Site::build), but selects the instruction whose result has `result_bits` bits, as a conversion
    /// may require.
    pub fn build_with_result_bits<const N: usize>(&self, op: Op, result_bits: u32, args: [Value; N]) -> Option<Value> {
        let is_vector = operation::is_vector_root(&self.planner.scope);
        operation::plan_operation(&self.planner, is_vector, op, Some(result_bits), &args)
    }

    /// Like [`build`](Site::build), but on the SALU for any root. `args` must be [scalar](Site::is_scalar).
    pub fn build_scalar<const N: usize>(&self, op: Op, args: [Value; N]) -> Option<Value> {
        operation::plan_operation(&self.planner, false, op, None, &args)
    }

    /// Plans a vector compare of `a` and `b`.
    pub fn compare(&self, predicate: Predicate, a: Value, b: Value) -> Option<Value> {
        self.build(Op::Compare(predicate), [a, b])
    }

    /// Plans the inverse of the VOP3 compare `compare`, with the same modifiers.
    pub fn build_inverse_compare(&self, compare: Node) -> Option<Value> {
        operation::plan_inverse_compare(&self.planner, compare)
    }

    /// Plans an `opcode` instruction without modifiers. `args` are in the order of its [`Op`], so the value precedes
    /// the shift amount in `V_LSHLREV`. A second result, such as a carry, is dead.
    pub fn emit<const N: usize>(&self, opcode: Opcode, args: [Value; N]) -> Option<Value> {
        self.emit_from_template(self.func.build_instr(opcode), args)
    }

    /// Like [`emit`](Site::emit), but keeps the modifiers, flags and other immediates of `template`.
    pub fn emit_from_template<const N: usize>(&self, template: InstrBuilder, args: [Value; N]) -> Option<Value> {
        instr::plan_alu(&self.planner, template, &args)
    }

    /// Plans a copy of the instruction of `node`, including its modifiers, with the sources `args`.
    pub fn rebuild_node(&self, node: Node, args: [Value; 3]) -> Option<Value> {
        instr::rebuild_node(&self.planner, node, args)
    }

    /// Returns the 64-bit value `high:low`.
    pub fn pair(&self, low: Value, high: Value) -> Option<Value> {
        moves::plan_pair(&self.planner, low, high)
    }

    /// Returns true if the subtarget has an instruction for `op` on `bits`-bit sources: on the VALU if `is_vector`, and
    /// otherwise on the SALU.
    pub fn has_instruction(&self, op: Op, bits: u32, is_vector: bool) -> bool {
        select_opcode(self.subtarget(), op, bits, None, is_vector).is_some()
    }
}
