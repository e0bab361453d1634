from vlbench.analysis.breakdown import by_category


def test_every_record_is_in_one_group():
    records = [{"category": "size"}, {"category": None}, {"category": "colour"}, {}, {"category": "size"}]
    groups = by_category(records)
    assert [(name, len(own)) for name, own in groups.items()] == [("(none)", 2), ("colour", 1), ("size", 2)]
    assert by_category(records, "generator") == by_category([]) == {}
