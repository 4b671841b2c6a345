//! Verifies the operand types of generic instructions, as `MachineVerifier::verifyPreISelGenericInstruction` does.

use super::error::{ErrorKind, OperandPosition};
use super::phi::verify_phi;
use super::report::{VerifyResult, box_error, require};
use crate::target::{Flag, OperandKind, op};
use crate::{Instr, MemFlags, Operand, Properties, Reg, Ty};

pub(super) fn verify_generic_instr(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    require!(
        !instr.func.properties.contains(Properties::SELECTED),
        ErrorKind::GenericInstrInSelectedFunction { opcode }
    );
    verify_type_indices(instr)?;
    for (index, operand) in instr.iter_regs() {
        require!(
            operand.reg.as_phys_reg().is_none(),
            ErrorKind::GenericInstrWithPhysReg { position: OperandPosition::new(instr, index) }
        );
    }
    if opcode.has_property(Flag::Branch) && !opcode.has_property(Flag::IndirectBranch) {
        require!(
            instr.operands().iter().any(|operand| operand.as_block().is_some()),
            ErrorKind::MissingBranchTarget { opcode }
        );
    }
    let verifier = GenericInstrVerifier(instr);
    verifier
        .verify_conversion()
        .and_then(|()| verifier.verify_merge_or_split())
        .and_then(|()| verifier.verify_memory_op())
        .and_then(|()| verifier.verify_other_opcodes())
}

/// Verifies that operands with the same type index in the descriptor have the same type.
fn verify_type_indices(instr: Instr) -> VerifyResult {
    let mut types = [None; 8];
    for (index, info) in instr.get_desc().iter_operands().enumerate() {
        if let OperandKind::Generic(type_index) = info.get_kind()
            && instr.get_reg(index).is_some()
        {
            let ty = GenericInstrVerifier(instr).get_operand_type(index)?;
            let (expected_index, expected) = *types[usize::from(type_index)].get_or_insert((index, ty));
            require!(
                ty.is_compatible_with(expected),
                ErrorKind::TypeMismatch {
                    position: OperandPosition::new(instr, index),
                    actual: ty,
                    expected_index,
                    expected
                }
            );
        }
    }
    Ok(())
}

fn is_scalar(ty: Ty) -> bool {
    !ty.is_vector() && ty.get_address_space().is_none()
}

fn is_pointer(ty: Ty) -> bool {
    !ty.is_vector() && has_pointers(ty)
}

fn has_pointers(ty: Ty) -> bool {
    ty.get_address_space().is_some()
}

#[derive(Clone, Copy)]
struct GenericInstrVerifier<'f>(Instr<'f>);

