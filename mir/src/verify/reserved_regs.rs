//! Classifies physical registers as reserved, pristine or allocatable.

use crate::analysis::compute_register_budget;
use crate::target::{PhysReg, RegMask, feature, reg};
use crate::{CallingConv, Function};

/// Returns true if a subregister of `reg` is reserved or exceeds the register budget of `func`.
pub(super) fn is_reserved_or_over_budget(func: &Function, reg: PhysReg) -> bool {
    let exceeds_budget =
        |(file, first)| first + (reg.get_bit_width() as usize).div_ceil(32) > compute_register_budget(func, file);
    func.is_reserved(reg) || reg.get_file_and_index().is_some_and(exceeds_budget)
}

/// Returns true if a subregister of `reg` is callee-saved and not saved by the prologue, so that it contains the
/// caller's value throughout `func`.
pub(super) fn is_pristine(func: &Function, reg: PhysReg) -> bool {
    let info = &func.info.callee_saved;
    let mask = RegMask::from_name(match (func.info.calling_conv, func.subtarget.has_feature(feature::GFX90A_INSTS)) {
        (CallingConv::Callable, false) => "csr_amdgpu",
        (CallingConv::Callable, true) => "csr_amdgpu_gfx90ainsts",
        (CallingConv::Gfx, false) => "csr_amdgpu_si_gfx",
        (CallingConv::Gfx, true) => "csr_amdgpu_si_gfx_gfx90ainsts",
        // A non-entry shader may be `amdgpu_cs_chain_preserve`, which preserves VGPRs.
        (CallingConv::Shader, _) if !func.info.is_entry => "csr_amdgpu_cs_chainpreserve",
        _ => "csr_amdgpu_noregs",
    });
    let contains = |regs: &[PhysReg], unit| regs.iter().any(|reg| reg.get_units().contains(&unit));
    let is_callee_saved = |unit| match &info.overrides[..] {
        [] => mask.is_some_and(|mask| mask.preserves_unit(unit)),
        overrides => contains(overrides, unit),
    };
    info.is_valid && reg.get_units().any(|unit| is_callee_saved(unit) && !contains(&info.saved, unit))
}

pub(super) fn is_allocatable(func: &Function, reg: PhysReg) -> bool {
    (reg.get_file_and_index().is_some() || reg.overlaps_reg(reg::VCC)) && !is_reserved_or_over_budget(func, reg)
}
