//! Virtual registers: their classes, types and names.

use super::storage::{UseList, VRegData};
use super::{Constraint, Function, Properties, Reg, RegOperand, Ty, VReg};
use crate::target::{PhysReg, RegClass, RegFile, class};

/// The state of a virtual register between the register allocator and the rewriter, like LLVM's `VirtRegMap`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegAssignment {
    /// `split-from`: the register whose live range this one is a part of.
    pub split_from: Option<VReg>,
    /// `assigned-phys`: the physical register that replaces this one.
    pub phys_reg: Option<PhysReg>,
}

impl Function {
    /// Creates a virtual register of `class`.
    #[inline]
    pub fn create_vreg(&mut self, class: RegClass) -> VReg {
        self.create_generic_vreg(Constraint::Class(class), None)
    }

    /// Creates a virtual register with `constraint` and `ty`.
    #[inline]
    pub fn create_generic_vreg(&mut self, constraint: Constraint, ty: Option<Ty>) -> VReg {
        self.revision += 1;
        self.metadata.properties -= Properties::NO_VREGS;
        let use_lists = [UseList::EMPTY; 3];
        self.vregs.push(VRegData {
            constraint,
            ty,
            name: None,
            hint: None,
            flags: None,
            assignment: RegAssignment::default(),
            use_lists,
            may_be_killed: false,
            edit_revision: self.revision,
        });
        VReg(self.vregs.len() as u32 - 1)
    }

    /// Creates a virtual register with the constraint, type and flags of `original`.
    pub fn clone_vreg(&mut self, original: VReg) -> VReg {
        let vreg = self.create_generic_vreg(self.get_constraint(original), self.get_type(original));
        self.vregs[vreg.index()].flags = self.vregs[original.index()].flags;
        vreg
    }

    /// Iterates over all virtual registers, including unused ones.
    pub fn iter_vregs(&self) -> impl DoubleEndedIterator<Item = VReg> + ExactSizeIterator + use<> {
        (0..self.vregs.len() as u32).map(VReg)
    }

    /// Returns the class or bank of `vreg`.
    #[inline]
    pub fn get_constraint(&self, vreg: VReg) -> Constraint {
        self.vregs[vreg.index()].constraint
    }

    /// Sets the class or bank of `vreg`.
    #[inline]
    pub fn set_constraint(&mut self, vreg: VReg, constraint: Constraint) {
        if std::mem::replace(&mut self.vregs[vreg.index()].constraint, constraint) != constraint {
            self.record_vreg_attribute_edit(vreg);
        }
    }

    /// Returns true if `reg` is a `vreg_1`: a boolean that `si-i1-copies` turns into a lane mask. A copy to or from it
    /// is a conversion.
    #[inline]
    pub fn is_boolean(&self, reg: impl Into<Reg>) -> bool {
        reg.into().as_vreg().is_some_and(|vreg| self.get_constraint(vreg) == Constraint::Class(class::VREG_1))
    }

    /// Returns true if `reg` is a VGPR or an AGPR, or has a class with both. A `vreg_1` is neither.
    #[inline]
    pub fn is_vector_reg(&self, reg: impl Into<Reg>) -> bool {
        self.get_reg_class(reg).is_some_and(|class| class.has_vector_regs() && class != class::VREG_1)
    }

    /// Sets the class of `vreg`.
    pub fn set_reg_class(&mut self, vreg: VReg, class: RegClass) {
        self.set_constraint(vreg, Constraint::Class(class));
    }

    /// Constrains `vreg` to the largest allocatable common subclass of its class and `class`, and returns that
    /// subclass. Returns `None` and changes nothing if there is none.
    pub fn constrain_reg_class(&mut self, vreg: VReg, class: RegClass) -> Option<RegClass> {
        let release = self.get_release();
        let narrowed = self.get_reg_class(vreg)?.get_allocatable_common_subclass(class, release)?;
        self.set_reg_class(vreg, narrowed);
        Some(narrowed)
    }

    /// Returns the class of a virtual `reg`, or the base class of a physical one.
    #[inline]
    pub fn get_reg_class(&self, reg: impl Into<Reg>) -> Option<RegClass> {
        match reg.into() {
            Reg::Physical(reg) => reg.get_base_class(),
            Reg::Virtual(vreg) => match self.get_constraint(vreg) {
                Constraint::Class(class) => Some(class),
                _ => None,
            },
        }
    }

