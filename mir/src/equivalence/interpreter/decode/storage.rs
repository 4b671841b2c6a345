//! The storage of registers: their kinds, their cells, and the limits on their size.

use rustc_hash::FxHashSet;

use super::structured_op::match_structured_op;
use crate::target::{PhysReg, RegFile, class, op, reg};
use crate::{Bank, Constraint, Function, Instr, InstrId, VReg};

/// The storage limits. A generic type can describe a register of 4 Gibit in each of 64 lanes.
const MAX_REGISTER_BITS: u32 = 1 << 16;
const MAX_TOTAL_WIDE_BITS: u64 = 1 << 24;
/// The size of the widest register class.
pub(super) const MAX_CLASS_BITS: u32 = 1024;

/// The relation of a register to the lanes of the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegisterKind {
    /// One value per wave, written regardless of EXEC.
    Scalar,
    /// One value per lane, written only in active lanes.
    Vector,
    /// One bit per lane, which machine instructions access as a lane mask: `vreg_1` and the `vcc` bank.
    Condition,
}

/// The cells that store the dwords of a virtual register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegisterStorage {
    pub first_cell: u32,
    pub bits: u32,
    pub kind: RegisterKind,
}

pub(super) fn classify_vreg(func: &Function, vreg: VReg) -> RegisterKind {
    let is_bit = func.get_type(vreg).is_some_and(|ty| ty.get_bit_width() == 1);
    match func.get_constraint(vreg) {
        Constraint::Class(class::VREG_1) | Constraint::Bank(Bank::Vcc) => RegisterKind::Condition,
        Constraint::Class(class)
            if class.is_sgpr() && is_bit && class.get_bit_width() == func.subtarget.get_wave_size() =>
        {
            RegisterKind::Condition
        }
        Constraint::Class(class) if class.is_sgpr() => RegisterKind::Scalar,
        Constraint::Bank(Bank::Sgpr) => RegisterKind::Scalar,
        Constraint::None => {
            // Before bank selection, only constants and control flow values must survive a change of EXEC.
            let is_control_flow_use =
                |user: Instr| user.opcode() == op::G_BRCOND || !is_bit && match_structured_op(user).is_some();
            let is_scalar = |def: Instr| def.opcode() == op::G_CONSTANT || match_structured_op(def).is_some();
            let is_scalar =
                func.get_vreg_def(vreg).is_some_and(is_scalar) || func.iter_users(vreg).any(is_control_flow_use);
            if is_scalar { RegisterKind::Scalar } else { RegisterKind::Vector }
        }
        _ => RegisterKind::Vector,
    }
}

#[inline]
pub(crate) fn classify_phys_reg(reg: PhysReg) -> RegisterKind {
    let is_special = matches!(reg, reg::SCC | reg::EXEC_LO | reg::EXEC_HI | reg::VCC_LO | reg::VCC_HI);
    let is_vector = !is_special && reg.get_file_and_index().is_some_and(|(file, _)| file != RegFile::Scalar);
    if is_vector { RegisterKind::Vector } else { RegisterKind::Scalar }
}

/// Returns the first instruction with a register above [`MAX_REGISTER_BITS`], or at which the registers that are wider
/// than any register class exceed [`MAX_TOTAL_WIDE_BITS`].
pub(super) fn find_oversized_instr(func: &Function) -> Option<InstrId> {
    let get_wide_bits = |vreg| func.get_bit_width(vreg).filter(|&bits| bits > MAX_CLASS_BITS);
    func.iter_vregs().find_map(get_wide_bits)?;
    let (mut counted, mut total_bits) = (FxHashSet::default(), 0);
    let mut exceeds_limits = |vreg| {
        let bits = get_wide_bits(vreg).filter(|_| counted.insert(vreg)).unwrap_or(0);
        total_bits += u64::from(bits);
        bits > MAX_REGISTER_BITS || total_bits > MAX_TOTAL_WIDE_BITS
    };
    let mut instrs = func.iter_all_instrs().filter(|instr| !instr.opcode().is_debug());
    instrs
        .find(|instr| instr.iter_regs().filter_map(|(_, operand)| operand.reg.as_vreg()).any(&mut exceeds_limits))
        .map(|instr| instr.id)
}
