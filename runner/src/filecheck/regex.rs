//! POSIX extended regular expressions, in FileCheck's dialect.
//!
//! FileCheck uses leftmost-longest matching, and a pattern concatenates literals, variables and regular expressions.
//! The search therefore needs every end offset of a match at a given start offset, which Rust's leftmost-first regex
//! crates do not provide. No automaton is built: the syntax tree is evaluated directly on sets of offsets.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::limits::{MAX_NESTING_DEPTH, MAX_REPEAT_COUNT};

/// Offsets into the text, ascending and distinct.
pub type Positions = SmallVec<usize, 8>;

/// A parsed regular expression.
#[derive(Debug)]
pub struct Regex {
    root: Node,
    /// The source text.
    pub source: String,
    /// True if a match can contain a newline.
    pub can_match_newline: bool,
}

#[derive(Debug)]
enum Node {
    Byte(ByteSet),
    Anchor(Anchor),
    Concatenation(Vec<Node>),
    Alternation(Vec<Node>),
    Repeat { node: Box<Node>, min: u32, max: Option<u32> },
}

#[derive(Clone, Copy, Debug)]
enum Anchor {
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
}

#[derive(Clone, Copy, Debug, Default)]
struct ByteSet([u64; 4]);

impl ByteSet {
    fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    /// Returns the complement of the set, excluding the newline.
    fn to_complement(mut self) -> Self {
        self.insert(b'\n');
        Self(self.0.map(|word| !word))
    }
}

impl Regex {
    /// Parses `source`. If `ignore_case` is set, the result must be matched against lowercased text.
    pub fn parse_regex(source: &str, ignore_case: bool) -> Result<Self, String> {
        let mut parser = Parser { rest: source.as_bytes(), ignore_case, can_match_newline: false };
        let root = parser.parse_alternation(0)?;
        if !parser.rest.is_empty() {
            return Err("`)` has no matching `(`".into());
        }
        Ok(Self { root, source: source.to_owned(), can_match_newline: parser.can_match_newline })
    }

    /// Returns true if the expression matches anywhere in `text`.
    pub fn is_match(&self, text: &[u8]) -> bool {
        let mut fuel = usize::MAX;
        !self.root.advance_positions(text, (0..=text.len()).collect(), &mut fuel).is_empty()
    }

    /// Returns the end offset of every match at `start`. Subtracts the number of steps from `fuel`; the result is
    /// incomplete if `fuel` reaches 0.
    pub fn find_match_ends(&self, text: &[u8], start: usize, fuel: &mut usize) -> Positions {
        self.root.advance_positions(text, SmallVec::from([start]), fuel)
    }
}

impl Node {
    fn advance_positions(&self, text: &[u8], mut positions: Positions, fuel: &mut usize) -> Positions {
        *fuel = fuel.saturating_sub(positions.len());
        if positions.is_empty() || *fuel == 0 {
            return Positions::new();
        }
        match self {
            Node::Byte(set) => positions.retain_mut(|position| {
                *position += 1;
                text.get(*position - 1).is_some_and(|&byte| set.contains(byte))
            }),
            Node::Anchor(anchor) => positions.retain(|position| anchor.matches_position(text, *position)),
            Node::Concatenation(nodes) => {
                for node in nodes {
                    positions = node.advance_positions(text, positions, fuel);
                    if positions.is_empty() {
                        break;
                    }
                }
            }
            Node::Alternation(nodes) => {
                positions =
                    nodes.iter().flat_map(|node| node.advance_positions(text, positions.clone(), fuel)).collect();
                positions.sort_unstable();
                positions.dedup();
            }
            Node::Repeat { node, min, max } => {
                for _ in 0..*min {
                    positions = node.advance_positions(text, positions, fuel);
                }
                positions = node.advance_repetition(max.map(|max| max - min), text, positions, fuel);
            }
        }
        positions
    }

