from docs import designs


def test_the_table_of_designs_is_that_of_the_signatures():
    assert designs.table() in designs.PAGE.read_text("utf-8"), "Run `python docs/designs.py`."
