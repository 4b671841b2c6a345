//! The decomposition of physical registers into 32-bit registers.

use crate::Function;
use crate::target::{PhysReg, RegMask, reg};

/// Returns the 32-bit registers that overlap `reg`, or `reg` itself if there are none.
pub(crate) fn iter_dword_regs(reg: PhysReg) -> impl Iterator<Item = PhysReg> {
    let units = reg.get_units();
    let find_dword_at = |start: usize| PhysReg::from_units(start..start + 2);
    let find_enclosing_dword = move |start: usize| {
        find_dword_at(start).or_else(|| find_dword_at(start.checked_sub(1)?)).filter(|word| word.overlaps_reg(reg))
    };
    // Lookup by register units is slow, so the most frequent registers bypass it.
    let (is_one_word, first_unit) = (units.len() == 2 || reg == reg::SCC, units.start);
    units.step_by(2).map(move |start| match reg {
        _ if is_one_word => reg,
        reg::EXEC => [reg::EXEC_LO, reg::EXEC_HI][usize::from(start != first_unit)],
        reg::VCC => [reg::VCC_LO, reg::VCC_HI][usize::from(start != first_unit)],
        _ => find_enclosing_dword(start).unwrap_or(reg),
    })
}

/// Returns 16 if `reg` is the high half of a 32-bit register, and 0 otherwise.
pub(crate) fn get_half_offset(reg: PhysReg) -> u32 {
    iter_dword_regs(reg).next().map_or(0, |word| 16 * (reg.get_units().start - word.get_units().start) as u32)
}

/// Returns true if a call with `mask` leaves `reg` undefined. A `mask` of `None` preserves no register.
pub(crate) fn is_clobbered_by_call(func: &Function, reg: PhysReg, mask: Option<RegMask>) -> bool {
    let is_preserved = mask.is_some_and(|mask| reg.get_units().all(|unit| mask.preserves_unit(unit)));
    // M0 is reserved, but a callee need not restore it.
    !is_preserved && (reg == reg::M0 || !func.is_reserved(reg))
}
