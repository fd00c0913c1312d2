"""Gives people to places, one each, so that as many places as possible are filled."""

from collections.abc import Sequence


def fill(candidates: Sequence[Sequence[str]]) -> list[str | None]:
    """For each place, who fills it. An earlier place is never left empty for the sake of a later one."""
    place_of: dict[str, int] = {}
    holder: list[str | None] = [None] * len(candidates)
    for empty in range(len(candidates)):
        # Breadth first, for a free person whom a chain of swaps can bring to the empty place.
        wanted_for: dict[str, int] = {}
        places, person = [empty], None
        for place in places:
            new = [each for each in candidates[place] if each not in wanted_for]
            wanted_for |= dict.fromkeys(new, place)
            if person := next((each for each in new if each not in place_of), None):
                break
            places += [place_of[each] for each in new]
        while person:
            place = place_of[person] = wanted_for[person]
            holder[place], person = person, holder[place]
    return holder
