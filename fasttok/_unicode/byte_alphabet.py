"""How vocabularies spell each byte: GPT-2's printable stand-in character, and the token of byte fallback."""

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

BYTE_CHARS = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
BYTE_OF_TOKEN = {token: byte for byte, token in enumerate(BYTE_TOKENS)}
