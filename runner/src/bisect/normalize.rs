//! Rewrites the constructs whose meaning depends on llc's later steps, so that two snapshots become comparable.

use mir::target::{PhysReg, RegFile, op, reg};
use mir::{Function, Instr, InstrBuilder, Operand, OperandRef, Reg, RegOperand};

/// The SGPRs of the stack pointer and the frame pointer.
const STACK_POINTER_INDEX: usize = 32;
const FRAME_POINTER_INDEX: usize = 33;

/// Replaces the placeholders of the frame registers with the registers of `after`, if the pass has chosen those.
pub fn resolve_frame_registers(before: &mut Function, after: &Function) {
    if before.info.reserved == after.info.reserved {
        return;
    }
    let resolve_placeholder = |placeholder: PhysReg| match placeholder {
        reg::PRIVATE_RSRC_REG => after.info.scratch_descriptor,
        reg::SP_REG => PhysReg::from_file_index(RegFile::Scalar, STACK_POINTER_INDEX, 1),
        reg::FP_REG => PhysReg::from_file_index(RegFile::Scalar, FRAME_POINTER_INDEX, 1),
        _ => None,
    };
    let mut replacements = Vec::new();
    for instr in before.iter_all_instrs() {
        for (index, operand) in instr.iter_regs() {
            let resolved = operand.reg.as_phys_reg().and_then(resolve_placeholder);
            replacements.extend(resolved.map(|reg| (instr.get_operand_ref(index), Reg::from(reg))));
        }
    }
    replacements.into_iter().for_each(|(operand_ref, reg)| before.set_reg(operand_ref, reg));
    before.info_mut().reserved = after.info.reserved.clone();
}

/// Returns the PC-relative operands in the bundle of `get_pc`, without the distance from the PC that their offsets include.
fn list_absolute_symbols(get_pc: Instr) -> Vec<(OperandRef, Operand)> {
    let (mut symbols, mut distance) = (Vec::new(), 0);
    for instr in get_pc.iter_bundle().skip(1) {
        // Each instruction has one dword, and another for its literal.
        distance += 4;
        if let Some(&Operand::Symbol { kind, flag: Some(flag), text, offset }) = instr.operands().get(2) {
            symbols.push((
                instr.get_operand_ref(2),
                Operand::Symbol { kind, flag: Some(flag), text, offset: offset - distance },
            ));
            distance += 4;
        }
    }
    symbols
}

/// Makes each expansion of `SI_PC_ADD_REL_OFFSET` compute the absolute address that the interpreter gives to the pseudo.
pub fn resolve_pc_relative_addresses(func: &mut Function) {
    let get_pcs = func.iter_all_instrs().filter(|instr| instr.opcode() == op::S_GETPC_B64);
    let sequences: Vec<_> =
        get_pcs.map(|instr| (instr.id, instr.get_operand(0), list_absolute_symbols(instr))).collect();
    for (id, result, symbols) in sequences.into_iter().filter(|sequence| sequence.2.len() == 2) {
        symbols.into_iter().for_each(|(operand_ref, symbol)| func.set_operand(operand_ref, symbol));
        func.replace(id, func.build_instr(op::S_MOV_B64).add_operand(result).add_operand(0));
    }
}

/// Makes the `undef` operands that llc's expansions add, and that the hardware reads, agree with the pseudos.
pub fn resolve_undef_operands(func: &mut Function) {
    for id in func.collect_instr_ids() {
        let instr = func.get_instr(id);
        match instr.opcode() {
            op::S_SETPC_B64_return => {
                let implicit_operands = instr.operands()[1..].iter().filter_map(|operand| operand.as_reg());
                let pseudo = implicit_operands.fold(func.build_instr(op::SI_RETURN), InstrBuilder::add_implicit);
                func.replace(id, pseudo);
            }
            // The mask of `V_SET_INACTIVE_B32` holds the saved EXEC, but keeps its flag.
            op::V_CNDMASK_B32_e64
                if let Some(mask) = instr.get_reg(5).filter(|mask| mask.reg.as_phys_reg().is_some()) =>
            {
                func.set_operand(instr.get_operand_ref(5), RegOperand::new(mask.reg));
            }
            _ => {}
        }
    }
}

/// Turns each `G_ASSERT_ZEXT` and `G_ASSERT_SEXT` into the extension that it asserts, if the pass has kept all of them.
/// Otherwise a random input violates the assertion, and an extension of that poison has defined bits that may differ.
pub fn enforce_extension_assertions(functions: [&mut Function; 2]) {
    let list_assertions = |func: &Function| {
        let assertions = func.iter_all_instrs().filter_map(|instr| match (instr.opcode(), instr.operands()) {
            (op::G_ASSERT_ZEXT, &[_, _, Operand::Imm(bits @ 1..63)]) => Some((instr.id, op::G_AND, (1 << bits) - 1)),
            (op::G_ASSERT_SEXT, &[_, _, Operand::Imm(bits)]) => Some((instr.id, op::G_SEXT_INREG, bits)),
            _ => None,
        });
        assertions.collect::<Vec<_>>()
    };
    let assertions = functions.each_ref().map(|func| list_assertions(func));
    if assertions[0].len() != assertions[1].len() {
        return;
    }
    for (func, assertions) in functions.into_iter().zip(assertions) {
        for (id, opcode, immediate) in assertions {
            func.set_opcode(id, opcode);
            func.set_operand(OperandRef { instr: id, index: 2 }, Operand::Imm(immediate));
        }
    }
}