impl GenericInstrVerifier<'_> {
    fn get_operand_type(self, index: usize) -> VerifyResult<Ty> {
        let ty = match self.0.get_reg(index).map(|operand| operand.reg) {
            Some(Reg::Virtual(vreg)) => self.0.func.get_type(vreg),
            _ => None,
        };
        ty.ok_or_else(|| box_error(ErrorKind::MissingType { position: OperandPosition::new(self.0, index) }))
    }

    fn get_immediate(self, index: usize) -> VerifyResult<i64> {
        let value = self.0.operands().get(index).and_then(|operand| operand.as_imm());
        value.ok_or_else(|| box_error(ErrorKind::ExpectedImmediate { position: OperandPosition::new(self.0, index) }))
    }

    /// Verifies that operand `index` has `expected`, the type of operand `expected_index`.
    fn verify_same_type(self, index: usize, expected_index: usize, expected: Ty) -> VerifyResult {
        let actual = self.get_operand_type(index)?;
        require!(
            actual.is_compatible_with(expected),
            ErrorKind::TypeMismatch { position: OperandPosition::new(self.0, index), actual, expected_index, expected }
        );
        Ok(())
    }

    /// Returns the type that all operands in `indices` must have. The range must not be empty.
    fn get_common_type(self, indices: std::ops::Range<usize>) -> VerifyResult<Ty> {
        let (first_index, ty) = (indices.start, self.get_operand_type(indices.start)?);
        indices.skip(1).try_for_each(|index| self.verify_same_type(index, first_index, ty))?;
        Ok(ty)
    }

    fn verify_vector_element_match(self, first: Ty, second: Ty) -> VerifyResult {
        let opcode = self.0.opcode();
        require!(
            first.get_element_count() == second.get_element_count(),
            ErrorKind::ElementCountMismatch { opcode, first, second }
        );
        Ok(())
    }

    /// Verifies extensions, truncations and casts.
    fn verify_conversion(self) -> VerifyResult {
        use op::*;
        let opcode = self.0.opcode();
        let is_valid_conversion: fn(Ty, Ty) -> bool = match opcode {
            G_SEXT | G_ZEXT | G_ANYEXT | G_FPEXT => |dst_type, src_type| {
                !has_pointers(dst_type) && !has_pointers(src_type) && dst_type.element_bits() > src_type.element_bits()
            },
            G_TRUNC | G_FPTRUNC | G_TRUNC_SSAT_S | G_TRUNC_SSAT_U | G_TRUNC_USAT_U => |dst_type, src_type| {
                !has_pointers(dst_type) && !has_pointers(src_type) && dst_type.element_bits() < src_type.element_bits()
            },
            G_INTTOPTR => |dst_type, src_type| has_pointers(dst_type) && !has_pointers(src_type),
            G_PTRTOINT => |dst_type, src_type| !has_pointers(dst_type) && has_pointers(src_type),
            G_ADDRSPACE_CAST => |dst_type, src_type| {
                has_pointers(dst_type)
                    && has_pointers(src_type)
                    && dst_type.get_address_space() != src_type.get_address_space()
            },
            G_LROUND | G_LLROUND => |dst_type, src_type| !is_pointer(dst_type) && !is_pointer(src_type),
            G_BITCAST => |dst_type, src_type| {
                is_pointer(dst_type) == is_pointer(src_type)
                    && dst_type.get_bit_width() == src_type.get_bit_width()
                    && dst_type != src_type
            },
            _ => return Ok(()),
        };
        let (dst_type, src_type) = (self.get_operand_type(0)?, self.get_operand_type(1)?);
        require!(
            is_valid_conversion(dst_type, src_type),
            ErrorKind::InvalidConversion { opcode, dst: dst_type, src: src_type }
        );
        if opcode == G_BITCAST { Ok(()) } else { self.verify_vector_element_match(dst_type, src_type) }
    }

    /// Verifies merges, unmerges, inserts, extracts and shuffles.
    fn verify_merge_or_split(self) -> VerifyResult {
        use op::*;
        let (opcode, operand_count) = (self.0.opcode(), self.0.operands().len());
        match opcode {
            G_MERGE_VALUES | G_BUILD_VECTOR | G_BUILD_VECTOR_TRUNC | G_CONCAT_VECTORS => {
                let (wide_type, part_type, part_count) =
                    (self.get_operand_type(0)?, self.get_common_type(1..operand_count)?, operand_count as u64 - 1);
                let has_matching_size =
                    u64::from(wide_type.get_bit_width()) == part_count * u64::from(part_type.get_bit_width());
                let are_vector_elements = wide_type.is_vector() && !part_type.is_vector();
                let is_valid = match opcode {
                    G_MERGE_VALUES => has_matching_size && !wide_type.is_vector() && !part_type.is_vector(),
                    G_BUILD_VECTOR => {
                        are_vector_elements
                            && has_matching_size
                            && wide_type.get_element_type().is_compatible_with(part_type)
                    }
                    G_BUILD_VECTOR_TRUNC => are_vector_elements && part_type.get_bit_width() > wide_type.element_bits(),
                    _ => {
                        part_type.is_vector()
                            && part_count > 1
                            && u64::from(wide_type.get_element_count())
                                == part_count * u64::from(part_type.get_element_count())
                    }
                };
                require!(
                    is_valid,
                    ErrorKind::InvalidMerge { opcode, dst: wide_type, src: part_type, src_count: part_count }
                );
            }
            G_UNMERGE_VALUES => {
                let (part_type, wide_type, part_count) = (
                    self.get_common_type(0..operand_count - 1)?,
                    self.get_operand_type(operand_count - 1)?,
                    operand_count as u64 - 1,
                );
                require!(
                    u64::from(wide_type.get_bit_width()) == part_count * u64::from(part_type.get_bit_width())
                        && (!part_type.is_vector() || wide_type.is_vector()),
                    ErrorKind::InvalidUnmerge { dst: part_type, dst_count: part_count, src: wide_type }
                );
            }
            G_EXTRACT | G_INSERT => {
                let (wide_type, part_type) = if opcode == G_EXTRACT {
                    (self.get_operand_type(1)?, self.get_operand_type(0)?)
                } else {
                    (self.get_operand_type(0)?, self.get_operand_type(2)?)
                };
                let offset = self.get_immediate(self.0.get_desc().get_operand_count() - 1)?;
                require!(
                    part_type.get_bit_width() < wide_type.get_bit_width()
                        && (0..=i64::from(wide_type.get_bit_width() - part_type.get_bit_width())).contains(&offset),
                    ErrorKind::InvalidBitRange { opcode, narrow: part_type, offset, wide: wide_type }
                );
            }
            G_EXTRACT_VECTOR_ELT | G_INSERT_VECTOR_ELT => {
                let (vector, element) = (
                    self.get_operand_type(1)?,
                    self.get_operand_type(if opcode == G_INSERT_VECTOR_ELT { 2 } else { 0 })?,
                );
                require!(
                    vector.is_vector() && !element.is_vector(),
                    ErrorKind::InvalidVectorElementTypes { opcode, vector, element }
                );
                let index = self.get_operand_type(self.0.get_desc().get_operand_count() - 1)?;
                require!(index.get_bit_width() == 32, ErrorKind::InvalidVectorIndexType { opcode, ty: index });
            }
            G_SHUFFLE_VECTOR => self.verify_shuffle_vector()?,
            _ => {}
        }
        Ok(())
    }

    fn verify_shuffle_vector(self) -> VerifyResult {
        let Operand::ShuffleMask(mask) = self.0.get_operand(3) else {
            return Err(box_error(ErrorKind::ExpectedShuffleMask));
        };
        let (dst_type, src_type, mask) =
            (self.get_operand_type(0)?, self.get_common_type(1..3)?, self.0.func.get_string(mask).split(','));
        require!(
            dst_type.get_element_type().is_compatible_with(src_type.get_element_type()),
            ErrorKind::ShuffleElementTypeMismatch { dst: dst_type, src: src_type }
        );
        let length = mask.clone().count();
        require!(
            length == dst_type.get_element_count().into(),
            ErrorKind::ShuffleMaskLengthMismatch { dst: dst_type, length }
        );
        let max_index = mask.filter_map(|entry| entry.trim().parse::<u64>().ok()).max().unwrap_or(0);
        require!(
            max_index < 2 * u64::from(src_type.get_element_count()),
            ErrorKind::ShuffleIndexOutOfBounds { index: max_index, src: src_type }
        );
        Ok(())
    }

    fn verify_memory_op(self) -> VerifyResult {
        use op::*;
        let (opcode, accesses) = (self.0.opcode(), self.0.get_mem_operands());
        match opcode {
            G_LOAD | G_SEXTLOAD | G_ZEXTLOAD | G_STORE => {
                let (value, address) = (self.get_operand_type(0)?, self.get_operand_type(1)?);
                require!(is_pointer(address), ErrorKind::AddressNotPointer { opcode, ty: address });
                let [access] = accesses else {
                    return Err(box_error(ErrorKind::MemOperandCountMismatch {
                        opcode,
                        expected: 1,
                        actual: accesses.len(),
                    }));
                };
                let bits = access.get_bit_width().unwrap_or(0);
                let is_size_valid = match opcode {
                    G_LOAD | G_STORE => bits.div_ceil(8) <= value.get_bit_width().div_ceil(8),
                    _ => bits < value.get_bit_width(),
                };
                require!(is_size_valid, ErrorKind::MemorySizeTooLarge { opcode, bits, ty: value });
            }
            G_MEMCPY | G_MEMCPY_INLINE | G_MEMMOVE | G_MEMSET | G_BZERO => {
                let expected_kinds = [MemFlags::STORE, MemFlags::LOAD];
                let expected_kinds = &expected_kinds[..if matches!(opcode, G_MEMSET | G_BZERO) { 1 } else { 2 }];
                require!(
                    accesses.len() == expected_kinds.len(),
                    ErrorKind::MemOperandCountMismatch {
                        opcode,
                        expected: expected_kinds.len(),
                        actual: accesses.len()
                    }
                );
                for (index, (access, &kind)) in accesses.iter().zip(expected_kinds).enumerate() {
                    let address = self.get_operand_type(index)?;
                    require!(
                        access.flags & (MemFlags::STORE | MemFlags::LOAD) == kind,
                        ErrorKind::WrongMemOperandKinds { opcode }
                    );
                    require!(
                        is_pointer(address) && address.get_address_space() == Some(access.address_space),
                        ErrorKind::InconsistentAddressSpace {
                            position: OperandPosition::new(self.0, index),
                            address_space: access.address_space
                        }
                    );
                }
            }
            G_PTR_ADD | G_PTRMASK => {
                let (address, offset) = (self.get_operand_type(1)?, self.get_operand_type(2)?);
                require!(
                    has_pointers(address) && !has_pointers(offset),
                    ErrorKind::InvalidPointerArithmetic { opcode, base: address, offset }
                );
                if opcode == G_PTRMASK {
                    return self.verify_vector_element_match(address, offset);
                }
                let bits = match address.get_address_space() {
                    Some(7 | 9) => 32,
                    Some(8) => 48,
                    _ => address.element_bits(),
                };
                require!(
                    offset.element_bits() == bits,
                    ErrorKind::PointerIndexSizeMismatch { base: address, index_bits: bits, offset }
                );
            }
            G_DYN_STACKALLOC => {
                require!(
                    is_pointer(self.get_operand_type(0)?) && is_scalar(self.get_operand_type(1)?),
                    ErrorKind::InvalidStackAllocTypes
                );
                self.get_immediate(2)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn verify_other_opcodes(self) -> VerifyResult {
        use op::*;
        let (instr, opcode) = (self.0, self.0.opcode());
        match opcode {
            G_CONSTANT | G_FCONSTANT => {
                let bits = match (opcode, instr.get_operand(1)) {
                    (G_CONSTANT, Operand::Int { bits, .. } | Operand::WideInt { bits, .. }) => u32::from(bits),
                    (G_FCONSTANT, Operand::Float(kind, _)) => kind.get_bit_width(),
                    (G_FCONSTANT, Operand::Other(text)) if instr.func.get_string(text).starts_with("x86_fp80 ") => 80,
                    (G_FCONSTANT, Operand::Other(text)) if instr.func.get_string(text).contains("fp128 ") => 128,
                    (G_CONSTANT, _) => return Err(box_error(ErrorKind::ExpectedTypedInteger)),
                    _ => return Err(box_error(ErrorKind::ExpectedTypedFloat)),
                };
                let ty = self.get_operand_type(0)?;
                require!(!ty.is_vector() && ty.get_bit_width() == bits, ErrorKind::ConstantSizeMismatch { bits, ty });
            }
            G_PHI => {
                verify_phi(instr)?;
                let ty = self.get_operand_type(0)?;
                for (index, ..) in instr.iter_incoming() {
                    self.verify_same_type(index, 0, ty)?;
                }
            }
            G_ICMP | G_FCMP => {
                self.verify_vector_element_match(self.get_operand_type(0)?, self.get_operand_type(2)?)?
            }
            G_SCMP | G_UCMP => {
                let (dst_type, src_type) = (self.get_operand_type(0)?, self.get_operand_type(1)?);
                require!(
                    !has_pointers(dst_type) && !has_pointers(src_type) && dst_type.element_bits() > 1,
                    ErrorKind::InvalidThreeWayCompare { opcode, dst: dst_type, src: src_type }
                );
                self.verify_vector_element_match(dst_type, src_type)?;
            }
            G_SELECT if self.get_operand_type(1)?.is_vector() => {
                self.verify_vector_element_match(self.get_operand_type(0)?, self.get_operand_type(1)?)?
            }
            G_SHL | G_LSHR | G_ASHR | G_ROTL | G_ROTR => {
                let (value, amount) = (self.get_operand_type(1)?, self.get_operand_type(2)?);
                require!(
                    value.is_vector() == amount.is_vector(),
                    ErrorKind::MixedShiftOperands { opcode, value, amount }
                );
            }
            G_SEXT_INREG | G_ASSERT_SEXT | G_ASSERT_ZEXT => {
                let (ty, bits) = (self.get_operand_type(1)?, self.get_immediate(2)?);
                require!(
                    (1..i64::from(ty.element_bits())).contains(&bits),
                    ErrorKind::InvalidExtensionSize { opcode, bits, ty }
                );
            }
            G_ASSERT_ALIGN => {
                let alignment = self.get_immediate(2)?;
                require!(alignment >= 1, ErrorKind::InvalidAlignment { alignment });
            }
            G_SBFX | G_UBFX => {
                require!(!self.get_operand_type(0)?.is_vector(), ErrorKind::VectorBitfieldExtract { opcode })
            }
            G_BSWAP => {
                let ty = self.get_operand_type(0)?;
                require!(ty.element_bits().is_multiple_of(16), ErrorKind::InvalidByteSwapSize { ty });
            }
            G_IS_FPCLASS => {
                self.verify_vector_element_match(self.get_operand_type(0)?, self.get_operand_type(1)?)?;
                let mask = self.get_immediate(2)?;
                require!((0..1024).contains(&mask), ErrorKind::InvalidFpClassMask { mask });
            }
            G_INTRINSIC
            | G_INTRINSIC_W_SIDE_EFFECTS
            | G_INTRINSIC_CONVERGENT
            | G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS => {
                let first =
                    instr.operands().iter().find(|operand| operand.as_reg().is_none_or(|operand| !operand.is_def()));
                require!(matches!(first, Some(Operand::Intrinsic(_))), ErrorKind::ExpectedIntrinsicId { opcode });
            }
            _ => {}
        }
        Ok(())
    }
}
