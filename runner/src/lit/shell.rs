//! The shell syntax of a RUN line: arguments, quotes, pipes, redirections, `not`, `!`, `env`, `&&`, `||` and `;`.

use std::iter::Peekable;
use std::str::Chars;

/// The condition under which a pipeline runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunCondition {
    /// At the start of a line, or after `;`.
    Always,
    /// After `&&`.
    AfterSuccess,
    /// After `||`.
    AfterFailure,
}

/// Commands joined by `|`. A pipeline fails if any of its commands fails.
#[derive(Debug, PartialEq)]
pub struct Pipeline {
    /// The dependency on the result of the preceding pipeline.
    pub condition: RunCondition,
    /// The commands, in order. Never empty.
    pub commands: Vec<Command>,
}

/// The exit status that a command must have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ExpectedExit {
    /// Status 0.
    #[default]
    Success,
    /// `not`: a nonzero status.
    Failure,
    /// `!`: a nonzero status, or termination by a signal.
    FailureOrCrash,
    /// `not --crash`: termination by a signal.
    Crash,
}

/// A program with its arguments. Substitutions such as `%s` are applied after parsing, so that a path with a space
/// remains one argument.
#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// The required exit status.
    pub expected_exit: ExpectedExit,
    /// The variables that `env` sets.
    pub environment: Vec<(String, String)>,
    /// The program name.
    pub program: String,
    /// The arguments, excluding the program name.
    pub arguments: Vec<String>,
    /// The redirections in source order, which is significant for `2>&1`.
    pub redirections: Vec<Redirection>,
    /// The first argument that lit would expand as a glob.
    pub glob: Option<String>,
}

/// An output stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A redirection of a standard stream.
#[derive(Debug, PartialEq)]
pub enum Redirection {
    /// `< path`
    Read(String),
    /// `> path`, `2> path`
    Write(Stream, String),
    /// `>> path`, `2>> path`
    Append(Stream, String),
    /// `2>&1`, `>&2`: redirects this stream to the destination of the other output stream.
    Duplicate(Stream),
}