    /// Returns the class of the register or subregister that `operand` refers to.
    #[inline]
    pub fn get_operand_class(&self, operand: RegOperand) -> Option<RegClass> {
        self.get_reg_class(operand.reg)?.get_sub_reg_class(operand.sub, self.get_release())
    }

    /// Returns the register file of the class of `reg`, unless the class spans several files.
    #[inline]
    pub fn get_reg_file(&self, reg: impl Into<Reg>) -> Option<RegFile> {
        self.get_reg_class(reg)?.get_reg_file()
    }

    /// Returns true if the class of `reg` contains only scalar registers.
    #[inline]
    pub fn is_sgpr(&self, reg: impl Into<Reg>) -> bool {
        self.get_reg_file(reg) == Some(RegFile::Scalar)
    }

    /// Returns true if the class of `reg` contains only VGPRs.
    #[inline]
    pub fn is_vgpr(&self, reg: impl Into<Reg>) -> bool {
        self.get_reg_file(reg) == Some(RegFile::Vector)
    }

    /// Returns true if the class of `reg` contains only AGPRs.
    #[inline]
    pub fn is_agpr(&self, reg: impl Into<Reg>) -> bool {
        self.get_reg_file(reg) == Some(RegFile::Accumulator)
    }

    /// Returns the size of `operand` in bits, from its subregister index, its class or its type, in that order.
    #[inline]
    pub fn get_bit_width(&self, operand: impl Into<RegOperand>) -> Option<u32> {
        let operand = operand.into();
        match operand.reg {
            _ if !operand.sub.is_none() => Some(operand.sub.get_bit_width()),
            Reg::Physical(reg) => Some(reg.get_bit_width()),
            Reg::Virtual(vreg) => self
                .get_reg_class(vreg)
                .map(RegClass::get_bit_width)
                .or_else(|| self.get_type(vreg).map(Ty::get_bit_width)),
        }
    }

    /// Returns the type of `vreg`. A register with a class may also have a type.
    #[inline]
    pub fn get_type(&self, vreg: VReg) -> Option<Ty> {
        self.vregs[vreg.index()].ty
    }

    /// Sets or clears the type of `vreg`.
    #[inline]
    pub fn set_type(&mut self, vreg: VReg, ty: Option<Ty>) {
        if std::mem::replace(&mut self.vregs[vreg.index()].ty, ty) != ty {
            self.record_vreg_attribute_edit(vreg);
        }
    }

    /// Returns the name of `vreg`, if it is a named register such as `%sum`.
    #[inline]
    pub fn get_vreg_name(&self, vreg: VReg) -> Option<&str> {
        self.vregs[vreg.index()].name.map(|name| self.get_string(name))
    }

    pub(crate) fn set_vreg_name(&mut self, vreg: VReg, name: &str) {
        self.revision += 1;
        self.vregs[vreg.index()].name = Some(self.store_string(name));
    }

    /// Returns the `preferred-register` of `vreg`.
    #[inline]
    pub fn get_allocation_hint(&self, vreg: VReg) -> Option<Reg> {
        self.vregs[vreg.index()].hint
    }

    /// Sets the `preferred-register` of `vreg`.
    pub fn set_allocation_hint(&mut self, vreg: VReg, hint: Option<Reg>) {
        self.revision += u64::from(self.get_allocation_hint(vreg) != hint);
        self.vregs[vreg.index()].hint = hint;
    }

    /// Returns the register allocator's state for `vreg`.
    #[inline]
    pub fn get_assignment(&self, vreg: VReg) -> RegAssignment {
        self.vregs[vreg.index()].assignment
    }

    pub(crate) fn set_assignment(&mut self, vreg: VReg, assignment: RegAssignment) {
        self.revision += 1;
        self.vregs[vreg.index()].assignment = assignment;
    }

    /// Returns the text between the brackets of the `flags:` of `vreg`, such as `WWM_REG`.
    #[inline]
    pub fn get_vreg_flags(&self, vreg: VReg) -> Option<&str> {
        self.vregs[vreg.index()].flags.map(|flags| self.get_string(flags))
    }

    pub(crate) fn set_vreg_flags(&mut self, vreg: VReg, flags: &str) {
        self.revision += 1;
        self.vregs[vreg.index()].flags = Some(self.intern_string(flags));
    }
}
