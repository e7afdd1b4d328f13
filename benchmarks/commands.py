"""Each command as a whole process, beside a script of peers, and the waits at start-up."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import actgraph as ag
from benchmarks.inputs import study
from benchmarks.measure import fastest, process, row


def _column(path, name):
    import pandas as pd

    return pd.read_csv(path)[name].to_numpy()


def _sorted_differences(path):
    return _column(path, "difference")[np.argsort(_column(path, "filter"))]


def _top_pair(path):
    return np.abs(_column(path, "importance")[_column(path, "length") == 2][0])


def commands(folder):
    for size in ("small", "large", "huge"):
        files = study(folder, size)
        ids = [str(patient) for patient in files.read().patients[:11]]
        one = ["--patient", ids[4], "--filter", 1]
        # feature: the command, our output, the peers, and how to get an answer from each output
        jobs = {
            "load": (["inspect"], "", "h5py", None),
            "read": (
                ["prepare"],
                "h5",
                "pandas",
                (lambda p: ag.read_events(p).edges.pair, lambda p: np.load(p)["pair"]),
            ),
            "rank": (["rank"], "csv", "pandas, PyTorch", (_sorted_differences, np.loadtxt)),
            "explain": (
                ["explain", *one],
                "csv",
                "pandas",
                [partial(_column, name="activation")] * 2,
            ),
            "predict": (
                ["predict"],
                "csv",
                "pandas, PyTorch",
                (partial(_column, name="logit"), np.loadtxt),
            ),
            "evaluate": (["evaluate"], "csv", "pandas, PyTorch", None),
            "pathways": (
                ["pathways", "--filter", 1, "--min-patients", 1],
                "csv",
                "pandas",
                (_top_pair, partial(_first, name="0")),
            ),
            "draw": (["explain", *one, "--view", "full"], "png", "pandas, networkx", None),
            "report": (
                ["report", "--patient", *ids[1:]],
                "html",
                "pandas, PyTorch, networkx",
                None,
            ),
        }
        for feature, ([command, *options], suffix, peer, answers) in jobs.items():
            if size == "huge" and feature != "read":
                continue
            ours, theirs = folder / f"ours.{suffix}", folder / "theirs.npz"
            arguments = [files.model] if feature != "read" else []
            arguments += [*files.arguments, *options, "-o", ours] if suffix else []
            seconds, memory = fastest(partial(process, "actgraph", command, *arguments), 2)
            against, _ = fastest(
                partial(process, "benchmarks.peers.script", feature, folder, size, theirs), 2
            )
            if answers:
                np.testing.assert_allclose(
                    answers[0](ours), answers[1](theirs), atol=1e-4, err_msg=feature
                )
            row(feature, "CLI", size, seconds, memory, peer, against)


def _first(path, name):
    return _column(path, name)[0]


def waits(folder):
    files = study(folder, "small")
    patient = files.read().patients[4]
    explain = [
        "explain",
        files.model,
        *files.arguments,
        "--patient",
        patient,
        "-o",
        folder / "one.png",
    ]
    keras, _ = fastest(
        partial(
            subprocess.run,
            [sys.executable, "-c", "import tensorflow, keras"],
            check=True,
            capture_output=True,
        ),
        10,
    )
    started = [sys.executable, "-c", "import actgraph"]
    row(
        "start Python, import",
        "API",
        "",
        fastest(partial(subprocess.run, started, check=True))[0],
        None,
    )
    row("--help", "CLI", "", *fastest(partial(process, "actgraph", "--help")))
    row(
        "explain",
        "CLI",
        "small, ranking included",
        *fastest(partial(process, "actgraph", *explain), 5),
        "importing TensorFlow and Keras",
        keras,
    )

    def first_run():
        with tempfile.TemporaryDirectory() as cache:
            return process(
                "actgraph", *explain, "--method", "integrated-gradients", NUMBA_CACHE_DIR=cache
            )

    row("explain", "CLI", "small, compiling every kernel", *fastest(first_run, 2))
    _open_report(*files.open(), folder / "report.html")


def _open_report(model, cohort, path):
    from playwright.sync_api import sync_playwright

    ag.build_report(model, cohort, cohort.patients[np.argsort(-cohort.edges.counts)[:100]]).save(
        path
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def show():
            with browser.new_page() as page:
                page.goto(path.absolute().as_uri())
                page.wait_for_selector("#figure svg")

        size = f"small, the 100 longest histories, {path.stat().st_size / 1e6:.0f} MB"
        row("open the report", "Chromium", size, fastest(show)[0], None)
