"""WordPiece. Start with `longest_match`, the matcher on a trie."""
