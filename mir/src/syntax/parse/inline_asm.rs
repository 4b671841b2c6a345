//! The operands of inline assembly, whose flag words may be symbolic.

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use crate::syntax::inline_asm::{DIALECTS, EXTRA_INFO_FLAGS, GROUP_KINDS, MEMORY_CONSTRAINTS};
use crate::syntax::lexical::is_register_byte;
use crate::target::{Opcode, RegClass, Release};
use crate::{AsmGroupFlags, Operand};

impl Parser<'_, '_> {
    /// Parses the next operand of inline assembly. `group_index` is the index of the flag word of the current group, if
    /// that is symbolic. Such a group does not state its size, and extends over the registers that follow.
    pub(super) fn parse_asm_operand(
        &mut self,
        opcode: Opcode,
        group_index: &mut Option<usize>,
    ) -> ParseResult<Operand> {
        let (start, keyword, index) = (self.cursor.position, self.cursor.peek_identifier(), self.operands.len());
        let flag_word = if index < AsmGroupFlags::FIRST_INDEX {
            self.parse_asm_extra_info()
        } else {
            self.parse_asm_group_flags()?.map(|flags| flags.0)
        };
        if let Some(flag_word) = flag_word {
            self.require_release(
                start,
                Release::has_symbolic_asm_flags,
                format_args!("the symbolic flag '{keyword}'"),
            )?;
            let next_group_index = Some(index).filter(|&index| index >= AsmGroupFlags::FIRST_INDEX);
            self.extend_asm_group(std::mem::replace(group_index, next_group_index), index, start)?;
            return Ok(Operand::Imm(flag_word));
        }
        let operand = self.parse_operand(opcode)?;
        if let Operand::Imm(flag_word) = operand {
            self.check_asm_class_comment(AsmGroupFlags(flag_word), start)?;
        }
        match operand {
            // An implicit operand after the first may also follow the last group.
            Operand::Reg(_) if operand.is_implicit() => {}
            Operand::Reg(_) => self.extend_asm_group(*group_index, index + 1, start)?,
            _ => *group_index = group_index.filter(|&group_index| group_index + 1 == index),
        }
        Ok(operand)
    }

    /// Fails if the comment after the numeric `flags` at `offset` shows that an older release printed them. The number
    /// of a class changes with each release, so the group would get another one.
    fn check_asm_class_comment(&self, flags: AsmGroupFlags, offset: usize) -> ParseResult<()> {
        let comment = self.cursor.get_text_since(offset).split_once("/*").map_or("", |(_, comment)| comment);
        let Some(name) = comment.split_once(':').and_then(|(_, rest)| rest.split([' ', '*']).next()) else {
            return Ok(());
        };
        let has_class = |release| flags.get_reg_class(release).is_some_and(|class| class.get_tablegen_name() == name);
        // Tests often have a stale comment, which matches no release.
        if !Release::iter_all().any(|release| release < self.func.get_release() && has_class(release)) {
            return Ok(());
        }
        self.require_release(offset, has_class, format_args!("the flag word {} for the class {name}", flags.0))
    }

    /// Makes the group at `group_index`, if any, end before the operand at `end`. Errors are reported at `offset`.
    fn extend_asm_group(&mut self, group_index: Option<usize>, end: usize, offset: usize) -> ParseResult<()> {
        let Some(index) = group_index else { return Ok(()) };
        match (end - index - 1, &mut self.operands[index]) {
            (count @ 0..=AsmGroupFlags::FIELD_LIMIT, Operand::Imm(flag_word)) => {
                *flag_word = AsmGroupFlags(*flag_word).with_operand_count(count).0;
                Ok(())
            }
            _ => make_error(offset, format!("an operand group has at most {} operands", AsmGroupFlags::FIELD_LIMIT)),
        }
    }

    /// Parses optional keywords such as `sideeffect attdialect`.
    fn parse_asm_extra_info(&mut self) -> Option<i64> {
        let keywords = || EXTRA_INFO_FLAGS.iter().chain(&DIALECTS);
        let flags = std::iter::from_fn(|| keywords().find(|entry| self.cursor.consume_keyword(entry.0)));
        flags.map(|entry| entry.1).reduce(|lhs, rhs| lhs | rhs)
    }

    /// Parses an optional flag word such as `regdef:VGPR_32`, `mem:m` or `reguse tiedto:$0`.
    fn parse_asm_group_flags(&mut self) -> ParseResult<Option<AsmGroupFlags>> {
        let Some(kind) = (1..GROUP_KINDS.len()).find(|&kind| self.cursor.consume_keyword(GROUP_KINDS[kind])) else {
            return Ok(None);
        };
        let mut data = 0;
        if self.cursor.peek_byte_at(1) != b':' && self.cursor.consume_byte(b':') {
            let (start, name) = (self.cursor.position, self.cursor.take_while(is_register_byte));
            self.cursor.skip_whitespace();
            data = self.find_asm_constraint(kind, name, start)?;
        }
        let is_tied = self.cursor.consume_keyword("tiedto");
        if is_tied {
            self.cursor.expect_byte(b':')?;
            self.cursor.expect_byte(b'$')?;
            let start = self.cursor.position;
            data = self.cursor.parse_unsigned_integer()?;
            if data > AsmGroupFlags::FIELD_LIMIT {
                return make_error(start, format!("there is no operand group {data}"));
            }
        }
        Ok(Some(AsmGroupFlags::new(kind, data, is_tied)))
    }

    /// Returns the data field for the constraint `name` at `offset`, in a group of `kind`.
    fn find_asm_constraint(&self, kind: usize, name: &str, offset: usize) -> ParseResult<usize> {
        if GROUP_KINDS[kind] == "mem" {
            let number = MEMORY_CONSTRAINTS.iter().position(|&constraint| constraint == name);
            return number.map_or_else(|| make_error(offset, format!("unknown memory constraint '{name}'")), Ok);
        }
        let Some(class) = RegClass::from_name(&name.to_ascii_lowercase()) else {
            return make_error(offset, format!("unknown register class or bank '{name}'"));
        };
        self.require_release(offset, |release| class.exists_in(release), format_args!("the register class '{name}'"))?;
        Ok(class.get_llvm_number(self.func.get_release()).map_or(0, |number| number + 1))
    }
}
