"""A note tells what happened, which is for any reader, and what to type, which is not."""

import re

# Names stand in quotes, and may hold anything.
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1(?!\w)""")
_ASIDE = re.compile(r" \((?:--|method )[^()]*\)")
_SENTENCE = re.compile(r".+?(?:\.(?= [A-Z_])|$) ?", re.DOTALL)
_ADVICE = re.compile(
    r"(?<!\S)--[a-z]|in Python|=True|set the weight type|^(?:Use|Raise|Lower|Allow|To keep) "
)


def for_readers(text: str) -> str:
    """Without the sentences and brackets that name an option. Nothing may be left."""
    masked = _QUOTED.sub(lambda name: "_" * len(name[0]), text)
    cut = {i for aside in _ASIDE.finditer(masked) for i in range(*aside.span())}
    for sentence in _SENTENCE.finditer(masked):
        if _ADVICE.search(_ASIDE.sub("", sentence[0])):
            cut |= {*range(*sentence.span())}
    return "".join(sign for i, sign in enumerate(text) if i not in cut).strip()
