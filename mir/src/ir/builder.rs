//! The builder for new instructions.

use smallvec::SmallVec;

use super::{Annotations, FunctionMetadata, Instr, InstrFlags, MemOperand, Operand, RegFlags, RegOperand};
use crate::target::{InstrDesc, OpName, Opcode, Release, Subtarget, op, reg};

/// An instruction that has not been inserted into a function.
///
/// Explicit operands are set in order or by name. They default to 0, which disables source modifiers, `clamp` and
/// `omod`. The implicit operands of the descriptor are added on insertion.
///
/// ```
/// # use mir::{*, target::*};
/// # let mut func = Function::new("f", Subtarget::new(Release::NEWEST, Os::Unknown, "gfx900", "").unwrap());
/// # let block = func.push_block();
/// let sum = func.create_vreg(class::VGPR_32);
/// let add = func.build_instr(op::V_ADD_U32_e64).add_def(sum).with_sources([reg::VGPR0.into(), 7.into()]);
/// let id = func.insert(InsertPoint::End(block), add);
/// assert_eq!(func.get_instr(id).to_string(), "%0:vgpr_32 = V_ADD_U32_e64 $vgpr0, 7, 0, implicit $exec");
/// ```
#[derive(Clone, Debug)]
pub struct InstrBuilder {
    /// The opcode.
    pub opcode: Opcode,
    release: Release,
    /// The explicit operands.
    pub operands: SmallVec<Operand, 10>,
    /// The flags.
    pub flags: InstrFlags,
    /// Implicit operands that extend or override those of the descriptor.
    implicit_operands: SmallVec<RegOperand, 2>,
    /// The index of the operand that `add_operand` sets next.
    next_operand_index: usize,
    has_dead_implicit_defs: bool,
    pub(super) mem_operands: Vec<MemOperand>,
    /// The annotations and line, or `None` to inherit the debug location and line from the insertion point.
    pub(super) origin: Option<(Annotations, u32)>,
}

impl Subtarget {
    /// Starts an instruction whose explicit operands are all 0.
    pub fn build_instr(&self, opcode: Opcode) -> InstrBuilder {
        InstrBuilder::new(self.get_desc(opcode))
    }
}

impl FunctionMetadata {
    /// Starts an instruction for this function whose explicit operands are all 0. It is not inserted.
    pub fn build_instr(&self, opcode: Opcode) -> InstrBuilder {
        self.subtarget.build_instr(opcode)
    }
}

impl InstrBuilder {
    /// Creates an instruction whose explicit operands are all 0.
    pub fn new(desc: InstrDesc) -> InstrBuilder {
        InstrBuilder {
            opcode: desc.opcode(),
            release: desc.release(),
            operands: SmallVec::from_elem(Operand::Imm(0), desc.get_operand_count()),
            flags: InstrFlags::empty(),
            implicit_operands: SmallVec::new(),
            next_operand_index: 0,
            has_dead_implicit_defs: false,
            mem_operands: Vec::new(),
            origin: None,
        }
    }

    /// Creates `dst = COPY src`, which is the same in every release.
    pub fn build_copy(dst: impl Into<RegOperand>, src: impl Into<RegOperand>) -> InstrBuilder {
        InstrBuilder::new(op::COPY.get_desc(Release::NEWEST)).add_def(dst).add_operand(src.into())
    }

    /// Clones `instr` with its operands, flags, memory operands and annotations.
    pub fn from_instr(instr: Instr) -> InstrBuilder {
        let (explicit, implicit) = instr.operands().split_at(instr.get_explicit_operands().len());
        let implicit = implicit.iter().filter_map(|operand| operand.as_reg()).collect();
        InstrBuilder {
            operands: explicit.into(),
            next_operand_index: explicit.len(),
            implicit_operands: implicit,
            ..InstrBuilder::new(instr.get_desc())
        }
        .with_metadata_from(instr)
    }

    /// Returns the descriptor of the opcode.
    pub fn get_desc(&self) -> InstrDesc {
        self.opcode.get_desc(self.release)
    }

