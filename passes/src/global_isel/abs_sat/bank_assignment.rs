//! Assignment of operations to the SALU or the VALU.
//!
//! Before bank selection, the assignment is a heuristic: it chooses between expansions that are correct on either unit.

use std::fmt;

use mir::analysis::Uniformity;
use mir::semantics::Alu;
use mir::target::{feature, op};
use mir::{Bank, Constraint, Instr, MemFlags, MemOperand, VReg};

use super::operation::{Operation, get_shape};
use super::utils::get_reg_bank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExecutionUnit {
    Scalar,
    Vector,
}

impl ExecutionUnit {
    pub(super) fn get_name(self) -> &'static str {
        ["scalar", "vector"][self as usize]
    }
}

/// An operation and the unit that executes it.
pub(super) struct BankAssignment {
    pub(super) operation: Operation,
    pub(super) unit: ExecutionUnit,
    /// The bank of new registers, if the result has one.
    pub(super) bank: Option<Bank>,
    /// True if `bank` differs from the bank of the original result.
    pub(super) changes_bank: bool,
}

impl fmt::Display for BankAssignment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{} of {} on the {} unit",
            self.operation.kind.get_opcode(),
            self.operation.ty,
            self.unit.get_name()
        )
    }
}

/// Assigns units and banks. Uniformity is computed only if a result has no bank.
#[derive(Default)]
pub(super) struct BankAssigner {
    uniformity: Option<Uniformity>,
}

impl BankAssigner {
    /// Assigns `operation`, which `instr` computes. Returns `None` if no unit supports its combination of banks.
    pub(super) fn assign_bank(&mut self, instr: Instr, operation: Operation) -> Option<BankAssignment> {
        let (func, result) = (instr.func, instr.get_dst_vreg()?);
        let make_assignment =
            |operation, unit, bank| Some(BankAssignment { operation, unit, bank, changes_bank: false });
        let reads_bank = |banks: &[Bank]| {
            operation.sources.iter().any(|&source| get_reg_bank(func, source).is_some_and(|bank| banks.contains(&bank)))
        };
        if func.get_constraint(result) == Constraint::None {
            let uniformity =
                self.uniformity.get_or_insert_with(|| Uniformity::compute_with_sources(func, needs_vector_unit));
            return make_assignment(
                operation,
                if uniformity.is_uniform(result) { ExecutionUnit::Scalar } else { ExecutionUnit::Vector },
                None,
            );
        }
        match get_reg_bank(func, result)? {
            Bank::Sgpr if !reads_bank(&[Bank::Vgpr, Bank::Agpr, Bank::Vcc]) => {
                make_assignment(operation, ExecutionUnit::Scalar, Some(Bank::Sgpr))
            }
            Bank::Vgpr if !reads_bank(&[Bank::Vcc]) => match match_scalar_round_trip(instr, &operation) {
                Some(operation) => Some(BankAssignment {
                    operation,
                    unit: ExecutionUnit::Scalar,
                    bank: Some(Bank::Sgpr),
                    changes_bank: true,
                }),
                None => make_assignment(operation, ExecutionUnit::Vector, Some(Bank::Vgpr)),
            },
            _ => None,
        }
    }
}

/// Returns `operation` on SGPRs if its sources are copies of SGPRs and its only user is a readfirstlane.
fn match_scalar_round_trip(instr: Instr, operation: &Operation) -> Option<Operation> {
    let func = instr.func;
    let get_scalar_source = |&source: &VReg| {
        // Each lane of a copy inside a divergent loop contains the SGPR's value from that lane's last iteration.
        let copy = func.get_vreg_def(source).filter(|copy| copy.get_block() == instr.get_block())?;
        let copy_source = copy.as_copy()?.1.as_full_vreg()?;
        (get_reg_bank(func, copy_source) == Some(Bank::Sgpr) && get_shape(func, copy_source) == Some(operation.ty))
            .then_some(copy_source)
    };
    let sources: Vec<VReg> = operation.sources.iter().map(get_scalar_source).collect::<Option<_>>()?;
    let get_single_user = |instr: Instr| Some(func.get_instr(func.get_single_use(instr.get_dst_vreg()?)?.instr));
    let mut user = get_single_user(instr)?;
    if matches!(user.opcode(), op::G_ANYEXT | op::G_BITCAST) {
        user = get_single_user(user)?;
    }
    (user.get_intrinsic_name() == Some("llvm.amdgcn.readfirstlane"))
        .then(|| operation.with_sources(operation.ty, sources))
}

/// Returns true if the result of `instr` is in a VGPR even when it is uniform. Its users are assigned to the VALU,
/// where the clamp bit is cheaper than any scalar sequence.
fn needs_vector_unit(instr: Instr) -> bool {
    let func = instr.func;
    if let Some(bank) = instr.get_dst_vreg().and_then(|result| get_reg_bank(func, result)) {
        return matches!(bank, Bank::Vgpr | Bank::Agpr);
    }
    if let Some(name) = instr.get_intrinsic_name() {
        return instr.iter_uses().next().is_some() && !name.starts_with("llvm.amdgcn.s.");
    }
    let is_scalar_float =
        |alu: &Alu| alu.get_source_element_bits() <= 32 && func.subtarget.has_feature(feature::SALU_FLOAT);
    instr.get_mem_operands().iter().any(|access| !is_scalar_load_legal(access))
        || Alu::from_instr(instr).is_some_and(|alu| alu.get_op().is_float() && !is_scalar_float(&alu))
}

/// Returns true if `access` can be a scalar load. Those load full dwords and are not coherent with vector stores.
fn is_scalar_load_legal(access: &MemOperand) -> bool {
    let is_invariant = access.flags.contains(MemFlags::INVARIANT) || access.is_no_clobber();
    let is_wide = access.get_bit_width().is_some_and(|bits| bits >= 32);
    match access.address_space {
        4 | 6 => true,
        1 => is_invariant && is_wide && access.is_unordered(),
        _ => false,
    }
}
