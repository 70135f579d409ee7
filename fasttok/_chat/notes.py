"""What a chat job counts, once for each record. The words after "note:" are those of the summary."""

PAIRS = "n_pairs"
EXTRA = "n_extra"  # the documents that splitting adds
DROPPED = "too_long"  # the name of a filter
SPELLS_CONTROL = "n_with_special_text"

OLD_REASONING = "note:records whose earlier reasoning the template drops"
LAST_REASONING = "note:records whose last turn's reasoning the template drops"
INLINED_REASONING = "note:records whose reasoning was put before the answer, in <think> tags"
FOLDED_SYSTEM = "note:records whose system message was put before the first question"
TEXT_BESIDE_CALLS = "note:records whose content beside tool calls the template drops"
CHANGED_TEXT = "note:records whose content the template changes or shortens"
IDLE_TOOLS = "note:records whose tools the template does not write"
IDLE_NAME = "note:records with a speaker's name that the template does not write"
IDLE_FIELD = "note:records with a field in a message that the template does not read"
IDLE_VARIABLES = "note:records with chat_template_kwargs that the template does not use"
BLANK = "note:records with an empty question or answer"
ODD_ROLE = "note:records with an unknown role, which is written but not learned"
PLAIN_MARKUP = (
    "note:records that spell markup which the template too writes as plain text, and so can forge a turn"
)
EQUAL_ANSWERS = "note:pairs whose two answers are the same"

# Unlike an id or a score, these fields may belong to a conversation. So it counts if one is left unread.
_MATERIAL = (
    "input",
    "context",
    "history",
    "documents",
    "rejected",
    "reasoning",
    "reasoning_content",
    "thinking",
)
_MEDIA = ("image", "images", "audios", "videos")
UNREAD = {name: f"note:records whose field {name!r} is not stored" for name in _MATERIAL + _MEDIA}

TOO_LONG = "note:conversations longer than --seq-len"
TRUNCATED = "note:conversations that were too long, and truncated"
SPLIT = "note:conversations that were too long, and split"
IDLE_SPLIT = "note:conversations that were split so that a document has nothing to learn"
END_TO_END = "note:conversations packed end to end (--pack best-fit keeps each within a row)"

# Few users would want these, so they are warnings too.
ALARMING = (
    LAST_REASONING,
    TEXT_BESIDE_CALLS,
    CHANGED_TEXT,
    IDLE_TOOLS,
    PLAIN_MARKUP,
    IDLE_SPLIT,
    *UNREAD.values(),
)


def shape(name: str) -> str:
    return f"note:records read as {name}"
