"""Morfessor, and the measures behind a report."""

from fasttok import analysis

from .common import documents, load, save_tokenizers


def setup_cache():
    save_tokenizers()


class Morfessor:
    number, warmup_time, repeat, rounds = 1, 0, 10, 1

    def setup(self):
        self.words = analysis.count_words(texts=documents("latin", 1_000_000))

    def time_train(self):
        analysis.train_morfessor(self.words)

    def track_cost(self):
        return analysis.train_morfessor(self.words).cost


class Measures:
    number, warmup_time, repeat, rounds = 1, 0, 10, 1

    def setup(self):
        self.texts = documents("latin", 4_000_000)
        self.words = analysis.count_words(texts=self.texts)
        self.tokenizer = load("byte-bpe")

    def time_token_stats(self):
        analysis.token_stats(self.tokenizer, texts=self.texts, threads=1)

    def peakmem_token_stats(self):
        self.time_token_stats()

    def time_segment_words(self):
        analysis.segment_words(self.tokenizer, self.words)

    def time_merge_curve(self):
        analysis.merge_curve(self.words, 8000)
