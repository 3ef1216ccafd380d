from msgspec import inspect

from ledger.events import event_types


def kinds_in(kind, seen):
    if id(kind) not in seen:
        seen.add(id(kind))
        yield kind
        inner = [field.type for field in getattr(kind, "fields", ())] + list(getattr(kind, "types", ()))
        for each in (*inner, *(getattr(kind, name, None) for name in ("type", "item_type", "value_type"))):
            if each is not None:
                yield from kinds_in(each, seen)


def test_no_event_has_an_optional_float():
    """NaN is written as null, and would come back as "not measured"."""
    events = inspect.multi_type_info(event_types().values())
    unions = [
        kind for event in events for kind in kinds_in(event, set()) if isinstance(kind, inspect.UnionType)
    ]
    assert unions
    for union in unions:
        assert not (union.includes_none and any(isinstance(kind, inspect.FloatType) for kind in union.types))
