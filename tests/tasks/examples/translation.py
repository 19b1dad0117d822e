import numpy as np

NO_NOISE = {"network.args": {"dropout": 0.0}}
PLACES = [
    {"two": "Zwei", "three": "Drei", "four": "Vier", "five": "Fünf", "six": "Sechs"},
    {"old": "alte", "big": "große", "red": "rote", "shy": "scheue", "": ""},
    {"dogs": "Hunde", "cats": "Katzen", "birds": "Vögel", "cows": "Kühe"},
    {"run": "laufen", "eat": "fressen", "sleep": "schlafen", "play": "spielen"},
    {"here": "hier", "there": "dort", "today": "heute", "often": "oft"},
]
GERMAN = {english: german for words in PLACES for english, german in words.items()}


def write_pairs(folder, stem, count, seed):
    random = np.random.default_rng(seed)
    rows = [[word for words in PLACES if (word := random.choice(list(words)))] for _ in range(count)]
    folder.mkdir(exist_ok=True)
    (folder / f"{stem}.en").write_text("".join(f"{' '.join(row)}\n" for row in rows), "utf-8")
    (folder / f"{stem}.de").write_text("".join(f"{' '.join(map(GERMAN.get, row))}\n" for row in rows), "utf-8")


def settings(folder):
    for seed, (stem, count) in enumerate({"train": 320, "val": 8, "test": 20}.items()):
        write_pairs(folder, stem, count, seed)
    sizes = {"width": 32, "heads": 2, "hidden": 32, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0.02}
    return {"data": str(folder), "network": {"args": sizes}, "epochs": 12, "epochs_per_val": 6, "beam_size": 3}


def learned(summary):
    return summary.metrics["test"]["bleu"] > 80
