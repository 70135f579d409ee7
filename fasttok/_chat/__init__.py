"""Chat templates."""

from fasttok._chat.api import apply_template, encode_conversations
from fasttok._chat.encoding import ConversationError

__all__ = ["ConversationError", "apply_template", "encode_conversations"]
