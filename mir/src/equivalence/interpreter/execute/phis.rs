//! PHIs, and the copies that predecessors execute for vector PHIs.

use smallvec::SmallVec;

use super::copies::evaluate_copy;
use crate::equivalence::interpreter::decode::program::{DecodedBlock, DecodedPhi, Program};
use crate::equivalence::interpreter::decode::slots::SourceSlots;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::Value;
use crate::{BlockId, RegOperand};

/// Executes the PHIs of `block`, which was entered from `predecessor`.
pub(crate) fn run_phis(
    registers: &mut RegisterFile,
    program: &Program,
    block: &DecodedBlock,
    predecessor: Option<BlockId>,
) {
    let phis = &program.phis[block.phis.clone()];
    let lanes = if block.widens_exec { registers.all_lanes } else { registers.exec };
    // PHIs execute in parallel, so all are read before any is written.
    let values: SmallVec<Value, 4> = phis
        .iter()
        .map(|phi| match phi.temp_storage {
            Some(temp_storage) => registers.virtual_regs.read_cells(temp_storage, 0, temp_storage.bits, lanes),
            None => match phi.instr.iter_incoming().find(|incoming| Some(incoming.2) == predecessor) {
                Some((_, value, _)) => evaluate_copy(registers, phi.result, value),
                None => registers.generate_undef(registers.get_operand_bits(phi.result)),
            },
        })
        .collect();
    phis.iter().zip(values).for_each(|(phi, value)| registers.write_lanes(phi.result, value, lanes));
}

/// Copies `value` to the temporary storage of the vector PHI `phi`, in `lanes`.
pub(crate) fn run_phi_copy(
    registers: &mut RegisterFile,
    phi: &DecodedPhi,
    value: RegOperand,
    slots: Option<&SourceSlots>,
    lanes: u64,
) {
    let exec = std::mem::replace(&mut registers.exec, lanes);
    match (phi.temp_storage, slots) {
        (Some(temp_storage), Some(slots)) => registers.copy_slots(slots, temp_storage, lanes),
        (Some(temp_storage), None) => {
            let value = evaluate_copy(registers, phi.result, value);
            registers.virtual_regs.write_cells(temp_storage, 0, value, lanes);
        }
        (None, _) => {}
    }
    registers.exec = exec;
}
