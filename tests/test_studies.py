"""The studies run, bar the slow grid, and show what the docs say. The runner reports failures."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.sparse.linalg import cg

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Run a script in an empty folder, and return its variables."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(STUDIES / f"{name}.py"))
    pyplot.close("all")


@pytest.fixture
def paper(study, capsys):
    """Run one of the paper's studies, check the pictures' names, and return what it prints."""

    def run(name):
        study(f"paper_{name}")
        shown = (STUDIES.parent / "docs" / "figures").glob(f"paper_{name}*.png")
        assert {path.name for path in Path().iterdir()} == {path.name for path in shown} != set()
        return capsys.readouterr().out

    return run


def after(words, text):
    """Return the number that follows each occurrence of `words`."""
    return [float(number) for number in re.findall(rf"{words} +([\d.]+(?:e[-+]\d+)?)", text)]


def test_sgds_path_is_near_ridges_and_nearer_to_euler_sgfs(paper):
    printed = paper("paths")
    (to_euler,), (to_ridge,) = after("Euler SGF:", printed), after("ridge:", printed)
    assert 0 < to_euler < to_ridge < 0.25


def test_only_constant_covariance_keeps_fluctuating_at_an_exact_fit(paper):
    sgd, sgf, constant = after("at t = 20:", paper("contours"))
    assert max(sgd, sgf) < 1e-12
    assert constant == 0.01  # ε/2m in each of two directions


def test_one_feature_follows_the_closed_forms(paper):
    printed = paper("one_feature")
    gaps, exact = after("within", printed), after("at t = 5:", printed)
    assert len(gaps) == 2
    assert max(gaps) < 1e-6
    assert exact[1] == 0.05  # ε/2m
    assert abs(after("sampled", printed)[1] - exact[1]) < 4 * after("±", printed)[1]


def test_the_risk_study_prints_the_manuals_numbers(paper):
    printed = paper("risk")
    page = (STUDIES.parent / "docs" / "paper.md").read_text(encoding="utf-8")
    for words, row in ("\nsgd", "SGD's risk"), ("by ridge ", "Theorem 2's bound"):
        (line,) = [line for line in page.splitlines() if f"| largest ratio of {row}" in line]
        assert after(words, printed) == [float(cell) for cell in line.split("|")[3:5]]
    assert after("steps below", printed) == after(r"\| below", page) != []


def test_the_bounds_on_the_distance_to_ridge_hold_and_lemma_7_is_close(paper):
    least_ratios = after("ratio is from", paper("distance"))
    assert len(least_ratios) == 4
    assert min(least_ratios) >= 1
    assert max(least_ratios[1::2]) < 1.05


def test_stopped_sgf_is_within_a_percent_of_ridge_under_both_rules(study, capsys):
    study("paper_headline")
    lines = capsys.readouterr().out.splitlines()
    rows = [list(map(float, line.split())) for line in lines if line.startswith("  1.")]
    assert [len(row) for row in rows] == [10, 10, 10]
    assert all(1 < ratio < 1.01 for row in rows for ratio in row)
    assert "rule balance, metric estimation: it stops in 0 draws" in lines


def test_averaging_ends_best_and_then_a_decay_to_zero(study):
    names = study("best_schedule")
    risks = {recipe: names["final_risks"](recipe, [300])[:, 0] for recipe in names["RECIPES"]}
    assert all(0 < risk.argmin() < len(risk) - 1 for risk in risks.values())
    ranking = sorted(risks, key=lambda recipe: risks[recipe].min())
    assert ranking == list(reversed(names["RECIPES"]))
    least = [risks[recipe].min() for recipe in ranking]
    np.testing.assert_allclose(least, documented("300")[::-1], atol=0.005)


def test_momentum_helps_only_with_large_batches(study):
    steps = study("momentum_batch")["fewest_steps"]
    plain, heavy = ({size: steps(size, momentum) for size in (4, 64)} for momentum in (0, 0.9))
    assert 1 < plain[4] / heavy[4] < 1.25
    assert plain[64] / heavy[64] > 2
    for size in (4, 64):
        assert documented(str(size))[::2] == [plain[size], heavy[size]]


def documented(first_cell):
    """Return the numbers in a row of the manual's tables."""
    page = (STUDIES.parent / "docs" / "comparisons.md").read_text(encoding="utf-8")
    (row,) = [line for line in page.splitlines() if line.startswith(f"| {first_cell} |")]
    return [float(cell.replace(",", "")) for cell in row.split("|")[2:-1]]


def test_after_equal_epochs_shuffling_leads_and_averaging_ends_best(study):
    names = study("equal_epochs")
    assert Path("equal_epochs.png").exists()
    np.testing.assert_array_equal(names["results"]["steps"], [64 * names["EPOCHS"]] * 4)
    errors = {name: error for name, (error, _) in names["curves"].items()}
    assert {min(errors, key=lambda name: errors[name][at]) for at in range(4)} == {"shuffled_sgd"}
    assert min(errors, key=lambda name: errors[name].min()) == "averaged_sgd"

    design = names["design"]
    for at, count in enumerate(names["EPOCHS"][:5]):
        fit, _ = cg(design.X.T @ design.X, design.X.T @ design.y, maxiter=count, rtol=0)
        error = np.mean((design.y_test - design.X_test @ fit) ** 2)
        assert errors["conjugate_gradient"][at] == pytest.approx(error, rel=1e-4)


def test_learning_curves_have_the_exponents_of_the_theory(study):
    names = study("learning_curves")
    for fitted, theory in zip(names["fitted"].values, [-1 / 2, -1, -4 / 3], strict=True):
        assert fitted == pytest.approx([theory] * 3, abs=0.005)
    assert names["noisy_fitted"].values == pytest.approx([0, 0, -1 / 2], abs=0.01)
    assert Path("learning_curves.png").exists()


def test_larger_budgets_go_to_larger_models_as_the_theory_says(study):
    names = study("compute_optimal")
    assert list(dict.fromkeys(names["best_size"])) == names["SIZES"]
    assert names["loss_exponent"] == pytest.approx(-1 / 3, abs=0.02)
    assert names["size_exponent"] == pytest.approx(1 / 3, abs=0.05)
    assert Path("compute_optimal.png").exists()


def test_the_runner_runs_every_script_and_fails_if_one_does(tmp_path):
    runner = shutil.copy(STUDIES / "run_all.py", tmp_path)
    (tmp_path / "bad.py").write_text("raise ValueError('broken on purpose')")
    (tmp_path / "good.py").write_text("open('picture.png', 'w').close()")

    def run(*arguments):
        command = [sys.executable, runner, "--out", "new/folder", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = run()
    assert done.returncode == 1
    assert "broken on purpose" in done.stdout
    assert done.stdout.endswith("Failed: bad\n")
    assert (tmp_path / "new" / "folder" / "picture.png").exists()
    assert run("go").returncode == 0
    assert "no study starts with 'x'" in run("x").stderr
