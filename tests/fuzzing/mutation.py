"""Changes a few things in a valid text, set of arrays or file."""

import re

import numpy as np

from mdpc.language.spelling import BUILT_IN, KEYWORDS

_WORD = re.compile(r'"[^"\n]*"|\d*\.?\d+|\w+|->|\.\.|[=<>!]=|\*\*|//|\s|.')
_NUMBERS = "0 1 2 3 7 -1 0.5 1.0 0.999 1e-9 1e-300 5e-324 1e15 1e308 -1e308 9223372036854775807"
_KINDS = [
    _NUMBERS.split(),
    "+ - * / // % ** .. == != < <= > >= and or in".split(),  # noqa: SIM905
    [*"()[]{},;:'=~\n\t\"#\\.$%|*−“\0é²\ufeff", "->", "x'", "1e999", "9" * 30, '"\\ud800"'],
    'true null nan inf -inf 1/0 1,5 25% [] [1,2] [[]] {} {1:1} "a" "" (0..2) step'.split(),  # noqa: SIM905
    sorted(KEYWORDS),
    sorted(BUILT_IN),
]
_VALUES = [0, 1, 2, -1, 0.5, 1e-320, 1e308, 2**31, 2**62, np.nan, np.inf, -np.inf]
_TYPES = [bool, np.int8, np.uint64, np.float16, np.float32, np.longdouble, complex, ">f8", "U3"]


def mutated_text(random, text, donors=()):
    """Parts of `donors`, which are texts too, may be spliced in."""
    words = _WORD.findall(text)
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        places = [at for at, word in enumerate(words) if word.strip(" ")] or [0]
        at, other = random.choice(places), random.choice(places)
        match random.randrange(12):
            case 0:
                words[at] = ""
            case 1:
                words.insert(at, random.choice(random.choice(_KINDS)) + " ")
            case 2:
                words[at], words[other] = words[other], words[at]
            case 3:
                donor = _WORD.findall(random.choice([text, *donors]))
                first = random.randrange(len(donor))
                words[at:at] = donor[first : first + random.randrange(30)]
            case 4 | 5:
                lines = "".join(words).split("\n")
                line = random.choice(["", random.choice([text, *donors])]).split("\n")
                at = random.randrange(len(lines))
                lines[at : at + random.randrange(2)] = [random.choice(line)]
                words = _WORD.findall("\n".join(lines) + "\n")
            case 6 | 7 | 8:
                numbers = [at for at in places if words[at][-1:].isdecimal()]
                words[random.choice(numbers or places)] = random.choice(_KINDS[0])
            case _:
                alike = [kind for kind in _KINDS[1:] if words[at] in kind]
                names = [word for word in words if word.isidentifier()]
                words[at] = random.choice(random.choice(alike or [names + _KINDS[3]]))
    return "".join(words)


@np.errstate(all="ignore")
def mutated_arrays(random, arrays):
    arrays = {name: np.array(array) for name, array in arrays.items()}
    name, other = random.choice([*arrays]), random.choice([*arrays])
    array, is_numeric = arrays[name], arrays[name].dtype.kind in "iuf"
    match random.randrange(8):
        case 0:
            del arrays[name]
        case 1:
            arrays[name] = arrays[other]
        case 2:
            flat = array.ravel()
            shapes = [array.T, array[None], array[..., None], flat, flat[1:], flat[:0], flat[::-1]]
            arrays[name] = random.choice([*shapes, flat[0], np.stack([array] * 2)])
        case 3 if is_numeric:
            arrays[name] = array.astype(random.choice(_TYPES))
        case _ if is_numeric:
            value = np.array(random.choice(_VALUES)).astype(array.dtype)
            array.flat[random.choice([random.randrange(array.size), slice(None)])] = value
    return arrays


def damaged(random, data):
    """The bytes after a write that was cut short, or with some of them changed."""
    at = random.choice([random.randrange(len(data)), -1 - random.randrange(min(len(data), 200))])
    patch = random.choice([random.randbytes(1), bytes([data[at] ^ 1]), b"\xff" * 4, bytes(8)])
    return data[:at] + random.choice([b"", *[patch + data[at:][len(patch) :]] * 4])
