//! Searches for the legal operands that need the fewest moves.

use mir::legality::{InstrView, is_inline_operand};
use mir::semantics::sign_extend;
use mir::target::{Opcode, RegClass, RegFile, Release, SubReg};
use mir::{InstrBuilder, Operand, RegOperand};
use smallvec::SmallVec;

use super::classes;
use crate::rewrite::plan::{MAX_STEPS, Planner, get_placeholder_reg};
use crate::rewrite::value::{Value, ValueOrigin};

/// One way to pass a value to an instruction.
#[derive(Clone, Copy)]
pub(crate) enum OperandChoice {
    /// An immediate or an existing register.
    Existing(Operand),
    /// A subregister of the result of the step with this index.
    Planned(usize, SubReg),
    /// A new register in this file, which costs a move.
    Moved(RegFile),
}

type OperandChoices = SmallVec<OperandChoice, 5>;

/// An operand index, the value for that operand, and the operand's width in bits.
pub(super) type SourceOperand = (usize, Value, u32);

/// Returns the subregister index for `bits` bits at `offset` of a register in `class`.
fn find_subreg_index(class: RegClass, offset: u32, bits: u32, release: Release) -> Option<SubReg> {
    if (offset, bits) == (0, class.get_bit_width()) {
        Some(SubReg::NONE)
    } else {
        SubReg::from_bit_range(offset, bits).filter(|&sub| class.get_sub_reg_class(sub, release).is_some())
    }
}

/// Returns the ways to read `value` as a `width`-bit operand without a move, best first.
pub(crate) fn list_direct_choices(planner: &Planner, value: Value, width: u32) -> OperandChoices {
    let func = planner.scope.func;
    let direct = match value.origin {
        ValueOrigin::Constant(bits) => {
            Some(OperandChoice::Existing(Operand::Imm(sign_extend(bits.into(), value.bits) as i64)))
        }
        ValueOrigin::Reg(vreg, offset) => func
            .get_reg_class(vreg)
            .and_then(|class| find_subreg_index(class, offset, width, func.get_release()))
            .map(|sub| OperandChoice::Existing(RegOperand { sub, ..vreg.into() }.into())),
        ValueOrigin::Planned(step, offset) => {
            find_subreg_index(planner.get_step_class(step), offset, width, func.get_release())
                .map(|sub| OperandChoice::Planned(step, sub))
        }
        ValueOrigin::Scc(_) | ValueOrigin::Fixed(_) => None,
    };
    let original = value
        .original_operand
        .filter(|original| original.as_reg().is_none_or(|original| func.get_bit_width(original) == Some(width)));
    // The operand of a constant condition may be EXEC, whose value differs at other instructions.
    let original = original.filter(|_| value.bits > 1 || value.constant().is_none());
    let mut choices = OperandChoices::new();
    direct.into_iter().for_each(|direct| choices.push(direct));
    if let Some(original) =
        original.filter(|&original| !matches!(direct, Some(OperandChoice::Existing(same)) if same == original))
    {
        choices.push(OperandChoice::Existing(original));
    }
    // Reusing a register that has other uses saves a literal or a constant bus slot.
    if original
        .and_then(Operand::as_vreg)
        .is_some_and(|original| func.count_uses(original) > 1 && (value.constant().is_some() || func.is_vgpr(original)))
    {
        choices.reverse();
    }
    choices
}

/// Returns the ways to pass `value` as operand `index` of `opcode`, best first.
fn list_operand_choices(planner: &Planner, opcode: Opcode, (index, value, width): SourceOperand) -> OperandChoices {
    let mut choices = list_direct_choices(planner, value, width);
    if let Some(constant) = value.constant() {
        // An f16 immediate is zero-extended, whereas an integer immediate is sign-extended.
        let is_float = || {
            planner
                .scope
                .func
                .get_desc(opcode)
                .get_operand_info(index)
                .and_then(|info| info.get_kind().get_source_type())
                .is_some_and(|source_type| source_type.is_float())
        };
        if value.bits == 16 && is_float() {
            choices.insert(0, OperandChoice::Existing(Operand::Imm(constant as i64)));
        }
        let is_inline = |operand| is_inline_operand(planner.scope.subtarget(), opcode, index, operand);
        choices.sort_by_key(|&choice| !matches!(choice, OperandChoice::Existing(operand) if is_inline(operand)));
    }
    if !choices.is_empty() && planner.is_scalar(value) {
        choices.push(OperandChoice::Moved(RegFile::Scalar));
    }
    if !choices.is_empty() && value.bits > 1 {
        choices.push(OperandChoice::Moved(RegFile::Vector));
    }
    choices
}

/// Returns the legal choice for each of `sources` of `template` that needs the fewest moves in total.
pub(crate) fn select_legal_operands(
    planner: &Planner,
    template: &InstrBuilder,
    sources: &[SourceOperand],
) -> Option<[OperandChoice; 3]> {
    let (opcode, mut operands) = (template.opcode, template.collect_operands(planner.scope.subtarget()));
    let mut is_legal = |choices: [OperandChoice; 3]| {
        for (source_index, (&(index, _, width), choice)) in sources.iter().zip(choices).enumerate() {
            operands[index] = match choice {
                OperandChoice::Existing(operand) => operand,
                OperandChoice::Planned(step, sub) => get_planned_operand(planner, step, sub)?,
                OperandChoice::Moved(file) => get_placeholder_reg(
                    classes::get_default_class(&planner.scope, file, width)?,
                    MAX_STEPS + 1 + source_index,
                )?
                .into(),
            };
            (operands[index].as_reg().is_some()
                || template.get_desc().get_operand_info(index)?.get_tied_def().is_none())
            .then_some(())?;
        }
        InstrView { func: planner.scope.func, opcode, operands: &operands }.is_legal().then_some(choices)
    };
    let default_choices = || SmallVec::from([OperandChoice::Existing(Operand::Imm(0))]);
    let [first, second, third] = [0, 1, 2].map(|source_index| {
        sources.get(source_index).map_or_else(default_choices, |&source| list_operand_choices(planner, opcode, source))
    });
    for move_count in 0..=sources.len() {
        for (&a, &b, &c) in itertools::iproduct!(&first, &second, &third) {
            if [a, b, c].iter().filter(|choice| matches!(choice, OperandChoice::Moved(_))).count() == move_count
                && let Some(choices) = is_legal([a, b, c])
            {
                return Some(choices);
            }
        }
    }
    None
}

/// Returns the placeholder for subregister `sub` of the result of step `step`.
pub(crate) fn get_planned_operand(planner: &Planner, step: usize, sub: SubReg) -> Option<Operand> {
    Some(get_placeholder_reg(planner.get_step_class(step), step)?.get_sub_reg(sub)?.into())
}
