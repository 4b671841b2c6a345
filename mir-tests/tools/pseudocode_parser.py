"""Parses the pseudocode language of AMD's instruction set manuals into a syntax tree."""

import re
from typing import NamedTuple

from harness import CheckError

TOKEN = re.compile(
    r"""\d+'[BIUF]\b                                  # a type
      | (?:\d+')?(?:0x[0-9a-f]+|\d+(?:\.\d+)?)[ULF]*  # a literal
      | \.[biuf]\d+\b                                 # a type suffix
      | \w+(?:\.[A-Z]\w*)?                            # a name, with an optional field
      | \*\*|<<|>>|<=|>=|==|!=|<>|&&|\|\||\+=|-=|\+:|\S""",
    re.VERBOSE,
)
# In order of increasing precedence.
BINARY_OPERATORS = ["||", "&&", "|", "^", "&", "== != <>", "< <= > >=", "<< >>", "+ -", "* /", "**"]
PRECEDENCES = {operator: level for level, operators in enumerate(BINARY_OPERATORS) for operator in operators.split()}
BLOCK_TERMINATORS = {"elsif", "else", "endif", "endfor", ")", ""}


class PseudocodeError(CheckError):
    """The pseudocode is malformed, or uses a construct that is not implemented."""


class Node(NamedTuple):
    """A statement or an expression. `text` is its name, operator, type or literal."""

    kind: str
    text: str = ""
    children: tuple["Node", ...] = ()


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens: list[str] = [*TOKEN.findall(re.sub(r"//.*", "", text)), ""]
        self.position = 0

    def peek_token(self) -> str:
        return self.tokens[self.position]

    def take_token(self) -> str:
        if not (token := self.peek_token()):
            raise PseudocodeError("unexpected end of the pseudocode")
        self.position += 1
        return token

    def accept_token(self, token: str) -> bool:
        is_present = self.peek_token() == token
        self.position += is_present
        return is_present

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            raise PseudocodeError(f"expected '{token}', found '{self.peek_token()}'")

    def parse_block(self) -> Node:
        statements = []
        while self.peek_token() not in BLOCK_TERMINATORS:
            if not self.accept_token(";"):
                statements.append(self.parse_statement())
        return Node("block", "", tuple(statements))

    def parse_statement(self) -> Node:
        if self.accept_token("if"):
            return self.parse_if()
        if self.accept_token("for"):
            name = self.take_token()
            self.expect_token("in")
            first, last = self.parse_terminated(":"), self.parse_terminated("do")
            body = self.parse_block()
            self.expect_token("endfor")
            return Node("for", name, (first, last, body))
        if self.accept_token("declare"):
            name = self.take_token()
            self.expect_token(":")
            zero = Node("cast", self.take_token(), (Node("literal", "0"),))
            return Node("declare", name, (zero, self.parse_terminated("]")) if self.accept_token("[") else (zero,))
        if self.accept_token("break"):
            return Node("break")
        if self.accept_token("return"):
            return Node("return", "", (self.parse_expression(),))
        parts = [self.parse_expression()]
        if self.peek_token() in ("+=", "-="):
            operator = self.take_token()[0]
            return Node("assign", "", (parts[0], Node("binary", operator, (parts[0], self.parse_expression()))))
        while self.accept_token("="):
            parts.append(self.parse_expression())
        # An expression statement is the result of a lambda.
        return Node("assign" if len(parts) > 1 else "return", "", tuple(parts))

    def parse_if(self) -> Node:
        condition, body = self.parse_terminated("then"), self.parse_block()
        if self.accept_token("elsif"):
            return Node("if", "", (condition, body, self.parse_if()))
        alternative = self.parse_block() if self.accept_token("else") else Node("block")
        self.expect_token("endif")
        return Node("if", "", (condition, body, alternative))

    def parse_terminated(self, terminator: str) -> Node:
        expression = self.parse_expression()
        self.expect_token(terminator)
        return expression

    def parse_list(self, terminator: str) -> tuple[Node, ...]:
        expressions = [self.parse_expression()]
        while self.accept_token(","):
            expressions.append(self.parse_expression())
        self.expect_token(terminator)
        return tuple(expressions)

    def parse_expression(self) -> Node:
        condition = self.parse_binary(0)
        if self.accept_token("?"):
            return Node("select", "", (condition, self.parse_terminated(":"), self.parse_expression()))
        return condition

    def parse_binary(self, min_precedence: int) -> Node:
        left = self.parse_unary()
        while (precedence := PRECEDENCES.get(self.peek_token(), -1)) >= min_precedence:
            left = Node("binary", self.take_token(), (left, self.parse_binary(precedence + 1)))
        return left

    def parse_unary(self) -> Node:
        if self.peek_token() in ("+", "-", "!", "~"):
            return Node("unary", self.take_token(), (self.parse_unary(),))
        node = self.parse_primary()
        while True:
            if self.peek_token().startswith("."):
                node = Node("suffix", self.take_token()[1:], (node,))
            elif self.accept_token("["):
                # A subscript addresses the bits of the whole variable, also beyond the width of a type suffix.
                node = self.parse_subscript(node.children[0] if node.kind == "suffix" else node)
            else:
                return node

    def parse_subscript(self, base: Node) -> Node:
        first = self.parse_expression()
        if self.accept_token(":"):
            return Node("slice", "", (base, first, self.parse_terminated("]")))
        if self.accept_token("+:"):
            end = Node("binary", "+", (Node("cast", "32'I", (first,)), self.parse_terminated("]")))
            return Node("slice", "", (base, Node("binary", "-", (end, Node("literal", "1"))), first))
        self.expect_token("]")
        return Node("index", "", (base, first))

    def parse_primary(self) -> Node:
        token = self.take_token()
        if token == "(":
            return self.parse_terminated(")")
        if token == "{":
            return Node("concatenation", "", self.parse_list("}"))
        if token == "lambda":
            self.expect_token("(")
            parameters = self.parse_list(")")
            self.expect_token("(")
            body = self.parse_block()
            self.expect_token(")")
            return Node("lambda", "", (*parameters, body))
        if re.fullmatch(r"\d+'[BIUF]", token):
            self.expect_token("(")
            return Node("cast", token, (self.parse_terminated(")"),))
        if token[0].isdigit():
            return Node("literal", token)
        if not token[0].isalpha():
            raise PseudocodeError(f"expected an expression, found '{token}'")
        return Node("call", token, self.parse_list(")")) if self.accept_token("(") else Node("name", token)


def parse_program(text: str) -> Node:
    parser = Parser(text)
    block = parser.parse_block()
    parser.expect_token("")
    return block
