//! The state of the parser. The sibling modules add a method for each production.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::document_index::DocumentIndex;
use super::error::{ParseResult, require_release};
use super::vreg_table::VRegTable;
use super::yaml::Scalar;
use crate::syntax::ir_module::{IrFunction, IrModule, LocalSymbols};
use crate::target::Release;
use crate::{BlockId, Function, MemOperand, Operand};

/// The state for parsing one function.
pub(super) struct Parser<'s, 'm> {
    pub(super) cursor: Cursor<'s>,
    pub(super) func: Function,
    pub(super) module: Option<&'m IrModule<'s>>,
    pub(super) ir_function: Option<IrFunction<'s>>,
    locals: OnceCell<LocalSymbols<'s>>,
    pub(super) vregs: VRegTable<'s>,
    /// Blocks and stack objects, keyed by their numbers in the input, which may be sparse.
    pub(super) blocks: FxHashMap<u32, BlockId>,
    pub(super) stack_slots: FxHashMap<u32, u32>,
    pub(super) fixed_stack_slots: FxHashMap<u32, u32>,
    /// The lengths of `constants:` and `jumpTable:`.
    pub(super) table_lengths: [usize; 2],
    /// Buffers that are reused for every instruction.
    pub(super) operands: Vec<Operand>,
    pub(super) memory_operands: Vec<MemOperand>,
}

impl<'s, 'm> Parser<'s, 'm> {
    /// Creates a parser that fills the empty function `func` from the document `text`.
    pub(super) fn new(
        text: &'s str,
        func: Function,
        module: Option<&'m IrModule<'s>>,
        ir_function: Option<IrFunction<'s>>,
    ) -> Self {
        Parser {
            cursor: Cursor::new(text),
            func,
            module,
            ir_function,
            locals: OnceCell::new(),
            vregs: VRegTable::new(text.len()),
            blocks: FxHashMap::default(),
            stack_slots: FxHashMap::default(),
            fixed_stack_slots: FxHashMap::default(),
            table_lengths: [0; 2],
            operands: Vec::new(),
            memory_operands: Vec::new(),
        }
    }

    /// Fails at `offset` unless `is_supported` holds for the function's release. `subject` describes the text there.
    #[inline]
    pub(super) fn require_release(
        &self,
        offset: usize,
        is_supported: impl Fn(Release) -> bool,
        subject: std::fmt::Arguments,
    ) -> ParseResult<()> {
        require_release(self.func.get_release(), offset, is_supported, subject)
    }

    /// Returns the symbol table of the IR function, if there is one. It is built on first use.
    pub(super) fn get_locals(&self) -> Option<&LocalSymbols<'s>> {
        self.ir_function.map(|function| self.locals.get_or_init(|| function.collect_locals()))
    }

    /// Parses `scalar`, which contains body syntax, with `parse_value`.
    pub(super) fn parse_embedded_value<T>(
        &mut self,
        document_index: &DocumentIndex<'s>,
        scalar: &Scalar,
        parse_value: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<T> {
        self.cursor = Cursor::from_range(document_index.text, scalar.range.clone());
        let value = parse_value(self)?;
        if self.cursor.is_at_end() { Ok(value) } else { self.cursor.make_expected_error("the end of the string") }
    }
}
