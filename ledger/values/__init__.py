"""The values that events are made of. Like events, they never change once released.

No value has an optional float: msgspec writes NaN as null, which would pass for "not measured".
"""

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Stored without the fields that hold their default, so a default is part of the format.

    A value is a tree, never part of a cycle, so the garbage collector is spared a ledger's millions.
    """


class Blob(Value, frozen=True):
    """Names content by the BLAKE3 digest of its uncompressed bytes.

    It is always written as `{"$blob":"<hex>","size":N...}`, so a verifier finds every blob that an
    event needs without knowing the event's type.
    """

    digest: str = msgspec.field(name="$blob")
    size: int
    hidden: bool = False
    """It holds hidden tests or a solution, or output that may quote them."""
