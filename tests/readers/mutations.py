"""Ways to damage bytes, text and JSON. `random` is a `random.Random`."""

import copy
import re

INTEGERS = [0, 1, 2, 3, 4, -1, -2, 7, 64, 255, 65536, 2**31 - 1, 2**31, 2**62, -(2**63)]
REALS = [0.0, -1.0, 0.5, 9.0, 1e-45, 3e38, float("inf"), float("nan")]

_WORDS = [0, 1, 2, 3, 7, 127, 128, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32 - 2, 0x7F800000]
_NUMBERS = [*map(str, INTEGERS), "999999999", str(2**64), "9" * 5000, "1e999", "0x7F", "1.5", "٣"]
_ODD_TEXT = [*"\0\r\n\t \"'\\()[]{}<>,:=?*#%@-é\u2028\ufeff", "/*", "*/", "//", "\\FF", "\r\n"]
_ODD_VALUES = [None, True, "", "x", "\0", "\ud800", [], {}, [[]], [None], {"x": 1}, 10**400]
_TOKEN = re.compile(r'"[^"\n]*"|[%@^!#]?[A-Za-z_0-9][\w.]*|\s+|.', re.DOTALL)


def mutate_bytes(data, random, head=None):
    """Half the changes fall in the first `head` bytes, where a format has its header."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(min(len(data), random.choice([head or len(data), len(data)])) or 1)
        length = random.choice([1, 2, 4, 8, 64])
        match random.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = random.choice([data[at : at + length], random.randbytes(length)])
            case 3 | 4 if data:
                data[at] ^= 1 << random.randrange(8)
            case 5 | 6 | 7:
                data[at : at + 1] = random.randbytes(1)
            case _:
                word = random.choice(_WORDS).to_bytes(4, random.choice(["little", "little", "big"]))
                data[at & ~3 : (at & ~3) + 4] = word
    return bytes(data)


def _kind(token):
    """A token is replaced by one of its kind, so that the text often still parses."""
    if re.fullmatch(r"[su]?i\d+|f\d+|index", token):
        return "type"
    if token[0].isalpha():
        return "op" if "." in token else "word"
    return "number" if token[0].isdigit() else token[0] if token[0] in '"%@^' else "other"


def mutate_text(text, random, others=()):
    """Changes numbers, tokens and lines. New tokens and lines may come from `others`."""
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        donor = random.choice([text, text, *random.sample(others, min(len(others), 1))]) or " "
        tokens, lines = _TOKEN.findall(text) or [" "], text.split("\n")
        at = random.choice([n for n, token in enumerate(tokens) if token.strip()] or [0])
        line = random.randrange(len(lines))
        match random.randrange(14):
            case 0 | 1 | 2 | 3 if numbers := list(re.finditer(r"(?<![%\d])\d+", text)):
                old = random.choice(numbers)
                nearby = [str(int(old[0][:18]) + step) for step in (-1, 1)]
                new = random.choice(random.choice([nearby, _NUMBERS]))
                # Every copy of a size must change for the sizes to go on agreeing.
                everywhere = re.sub(rf"(?<!\d){old[0]}(?!\d)", new, text)
                tokens = [
                    random.choice([text[: old.start()] + new + text[old.end() :], everywhere])
                ]
            case 4 | 5 | 6 | 7:
                alike = [t for t in _TOKEN.findall(donor) if _kind(t) == _kind(tokens[at])]
                old, new = tokens[at], random.choice(alike or _ODD_TEXT)
                if random.random() < 0.25:
                    tokens = [new if token == old else token for token in tokens]
                tokens[at] = new
            case 8:
                del tokens[at : at + random.choice([1, 1, 2, 3, 5, len(tokens)])]
            case 9:
                tokens.insert(at, random.choice(_ODD_TEXT))
            case 10:
                run = "".join(tokens[at : at + random.randint(1, 3)])[:40]
                tokens.insert(at, run * random.choice([1, 1, 1, 10, 70, 3000]))
            case _:
                moved = random.choice([lines.pop(line), random.choice(donor.split("\n"))])
                lines.insert(random.randint(0, len(lines)), random.choice([moved, moved, ""]))
                tokens = ["\n".join(lines)]
        text = "".join(tokens)
    return text


def mutate_text_file(text, random, others=()):
    """The bytes of a changed text, now and then in another encoding or with damage of their own."""
    encoding = random.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
    if random.random() < 0.1:
        return mutate_bytes(text.encode(encoding, "replace"), random)
    return mutate_text(text, random, others).encode(encoding, "replace")


def mutate_json(value, random):
    """A copy with a field or an item removed, changed, or replaced by another."""
    value = copy.deepcopy(value)
    places, pending = [], [value]
    while pending:
        if isinstance(holder := pending.pop(), dict | list):
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            places += [(holder, key) for key in keys]
            pending += [holder[key] for key in keys]
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1:
            holder[key] = copy.deepcopy(other[other_key])
        case 2 | 3 if isinstance(holder[key], str):
            holder[key] = mutate_text(holder[key], random)
        case 2 | 3 if isinstance(holder[key], int | float):
            holder[key] = random.choice([*INTEGERS, *REALS])
        case _:
            holder[key] = random.choice([*_ODD_VALUES, *INTEGERS[:6], *REALS[-2:]])
    return value
