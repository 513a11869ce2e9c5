"""R's serialized objects, including those that `rdata` does not know.

None of those is data, but a workspace has no index: every object must be parsed to find the next.
"""

import re
import sys
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

# R's numbers for them, from its serialize.c.
_RAW, _WEAK_REFERENCE, _NAMED, _CONSTANTS, _NULL = 24, 23, (247, 248), (250, 252), 254
_BYTECODE = {2: 2, 6: 6, 21: 21, 239: 240, 240: 240, 243: 243, 244: 244}  # 239 is laid out as 240
_HAS_ATTRIBUTES = 1 << 9
_DEEPEST = 8000  # calls, of which each object of a workspace takes two more


def parse_r(contents: bytes, extension: str) -> RData:
    if not (start := re.match(rb"(RDX\d\n)?X\n", contents)):  # the form that R saves by default
        return parse_data(contents, extension=extension)
    rest = memoryview(contents)[start.end() :]
    parser = _Parser(rest, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST))
    try:
        return parser.parse_all()
    finally:
        sys.setrecursionlimit(usual)


class _Parser(ParserXDR):
    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        """Any such object becomes NULL."""
        if info_int in _BYTECODE:  # which has no flags
            return super().parse_R_object(reference_list, bytecode_rep_list, _BYTECODE[info_int])
        flags = int.from_bytes(word := self.file.read(4))
        if (kind := flags & 0xFF) not in (_RAW, _WEAK_REFERENCE, *_NAMED, *_CONSTANTS):
            self.file.seek(-len(word), 1)
            return super().parse_R_object(reference_list)  # any bytecode in it has its own list
        null = RObject(parse_r_object_info(_NULL), None, None)
        if kind == _RAW:
            self.file.read(self.parse_int())
        elif kind in _NAMED:
            self.parse_int()
            self._parse_vector_value(reference_list, bytecode_rep_list)
        if kind in (_WEAK_REFERENCE, *_NAMED):
            reference_list.append(null)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(reference_list, bytecode_rep_list)
        return null
