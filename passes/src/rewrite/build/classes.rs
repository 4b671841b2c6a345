//! Register classes for new virtual registers.

use mir::target::{Opcode, RegClass, RegFile, class};

use crate::rewrite::scope::Scope;

/// Returns the class for a new register that def `index` of `opcode` writes.
pub(crate) fn get_result_class(scope: &Scope, opcode: Opcode, index: usize) -> Option<RegClass> {
    let required_class = scope.func.get_desc(opcode).get_operand_info(index)?.get_reg_class(scope.subtarget())?;
    let default_class = get_default_class(
        scope,
        required_class.get_reg_file().unwrap_or(RegFile::Vector),
        required_class.get_bit_width(),
    )?;
    let release = scope.func.get_release();
    default_class.get_allocatable_common_subclass(required_class, release)
}

/// Returns the class for a new `bits`-bit register in `file`.
pub(crate) fn get_default_class(scope: &Scope, file: RegFile, bits: u32) -> Option<RegClass> {
    match (file, bits) {
        (RegFile::Scalar, 32) => Some(class::SREG_32),
        (RegFile::Scalar, 64) => Some(class::SREG_64),
        _ => scope.subtarget().get_class_for_bit_width(file, bits),
    }
}
