"""The facts and their keeping: value and event types, the chain, the store, and their verification."""
