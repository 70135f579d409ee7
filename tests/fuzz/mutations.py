"""Ways to damage bytes, text and JSON values. Each draws from a seeded `random.Random`."""

import copy

import support

ODD_INTEGERS = [-1, 0, 1, 2, 3, 255, 256, 65535, 65536, 2**24 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**64]
ODD_FLOATS = [0.0, -0.0, 0.5, 1.0, 1e-45, 1e38, -3e38, 1e308, -1e308]
ODD_TEXTS = ["", " ", "\0", "a", "a b", "##", "▁", "<unk>", "<0x41>", "é", "😀", "a" * 300, "\ud800"]
ODD_BYTES = [bytes([byte]) for byte in b"\x00\x01\n\r \x7f\x80\xbf\xc3\xe2\xed\xf0\xff"]
JSON_SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:\\\t0-.eE+u'),
    *(b"\\u", b"\\ud83d", b"\\ude00", b"\\u0000", b"\\/", b"null", b"NaN", b"1e999", b"1e-999", b"9" * 25),
    *(b'"text":', b'"t\\u0065xt":"x",', b',"meta":{}', b'"vocab":{},', b'"merges":[],', b'"model":'),
]
SCRIPTS = [
    *("ae sT's\n1.", "  \r\n\u3000\xa0", "привет МИРй", "日本語の世界。，カ", "한국어\u1100\u1161\u11a8"),
    *("नमस्ते१ ", "สวัสดี", "مرحبا١ ", "éÉệßİΣ\u0301\u0323", "Ａﬁ①㌶\u07ff\u0800\uffff", "世😀𠀀"),
]  # fmt: skip


def splice(rng, data, splinters):
    """Insert a splinter into bytes or text, or drop, repeat or cut off a stretch."""
    start = rng.randint(0, len(data))
    end = start + rng.choice([0, 0, 1, 1, 2, 4, 30])
    kind = rng.choices(["splinter", "drop", "repeat", "cut"], [8, 3, 2, 1])[0]
    if kind == "cut":
        return data[:start]
    middle = rng.choice(splinters) if kind == "splinter" else data[start:end] * (kind == "repeat") * 2
    return data[:start] + middle + data[end:]


def damage_bytes(rng, data, splinters=()):
    """Splice a few times, or flip bits, which keeps the lengths of a binary format valid."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        if data and rng.random() < 0.4:
            at = rng.randrange(len(data))
            data = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        else:
            data = splice(rng, data, [*ODD_BYTES, *splinters])
    return data


def damage_charsmap(rng, data):
    """Change the label, flags or offset of units that are in use."""
    size = int.from_bytes(data[:4], "little")
    units = [int.from_bytes(data[at : at + 4], "little") for at in range(4, 4 + size, 4)]
    used = [at for at, unit in enumerate(units) if unit != 1 << 31]
    for at in rng.choices(used, k=rng.randint(1, 3)):
        looping = units[at] & 0x3FF | (units[at] & 0xFF) << 10  # its children are its own siblings
        choices = [units[at] ^ 1 << rng.randrange(32), units[rng.choice(used)], looping, rng.getrandbits(32)]
        units[at] = rng.choice(choices)
    return data[:4] + b"".join(unit.to_bytes(4, "little") for unit in units) + data[4 + size :]


def damage_value(rng, value):
    """Return a JSON value in which one part is dropped, repeated, moved or made odd."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.03:
        return odd_value(rng, value)
    value = copy.copy(value)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = rng.choices(keys, [8 if isinstance(value[key], dict | list) and value[key] else 1 for key in keys])[
        0
    ]
    other, chance = rng.choice(keys), rng.random()
    if chance < 0.05:
        del value[key]
    elif chance < 0.1:
        value[key] = value[other]
    elif chance < 0.15 and isinstance(value, list):
        value.insert(other, value[key])
    elif chance < 0.15:
        value[rng.choice(ODD_TEXTS)] = value.pop(key)
    else:
        value[key] = damage_value(rng, value[key])
    return value


def odd_value(rng, value):
    """Mostly keep the type, since a wrong one is refused before any kernel sees it."""
    pools = {bool: [True, False], int: ODD_INTEGERS, float: ODD_FLOATS, str: ODD_TEXTS}
    if type(value) in pools and rng.random() < 0.9:
        return rng.choice(pools[type(value)])
    return rng.choice([None, [], {}, [[]], *rng.choice(list(pools.values()))])


def stretched_text(rng, extra=()):
    """Draw hard text with runs whose ends fall around the edges of vectors, cache keys and windows."""
    parts = [support.hard_text(rng, 6, extra) for _ in range(rng.randint(1, 5))]
    for _ in range(rng.randint(0, 2)):
        unit = rng.choice([support.hard_text(rng, 2, extra), *"a 1\n世\u0301"])
        n_bytes = rng.choice([8, 16, 16, 32, 64, 64, 128, 256, 256, 4096]) + rng.randint(-3, 3)
        parts.insert(rng.randint(0, len(parts)), unit * (n_bytes // max(1, len(unit.encode()))))
    return "".join(parts)


def dense_text(rng, alphabet=None):
    """Draw a kilobyte or two of a few scripts. Vector code takes over where little of that is ASCII."""
    alphabet = alphabet or "".join(rng.sample(SCRIPTS, rng.randint(1, 4)))
    data = "".join(rng.choices(alphabet, [rng.random() ** 3 for _ in alphabet], k=2200)).encode()
    return data[: rng.choice([192, 512, 1024, 1024, 2048]) + rng.randint(-66, 66)].decode(errors="ignore")


def rare_words(rng):
    """Draw enough different words to fill the word cache's first table."""
    lengths = rng.choices([6, 7, 8, 40], [9, 9, 9, 1], k=13_000)
    return " ".join("".join(rng.choices("abetsdAB", k=length)) for length in lengths)
