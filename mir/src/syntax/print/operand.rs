//! The parts of an operand that do not depend on its instruction.

use super::printer::{Printer, print_number};
use crate::syntax::float_literal::{print_exact_literal, print_native_literal};
use crate::syntax::lexical::{FLOAT_PREDICATES, INT_PREDICATES};
use crate::target::OperandFlag;
use crate::{FloatKind, FrameIndex, Function, Operand, Predicate, Reg, RegOperand, Ty};

/// Appends `ty` in parentheses to `out`.
pub(super) fn print_type(ty: Ty, out: &mut String) {
    out.push('(');
    if ty.is_vector() {
        print_number(if ty.is_scalable() { "<vscale x " } else { "<" }, ty.get_element_count(), out);
        out.push_str(" x ");
    }
    match ty.get_address_space() {
        Some(space) => print_number("p", space, out),
        None => print_number(ty.kind().get_prefix(), ty.element_bits(), out),
    }
    out.push_str(if ty.is_vector() { ">)" } else { ")" });
}

pub(super) fn print_offset(offset: i64, out: &mut String) {
    if offset != 0 {
        print_number(if offset < 0 { " - " } else { " + " }, offset.unsigned_abs(), out);
    }
}

pub(in crate::syntax) fn print_frame_index(func: &Function, index: FrameIndex, out: &mut String) {
    match index {
        FrameIndex::Fixed(number) => print_number("%fixed-stack.", number, out),
        FrameIndex::Local(number) => {
            print_number("%stack.", number, out);
            if let Some(name) = func.info.stack.get(number as usize).and_then(|object| object.name) {
                out.extend([".", func.get_string(name)]);
            }
        }
    }
}

impl Printer<'_> {
    #[inline]
    pub(super) fn print_reg_with_sub_reg(&mut self, operand: RegOperand) {
        self.print_reg(operand.reg);
        if !operand.sub.is_none() {
            self.out.push('.');
            self.out.push_str(operand.sub.name());
        }
    }

    #[inline]
    pub(super) fn print_reg(&mut self, reg: Reg) {
        match reg {
            Reg::Physical(reg) => {
                self.out.push('$');
                self.out.push_str(reg.name());
            }
            Reg::Virtual(vreg) => match self.func.get_vreg_name(vreg) {
                Some(name) => self.out.extend(["%", name]),
                None => print_number("%", vreg.index(), self.out),
            },
        }
    }

    pub(super) fn print_operand(&mut self, operand: Operand) {
        let func = self.func;
        match operand {
            Operand::Reg(operand) => self.print_reg_with_sub_reg(operand),
            Operand::Imm(value) => print_number("", value, self.out),
            Operand::FlaggedImm(flag, value) => {
                self.print_target_flag(Some(flag));
                print_number("", value, self.out);
            }
            Operand::Block(block) => print_number("%bb.", func.get_block(block).number(), self.out),
            Operand::Int { bits: 1, value } => self.out.push_str(if value == 0 { "i1 false" } else { "i1 true" }),
            Operand::Int { bits, value } => {
                print_number("i", bits, self.out);
                print_number(" ", value, self.out);
            }
            Operand::WideInt { bits, digits } => {
                print_number("i", bits, self.out);
                self.out.extend([" ", func.get_string(digits)]);
            }
            Operand::Float(kind, bits) => self.print_float(kind, bits),
            Operand::Frame(index) => print_frame_index(func, index, self.out),
            Operand::Symbol { flag, text, offset, .. } => {
                self.print_target_flag(flag);
                self.out.push_str(func.get_string(text));
                print_offset(offset, self.out);
            }
            Operand::Predicate(Predicate::Float(predicate_mask)) => {
                self.out.extend(["floatpred(", FLOAT_PREDICATES[usize::from(predicate_mask & 15)], ")"])
            }
            Operand::Predicate(predicate) => {
                let name = INT_PREDICATES.iter().find(|entry| entry.1 == predicate).map_or("", |entry| entry.0);
                self.out.extend(["intpred(", name, ")"]);
            }
            Operand::Intrinsic(name) => self.out.extend(["intrinsic(@", func.get_string(name), ")"]),
            Operand::RegMask(mask) => self.out.push_str(mask.name()),
            Operand::ShuffleMask(elements) => self.out.extend(["shufflemask(", func.get_string(elements), ")"]),
            Operand::CustomRegMask(text) | Operand::Other(text) => self.out.push_str(func.get_string(text)),
        }
    }

    fn print_target_flag(&mut self, flag: Option<OperandFlag>) {
        if let Some(flag) = flag {
            self.out.extend(["target-flags(", flag.name(), ") "]);
        }
    }

    fn print_float(&mut self, kind: FloatKind, bits: u64) {
        self.out.extend([kind.get_name(), " "]);
        if self.func.get_release().has_native_float_literals() {
            print_native_literal(kind, bits, !self.options.llc_readable, self.out);
        } else {
            print_exact_literal(kind, bits, self.out);
        }
    }
}
