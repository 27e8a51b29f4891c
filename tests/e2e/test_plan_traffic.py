"""The ops of a step and the bytes that they move, as `gimlet plan` counts them."""

LINEAR = """
INPUTS, BATCH = 100, 8
train.model, train.optimizer, train.steps = classifier {}, sgd {}, 1
train.data = synthetic { shape = { INPUTS }, classes = 10 } | batch { size = BATCH }
"""


def test_each_operand_counts_once_and_an_updated_one_twice(gimlet):
    gimlet.write("linear.lua", LINEAR)
    narrow, wide = gimlet.json("plan", "linear.lua"), gimlet.json("plan", "linear.lua", "INPUTS=101")
    assert narrow["ops_per_step"] == wide["ops_per_step"] > 0
    # Both products read the inputs. The weight is read, its gradient is written and read, and it is read and written.
    assert wide["moved_bytes_per_step"] - narrow["moved_bytes_per_step"] == 4 * (2 * 8 + 5 * 10)
    assert f"in {narrow['ops_per_step']} ops" in gimlet("plan", "linear.lua").stdout


def test_only_the_rows_that_are_looked_up_count(gimlet, root):
    small, large = (gimlet.json("plan", root / "configs/bench/dlrm.lua", f"ROWS={rows}") for rows in (10**5, 10**6))
    assert small["moved_bytes_per_step"] == large["moved_bytes_per_step"]
