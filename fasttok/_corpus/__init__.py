"""Corpora of ids: what one consists of (`layout`), making one (`write`, `mix`), and reading it (`read`)."""
