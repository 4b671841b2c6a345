//! Nodes that rearrange bits.

use super::arena::Graph;
use super::node::{NodeId, NodeKind};

impl Graph {
    /// Returns the `width` bits of `value` that start at bit `offset`.
    pub fn build_extract(&mut self, value: NodeId, offset: u32, width: u32) -> NodeId {
        match self[value].kind {
            _ if width == self[value].width => value,
            NodeKind::Constant(constant) => self.build_constant(constant >> offset, width),
            NodeKind::Undefined => self.build_undefined(width),
            NodeKind::Extract(inner_offset) => {
                self.build_extract(self[value].operands[0], inner_offset + offset, width)
            }
            NodeKind::Concat => {
                let (high, low) = (self[value].operands[0], self[value].operands[1]);
                match self[low].width {
                    low_width if offset + width <= low_width => self.build_extract(low, offset, width),
                    low_width if offset >= low_width => self.build_extract(high, offset - low_width, width),
                    low_width => {
                        let high = self.build_extract(high, 0, offset + width - low_width);
                        let low = self.build_extract(low, offset, low_width - offset);
                        self.build_concat(high, low)
                    }
                }
            }
            _ => self.intern_node(NodeKind::Extract(offset), width, &[value]),
        }
    }

    pub fn build_concat(&mut self, high: NodeId, low: NodeId) -> NodeId {
        let (low_width, width) = (self[low].width, self[high].width + self[low].width);
        match (self[high].kind, self[low].kind) {
            (NodeKind::Constant(high), NodeKind::Constant(low)) => self.build_constant(high << low_width | low, width),
            (NodeKind::Undefined, NodeKind::Undefined) => self.build_undefined(width),
            (NodeKind::Extract(high_offset), NodeKind::Extract(low_offset))
                if high_offset == low_offset + low_width && self[high].operands == self[low].operands =>
            {
                self.build_extract(self[low].operands[0], low_offset, width)
            }
            _ => self.intern_node(NodeKind::Concat, width, &[high, low]),
        }
    }

    /// Zero-extends or truncates `value` to `width` bits.
    pub fn build_resize(&mut self, value: NodeId, width: u32) -> NodeId {
        if width <= self[value].width {
            return self.build_extract(value, 0, width);
        }
        let zeros = self.build_constant(0, width - self[value].width);
        self.build_concat(zeros, value)
    }

    /// Returns `value` with the bits that start at bit `offset` replaced by `field`.
    pub fn build_insert(&mut self, value: NodeId, offset: u32, field: NodeId) -> NodeId {
        let (end, mut result) = (offset + self[field].width, field);
        if offset > 0 {
            let low = self.build_extract(value, 0, offset);
            result = self.build_concat(result, low);
        }
        if end < self[value].width {
            let high = self.build_extract(value, end, self[value].width - end);
            result = self.build_concat(high, result);
        }
        result
    }

    /// Returns the `width` bits of the 32-bit `words` that start at bit `offset`. Bits beyond their end are undefined.
    pub fn join_words(&mut self, words: &[NodeId], offset: u32, width: u32) -> NodeId {
        let (mut position, mut result) = (offset, None);
        while position < offset + width {
            let count = (32 - position % 32).min(offset + width - position);
            let part = match words.get(position as usize / 32) {
                Some(&word) => self.build_extract(word, position % 32, count),
                None => self.build_undefined(count),
            };
            result = Some(result.map_or(part, |low| self.build_concat(part, low)));
            position += count;
        }
        result.unwrap_or(NodeId::FALSE)
    }

    /// Splits `value` into 32-bit words. The last one is zero-extended.
    pub fn split_words(&mut self, value: NodeId) -> smallvec::SmallVec<NodeId, 2> {
        let width = self[value].width;
        let build_word = |offset: u32| {
            let part = self.build_extract(value, offset, (width - offset).min(32));
            self.build_resize(part, 32)
        };
        (0..width).step_by(32).map(build_word).collect()
    }
}
