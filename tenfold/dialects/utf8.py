"""Lets xDSL parse back the strings that it prints.

xDSL 0.75 prints a string that is not ASCII with escapes, and lexes those as bytes, though its lexer
documents that UTF-8 is a string. So a tensor named `é` would not survive a round trip: nor would a
`cf.assert` that mentions it, in a dialect that is not ours. Stock `xdsl-opt` makes its own lexer,
which leaves no place for a subclass.

Its pattern for a literal also takes exponential time where the closing quote is missing. Delete
this module once xDSL has mended both.
"""

from __future__ import annotations

import re

from xdsl.utils.lexer import Position, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_LITERAL = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')
_lex_stock_literal = MLIRLexer._lex_string_literal


def _lex_literal(self: MLIRLexer, start_pos: Position) -> MLIRToken:
    token = _lex_stock_literal(self, start_pos)
    if token.kind is not MLIRTokenKind.BYTES_LIT:
        return token
    try:
        StringLiteral.from_span(token.span).bytes_contents.decode()
    except UnicodeDecodeError:
        return token
    return Token(MLIRTokenKind.STRING_LIT, token.span)


def lex_utf8_as_strings() -> None:
    MLIRLexer._lex_string_literal = _lex_literal
    MLIRLexer._unescaped_characters_regex = _LITERAL
