//! An approximation of register coalescing, for estimating register pressure.

use crate::Function;

/// Replaces the uses of each `COPY` within one register file with its source and erases it, so that register pressure
/// counts the two registers once. Does nothing unless `func` is in SSA form.
pub fn coalesce_copies(func: &mut Function) {
    if !func.is_ssa() {
        return;
    }
    for id in func.collect_instr_ids() {
        let Some((dst, src)) = func.get_instr(id).as_copy() else { continue };
        let is_within_file =
            func.get_reg_file(dst.reg).is_some() && func.get_reg_file(dst.reg) == func.get_reg_file(src.reg);
        // A source subregister that is narrower than the destination may lack subregisters that the uses refer to.
        let has_sub_regs =
            src.sub.is_none() || func.get_bit_width(dst.reg).is_some_and(|bits| bits <= src.sub.get_bit_width());
        if let Some(copy) = dst.as_full_vreg()
            && is_within_file
            && has_sub_regs
            && src.reg.as_vreg().is_some()
            && src.reg != dst.reg
        {
            func.replace_uses(copy, src.as_use());
            func.erase(id);
        }
    }
}
