//! The embedded IR module. It is passed through as text; only the properties that machine functions need are extracted.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::document::{Document, count_newlines, iter_lines};
use super::lexical::{escape_bytes, is_name_byte};
use crate::target::{Release, Triple};
use crate::{CallingConv, Diagnostic};

pub(super) struct IrModule<'s> {
    text: &'s str,
    first_line: u32,
    denormal_fpenv_line: OnceLock<Option<u32>>,
    /// The target triple and its line number.
    triple: Option<(&'s str, u32)>,
    /// The line that declares each global, keyed by its name without `@` and quotes.
    globals: FxHashMap<&'s str, &'s str>,
    functions: FxHashMap<&'s str, IrFunction<'s>>,
    /// The numbers of the unnamed function definitions, in order.
    pub(super) unnamed_functions: Vec<&'s str>,
    attribute_groups: FxHashMap<&'s str, Arc<str>>,
    /// The byte ranges of the comment lines, which are not printed.
    omitted_ranges: Vec<std::ops::Range<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct IrFunction<'s> {
    /// The text from `define` or `declare` up to the name.
    prefix: &'s str,
    parameters: &'s str,
    /// The text from the end of the parameter list up to the opening brace.
    suffix: &'s str,
    body: &'s str,
}

/// Splits `text` into its leading name, which may be quoted, and the remainder.
fn split_name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
        Some(split) => split,
        None => text.split_at(text.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(text.len())),
    }
}

/// Iterates over the offsets of `delimiter` in `text` that are outside quotes and brackets.
fn iter_top_level_positions(text: &str, delimiter: u8) -> impl Iterator<Item = usize> {
    let (mut depth, mut is_quoted) = (0usize, false);
    text.bytes().enumerate().filter_map(move |(position, byte)| {
        let is_match = byte == delimiter && depth == 0 && !is_quoted;
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'(' | b'{' | b'[' | b'<' if !is_quoted => depth += 1,
            b')' | b'}' | b']' | b'>' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_match.then_some(position)
    })
}

/// Returns the address space of the first pointer type in `text`, or 0 if there is none.
pub(super) fn parse_address_space(text: &str) -> u32 {
    let bytes = text.as_bytes();
    let is_opaque_pointer = |(position, _): &(usize, &str)| {
        (*position == 0 || matches!(bytes[position - 1], b' ' | b'('))
            && matches!(bytes.get(position + 3), None | Some(b' ' | b','))
    };
    let rest = match text.match_indices("ptr").find(is_opaque_pointer) {
        Some((position, _)) => text[position + 3..].strip_prefix(" addrspace("),
        None => text.split_once("addrspace(").map(|split| split.1),
    };
    rest.and_then(|rest| rest.split_once(')')?.0.parse().ok()).unwrap_or(0)
}

