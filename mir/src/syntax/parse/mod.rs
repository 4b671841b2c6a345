//! The parser for one function's document.

mod block;
mod constant;
mod cursor;
mod document_index;
mod error;
mod frame;
mod function_info;
mod header;
mod inline_asm;
mod instr;
mod memory;
mod numbering;
mod operand;
mod parser;
mod reference;
mod register;
mod schema;
mod vreg_table;
mod yaml;

use super::document::{Document, count_newlines};
use super::ir_module::IrModule;
use super::paste_artifacts::explain_syntax_error;
use super::target_options::TargetOptions;
use crate::target::{Release, TargetError};
use crate::{Diagnostic, Function};
use document_index::{DocumentIndex, FieldKind};
use error::ParseError;
use function_info::format_unnamed_function;
pub(crate) use function_info::parse_printed_function_info;
use numbering::InputNumbering;
use parser::Parser;

pub(super) fn parse_document_name(document: Document) -> Option<String> {
    let document_index = DocumentIndex::new(document).ok()?;
    let name = document_index.get_scalar(document_index.find_field(FieldKind::Name)?).ok()?;
    Some(document.ir_number.map_or_else(|| name.decode_string().into_owned(), format_unnamed_function))
}

pub(super) fn parse_document<'s>(
    document: Document<'s>,
    module: Option<&IrModule<'s>>,
    target: &TargetOptions,
) -> Result<Function, Diagnostic> {
    run_parser(document, module, target).map(|parser| parser.func)
}

pub(super) fn parse_input_numbering<'s>(
    document: Document<'s>,
    module: Option<&IrModule<'s>>,
    target: &TargetOptions,
) -> Option<InputNumbering> {
    run_parser(document, module, target).ok().map(|parser| parser.collect_input_numbering())
}

fn run_parser<'s, 'm>(
    document: Document<'s>,
    module: Option<&'m IrModule<'s>>,
    target: &TargetOptions,
) -> Result<Parser<'s, 'm>, Diagnostic> {
    let is_from_module = target.triple.is_none() || target.is_fallback;
    let module_triple = module.filter(|_| is_from_module).map(|module| module.parse_triple(target.release));
    let triple = module_triple.transpose()?.flatten().or(target.triple).unwrap_or_default();
    let parse = || {
        let document_index = DocumentIndex::new(document)?;
        let (func, ir_function) =
            function_info::create_empty_function(&document_index, document.ir_number, module, target, triple)?;
        let mut parser = Parser::new(document.text, func, module, ir_function);
        let blocks = parser.declare_blocks(&document_index)?;
        parser.parse_header(&document_index)?;
        parser.parse_frame_registers(&document_index)?;
        parser.parse_body(&document_index, &blocks)?;
        parser.check_vregs_declared()?;
        parser.compute_function_properties(&document_index)?;
        Ok(parser)
    };
    let parser = parse().map_err(|error: Box<ParseError>| {
        let ParseError { offset, message, accepting_release } = *error;
        let before = &document.text[..document.text.floor_char_boundary(offset)];
        let column = before.len() - before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = document.text[before.len() - column..].lines().next().unwrap_or("");
        let message = explain_syntax_error(document.text, line).map_or(message, str::to_owned);
        Diagnostic {
            line: document.first_line + count_newlines(before),
            column: Some(column as u32),
            message,
            accepting_release,
        }
    })?;
    // An older release would ignore the attribute, and assume the wrong floating-point mode.
    if !target.release.has_denormal_fpenv() && parser.func.info.find_denormal_fpenv().is_some() {
        let subject = "the attribute 'denormal_fpenv'";
        let line = module.and_then(IrModule::find_denormal_fpenv_line).unwrap_or(parser.func.line);
        return Err(TargetError::from_release_mismatch(target.release, Release::has_denormal_fpenv, subject)
            .to_diagnostic(line));
    }
    Ok(parser)
}
