//! Rewrites `t = x; x = y; y = t` as `t = x; swap x, y`.

use mir::target::{SubReg, feature, op, reg};
use mir::{InsertPoint, Instr, InstrBuilder, InstrId, RegFlags, RegOperand};

use super::state::ShrinkInstructions;

/// The number of instructions after the first move that are searched for the last one, as in llc.
const SCAN_LIMIT: usize = 16;

/// Returns the destination and source if `instr` is a move between VGPRs of equal width with no other register operand
/// except EXEC.
fn match_vgpr_move(instr: Instr) -> Option<(RegOperand, RegOperand)> {
    let func = instr.func;
    matches!(instr.opcode(), op::COPY | op::V_MOV_B32_e32 | op::V_MOV_B16_t16_e32).then_some(())?;
    let (dst, source) = (instr.get_dst()?, instr.get_reg(1)?);
    let has_no_extra_operands =
        instr.iter_regs().skip(2).all(|(_, other)| other.reg == reg::EXEC.into()) && !instr.is_in_bundle();
    (has_no_extra_operands
        && func.is_vgpr(dst.reg)
        && func.is_vgpr(source.reg)
        && func.get_bit_width(dst) == func.get_bit_width(source))
    .then_some((dst, source))
}

fn has_overlapping_lanes(first: RegOperand, second: RegOperand) -> bool {
    first.reg.overlaps_reg(second.reg) && first.sub.get_lane_mask() & second.sub.get_lane_mask() != 0
}

/// Returns the move `x = y` among the instructions `between` `t = x` and `y = t`, if no other one references `x` or
/// `y`, or clobbers `t` or EXEC.
fn find_middle_move<'f>(between: impl Iterator<Item = Instr<'f>>, [t, x, y]: [RegOperand; 3]) -> Option<Instr<'f>> {
    let mut middle = None;
    for instr in between {
        if middle.is_none()
            && match_vgpr_move(instr).is_some_and(|(dst, source)| dst.is_same_as(x) && source.is_same_as(y))
        {
            middle = Some(instr);
        } else if instr.iter_regs().any(|(_, operand)| {
            has_overlapping_lanes(operand, x)
                || has_overlapping_lanes(operand, y)
                || operand.is_def() && has_overlapping_lanes(operand, t)
        }) || instr.modifies_register(reg::EXEC)
            || instr.has_property(mir::target::Flag::Call)
        {
            return None;
        }
    }
    middle
}

impl ShrinkInstructions<'_> {
    pub(super) fn match_swap(&mut self, id: InstrId) -> Option<()> {
        let (func, first) = (&*self.func, self.func.get_instr(id));
        let is_redefined = first.get_reg(1)?.reg.as_vreg().is_none_or(|x| func.count_defs(x) > 1);
        (is_redefined && func.subtarget.has_feature(feature::GFX9_INSTS)).then_some(())?;
        let (t, x) = match_vgpr_move(first)?;
        let window = || first.iter_following().filter(|instr| !instr.opcode().is_debug()).take(SCAN_LIMIT);
        let (middle, last, y) = window().enumerate().find_map(|(distance, last)| {
            let (y, _) = match_vgpr_move(last).filter(|(_, source)| source.is_same_as(t))?;
            (!has_overlapping_lanes(x, y) && !has_overlapping_lanes(t, x) && !has_overlapping_lanes(t, y))
                .then_some(())?;
            Some((find_middle_move(window().take(distance), [t, x, y])?.id, last.id, y))
        })?;

        // The swap reads both registers, so a source that is `undef` in its move remains so.
        let [x_flags, y_flags] = [first, func.get_instr(middle)]
            .map(|mov| match_vgpr_move(mov).map_or(RegFlags::empty(), |(_, source)| source.flags & RegFlags::UNDEF));
        let swap = |opcode, sub| {
            let (x, y) = (
                RegOperand { flags: RegFlags::empty(), ..x }.get_sub_reg(sub)?,
                RegOperand { flags: RegFlags::empty(), ..y }.get_sub_reg(sub)?,
            );
            Some(
                func.build_instr(opcode)
                    .add_def(x)
                    .add_def(y)
                    .add_operand(y.with_flags(y_flags))
                    .add_operand(x.with_flags(x_flags)),
            )
            .filter(|new| new.is_legal_in_function(func))
        };
        let swaps: Vec<InstrBuilder> = match func.get_bit_width(x)? {
            16 => vec![swap(op::V_SWAP_B16, SubReg::NONE)?],
            32 => vec![swap(op::V_SWAP_B32, SubReg::NONE)?],
            bits => (0..bits / 32)
                .map(|dword| swap(op::V_SWAP_B32, SubReg::from_dword_index(dword)))
                .collect::<Option<_>>()?,
        };
        let source = first.get_operand_ref(1);
        self.context.fire("swap").then_some(())?;
        for swap in swaps {
            self.func.insert(InsertPoint::Before(middle), swap);
        }
        self.func.erase(middle);
        self.func.erase(last);
        self.func.set_reg_flags(source, RegFlags::KILL, false);
        if t.reg.as_vreg().is_some_and(|t| self.func.count_uses(t) == 0) {
            self.func.erase(id);
        }
        Some(())
    }
}
