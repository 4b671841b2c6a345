//! Writes an update.

use super::names::SentNames;
use super::tags::{
    ANNOTATION_PREFIXES, ConstraintTag, FIRST_INT_PREDICATE, FLOAT_KINDS, MEM_FLAG_COUNT, ORDERINGS, OperandTag,
    PointerTag, TEXT_KINDS, TextKind, TypeTag,
};
use super::wire::{ExchangeError, Result, Writer};
use crate::syntax::{INT_PREDICATES, SYNC_SCOPES};
use crate::target::{Opcode, OperandFlag, PhysReg};
use crate::{
    BlockId, Constraint, FrameIndex, Function, Instr, MemMetadataKind, MemOperand, MemPointer, MetadataNode, Operand,
    Predicate, Reg, ScalarKind, SyncScope, Ty, VReg,
};

/// Writes the updates of one compilation, all of which must be sent, in order.
#[derive(Default)]
pub struct Encoder {
    opcodes: SentNames<Opcode>,
    phys_regs: SentNames<PhysReg>,
    classes: SentNames<Constraint>,
    banks: SentNames<Constraint>,
    operand_flags: SentNames<Option<OperandFlag>>,
}

impl Encoder {
    /// Writes the update that turns `base`, the unmodified function of a snapshot, into `func`, an edited clone of it.
    /// Relative to an empty `base`, the update is the body of a snapshot of `func`.
    ///
    /// Fails if `func` has metadata that is not from the snapshot, or lacks one of its blocks.
    pub fn write_update(&mut self, writer: &mut Writer, base: &Function, func: &Function) -> Result<()> {
        if base.iter_blocks().any(|block| !func.contains_block(block)) {
            return Err(ExchangeError("a pass erased a block, which cannot be passed to LLVM".into()));
        }
        BodyEncoder { tables: self, writer, base, func }.write_body()
    }
}

struct BodyEncoder<'e> {
    tables: &'e mut Encoder,
    writer: &'e mut Writer,
    base: &'e Function,
    func: &'e Function,
}

fn report_foreign_metadata(text: &str) -> ExchangeError {
    ExchangeError(
        format!("a pass created the metadata '{text}', but only that of the input can be passed to LLVM").into(),
    )
}

fn is_same_instr(lhs: Instr, rhs: Instr) -> bool {
    (lhs.opcode(), lhs.flags(), lhs.operands(), lhs.annotations(), lhs.get_mem_operands())
        == (rhs.opcode(), rhs.flags(), rhs.operands(), rhs.annotations(), rhs.get_mem_operands())
}

