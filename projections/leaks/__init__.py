"""What tasks keep secret, how to find it in a text, and how to take it out."""

HIDDEN_NAME = "[hidden-test]"
HIDDEN_LINE = "[hidden-test-line]"
HIDDEN_DETAIL = "[hidden-assertion-detail]"
