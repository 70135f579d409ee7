"""The defaults of `transformers`' tokenizer classes, which many published folders rely on."""

from __future__ import annotations

from typing import Any


def _tokens(**roles: str) -> dict[str, Any]:
    return {f"{role}_token": token for role, token in roles.items()}


_TYPED = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_LEFT = {"padding_side": "left"}
_END = "<|endoftext|>"
_BERT = _tokens(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_ROBERTA = _tokens(bos="<s>", eos="</s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_GPT2 = _tokens(bos=_END, eos=_END, unk=_END)
_DEBERTA = _BERT | _tokens(bos="[CLS]", eos="[SEP]")
_ADDS_BOS = {"add_bos_token": True}

# Names of tokenizer classes and of model types, in the spelling of `family_of`.
_DEFAULTS = {
    "bert electra mobilebert convbert squeezebert layoutlm ernie megatronbert": _BERT | _TYPED,
    "distilbert": _BERT,
    "roberta bart longformer led xlmroberta camembert mbart nllb": _ROBERTA,
    "mpnet": _ROBERTA | _tokens(unk="[UNK]"),
    "deberta debertav2": _DEBERTA | _TYPED,
    "albert": _DEBERTA | _tokens(unk="<unk>", pad="<pad>"),
    "gpt2 gptj gptneo gptbigcode codegen whisper": _GPT2,
    "gptneox": _GPT2 | _tokens(pad="<|padding|>"),
    "clip": _GPT2 | _tokens(bos="<|startoftext|>", pad=_END),
    "qwen2 qwen2moe qwen3 qwen3moe": _tokens(eos=_END, unk=_END, pad=_END),
    "t5 mt5": _tokens(eos="</s>", unk="<unk>", pad="<pad>") | {"extra_ids": 100, "add_eos_token": True},
    "llama codellama": _tokens(bos="<s>", eos="</s>", unk="<unk>") | _LEFT | _ADDS_BOS,
    "gemma gemma2 gemma3 gemma3text": (
        _tokens(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>") | _LEFT | _ADDS_BOS
    ),
    "xlnet": _ROBERTA | _tokens(sep="<sep>", cls="<cls>") | _LEFT,
    "cohere": _LEFT,
}


def family_of(name: str) -> str:
    """Give a class and its model type one spelling."""
    return name.removesuffix("Fast").removesuffix("Tokenizer").lower().replace("-", "").replace("_", "")


def defaults_of(name: str) -> dict[str, Any]:
    """Return the settings of a class, such as ``XLMRobertaTokenizerFast``, or a type: ``xlm-roberta``."""
    key = family_of(name)
    return next((dict(settings) for names, settings in _DEFAULTS.items() if key in names.split()), {})
