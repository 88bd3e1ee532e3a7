"""Plan a page's searches, prove its hits exact and compose it. No I/O."""
