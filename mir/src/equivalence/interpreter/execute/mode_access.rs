//! Instructions that read or write a field of MODE.

use smallvec::SmallVec;

use crate::equivalence::interpreter::decode::mode_fields::{DENORM, ROUND};
use crate::equivalence::interpreter::state::mode_register::ModeRegister;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::find_first_lane;
use crate::target::family;
use crate::{Instr, Operand};

/// The ID of MODE among the hardware registers of `S_SETREG` and `S_GETREG`.
const HARDWARE_REGISTER_ID: u32 = 1;

/// If `instr` accesses a field of MODE, returns its offset and width, and the value that is written to it.
pub(crate) fn decode_mode_access(instr: Instr) -> Option<((u32, u32), Option<Operand>)> {
    let operands = instr.operands();
    let (field, value) = match (instr.get_family(), instr.get_intrinsic_name()) {
        (family::S_ROUND_MODE, _) => ((ROUND.trailing_zeros(), ROUND.count_ones()), operands.first()),
        (family::S_DENORM_MODE, _) => ((DENORM.trailing_zeros(), DENORM.count_ones()), operands.first()),
        (family::S_SETREG_B32 | family::S_SETREG_IMM32_B32, _) => (decode_field(operands.get(1)?)?, operands.first()),
        (family::S_GETREG_B32, _) => (decode_field(operands.get(1)?)?, None),
        (_, Some("llvm.amdgcn.s.setreg")) => (decode_field(operands.get(1)?)?, Some(operands.get(2)?)),
        (_, Some("llvm.amdgcn.s.getreg")) => (decode_field(operands.get(2)?)?, None),
        _ => return None,
    };
    Some((field, value.copied()))
}

/// Executes `instr` if it reads or writes a field of MODE. Returns `None` otherwise.
pub(crate) fn run_mode_access(registers: &mut RegisterFile, mode: &mut ModeRegister, instr: Instr) -> Option<()> {
    let ((offset, width), value) = decode_mode_access(instr)?;
    if let Some(value) = value {
        let source = registers.read_operand(value, 32)[0].broadcast_lane(find_first_lane(registers.exec));
        mode.write_field(offset, width, &source);
    } else {
        registers.write_register(instr.get_dst()?, SmallVec::from([mode.read_field(offset, width)]), 32);
    }
    Some(())
}

/// Returns the offset and width of the field that the immediate of `S_SETREG` or `S_GETREG` names, if it is in MODE.
fn decode_field(operand: &Operand) -> Option<(u32, u32)> {
    let encoded = operand.as_imm()? as u32;
    (encoded & 63 == HARDWARE_REGISTER_ID).then_some((encoded >> 6 & 31, (encoded >> 11 & 31) + 1))
}
