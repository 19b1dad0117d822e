import json

import numpy as np

NO_NOISE = {"network.args": {"dropout": 0.0}}
SMALL = {"hidden": 8, "word_size": 8, "character_size": 4, "filters": 4, "highway_layers": 1, "modelling_layers": 1}
PEOPLE = ["Ada", "Bo", "Cyril", "Dora", "Emil", "Fay"]
PLACES = ["Oslo", "Lima", "New York", "Rome", "Cape Town", "Paris"]


def paragraphs(count, seed=0):
    """Who lives where, with a question about each person."""
    random, result = np.random.default_rng(seed), []
    for number in range(count):
        context, qas = "", []
        for person, place in zip(
            random.permutation(PEOPLE)[: random.integers(2, 5)], random.permutation(PLACES), strict=False
        ):
            context += f"{person} lives in "
            answers = [{"text": str(place), "answer_start": len(context)}]
            qas.append({"id": f"{seed}-{number}-{person}", "question": f"Where is {person}?", "answers": answers})
            context += f"{place}. "
        result.append({"context": f"{context}Day {seed}x{number}.", "qas": qas})
    return result


def write_squad(path, paragraphs):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": "1.1", "data": [{"title": "Homes", "paragraphs": paragraphs}]}))
    return path


def settings(folder):
    write_squad(folder / "train.json", paragraphs(60))
    write_squad(folder / "test.json", paragraphs(8, seed=1))
    network = {"name": "bidaf", "args": SMALL | {"dropout": 0.1}}
    update = {"optimizer": "adam", "lr": 0.03, "ema": 0.5, "batch_size": 15, "epochs": 3}
    return {"data": str(folder), "network": network, "passage_window": 16, **update}


def learned(summary):
    return summary.metrics["test"]["exact_match"] > 90
