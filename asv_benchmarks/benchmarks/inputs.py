"""Model inputs and chat templates."""

import fasttok

from .common import HUB, documents

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def short_texts():
    return [text[start : start + 80] for text in documents("latin", 100_000) for start in range(0, 4000, 80)][
        :1000
    ]


class ModelInputs:
    params, param_names = [["byte-bpe", "wordpiece"]], ["model"]

    def setup(self, model):
        self.texts = short_texts()
        self.tokenizer = fasttok.Tokenizer.from_pretrained(HUB[model])
        self.tokenizer.pad_token_id = 0
        self.tokenizer(self.texts, return_offsets_mapping=True)
        self.examples = [self.tokenizer(text) for text in self.texts[:64]]

    def time_one_text(self, model):
        self.tokenizer(self.texts[0])

    def time_lists(self, model):
        self.tokenizer(self.texts, truncation=True, max_length=32)

    def time_padded(self, model):
        self.tokenizer(self.texts, padding=True, return_tensors="np")

    def time_padded_with_offsets(self, model):
        self.tokenizer(self.texts, padding=True, return_tensors="np", return_offsets_mapping=True)

    def time_collate(self, model):
        self.tokenizer.pad(self.examples, return_tensors="np")


class ByLine:
    params, param_names = [["encode", "count_tokens", "tokenize", "encode_detailed"]], ["method"]

    def setup(self, method):
        self.texts = short_texts()
        self.call = getattr(fasttok.Tokenizer.from_pretrained(HUB["byte-bpe"]), method)
        self.time_calls(method)

    def time_calls(self, method):
        for text in self.texts:
            self.call(text)


class Budget:
    def setup(self):
        self.text = "\n\n".join(documents("latin", 1_000_000))
        self.tokenizer = fasttok.Tokenizer.from_pretrained(HUB["byte-bpe"])
        self.time_chunk()

    def time_chunk(self):
        self.tokenizer.chunk(self.text, 256, overlap=32)

    def time_truncate(self):
        self.tokenizer.truncate(self.text, 256)


class Chat:
    def setup(self):
        texts = short_texts()
        roles = ["user", "assistant"] * 2
        self.chats = [
            [{"role": role, "content": text} for role, text in zip(roles, texts[i : i + 4], strict=True)]
            for i in range(0, 400, 4)
        ]
        self.tokenizer = fasttok.Tokenizer.from_pretrained(CHAT_MODEL)
        self.time_protected_with_masks()

    def time_ids(self):
        self.tokenizer.apply_chat_template(self.chats)

    def time_protected_with_masks(self):
        self.tokenizer.apply_chat_template(
            self.chats, return_assistant_tokens_mask=True, sanitize_control_tokens=True
        )
