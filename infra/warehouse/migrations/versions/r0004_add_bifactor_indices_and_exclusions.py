"""Add bifactor indices and exclusions."""

# ruff: noqa: E501

import sqlalchemy as sa
from alembic import op

revision = "r0004"
down_revision = "r0003"


def upgrade() -> None:
    with op.batch_alter_table("analysis_status", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column(
                "n_excluded",
                sa.BigInteger(),
                nullable=True,
                comment="People with answers (at both occasions, for a comparison) who were not used.",
            )
        )
        batch_op.add_column(
            sa.Column(
                "exclusion_reasons",
                sa.Text(),
                nullable=True,
                comment="What those people have, such as no value of a covariate.",
            )
        )

    with op.batch_alter_table("dimensionality", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column(
                "ecv",
                sa.Double(),
                nullable=True,
                comment="The general factor's share of the common variance; empty below four items.",
            )
        )
        batch_op.add_column(
            sa.Column(
                "omega_hierarchical",
                sa.Double(),
                nullable=True,
                comment="The general factor's share of the variance of the total.",
            )
        )
        batch_op.add_column(
            sa.Column(
                "omega_total",
                sa.Double(),
                nullable=True,
                comment="All factors' share of the variance of the total.",
            )
        )

    with op.batch_alter_table("item_fit", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column(
                "item_cluster",
                sa.BigInteger(),
                nullable=True,
                comment="The item's cluster in the bifactor model, from 1.",
            )
        )
        batch_op.add_column(
            sa.Column(
                "general_loading",
                sa.Double(),
                nullable=True,
                comment="Its loading on the general factor.",
            )
        )
        batch_op.add_column(
            sa.Column(
                "specific_loading",
                sa.Double(),
                nullable=True,
                comment="Its loading on its cluster's own factor.",
            )
        )
