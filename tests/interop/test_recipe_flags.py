"""A flag is short for a recipe."""

import json

import pytest


@pytest.mark.parametrize(
    ("flags", "recipe"),
    [
        (["--preset", "xnnpack"], {"preset": "xnnpack"}),
        (["--observer", "moving_average"], {"global": {"observer": "moving_average"}}),
        (["--symmetric"], {"global": {"activations": "symmetric"}}),
        (["--per-tensor"], {"global": {"granularity": "per_tensor"}}),
    ],
)
def test_a_flag_gives_the_results_of_its_recipe(q8c, normal, flags, recipe):
    model = q8c.graph({"x": [4, 16]}, [("y", "linear", "x", "w")], {"w": normal(8, 16)})
    calls = [{"x": normal(4, 16) + 1} for _ in range(4)]
    (q8c.folder / "recipe.json").write_text(json.dumps(recipe))

    def results(*options):
        program, _ = q8c.compile(model, "m.q8p", "--mode", "static", *options, calibration=calls)
        return q8c.run(program, calls)[0][0].tolist()

    assert results(*flags) == results("--recipe", "recipe.json") != results()
