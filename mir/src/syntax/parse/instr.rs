//! Instructions.

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use super::register::parse_register_flag;
use crate::syntax::lexical::INSTR_FLAGS;
use crate::target::{Flag, Opcode, PhysReg, Release, op, reg};
use crate::{Annotations, BlockId, InsertPoint, InstrFlags, Operand, RegFlags, format_suggestion};

/// The keywords that can follow the operands, other than `mmra` and `debug-location`.
const OTHER_ANNOTATIONS: [&str; 7] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "cfi-type",
    "deactivation-symbol",
    "debug-instr-number",
];

impl Parser<'_, '_> {
    /// Parses an instruction, and appends it to `block`.
    pub(super) fn parse_instr(&mut self, block: BlockId, mut flags: InstrFlags, line: u32) -> ParseResult<()> {
        self.operands.clear();
        self.parse_explicit_defs()?;
        while self.cursor.peek_byte().is_ascii_lowercase()
            && let Some(entry) = INSTR_FLAGS.iter().find(|entry| self.cursor.consume_keyword(entry.0))
        {
            flags |= entry.1;
        }
        let start = self.cursor.position;
        let opcode = self.parse_opcode()?;

        let mut annotations = Annotations::default();
        let (is_inline_asm, mut asm_group_index, mut has_tied_operands) = (opcode.is_inline_asm(), None, false);
        while !self.is_at_end_of_operands() {
            if !(self.cursor.peek_byte().is_ascii_lowercase() && self.parse_annotation(&mut annotations)?) {
                let operand = if is_inline_asm {
                    self.parse_asm_operand(opcode, &mut asm_group_index)?
                } else {
                    self.parse_operand(opcode)?
                };
                has_tied_operands |= operand.as_reg().is_some_and(|operand| operand.tied.is_some());
                self.push_operand(opcode, operand);
            }
            if !self.cursor.consume_byte(b',') && !self.is_at_end_of_operands() {
                return self.cursor.make_expected_error("',' or the end of the instruction");
            }
        }
        self.memory_operands.clear();
        if self.cursor.consume_prefix("::") {
            self.cursor.skip_whitespace();
            self.parse_memory_operands()?;
        }
        self.check_operand_count(opcode, start)?;
        self.check_implicit_operands(opcode, start)?;
        let desc = self.func.get_desc(opcode);
        for (operand, info) in self.operands.iter_mut().zip(desc.iter_operands()).take(desc.get_def_count()) {
            if let Operand::Reg(def) = operand
                && info.is_early_clobber()
            {
                def.flags |= RegFlags::EARLY_CLOBBER;
            }
        }
        if has_tied_operands {
            self.check_tied_operands(start)?;
        }

        let id = self.func.insert_instr_verbatim(InsertPoint::End(block), opcode, flags, &self.operands, line);
        if !self.memory_operands.is_empty() || annotations != Annotations::default() {
            self.func.set_annotations(id, annotations, &self.memory_operands);
        }
        Ok(())
    }

    #[inline]
    fn is_at_end_of_operands(&self) -> bool {
        matches!((self.cursor.peek_byte(), self.cursor.peek_byte_at(1)), (b'\n' | b'{', _) | (b':', b':'))
    }

    /// Parses the defs before `=`, if any.
    #[inline]
    fn parse_explicit_defs(&mut self) -> ParseResult<()> {
        match self.cursor.peek_byte() {
            b'%' | b'$' | b'_' => {}
            b'a'..=b'z' if parse_register_flag(self.cursor.peek_identifier()).is_some() => {}
            _ => return Ok(()),
        }
        loop {
            let def = self.parse_register_operand(RegFlags::DEF)?;
            self.operands.push(def.into());
            if !self.cursor.consume_byte(b',') {
                return self.cursor.expect_byte(b'=');
            }
        }
    }

    #[inline]
    fn parse_opcode(&mut self) -> ParseResult<Opcode> {
        let (start, name) = (self.cursor.position, self.cursor.lex_identifier());
        match Opcode::from_name(name) {
            Some(opcode) => self
                .require_release(start, |release| opcode.exists_in(release), format_args!("the opcode '{name}'"))
                .map(|()| opcode),
            None if name.is_empty() => self.cursor.make_expected_error("an instruction"),
            None if matches!(name, "successors" | "liveins") => {
                make_error(start, format!("'{name}:' must come before the instructions of its block"))
            }
            None => make_error(
                start,
                format!("unknown opcode '{name}'{}", format_suggestion(name, Opcode::iter_all().map(Opcode::name))),
            ),
        }
    }

