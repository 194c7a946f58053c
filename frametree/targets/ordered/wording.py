"""The words for classes along a scale, which are listed in its order."""

from frametree.frames.words import all_of, level_text, percent
from frametree.runtime.primitives import Array
from frametree.targets.classes.wording import ClassWording

_ALWAYS_LISTED = 8  # seven points and "Don't know"
_MOST_NAMED_OFF_SCALE = 3


class OrderedWording(ClassWording):
    @property
    def footnote(self) -> str:
        target = self.target
        names = [level_text(target.classes[code]) for code in target.listed_codes]
        points = names[: len(target.scale)]
        off_scale = names[len(target.scale) :]
        if len(points) < 2:
            return super().footnote
        sentence = f"The classes are in order, from {points[0]} to {points[-1]}"
        if len(off_scale) > _MOST_NAMED_OFF_SCALE:
            sentence += f"; {len(off_scale):,} others are off that scale"
        elif off_scale:
            verb = "is" if len(off_scale) == 1 else "are"
            sentence += f"; {all_of(off_scale)} {verb} off that scale"
        return f"{sentence}. {super().footnote}".rstrip()

    def _listed(self, rates: Array, most: int) -> list[str]:
        """Every class of a short scale, so that lines can be compared; or else the likeliest."""
        codes = self.target.listed_codes
        if len(codes) > _ALWAYS_LISTED:
            likeliest = self._likeliest_codes(rates, most)
            codes = [code for code in codes if code in likeliest]
        return [f"{level_text(self.target.classes[code])} {percent(rates[code])}" for code in codes]