    /// Copies the flags, memory operands, annotations and line of `instr`.
    pub fn with_metadata_from(self, instr: Instr) -> InstrBuilder {
        let origin = Some((instr.annotations(), instr.line()));
        InstrBuilder {
            flags: instr.flags() - InstrFlags::BUNDLED,
            mem_operands: instr.get_mem_operands().to_vec(),
            origin,
            ..self
        }
    }

    /// Sets the next operand to a def of `dst`.
    pub fn add_def(self, dst: impl Into<RegOperand>) -> InstrBuilder {
        let is_early_clobber =
            self.get_desc().get_operand_info(self.next_operand_index).is_some_and(|info| info.is_early_clobber());
        self.add_operand(dst.into().with_flags(if is_early_clobber {
            RegFlags::DEF | RegFlags::EARLY_CLOBBER
        } else {
            RegFlags::DEF
        }))
    }

    /// Sets the next operand.
    pub fn add_operand(mut self, operand: impl Into<Operand>) -> InstrBuilder {
        match self.operands.get_mut(self.next_operand_index) {
            Some(slot) => *slot = operand.into(),
            None => self.operands.push(operand.into()),
        }
        self.next_operand_index += 1;
        self
    }

    /// Sets the next operands.
    pub fn add_operands(self, operands: impl IntoIterator<Item = impl Into<Operand>>) -> InstrBuilder {
        operands.into_iter().fold(self, InstrBuilder::add_operand)
    }

    /// Sets the operand `name`. Panics if the opcode does not have it.
    pub fn with_operand(mut self, name: OpName, operand: impl Into<Operand>) -> InstrBuilder {
        let index = self
            .get_desc()
            .get_operand_index(name)
            .unwrap_or_else(|| panic!("{} has no operand {name:?}", self.opcode));
        self.operands[index] = operand.into();
        self
    }

    /// Sets `src0`, `src1` and `src2` from `sources`, which may be shorter.
    pub fn with_sources(self, sources: impl IntoIterator<Item = Operand>) -> InstrBuilder {
        OpName::SOURCES.into_iter().zip(sources).fold(self, |instr, (name, source)| instr.with_operand(name, source))
    }

    /// Adds an implicit operand. If the descriptor has the same operand, this one overrides its flags.
    pub fn add_implicit(mut self, operand: impl Into<RegOperand>) -> InstrBuilder {
        self.implicit_operands.push(operand.into().with_flags(RegFlags::IMPLICIT));
        self
    }

    /// Marks the descriptor's implicit defs, such as SCC, as dead.
    pub fn with_dead_implicit_defs(self) -> InstrBuilder {
        InstrBuilder { has_dead_implicit_defs: true, ..self }
    }

    /// Replaces the memory operands.
    pub fn with_mem_operands(self, mem_operands: impl IntoIterator<Item = MemOperand>) -> InstrBuilder {
        InstrBuilder { mem_operands: mem_operands.into_iter().collect(), ..self }
    }

    /// Adds flags.
    pub fn with_flags(self, flags: InstrFlags) -> InstrBuilder {
        InstrBuilder { flags: self.flags | flags, ..self }
    }

    /// Returns the explicit and implicit operands that the instruction will have on `subtarget`.
    pub fn collect_operands(&self, subtarget: &Subtarget) -> SmallVec<Operand, 16> {
        let dead = if self.has_dead_implicit_defs { RegFlags::DEAD } else { RegFlags::empty() };
        let defs = self.get_desc().iter_implicit_defs().map(|reg| (reg, RegFlags::DEF | dead));
        let mut extra_operands = self.implicit_operands.clone();
        let mut operands = SmallVec::from(self.operands.as_slice());
        for (reg, flags) in defs.chain(self.get_desc().iter_implicit_uses().map(|reg| (reg, RegFlags::empty()))) {
            let required = RegOperand::new(if reg == reg::VCC { subtarget.get_vcc() } else { reg })
                .with_flags(flags | RegFlags::IMPLICIT);
            let found = extra_operands
                .iter()
                .position(|operand| operand.reg == required.reg && operand.is_def() == required.is_def());
            operands.push(found.map_or(required, |index| extra_operands.remove(index)).into());
        }
        operands.extend(extra_operands.into_iter().map(Operand::Reg));
        operands
    }
}
