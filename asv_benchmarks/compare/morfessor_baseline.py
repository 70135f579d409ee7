"""Train fasttok's Morfessor and the `Morfessor` package on the words of a gold file, each counted once.

    python asv_benchmarks/compare/morfessor_baseline.py GOLD.tsv [--words N] [--seed S]

The package needs a minute or two for 36,000 words.
"""

import argparse
import random
import time

import morfessor

import fasttok
from fasttok import analysis


def with_package(words, seed):
    morfessor.utils.show_progress_bar = False
    random.seed(seed)
    model = morfessor.BaselineModel()
    model.load_data([(1, word) for word in words])
    n_epochs, cost = model.train_batch()
    return n_epochs, cost, [tuple(model.segment(word)) for word in words]


def with_fasttok(words, seed):
    model = analysis.train_morfessor(dict.fromkeys(words, 1), seed=seed)
    return model.n_epochs, model.cost, [model.segment(word) for word in words]


def as_tokenizer(words, seed):
    tokenizer = fasttok.train(texts=[" ".join(words)], model="morfessor", seed=seed)
    return None, None, analysis.segment_words(tokenizer, words)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gold")
    parser.add_argument("--words", type=int, help="use only the first N")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    gold = analysis.read_gold(args.gold)[: args.words]
    words = sorted({"".join(pieces) for pieces in gold})
    print(
        "| | CPU seconds | epochs | cost | precision | recall | F1 | cut as by fasttok |\n" + "|---" * 8 + "|"
    )
    ours = None
    for name, train in {
        "fasttok": with_fasttok,
        "its tokenizer": as_tokenizer,
        "Morfessor": with_package,
    }.items():
        start = time.process_time()
        n_epochs, cost, cut = train(words, args.seed)
        seconds = time.process_time() - start
        ours = ours or set(cut)
        scores = analysis.boundary_scores(cut, gold)
        run = f"{n_epochs} | {cost:,.0f}" if cost else " | "
        quality = f"{scores.precision:.3f} | {scores.recall:.3f} | {scores.f1:.3f}"
        print(
            f"| {name} | {seconds:.2f} | {run} | {quality} | {len(ours.intersection(cut)) / len(words):.1%} |"
        )


if __name__ == "__main__":
    main()
