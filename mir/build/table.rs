//! The parser of the table files that `make tables` generates.

use std::collections::HashMap;

/// The table of one LLVM release: its rows, grouped by the keyword that starts each.
pub struct Table<'a> {
    rows_by_keyword: HashMap<&'a str, Vec<Row<'a>>>,
}

/// One line of a table.
pub struct Row<'a> {
    /// The 0-based line number.
    pub line: usize,
    /// The tokens after the keyword.
    pub tokens: Vec<&'a str>,
}

impl<'a> Table<'a> {
    pub fn from_text(text: &'a str) -> Self {
        let mut rows_by_keyword: HashMap<_, Vec<_>> = HashMap::new();
        for (line, row) in text.lines().enumerate() {
            let mut tokens = row.split_ascii_whitespace();
            let keyword = tokens.next().unwrap_or("#");
            rows_by_keyword.entry(keyword).or_default().push(Row { line, tokens: tokens.collect() });
        }
        Table { rows_by_keyword }
    }

    /// Returns the rows that start with `keyword`, in LLVM's order.
    pub fn get_rows(&self, keyword: &str) -> &[Row<'a>] {
        self.rows_by_keyword.get(keyword).map_or(&[], Vec::as_slice)
    }

    pub fn get_version(&self) -> &'a str {
        self.get_rows("llvm")[0].tokens[0]
    }

    pub fn get_major_version(&self) -> u32 {
        self.get_version().split('.').next().and_then(|major| major.parse().ok()).expect("invalid LLVM version")
    }

    /// Iterates over the first token of each row that starts with `keyword`.
    pub fn iter_names(&self, keyword: &str) -> impl Iterator<Item = &'a str> {
        self.get_rows(keyword).iter().map(|row| row.tokens[0])
    }
}

impl<'a> Row<'a> {
    pub fn parse_number(&self, index: usize) -> usize {
        let token = self.tokens[index];
        token.parse().unwrap_or_else(|_| panic!("line {}: expected a number, found '{token}'", self.line + 1))
    }

    /// Returns the tokens of section `index`. Sections are separated by `|`.
    pub fn get_section(&self, index: usize) -> &[&'a str] {
        let section = self.tokens.split(|token| *token == "|").nth(index);
        section.unwrap_or_else(|| panic!("line {}: section {index} is missing", self.line + 1))
    }
}

/// Iterates over the members of a set that is written as runs of `FIRST+COUNT*STEP`.
pub fn iter_set_members(runs: &[&str]) -> impl Iterator<Item = usize> {
    runs.iter().flat_map(|run| {
        let numbers: Vec<usize> =
            run.split(['+', '*']).map(|number| number.parse().expect("a run is FIRST+COUNT*STEP")).collect();
        (0..numbers[1]).map(move |index| numbers[0] + index * numbers[2])
    })
}