impl<'s> IrModule<'s> {
    pub(super) fn build_index(document: Document<'s>) -> Result<IrModule<'s>, Diagnostic> {
        let text = document.text;
        let (globals, functions, unnamed_functions, attribute_groups, omitted_ranges) = Default::default();
        let mut module = IrModule {
            text,
            first_line: document.first_line,
            denormal_fpenv_line: OnceLock::new(),
            triple: None,
            globals,
            functions,
            unnamed_functions,
            attribute_groups,
            omitted_ranges,
        };
        let mut current_function_start = None;
        for ((offset, raw_line), line_number) in iter_lines(text).zip(document.first_line..) {
            let line = raw_line.trim_ascii_start();
            match line.as_bytes().first() {
                Some(b'#') if line.starts_with("#dbg_") => {}
                // Drop comments: a CHECK line that reached the output would match itself.
                Some(b';' | b'#') if !line.starts_with("; Function Attrs:") && !line.starts_with("; ModuleID") => {
                    module.omitted_ranges.push(offset..text.len().min(offset + raw_line.len() + 1));
                }
                Some(b'@') => drop(module.globals.insert(split_name(&line[1..]).0, line)),
                Some(b'd') if line.starts_with("define ") || line.starts_with("declare ") => {
                    module.record_function(current_function_start.take(), offset);
                    let (_, after_sigil) = line
                        .split_once('@')
                        .ok_or_else(|| Diagnostic::from_line(line_number, "this IR function has no name"))?;
                    module.globals.insert(split_name(after_sigil).0, line);
                    if line.starts_with("define") && after_sigil.starts_with(|first: char| first.is_ascii_digit()) {
                        module.unnamed_functions.push(split_name(after_sigil).0);
                    }
                    current_function_start = Some(offset);
                }
                Some(b'a') if line.starts_with("attributes #") => {
                    let (group, attributes) = split_name(&line["attributes #".len()..]);
                    module
                        .attribute_groups
                        .insert(group, attributes.trim_matches([' ', '\t', '\r', '=', '{', '}']).into());
                }
                Some(b't') if line.starts_with("target triple") => {
                    module.triple = line.split('"').nth(1).map(|triple| (triple, line_number))
                }
                _ => {}
            }
        }
        module.record_function(current_function_start, text.len());
        Ok(module)
    }

    /// Records the function in `start..end`. Its body is taken to extend to `end`, the start of the next function.
    fn record_function(&mut self, start: Option<usize>, end: usize) {
        let Some((prefix, rest)) = start.and_then(|start| self.text[start..end].split_once('@')) else { return };
        let (name, rest) = split_name(rest);
        let rest = rest.trim_ascii_start().strip_prefix('(').unwrap_or(rest);
        let (parameters, rest) = rest.split_at(iter_top_level_positions(rest, b')').next().unwrap_or(0));
        let suffix_terminator = if prefix.trim_ascii_start().starts_with("define") { b'{' } else { b'\n' };
        let (suffix, body) =
            rest.split_at(iter_top_level_positions(rest, suffix_terminator).next().unwrap_or(rest.len()));
        self.functions.insert(name, IrFunction { prefix, parameters, suffix, body });
    }

    /// Returns the module's triple, if it has one. Fails if `release` does not accept it.
    pub(super) fn parse_triple(&self, release: Release) -> Result<Option<Triple>, Diagnostic> {
        let Some((text, line)) = self.triple.filter(|(text, _)| !text.is_empty()) else { return Ok(None) };
        let triple = text.parse().and_then(|triple: Triple| triple.check_release(release).map(|()| Some(triple)));
        triple.map_err(|error| error.to_diagnostic(line))
    }

    /// Returns the number of the first line that is not a comment and contains `text`.
    pub(super) fn find_line(&self, text: &str) -> Option<u32> {
        let is_code = |&offset: &usize| {
            let line_start = self.text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
            !self.text[line_start..].trim_ascii_start().starts_with([';', '#'])
        };
        let offset = memchr::memmem::find_iter(self.text.as_bytes(), text).find(is_code)?;
        Some(self.first_line + count_newlines(&self.text[..offset]))
    }

    /// Returns the number of the first line that has `denormal_fpenv`.
    pub(super) fn find_denormal_fpenv_line(&self) -> Option<u32> {
        *self.denormal_fpenv_line.get_or_init(|| self.find_line("denormal_fpenv"))
    }

    pub(super) fn find_function(&self, name: &str) -> Option<IrFunction<'s>> {
        let find_escaped = || self.functions.get(escape_bytes(name.as_bytes()).as_str());
        self.functions.get(name).or_else(find_escaped).copied()
    }

    /// Returns the address space of the global `name`, if it exists.
    pub(super) fn get_global_address_space(&self, name: &str) -> Option<u32> {
        let line = self.globals.get(name)?;
        let definition = line.strip_prefix('@').map_or("", |after_sigil| split_name(after_sigil).1);
        let qualifiers = definition.split_once(" global ").or_else(|| definition.split_once(" constant "));
        Some(parse_address_space(qualifiers.map_or(definition, |split| split.0)))
    }

    pub(super) fn has_global(&self, name: &str) -> bool {
        self.globals.contains_key(name)
    }

    /// Returns the attributes of `function`, including those of its attribute groups.
    pub(super) fn collect_attributes(&self, function: IrFunction) -> Arc<str> {
        let groups =
            function.suffix.split('#').skip(1).filter_map(|group| self.attribute_groups.get(split_name(group).0));
        let is_ignorable_token =
            |token: &str| token.starts_with('#') || token.ends_with("unnamed_addr") || token == ")";
        match groups.clone().collect::<Vec<_>>()[..] {
            [group] if function.suffix.split_ascii_whitespace().all(is_ignorable_token) => group.clone(),
            _ => groups.fold(function.suffix.to_owned(), |attributes, group| attributes + " " + group).into(),
        }
    }

