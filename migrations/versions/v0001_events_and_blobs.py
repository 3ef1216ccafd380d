"""Events, blobs, and the triggers that keep them from changing.

A batch alter on SQLite drops a table's triggers: a later revision that makes one must create them again.
"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
_ERASING = "NEW.data IS NULL AND NEW.digest = OLD.digest"

_GUARDS = {
    "sqlite": [
        f"CREATE TRIGGER events_no_update BEFORE UPDATE ON events {_REFUSE}",
        f"CREATE TRIGGER events_no_delete BEFORE DELETE ON events {_REFUSE}",
        # INSERT OR REPLACE deletes the rows in its way without firing a delete trigger.
        f"""CREATE TRIGGER events_next_only BEFORE INSERT ON events
            WHEN NEW.seq <> coalesce((SELECT max(seq) FROM events), 0) + 1
              OR EXISTS (SELECT 1 FROM events WHERE stream = NEW.stream AND version = NEW.version)
              OR (NEW.idempotency_key IS NOT NULL
                  AND EXISTS (SELECT 1 FROM events WHERE idempotency_key = NEW.idempotency_key))
            {_REFUSE}""",
        f"CREATE TRIGGER blobs_erase_only BEFORE UPDATE ON blobs WHEN NOT ({_ERASING}) {_REFUSE}",
        f"CREATE TRIGGER blobs_no_delete BEFORE DELETE ON blobs {_REFUSE}",
        """CREATE TRIGGER blobs_no_replace BEFORE INSERT ON blobs
           WHEN EXISTS (SELECT 1 FROM blobs WHERE digest = NEW.digest) BEGIN SELECT RAISE(IGNORE); END""",
    ],
    "postgresql": [
        """CREATE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql
           AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$""",
        """CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
           FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()""",
        """CREATE TRIGGER blobs_no_delete BEFORE DELETE OR TRUNCATE ON blobs
           FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()""",
        f"""CREATE TRIGGER blobs_erase_only BEFORE UPDATE ON blobs
            FOR EACH ROW WHEN (NOT ({_ERASING})) EXECUTE FUNCTION ledger_refuse()""",
        "ALTER TABLE blobs ALTER COLUMN data SET STORAGE EXTERNAL",  # it is compressed already
        "ALTER TABLE blobs ALTER COLUMN data SET STATISTICS 0",  # or samples would outlive a redaction
    ],
}


def upgrade() -> None:
    # Names sort by their bytes on both databases.
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "events",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("stream", name, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("type", name, nullable=False),
        sa.Column("schema_version", sa.Integer, nullable=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("idempotency_key", name),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
    )
    keyed = sa.text("idempotency_key IS NOT NULL")
    op.create_index("events_by_stream", "events", ["stream", "version"], unique=True)
    op.create_index("events_by_type", "events", ["type", "seq"])
    op.create_index(
        "events_by_key",
        "events",
        ["idempotency_key"],
        unique=True,
        sqlite_where=keyed,
        postgresql_where=keyed,
    )
    op.create_table("blobs", sa.Column("digest", name, primary_key=True), sa.Column("data", sa.LargeBinary))
    for statement in _GUARDS[op.get_bind().dialect.name]:
        op.execute(statement)