impl BodyEncoder<'_> {
    fn write_body(&mut self) -> Result<()> {
        let (base, func) = (self.base, self.func);
        self.writer.write_integer(func.properties.bits());

        let describe_vreg =
            |func: &Function, vreg| (func.get_constraint(vreg), func.get_type(vreg), func.get_allocation_hint(vreg));
        let is_changed = |&vreg: &VReg| {
            vreg.index() >= base.iter_vregs().len() || describe_vreg(base, vreg) != describe_vreg(func, vreg)
        };
        let changed_vregs: Vec<VReg> = func.iter_vregs().filter(is_changed).collect();
        self.writer.write_size(changed_vregs.len());
        changed_vregs.into_iter().for_each(|vreg| self.write_vreg(vreg));

        self.writer.write_size(func.count_blocks());
        func.iter_blocks().for_each(|block| self.write_block_number(block));
        func.iter_blocks().try_for_each(|block| self.write_block(block))
    }

    fn write_vreg(&mut self, vreg: VReg) {
        self.writer.write_size(vreg.index());
        let constraint = self.func.get_constraint(vreg);
        let (tag, names) = match constraint {
            Constraint::None => (ConstraintTag::None, None),
            Constraint::Bank(_) => (ConstraintTag::Bank, Some(&mut self.tables.banks)),
            Constraint::Class(_) => (ConstraintTag::Class, Some(&mut self.tables.classes)),
        };
        self.writer.write_tag(ConstraintTag::ALL, tag);
        names.into_iter().for_each(|names| names.write_name(self.writer, constraint));
        self.write_type(self.func.get_type(vreg));
        self.write_reg(self.func.get_allocation_hint(vreg).unwrap_or(PhysReg::NONE.into()));
        self.writer.write_string(self.func.get_vreg_flags(vreg).unwrap_or(""));
    }

    fn write_type(&mut self, ty: Option<Ty>) {
        let Some(ty) = ty else { return self.writer.write_tag(TypeTag::ALL, TypeTag::None) };
        let address_space = ty.get_address_space();
        self.writer.write_tag(TypeTag::ALL, if address_space.is_some() { TypeTag::Pointer } else { TypeTag::Scalar });
        self.writer.write_integer(address_space.unwrap_or(ty.element_bits()));
        if address_space.is_none() {
            self.writer.write_tag(&ScalarKind::ALL, ty.kind());
        }
        self.writer.write_integer(if ty.is_vector() { ty.get_element_count() } else { 0 });
        self.writer.write_integer(ty.is_scalable());
    }

    fn write_reg(&mut self, reg: Reg) {
        self.writer.write_size(reg.as_vreg().map_or(0, |vreg| vreg.index() + 1));
        if let Reg::Physical(reg) = reg {
            self.tables.phys_regs.write_name(self.writer, reg);
        }
    }

    fn write_block_number(&mut self, block: BlockId) {
        self.writer.write_size(self.func.get_block(block).number());
    }

    fn write_frame_index(&mut self, index: FrameIndex) {
        let (FrameIndex::Local(number) | FrameIndex::Fixed(number)) = index;
        self.writer.write_integer(matches!(index, FrameIndex::Fixed(_)));
        self.writer.write_integer(number);
    }

    fn write_block(&mut self, block: BlockId) -> Result<()> {
        let (func, new) = (self.func, self.func.get_block(block));
        let old = (new.number() < self.base.count_blocks()).then(|| self.base.get_block(block));
        self.writer.write_string(new.label().map_or("", |label| func.get_string(label)));

        let has_new_edges = old.is_none_or(|old| old.get_edges() != new.get_edges());
        self.writer.write_integer(has_new_edges);
        if has_new_edges {
            self.writer.write_size(new.get_edges().len());
            for edge in new.get_edges() {
                self.write_block_number(edge.block);
                self.writer.write_integer(edge.probability.map_or(0, |probability| u64::from(probability) + 1));
            }
        }
        let has_new_live_ins = old.is_none_or(|old| old.live_ins() != new.live_ins());
        self.writer.write_integer(has_new_live_ins);
        if has_new_live_ins {
            self.writer.write_size(new.live_ins().len());
            for live_in in new.live_ins() {
                self.tables.phys_regs.write_name(self.writer, live_in.reg);
                self.writer.write_integer(live_in.lane_mask);
            }
        }
        self.writer.write_size(func.iter_instrs(block).count());
        func.iter_instrs(block).try_for_each(|instr| self.write_instr(instr))
    }

    /// Writes the origin, which is twice the instruction's line in the snapshot or 0, plus 1 if nothing else follows.
    fn write_instr(&mut self, instr: Instr) -> Result<()> {
        let original = self.base.try_get_instr(instr.id);
        let is_unchanged = original.is_some_and(|original| is_same_instr(original, instr));
        self.writer.write_integer(2 * u64::from(original.map_or(0, Instr::line)) + u64::from(is_unchanged));
        if is_unchanged {
            return Ok(());
        }
        self.tables.opcodes.write_name(self.writer, instr.opcode());
        self.writer.write_integer(instr.flags().bits());
        self.writer.write_size(instr.operands().len());
        let desc = instr.get_desc();
        for (index, &operand) in instr.operands().iter().enumerate() {
            let is_sub_reg_index = desc.is_sub_reg_index_operand(index);
            self.write_operand(if is_sub_reg_index { operand.export_sub_reg_index(desc.release()) } else { operand });
        }
        self.writer.write_size(instr.get_mem_operands().len());
        instr.get_mem_operands().iter().try_for_each(|access| self.write_mem_operand(access))?;
        let annotations = instr.annotations();
        let texts = [annotations.debug_location, annotations.mmra, annotations.debug_number, annotations.unparsed];
        for (text, prefix) in texts.into_iter().zip(ANNOTATION_PREFIXES) {
            let parse_number = |text: &str| {
                let number = text.strip_prefix(prefix).and_then(|digits| digits.parse::<u32>().ok());
                number.ok_or_else(|| report_foreign_metadata(text))
            };
            self.writer.write_integer(text.map_or(Ok(0), |text| parse_number(self.func.get_string(text)))?);
        }
        Ok(())
    }

    fn write_operand_tag(&mut self, tag: OperandTag) {
        self.writer.write_tag(OperandTag::ALL, tag);
    }

    fn write_operand(&mut self, operand: Operand) {
        let func = self.func;
        match operand {
            Operand::Reg(operand) => {
                self.write_operand_tag(OperandTag::Reg);
                self.write_reg(operand.reg);
                self.writer.write_size(operand.sub.get_llvm_number(func.get_release()).unwrap_or(0));
                self.writer.write_integer(operand.flags.bits());
                self.writer.write_integer(operand.tied.map_or(0, |def| u16::from(def) + 1));
            }
            Operand::Imm(value) => self.write_immediate(value, None),
            Operand::FlaggedImm(flag, value) => self.write_immediate(value, Some(flag)),
            Operand::Block(block) => {
                self.write_operand_tag(OperandTag::Block);
                self.write_block_number(block);
            }
            Operand::Frame(index) => {
                self.write_operand_tag(OperandTag::Frame);
                self.write_frame_index(index);
            }
            Operand::Int { bits, value } => {
                self.write_operand_tag(OperandTag::Int);
                self.writer.write_integer(bits);
                self.writer.write_integer(value.cast_unsigned());
            }
            Operand::WideInt { bits, digits } => {
                self.write_operand_tag(OperandTag::WideInt);
                self.writer.write_integer(bits);
                self.writer.write_string(func.get_string(digits));
            }
            Operand::Float(kind, bits) => {
                self.write_operand_tag(OperandTag::Float);
                self.writer.write_tag(FLOAT_KINDS, kind);
                self.writer.write_integer(bits);
            }
            Operand::Predicate(predicate) => {
                self.write_operand_tag(OperandTag::Predicate);
                self.writer.write_size(match predicate {
                    Predicate::Float(mask) => mask.into(),
                    _ => FIRST_INT_PREDICATE + INT_PREDICATES.iter().take_while(|entry| entry.1 != predicate).count(),
                });
            }
            Operand::Symbol { kind, flag, text, offset } => {
                self.write_text_operand(TextKind::Symbol(kind), func.get_string(text), offset, flag)
            }
            Operand::Intrinsic(text) => self.write_text_operand(TextKind::Intrinsic, func.get_string(text), 0, None),
            Operand::RegMask(mask) => self.write_text_operand(TextKind::RegMask, mask.name(), 0, None),
            Operand::CustomRegMask(text) => {
                self.write_text_operand(TextKind::CustomRegMask, func.get_string(text), 0, None)
            }
            Operand::ShuffleMask(text) => {
                self.write_text_operand(TextKind::ShuffleMask, func.get_string(text), 0, None)
            }
            Operand::Other(text) => self.write_text_operand(TextKind::Other, func.get_string(text), 0, None),
        }
    }

    fn write_immediate(&mut self, value: i64, flag: Option<OperandFlag>) {
        self.write_operand_tag(OperandTag::Imm);
        self.writer.write_integer(value.cast_unsigned());
        self.tables.operand_flags.write_name(self.writer, flag);
    }

    fn write_text_operand(&mut self, kind: TextKind, text: &str, offset: i64, flag: Option<OperandFlag>) {
        self.write_operand_tag(OperandTag::Text);
        self.writer.write_tag(TEXT_KINDS, kind);
        self.writer.write_string(text);
        self.writer.write_integer(offset.cast_unsigned());
        self.tables.operand_flags.write_name(self.writer, flag);
    }

    fn write_mem_operand(&mut self, access: &MemOperand) -> Result<()> {
        self.writer.write_integer(u16::from(access.flags.bits()) | u16::from(access.target_flags.0) << MEM_FLAG_COUNT);
        self.write_type(access.ty);
        self.writer.write_integer(access.address_space);
        self.writer.write_integer(access.offset.cast_unsigned());
        self.writer.write_integer(access.get_base_align().ilog2());
        self.writer.write_tag(ORDERINGS, Some(access.success_ordering));
        self.writer.write_tag(ORDERINGS, Some(access.failure_ordering));
        self.writer.write_string(match access.sync_scope {
            SyncScope::Other(name) => self.func.get_string(name),
            scope => SYNC_SCOPES.iter().find(|entry| entry.1 == scope).map_or("", |entry| entry.0),
        });
        self.write_pointer(access.pointer());
        for kind in MemMetadataKind::ALL {
            self.writer.write_integer(match access.get_metadata(kind) {
                None => 0,
                Some(MetadataNode::Numbered(number)) => number,
                Some(MetadataNode::Other(text)) => return Err(report_foreign_metadata(self.func.get_string(text))),
            });
        }
        Ok(())
    }

    fn write_pointer(&mut self, pointer: MemPointer) {
        let (tag, text) = match pointer {
            MemPointer::Unknown => (PointerTag::Unknown, None),
            MemPointer::Frame(_) => (PointerTag::Frame, None),
            MemPointer::Stack => (PointerTag::Stack, None),
            MemPointer::Got => (PointerTag::Got, None),
            MemPointer::JumpTable => (PointerTag::JumpTable, None),
            MemPointer::ConstantPool => (PointerTag::ConstantPool, None),
            MemPointer::IrValue(text) => (PointerTag::IrValue, Some(text)),
            MemPointer::Global(text) => (PointerTag::Global, Some(text)),
            MemPointer::IrConstant(text) => (PointerTag::IrConstant, Some(text)),
            MemPointer::CallEntry(text) => (PointerTag::CallEntry, Some(text)),
            MemPointer::Custom(text) => (PointerTag::Custom, Some(text)),
        };
        self.writer.write_tag(PointerTag::ALL, tag);
        if let MemPointer::Frame(index) = pointer {
            self.write_frame_index(index);
        }
        text.into_iter().for_each(|text| self.writer.write_string(self.func.get_string(text)));
    }
}
