//! Local liveness: the forward scan for the uses of the value in a register.

use crate::target::reg;
use crate::{Instr, Operand, Reg, RegOperand};

/// Why [`scan_uses`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanEnd {
    /// The visitor rejected a use.
    RejectedUse,
    /// An instruction overwrites all of the register, so there is no further use.
    Overwritten,
    /// The instructions ran out; the value may be live out.
    EndOfBlock,
    /// The limit was reached; there may be further uses.
    LimitReached,
}

/// Calls `accept_use` on each of `instrs` that reads the value that `reg` has before them, until it returns false.
/// Examines at most `limit` instructions, not counting debug instructions.
///
/// A call overwrites SCC but no other register: with interprocedural register allocation, even VCC may be preserved.
#[inline]
pub fn scan_uses<'f>(
    instrs: impl Iterator<Item = Instr<'f>>,
    reg: impl Into<Reg>,
    limit: usize,
    mut accept_use: impl FnMut(Instr<'f>) -> bool,
) -> ScanEnd {
    let reg = reg.into();
    for (distance, instr) in instrs.filter(|instr| !instr.opcode().is_debug()).enumerate() {
        if distance == limit {
            return ScanEnd::LimitReached;
        }
        let (reads, overwrites) = get_reg_access(instr, reg);
        if reads && !accept_use(instr) {
            return ScanEnd::RejectedUse;
        } else if overwrites {
            return ScanEnd::Overwritten;
        }
    }
    ScanEnd::EndOfBlock
}

/// Returns whether `instr` reads any part of `reg`, and whether it overwrites all of it.
#[inline]
fn get_reg_access(instr: Instr, reg: Reg) -> (bool, bool) {
    if reg == reg::SCC.into() {
        return get_scc_access(instr);
    }
    let covers_reg = |def: RegOperand| match (def.reg, reg) {
        (Reg::Physical(def), Reg::Physical(reg)) => def.covers_reg(reg),
        _ => def.reg == reg && def.sub.is_none(),
    };
    (instr.reads_register(reg), instr.iter_defs().any(covers_reg))
}

/// Returns whether `instr` reads SCC, and whether it defines or clobbers it.
#[inline]
pub fn get_scc_access(instr: Instr) -> (bool, bool) {
    if instr.opcode().is_debug() {
        return (false, false);
    }
    let is_read_in_bundle = instr.is_in_bundle() && instr.reads_register(reg::SCC);
    instr.operands().iter().fold((is_read_in_bundle, false), |(reads, writes), operand| match operand {
        Operand::Reg(reg_operand) if reg_operand.reg == reg::SCC.into() => {
            (reads || !reg_operand.is_def(), writes || reg_operand.is_def())
        }
        Operand::RegMask(_) | Operand::CustomRegMask(_) => (reads, true),
        _ => (reads, writes),
    })
}

#[cfg(test)]
mod tests {
    use super::ScanEnd::*;
    use super::*;
    use crate::analysis::test_utils::parse_function;
    use crate::target::PhysReg;
    use crate::target::RegFile::Scalar;

    /// Scans the block with `instrs`, accepting every use. Returns the result and the indices of the users.
    fn scan_block(instrs: &str, reg: PhysReg, limit: usize) -> (ScanEnd, Vec<usize>) {
        let func = parse_function(&format!("bb.0:\n{instrs}"));
        let (ids, mut user_indices) = (func.collect_instr_ids(), Vec::new());
        let end = scan_uses(func.iter_all_instrs(), reg, limit, |user| {
            user_indices.extend(ids.iter().position(|&id| id == user.id));
            true
        });
        (end, user_indices)
    }

    fn get_sgpr0_sgpr1() -> PhysReg {
        PhysReg::from_file_index(Scalar, 0, 2).unwrap()
    }

    #[test]
    fn visits_overlapping_uses_until_full_def() {
        let instrs = "$sgpr4 = S_MOV_B32 $sgpr1
            $sgpr0 = S_MOV_B32 0
            $sgpr5 = S_MOV_B32 undef $sgpr1
            $sgpr0_sgpr1 = S_BREV_B64 $sgpr0_sgpr1
            $sgpr6 = S_MOV_B32 $sgpr0";
        assert_eq!(scan_block(instrs, get_sgpr0_sgpr1(), usize::MAX), (Overwritten, vec![0, 3]));
    }

    #[test]
    fn reports_rejected_use_before_def_in_same_instr() {
        let func = parse_function("bb.0:\n$vcc = S_BREV_B64 $vcc");
        assert_eq!(scan_uses(func.iter_all_instrs(), reg::VCC, usize::MAX, |_| false), RejectedUse);
    }

    #[test]
    fn excludes_debug_instrs_from_uses_and_limit() {
        let instrs = "S_NOP 0\nDBG_VALUE $vcc, $noreg\nS_NOP 0, implicit $vcc\nDBG_VALUE $vcc, $noreg";
        assert_eq!(scan_block(instrs, reg::VCC, 2), (EndOfBlock, vec![2]));
        assert_eq!(scan_block(instrs, reg::VCC, 1), (LimitReached, vec![]));
    }

    #[test]
    fn treats_subregister_def_of_vreg_as_use() {
        let func = parse_function("bb.0:\n%0.sub0:sreg_64 = S_MOV_B32 0\n%0:sreg_64 = S_MOV_B64 0");
        let (vreg, mut use_count) = (func.iter_vregs().next().unwrap(), 0);
        let end = scan_uses(func.iter_all_instrs(), vreg, usize::MAX, |_| {
            use_count += 1;
            true
        });
        assert_eq!((end, use_count), (Overwritten, 1));
    }

    #[test]
    fn clobbers_scc_but_not_preserved_vcc_at_call() {
        let instrs = "$sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, CustomRegMask($vcc,$vcc_lo,$vcc_hi)
            S_NOP 0, implicit $vcc, implicit $scc";
        assert_eq!(scan_block(instrs, reg::SCC, usize::MAX), (Overwritten, vec![]));
        assert_eq!(scan_block(instrs, reg::VCC, usize::MAX), (EndOfBlock, vec![1]));
    }
}
