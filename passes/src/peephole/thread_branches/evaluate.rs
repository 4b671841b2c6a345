//! Evaluates the conditional branch of a block for one predecessor.

use mir::analysis::find_constant;
use mir::semantics::{Alu, ConditionKind, Op, get_low_bits_mask};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Function, Instr, Operand, Reg, RegFlags, RegOperand};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq)]
enum KnownValue {
    Bits(u128),
    /// The mask of the active lanes, which is not zero.
    Exec,
}

/// The known values of the registers that the block has defined so far, in program order.
struct RegisterState<'f> {
    func: &'f Function,
    written: SmallVec<(Reg, Option<KnownValue>), 8>,
    /// True if EXEC is known to be nonzero.
    has_active_lane: bool,
}

/// Returns the incoming value of `phi` for `predecessor`.
pub(super) fn get_incoming_value(phi: Instr, predecessor: BlockId) -> Option<mir::RegOperand> {
    phi.iter_incoming().find(|incoming| incoming.2 == predecessor).map(|incoming| incoming.1)
}

/// Returns whether the conditional `branch` is taken when its block is entered from `predecessor`, if that is known.
pub(super) fn evaluate_branch(branch: Instr, predecessor: BlockId, has_active_lane: bool) -> Option<bool> {
    let func = branch.func;
    let mut registers = RegisterState { func, written: SmallVec::new(), has_active_lane };
    for instr in func
        .iter_instrs(branch.get_block())
        .filter(|instr| !instr.opcode().is_debug())
        .take_while(|instr| instr.id != branch.id)
    {
        if instr.opcode().is_phi() {
            let value = get_incoming_value(instr, predecessor).and_then(|value| get_known_constant(func, value.into()));
            registers.written.push((instr.get_dst()?.reg, value));
        } else {
            registers.execute_instr(instr);
        }
    }
    let (condition, if_set) = match branch.opcode() {
        op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 => (reg::SCC, branch.opcode() == op::S_CBRANCH_SCC1),
        _ => (func.subtarget.get_vcc(), branch.opcode() == op::S_CBRANCH_VCCNZ),
    };
    Some((registers.read_operand(condition.into())? != KnownValue::Bits(0)) == if_set)
}

/// Returns the value of `operand` if it is the same scalar constant on every path.
fn get_known_constant(func: &Function, operand: Operand) -> Option<KnownValue> {
    let bits = operand.as_reg().and_then(|reg_operand| func.get_bit_width(reg_operand)).unwrap_or(64);
    let is_full_scalar_move = |used: RegOperand, def: Instr| {
        matches!(def.opcode(), op::S_MOV_B32 | op::S_MOV_B64 | op::COPY | op::PHI)
            && !used.has_flags(RegFlags::UNDEF)
            && used.as_full_vreg().is_some_and(|vreg| func.is_sgpr(vreg) && func.get_bit_width(vreg) == Some(bits))
    };
    let value = find_constant(func, operand, is_full_scalar_move)?.as_imm()?;
    Some(KnownValue::Bits(value as u128 & get_low_bits_mask(bits)))
}

impl RegisterState<'_> {
    fn read_operand(&self, operand: Operand) -> Option<KnownValue> {
        let Some(source) = operand.as_reg() else { return get_known_constant(self.func, operand) };
        if source.reg == self.func.subtarget.get_exec().into() {
            return self.has_active_lane.then_some(KnownValue::Exec);
        }
        match self.written.iter().rfind(|(written, _)| written.overlaps_reg(source.reg)) {
            Some(&(written, value)) => {
                value.filter(|_| written == source.reg && source.sub.is_none() && !source.has_flags(RegFlags::UNDEF))
            }
            None => get_known_constant(self.func, operand),
        }
    }

    fn execute_instr(&mut self, instr: Instr) {
        let (result, scc) = self.evaluate_instr(instr).unzip();
        for (index, def) in instr.iter_regs().filter(|(_, operand)| operand.is_def()) {
            let value = if index == 0 { result } else { scc.flatten().filter(|_| def.reg == reg::SCC.into()) };
            self.written.push((def.reg, value));
        }
    }

    /// Returns the first result and the SCC result of the copy or scalar instruction `instr`.
    fn evaluate_instr(&self, instr: Instr) -> Option<(KnownValue, Option<KnownValue>)> {
        let func = self.func;
        if let Some((dst, src)) = instr.as_copy() {
            let value = self.read_operand(src.into())?;
            let fits = if dst.reg == reg::SCC.into() {
                matches!(value, KnownValue::Bits(0 | 1))
            } else {
                func.is_sgpr(dst.reg) && func.get_bit_width(dst) == func.get_bit_width(src)
            };
            return fits.then_some((value, None));
        }
        let alu = Alu::from_instr(instr).filter(|_| instr.has_property(Flag::Salu))?;
        let sources: SmallVec<KnownValue, 3> =
            alu.sources.iter().map(|source| self.read_operand(source.operand)).collect::<Option<_>>()?;
        let flag = |is_set: bool| KnownValue::Bits(is_set.into());
        let bits = |source: &KnownValue| if let KnownValue::Bits(bits) = *source { Some(bits) } else { None };
        if let Some(values) = sources.iter().map(bits).collect::<Option<SmallVec<u128, 3>>>() {
            let fold_result = alu.evaluate(func, &values)?;
            let scc = alu.flag.filter(|flag| flag.condition == ConditionKind::Scc).and(fold_result.flag).map(flag);
            return match alu.result {
                Some(result) => (result.index == 0
                    && fold_result.known_mask == get_low_bits_mask(func.get_bit_width(result.reg)?))
                .then_some((KnownValue::Bits(fold_result.value), scc)),
                None => alu.flag.is_some_and(|flag| flag.index > 0).then_some((KnownValue::Bits(0), scc)),
            };
        }
        let all_lanes = get_low_bits_mask(func.subtarget.get_wave_size());
        let selected_lanes = match (alu.get_op(), &sources[..]) {
            (Op::And, &[KnownValue::Exec, KnownValue::Bits(mask)] | &[KnownValue::Bits(mask), KnownValue::Exec]) => {
                mask & all_lanes
            }
            (Op::AndNot, &[KnownValue::Exec, KnownValue::Bits(mask)]) => !mask & all_lanes,
            _ => return None,
        };
        let result = if selected_lanes == 0 { KnownValue::Bits(0) } else { KnownValue::Exec };
        (selected_lanes == 0 || selected_lanes == all_lanes).then_some((result, Some(flag(selected_lanes != 0))))
    }
}
