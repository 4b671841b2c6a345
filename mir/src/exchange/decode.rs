//! Reads a snapshot.

use rustc_hash::FxHashMap;

use super::header::{Snapshot, read_function_info, read_subtarget};
use super::names::{ReceivedNames, report_unknown_name};
use super::tags::{
    ANNOTATION_PREFIXES, ConstraintTag, FIRST_INT_PREDICATE, FLOAT_KINDS, MEM_FLAG_COUNT, ORDERINGS, OperandTag,
    PointerTag, TEXT_KINDS, TextKind, TypeTag,
};
use super::wire::{Reader, Result, report_malformed};
use crate::syntax::{INT_PREDICATES, SYNC_SCOPES};
use crate::target::{Opcode, OperandFlag, PhysReg, RegMask, Release, SubReg, Subtarget};
use crate::{
    Annotations, BlockId, Constraint, FrameIndex, Function, InsertPoint, InstrFlags, LiveIn, MemFlags, MemMetadataKind,
    MemOperand, MemPointer, MemTargetFlags, MetadataNode, Operand, Predicate, Properties, Reg, RegFlags, RegOperand,
    ScalarKind, StringId, Successor, SyncScope, Ty, VReg,
};

/// The bytes of a message per instruction and per operand, rounded down, from which the capacity is estimated.
const TYPICAL_INSTR_SIZE: usize = 24;
const TYPICAL_OPERAND_SIZE: usize = 7;

/// Reads the snapshots of one compilation, which must arrive in the order in which they were written.
#[derive(Default)]
pub struct Decoder {
    subtargets: Vec<Subtarget>,
    opcodes: ReceivedNames<Opcode>,
    phys_regs: ReceivedNames<PhysReg>,
    classes: ReceivedNames<Constraint>,
    banks: ReceivedNames<Constraint>,
    operand_flags: ReceivedNames<Option<OperandFlag>>,
}

impl Decoder {
    /// Returns the release of the snapshots so far, or the default before the first.
    pub fn get_release(&self) -> Release {
        self.subtargets.first().map(Subtarget::release).unwrap_or_default()
    }

    /// Reads the next snapshot from `reader`.
    pub fn read_snapshot(&mut self, reader: &mut Reader) -> Result<Snapshot> {
        let name = reader.read_string()?;
        let subtarget_index: usize = reader.read_integer()?;
        if subtarget_index == self.subtargets.len() {
            self.subtargets.push(read_subtarget(reader)?);
        }
        let subtarget = *self.subtargets.get(subtarget_index).ok_or_else(|| report_malformed("subtarget"))?;
        let (info, frame_size) = read_function_info(reader, subtarget.release(), &mut self.phys_regs)?;
        let mut func = Function::new(name, subtarget);
        *func.info_mut() = info;

        let (blocks, annotation_texts, operands, mem_operands) = Default::default();
        let mut body = BodyDecoder {
            tables: self,
            func,
            blocks,
            annotation_texts,
            operands,
            mem_operands,
            unsupported_reason: None,
        };
        body.read_body(reader)?;
        let live_ins = reader
            .read_list(|reader| Ok((body.tables.phys_regs.read_name(reader)?, body.read_reg(reader)?.as_vreg())))?;
        body.func.info_mut().live_ins = live_ins;
        Ok(Snapshot { func: body.func, frame_size, unsupported_reason: body.unsupported_reason })
    }
}

struct BodyDecoder<'d> {
    tables: &'d mut Decoder,
    func: Function,
    /// Indexed by the block numbers of the message.
    blocks: Vec<BlockId>,
    /// Keyed by an index into [`ANNOTATION_PREFIXES`] and a number.
    annotation_texts: FxHashMap<(usize, u32), StringId>,
    operands: Vec<Operand>,
    mem_operands: Vec<MemOperand>,
    unsupported_reason: Option<&'static str>,
}

