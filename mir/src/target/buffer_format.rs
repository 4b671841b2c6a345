//! The formats of typed buffer accesses whose components all have the same size.

use super::{Generation, Subtarget};

/// The number formats that each component size has, as their codes before gfx10: `UNORM`, `SNORM`, `USCALED`,
/// `SSCALED`, `UINT`, `SINT` and `FLOAT`.
const fn get_number_formats(component_size: u32) -> &'static [i64] {
    match component_size {
        1 => &[0, 1, 2, 3, 4, 5],
        2 => &[0, 1, 2, 3, 4, 5, 7],
        _ => &[4, 5, 7],
    }
}

/// The component size and count of each data format, its code before gfx10, and its first unified format on gfx10 and
/// from gfx11 on.
const DATA_FORMATS: [(u32, u32, [i64; 3]); 10] = [
    (1, 1, [1, 1, 1]),
    (2, 1, [2, 7, 7]),
    (1, 2, [3, 14, 14]),
    (4, 1, [4, 20, 20]),
    (2, 2, [5, 23, 23]),
    (1, 4, [10, 56, 42]),
    (4, 2, [11, 62, 48]),
    (2, 4, [12, 65, 51]),
    (4, 3, [13, 72, 58]),
    (4, 4, [14, 75, 61]),
];

/// The layout and interpretation of an element of a typed buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferFormat {
    /// The size of each component in bytes.
    pub component_size: u32,
    /// The number of components.
    pub component_count: u32,
    number_format: i64,
}

impl BufferFormat {
    /// Iterates over the formats and the values of their `format` operands.
    fn iter_all(subtarget: &Subtarget) -> impl Iterator<Item = (BufferFormat, i64)> {
        let generation = subtarget.generation();
        DATA_FORMATS.into_iter().flat_map(move |(component_size, component_count, [legacy, gfx10, gfx11])| {
            get_number_formats(component_size).iter().zip(0..).map(move |(&number_format, index)| {
                let code = match generation {
                    Generation::Gfx10 => gfx10 + index,
                    _ if generation > Generation::Gfx10 => gfx11 + index,
                    _ => number_format << 4 | legacy,
                };
                (BufferFormat { component_size, component_count, number_format }, code)
            })
        })
    }

    /// Returns the format that the `format` operand `code` selects, unless its components differ in size.
    pub fn decode_operand(subtarget: &Subtarget, code: i64) -> Option<BufferFormat> {
        Some(Self::iter_all(subtarget).find(|entry| entry.1 == code)?.0)
    }

    /// Returns the `format` operand for this format, if it exists.
    pub fn encode_operand(self, subtarget: &Subtarget) -> Option<i64> {
        Some(Self::iter_all(subtarget).find(|entry| entry.0 == self)?.1)
    }

    /// Returns this format with `component_count` components, which may not exist.
    pub fn with_component_count(self, component_count: u32) -> BufferFormat {
        BufferFormat { component_count, ..self }
    }
}
