//! The sources of copies and moves, and the constants that reach an operand through them.

use smallvec::SmallVec;

use crate::semantics::{has_zero_extended_negative_literal, sign_extend};
use crate::target::{Flag, OpName, SubReg, family, op, reg};
use crate::{Function, Instr, Operand, RegOperand, SymbolKind};

/// The maximum number of defs that [`find_constant`] follows.
const MAX_CHAIN_LENGTH: usize = 7;

/// Returns the source operand of `instr` if it is a copy or a move without modifiers.
#[inline]
pub fn get_move_source(instr: Instr) -> Option<Operand> {
    use family::*;
    let source = match instr.get_family() {
        COPY | WWM_COPY => instr.get_operand(1),
        S_MOV_B32
        | S_MOV_B64
        | S_MOV_B64_IMM_PSEUDO
        | AV_MOV_B32_IMM_PSEUDO
        | AV_MOV_B64_IMM_PSEUDO
        | V_MOV_B16
        | V_MOV_B32
        | V_MOV_B64
        | V_MOV_B64_PSEUDO
        | V_ACCVGPR_READ_B32
        | V_ACCVGPR_WRITE_B32
        | V_ACCVGPR_MOV_B32
            if !(instr.opcode().has_any_property(&[Flag::Dpp, Flag::Sdwa, Flag::Terminator])
                || instr.has_property(Flag::Vop3) && instr.has_modifiers()) =>
        {
            instr.get_named_operand(OpName::Src0)?
        }
        _ => return None,
    };
    // A move that reads M0 uses relative indexing.
    let is_indexed = instr.opcode() != op::COPY
        && instr.iter_uses().skip(usize::from(source.as_reg().is_some())).any(|used| used.reg == reg::M0.into());
    (!is_indexed && !has_zero_extended_negative_literal(instr)).then_some(source)
}

/// Returns true if `operand` is an immediate, a frame index or a global address, which can be encoded as a literal.
#[inline]
pub fn is_foldable_constant(operand: Operand) -> bool {
    matches!(operand, Operand::Imm(_) | Operand::Frame(_) | Operand::Symbol { kind: SymbolKind::Global, .. })
}

/// Returns subregister `sub` of a register that contains `value`. Only an immediate can be split.
#[inline]
pub fn extract_subreg_constant(value: Operand, sub: SubReg) -> Option<Operand> {
    if sub.is_none() {
        return Some(value);
    }
    let full_value = value.as_imm().filter(|_| sub.get_bit_offset() + sub.get_bit_width() <= 64)?;
    Some(Operand::Imm(sign_extend((full_value >> sub.get_bit_offset()) as u128, sub.get_bit_width()) as i64))
}

/// Returns `operand` if it is a constant, or the constant that reaches it through a chain of moves, copies,
/// `G_CONSTANT`s and single-input PHIs. A use is followed to its def only if `should_follow(use, def)` returns true.
pub fn find_constant<'f>(
    func: &'f Function,
    operand: Operand,
    mut should_follow: impl FnMut(RegOperand, Instr<'f>) -> bool,
) -> Option<Operand> {
    let (mut operand, mut sub_regs) = (operand, SmallVec::<SubReg, MAX_CHAIN_LENGTH>::new());
    while let Operand::Reg(used) = operand {
        let vreg = used.reg.as_vreg().filter(|_| sub_regs.len() < MAX_CHAIN_LENGTH)?;
        let def =
            func.get_vreg_def(vreg).filter(|&def| def.get_dst_vreg() == Some(vreg) && should_follow(used, def))?;
        sub_regs.push(used.sub);
        operand = match def.opcode() {
            op::G_CONSTANT if let Operand::Int { value, .. } = def.get_operand(1) => Operand::Imm(value),
            op::PHI if def.iter_incoming().count() == 1 => def.get_operand(1),
            _ => get_move_source(def)?,
        };
    }
    sub_regs.into_iter().rev().try_fold(is_foldable_constant(operand).then_some(operand)?, extract_subreg_constant)
}

