//! Tables of the assembler predicates that each opcode requires. Each release numbers its own predicates.

use crate::numbering::Numberings;
use crate::output::Output;
use crate::table::{Row, Table};

/// Writes the tables, and returns the first row of `AVAILABILITY` of each release. Row 0 has no encoding.
pub fn write_tables(tables: &[Table], numberings: &Numberings, output: &mut Output) -> Vec<usize> {
    write_terms(tables, numberings, output);

    let predicate_count = tables.iter().map(|table| table.get_rows("predicate").len()).max().unwrap_or(0);
    output.write_line(format!("pub(super) const PREDICATE_WORDS: usize = {};", predicate_count.div_ceil(64)));
    let parse_numbers = |row: &Row| (0..row.tokens.len()).map(|index| row.parse_number(index)).collect();
    let requirements = tables.iter().flat_map(|table| table.get_rows("requirement")).map(parse_numbers);
    output.write_bit_matrix("REQUIREMENTS", predicate_count, requirements);

    let encoding_count = tables.iter().map(|table| table.get_rows("availability")[0].tokens.len()).max().unwrap_or(0);
    output.write_line(format!("pub(super) const ENCODING_COUNT: usize = {encoding_count};"));
    let (mut entries, mut first_rows, mut first_requirement) = (vec![0; encoding_count], Vec::new(), 0);
    for table in tables {
        first_rows.push(entries.len() / encoding_count);
        for row in table.get_rows("availability") {
            let requirements = (0..encoding_count).map(|encoding| row.tokens.get(encoding)?.parse::<usize>().ok());
            entries.extend(requirements.map(|number| number.map_or(0, |number| first_requirement + number + 1)));
        }
        first_requirement += table.get_rows("requirement").len();
    }
    output.write_column("AVAILABILITY", 2, entries);
    first_rows
}

fn write_terms(tables: &[Table], numberings: &Numberings, output: &mut Output) {
    let (features, mut terms, mut starts) = (&numberings.features, Vec::new(), vec![0]);
    for table in tables {
        let predicates = table.get_rows("predicate").iter().zip(0..);
        terms.extend(predicates.flat_map(|(row, index)| row.tokens.iter().map(move |term| (index, *term))));
        starts.push(terms.len());
    }
    output.write_column("TERM_STARTS", 2, starts);
    output.write_column("TERM_PREDICATES", 2, terms.iter().map(|&(index, _)| index));
    for (name, sign) in [("TERM_REQUIRED", '+'), ("TERM_FORBIDDEN", '-')] {
        let select_features = |term: &str| {
            term.split(',').filter_map(|literal| Some(features.get_id(literal.strip_prefix(sign)?))).collect()
        };
        output.write_bit_matrix(name, features.len(), terms.iter().map(|(_, term)| select_features(term)));
    }
}
