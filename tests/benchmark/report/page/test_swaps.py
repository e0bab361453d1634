import pytest

from vlbench.analysis.words import swap_between

from doubles.result_files import rows, table, write


@pytest.mark.parametrize(
    ("true", "false", "swap"),
    [
        ("cup on table", "cup under table", ("on", "under")),
        ("Cup  ON table.", "cup in front of table", ("on", "in front of")),
        ("an orange suit", "a green suit", ("orange", "green")),
        ("a dog", "a brown dog", ("", "brown")),
        ("a red cup and a blue plate", "a blue cup and a red plate", ("red … blue", "blue … red")),
        ("the same", "The same.", None),
        ("one two three four five", "six seven eight nine ten", None),
    ],
)
def test_swap_between(true, false, swap):
    assert swap_between(true, false) == swap


def test_swaps_are_counted_by_dataset_and_over_all(build):
    write("a", "one", rows("1000") + rows("001", ("red car", "blue car"), start=4))
    write("a", "two", rows("00", ("red hat", "blue hat")) + rows("1", ("big", "small"), start=2))
    build()

    def counts(dataset):
        found = table("all.word_swaps", dataset=dataset)
        return [(row["true_words"], row["false_words"], row["fooled"], row["tried"]) for row in found]

    assert counts("one") == [("on", "under", "3", "4"), ("red", "blue", "2", "3")]
    assert counts("(all)") == [("red", "blue", "4", "5"), ("on", "under", "3", "4")]
