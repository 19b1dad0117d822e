import numpy as np

NO_NOISE = {"network.args": {"dropout": 0.0}}


def sentences(count, seed):
    """The last word repeats the first, so only a model with a memory can know it."""
    animals = np.random.default_rng(seed).choice(["cat", "dog", "owl", "bee"], count)
    return "".join(f"{animal} is a {animal}\n" for animal in animals)


def settings(folder):
    for seed, (split, count) in enumerate({"train": 300, "valid": 21, "test": 41}.items()):
        (folder / f"{split}.txt").write_text(sentences(count, seed))
    network = {"name": "lstm", "args": {"units": 16, "layers": 2, "dropout": 0.05}}
    text = {"sequence_length": 8, "sample_length": 5}
    return {"data": str(folder), "network": network, "text": text, "batch_size": 5, "epochs": 6, "lr": 0.04}


def learned(summary):
    """Guessing one word in five gives 4 ** (1 / 5) = 1.32, and guessing two 1.74."""
    return summary.metrics["test"]["perplexity"] < 1.55
