"""The words for classes along a scale, which are listed in its order."""

from frametree.frames.words import all_of, level_text, percent
from frametree.runtime.primitives import Array
from frametree.targets.classes.wording import ClassWording
from frametree.targets.figures import Figures

_ALWAYS_LISTED = 9  # seven points, and two ways to give no answer
_LONGEST_NAMES = 30  # letters, of all the points together, that leave a line short
_MOST_NAMED_OFF_SCALE = 3


class OrderedWording(ClassWording):
    @property
    def _is_short(self) -> bool:
        return len(self.target.classes) <= _ALWAYS_LISTED

    @property
    def _points(self) -> list[str]:
        return [level_text(self.target.classes[code]) for code in self.target.scale]

    @property
    def footnote(self) -> str:
        points = self._points
        if len(points) < 2:
            return super().footnote
        listed = points if self._is_short else [points[0], "...", points[-1]]
        sentence = f"The classes are in order: {', '.join(listed)}."
        codes = self.target.listed_codes[len(points) :]
        off_scale = [level_text(self.target.classes[code]) for code in codes]
        if len(off_scale) > _MOST_NAMED_OFF_SCALE:
            sentence += f" Off that scale: {len(off_scale):,} others."
        elif off_scale:
            sentence += f" Off that scale: {all_of(off_scale)}."
        return f"{sentence} {super().footnote}".rstrip()

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        return self._listed(nodes.rates[node], 3)

    def _in_brief(self, rates: Array) -> list[str]:
        """Long names stand only at the ends, as on a form: "low [12% 30% 58%] high"."""
        points = self._points
        named = self._listed(rates, 3)
        has_long_names = len(points) > 2 and sum(map(len, points)) > _LONGEST_NAMES
        if not (self._is_short and has_long_names):
            return named
        along = " ".join(f"{percent(rates[code]):>4}" for code in self.target.scale)
        return [f"{points[0]} [{along}] {points[-1]}", *named[len(points) :]]

    def _listed(self, rates: Array, most: int) -> list[str]:
        """Every class of a short scale, so that lines can be compared; or else the likeliest."""
        codes = self.target.listed_codes
        if not self._is_short:
            likeliest = self._likeliest_codes(rates, most)
            codes = [code for code in codes if code in likeliest]
        return [f"{level_text(self.target.classes[code])} {percent(rates[code])}" for code in codes]
