import pandas as pd

from benchmarks import held_out

FRAME = pd.DataFrame(
    {
        "price": [3.0, 5.0, None, 9.0],
        "sold": ["yes", "no", "no", "yes"],
        "rooms": [1, 2, 3, 4],
        "town": ["b", "a", "a", "c"],
    }
)


def test_a_table_of_numbers_has_complete_rows_and_its_target_last():
    table = held_out.of_numbers(FRAME, "price")
    assert table.to_numpy().tolist() == [[1, 3], [2, 5], [4, 9]]


def test_a_table_of_classes_has_a_column_for_each_level_but_the_first():
    table = held_out.of_classes(FRAME, "sold")
    assert list(table) == ["price", "rooms", "town_b", "town_c", "sold"]
    assert table.to_numpy().tolist() == [[3, 1, 1, 0, 1], [5, 2, 0, 0, 0], [9, 4, 0, 1, 1]]
