"""The order in which `max_items` takes images."""

from collections.abc import Sequence

from vlbench.storage.cache import key_of


def stratified(strata: Sequence[tuple[str, ...]]) -> list[int]:
    """All the indices, so ordered that every prefix keeps the proportions of the whole.

    Each item's tuple goes from its widest stratum to its own name. At each level every stratum gets one
    item before any gets a second.
    """

    def order(indices: list[int], level: int) -> list[int]:
        if level == len(strata[0]) - 1:
            # File names may follow the order of editing, and a hash does not.
            return sorted(indices, key=lambda index: key_of(strata[index][level]))
        groups: dict[str, list[int]] = {}
        for index in indices:
            groups.setdefault(strata[index][level], []).append(index)
        turns = sorted(
            ((turn + 0.5) / len(group) if turn else 0, -len(group), name, index)
            for name, group in groups.items()
            for turn, index in enumerate(order(group, level + 1))
        )
        return [index for *_, index in turns]

    return order(list(range(len(strata))), 0) if strata else []
