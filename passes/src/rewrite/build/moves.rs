//! Plans the moves, copies and `REG_SEQUENCE`s that put values in registers.

use mir::semantics::Op;
use mir::target::{OpName, RegClass, RegFile, SubReg, op};
use mir::{InstrBuilder, Operand};

use super::classes;
use super::operands::{self, OperandChoice};
use crate::rewrite::opcodes::select_opcode;
use crate::rewrite::plan::{MAX_STEPS, PlannedInstr, PlannedUse, Planner, get_placeholder_reg};
use crate::rewrite::rejection::Rejection;
use crate::rewrite::value::Value;

/// Sets the `width`-bit operand `index` of `step` to `value`, and plans a move if `choice` requires one.
pub(crate) fn assign_operand(
    planner: &Planner,
    step: &mut PlannedInstr,
    index: usize,
    value: Value,
    width: u32,
    choice: OperandChoice,
) -> Option<()> {
    match choice {
        OperandChoice::Existing(operand) => step.instr.operands[index] = operand,
        OperandChoice::Planned(step_index, sub) => {
            step.instr.operands[index] = operands::get_planned_operand(planner, step_index, sub)?;
            step.inputs.push(PlannedUse { operand_index: index, step_index, sub });
        }
        OperandChoice::Moved(file) => {
            let moved = plan_move(planner, value, classes::get_default_class(&planner.scope, file, width)?)?;
            assign_operand(planner, step, index, value, width, OperandChoice::Planned(moved, SubReg::NONE))?;
        }
    }
    Some(())
}

/// Plans a move or copy of `value` to a new register in `class`, and returns the index of that step.
pub(crate) fn plan_move(planner: &Planner, value: Value, class: RegClass) -> Option<usize> {
    let (width, is_vector) = (class.get_bit_width(), !class.is_sgpr());
    let mut choices = operands::list_direct_choices(planner, value, width).into_iter();
    let choice = if value.constant().is_some() {
        choices.find(|choice| matches!(choice, OperandChoice::Existing(Operand::Imm(_))))
    } else {
        choices.next()
    }?;
    let dst = get_placeholder_reg(class, MAX_STEPS)?;
    let instr = match choice {
        OperandChoice::Existing(constant) if constant.as_reg().is_none() => {
            let opcode = select_opcode(planner.scope.subtarget(), Op::Mov, width, None, is_vector)?;
            let instr = planner.scope.func.build_instr(opcode).add_def(dst).with_operand(OpName::Src0, constant);
            let is_wide = opcode == op::S_MOV_B64 && !instr.is_legal_in_function(planner.scope.func);
            if is_wide {
                planner.scope.func.build_instr(op::S_MOV_B64_IMM_PSEUDO).add_def(dst).add_operand(constant)
            } else {
                instr
            }
        }
        _ if !is_vector && value.bits > 1 && !planner.is_scalar(value) => {
            return planner.scope.reject_rewrite(Rejection::DivergentValue);
        }
        _ => InstrBuilder::build_copy(dst, dst),
    };
    let mut step = PlannedInstr::new(instr, class);
    if step.instr.opcode == op::COPY {
        assign_operand(planner, &mut step, 1, value, width, choice)?;
    }
    planner.push_step(step, width)?;
    Some(planner.plan.borrow().steps.len() - 1)
}

/// Returns the 64-bit value `high:low`, planning a `REG_SEQUENCE` unless it is a constant.
pub(crate) fn plan_pair(planner: &Planner, low: Value, high: Value) -> Option<Value> {
    if let Some((low, high)) = low.constant().zip(high.constant()) {
        return Some(Value::of(high << 32 | low, 64));
    }
    let is_scalar = planner.is_scalar(low) && planner.is_scalar(high);
    let file = if is_scalar { RegFile::Scalar } else { RegFile::Vector };
    let class = classes::get_default_class(&planner.scope, file, 64)?;
    let instr = planner.scope.func.build_instr(op::REG_SEQUENCE).add_def(get_placeholder_reg(class, MAX_STEPS)?);
    let instr = instr.add_operands([
        0.into(),
        SubReg::from_dword_index(0).into(),
        0.into(),
        Operand::from(SubReg::from_dword_index(1)),
    ]);
    let mut step = PlannedInstr::new(instr, class);
    for (index, half) in [(1, low), (3, high)] {
        let is_in_register_file = |choice: &OperandChoice| match *choice {
            OperandChoice::Existing(operand) => {
                operand.as_vreg().is_some_and(|vreg| planner.scope.func.get_reg_file(vreg) == Some(file))
            }
            _ => planner.is_scalar(half) == is_scalar,
        };
        let choice = operands::list_direct_choices(planner, half, 32)
            .into_iter()
            .find(is_in_register_file)
            .unwrap_or(OperandChoice::Moved(file));
        assign_operand(planner, &mut step, index, half, 32, choice)?;
    }
    planner.push_step(step, 64)
}