    pub(super) fn iter_definition_names(&self) -> impl Iterator<Item = &'s str> {
        self.functions.iter().filter(|(_, function)| function.prefix.contains("define")).map(|(&name, _)| name)
    }

    pub(super) fn has_cpu_for_all_functions(&self) -> bool {
        let mut definitions = self.functions.values().filter(|function| function.prefix.contains("define"));
        definitions.all(|&function| self.collect_attributes(function).contains("\"target-cpu\""))
    }

    pub(super) fn print_document(&self, out: &mut String) {
        out.push_str("--- |");
        let mut start = 0;
        for omitted_range in self.omitted_ranges.iter().chain([&(self.text.len()..0)]) {
            out.extend(self.text[start..omitted_range.start].split('\r'));
            start = omitted_range.end;
        }
        out.push_str(if out.ends_with('\n') { "...\n" } else { "\n...\n" });
    }
}

/// The values and blocks of an IR function.
#[derive(Default)]
pub(super) struct LocalSymbols<'s> {
    /// The text of the parameter or instruction that defines each value.
    values: FxHashMap<&'s str, &'s str>,
    blocks: FxHashSet<&'s str>,
}

impl<'s> IrFunction<'s> {
    pub(super) fn parse_calling_conv(self) -> CallingConv {
        let convention =
            self.prefix.split_ascii_whitespace().find(|token| token.starts_with("amdgpu_") || *token == "spir_kernel");
        match convention {
            None => CallingConv::Callable,
            Some("amdgpu_kernel" | "spir_kernel") => CallingConv::Kernel,
            Some("amdgpu_gfx" | "amdgpu_gfx_whole_wave") => CallingConv::Gfx,
            Some(_) => CallingConv::Shader,
        }
    }

    pub(super) fn is_compute_shader(self) -> bool {
        self.prefix.contains("amdgpu_cs")
    }

    pub(super) fn is_chain(self) -> bool {
        self.prefix.contains("amdgpu_cs_chain")
    }

    pub(super) fn collect_locals(self) -> LocalSymbols<'s> {
        let mut locals = LocalSymbols::default();
        locals.values.reserve(self.body.len() / 64);
        let mut start = 0;
        for end in iter_top_level_positions(self.parameters, b',').chain([self.parameters.len()]) {
            let parameter = &self.parameters[start..end];
            if let Some((ty, name)) = parameter.rsplit_once('%') {
                locals.values.insert(split_name(name).0, ty);
            }
            start = end + 1;
        }
        for (_, line) in iter_lines(self.body) {
            let line = line.trim_ascii_start();
            let line = line.strip_prefix('{').map_or(line, str::trim_ascii_start);
            match (line.strip_prefix('%').map(split_name), split_name(line)) {
                (Some((name, definition)), _) => drop(locals.values.entry(name).or_insert(definition)),
                (None, (name, rest)) if rest.starts_with(':') => drop(locals.blocks.insert(name)),
                _ => {}
            }
        }
        locals
    }
}

impl LocalSymbols<'_> {
    pub(super) fn has_block(&self, name: &str) -> bool {
        self.blocks.contains(name)
    }

    pub(super) fn has_value(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.has_block(name)
    }

    /// Returns the address space of the pointer `name`, from the type in its definition.
    pub(super) fn get_address_space(&self, name: &str) -> u32 {
        let Some(definition) = self.values.get(name) else { return 0 };
        let definition = definition.trim_start_matches([' ', '\t', '=']);
        let get_suffix = |position: Option<usize>| position.map_or("", |position| &definition[position..]);
        parse_address_space(match split_name(definition).0 {
            "addrspacecast" | "bitcast" | "inttoptr" => get_suffix(definition.rfind(" to ")),
            "getelementptr" => get_suffix(iter_top_level_positions(definition, b',').next()),
            "alloca" => get_suffix(definition.rfind(", addrspace(")),
            "atomicrmw" => get_suffix(iter_top_level_positions(definition, b',').next()),
            // The member type is not resolved. Address space 0 is not printed, so llc infers it again.
            "extractvalue" => "",
            _ => definition,
        })
    }
}
