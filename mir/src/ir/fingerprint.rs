//! A structural hash of a function.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Function, Operand, Reg, RegFlags, RegOperand, VReg};

struct FunctionHasher<'f> {
    func: &'f Function,
    hasher: FxHasher,
    /// For each virtual register, its 1-based number in order of first occurrence, or 0 if it has not occurred yet.
    canonical_numbers: Vec<u32>,
    numbered_count: u32,
}

impl Function {
    /// Returns a hash of the blocks and the properties. Virtual register numbers and their kill flags are excluded,
    /// because they depend on the order of the edits that produced the code.
    pub fn compute_fingerprint(&self) -> u64 {
        let canonical_numbers = vec![0; self.iter_vregs().len()];
        let mut digest =
            FunctionHasher { func: self, hasher: FxHasher::default(), canonical_numbers, numbered_count: 0 };
        digest.hash_value(self.properties);
        for block in self.iter_blocks() {
            let data = self.get_block(block);
            digest.hash_value((data.get_edges().len(), data.live_ins().len()));
            data.iter_successors().for_each(|successor| digest.hash_value(self.get_block(successor).number()));
            data.live_ins().iter().for_each(|live_in| digest.hash_value((live_in.reg, live_in.lane_mask)));
            for instr in self.iter_instrs(block) {
                digest.hash_value((instr.opcode(), instr.flags(), instr.operands().len()));
                instr.operands().iter().for_each(|&operand| digest.hash_operand(operand));
                for access in instr.get_mem_operands() {
                    access.hash_contents(|id| self.get_string(id), &mut digest.hasher);
                }
            }
        }
        digest.hasher.finish()
    }
}

impl FunctionHasher<'_> {
    fn hash_value(&mut self, value: impl Hash) {
        value.hash(&mut self.hasher);
    }

    fn hash_operand(&mut self, operand: Operand) {
        let func = self.func;
        match operand {
            Operand::Reg(used) if let Reg::Virtual(vreg) = used.reg => {
                self.hash_vreg(vreg);
                self.hash_reg_attributes(used.without_flags(RegFlags::KILL));
            }
            Operand::Reg(used) if let Reg::Physical(reg) = used.reg => {
                self.hash_value((false, reg));
                self.hash_reg_attributes(used);
            }
            Operand::Imm(value) => self.hash_value((true, value)),
            Operand::Block(block) => self.hash_value(func.get_block(block).number()),
            Operand::Symbol { flag, text, offset, .. } => self.hash_value((flag, func.get_string(text), offset)),
            Operand::WideInt { digits: text, .. }
            | Operand::Intrinsic(text)
            | Operand::CustomRegMask(text)
            | Operand::ShuffleMask(text)
            | Operand::Other(text) => self.hash_value(func.get_string(text)),
            _ => self.hash_value(operand),
        }
    }

    fn hash_reg_attributes(&mut self, operand: RegOperand) {
        let tie = operand.tied.map_or(0, |def| u64::from(def) + 1);
        self.hash_value((operand.sub.get_position() as u64) << 32 | tie << 16 | u64::from(operand.flags.bits()));
    }

    fn hash_vreg(&mut self, vreg: VReg) {
        if self.canonical_numbers[vreg.index()] == 0 {
            self.numbered_count += 1;
            self.canonical_numbers[vreg.index()] = self.numbered_count;
            let hint = self.func.get_allocation_hint(vreg).and_then(Reg::as_phys_reg);
            self.hash_value((self.func.get_constraint(vreg), self.func.get_type(vreg), hint));
        }
        self.hash_value(self.canonical_numbers[vreg.index()]);
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::{TargetOptions, parse_functions};

    fn compute_fingerprint(body: &str) -> u64 {
        let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n", body.replace("; ", "\n    "));
        parse_functions(&text, &TargetOptions::new("gfx900", "")).unwrap()[0].compute_fingerprint()
    }

    #[test]
    fn ignores_vreg_numbers_and_kill_flags() {
        let body = "%0:sreg_32 = S_MOV_B32 1; %1:sreg_32 = S_MOV_B32 &a; S_ENDPGM 0, implicit %0, implicit %1";
        for (old, new, is_same) in [
            ("%0", "%7", true),
            ("implicit %0", "implicit killed %0", true),
            ("S_MOV_B32 1", "S_MOV_B32 2", false),
            ("&a", "&b", false),
            ("%0:sreg_32", "%0:sgpr_32", false),
            ("%0, implicit %1", "%1, implicit %0", false),
        ] {
            assert_eq!(compute_fingerprint(&body.replace(old, new)) == compute_fingerprint(body), is_same, "{new}");
        }
    }
}
