//! A `.mir` file: an optional IR module, followed by one YAML document per function.

use super::document::{Document, count_newlines, iter_documents, iter_lines};
use super::ir_module::IrModule;
use super::parse::{parse_document, parse_document_name, parse_input_numbering};
use super::paste_artifacts::find_indented_document;
use super::release_keys::{ReleasePredicate, iter_printed_keys};
use super::target_options::TargetOptions;
use crate::target::Release;
use crate::{Diagnostic, Function};

/// A file whose documents have been located but not yet parsed.
pub struct MirFile<'s> {
    module: Option<IrModule<'s>>,
    functions: Vec<Document<'s>>,
}

/// Indices and counts within a function are 32-bit integers.
const MAX_FILE_BYTES: usize = 2 << 30;

impl<'s> MirFile<'s> {
    /// Splits `text` into documents, and indexes the IR module.
    pub fn split_documents(text: &'s str) -> Result<MirFile<'s>, Diagnostic> {
        if text.len() > MAX_FILE_BYTES {
            return Err(Diagnostic::from_line(0, "the file size exceeds the limit of 2 GiB"));
        }
        if !text.contains('\n') && text.trim_end().contains('\r') {
            return Err(Diagnostic::from_line(0, "the lines end in CR alone; save the file with LF or CRLF"));
        }
        let mut file = MirFile { module: None, functions: Vec::new() };
        for document in iter_documents(text.strip_prefix('\u{feff}').unwrap_or(text)) {
            let is_content = |(_, line): &(usize, &str)| !matches!(line.trim_start().bytes().next(), None | Some(b'#'));
            let Some((offset, first_content_line)) = iter_lines(document.text).find(is_content) else { continue };
            if !first_content_line.trim_start().starts_with('|') {
                file.functions.push(document);
                continue;
            }
            let (before, text) = document.text.split_at(offset + first_content_line.len());
            let first_line = document.first_line + count_newlines(before);
            if file.module.is_some() || !file.functions.is_empty() {
                return Err(Diagnostic::from_line(
                    first_line,
                    "an IR module can only be the first document of the file",
                ));
            }
            if let Some((offset, message)) = find_indented_document(text) {
                return Err(Diagnostic::from_line(first_line + count_newlines(&text[..offset]), message));
            }
            file.module = Some(IrModule::build_index(Document { text, first_line, ir_number: None })?);
        }
        if file.module.is_none() && file.functions.is_empty() {
            return Err(Diagnostic::from_line(0, "the file is empty: it has no machine function and no IR module"));
        }
        if let Some(module) = file.module.as_ref().filter(|module| !module.unnamed_functions.is_empty()) {
            let unnamed = file
                .functions
                .iter_mut()
                .filter(|document| parse_document_name(**document).is_some_and(|name| name.is_empty()));
            unnamed.zip(&module.unnamed_functions).for_each(|(document, number)| document.ir_number = Some(number));
        }
        Ok(file)
    }

    /// Returns the number of machine functions.
    pub fn count_functions(&self) -> usize {
        self.functions.len()
    }

    /// Returns the size in bytes of the text of function `index`, as an estimate of the cost of processing it.
    pub fn get_function_size(&self, index: usize) -> usize {
        self.functions[index].text.len()
    }

    /// Returns the name of function `index`, or `None` if its header does not parse.
    pub fn parse_function_name(&self, index: usize) -> Option<String> {
        parse_document_name(self.functions[index])
    }

    /// Removes each function for whose index `should_keep` returns false. The IR module is unchanged.
    pub fn retain_functions(&mut self, should_keep: impl Fn(usize) -> bool) {
        let mut indices = 0..;
        self.functions.retain(|_| indices.next().is_some_and(&should_keep));
    }

    /// Iterates over the line and the predicate of each key in the first function that only some releases have. For a
    /// file that llc printed, this identifies the release without parsing.
    pub fn iter_release_keys(&self) -> impl Iterator<Item = (u32, ReleasePredicate)> {
        self.functions.first().into_iter().flat_map(|&document| iter_printed_keys(document))
    }

    /// Returns the line of the first `"denormal-fp-math"` attribute, if `release` ignores it.
    pub fn find_ignored_denormal_attribute(&self, release: Release) -> Option<u32> {
        self.module.as_ref().filter(|_| release.has_denormal_fpenv())?.find_line("\"denormal-fp-math")
    }

    /// Parses function `index`. Does not run the verifier.
    pub fn parse_function(&self, index: usize, target: &TargetOptions) -> Result<Function, Diagnostic> {
        parse_document(self.functions[index], self.module.as_ref(), target)
    }

    /// Rewrites `diagnostics` about the unmodified function `index` to use the register and block numbers of the input
    /// text.
    pub fn restore_input_numbering(&self, index: usize, target: &TargetOptions, diagnostics: &mut [Diagnostic]) {
        if let Some(numbers) = parse_input_numbering(self.functions[index], self.module.as_ref(), target) {
            diagnostics
                .iter_mut()
                .for_each(|diagnostic| diagnostic.message = numbers.renumber_message(&diagnostic.message));
        }
    }

    /// Iterates over the names of the functions that the IR module defines, as it spells them but without quotes.
    pub fn iter_ir_definition_names(&self) -> impl Iterator<Item = &'s str> {
        self.module.iter().flat_map(IrModule::iter_definition_names)
    }

    /// Returns true if there is an IR module and each of its definitions has a `target-cpu` attribute.
    pub fn has_cpu_for_all_functions(&self) -> bool {
        self.module.as_ref().is_some_and(IrModule::has_cpu_for_all_functions)
    }

    /// Appends the document of the IR module, if any, to `out`.
    pub fn print_module(&self, out: &mut String) {
        if let Some(module) = &self.module {
            module.print_document(out);
        }
    }
}

/// Parses all functions of `text` sequentially.
pub fn parse_functions(text: &str, target: &TargetOptions) -> Result<Vec<Function>, Diagnostic> {
    let file = MirFile::split_documents(text)?;
    (0..file.count_functions()).map(|index| file.parse_function(index, target)).collect()
}
