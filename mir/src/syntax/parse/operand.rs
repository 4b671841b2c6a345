//! Operands other than registers and constants.

use itertools::Itertools;

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use super::register::parse_register_flag;
use crate::syntax::lexical::{DELAY_DEPENDENCIES, DELAY_SKIPS, FLOAT_PREDICATES, INT_PREDICATES};
use crate::target::{Intrinsic, Opcode, OperandFlag, PhysReg, RegMask, Release, WaitCounter, op};
use crate::{Operand, Predicate, RegFlags, SymbolKind, format_suggestion};

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn parse_operand(&mut self, opcode: Opcode) -> ParseResult<Operand> {
        match (self.cursor.peek_byte(), self.cursor.peek_byte_at(1)) {
            (b'$' | b'_', _) | (b'%', b'0'..=b'9') => self.parse_register_operand(RegFlags::empty()).map(Operand::Reg),
            (b'0'..=b'9' | b'-', _) => {
                let (value, desc) = (Operand::Imm(self.cursor.parse_signed_integer()?), self.func.get_desc(opcode));
                let is_sub_reg_index = desc.is_sub_reg_index_operand(self.operands.len());
                Ok(if is_sub_reg_index { value.import_sub_reg_index(desc.release()) } else { value })
            }
            (b'a'..=b'z', _) if parse_register_flag(self.cursor.peek_identifier()).is_some() => {
                self.parse_register_operand(RegFlags::empty()).map(Operand::Reg)
            }
            _ => self.parse_operand_slow_path(opcode),
        }
    }

    #[inline(never)]
    fn parse_operand_slow_path(&mut self, opcode: Opcode) -> ParseResult<Operand> {
        let start = self.cursor.position;
        match self.cursor.peek_byte() {
            b'%' => self.parse_percent_operand(),
            b'@' => {
                let name = self.parse_global_name()?;
                self.parse_symbol_operand(SymbolKind::Global, &name)
            }
            b'&' => {
                let name = self.parse_symbol_name("&")?.1;
                self.parse_symbol_operand(SymbolKind::External, &name)
            }
            b'<' if self.cursor.consume_prefix("<mcsymbol ") => {
                self.cursor.parse_name()?;
                self.cursor.expect_byte(b'>')?;
                self.parse_symbol_operand(SymbolKind::Label, self.cursor.get_text_since(start))
            }
            b'!' | b'<' => self.parse_metadata().map(|node| Operand::Other(self.func.intern_string(node))),
            b'.' if opcode == op::S_DELAY_ALU => self.parse_delay_alu_operand().map(Operand::Imm),
            b'.' if let Some(counters) = self.func.subtarget.get_wait_counters(opcode) => {
                self.parse_wait_counters(counters).map(Operand::Imm)
            }
            b'a'..=b'z' if opcode == op::CFI_INSTRUCTION => {
                let line = self.cursor.get_rest_of_line();
                self.cursor.consume_bytes(line.find(", debug-location").or(line.find(';')).unwrap_or(line.len()));
                Ok(Operand::Other(
                    self.func
                        .intern_string(line[..self.cursor.position - start].split(';').next().unwrap_or("").trim_end()),
                ))
            }
            byte if byte.is_ascii_alphabetic() => self.parse_keyword_operand(opcode),
            _ => self.cursor.make_expected_error("an operand"),
        }
    }

    fn parse_percent_operand(&mut self) -> ParseResult<Operand> {
        let (start, rest) = (self.cursor.position, self.cursor.get_remaining_text());
        if self.cursor.consume_prefix("%subreg.") {
            self.parse_sub_register_index().map(Operand::from)
        } else if rest.starts_with("%bb.") {
            self.parse_block_reference().map(Operand::Block)
        } else if rest.starts_with("%stack.") || rest.starts_with("%fixed-stack.") {
            self.parse_frame_index().map(Operand::Frame)
        } else if let Some(table) =
            ["%const.", "%jump-table."].iter().position(|prefix| self.cursor.consume_prefix(prefix))
        {
            self.cursor.parse_unsigned_integer::<u32>()?;
            if self.table_lengths[table] == 0 {
                return make_error(start, format!("the header does not define {}", self.cursor.get_text_since(start)));
            }
            self.parse_symbol_operand(SymbolKind::Table, self.cursor.get_text_since(start))
        } else {
            self.parse_register_operand(RegFlags::empty()).map(Operand::Reg)
        }
    }

    fn parse_keyword_operand(&mut self, opcode: Opcode) -> ParseResult<Operand> {
        let (start, keyword) = (self.cursor.position, self.cursor.lex_identifier());
        if let Some(constant) = self.parse_typed_constant(keyword)? {
            return Ok(constant);
        }
        if let Some(mask) = RegMask::from_name(keyword) {
            return Ok(Operand::RegMask(mask));
        }
        if self.cursor.peek_byte() != b'(' {
            return make_error(start, format!("expected an operand, found '{keyword}'"));
        }
        let argument = self.cursor.parse_parenthesized()?.trim();
        let make_unknown_error =
            |description: &str, hint: String| make_error(start, format!("unknown {description} '{argument}'{hint}"));
        match keyword {
            "target-flags" => {
                let Some(flag) = OperandFlag::from_name(argument) else {
                    return make_unknown_error(
                        "target flag",
                        format_suggestion(argument, OperandFlag::iter_all().map(OperandFlag::name)),
                    );
                };
                self.require_release(
                    start,
                    |release| flag.exists_in(release),
                    format_args!("the target flag '{flag}'"),
                )?;
                let is_nested = self.cursor.peek_identifier() == keyword;
                match if is_nested { None } else { Some(self.parse_operand(opcode)?) } {
                    Some(Operand::Symbol { kind, text, offset, .. }) => {
                        Ok(Operand::Symbol { kind, flag: Some(flag), text, offset })
                    }
                    Some(Operand::Imm(value)) => Ok(Operand::FlaggedImm(flag, value)),
                    _ => make_error(start, "only a symbol or an immediate can have target flags"),
                }
            }
            "intrinsic" => {
                match argument.strip_prefix('@').filter(|name| name.starts_with("llvm.")).map(get_intrinsic_base_name) {
                    Some(Some(name)) => {
                        let exists_in = |release| Intrinsic::from_name(name).is_none_or(|id| id.exists_in(release));
                        self.require_release(start, exists_in, format_args!("the intrinsic '{name}'"))?;
                        Ok(Operand::Intrinsic(self.func.intern_string(name)))
                    }
                    _ => make_unknown_error(
                        "intrinsic",
                        format_suggestion(argument.trim_start_matches('@'), Intrinsic::iter_all().map(Intrinsic::name)),
                    ),
                }
            }
            "intpred" => INT_PREDICATES
                .iter()
                .find(|entry| entry.0 == argument)
                .map_or_else(|| make_unknown_error("integer predicate", String::new()), |entry| Ok(entry.1.into())),
            "floatpred" => match FLOAT_PREDICATES.iter().position(|entry| *entry == argument) {
                Some(predicate_mask) => Ok(Predicate::Float(predicate_mask as u8).into()),
                None => make_unknown_error("floating-point predicate", String::new()),
            },
            "shufflemask" => match argument
                .split(',')
                .map(str::trim)
                .find(|element| *element != "undef" && element.parse::<i32>().is_err())
            {
                Some(element) => {
                    make_error(start, format!("expected a number or 'undef' in the mask, found '{element}'"))
                }
                None => {
                    Ok(Operand::ShuffleMask(self.func.intern_string(&argument.split(',').map(str::trim).join(", "))))
                }
            },
            "CustomRegMask" => {
                let names = argument.split(',').map(str::trim).filter(|name| !name.is_empty());
                let regs: Option<Vec<_>> = names.map(|name| PhysReg::from_name(name.strip_prefix('$')?)).collect();
                let Some(regs) = regs else { return make_unknown_error("register in", String::new()) };
                let text = format!(
                    "CustomRegMask({})",
                    regs.iter()
                        .sorted_by_key(|reg| reg.get_llvm_number(self.func.get_release()))
                        .dedup()
                        .map(|reg| format!("${reg}"))
                        .join(",")
                );
                Ok(Operand::CustomRegMask(self.func.intern_string(&text)))
            }
            "blockaddress" => self.parse_symbol_operand(SymbolKind::BlockAddress, self.cursor.get_text_since(start)),
            "target-index" => self.parse_symbol_operand(SymbolKind::TargetIndex, self.cursor.get_text_since(start)),
            "liveout" | "dbg-instr-ref" => {
                Ok(Operand::Other(self.func.intern_string(self.cursor.get_text_since(start))))
            }
            _ => make_error(start, format!("expected an operand, found '{keyword}'")),
        }
    }

    /// Parses the optional offset after the symbol `canonical_name`, and returns the operand.
    fn parse_symbol_operand(&mut self, kind: SymbolKind, canonical_name: &str) -> ParseResult<Operand> {
        Ok(Operand::Symbol {
            kind,
            flag: None,
            text: self.func.intern_string(canonical_name),
            offset: self.cursor.parse_offset()?,
        })
    }

    /// Parses an immediate such as `.Vmcnt_0_Lgkmcnt_1` or `.AllOff`, whose fields are `counters`.
    fn parse_wait_counters(&mut self, counters: impl Iterator<Item = WaitCounter> + Clone) -> ParseResult<i64> {
        let (start, token) = (self.cursor.position, self.cursor.lex_identifier());
        self.require_release(start, Release::has_symbolic_wait_counters, format_args!("the operand '{token}'"))?;
        let all_off = counters.clone().fold(0, |immediate, counter| immediate | i64::from(counter.mask));
        if token == ".AllOff" {
            return Ok(all_off);
        }
        let parts: Vec<&str> = token[1..].split('_').collect();
        let insert_counter = |immediate, pair: &[&str]| {
            let counter = counters.clone().find(|counter| counter.name == pair[0])?;
            counter.insert_count(immediate, pair.get(1)?.parse().ok()?)
        };
        parts.chunks(2).try_fold(all_off, insert_counter).map_or_else(
            || {
                let limits =
                    counters.clone().map(|counter| format!("{}_{}", counter.name, counter.get_max_count())).join("_");
                make_error(start, format!("expected .AllOff, or counts up to .{limits}, found '{token}'"))
            },
            Ok,
        )
    }

    /// Parses the symbolic form of the operand of `S_DELAY_ALU`.
    fn parse_delay_alu_operand(&mut self) -> ParseResult<i64> {
        let (start, token) = (self.cursor.position, self.cursor.lex_identifier());
        let find_field_value =
            |names: &[&str], name: &str| names.iter().position(|entry| *entry == name).map(|value| value as i64);
        let value = token.strip_prefix(".id0_").and_then(|fields| {
            let (first, rest) = fields.split_once("_skip_").unwrap_or((fields, "SAME_id1_NONE"));
            let (skip, second) = rest.split_once("_id1_")?;
            Some(
                find_field_value(&DELAY_DEPENDENCIES, first)?
                    | find_field_value(&DELAY_SKIPS, skip)? << 4
                    | find_field_value(&DELAY_DEPENDENCIES, second)? << 7,
            )
        });
        value
            .map_or_else(|| make_error(start, format!("expected a delay such as .id0_VALU_DEP_1, found '{token}'")), Ok)
    }
}

/// Returns `name` without its type suffixes, or `None` if it is an unknown `llvm.amdgcn` intrinsic. Other intrinsics
/// are returned unchanged.
fn get_intrinsic_base_name(name: &str) -> Option<&str> {
    if !name.starts_with("llvm.amdgcn.") {
        return Some(name);
    }
    std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
        .find(|name| Intrinsic::from_name(name).is_some())
}
