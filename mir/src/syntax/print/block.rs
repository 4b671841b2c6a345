//! Basic blocks: labels, successors, live-ins and bundles.

use std::fmt::Write;

use smallvec::SmallVec;

use super::printer::{Printer, print_number};
use crate::ir::fill_unknown_probabilities;
use crate::syntax::successors::{infer_successors, normalize_probabilities};
use crate::{BlockId, InstrFlags, Successor};

impl Printer<'_> {
    pub(super) fn print_blocks(&mut self) {
        for block in self.func.iter_blocks() {
            if Some(block) != self.func.get_entry_block() {
                self.out.push_str("  \n");
            }
            self.print_block(block);
        }
    }

    fn print_block(&mut self, block: BlockId) {
        let block_data = self.func.get_block(block);
        print_number("  bb.", block_data.number(), self.out);
        self.out.extend([block_data.label().map_or("", |label| self.func.get_string(label)), ":\n"]);
        let label_end = self.out.len();
        self.print_successors(block);
        if !block_data.live_ins().is_empty() {
            for (index, live_in) in block_data.live_ins().iter().enumerate() {
                self.out.extend([if index == 0 { "    liveins: $" } else { ", $" }, live_in.reg.name()]);
                if live_in.lane_mask != u64::MAX {
                    let _ = write!(self.out, ":0x{:016X}", live_in.lane_mask);
                }
            }
            self.out.push('\n');
        }

        let mut instrs = self.func.iter_instrs(block).peekable();
        if self.out.len() > label_end && instrs.peek().is_some() {
            self.out.push_str("  \n");
        }
        while let Some(instr) = instrs.next() {
            let is_inside_bundle = instr.flags().contains(InstrFlags::BUNDLED);
            self.out.push_str(if is_inside_bundle { "      " } else { "    " });
            self.print_instr(instr);
            match (is_inside_bundle, instrs.peek().is_some_and(|next| next.flags().contains(InstrFlags::BUNDLED))) {
                (false, true) => self.out.push_str(" {\n"),
                (true, false) => self.out.push_str("\n    }\n"),
                _ => self.out.push('\n'),
            }
        }
    }

    fn print_successors(&mut self, block: BlockId) {
        let mut edges: SmallVec<Successor, 4> = self.func.get_block(block).get_edges().into();
        let should_print_probabilities = !self.options.simplify
            || edges.len() > 1 && {
                let mut uniform: SmallVec<Successor, 4> =
                    edges.iter().map(|edge| Successor { probability: None, ..*edge }).collect();
                let mut actual = edges.clone();
                normalize_probabilities(&mut uniform);
                normalize_probabilities(&mut actual);
                actual != uniform
            };
        let can_infer_successors = || edges.iter().map(|edge| edge.block).eq(infer_successors(self.func, block));
        if (edges.is_empty() || !should_print_probabilities) && can_infer_successors() {
            return;
        }
        fill_unknown_probabilities(&mut edges);
        self.out.push_str("    successors:");
        for (index, edge) in edges.iter().enumerate() {
            print_number(
                if index == 0 { " %bb." } else { ", %bb." },
                self.func.get_block(edge.block).number(),
                self.out,
            );
            if let Some(probability) = edge.probability.filter(|_| should_print_probabilities) {
                self.out.push_str("(0x");
                self.out.extend((0..8).rev().filter_map(|digit| char::from_digit(probability >> (4 * digit) & 15, 16)));
                self.out.push(')');
            }
        }
        self.out.push('\n');
    }
}
