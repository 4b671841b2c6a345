//! Instructions.

use super::operand::print_type;
use super::printer::{Printer, print_number};
use crate::syntax::lexical::{DELAY_DEPENDENCIES, DELAY_SKIPS, INSTR_FLAGS};
use crate::target::{Flag, OperandKind, WaitCounter, op, reg};
use crate::{Annotations, Instr, InstrFlags, Operand, RegFlags, RegOperand};

/// The register flags, in printing order.
const REG_FLAGS: [(&str, RegFlags); 6] = [
    ("internal ", RegFlags::INTERNAL),
    ("dead ", RegFlags::DEAD),
    ("killed ", RegFlags::KILL),
    ("undef ", RegFlags::UNDEF),
    ("early-clobber ", RegFlags::EARLY_CLOBBER),
    ("renamable ", RegFlags::RENAMABLE),
];

impl Printer<'_> {
    pub(super) fn print_instr(&mut self, instr: Instr) {
        let (opcode, operands) = (instr.opcode(), instr.operands());
        let is_explicit_def = |operand: &&Operand| {
            operand
                .as_reg()
                .is_some_and(|operand| operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == RegFlags::DEF)
        };
        let def_count = operands.iter().take_while(is_explicit_def).count();
        let mut printed_types = 0;
        for (index, def) in instr.iter_regs().take(def_count) {
            self.print_reg_operand(instr, index, def, true, &mut printed_types);
            self.out.push_str(if index + 1 == def_count { " = " } else { ", " });
        }
        if !(instr.flags() - InstrFlags::BUNDLED).is_empty() {
            INSTR_FLAGS
                .iter()
                .filter(|entry| instr.flags().contains(entry.1))
                .for_each(|entry| self.out.extend([entry.0, " "]));
        }
        self.out.push_str(opcode.name());

        let mut asm_groups = opcode.is_inline_asm().then(|| instr.iter_asm_groups().peekable());
        for (index, &operand) in operands.iter().enumerate().skip(def_count) {
            if index > def_count {
                self.out.push(',');
            }
            self.out.push(' ');
            match operand {
                Operand::Reg(operand) => self.print_reg_operand(instr, index, operand, false, &mut printed_types),
                Operand::Imm(_)
                    if instr.get_desc().is_sub_reg_index_operand(index)
                        && let Some(sub) = operand.as_sub_reg_index()
                        && !sub.is_none() =>
                {
                    self.out.push_str("%subreg.");
                    self.out.push_str(sub.name());
                }
                Operand::Imm(delay) if opcode == op::S_DELAY_ALU => self.print_delay_alu_operand(delay as usize),
                Operand::Imm(value)
                    if index == 0
                        && self.func.get_release().has_symbolic_wait_counters()
                        && let Some(counters) = self.func.subtarget.get_wait_counters(opcode) =>
                {
                    self.print_wait_counters(value, counters)
                }
                Operand::Imm(value) if index == 1 && opcode.is_inline_asm() => self.print_asm_extra_info(value),
                Operand::Imm(value) => {
                    match asm_groups.as_mut().and_then(|groups| groups.next_if(|group| group.0 == index)) {
                        Some((_, flags)) => self.print_asm_group_flags(flags),
                        None => print_number("", value, self.out),
                    }
                }
                _ => self.print_operand(operand),
            }
        }
        if instr.annotations() != Annotations::default() {
            self.print_annotations(instr.annotations(), if operands.len() > def_count { ", " } else { " " });
        }
        for (index, access) in instr.get_mem_operands().iter().enumerate() {
            if index == 0 {
                self.out.push_str(" :: ");
            } else {
                self.out.push_str(", ");
            }
            self.print_mem_operand(access);
        }
    }

    fn print_annotations(&mut self, annotations: Annotations, mut separator: &str) {
        // Dropping `mmra` is conservative: it only strengthens a fence.
        let mmra = annotations.mmra.filter(|_| !self.options.llc_readable);
        for (keyword, text) in [
            ("", annotations.unparsed),
            ("mmra ", mmra),
            ("", annotations.debug_number),
            ("debug-location ", annotations.debug_location),
        ] {
            if let Some(text) = text {
                self.out.extend([std::mem::replace(&mut separator, ", "), keyword, self.func.get_string(text)]);
            }
        }
    }

    fn print_wait_counters(&mut self, immediate: i64, counters: impl Iterator<Item = WaitCounter>) {
        let mut separator = ".";
        for counter in counters.filter(|counter| counter.extract_count(immediate) != counter.get_max_count()) {
            self.out.extend([std::mem::replace(&mut separator, "_"), counter.name]);
            print_number("_", counter.extract_count(immediate), self.out);
        }
        if separator == "." {
            self.out.push_str(".AllOff");
        }
    }

    fn print_delay_alu_operand(&mut self, delay: usize) {
        let (first, skip, second) = (delay & 15, delay >> 4 & 7, delay >> 7 & 15);
        self.out.extend([".id0_", DELAY_DEPENDENCIES[first]]);
        if skip != 0 || second != 0 {
            self.out.extend(["_skip_", DELAY_SKIPS[skip], "_id1_", DELAY_DEPENDENCIES[second]]);
        }
    }

    /// Prints operand `index` of `instr`. `printed_types` has a bit for each generic type index that is already
    /// printed.
    #[inline]
    fn print_reg_operand(
        &mut self,
        instr: Instr,
        index: usize,
        mut operand: RegOperand,
        is_explicit_def: bool,
        printed_types: &mut u32,
    ) {
        if operand.has_flags(RegFlags::IMPLICIT) {
            self.out.push_str("implicit");
            self.out.push_str(if operand.is_def() { "-def " } else { " " });
            if self.options.llc_readable && operand.reg == reg::VCC_LO.into() && self.is_narrowed_vcc(instr, operand) {
                operand.reg = reg::VCC.into();
            }
        } else if operand.is_def() && !is_explicit_def {
            self.out.push_str("def ");
        }
        if !(operand.flags - RegFlags::DEF - RegFlags::IMPLICIT).is_empty() {
            let flags = if operand.reg.as_phys_reg().is_some() && !self.should_omit_renamable(instr, operand) {
                operand.flags
            } else {
                operand.flags - RegFlags::RENAMABLE
            };
            REG_FLAGS.iter().filter(|entry| flags.contains(entry.1)).for_each(|entry| self.out.push_str(entry.0));
        }
        self.print_reg_with_sub_reg(operand);

        let vreg = operand.reg.as_vreg();
        if let Some(vreg) = vreg.filter(|&vreg| is_explicit_def || self.func.count_defs(vreg) == 0) {
            self.out.push(':');
            self.out.push_str(self.func.get_constraint(vreg).get_name());
        }
        // Ties that the descriptor specifies are not printed.
        if let Some(def) = operand.tied.filter(|&def| {
            instr.get_desc().get_operand_info(index).and_then(|info| info.get_tied_def()) != Some(def.into())
        }) {
            print_number("(tied-def ", def, self.out);
            self.out.push(')');
        }
        if let Some(ty) = vreg.and_then(|vreg| self.func.get_type(vreg)) {
            let bit = match instr.get_desc().get_operand_info(index).map(|info| info.get_kind()) {
                Some(OperandKind::Generic(type_index)) if !instr.has_property(Flag::Variadic) => 1 << type_index,
                _ => 0,
            };
            if *printed_types & bit == 0 || is_explicit_def && self.options.llc_readable {
                print_type(ty, self.out);
            }
            *printed_types |= bit;
        }
    }

    /// Returns true if llc requires `$vcc` for the implicit `$vcc_lo` `operand`. It narrows it again after parsing.
    fn is_narrowed_vcc(&self, instr: Instr, operand: RegOperand) -> bool {
        let desc = instr.get_desc();
        let is_in_descriptor = if operand.is_def() {
            desc.iter_implicit_defs().any(|reg| reg == reg::VCC)
        } else {
            desc.iter_implicit_uses().any(|reg| reg == reg::VCC)
        };
        self.func.subtarget.is_wave32() && is_in_descriptor
    }

    /// Returns true if `operand` is marked renamable although the opcode has extra allocation requirements.
    fn should_omit_renamable(&self, instr: Instr, operand: RegOperand) -> bool {
        operand.has_flags(RegFlags::RENAMABLE)
            && instr.has_property(if operand.is_def() { Flag::ExtraDefRegAllocReq } else { Flag::ExtraSrcRegAllocReq })
    }
}
