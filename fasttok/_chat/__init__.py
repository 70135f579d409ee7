"""Conversations: from a record or a list of messages, through a chat template, to ids and a mask."""
