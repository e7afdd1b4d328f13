"""Events to edges, and edges to pathways, in pandas."""

import numpy as np
import pandas as pd
import pyarrow.csv

STEPS = 100
MONTH = 30.4167


def read_events(study, engine="pyarrow"):
    """The edges as a frame sorted by patient and step, the labels, and the number of codes."""
    codes = pd.read_csv(study.codes, dtype={"code": str}, keep_default_na=False).sort_values(
        "index"
    )
    labels = pd.read_csv(study.labels, dtype={"patient": str})
    names = pd.read_csv(study.events, nrows=0).columns
    texts = names if study.dated else ("patient", "code")
    if engine == "pyarrow":  # directly, because through read_csv it turns 007 into 7
        kinds = dict.fromkeys(texts, pyarrow.dictionary(pyarrow.int32(), pyarrow.string()))
        options = pyarrow.csv.ConvertOptions(column_types=kinds)
        events = pyarrow.csv.read_csv(study.events, convert_options=options).to_pandas()
    else:
        events = pd.read_csv(study.events, dtype=dict.fromkeys(texts, "category"), na_filter=False)

    def numbered(column, known):
        return (
            pd.Index(known)
            .get_indexer(column.cat.categories.astype(str))
            .astype(np.int32)[column.cat.codes]
        )

    time = events[names[1]]
    if study.dated:
        days = pd.to_datetime(time.cat.categories).to_numpy("datetime64[D]").astype(np.int32)
        time = days[time.cat.codes]
    events = pd.DataFrame(
        {
            "patient": numbered(events["patient"], labels["patient"]),
            "time": time,
            "code": numbered(events["code"], codes["code"]),
        }
    )
    events = events[events["code"] >= 0].drop_duplicates().sort_values(["patient", "time", "code"])
    events["visit"] = (events["patient"].diff().ne(0) | events["time"].diff().ne(0)).cumsum()
    events["step"] = STEPS - (events.groupby("patient")["visit"].transform("max") - events["visit"])
    events = events[events["step"] >= 0]
    following = events[["visit", "time", "code"]].assign(visit=events["visit"] - 1)
    edges = events[events["step"] < STEPS].merge(following, on="visit", suffixes=("", "_next"))
    gap = (edges["time_next"] - edges["time"]) / (MONTH if study.dated else 1)
    edges = pd.DataFrame(
        {
            "patient": edges["patient"],
            "step": edges["step"],
            "pair": edges["code"] * len(codes) + edges["code_next"],
            "gap": gap.astype(np.float32),
        }
    )
    return edges, labels["label"].to_numpy(), len(codes)


def tiled(edges, stream, filter):
    met = stream.slabs[0][edges["pair"], edges["step"] % stream.depth, filter]
    scores = np.exp(-stream.gamma * edges["gap"].to_numpy()) * met
    return np.maximum(scores, 0.01 * scores)


def pathways(edges, labels, n_codes, scores):
    """Each pair's importance, and the patients with each chain of the top 100 pairs."""
    sizes = pd.Series(labels).value_counts()
    edges = edges.assign(score=scores, label=labels[edges["patient"]])
    pairs = edges.groupby(["pair", "label"]).agg(
        patients=("patient", "nunique"), score=("score", "sum")
    )
    rates, totals = (pairs[name].unstack(fill_value=0) / sizes for name in ("patients", "score"))
    importance = (
        (totals.sum(axis=1) / rates.sum(axis=1) * rates.diff(axis=1).iloc[:, 1]).abs().nlargest(100)
    )
    top = edges[edges["pair"].isin(importance.index)]
    first = top.assign(code=top["pair"] % n_codes, step=top["step"] + 1)
    chains = first.merge(
        top.assign(code=top["pair"] // n_codes), on=["patient", "step", "code", "label"]
    )
    return importance, chains.groupby(["pair_x", "pair_y", "label"])["patient"].nunique()
