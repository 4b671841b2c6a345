//! Plain-text tables.

use std::io::{Result, Write};

/// Writes `rows`, which must have equal lengths. All columns but the last are right-aligned.
pub fn write_table(rows: &[Vec<String>], out: &mut dyn Write) -> Result<()> {
    let compute_width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(compute_width).collect();
    for row in rows {
        let Some((last, leading_cells)) = row.split_last() else { continue };
        leading_cells.iter().zip(&widths).try_for_each(|(cell, &width)| write!(out, "  {cell:>width$}"))?;
        writeln!(out, "  {last}")?;
    }
    Ok(())
}
