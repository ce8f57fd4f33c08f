"""The tables that say what was read, what was quarantined, and how answers were coded."""

from promdif.schemas.table import (
    Constant,
    HeadCount,
    Index,
    Label,
    Level,
    OwnerOnly,
    Sentence,
    Share,
    Table,
)

SAMPLE_FLOW = Table(
    "sample_flow",
    "What became of every row. Scale and stratum are empty for the extract as a whole.",
    (
        Label("stage", "extract, answers or pairs."),
        Label("occasion", "The occasion of `answers`, or the comparison of `pairs`; else empty."),
        Index("position", "The step's place in its stage, from 1."),
        Label("step", "What happened. In `extract`, the steps after `read` add up to it."),
        HeadCount("n", "Rows of the extract, or people in the later stages."),
    ),
)

VALIDATION_RESULTS = Table(
    "validation_results",
    "Each check of the extract, and how it came out.",
    (
        Label("check_name", "What was checked."),
        Label(
            "column_name", "The column, covariate or scale checked; empty for the whole extract."
        ),
        Label("outcome", "passed, warning or failed. A failed check refuses the extract."),
        HeadCount("n", "Rows at fault; for the checks of size, people with answers."),
        Share("share", "Their share of the rows checked."),
        Constant("threshold", "The limit that the check applies, if it has one."),
        Sentence("detail", "What is wrong, unless the check passed."),
    ),
    by_scale=False,
)

QUARANTINED_ROWS = Table(
    "quarantined_rows",
    "Where to find the rows that were set aside: the first 1,000 for each column and reason.",
    (
        Label("column_name", "The column at fault."),
        Sentence("reason", "Why the row was set aside."),
        Label("file_name", "The file or table that holds the row."),
        OwnerOnly(
            "row_number",
            "As a spreadsheet shows it; from 1 where there is no header row.",
            type="integer",
        ),
    ),
    by_scale=False,
    reader_rows="none",
)

CATEGORY_MAP = Table(
    "category_map",
    "How each item's categories were merged, over all compared occasions.",
    (
        Label("item", "The item."),
        Index("original", "The category as scored: from 0, after any reversing."),
        Label("label", "Its code or label in the study file."),
        Index("merged", "Its code in the analyses; empty if the item was dropped."),
        HeadCount("n", "Answers in the category."),
        Share("share", "Their share of the item's answers.", within=("item",)),
        Sentence("reason", "Why the item was dropped, or that its map is pinned; else empty."),
    ),
)

GROUP_SIZES = Table(
    "group_sizes",
    "The size of each covariate's groups at the first occasion, for disclosure control.",
    (
        Label("covariate", "The covariate."),
        Level("level", "The level; empty for everybody who has the covariate."),
        HeadCount("n", "People with at least one answer."),
    ),
    reader_rows="none",
)
