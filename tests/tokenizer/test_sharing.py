"""One tokenizer under threads, forks, copies and subclasses."""

import copy
import inspect
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import support
from fasttok import AddedToken, Tokenizer
from fasttok._spec.added_tokens import Register

FORK_DURING_AN_IMPORT = """
import os, signal, sys, threading, time, fasttok

class Slow:  # holds the thread inside the import, with the module's lock taken
    def find_spec(self, name, path=None, target=None):
        if name == sys.argv[1] and not began.is_set():
            began.set()
            spec = next(filter(None, (finder.find_spec(name, path) for finder in sys.meta_path[1:])))
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (time.sleep(0.3), run(module))
            return spec

began, tok = threading.Event(), fasttok.Tokenizer.from_pretrained("bytes")
tok.chat_template = "{{ messages[0].content }}"
sys.meta_path.insert(0, Slow())
call = lambda: tok.apply_chat_template([{"role": "user", "content": "a"}]).input_ids
threading.Thread(target=call).start()
assert began.wait(20)
if not (child := os.fork()):
    signal.alarm(10)
    os._exit(call() != [100] or tok.add_tokens("<new>") != 1)
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


@pytest.fixture
def tok():
    return Tokenizer.from_pretrained("bytes")


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.parametrize("module", ["fasttok._model_inputs.maker", "jinja2.sandbox"])
def test_a_child_forked_while_another_thread_imports_can_encode(module):
    done = subprocess.run([sys.executable, "-c", FORK_DURING_AN_IMPORT, module], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_threads_that_change_a_tokenizer_lose_nothing_and_see_their_own_change(tok, restless_threads):
    def change(thread):
        for number in range(15):
            token = f"<{thread}.{number}>"
            if thread % 2:
                tok.add_tokens(token)
            else:
                tok.add_special_tokens({"extra_special_tokens": [token]}, replace_extra_special_tokens=False)
            tok.padding_side, tok.decoder = "left", decoder
            id = tok.token_to_id(token)
            assert (tok.encode(token, add_special_tokens=False), tok.decode([id])) == ([id], token)

    n_ids, n_extra, decoder = len(tok), len(tok.extra_special_tokens), tok.decoder
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(change, range(6)))
    assert sorted(tok.added_tokens_decoder)[-90:] == list(range(n_ids, len(tok)))
    assert len(tok.extra_special_tokens) == n_extra + 45


def test_adding_one_by_one_does_not_go_over_the_earlier_tokens(tok, monkeypatch):
    tokens, at_once = [f"<{number}>" for number in range(50)], copy.copy(tok)
    tok.add_tokens("<first>")
    with monkeypatch.context() as patch:
        for name in ("__init__", "by_id"):
            patch.setattr(Register, name, lambda *_: pytest.fail("all the added tokens were read"))
        for token in tokens:
            assert (tok.add_tokens(token), tok.convert_tokens_to_ids(token)) == (1, len(tok) - 1)
    assert at_once.token_to_id("<first>") is None
    at_once.add_tokens(["<first>", *tokens])
    assert tok._spec == at_once._spec


def test_a_list_with_a_bad_token_adds_none(tok):
    with pytest.raises(ValueError, match="the limit is"):
        tok.add_tokens(["<good>", "x" * 10_000])
    assert tok.token_to_id("<good>") is None


@pytest.mark.parametrize("library", ["fasttok", "tokenizers"])
def test_a_token_made_special_stays_normalized_only_if_it_asked_to(tok, library):
    kind = AddedToken if library == "fasttok" else support.require(library).AddedToken
    unstated = kind("[END]")
    tok.add_special_tokens({"eos_token": unstated, "pad_token": kind("[PAD]", normalized=True)})
    added = tok.added_tokens_decoder
    assert (added[tok.eos_token_id].normalized, added[tok.pad_token_id].normalized) == (False, True)
    assert (unstated.special, unstated.normalized) == (False, True)


def test_every_change_reaches_the_quick_calls(tok):
    def answers():
        return tok.encode("</s><x>"), tok.count_tokens("</s><x>"), len(tok.tokenize("</s><x>"))

    assert answers() == ([1, 63, 123, 65, 1], 5, 4)
    tok.add_tokens("<x>")
    assert answers() == ([1, len(tok) - 1, 1], 3, 2)
    tok.post_processor = None
    assert answers() == ([1, len(tok) - 1], 2, 2)
    tok.split_special_tokens = True
    assert answers() == ([63, 50, 118, 65, len(tok) - 1], 5, 5)
    assert tok.encode("</s>", split_special_tokens=False) == [1]


class Shouting(Tokenizer):
    def encode(self, text, *arguments, **options):
        return super().encode(text.upper(), *arguments, **options)


@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy, lambda tok: pickle.loads(pickle.dumps(tok))])
def test_a_subclass_keeps_its_override_in_a_copy(again):
    tok = Shouting.from_pretrained("bytes")
    assert tok.encode("a") == again(tok).encode("a") == again(tok.encode)("a") == [68, 1]


def test_the_quick_calls_look_like_any_method(tok):
    assert list(inspect.signature(tok.encode).parameters) == [
        "text",
        "text_pair",
        "add_special_tokens",
        "options",
    ]
    assert inspect.getdoc(tok.count_tokens).startswith("Count the tokens")
    assert tok.encode("a", **{"".join(["add_", "special_tokens"]): False}) == [100]
    with pytest.raises(TypeError, match="split_special_tokens"):
        tok.count_tokens("a", split_special_tokens=True)
    with mock.patch.object(Tokenizer, "encode", autospec=True) as fake:
        tok.encode("a")
    fake.assert_called_once_with(tok, "a")
    assert pickle.loads(pickle.dumps(tok.count_tokens))(texts="ab") == 3
    assert weakref.WeakMethod(tok.encode)()("a") == [100, 1]
    assert pickle.loads(pickle.dumps(Tokenizer.encode))(tok, text="a") == [100, 1]
