"""The columns that a study reads, by the use that it makes of them."""

from dataclasses import dataclass

from promdif.schemas.spelling import normalise_name
from promdif.schemas.study.model import ONLY_OCCASION, Study


@dataclass(frozen=True)
class ItemColumn:
    """`occasion` is ONLY_OCCASION unless occasions stand side by side."""

    scale: str
    item: str
    occasion: str
    column: str


def list_item_columns(study: Study) -> list[ItemColumn]:
    """List the column of each item, at each occasion if occasions are side by side."""
    return [
        ItemColumn(name, item, occasion, column)
        for name, scale in study.scales.items()
        for occasion in (study.occasions if scale.columns else (ONLY_OCCASION,))
        for item, column in zip(scale.items, scale.get_columns(occasion), strict=True)
    ]


def get_covariate_columns(study: Study, name: str) -> tuple[str, ...]:
    """Return a covariate's column, or its two date columns."""
    covariate = study.covariates[name]
    return covariate.age_from or (covariate.column or name,)


def list_number_columns(study: Study) -> list[str]:
    """List the columns that are parsed as numbers."""
    covariates = [
        covariate.column or name
        for name, covariate in study.covariates.items()
        if covariate.read_as_number and not covariate.age_from
    ]
    filters = [
        name for name, rule in study.where.items() if rule.bounds and not rule.has_date_bounds
    ]
    return [*covariates, *filters, *filter(None, [study.weight])]


def list_date_columns(study: Study) -> list[str]:
    """List the columns that are parsed as dates."""
    ages = [name for covariate in study.covariates.values() for name in covariate.age_from or ()]
    filters = [name for name, rule in study.where.items() if rule.has_date_bounds]
    return [*ages, *filters, *(study.repeats.date if study.repeats else ())]


def list_group_columns(study: Study) -> list[str]:
    """List the columns that may hold a site: those with a role, and categorical covariates."""
    covariates = [c.column or name for name, c in study.covariates.items() if not c.read_as_number]
    roles = [section.column for section in (study.by, study.providers) if section]
    return [*roles, *filter(None, [study.cluster]), *covariates]


def get_required_columns(study: Study) -> dict[str, str]:
    """Every column that the study reads: its key, and its name as the study spells it."""
    names = [
        *study.id,
        study.occasion_column,
        *(entry.column for entry in list_item_columns(study)),
        *(column for name in study.covariates for column in get_covariate_columns(study, name)),
        study.by and study.by.column,
        study.providers and study.providers.column,
        *(study.repeats.date if study.repeats else ()),
        *study.where,
        study.weight,
        study.strata,
        study.cluster,
    ]
    return {normalise_name(name): name for name in names if isinstance(name, str)}
