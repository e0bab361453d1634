from hypothesis import given
from hypothesis import strategies as st

from vlbench.models.common.prefixes import PrefixTree


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1, max_size=30))
def test_there_is_one_node_for_each_distinct_prefix(sequences):
    prefixes = {tuple(sequence[: end + 1]) for sequence in sequences for end in range(len(sequence))}
    tree = PrefixTree(sequences)
    nodes = list(zip(tree.positions.tolist(), tree.tokens.tolist(), strict=True))[: tree.size]
    assert nodes == [(len(prefix) - 1, prefix[-1]) for prefix in sorted(prefixes)]
