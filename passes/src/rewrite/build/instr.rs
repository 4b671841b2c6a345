//! Plans one ALU instruction with a given opcode.

use mir::semantics::{Alu, INTEGER_POISON_FLAGS, Op, OpcodeSemantics, UnusedBits};
use mir::target::{Flag, Generation, OpName, RegClass, ValueType, op, reg};
use mir::{InstrBuilder, InstrFlags, RegFlags};
use smallvec::SmallVec;

use super::operands::{self, SourceOperand};
use super::{classes, conditions, moves};
use crate::rewrite::opcodes::get_source_indices;
use crate::rewrite::plan::{MAX_STEPS, PlannedInstr, Planner, get_placeholder_reg};
use crate::rewrite::rejection::Rejection;
use crate::rewrite::value::{Node, Value, ValueOrigin};

/// Plans `template` with the sources `args`, which are in the order of its operation.
pub(crate) fn plan_alu(planner: &Planner, template: InstrBuilder, args: &[Value]) -> Option<Value> {
    let operand_indices = get_source_indices(template.get_desc())?;
    plan_step(planner, template, args, &operand_indices)
}

/// Plans a copy of the instruction of `node`, including its modifiers, with the sources `args`.
pub(crate) fn rebuild_node(planner: &Planner, node: Node, args: [Value; 3]) -> Option<Value> {
    let (instr, mut ordered) = (planner.scope.func.get_instr(node.id), args);
    node.source_order.into_iter().zip(args).for_each(|(source, arg)| ordered[usize::from(source)] = arg);
    let alu = Alu::from_instr(instr)
        .filter(|alu| alu.result.is_none_or(|result| !matches!(result.unused_bits, UnusedBits::FromOperand(_))))?;
    let mut template = InstrBuilder::new(instr.get_desc()).with_flags(instr.flags() - INTEGER_POISON_FLAGS);
    template.operands = instr.get_explicit_operands().into();
    let operand_indices: SmallVec<_, 3> =
        alu.sources.iter().map(|source| source.index.filter(|&index| index < template.operands.len())).collect();
    plan_step(planner, template, &ordered[..operand_indices.len()], &operand_indices)
}

/// Returns true for gfx8's saturating add and subtract. To fold a literal into one, llc-22's `si-fold-operands` shrinks
/// it to the 32-bit encoding, which has no clamp bit.
fn is_clamped_carry_op(template: &InstrBuilder) -> bool {
    matches!(template.opcode, op::V_ADD_CO_U32_e64 | op::V_SUB_CO_U32_e64 | op::V_SUBREV_CO_U32_e64)
        && template
            .get_desc()
            .get_operand_index(OpName::Clamp)
            .is_some_and(|index| template.operands[index] != 0.into())
}

/// Returns false if `value` is an inline constant, or has a def that `si-fold-operands` cannot reduce to a constant.
fn may_become_literal(planner: &Planner, value: Value) -> bool {
    let is_foldable = |opcode| {
        OpcodeSemantics::from_opcode(opcode).is_none_or(|semantics| {
            semantics.op.is_bitwise() || matches!(semantics.op, Op::Mov | Op::Select | Op::Shl | Op::Lshr | Op::Ashr)
        })
    };
    match value.origin {
        ValueOrigin::Constant(bits) => {
            !planner.scope.subtarget().is_inline_constant((bits as i32).into(), ValueType::I32)
        }
        ValueOrigin::Reg(vreg, _) => planner.scope.func.get_vreg_def(vreg).is_none_or(|def| {
            let is_live_in = def.as_copy().is_some_and(|(_, source)| source.reg.as_phys_reg().is_some());
            !is_live_in && !def.may_load() && is_foldable(def.opcode())
        }),
        ValueOrigin::Planned(step, _) => is_foldable(planner.plan.borrow().steps[step].instr.opcode),
        _ => true,
    }
}

/// Plans `template` with each of `args` in the corresponding one of `operand_indices`, using the fewest moves.
fn plan_step(
    planner: &Planner,
    mut template: InstrBuilder,
    args: &[Value],
    operand_indices: &[Option<usize>],
) -> Option<Value> {
    let (opcode, desc, subtarget) = (template.opcode, template.get_desc(), planner.scope.subtarget());
    let semantics = OpcodeSemantics::from_opcode(opcode)?;
    let writes_only_scc = desc.iter_implicit_defs().all(|def| def == reg::SCC);
    if !subtarget.can_encode(opcode) || !(1..=2).contains(&desc.get_def_count()) || !writes_only_scc {
        return planner.scope.reject_rewrite(Rejection::UnsupportedOpcode { opcode });
    }
    if is_clamped_carry_op(&template) && args.iter().any(|&arg| may_become_literal(planner, arg)) {
        return planner.scope.reject_rewrite(Rejection::DroppableClamp { opcode });
    }
    let class = classes::get_result_class(&planner.scope, opcode, 0)?;
    let flag_class =
        if desc.get_def_count() == 2 { Some(classes::get_result_class(&planner.scope, opcode, 1)?) } else { None };
    for (index, class) in [class].into_iter().chain(flag_class).enumerate() {
        let info = desc.get_operand_info(index)?;
        let flags = if info.is_early_clobber() { RegFlags::DEF | RegFlags::EARLY_CLOBBER } else { RegFlags::DEF };
        template.operands[index] = get_placeholder_reg(class, MAX_STEPS)?.with_flags(flags).into();
    }
    if opcode.has_property(Flag::MayRaiseFpException) {
        template.flags |= InstrFlags::NO_FP_EXCEPT;
    }
    let (mut scc_def, mut sources) = (None, SmallVec::<SourceOperand, 3>::new());
    for (&arg, &operand_index) in args.iter().zip(operand_indices) {
        match (arg.origin, operand_index) {
            (ValueOrigin::Scc(def_id), None) if opcode.has_property(Flag::Salu) => scc_def = Some(def_id),
            (ValueOrigin::Constant(_), None) if arg.bits > 1 => {}
            (_, Some(index)) => {
                let width = desc.get_operand_info(index)?.get_reg_class(subtarget).map_or(32, RegClass::get_bit_width);
                sources.push((index, arg, width));
            }
            _ => return planner.scope.reject_rewrite(Rejection::UnreadableSource { opcode }),
        }
    }
    let Some(choices) = operands::select_legal_operands(planner, &template, &sources) else {
        return planner.scope.reject_rewrite(Rejection::IllegalOperands { opcode });
    };
    let is_logic = args[0].bits == 1;
    let has_zero_inactive_lanes =
        semantics.op.is_compare() || is_logic && conditions::preserves_zero_inactive_lanes(planner, semantics.op, args);
    let zeroes_high_half = semantics.result_bits == 16
        && class.get_bit_width() == 32
        && (subtarget.zeroes_high_half(opcode) || subtarget.generation() < Generation::Gfx8);
    let mut step = PlannedInstr {
        flag_class,
        scc_def,
        has_zero_inactive_lanes,
        zeroes_high_half,
        ..PlannedInstr::new(template.with_dead_implicit_defs(), class)
    };
    for (&(index, arg, width), choice) in sources.iter().zip(choices) {
        moves::assign_operand(planner, &mut step, index, arg, width, choice)?;
    }
    let is_narrow = semantics.result_bits == 16
        && !(zeroes_high_half && subtarget.zeroes_high_half(opcode))
        && !opcode.has_property(Flag::Packed);
    let result_bits = match (is_logic || semantics.op.is_compare(), is_narrow) {
        (true, _) => 1,
        (false, true) => 16,
        (false, false) => class.get_bit_width(),
    };
    planner.push_step(step, result_bits)
}
