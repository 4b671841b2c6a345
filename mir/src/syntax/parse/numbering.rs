//! The parser renumbers registers and blocks. This module restores the input's numbers in diagnostics.

use rustc_hash::FxHashMap;

use super::parser::Parser;

/// Maps the number of each virtual register and block after parsing to its number in the input.
pub(in crate::syntax) struct InputNumbering {
    vregs: FxHashMap<usize, u32>,
    blocks: FxHashMap<usize, u32>,
}

impl Parser<'_, '_> {
    pub(super) fn collect_input_numbering(&self) -> InputNumbering {
        InputNumbering {
            vregs: self.vregs.iter_numbered_vregs().map(|(number, vreg)| (vreg.index(), number)).collect(),
            blocks: self.blocks.iter().map(|(&number, &block)| (self.func.get_block(block).number(), number)).collect(),
        }
    }
}

impl InputNumbering {
    /// Returns `message` with the input's number in each `%N` and `bb.N`.
    pub(in crate::syntax) fn renumber_message(&self, message: &str) -> String {
        renumber_references(&renumber_references(message, "%", &self.vregs), "bb.", &self.blocks)
    }
}

fn renumber_references(text: &str, prefix: &str, numbers: &FxHashMap<usize, u32>) -> String {
    let mut segments = text.split(prefix);
    let start = segments.next().unwrap_or_default().to_owned();
    segments.fold(start, |output, segment| {
        let (digits, rest) = segment.split_at(segment.bytes().take_while(u8::is_ascii_digit).count());
        match digits.parse().ok().and_then(|number| numbers.get(&number)) {
            Some(number) => format!("{output}{prefix}{number}{rest}"),
            None => output + prefix + segment,
        }
    })
}
