"""Any text as LaTeX that prints it, and that pdfLaTeX compiles with no further package."""

import re
import unicodedata

from pfnkit.errors import printable

# A character that the document's engine and packages cannot set becomes its code, not an error.
FALLBACK = (
    r"\providecommand*{\charorcode}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"
)


def _commands(template: str, pairs: str) -> dict[str, str]:
    """From words whose first sign is the one that the rest of the word spells."""
    return {word[0]: template % word[1:] for word in pairs.split()}


_MATHS = r"""
    ×\times −- ≥\geq ≤\leq ⩾\geq ⩽\leq ≠\neq ≈\approx ∞\infty √\surd ∑\sum ∆\Delta ∈\in ′' ₀_0 ₁_1
    ₂_2 ₃_3 α\alpha β\beta γ\gamma δ\delta ε\varepsilon ζ\zeta η\eta θ\theta ι\iota κ\kappa
    λ\lambda μ\mu ν\nu ξ\xi π\pi ρ\rho σ\sigma τ\tau υ\upsilon φ\varphi χ\chi ψ\psi ω\omega
    Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Φ\Phi Ψ\Psi Ω\Omega
"""  # noqa: RUF001
# LaTeX knows these, but its default font encoding lacks them.
_T1_SIGNS = r"""
    "\textquotedbl «\guillemotleft »\guillemotright ‹\guilsinglleft ›\guilsinglright „\quotedblbase
    ‚\quotesinglbase Ð\DH ð\dh Þ\TH þ\th Đ\DJ đ\dj Ŋ\NG ŋ\ng
"""  # noqa: RUF001
_OGONEKS = "ĄA ąa ĘE ęe ĮI įi ŲU ųu ǪO ǫo \u02db"
_SPELT = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # which would be read as part of a line break
    **_commands(
        r"\text%s{}", r"\backslash ~asciitilde ^asciicircum <less >greater |bar `asciigrave"
    ),
    **_commands("$%s$", _MATHS),
    **_commands(r"\UseTextSymbol{T1}{%s}", _T1_SIGNS),
    **_commands(r"\UseTextAccent{T1}{\k}{%s}", _OGONEKS),
}
_LIGATURE = re.compile(r"([-',])(?=\1)")  # as -- would become a dash


def escaped(text: str) -> str:
    signs = " ".join(unicodedata.normalize("NFC", printable(text)).split())
    return _LIGATURE.sub(r"\1{}", "".join(map(_sign, signs)))


def _sign(sign: str) -> str:
    if sign in _SPELT or ord(sign) < 0x100:
        return _SPELT.get(sign, sign)
    return rf"\charorcode{{{sign}}}{{{ord(sign):04X}}}"
