//! The format specifiers of numeric substitution blocks, such as `%d` and `%#.8x`.

/// The format of a numeric value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExpressionFormat {
    /// `u`, `d`, `x` or `X`.
    conversion: char,
    /// The minimum number of digits.
    precision: u8,
    /// `0x` or the empty string.
    prefix: &'static str,
}

impl ExpressionFormat {
    pub const UNSIGNED: Self = Self { conversion: 'u', precision: 0, prefix: "" };

    pub fn parse_format_specifier(text: &str) -> Option<Self> {
        let text = text.strip_prefix('%')?;
        let (prefix, text) = text.strip_prefix('#').map_or(("", text), |rest| ("0x", rest));
        let (text, conversion) = match text.strip_suffix(['u', 'd', 'x', 'X']) {
            Some(rest) => (rest, text.chars().next_back()?),
            None => (text, 'u'),
        };
        let precision = if text.is_empty() { 0 } else { text.strip_prefix('.')?.parse().ok()? };
        let format = Self { conversion, precision, prefix };
        (prefix.is_empty() || format.get_radix() == 16).then_some(format)
    }

    fn get_radix(self) -> u32 {
        if matches!(self.conversion, 'x' | 'X') { 16 } else { 10 }
    }

    /// Returns a regular expression that matches any number in this format.
    pub fn get_wildcard_regex(self) -> String {
        let (sign, letters) = match self.conversion {
            'd' => ("-?", ""),
            'x' => ("", "a-f"),
            'X' => ("", "A-F"),
            _ => ("", ""),
        };
        let (prefix, digit) = (self.prefix, format!("[0-9{letters}]"));
        match self.precision {
            0 => format!("{sign}{prefix}{digit}+"),
            precision => format!("{sign}{prefix}([1-9{letters}]{digit}*)?{digit}{{{precision}}}"),
        }
    }

    pub fn get_matching_string(self, number: i128) -> Result<String, String> {
        if number < 0 && self.conversion != 'd' {
            return Err(format!("{number} is negative, and the format is not %d"));
        }
        let (sign, prefix) = (if number < 0 { "-" } else { "" }, self.prefix);
        let (magnitude, width) = (number.unsigned_abs(), usize::from(self.precision));
        Ok(match self.conversion {
            'x' => format!("{prefix}{magnitude:0width$x}"),
            'X' => format!("{prefix}{magnitude:0width$X}"),
            _ => format!("{sign}{magnitude:0width$}"),
        })
    }

    /// Parses `text`, which must match [`Self::get_wildcard_regex`].
    pub fn value_from_string_repr(self, text: &[u8]) -> Result<i128, String> {
        let digits = String::from_utf8_lossy(&text[self.prefix.len()..]);
        i128::from_str_radix(&digits, self.get_radix()).map_err(|_| "a number does not fit in 128 bits".into())
    }
}
