//! The top-level fields of a function's document.

use std::ops::Range;

use itertools::Itertools;

use super::document_index::{DocumentIndex, FieldKind, HeaderField};
use super::error::{ParseResult, make_error};
use super::parser::Parser;
use super::schema::{FRAME_INFO, MACHINE_FUNCTION_INFO, check_key_release, check_mapping};
use super::yaml::check_brackets;
use crate::syntax::print::print_frame_index;
use crate::syntax::release_keys::{MARKER_KEY, find_key_predicate};
use crate::{HeaderSegment, Properties, StackObject};

/// A replacement for a range of the header's text.
enum Patch {
    Delete,
    Text(String),
    Segment(HeaderSegment),
}

type Patches = Vec<(Range<usize>, Patch)>;

impl<'s> Parser<'s, '_> {
    /// Parses the header, and stores its text for the printer.
    pub(super) fn parse_header(&mut self, document_index: &DocumentIndex<'s>) -> ParseResult<()> {
        let mut patches: Patches =
            document_index.omitted_ranges.iter().map(|range| (range.clone(), Patch::Delete)).collect();
        // Virtual registers are numbered by first reference. These two fields count first, wherever they appear.
        if let Some(field) = document_index.find_field(FieldKind::Registers) {
            self.parse_register_list(document_index, field)?;
        }
        if let Some(field) = document_index.find_field(FieldKind::LiveIns) {
            self.parse_function_live_ins(document_index, field, &mut patches)?;
        }
        for field in
            document_index.fields.iter().filter(|field| matches!(field.kind, FieldKind::Stack | FieldKind::FixedStack))
        {
            self.parse_stack_objects(document_index, field, &mut patches)?;
        }

        let release = self.func.get_release();
        let mut has_registers_segment = document_index.find_field(FieldKind::Registers).is_some();
        for field in &document_index.fields {
            let is_simple = matches!(
                field.kind,
                FieldKind::Name
                    | FieldKind::Alignment
                    | FieldKind::Boolean
                    | FieldKind::ExplicitProperty(_)
                    | FieldKind::ComputedProperty(_)
            );
            if !is_simple
                && !matches!(
                    field.kind,
                    FieldKind::Registers | FieldKind::Body | FieldKind::FrameInfo | FieldKind::MachineFunctionInfo
                )
            {
                check_brackets(document_index.text, field.value_range.clone())?;
            }
            if !is_simple && !std::mem::replace(&mut has_registers_segment, true) {
                patches
                    .push((field.full_range.start..field.full_range.start, Patch::Segment(HeaderSegment::Registers)));
            }
            match field.kind {
                FieldKind::Name | FieldKind::Body => patches.push((field.full_range.clone(), Patch::Delete)),
                FieldKind::Registers => {
                    patches.push((field.full_range.clone(), Patch::Segment(HeaderSegment::Registers)))
                }
                FieldKind::Alignment => drop(document_index.get_scalar(field)?.parse_number::<u64>()?),
                FieldKind::Boolean => drop(document_index.get_scalar(field)?.parse_boolean()?),
                FieldKind::ExplicitProperty(property) => {
                    self.func.set_property(property, document_index.get_scalar(field)?.parse_boolean()?)
                }
                FieldKind::ComputedProperty(property) => patches
                    .push((document_index.get_scalar(field)?.range, Patch::Segment(HeaderSegment::Property(property)))),
                FieldKind::LiveIns | FieldKind::Stack | FieldKind::FixedStack | FieldKind::CalleeSavedRegisters => {}
                FieldKind::Table(table) => {
                    self.table_lengths[table] =
                        document_index.iter_scalars(field).filter(|scalar| scalar.key == "id").count();
                    self.renumber_references(document_index, field, &mut patches)?;
                }
                FieldKind::FrameInfo => {
                    check_mapping(document_index.text, field.value_range.clone(), FRAME_INFO, release)?;
                    self.renumber_references(document_index, field, &mut patches)?;
                }
                FieldKind::MachineFunctionInfo => {
                    check_mapping(document_index.text, field.value_range.clone(), MACHINE_FUNCTION_INFO, release)?;
                    self.parse_machine_function_info(document_index, field)?;
                    self.renumber_references(document_index, field, &mut patches)?;
                }
                FieldKind::Structure => {
                    check_key_release(release, document_index.get_key(field), field.full_range.start)?;
                    self.renumber_references(document_index, field, &mut patches)?;
                }
            }
        }
        if !has_registers_segment {
            patches
                .push((document_index.text.len()..document_index.text.len(), Patch::Segment(HeaderSegment::Registers)));
        }
        let shows_release = |field: &HeaderField| {
            let is_mapping = matches!(field.kind, FieldKind::FrameInfo | FieldKind::MachineFunctionInfo);
            document_index.get_key(field) == MARKER_KEY.0
                || is_mapping
                    && document_index.iter_scalars(field).any(|scalar| find_key_predicate(scalar.key).is_some())
        };
        self.func.header_mut().shows_release = MARKER_KEY.1(release) && document_index.fields.iter().any(shows_release);
        self.store_header(document_index, patches);
        Ok(())
    }

    fn store_header(&mut self, document_index: &DocumentIndex, mut patches: Patches) {
        patches.sort_by_key(|(range, _)| (range.start, range.end));
        let end = document_index.text.len();
        // The entire document may be indented. Strip that indentation, because the text that the printer adds has none.
        let indent =
            document_index.text[document_index.get_start_offset()..].bytes().take_while(|&byte| byte == b' ').count();
        let mut start = 0;
        for (range, patch) in patches.into_iter().chain([(end..end, Patch::Delete)]) {
            let mut text = std::borrow::Cow::from(document_index.text.get(start..range.start).unwrap_or(""));
            if indent > 0 || memchr::memchr(b'\r', text.as_bytes()).is_some() {
                let (indentation, starts_line) = (" ".repeat(indent), document_index.text[..start].ends_with('\n'));
                let rest = text.strip_prefix(&indentation).filter(|_| starts_line).unwrap_or(&text);
                text = rest.replace('\r', "").replace(&format!("\n{indentation}"), "\n").into();
            }
            if range.start == end && !text.is_empty() && !text.ends_with('\n') {
                text += "\n";
            }
            if let Patch::Text(replacement) = &patch {
                text += replacement.as_str();
            }
            if !text.is_empty() {
                let text = self.func.store_string(&text);
                self.func.header_mut().segments.push(HeaderSegment::Text(text));
            }
            if let Patch::Segment(segment) = patch {
                self.func.header_mut().segments.push(segment);
            }
            start = start.max(range.end);
        }
    }

    fn parse_function_live_ins(
        &mut self,
        document_index: &DocumentIndex<'s>,
        field: &HeaderField,
        patches: &mut Patches,
    ) -> ParseResult<()> {
        for (_, entry) in &document_index.iter_scalars(field).chunk_by(|scalar| scalar.entry_number) {
            let (mut reg, mut vreg) = (None, None);
            for scalar in entry {
                match scalar.key {
                    "reg" => {
                        reg = Some(self.parse_embedded_value(document_index, &scalar, Self::parse_physical_register)?)
                    }
                    "virtual-reg" if scalar.text.is_empty() => {}
                    "virtual-reg" => {
                        let parsed_vreg =
                            self.parse_embedded_value(document_index, &scalar, Self::parse_virtual_register)?;
                        patches.push((scalar.range, Patch::Segment(HeaderSegment::VReg(parsed_vreg))));
                        vreg = Some(parsed_vreg);
                    }
                    _ => {
                        return make_error(
                            scalar.range.start,
                            "expected an entry like { reg: '$vgpr0', virtual-reg: '%0' }",
                        );
                    }
                }
            }
            let Some(reg) = reg else {
                return make_error(field.value_range.start, "an entry of 'liveins:' has no 'reg'");
            };
            self.func.info_mut().live_ins.push((reg, vreg));
        }
        Ok(())
    }

    /// Parses `stack:` or `fixedStack:`. Like llc, numbers the objects by position, and fixed objects in reverse.
    fn parse_stack_objects(
        &mut self,
        document_index: &DocumentIndex<'s>,
        field: &HeaderField,
        patches: &mut Patches,
    ) -> ParseResult<()> {
        let is_fixed = field.kind == FieldKind::FixedStack;
        let object_count = document_index.iter_scalars(field).last().map_or(0, |scalar| scalar.entry_number);
        for (position, (_, entry)) in
            (&document_index.iter_scalars(field).chunk_by(|scalar| scalar.entry_number)).into_iter().enumerate()
        {
            let (mut object, mut offset) = (StackObject::default(), 0);
            for scalar in entry {
                match scalar.key {
                    "id" => {
                        let number = if is_fixed { object_count.saturating_sub(position + 1) } else { position } as u32;
                        let numbers = if is_fixed { &mut self.fixed_stack_slots } else { &mut self.stack_slots };
                        if numbers.insert(scalar.parse_number()?, number).is_some() {
                            return make_error(
                                scalar.range.start,
                                format!("redefinition of stack object {}", scalar.text),
                            );
                        }
                        patches.push((scalar.range, Patch::Text(number.to_string())));
                    }
                    "name" if !scalar.text.is_empty() => {
                        object.name = Some(self.func.intern_string(&scalar.decode_string()))
                    }
                    "offset" if is_fixed => offset = scalar.parse_number()?,
                    "size" => object.size = scalar.parse_number()?,
                    "alignment" => object.alignment = scalar.parse_number()?,
                    _ => {}
                }
            }
            self.func.info_mut().stack.extend((!is_fixed).then_some(object));
            self.func.info_mut().fixed_offsets.extend(is_fixed.then_some(offset));
        }
        if is_fixed {
            self.func.info_mut().fixed_offsets.reverse();
        }
        Ok(())
    }

    fn renumber_references(
        &mut self,
        document_index: &DocumentIndex<'s>,
        field: &HeaderField,
        patches: &mut Patches,
    ) -> ParseResult<()> {
        let text = &document_index.text[field.value_range.clone()];
        if memchr::memchr(b'%', text.as_bytes()).is_none() && !(text.len() > 16 && text.contains("bb: ")) {
            return Ok(());
        }
        for scalar in document_index.iter_scalars(field) {
            if scalar.key == "bb" {
                let block = self.get_block_by_number(scalar.parse_number()?, scalar.range.start)?;
                patches.push((scalar.range, Patch::Segment(HeaderSegment::Block(block))));
            } else if scalar.text.starts_with("%bb.") {
                let block = self.parse_embedded_value(document_index, &scalar, Self::parse_block_reference)?;
                patches.push((
                    scalar.range.start + "%bb.".len()..scalar.range.end,
                    Patch::Segment(HeaderSegment::Block(block)),
                ));
            } else if scalar.text.starts_with("%stack.") || scalar.text.starts_with("%fixed-stack.") {
                let (index, mut formatted_index) =
                    (self.parse_embedded_value(document_index, &scalar, Self::parse_frame_index)?, String::new());
                print_frame_index(&self.func, index, &mut formatted_index);
                patches.push((scalar.range, Patch::Text(formatted_index)));
            }
        }
        Ok(())
    }

    /// Computes `noPhis`, `isSSA` and `noVRegs` from the body, and rejects a header that incorrectly sets one to true.
    pub(super) fn compute_function_properties(&mut self, document_index: &DocumentIndex) -> ParseResult<()> {
        let func = &self.func;
        let find_non_ssa_def = |vreg| {
            let is_subreg_def =
                |&operand_ref: &_| func.get_operand(operand_ref).as_reg().is_some_and(|def| !def.sub.is_none());
            if func.count_defs(vreg) > 1 {
                func.iter_defs(vreg).last()
            } else {
                func.iter_defs(vreg).find(is_subreg_def)
            }
        };
        let non_ssa_def_line =
            func.iter_vregs().find_map(find_non_ssa_def).map(|operand_ref| func.get_instr(operand_ref.instr).line());
        let computed_properties = [
            (Properties::NO_PHIS, func.properties.contains(Properties::NO_PHIS), "the function has a PHI"),
            (
                Properties::SSA,
                non_ssa_def_line.is_none(),
                "this instruction redefines a virtual register or defines a subregister",
            ),
            (Properties::NO_VREGS, func.iter_vregs().len() == 0, "the function has virtual registers"),
        ];
        for (property, computed_value, violation) in computed_properties {
            let field = document_index.find_field(FieldKind::ComputedProperty(property));
            let explicit_value = field.map(|field| document_index.get_scalar(field)?.parse_boolean()).transpose()?;
            if let Some(field) = field.filter(|_| explicit_value == Some(true) && !computed_value) {
                let error_offset = non_ssa_def_line
                    .filter(|_| property == Properties::SSA)
                    .and_then(|line| document_index.find_line_start(line));
                let key = document_index.get_key(field);
                return make_error(
                    error_offset.unwrap_or(field.full_range.start),
                    format!("'{key}' is true, but {violation}"),
                );
            }
            self.func.set_property(property, explicit_value.unwrap_or(computed_value));
        }
        Ok(())
    }
}