    /// Returns the end offsets after 0 to `limit` consecutive matches from any of `starts`.
    fn advance_repetition(&self, limit: Option<u32>, text: &[u8], starts: Positions, fuel: &mut usize) -> Positions {
        if let (Node::Byte(set), None) = (self, limit) {
            let mut ends = Positions::new();
            for start in starts {
                if ends.last().is_none_or(|&last| last < start) {
                    ends.extend(start..=start + text[start..].iter().take_while(|&&byte| set.contains(byte)).count());
                }
            }
            *fuel = fuel.saturating_sub(ends.len());
            return ends;
        }
        let mut reached: BTreeSet<usize> = starts.iter().copied().collect();
        let mut frontier = starts;
        for _ in 0..limit.unwrap_or(u32::MAX) {
            frontier = self.advance_positions(text, frontier, fuel);
            frontier.retain(|end| reached.insert(*end));
            if frontier.is_empty() {
                break;
            }
        }
        reached.into_iter().collect()
    }
}

impl Anchor {
    fn matches_position(self, text: &[u8], offset: usize) -> bool {
        let (before, after) = (text[..offset].last(), text.get(offset));
        let is_word_byte = |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match self {
            Anchor::LineStart => matches!(before, None | Some(b'\n')),
            Anchor::LineEnd => matches!(after, None | Some(b'\n')),
            Anchor::WordStart => !is_word_byte(before) && is_word_byte(after),
            Anchor::WordEnd => is_word_byte(before) && !is_word_byte(after),
        }
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    ignore_case: bool,
    can_match_newline: bool,
}

impl Parser<'_> {
    fn consume_token(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn consume_byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn is_at_quantifier(&self) -> bool {
        matches!(self.rest, [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn parse_alternation(&mut self, depth: usize) -> Result<Node, String> {
        if depth > MAX_NESTING_DEPTH {
            return Err(format!("groups are nested more than {MAX_NESTING_DEPTH} levels deep"));
        }
        let mut alternatives = Vec::new();
        loop {
            let mut sequence = Vec::new();
            while !matches!(self.rest, [] | [b'|' | b')', ..]) {
                let atom = self.parse_atom(depth)?;
                sequence.push(self.parse_quantifier(atom)?);
            }
            if sequence.is_empty() {
                return Err("an alternative is empty".into());
            }
            alternatives.push(Node::Concatenation(sequence));
            if !self.consume_token("|") {
                return Ok(if alternatives.len() == 1 {
                    alternatives.remove(0)
                } else {
                    Node::Alternation(alternatives)
                });
            }
        }
    }

    fn parse_atom(&mut self, depth: usize) -> Result<Node, String> {
        if self.is_at_quantifier() {
            return Err("a repetition operator has no operand".into());
        }
        let mut set = ByteSet::default();
        match self.consume_byte() {
            Some(b'(') if self.consume_token(")") => return Ok(Node::Concatenation(Vec::new())),
            Some(b'(') => {
                let group = self.parse_alternation(depth + 1)?;
                return if self.consume_token(")") { Ok(group) } else { Err("`(` has no matching `)`".into()) };
            }
            Some(b'^') if self.is_at_quantifier() => return Err("`^` cannot be repeated".into()),
            Some(b'^') => return Ok(Node::Anchor(Anchor::LineStart)),
            Some(b'$') => return Ok(Node::Anchor(Anchor::LineEnd)),
            Some(b'[') if self.consume_token("[:<:]]") => return Ok(Node::Anchor(Anchor::WordStart)),
            Some(b'[') if self.consume_token("[:>:]]") => return Ok(Node::Anchor(Anchor::WordEnd)),
            Some(b'[') => set = self.parse_bracket_expression()?,
            Some(b'.') => set = set.to_complement(),
            Some(b'\\') => match self.consume_byte() {
                None => return Err("trailing backslash".into()),
                Some(b'1'..=b'9') => return Err("backreferences are unsupported; use a [[variable]]".into()),
                Some(byte) => self.insert_byte(&mut set, byte),
            },
            byte => byte.into_iter().for_each(|byte| self.insert_byte(&mut set, byte)),
        }
        self.can_match_newline |= set.contains(b'\n');
        Ok(Node::Byte(set))
    }

    fn insert_byte(&self, set: &mut ByteSet, byte: u8) {
        set.insert(if self.ignore_case { byte.to_ascii_lowercase() } else { byte });
    }

    fn parse_quantifier(&mut self, node: Node) -> Result<Node, String> {
        if !self.is_at_quantifier() {
            return Ok(node);
        }
        let (min, max) = match self.consume_byte() {
            Some(b'*') => (0, None),
            Some(b'+') => (1, None),
            Some(b'?') => (0, Some(1)),
            _ => {
                let min = self.parse_repeat_count()?.unwrap_or(0);
                let max = if self.consume_token(",") { self.parse_repeat_count()? } else { Some(min) };
                if !self.consume_token("}") {
                    return Err("`{` has no matching `}` (write `{{(a{2})}}`, not `{{a{2}}}`)".into());
                }
                if max.is_some_and(|max| max < min) {
                    return Err("the minimum repeat count exceeds the maximum".into());
                }
                (min, max)
            }
        };
        Ok(Node::Repeat { node: Box::new(node), min, max })
    }

    fn parse_repeat_count(&mut self) -> Result<Option<u32>, String> {
        let mut count = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            self.rest = rest;
            count = Some(count.unwrap_or(0) * 10 + u32::from(digit - b'0'));
            if count > Some(MAX_REPEAT_COUNT) {
                return Err(format!("a repeat count exceeds {MAX_REPEAT_COUNT}"));
            }
        }
        Ok(count)
    }

    /// Parses the bracket expression after a `[`. In POSIX, a backslash and a leading `]` are ordinary members.
    fn parse_bracket_expression(&mut self) -> Result<ByteSet, String> {
        let is_negated = self.consume_token("^");
        let mut set = ByteSet::default();
        let mut is_first = true;
        while is_first || !self.consume_token("]") {
            if self.consume_token("[:") {
                let predicate = self.parse_character_class()?;
                (0..128).filter(predicate).for_each(|byte| self.insert_byte(&mut set, byte));
            } else if !is_first && matches!(self.rest, [b'-', next, ..] if *next != b']') {
                return Err("a `-` in brackets must be first, last or in a range".into());
            } else {
                let low = self.parse_bracket_symbol()?;
                let is_range = !self.rest.starts_with(b"-]") && self.consume_token("-");
                let high = if is_range { self.parse_bracket_symbol()? } else { low };
                if high < low {
                    return Err("the start of a character range exceeds its end".into());
                }
                (low..=high).for_each(|byte| self.insert_byte(&mut set, byte));
            }
            is_first = false;
        }
        Ok(if is_negated { set.to_complement() } else { set })
    }

    fn parse_bracket_symbol(&mut self) -> Result<u8, String> {
        if let [b'[', b'.', byte, b'.', b']', rest @ ..] | [b'[', b'=', byte, b'=', b']', rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(*byte);
        }
        self.consume_byte().ok_or_else(|| "`[` has no matching `]`".into())
    }

    fn parse_character_class(&mut self) -> Result<BytePredicate, String> {
        let class = CHARACTER_CLASSES.iter().find(|(name, _)| self.consume_token(name));
        class.map(|(_, predicate)| *predicate).ok_or_else(|| "unknown [:class:]".into())
    }
}

type BytePredicate = fn(&u8) -> bool;

const CHARACTER_CLASSES: [(&str, BytePredicate); 12] = [
    ("alnum:]", u8::is_ascii_alphanumeric),
    ("alpha:]", u8::is_ascii_alphabetic),
    ("blank:]", |byte| matches!(byte, b' ' | b'\t')),
    ("cntrl:]", u8::is_ascii_control),
    ("digit:]", u8::is_ascii_digit),
    ("graph:]", u8::is_ascii_graphic),
    ("lower:]", u8::is_ascii_lowercase),
    ("print:]", |byte| matches!(byte, b' '..=b'~')),
    ("punct:]", u8::is_ascii_punctuation),
    ("space:]", |byte| matches!(byte, b' ' | b'\t'..=b'\r')),
    ("upper:]", u8::is_ascii_uppercase),
    ("xdigit:]", u8::is_ascii_hexdigit),
];
