"""Streaming over a prepared file, from the published size to two million patients."""

import shutil
from functools import partial

import actgraph as ag
from benchmarks.inputs import Shape, random_cohort, study
from benchmarks.measure import added_memory, fastest, process, row

SHARD = 18_374


def scale(folder):
    model, shards, file = study(folder, "large").model, folder / "shards", folder / "cohort.h5"
    loaded = ag.load_model(model, n_codes=Shape().codes)
    shards.mkdir()
    for count in (1, 11, 55, 109):
        for number in range(len(list(shards.iterdir())), count):
            random_cohort(Shape(), number, number * SHARD).save(shards / f"{number:03}.h5")
        ag.open_cohort(shards).save(file)
        size = f"{count * SHARD:,} patients, {file.stat().st_size / 1e9:.2f} GB"
        for command, *options in (["rank"], ["predict"], ["pathways", "--filter", 1]):
            run = partial(
                process, "actgraph", command, model, file, *options, "-o", folder / "out.csv"
            )
            row(command, "CLI", size, *fastest(run))

        def one():
            return ag.explain(loaded, ag.open_cohort(file), SHARD // 2, filter=1)

        row("open and explain one", "API", size, fastest(one)[0], added_memory(one))
    shutil.rmtree(shards)
    file.unlink()
