"""What a column's name suggests. The patterns match its words in lower case, joined by spaces."""

import re

from linear_pfn.data.tables.columns import IDENTIFIER

WEIGHT = re.compile(
    r"(.* )?(per|pers|person|hh|household|samp|sample|sampling|survey|svy|design|final|fin|post"
    r"|pop|population|case|ind|analysis|calib|raked?|ip|[padiw]) ?(weight|wt)s?( ?\d+)?"
    r"|.*(wgh?t|gewichtung).*|wt ?(ss|mec|int|fa|saf|final|samp).*|w fstuwt|asecwt|llcpwt|ipt?w"
)
MAYBE_WEIGHT = re.compile(r"(.* )?(weights?|wts?|gewicht|peso|poids)( .*)?|w")
FREQUENCY = re.compile(r"freq|frequency|f ?(weight|wt)|freq ?(weight|wt)")
COUNT = re.compile(r"n|counts?|cases|number|n (obs|cases)|anzahl")
GROUP = re.compile(
    r"(school|class|classroom|teacher|clinic|hospital|cent(er|re)|site|village|cluster|psu|family"
    r"|household|hh|firm|team|county|district|state|country|region|neighbou?rhood|herd|litter|ward"
    r"|batch|plot|block|group|subj|subject|person|individual|child|animal|item|student|pupil|unit)"
    r" ?(id|no|nr|num|number|code)?"
)
TIME = re.compile(r"(.* )?(date|time|timestamp|datum)|t|day|week|month|quarter|year|period|wave")
CATEGORY = re.compile(
    r"(.* )?(race|ethnic|ethnicity|region|state|country|province|city|occupation|occ|industry"
    r"|sector|marital|marstat|religion|relig|party|type|category|cat|code|group|arm|condition"
    r"|site|brand|colou?r|species|origin|language|department|dept|nationality)( status)?"
)
BLOCK = re.compile(
    r"(.* )?(block|blk|batch|(whole|sub)?plot|rep|replicate|replication|lot|litter|herd|cage|tank"
    r"|plate|stratum|strata|psu|cluster|operator|machine|treatment|trt|variety|subject|animal)"
    r" ?(no|nr|num|number)?"
)
LOGGED = re.compile(r"(.* )?(ln|log|log ?10|logged|offset)( .*)?|(ln|log(?!in|on|s\b|ged)).+")
IMPUTATION = re.compile(r"imp|imputation( (no|nr|num|number))?|mi m|mj|imp(num|no)|mult")


def is_named(name: object, *patterns: re.Pattern[str]) -> bool:
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", str(name))
    words = " ".join(re.findall(r"[^\W_]+", spaced)).lower()
    return any(pattern.fullmatch(words) for pattern in patterns)


def may_describe_rows(name: str) -> bool:
    """As an identifier or a time does."""
    return bool(IDENTIFIER.fullmatch(name)) or is_named(name, GROUP, TIME, IMPUTATION)
