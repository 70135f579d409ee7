"""From a regular expression to a kernel.

pattern      the `Regex` that a user holds
parser       its text becomes a `tree`, whose leaves are `sets` of characters
families     a tree that is a well-known pattern gets a mask kernel
dfa          any other becomes a table over the classes of a `partition`, which finds one match at a time
bimachine    DFAs and their `split_rule` become two tables that mark all words in two passes
program      what no DFA can do becomes a graph for the backtracker, tried only at likely `starts`
"""