#[derive(PartialEq)]
enum Token {
    Argument(String),
    /// An argument with an unquoted wildcard that may be a path.
    Glob(String),
    Operator(&'static str),
}

/// Each operator precedes any operator that is a prefix of it.
const OPERATORS: [&str; 15] =
    ["2>&1", "1>&2", ">&2", "2>>", "1>>", ">>", "2>", "1>", "&>", ">", "<", "&&", "||", "|", ";"];

/// Parses the text after `RUN:`, with continuation lines joined.
pub fn parse_pipelines(text: &str) -> Result<Vec<Pipeline>, String> {
    let mut tokens = lex_command_line(text)?.into_iter().peekable();
    let (mut pipelines, mut commands, mut condition) = (Vec::new(), Vec::new(), RunCondition::Always);
    loop {
        commands.push(parse_command(&mut tokens)?);
        let next_condition = match tokens.next() {
            Some(Token::Operator("|")) => continue,
            Some(Token::Operator("&&")) => RunCondition::AfterSuccess,
            Some(Token::Operator("||")) => RunCondition::AfterFailure,
            _ => RunCondition::Always,
        };
        pipelines.push(Pipeline { condition, commands: std::mem::take(&mut commands) });
        condition = next_condition;
        if condition == RunCondition::Always && tokens.peek().is_none() {
            return Ok(pipelines);
        }
    }
}

fn parse_command(tokens: &mut Peekable<impl Iterator<Item = Token>>) -> Result<Command, String> {
    let (mut arguments, mut redirections, mut glob) = (Vec::new(), Vec::new(), None);
    while let Some(token) = tokens.next_if(|token| !matches!(token, Token::Operator("|" | "&&" | "||" | ";"))) {
        let operator = match token {
            Token::Argument(argument) => {
                arguments.push(argument);
                continue;
            }
            Token::Glob(argument) => {
                arguments.push(argument.clone());
                glob.get_or_insert(argument);
                continue;
            }
            Token::Operator(operator) => operator,
        };
        let stream = if operator.starts_with('2') { Stream::Stderr } else { Stream::Stdout };
        if operator.contains(">&") {
            redirections.push(Redirection::Duplicate(stream));
            continue;
        }
        let Some(Token::Argument(path) | Token::Glob(path)) = tokens.next() else {
            return Err(format!("expected a path after `{operator}`"));
        };
        match operator {
            "<" => redirections.push(Redirection::Read(path)),
            "&>" => {
                redirections.extend([Redirection::Write(Stream::Stdout, path), Redirection::Duplicate(Stream::Stderr)])
            }
            _ if operator.ends_with(">>") => redirections.push(Redirection::Append(stream, path)),
            _ => redirections.push(Redirection::Write(stream, path)),
        }
    }
    let mut arguments = arguments.into_iter().peekable();
    let (mut expected_exit, mut environment) = (ExpectedExit::Success, Vec::new());
    while let Some(prefix) = arguments.next_if(|argument| matches!(argument.as_str(), "not" | "!" | "env")) {
        if prefix == "env" {
            let parse_assignment = |argument: String| match argument.split_once('=') {
                Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
                None => Err(argument),
            };
            environment.extend(std::iter::from_fn(|| arguments.next_if_map(parse_assignment)));
            continue;
        }
        expected_exit = match (expected_exit, arguments.next_if_eq("--crash")) {
            (ExpectedExit::Success, Some(_)) => ExpectedExit::Crash,
            (ExpectedExit::Success, None) if prefix == "!" => ExpectedExit::FailureOrCrash,
            (ExpectedExit::Success, None) => ExpectedExit::Failure,
            (ExpectedExit::Failure | ExpectedExit::FailureOrCrash, None) => ExpectedExit::Success,
            _ => return Err("`not --crash` cannot be combined with another `not`".into()),
        };
    }
    let program = arguments.next().ok_or("expected a command")?;
    Ok(Command { expected_exit, environment, program, arguments: arguments.collect(), redirections, glob })
}

/// Splits `text` into arguments, and removes their quotes.
pub fn split_arguments(text: &str) -> Result<Vec<String>, String> {
    let get_argument = |token| match token {
        Token::Argument(argument) | Token::Glob(argument) => Ok(argument),
        Token::Operator(operator) => Err(format!("`{operator}` must be quoted")),
    };
    lex_command_line(text)?.into_iter().map(get_argument).collect()
}

fn lex_command_line(text: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if let Some(operator) = OPERATORS.iter().find(|operator| rest.starts_with(**operator)) {
            tokens.push(Token::Operator(operator));
            rest = &rest[operator.len()..];
        } else if rest.starts_with('&') {
            return Err("`&` is only supported in `&&`, `&>`, `2>&1` and `>&2`".into());
        } else {
            let mut chars = rest.chars();
            tokens.push(lex_argument(&mut chars)?);
            rest = chars.as_str();
        }
        rest = rest.trim_start();
    }
    Ok(tokens)
}

fn lex_argument(chars: &mut Chars) -> Result<Token, String> {
    let (mut argument, mut quote, mut has_wildcard) = (String::new(), None, false);
    loop {
        let is_delimiter = |c: char| c.is_whitespace() || "|&;<>".contains(c);
        if quote.is_none() && chars.clone().next().is_none_or(is_delimiter) {
            let is_glob = has_wildcard && (argument.starts_with(['%', '*', '?']) || argument.contains('/'));
            return Ok(if is_glob && !argument.starts_with('-') {
                Token::Glob(argument)
            } else {
                Token::Argument(argument)
            });
        }
        match (quote, chars.next().ok_or("unterminated quote")?) {
            (None, opening @ ('"' | '\'')) => quote = Some(opening),
            (Some(opening), closing) if closing == opening => quote = None,
            (None, '\\') => argument.push(chars.next().ok_or("the line ends in a backslash")?),
            (Some('"'), '\\') if chars.as_str().starts_with(['"', '\\']) => argument.extend(chars.next()),
            (_, other) => {
                has_wildcard |= quote.is_none() && matches!(other, '*' | '?');
                argument.push(other);
            }
        }
    }
}