/// Returns `operand` if it is a constant, or the constant of the move-immediate that directly defines it.
#[inline]
pub fn get_constant_operand(func: &Function, operand: Operand) -> Option<Operand> {
    let mut is_first_def = true;
    find_constant(func, operand, |_, def| std::mem::take(&mut is_first_def) && def.has_property(Flag::MoveImm))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::test_utils::parse_function;

    /// Returns the result of `query` for the operand `used`, after the instructions `defs`.
    fn query_use(defs: &str, used: &str, query: fn(&Function, Operand) -> Option<Operand>) -> Option<i64> {
        let func = parse_function(&format!("bb.0:\n{defs}\nS_ENDPGM 0, implicit {used}"));
        let operand = func.iter_all_instrs().last().unwrap().get_operand(1);
        query(&func, operand).map(|constant| constant.as_imm().expect("the constant is an immediate"))
    }

    fn find_immediate(defs: &str, used: &str) -> Option<i64> {
        query_use(defs, used, |func, operand| find_constant(func, operand, |_, _| true))
    }

    #[test]
    fn follows_moves_copies_and_single_input_phis() {
        let defs = "%0:sreg_32 = S_MOV_B32 7
            %1:vgpr_32 = V_MOV_B32_e32 %0, implicit $exec
            bb.1:
            %2:vgpr_32 = PHI %1, %bb.0
            %3:vgpr_32 = COPY %2";
        assert_eq!(find_immediate(defs, "%3"), Some(7));
        assert_eq!(find_immediate("%0:_(s32) = G_CONSTANT i32 -5", "%0"), Some(-5));
    }

    #[test]
    fn extracts_nested_subregisters_with_sign_extension() {
        let defs = format!(
            "%0:vreg_64 = V_MOV_B64_PSEUDO {}, implicit $exec\n%1:vgpr_32 = COPY %0.sub1",
            0x0002_ffff_0000_0003_i64
        );
        assert_eq!(find_immediate(&defs, "%0.sub0"), Some(3));
        assert_eq!(find_immediate(&defs, "%1.lo16"), Some(-1));
        assert_eq!(find_immediate(&defs, "%1.hi16"), Some(2));
    }

    #[test]
    fn rejects_defs_that_are_not_plain_moves() {
        for defs in [
            "%0:sreg_32 = COPY $sgpr0",
            "%0:sreg_32 = S_BREV_B32 1",
            "%0:sreg_32 = S_MOV_B32 1\n%0:sreg_32 = S_MOV_B32 2",
            "undef %0.sub0:sreg_64 = S_MOV_B32 1",
            "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec, implicit $m0",
            "%1:sreg_32 = S_MOV_B32 1\nbb.1:\n%0:sreg_32 = PHI %1, %bb.0, %2, %bb.1\n%2:sreg_32 = S_MOV_B32 2",
        ] {
            assert_eq!(find_immediate(defs, "%0"), None, "{defs}");
        }
    }

    #[test]
    fn stops_at_chain_limit_and_on_cycles() {
        let copies: String =
            (0..MAX_CHAIN_LENGTH).map(|index| format!("\n%{}:sreg_32 = COPY %{index}", index + 1)).collect();
        let defs = format!("%0:sreg_32 = S_MOV_B32 1{copies}");
        assert_eq!(find_immediate(&defs, &format!("%{}", MAX_CHAIN_LENGTH - 1)), Some(1));
        assert_eq!(find_immediate(&defs, &format!("%{MAX_CHAIN_LENGTH}")), None);
        assert_eq!(find_immediate("%0:sreg_32 = COPY %1\n%1:sreg_32 = COPY %0", "%0"), None);
    }

    #[test]
    fn follows_only_accepted_defs() {
        let defs = "%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 %0";
        assert_eq!(query_use(defs, "%0", |func, operand| find_constant(func, operand, |_, _| false)), None);
        assert_eq!(query_use(defs, "%0", get_constant_operand), Some(1));
        assert_eq!(query_use(defs, "%1", get_constant_operand), None);
    }
}