    /// Appends `operand`, keeping explicit operands before implicit ones. Inline assembly keeps its source order.
    #[inline]
    fn push_operand(&mut self, opcode: Opcode, operand: Operand) {
        if operand.is_implicit()
            || !self.operands.last().is_some_and(|last| last.is_implicit())
            || opcode.is_inline_asm()
        {
            self.operands.push(operand);
        } else {
            let explicit_count =
                self.operands.iter().rposition(|operand| !operand.is_implicit()).map_or(0, |last| last + 1);
            self.operands.insert(explicit_count, operand);
        }
    }

    /// Parses an optional annotation into `annotations`. Returns true if there was one.
    #[inline]
    fn parse_annotation(&mut self, annotations: &mut Annotations) -> ParseResult<bool> {
        if !matches!(self.cursor.peek_byte(), b'c' | b'd' | b'h' | b'm' | b'p') {
            return Ok(false);
        }
        let start = self.cursor.position;
        for (keyword, slot) in [("debug-location", &mut annotations.debug_location), ("mmra", &mut annotations.mmra)] {
            if self.cursor.consume_keyword(keyword) {
                let node = self.parse_metadata()?;
                *slot = Some(self.func.intern_string(node));
                return Ok(true);
            }
        }
        if !OTHER_ANNOTATIONS.iter().any(|keyword| self.cursor.consume_keyword(keyword)) {
            return Ok(false);
        }
        self.parse_operand(op::COPY)?;
        let existing_text =
            annotations.unparsed.map(|text| self.func.get_string(text).to_owned() + ", ").unwrap_or_default();
        let text = self.cursor.get_text_since(start);
        if text.starts_with("debug-instr-number") {
            annotations.debug_number = Some(self.func.intern_string(text));
        } else {
            annotations.unparsed = Some(self.func.intern_string(&(existing_text + text)));
        }
        Ok(true)
    }

    /// Fails if the number of explicit operands is wrong, but right for another release. The verifier reports any other
    /// wrong number.
    #[inline]
    fn check_operand_count(&self, opcode: Opcode, offset: usize) -> ParseResult<()> {
        let count = self.operands.iter().rposition(|operand| !operand.is_implicit()).map_or(0, |last| last + 1);
        let has_count = |release| opcode.exists_in(release) && opcode.get_desc(release).get_operand_count() == count;
        if has_count(self.func.get_release())
            || opcode.has_property(Flag::Variadic)
            || !Release::iter_all().any(has_count)
        {
            return Ok(());
        }
        self.require_release(offset, has_count, format_args!("{opcode} with {count} explicit operands"))
    }

    /// Checks that the implicit operands of the descriptor are present, and narrows implicit VCC to VCC_LO in wave32.
    #[inline]
    fn check_implicit_operands(&mut self, opcode: Opcode, offset: usize) -> ParseResult<()> {
        let vcc = self.func.subtarget.get_vcc();
        let narrow_vcc = |reg: PhysReg| if reg == reg::VCC { vcc } else { reg };
        self.func.narrow_implicit_vcc(opcode, &mut self.operands);
        // A call may have any implicit operands.
        if opcode.has_property(Flag::Call) {
            return Ok(());
        }
        let desc = self.func.get_desc(opcode);
        let defs = desc.iter_implicit_defs().map(|reg| (reg, true));
        for (reg, is_def) in defs.chain(desc.iter_implicit_uses().map(|reg| (reg, false))) {
            let mut operands = self.operands.iter().rev().filter_map(|operand| operand.as_reg());
            if !operands.any(|operand| {
                operand.is_def() == is_def && operand.reg.as_phys_reg().map(narrow_vcc) == Some(narrow_vcc(reg))
            }) {
                return make_error(
                    offset,
                    format!("{opcode} is missing the operand 'implicit{} ${reg}'", if is_def { "-def" } else { "" }),
                );
            }
        }
        Ok(())
    }

    fn check_tied_operands(&self, offset: usize) -> ParseResult<()> {
        let mut is_tied = [false; 256];
        for def in self.operands.iter().filter_map(|operand| operand.as_reg()?.tied).map(usize::from) {
            if !self.operands.get(def).and_then(|operand| operand.as_reg()).is_some_and(|operand| operand.is_def()) {
                return make_error(offset, format!("'tied-def {def}' does not refer to a def"));
            }
            if std::mem::replace(&mut is_tied[def], true) {
                return make_error(offset, format!("operand {def} is tied twice"));
            }
        }
        Ok(())
    }
}
