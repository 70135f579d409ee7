"""The protobuf messages of ``return_type="proto"``."""

from fasttok._formats.sentencepiece.proto import Messages, message_classes

_MESSAGES: Messages = {
    "SentencePiece": [
        ("piece", 1, "string", None),
        ("id", 2, "uint32", None),
        ("surface", 3, "string", None),
        ("begin", 4, "uint32", None),
        ("end", 5, "uint32", None),
    ],
    "SentencePieceText": [
        ("text", 1, "string", None),
        ("pieces", 2, "SentencePiece[]", None),
        ("score", 3, "float", None),
    ],
    "NBestSentencePieceText": [("nbests", 1, "SentencePieceText[]", None)],
}

_, SentencePieceText, NBestSentencePieceText = message_classes(_MESSAGES).values()
