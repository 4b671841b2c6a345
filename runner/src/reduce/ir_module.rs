//! The reductions of the embedded IR module, which is edited as text.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

/// The references from MIR to IR function bodies and to metadata, each with its replacement.
const IR_REFERENCES: [(&str, &str); 9] = [
    (r"(?m)^ *DBG_\w+ .*\n", ""),
    (r#"(\bbb\.\d+|%stack\.\d+)\.(?:"[^"]*"|[\w.$-]+)"#, "$1"),
    (r#" \(%ir-block\.(?:"[^"]*"|[\w.$-]+)\)"#, ""),
    (r#"\(%ir-block\.(?:"[^"]*"|[\w.$-]+), "#, "("),
    (r#" (?:from|into|on) (?:(?:%ir\.|@)(?:"[^"]*"|[\w.$-]+)|`[^`]*`)(?: [+-] \d+)?"#, ""),
    (r",? (?:![\w.]+|debug-location|mmra|pcsections) (?:!\d+|!DILocation\([^()]*\))", ""),
    (r",? debug-instr-number \d+", ""),
    (r"(\{ id: \d+,) name: [^,]*,", "$1"),
    (r"(debug-info-\w+): '[^']*'", "$1: ''"),
];

/// Removes the references to IR values, blocks and metadata from the `document` of a function.
pub(super) fn remove_ir_references(document: &str) -> String {
    IR_REFERENCES.iter().fold(document.to_owned(), |text, (pattern, replacement)| {
        Regex::new(pattern).expect("the pattern is valid").replace_all(&text, *replacement).into_owned()
    })
}

/// Iterates over the globals, types, attribute groups, metadata nodes and comdats that `text` names.
fn iter_symbols(text: &str) -> impl Iterator<Item = &str> {
    static SYMBOL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[@%$]"[^"]*"|[@%$][\w.$-]+|[#!]\d+"#).expect("the pattern is valid"));
    SYMBOL.find_iter(text).map(|symbol| symbol.as_str())
}

/// Splits `module` into its top-level entities. A function definition has several lines, and any other has one.
fn split_entities(module: &str) -> Vec<String> {
    let mut lines =
        module.split_inclusive('\n').filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(';'));
    std::iter::from_fn(|| match lines.next()? {
        first if first.trim_start().starts_with("define ") && !first.trim_end().ends_with('}') => {
            Some([first].into_iter().chain(lines.by_ref().take_while_inclusive(|line| line.trim() != "}")).collect())
        }
        line => Some(line.to_owned()),
    })
    .collect()
}

/// Returns the symbol that the top-level `entity` defines.
fn find_defined_symbol(entity: &str) -> Option<&str> {
    match entity.split_whitespace().next()? {
        "define" | "declare" => iter_symbols(entity).find(|symbol| symbol.starts_with('@')),
        "attributes" => iter_symbols(entity).next(),
        first if first.starts_with(['@', '%', '$', '!']) => {
            iter_symbols(entity).next().filter(|&symbol| entity.trim_start().starts_with(symbol)).or(Some(first))
        }
        "source_filename" => Some("source_filename"),
        _ => None,
    }
}

/// Returns `entity` with a body of one `unreachable` and no attachments, if it is a function definition.
fn replace_body(entity: String) -> String {
    match entity
        .split_once('\n')
        .filter(|(first, _)| first.trim_start().starts_with("define ") && first.trim_end().ends_with('{'))
    {
        Some((first, _)) => {
            let indentation = &first[..first.len() - first.trim_start().len()];
            let signature = first.trim_end().trim_end_matches('{').split(" !").next().unwrap_or(first).trim_end();
            format!("{signature} {{\n{indentation}  unreachable\n{indentation}}}\n")
        }
        None => entity,
    }
}

/// Returns `module` with only the entities that the function `documents` need, whose names are `function_names`. Unless
/// `keeps_bodies`, each function body is replaced.
pub(super) fn remove_unused_entities(
    module: &str,
    documents: &[String],
    function_names: &[String],
    keeps_bodies: bool,
) -> String {
    let mut entities = split_entities(module);
    if !keeps_bodies {
        entities = entities.into_iter().map(replace_body).collect();
    }
    let definitions: FxHashMap<&str, &str> =
        entities.iter().filter_map(|entity| Some((find_defined_symbol(entity)?, entity.as_str()))).collect();
    let function_symbols =
        function_names.iter().flat_map(|name| [format!("@{name}"), format!("@\"{name}\""), name.clone()]).collect_vec();
    let mut worklist = documents
        .iter()
        .flat_map(|document| iter_symbols(document))
        .chain(function_symbols.iter().map(String::as_str))
        .collect_vec();
    // Without the module flags, llc would discard the debug information that the MIR refers to.
    worklist
        .extend(keeps_bodies.then_some("!llvm.module.flags").into_iter().chain(keeps_bodies.then_some("!llvm.dbg.cu")));
    let mut used_symbols = FxHashSet::default();
    while let Some(symbol) = worklist.pop() {
        if let Some(entity) = definitions.get(symbol).filter(|_| used_symbols.insert(symbol)) {
            worklist.extend(iter_symbols(entity));
        }
    }
    let is_used = |entity: &&String| find_defined_symbol(entity).is_none_or(|symbol| used_symbols.contains(symbol));
    entities.iter().filter(is_used).join("")
}

/// Returns the distinct attributes in the attribute groups of `module`, each with the space before it.
pub(super) fn list_attributes(module: &str) -> Vec<String> {
    let attribute = Regex::new(r#" (?:"[^"]*"(?:="[^"]*")?|[a-z_]+(?:\([^()]*\))?)"#).expect("the pattern is valid");
    let groups = module.lines().filter(|line| is_attribute_group(line)).filter_map(|line| line.split_once('{'));
    groups.flat_map(|(_, group)| attribute.find_iter(group)).map(|found| found.as_str().to_owned()).unique().collect()
}

fn is_attribute_group(line: &str) -> bool {
    line.trim_start().starts_with("attributes #")
}

/// Removes `attributes` from the attribute groups of `module`.
pub(super) fn remove_attributes(module: &str, attributes: &[String]) -> String {
    let edit_line = |line: &str| match line.split_once('{').filter(|_| is_attribute_group(line)) {
        Some((name, group)) => {
            let group = attributes
                .iter()
                .fold(group.to_owned(), |group, attribute| group.replace(&format!("{attribute} "), " "));
            // LLVM rejects an empty group.
            format!("{name}{{{}", if group.trim() == "}" { " nounwind }\n" } else { &group })
        }
        None => line.to_owned(),
    };
    module.split_inclusive('\n').map(edit_line).collect()
}
