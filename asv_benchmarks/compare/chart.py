"""Draw the README's chart from the first table of the performance page, or of a saved run of race.py.

python chart.py ../../docs/reference/performance.md ../../docs/reference/speed.svg
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt


def read_table(path):
    """Return (tokenizer, corpus, fasttok's speed, the fastest exact peer's) for each row."""
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("| tokenizer | corpus |"))
    rows = []
    for line in lines[start + 2 :]:
        if not line.startswith("|"):
            break
        tokenizer, corpus, *peers, ours, _ = (cell.strip() for cell in line.strip("|").split("|"))
        rows.append((tokenizer, corpus, float(ours), max(float(p) for p in peers if p[-1].isdigit())))
    return rows


def main(source, target):
    rows = read_table(source)
    corpora = list(dict.fromkeys(corpus for _, corpus, *_ in rows))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fasttok", "font.size": 9})
    figure, axes = plt.subplots(
        1, len(corpora), figsize=(9, 3.8), sharex=True, sharey=True, layout="constrained", squeeze=False
    )
    for panel, corpus in zip(axes[0], corpora, strict=True):
        names, _, ours, peers = zip(*(row for row in rows if row[1] == corpus), strict=True)
        for shift, speeds, colour, label in [
            (-0.2, ours, "#1f5fa8", "fasttok"),
            (0.2, peers, "#b9bec5", "fastest exact peer"),
        ]:
            bars = panel.barh([i + shift for i in range(len(names))], speeds, 0.4, color=colour, label=label)
            panel.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
        panel.set(title=corpus, yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.15)
    figure.supxlabel("MB of text per second: one core, cold cache", fontsize=9)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
