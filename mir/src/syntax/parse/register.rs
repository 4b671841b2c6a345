//! Registers, with their classes and types, in operands and in `registers:`.

use itertools::Itertools;

use super::cursor::Cursor;
use super::document_index::{DocumentIndex, HeaderField};
use super::error::{ParseResult, make_error};
use super::parser::Parser;
use super::schema::check_key_release;
use super::yaml::{Scalar, check_brackets, iter_scalars};
use crate::syntax::lexical::is_register_byte;
use crate::target::{PhysReg, RegClass, Release, SubReg};
use crate::{Bank, Constraint, Reg, RegFlags, RegOperand, ScalarKind, Ty, VReg, format_suggestion};

/// Returns the flags of `keyword`, or `None` if it is not a register flag.
#[inline]
pub(super) fn parse_register_flag(keyword: &str) -> Option<RegFlags> {
    Some(match keyword {
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "def" => RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "killed" => RegFlags::KILL,
        "undef" => RegFlags::UNDEF,
        "internal" => RegFlags::INTERNAL,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "renamable" => RegFlags::RENAMABLE,
        "debug-use" => RegFlags::empty(),
        _ => return None,
    })
}

impl<'s> Parser<'s, '_> {
    fn create_incomplete_vreg(&mut self, reference_offset: usize) -> VReg {
        self.vregs.undeclared_offsets.push(Some(reference_offset));
        self.func.create_generic_vreg(Constraint::None, None)
    }

    #[inline]
    fn get_or_create_vreg(&mut self, number: u32, reference_offset: usize) -> VReg {
        let index = number as usize;
        if let Some(&Some(vreg)) = self.vregs.dense.get(index) {
            return vreg;
        }
        if let Some(&vreg) = self.vregs.sparse.get(&number) {
            return vreg;
        }
        let vreg = self.create_incomplete_vreg(reference_offset);
        if index < self.vregs.dense_limit {
            self.vregs.dense.resize(self.vregs.dense.len().max(index + 1), None);
            self.vregs.dense[index] = Some(vreg);
        } else {
            self.vregs.sparse.insert(number, vreg);
        }
        vreg
    }

    /// Parses `%0` or `%name`. Does not skip whitespace.
    #[inline]
    pub(super) fn parse_virtual_register(&mut self) -> ParseResult<VReg> {
        let start = self.cursor.position;
        if !self.cursor.consume_prefix("%") {
            return self.cursor.make_expected_error("a virtual register");
        }
        if self.cursor.peek_byte().is_ascii_digit() {
            let number = self.cursor.parse_decimal()?;
            return Ok(self.get_or_create_vreg(number, start));
        }
        let name = self.cursor.take_while(is_register_byte);
        if name.is_empty() {
            return self.cursor.make_expected_error("a number or a name after '%'");
        }
        Ok(self.vregs.named.get(name).copied().unwrap_or_else(|| {
            let vreg = self.create_incomplete_vreg(start);
            self.func.set_vreg_name(vreg, name);
            self.vregs.named.insert(name, vreg);
            vreg
        }))
    }

    /// Parses `$name`. Does not skip whitespace.
    #[inline]
    pub(super) fn parse_physical_register(&mut self) -> ParseResult<PhysReg> {
        let start = self.cursor.position;
        if !self.cursor.consume_prefix("$") {
            return self.cursor.make_expected_error("a physical register");
        }
        let name = self.cursor.take_while(is_register_byte);
        match PhysReg::from_name(name) {
            Some(reg) if reg != PhysReg::NONE && reg.get_units().is_empty() => {
                make_error(start, format!("the tuple '${name}' extends into VCC, which only the assembler supports"))
            }
            Some(reg) => Ok(reg),
            None => {
                let suggestion = format_suggestion(name, PhysReg::iter_all().map(PhysReg::name));
                make_error(start, format!("unknown register '${name}'{suggestion}"))
            }
        }
    }

    #[inline]
    fn parse_register(&mut self) -> ParseResult<Reg> {
        match self.cursor.peek_byte() {
            b'%' => self.parse_virtual_register().map(Reg::Virtual),
            b'$' => self.parse_physical_register().map(Reg::Physical),
            _ if self.cursor.consume_keyword("_") => Ok(PhysReg::NONE.into()),
            _ => self.cursor.make_expected_error("a register"),
        }
    }

    pub(super) fn parse_sub_register_index(&mut self) -> ParseResult<SubReg> {
        let (start, name) = (self.cursor.position, self.cursor.lex_identifier());
        let make_unknown_error = || {
            make_error(
                start,
                format!(
                    "unknown subregister index '{name}'{}",
                    format_suggestion(name, SubReg::iter_all().skip(1).map(SubReg::name))
                ),
            )
        };
        SubReg::from_name(name).filter(|sub| !sub.is_none()).map_or_else(make_unknown_error, Ok)
    }

    /// Parses a register operand with its flags, and adds `flags` to them.
    #[inline]
    pub(super) fn parse_register_operand(&mut self, mut flags: RegFlags) -> ParseResult<RegOperand> {
        let start = self.cursor.position;
        while self.cursor.peek_byte().is_ascii_lowercase() {
            let keyword = self.cursor.peek_identifier();
            match parse_register_flag(keyword) {
                Some(flag) if flags.contains(flag) && !flag.is_empty() => {
                    return make_error(self.cursor.position, format!("duplicate flag '{keyword}'"));
                }
                Some(flag) => flags |= flag,
                None => return self.cursor.make_expected_error("a register"),
            }
            self.cursor.consume_bytes(keyword.len());
        }
        let mut operand = RegOperand::new(self.parse_register()?).with_flags(flags);
        self.cursor.skip_whitespace();
        if let b'.' | b':' | b'(' = self.cursor.peek_byte() {
            self.parse_register_suffixes(&mut operand)?;
        }
        if let Reg::Virtual(vreg) = operand.reg {
            operand.flags -= RegFlags::RENAMABLE;
            let is_generic =
                self.vregs.undeclared_offsets[vreg.index()].is_none() && self.func.get_reg_class(vreg).is_none();
            if operand.is_def() && is_generic && self.func.get_type(vreg).is_none() {
                return make_error(start, "a generic virtual register needs a type, such as (s32)");
            }
        }
        match (operand.is_def(), flags & (RegFlags::KILL | RegFlags::DEAD)) {
            (true, liveness_flags) if liveness_flags.contains(RegFlags::KILL) => {
                make_error(start, "a def cannot be 'killed'")
            }
            (false, liveness_flags) if liveness_flags.contains(RegFlags::DEAD) => {
                make_error(start, "only a def can be 'dead'")
            }
            _ => Ok(operand),
        }
    }

    fn parse_register_suffixes(&mut self, operand: &mut RegOperand) -> ParseResult<()> {
        let reg = operand.reg;
        let require_vreg = |offset, description| {
            reg.as_vreg()
                .map_or_else(|| make_error(offset, format!("only a virtual register can have {description}")), Ok)
        };
        if self.cursor.consume_byte(b'.') {
            require_vreg(self.cursor.position, "a subregister index")?;
            operand.sub = self.parse_sub_register_index()?;
        }
        if self.cursor.peek_byte_at(1) != b':' && self.cursor.consume_byte(b':') {
            let (offset, name) = (self.cursor.position, self.cursor.lex_identifier());
            self.declare_class_or_bank(require_vreg(offset, "a class")?, name, offset)?;
        }
        while self.cursor.consume_byte(b'(') {
            let offset = self.cursor.position;
            if !operand.is_def() && self.cursor.consume_keyword("tied-def") {
                operand.tied = Some(self.cursor.parse_unsigned_integer()?);
            } else if !operand.is_def() && reg.as_phys_reg().is_some() {
                // llc ignores a type on a use of a physical register.
                self.parse_low_level_type()?;
            } else {
                let (vreg, ty) = (require_vreg(offset, "a type")?, self.parse_low_level_type()?);
                if let Some(existing_type) =
                    self.func.get_type(vreg).filter(|existing| !existing.is_compatible_with(ty))
                {
                    return make_error(offset, format!("this register already has the type {existing_type}"));
                }
                self.func.set_type(vreg, Some(ty));
            }
            self.cursor.expect_byte(b')')?;
        }
        Ok(())
    }

    /// Assigns the class or bank `name` to `vreg`. Errors are reported at `offset`.
    #[inline]
    fn declare_class_or_bank(&mut self, vreg: VReg, name: &str, offset: usize) -> ParseResult<()> {
        let existing_constraint = self.func.get_constraint(vreg);
        if self.vregs.undeclared_offsets[vreg.index()].take().is_none() {
            return if existing_constraint.get_name() == name {
                Ok(())
            } else {
                make_error(offset, format!("this register is already declared as '{}'", existing_constraint.get_name()))
            };
        }
        match Constraint::from_name(name) {
            Some(Constraint::Class(class)) if !class.is_allocatable(self.func.get_release()) => {
                if Release::iter_all().any(|release| class.is_allocatable(release)) {
                    let subject = format_args!("a virtual register of the class '{name}'");
                    self.require_release(offset, |release| class.is_allocatable(release), subject)?;
                }
                make_error(
                    offset,
                    format!("a virtual register cannot have the class '{name}', which is not allocatable"),
                )
            }
            Some(constraint) => {
                self.func.set_constraint(vreg, constraint);
                Ok(())
            }
            None => {
                let valid_names = RegClass::iter_all()
                    .filter(|class| class.is_allocatable(self.func.get_release()))
                    .map(RegClass::name)
                    .chain(Bank::ALL.map(Bank::get_name));
                make_error(
                    offset,
                    format!("unknown register class or bank '{name}'{}", format_suggestion(name, valid_names)),
                )
            }
        }
    }

    /// Parses a type such as `i32`, `f32` or `bf16`.
    fn parse_scalar_with_kind(&mut self) -> ParseResult<Ty> {
        let (start, rest) = (self.cursor.position, self.cursor.get_remaining_text());
        let is_prefix = |kind: &ScalarKind| {
            rest.strip_prefix(kind.get_prefix())
                .is_some_and(|size| size.starts_with(|digit: char| digit.is_ascii_digit()))
        };
        let Some(kind) = ScalarKind::ALL.into_iter().find(is_prefix) else {
            return self.cursor.make_expected_error("a type such as s32, p1 or <2 x s16>");
        };
        self.cursor.consume_prefix(kind.get_prefix());
        let ty = Ty::new_scalar(self.cursor.parse_decimal()?).with_kind(kind);
        match (kind, ty.get_bit_width()) {
            (ScalarKind::Integer, 1..) | (ScalarKind::Float, 16 | 32 | 64 | 128) | (ScalarKind::Bfloat, 16) => {
                self.require_release(start, Release::has_scalar_kinds, format_args!("the type '{ty}'")).map(|()| ty)
            }
            _ => make_error(start, format!("invalid size in the type '{ty}'")),
        }
    }

    /// Parses a type such as `s32`, `p1` or `<2 x s16>`.
    pub(super) fn parse_low_level_type(&mut self) -> ParseResult<Ty> {
        let start = self.cursor.position;
        let is_vector = self.cursor.consume_byte(b'<');
        let is_scalable = is_vector && self.cursor.consume_keyword("vscale");
        if is_scalable && !self.cursor.consume_keyword("x") {
            return self.cursor.make_expected_error("'x'");
        }
        let element_count = if is_vector { Some(self.cursor.parse_unsigned_integer::<u16>()?) } else { None };
        if element_count.is_some() && !self.cursor.consume_keyword("x") {
            return self.cursor.make_expected_error("'x'");
        }
        let element = match self.cursor.peek_byte() {
            b's' if self.cursor.consume_prefix("s") => Ty::new_scalar(self.cursor.parse_decimal()?),
            b'p' if self.cursor.consume_prefix("p") => Ty::new_pointer(self.cursor.parse_decimal()?),
            _ => self.parse_scalar_with_kind()?,
        };
        self.cursor.skip_whitespace();
        match element_count {
            _ if element.get_address_space().is_some_and(|space| space >= 1 << 24) => {
                make_error(start, "an address space has at most 24 bits")
            }
            None => Ok(element),
            Some(count @ 1..) if is_scalable && element.get_bit_width() > 0 => {
                self.cursor.expect_byte(b'>').map(|()| element.to_scalable_vector(count))
            }
            Some(0 | 1) => make_error(start, "a vector has at least two elements"),
            Some(_) if element.get_bit_width() == 0 => make_error(start, "vector elements cannot have zero size"),
            Some(element_count) => self.cursor.expect_byte(b'>').map(|()| element.with_element_count(element_count)),
        }
    }

    pub(super) fn parse_register_list(
        &mut self,
        document_index: &DocumentIndex<'s>,
        field: &HeaderField,
    ) -> ParseResult<()> {
        let mut rest = Cursor::from_range(document_index.text, field.value_range.clone());
        // Fast path: this list is half of a typical file from llc, and nearly all entries are in canonical form.
        while let Some((cursor, number, class)) = parse_canonical_entry(rest) {
            self.declare_listed_register(number, class, cursor.position - 1)?;
            rest = cursor;
        }
        check_brackets(document_index.text, rest.position..field.value_range.end)?;
        let entries = iter_scalars(document_index.text, rest.position..field.value_range.end)
            .chunk_by(|scalar| scalar.entry_number);
        for (_, entry) in &entries {
            let entry: smallvec::SmallVec<_, 4> = entry.collect();
            let find_scalar = |key| entry.iter().find(|scalar| scalar.key == key);
            let (Some(id), Some(class)) = (find_scalar("id"), find_scalar("class")) else {
                return make_error(entry[0].range.start, "expected an entry like { id: 0, class: vgpr_32 }");
            };
            if let Some([_, duplicate]) = entry.array_windows().find(|[first, next]| first.key == next.key) {
                return make_error(duplicate.range.start, format!("duplicate value for key '{}'", duplicate.key));
            }
            let vreg = self.declare_listed_register(id.parse_number()?, class.text, class.range.start)?;
            for scalar in &entry {
                match scalar.key {
                    "id" | "class" => {}
                    "preferred-register" if scalar.text.is_empty() => {}
                    "preferred-register" => {
                        let hint = self.parse_embedded_value(document_index, scalar, Self::parse_register)?;
                        self.func.set_allocation_hint(vreg, Some(hint));
                    }
                    "flags" if scalar.text == "WWM_REG" => self.func.set_vreg_flags(vreg, scalar.text),
                    "flags" => {
                        return make_error(scalar.range.start, format!("unknown register flag '{}'", scalar.text));
                    }
                    "split-from" | "assigned-phys" => self.parse_assignment(document_index, scalar, vreg)?,
                    key => return make_error(scalar.range.start, format!("unknown key '{key}' in 'registers:'")),
                }
            }
        }
        Ok(())
    }

    /// Parses the `split-from` or `assigned-phys` of `vreg`.
    fn parse_assignment(&mut self, document_index: &DocumentIndex<'s>, scalar: &Scalar, vreg: VReg) -> ParseResult<()> {
        check_key_release(self.func.get_release(), scalar.key, scalar.range.start)?;
        let mut assignment = self.func.get_assignment(vreg);
        match scalar.key {
            _ if scalar.text.is_empty() => {}
            "split-from" => {
                assignment.split_from =
                    Some(self.parse_embedded_value(document_index, scalar, Self::parse_virtual_register)?)
            }
            _ => {
                assignment.phys_reg =
                    Some(self.parse_embedded_value(document_index, scalar, Self::parse_physical_register)?)
            }
        }
        self.func.set_assignment(vreg, assignment);
        Ok(())
    }

    #[inline]
    fn declare_listed_register(&mut self, number: u32, class: &str, offset: usize) -> ParseResult<VReg> {
        let vreg = self.get_or_create_vreg(number, offset);
        if self.vregs.undeclared_offsets[vreg.index()].is_none() {
            return make_error(offset, format!("redefinition of virtual register %{number}"));
        }
        self.declare_class_or_bank(vreg, class, offset).map(|()| vreg)
    }

    pub(super) fn check_vregs_declared(&self) -> ParseResult<()> {
        let first_undeclared = self.vregs.undeclared_offsets.iter().find_map(|reference_offset| *reference_offset);
        first_undeclared
            .map_or(Ok(()), |offset| make_error(offset, "this virtual register has no register class or bank"))
    }
}

/// Parses an entry of `registers:` in llc's exact format that has only a number and a class.
#[inline]
fn parse_canonical_entry<'s>(mut cursor: Cursor<'s>) -> Option<(Cursor<'s>, u32, &'s str)> {
    cursor.consume_prefix("\n  - { id: ").then_some(())?;
    let number = cursor.parse_decimal().ok()?;
    cursor.consume_prefix(", class: ").then_some(())?;
    let class = cursor.take_while(is_register_byte);
    let suffixes = [", preferred-register: '', flags: [  ] }", ", preferred-register: '', \n      flags: [  ] }", " }"];
    suffixes.iter().any(|suffix| cursor.consume_prefix(suffix)).then_some((cursor, number, class))
}
