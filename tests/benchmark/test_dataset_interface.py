from dataclasses import dataclass

from vlbench.interfaces.dataset import Dataset


class Nameless(Dataset):
    def items(self):
        return []


def test_a_dataset_is_named_after_its_class_until_it_is_given_a_name():
    dataset = Nameless()
    assert dataset.name == "Nameless"
    dataset.name = "mine"
    assert (dataset.name, Nameless().name) == ("mine", "Nameless")


def test_a_dataclass_may_have_a_name_before_a_field_without_a_default():
    @dataclass
    class Fields(Nameless):
        name: str
        path: str

    assert Fields("mine", "here").name == "mine"
