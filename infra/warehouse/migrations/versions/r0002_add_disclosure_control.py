"""Add disclosure control."""

# ruff: noqa: E501

import sqlalchemy as sa
from alembic import op

revision = "r0002"
down_revision = "r0001"


def upgrade() -> None:
    op.create_table(
        "disclosure_key",
        sa.Column("secret", sa.Text(), nullable=False, comment="256 random bits, in hexadecimal."),
        comment="The key of the noise in what readers see. Only the owner may read it.",
    )
    op.create_table(
        "group_sizes",
        sa.Column("run_id", sa.Integer(), nullable=False, comment="The run that wrote this row."),
        sa.Column("scale", sa.Text(), nullable=True, comment="The scale, as the study names it."),
        sa.Column(
            "stratum",
            sa.Text(),
            nullable=True,
            comment="The value of the study's `by` column; 'all' if it has none.",
        ),
        sa.Column("covariate", sa.Text(), nullable=True, comment="The covariate."),
        sa.Column(
            "level",
            sa.Text(),
            nullable=True,
            comment="The level; empty for everybody who has the covariate.",
        ),
        sa.Column("n", sa.BigInteger(), nullable=True, comment="People with at least one answer."),
        sa.ForeignKeyConstraint(["run_id"], ["runs.run_id"], name="fk_group_sizes_run_id"),
        comment="The size of each covariate's groups at the first occasion, for disclosure control.",
    )
    with op.batch_alter_table("group_sizes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_group_sizes_run_id"), ["run_id"], unique=False)

    op.create_table(
        "run_disclosure",
        sa.Column("run_id", sa.Integer(), nullable=False, comment="The run that wrote this row."),
        sa.Column("min_cell_size", sa.BigInteger(), nullable=False, comment="The study's setting."),
        sa.Column("data_digest", sa.Text(), nullable=False, comment="Seeds the run's noise."),
        sa.Column("epoch", sa.BigInteger(), nullable=False, comment="Also seeds the noise."),
        sa.Column(
            "sketch",
            sa.LargeBinary(),
            nullable=True,
            comment="Checksums of the newest version's people.",
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.run_id"], name="fk_run_disclosure_run_id"),
        comment="How each run is protected. Only the owner may read it.",
    )
    with op.batch_alter_table("run_disclosure", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_run_disclosure_run_id"), ["run_id"], unique=False)

    # SQLite has no comments, and would copy each table to alter it.
    if op.get_bind().dialect.supports_comments:
        op.alter_column(
            "runs",
            "status",
            comment="complete or partial if published; else running, unchanged, deferred, refused, failed or died.",
        )
        op.alter_column(
            "runs",
            "input_hash",
            comment="Fingerprint of the extract; keyed, unless min_cell_size is 1.",
        )
        op.alter_column(
            "validation_results",
            "n",
            comment="Rows at fault; for the checks of size, people with answers.",
        )
