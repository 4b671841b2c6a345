//! Splitting the MIR output of a RUN line into functions.

use memchr::memmem;
use rustc_hash::FxHashMap;

/// One printed function, as slices of the output.
#[derive(Clone, Copy, Debug)]
pub struct FunctionInfo<'a> {
    /// The name as printed, including any quotes.
    pub name: &'a str,
    /// The lines under `fixedStack:`.
    pub fixed_stack: &'a str,
    /// The lines under `body:`, excluding the trailing blank line.
    pub body: &'a str,
}

/// Strips the quotes or trailing comment from `value`, the value of a `name:` key.
pub fn unquote_name(value: &str) -> &str {
    let value = value.trim();
    let quoted = ['\'', '"'].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0));
    quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())
}

/// Returns the functions in `output`, keyed by unquoted name.
pub fn build_function_info_dictionary(output: &str) -> FxHashMap<&str, FunctionInfo<'_>> {
    let [start, end, body, stack] = ["---\nname:", "\n...\n", "\nbody:", "\nfixedStack:"].map(memmem::Finder::new);
    let split = |finder: &memmem::Finder, text| {
        let text: &str = text;
        finder.find(text.as_bytes()).map(|offset| (&text[..offset], &text[offset + finder.needle().len()..]))
    };
    let skip_first_line = |text| str::split_once(text, '\n').map_or("", |(_, rest)| rest);
    let mut functions = FxHashMap::default();
    let mut rest = output;
    while let Some((document, after)) = split(&start, rest).and_then(|(_, document)| split(&end, document)) {
        rest = after;
        let Some((header, body)) = split(&body, document) else { continue };
        let name = header.lines().next().unwrap_or_default().trim();
        let stack = split(&stack, header).map_or("", |(_, stack)| skip_first_line(stack));
        let length = stack.split_inclusive('\n').take_while(|line| line.starts_with(' ')).map(str::len).sum();
        functions.insert(
            unquote_name(name),
            FunctionInfo { name, fixed_stack: &stack[..length], body: skip_first_line(body) },
        );
    }
    functions
}