impl BodyDecoder<'_> {
    fn read_body(&mut self, reader: &mut Reader) -> Result<()> {
        let properties = Properties::from_bits_truncate(reader.read_integer()?);
        self.read_vregs(reader)?;
        let size = reader.count_remaining_bytes();
        self.func.reserve_capacity(size / TYPICAL_INSTR_SIZE, size / TYPICAL_OPERAND_SIZE);
        let block_numbers: Vec<usize> = reader.read_list(Reader::read_integer)?;
        let layout: Vec<BlockId> = block_numbers.iter().map(|_| self.func.push_block()).collect();
        self.blocks.clone_from(&layout);
        for (number, &block) in block_numbers.into_iter().zip(&layout) {
            *self.blocks.get_mut(number).ok_or_else(|| report_malformed("block number"))? = block;
        }
        layout.into_iter().try_for_each(|block| self.read_block(reader, block))?;
        self.func.set_properties(properties);
        Ok(())
    }

    fn read_vregs(&mut self, reader: &mut Reader) -> Result<()> {
        let vreg_count: u32 = reader.read_integer()?;
        for index in 0..vreg_count {
            if reader.read_integer::<u32>()? != index {
                return Err(report_malformed("virtual register"));
            }
            let constraint = match reader.read_tag(ConstraintTag::ALL)? {
                ConstraintTag::None => Constraint::None,
                ConstraintTag::Bank => self.tables.banks.read_name(reader)?,
                ConstraintTag::Class => self.tables.classes.read_name(reader)?,
            };
            let ty = self.read_type(reader)?;
            let vreg = self.func.create_generic_vreg(constraint, ty);
            let hint = self.read_reg_below(reader, vreg_count)?;
            self.func.set_allocation_hint(vreg, Some(hint).filter(|&hint| hint != PhysReg::NONE.into()));
            let flags = reader.read_string()?;
            if !flags.is_empty() {
                self.func.set_vreg_flags(vreg, &flags);
            }
        }
        Ok(())
    }

    /// Reads an integer that LLVM stores in a wider type than `T`. If it does not fit, returns `placeholder` and marks
    /// the function as unsupported for `reason`.
    fn read_narrowed<T: TryFrom<u64>>(
        &mut self,
        reader: &mut Reader,
        placeholder: T,
        reason: &'static str,
    ) -> Result<T> {
        Ok(T::try_from(reader.read_integer()?).unwrap_or_else(|_| {
            self.unsupported_reason = Some(reason);
            placeholder
        }))
    }

    fn read_type_size(&mut self, reader: &mut Reader) -> Result<u16> {
        self.read_narrowed(reader, u16::MAX, "a type has more than 65535 bits or elements")
    }

    fn read_type(&mut self, reader: &mut Reader) -> Result<Option<Ty>> {
        let element = match reader.read_tag(TypeTag::ALL)? {
            TypeTag::None => return Ok(None),
            TypeTag::Scalar => {
                Ty::new_scalar(self.read_type_size(reader)?).with_kind(reader.read_tag(&ScalarKind::ALL)?)
            }
            TypeTag::Pointer => Ty::new_pointer(reader.read_integer()?),
        };
        let count = self.read_type_size(reader)?;
        Ok(Some(if reader.read_bool()? {
            element.to_scalable_vector(count)
        } else {
            element.with_element_count(count)
        }))
    }

    #[inline]
    fn read_reg_below(&mut self, reader: &mut Reader, vreg_count: u32) -> Result<Reg> {
        match reader.read_integer::<u32>()?.checked_sub(1) {
            None => self.tables.phys_regs.read_name(reader).map(Reg::Physical),
            Some(index) if index < vreg_count => Ok(VReg(index).into()),
            Some(_) => Err(report_malformed("virtual register")),
        }
    }

    #[inline]
    fn read_reg(&mut self, reader: &mut Reader) -> Result<Reg> {
        self.read_reg_below(reader, self.func.iter_vregs().len() as u32)
    }

    fn read_block(&mut self, reader: &mut Reader, block: BlockId) -> Result<()> {
        let label = reader.read_string()?;
        let label = (!label.is_empty()).then(|| self.func.store_string(&label));
        self.func.set_block_label_and_line(block, label, 0);
        if reader.read_bool()? {
            let edges = reader.read_list(|reader| {
                let block = reader.read_tag(&self.blocks)?;
                Ok(Successor { block, probability: reader.read_integer::<u32>()?.checked_sub(1) })
            })?;
            self.func.set_successors(block, &edges);
        }
        if reader.read_bool()? {
            let live_ins = reader.read_list(|reader| {
                Ok(LiveIn { reg: self.tables.phys_regs.read_name(reader)?, lane_mask: reader.read_integer()? })
            })?;
            self.func.set_live_ins(block, live_ins);
        }
        (0..reader.read_integer::<usize>()?).try_for_each(|_| self.read_instr(reader, block))
    }

    fn read_instr(&mut self, reader: &mut Reader, block: BlockId) -> Result<()> {
        if reader.read_integer::<u32>()? != 0 {
            return Err(report_malformed("origin of an instruction"));
        }
        let opcode = self.tables.opcodes.read_name(reader)?;
        let flags = InstrFlags::from_bits_retain(reader.read_integer()?);
        self.operands.clear();
        let desc = self.func.get_desc(opcode);
        for index in 0..reader.read_integer()? {
            let operand = self.read_operand(reader)?;
            let is_sub_reg_index = desc.is_sub_reg_index_operand(index);
            self.operands.push(if is_sub_reg_index { operand.import_sub_reg_index(desc.release()) } else { operand });
        }
        self.mem_operands.clear();
        for _ in 0..reader.read_integer::<u16>()? {
            let access = self.read_mem_operand(reader)?;
            self.mem_operands.push(access);
        }
        let annotations = Annotations {
            debug_location: self.read_annotation(reader, 0)?,
            mmra: self.read_annotation(reader, 1)?,
            debug_number: self.read_annotation(reader, 2)?,
            unparsed: self.read_annotation(reader, 3)?,
        };

        self.func.narrow_implicit_vcc(opcode, &mut self.operands);
        let line = self.func.count_instrs() as u32 + 1;
        let id = self.func.insert_instr_verbatim(InsertPoint::End(block), opcode, flags, &self.operands, line);
        if !self.mem_operands.is_empty() || annotations != Annotations::default() {
            self.func.set_annotations(id, annotations, &self.mem_operands);
        }
        Ok(())
    }

    #[inline]
    fn read_annotation(&mut self, reader: &mut Reader, index: usize) -> Result<Option<StringId>> {
        let number = reader.read_integer()?;
        let intern_text = || self.func.intern_string(&format!("{}{number}", ANNOTATION_PREFIXES[index]));
        Ok((number != 0).then(|| *self.annotation_texts.entry((index, number)).or_insert_with(intern_text)))
    }

    fn read_text(&mut self, reader: &mut Reader) -> Result<StringId> {
        Ok(self.func.intern_string(&reader.read_string()?))
    }

    #[inline]
    fn read_operand(&mut self, reader: &mut Reader) -> Result<Operand> {
        Ok(match reader.read_tag(OperandTag::ALL)? {
            OperandTag::Reg => Operand::Reg(RegOperand {
                reg: self.read_reg(reader)?,
                sub: SubReg::from_llvm_number(reader.read_integer()?, self.func.get_release())
                    .ok_or_else(|| report_malformed("subregister"))?,
                flags: RegFlags::from_bits_truncate(reader.read_integer()?),
                tied: self.read_narrowed(reader, 0u8, "a tied operand has an index above 254")?.checked_sub(1),
            }),
            OperandTag::Imm => match (reader.read_signed()?, self.tables.operand_flags.read_name(reader)?) {
                (value, None) => Operand::Imm(value),
                (value, Some(flag)) => Operand::FlaggedImm(flag, value),
            },
            OperandTag::Block => Operand::Block(reader.read_tag(&self.blocks)?),
            OperandTag::Frame => Operand::Frame(read_frame_index(reader)?),
            OperandTag::Int => Operand::Int { bits: self.read_type_size(reader)?, value: reader.read_signed()? },
            OperandTag::WideInt => {
                Operand::WideInt { bits: self.read_type_size(reader)?, digits: self.read_text(reader)? }
            }
            OperandTag::Float => Operand::Float(reader.read_tag(FLOAT_KINDS)?, reader.read_integer()?),
            OperandTag::Predicate => Operand::Predicate(match reader.read_integer::<usize>()? {
                mask @ 0..16 => Predicate::Float(mask as u8),
                number => {
                    let entry = INT_PREDICATES.get(number.wrapping_sub(FIRST_INT_PREDICATE));
                    entry.ok_or_else(|| report_malformed("predicate"))?.1
                }
            }),
            OperandTag::Text => self.read_text_operand(reader)?,
        })
    }

    fn read_text_operand(&mut self, reader: &mut Reader) -> Result<Operand> {
        let (kind, text, offset) = (reader.read_tag(TEXT_KINDS)?, self.read_text(reader)?, reader.read_signed()?);
        let flag = self.tables.operand_flags.read_name(reader)?;
        Ok(match kind {
            TextKind::Symbol(kind) => Operand::Symbol { kind, flag, text, offset },
            TextKind::Intrinsic => Operand::Intrinsic(text),
            TextKind::RegMask => {
                let name = self.func.get_string(text);
                Operand::RegMask(RegMask::from_name(name).ok_or_else(|| report_unknown_name("register mask", name))?)
            }
            TextKind::CustomRegMask => Operand::CustomRegMask(text),
            TextKind::ShuffleMask => Operand::ShuffleMask(text),
            TextKind::Other => Operand::Other(text),
        })
    }

    fn read_mem_operand(&mut self, reader: &mut Reader) -> Result<MemOperand> {
        let flags: u16 = reader.read_integer()?;
        let ty = self.read_type(reader)?;
        let mut access = MemOperand::new(MemFlags::from_bits_truncate(flags as u8), ty, reader.read_integer()?);
        access.target_flags = MemTargetFlags((flags >> MEM_FLAG_COUNT) as u8);
        access.offset = reader.read_signed()?;
        access.set_base_align(1u64.checked_shl(reader.read_integer()?).ok_or_else(|| report_malformed("alignment"))?);
        for ordering in [&mut access.success_ordering, &mut access.failure_ordering] {
            *ordering = reader.read_tag(ORDERINGS)?.ok_or_else(|| report_malformed("atomic ordering"))?;
        }
        let scope_name = reader.read_string()?;
        let known_scope = SYNC_SCOPES.iter().find(|entry| entry.0 == scope_name).map(|entry| entry.1);
        access.sync_scope = known_scope.unwrap_or_else(|| SyncScope::Other(self.func.intern_string(&scope_name)));
        access.set_pointer(self.read_pointer(reader)?);
        for kind in MemMetadataKind::ALL {
            let number = reader.read_integer()?;
            access.set_metadata(kind, (number != 0).then_some(MetadataNode::Numbered(number)));
        }
        Ok(access)
    }

    fn read_pointer(&mut self, reader: &mut Reader) -> Result<MemPointer> {
        Ok(match reader.read_tag(PointerTag::ALL)? {
            PointerTag::Unknown => MemPointer::Unknown,
            PointerTag::Frame => MemPointer::Frame(read_frame_index(reader)?),
            PointerTag::Stack => MemPointer::Stack,
            PointerTag::Got => MemPointer::Got,
            PointerTag::JumpTable => MemPointer::JumpTable,
            PointerTag::ConstantPool => MemPointer::ConstantPool,
            PointerTag::IrValue => MemPointer::IrValue(self.read_text(reader)?),
            PointerTag::Global => MemPointer::Global(self.read_text(reader)?),
            PointerTag::IrConstant => MemPointer::IrConstant(self.read_text(reader)?),
            PointerTag::CallEntry => MemPointer::CallEntry(self.read_text(reader)?),
            PointerTag::Custom => MemPointer::Custom(self.read_text(reader)?),
        })
    }
}

fn read_frame_index(reader: &mut Reader) -> Result<FrameIndex> {
    let (is_fixed, number) = (reader.read_bool()?, reader.read_integer()?);
    Ok(if is_fixed { FrameIndex::Fixed(number) } else { FrameIndex::Local(number) })
}
